//! What a schedule sends and skips as time passes.

use leaseq_client::{Missed, Nack, Setting};
use serde_json::json;

use super::*;
use crate::cli::{assert_has, row, text};

#[tokio::test]
async fn each_time_is_sent_once_with_its_message_and_the_first_after_one_interval() -> Result {
    let (_process, _broker, client) = with_jobs([]).await;
    let settings = hourly().overlap(Overlap::Allow).body("go").priority(4).group("g");
    let first = client.create_schedule("s", settings.headers([("a", "1")])).await?.next_at.unwrap();

    client.advance_clock(HOUR / 2).await?;
    assert_eq!(counts(&client).await, (0, 0));
    client.advance_clock(3 * HOUR).await?;

    assert_eq!(times_sent(&client).await, [first, first + HOUR, first + 2 * HOUR]);
    let last = client.contents("jobs").await.pop().unwrap().message;
    assert_eq!((&last.body[..], last.priority, &*last.headers["a"]), (&b"go"[..], 4, "1"));
    assert_eq!(last.group.as_deref(), Some("g"));
    let shown = client.schedule("s").await?;
    assert_eq!((shown.last_at, shown.last_message), (Some(first + 2 * HOUR), Some(last.id)));
    assert_eq!((shown.next_at, shown.sent, shown.skipped), (Some(first + 3 * HOUR), 3, 0));
    Ok(())
}

#[tokio::test]
async fn a_year_of_nights_in_berlin_has_one_message_each_without_a_zone_database() -> Result {
    let (home, no_zones) = (Broker::stopped(), tempfile::tempdir()?);
    let ports = format!("--listen {} --http-listen {}", home.port, home.http_port);
    let mut serve = home.command(&format!("serve --temporary {ports}"));
    let mut broker = Process::spawn(serve.env("TZDIR", no_zones.path()));
    assert!(broker.says("ready").await);
    let client = home.client().await;
    client.create_queue("jobs", []).await?;
    let nightly = hourly().cron("30 2 * * *").timezone("Europe/Berlin").overlap(Overlap::Allow);
    client.create_schedule("s", nightly).await?;

    client.advance_clock(24 * 380 * HOUR).await?;

    let seconds =
        |time: &SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    let times = Vec::from_iter(times_sent(&client).await.iter().map(seconds));
    assert!(times.len() >= 379, "{}", times.len());
    assert!(times.windows(2).all(|pair| pair[1] / 86_400 == pair[0] / 86_400 + 1), "{times:?}");
    // In UTC: summer, the end of spring's gap, and winter.
    let minutes = std::collections::BTreeSet::from_iter(times.iter().map(|it| it % 86_400 / 60));
    assert_eq!(Vec::from_iter(minutes), [30, 60, 90]);
    Ok(())
}

#[tokio::test]
async fn times_are_skipped_while_the_previous_message_has_not_ended() -> Result {
    let (_process, broker, client) = with_jobs([Setting::VisibilityTimeout(12 * HOUR)]).await;
    client.create_schedule("s", hourly()).await?;

    client.advance_clock(2 * HOUR).await?;
    let running = client.lease("jobs").await;
    client.advance_clock(HOUR).await?;

    let shown = broker.cli("schedule show s --json").await.object();
    assert_has(&shown, json!({ "sent": 1, "skipped": 2, "cause": "overlap" }));
    assert_mentions(text(&shown, "explanation"), &running.message.id.to_string());
    assert_eq!(row(&broker.cli("schedule show s").await.ok(), "skipped"), "2 (overlap 2)");

    client.nack("jobs", &running.receipt, Nack::new("broken").permanent()).await?;
    client.advance_clock(HOUR).await?;
    assert_eq!(counts(&client).await, (2, 2));
    broker.cli("queue purge jobs --yes").await.ok();
    client.pause_queue("jobs").await?;
    client.advance_clock(2 * HOUR).await?;
    assert_eq!(counts(&client).await, (3, 3));
    Ok(())
}

#[tokio::test]
async fn a_pause_skips_times_and_a_trigger_sends_in_spite_of_it() -> Result {
    let (_process, broker, client) = with_jobs([]).await;
    let first = client.create_schedule("s", hourly()).await?.next_at.unwrap();
    let paused = broker.cli("schedule pause s --json").await.object();
    assert_has(&paused, json!({ "paused": true, "next_at": null, "cause": "paused" }));
    client.advance_clock(2 * HOUR).await?;

    let trigger =
        async || broker.cli("schedule trigger s --idempotency-key k --json").await.object();
    let id = trigger().await["id"].clone();
    assert_eq!(trigger().await, json!({ "id": id, "duplicate": true }));
    broker.cli("schedule trigger s").await.ok();
    broker.cli("schedule resume s").await.ok();

    let shown = client.schedule("s").await?;
    assert_eq!((shown.sent, shown.triggered, shown.skipped_by_cause["paused"]), (2, 2, 2));
    assert_eq!(shown.next_at, Some(first + 2 * HOUR));
    assert_eq!(client.stats("jobs").await.ready, 2);
    Ok(())
}

/// Lets three times pass while its queue is full, the last of them `late` ago. Then works the queue
/// off, and gives the numbers of the times that were sent.
async fn after_a_full_queue(missed: Missed, late: Duration) -> Result<Vec<u64>> {
    let (_process, _broker, client) = with_jobs([Setting::MaxMessages(Some(1))]).await;
    client.fill("jobs", ["in the way"]).await;
    let first = client.create_schedule("s", hourly().missed(missed)).await?.next_at.unwrap();
    client.advance_clock(3 * HOUR + late).await?;
    if missed != Missed::Skip {
        let shown = client.schedule("s").await?;
        assert!(shown.cause.as_deref() == Some("queue_full") && shown.late >= late, "{shown:?}");
    }

    client.update_queue("jobs", [Setting::MaxMessages(None)]).await?;
    let mut sent = Vec::new();
    loop {
        // This returns once the schedule has done all that it can.
        client.advance_clock(SECOND).await?;
        let ready = client.lease_ready("jobs").await;
        let scheduled = ready.iter().filter(|it| it.message.body.is_empty());
        let times = Vec::from_iter(scheduled.map(|it| scheduled_for(&it.message)));
        assert!(times.len() <= 1, "missed times go one after another: {times:?}");
        sent.extend(times.iter().map(|it| it.duration_since(first).unwrap().as_secs() / 3600 + 1));
        if ready.is_empty() {
            assert_eq!(counts(&client).await, (sent.len() as u64, 3 - sent.len() as u64));
            return Ok(sent);
        }
        for delivery in ready {
            client.ack("jobs", &delivery.receipt).await?;
        }
    }
}

#[tokio::test]
async fn a_full_queue_counts_as_downtime_and_missed_says_what_is_sent_after_it() -> Result {
    assert_eq!(after_a_full_queue(Missed::Latest, HOUR / 2).await?, [3]);
    assert_eq!(after_a_full_queue(Missed::All, HOUR / 2).await?, [1, 2, 3]);
    assert_eq!(after_a_full_queue(Missed::Skip, HOUR / 2).await?, [0; 0]);
    Ok(())
}

#[tokio::test]
async fn a_time_that_is_under_a_minute_late_is_not_missed() -> Result {
    assert_eq!(after_a_full_queue(Missed::Skip, SECOND).await?, [3]);
    Ok(())
}
