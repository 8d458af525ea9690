//! Immutable values of any size, laid over sled's keys.
//!
//! A key is a keyspace, a serial number and a chunk number. A value ends with its first chunk that
//! is not full, so one that a crash cut short reads as missing.

use std::{
    ops::{AddAssign, Range, SubAssign},
    sync::Arc,
};

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use super::{Error, Kv, sled_record::Key};

pub const CHUNK_BYTES: usize = 64 << 10;

/// sled reads and rewrites a leaf of about nine keys as a whole. Empty keys around a large chunk
/// give it a leaf to itself.
const FILLERS: u8 = 8;
const NEEDS_FILLERS: usize = 8 << 10;

pub type Serial = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keyspace {
    Manifests = 1,
    Parts = 2,
    /// Which blobs each pack has, under the pack's own serial number.
    Catalog = 3,
    Packs = 4,
}

impl Keyspace {
    pub const ALL: [Self; 4] = [Self::Manifests, Self::Parts, Self::Catalog, Self::Packs];
}

/// The size and the checksum of a value, or their sums over many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub bytes: u64,
    checksum: u32,
}

impl Digest {
    pub fn of(value: &[u8]) -> Self {
        Self { bytes: value.len() as u64, checksum: crc32fast::hash(value) }
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.wrapping_add(other.bytes);
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

impl SubAssign for Digest {
    fn sub_assign(&mut self, other: Self) {
        self.bytes = self.bytes.wrapping_sub(other.bytes);
        self.checksum = self.checksum.wrapping_sub(other.checksum);
    }
}

#[derive(Clone)]
pub struct Values(pub Arc<dyn Kv>);

fn key(keyspace: Keyspace, serial: Serial, chunk: u16, filler: u8) -> Key {
    let mut key = [keyspace as u8; 12];
    key[1..9].copy_from_slice(&serial.to_be_bytes());
    key[9..11].copy_from_slice(&chunk.to_be_bytes());
    key[11] = filler;
    key
}

/// Whether this is the key of the start of a value in that keyspace.
pub fn starts_value(key: &[u8], keyspace: Keyspace) -> bool {
    matches!(*key, [first, .., 0, 0, 0] if first == keyspace as u8)
}

/// Which value a key is part of.
pub fn value_of(key: &[u8]) -> Option<(Keyspace, Serial)> {
    let (&first, rest) = key.split_first()?;
    let keyspace = Keyspace::ALL.into_iter().find(|&it| it as u8 == first)?;
    Some((keyspace, Serial::from_be_bytes(*rest.first_chunk()?)))
}

pub fn is_filler(key: &Key) -> bool {
    key[11] != 0
}

/// About how much of sled's file it takes to write a chunk. One without fillers is written again
/// each time that its leaf is.
pub fn bytes_in_sled(length: u32) -> u64 {
    let length = u64::from(length);
    if length < NEEDS_FILLERS as u64 { 5 * (length + 32) } else { length + 1_024 }
}

pub fn write_chunks<'a>(
    kv: &dyn Kv,
    mut chunks: impl Iterator<Item = (Key, &'a [u8])> + Clone,
) -> Result<(), Error> {
    // Fillers go first, so that the leaves split while they are still small.
    for (mut key, _) in chunks.clone().filter(|(_, bytes)| bytes.len() >= NEEDS_FILLERS) {
        for filler in 1..=FILLERS {
            key[11] = filler;
            kv.insert(&key, &[])?;
        }
    }
    chunks.try_for_each(|(key, bytes)| kv.insert(&key, bytes))
}

fn chunks(value: &[u8]) -> impl Iterator<Item = (u16, &[u8])> + Clone {
    let end = value.len().is_multiple_of(CHUNK_BYTES).then_some(&[][..]);
    (0..).zip(value.chunks(CHUNK_BYTES).chain(end))
}

impl Values {
    pub fn write(&self, keyspace: Keyspace, values: &[(Serial, Vec<u8>)]) -> Result<(), Error> {
        let all = values.iter().flat_map(|(serial, value)| {
            chunks(value).map(move |(chunk, bytes)| (key(keyspace, *serial, chunk, 0), bytes))
        });
        write_chunks(&*self.0, all)
    }

    pub fn can_read_range(&self, keyspace: Keyspace, serial: Serial) -> bool {
        self.0.can_get_range(&key(keyspace, serial, 0, 0))
    }

    /// See [`Kv::get_range`]. The range is within the value's first chunk.
    pub fn read_range(
        &self,
        keyspace: Keyspace,
        serial: Serial,
        range: Range<usize>,
    ) -> Result<Option<Bytes>, Error> {
        self.0.get_range(&key(keyspace, serial, 0, 0), range)
    }

    pub fn read(&self, keyspace: Keyspace, serial: Serial) -> Result<Option<Bytes>, Error> {
        let mut whole = BytesMut::new();
        for chunk in 0..=u16::MAX {
            let Some(bytes) = self.0.get(&key(keyspace, serial, chunk, 0))? else { break };
            if chunk == 0 && bytes.len() < CHUNK_BYTES {
                return Ok(Some(bytes));
            }
            whole.extend_from_slice(&bytes);
            if bytes.len() < CHUNK_BYTES {
                return Ok(Some(whole.freeze()));
            }
        }
        Ok(None)
    }

    pub fn write_if_missing(
        &self,
        keyspace: Keyspace,
        serial: Serial,
        value: Vec<u8>,
    ) -> Result<(), Error> {
        match self.read(keyspace, serial)? {
            Some(_) => Ok(()),
            None => self.write(keyspace, &[(serial, value)]),
        }
    }

    /// A value that a manifest names.
    pub fn require(&self, keyspace: Keyspace, serial: Serial) -> Result<Bytes, Error> {
        self.read(keyspace, serial)?.ok_or_else(|| unreadable(keyspace, serial))
    }

    /// The serial numbers in a keyspace, whole or not. This reads every value in it.
    pub fn serials(&self, keyspace: Keyspace) -> Result<Vec<Serial>, Error> {
        let keys = self.keys(keyspace, 0..Serial::MAX)?;
        let mut serials: Vec<_> = keys.iter().filter_map(|key| Some(value_of(key)?.1)).collect();
        serials.dedup();
        Ok(serials)
    }

    pub fn remove(&self, keyspace: Keyspace, serials: Range<Serial>) -> Result<(), Error> {
        self.keys(keyspace, serials)?.iter().try_for_each(|key| self.0.remove(key))
    }

    fn keys(&self, keyspace: Keyspace, serials: Range<Serial>) -> Result<Vec<Vec<u8>>, Error> {
        self.0.keys(&key(keyspace, serials.start, 0, 0)[..]..&key(keyspace, serials.end, 0, 0)[..])
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("the store's own records can be encoded")
}

pub fn unreadable(keyspace: Keyspace, serial: Serial) -> Error {
    Error::Damaged(format!(
        "value {serial} among the store's {keyspace:?} is missing or unreadable"
    ))
}
