//! Sending, and what a worker calls.

use super::*;

#[tokio::test]
async fn a_body_is_sent_byte_for_byte_even_if_it_looks_like_a_form_or_like_sqs() -> Result {
    let (broker, client) = with_jobs().await;
    let zeros = "\0".repeat(MIB);
    let bodies = ["a=b&c=%20+d\r\n", "Action=DeleteQueue&QueueUrl=jobs", "", "\u{1}\"é\\", &zeros];

    for body in bodies {
        let sent = ok(&broker, "POST /queues/jobs/messages", body).await;
        let message = lease(&broker).await;
        assert_eq!(sent, json!({ "id": message["id"], "duplicate": false }));
        assert!(message["body"] == body, "a body of {} bytes has changed", body.len());
    }
    assert_eq!(client.bodies("jobs").await, bodies);

    finish(begin(&broker, "POST /queues/jobs/messages", b"\xff\0").await?).await?;
    let binary = lease(&broker).await;
    assert_eq!((binary.get("body"), text(&binary["body_base64"])), (None, "/wA="));
    Ok(())
}

#[tokio::test]
async fn the_options_of_a_send_are_named_as_the_flags_are() {
    let (broker, client) = with_jobs().await;

    send(&broker, "priority=7&group=a+b&header=x=1&header=y%3D2=3&ttl=1h", "first").await;
    send(&broker, "delay=5m&unique-key=k&max-copies=2", "second").await;
    send(&broker, "delay=5m&unique-key=k&max-copies=2", "third").await;
    let copy = refused(&broker, "POST /queues/jobs/messages?unique-key=k&max-copies=2", "").await;
    send(&broker, "unique-key=k&max-copies=2&replace", "fourth").await;

    assert_mentions(&copy, "409 too_many_copies");
    assert_eq!(client.bodies("jobs").await, ["first", "second", "fourth"]);
    assert_eq!(client.stats("jobs").await.delayed, 2);
    let first = lease(&broker).await;
    assert_eq!((&first["priority"], &first["group"]), (&json!(7), &json!("a b")));
    assert_eq!(first["headers"], json!({ "x": "1", "y": "2=3" }));
}

#[tokio::test]
async fn an_idempotency_key_may_be_a_header_also_for_a_batch() {
    let (broker, client) = with_jobs().await;
    let post = async |path: &str, body| {
        api(&broker, &format!("POST /queues/jobs/{path}"), &[("idempotency-key", "k")], body).await
    };
    let batch = r#"{"messages": [{"body": "a"}, {"body": "b"}]}"#;

    let id = send(&broker, "idempotency-key=k", "once").await;
    assert_eq!(post("messages", "twice").await, (200, json!({ "id": id, "duplicate": true })));
    assert_mentions(&describe(post("messages?idempotency-key=other", "").await), "differ");
    post("send-batch", batch).await;
    assert_eq!(post("send-batch", batch).await.1["results"][1]["duplicate"], true);

    assert_eq!(client.bodies("jobs").await, ["once", "a", "b"]);
}

#[tokio::test]
async fn each_entry_of_a_batch_succeeds_or_fails_alone() {
    let (broker, client) = with_jobs().await;
    let messages = json!([
        { "body": "a", "headers": { "x": "1" } },
        { "body": "b", "priority": 10 },
        { "body_base64": "Yw==" },
    ]);

    let sent = ok(&broker, "POST /queues/jobs/send-batch", json!({ "messages": messages })).await;
    assert_eq!(sent["results"][1]["error"]["code"], "invalid_argument");
    assert_eq!(client.bodies("jobs").await, ["a", "c"]);

    let leased = ok(&broker, "POST /queues/jobs/receive?max=10", "").await["messages"].take();
    assert_eq!(leased[1]["id"], sent["results"][2]["id"]);
    let acks = [&leased[0]["receipt"], &json!("nonsense"), &leased[1]["receipt"]];
    let acks = acks.map(|receipt| json!({ "receipt": receipt }));
    let acked = ok(&broker, "POST /queues/jobs/ack-batch", json!({ "acks": acks })).await;
    assert_eq!(acked["results"][1]["error"]["code"], "invalid_receipt");
    assert_eq!(client.stats("jobs").await.ledger.acked, 2);
}

#[tokio::test]
async fn a_worker_extends_releases_nacks_and_acks_with_follow_ups() -> Result {
    let (broker, client) = with_jobs().await;
    client.create_queue("next", []).await?;
    send(&broker, "", "job").await;

    let receipt = lease(&broker).await["receipt"].take();
    ok(&broker, "POST /queues/jobs/extend", json!({ "receipt": receipt, "by": "2h" })).await;
    ok(&broker, "POST /queues/jobs/release", json!({ "receipt": receipt })).await;
    let stale = refused(&broker, "POST /queues/jobs/ack", json!({ "receipt": receipt })).await;
    assert_mentions(&stale, "409 stale_receipt");

    let call = "POST /queues/jobs/receive?worker=w1&visibility-timeout=90s";
    let second = ok(&broker, call, "").await["messages"][0].take();
    assert_eq!((&second["receive_count"], &second["lease_seconds"]), (&json!(1), &json!(90.0)));
    let nack = json!({ "receipt": second["receipt"], "reason": "busy", "delay": "0s" });
    ok(&broker, "POST /queues/jobs/nack", nack).await;

    let third = lease(&broker).await;
    let failure = &third["failures"][0];
    assert_eq!((text(&failure["reason"]), text(&failure["worker"])), ("busy", "w1"));
    let follow_up = json!({ "queue": "next", "message": { "body": "ship" } });
    let ack = json!({ "receipt": third["receipt"], "send": [follow_up] });
    let acked = ok(&broker, "POST /queues/jobs/ack", &ack).await;
    let repeat = ok(&broker, "POST /queues/jobs/ack", &ack).await;

    let [shipped] = &client.contents("next").await[..] else { panic!("not one follow-up") };
    assert_eq!(acked["sent"], json!([{ "queue": "next", "id": shipped.message.id.to_string() }]));
    assert_eq!((&acked["duplicate"], &repeat["duplicate"]), (&json!(false), &json!(true)));
    Ok(())
}

#[tokio::test]
async fn a_full_queue_refuses_a_send_unless_it_waits_for_room() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxMessages(Some(1))]).await;
    send(&broker, "", "first").await;

    let full = request(&broker.http_port, ("POST", "/v1/queues/jobs/messages"), &[], "x").await?.0;
    assert_eq!(full.status(), 429);
    assert!(full.headers()["retry-after"].to_str()?.parse::<u32>()? > 0);

    let waiting = begin(&broker, "POST /queues/jobs/messages?wait=5m", b"second").await?;
    let series = r#"leaseq_memory_used_bytes{budget="waiting_sends"}"#;
    until("the send to wait", async || broker.metrics().await.value(series) > 0.0).await;
    client.ack("jobs", &client.lease("jobs").await.receipt).await?;
    assert_eq!(finish(waiting).await?.0, 200);
    assert_eq!(client.bodies("jobs").await, ["second"]);
    Ok(())
}

#[tokio::test]
async fn hanging_up_during_a_receive_costs_no_attempt() -> Result {
    let (broker, client) = with_jobs().await;
    let poll = begin(&broker, "POST /queues/jobs/receive?wait=5m", b"").await?;
    until_waiting(&broker, true).await;

    drop(poll);
    until_waiting(&broker, false).await;
    client.send("jobs", "job").await?;

    assert_eq!(lease(&broker).await["receive_count"], 1);
    Ok(())
}
