//! `leaseq queue purge`: counts the messages that match, asks, and removes them.

use anyhow::Result;
use leaseq_client::{Client, ErrorCode, Filter, MessageState, PurgeOptions, Purged};
use serde_json::{Value, json};

use super::{
    consent::{self, Consent},
    filter::{FilterArgs, check_not_elsewhere},
    output::{Output, counted, note},
    peek::{summary_json, summary_table},
};

/// Remove a queue's messages, or those that match, finished ones too
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq queue purge emails
  leaseq queue purge emails.dlq --reason bad_address --exact --dry-run
  leaseq queue purge exports --header account=7 --yes")]
pub struct Args {
    name: String,
    /// Only those in this state, or the finished messages with this ending, such as acked
    #[arg(long)]
    state: Option<MessageState>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Only count them, by their latest failure
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(args: Args, client: &Client, out: &mut Output) -> Result<()> {
    let (name, id) = (&args.name, args.filter.id);
    let filter = args.filter.into_filter(args.state)?;
    let purged = if args.dry_run {
        let found = count(client, name, &filter).await?;
        report_dry_run(out, name, &found);
        found
    } else {
        if args.consent.must_ask()? {
            ask(client, name, &filter).await?;
        }
        let purged = client.purge_with(name, PurgeOptions::new().filter(filter)).await?;
        out.print(
            || json!({ "queue": name, "purged": purged.unfinished, "finished": purged.finished }),
            || format!("purged {} from {name}", describe(&purged)),
        );
        purged
    };
    if total(&purged) == 0 {
        check_not_elsewhere(client, name, id).await?;
    }
    Ok(())
}

async fn count(client: &Client, name: &str, filter: &Filter) -> leaseq_client::Result<Purged> {
    client.purge_with(name, PurgeOptions::new().filter(filter.clone()).dry_run()).await
}

/// Shows what would be removed, if the broker is new enough to count it, and asks.
async fn ask(client: &Client, name: &str, filter: &Filter) -> Result<()> {
    let messages = match count(client, name, filter).await {
        Ok(found) => {
            if !found.summary.reasons.is_empty() {
                note(summary_table(&found.summary));
            }
            describe(&found)
        }
        Err(error) if error.code() != ErrorCode::Unsupported => return Err(error.into()),
        Err(_) if *filter == Filter::all() => "all messages".into(),
        Err(_) => "the matching messages".into(),
    };
    consent::ask(&format!("Remove {messages} of {name} for good?")).await
}

fn report_dry_run(out: &mut Output, name: &str, found: &Purged) {
    let json = || {
        json!({
            "queue": name,
            "matched": total(found),
            "finished": found.finished,
            "reasons": Value::from_iter(summary_json(&found.summary)),
        })
    };
    out.print(json, || format!("would purge {} from {name}", describe(found)));
    if !found.summary.reasons.is_empty() {
        out.text(|| summary_table(&found.summary));
    }
}

fn total(purged: &Purged) -> u64 {
    purged.unfinished + purged.finished
}

fn describe(purged: &Purged) -> String {
    let messages = counted(total(purged), "message");
    match purged.finished {
        0 => messages,
        finished => format!("{messages} ({finished} finished)"),
    }
}
