//! The worker runtime, `leaseq work` and `qjob`, with real brokers and real processes.

mod qjob;
mod runtime;
mod trouble;
mod work;

use std::{fs, path::Path};

use leaseq_client::Setting;

use crate::harness::*;

const ONE_ATTEMPT: Setting = Setting::MaxReceiveCount(Some(1));

/// A script that leaves a child which has its own session and ignores SIGTERM, and then waits.
const STUBBORN: &str = "setsid sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 600' & sleep 600";

fn work(broker: &Broker, flags: &str, script: &str) -> Process {
    Process::spawn(broker.command(&format!("work jobs {flags} -- sh -c")).arg(script))
}

/// Waits for a command to write its process id to this file.
async fn pid_in(broker: &Broker, file: &str) -> u32 {
    eventually(file, async || broker.read(file).strip_suffix('\n')?.parse().ok()).await
}

/// An orphan that nobody has reaped is no longer running.
fn is_running(pid: u32) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
