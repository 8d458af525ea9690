//! `leaseq peek`: shows stored messages, or counts them by failure, and changes nothing.

use anyhow::{Result, bail};
use leaseq_client::{Client, Cursor, FailureSummary, Filter, MessageId, MessageState, PeekOptions};
use serde_json::json;

use super::{
    Context, message,
    output::{Output, note, titled_table},
    values,
};

/// Look at messages without leasing them, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq peek emails --state delayed
  leaseq peek emails --id 00000000000004d2      (also looks in its dead-letter queue)
  leaseq peek emails.dlq --summary
  leaseq peek emails.dlq --reason timeout --max 100 --json")]
pub struct Args {
    queue: String,
    /// The most messages to show
    #[arg(long, value_name = "N", default_value = "10", value_parser = values::count)]
    max: usize,
    /// Only those that are ready, leased, delayed or held
    #[arg(long)]
    state: Option<MessageState>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Go on from where an earlier peek stopped
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Count the messages by their latest failure
    #[arg(long, conflicts_with_all = ["max", "state", "id", "reason", "after"])]
    summary: bool,
}

/// The flags by which `peek`, `purge` and `redrive` pick messages.
#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only the message with this id
    #[arg(long)]
    pub id: Option<MessageId>,
    /// Only those whose latest failure has this text in its reason or detail
    #[arg(long, value_name = "TEXT", value_parser = values::text)]
    reason: Option<String>,
}

impl FilterArgs {
    pub fn is_set(&self) -> bool {
        self.id.is_some() || self.reason.is_some()
    }
}

/// For a command that found nothing to do: fails if `id` is in the queue's dead-letter queue, where
/// `peek` would have found it.
pub async fn check_not_elsewhere(
    client: &Client,
    queue: &str,
    id: Option<MessageId>,
) -> Result<()> {
    let Some(id) = id else { return Ok(()) };
    let page = client.peek(queue, PeekOptions::new().filter(Filter::all().id(id))).await;
    match page.into_iter().flat_map(|page| page.messages).find(|found| found.queue != queue) {
        Some(found) => {
            bail!("message {id} is not in {queue}, but in {}; name that queue", found.queue)
        }
        None => Ok(()),
    }
}

impl From<FilterArgs> for Filter {
    fn from(args: FilterArgs) -> Self {
        let mut filter = Self::all();
        if let Some(id) = args.id {
            filter = filter.id(id);
        }
        if let Some(reason) = args.reason {
            filter = filter.reason(reason);
        }
        filter
    }
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let out = &mut context.out;
    if args.summary {
        summarize(out, &client.failure_summary(&args.queue).await?);
        return Ok(());
    }
    let sought = args.filter.id;
    let mut filter = Filter::from(args.filter);
    if let Some(state) = args.state {
        filter = filter.state(state);
    }

    let (mut shown, mut cursor) = (0, args.after);
    loop {
        let options = PeekOptions::new().filter(filter.clone()).max(args.max - shown).after(cursor);
        let page = client.peek(&args.queue, options).await?;
        shown += page.messages.len();
        cursor = page.next;
        for (after, peeked) in (0..page.messages.len()).rev().zip(page.messages) {
            let mut place = vec![("queue", peeked.queue), ("state", peeked.state.to_string())];
            let next = cursor.filter(|_| after == 0 && shown >= args.max && out.is_json());
            place.extend(next.map(|cursor| ("next_cursor", cursor.to_string())));
            message::print(out, &peeked.message, &place);
        }
        out.flush().await?;
        if cursor.is_none() || shown >= args.max || !out.has_reader() {
            break;
        }
    }
    match (sought, cursor) {
        (Some(id), _) if shown == 0 => {
            note(format_args!(
                "no message {id} matches in {} or its dead-letter queue",
                args.queue
            ));
        }
        (None, Some(cursor)) if out.has_reader() => {
            note(format_args!("there may be more: go on with --after {cursor}"));
        }
        _ => {}
    }
    Ok(())
}

fn summarize(out: &mut Output, summary: &FailureSummary) {
    let reasons = summary.reasons.iter();
    let rows: Vec<_> = reasons
        .map(|row| (row.count, Some(row.reason.as_str()), row.source_queue.as_deref()))
        .chain((summary.others > 0).then_some((summary.others, None, None)))
        .collect();
    for (count, reason, source) in &rows {
        out.json(|| json!({ "reason": reason, "source_queue": source, "count": count }));
    }
    let cells = rows.iter().map(|(count, reason, source)| {
        [count.to_string(), source.unwrap_or("-").into(), reason.unwrap_or("(others)").into()]
    });
    out.text(|| titled_table(["COUNT", "SOURCE QUEUE", "REASON"], cells));
}
