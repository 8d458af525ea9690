//! The journal of a temporary broker. Nothing is ever recovered from it, so it keeps only the size
//! of each commit, by which the engine bounds its memory and times its checkpoints.

use std::{collections::VecDeque, ops::Range};

use super::{BYTES, Error, Index, Journal};
use crate::core::{Commit, DiskLevel, DiskStatus};

#[derive(Default)]
pub struct TemporaryJournal {
    forgotten: Index,
    sizes: VecDeque<usize>,
    used: usize,
}

impl Journal for TemporaryJournal {
    fn indexes(&self) -> Range<Index> {
        let first = self.forgotten + 1;
        first..first + self.sizes.len() as Index
    }

    fn used(&self) -> usize {
        self.used
    }

    fn room(&self) -> usize {
        BYTES - self.used
    }

    fn append(&mut self, commit: &Commit) -> Result<Index, Error> {
        let size = commit.to_bytes().len();
        self.sizes.push_back(size);
        self.used += size;
        Ok(self.indexes().end - 1)
    }

    fn read(&self, _: Index) -> Result<Option<Commit>, Error> {
        unreachable!("its only engine made every commit")
    }

    fn forget_through(&mut self, index: Index) -> Result<(), Error> {
        self.used -= self.sizes.drain(..(index - self.forgotten) as usize).sum::<usize>();
        self.forgotten = index;
        Ok(())
    }

    fn is_temporary(&self) -> bool {
        true
    }

    fn fullest_disk(&self, own: DiskLevel) -> DiskStatus {
        DiskStatus { level: own, node: None, is_memory: true }
    }
}
