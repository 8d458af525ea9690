//! Groups' limits and pauses, and the breaker, on a broker or in a data format that lacks them.

use leaseq_client::{
    BreakerScope, Client, ErrorCode::Unsupported, GroupLimit, GroupsOptions, Job, JobError,
    NewMessage, Setting, Worker,
};

use crate::{
    harness::*,
    release::{Release::*, *},
};

async fn with_two_messages(release: Release) -> Result<(Broker, Client)> {
    let mut broker = release.broker();
    broker.start().await;
    let client = broker.client().await;
    client.create_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await?;
    client.fill("jobs", vec![NewMessage::new("job").group("acme"); 2]).await;
    Ok((broker, client))
}

/// The calls that would store something that format 1 has no place for.
async fn assert_new_records_are_refused(client: &Client) -> Result {
    let receipt = client.lease("jobs").await.receipt;
    let update = async |setting| refusal(client.update_queue("jobs", [setting]).await);
    let refusals = [
        update(Setting::RateLimitPerGroup(Some("5/s".parse()?))).await,
        update(Setting::MaxMessagesPerGroup(Some(1))).await,
        update(Setting::Breaker(BreakerScope::Queue)).await,
        update(Setting::BreakerMax(HOUR)).await,
        refusal(client.set_group("jobs", "acme", [GroupLimit::MaxLeased(Some(1))]).await),
        refusal(client.pause_group("jobs", "acme").await),
        refusal(client.pause_group_for("jobs", "acme", HOUR).await),
        // The old release would pause it for good.
        refusal(client.pause_queue_for("jobs", HOUR).await),
        refusal(client.release_whole_group("jobs", &receipt, HOUR).await),
    ];
    assert_eq!(refusals, [Unsupported; 9]);
    assert_eq!(client.lease_ready("jobs").await.len(), 1);
    assert_eq!(client.stats("jobs").await.leased, 2);
    Ok(())
}

#[tokio::test]
async fn an_old_broker_is_sent_none_of_them() -> Result {
    let (mut broker, client) = with_two_messages(Old).await?;

    assert_new_records_are_refused(&client).await?;
    let refusals = [
        refusal(client.groups("jobs", GroupsOptions::new()).await),
        refusal(client.group("jobs", "acme").await),
        refusal(client.unset_group("jobs", "acme").await),
        refusal(client.resume_group("jobs", "acme").await),
    ];
    assert_eq!(refusals, [Unsupported; 4]);

    broker.install(New);
    broker.cli("queue pause jobs --group acme").await.failed("unsupported");
    assert!(!client.queue("jobs").await?.paused);
    Ok(())
}

#[tokio::test]
async fn format_1_stores_none_of_them_and_still_opens_in_the_old_release() -> Result {
    let (mut broker, client) = with_two_messages(NewKeepingFormat).await?;

    assert_new_records_are_refused(&client).await?;
    assert_eq!(client.groups("jobs", GroupsOptions::new()).await?.groups[0].leased, 2);

    // A kill leaves the commits themselves for the old release to replay.
    broker.kill().await;
    broker.start_as(Old).await;
    assert_eq!(client.bodies("jobs").await, ["job", "job"]);
    Ok(())
}

#[tokio::test]
async fn on_an_old_broker_a_worker_postpones_the_job_in_place_of_its_group() -> Result {
    let (_broker, client) = with_two_messages(Old).await?;
    let handler = async |_: Job| Err::<(), _>(JobError::postpone_group("http 429", HOUR));

    let postponed = until("both", async || client.stats("jobs").await.delayed == 2);
    Worker::new("jobs").client(client.clone()).run_until(postponed, handler).await?;

    assert!(client.contents("jobs").await.iter().all(|it| it.message.receive_count == 0));
    Ok(())
}
