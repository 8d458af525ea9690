//! Watching the disk. The checkpoint thread measures it, and before each step the engine's thread
//! adds what has been committed since.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::gauge;
use parking_lot::Mutex;

use super::Engine;
use crate::{
    core::DiskLevel,
    store::{self, Medium, Reading, Store},
};

pub struct DiskWatch {
    medium: Medium,
    reading: Mutex<Reading>,
    index_growth_bytes: AtomicU64,
}

impl DiskWatch {
    pub fn start(medium: Medium, engine: &Engine, store: &mut Store) -> Result<Self, store::Error> {
        let index_growth_bytes = engine.state.index_growth_bytes();
        let reading = medium.secure(store, index_growth_bytes)?;
        act_on(&reading, DiskLevel::Normal, store);
        Ok(Self { medium, reading: reading.into(), index_growth_bytes: index_growth_bytes.into() })
    }

    /// Called before each checkpoint.
    pub fn prepare_to_write(&self) -> Result<(), store::Error> {
        self.medium.prepare_to_write()
    }

    pub fn measure(&self, store: &mut Store) -> Result<(), store::Error> {
        let reading = self.medium.secure(store, self.index_growth_bytes.load(Relaxed))?;
        let before = std::mem::replace(&mut *self.reading.lock(), reading);
        act_on(&reading, before.level(0), store);
        Ok(())
    }

    /// Tells the engine how full the disk is, and learns how large its backlog is.
    pub fn inform(&self, engine: &mut Engine) {
        let mut reading = *self.reading.lock();
        reading.index_growth_bytes = engine.state.index_growth_bytes();
        self.index_growth_bytes.store(reading.index_growth_bytes, Relaxed);
        // For a moment after a checkpoint, the journal still has the commits that it saved.
        let is_saved = reading.checkpoint >= engine.journal.indexes().start;
        let level = reading.level(if is_saved { 0 } else { engine.journal.used() as u64 });
        engine.set_disk(engine.journal.fullest_disk(level));
    }
}

fn act_on(reading: &Reading, before: DiskLevel, store: &mut Store) {
    let (level, free_bytes) = (reading.level(0), reading.free_bytes);
    store.room = reading.room();
    gauge!("leaseq_disk_free_bytes").set(free_bytes as f64);
    gauge!("leaseq_storage_full").set(u8::from(level >= DiskLevel::Full));
    match level {
        _ if level == before => {}
        DiskLevel::Normal | DiskLevel::Low if before >= DiskLevel::Full => {
            tracing::info!(free_bytes, "the disk has room; taking sends again")
        }
        // With a retention this comes and goes all the time, and a metric counts what it costs.
        DiskLevel::Normal | DiskLevel::Low => {}
        DiskLevel::Full => tracing::warn!(free_bytes, "the disk is nearly full; refusing sends"),
        DiskLevel::Critical => {
            tracing::warn!(free_bytes, "the disk is full; refusing sends, and storing no failures");
        }
    }
}
