//! Making a new data folder from a backup.

use std::{io::Read, path::Path, sync::Arc};

use super::{BackupReader, Contents, Error, Progress, verify};
use crate::{
    core::Secret,
    engine::{Engine, wall_ms},
    journal::{self, LocalJournal},
    store::{self, Folder, Import, Volumes},
};

/// The folder gets the backup's format. Says what the backup held.
/// After an error, nothing of it is left in `path`.
pub fn restore(
    backup: impl Read,
    path: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<Contents, Error> {
    let mut backup = BackupReader::open(backup)?;
    let total_bytes = backup.total_bytes();
    Folder::restore(path, backup.format(), |folder| {
        let filled = fill(folder, total_bytes, &mut progress, |import, progress| {
            while let Some(piece) = backup.next_piece()? {
                import.add(piece)?;
                let done_bytes = backup.read_bytes();
                progress(Progress { stage: "restoring", done_bytes, total_bytes });
            }
            Ok(())
        });
        filled.map_err(|error| match error {
            Error::Store(store::Error::Damaged(what)) => Error::Damaged(what),
            error => error,
        })
    })
}

/// Gives a new folder the pieces that `feed` imports, and begins a new epoch there.
pub(super) fn fill<P: FnMut(Progress)>(
    folder: &Folder,
    total_bytes: u64,
    progress: &mut P,
    feed: impl FnOnce(&mut Import, &mut P) -> Result<(), Error>,
) -> Result<Contents, Error> {
    folder.check_room(total_bytes.saturating_add(journal::BYTES as u64))?;
    let journal = Box::new(LocalJournal::open(&folder.journal())?);
    let volumes = Arc::new(Volumes::create(&folder.store())?);
    let mut import = Import::new(volumes.clone(), 0)?;
    feed(&mut import, progress)?;
    if import.finish()? > folder.format() {
        return Err(Error::Damaged("its data has a later format than it names".into()));
    }

    let (mut engine, mut store) = Engine::recover(journal, volumes)?;
    let contents = verify(&mut engine, &mut store, progress)?;
    // The commit keeps the backup's time, so the first start counts all since then as downtime.
    let then = engine.last_commit().ok_or_else(|| Error::Damaged("it holds no state".into()))?;
    engine.run_alone(&mut store, then, |txn| txn.begin_epoch(Secret(rand::random()), wall_ms()))?;
    engine.save_all(&mut store)?;
    Ok(contents)
}
