//! Files that are read at start, and again when they change or the broker gets SIGHUP.
//!
//! They are polled by content, which also follows the swapped links of a Kubernetes secret. A
//! change counts once two reads in a row agree, so a file that is being written is not taken for
//! whole. If the new content is bad, the old stays in force.

use std::{fs, io, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub struct File {
    path: PathBuf,
    bytes: Result<Vec<u8>, String>,
}

impl File {
    fn read(path: PathBuf) -> Self {
        Self { bytes: fs::read(&path).map_err(|error| error.to_string()), path }
    }

    /// Any error names the file.
    pub fn parse<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let bytes = self.bytes.as_deref().map_err(|why| anyhow::Error::msg(why.clone()));
        bytes.and_then(parse).with_context(|| self.path.display().to_string())
    }
}

/// Files that together make one `T`.
pub struct Watched<T> {
    what: &'static str,
    files: Vec<File>,
    parse: fn(&[File]) -> Result<T>,
}

impl<T: 'static> Watched<T> {
    pub fn load(
        what: &'static str,
        paths: impl IntoIterator<Item = PathBuf>,
        parse: fn(&[File]) -> Result<T>,
    ) -> Result<(T, Self)> {
        let files: Vec<_> = paths.into_iter().map(File::read).collect();
        let value = parse(&files).with_context(|| format!("cannot load the {what}"))?;
        Ok((value, Self { what, files, parse }))
    }

    /// Hands each new value to `apply`, from now on.
    pub fn follow(mut self, apply: impl Fn(T) + Send + 'static) -> io::Result<()> {
        let mut hangups = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            let mut seen = self.files.clone();
            loop {
                let asked = tokio::time::timeout(POLL, hangups.recv()).await.is_ok();
                let paths: Vec<_> = seen.iter().map(|file| file.path.clone()).collect();
                let read = move || paths.into_iter().map(File::read).collect::<Vec<_>>();
                let Ok(now) = tokio::task::spawn_blocking(read).await else { return };
                if asked || (now == seen && now != self.files) {
                    self.files.clone_from(&now);
                    match (self.parse)(&now).map(&apply) {
                        Ok(()) => tracing::info!("reloaded the {}", self.what),
                        Err(error) => {
                            let error = format!("{error:#}");
                            tracing::error!(error, "kept the old {}", self.what);
                        }
                    }
                }
                seen = now;
            }
        });
        Ok(())
    }
}
