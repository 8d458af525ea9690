//! Following one message to its end.

use super::*;

async fn with_retention() -> (Broker, Client) {
    let settings = [Setting::VisibilityTimeout(HOUR), Setting::Retention(Some(HOUR))];
    Broker::with_queue("jobs", settings).await
}

/// Gets a message, and checks that `leaseq get --json` prints the same.
async fn get_both_ways(broker: &Broker, id: &str) -> Value {
    let message = ok(broker, &format!("GET /queues/jobs/messages/{id}"), "").await;
    let printed = broker.cli(&format!("get jobs {id} --json")).await.ok();
    assert_eq!(message, printed.parse::<Value>().unwrap());
    message
}

#[tokio::test]
async fn a_get_gives_what_the_command_prints_at_every_stage() -> Result {
    let (broker, _) = with_retention().await;
    let id = send(&broker, "delay=1h&unique-key=k&group=g&header=a=b&priority=3", "job").await;
    assert_eq!(get_both_ways(&broker, &id).await["state"], "delayed");

    ok(&broker, &format!("POST /queues/jobs/messages/{id}/reschedule?delay=0s"), "").await;
    let nack = json!({ "receipt": lease(&broker).await["receipt"], "detail": "x", "delay": "0s" });
    ok(&broker, "POST /queues/jobs/nack", nack).await;
    let receipt = lease(&broker).await["receipt"].take();
    let extend = json!({ "receipt": receipt, "by": "1h", "progress": "half" });
    ok(&broker, "POST /queues/jobs/extend", extend).await;
    assert_eq!(get_both_ways(&broker, &id).await["progress"], "half");

    ok(&broker, "POST /queues/jobs/ack", json!({ "receipt": receipt, "result": "7.csv" })).await;
    let acked = get_both_ways(&broker, &id).await;
    assert_eq!((text(&acked["state"]), text(&acked["result"])), ("acked", "7.csv"));

    let (_, binary) = finish(begin(&broker, "POST /queues/jobs/messages", b"\xff").await?).await?;
    let ack = json!({ "receipt": lease(&broker).await["receipt"], "result_base64": "/g==" });
    ok(&broker, "POST /queues/jobs/ack", ack).await;
    assert_eq!(get_both_ways(&broker, text(&binary["id"])).await["result_base64"], "/g==");

    let dead = send(&broker, "", "poison").await;
    let nack = json!({ "receipt": lease(&broker).await["receipt"], "permanent": true });
    ok(&broker, "POST /queues/jobs/nack", nack).await;
    assert_eq!(get_both_ways(&broker, &dead).await["state"], "dead_lettered");

    let replaced = send(&broker, "unique-key=k&debounce=1h", "old").await;
    let replacement = send(&broker, "unique-key=k&debounce=1h&debounce-max=2h", "new").await;
    assert_eq!(get_both_ways(&broker, &replaced).await["replaced_by"], replacement);
    Ok(())
}

#[tokio::test]
async fn a_get_and_a_send_can_wait_for_the_result_even_of_a_replacement() -> Result {
    let (broker, _) = with_retention().await;
    let call = "POST /queues/jobs/messages?unique-key=k&await=5m";
    let sender = begin(&broker, call, b"old").await?;
    until_waiting(&broker, true).await;
    let id = send(&broker, "unique-key=k&replace=true", "new").await;
    let getter = begin(&broker, &format!("GET /queues/jobs/messages/{id}?wait=5m"), b"").await?;

    let ack = json!({ "receipt": lease(&broker).await["receipt"], "result": "done" });
    ok(&broker, "POST /queues/jobs/ack", ack).await;

    let (got, sent) = (finish(getter).await?.1, finish(sender).await?.1);
    assert_eq!((text(&got["result"]), &sent["message"]), ("done", &got));
    let in_vain = ok(&broker, "POST /queues/jobs/messages?await=10ms", "late").await;
    assert_eq!(in_vain["message"]["state"], "ready");
    Ok(())
}

#[tokio::test]
async fn a_key_can_name_the_message_to_get_reschedule_or_cancel() {
    let (broker, _) = with_retention().await;
    let id = send(&broker, "unique-key=a/b&idempotency-key=i", "job").await;
    let tomorrow = std::time::SystemTime::now() + 24 * HOUR;
    let at = humantime::format_rfc3339_millis(tomorrow).to_string();

    let call = format!("POST /queues/jobs/message/reschedule?unique-key=a/b&at={at}");
    assert_eq!(ok(&broker, &call, "").await, json!({ "id": id, "due_at": at }));
    let cancelled = ok(&broker, "DELETE /queues/jobs/message?unique-key=a/b", "").await;
    let got = ok(&broker, "GET /queues/jobs/message?idempotency-key=i", "").await;

    assert_eq!(cancelled, json!({ "id": id, "running": false }));
    assert_eq!((text(&got["id"]), text(&got["state"])), (&*id, "cancelled"));
    let gone = refused(&broker, "GET /queues/jobs/message?unique-key=a/b", "").await;
    assert_mentions(&gone, "404 message_not_found");
    let later = send(&broker, &format!("at={at}"), "later").await;
    assert_eq!(get_both_ways(&broker, &later).await["due_at"], at);
}

#[tokio::test]
async fn a_worker_hears_of_a_cancel_from_a_watch_and_from_an_extend() -> Result {
    let (broker, _) = with_retention().await;
    let path = format!("/queues/jobs/messages/{}", send(&broker, "", "job").await);
    let receipt = lease(&broker).await["receipt"].take();
    let watch = json!({ "receipt": receipt, "wait": "5m" }).to_string();
    let watch = begin(&broker, "POST /queues/jobs/watch", watch.as_bytes()).await?;

    let busy = refused(&broker, &format!("POST {path}/reschedule?delay=1m"), "").await;
    assert_mentions(&busy, "409 message_not_waiting");
    assert_eq!(ok(&broker, &format!("DELETE {path}"), "").await["running"], true);

    assert_eq!(finish(watch).await?, (200, json!({ "cancel_requested": true })));
    let extend = json!({ "receipt": receipt, "by": "1m" });
    assert_eq!(ok(&broker, "POST /queues/jobs/extend", extend).await["cancel_requested"], true);
    ok(&broker, "POST /queues/jobs/release", json!({ "receipt": receipt })).await;
    assert_eq!(ok(&broker, &format!("GET {path}"), "").await["state"], "cancelled");
    Ok(())
}

#[tokio::test]
async fn a_result_or_a_progress_that_cannot_be_kept_never_runs_the_job_again() {
    let (broker, client) = with_retention().await;
    let id = send(&broker, "", "job").await;
    let (receipt, large) = (lease(&broker).await["receipt"].take(), "x".repeat(2 * MIB));

    let extend = json!({ "receipt": receipt, "by": "1h", "progress": large });
    let extended = ok(&broker, "POST /queues/jobs/extend", extend).await;
    let ack = json!({ "receipt": receipt, "result": large });
    let acked = ok(&broker, "POST /queues/jobs/ack", ack).await;

    assert_eq!(extended["progress_error"]["code"], "message_too_large");
    assert_eq!(acked["result_error"]["code"], "message_too_large");
    assert!(get_both_ways(&broker, &id).await["result_error"].is_string());
    assert_eq!(client.stats("jobs").await.ledger.acked, 1);
    let late = refused(&broker, &format!("DELETE /queues/jobs/messages/{id}"), "").await;
    assert_mentions(&late, "409 message_ended");
}

#[tokio::test]
async fn a_queue_without_retention_refuses_an_await_before_anything_is_sent() {
    let (broker, client) = with_jobs().await;

    let why = refused(&broker, "POST /queues/jobs/messages?await=1s", "job").await;

    assert_mentions(&why, "409 no_retention");
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
}
