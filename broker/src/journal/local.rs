//! The journal of a single broker: a ring with an entry for each commit.

use std::{ops::Range, path::Path};

use super::{BYTES, Error, Index, Journal, ring::Ring};
use crate::core::Commit;

pub struct LocalJournal(Ring);

impl LocalJournal {
    /// Opens the journal at `path`, first making an empty one if there is none.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            Ring::create(path, BYTES)?;
        }
        Ring::open(path).map(Self)
    }
}

impl Journal for LocalJournal {
    fn indexes(&self) -> Range<Index> {
        self.0.indexes()
    }

    fn used(&self) -> usize {
        self.0.used()
    }

    fn room(&self) -> usize {
        self.0.room()
    }

    fn append(&mut self, commit: &Commit) -> Result<Index, Error> {
        self.0.append(|out| commit.encode_into(out))
    }

    fn read(&self, index: Index) -> Result<Option<Commit>, Error> {
        self.0.read(index, Commit::from_bytes).map(Some)
    }

    fn forget_through(&mut self, index: Index) -> Result<(), Error> {
        self.0.forget_through(index)
    }
}
