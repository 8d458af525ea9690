//! What is refused, with its cause, and changes nothing.

use futures_util::future::try_join_all;

use super::*;

#[tokio::test]
async fn a_bad_flag_or_value_is_named_and_nothing_is_set_or_paused() -> Result {
    let (_process, broker, client) = with_jobs([]).await;
    let before = client.queue("jobs").await?.settings;
    let long = "g".repeat(513);

    for (command, cause) in [
        ("queue update jobs --rate-limit-per-group 5", "such as 50/s"),
        ("queue update jobs --breaker on", "off or queue or group"),
        ("group set jobs a", "--rate-limit"),
        ("group set jobs a --rate-limit fast", "such as 50/s"),
        ("group set jobs a --max-leased -1", "whole number"),
        ("queue pause jobs --group a --for 5", "unit"),
        ("queue resume jobs --for 5m", "--for"),
        ("stats --groups", "QUEUE"),
        ("stats jobs --max 5", "--groups"),
        ("stats jobs --groups --max 0", "from 1 to 1000"),
        ("stats jobs --groups --sort newest", "deepest, oldest"),
        ("release jobs 00 --whole-group", "--delay"),
    ] {
        broker.cli(command).await.misused(cause);
    }
    for (command, cause) in [
        ("queue update jobs --rate-limit-per-group 0/s", "at least 1"),
        ("group set jobs a --max-messages 5 --rate-limit 0/s", "at least 1"),
        ("group set jobs a --rate-limit 5/0s", "period"),
        ("group set jobs a --max-leased 0", "at least 1"),
        ("queue pause jobs --for 0s", "from 1ms"),
        ("queue pause jobs --group a --for 0s", "from 1ms"),
        ("queue pause jobs --group a --for 366d", "365d"),
        (&format!("group set jobs {long} --max-leased 1"), "512"),
        (&format!("group show jobs {long}"), "512"),
        (&format!("queue pause jobs --group {long}"), "512"),
    ] {
        broker.cli(command).await.failed("invalid_argument").failed(cause);
    }
    let too_many = client.groups("jobs", GroupsOptions::new().max(1001)).await;
    assert_mentions(too_many.unwrap_err().message(), "1000");

    let after = client.queue("jobs").await?;
    assert_eq!((after.settings, after.paused), (before, false));
    assert_eq!(listed(&broker, "").await, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_postponement_over_an_hour_is_refused_and_leaves_the_lease() -> Result {
    let (_process, broker, client) = with_jobs([LONG_LEASES]).await;
    fill(&client, &[("a", 1)]).await;
    let release = format!("release jobs {} --whole-group", client.lease("jobs").await.receipt);

    broker.cli(&format!("{release} --delay 61m")).await.failed("invalid_argument").failed("1h");

    let group = client.group("jobs", "a").await?;
    assert_eq!((group.leased, group.paused), (1, false));
    broker.cli(&format!("{release} --delay 1h")).await.ok();
    Ok(())
}

#[tokio::test]
async fn a_receipt_that_has_ended_postpones_no_group() -> Result {
    let (_process, _broker, client) = with_jobs([LONG_LEASES]).await;
    fill(&client, &[("a", 2)]).await;
    let receipt = client.lease("jobs").await.receipt;
    client.release("jobs", &receipt, Duration::ZERO).await?;

    let late = client.release_whole_group("jobs", &receipt, HOUR).await;

    assert_eq!(refusal(late), ErrorCode::StaleReceipt);
    assert_eq!(delivered(&client).await, ["a", "a"]);
    Ok(())
}

#[tokio::test]
async fn an_override_past_the_ten_thousandth_is_refused_until_one_is_unset() -> Result {
    let (_process, broker, client) = with_jobs([]).await;
    let names = Vec::from_iter((0..10_000).map(|number| number.to_string()));
    for names in names.chunks(500) {
        let set = |name| client.set_group("jobs", name, [GroupLimit::MaxLeased(Some(1))]);
        try_join_all(names.iter().map(String::as_str).map(set)).await?;
    }

    let another = "group set jobs another --max-leased 2";
    broker.cli(another).await.failed("too_many_overrides").failed("10000");
    let (status, reply) =
        api(&broker, "PATCH /queues/jobs/overrides?group=x", &[], r#"{"max_leased": 2}"#).await;
    assert_eq!((status, &reply["error"]["code"]), (409, &json!("too_many_overrides")));

    broker.cli("group set jobs 7 --rate-limit 5/s").await.ok();
    broker.cli("queue pause jobs --group another").await.ok();
    broker.cli("group unset jobs 7").await.ok();
    broker.cli(another).await.ok();
    Ok(())
}
