//! Giving all unused space back at once, by copying what is alive to a new store. A store in format 1
//! has no other way.

use std::{path::Path, sync::Arc};

use super::{Error, Progress, verify_store};
use crate::{
    engine::Engine,
    journal::replica::OfflineJournal,
    store::{self, Folder, Import, Repairing, Snapshot, Store, Volumes},
};

/// The disk space that the data folder took.
pub struct Compacted {
    pub before_bytes: u64,
    pub after_bytes: u64,
}

/// Changes nothing that a client can see: ids, receipts and leases all stay.
pub fn compact(path: &Path, mut progress: impl FnMut(Progress)) -> Result<Compacted, Error> {
    let folder = Arc::new(Folder::existing(path)?);
    folder.check_owner()?;
    let before_bytes = folder.disk_bytes()?;
    folder.prepare()?;
    // The old state is let go of here, so that it and the new are never in memory together.
    let store = open(&folder)?;
    let Some(snapshot) = store.snapshot() else {
        return Ok(Compacted { before_bytes, after_bytes: before_bytes });
    };
    // A repair replaces the store too, so any that is needed must come first.
    verify_store(&store, &mut progress)?;
    drop(store);
    folder.check_room(snapshot.total_bytes())?;
    folder.replace_store(|draft| copy(snapshot, Volumes::create(draft)?, &mut progress))?;
    Ok(Compacted { before_bytes, after_bytes: folder.disk_bytes()? })
}

/// A cluster node's journal is left to its cluster, which knows how much of it counts.
fn open(folder: &Arc<Folder>) -> Result<Store, Error> {
    if folder.is_replica() {
        let saved = OfflineJournal::open(&folder.replica())?.base();
        return Ok(Store::recover(Arc::new(Repairing::open(folder.clone(), saved)?))?.store);
    }
    let (mut engine, mut store) = Engine::open(folder)?;
    engine.save_all(&mut store)?;
    Ok(store)
}

fn copy(
    mut snapshot: Snapshot,
    to: Volumes,
    progress: &mut impl FnMut(Progress),
) -> Result<(), store::Error> {
    let (to, total_bytes) = (Arc::new(to), snapshot.total_bytes());
    let mut import = Import::new(to.clone(), snapshot.index())?;
    while let Some(piece) = snapshot.next() {
        import.add(piece?)?;
        progress(Progress { stage: "copying", done_bytes: snapshot.read_bytes(), total_bytes });
    }
    import.finish()?;
    verify_store(&Store::recover(to)?.store, progress).map(drop)
}
