//! Verifying a data folder. Opening sled rewrites its files, and erases what follows damage, so
//! this works on a copy.

use std::path::Path;

use super::{Contents, Error, Progress, verify};
use crate::{engine::Engine, store::Folder};

/// Recovers a copy of `path` in `scratch` as a broker would, and then reads all that it holds.
pub fn check(
    path: &Path,
    scratch: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<Contents, Error> {
    let original = Folder::existing(path)?;
    let copy = original.copy_to(scratch, |done_bytes, total_bytes| {
        progress(Progress { stage: "copying", done_bytes, total_bytes });
    })?;
    let (mut engine, mut store) = Engine::open(&copy)?;
    verify(&mut engine, &mut store, &mut progress)
}
