//! The comparison. In each round of a shape, every system has one short run.
//!
//! The machine's speed drifts, but little within a round, so a ratio is the median of the rounds' own.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    costs::{Costs, Meter},
    cycles::{Load, Shape},
    figures::{Runs, print_head, print_row, ratio, whole},
    latency::{self, Latencies},
    plots,
    systems::{Kind, System, ceiling},
};

const QUEUE: &str = "queue";
const LATENCY_ROUNDS: usize = 5;
const LATENCY_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The length of each run, after a quarter of a second to warm up
    #[arg(long, default_value = "500ms", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// The first is compared with the others; by default, leaseq with each single peer
    #[arg(long, value_delimiter = ',')]
    systems: Vec<Kind>,
    /// Count instructions and system calls with perf, which slows the runs
    #[arg(long)]
    count: bool,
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Case {
    Single,
    Many,
    Shared,
    Batched,
    Large,
    Backlog,
    Groups,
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
            Self::Groups => "4 × 128, 1M waiting in 1,000 groups",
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
            Self::Groups => Shape { groups: Some(1_000), ..Self::Backlog.shape() },
        }
    }

    fn is_plain(self) -> bool {
        !matches!(self, Self::Shared | Self::Backlog | Self::Groups)
    }
}

pub type Rates = BTreeMap<Case, BTreeMap<Kind, Runs>>;

/// The waits of leaseq and of a peer, at half of what that peer can do.
pub struct Waits {
    pub case: Case,
    pub rate: f64,
    pub systems: BTreeMap<Kind, Vec<Latencies>>,
}

/// All that was measured of one system in one shape.
#[derive(Default)]
struct Measured {
    rates: Runs,
    /// The first system's rate ÷ this one's, in each round.
    ratios: Runs,
    costs: Costs,
}

type Results = BTreeMap<Case, BTreeMap<Kind, Measured>>;

pub async fn run(mut args: Args) -> Result<()> {
    if args.systems.is_empty() {
        args.systems = Kind::USUAL.into();
    }
    if args.shapes.is_empty() {
        args.shapes = Case::value_variants().into();
    }
    let (mut results, mut syncs) = (Results::new(), Runs::default());
    for &case in &args.shapes {
        syncs.add(ceiling::plain_syncs(args.duration)?);
        results.insert(case, measure(&args, case).await?);
    }
    println!("A plain file takes {syncs} syncs a second.");
    print_table("Cycles/s", &results, &args.systems, |it| it.rates.to_string());
    let title = format!("{} ÷", args.systems[0].name());
    print_table(&title, &results, &args.systems[1..], |it| ratio(&it.ratios));
    print_costs(&results);

    let rates_of = |all: BTreeMap<Kind, Measured>| {
        all.into_iter().map(|(kind, it)| (kind, it.rates)).collect()
    };
    let rates = Rates::from_iter(results.into_iter().map(|(case, all)| (case, rates_of(all))));
    let waits = if args.no_latency { Vec::new() } else { measure_waits(&rates).await? };
    print_waits(&waits);
    if let Some(folder) = args.plots {
        plots::throughput(&folder.join("throughput.svg"), &rates)?;
        plots::latency(&folder.join("latency.svg"), &waits)?;
    }
    Ok(())
}

async fn measure(args: &Args, case: Case) -> Result<BTreeMap<Kind, Measured>> {
    let (shape, mut systems) = (case.shape(), Vec::new());
    for &kind in args.systems.iter().filter(|kind| case.is_plain() || !kind.is_reference()) {
        let system = kind.start().await?;
        if shape.backlog > 0 {
            system.create(QUEUE).await?;
            shape.send_backlog(&*system, QUEUE).await?;
        }
        systems.push((kind, system));
    }
    let mut measured = BTreeMap::<Kind, Measured>::new();
    for round in 1..=args.rounds {
        let mut rates = BTreeMap::new();
        for (kind, system) in &systems {
            let (rate, costs) = run_once(args, &**system, shape, round).await?;
            eprintln!("{}, round {round}: {} {}/s", case.name(), kind.name(), whole(rate));
            rates.insert(*kind, rate);
            measured.entry(*kind).or_default().costs += costs;
        }
        for (kind, measured) in &mut measured {
            measured.rates.add(rates[kind]);
            measured.ratios.add(rates[&args.systems[0]] / rates[kind]);
        }
        // So that none always follows the same other, whose work may not quite have ended.
        systems.reverse();
    }
    Ok(measured)
}

/// Without a backlog, each run has a queue of its own.
async fn run_once(
    args: &Args,
    system: &dyn System,
    shape: Shape,
    round: u8,
) -> Result<(f64, Costs)> {
    let own_queue = (shape.backlog == 0).then(|| format!("{QUEUE}{round}"));
    if let Some(queue) = &own_queue {
        system.create(queue).await?;
    }
    let pairs = shape.connect(system, own_queue.as_deref().unwrap_or(QUEUE)).await?;
    let (load, meter) =
        (Load::new(shape, pairs.len()), Meter::start(system.servers(), args.count)?);
    let rate =
        load.drive(pairs.into_iter().map(|pair| (load.clone(), pair)), args.duration).await?;
    let costs = meter.stop(load.cycles())?;
    if let Some(queue) = &own_queue {
        system.delete(queue).await?;
    }
    Ok((rate, costs))
}

fn fastest_peer(rates: &BTreeMap<Kind, Runs>) -> Option<(Kind, f64)> {
    let peers = rates.iter().filter(|(kind, _)| kind.is_durable_peer());
    peers.map(|(&kind, runs)| (kind, runs.median())).max_by(|a, b| a.1.total_cmp(&b.1))
}

async fn measure_waits(rates: &Rates) -> Result<Vec<Waits>> {
    let mut all = Vec::new();
    for case in [Case::Single, Case::Many, Case::Batched] {
        let Some((peer, capacity)) = rates.get(&case).and_then(fastest_peer) else { continue };
        let mut waits = Waits { case, rate: capacity / 2.0, systems: BTreeMap::new() };
        for kind in [Kind::Leaseq, peer].repeat(LATENCY_ROUNDS) {
            let system = kind.start().await?;
            system.create(QUEUE).await?;
            let load = (case.shape(), waits.rate);
            let run = latency::measure(&*system, QUEUE, load, LATENCY_TIME).await?;
            waits.systems.entry(kind).or_default().push(run);
        }
        all.push(waits);
    }
    Ok(all)
}

fn print_table(title: &str, results: &Results, kinds: &[Kind], cell: impl Fn(&Measured) -> String) {
    print_head(&Vec::from_iter([title].into_iter().chain(kinds.iter().map(|kind| kind.name()))));
    for (case, measured) in results {
        let cells = kinds.iter().map(|kind| measured.get(kind).map(&cell).unwrap_or_default());
        print_row(&Vec::from_iter([case.name().to_owned()].into_iter().chain(cells)));
    }
}

fn print_costs(results: &Results) {
    print_head(&[&["For each cycle", "System"][..], &Costs::HEAD].concat());
    for (case, measured) in results {
        for (kind, cells) in
            measured.iter().filter_map(|(kind, it)| Some((kind, it.costs.cells()?)))
        {
            print_row(&[&[case.name().to_owned(), kind.name().to_owned()][..], &cells].concat());
        }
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
