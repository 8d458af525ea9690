//! The journal: the commits that no checkpoint covers yet, in order.
//!
//! A commit is confirmed when, and only when, [`Journal::append`] has returned. After any error
//! the journal's contents are unknown, and the broker must stop and recover.

mod local;

use std::{io, ops::Range, path::PathBuf};

pub use local::LocalJournal;

use crate::core::Commit;

/// Commits are numbered from 1.
pub type Index = u64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {doing} the journal {path}: {cause}")]
    Io { doing: &'static str, path: PathBuf, cause: io::Error },
    #[error("the journal {path} is damaged: {what}; restore the data folder from a backup")]
    Damaged { path: PathBuf, what: String },
}

pub trait Journal: Send {
    /// The commits that it has.
    fn indexes(&self) -> Range<Index>;

    /// The bytes that they take.
    fn used(&self) -> usize;

    /// The bytes that are free. A commit fits if its weight does.
    fn room(&self) -> usize;

    /// Makes a commit durable.
    fn append(&mut self, commit: &Commit) -> Result<Index, Error>;

    fn read(&self, index: Index) -> Result<Commit, Error>;

    /// Frees the commits up to `index`, which a durable checkpoint now covers.
    fn forget_through(&mut self, index: Index) -> Result<(), Error>;
}
