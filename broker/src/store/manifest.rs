//! Manifests: which values make up a checkpoint, and when a value may go.
//!
//! A manifest is removed only after the values that it alone names, so a crash leaks nothing. One
//! that a snapshot is reading stays, with all that it names, until the snapshot is dropped.

use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{
    Error,
    values::{Digest, Keyspace, Serial, Values, encode, starts_value, unreadable, value_of},
};

/// Names every value of a checkpoint. It has the highest serial number of them all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub index: u64,
    pub parts: RoaringTreemap,
    pub packs: RoaringTreemap,
    /// The sum over its parts and packs. sled checks each record that it reads, but after damage
    /// it may skip some, and show an older value under the same key.
    pub digest: Digest,
}

impl Manifest {
    /// The manifest's index, if this key and value are the start of one.
    pub fn index_in(key: &[u8], value: &[u8]) -> Option<u64> {
        starts_value(key, Keyspace::Manifests).then(|| postcard::from_bytes(value).ok())?
    }
}

/// A manifest that has been written. A clone pins it.
pub type Pinned = Arc<(Serial, Manifest)>;

/// The whole manifests that sled has, oldest first.
pub struct Manifests {
    values: Values,
    all: Vec<Pinned>,
}

impl Manifests {
    pub fn read(values: Values) -> Result<Self, Error> {
        let mut all = Vec::new();
        for serial in values.serials(Keyspace::Manifests)? {
            if let Some(value) = values.read(Keyspace::Manifests, serial)? {
                let manifest = postcard::from_bytes(&value);
                let manifest = manifest.map_err(|_| unreadable(Keyspace::Manifests, serial))?;
                all.push(Arc::new((serial, manifest)));
            }
        }
        Ok(Self { values, all })
    }

    pub fn newest(&self) -> Option<&Pinned> {
        self.all.last()
    }

    /// Those that are kept beside the newest.
    pub fn older(&self) -> impl Iterator<Item = &Manifest> {
        self.all.iter().rev().skip(1).map(|pinned| &pinned.1)
    }

    /// Whether this is a key of one of them, or of a value that one of them names.
    pub fn need(&self, key: &[u8]) -> bool {
        let Some((keyspace, serial)) = value_of(key) else { return false };
        self.all.iter().any(|pinned| match keyspace {
            Keyspace::Manifests => pinned.0 == serial,
            Keyspace::Parts => pinned.1.parts.contains(serial),
            Keyspace::Catalog | Keyspace::Packs => pinned.1.packs.contains(serial),
        })
    }

    pub fn write(&mut self, serial: Serial, manifest: Manifest) -> Result<(), Error> {
        self.values.write(Keyspace::Manifests, &[(serial, encode(&manifest))])?;
        self.all.push(Arc::new((serial, manifest)));
        Ok(())
    }

    /// Removes each older manifest that nothing pins, and what only it names.
    pub fn prune(&mut self) -> Result<(), Error> {
        for at in (0..self.all.len().saturating_sub(1)).rev() {
            if Arc::strong_count(&self.all[at]) > 1 {
                continue;
            }
            let (serial, mut doomed) = Arc::unwrap_or_clone(self.all.remove(at));
            for kept in &self.all {
                doomed.parts -= &kept.1.parts;
                doomed.packs -= &kept.1.packs;
            }
            let Manifest { parts, packs, .. } = &doomed;
            let keyspaces =
                [(Keyspace::Parts, parts), (Keyspace::Packs, packs), (Keyspace::Catalog, packs)];
            for (keyspace, serials) in keyspaces {
                serials.iter().try_for_each(|it| self.values.remove(keyspace, it..it + 1))?;
            }
            self.values.remove(Keyspace::Manifests, serial..serial + 1)?;
        }
        Ok(())
    }
}
