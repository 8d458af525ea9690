//! Whatever can be read of a store that may lack any of its values.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Error,
    manifest::Manifests,
    packs::{self, PackInfo},
    sealed::Sealed,
    values::{Digest, Keyspace, Serial, Values},
};
use crate::core::{BlobId, Restore};

pub struct Remains(Values);

/// A checkpoint's parts, or some of them.
pub struct Parts {
    pub restore: Restore,
    /// The last commit that they reflect, if their manifest is there and none of them is missing.
    pub whole_at: Option<u64>,
}

impl Remains {
    /// Of the store in the folder `store`, whose newest checkpoint has at least commit `saved`.
    pub fn read(store: &Path, saved: u64) -> Result<Self, Error> {
        Ok(Self(Values(Arc::new(Sealed::with_open_volume(store, saved)?))))
    }

    /// The parts that the newest manifest names. If that is lost, or is older than commit `saved`,
    /// they are the newest version of each part that is there.
    pub fn parts(&self, saved: u64) -> Result<Parts, Error> {
        let manifests = Manifests::read(self.0.clone())?;
        let manifest = manifests.newest().map(|it| &it.1).filter(|it| it.index >= saved);
        let (serials, mut whole_at) = match manifest {
            Some(manifest) => (Vec::from_iter(&manifest.parts), Some(manifest.index)),
            // The journal still has its first commit, so it needs no checkpoint.
            None if saved == 0 => (Vec::new(), Some(0)),
            None => {
                let mut serials = self.0.serials(Keyspace::Parts)?;
                // Sealed volumes still have the parts that were gone by the last manifest that is left.
                if let Some((newest, manifest)) = manifests.newest().map(|it| &**it) {
                    serials.retain(|serial| serial > newest || manifest.parts.contains(*serial));
                }
                (serials, None)
            }
        };
        let (mut restore, mut seen) = (Restore::default(), BTreeSet::new());
        for serial in serials.into_iter().rev() {
            let value = self.0.read(Keyspace::Parts, serial)?.unwrap_or_default();
            let is_readable = postcard::take_from_bytes(&value)
                .is_ok_and(|(key, bytes)| !seen.insert(key) || restore.add(key, bytes).is_ok());
            whole_at.take_if(|_| !is_readable);
        }
        Ok(Parts { restore, whole_at })
    }

    /// Finds the pack of each blob that is `wanted`, and takes those that it finds out of the set.
    pub fn locate(&self, wanted: &mut BTreeSet<BlobId>) -> Result<Located<'_>, Error> {
        let mut packs = BTreeMap::new();
        for serial in self.0.serials(Keyspace::Packs)?.into_iter().rev() {
            let found = self.pack(serial)?.into_keys().filter(|id| wanted.remove(id));
            packs.extend(found.map(|id| (id, serial)));
        }
        Ok(Located { remains: self, packs, open: BTreeMap::new() })
    }

    /// Empty if it cannot be read. If its line in the catalog is lost, sled's checksum vouches for it.
    fn pack(&self, serial: Serial) -> Result<BTreeMap<BlobId, Bytes>, Error> {
        let line = self.0.read(Keyspace::Catalog, serial)?;
        let info = line.and_then(|line| postcard::from_bytes::<PackInfo>(&line).ok());
        let value = self.0.read(Keyspace::Packs, serial)?;
        let value = value.filter(|value| info.is_none_or(|info| info.digest == Digest::of(value)));
        let blobs = value.as_ref().and_then(packs::unpack).unwrap_or_default();
        Ok(blobs.into_iter().map(|(blob, bytes)| (blob.id, bytes)).collect())
    }
}

/// Reads blobs that [`Remains::locate`] has found, best in order of id.
pub struct Located<'a> {
    remains: &'a Remains,
    packs: BTreeMap<BlobId, Serial>,
    open: BTreeMap<BlobId, Bytes>,
}

impl Located<'_> {
    pub fn take(&mut self, id: BlobId) -> Result<Option<Bytes>, Error> {
        let Some(serial) = self.packs.remove(&id) else { return Ok(None) };
        if !self.open.contains_key(&id) {
            self.open = self.remains.pack(serial)?;
        }
        self.open.remove(&id).map(Some).ok_or_else(|| Error::no_pack_has(id))
    }
}
