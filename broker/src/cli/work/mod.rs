//! `leaseq work`: makes any program a worker, by running it once for each message.

mod command;
mod shutdown;
mod stderr;
mod stdout;

use std::{ffi::OsString, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use command::Runner;
use leaseq_client::Worker;
use rustix::process::{getpid, set_child_subreaper};
use shutdown::Shutdown;
use stderr::Stderr;

use super::{Context, values};

/// Run a command for each message, with the body on its standard input
///
/// Exit status 0 acks the message, 65 sends it to the dead-letter queue, and any other is a retry.
/// The command sees LEASEQ_MESSAGE_ID, LEASEQ_QUEUE and LEASEQ_RECEIVE_COUNT. Its lease is extended
/// for as long as it runs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq work emails -- ./send-email
  leaseq work images --concurrency 8 --timeout 5m -- python3 resize.py
  leaseq work uploads --until-empty -- sh -c 'cat > upload-$LEASEQ_MESSAGE_ID'")]
pub struct Args {
    /// The queue to receive from
    #[arg(value_parser = values::queue_name)]
    queue: String,
    /// How many commands run at once
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = values::number(1..=Worker::MAX_CONCURRENCY))]
    concurrency: usize,
    /// How long one command may run; a timeout uses an attempt
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = values::duration)]
    timeout: Duration,
    /// After SIGTERM or Ctrl-C, how long running commands have to finish before they are released
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = values::duration)]
    grace: Duration,
    /// The length of the leases, and so how soon a dead worker's jobs go to another [default: the
    /// queue's]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    visibility_timeout: Option<Duration>,
    /// Exit once the queue has nothing ready, leased or delayed
    #[arg(long)]
    until_empty: bool,
    /// The program and its arguments; no shell is involved
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let stderr = Stderr::start();
    let worked = work(args, context, stderr.clone()).await;
    stderr.close().await;
    worked
}

async fn work(args: Args, context: &Context, stderr: Stderr) -> Result<()> {
    let shutdown = Shutdown::on_signals()?;
    // If a watchdog is killed, what it watched comes to this process.
    set_child_subreaper(Some(getpid()))?;
    let Some(client) = shutdown.begun.run_until_cancelled(context.wait_for_broker()).await else {
        return Ok(());
    };
    let worker = Worker::new(args.queue)
        .client(client?)
        .concurrency(args.concurrency)
        .timeout(args.timeout)
        .grace(args.grace)
        // The handler ends the process tree itself, and must not be dropped before it has.
        .cleanup(Duration::MAX);
    let worker = args.visibility_timeout.into_iter().fold(worker, Worker::visibility_timeout);
    let worker = if args.until_empty { worker.until_empty() } else { worker };

    let runner = Arc::new(Runner::new(args.command, stderr, shutdown.begun.clone()));
    let shared = Arc::clone(&runner);
    let (stop, abort) = (shutdown.begun.cancelled(), shutdown.grace_over.cancelled());
    let worked = worker.run_until_abort(stop, abort, move |job| Arc::clone(&shared).run(job)).await;
    if let Some(failure) = runner.failure() {
        bail!("{failure}; no attempt was used");
    }
    Ok(worked?)
}
