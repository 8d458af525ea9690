//! What a temporary broker has in place of sled: a map in memory.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use parking_lot::RwLock;

use super::{Error, Kv};

/// [`Medium::Memory`](super::Medium::Memory) keeps it bounded.
#[derive(Default)]
pub struct MemoryKv(RwLock<BTreeMap<Vec<u8>, Bytes>>);

impl Kv for MemoryKv {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        Ok(self.0.read().get(key).cloned())
    }

    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, Error> {
        let range = range.start.to_vec()..range.end.to_vec();
        Ok(self.0.read().range(range).map(|(key, _)| key.clone()).collect())
    }

    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        self.0.write().insert(key.to_vec(), Bytes::copy_from_slice(value));
        Ok(())
    }

    fn remove(&self, key: &[u8]) -> Result<(), Error> {
        self.0.write().remove(key);
        Ok(())
    }

    fn flush(&self) -> Result<(), Error> {
        Ok(())
    }
}
