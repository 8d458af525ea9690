//! Tests of the built binary that need root or other programs, which `.ci/run` installs. Run them
//! with `cargo test --test outside`. One that needs root and cannot have it says it was skipped.

#[path = "../harness/mod.rs"]
mod harness;

mod clock;
mod disk;
mod full_disk;
mod power_cut;
mod prometheus;
mod python;
mod strace;
mod syscalls;

use std::{
    io::{self, Write},
    thread,
};

/// Says why this test ends early. Unlike `eprintln!`, it shows although the test passes.
fn note_skipped(why: &str) {
    let test = thread::current();
    _ = writeln!(io::stderr(), "SKIPPED {}: {why}", test.name().unwrap_or_default());
}
