//! Reading a data folder that may have lost any of its files.

use std::path::{Path, PathBuf};

use super::{Error, Folder};
use crate::core::Format;

impl Folder {
    /// Like [`Self::existing`], but accepts damage. Without a readable `format` it has the newest.
    pub fn damaged(path: &Path) -> Result<Self, Error> {
        let folder = Self::lock(path)?;
        match folder.check_usable() {
            Err(Error::Damaged(_)) if folder.read_format().is_err() => {
                *folder.format.lock() = Format::NEWEST;
            }
            Err(Error::Damaged(_)) => {}
            checked => checked?,
        }
        if !folder.store().exists() && !folder.old_store().exists() {
            return Err(Error::NoData(path.to_owned()));
        }
        Ok(folder)
    }

    /// The store that a broker would use if its journal began after commit `saved`.
    pub fn store_in_force(&self, saved: u64) -> PathBuf {
        let stores = [self.received().join(saved.to_string()), self.store()];
        stores.into_iter().find(|store| store.exists()).unwrap_or_else(|| self.old_store())
    }
}
