//! The files of a store's volumes.
//!
//! ```text
//! db        the open volume, which counts as number 0
//! db.N      a sealed one
//! index.N   where each value is in db.N, which saves a scan of that file
//! ```

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use quick_cache::sync::Cache;

use crate::store::{
    Error, failed,
    sled_log::{Extent, Intact},
    sled_record::Key,
    sync_folder,
    values::encode,
};

pub type Number = u32;
pub type Index = Vec<(Key, Extent)>;

pub const OPEN: Number = 0;
/// How many files are kept open for reading.
const OPEN_FILES: usize = 16;

pub struct Files {
    folder: PathBuf,
    open: Cache<Number, Arc<File>>,
}

impl Files {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), open: Cache::new(OPEN_FILES) }
    }

    pub fn db(&self, volume: Number) -> PathBuf {
        self.folder.join(if volume == OPEN { "db".into() } else { format!("db.{volume}") })
    }

    fn index(&self, volume: Number) -> PathBuf {
        self.folder.join(format!("index.{volume}"))
    }

    /// Those of the sealed volumes, oldest first.
    pub fn numbers(&self) -> Result<Vec<Number>, Error> {
        if !self.folder.exists() {
            return Ok(Vec::new());
        }
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(failed("read", &self.folder))? {
            let name = entry.map_err(failed("read", &self.folder))?.file_name();
            numbers.extend(
                name.to_str().and_then(|it| it.strip_prefix("db.")?.parse::<Number>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn size(&self, volume: Number) -> Result<u64, Error> {
        Ok(fs::metadata(self.db(volume)).map_err(failed("measure", self.db(volume)))?.len())
    }

    /// A sealed volume whose index is lost or damaged is scanned.
    pub fn read_index(&self, volume: Number) -> Result<Index, Error> {
        let saved = fs::read(self.index(volume)).ok().and_then(|bytes| {
            let (checksum, index) = bytes.split_first_chunk()?;
            (*checksum == crc32fast::hash(index).to_be_bytes()).then_some(())?;
            postcard::from_bytes(index).ok()
        });
        match saved {
            Some(index) => Ok(index),
            None => Ok(Intact::read(&self.db(volume), u64::MAX)?.extents().collect()),
        }
    }

    /// Makes the open volume, which sled has closed, a sealed one.
    pub fn seal(&self, volume: Number, index: &Index) -> Result<(), Error> {
        let write_index = || {
            let (mut file, index) = (File::create(self.index(volume))?, encode(index));
            file.write_all(&crc32fast::hash(&index).to_be_bytes())?;
            file.write_all(&index)?;
            file.sync_all()
        };
        write_index().map_err(failed("write", self.index(volume)))?;
        sync_folder(&self.folder)?;
        fs::rename(self.db(OPEN), self.db(volume)).map_err(failed("rename", self.db(OPEN)))?;
        sync_folder(&self.folder)
    }

    pub fn delete(&self, volume: Number) -> Result<(), Error> {
        self.open.remove(&volume);
        // In this order, a crash leaves no index without its volume.
        for path in [self.index(volume), self.db(volume)].iter().filter(|it| it.exists()) {
            fs::remove_file(path).map_err(failed("remove", path))?;
        }
        sync_folder(&self.folder)
    }

    /// Gives the store in the folder `other` the same sealed volumes, which takes no space.
    pub fn link_into(&self, other: &Path) -> Result<(), Error> {
        let to = Self::new(other);
        for volume in self.numbers()? {
            let names = [(self.db(volume), to.db(volume)), (self.index(volume), to.index(volume))];
            for (from, to) in names.iter().filter(|(from, _)| from.exists()) {
                fs::hard_link(from, to).map_err(failed("link", from))?;
            }
        }
        sync_folder(other)
    }

    /// `None` if the file has been cut short or lost.
    pub fn read(&self, volume: Number, offset: u64, length: usize) -> Result<Option<Bytes>, Error> {
        let mut bytes = vec![0; length];
        let file =
            self.open.get_or_insert_with(&volume, || File::open(self.db(volume)).map(Arc::new));
        match file.and_then(|file| file.read_exact_at(&mut bytes, offset)) {
            Ok(()) => Ok(Some(bytes.into())),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(failed("read", self.db(volume))(error)),
        }
    }
}
