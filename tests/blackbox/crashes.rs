//! `kill -9` under load.

use std::{cell::RefCell, collections::HashMap};

use futures_util::future::try_join_all;
use leaseq_client::{Client, Delivery, ErrorCode, MessageId, ReceiveOptions, Setting};

use crate::harness::*;

const CRASHES: u64 = 10;

/// A delivery whose reply is lost in a crash comes back soon, however often that happens.
const SHORT_LEASES: [Setting; 2] =
    [Setting::VisibilityTimeout(SECOND), Setting::MaxReceiveCount(None)];

/// Crashes the broker at even steps of the sends and acks of `total` messages, and returns once all
/// are acked.
async fn crash_throughout(broker: &mut Broker, queue: &str, total: u64) {
    let client = broker.client().await;
    for crash in 1..=CRASHES {
        until("progress", async || {
            let ledger = client.stats(queue).await.ledger;
            ledger.accepted + ledger.acked >= 2 * total * crash / (CRASHES + 1)
        })
        .await;
        broker.crash().await;
    }
    until("the last ack", async || client.stats(queue).await.ledger.acked >= total).await;
}

/// Runs four workers, each on its own connection, until one fails.
async fn workers(
    clients: [Client; 4],
    queue: &str,
    handle: impl AsyncFn(&Client, Vec<Delivery>) -> Result,
) -> anyhow::Error {
    let work = async |client: Client| -> Result {
        loop {
            let options = ReceiveOptions::new().max(100).wait(PATIENCE);
            handle(&client, client.receive(queue, options).await?).await?;
        }
    };
    try_join_all(clients.map(work)).await.expect_err("workers end only by failing")
}

async fn clients(broker: &Broker) -> [Client; 4] {
    tokio::join!(broker.client(), broker.client(), broker.client(), broker.client()).into()
}

#[tokio::test]
async fn every_line_of_an_import_is_processed_through_ten_crashes() -> Result {
    const LINES: u64 = 100_000;
    let line = |number: u64| format!("{number},customer-{number}@example.com,invoice");
    let (mut broker, client) = Broker::with_queue("jobs", SHORT_LEASES).await;
    broker.file("jobs.csv", (1..=LINES).map(|number| line(number) + "\n").collect::<String>());

    let import = "send jobs --lines jobs.csv --json --call-timeout 90s";
    let import = Process::spawn(&mut broker.command(import));
    let processed = RefCell::new(HashMap::new());
    let process = async |client: &Client, deliveries: Vec<Delivery>| {
        let receipts = deliveries.iter().map(|delivery| delivery.receipt.clone());
        let results = client.ack_batch("jobs", receipts).await;
        for (Delivery { message, .. }, acked) in deliveries.into_iter().zip(results) {
            if acked.as_ref().is_err_and(|error| error.code() == ErrorCode::StaleReceipt) {
                continue;
            }
            acked?;
            let earlier = processed.borrow_mut().insert(message.id, message.body);
            assert_eq!(earlier, None, "{} came back after a confirmed ack", message.id);
        }
        Ok(())
    };
    let clients = clients(&broker).await;
    let finished = async {
        crash_throughout(&mut broker, "jobs", LINES).await;
        until("the last reply", async || processed.borrow().len() as u64 >= LINES).await;
    };
    tokio::select! {
        error = workers(clients, "jobs", process) => return Err(error),
        () = finished => {}
    }

    let confirmed = import.exit().await.objects();
    assert_eq!(confirmed.len() as u64, LINES);
    for (sent, number) in confirmed.iter().zip(1..) {
        let id: MessageId = sent["id"].as_str().unwrap().parse()?;
        assert_eq!(processed.borrow()[&id], line(number));
    }
    let ledger = client.stats("jobs").await.ledger;
    assert_eq!((ledger.accepted, ledger.acked), (LINES, LINES));
    Ok(())
}

#[tokio::test]
async fn an_ack_and_its_follow_ups_happen_exactly_once_through_ten_crashes() -> Result {
    const ORDERS: u64 = 5_000;
    const TARGETS: [&str; 2] = ["shipping", "emails"];
    let order = |number| format!("order {number:05}");
    let (mut broker, client) = Broker::with_queue("orders", SHORT_LEASES).await;
    for target in TARGETS {
        client.create_queue(target, []).await?;
    }

    // Orders trickle in, so that every crash finds workers in mid call.
    let produce = async {
        for first in (0..ORDERS).step_by(50) {
            client.fill("orders", (first..first + 50).map(order)).await;
            let caught_up = async || client.stats("orders").await.ready < 100;
            until("the workers to catch up", caught_up).await;
        }
    };
    let forward = async |client: &Client, deliveries: Vec<Delivery>| {
        for Delivery { message, receipt, .. } in deliveries {
            let follow_ups = TARGETS.map(|target| (target, message.body.clone()));
            match client.ack_and_send("orders", &receipt, follow_ups).await {
                Err(error) if error.code() != ErrorCode::StaleReceipt => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    };
    let clients = clients(&broker).await;
    let finished = async { tokio::join!(produce, crash_throughout(&mut broker, "orders", ORDERS)) };
    tokio::select! {
        error = workers(clients, "orders", forward) => return Err(error),
        _ = finished => {}
    }

    for target in TARGETS {
        let mut follow_ups = client.bodies(target).await;
        follow_ups.sort();
        assert!(follow_ups.into_iter().eq((0..ORDERS).map(order)), "{target} differs");
    }
    Ok(())
}
