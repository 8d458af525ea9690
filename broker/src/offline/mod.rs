//! Work on a data folder that no broker has open, and the backup file.
//!
//! Each operation holds the folder's lock throughout, and may be killed at any point: a check
//! writes only to its copy, a compaction swaps in a store that is whole, and a restore or a salvage
//! marks its new folder until it is done.

mod backup;
mod compact;
mod copy;
mod restore;
mod salvage;

use std::{io, time::Duration};

pub use backup::{BackupReader, BackupWriter, Records, is_of_lost_blobs};
pub use compact::{Compacted, compact};
pub use copy::{back_up, check};
pub use restore::restore;
use roaring::RoaringTreemap;
pub use salvage::{Salvaged, salvage};

pub use crate::core::Loss;
use crate::{
    core::{Format, MessageState, Now},
    engine::{self, Engine},
    journal,
    store::{self, Store},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Journal(#[from] journal::Error),
    #[error("cannot read the backup: {0}")]
    Unreadable(io::Error),
    #[error("this is not a leaseq backup, or its start is damaged; if it is compressed, unpack it")]
    NotABackup,
    #[error("the backup is damaged: {0}; use another copy")]
    Damaged(String),
    #[error("the backup has format {0}, and this leaseq reads up to {known}; run a newer leaseq", known = Format::NEWEST)]
    NewerFormat(u32),
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Journal(error) => error.into(),
            engine::Error::Store(error) => error.into(),
        }
    }
}

/// How far one stage of an operation has come.
#[derive(Clone, Copy)]
pub struct Progress {
    pub stage: &'static str,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// What a data folder holds.
#[derive(Debug, Default)]
pub struct Contents {
    pub queues: u64,
    pub messages: u64,
    pub leased: u64,
    /// Of bodies and headers.
    pub bytes: u64,
    /// The wall time of the last commit since 1970, unless there never was one.
    pub last_commit: Option<Duration>,
    /// The bodies and the texts of failures that are damaged.
    pub losses: Vec<Loss>,
}

/// Reads every stored byte that a message needs, and counts the messages.
fn verify(
    engine: &mut Engine,
    store: &mut Store,
    progress: &mut impl FnMut(Progress),
) -> Result<Contents, Error> {
    engine.save_all(store)?;
    let lost = verify_store(store, progress)?;
    let Some(now @ Now { wall_ms, .. }) = engine.last_commit() else {
        return Ok(Contents::default());
    };
    let (mut queues, mut losses) = (Vec::new(), Vec::new());
    engine.run_alone(store, now, |txn| {
        queues = txn.queue_infos();
        if !lost.is_empty() {
            losses = txn.losses(|id| lost.contains(id.0));
        }
    })?;
    Ok(Contents {
        queues: queues.len() as u64,
        messages: queues.iter().flat_map(|queue| queue.depth).sum(),
        leased: queues.iter().map(|queue| queue.depth[MessageState::Leased as usize]).sum(),
        bytes: queues.iter().map(|queue| queue.bytes).sum(),
        last_commit: Some(Duration::from_millis(wall_ms)),
        losses,
    })
}

/// Gives the ids of the damaged blobs.
fn verify_store(
    store: &Store,
    progress: &mut impl FnMut(Progress),
) -> Result<RoaringTreemap, store::Error> {
    let snapshot = store.snapshot().expect("a checkpoint has been saved");
    let total_bytes = snapshot.total_bytes();
    snapshot.verify(|done_bytes| progress(Progress { stage: "verifying", done_bytes, total_bytes }))
}
