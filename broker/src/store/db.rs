//! The little that the store asks of sled, and how sled must be opened to be safe.

use std::{fs, fs::File, io, ops::Range, path::Path};

use bytes::Bytes;
use rustix::fs::Advice;

use super::{Error, Folder, failed, sync_fix};

/// sled writes a leaf of over a quarter of this to a file of its own, which it never syncs. A leaf
/// has at most 17 values, so values of 64 KiB stay well clear. Fixed when the store is made.
const SEGMENT_BYTES: usize = 8 << 20;
/// Small, since `Blobs` has a cache of its own.
const CACHE_BYTES: u64 = 8 << 20;

/// Ordered keys. After a crash, all writes up to some point since the last flush are there, and
/// none after it.
pub trait Kv: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error>;
    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, Error>;
    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error>;
    fn remove(&self, key: &[u8]) -> Result<(), Error>;
    fn flush(&self) -> Result<(), Error>;
}

pub struct Sled(sled::Db);

impl Sled {
    /// Opens the database at `path`, within `folder`.
    pub fn open(folder: &Folder, path: &Path) -> Result<Self, Error> {
        prepare(path).map_err(failed("prepare", path))?;
        let config = sled::Config::new()
            .path(path)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            // Its background flusher would only log a failed sync.
            .flush_every_ms(None);
        let db = Self(config.open()?);

        let before = sync_fix::calls();
        db.insert(b"", b"probe")?;
        db.remove(b"")?;
        db.flush()?;
        if sync_fix::calls() == before {
            return Err(Error::SyncNotFixed);
        }
        // sled syncs neither its folder nor its configuration file.
        let sync_all = || Ok::<_, io::Error>(rustix::fs::syncfs(File::open(folder.path())?)?);
        sync_all().map_err(failed("sync", folder.path()))?;
        Ok(db)
    }

    /// sled evicts from its cache only once per 64 accesses to a shard, so large values that are
    /// used once pile up by the hundred megabytes. An access per KiB keeps the pile to 16 MiB.
    fn make_evictable(&self, key: &[u8], bytes: usize) -> Result<(), Error> {
        (0..bytes / 1024).try_for_each(|_| self.0.contains_key(key).map(drop))?;
        Ok(())
    }
}

fn prepare(store: &Path) -> io::Result<()> {
    fs::create_dir_all(store)?;
    let is_new = fs::metadata(store.join("db")).map_or(true, |file| file.len() == 0);
    for entry in fs::read_dir(store)? {
        let path = entry?.path();
        // A crash while opening leaves a half-made snapshot or configuration, and sled would then
        // refuse to open.
        let half_made = path.extension().is_some_and(|extension| extension == "generating");
        if half_made || (is_new && path.ends_with("conf")) {
            fs::remove_file(path)?;
        }
    }
    if !is_new {
        let file = File::options().write(true).open(store.join("db"))?;
        // Gives back the space set aside past the end, as opening needs some on a full disk.
        file.set_len(file.metadata()?.len())?;
        // After a failed sync the page cache can hold pages that the disk never got.
        file.sync_all()?;
        rustix::fs::fadvise(&file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

impl Kv for Sled {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        let Some(value) = self.0.get(key)? else { return Ok(None) };
        self.make_evictable(key, value.len())?;
        Ok(Some(Bytes::from_owner(value)))
    }

    fn keys(&self, range: Range<&[u8]>) -> Result<Vec<Vec<u8>>, Error> {
        self.0.range(range).keys().map(|key| Ok(key?.to_vec())).collect()
    }

    fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        self.0.insert(key, value)?;
        self.make_evictable(key, value.len())
    }

    fn remove(&self, key: &[u8]) -> Result<(), Error> {
        self.0.remove(key)?;
        Ok(())
    }

    fn flush(&self) -> Result<(), Error> {
        self.0.flush()?;
        if sync_fix::has_failed() {
            return Err(sled::Error::Io(io::Error::other("a sync of its file failed")).into());
        }
        Ok(())
    }
}
