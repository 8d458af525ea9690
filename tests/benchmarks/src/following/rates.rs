//! The rate of cycles with retention and results, without them, and of another binary.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use leaseq_client::{Client, Receipt, ReceiveOptions};

use super::{Args, QUEUE, retaining, with_results};
use crate::{
    cycles::{self, Load, Shape},
    figures::{Runs, print_head, print_row, ratio},
    systems::{
        System, Worker,
        leaseq::{BINARY, Leaseq, Reachable},
    },
};

#[derive(Default)]
struct Row {
    baseline: Runs,
    plain: Runs,
    retaining: Runs,
    plain_to_baseline: Runs,
    retaining_to_plain: Runs,
}

pub async fn run(args: &Args) -> Result<()> {
    let ratios = ["No retention ÷ baseline", "With results ÷ no retention"];
    print_head(&["Cycles/s", "Baseline", "No retention", "With results", ratios[0], ratios[1]]);
    for shape in [Shape::of(64, 1), Shape::of(4, 128)] {
        let mut row = Row::default();
        for round in 0..args.rounds {
            // The rate that both ratios share is in the middle, and the others take turns to be first.
            let (mut rates, mut order) = ([0.0; 3], [0, 1, 2]);
            if round % 2 == 1 {
                order.reverse();
            }
            for at in order {
                rates[at] = match (at, &args.baseline) {
                    (0, None) => continue,
                    (0, Some(binary)) => without_retention(binary, shape, args.time).await?,
                    (1, _) => without_retention(BINARY.as_ref(), shape, args.time).await?,
                    _ => with_retention(shape, args.time).await?,
                };
            }
            let [baseline, plain, retaining] = rates;
            row.baseline.add(baseline);
            row.plain.add(plain);
            row.retaining.add(retaining);
            row.plain_to_baseline.add(plain / baseline);
            row.retaining_to_plain.add(retaining / plain);
        }
        let if_baseline = |cell| if args.baseline.is_some() { cell } else { String::new() };
        print_row(&[
            format!("{} × {}", shape.pairs, shape.batch),
            if_baseline(row.baseline.to_string()),
            row.plain.to_string(),
            row.retaining.to_string(),
            if_baseline(ratio(&row.plain_to_baseline)),
            ratio(&row.retaining_to_plain),
        ]);
    }
    Ok(())
}

async fn without_retention(binary: &Path, shape: Shape, time: Duration) -> Result<f64> {
    let broker = Leaseq::start_binary(binary, tempfile::tempdir()?, &[]).await?;
    broker.create(QUEUE).await?;
    cycles::measure(&broker, QUEUE, shape, time).await
}

async fn with_retention(shape: Shape, time: Duration) -> Result<f64> {
    let (broker, load, mut pairs) = (retaining(&[]).await?, Load::new(shape, shape.pairs), vec![]);
    for _ in 0..shape.pairs {
        let options = ReceiveOptions::new().max(shape.batch).wait(Duration::from_secs(1));
        let worker = WithResults { client: broker.client().await?, options, receipts: vec![] };
        pairs.push((load.clone(), (broker.producer(QUEUE).await?, Box::new(worker) as _)));
    }
    let rate = load.drive(pairs.into_iter(), time).await?;
    let stats = broker.client().await?.queue(QUEUE).await?.stats;
    ensure!(stats.finished == stats.ledger.acked, "not all were kept: {stats:?}");
    Ok(rate)
}

/// A worker that gives each ack a result.
struct WithResults {
    client: Client,
    options: ReceiveOptions,
    receipts: Vec<Receipt>,
}

#[async_trait(?Send)]
impl Worker for WithResults {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        let acks = with_results(std::mem::take(&mut self.receipts));
        let next = self.client.ack_and_receive_with(QUEUE, acks, self.options).await?;
        for (acked, result_error) in next.acked.into_iter().zip(next.result_errors) {
            acked?;
            result_error.map_or(Ok(()), Err)?;
        }
        let bodies = next.deliveries.into_iter().map(|delivery| {
            self.receipts.push(delivery.receipt);
            delivery.message.body
        });
        Ok(bodies.collect())
    }
}
