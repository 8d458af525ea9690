//! SQS's protocol without an SDK: what none of them would send, and what must survive a crash.

use serde_json::{Value, json};

use crate::harness::*;

async fn call(broker: &Broker, action: &str, body: &str) -> (u16, String, Value) {
    let target = format!("AmazonSQS.{action}");
    let headers = [("x-amz-target", &*target)];
    let reply = request(&broker.http_port, ("POST", "/"), &headers, body).await.unwrap().0;
    assert!(reply.headers().contains_key("x-amzn-requestid"));
    let code = reply.headers().get("x-amzn-query-error").map_or("", |it| it.to_str().unwrap());
    (reply.status().as_u16(), code.into(), reply.body().parse().unwrap())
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
async fn the_query_protocol_is_told_which_sdks_work() -> Result {
    let broker = Broker::running().await;
    let form = [("content-type", "application/x-www-form-urlencoded")];

    let posted = request(&broker.http_port, ("POST", "/"), &form, "Action=ListQueues").await?;
    let got = get(&broker.http_port, "/?Action=ListQueues").await?;

    for (status, xml) in [posted.status_and_body(), got] {
        assert!(status == 400 && xml.contains("botocore 1.31.82"), "{xml}");
    }
    Ok(())
}

#[tokio::test]
async fn another_web_site_cannot_use_it() -> Result {
    let broker = Broker::running().await;
    let headers = [("x-amz-target", "AmazonSQS.ListQueues"), ("origin", "http://evil.example")];
    assert_eq!(request(&broker.http_port, ("POST", "/"), &headers, "{}").await?.0.status(), 403);
    Ok(())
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
