//! What damage has cost a store, and putting back what can be had from elsewhere.
//!
//! Parts, the catalog and the manifest are also in memory, so a running store writes them again.
//! A pack that cannot be read is *lost*. It stays in the catalog until its last blob is freed, or
//! until another node has supplied its blobs.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use bytes::Bytes;
use metrics::{counter, gauge};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    Blobs, Error, Store,
    cache::Pack,
    packs::PackInfo,
    values::{Digest, Keyspace, Serial, encode},
};
use crate::core::{Blob, BlobId};

/// Another node gets no more than this, and one more blob, in one answer.
const COPIES_BYTES: usize = 24 << 20;

/// What is known of one database's damage. It outlasts the engines that use that database.
#[derive(Default)]
pub struct Damage {
    repairs: AtomicU64,
    /// How many repairs there had been when the store was last inspected.
    inspected: AtomicU64,
    has_lost_parts: AtomicBool,
    /// The first id of each pack that was found lost, even if it has gone since.
    lost_packs: Mutex<BTreeMap<Serial, BlobId>>,
}

/// What one node has of a blob.
#[derive(Clone, Serialize, Deserialize)]
pub enum BlobCopy {
    Sound(Blob, Bytes),
    Lost,
    /// It has freed the blob, has yet to get it, or did not say.
    Unknown,
}

impl Damage {
    /// How many times a repair has begun.
    pub fn repairs(&self) -> u64 {
        self.repairs.load(SeqCst)
    }

    /// Whether the next checkpoint must write every part.
    pub fn has_lost_parts(&self) -> bool {
        self.has_lost_parts.load(SeqCst)
    }

    /// Like [`Self::has_lost_parts`], for the engine that is making that checkpoint.
    pub fn take_lost_parts(&self) -> bool {
        self.has_lost_parts.swap(false, SeqCst)
    }

    pub(super) fn note_repair(&self, what: &str) {
        tracing::error!(what, "the store is damaged; keeping its good records");
        counter!("leaseq_store_repairs_total").increment(1);
        self.repairs.fetch_add(1, SeqCst);
    }

    pub(super) fn is_lost(&self, pack: Serial) -> bool {
        self.lost_packs.lock().contains_key(&pack)
    }
}

impl PackInfo {
    /// Stands for a pack that the store never had, since it was lost before the import.
    pub(super) fn lost(first: BlobId, last: BlobId) -> Self {
        Self { first, last, weight: 0, digest: Digest::default() }
    }

    pub(super) fn was_imported_lost(&self) -> bool {
        self.digest == Digest::default()
    }
}

impl Blobs {
    /// What a blob of a lost pack reads as. No payload or failure is empty.
    pub const LOST: Bytes = Bytes::new();

    pub fn damage(&self) -> &Damage {
        &self.damage
    }

    /// The ids of each lost pack that is still needed, in order.
    pub fn lost(&self) -> Vec<RangeInclusive<BlobId>> {
        let (lost, catalog) = (self.damage.lost_packs.lock(), self.catalog.read());
        let needed = lost.iter().filter_map(|(serial, first)| {
            let (_, info) = catalog.0.get(first).filter(|(now, _)| now == serial)?;
            Some(info.first..=info.last)
        });
        let mut needed = Vec::from_iter(needed);
        needed.sort_unstable_by_key(|ids| *ids.start());
        needed
    }

    /// What this node has of each blob. This blocks.
    pub fn copies(&self, ids: &[BlobId]) -> Result<Vec<BlobCopy>, Error> {
        let (mut copies, mut bytes) = (Vec::new(), 0);
        for &id in ids {
            let copy = if bytes < COPIES_BYTES { self.copy(id)? } else { BlobCopy::Unknown };
            if let BlobCopy::Sound(_, blob) = &copy {
                bytes += blob.len();
            }
            copies.push(copy);
        }
        Ok(copies)
    }

    fn copy(&self, id: BlobId) -> Result<BlobCopy, Error> {
        Ok(match self.read_sized(id)? {
            None => BlobCopy::Unknown,
            Some((_, bytes)) if bytes == Self::LOST => BlobCopy::Lost,
            Some((blob, bytes)) => BlobCopy::Sound(blob, bytes),
        })
    }

    /// Notes that a pack could not be read, unless a checkpoint has just removed it.
    pub(super) fn note_lost(&self, serial: Serial, info: &PackInfo) {
        let is_needed = self.catalog.read().find(info.first).is_some_and(|(now, _)| now == serial);
        if is_needed && self.damage.lost_packs.lock().insert(serial, info.first).is_none() {
            let [first, last] = [info.first, info.last].map(|id| format!("{:016x}", id.0));
            tracing::error!(first, last, "the stored bytes of some messages are damaged");
            self.report_lost();
        }
    }

    pub(super) fn report_lost(&self) {
        gauge!("leaseq_store_lost_packs").set(self.lost().len() as f64);
    }

    /// What a reader of this blob gets in place of its lost pack.
    pub(super) fn stand_in(id: BlobId) -> Pack {
        Pack::from([(Blob { id, size: 0 }, Self::LOST)])
    }
}

impl Store {
    /// Finds out what a repair has cost, if there has been one since the last call.
    pub fn inspect_after_repair(&mut self) -> Result<(), Error> {
        let blobs = self.blobs().clone();
        let (damage, values) = (blobs.damage(), &blobs.values);
        let repairs = damage.repairs();
        if damage.inspected.swap(repairs, SeqCst) == repairs {
            return Ok(());
        }
        for &(serial, digest) in self.parts.values() {
            if values.read(Keyspace::Parts, serial)?.is_none_or(|it| Digest::of(&it) != digest) {
                damage.has_lost_parts.store(true, SeqCst);
            }
        }
        let packs = Vec::from_iter(blobs.catalog.read().0.values().copied());
        for (serial, info) in packs {
            blobs.load(serial, &info)?;
            values.write_if_missing(Keyspace::Catalog, serial, encode(&info))?;
        }
        if let Some((serial, manifest)) = self.manifests.newest().map(|it| &**it) {
            values.write_if_missing(Keyspace::Manifests, *serial, encode(manifest))?;
        }
        values.0.flush()
    }

    /// The blobs that a lost pack should have, as of the last checkpoint.
    pub fn needed_of(&self, lost: &RangeInclusive<BlobId>) -> Vec<BlobId> {
        self.liveness.alive_in(lost.clone()).collect()
    }

    /// Replaces a lost pack, if `copies` has all that it should have. The next checkpoint makes that
    /// durable. Says whether it did.
    pub fn refill(
        &mut self,
        lost: &RangeInclusive<BlobId>,
        copies: Vec<BlobCopy>,
    ) -> Result<bool, Error> {
        let sound = Vec::from_iter(copies.into_iter().filter_map(|copy| match copy {
            BlobCopy::Sound(blob, bytes) if self.liveness.is_alive(blob.id) => Some((blob, bytes)),
            _ => None,
        }));
        let is_complete = sound.iter().map(|(blob, _)| blob.id).eq(self.needed_of(lost));
        if !is_complete || !self.blobs().lost().contains(lost) {
            return Ok(false);
        }
        self.write_packs(&sound, &[*lost.start()])?;
        self.blobs().report_lost();
        Ok(true)
    }
}
