//! The data folder: its lock, its format version and the names of its files.
//!
//! They are made in the order `format`, `journal`, `store`, so one that is missing while a later
//! one is there has been lost, and is not made again.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{Error, failed};

/// The version of everything in the folder.
const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "leaseq data format ";

/// A data folder that this process alone has open.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Locks a folder, making it if need be. One of a newer format is refused untouched.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // It will hold users' messages and the secret behind receipts.
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        made.map_err(failed("make the data folder", path))?;
        let lock = File::open(path).map_err(failed("open the data folder", path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.to_owned()),
            TryLockError::Error(error) => failed("lock the data folder", path)(error),
        })?;
        let folder = Self { path: path.to_owned(), _lock: lock };

        if folder.format().exists() {
            folder.check_format()?;
        }
        let files = [folder.format(), folder.journal(), folder.store()];
        if let Some([lost, _]) = files.array_windows().find(|[a, b]| !a.exists() && b.exists()) {
            return Err(Error::Damaged(format!("{} is missing", lost.display())));
        }
        if !folder.format().exists() {
            folder.write_format().map_err(failed("write", folder.format()))?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn store(&self) -> PathBuf {
        self.path.join("store")
    }

    /// The file in which sled keeps every value.
    pub(super) fn store_file(&self) -> PathBuf {
        self.store().join("db")
    }

    fn format(&self) -> PathBuf {
        self.path.join("format")
    }

    fn check_format(&self) -> Result<(), Error> {
        let text = fs::read_to_string(self.format()).map_err(failed("read", self.format()))?;
        match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|number| number.parse().ok()) {
            Some(FORMAT) => Ok(()),
            Some(found) if found > FORMAT => {
                Err(Error::NewerFormat { path: self.path.clone(), found, known: FORMAT })
            }
            _ => Err(Error::Damaged(format!("{} names no format", self.format().display()))),
        }
    }

    fn write_format(&self) -> std::io::Result<()> {
        let draft = self.format().with_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT_PREFIX}{FORMAT}")?;
        file.sync_all()?;
        fs::rename(draft, self.format())?;
        File::open(&self.path)?.sync_all()
    }
}
