//! Tampering with a running broker's system calls.

use std::{path::Path, process::Command};

use super::*;

/// The tampering lasts until this is dropped.
pub struct Strace(#[expect(dead_code, reason = "it ends when dropped")] Process);

impl Strace {
    /// Applies an `inject` expression of strace's to the broker's calls on one file.
    /// `None`, with a note, where processes may not be traced.
    pub async fn inject(broker: &mut Broker, file: &Path, fault: &str) -> Option<Self> {
        let (call, _) = fault.split_once(':').expect("a call, then what to do to it");
        let mut strace = Command::new("strace");
        strace.args(["-f", "-o", "/dev/null", "-p", &broker.process().id().to_string()]);
        strace.args([format!("--trace={call}"), format!("--inject={fault}")]).arg("-P").arg(file);
        let mut strace = Process::spawn(&mut strace);
        if strace.says("attached").await {
            return Some(Self(strace));
        }
        assert_mentions(&strace.stderr(), "Operation not permitted");
        note_skipped("tracing the broker is not permitted");
        None
    }
}
