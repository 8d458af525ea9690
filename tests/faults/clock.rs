//! Steps of the wall clock, which libfaketime shows to the broker's process alone.

use std::time::{Duration, SystemTime};

use leaseq_client::{Client, NewMessage, ReceiveOptions};

use crate::harness::*;

const HALF_AN_HOUR: Duration = Duration::from_secs(1800);

async fn broker_with_fake_clock() -> (Broker, Client) {
    let mut broker = Broker::stopped();
    broker.fake_clock();
    broker.configure("[queues.jobs]\nvisibility_timeout = '30m'\n[queues.clock]");
    broker.start().await;
    let client = broker.client().await;
    (broker, client)
}

/// Steps the clock, and proves it by the time that the broker then stamps on a message.
async fn step_an_hour(broker: &Broker, client: &Client, offset: &str) -> Result {
    broker.set_clock(offset);
    client.send("clock", "").await?;
    let stamp = client.lease("clock").await.message.sent_at;
    let skew = SystemTime::now().duration_since(stamp).unwrap_or_else(|ahead| ahead.duration());
    assert!(skew > HALF_AN_HOUR, "libfaketime did not step the clock");
    Ok(())
}

#[tokio::test]
async fn a_step_forward_ends_no_lease_and_no_delay() -> Result {
    let (broker, client) = broker_with_fake_clock().await;
    client.fill("jobs", ["running".into(), NewMessage::new("later").delay(HALF_AN_HOUR)]).await;
    client.lease("jobs").await;

    step_an_hour(&broker, &client, "+1h").await?;

    let stats = client.stats("jobs").await;
    assert_eq!((stats.ready, stats.leased, stats.delayed), (0, 1, 1));
    assert!(stats.oldest_age < HALF_AN_HOUR, "{stats:?}");
    Ok(())
}

#[tokio::test]
async fn a_step_back_freezes_no_lease_delay_or_age_even_over_a_restart() -> Result {
    let (mut broker, client) = broker_with_fake_clock().await;
    client.fill("jobs", ["running".into(), NewMessage::new("later").delay(2 * SECOND)]).await;
    client.receive("jobs", ReceiveOptions::new().visibility_timeout(2 * SECOND)).await?;

    step_an_hour(&broker, &client, "-1h").await?;

    until("both to be ready", async || client.stats("jobs").await.ready == 2).await;
    let age = client.stats("jobs").await.oldest_age;
    assert!((2 * SECOND..HALF_AN_HOUR).contains(&age), "{age:?}");

    broker.stop().await;
    broker.set_clock("-2h");
    broker.start().await;
    let later = client.stats("jobs").await.oldest_age;
    assert!((age..HALF_AN_HOUR).contains(&later), "{age:?}, and then {later:?}");
    Ok(())
}
