//! The state as a set of small parts, so that a checkpoint writes only what changed.
//!
//! Parts hold no index; those are built again when they are restored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    ids::{BlobId, Key, QueueId, Seq},
    index::{Chunk, FifoMap, Page},
    producers::ProducerId,
    queue::Queue,
    state::State,
    sweep::SweepId,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PartKey {
    Root,
    Queue(QueueId),
    Page(QueueId, u64),
    Keys(QueueId, u64),
    Outcomes(u64),
    Producer(ProducerId),
    Sweep(SweepId),
}

/// A part's new contents, or `None` if it is gone.
#[derive(Debug)]
pub struct Part {
    pub key: PartKey,
    pub bytes: Option<Vec<u8>>,
}

fn part(key: PartKey, value: Option<impl Serialize>) -> Part {
    let encode = |value| postcard::to_stdvec(&value).expect("every part can be encoded");
    Part { key, bytes: value.map(encode) }
}

fn take_unsaved_contents(id: QueueId, queue: &mut Queue) -> impl Iterator<Item = Part> {
    let pages = queue.table.take_unsaved().map(move |(n, rows)| part(PartKey::Page(id, n), rows));
    pages.chain(queue.keys.take_unsaved().map(move |(n, keys)| part(PartKey::Keys(id, n), keys)))
}

impl State {
    /// The parts that changed since the last call.
    pub fn take_unsaved_parts(&mut self) -> Vec<Part> {
        let Self { root, outcomes, producers, sweeps, .. } = self;
        let horizons = (outcomes.forgotten_until, producers.forgotten_until);
        let root = (&*root, horizons, sweeps.started, &sweeps.ended);
        let mut parts = vec![part(PartKey::Root, Some(root))];
        parts.extend(outcomes.notes.take_unsaved().map(|(n, it)| part(PartKey::Outcomes(n), it)));
        parts.extend(producers.take_unsaved().map(|(id, it)| part(PartKey::Producer(id), it)));
        parts.extend(sweeps.take_unsaved().map(|(id, it)| part(PartKey::Sweep(id), it)));
        parts.extend(self.gone_parts.drain(..).map(|key| Part { key, bytes: None }));
        for id in std::mem::take(&mut self.unsaved_queues) {
            let queue = self.indexes(id);
            parts.push(part(PartKey::Queue(id), Some(&queue.record)));
            parts.extend(take_unsaved_contents(id, queue));
        }
        parts
    }

    /// Drops a deleted queue that is empty at last.
    pub(super) fn forget_queue(&mut self, id: QueueId) {
        let mut queue = self.queues.remove(&id).expect("a change names only queues that exist");
        self.gone_parts.extend(take_unsaved_contents(id, &mut queue).map(|part| part.key));
        self.gone_parts.push(PartKey::Queue(id));
        self.unsaved_queues.remove(&id);
        queue.wake.inspect(|&wake| _ = self.wakeups.remove(&(wake, id)));
    }
}

/// Puts a state together from its parts, which may come in any order.
#[derive(Default)]
pub struct Restore {
    state: State,
    keys: BTreeMap<QueueId, Vec<Chunk<Key, BlobId>>>,
    notes: Vec<Chunk<(QueueId, Seq), Option<u32>>>,
}

impl Restore {
    pub fn add(&mut self, key: PartKey, bytes: &[u8]) -> postcard::Result<()> {
        use postcard::{Error::DeserializeBadEncoding, from_bytes as decode};
        let State { root, queues, outcomes, producers, sweeps, .. } = &mut self.state;
        match key {
            PartKey::Root => {
                let horizons;
                (*root, horizons, sweeps.started, sweeps.ended) = decode(bytes)?;
                (outcomes.forgotten_until, producers.forgotten_until) = horizons;
            }
            PartKey::Queue(id) => queues.entry(id).or_default().record = decode(bytes)?,
            PartKey::Page(id, n) => {
                let page = Page::from_rows(decode(bytes)?).ok_or(DeserializeBadEncoding)?;
                queues.entry(id).or_default().table.restore(n, page);
            }
            PartKey::Keys(id, _) => self.keys.entry(id).or_default().push(decode(bytes)?),
            PartKey::Outcomes(_) => self.notes.push(decode(bytes)?),
            PartKey::Producer(id) => producers.restore(id, decode(bytes)?),
            PartKey::Sweep(id) => _ = sweeps.running.insert(id, decode(bytes)?),
        }
        Ok(())
    }

    pub fn finish(mut self) -> State {
        let mut state = self.state;
        state.outcomes.notes = FifoMap::restore(self.notes);
        for (&id, queue) in &mut state.queues {
            queue.rebuild();
            queue.keys = FifoMap::restore(self.keys.remove(&id).unwrap_or_default());
            state.key_count += queue.keys.len();
            state.edited.insert(id);
            if !queue.record.deleted {
                state.names.insert(queue.record.name.clone(), id);
            }
            if let Some(dlq) = &queue.settings().dead_letter_queue {
                state.sources.entry(dlq.clone()).or_default().insert(id);
            }
        }
        state.reschedule_edited(state.root.now.time);
        state
    }
}
