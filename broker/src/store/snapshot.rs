//! A checkpoint as a stream of pieces, and a new store made from such a stream.
//!
//! Pieces say nothing of how sled holds them, and leave out the blobs that have been freed.

use std::{sync::Arc, vec};

use bytes::Bytes;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{
    Blobs, Checkpoint, Error, Kv, Store, Unsaved,
    manifest::Pinned,
    packs::PackInfo,
    values::{Digest, Keyspace, Serial, unreadable},
};
use crate::core::{Blob, BlobId, Format, Part, PartKey};

/// How much an import keeps in memory before it writes, and what each item counts for on top.
const IMPORT_BYTES: usize = 16 << 20;
const ITEM_BYTES: usize = 64;

/// Backups and nodes encode this with postcard in every format.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Part(PartKey, Bytes),
    /// In order of id, over all pieces.
    Blobs(Vec<(Blob, Bytes)>),
    /// In place of the damaged blobs with these ids. Format 1 has no such piece.
    Lost {
        first: BlobId,
        last: BlobId,
    },
}

/// One checkpoint, which stays in the store for as long as this lives. Reading it blocks.
pub struct Snapshot {
    pinned: Pinned,
    format: Format,
    blobs: Arc<Blobs>,
    parts: vec::IntoIter<(Serial, Digest)>,
    packs: vec::IntoIter<(Serial, PackInfo)>,
    alive: RoaringTreemap,
    lost: RoaringTreemap,
    read_bytes: u64,
}

impl Store {
    /// The last checkpoint, unless there never was one.
    pub fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot {
            pinned: self.manifests.newest()?.clone(),
            format: self.format,
            blobs: self.blobs().clone(),
            parts: Vec::from_iter(self.parts.values().copied()).into_iter(),
            packs: Vec::from_iter(self.blobs().catalog.read().0.values().copied()).into_iter(),
            alive: self.liveness.blobs().clone(),
            lost: RoaringTreemap::new(),
            read_bytes: 0,
        })
    }
}

impl Snapshot {
    /// The last commit that it reflects.
    pub fn index(&self) -> u64 {
        self.pinned.1.index
    }

    /// The format that a reader of its pieces must know.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What it takes in the store.
    pub fn total_bytes(&self) -> u64 {
        self.pinned.1.digest.bytes
    }

    /// How much of that has been read.
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes
    }

    /// The ids of the damaged blobs that it has passed.
    pub fn lost(&self) -> &RoaringTreemap {
        &self.lost
    }

    /// Reads it all, and gives the ids of the blobs that are damaged. Any other damage is an error.
    /// `progress` is told how many bytes have been read.
    pub fn verify(mut self, mut progress: impl FnMut(u64)) -> Result<RoaringTreemap, Error> {
        while self.read_piece().transpose()?.is_some() {
            progress(self.read_bytes);
        }
        Ok(self.lost)
    }

    fn read_piece(&mut self) -> Option<Result<Piece, Error>> {
        if let Some((serial, digest)) = self.parts.next() {
            return Some(self.read_part(serial, digest));
        }
        if let Some((serial, info)) = self.packs.next() {
            return Some(self.read_pack(serial, info));
        }
        let missing = std::mem::take(&mut self.alive).min()?;
        Some(Err(Error::no_pack_has(BlobId(missing))))
    }

    fn read_part(&mut self, serial: Serial, digest: Digest) -> Result<Piece, Error> {
        let value = self.blobs.values.require(Keyspace::Parts, serial)?;
        let part = postcard::take_from_bytes(&value).ok().filter(|_| Digest::of(&value) == digest);
        let (key, bytes) = part.ok_or_else(|| unreadable(Keyspace::Parts, serial))?;
        self.read_bytes += digest.bytes;
        Ok(Piece::Part(key, value.slice_ref(bytes)))
    }

    fn read_pack(&mut self, serial: Serial, info: PackInfo) -> Result<Piece, Error> {
        self.read_bytes += info.digest.bytes;
        let Some(pack) = self.blobs.load(serial, &info)? else {
            let PackInfo { first, last, .. } = info;
            let mut alive = self.alive.iter();
            alive.advance_to(first.0);
            self.lost.extend(alive.take_while(|&id| id <= last.0));
            self.alive -= &self.lost;
            return Ok(Piece::Lost { first, last });
        };
        let living = pack.iter().filter(|(blob, _)| self.alive.remove(blob.id.0)).cloned();
        Ok(Piece::Blobs(living.collect()))
    }
}

impl Iterator for Snapshot {
    type Item = Result<Piece, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.read_piece()? {
            Ok(Piece::Lost { .. }) if self.format == Format::V1 => Some(Err(Error::LostInFormat1)),
            piece => Some(piece),
        }
    }
}

/// Fills an empty store. What it has written means nothing until it has finished.
pub struct Import {
    store: Store,
    index: u64,
    parts: Vec<Part>,
    blobs: Vec<(Blob, Bytes)>,
    unsaved_bytes: usize,
    last_blob: Option<BlobId>,
}

impl Import {
    /// The new store will say that it reflects commit `index`.
    pub fn new(empty: Arc<dyn Kv>, index: u64) -> Result<Self, Error> {
        let mut store = Store::recover(empty)?.store;
        store.room.may_seal = true;
        let (parts, blobs) = Default::default();
        Ok(Self { store, index, parts, blobs, unsaved_bytes: 0, last_blob: None })
    }

    pub fn add(&mut self, piece: Piece) -> Result<(), Error> {
        match piece {
            Piece::Part(key, bytes) => {
                self.unsaved_bytes += ITEM_BYTES + bytes.len();
                self.parts.push(Part { key, bytes: Some(bytes.into()) });
            }
            Piece::Blobs(blobs) => {
                for (blob, bytes) in blobs {
                    self.check_order(blob.id, blob.id)?;
                    self.unsaved_bytes += ITEM_BYTES + bytes.len();
                    // Copied, so that it does not keep its whole pack in memory.
                    self.blobs.push((blob, Bytes::copy_from_slice(&bytes)));
                }
            }
            Piece::Lost { first, last } => {
                self.check_order(first, last)?;
                // So that no pack spans these ids.
                self.store.write_packs(&std::mem::take(&mut self.blobs), &[])?;
                self.store.write_lost_pack(first, last)?;
            }
        }
        if self.unsaved_bytes >= IMPORT_BYTES { self.save() } else { Ok(()) }
    }

    /// Gives the format of what it has imported.
    pub fn finish(mut self) -> Result<Format, Error> {
        self.save().map(|()| self.store.format)
    }

    fn check_order(&mut self, first: BlobId, last: BlobId) -> Result<(), Error> {
        if self.last_blob.replace(last) >= Some(first) || last < first {
            return Err(Error::Damaged(format!("message {:016x} is out of order", first.0)));
        }
        Ok(())
    }

    fn save(&mut self) -> Result<(), Error> {
        self.unsaved_bytes = 0;
        self.store.save(Checkpoint {
            index: self.index,
            parts: std::mem::take(&mut self.parts),
            blobs: Unsaved { created: std::mem::take(&mut self.blobs), ..Unsaved::default() },
            readers: Vec::new(),
        })
    }
}
