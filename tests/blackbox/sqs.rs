//! SQS's protocol without an SDK: what none of them would send, and what must survive a crash.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use leaseq_client::ErrorCode;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::*;

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

async fn call(broker: &Broker, action: &str, body: &str) -> (u16, String, Value) {
    let target = format!("AmazonSQS.{action}");
    let headers = [("x-amz-target", &*target)];
    let reply = request(&broker.http_port, ("POST", "/"), &headers, body).await.unwrap().0;
    assert!(reply.headers().contains_key("x-amzn-requestid"));
    let code = reply.headers().get("x-amzn-query-error").map_or("", |it| it.to_str().unwrap());
    (reply.status().as_u16(), code.into(), reply.body().parse().unwrap())
}

async fn post_form(broker: &Broker, path: &str, form: &str) -> (u16, String) {
    request(&broker.http_port, ("POST", path), &[FORM], form).await.unwrap().status_and_body()
}

/// Waits for a message, hides it for this many seconds, and gives its handle.
async fn receive(broker: &Broker, queue: &str, seconds: u64) -> String {
    let ask = json!({ "QueueUrl": queue, "VisibilityTimeout": seconds, "WaitTimeSeconds": 20 });
    let received = call(broker, "ReceiveMessage", &ask.to_string()).await.2;
    received["Messages"][0]["ReceiptHandle"].as_str().unwrap().into()
}

async fn delete(broker: &Broker, queue: &str, handle: &str) {
    let ask = json!({ "QueueUrl": queue, "ReceiptHandle": handle });
    assert_eq!(call(broker, "DeleteMessage", &ask.to_string()).await.2, json!({}));
}

#[tokio::test]
async fn bad_requests_get_the_errors_of_aws_and_change_nothing() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let send = |members: &str| format!(r#"{{"QueueUrl": "jobs", {members}}}"#);
    let large = send(&format!(r#""MessageBody": "{}""#, "x".repeat(MIB + 1)));
    let swelling = send(&format!(r#""Entries": [{}{{}}]"#, "{},".repeat(MIB)));

    for (action, body, code) in [
        ("SendMessage", "{".into(), "MalformedInput"),
        ("SendMessage", "[".repeat(10_000), "MalformedInput"),
        ("SendMessage", send(r#""MessageBody": 5"#), "MalformedInput"),
        ("SendMessage", send(r#""MessageBody": "\ud800""#), "MalformedInput"),
        ("SendMessage", send(r#""MessageBody": """#), "MissingParameter"),
        ("SendMessage", send(r#""MessageBody": "x", "DelaySeconds": -1"#), "InvalidParameterValue"),
        ("SendMessage", large, "InvalidParameterValue"),
        ("SendMessage", r#"{"MessageBody": "x"}"#.into(), "MissingParameter"),
        ("SendMessageBatch", swelling, "AWS.SimpleQueueService.TooManyEntriesInBatchRequest"),
        ("Teleport", "{}".into(), "InvalidAction"),
    ] {
        let (status, found, error) = call(&broker, action, &body).await;
        assert_eq!((status, found), (400, format!("{code};Sender")), "{error}");
    }
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
}

#[tokio::test]
async fn bad_forms_get_errors_in_xml_and_change_nothing() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let send = |more: &str| format!("Action=SendMessage&QueueUrl=jobs&MessageBody=x{more}");
    let twice = "&MessageAttribute.1.Name=a&MessageAttribute.1.Value.DataType=String\
                 &MessageAttribute.2.Name=a&MessageAttribute.2.Value.DataType=String";

    for (form, code) in [
        ("QueueUrl=jobs".into(), "MissingAction"),
        ("Action=%3Ca%3E%00".into(), "InvalidAction"),
        ("Action=SendMessage&MessageBody=x".into(), "MissingParameter"),
        (send("%FF"), "MalformedQueryString"),
        (send("%00"), "InvalidMessageContents"),
        (send("&MessageBody=y"), "MalformedQueryString"),
        (send("&DelaySeconds=soon"), "InvalidParameterValue"),
        (send("&MessageAttribute.1.Name=a"), "MissingParameter"),
        (send(twice), "InvalidParameterValue"),
        (send(&format!("&MessageGroupId{}=a", ".a".repeat(MIB))), "MalformedInput"),
        (send(&String::from_iter((0..5_000).map(|it| format!("&a{it}")))), "MalformedQueryString"),
        (send(&"\u{1}".repeat(MIB)), "InvalidParameterValue"),
    ] {
        let (status, xml) = post_form(&broker, "/", &form).await;
        assert_eq!(status, 400, "{xml}");
        assert_mentions(&xml, &format!("<Type>Sender</Type><Code>{code}</Code>"));
        assert!(!xml.contains("<a>") && !xml.contains(char::is_control), "{xml}");
    }
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
}

#[tokio::test]
async fn another_web_site_cannot_use_it() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let (port, origin) = (&broker.http_port, ("origin", "http://evil.example"));
    let send = "/123456789012/jobs?Action=SendMessage&MessageBody=x";

    for headers in [[("x-amz-target", "AmazonSQS.ListQueues"), origin], [FORM, origin]] {
        assert_eq!(request(port, ("POST", send), &headers, "{}").await?.0.status(), 403);
    }
    let (status, xml) = get(port, send).await?;

    assert!(status == 400 && xml.contains("by POST only"), "{xml}");
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
    assert_eq!(post_form(&broker, send, "").await.0, 200, "a program may send the same");
    Ok(())
}

#[tokio::test]
async fn no_handle_looks_like_a_flag_and_one_of_the_first_release_still_deletes() -> Result {
    let (broker, client) = Broker::with_queue("orders25", []).await;
    client.fill("orders25", ["old", "new"]).await;
    let receipt = hex::decode(client.lease("orders25").await.receipt.to_string())?;
    let checksum = crc32fast::hash(b"orders25").to_be_bytes();
    let old = BASE64_URL_SAFE_NO_PAD.encode([&checksum[..], &[0; 8], &receipt].concat());
    let new = receive(&broker, "orders25", 60).await;

    assert!(old.starts_with('-') && new.starts_with('A'), "{old} {new}");
    for handle in [old, new] {
        delete(&broker, "orders25", &handle).await;
    }
    assert_eq!(client.stats("orders25").await.ledger.acked, 2);
    Ok(())
}

#[tokio::test]
async fn a_native_worker_is_refused_once_a_superseded_handle_has_deleted_its_message() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "slow").await?;
    let handle = receive(&broker, "jobs", 0).await;
    let receipt = client.lease("jobs").await.receipt;

    delete(&broker, "jobs", &handle).await;
    broker.crash().await;

    let finished = client.ack_and_send("jobs", &receipt, [("jobs", "next step")]).await;
    assert_eq!(refusal(finished), ErrorCode::StaleReceipt);
    assert!(client.bodies("jobs").await.is_empty());
    Ok(())
}

#[tokio::test]
async fn the_command_line_takes_the_id_that_sqs_gave() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["native"]).await;
    let sent = call(&broker, "SendMessage", r#"{"QueueUrl": "jobs", "MessageBody": "sqs"}"#).await;

    let id = sent.2["MessageId"].as_str().unwrap();
    let found = broker.cli(&format!("peek jobs --json --id {id}")).await.ok();

    assert_eq!(found.parse::<Value>().unwrap()["body"], "sqs");
}

/// Sends SIGTERM to `pid` once the leader has polls of both protocols that were made at `called`.
async fn assert_polls_end_empty(called: &Broker, leader: &Broker, pid: u32) {
    let json = r#"{"QueueUrl": "jobs", "WaitTimeSeconds": 20}"#;
    let form = "Action=ReceiveMessage&QueueUrl=jobs&WaitTimeSeconds=20";
    let stop = async {
        let polls = async || leader.metrics().await.find(r#"leaseq_queue_workers{queue="jobs"}"#);
        until("the polls to wait", async || polls().await == Some(20.0)).await;
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::TERM).unwrap();
    };
    let (by_json, by_form, ()) = tokio::join!(
        join_all((0..10).map(|_| call(called, "ReceiveMessage", json))),
        join_all((0..10).map(|_| post_form(called, "/", form))),
        stop
    );
    by_json.into_iter().for_each(|reply| assert_eq!((reply.0, reply.2), (200, json!({}))));
    for (status, xml) in by_form {
        assert!(status == 200 && xml.contains("<ReceiveMessageResult></"), "{xml}");
    }
}

#[tokio::test]
async fn sigterm_ends_long_polls_empty() {
    let (mut broker, _) = Broker::with_queue("jobs", []).await;
    let pid = broker.process().id();
    assert_polls_end_empty(&broker, &broker, pid).await;
    broker.exit().await.ok();
}

#[tokio::test]
async fn sigterm_ends_long_polls_empty_at_a_follower_that_relays_them() {
    let (mut cluster, _) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let pid = cluster.nodes[follower].process().id();
    assert_polls_end_empty(&cluster.nodes[follower], &cluster.nodes[leader], pid).await;
}

#[tokio::test]
async fn sigterm_ends_long_polls_empty_at_the_leader_to_which_they_were_relayed() {
    let (mut cluster, _) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let pid = cluster.nodes[leader].process().id();
    assert_polls_end_empty(&cluster.nodes[follower], &cluster.nodes[leader], pid).await;
}

#[tokio::test]
async fn attributes_and_tags_survive_a_crash_and_a_restart() {
    let mut broker = Broker::running().await;
    let create = r#"{"QueueName": "q", "Attributes": {"DelaySeconds": "7"}, "tags": {"a": ""}}"#;
    assert_eq!(call(&broker, "CreateQueue", create).await.0, 200);

    broker.crash().await;
    broker.restart().await;

    let ask = r#"{"QueueUrl": "q", "AttributeNames": ["DelaySeconds"]}"#;
    let attributes = call(&broker, "GetQueueAttributes", ask).await.2;
    assert_eq!(attributes, json!({ "Attributes": { "DelaySeconds": "7" } }));
    assert_eq!(call(&broker, "ListQueueTags", ask).await.2, json!({ "Tags": { "a": "" } }));
    assert_eq!(call(&broker, "ReceiveMessage", ask).await.2, json!({}));
}

#[tokio::test]
async fn a_delay_past_the_retention_is_accepted_as_by_aws_and_refused_natively() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    broker.cli("queue update jobs --ttl 1m").await.ok();

    let send = json!({ "QueueUrl": "jobs", "MessageBody": "x", "DelaySeconds": 90 });
    assert_eq!(call(&broker, "SendMessage", &send.to_string()).await.0, 200);
    broker.cli("send jobs x --delay 90s").await.failed("could never be delivered");

    assert_eq!(client.stats("jobs").await.delayed, 1);
}

#[tokio::test]
async fn handles_keep_the_form_of_the_first_release_for_as_long_as_the_data_does() {
    let mut broker = Broker::stopped();
    broker.configure("keep_format = true\n[queues.jobs]");
    broker.start().await;
    let client = broker.client().await;
    client.send("jobs", "x").await.unwrap();

    let handle = receive(&broker, "jobs", 600).await;

    assert_eq!(BASE64_URL_SAFE_NO_PAD.decode(&handle).unwrap().len(), 44);
    delete(&broker, "jobs", &handle).await;
    assert_eq!(client.stats("jobs").await.ledger.acked, 1);
}
