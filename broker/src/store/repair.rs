//! A store whose open volume is rebuilt from its good records whenever sled meets a bad one.
//!
//! sled cannot go on with a bad record. Its leaf can be neither read nor removed, a merge with that
//! leaf makes all of their parent's leaves unreadable, and opening drops the good records that
//! follow it. After a repair, all that is left of the damage is that some keys are missing.

#[cfg(test)]
mod tests;

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::RwLock;

use super::{
    Damage, Error, Folder, Kv, Volumes,
    db::Sled,
    kv::{Needs, Reclaimed, Room},
    sealed::Sealed,
    sled_log::{Intact, Log},
};

/// A repair reads the whole file, so one that failed is not tried again for every call.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub struct Repairing {
    current: RwLock<Current>,
    folder: Arc<Folder>,
    sealed: Arc<Sealed>,
}

struct Current {
    /// `None` after a repair that failed between closing the old store and opening the new.
    volumes: Option<Volumes>,
    /// How many repairs have been tried.
    attempts: u64,
    /// When the last repair failed and why, if it did.
    failure: Option<(Instant, String)>,
}

impl Repairing {
    /// Opens a folder's store, whose newest checkpoint has at least commit `saved`.
    pub fn open(folder: Arc<Folder>, saved: u64) -> Result<Self, Error> {
        let damage = Arc::new(Damage::default());
        let sealed = Arc::new(Sealed::open(&folder.store(), damage.clone())?);
        let volumes = match open_unless_damaged(&folder, &sealed, saved) {
            Err(Error::Damaged(what)) => {
                damage.note_repair(&what);
                rebuild(&folder, &sealed, saved, &mut None).map_err(|error| match error {
                    Error::NoRoom { .. } => Error::NotRepaired(error.to_string()),
                    other => other,
                })?
            }
            opened => opened?,
        };
        let current = RwLock::new(Current { volumes: Some(volumes), attempts: 0, failure: None });
        Ok(Self { current, folder, sealed })
    }

    /// Every call of [`Kv`] is safe to repeat, even if it has had its effect.
    fn with_volumes<T>(&self, call: impl Fn(&Volumes) -> Result<T, Error>) -> Result<T, Error> {
        let current = self.current.read();
        let what = match call(current.volumes()?) {
            Err(Error::Damaged(what)) => what,
            result => return result,
        };
        let attempts = current.attempts;
        drop(current);

        let mut current = self.current.write();
        let may_try = current.failure.as_ref().is_none_or(|(at, _)| at.elapsed() >= RETRY_AFTER);
        if current.attempts == attempts && may_try {
            self.damage().note_repair(&what);
            current.attempts += 1;
            let repaired = current.repair(&self.folder, &self.sealed);
            current.failure = repaired.err().map(|error| (Instant::now(), error.to_string()));
        }
        match &current.failure {
            Some((_, why)) => Err(Error::NotRepaired(why.clone())),
            None => call(current.volumes()?),
        }
    }
}

impl Current {
    fn volumes(&self) -> Result<&Volumes, Error> {
        let why = || self.failure.as_ref().map(|(_, why)| why.clone()).unwrap_or_default();
        self.volumes.as_ref().ok_or_else(|| Error::NotRepaired(why()))
    }

    fn repair(&mut self, folder: &Folder, sealed: &Arc<Sealed>) -> Result<(), Error> {
        // All that sled has is then in its file, so every gap there is damage.
        self.volumes()?.flush()?;
        self.volumes = Some(rebuild(folder, sealed, u64::MAX, &mut self.volumes)?);
        Ok(())
    }
}

fn open_unless_damaged(
    folder: &Folder,
    sealed: &Arc<Sealed>,
    saved: u64,
) -> Result<Volumes, Error> {
    if folder.store_file().exists() {
        let log = Log::open(&folder.store_file())?;
        if log.has_recent_gap()? && log.read_intact(saved)?.has_damage {
            return Err(Error::Damaged("a record in store/db fails its checksum".into()));
        }
    }
    Volumes::open(&folder.store(), sealed.clone())
}

/// `old` is closed only once the new store is whole.
fn rebuild(
    folder: &Folder,
    sealed: &Arc<Sealed>,
    saved: u64,
    old: &mut Option<Volumes>,
) -> Result<Volumes, Error> {
    let intact = Intact::read(&folder.store_file(), saved)?;
    let _room = folder.make_room_for_repair(intact.bytes())?;
    folder.replace_store(|draft| {
        intact.copy_to(&Sled::open(draft)?)?;
        sealed.link_into(draft)?;
        *old = None;
        Ok(())
    })?;
    tracing::warn!(bytes = intact.bytes(), "rebuilt the store");
    Volumes::open(&folder.store(), sealed.clone())
}

impl Kv for Repairing {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        self.with_volumes(|it| it.get(key))
    }

    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, Error> {
        self.with_volumes(|it| it.keys(range.clone()))
    }

    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        self.with_volumes(|it| it.insert(key, value))
    }

    fn remove(&self, key: &[u8]) -> Result<(), Error> {
        self.with_volumes(|it| it.remove(key))
    }

    fn flush(&self) -> Result<(), Error> {
        self.with_volumes(Volumes::flush)
    }

    fn can_get_range(&self, key: &[u8]) -> bool {
        self.sealed.can_get_range(key)
    }

    fn get_range(&self, key: &[u8], range: Range<usize>) -> Result<Option<Bytes>, Error> {
        self.with_volumes(|it| it.get_range(key, range.clone()))
    }

    fn reclaim(&self, needs: &Needs<'_>, room: Room) -> Result<Reclaimed, Error> {
        self.with_volumes(|it| it.reclaim(needs, room))
    }

    fn damage(&self) -> Arc<Damage> {
        self.sealed.damage()
    }
}
