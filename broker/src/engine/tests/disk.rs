//! A journal and a key-value store in memory, which lose what a real disk may when the power goes.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;
use rand::Rng;

use crate::{
    core::Commit,
    journal::{self, Index, Journal},
    store::{self, Kv},
};

const BLOCK: usize = 4096;

#[derive(Clone)]
pub struct Disk(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    journal_bytes: usize,
    first: Index,
    commits: VecDeque<Vec<u8>>,
    /// The write that the power cut, which may have landed all the same.
    torn_commit: Option<Vec<u8>>,
    values: BTreeMap<Vec<u8>, Bytes>,
    /// What each write since the last flush replaced.
    unflushed: Vec<(Vec<u8>, Option<Bytes>)>,
    /// How many more writes succeed.
    fuse: Option<u32>,
}

impl Contents {
    fn write(&mut self) -> io::Result<()> {
        match &mut self.fuse {
            Some(0) => return Err(io::Error::other("the power is off")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn set(&mut self, key: &[u8], value: Option<Bytes>) -> Option<Bytes> {
        match value {
            Some(value) => self.values.insert(key.to_vec(), value),
            None => self.values.remove(key),
        }
    }

    fn used(&self) -> usize {
        self.commits.iter().map(|commit| commit.len().next_multiple_of(BLOCK)).sum()
    }
}

impl Disk {
    pub fn new(journal_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Contents { journal_bytes, first: 1, ..Contents::default() })))
    }

    /// Every write fails, from the one after so many.
    pub fn fail_after(&self, writes: u32) {
        self.0.lock().fuse = Some(writes);
    }

    pub fn power_on(&self) {
        self.0.lock().fuse = None;
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().fuse == Some(0)
    }

    /// Loses some or all of what was not durable, and works again.
    pub fn power_cycle(&self, rng: &mut impl Rng) {
        let mut disk = self.0.lock();
        disk.fuse = None;
        let landed = disk.torn_commit.take().filter(|_| rng.random());
        disk.commits.extend(landed);
        let mut unflushed = std::mem::take(&mut disk.unflushed);
        let kept = rng.random_range(0..=unflushed.len());
        for (key, before) in unflushed.drain(kept..).rev() {
            disk.set(&key, before);
        }
    }

    /// The bytes of all that the store has.
    pub fn stored_bytes(&self) -> usize {
        self.0.lock().values.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub fn commits_made(&self) -> Index {
        self.indexes().end - 1
    }

    fn put(&self, key: &[u8], value: Option<Bytes>) -> Result<(), store::Error> {
        let mut disk = self.0.lock();
        disk.write().map_err(store_error)?;
        let (is_insert, before) = (value.is_some(), disk.set(key, value));
        assert!(!(is_insert && before.is_some()), "a stored value was overwritten");
        disk.unflushed.push((key.to_vec(), before));
        Ok(())
    }
}

fn store_error(cause: io::Error) -> store::Error {
    store::Error::Io { doing: "write", path: "memory".into(), cause }
}

fn journal_error(cause: io::Error) -> journal::Error {
    journal::Error::Io { doing: "write", path: "memory".into(), cause }
}

impl Journal for Disk {
    fn indexes(&self) -> Range<Index> {
        let disk = self.0.lock();
        disk.first..disk.first + disk.commits.len() as u64
    }

    fn used(&self) -> usize {
        self.0.lock().used()
    }

    fn room(&self) -> usize {
        let disk = self.0.lock();
        disk.journal_bytes.checked_sub(disk.used()).expect("the journal was overrun")
    }

    fn append(&mut self, commit: &Commit) -> Result<Index, journal::Error> {
        let (index, mut disk) = (self.indexes().end, self.0.lock());
        let encoded = commit.to_bytes();
        if let Err(error) = disk.write() {
            disk.torn_commit = Some(encoded);
            return Err(journal_error(error));
        }
        disk.commits.push_back(encoded);
        Ok(index)
    }

    fn read(&self, index: Index) -> Result<Option<Commit>, journal::Error> {
        let disk = self.0.lock();
        Ok(Some(Commit::from_bytes(&disk.commits[(index - disk.first) as usize]).unwrap()))
    }

    fn forget_through(&mut self, index: Index) -> Result<(), journal::Error> {
        let mut disk = self.0.lock();
        disk.write().map_err(journal_error)?;
        while disk.first <= index {
            disk.commits.pop_front();
            disk.first += 1;
        }
        Ok(())
    }
}

impl Kv for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, store::Error> {
        Ok(self.0.lock().values.get(key).cloned())
    }

    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, store::Error> {
        let disk = self.0.lock();
        let values = disk.values.range(range.start.to_vec()..range.end.to_vec());
        Ok(values.map(|(key, _)| key.clone()).collect())
    }

    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), store::Error> {
        assert!(value.len() <= 64 << 10, "sled would put this value in a file that it never syncs");
        self.put(key, Some(Bytes::copy_from_slice(value)))
    }

    fn remove(&self, key: &[u8]) -> Result<(), store::Error> {
        self.put(key, None)
    }

    fn flush(&self) -> Result<(), store::Error> {
        let mut disk = self.0.lock();
        disk.write().map_err(store_error)?;
        disk.unflushed.clear();
        Ok(())
    }
}
