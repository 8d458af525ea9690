//! Every call of the JSON API against every right.

use std::collections::BTreeSet;

use serde_json::json;

use super::{guarded, secret};
use crate::harness::*;

const RIGHTS: [&str; 5] = ["send", "consume", "observe", "follow", "admin"];
const RECEIPT: &str = r#"{"receipt": "00"}"#;

/// A call, its body, and the rights on `q` that allow it. `root` may make every call.
const CALLS: &[(&str, &str, &[&str])] = &[
    ("POST /queues/q/messages", "", &["send", "admin"]),
    ("POST /queues/q/messages?await=0s", "", &["admin"]),
    ("POST /queues/q/send-batch", r#"{"messages": [{}]}"#, &["send", "admin"]),
    ("POST /queues/q/receive", "", &["consume", "admin"]),
    ("POST /queues/q/ack", RECEIPT, &["consume", "admin"]),
    ("POST /queues/q/ack", r#"{"receipt": "00", "send": [{"queue": "x", "message": {}}]}"#, &[]),
    ("POST /queues/q/ack-batch", r#"{"acks": []}"#, &["consume", "admin"]),
    ("POST /queues/q/nack", RECEIPT, &["consume", "admin"]),
    ("POST /queues/q/release", RECEIPT, &["consume", "admin"]),
    (
        "POST /queues/q/release",
        r#"{"receipt": "00", "delay": "1s", "whole_group": true}"#,
        &["consume", "admin"],
    ),
    ("POST /queues/q/extend", r#"{"receipt": "00", "by": "1s"}"#, &["consume", "admin"]),
    ("POST /queues/q/watch", RECEIPT, &["consume", "admin"]),
    ("GET /queues/q/messages/{id}", "", &["observe", "follow", "admin"]),
    ("GET /queues/q/message?unique-key=k", "", &["observe", "follow", "admin"]),
    ("DELETE /queues/q/messages/{id}", "", &["follow", "admin"]),
    ("DELETE /queues/q/message?unique-key=k", "", &["follow", "admin"]),
    ("POST /queues/q/messages/{id}/reschedule?delay=1s", "", &["follow", "admin"]),
    ("POST /queues/q/message/reschedule?unique-key=k&delay=1s", "", &["follow", "admin"]),
    ("GET /queues/q/messages", "", &["observe", "admin"]),
    ("GET /queues/q/failures", "", &["observe", "admin"]),
    ("GET /queues/q/history", "", &["observe", "admin"]),
    ("GET /messages/{id}", "", &["observe", "admin"]),
    ("GET /plan?workers=1&job-time=1s&arrivals=1/s:1s", "", &["observe", "admin"]),
    ("GET /token", "", &RIGHTS),
    ("GET /queues", "", &["observe", "admin"]),
    ("GET /queues/q", "", &["consume", "observe", "admin"]),
    ("GET /redrives", "", &["observe", "admin"]),
    ("GET /redrives/{id}", "", &["observe", "admin"]),
    ("GET /cluster", "", &["observe", "admin"]),
    ("DELETE /redrives/{id}", "", &["admin"]),
    ("POST /queues/q/redrive", "", &["admin"]),
    ("POST /queues/q/redrive?to=x", "", &[]),
    ("POST /queues/q/redrive?dry-run", "", &["admin"]),
    ("POST /queues/q/purge", "", &["admin"]),
    ("POST /queues/q/purge?dry-run", "", &["admin"]),
    ("POST /queues/q/pause", "", &["admin"]),
    ("POST /queues/q/resume", "", &["admin"]),
    ("POST /queues/q/pause?group=g&for=1h", "", &["admin"]),
    ("POST /queues/q/resume?group=g", "", &["admin"]),
    ("GET /queues/q/groups", "", &["observe", "admin"]),
    ("GET /queues/q/group?group=g", "", &["observe", "admin"]),
    ("PATCH /queues/q/overrides?group=g", r#"{"max_leased": 1}"#, &["admin"]),
    ("DELETE /queues/q/overrides?group=g", "", &["admin"]),
    ("PUT /queues/q", "", &["admin"]),
    ("PATCH /queues/q", "", &["admin"]),
    ("PATCH /queues/q", r#"{"dead_letter_queue": "x"}"#, &[]),
    ("PUT /schedules/s", r#"{"queue": "q", "cron": "@yearly"}"#, &["admin"]),
    ("GET /schedules", "", &["observe", "admin"]),
    ("GET /schedules/s", "", &["observe", "admin"]),
    ("PATCH /schedules/s", "", &["admin"]),
    ("POST /schedules/s/pause", "", &["admin"]),
    ("POST /schedules/s/resume", "", &["admin"]),
    ("POST /schedules/s/trigger", "", &["admin"]),
    ("DELETE /schedules/s", "", &["admin"]),
    ("PATCH /schedules/s", r#"{"queue": "x"}"#, &[]),
    ("POST /flows", r#"{"then": {"queue": "q"}}"#, &["admin"]),
    ("GET /flows", "", &["observe", "admin"]),
    ("GET /flows/{id}", "", &["observe", "follow", "admin"]),
    ("POST /flows/{id}/seal", "", &["follow", "admin"]),
    ("DELETE /flows/{id}", "", &["follow", "admin"]),
    ("DELETE /queues/q", "", &["admin"]),
    ("PUT /cluster/nodes/{id}", r#"{"address": ""}"#, &[]),
    ("DELETE /cluster/nodes/{id}", "", &[]),
    ("POST /advance-clock?by=1s", "", &[]),
    ("POST /backup", "", &[]),
];

#[tokio::test]
async fn a_call_needs_a_token_and_is_forbidden_exactly_when_a_right_is_lacking() -> Result {
    let rights = RIGHTS.map(|right| format!("{right} = 'q'"));
    let tokens = Vec::from_iter(RIGHTS.into_iter().zip(rights.iter().map(String::as_str)));
    let (broker, root) = guarded(&tokens).await;
    root.create_queue("q", [leaseq_client::Setting::Retention(Some(HOUR))]).await?;

    for (call, body, allowed) in CALLS {
        let call = call.replace("{id}", "0000000000000007");
        let status = async |token| {
            let bearer = format!("Bearer {}", secret(token));
            api(&broker, &call, &[("authorization", &bearer)], body).await.0
        };
        assert_eq!(status("stranger").await, 401, "{call}");
        for right in RIGHTS {
            assert_eq!(status(right).await != 403, allowed.contains(&right), "{call} by {right}");
        }
        // A backup's reply is not JSON.
        assert!(call == "POST /backup" || !matches!(status("root").await, 401 | 403), "{call}");
    }
    Ok(())
}

#[tokio::test]
async fn the_table_has_every_call_of_the_description_which_needs_no_token() {
    let (broker, _) = guarded(&[]).await;
    let description = api(&broker, "GET /openapi.json", &[], "").await.1;

    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, calls)| {
        let path = path.replace("/v1", "").replace("{queue}", "q").replace("{name}", "s");
        calls.as_object().unwrap().keys().map(move |it| format!("{} {path}", it.to_uppercase()))
    });
    let in_table = CALLS.iter().map(|(call, ..)| call.split('?').next().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(in_table), BTreeSet::from_iter(described));
}

#[tokio::test]
async fn the_follow_right_shows_no_more_of_a_dead_letter_than_the_command_does() -> Result {
    let (broker, root) = guarded(&[("app", "follow = 'q'")]).await;
    root.create_queue("q", []).await?;
    let id = root.send("q", "private").await?.id;
    let nack = leaseq_client::Nack::new("bounce").detail("private").permanent();
    root.nack("q", &root.lease("q").await.receipt, nack).await?;

    let (call, bearer) =
        (format!("GET /queues/q/messages/{id}"), format!("Bearer {}", secret("app")));
    let (_, message) = api(&broker, &call, &[("authorization", &bearer)], "").await;

    let mut get = broker.command(&format!("get q {id} --json"));
    let printed = run(get.env("LEASEQ_TOKEN", secret("app"))).await.ok();
    assert_eq!(message, printed.parse::<serde_json::Value>()?);
    assert!(message["partial"] == true && !printed.contains("private"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn a_caller_learns_its_own_rights_and_finds_messages_only_where_it_observes() -> Result {
    let (broker, root) = guarded(&[("app", "admin = 'a*.b'\nobserve = 'q'")]).await;
    let bearer = format!("Bearer {}", secret("app"));
    let get = async |call: &str| api(&broker, call, &[("authorization", &bearer)], "").await;

    let (_, token) = get("GET /token").await;
    assert_eq!((&token["name"], &token["rights"]["send"]), (&json!("app"), &json!(["a*.b"])));
    assert_eq!(token["rights"]["observe"].as_array().map(Vec::len), Some(2));
    assert!(!token.to_string().contains("hunter2"));
    for (queue, status) in [("q", 200), ("other", 404)] {
        root.create_queue(queue, []).await?;
        let id = root.send(queue, "private").await?.id;
        assert_eq!(get(&format!("GET /messages/{id}")).await.0, status, "{queue}");
    }
    Ok(())
}
