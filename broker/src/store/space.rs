//! Keeps sled from ever meeting a full disk, which it cannot recover from while the disk is full.
//!
//! Room for all that the journal can hold, and for draining after that, is set aside past the end
//! of sled's own file, where no other process can take it. Sends are refused while that room
//! cannot be kept up.

use std::{fs::File, os::unix::fs::MetadataExt, path::PathBuf};

use rustix::fs::FallocateFlags;

use super::{Error, Folder, db::file_bytes_for, failed};

/// What sled may need beyond what it uses: a journal's worth of sends that were already confirmed,
/// and as much again for draining, since it frees a segment only after it has written a few more.
const HEADROOM: u64 = 128 << 20;
/// Always set aside past the end of the file. Opening the store frees it, so that sled has room for
/// the snapshot file that it writes on opening.
const BALLAST: u64 = 16 << 20;
/// Never set aside. With under half of this free, the disk is full whatever room the store has.
const LEFT_FREE: u64 = 4 << 20;

pub struct Space {
    file: File,
    path: PathBuf,
}

/// The disk as it is now.
#[derive(Clone, Copy)]
pub struct Reading {
    pub is_full: bool,
    pub free_bytes: u64,
}

impl Space {
    pub fn open(folder: &Folder) -> Result<Self, Error> {
        let path = folder.store_file();
        let file = File::options().write(true).open(&path).map_err(failed("open", &path))?;
        Ok(Self { file, path })
    }

    /// Tops up the room set aside, as far as there is space for that.
    pub fn secure(&self, live_bytes: u64) -> Result<Reading, Error> {
        let file = self.file.metadata().map_err(failed("measure", &self.path))?;
        let disk = rustix::fs::fstatvfs(&self.file).map_err(failed("measure", &self.path))?;
        let free_bytes = disk.f_bavail * disk.f_frsize;
        let allocated = file.blocks() * 512;
        let needed = file.len().min(file_bytes_for(live_bytes)) + HEADROOM;
        let is_full = free_bytes < needed.saturating_sub(allocated) + LEFT_FREE / 2;
        let to_be_had = allocated + free_bytes.saturating_sub(LEFT_FREE);
        let set_aside = needed.max(file.len() + BALLAST).min(to_be_had);
        if set_aside > allocated {
            // A file system that cannot set space aside still gets the check above.
            _ = rustix::fs::fallocate(&self.file, FallocateFlags::KEEP_SIZE, 0, set_aside);
        }
        Ok(Reading { is_full, free_bytes })
    }
}
