//! Starting from what is on disk: the last checkpoint, and then the journal.

use std::sync::Arc;

use super::{Engine, Error};
use crate::{
    journal::{Journal, LocalJournal, TemporaryJournal, replica::OfflineJournal},
    store::{self, Folder, Kv, MemoryKv, Recovered, Repairing, Store},
};

impl Engine {
    /// Recovers a data folder that no broker runs on. That of a cluster node must be a copy, since
    /// this takes in commits that the cluster may yet take back.
    pub fn open(folder: &Arc<Folder>) -> Result<(Self, Store), Error> {
        let journal: Box<dyn Journal> = if folder.is_replica() {
            let journal = OfflineJournal::open(&folder.replica())?;
            folder.adopt_received(journal.base())?;
            Box::new(journal)
        } else {
            Box::new(LocalJournal::open(&folder.journal())?)
        };
        let sled = Repairing::open(folder.clone(), journal.indexes().start - 1)?;
        Self::recover(journal, Arc::new(sled))
    }

    /// An empty engine that keeps everything in memory.
    pub fn temporary() -> Result<(Self, Store), Error> {
        Self::recover(Box::new(TemporaryJournal::default()), Arc::new(MemoryKv::default()))
    }

    /// An engine that knows all that the journal has confirmed, and the store for its checkpoints.
    pub fn recover(mut journal: Box<dyn Journal>, kv: Arc<dyn Kv>) -> Result<(Self, Store), Error> {
        let Recovered { mut store, state, index } = Store::recover(kv)?;

        // sled takes damage for the end of its history and says nothing. The journal forgets a
        // commit only once a checkpoint has it, so a gap between the two gives that away. A shared
        // journal may end before the store, until it has heard from the others.
        let commits = journal.indexes();
        if index + 1 < commits.start || (index >= commits.end && !journal.is_shared()) {
            let (first, last) = (commits.start, commits.end - 1);
            return Err(store::Error::Damaged(format!(
                "the store ends at commit {index}, and the journal has {first} to {last}"
            ))
            .into());
        }
        store.tidy()?;
        journal.forget_through(index)?;

        let mut engine = Self::new(state, index, journal, store.blobs().clone());
        engine.catch_up()?;
        Ok((engine, store))
    }
}
