//! `leaseq restore`, `check` and `compact`, which work on files and need no broker.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context as _, Result, bail};
use bytesize::ByteSize;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::{
    Context,
    output::{Output, counted},
    progress, values,
};
use crate::{
    daemon::{self, Signals},
    offline::{self, Compacted, Contents},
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

It works on a copy in $TMPDIR, which needs as much room as the data.")]
pub struct CheckArgs {
    /// The data folder
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR", required_unless_present = "backup")]
    #[arg(value_parser = values::path())]
    data_dir: Option<PathBuf>,
    /// Check this backup instead, or - for standard input
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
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
    Ok(())
}

pub async fn check(args: CheckArgs, context: &mut Context) -> Result<()> {
    daemon::prepare_offline();
    let mut signals = Signals::listen()?;
    let check = on_a_copy(move |copy| match (args.backup, args.data_dir) {
        (Some(backup), _) => Ok(offline::restore(open(&backup)?, copy, progress::show())?),
        (_, folder) => Ok(offline::check(&folder.unwrap_or_default(), copy, progress::show())?),
    });
    let (contents, _) = tokio::select! {
        checked = check => checked?,
        () = signals.stop() => bail!("interrupted"),
    };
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

fn report(out: &mut Output, verdict: &str, contents: &Contents) {
    let &Contents { queues, messages, bytes, last_commit, .. } = contents;
    let time =
        |since| humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string();
    let last_commit = last_commit.map(time);
    let as_of = last_commit.as_ref().map(|time| format!(", as of {time}")).unwrap_or_default();
    out.print(
        || json!({ "queues": queues, "messages": messages, "bytes": bytes, "last_commit": last_commit }),
        || {
            let (messages, queues) = (counted(messages, "message"), counted(queues, "queue"));
            format!("{verdict} {queues} with {messages} ({}){as_of}", ByteSize(bytes))
        },
    );
}
