//! When a message is due: `send --at`, `--debounce` and `leaseq reschedule`.

use std::time::SystemTime;

use serde_json::json;

use super::*;
use crate::{
    cli::{assert_has, column},
    temporary,
};

/// A whole second this long from now, as `--json` spells it.
fn from_now(time: Duration) -> String {
    humantime::format_rfc3339_seconds(SystemTime::now() + time).to_string().replace('Z', ".000Z")
}

#[tokio::test]
async fn a_message_is_delivered_at_its_time_and_not_before() -> Result {
    let (_broker, home, client) = temporary::with_jobs([]).await;
    let time = from_now(2 * HOUR);
    home.file("lines", "b\nc\n");

    home.cli(&format!("send jobs a --at {time}")).await.ok();
    home.cli(&format!("send jobs --lines lines --at {time}")).await.ok();

    assert_eq!(column(&home.cli("peek jobs --json").await.objects(), "due_at"), [&time; 3]);
    client.advance_clock(HOUR).await?;
    assert_eq!(client.stats("jobs").await.delayed, 3);
    client.advance_clock(HOUR).await?;
    assert_eq!(client.lease_ready("jobs").await.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_local_time_is_read_in_its_zone() {
    let (broker, _) = with_retention().await;
    let in_a_week = from_now(7 * 24 * HOUR);
    let date = &in_a_week[..10];

    broker.cli(&format!("send jobs job --at {date}T09:00[Asia/Kolkata]")).await.ok();

    let due_at = format!("{date}T03:30:00.000Z");
    assert_has(&broker.cli("peek jobs --json").await.object(), json!({ "due_at": due_at }));
}

#[tokio::test]
async fn a_time_that_is_unclear_past_or_after_the_ttl_is_refused_and_changes_nothing() {
    let (broker, client) = Broker::with_queue("jobs", [Setting::Ttl(Some(2 * HOUR))]).await;
    let id = send(&client, NewMessage::new("job").delay(HOUR)).await;
    let before = client.contents("jobs").await[0].due_at.unwrap();

    for command in ["send jobs other", &format!("reschedule jobs {id}")] {
        let with = async |flags: &str| broker.cli(&format!("{command} {flags}")).await;
        with("--at 2027-01-05T09:00").await.misused("no zone");
        with("--at 2027-01-05T09:00[Europe/Atlantis]").await.misused("Atlantis\" is unknown");
        with("--at 2027-03-28T02:30[Europe/Berlin]").await.misused("does not exist");
        with("--at 2027-10-31T02:30[Europe/Berlin]").await.misused("comes twice");
        with("--at 2027-01-05T09:00:00Z --delay 1m").await.misused("cannot be used with");
        with("--at 2020-01-05T09:00:00Z").await.failed("in the past");
        with("--at 9999-01-05T09:00:00Z").await.failed("365d");
        with(&format!("--at {}", from_now(3 * HOUR))).await.failed("ttl");
        with("--delay 3h").await.failed("ttl");
    }
    broker.cli(&format!("reschedule jobs {id}")).await.misused("--delay");

    let [after] = &client.contents("jobs").await[..] else { panic!("one message is left") };
    assert!(apart(before, after.due_at.unwrap()) < MINUTE);
}

fn apart(a: SystemTime, b: SystemTime) -> Duration {
    a.max(b).duration_since(a.min(b)).unwrap()
}

#[tokio::test]
async fn a_waiting_message_is_rescheduled_to_later_or_to_now() {
    let (broker, client) = with_retention().await;
    let id = broker.cli("send jobs job --unique-key booking").await.ok().trim().to_owned();
    let time = from_now(HOUR);

    let done =
        broker.cli(&format!("reschedule jobs --unique-key booking --at {time} --json")).await;

    assert_eq!(done.object(), json!({ "id": id, "due_at": time }));
    let found = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_has(&found, json!({ "state": "delayed", "due_at": time }));
    assert!(client.lease_ready("jobs").await.is_empty());

    assert_mentions(
        &broker.cli(&format!("reschedule jobs {id} --delay 0s")).await.ok(),
        "is due at",
    );
    assert_eq!(client.lease("jobs").await.message.receive_count, 1);
}

#[tokio::test]
async fn only_a_waiting_message_can_be_rescheduled() -> Result {
    let (broker, client) = with_retention().await;
    let (acked, dead) = (send(&client, "acked").await, send(&client, "dead").await);
    let reschedule = async |id| broker.cli(&format!("reschedule jobs {id} --delay 1m")).await;

    let receipt = client.lease("jobs").await.receipt;
    reschedule(acked).await.failed("message_not_waiting");
    client.ack("jobs", &receipt).await?;
    reschedule(acked).await.failed("message_ended");
    dead_letter(&client, "poison").await;
    reschedule(dead).await.failed("message_ended").failed("redrive");
    reschedule(u64::MAX.into()).await.failed("message_not_found");
    Ok(())
}

#[tokio::test]
async fn debounce_starts_the_delay_again_up_to_its_maximum() -> Result {
    let (_broker, home, client) = temporary::with_jobs([]).await;
    let flags = "--unique-key shop --debounce 60m --debounce-max 150m";

    for body in ["a", "b", "c"] {
        home.cli(&format!("send jobs {body} {flags}")).await.ok();
        client.advance_clock(40 * MINUTE).await?;
        assert_eq!(client.stats("jobs").await.delayed, 1, "after {body}");
    }
    home.cli(&format!("send jobs d {flags}")).await.ok();
    client.advance_clock(31 * MINUTE).await?;

    assert_eq!(client.stats("jobs").await.ready, 1);
    assert_eq!(client.bodies("jobs").await, ["d"]);
    Ok(())
}

#[tokio::test]
async fn a_plain_replacement_keeps_the_due_time() -> Result {
    let (_broker, home, client) = temporary::with_jobs([]).await;

    for body in ["a", "b"] {
        home.cli(&format!("send jobs {body} --unique-key shop --replace --delay 60m")).await.ok();
        client.advance_clock(40 * MINUTE).await?;
    }

    assert_eq!(client.stats("jobs").await.ready, 1);
    Ok(())
}

#[tokio::test]
async fn debounce_needs_a_unique_key_and_takes_no_other_delay() {
    let (broker, _) = with_retention().await;
    for (flags, cause) in [
        ("--debounce 1m", "--unique-key"),
        ("--unique-key k --debounce-max 1m", "--debounce"),
        ("--unique-key k --debounce 1m --delay 1m", "cannot be used with"),
        ("--unique-key k --debounce 1m --at 2027-01-05T09:00:00Z", "cannot be used with"),
    ] {
        broker.cli(&format!("send jobs job {flags}")).await.misused(cause);
    }
}
