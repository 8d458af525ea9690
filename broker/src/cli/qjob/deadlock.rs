//! Finds out that a job will never be served, since it was started by a job that holds the teller.

use std::{future::pending, process, time::Duration};

use leaseq_client::{Line, Place};
use tokio::time::sleep;

use super::{holder::Holder, host_name};
use crate::cli::watchdog::tree;

/// Also the time that an outer job has to exit, if it started this one in the background.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Completes with the name of the outer job, if this one is ever deadlocked.
pub async fn detect(holder: &Holder<'_>) -> String {
    let host = host_name();
    loop {
        sleep(CHECK_INTERVAL).await;
        let Ok(line) = holder.line().await else { continue };
        let is_outer = |job: &&Place| job.host == host && tree::is_ancestor(job.pid, process::id());
        match running(&line).find(is_outer) {
            Some(outer) if is_deadlocked(&line, &host) => return outer.job.clone(),
            Some(_) => {}
            // An outer job is served before it starts this one, so none can appear later.
            None => return pending().await,
        }
    }
}

fn running(line: &Line) -> impl Iterator<Item = &Place> {
    line.places.iter().filter(|place| place.teller.is_some())
}

/// Whether every teller's job has started one that waits. The processes of another host cannot be
/// seen, so there any waiting job is taken for such a one.
fn is_deadlocked(line: &Line, own_host: &str) -> bool {
    let is_blocked = |outer: &Place| {
        let mut waiting = line.places.iter().filter(|place| place.teller.is_none());
        waiting.any(|inner| {
            inner.host == outer.host
                && (outer.host != own_host || tree::is_ancestor(outer.pid, inner.pid))
        })
    };
    running(line).count() >= line.tellers as usize && running(line).all(is_blocked)
}
