//! `/metrics`: the names that dashboards and alerts rely on, and what they count.

use leaseq_client::{Filter, Nack, NewMessage, Setting};

use crate::harness::*;

#[tokio::test]
async fn a_scrape_shows_the_depths_the_ledger_and_the_settings_that_alerts_need() -> Result {
    let settings = [Setting::AgeTarget(Some(HOUR)), Setting::Owner(Some("billing".into()))];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    let keyed = NewMessage::new("1234").idempotency_key("once");
    client.fill("jobs", vec![keyed; 2]).await;
    client.fill("jobs", ["1234"; 5]).await;
    client.send("jobs", NewMessage::new("1234").delay(HOUR)).await?;
    client.ack("jobs", &client.lease("jobs").await.receipt).await?;
    client.nack("jobs", &client.lease("jobs").await.receipt, Nack::new("bad").permanent()).await?;
    client.purge("jobs", Filter::all().id(client.lease("jobs").await.message.id)).await?;
    client.lease("jobs").await;

    let metrics = broker.metrics().await;

    for (series, value) in [
        (r#"leaseq_queue_depth{queue="jobs",state="ready"}"#, 2),
        (r#"leaseq_queue_depth{queue="jobs",state="leased"}"#, 1),
        (r#"leaseq_queue_depth{queue="jobs",state="delayed"}"#, 1),
        (r#"leaseq_queue_depth{queue="jobs",state="held"}"#, 0),
        (r#"leaseq_queue_bytes{queue="jobs"}"#, 16),
        (r#"leaseq_messages_accepted_total{queue="jobs"}"#, 7),
        (r#"leaseq_messages_acked_total{queue="jobs"}"#, 1),
        (r#"leaseq_messages_moved_out_total{queue="jobs"}"#, 1),
        (r#"leaseq_messages_moved_in_total{queue="jobs.dlq"}"#, 1),
        (r#"leaseq_messages_purged_total{queue="jobs"}"#, 1),
        (r#"leaseq_messages_deduplicated_total{queue="jobs"}"#, 1),
        (r#"leaseq_messages_dropped_total{queue="jobs"}"#, 0),
        (r#"leaseq_messages_expired_total{queue="jobs"}"#, 0),
        (r#"leaseq_messages_rejected_total{queue="jobs"}"#, 0),
        (r#"leaseq_queue_age_target_seconds{queue="jobs"}"#, 3600),
        (r#"leaseq_queue_info{queue="jobs",owner="billing"}"#, 1),
        (r#"leaseq_queue_info{queue="jobs.dlq",owner="billing"}"#, 1),
        ("leaseq_wait_seconds_count", 4),
        ("leaseq_processing_seconds_count", 2),
        ("leaseq_storage_full", 0),
    ] {
        assert_eq!(metrics.value(series), f64::from(value), "{series}");
    }
    assert!(metrics.value("leaseq_commits_total") > 0.0);
    assert!(metrics.value(r#"leaseq_commit_seconds_bucket{le="+Inf"}"#) > 0.0);
    Ok(())
}

#[tokio::test]
async fn a_stuck_worker_shows_in_the_oldest_age_and_a_message_not_yet_due_does_not() -> Result {
    const OLDEST: &str = r#"leaseq_oldest_message_age_seconds{queue="jobs"}"#;
    const OLDEST_READY: &str = r#"leaseq_oldest_ready_age_seconds{queue="jobs"}"#;
    let (broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    client.send("jobs", NewMessage::new("tonight").delay(10 * HOUR)).await?;
    client.send("jobs", "now").await?;
    let stuck = client.lease("jobs").await;

    until("the age to rise", async || broker.metrics().await.value(OLDEST) >= 0.5).await;
    assert_eq!(broker.metrics().await.value(OLDEST_READY), 0.0);

    client.ack("jobs", &stuck.receipt).await?;
    assert_eq!(broker.metrics().await.value(OLDEST), 0.0);
    Ok(())
}

#[tokio::test]
async fn the_series_of_a_deleted_queue_vanish() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "work").await?;
    client.ack("jobs", &client.lease("jobs").await.receipt).await?;
    assert_mentions(&broker.metrics().await.0, r#"queue="jobs""#);

    client.delete_queue("jobs").await?;

    let scrape = broker.metrics().await.0;
    assert_eq!(scrape.lines().find(|line| line.contains(r#"queue="jobs""#)), None);
    Ok(())
}
