//! Flipped bits and cut files. The broker serves all that it had, or says what is damaged.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Command,
};

use leaseq_client::{Client, NewMessage, Peeked};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use crate::{harness::*, scaled};

const MESSAGES: usize = 600;

fn body(number: usize) -> String {
    format!("{number:08}").repeat(100)
}

/// A stopped broker with two checkpoints and, if it crashed, some commits after them.
async fn history(crashed: bool) -> Broker {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    for third in 0..3 {
        for first in (0..MESSAGES / 3).step_by(20).map(|it| it + third * MESSAGES / 3) {
            client.fill("jobs", (first..first + 20).map(|it| NewMessage::new(body(it)))).await;
        }
        if third < 2 {
            broker.restart().await;
        }
    }
    if crashed {
        // Damage to the very last commit cannot be told from a crash during its write.
        client.create_queue("last", []).await.unwrap();
        broker.kill().await;
    } else {
        broker.stop().await;
    }
    broker
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    Flip,
    Cut,
}

/// Harms a place that holds data: most of each file is zeros.
fn inflict(harm: Harm, file: &Path, rng: &mut SmallRng) -> usize {
    let mut bytes = fs::read(file).unwrap();
    let blocks = bytes.chunks(512).enumerate().filter(|(_, block)| **block != [0; 512][..]);
    let (block, length) =
        *Vec::from_iter(blocks.map(|(at, it)| (at, it.len()))).choose(rng).unwrap();
    let at = block * 512 + rng.random_range(0..length);
    match harm {
        Harm::Flip => bytes[at] ^= 1 << rng.random_range(0..8),
        Harm::Cut => bytes.truncate(at),
    }
    fs::write(file, bytes).unwrap();
    at
}

/// Whether it has every body. The only other answer allowed is that some are damaged.
async fn serves_everything(client: &Client) -> bool {
    let messages = client.contents("jobs").await;
    assert_eq!(messages.len(), MESSAGES, "a shorter history");
    let mut is_whole = true;
    for (number, Peeked { message, .. }) in messages.into_iter().enumerate() {
        let is_damaged = message.failures.iter().any(|it| it.reason == "storage_damaged");
        assert_eq!(message.body, if is_damaged { String::new() } else { body(number) });
        is_whole &= !is_damaged;
    }
    is_whole
}

/// Whatever the harm, a salvaged folder is sound, and has every message unless it says otherwise.
async fn check_salvage(damaged: &Broker) {
    let mut new = Broker::stopped();
    let salvage = format!("check --data-dir data --salvage {}", new.data_dir.display());
    let salvaged = damaged.cli(&salvage).await;
    if salvaged.stderr.contains("newer leaseq") {
        return;
    }
    let says_whole = salvaged.ok().contains("nothing is lost");
    new.start().await;
    let client = new.client().await;
    let mut bodies = BTreeSet::new();
    for queue in client.queues().await.unwrap() {
        client.stats(&queue.name).await;
        bodies.extend(client.bodies(&queue.name).await);
    }
    let all = BTreeSet::from_iter((0..MESSAGES).map(body));
    assert!(bodies.is_subset(&all) && (bodies == all || !says_whole));
}

async fn try_every_harm(crashed: bool) {
    let original = history(crashed).await;
    let snapshots = fs::read_dir(original.data_dir.join("store")).unwrap();
    let names = snapshots.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files =
        Vec::from_iter(names.filter(|it| it.starts_with("snap")).map(|it| format!("store/{it}")));
    files.extend(["format", "store/conf", "store/db", "journal", "store/db"].map(String::from));
    let cases = files.iter().flat_map(|file| [(file, Harm::Flip), (file, Harm::Cut)]);

    let mut verdicts = BTreeMap::<_, usize>::new();
    for ((file, harm), seed) in cases.cycle().zip(0..scaled("LEASEQ_DAMAGES", 12) as u64) {
        let mut broker = Broker::stopped();
        run(Command::new("cp").arg("-a").args([&original.data_dir, &broker.data_dir])).await.ok();
        let at = inflict(harm, &broker.data_dir.join(file), &mut SmallRng::seed_from_u64(seed));
        eprintln!("seed {seed}: {harm:?} at byte {at} of {file}");

        check_salvage(&broker).await;
        let checked = broker.cli("check --data-dir data").await;
        let is_whole = match broker.try_start().await {
            Ok(()) => serves_everything(&broker.client().await).await,
            Err(exit) => {
                assert_eq!(exit.status, Some(1), "{}", exit.stderr);
                false
            }
        };
        if is_whole {
            checked.ok();
        } else if !checked.stderr.contains("newer leaseq") {
            checked.failed("damaged");
        }
        *verdicts.entry(if is_whole { "harmless" } else { "reported" }).or_default() += 1;
    }
    assert!(verdicts.contains_key("reported"));
    report(&format!("{verdicts:?}"));
}

#[tokio::test]
async fn after_a_clean_stop() {
    try_every_harm(false).await;
}

#[tokio::test]
async fn after_a_crash() {
    try_every_harm(true).await;
}
