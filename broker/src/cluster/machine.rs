//! Raft's state machine, which only keeps track: of how far the log is confirmed, of how far the
//! engine's store has come, and of the term and the members at each index in between.

use std::{collections::BTreeMap, io, sync::Arc};

use futures_util::{Stream, TryStreamExt};
use openraft::{
    EntryPayload, RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
};
use parking_lot::{Mutex, MutexGuard};

use super::{
    log::Log,
    types::{LogId, Meta, RaftEntry, Snapshot, StoredMembership, Twin, Types},
};
use crate::journal::{Index, replica::Position};

#[derive(Clone)]
pub struct Machine {
    log: Arc<Log>,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
pub struct Progress {
    /// The last entry that is known to be on a majority.
    pub confirmed: Index,
    /// The store has all up to here.
    pub checkpoint: Index,
    /// Counts the times that the store has been replaced by the leader's.
    pub store_serial: u64,
    /// How things stood at each entry that changed the term or the members.
    marks: BTreeMap<Index, Meta>,
    snapshot: Option<Meta>,
}

impl Machine {
    pub fn new(log: Arc<Log>) -> Self {
        let machine = Self { log, progress: Arc::default() };
        machine.restart_from_base();
        machine
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock()
    }

    /// The base has been set from outside, and comes with a store of its own.
    pub fn restart_from_base(&self) {
        let Some(base) = self.log.base() else { return };
        let (index, meta, mut progress) = (base.last.index, base.theirs(), self.progress());
        *progress = Progress {
            confirmed: index,
            checkpoint: index,
            store_serial: progress.store_serial + 1,
            marks: [(index, meta.clone())].into(),
            snapshot: Some(meta),
        };
    }
}

impl Progress {
    /// `None` unless that entry is confirmed, and not forgotten.
    pub fn at(&self, index: Index) -> Option<Meta> {
        let (_, mark) =
            self.marks.range(..=index).next_back().filter(|_| index <= self.confirmed)?;
        Some(Meta { last_log_id: Some(LogId { index, ..mark.last_log_id? }), ..mark.clone() })
    }

    /// The last entry that a snapshot can stand for.
    pub fn covered(&self) -> Index {
        self.checkpoint.min(self.confirmed)
    }

    pub fn forget_before(&mut self, index: Index) {
        if let Some((&needed, _)) = self.marks.range(..=index).next_back() {
            self.marks = self.marks.split_off(&needed);
        }
    }

    fn confirm(&mut self, RaftEntry { log_id, payload }: RaftEntry) {
        self.confirmed = log_id.index;
        let last = self.marks.last_key_value().map(|(_, mark)| mark);
        let last_membership = match payload {
            EntryPayload::Membership(members) => StoredMembership::new(Some(log_id), members),
            _ if last.and_then(|it| Some(it.last_log_id?.leader_id)) == Some(log_id.leader_id) => {
                return;
            }
            _ => last.map(|it| it.last_membership.clone()).unwrap_or_default(),
        };
        self.marks.insert(log_id.index, Meta { last_log_id: Some(log_id), last_membership });
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = ();
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let progress = self.progress();
        let meta = progress.at(progress.confirmed).unwrap_or_default();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.progress().confirm(entry);
            responder.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    /// The store has been received already. Moving the base is what makes it count.
    async fn install_snapshot(&mut self, meta: &Meta, (): ()) -> io::Result<()> {
        self.log.rebase(Position::of(meta.clone())).await?;
        self.restart_from_base();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.progress().snapshot.clone().map(|meta| Snapshot { meta, snapshot: () }))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = ();

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let mut progress = self.progress();
        progress.snapshot = progress.at(progress.covered());
        Ok(Snapshot { meta: progress.snapshot.clone().unwrap_or_default(), snapshot: () })
    }
}
