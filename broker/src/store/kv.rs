//! The little that the store asks of its database.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use super::{Damage, Error};
use crate::core::DiskLevel;

/// Ordered keys. After a crash, all writes up to some point since the last flush are there, and
/// none after it. A key that was removed may be there again, until the next [`Kv::reclaim`].
pub trait Kv: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error>;
    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, Error>;
    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error>;
    fn remove(&self, key: &[u8]) -> Result<(), Error>;
    fn flush(&self) -> Result<(), Error>;

    /// Whether [`Self::get_range`] can read this key's value.
    fn can_get_range(&self, _key: &[u8]) -> bool {
        false
    }

    /// Some of a value's bytes, which no checksum has guarded.
    fn get_range(&self, _key: &[u8], _range: Range<usize>) -> Result<Option<Bytes>, Error> {
        Ok(None)
    }

    /// Keeps the space that it takes in proportion to the values that are needed. Call it only
    /// between checkpoints.
    fn reclaim(&self, _needs: &Needs<'_>, _room: Room) -> Result<Reclaimed, Error> {
        Ok(Reclaimed::default())
    }

    /// The record of its damage, if it keeps one.
    fn damage(&self) -> Arc<Damage> {
        Arc::default()
    }
}

/// The values of the last checkpoint, and of the older ones that are still read.
pub struct Needs<'a> {
    pub has_key: &'a dyn Fn(&[u8]) -> bool,
    pub bytes: u64,
    pub values: u64,
}

/// What the disk has room for.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub level: DiskLevel,
    /// Whether a new volume may begin.
    pub may_seal: bool,
    /// The most that may be copied so as to delete a volume.
    pub copy_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Reclaimed {
    /// Of the needed values that are in sealed volumes.
    pub sealed_bytes: u64,
    /// Whether another call may give more space back.
    pub has_more: bool,
}
