//! `leaseq queue`: makes, changes, shows and removes queues.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use leaseq_client::{Group, Queue};
use serde_json::{Value, json};

use super::{
    Context,
    consent::{self, Consent},
    group,
    message::timestamp,
    output::{Output, table, titled_table},
    purge,
    settings::{SettingFlags, flag_name},
    stats, values,
};
use crate::plan;

/// Make, change, show and remove queues
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  leaseq queue create emails --max-receive-count 3
  leaseq queue show emails")]
pub enum Command {
    /// Make a queue and its dead-letter queue; repeating it with the same settings is fine
    #[command(after_help = "Examples:
  leaseq queue create emails
  leaseq queue create payments --ordered --rate-limit 50/s --max-messages 100000")]
    Create {
        name: String,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// Change the given settings, and keep the rest
    #[command(after_help = "Examples:
  leaseq queue update emails --visibility-timeout 2m --ttl none")]
    Update {
        name: String,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// List the queues
    #[command(after_help = "Examples:
  leaseq queue list --json | jq -r .queue")]
    List,
    /// Show a queue's settings and figures
    #[command(after_help = "Examples:
  leaseq queue show emails")]
    Show {
        name: String,
    },
    /// Stop the deliveries of a queue or a group; it still takes sends
    #[command(after_help = "Examples:
  leaseq queue pause emails
  leaseq queue pause webhooks --group acme --for 2h")]
    Pause {
        name: String,
        /// Only this group; '' stands for the messages that were sent without one
        #[arg(long)]
        group: Option<String>,
        /// Resume by itself after this long
        #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
        time: Option<Duration>,
    },
    /// Let a paused queue or group deliver again; an open breaker sends a probe at once
    #[command(after_help = "Examples:
  leaseq queue resume emails
  leaseq queue resume webhooks --group acme")]
    Resume {
        name: String,
        /// Only this group. Without it, the pauses of groups stay as they are
        #[arg(long)]
        group: Option<String>,
    },
    Purge(purge::Args),
    /// Delete a queue with its messages; its dead-letter queue stays
    #[command(after_help = "Examples:
  leaseq queue delete emails --yes")]
    Delete {
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

pub async fn run(command: Command, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let out = &mut context.out;
    match command {
        Command::Create { name, settings } => {
            report(out, &client.create_queue(&name, settings.0).await?, "created");
        }
        Command::Update { name, settings } => {
            report(out, &client.update_queue(&name, settings.0).await?, "updated");
        }
        Command::Pause { name, group: None, time } => {
            let queue = match time {
                Some(time) => client.pause_queue_for(&name, time).await?,
                None => client.pause_queue(&name).await?,
            };
            out.print(|| to_json(&queue), || format!("paused {name}{}", until(queue.resumes_at)));
        }
        Command::Pause { name, group: Some(group), time } => {
            let group = match time {
                Some(time) => client.pause_group_for(&name, &group, time).await?,
                None => client.pause_group(&name, &group).await?,
            };
            report_group(out, &name, &group, "paused");
        }
        Command::Resume { name, group: None } => {
            report(out, &client.resume_queue(&name).await?, "resumed");
        }
        Command::Resume { name, group: Some(group) } => {
            report_group(out, &name, &client.resume_group(&name, &group).await?, "resumed");
        }
        Command::List => list(out, &client.queues().await?),
        Command::Show { name } => {
            let queue = client.queue(&name).await?;
            out.print(|| to_json(&queue), || describe(&queue));
        }
        Command::Purge(args) => purge::run(args, &client, out).await?,
        Command::Delete { name, consent } => {
            if consent.must_ask()? {
                consent::ask(&format!("Delete {name} and all its messages for good?")).await?;
            }
            client.delete_queue(&name).await?;
            out.print(|| json!({ "queue": name, "deleted": true }), || format!("deleted {name}"));
        }
    }
    Ok(())
}

fn report(out: &mut Output, queue: &Queue, what_was_done: &str) {
    out.print(|| to_json(queue), || format!("{what_was_done} {}", queue.name));
}

fn report_group(out: &mut Output, queue: &str, group: &Group, what_was_done: &str) {
    let (title, until) = (group::view::title(queue, group), until(group.resumes_at));
    out.print(|| group::view::to_json(queue, group), || format!("{what_was_done} {title}{until}"));
}

fn until(resumes_at: Option<SystemTime>) -> String {
    resumes_at.map(|time| format!(" until {}", timestamp(time))).unwrap_or_default()
}

fn list(out: &mut Output, queues: &[Queue]) {
    for queue in queues {
        out.json(|| to_json(queue));
    }
    let row = |queue: &Queue| {
        let or_dash = |name: &Option<String>| name.clone().unwrap_or("-".into());
        [
            queue.name.clone(),
            stats::status(queue).into(),
            stats::depth(queue).to_string(),
            or_dash(&queue.settings.dead_letter_queue),
            or_dash(&queue.settings.owner),
        ]
    };
    let headings = ["QUEUE", "STATUS", "MESSAGES", "DEAD-LETTER QUEUE", "OWNER"];
    out.text(|| titled_table(headings, queues.iter().map(row)));
}

fn to_json(queue: &Queue) -> Value {
    let mut json = stats::to_json(queue);
    json["settings"] = plan::json::settings(&queue.settings);
    json
}

fn describe(queue: &Queue) -> String {
    let settings = queue.settings.to_vec();
    let settings = settings.iter().map(|setting| [flag_name(setting.name()), setting.to_string()]);
    format!("{}\n\n{}", stats::describe(queue), table(settings))
}
