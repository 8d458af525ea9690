//! What a breaker shows of itself: in `stats`, the metrics and the log.

use super::*;

const OPEN: &str = r#"leaseq_queue_breakers_open{queue="jobs"}"#;

#[tokio::test]
async fn a_queues_breaker_says_why_it_opened_and_closes_after_a_good_probe() -> Result {
    let settings = SLOW_RETRIES.into_iter().chain([Setting::Breaker(BreakerScope::Queue)]);
    let (mut process, broker, client) = with_jobs(settings).await;
    fill(&client, &[("", 20)]).await;
    assert_has(&object(&broker, "stats jobs").await, json!({ "breaker": "closed" }));
    assert_eq!(broker.metrics().await.value(OPEN), 0.0);

    open_breaker(&client).await;

    assert_eq!(delivered(&client).await, [""; 0]);
    let stats = object(&broker, "stats jobs").await;
    let open =
        json!({ "breaker": "open", "breaker_reason": "http 502", "diagnosis": "breaker_open" });
    assert_has(&stats, open);
    assert!(stats["breaker_opened_at"].is_string() && stats["breaker_next_probe_at"].is_string());
    for command in ["stats jobs", "queue show jobs"] {
        let text = broker.cli(command).await.ok();
        assert_mentions(row(&text, "breaker state"), "open since");
        assert_eq!(row(&text, "breaker reason"), "http 502");
    }
    assert_mentions(&broker.cli("stats").await.ok(), "http 502");
    assert_eq!(broker.metrics().await.value(OPEN), 1.0);
    assert!(process.says("breaker opened").await);

    broker.cli("queue resume jobs").await.ok();
    let [probe] = client.lease_ready("jobs").await.try_into().expect("one probe");
    client.ack("jobs", &probe.receipt).await?;
    assert_eq!(object(&broker, "stats jobs").await["breaker"], "recovering");
    client.advance_clock(MINUTE).await?;

    let closed = json!({ "breaker": "closed", "breaker_reason": null, "breaker_opened_at": null });
    assert_has(&object(&broker, "stats jobs").await, closed);
    assert_eq!(broker.metrics().await.value(OPEN), 0.0);
    assert!(process.says("breaker closed").await);
    Ok(())
}

#[tokio::test]
async fn a_groups_breaker_holds_back_that_group_alone_and_adds_no_series() -> Result {
    let settings = SLOW_RETRIES.into_iter().chain([Setting::Breaker(BreakerScope::Group)]);
    let (mut process, broker, client) = with_jobs(settings).await;
    let down = "down\n\u{1b}[2J";
    fill(&client, &[(down, 20)]).await;

    open_breaker(&client).await;

    fill(&client, &[("up", 2)]).await;
    assert_eq!(delivered(&client).await, ["up", "up"]);
    let groups = broker.cli("stats jobs --groups --json").await.objects();
    assert_eq!(column(&groups, "breaker"), ["open", "closed"]);
    assert_eq!(listed(&broker, "--only breaker-open").await, [down]);
    assert_mentions(&broker.cli("stats jobs --groups").await.ok(), "breaker open");
    let open = json!({
        "breaker": "open", "groups_breaker_open": 1,
        "breaker_reason": "http 502", "diagnosis": "breaker_open",
    });
    assert_has(&object(&broker, "stats jobs").await, open);
    let text = broker.cli("stats jobs").await.ok();
    assert_eq!(row(&text, "groups"), "2 (1 with an open breaker)");
    let metrics = broker.metrics().await;
    assert_eq!(metrics.value(OPEN), 1.0);
    assert!(!metrics.0.contains("[2J"));
    assert!(process.says("breaker opened").await);
    assert_mentions(&process.stderr(), r"down\n");

    run(broker.command("queue resume jobs --group").arg(down)).await.ok();
    assert_eq!(delivered(&client).await, [down]);
    Ok(())
}
