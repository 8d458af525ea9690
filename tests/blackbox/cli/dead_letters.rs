//! The dead-letter loop: `nack --permanent`, `peek`, `queue purge` and `redrive`.

use leaseq_client::{Client, Setting};
use serde_json::json;

use super::*;

/// A broker whose `jobs.dlq` holds "a" and "c", which timed out, and "b", which had a bad address.
async fn with_dead_letters() -> (Broker, Client) {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    for (body, reason) in [("a", "timeout"), ("b", "bad_address"), ("c", "timeout")] {
        client.fill("jobs", [body]).await;
        let receipt = client.lease("jobs").await.receipt;
        let flags = format!("--permanent --reason {reason} --detail host-{body}");
        broker.cli(&format!("nack jobs {receipt} {flags}")).await.ok();
    }
    (broker, client)
}

#[tokio::test]
async fn dead_letters_are_summarized_and_found_by_reason_detail_or_id() {
    let (broker, _) = with_dead_letters().await;

    assert_eq!(
        broker.cli("peek jobs.dlq --summary --json").await.objects(),
        [
            json!({ "reason": "timeout", "source_queue": "jobs", "count": 2 }),
            json!({ "reason": "bad_address", "source_queue": "jobs", "count": 1 }),
        ]
    );
    assert_mentions(&broker.cli("peek jobs.dlq --summary").await.ok(), "bad_address");

    let timed_out = broker.cli("peek jobs.dlq --reason time --json").await.objects();
    assert_eq!(column(&timed_out, "body"), ["a", "c"]);
    let by_detail = broker.cli("peek jobs.dlq --reason host-b --json").await.object();
    let by_id = broker.cli(&format!("peek jobs --id {} --json", text(&by_detail, "id"))).await;
    assert_has(&by_id.object(), json!({ "body": "b", "queue": "jobs.dlq" }));
}

#[tokio::test]
async fn a_purge_by_reason_leaves_the_rest() {
    let (broker, client) = with_dead_letters().await;

    let purged = broker.cli("queue purge jobs.dlq --reason timeout --yes --json").await.object();

    assert_eq!(purged["purged"], 2);
    assert_eq!(client.bodies("jobs.dlq").await, ["b"]);
}

#[tokio::test]
async fn a_redrive_gives_fresh_attempts_and_keeps_the_history() {
    let (broker, client) = with_dead_letters().await;
    let dry_run = broker.cli("redrive jobs.dlq --reason timeout --dry-run").await.ok();
    assert_eq!(dry_run, "would redrive 2 messages from jobs.dlq\n");

    let done = broker.cli("redrive jobs.dlq --reason timeout --rate 20/s --json").await.object();

    assert_has(&done, json!({ "state": "done", "total": 2, "moved": 2, "skipped": 0 }));
    assert_eq!(client.bodies("jobs.dlq").await, ["b"]);
    let again = broker.cli("receive jobs --json").await.object();
    assert_has(&again, json!({ "body": "a", "receive_count": 1 }));
    assert_eq!(again["failures"][0]["reason"], "timeout");
}

#[tokio::test]
async fn one_dead_letter_can_be_redriven_elsewhere() -> Result {
    let (broker, client) = with_dead_letters().await;
    client.create_queue("debug", []).await?;
    let id = client.contents("jobs.dlq").await[1].message.id;

    let done = broker.cli(&format!("redrive jobs.dlq --id {id} --to debug")).await.ok();

    assert_mentions(&done, "moved 1");
    assert_eq!(client.bodies("debug").await, ["b"]);
    Ok(())
}

#[tokio::test]
async fn a_blocked_redrive_is_listed_and_cancelling_it_fails_its_follower() -> Result {
    let (broker, client) = with_dead_letters().await;
    client.update_queue("jobs", [Setting::MaxMessages(Some(1))]).await?;
    let mut follower = Process::spawn(&mut broker.command("redrive jobs.dlq"));
    assert!(follower.says("waiting for room").await);

    let listed = broker.cli("redrive --list --json").await.object();
    assert_has(&listed, json!({ "state": "blocked", "moved": 1 }));
    let cancel = format!("redrive --cancel {} --json", text(&listed, "id"));
    assert_has(&broker.cli(&cancel).await.object(), json!({ "state": "cancelled", "moved": 1 }));

    follower.exit().await.failed("was cancelled");
    assert_eq!(client.bodies("jobs.dlq").await, ["b", "c"]);
    assert_eq!(broker.cli("redrive jobs.dlq --detach --json").await.object()["state"], "blocked");
    broker.cli("redrive --cancel 999").await.failed("redrive_not_found");
    Ok(())
}
