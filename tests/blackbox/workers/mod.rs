//! The worker runtime, `leaseq work` and `qjob`, with real brokers and real processes.

mod qjob;
mod runtime;
mod work;

use std::{fs, path::Path};

use crate::harness::*;

/// Waits for a command to write its process id to this file.
async fn pid_in(broker: &Broker, file: &str) -> u32 {
    eventually(file, async || broker.read(file).strip_suffix('\n')?.parse().ok()).await
}

/// An orphan that nobody has reaped is no longer running.
fn is_running(pid: u32) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
