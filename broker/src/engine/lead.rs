//! Following a journal, leading it, and giving the lead up.

use std::time::Duration;

use super::{Engine, Error};
use crate::{
    core::{Now, Txn},
    journal::Index,
};

/// A node that has restarted knows the time only from the last commit, so an idle leader makes one
/// this often.
const STAMP_GAP: Duration = Duration::from_mins(1);

impl Engine {
    pub(super) fn is_shared(&self) -> bool {
        self.journal.is_shared()
    }

    /// The last commit that the state has.
    pub fn applied(&self) -> Index {
        self.applied
    }

    /// Replays the commits that the state lacks, and says whether there were any.
    pub(super) fn catch_up(&mut self) -> Result<bool, Error> {
        let mut replayed = false;
        for index in self.applied + 1..self.journal.indexes().end {
            if let Some(commit) = self.journal.read(index)? {
                self.state.replay(&commit);
                self.note_commit(index, &commit);
                replayed = true;
            }
        }
        Ok(replayed)
    }

    pub(super) fn may_lead(&mut self) -> Result<bool, Error> {
        Ok(self.journal.leads()?)
    }

    /// Fails once the lead is lost.
    pub(super) fn keep_lead(&mut self, now: Now) -> Result<(), Error> {
        self.journal.leads()?;
        if self.is_shared() && self.last_commit().is_some_and(|it| it.time + STAMP_GAP <= now.time)
        {
            self.stamp(now)?;
        }
        Ok(())
    }

    /// Records the time. If the journal is too full for that, the last commit is recent enough.
    pub(super) fn stamp(&mut self, now: Now) -> Result<(), Error> {
        self.run_if_room(now, |txn| txn.stamp()).map(drop)
    }

    /// Gives up the lead if it has it, and stands in no more elections.
    pub(super) fn resign(&mut self) {
        self.journal.resign();
    }

    /// Commits a small command between steps, or asks for a checkpoint to make room for it.
    pub(super) fn run_if_room(
        &mut self,
        now: Now,
        command: impl FnOnce(&mut Txn<'_>),
    ) -> Result<bool, Error> {
        if self.room().is_none() {
            self.out_of_room = true;
            return Ok(false);
        }
        let mut txn = self.state.begin(now);
        command(&mut txn);
        txn.finish().map_or(Ok(()), |commit| self.commit(&commit)).map(|()| true)
    }
}
