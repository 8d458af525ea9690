//! Packs: runs of blobs stored as one value, since a sled key costs more than a small body does.
//!
//! Packs cover ranges of ids that do not overlap. One is deleted when its last blob is freed, and
//! rewritten with its neighbours when it has become mostly dead and stayed so.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::Peekable,
    ops::RangeInclusive,
};

use bytes::Bytes;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::values::{CHUNK_BYTES, Digest, Serial};
use crate::core::{Blob, BlobId};

/// The most that a blob takes in a pack beside its bytes.
const OVERHEAD: usize = 20;

/// A blob as a pack stores it.
#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    /// From the blob before.
    id: u64,
    size: u32,
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

/// A pack's line in the catalog.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PackInfo {
    pub first: BlobId,
    pub last: BlobId,
    /// Of all the blobs that it was written with.
    pub weight: u64,
    /// Of the value.
    pub digest: Digest,
}

fn weight(blob: Blob) -> u64 {
    u64::from(blob.size) + OVERHEAD as u64
}

/// Splits blobs, in order of id, into packs that each fit one chunk. A larger blob goes alone.
pub fn pack(mut blobs: &[(Blob, Bytes)]) -> impl Iterator<Item = (PackInfo, Vec<u8>)> {
    std::iter::from_fn(move || {
        let mut bytes = OVERHEAD;
        let fitting = blobs.iter().take_while(|(_, blob)| {
            bytes += OVERHEAD + blob.len();
            bytes < CHUNK_BYTES
        });
        let run = blobs.split_off(..fitting.count().max(1))?;

        let mut id = 0;
        let packed = run.iter().map(|(blob, bytes)| {
            let step = blob.id.0 - std::mem::replace(&mut id, blob.id.0);
            Packed { id: step, size: blob.size, bytes }
        });
        let value = Vec::with_capacity(run.iter().map(|(_, it)| 2 * OVERHEAD + it.len()).sum());
        let value = postcard::to_io(&packed.collect::<Vec<_>>(), value).ok()?;
        let info = PackInfo {
            first: run.first()?.0.id,
            last: run.last()?.0.id,
            weight: run.iter().map(|&(blob, _)| weight(blob)).sum(),
            digest: Digest::of(&value),
        };
        Some((info, value))
    })
}

pub fn unpack(value: &Bytes) -> Option<Vec<(Blob, Bytes)>> {
    let mut id = 0u64;
    let blobs = postcard::from_bytes::<Vec<Packed>>(value).ok()?.into_iter().map(|packed| {
        id = id.wrapping_add(packed.id);
        (Blob { id: BlobId(id), size: packed.size }, value.slice_ref(packed.bytes))
    });
    Some(blobs.collect())
}

impl PackInfo {
    /// Works out a pack's line from the pack.
    pub fn of(value: &Bytes) -> Option<Self> {
        let blobs = unpack(value)?;
        let (first, last) = (blobs.first()?.0.id, blobs.last()?.0.id);
        let weight = blobs.iter().map(|&(blob, _)| weight(blob)).sum();
        Some(Self { first, last, weight, digest: Digest::of(value) })
    }
}

/// Where each stored blob is, for readers.
#[derive(Default)]
pub struct Catalog(pub BTreeMap<BlobId, (Serial, PackInfo)>);

impl Catalog {
    pub fn find(&self, id: BlobId) -> Option<(Serial, PackInfo)> {
        self.0.range(..=id).next_back().map(|(_, &it)| it).filter(|(_, info)| id <= info.last)
    }
}

/// How much of each pack is alive. Packs are named by their first id.
#[derive(Default)]
pub struct Liveness {
    blobs: RoaringTreemap,
    weights: BTreeMap<BlobId, u64>,
    /// Packs that are under half alive.
    pub sparse: BTreeSet<BlobId>,
}

impl Liveness {
    pub fn blobs(&self) -> &RoaringTreemap {
        &self.blobs
    }

    pub fn is_alive(&self, id: BlobId) -> bool {
        self.blobs.contains(id.0)
    }

    pub fn alive_in(&self, ids: RangeInclusive<BlobId>) -> impl Iterator<Item = BlobId> {
        let mut alive = self.blobs.iter();
        alive.advance_to(ids.start().0);
        alive.map(BlobId).take_while(move |id| ids.contains(id))
    }

    pub fn weight(&self, pack: BlobId) -> u64 {
        self.weights.get(&pack).copied().unwrap_or(0)
    }

    /// Takes the next blobs for as long as they are in this pack.
    pub fn add(&mut self, pack: &PackInfo, blobs: &mut Peekable<impl Iterator<Item = Blob>>) {
        let alive = self.weights.entry(pack.first).or_default();
        while let Some(blob) = blobs.next_if(|blob| (pack.first..=pack.last).contains(&blob.id)) {
            self.blobs.insert(blob.id.0);
            *alive += weight(blob);
        }
    }

    pub fn free(&mut self, pack: BlobId, blob: Blob) {
        self.blobs.remove(blob.id.0);
        self.weights.entry(pack).and_modify(|alive| *alive -= weight(blob));
    }

    /// The set keeps 8 KiB for each stretch of ids that was once full, however few of them are
    /// left. A copy takes only what it needs.
    pub fn shrink_to_fit(&mut self) {
        self.blobs = self.blobs.clone();
    }

    pub fn review(&mut self, info: &PackInfo) {
        if self.weight(info.first) * 2 < info.weight {
            self.sparse.insert(info.first);
        }
    }

    pub fn forget(&mut self, pack: BlobId) {
        self.weights.remove(&pack);
        self.sparse.remove(&pack);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_that_stays_does_not_keep_the_memory_of_those_that_went() {
        let blobs = || (0..200_000).map(|id| Blob { id: BlobId(id), size: 1 });
        let (first, last) = (BlobId(0), BlobId(u64::MAX));
        let pack = PackInfo { first, last, weight: 0, digest: Digest::default() };
        let mut liveness = Liveness::default();
        liveness.add(&pack, &mut blobs().peekable());

        blobs().filter(|blob| blob.id.0 % 50_000 != 0).for_each(|blob| liveness.free(first, blob));
        liveness.shrink_to_fit();

        assert_eq!(Vec::from_iter(liveness.blobs()), [0, 50_000, 100_000, 150_000]);
        let taken = liveness.blobs().bitmaps().map(|(_, it)| it.statistics());
        let bytes: u64 = taken.map(|it| it.n_bytes_array_containers).sum();
        assert!((1..100).contains(&bytes), "{bytes} bytes");
    }
}
