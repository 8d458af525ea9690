//! A look-up by id at three depths, and the memory that each further finished message takes.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use leaseq_client::{Client, MessageId, MessageState, ReceiveOptions};
use rand::seq::{IndexedRandom, SliceRandom};
use tokio::{time::sleep, try_join};

use super::{Args, QUEUE, retaining, with_results};
use crate::{
    cycles::Shape,
    figures::{Runs, mebibytes, print_head, print_row, ratio, whole},
    growth::{SETTLE, clients},
    systems::leaseq::{Leaseq, Reachable},
};

const SHAPE: Shape = Shape::of(4, 250);
const GETS: usize = 500;

/// A broker whose messages are all in one state.
struct Filled {
    broker: Leaseq,
    client: Client,
    ids: Vec<MessageId>,
}

pub async fn run(args: &Args) -> Result<()> {
    let is_rising = args.depths.is_sorted_by(|a, b| a + SHAPE.pairs <= *b);
    ensure!(
        args.depths.len() == 3 && args.depths[0] > 0 && is_rising,
        "give three rising --depths"
    );
    let depths = Vec::from_iter(args.depths.iter().map(|&depth| whole(depth as f64)));
    let [shallow, middle, deep] = [0, 1, 2].map(|at| depths[at].as_str());
    print_head(&["Get by id, p50 µs", shallow, middle, deep, "Last ÷ first", "Last ÷ second"]);
    compare_gets(args, MessageState::Ready).await?;
    let [_, fewer, more] = compare_gets(args, MessageState::Acked).await?;

    let added = (more.ids.len() - fewer.ids.len()) as f64;
    let (fewer, more) = try_join!(memory(fewer), memory(more))?;
    print_head(&["Memory with finished messages", middle, deep, "Bytes for each more"]);
    for (at, when) in ["after the load", "after a restart"].into_iter().enumerate() {
        let each = format!("{:.1}", (more[at] as f64 - fewer[at] as f64) / added);
        print_row(&[when.into(), mebibytes(fewer[at]), mebibytes(more[at]), each]);
    }
    Ok(())
}

/// The brokers take turns at each get, in a random order, so that all meet the same noise.
async fn compare_gets(args: &Args, state: MessageState) -> Result<[Filled; 3]> {
    let fill = async |at: usize| fill(args.depths[at], state).await;
    let brokers = [fill(0).await?, fill(1).await?, fill(2).await?];
    sleep(SETTLE).await;
    let (mut medians, mut ratios) = <([Runs; 3], [Runs; 2])>::default();
    for _ in 0..args.rounds {
        let mut micros = <[Runs; 3]>::default();
        for _ in 0..GETS {
            let mut turns = Vec::from_iter(brokers.iter().zip(&mut micros));
            turns.shuffle(&mut rand::rng());
            for (Filled { client, ids, .. }, micros) in turns {
                let id = *ids.choose(&mut rand::rng()).expect("it has messages");
                let began = Instant::now();
                ensure!(client.get(QUEUE, id).await?.state == state, "{id} is not {state}");
                micros.add(began.elapsed().as_secs_f64() * 1e6);
            }
        }
        let round = micros.map(|micros| micros.median());
        medians.iter_mut().zip(round).for_each(|(medians, median)| medians.add(median));
        ratios.iter_mut().zip(round).for_each(|(ratios, median)| ratios.add(round[2] / median));
    }
    let cells = medians.iter().map(Runs::to_string).chain(ratios.iter().map(ratio));
    print_row(&Vec::from_iter([state.to_string()].into_iter().chain(cells)));
    Ok(brokers)
}

/// Finished messages are acked as they come, so that no backlog adds to the memory.
async fn fill(depth: usize, state: MessageState) -> Result<Filled> {
    let broker = retaining(&[]).await?;
    let fill_share = async |client: Client| {
        let mut ids = Vec::new();
        while let batch @ 1.. = SHAPE.batch.min(depth.div_ceil(SHAPE.pairs) - ids.len()) {
            for sent in client.send_batch(QUEUE, Shape { batch, ..SHAPE }.bodies()).await {
                ids.push(sent?.id);
            }
            if state == MessageState::Acked {
                let jobs = client.receive(QUEUE, ReceiveOptions::new().max(batch)).await?;
                let acks = with_results(jobs.into_iter().map(|job| job.receipt).collect());
                for acked in client.ack_batch_with(QUEUE, acks).await {
                    acked?.result_error.map_or(Ok(()), Err)?;
                }
            }
        }
        anyhow::Ok(ids)
    };
    let shares = clients(&broker, SHAPE.pairs).await?.into_iter().map(fill_share);
    let ids = try_join_all(shares).await?.concat();
    Ok(Filled { client: broker.client().await?, broker, ids })
}

/// The resident bytes now, and after a restart.
async fn memory(Filled { broker, ids, .. }: Filled) -> Result<[u64; 2]> {
    let running = broker.server.resident_bytes()?;
    let broker = Leaseq::start_on(broker.stop()?).await?;
    let stats = broker.client().await?.queue(QUEUE).await?.stats;
    ensure!(stats.finished == ids.len() as u64, "not all were kept: {stats:?}");
    sleep(SETTLE).await;
    Ok([running, broker.server.resident_bytes()?])
}
