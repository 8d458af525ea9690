//! Runs the command for one job, and turns its end into the job's outcome.
//!
//! It returns only when the command's whole tree is gone. The body goes in while the errors come
//! out, so neither pipe can stall the other, and only the end of the errors is kept.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    os::{fd::AsFd, unix::process::ExitStatusExt},
    pin::pin,
    process::ExitStatus,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::{FutureExt, future::FusedFuture};
use leaseq_client::{Job, JobError};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    select,
    time::timeout,
};

use super::Stderr;
use crate::cli::watchdog::{Leftovers, Options, Outcome, Watchdog};

/// `EX_DATAERR` of sysexits.h: the input is wrong, so no retry can help.
const PERMANENT_FAILURE: i32 = 65;
/// How much of standard error becomes the detail. It fits even if no byte of it is UTF-8.
const TAIL_BYTES: usize = leaseq_proto::limits::DETAIL_BYTES / 3;
const CHUNK_BYTES: usize = 16 << 10;
/// How long a finished job waits for its last errors to be passed on.
const DRAIN_TIME: Duration = Duration::from_secs(2);

pub struct Runner {
    command: Vec<OsString>,
    stderr: Stderr,
    failure: OnceLock<String>,
}

impl Runner {
    pub fn new(command: Vec<OsString>, stderr: Stderr) -> Self {
        Self { command, stderr, failure: OnceLock::new() }
    }

    /// Why the worker was stopped, if the command could not be started.
    pub fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    pub async fn run(self: Arc<Self>, job: Job) -> Result<(), JobError> {
        let mut tail = VecDeque::new();
        let outcome = match self.watch(&job, &mut tail).await.unwrap_or_else(Outcome::NotStarted) {
            Outcome::Exited(status) => job_result(status),
            Outcome::OutOfTime | Outcome::WatchdogLost => Err(JobError::retry("watchdog killed")),
            Outcome::NotStarted(error) => {
                let program = self.command[0].display();
                self.failure.get_or_init(|| {
                    format!("cannot start {program}: {error}; no attempt was used")
                });
                job.stop_worker();
                Err(JobError::postpone("the command cannot be started", Duration::ZERO))
            }
        };
        // A command that was stopped has not done its job, even if it then exited with status 0.
        let outcome = match job.cancellation() {
            Some(_) => Err(JobError::retry("cancelled")),
            None => outcome,
        };
        outcome.map_err(|error| error.detail(String::from_utf8_lossy(tail.make_contiguous())))
    }

    async fn watch(&self, job: &Job, tail: &mut VecDeque<u8>) -> io::Result<Outcome> {
        let (mut watchdog, mut input, errors) = self.spawn(job).await?;
        watchdog.start().await;
        // A command need not read its input. The pipe closes when this is done with it.
        let mut feed = pin!(async move { input.write_all(job.body()).await.ok() }.fuse());
        let mut relay = pin!(self.relay(errors, tail).fuse());
        let mut cancelled = pin!(job.cancelled().fuse());
        let outcome = loop {
            select! {
                outcome = watchdog.ended() => break outcome,
                _ = &mut cancelled => watchdog.stop().await,
                _ = &mut feed => {}
                () = &mut relay => {}
            }
        };
        watchdog.close().await;
        if !relay.is_terminated() {
            timeout(DRAIN_TIME, relay).await.ok();
        }
        Ok(outcome)
    }

    async fn spawn(&self, job: &Job) -> io::Result<(Watchdog, pipe::Sender, pipe::Receiver)> {
        let ((input, stdin), (stderr, errors)) = (pipe::pipe()?, pipe::pipe()?);
        let mut prepared = Watchdog::prepare(&self.command);
        prepared
            .env("LEASEQ_MESSAGE_ID", job.id().to_string())
            .env("LEASEQ_QUEUE", job.queue())
            .env("LEASEQ_RECEIVE_COUNT", job.attempt().to_string())
            .envs(job.traceparent().map(|traceparent| ("TRACEPARENT", traceparent)))
            .stderr(stderr.into_blocking_fd()?);
        let options = Options { group: None, leftovers: Leftovers::End, cleanup_command: None };
        let watchdog =
            Watchdog::spawn(prepared, options, stdin.into_blocking_fd()?.as_fd()).await?;
        Ok((watchdog, input, errors))
    }

    /// Passes the command's errors on to the worker's own, and keeps their end.
    async fn relay(&self, mut errors: pipe::Receiver, tail: &mut VecDeque<u8>) {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = errors.read(&mut buffer).await {
            tail.extend(&buffer[..length]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            self.stderr.write(&buffer[..length]).await;
        }
    }
}

fn job_result(status: ExitStatus) -> Result<(), JobError> {
    match status.code() {
        Some(0) => Ok(()),
        Some(PERMANENT_FAILURE) => Err(JobError::permanent(format!("exit {PERMANENT_FAILURE}"))),
        Some(code) => Err(JobError::retry(format!("exit {code}"))),
        None => Err(JobError::retry(format!("signal {}", status.signal().unwrap_or_default()))),
    }
}
