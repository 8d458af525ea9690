//! `leaseq schedule`: makes, changes, shows and removes schedules.

mod preview;
mod settings;
mod view;

use anyhow::Result;
use leaseq_client::Schedule;
use serde_json::json;
use settings::SettingFlags;

use super::{Context, output::Output, send, values};

/// Send a message at set times
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  leaseq schedule create nightly --queue reports --cron '30 2 * * *' --timezone Europe/Berlin
  leaseq schedule show nightly")]
pub enum Command {
    /// Make a schedule; repeating it with the same settings is fine
    #[command(mut_arg("queue", |it| it.required(true)))]
    #[command(group = clap::ArgGroup::new("timing").args(["cron", "every"]).required(true))]
    #[command(after_help = "Examples:
  leaseq schedule create nightly --queue reports --cron '30 2 * * *' --timezone Europe/Berlin
  leaseq schedule create invoices --queue billing --cron '0 9 L * *' --missed all
  leaseq schedule create poll --queue feeds --every 30s --body 'feed 7'")]
    Create {
        name: String,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// Change the given settings, and keep the rest
    #[command(after_help = "Examples:
  leaseq schedule update nightly --cron '0 4 * * *'
  leaseq schedule update poll --overlap allow --no-headers")]
    Update {
        name: String,
        #[command(flatten)]
        settings: SettingFlags,
        /// Remove its message's headers
        #[arg(long, conflicts_with = "headers")]
        no_headers: bool,
    },
    /// List the schedules
    #[command(after_help = "Examples:
  leaseq schedule list --json | jq -r 'select(.cause) | .name'")]
    List,
    /// Show a schedule's settings and counts, and why it is not sending
    #[command(after_help = "Examples:
  leaseq schedule show nightly")]
    Show {
        name: String,
    },
    /// Skip a schedule's times until it is resumed
    #[command(after_help = "Examples:
  leaseq schedule pause nightly")]
    Pause {
        name: String,
    },
    /// Let a paused schedule send again, from its next time
    #[command(after_help = "Examples:
  leaseq schedule resume nightly")]
    Resume {
        name: String,
    },
    /// Send its message now, even if it is paused or the previous one has not ended
    #[command(after_help = "Examples:
  leaseq schedule trigger nightly
  leaseq schedule trigger nightly --idempotency-key deploy-4711")]
    Trigger {
        name: String,
        /// A repeat with this key adds nothing
        #[arg(long, value_name = "KEY", value_parser = values::text)]
        idempotency_key: Option<String>,
    },
    /// Delete a schedule; the messages that it has sent stay
    #[command(after_help = "Examples:
  leaseq schedule delete nightly")]
    Delete {
        name: String,
    },
    Preview(preview::Args),
}

pub async fn run(command: Command, context: &mut Context) -> Result<()> {
    if let Command::Preview(args) = command {
        return preview::run(args, &mut context.out);
    }
    let client = context.connect().await?;
    let out = &mut context.out;
    match command {
        Command::Create { name, settings } => {
            report(out, &client.create_schedule(&name, settings.into()).await?, "created");
        }
        Command::Update { name, settings, no_headers } => {
            let mut settings = leaseq_client::ScheduleSettings::from(settings);
            if no_headers {
                settings = settings.headers(Vec::<(String, String)>::new());
            }
            report(out, &client.update_schedule(&name, settings).await?, "updated");
        }
        Command::Pause { name } => report(out, &client.pause_schedule(&name).await?, "paused"),
        Command::Resume { name } => report(out, &client.resume_schedule(&name).await?, "resumed"),
        Command::List => {
            let schedules = client.schedules().await?;
            schedules.iter().for_each(|it| out.json(|| view::to_json(it)));
            out.text(|| view::list(&schedules));
        }
        Command::Show { name } => {
            let schedule = client.schedule(&name).await?;
            out.print(|| view::to_json(&schedule), || view::describe(&schedule));
        }
        Command::Trigger { name, idempotency_key } => {
            let sent = match idempotency_key {
                Some(key) => client.trigger_schedule_with_key(&name, &key).await?,
                None => client.trigger_schedule(&name).await?,
            };
            send::note_duplicate(sent);
            send::print_id(sent, out);
        }
        Command::Delete { name } => {
            client.delete_schedule(&name).await?;
            out.print(|| json!({ "name": name, "deleted": true }), || format!("deleted {name}"));
        }
        Command::Preview(_) => unreachable!("it has run, without a broker"),
    }
    Ok(())
}

fn report(out: &mut Output, schedule: &Schedule, what_was_done: &str) {
    out.print(|| view::to_json(schedule), || view::summary(schedule, what_was_done));
}
