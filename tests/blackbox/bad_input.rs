//! Bad input on the socket gets an error that names its cause, and harms nobody else.

use std::collections::BTreeMap;

use bytes::BytesMut;
use leaseq_client::{Client, ErrorCode};
use leaseq_proto::{
    frame, limits,
    wire::{self, Call, ClientFrame, NewMessage, Reply},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;

/// A broker with a message, and a connection that was open before the trouble.
struct Scene {
    broker: Broker,
    client: Client,
    bystander: Wire,
}

impl Scene {
    async fn new() -> Self {
        let (broker, client) = Broker::with_queue("jobs", []).await;
        client.fill("jobs", ["precious"]).await;
        Self { bystander: Wire::greeted(&broker).await, broker, client }
    }

    async fn assert_unharmed(mut self) {
        assert_alive(&mut self.bystander).await;
        assert_eq!(self.client.bodies("jobs").await, ["precious"]);
    }
}

async fn assert_alive(wire: &mut Wire) {
    wire.send(99, Call::Ping(wire::Ping {})).await;
    assert_eq!(wire.reply(99).await, Reply::Done(wire::Done {}));
}

fn send(queue: &str, messages: Vec<NewMessage>) -> Call {
    Call::Send(wire::Send { queue: queue.into(), messages, ..Default::default() })
}

#[tokio::test]
async fn a_garbled_frame_ends_its_connection() {
    let scene = Scene::new().await;
    for mut wire in [Wire::open(&scene.broker).await, Wire::greeted(&scene.broker).await] {
        wire.write(b"\0\0\0\x03\xff\xff\xff").await;
        assert_eq!(wire.last_words().await.code(), ErrorCode::BadFrame);
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn an_oversized_frame_is_refused_on_its_length_alone() {
    let scene = Scene::new().await;
    for (mut wire, limit) in [
        (Wire::open(&scene.broker).await, limits::HANDSHAKE_FRAME_BYTES),
        (Wire::greeted(&scene.broker).await, limits::FRAME_BYTES),
    ] {
        wire.write(&(limit as u32 + 1).to_be_bytes()).await;
        assert_eq!(wire.last_words().await.code(), ErrorCode::FrameTooLarge);
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn a_truncated_send_stores_nothing() -> Result {
    let scene = Scene::new().await;
    let call = Some(send("jobs", vec![NewMessage { body: "half".into(), ..Default::default() }]));
    let mut bytes = BytesMut::new();
    frame::encode(&ClientFrame { id: 2, call }, &mut bytes);
    let mut wire = Wire::greeted(&scene.broker).await;

    wire.write(&bytes[..bytes.len() - 1]).await;
    wire.0.shutdown().await?;

    assert_eq!(wire.last_words().await.code(), ErrorCode::BadFrame);
    scene.assert_unharmed().await;
    Ok(())
}

#[tokio::test]
async fn a_call_before_the_handshake_is_not_run() {
    let scene = Scene::new().await;
    let mut wire = Wire::open(&scene.broker).await;

    wire.send(1, send("jobs", vec![NewMessage::default()])).await;

    assert_mentions(wire.last_words().await.message(), "Hello");
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn an_http_request_on_the_tcp_port_is_pointed_to_the_http_port() -> Result {
    let scene = Scene::new().await;
    let mut wire = Wire::open(&scene.broker).await;

    wire.write(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").await;

    let mut response = String::new();
    patiently("the response", wire.0.read_to_string(&mut response)).await?;
    assert!(response.starts_with("HTTP/1.1 400"), "{response}");
    assert_mentions(&response, &scene.broker.http_port.address().port().to_string());
    scene.assert_unharmed().await;
    Ok(())
}

#[tokio::test]
async fn a_bad_call_is_refused_and_its_connection_lives_on() {
    use ErrorCode::{BatchTooLarge, InvalidArgument, QueueNotFound, Unsupported};

    let scene = Scene::new().await;
    let mut wire = Wire::greeted(&scene.broker).await;
    let create =
        |name: &str| Call::CreateQueue(wire::CreateQueue { name: name.into(), settings: None });
    let receive = |wait_ms, visibility_timeout_ms| {
        let queue = "jobs".into();
        Call::Receive(wire::Receive { queue, wait_ms, visibility_timeout_ms, ..Default::default() })
    };
    let empty_messages = |count| vec![NewMessage::default(); count];

    for (call, code, cause) in [
        (create("a/b"), InvalidArgument, "a/b"),
        (create(&"q".repeat(201)), InvalidArgument, "200"),
        (send("jbos", empty_messages(1)), QueueNotFound, "jbos"),
        (send("jobs", empty_messages(1001)), BatchTooLarge, "1000"),
        (send("jobs", empty_messages(100_000)), BatchTooLarge, "1000"),
        (receive(u64::MAX, None), InvalidArgument, "5m"),
        (receive(0, Some(u64::MAX)), InvalidArgument, "12h"),
    ] {
        wire.send(2, call).await;
        let error = wire.error(2).await;
        assert_eq!(error.code(), code, "{error}");
        assert_mentions(error.message(), cause);
    }
    // Call 2 again, in field 100, as a newer client might send it.
    wire.write(b"\0\0\0\x05\x08\x02\xa2\x06\x00").await;
    assert_eq!(wire.error(2).await.code(), Unsupported);

    assert_alive(&mut wire).await;
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn an_entry_just_over_a_limit_fails_alone() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let mut wire = Wire::greeted(&broker).await;
    let headers = |count| BTreeMap::from_iter((0..count).map(|n| (format!("h{n}"), String::new())));
    let long_header = |bytes| BTreeMap::from([("h".into(), "v".repeat(bytes - 1))]);
    let at_limits_plus = |over: usize| {
        let delay_ms = limits::DELAY.as_millis() as u64 + over as u64;
        [
            NewMessage { body: vec![0; MIB + over].into(), ..Default::default() },
            NewMessage { headers: headers(limits::HEADERS + over), ..Default::default() },
            NewMessage { headers: long_header(limits::HEADER_BYTES + over), ..Default::default() },
            NewMessage { group: "g".repeat(limits::KEY_BYTES + over), ..Default::default() },
            NewMessage { priority: 9 + over as u32, ..Default::default() },
            NewMessage { delay_ms, ..Default::default() },
        ]
    };

    wire.send(2, send("jobs", [at_limits_plus(1), at_limits_plus(0)].concat())).await;

    let refusals = [["message_too_large"; 3], ["invalid_argument"; 3]].concat();
    assert_eq!(wire.results(2).await, [refusals, vec!["ok"; 6]].concat());
    assert_eq!(client.stats("jobs").await.ledger.accepted, 6);
}

#[tokio::test]
async fn a_client_aimed_at_the_http_port_or_at_nothing_is_told_so() {
    let broker = Broker::running().await;
    for port in [&broker.http_port, &Port::reserve()] {
        let exit = broker.cli(&format!("stats --url leaseq://{port}")).await;
        exit.failed("unavailable").failed(&format!("no broker at {port}"));
    }
}
