//! `send --lines`: streams a file into a queue, a few batches at a time and in order.
//!
//! Every line is accounted for: it is confirmed, or named in an error, or lies past the line at
//! which the import says that it stopped.

use std::{io, ops::RangeInclusive, path::Path, pin::pin, thread};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use leaseq_client::{Client, Error, ErrorCode, NewMessage, Sent};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    Args, cannot_read,
    keys::LineKeys,
    lines::{Line, Lines, Sizes},
    open, too_large,
};
use crate::cli::output::{Output, counted, note, printable};

const BATCHES_IN_FLIGHT: usize = 4;

pub async fn run(args: &Args, path: &Path, client: &Client, out: &mut Output) -> Result<()> {
    let header_bytes = args.flags.header_bytes();
    let sizes = Sizes { max_body_bytes: client.max_body_bytes(), header_bytes };
    let lines = Lines::new(open(path)?, sizes);
    // A batch behind one that waits for room would use up its own `--wait` behind it.
    let in_flight = if args.wait.is_zero() { BATCHES_IN_FLIGHT } else { 1 };
    let mut keys = args.flags.idempotency_key.as_deref().map(LineKeys::new);
    let stop = CancellationToken::new();
    let mut outcomes = pin!(
        read_in_background(lines)
            .take_until(stop.cancelled())
            .map_ok(|batch| (messages(args, &batch, &mut keys), batch))
            .map_ok(|(messages, batch)| send(args, client, batch, messages))
            .map(async |sending| io::Result::Ok(sending?.await))
            .buffered(in_flight)
    );

    let mut tally = Tally::default();
    let mut io_failure = None;
    while let Some(outcome) = outcomes.next().await {
        let reported = async {
            for (line, result) in outcome.with_context(|| cannot_read(path))? {
                if result.as_ref().is_err_and(|error| !may_go_on_after(error, args)) {
                    stop.cancel();
                }
                tally.record(line, result, out);
            }
            out.flush().await
        };
        if let Err(error) = reported.await {
            io_failure.get_or_insert(error);
            stop.cancel();
        }
    }

    tally.end_failures();
    out.text(|| tally.summary(&args.queue));
    if stop.is_cancelled() && tally.last_line > 0 {
        note(format_args!("stopped: nothing after line {} was sent", tally.last_line));
    }
    if let Some(error) = io_failure {
        bail!(error);
    }
    ensure!(tally.unconfirmed == 0, "{} not confirmed", counted(tally.unconfirmed, "line"));
    Ok(())
}

/// Whether later lines could still succeed after this failure.
fn may_go_on_after(error: &Error, args: &Args) -> bool {
    match error.code() {
        ErrorCode::MessageTooLarge | ErrorCode::TooManyCopies => true,
        // A later line may be a repeat, which a sealed flow still confirms.
        ErrorCode::FlowSealed => args.flags.idempotency_key.is_some(),
        // Each further batch would sit out the whole wait again.
        ErrorCode::QueueFull => args.wait.is_zero(),
        _ => false,
    }
}

/// Reads on a thread that nobody joins, since a read of standard input cannot be cancelled.
fn read_in_background(
    mut lines: Lines<impl io::Read + Send + 'static>,
) -> impl Stream<Item = io::Result<Vec<Line>>> {
    let (sender, mut batches) = mpsc::channel(1);
    thread::spawn(move || {
        loop {
            let batch = lines.next_batch();
            let failed = batch.is_err();
            if batch.as_ref().is_ok_and(Vec::is_empty)
                || sender.blocking_send(batch).is_err()
                || failed
            {
                return;
            }
        }
    });
    stream::poll_fn(move |context| batches.poll_recv(context))
}

/// A message for each line that is short enough to send.
fn messages(args: &Args, batch: &[Line], keys: &mut Option<LineKeys>) -> Vec<NewMessage> {
    let message = |Line { number, body }: &Line| {
        let body = body.as_ref()?;
        let message = args.flags.message(body.clone());
        Some(match keys {
            Some(keys) => message.idempotency_key(keys.next(*number, body)),
            None => message,
        })
    };
    batch.iter().filter_map(message).collect()
}

/// Sends a batch, and gives each line's number with its result.
async fn send(
    args: &Args,
    client: &Client,
    batch: Vec<Line>,
    messages: Vec<NewMessage>,
) -> Vec<(u64, Result<Sent, Error>)> {
    let mut results = client.send_batch_waiting(&args.queue, messages, args.wait).await.into_iter();
    let outcome = |line: &Line| match line.body {
        Some(_) => (line.number, results.next().expect("every entry has a result")),
        None => (line.number, Err(too_large(client.max_body_bytes()))),
    };
    batch.iter().map(outcome).collect()
}

#[derive(Default)]
struct Tally {
    added: u64,
    duplicates: u64,
    unconfirmed: u64,
    last_line: u64,
    /// Consecutive lines that failed in the same way, which are reported as one.
    failures: Option<(RangeInclusive<u64>, Error)>,
}

impl Tally {
    fn record(&mut self, line: u64, result: Result<Sent, Error>, out: &mut Output) {
        self.last_line = line;
        match result {
            Ok(Sent { id, duplicate, .. }) => {
                self.end_failures();
                if duplicate {
                    self.duplicates += 1
                } else {
                    self.added += 1
                }
                out.json(|| json!({ "id": id.to_string(), "duplicate": duplicate, "line": line }));
            }
            Err(error) => {
                self.unconfirmed += 1;
                match &mut self.failures {
                    Some((lines, first)) if first.code() == error.code() => {
                        *lines = *lines.start()..=line;
                    }
                    _ => {
                        self.end_failures();
                        self.failures = Some((line..=line, error));
                    }
                }
            }
        }
    }

    fn end_failures(&mut self) {
        let Some((lines, error)) = self.failures.take() else { return };
        match lines.into_inner() {
            (first, last) if first == last => note(format_args!("error: line {first}: {error}")),
            (first, last) => note(format_args!("error: lines {first}-{last}: {error}")),
        }
    }

    fn summary(&self, queue: &str) -> String {
        let sent = format!("sent {} to {}", counted(self.added, "message"), printable(queue));
        match self.duplicates {
            0 => sent,
            count => format!("{sent}; {} had been sent before", counted(count, "line")),
        }
    }
}
