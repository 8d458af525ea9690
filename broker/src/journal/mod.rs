//! The journal: the commits that no checkpoint covers yet, in order.
//!
//! A commit is confirmed when, and only when, [`Journal::append`] has returned. After any error
//! the journal's contents are unknown, and the engine must end and be recovered.
//!
//! A single broker's journal is its own. A cluster's nodes share one, to which only their leader
//! appends; `replica` is a node's copy of it on disk, and `cluster` keeps the copies in step.

mod local;
pub mod replica;
mod ring;
mod temporary;

use std::{io, ops::Range, path::PathBuf};

pub use local::LocalJournal;
pub use ring::cut_at_damage;
pub use temporary::TemporaryJournal;

use crate::core::{Commit, DiskLevel, DiskStatus};

/// Commits are numbered from 1.
pub type Index = u64;

/// The room for commits that no checkpoint covers. It fits the largest request beside the room that
/// the engine keeps free.
pub const BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {doing} the journal {path}: {cause}")]
    Io { doing: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "the journal {path} is damaged: {what}; restore a backup, or run `leaseq check --salvage`"
    )]
    Damaged { path: PathBuf, what: String },
    /// The state in memory is not to be trusted, but nothing is wrong with the disk.
    #[error("{0}")]
    Superseded(&'static str),
}

pub trait Journal: Send {
    /// The commits that it has and will never take back.
    fn indexes(&self) -> Range<Index>;

    /// The bytes that they take.
    fn used(&self) -> usize;

    /// The bytes that are free. A commit fits if its weight does.
    fn room(&self) -> usize;

    /// Makes a commit durable.
    fn append(&mut self, commit: &Commit) -> Result<Index, Error>;

    /// `None` for an index that a cluster has used for its own business.
    fn read(&self, index: Index) -> Result<Option<Commit>, Error>;

    /// Frees the commits up to `index`, which a durable checkpoint now covers.
    fn forget_through(&mut self, index: Index) -> Result<(), Error>;

    /// Whether commits may come from elsewhere.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether its commits end with this process.
    fn is_temporary(&self) -> bool {
        false
    }

    /// Whether this broker may append, now that [`Self::indexes`] has every earlier commit. Once
    /// that is so it stays so, or this fails.
    fn leads(&mut self) -> Result<bool, Error> {
        Ok(true)
    }

    /// Fails unless nobody else had appended when this was called. An append shows that too.
    fn confirm(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// The fullest of the disks that must store its commits. This broker's is at `own`.
    fn fullest_disk(&self, own: DiskLevel) -> DiskStatus {
        DiskStatus { level: own, ..DiskStatus::default() }
    }

    /// The least memory limit among the nodes that share it.
    fn least_memory_limit(&self) -> Option<usize> {
        None
    }

    /// Lets somebody else lead.
    fn resign(&mut self) {}
}
