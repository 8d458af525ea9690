//! Random commands, run on the real rules and on the model, which must agree after each commit.
//!
//! `LEASEQ_SEED=17` replays one run, and `LEASEQ_SEEDS=5000` tries that many in place of the few
//! that keep the suite quick.

mod audit;
mod commands;
mod dice;
mod following;
mod groups;
mod run;
mod senders;

pub use audit::assert_same;
use dice::Scale;
use run::Run;

fn try_seeds(scale: Scale, usual: u64) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let all = 0..number("LEASEQ_SEEDS").unwrap_or(usual);
    for seed in number("LEASEQ_SEED").map_or(all, |seed| seed..seed + 1) {
        println!("LEASEQ_SEED={seed}");
        Run::new(seed, scale).play();
    }
}

#[test]
fn small_queues_behave_as_the_model_does() {
    try_seeds(Scale::Small, 55);
}

#[test]
fn queues_of_many_pages_and_slices_behave_as_the_model_does() {
    try_seeds(Scale::Large, 2);
}
