//! Groups: their list, their overrides and their pauses.

use leaseq_client::BreakerScope;

use super::*;
use crate::{
    cli::{assert_has, column},
    groups::{delivered, fill, open_breaker},
};

/// A reply without what changes between two looks.
fn timeless(mut object: Value) -> Value {
    let changes =
        ["oldest_age_seconds", "resumes_at", "breaker_opened_at", "breaker_next_probe_at"];
    for field in changes {
        object[field] = object.get(field).expect(field).is_null().into();
    }
    object
}

#[tokio::test]
async fn any_name_reaches_its_group_alone() {
    let (broker, client) = with_jobs().await;
    let names = [("", ""), ("..", ".."), ("a/b?c=d&é +", "a%2Fb%3Fc%3Dd%26%C3%A9%20%2B")];
    fill(&client, &[("other", 1)]).await;

    for (name, encoded) in names {
        fill(&client, &[(name, 1)]).await;
        let paused = ok(&broker, &format!("POST /queues/jobs/pause?group={encoded}"), "").await;
        assert_has(&paused, json!({ "group": name, "ready": 1, "paused": true }));
    }

    assert_eq!(delivered(&client).await, ["other"]);
    for (name, encoded) in names {
        let shown = ok(&broker, &format!("GET /queues/jobs/group?group={encoded}"), "").await;
        assert_has(&shown, json!({ "group": name, "paused": true }));
        ok(&broker, &format!("POST /queues/jobs/resume?group={encoded}"), "").await;
        assert_eq!(delivered(&client).await, [name]);
    }
}

#[tokio::test]
async fn groups_are_set_listed_and_shown_as_by_the_commands() {
    let settings = [Setting::Breaker(BreakerScope::Group), Setting::VisibilityTimeout(HOUR)];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    fill(&client, &[("down", 20)]).await;
    open_breaker(&client).await;
    fill(&client, &[("deep", 30)]).await;
    let set = "PATCH /queues/jobs/overrides?group=set";
    ok(&broker, set, json!({ "rate_limit": "50/s", "max_leased": 1 })).await;
    let group = ok(&broker, set, json!({ "max_leased": 2, "max_messages": null })).await;
    let overrides = json!({ "rate_limit": "50/s", "max_leased": 2, "max_messages": null });
    assert_eq!(group["overrides"], overrides);
    assert!(
        ok(&broker, "POST /queues/jobs/pause?group=deep&for=1h", "").await["resumes_at"]
            .is_string()
    );
    let queue = ok(&broker, "POST /queues/jobs/pause?for=1h", "").await;

    let printed = broker.cli("stats jobs --groups --json").await.objects();
    let listed = ok(&broker, "GET /queues/jobs/groups", "").await;
    let listed = listed["groups"].as_array().unwrap().iter().cloned().map(timeless);
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(printed.into_iter().map(timeless)));
    let counts = json!({ "groups": 2, "groups_paused": 1, "groups_breaker_open": 1 });
    assert_has(&queue, counts);
    assert_has(&queue, json!({ "paused": true, "breaker": "open", "breaker_reason": "http 502" }));
    assert!(queue["resumes_at"].is_string());

    for (query, name, total) in [
        ("max=1", "deep", 3),
        ("max=1&sort=oldest", "down", 3),
        ("only=paused", "deep", 1),
        ("only=breaker-open", "down", 1),
        ("only=overridden", "set", 1),
    ] {
        let list = ok(&broker, &format!("GET /queues/jobs/groups?{query}"), "").await;
        assert_eq!(column(list["groups"].as_array().unwrap(), "group"), [name], "{query}");
        assert_eq!(list["total"], total, "{query}");
    }
    let unset = ok(&broker, "DELETE /queues/jobs/overrides?group=set", "").await;
    assert_eq!(unset["overrides"], json!({}));
}

#[tokio::test]
async fn a_release_can_postpone_the_whole_group() {
    let (broker, client) = with_jobs().await;
    fill(&client, &[("a", 2)]).await;
    let receipt = lease(&broker).await["receipt"].take();
    let release = |delay| json!({ "receipt": receipt, "delay": delay, "whole_group": true });

    let why = refused(&broker, "POST /queues/jobs/release", release("2h")).await;
    ok(&broker, "POST /queues/jobs/release", release("1h")).await;

    assert_mentions(&why, "400 invalid_argument");
    fill(&client, &[("b", 1)]).await;
    assert_eq!(delivered(&client).await, ["b"]);
}

#[tokio::test]
async fn a_mistake_is_named_and_never_pauses_the_queue() {
    let (broker, client) = with_jobs().await;

    for (call, body, cause) in [
        ("POST pause?grop=a", "", "grop"),
        ("POST pause", r#"{"group": "a"}"#, "takes no body"),
        ("POST pause?group=a&group=b", "", "group"),
        ("POST pause?for=", "", "for"),
        ("POST pause?for=0s", "", "from 1ms"),
        ("GET group", "", "missing field `group`"),
        ("GET groups?max=1001", "", "from 1 to 1000"),
        ("GET groups?only=broken", "", "breaker-open"),
        ("DELETE overrides", "", "missing field `group`"),
        ("PATCH overrides?group=a", r#"{"ttl": "1h"}"#, "not a group's limit"),
        ("PATCH overrides?group=a", r#"{"rate_limit": 5}"#, "such as 50/s"),
        ("PATCH overrides?group=a", r#"{"rate_limit": "0/s"}"#, "at least 1"),
    ] {
        let why = refused(&broker, &call.replace(' ', " /queues/jobs/"), body).await;
        assert!(why.starts_with("400 invalid_argument") && why.contains(cause), "{call}: {why}");
    }
    assert!(!client.queue("jobs").await.unwrap().paused);
    assert_eq!(ok(&broker, "GET /queues/jobs/groups", "").await["total"], 0);
}
