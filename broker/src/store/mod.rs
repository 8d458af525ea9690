//! The data folder, and the checkpoints and blobs that sled keeps in it.
//!
//! sled holds state, never history. Every value is written once under a serial number of its own
//! and never changed. A checkpoint writes its new values, then a manifest that names all that it
//! needs, then deletes what only the last one needed. sled keeps writes in order over a crash, so
//! the newest whole manifest always has its values, and recovery tidies up around it.

mod blobs;
mod checkpoint;
mod db;
mod folder;
mod packs;
mod space;
mod sync_fix;
mod values;

use std::{io, path::PathBuf};

pub use blobs::{Blobs, Unsaved};
pub use checkpoint::{Checkpoint, Recovered, Store};
pub use db::{Kv, Sled};
pub use folder::Folder;
pub use space::Space;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {doing} {path}: {source}")]
    Io { doing: &'static str, path: PathBuf, source: io::Error },
    #[error("the store failed: {0}")]
    Sled(#[from] sled::Error),
    #[error("the data folder is damaged: {0}; restore it from a backup")]
    Damaged(String),
    #[error(
        "the data folder {0} is in use by another leaseq process; stop that one, or choose \
         another with --data-dir"
    )]
    InUse(PathBuf),
    #[error(
        "the data folder {path} has format {found}, and this leaseq reads up to {known}; \
         it was left untouched, so run a newer leaseq"
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("this build of leaseq would lose data in a power cut: sled's flush does not sync")]
    SyncNotFixed,
}

fn failed<E: Into<io::Error>>(
    doing: &'static str,
    path: impl Into<PathBuf>,
) -> impl FnOnce(E) -> Error {
    move |source| Error::Io { doing, path: path.into(), source: source.into() }
}
