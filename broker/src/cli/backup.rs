//! `leaseq backup`: streams a running broker's snapshot to a file, checking it on the way.
//!
//! A file gets its name only once it is whole and durable, so a failure leaves an older one alone.

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail};
use bytesize::ByteSize;
use leaseq_client::Backup;
use serde_json::json;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;

use super::{
    Context, Usage,
    offline::on_a_copy,
    output::{note, printable},
    progress,
};
use crate::{
    daemon::{self, Signals},
    offline::{self, Progress, Records},
};

/// Save a snapshot of a running broker to a file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq backup queues.backup
  leaseq backup - | zstd > queues.backup.zst
  leaseq backup queues.backup --from-data-dir /var/lib/leaseq")]
pub struct Args {
    /// The file to write or replace, or - for standard output
    file: PathBuf,
    /// Read this stopped broker's folder instead, through a copy in $TMPDIR
    #[arg(long, value_name = "DIR")]
    from_data_dir: Option<PathBuf>,
}

pub async fn run(Args { file: path, from_data_dir }: Args, context: &mut Context) -> Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    let mut signals = Signals::listen()?;
    let mut sink = Sink::open(&path).with_context(cannot_write)?;
    if sink.is_terminal {
        bail!(Usage("a backup is binary; name a file, or pipe it to a program"));
    }
    let transfer = async {
        match from_data_dir {
            Some(folder) => copy_folder(folder, &mut sink, &path).await,
            None => copy(context.connect().await?.backup().await?, &mut sink, &path).await,
        }
    };
    let bytes = tokio::select! {
        bytes = transfer => bytes?,
        () = signals.stop() => bail!("interrupted; no backup was made"),
    };
    let is_file = sink.draft.is_some();
    sink.finish().await.with_context(cannot_write)?;
    // Anything else may be standard output, by whatever name.
    if is_file {
        let name = path.to_string_lossy();
        context.out.print(
            || json!({ "file": name, "bytes": bytes }),
            || format!("backed up {} to {}", ByteSize(bytes), printable(&*name)),
        );
    }
    Ok(())
}

async fn copy(mut backup: Backup, sink: &mut Sink, path: &Path) -> Result<u64> {
    let (mut records, mut show, mut bytes) = (Records::default(), progress::show(), 0);
    let mut has_damage = false;
    while let Some(chunk) = backup.chunk().await? {
        records.push(&chunk);
        while let Some(record) = records.pop()? {
            has_damage |= offline::is_of_lost_blobs(&record);
        }
        let written = sink.file.write_all(&chunk).await;
        written.with_context(|| format!("cannot write {}", path.display()))?;
        bytes += chunk.len() as u64;
        let (done_bytes, total_bytes) = (backup.done_bytes(), backup.total_bytes());
        show(Progress { stage: "backing up", done_bytes, total_bytes });
    }
    records.finish()?;
    has_damage.then(warn_of_damage);
    Ok(bytes)
}

async fn copy_folder(folder: PathBuf, sink: &mut Sink, path: &Path) -> Result<u64> {
    daemon::prepare_offline();
    let (mut writer, _scratch) =
        on_a_copy(move |copy| Ok(offline::back_up(&folder, copy, progress::show())?)).await?;
    let mut bytes = 0;
    while !writer.is_finished() {
        let chunk = writer.next_chunk()?;
        let written = sink.file.write_all(&chunk).await;
        written.with_context(|| format!("cannot write {}", path.display()))?;
        bytes += chunk.len() as u64;
    }
    (!writer.snapshot().lost().is_empty()).then(warn_of_damage);
    Ok(bytes)
}

fn warn_of_damage() {
    note("some stored messages are damaged, so the backup lacks their bodies or failures");
}

struct Sink {
    /// Written off the runtime's thread, so that a slow disk or reader stops no heartbeat.
    file: tokio::fs::File,
    is_terminal: bool,
    /// For a plain file: where it is being written, and the name that it is to get.
    draft: Option<(TempPath, PathBuf)>,
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let (file, draft) = if path == "-" {
            (io::stdout().as_fd().try_clone_to_owned()?.into(), None)
        } else if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
            // A pipe or a device must not be replaced.
            (File::options().write(true).open(path)?, None)
        } else {
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            // Only its owner can read it, as it holds users' messages.
            let draft = tempfile::Builder::new()
                .prefix(".leaseq-backup-")
                .tempfile_in(path.parent().unwrap_or(&path));
            let (file, draft) = draft.map_err(|error| error.kind())?.into_parts();
            (file, Some((draft, path)))
        };
        Ok(Self { is_terminal: file.is_terminal(), file: file.into(), draft })
    }

    async fn finish(mut self) -> io::Result<()> {
        self.file.flush().await?;
        if self.file.metadata().await?.is_file() {
            self.file.sync_all().await?;
        }
        let Some((draft, path)) = self.draft else { return Ok(()) };
        draft.persist(&path)?;
        File::open(path.parent().unwrap_or(&path))?.sync_all()
    }
}
