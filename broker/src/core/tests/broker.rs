//! The state with a virtual clock and a store in memory, in place of the engine.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use bytes::Bytes;

use crate::core::*;

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn mins(count: u64) -> Duration {
    Duration::from_mins(count)
}

pub struct Broker {
    pub state: State,
    pub now: Now,
    pub blobs: HashMap<BlobId, (Blob, Bytes)>,
    pub parts: BTreeMap<PartKey, Vec<u8>>,
}

impl Broker {
    /// One that has not yet made its first commit.
    pub fn blank() -> Self {
        let now = Now { time: Time(0), wall_ms: 1_800_000_000_000 };
        Self { state: State::default(), now, blobs: HashMap::new(), parts: BTreeMap::new() }
    }

    /// Moves both clocks, and runs nothing.
    pub fn jump(&mut self, by: Duration) {
        self.now.time = self.now.time + by;
        self.now.wall_ms += by.as_millis() as u64;
    }

    /// Keeps the blobs in step with the state.
    pub fn store(&mut self, event: BlobEvent) {
        match event {
            BlobEvent::Created(blob, bytes) => {
                assert_eq!(self.blobs.insert(blob.id, (blob, bytes)), None, "an id was reused");
            }
            BlobEvent::Freed(blob) => {
                assert_eq!(self.blobs.remove(&blob.id).map(|(blob, _)| blob), Some(blob));
            }
        }
    }

    pub fn failures(&self, message: &Message) -> Vec<Failure> {
        message.failures().map(|id| self.decode(id)).collect()
    }

    pub fn decode<T: format::Stored>(&self, blob: BlobId) -> T {
        format::decode(&self.blobs[&blob].1).unwrap()
    }

    pub fn checkpoint(&mut self) {
        for Part { key, bytes } in self.state.take_unsaved_parts() {
            match bytes {
                Some(bytes) => self.parts.insert(key, bytes),
                None => self.parts.remove(&key),
            };
        }
    }

    /// The state as of the last checkpoint.
    pub fn restore(&self) -> State {
        let mut restore = Restore::default();
        // Backwards, since parts may come in any order.
        self.parts.iter().rev().for_each(|(&key, bytes)| restore.add(key, bytes).unwrap());
        restore.finish()
    }
}
