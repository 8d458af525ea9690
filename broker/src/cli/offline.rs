//! `leaseq restore`, `check` and `compact`, which work on files and need no broker.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context as _, Result, bail};
use bytesize::ByteSize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::{
    Context,
    output::{Output, counted, note},
    progress, salvage, values,
};
use crate::{
    daemon::{self, Signals},
    offline::{self, Compacted, Contents, Loss},
};

/// Make a new data folder from a backup
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq restore queues.backup --data-dir /var/lib/leaseq
  zstdcat queues.backup.zst | leaseq restore - --data-dir /var/lib/leaseq

Leased messages come back ready, and no earlier receipt works.")]
pub struct RestoreArgs {
    /// The backup, or - for standard input
    file: PathBuf,
    /// The folder to make; it must hold no leaseq data
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR", value_parser = values::path())]
    data_dir: PathBuf,
}

/// Verify a stopped broker's data folder, or a backup, without changing it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq check --data-dir /var/lib/leaseq
  leaseq check --backup queues.backup
  leaseq check --data-dir /var/lib/leaseq --salvage /var/lib/leaseq-new

It works on a copy in $TMPDIR, which needs as much room as the data.")]
pub struct CheckArgs {
    /// The data folder
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR", required_unless_present = "backup")]
    #[arg(value_parser = values::path())]
    data_dir: Option<PathBuf>,
    /// Check this backup instead, or - for standard input
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Make a sound folder from what can be read, and list what is lost [default: DIR.salvaged]
    #[arg(long, value_name = "NEW_DIR", conflicts_with = "backup")]
    salvage: Option<Option<PathBuf>>,
}

/// Give a stopped broker's unused disk space back
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq compact --data-dir /var/lib/leaseq

It needs room for a second copy of the messages, and is safe to interrupt.")]
pub struct CompactArgs {
    /// The data folder
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR", value_parser = values::path())]
    data_dir: PathBuf,
}

pub async fn restore(args: RestoreArgs, context: &mut Context) -> Result<()> {
    daemon::prepare_offline();
    let contents = offline::restore(open(&args.file)?, &args.data_dir, progress::show())?;
    report(&mut context.out, "restored", &contents);
    if contents.leased > 0 {
        let leased = counted(contents.leased, "leased message");
        context.out.text(|| format!("{leased} came back ready"));
    }
    damage(&contents).inspect(|damage| note(format_args!("the backup lacks {damage}")));
    Ok(())
}

pub async fn check(args: CheckArgs, context: &mut Context) -> Result<()> {
    daemon::prepare_offline();
    if let Some(to) = args.salvage {
        return salvage::run(args.data_dir.unwrap_or_default(), to, context).await;
    }
    let mut signals = Signals::listen()?;
    let check = on_a_copy(move |copy| match (args.backup, args.data_dir) {
        (Some(backup), _) => Ok(offline::restore(open(&backup)?, copy, progress::show())?),
        (_, folder) => Ok(offline::check(&folder.unwrap_or_default(), copy, progress::show())?),
    });
    let (contents, _) = tokio::select! {
        checked = check => checked?,
        () = signals.stop() => bail!("interrupted"),
    };
    if let Some(damage) = damage(&contents) {
        bail!(
            "the data is damaged, and lacks {damage}; a broker serves the rest, and \
             `leaseq check --data-dir DIR --salvage` lists each"
        );
    }
    report(&mut context.out, "no damage found in", &contents);
    Ok(())
}

/// Gives `work` a path for a copy, which lasts as long as the folder that is returned. It runs on a
/// thread that nobody joins, so that an interruption still removes the copy.
pub async fn on_a_copy<T: Send + 'static>(
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<(T, TempDir)> {
    let scratch = tempfile::Builder::new().prefix("leaseq-check-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder; set TMPDIR to another")?;
    let (copy, (finish, finished)) = (scratch.path().join("copy"), oneshot::channel());
    std::thread::spawn(move || _ = finish.send(work(&copy)));
    Ok((finished.await??, scratch))
}

pub async fn compact(args: CompactArgs, context: &mut Context) -> Result<()> {
    daemon::prepare_offline();
    let Compacted { before_bytes, after_bytes } =
        offline::compact(&args.data_dir, progress::show())?;
    context.out.print(
        || json!({ "before_bytes": before_bytes, "after_bytes": after_bytes }),
        || format!("compacted from {} to {}", ByteSize(before_bytes), ByteSize(after_bytes)),
    );
    Ok(())
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// What the messages lack, if anything.
fn damage(Contents { losses, .. }: &Contents) -> Option<String> {
    let bodies = losses.iter().filter(|loss| matches!(loss, Loss::Message { .. })).count();
    let lacks = [("the body", bodies), ("a failure's text", losses.len() - bodies)];
    let lacks = lacks.into_iter().filter(|&(_, count)| count > 0);
    let lacks =
        lacks.map(|(what, count)| format!("{what} of {}", counted(count as u64, "message")));
    lacks.reduce(|first, second| format!("{first} and {second}"))
}

fn report(out: &mut Output, verdict: &str, contents: &Contents) {
    out.print(|| to_json(contents), || format!("{verdict} {}", describe(contents)));
}

pub fn to_json(contents: &Contents) -> Value {
    let (Contents { queues, messages, bytes, .. }, last_commit) = (contents, last_commit(contents));
    json!({ "queues": queues, "messages": messages, "bytes": bytes, "last_commit": last_commit })
}

pub fn describe(contents: &Contents) -> String {
    let (queues, messages) =
        (counted(contents.queues, "queue"), counted(contents.messages, "message"));
    let as_of = last_commit(contents).map(|time| format!(", as of {time}")).unwrap_or_default();
    format!("{queues} with {messages} ({}){as_of}", ByteSize(contents.bytes))
}

fn last_commit(contents: &Contents) -> Option<String> {
    let time = SystemTime::UNIX_EPOCH + contents.last_commit?;
    Some(humantime::format_rfc3339_seconds(time).to_string())
}
