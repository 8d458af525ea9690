//! Each time is sent once through crashes and failovers, and a call whose reply is lost counts once.

use super::*;

const TICK: Duration = Duration::from_millis(100);

async fn start_ticking(client: &Client) -> SystemTime {
    let settings = hourly().every(TICK).overlap(Overlap::Allow);
    let first = client.create_schedule("s", settings).await.unwrap().next_at.unwrap();
    until_more_are_sent(client).await;
    first
}

async fn until_more_are_sent(client: &Client) {
    let before = counts(client).await.0;
    until("more messages", async || counts(client).await.0 > before + 2).await;
}

/// No outage here lasts a minute, so no time is missed.
async fn assert_each_time_was_sent_once(client: &Client, first: SystemTime) -> Result {
    let sent = client.pause_schedule("s").await?.sent;
    let expected = Vec::from_iter((0..sent as u32).map(|number| first + number * TICK));
    assert_eq!(times_sent(client).await, expected);
    Ok(())
}

#[tokio::test]
async fn no_time_is_lost_or_doubled_by_a_crash_or_a_restart() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let first = start_ticking(&client).await;

    broker.crash().await;
    until_more_are_sent(&client).await;
    broker.restart().await;
    until_more_are_sent(&client).await;

    assert_each_time_was_sent_once(&client, first).await?;
    broker.crash().await;
    assert!(client.schedule("s").await?.paused);
    Ok(())
}

#[tokio::test]
async fn no_time_is_lost_or_doubled_by_a_failover() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let first = start_ticking(&client).await;

    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;
    until_more_are_sent(&client).await;

    assert_each_time_was_sent_once(&client, first).await
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_succeeds_and_takes_effect_once() -> Result {
    let (_process, broker, direct) = with_jobs([]).await;
    let proxy = Proxy::to(&broker).await;
    let client = Client::connect(&proxy.url).await?;

    proxy.losing_reply(client.create_schedule("s", hourly())).await?;
    let sent = proxy.losing_reply(client.trigger_schedule("s")).await?;
    assert!(sent.duplicate && counts(&direct).await == (1, 0));
    proxy.losing_reply(client.delete_schedule("s")).await?;

    assert!(direct.schedules().await?.is_empty());
    assert_eq!(direct.stats("jobs").await.ready, 1);
    Ok(())
}
