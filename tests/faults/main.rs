//! The built binary under faults and overload: `cargo test --test faults`. Some of these need root,
//! and without it say that they were skipped. `tests/soak` runs them for much longer.

#[path = "../harness/mod.rs"]
mod harness;

mod abuse;
mod catching_up;
mod checker;
mod checker_senders;
mod clock;
mod cluster;
mod damage;
mod damaged_bodies;
mod damaged_nodes;
mod elections;
mod endurance;
mod fleet;
mod full_disk;
mod limits;
mod mutations;
mod neighbours;
mod power_cut;
mod salvage;
mod syscalls;
mod under_load;

/// A count that the long soak raises through the environment.
fn scaled(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |text| text.parse().expect(variable))
}
