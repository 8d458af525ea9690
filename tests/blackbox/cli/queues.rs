//! `leaseq queue` and `leaseq stats`.

use serde_json::json;

use super::*;

#[tokio::test]
async fn every_setting_is_shown_as_it_was_given_and_an_update_keeps_the_rest() {
    let broker = Broker::running().await;
    let mut settings = json!({
        "visibility_timeout": "2m", "max_receive_count": "unlimited", "dead_letter_queue": "morgue",
        "backoff": "1s", "max_backoff": "1m", "max_messages": "7", "max_bytes": "1MiB",
        "overflow": "drop-oldest", "ttl": "3d", "on_expiry": "drop", "max_leased": "5",
        "max_leased_per_group": "1", "rate_limit": "50/s", "ordered": "true",
        "idempotency_window": "1h", "age_target": "30s", "owner": "billing",
        "worker_ceiling": "40", "retention": "7d", "rate_limit_per_group": "5/s",
        "max_messages_per_group": "3", "breaker": "group", "breaker_max": "1h",
    });
    let flag = |name: &String| format!(" --{}={}", name.replace('_', "-"), text(&settings, name));
    let flags: String = settings.as_object().unwrap().keys().map(flag).collect();

    let created = broker.cli(&format!("queue create jobs --json {flags}")).await.object();
    let typed = json!({
        "max_receive_count": null, "max_messages": 7, "max_bytes": MIB, "max_leased": 5,
        "max_leased_per_group": 1, "ordered": true, "worker_ceiling": 40,
        "max_messages_per_group": 3,
    });
    settings.as_object_mut().unwrap().extend(typed.as_object().unwrap().clone());
    assert_eq!(created["settings"], settings);

    assert_eq!(broker.cli("queue update jobs --ttl none").await.ok(), "updated jobs\n");
    settings["ttl"] = json!(null);
    assert_eq!(broker.cli("queue show jobs --json").await.object()["settings"], settings);
    assert_eq!(row(&broker.cli("queue show jobs").await.ok(), "rate-limit"), "50/s");
}

#[tokio::test]
async fn a_refused_change_names_its_cause_and_changes_nothing() {
    let broker = Broker::running().await;
    let before = broker.cli("queue create jobs --json").await.object();

    broker.cli("queue create jobs --ttl 1h").await.failed("queue_exists").failed("ttl");
    broker.cli("queue create a/b").await.failed("invalid_argument").failed("a/b");
    broker.cli("queue update jobs --backoff 2m --max-backoff 1m").await.failed("max_backoff");
    broker.cli("queue update jobs.dlq --dead-letter-queue jobs").await.failed("dead_letter_queue");
    broker.cli("queue delete jobs.dlq --yes").await.failed("queue_in_use");

    assert_eq!(broker.cli("queue create jobs --json").await.object(), before);
}

#[tokio::test]
async fn a_paused_queue_takes_sends_and_delivers_once_resumed() {
    let (broker, _) = Broker::with_queue("jobs", []).await;

    assert_has(&broker.cli("queue pause jobs --json").await.object(), json!({ "paused": true }));
    broker.cli("send jobs work").await.ok();
    assert_eq!(broker.cli("receive jobs").await.ok(), "");
    assert_mentions(&broker.cli("queue list").await.ok(), "paused");

    assert_eq!(broker.cli("queue resume jobs").await.ok(), "resumed jobs\n");
    assert_eq!(broker.cli("receive jobs --json").await.object()["body"], "work");
}

#[tokio::test]
async fn purge_removes_one_message_or_all_and_counts_them() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let id = client.send("jobs", "mistake").await?.id;
    client.fill("jobs", vec!["work"; 20_000]).await;

    let purged = broker.cli(&format!("queue purge jobs --id {id} --yes --json")).await.object();
    assert_has(&purged, json!({ "purged": 1 }));
    let purged = broker.cli("queue purge jobs --yes").await.ok();
    assert_eq!(purged, "purged 20000 messages from jobs\n");

    assert_eq!(client.stats("jobs").await.ledger.purged, 20_001);
    Ok(())
}

#[tokio::test]
async fn a_dead_letter_queue_outlives_its_source() {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    let queues = broker.cli("queue list --json").await.objects();
    assert_eq!(column(&queues, "queue"), ["jobs", "jobs.dlq"]);

    broker.cli("queue delete jobs --yes --json").await.object();

    assert_eq!(broker.cli("stats --json").await.object()["queue"], "jobs.dlq");
}

#[tokio::test]
async fn stats_give_the_depths_and_the_ledger() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["a", "bb", "ccc"]).await;
    client.lease("jobs").await;

    let stats = broker.cli("stats jobs --json").await.object();

    assert_has(&stats, json!({ "ready": 2, "leased": 1, "delayed": 0, "held": 0, "bytes": 6 }));
    assert_has(&stats["ledger"], json!({ "accepted": 3, "acked": 0, "rejected": 0 }));
    assert!(stats["oldest_age_seconds"].is_f64() && stats.get("expected_wait_seconds").is_some());
    assert_mentions(&broker.cli("stats").await.ok(), "jobs.dlq");
}
