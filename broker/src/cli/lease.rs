//! `leaseq ack`, `nack`, `extend` and `release`: what a receipt can be used for.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, slice, time::Duration};

use anyhow::{Result, bail, ensure};
use leaseq_client::{Ack, Error, Nack, NewMessage, Receipt};
use leaseq_proto::limits;
use serde_json::{Value, json};

use super::{
    Context, Usage,
    output::{Output, note},
    values,
    work::own_lease::{self, OwnLease},
};

/// End messages whose work is done
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq ack emails RECEIPT
  leaseq ack exports RECEIPT --result exports/7.csv
  leaseq ack orders RECEIPT --send 'shipping=ship 4711' --send 'emails=confirm 4711'")]
pub struct AckArgs {
    queue: String,
    #[arg(required = true, value_name = "RECEIPT")]
    pub receipts: Vec<String>,
    /// Send a follow-up with the ack of one receipt: all of it happens, or none
    #[arg(long, value_name = "QUEUE=BODY", value_parser = values::pair)]
    send: Vec<(String, String)>,
    /// Keep the follow-ups out of the message's flow, which they would otherwise join
    #[arg(long, requires = "send")]
    no_flow: bool,
    /// Store a result with the ack of one receipt, for as long as the queue's --retention. One that
    /// cannot be stored is a warning, since the message is acked all the same
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    result: Option<OsString>,
}

impl AckArgs {
    fn to_ack(&self, receipt: Receipt) -> Ack {
        self.result.clone().map(OsString::into_vec).into_iter().fold(receipt.into(), Ack::result)
    }
}

pub async fn ack(args: AckArgs, context: &mut Context) -> Result<()> {
    ensure!(
        args.result.is_none() || args.receipts.len() == 1,
        Usage("--result goes with one receipt")
    );
    if !args.send.is_empty() {
        return ack_and_send(args, context).await;
    }
    let client = context.connect().await?;
    let ack = async |all: Vec<_>| {
        client.ack_batch_with(&args.queue, all.into_iter().map(|it| args.to_ack(it))).await
    };
    let results = settle_each(&args.receipts, ack).await;
    report(&mut context.out, &args.receipts, results, |out, receipt, acked| {
        let mut object = json!({ "receipt": receipt, "duplicate": acked.duplicate });
        report_not_stored("result", acked.result_error, &mut object);
        out.print(|| object, || describe_ack(acked.duplicate));
    })
}

async fn ack_and_send(args: AckArgs, context: &mut Context) -> Result<()> {
    let [receipt] = &args.receipts[..] else { bail!(Usage("--send goes with one receipt")) };
    let (client, ack) = (context.connect().await?, args.to_ack(receipt.parse()?));
    let messages = args.send.iter().map(|(queue, body)| {
        let message = NewMessage::new(body.clone());
        (queue, if args.no_flow { message.no_flow() } else { message })
    });
    let call = client.ack_and_send_with(&args.queue, ack, messages);
    let outcome = settle_one(receipt, call).await?;

    let follow_ups = || args.send.iter().map(|(queue, _)| queue).zip(&outcome.sent);
    let sent = follow_ups().map(|(to, sent)| json!({ "queue": to, "id": sent.id.to_string() }));
    let (sent, duplicate) = (Vec::from_iter(sent), outcome.acked.duplicate);
    let mut object = json!({ "receipt": receipt, "duplicate": duplicate, "sent": sent });
    if outcome.flow_cancelled {
        note("the message's flow was cancelled, so its follow-ups were not sent");
        object["flow_cancelled"] = true.into();
    }
    report_not_stored("result", outcome.result_error.clone(), &mut object);
    context.out.print(|| object, || describe_ack(duplicate));
    for (queue, sent) in follow_ups() {
        context.out.text(|| format!("sent {} to {queue}", sent.id));
    }
    Ok(())
}

fn describe_ack(is_duplicate: bool) -> String {
    if is_duplicate { "already acked (this was a repeat)" } else { "acked" }.into()
}

/// This is no failure of the command, or a script that stops at errors would fail its job for it.
fn report_not_stored(what: &str, error: Option<Error>, object: &mut Value) {
    if let Some(error) = error {
        note(format_args!("warning: the {what} was not stored: {error}"));
        object[format!("{what}_error")] = error.to_string().into();
    }
}

/// Record a failed attempt; the message is then retried or dead-lettered
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq nack emails RECEIPT --reason smtp_timeout --detail 'no answer in 30s'
  leaseq nack emails RECEIPT --reason bad_address --permanent")]
pub struct NackArgs {
    queue: String,
    pub receipt: String,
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
    let (client, receipt) = (context.connect().await?, args.receipt.parse()?);
    settle_one(&args.receipt, client.nack(&args.queue, &receipt, nack)).await?;
    context.out.print(|| json!({ "receipt": args.receipt }), || "nacked".into());
    Ok(())
}

/// Make a lease end later, and report progress
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq extend emails RECEIPT --by 5m
  leaseq extend exports RECEIPT --by 5m --progress 'page 3 of 9'")]
pub struct ExtendArgs {
    queue: String,
    pub receipt: String,
    /// The lease then ends this long from now
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    by: Duration,
    /// Replace the message's progress: up to 4 KiB, which the next attempt is given too
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    progress: Option<String>,
}

pub async fn extend(args: ExtendArgs, context: &mut Context) -> Result<()> {
    // A lease that is shorter than its worker believes would run out before the next extend.
    let own = OwnLease::among([&args.receipt]);
    let by = own.as_ref().map_or(args.by, |own| own.length.max(args.by));
    let (client, receipt) = (context.connect().await?, args.receipt.parse()?);
    let extended = client.extend_with(&args.queue, &receipt, by, args.progress.as_deref()).await?;

    let mut object = json!({ "receipt": args.receipt });
    report_not_stored("progress", extended.progress_error, &mut object);
    if extended.cancel_requested {
        note("the message was cancelled; stop its work and release it");
        object["cancel_requested"] = true.into();
    }
    context.out.json(|| object);
    // A job's output may be its result.
    if own.is_none() {
        context.out.text(|| format!("extended; the lease ends in {}", limits::show_duration(by)));
    }
    Ok(())
}

/// Hand messages back without using an attempt
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq release emails RECEIPT
  leaseq release emails RECEIPT RECEIPT --delay 1m
  leaseq release webhooks RECEIPT --delay 30s --whole-group")]
pub struct ReleaseArgs {
    queue: String,
    #[arg(required = true, value_name = "RECEIPT")]
    pub receipts: Vec<String>,
    /// How long until they are ready again
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration)]
    delay: Duration,
    /// Also pause each one's group for the delay, which may then be up to an hour
    #[arg(long, requires = "delay")]
    whole_group: bool,
}

pub async fn release(args: ReleaseArgs, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let release = async |all| {
        if args.whole_group {
            client.release_whole_group_batch(&args.queue, all, args.delay).await
        } else {
            client.release_batch(&args.queue, all, args.delay).await
        }
    };
    let results = settle_each(&args.receipts, release).await;
    report(&mut context.out, &args.receipts, results, |out, receipt, ()| {
        out.print(|| json!({ "receipt": receipt }), || "released".into());
    })
}

type Results<T> = Vec<leaseq_client::Result<T>>;

/// Makes one batch call with the receipts that parse. A malformed one fails alone.
async fn settle_each<T>(
    texts: &[String],
    call: impl AsyncFnOnce(Vec<Receipt>) -> Results<T>,
) -> Results<T> {
    let parsed: Results<Receipt> = texts.iter().map(|text| text.parse()).collect();
    let in_order = async {
        let mut results = call(parsed.iter().flatten().cloned().collect()).await.into_iter();
        let mut next_result = |_| results.next().expect("every entry has a result");
        parsed.into_iter().map(|receipt| receipt.and_then(&mut next_result)).collect()
    };
    own_lease::settle(texts, in_order).await
}

async fn settle_one<T>(
    receipt: &String,
    call: impl Future<Output = leaseq_client::Result<T>>,
) -> leaseq_client::Result<T> {
    own_lease::settle(slice::from_ref(receipt), async { vec![call.await] }).await.remove(0)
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
