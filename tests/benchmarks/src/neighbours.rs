//! How long a quiet queue's calls take, and how much memory the broker has, beside a heavy load.

#[path = "../../faults/neighbours/loads.rs"]
mod loads;

use std::time::Duration;

use anyhow::Result;
use loads::{Load, Target};

use crate::{
    figures::{mebibytes, print_head, print_row},
    systems::leaseq::{Leaseq, Reachable},
};

/// Each with the memory limit in MiB that it runs under.
const LOADS: [(&str, Load, u64); 8] = [
    ("840 sends of 60 KiB wait for a full queue", Load::WaitingSends(Duration::from_secs(15)), 256),
    ("the same", Load::WaitingSends(Duration::from_secs(15)), 4_096),
    ("12 workers receive from 12,000 groups", Load::ScatteredReceives(12_000), 512),
    ("scrapes of 10,000 queues are abandoned", Load::AbandonedScrapes(10_000), 1_024),
    ("a million groups get new rules", Load::NewRules(1_000_000), 2_048),
    ("one queue takes all the keys that it can", Load::AllKeys, 2_048),
    ("32 producers send bodies of 1 MiB", Load::LargeBodies(40), 256),
    ("a backlog fills its memory, and then fails", Load::FailingBacklog, 1_024),
];

pub async fn run() -> Result<()> {
    print_head(&["Beside the quiet queue", "Its longest call", "Peak memory", "Limit"]);
    for (what, load, limit) in LOADS {
        let broker =
            Leaseq::start_with(tempfile::tempdir()?, &["--memory-limit", &format!("{limit}MiB")])
                .await?;
        let target = Target { url: broker.url(), http: broker.http_address };
        let calls = target.run_beside_a_quiet_queue(load).await?;
        let (longest, peak) = (calls.longest.get(), broker.server.peak_resident_bytes()?);
        print_row(&[what, &format!("{longest:.0?}"), &mebibytes(peak), &mebibytes(limit << 20)]);
    }
    Ok(())
}
