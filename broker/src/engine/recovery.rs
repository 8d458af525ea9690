//! Starting from what is on disk: the last checkpoint, and then the journal.

use std::sync::Arc;

use super::{Engine, Error};
use crate::{
    journal::{Journal, LocalJournal},
    store::{self, Folder, Kv, Recovered, Sled, Store},
};

impl Engine {
    /// Recovers a data folder, first making the files of a new one.
    pub fn open(folder: &Folder) -> Result<(Self, Store), Error> {
        if !folder.journal().exists() {
            LocalJournal::create(&folder.journal(), Self::JOURNAL_BYTES)?;
        }
        let journal = LocalJournal::open(&folder.journal())?;
        Self::recover(Box::new(journal), Arc::new(Sled::open(folder, &folder.store())?))
    }

    /// An engine that knows all that was ever confirmed, and the store for its checkpoints.
    pub fn recover(mut journal: Box<dyn Journal>, kv: Arc<dyn Kv>) -> Result<(Self, Store), Error> {
        let Recovered { mut store, mut state, index } = Store::recover(kv)?;

        // sled takes damage for the end of its history and says nothing. The journal forgets a
        // commit only once a checkpoint has it, so a gap between the two gives that away.
        let commits = journal.indexes();
        if !(commits.start..=commits.end).contains(&(index + 1)) {
            let (first, last) = (commits.start, commits.end - 1);
            return Err(store::Error::Damaged(format!(
                "the store ends at commit {index}, and the journal has {first} to {last}"
            ))
            .into());
        }
        store.tidy()?;
        journal.forget_through(index)?;

        for index in journal.indexes() {
            state.replay(&journal.read(index)?);
            store.blobs().apply(state.take_blob_events());
        }
        Ok((Self::new(state, journal, store.blobs().clone()), store))
    }
}
