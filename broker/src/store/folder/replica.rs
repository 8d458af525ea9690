//! What only a cluster node keeps in its data folder.
//!
//! ```text
//! replica          its copy of the shared journal, in place of `journal`
//! received/draft   a store that the leader is sending
//! received/INDEX   one that is whole, and counts only if `replica` begins after that commit
//! ```
//!
//! A single broker becomes a node at the moment that its `journal` is removed. Until then a
//! `replica` beside it counts for nothing.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Error, Folder, failed};
use crate::store::sync_folder;

impl Folder {
    pub fn replica(&self) -> PathBuf {
        self.path.join("replica")
    }

    /// Whether it is a cluster node's.
    pub fn is_replica(&self) -> bool {
        self.replica().exists() && !self.journal().exists()
    }

    /// Makes it a cluster node's. The store must have all that the journal has.
    pub fn become_replica(&self) -> Result<(), Error> {
        self.remove(&[self.journal()])
    }

    /// Has `make` write a durable store of commit `index` at the path that it is given. Any draft
    /// from before must have been discarded.
    pub fn receive_store(
        &self,
        index: u64,
        make: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (received, draft) = (self.received(), self.received().join("draft"));
        fs::create_dir_all(&received).map_err(failed("make", &received))?;
        make(&draft).inspect_err(|_| _ = fs::remove_dir_all(&draft))?;
        if !self.has_received(index) {
            fs::rename(&draft, self.received_at(index)).map_err(failed("rename", &draft))?;
        }
        sync_folder(&received)?;
        self.sync()
    }

    pub fn discard_received_except(&self, index: u64) -> Result<(), Error> {
        let Ok(stores) = fs::read_dir(self.received()) else { return Ok(()) };
        let stores = stores.flatten().map(|it| it.path());
        self.remove(&Vec::from_iter(stores.filter(|it| *it != self.received_at(index))))
    }

    pub fn has_received(&self, index: u64) -> bool {
        self.received_at(index).exists()
    }

    /// Puts the received store of commit `index`, if there is one, in place of the closed store.
    pub fn adopt_received(&self, index: u64) -> Result<(), Error> {
        if !self.has_received(index) {
            return Ok(());
        }
        *self.last_reading.lock() = None;
        if self.store().exists() {
            self.rename(&self.store(), &self.old_store())?;
        }
        self.rename(&self.received_at(index), &self.store())?;
        self.settle_store()
    }

    pub(super) fn received(&self) -> PathBuf {
        self.path.join("received")
    }

    fn received_at(&self, index: u64) -> PathBuf {
        self.received().join(index.to_string())
    }
}
