//! Reading a data folder without changing it. Opening the store rewrites its files, and
//! rebuilds it if it is damaged, so this works on a copy.

use std::{path::Path, sync::Arc};

use super::{BackupWriter, Contents, Error, Progress, verify};
use crate::{
    engine::Engine,
    store::{Folder, Store},
};

/// Recovers a copy of `path` in `scratch` as a broker would, and then reads all that it holds.
pub fn check(
    path: &Path,
    scratch: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<Contents, Error> {
    let (mut engine, mut store) = open_copy(path, scratch, &mut progress)?;
    verify(&mut engine, &mut store, &mut progress)
}

/// A backup of all that `path` holds, read from a copy in `scratch`.
pub fn back_up(
    path: &Path,
    scratch: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<BackupWriter, Error> {
    let (mut engine, mut store) = open_copy(path, scratch, &mut progress)?;
    engine.save_all(&mut store)?;
    Ok(BackupWriter::new(store.snapshot().expect("a checkpoint was just saved")))
}

fn open_copy(
    path: &Path,
    scratch: &Path,
    progress: &mut impl FnMut(Progress),
) -> Result<(Engine, Store), Error> {
    let copy = Folder::existing(path)?.copy_to(scratch, |done_bytes, total_bytes| {
        progress(Progress { stage: "copying", done_bytes, total_bytes });
    })?;
    Ok(Engine::open(&Arc::new(copy))?)
}
