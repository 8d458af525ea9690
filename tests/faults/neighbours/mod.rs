//! A quiet queue goes on working, and the broker stays within its memory, whatever its neighbour does.

mod loads;

use leaseq_client::{ErrorCode, Setting};
use leaseq_proto::wire::{self, Call};
use loads::{Load, Target};

use crate::harness::*;

async fn limited_to(mebibytes: usize) -> Broker {
    let mut broker = Broker::stopped();
    broker.configure(&format!("memory_limit = '{mebibytes}MiB'"));
    broker.start().await;
    broker
}

async fn withstand(load: Load, mebibytes: usize) -> Result<Broker> {
    let mut broker = limited_to(mebibytes).await;
    let target = Target { url: broker.url(), http: broker.http_port.address() };
    let calls = target.run_beside_a_quiet_queue(load).await?;
    broker.assert_memory_under(mebibytes * MIB);
    let peak = broker.process().peak_bytes() / MIB;
    report(&format!("{} quiet calls, and a peak of {peak} MiB", calls.count.get()));
    Ok(broker)
}

#[tokio::test]
async fn waiting_sends() -> Result {
    withstand(Load::WaitingSends(SECOND), 256).await.map(drop)
}

/// The waits outlast the test, so the quiet calls cannot have waited for them to end.
#[tokio::test]
async fn sends_that_wait_for_room_do_not_keep_other_frames_from_being_read() -> Result {
    let broker = limited_to(4_096).await;
    let client = broker.client().await;
    client.create_queue("full", [Setting::MaxMessages(Some(0))]).await?;
    client.create_queue("quiet", []).await?;
    let messages = vec![wire::NewMessage { body: vec![7; 60 << 10].into(), ..Default::default() }];
    let send = wire::Send { queue: "full".into(), messages, wait_ms: 300_000, identity: None };

    let mut wires = Vec::new();
    for _ in 0..12 {
        let wire = wires.push_mut(Wire::greeted(&broker).await);
        for id in 2..72 {
            patiently("a send to be read", wire.send(id, Call::Send(send.clone()))).await;
        }
    }
    let used = async |budget: &str| {
        broker.metrics().await.value(&format!(r#"leaseq_memory_used_bytes{{budget="{budget}"}}"#))
    };
    until("the sends to wait", async || {
        used("waiting_sends").await > 25e6 && used("frames").await == 0.0
    })
    .await;

    client.send("quiet", vec![7; 30_000]).await?;
    client.ack("quiet", &client.lease("quiet").await.receipt).await?;
    Ok(())
}

#[tokio::test]
async fn scattered_receives() -> Result {
    withstand(Load::ScatteredReceives(3_000), 256).await.map(drop)
}

#[tokio::test]
async fn abandoned_scrapes() -> Result {
    let mut broker = withstand(Load::AbandonedScrapes(10_000), 1_024).await?;
    broker.assert_memory_under(320 * MIB);
    Ok(())
}

#[tokio::test]
async fn new_rules_for_many_groups() -> Result {
    withstand(Load::NewRules(30_000), 256).await.map(drop)
}

#[tokio::test]
async fn one_queue_that_takes_all_the_keys_it_can() -> Result {
    let metrics = withstand(Load::AllKeys, 256).await?.metrics().await;
    let held = metrics.value(r#"leaseq_queue_idempotency_keys{queue="busy"}"#);
    let share = held / metrics.value("leaseq_idempotency_keys_limit");
    assert!((0.7..0.76).contains(&share), "{share}");
    Ok(())
}

#[tokio::test]
async fn large_bodies() -> Result {
    let mut broker = withstand(Load::LargeBodies(12), 256).await?;
    broker.crash().await;
    assert_eq!(broker.client().await.stats("busy").await.ready, 32 * 12);
    broker.assert_memory_under(256 * MIB);
    Ok(())
}

#[tokio::test]
async fn a_backlog_that_fills_its_memory_and_then_fails() -> Result {
    withstand(Load::FailingBacklog, 256).await.map(drop)
}

#[tokio::test]
async fn a_limit_that_is_too_low_is_refused_and_one_that_works_lowers_the_options() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("memory_limit = '200MiB'");
    broker.try_start().await.unwrap_err().failed("needs at least 256");

    broker.configure("memory_limit = '256MiB'\nmax_body_bytes = '16MiB'\n[queues.jobs]");
    broker.start().await;
    assert!(broker.logs("the memory limit lowers max_body_bytes").await);
    let client = broker.client().await;
    client.send("jobs", vec![7; client.max_body_bytes()]).await?;
    assert_eq!(refusal(client.send("jobs", vec![7; 16 * MIB]).await), ErrorCode::MessageTooLarge);
    broker.assert_memory_under(256 * MIB);
    Ok(())
}

#[tokio::test]
async fn clients_that_never_read_large_replies_hold_up_no_smaller_one_and_no_scrape() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("memory_limit = '256MiB'\nmax_body_bytes = '8MiB'");
    broker.start().await;
    let client = broker.client().await;
    for queue in 0..10 {
        client.create_queue(&format!("q{queue}"), []).await?;
    }
    client.fill("q0", vec![vec![7; 7 * MIB]]).await;
    client.send("q1", vec![7; 20_000]).await?;
    let mut deaf = Vec::new();
    for _ in 0..100 {
        let wire = deaf.push_mut(Wire::greeted(&broker).await);
        for id in 2..6 {
            wire.send(id, Call::Peek(wire::Peek { queue: "q0".into(), ..Default::default() }))
                .await;
        }
    }
    let used = r#"leaseq_memory_used_bytes{budget="replies"}"#;
    until("the replies to be stuck", async || broker.metrics().await.value(used) > 7e6).await;

    client.lease("q1").await;

    // Each of them is dropped only after it has held the budget for a while.
    assert!(broker.metrics().await.value("leaseq_connections") > 90.0);
    Ok(())
}
