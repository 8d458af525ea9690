//! The comparison: every system takes every shape in turn, round after round.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    cycles::{self, Shape},
    figures::{Runs, print_head, print_row, whole},
    latency::{self, Latencies},
    plots,
    systems::{Kind, ceiling},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The length of each run, after half a second to warm up
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Only these systems
    #[arg(long, value_delimiter = ',')]
    systems: Vec<Kind>,
    /// Run three nodes of each; only leaseq and RabbitMQ can
    #[arg(long)]
    replicated: bool,
    /// Only these shapes
    #[arg(long, value_delimiter = ',')]
    shapes: Vec<Case>,
    /// Skip the latency runs
    #[arg(long)]
    no_latency: bool,
    /// Write throughput.svg and latency.svg here
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
}

/// In the order of running: the backlog is last, so that clearing it away slows no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Case {
    Single,
    Many,
    Shared,
    Batched,
    Large,
    Backlog,
}

impl Case {
    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "1 × 1",
            Self::Many => "64 × 1",
            Self::Shared => "256 tasks, one client",
            Self::Batched => "4 × 128",
            Self::Large => "4 × 16, 16 KiB",
            Self::Backlog => "4 × 128, 1M waiting",
        }
    }

    fn shape(self) -> Shape {
        match self {
            Self::Single => Shape::of(1, 1),
            Self::Many => Shape::of(64, 1),
            Self::Shared => Shape { is_shared: true, ..Shape::of(256, 1) },
            Self::Batched => Shape::of(4, 128),
            Self::Large => Shape { size: 16 << 10, ..Shape::of(4, 16) },
            Self::Backlog => Shape { backlog: 1_000_000, ..Shape::of(4, 128) },
        }
    }

    fn is_plain(self) -> bool {
        !matches!(self, Self::Shared | Self::Backlog)
    }
}

pub type Rates = BTreeMap<Case, BTreeMap<Kind, Runs>>;

/// The waits of leaseq and of a peer, at half of what that peer can do.
pub struct Waits {
    pub case: Case,
    pub rate: f64,
    pub systems: BTreeMap<Kind, Vec<Latencies>>,
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

pub async fn run(mut args: Args) -> Result<()> {
    if args.replicated && args.systems.is_empty() {
        args.systems = vec![Kind::Leaseq, Kind::Rabbitmq];
    }
    let (rates, syncs) = measure_rates(&args).await?;
    println!("A plain file takes {syncs} syncs a second.");
    print_rates(&rates, or_all(&args.systems));
    let waits = if args.no_latency { Vec::new() } else { measure_waits(&args, &rates).await? };
    print_waits(&waits);
    if let Some(folder) = args.plots {
        plots::throughput(&folder.join("throughput.svg"), &rates)?;
        plots::latency(&folder.join("latency.svg"), &waits)?;
    }
    Ok(())
}

async fn measure_rates(args: &Args) -> Result<(Rates, Runs)> {
    let (mut rates, mut syncs) = (Rates::new(), Runs::default());
    for round in 1..=args.rounds {
        syncs.add(ceiling::plain_syncs(args.duration / 4)?);
        for &kind in or_all(&args.systems) {
            let system = kind.start(args.replicated).await?;
            for &case in or_all(&args.shapes) {
                if case.is_plain() || !kind.is_reference() {
                    let queue = format!("queue{}", case as u8);
                    system.create(&queue).await?;
                    let rate =
                        cycles::measure(&*system, &queue, case.shape(), args.duration).await?;
                    system.delete(&queue).await?;
                    eprintln!("round {round}: {}, {}: {}/s", kind.name(), case.name(), whole(rate));
                    rates.entry(case).or_default().entry(kind).or_default().add(rate);
                }
            }
        }
    }
    Ok((rates, syncs))
}

fn fastest_peer(rates: &BTreeMap<Kind, Runs>) -> Option<(Kind, f64)> {
    let peers = rates.iter().filter(|(kind, _)| kind.is_durable_peer());
    peers.map(|(&kind, runs)| (kind, runs.median())).max_by(|a, b| a.1.total_cmp(&b.1))
}

async fn measure_waits(args: &Args, rates: &Rates) -> Result<Vec<Waits>> {
    let mut all = Vec::new();
    for case in [Case::Single, Case::Many, Case::Batched] {
        let Some((peer, capacity)) = rates.get(&case).and_then(fastest_peer) else { continue };
        let mut waits = Waits { case, rate: capacity / 2.0, systems: BTreeMap::new() };
        for kind in [Kind::Leaseq, peer].repeat(args.rounds.into()) {
            let system = kind.start(args.replicated).await?;
            system.create("queue").await?;
            let load = (case.shape(), waits.rate);
            let run = latency::measure(&*system, "queue", load, args.duration).await?;
            waits.systems.entry(kind).or_default().push(run);
        }
        all.push(waits);
    }
    Ok(all)
}

fn print_rates(rates: &Rates, kinds: &[Kind]) {
    let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
    print_head(&[&["Cycles/s"], &names[..], &["leaseq ÷ fastest durable peer"]].concat());
    for (case, rates) in rates {
        let mut row = vec![case.name().to_owned()];
        row.extend(kinds.iter().map(|it| rates.get(it).map_or(String::new(), Runs::to_string)));
        let both = rates.get(&Kind::Leaseq).zip(fastest_peer(rates));
        row.extend(both.map(|(own, (_, peer))| format!("{:.2}", own.median() / peer)));
        print_row(&row);
    }
}

/// A quantile of each run, in microseconds.
pub fn quantile(runs: &[Latencies], quantile: f64) -> Runs {
    let mut figures = Runs::default();
    runs.iter().for_each(|run| figures.add(run.value_at_quantile(quantile) as f64));
    figures
}

fn print_waits(all: &[Waits]) {
    if !all.is_empty() {
        print_head(&["Send to delivery", "Messages/s", "System", "p50, µs", "p99, µs"]);
    }
    for Waits { case, rate, systems } in all {
        for (kind, runs) in systems {
            let [p50, p99] = [0.5, 0.99].map(|it| quantile(runs, it).to_string());
            print_row(&[case.name(), &whole(*rate), kind.name(), &p50, &p99]);
        }
    }
}
