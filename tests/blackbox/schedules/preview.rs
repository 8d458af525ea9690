//! `schedule preview`, which needs neither a broker nor a zone database.

use crate::{cli::column, harness::*};

async fn preview(cron: &str, flags: &str) -> Exit {
    let (home, no_zones) = (Broker::stopped(), tempfile::tempdir().unwrap());
    let mut command = home.command(&format!("schedule preview {flags}"));
    run(command.args(["--cron", cron]).env("TZDIR", no_zones.path())).await
}

#[tokio::test]
async fn it_shows_each_time_once_where_the_clocks_change() {
    for (cron, from, expected) in [
        ("30 2 * * *", "03-27T12:00", ["03-28T01:00", "03-29T00:30"]),
        ("30 2 * * *", "10-30T12:00", ["10-31T00:30", "11-01T01:30"]),
        ("30 * * * *", "10-31T00:00", ["10-31T00:30", "10-31T01:30"]),
        ("0 9 L * *", "01-31T08:00", ["02-28T08:00", "03-31T07:00"]),
        ("0 9 * * mon#2", "01-01T00:00", ["01-11T08:00", "02-08T08:00"]),
        ("@daily", "01-01T22:59:59.9999", ["01-01T23:00", "01-02T23:00"]),
    ] {
        let flags = format!("--timezone europe/berlin --from 2027-{from}Z --count 2 --json");
        let expected = expected.map(|time| format!("2027-{time}:00.000Z"));
        assert_eq!(column(&preview(cron, &flags).await.objects(), "at"), expected, "{cron}");
    }
}

#[tokio::test]
async fn people_get_five_times_with_the_local_time() {
    let text =
        preview("30 2 * * *", "--timezone Europe/Berlin --from 2027-01-04T12:00Z").await.ok();
    assert!(text.starts_with("2027-01-05T01:30:00.000Z  Tue 2027-01-05 02:30:00 CET\n"), "{text}");
    assert_eq!(text.lines().count(), 5);
}

#[tokio::test]
async fn what_a_broker_would_refuse_is_refused() {
    preview("0 0 30 2 *", "").await.failed("never fires");
    preview("@daily", "--timezone Berlin").await.failed("the nearest is Europe/Berlin");
    preview("@daily", "--from 2027-01-05T09:00").await.misused("no zone");
}

#[tokio::test]
async fn it_stops_at_the_end_of_the_calendar() {
    let times = preview("@yearly", "--from 9997-06-01T00:00Z --count 100 --json").await;
    assert!(times.objects().len() <= 2);
}
