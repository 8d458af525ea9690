//! The limits for each group, and their overrides.

use super::*;

#[tokio::test]
async fn each_group_has_its_own_rate_and_an_override_replaces_it_until_it_is_unset() -> Result {
    let (_process, broker, client) = with_jobs([LONG_LEASES]).await;
    broker.cli("queue update jobs --rate-limit-per-group 1/h").await.ok();
    let said = broker.cli("group set jobs b --rate-limit 2/h").await.ok();
    assert_eq!(said, "group b of jobs has rate-limit 2/h\n");
    broker.cli("group set jobs c --rate-limit unlimited").await.ok();
    fill(&client, &[("a", 9), ("b", 9), ("c", 3)]).await;

    assert_eq!(delivered(&client).await, ["a", "b", "b", "c", "c", "c"]);
    assert_eq!(delivered(&client).await, [""; 0]);
    assert_eq!(object(&broker, "group show jobs a").await["rate_limited"], true);
    assert_eq!(row(&broker.cli("group show jobs a").await.ok(), "status"), "rate limited");

    assert_eq!(object(&broker, "group unset jobs b").await["overrides"], json!({}));
    client.advance_clock(2 * HOUR).await?;
    assert_eq!(delivered(&client).await, ["a", "b"]);
    Ok(())
}

#[tokio::test]
async fn setting_one_override_keeps_the_others() -> Result {
    let limits = [Setting::MaxLeasedPerGroup(Some(1)), Setting::MaxMessagesPerGroup(Some(2))];
    let (_process, broker, client) = with_jobs(limits).await;
    broker.cli("group set jobs big --max-leased 2").await.ok();

    let group = object(&broker, "group set jobs big --max-messages unlimited").await;

    assert_eq!(group["overrides"], json!({ "max_leased": 2, "max_messages": null }));
    let overrides = client.group("jobs", "big").await?.overrides;
    assert_eq!(overrides, [GroupLimit::MaxLeased(Some(2)), GroupLimit::MaxMessages(None)]);
    fill(&client, &[("big", 5), ("small", 2)]).await;
    assert_eq!(delivered(&client).await, ["big", "big", "small"]);
    Ok(())
}

#[tokio::test]
async fn a_full_group_refuses_at_once_and_leaves_room_for_the_others() {
    let (_process, broker, client) = with_jobs([Setting::MaxMessagesPerGroup(Some(2))]).await;
    fill(&client, &[("flood", 2)]).await;

    broker.cli("send jobs x --group flood --wait 5m").await.failed("queue_full").failed("flood");
    broker.cli("send jobs x --group quiet").await.ok();

    let ledger = client.stats("jobs").await.ledger;
    assert_eq!((ledger.accepted, ledger.rejected), (3, 1));
}

#[tokio::test]
async fn the_config_file_and_a_plan_take_the_settings() -> Result {
    let mut broker = Broker::stopped();
    broker.configure(
        "[queues.plain]\n[queues.jobs]\nrate_limit_per_group = '5/s'\n\
         max_messages_per_group = 50\nbreaker = 'group'\nbreaker_max = '1h'",
    );
    broker.start().await;

    let declared = json!({
        "rate_limit_per_group": "5/s", "max_messages_per_group": 50,
        "breaker": "group", "breaker_max": "1h",
    });
    assert_has(&object(&broker, "queue show jobs").await["settings"], declared);
    let defaults =
        json!({ "rate_limit_per_group": null, "max_messages_per_group": null, "breaker": "off" });
    assert_has(&object(&broker, "queue show plain").await["settings"], defaults);

    // A plan's messages are all of one group.
    let plan = "plan --workers 50 --job-time 10ms --arrivals 20/s:10s,0/s:1m";
    let limited = object(&broker, &format!("{plan} --rate-limit-per-group 5/s")).await;
    assert!(limited["peak_backlog"].as_u64() >= Some(140), "{limited}");
    assert_eq!(limited["capacity_per_second"], 5.0);
    let flags = "--rate-limit-per-group 5/s --max-messages-per-group 20 --breaker queue";
    let bounded = object(&broker, &format!("{plan} {flags}")).await;
    assert!(bounded["rejected"].as_u64() >= Some(100), "{bounded}");
    Ok(())
}

#[tokio::test]
async fn a_message_group_id_of_sqs_has_the_same_limits_and_pauses() -> Result {
    let limits = [Setting::MaxMessagesPerGroup(Some(2)), Setting::RateLimitPerGroup(per_hour(1))];
    let (_process, broker, client) = with_jobs(limits).await;
    client.pause_group("jobs", "paused").await?;
    let entry = |(id, group): (usize, &str)| json!({ "Id": id.to_string(), "MessageBody": group, "MessageGroupId": group });
    let entries = Vec::from_iter(["paused", "a", "a", "a"].into_iter().enumerate().map(entry));

    let batch = json!({ "QueueUrl": "jobs", "Entries": entries });
    let sent = sqs(&broker, "SendMessageBatch", &batch).await;
    let receive = json!({ "QueueUrl": "jobs", "MaxNumberOfMessages": 10 });
    let received = sqs(&broker, "ReceiveMessage", &receive).await;

    assert_eq!(column(sent["Failed"].as_array().unwrap(), "Code"), ["OverLimit"]);
    assert_eq!(column(received["Messages"].as_array().unwrap(), "Body"), ["a"]);
    Ok(())
}
