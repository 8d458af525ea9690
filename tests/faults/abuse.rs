//! Clients that misbehave, by accident or not. They get bounded memory and starve nobody.

use std::{cell::Cell, time::Duration};

use bytes::BytesMut;
use futures_util::future::join_all;
use leaseq_client::{Client, ErrorCode, Setting};
use leaseq_proto::{
    frame, limits,
    wire::{self, Call, ClientFrame},
};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

use crate::harness::*;

/// The budgets for frames and replies, the journal's bodies, the caches, and some to spare.
const MEMORY_CAP: usize = 900 * MIB;

async fn bystander() -> (Broker, Client) {
    Broker::with_queue("jobs", []).await
}

async fn assert_served(client: &Client) {
    for _ in 0..20 {
        client.send("jobs", "work").await.unwrap();
        client.ack("jobs", &client.lease("jobs").await.receipt).await.unwrap();
    }
}

async fn crowd(broker: &Broker, size: usize) -> Vec<Wire> {
    join_all((0..size).map(|_| Wire::greeted(broker))).await
}

fn encoded(id: u64, call: Call) -> BytesMut {
    let mut bytes = BytesMut::new();
    frame::encode(&ClientFrame { id, call: Some(call) }, &mut bytes);
    bytes
}

#[tokio::test]
async fn clients_that_ask_for_gigabytes_and_never_read() -> Result {
    let (mut broker, client) = bystander().await;
    client.create_queue("big", []).await?;
    client.fill("big", vec![vec![0; MIB]; 8]).await;
    let peek = wire::Peek { queue: "big".into(), max_messages: 8, ..Default::default() };

    let mut deaf = crowd(&broker, 50).await;
    for wire in &mut deaf {
        for id in 2..40 {
            wire.send(id, Call::Peek(peek.clone())).await;
        }
    }

    assert_served(&client).await;
    let open = async || broker.metrics().await.value("leaseq_connections");
    until("some to be dropped", async || open().await < 50.0).await;
    broker.assert_memory_under(MEMORY_CAP);
    Ok(())
}

#[tokio::test]
async fn clients_that_announce_huge_frames_or_drip_them() {
    let (mut broker, client) = bystander().await;
    let mut crowd = crowd(&broker, 500).await;
    for wire in &mut crowd {
        wire.write(&(limits::FRAME_BYTES as u32).to_be_bytes()).await;
        wire.write(&[8; 64]).await;
    }
    assert_served(&client).await;

    let drip = async {
        while crowd[0].0.write_all(&[8]).await.is_ok() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    patiently("the dripper to be dropped", drip).await;

    assert_eq!(crowd.pop().unwrap().last_words().await.code(), ErrorCode::BadFrame);
    broker.assert_memory_under(128 * MIB);
}

#[tokio::test]
async fn clients_that_send_most_of_a_huge_frame_and_stop() {
    let (mut broker, client) = bystander().await;
    client.fill("jobs", ["work"; 20]).await;
    let mut start = vec![8; limits::FRAME_BYTES];
    start[..4].copy_from_slice(&(limits::FRAME_BYTES as u32).to_be_bytes());
    let mut crowd = crowd(&broker, 40).await;

    let stuffing = join_all(crowd.iter_mut().map(|wire| wire.0.write_all(&start)));
    _ = tokio::time::timeout(5 * SECOND, stuffing).await;

    assert_served(&client).await;
    client.send("jobs", vec![0; MIB]).await.unwrap();
    broker.assert_memory_under(MEMORY_CAP);
}

#[tokio::test]
async fn frames_that_swell_when_decoded() {
    let (mut broker, client) = bystander().await;
    let headers = (0..limits::HEADERS).map(|n| (n.to_string(), String::new())).collect();
    let messages = vec![wire::NewMessage { headers, ..Default::default() }; limits::BATCH];
    let send = wire::Send { queue: "nowhere".into(), messages, ..Default::default() };
    let legal = encoded(2, Call::Send(send));
    // Two million empty messages, which are two bytes each on the wire.
    let entries = [0x12, 0].repeat(2 << 20);
    let mut illegal = vec![8, 3, 0x2a];
    prost::encode_length_delimiter(entries.len(), &mut illegal).unwrap();
    illegal.extend(entries);

    let abuse = async |mut wire: Wire| {
        wire.write(&legal).await;
        assert_eq!(wire.error(2).await.code(), ErrorCode::QueueNotFound);
        wire.write(&(illegal.len() as u32).to_be_bytes()).await;
        wire.write(&illegal).await;
        assert_eq!(wire.error(3).await.code(), ErrorCode::BatchTooLarge);
    };
    let abusers = join_all(crowd(&broker, 12).await.into_iter().map(abuse));
    tokio::join!(abusers, assert_served(&client));

    broker.assert_memory_under(320 * MIB);
}

#[tokio::test]
async fn clients_that_use_up_the_file_descriptors() -> Result {
    let mut broker = Broker::stopped();
    broker.wrapper = ["prlimit", "--nofile=512"].map(String::from).into();
    broker.configure("[queues.jobs]");
    broker.start().await;
    let client = broker.client().await;

    let mut hoard = Vec::new();
    for port in [&broker.port, &broker.http_port] {
        for _ in 0..400 {
            hoard.push(TcpStream::connect(port.address()).await?);
        }
    }

    assert_served(&client).await;
    drop(hoard);
    assert_served(&broker.client().await).await;
    broker.stop().await;
    Ok(())
}

/// Only the broker's back-pressure slows the senders, and the worker's connection is one of theirs.
/// While an ack is on its way, more than ten sends are waiting for each that is answered.
#[tokio::test(flavor = "multi_thread")]
async fn acks_get_through_a_flood_of_sends() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    client.create_queue("flood", [Setting::MaxBytes(Some(1 << 30))]).await?;
    client.fill("jobs", ["work"; 20]).await;
    let jobs = client.lease_ready("jobs").await;
    let body = bytes::Bytes::from(vec![0; MIB / 4]);
    let (offered, answered) = (Cell::new(0), Cell::new(0));
    let flood = async |client: Client| {
        let send = async |_| {
            loop {
                offered.update(|count| count + 1);
                _ = client.send("flood", body.clone()).await;
                answered.update(|count| count + 1);
            }
        };
        join_all((0..2_000).map(send)).await
    };
    let mut senders = join_all((0..40).map(|_| broker.client())).await;
    senders.push(client.clone());

    let work = async {
        until("the flood", async || answered.get() > 0).await;
        for job in jobs {
            let (waiting, before) = (offered.get() - answered.get(), answered.get());
            client.ack("jobs", &job.receipt).await.unwrap();
            let ahead = answered.get() - before;
            assert!(waiting > 10 * ahead, "an ack came after {ahead} of {waiting} sends");
        }
    };
    tokio::select! {
        biased;
        _ = join_all(senders.into_iter().map(flood)) => unreachable!("a flood has no end"),
        () = patiently("the acks", work) => {}
    }

    assert_eq!(client.stats("jobs").await.ledger.acked, 20);
    broker.assert_memory_under(MEMORY_CAP);
    Ok(())
}
