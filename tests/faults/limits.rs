//! The limits that take a while to reach, each just under and just over. Those on one message are
//! among the black-box tests of bad input.

use futures_util::future::join_all;
use leaseq_client::{ErrorCode, NewMessage, Setting};
use leaseq_proto::{
    VERSION, limits,
    wire::{self, Call, ClientFrame, Reply},
};
use prost::Message;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::harness::*;

#[tokio::test]
async fn ten_thousand_queues() -> Result {
    let mut broker = Broker::running().await;
    let client = broker.client().await;
    let create =
        async |n| client.create_queue(&format!("q{n}"), [Setting::DeadLetterQueue(None)]).await;

    join_all((0..10_000).map(create)).await.into_iter().try_for_each(|made| made.map(drop))?;
    assert_eq!(refusal(create(10_000).await), ErrorCode::TooManyQueues);

    assert_eq!(client.queues().await?.len(), 10_000);
    broker.metrics().await.value(r#"leaseq_queue_bytes{queue="q9999"}"#);
    broker.assert_memory_under(512 * MIB);
    Ok(())
}

#[tokio::test]
async fn ten_thousand_connections() {
    let files = getrlimit(Resource::Nofile).maximum;
    if files.is_some_and(|files| files < 12_000) {
        return note_skipped("the limit on open files is too low");
    }
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files }).unwrap();
    let mut broker = Broker::running().await;

    let mut wires = Vec::new();
    for _ in 0..10_000 {
        wires.push(Wire::greeted(&broker).await);
    }

    assert_eq!(Wire::open(&broker).await.last_words().await.code(), ErrorCode::TooManyConnections);
    wires[0].send(2, Call::ListQueues(wire::ListQueues {})).await;
    assert!(matches!(wires[0].reply(2).await, Reply::Queues(_)));
    broker.assert_memory_under(320 * MIB);
}

#[tokio::test]
async fn more_than_a_million_idempotency_keys() -> Result {
    let settings = [Setting::IdempotencyWindow(HOUR)];
    let (mut broker, client) = Broker::with_queue("jobs", settings).await;
    let keyed = |n: u32| NewMessage::new("").idempotency_key(n.to_string());
    let first = client.send("jobs", keyed(0)).await?.id;

    join_all(
        (0..4).map(|part| client.fill("jobs", (1..1_000_000).skip(part).step_by(4).map(keyed))),
    )
    .await;

    assert!(!client.send("jobs", keyed(1_000_000)).await?.duplicate);
    assert_eq!(client.send("jobs", keyed(0)).await?.id, first);
    client.send("jobs", "no key").await?;
    broker.assert_memory_under(512 * MIB);
    Ok(())
}

/// A frame of exactly this length, whose call `padded` makes around so many bytes.
fn frame_of(length: usize, padded: impl Fn(usize) -> Call) -> Vec<u8> {
    let frame = |padding| ClientFrame { id: 2, call: Some(padded(padding)) };
    let overhead = frame(length - 100).encoded_len() - (length - 100);
    let body = frame(length - overhead).encode_to_vec();
    assert_eq!(body.len(), length);
    [&(length as u32).to_be_bytes()[..], &body].concat()
}

#[tokio::test]
async fn the_largest_frames() {
    let mut broker = Broker::stopped();
    broker.configure("max_body_bytes = '16MiB'\n[queues.jobs]");
    broker.start().await;
    let hello = |bytes| {
        Call::Hello(wire::Hello { version: VERSION, name: "n".repeat(bytes), ..Default::default() })
    };
    let send = |bytes: usize| {
        let body = |bytes| wire::NewMessage { body: vec![0; bytes].into(), ..Default::default() };
        let messages = vec![body(16 * MIB), body(bytes - 16 * MIB)];
        Call::Send(wire::Send { queue: "jobs".into(), messages, ..Default::default() })
    };

    let mut wire = Wire::open(&broker).await;
    wire.write(&frame_of(limits::HANDSHAKE_FRAME_BYTES, hello)).await;
    assert!(matches!(wire.reply(2).await, Reply::Welcome(_)));
    wire.write(&frame_of(limits::FRAME_BYTES, send)).await;
    assert_eq!(wire.results(2).await, ["ok", "ok"]);

    wire.write(&(limits::FRAME_BYTES as u32 + 1).to_be_bytes()).await;
    assert_eq!(wire.last_words().await.code(), ErrorCode::FrameTooLarge);
    broker.assert_memory_under(320 * MIB);
}

#[tokio::test]
async fn the_longest_name_batch_lease_and_poll() -> Result {
    let (broker, client) = Broker::with_queue(&"q".repeat(200), []).await;
    let queue = "q".repeat(200);
    let mut wire = Wire::greeted(&broker).await;
    let mut refusal = async |call| {
        wire.send(2, call).await;
        match wire.reply(2).await {
            Reply::Error(error) => Some(error.code),
            _ => None,
        }
    };
    let send = |count| {
        let messages = vec![wire::NewMessage::default(); count];
        Call::Send(wire::Send { queue: queue.clone(), messages, ..Default::default() })
    };
    let receive = |max_messages, wait_ms, lease_ms| {
        let (queue, visibility_timeout_ms) = (queue.clone(), Some(lease_ms));
        Call::Receive(wire::Receive {
            results: Vec::new(),
            in_runs: false,
            queue,
            max_messages,
            wait_ms,
            visibility_timeout_ms,
            ack: vec![],
        })
    };

    assert_eq!(refusal(send(1_001)).await.unwrap(), "batch_too_large");
    assert_eq!(refusal(send(1_000)).await, None);
    assert_eq!(refusal(receive(1_001, 300_000, 43_200_000)).await.unwrap(), "batch_too_large");
    assert_eq!(refusal(receive(1_000, 300_001, 43_200_000)).await.unwrap(), "invalid_argument");
    assert_eq!(refusal(receive(1_000, 300_000, 43_200_001)).await.unwrap(), "invalid_argument");
    assert_eq!(refusal(receive(1_000, 300_000, 43_200_000)).await, None);
    assert_eq!(client.stats(&queue).await.leased, 1_000);
    assert!(client.create_queue(&"q".repeat(201), []).await.is_err());
    Ok(())
}
