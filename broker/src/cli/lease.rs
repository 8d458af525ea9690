//! `leaseq ack`, `nack`, `extend` and `release`: what a receipt can be used for.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use leaseq_client::{Acked, Nack, Receipt};
use leaseq_proto::limits;
use serde_json::json;

use super::{
    Context, Usage,
    output::{Output, note},
    values,
};

/// Remove messages whose work is done
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq ack emails RECEIPT
  leaseq ack orders RECEIPT --send 'shipping=ship 4711' --send 'emails=confirm 4711'")]
pub struct AckArgs {
    queue: String,
    #[arg(required = true, value_name = "RECEIPT")]
    receipts: Vec<String>,
    /// Send a follow-up with the ack of one receipt: all of it happens, or none
    #[arg(long, value_name = "QUEUE=BODY", value_parser = values::pair)]
    send: Vec<(String, String)>,
}

pub async fn ack(args: AckArgs, context: &mut Context) -> Result<()> {
    if !args.send.is_empty() {
        return ack_and_send(args, context).await;
    }
    let client = context.connect().await?;
    let results = for_each(&args.receipts, async |all| client.ack_batch(&args.queue, all).await);
    report(&mut context.out, &args.receipts, results.await, |out, receipt, acked| {
        out.print(
            || json!({ "receipt": receipt, "duplicate": acked.duplicate }),
            || describe_ack(acked),
        );
    })
}

async fn ack_and_send(args: AckArgs, context: &mut Context) -> Result<()> {
    let [receipt] = &args.receipts[..] else { bail!(Usage("--send goes with one receipt")) };
    let client = context.connect().await?;
    let outcome = client.ack_and_send(&args.queue, &receipt.parse()?, args.send.clone()).await?;

    let follow_ups = || args.send.iter().map(|(queue, _)| queue).zip(&outcome.sent);
    let out = &mut context.out;
    out.json(|| {
        let sent = follow_ups().map(|(to, sent)| json!({ "queue": to, "id": sent.id.to_string() }));
        let sent: Vec<_> = sent.collect();
        json!({ "receipt": receipt, "duplicate": outcome.acked.duplicate, "sent": sent })
    });
    out.text(|| describe_ack(outcome.acked));
    for (queue, sent) in follow_ups() {
        out.text(|| format!("sent {} to {queue}", sent.id));
    }
    Ok(())
}

fn describe_ack(acked: Acked) -> String {
    if acked.duplicate { "already acked (this was a repeat)" } else { "acked" }.into()
}

/// Record a failed attempt; the message is then retried or dead-lettered
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq nack emails RECEIPT --reason smtp_timeout --detail 'no answer in 30s'
  leaseq nack emails RECEIPT --reason bad_address --permanent")]
pub struct NackArgs {
    queue: String,
    receipt: String,
    /// A short reason, by which dead letters are counted
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// The particulars, such as a stack trace
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    detail: Option<String>,
    /// Retry after this long, in place of the queue's backoff
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    delay: Option<Duration>,
    /// Go straight to the dead-letter queue
    #[arg(long, conflicts_with = "delay")]
    permanent: bool,
}

pub async fn nack(args: NackArgs, context: &mut Context) -> Result<()> {
    let mut nack =
        Nack::new(args.reason.unwrap_or_default()).detail(args.detail.unwrap_or_default());
    if let Some(delay) = args.delay {
        nack = nack.delay(delay);
    }
    if args.permanent {
        nack = nack.permanent();
    }
    context.connect().await?.nack(&args.queue, &args.receipt.parse()?, nack).await?;
    context.out.print(|| json!({ "receipt": args.receipt }), || "nacked".into());
    Ok(())
}

/// Make a lease end later
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq extend emails RECEIPT --by 5m")]
pub struct ExtendArgs {
    queue: String,
    receipt: String,
    /// The lease then ends this long from now
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    by: Duration,
}

pub async fn extend(args: ExtendArgs, context: &mut Context) -> Result<()> {
    context.connect().await?.extend(&args.queue, &args.receipt.parse()?, args.by).await?;
    context.out.print(
        || json!({ "receipt": args.receipt }),
        || format!("extended; the lease ends in {}", limits::show_duration(args.by)),
    );
    Ok(())
}

/// Hand messages back without using an attempt
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq release emails RECEIPT
  leaseq release emails RECEIPT RECEIPT --delay 1m")]
pub struct ReleaseArgs {
    queue: String,
    #[arg(required = true, value_name = "RECEIPT")]
    receipts: Vec<String>,
    /// How long until they are ready again
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration)]
    delay: Duration,
}

pub async fn release(args: ReleaseArgs, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let release = async |all| client.release_batch(&args.queue, all, args.delay).await;
    let results = for_each(&args.receipts, release).await;
    report(&mut context.out, &args.receipts, results, |out, receipt, ()| {
        out.print(|| json!({ "receipt": receipt }), || "released".into());
    })
}

type Results<T> = Vec<leaseq_client::Result<T>>;

/// Makes one batch call with the receipts that parse. A malformed one fails alone.
async fn for_each<T>(
    texts: &[String],
    call: impl AsyncFnOnce(Vec<Receipt>) -> Results<T>,
) -> Results<T> {
    let parsed: Results<Receipt> = texts.iter().map(|text| text.parse()).collect();
    let mut results = call(parsed.iter().flatten().cloned().collect()).await.into_iter();
    let mut next_result = |_| results.next().expect("every entry has a result");
    parsed.into_iter().map(|receipt| receipt.and_then(&mut next_result)).collect()
}

/// Prints each success and notes each failure; any failure fails the command.
fn report<T>(
    out: &mut Output,
    receipts: &[String],
    results: Results<T>,
    print: impl Fn(&mut Output, &str, T),
) -> Result<()> {
    let mut failed = 0;
    for ((receipt, result), place) in receipts.iter().zip(results).zip(1..) {
        match result {
            Ok(outcome) => print(out, receipt, outcome),
            Err(error) if receipts.len() == 1 => bail!(error),
            Err(error) => {
                note(format_args!("error: receipt {place}: {error}"));
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} receipts failed", receipts.len());
    Ok(())
}
