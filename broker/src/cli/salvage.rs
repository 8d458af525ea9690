//! `leaseq check --salvage`: makes a sound data folder from a damaged one, and lists what is lost.

use std::path::PathBuf;

use anyhow::{Result, bail};
use leaseq_client::MessageId;
use serde_json::{Value, json};

use super::{
    Context,
    offline::{describe, on_a_copy, to_json},
    output::{counted, printable},
    progress,
};
use crate::{
    daemon::Signals,
    offline::{self, Loss, Salvaged},
};

/// Without `to`, the new folder is beside the old.
pub async fn run(from: PathBuf, to: Option<PathBuf>, context: &mut Context) -> Result<()> {
    let mut signals = Signals::listen()?;
    let beside = || std::path::absolute(&from).map(|from| from.with_added_extension("salvaged"));
    let to = to.map_or_else(beside, Ok)?;
    let name = to.to_string_lossy().into_owned();
    let salvage =
        on_a_copy(move |scratch| Ok(offline::salvage(&from, &to, scratch, progress::show())?));
    let (salvaged, _) = tokio::select! {
        salvaged = salvage => salvaged?,
        () = signals.stop() => bail!("interrupted; run it again"),
    };

    let (lost, lines): (Vec<_>, Vec<_>) = losses(&salvaged).unzip();
    context.out.print(
        || {
            let mut json = to_json(&salvaged.contents);
            (json["data_dir"], json["lost"]) = (name.as_str().into(), lost.into());
            json
        },
        || {
            let lost: String = lines.iter().map(|line| format!("lost {line}\n")).collect();
            let lost = if lost.is_empty() { "nothing is lost\n" } else { &lost };
            format!("{lost}made {}: {}", printable(&*name), describe(&salvaged.contents))
        },
    );
    Ok(())
}

/// Each loss as JSON and in words.
fn losses(salvaged: &Salvaged) -> impl Iterator<Item = (Value, String)> {
    let commits = match salvaged.lost_commits {
        Some(0) => None,
        Some(count) => Some(format!("the last {}", counted(count, "commit"))),
        None => Some("any commits that were in the unreadable part of the journal".into()),
    };
    let commits =
        commits.map(|words| (json!({ "kind": "commits", "count": salvaged.lost_commits }), words));
    let index = (!salvaged.is_index_whole).then(|| {
        let words = "part of the index, which may also have had idempotency keys and whole queues";
        (json!({ "kind": "index" }), words.into())
    });
    salvaged.losses.iter().map(loss).chain(index).chain(commits)
}

fn loss(loss: &Loss) -> (Value, String) {
    match loss {
        Loss::Message { queue, id, .. } => {
            let id = MessageId::from(id.0).to_string();
            let words = format!("message {id} of {queue}");
            (json!({ "kind": "message", "queue": **queue, "id": id }), words)
        }
        Loss::Finished { queue, id } => {
            let id = MessageId::from(id.0).to_string();
            let words = format!("finished message {id} of {queue}, with its result");
            (json!({ "kind": "finished_message", "queue": **queue, "id": id }), words)
        }
        Loss::FailureText { queue, id } => {
            let id = MessageId::from(id.0).to_string();
            let words = format!("the text of a failure of message {id} of {queue}");
            (json!({ "kind": "failure_text", "queue": **queue, "id": id }), words)
        }
        Loss::Unlisted { queue, count } => (
            json!({ "kind": "messages", "queue": **queue, "count": count }),
            format!("{} of {queue}, with their ids", counted(*count, "message")),
        ),
        Loss::Settings { queue } => (
            json!({ "kind": "settings", "queue": **queue }),
            format!("the name and settings of a queue, which is now {queue}"),
        ),
        Loss::Secret => (
            json!({ "kind": "secret" }),
            "the secret, so new sends will not match the groups and keys of earlier ones".into(),
        ),
    }
}
