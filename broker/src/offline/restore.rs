//! Making a new data folder from a backup.

use std::{io::Read, path::Path, sync::Arc};

use super::{BackupReader, Contents, Error, Progress, verify};
use crate::{
    core::Secret,
    engine::{Engine, wall_ms},
    journal::{self, LocalJournal},
    store::{self, Folder, Import, Sled},
};

/// The folder gets the backup's format. Says what the backup held.
/// After an error, nothing of it is left in `path`.
pub fn restore(
    backup: impl Read,
    path: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<Contents, Error> {
    let backup = BackupReader::open(backup)?;
    Folder::restore(path, backup.format(), |folder| {
        fill(folder, backup, &mut progress).map_err(|error| match error {
            Error::Store(store::Error::Damaged(what)) => Error::Damaged(what),
            error => error,
        })
    })
}

fn fill(
    folder: &Folder,
    mut backup: BackupReader<impl Read>,
    progress: &mut impl FnMut(Progress),
) -> Result<Contents, Error> {
    let total_bytes = backup.total_bytes();
    folder.check_room(total_bytes.saturating_add(journal::BYTES as u64))?;
    let journal = Box::new(LocalJournal::open(&folder.journal())?);
    let sled = Arc::new(Sled::open(folder, &folder.store())?);
    let mut import = Import::new(sled.clone(), 0)?;
    while let Some(piece) = backup.next_piece()? {
        import.add(piece)?;
        progress(Progress { stage: "restoring", done_bytes: backup.read_bytes(), total_bytes });
    }
    if import.finish()? > backup.format() {
        return Err(Error::Damaged("its data has a later format than it names".into()));
    }

    let (mut engine, mut store) = Engine::recover(journal, sled)?;
    let contents = verify(&mut engine, &mut store, progress)?;
    // The commit keeps the backup's time, so the first start counts all since then as downtime.
    let then = engine.last_commit().ok_or_else(|| Error::Damaged("it holds no state".into()))?;
    engine.run_alone(&mut store, then, |txn| txn.begin_epoch(Secret(rand::random()), wall_ms()))?;
    engine.save_all(&mut store)?;
    Ok(contents)
}
