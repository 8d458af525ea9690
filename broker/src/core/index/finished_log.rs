//! A queue's finished messages, in the order in which they ended, and found by id.
//!
//! All that is shown of one is in blobs, and memory has only what it takes to find and free those.
//! The rows stay encoded, in chunks that are the same in memory and in a checkpoint.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    ops::Range,
};

use minicbor::{CborLen, Decode, Decoder, Encode};

use super::{CompactMap, SeqSet, page::is_zero};
use crate::core::{Blob, BlobId, Exit, Finished, FlowId, Group, QueueId, Seq, Time};

/// A chunk is closed at this size, which is about 120 rows. A look-up reads one chunk.
const CHUNK_BYTES: usize = 2 << 10;
/// What a chunk takes beside its rows, here and in the store.
const CHUNK_OVERHEAD_BYTES: usize = 256;

#[derive(Debug, Default)]
pub struct FinishedLog {
    /// None is empty.
    chunks: BTreeMap<u64, FinishedChunk>,
    /// The low bits of the number of each message's chunk.
    chunk_of: CompactMap<BlobId, u32>,
    /// The ids of those that have a group.
    by_group: SeqSet<Group>,
    bytes: u64,
    row_bytes: usize,
    unsaved: BTreeSet<u64>,
}

/// Its rows are differences from its first message, which may have gone.
#[derive(Debug, Encode, Decode, CborLen)]
pub struct FinishedChunk {
    #[n(0)]
    id: BlobId,
    #[n(1)]
    completion: BlobId,
    #[n(2)]
    ended: Time,
    #[cbor(n(3), with = "minicbor::bytes")]
    rows: Vec<u8>,
    #[cbor(n(4), default)]
    flow: u64,
}

#[derive(Encode, Decode)]
struct Row {
    #[n(0)]
    id: i64,
    #[n(1)]
    size: u32,
    #[n(2)]
    completion: i64,
    #[n(3)]
    completion_size: u32,
    #[n(4)]
    ended: i64,
    #[n(5)]
    exit: Exit,
    #[cbor(n(6), default, skip_if = "is_zero")]
    flow: i64,
    /// These two are differences from the row's own completion.
    #[n(7)]
    progress: Option<i64>,
    #[cbor(n(8), default, skip_if = "Vec::is_empty")]
    failures: Vec<i64>,
    #[n(9)]
    source: Option<QueueId>,
    #[n(10)]
    group: Option<Group>,
}

impl FinishedChunk {
    fn push(&mut self, it: &Finished) {
        let step = |from: u64, to: u64| to.wrapping_sub(from) as i64;
        let from_completion = |&id: &BlobId| step(it.completion.id.0, id.0);
        let row = Row {
            id: step(self.id.0, it.payload.id.0),
            size: it.payload.size,
            completion: step(self.completion.0, it.completion.id.0),
            completion_size: it.completion.size,
            ended: step(self.ended.0, it.ended.0),
            exit: it.exit,
            flow: step(self.flow, FlowId::number(it.flow)),
            progress: it.progress.as_ref().map(from_completion),
            failures: it.failures.iter().map(from_completion).collect(),
            source: it.source,
            group: Some(it.group).filter(|&group| group != Group::default()),
        };
        minicbor::encode(row, &mut self.rows).expect("a vector takes any bytes");
    }

    /// Each message with the bytes of its row, as far as those can be read.
    fn iter(&self) -> impl Iterator<Item = (Range<usize>, Finished)> {
        let mut decoder = Decoder::new(&self.rows);
        iter::from_fn(move || {
            let (start, row) = (decoder.position(), decoder.decode::<Row>().ok()?);
            let add = |BlobId(id), step| BlobId(u64::wrapping_add_signed(id, step));
            let completion = add(self.completion, row.completion);
            let finished = Finished {
                payload: Blob { id: add(self.id, row.id), size: row.size },
                completion: Blob { id: completion, size: row.completion_size },
                ended: Time(self.ended.0.wrapping_add_signed(row.ended)),
                exit: row.exit,
                group: row.group.unwrap_or_default(),
                flow: FlowId::new(self.flow.wrapping_add_signed(row.flow)),
                progress: row.progress.map(|step| add(completion, step)),
                failures: row.failures.into_iter().map(|step| add(completion, step)).collect(),
                source: row.source,
            };
            Some((start..decoder.position(), finished))
        })
    }

    fn find(&self, id: BlobId) -> Option<(Range<usize>, Finished)> {
        self.iter().find(|(_, finished)| finished.payload.id == id)
    }
}

impl FinishedLog {
    pub fn len(&self) -> u64 {
        self.chunk_of.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The sum of [`Finished::bytes`].
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn memory_bytes(&self) -> usize {
        let of_indexes = self.chunk_of.memory_bytes() + self.by_group.memory_bytes();
        self.row_bytes + self.chunks.len() * CHUNK_OVERHEAD_BYTES + of_indexes
    }

    pub fn contains(&self, id: BlobId) -> bool {
        self.chunk_of.get(id).is_some()
    }

    pub fn get(&self, id: BlobId) -> Option<Finished> {
        Some(self.chunks.get(&self.number_of(id)?)?.find(id)?.1)
    }

    /// In the order in which they ended.
    pub fn iter(&self) -> impl Iterator<Item = Finished> {
        self.chunks.values().flat_map(|chunk| chunk.iter().map(|(_, finished)| finished))
    }

    /// In the order in which they were sent.
    pub fn ids_from(&self, from: BlobId) -> impl Iterator<Item = BlobId> {
        self.chunk_of.range(from..=BlobId(u64::MAX)).map(|(id, _)| id)
    }

    /// The same for one group, which must not be the default one.
    pub fn ids_in_group(&self, group: Group, from: BlobId) -> impl Iterator<Item = BlobId> {
        self.by_group.within(group, Seq(from.0)..=Seq(u64::MAX)).map(|Seq(id)| BlobId(id))
    }

    pub fn push(&mut self, finished: &Finished) {
        let last = self.chunks.last_key_value();
        let number = last.map_or(0, |(last, it)| last + u64::from(it.rows.len() >= CHUNK_BYTES));
        let chunk = self.chunks.entry(number).or_insert_with(|| FinishedChunk {
            id: finished.payload.id,
            completion: finished.completion.id,
            ended: finished.ended,
            rows: Vec::new(),
            flow: FlowId::number(finished.flow),
        });
        let before = chunk.rows.len();
        chunk.push(finished);
        if chunk.rows.len() >= CHUNK_BYTES {
            // A copy, since an allocator may shrink a block without giving any of it back.
            chunk.rows = chunk.rows.clone();
        }
        self.row_bytes += chunk.rows.len() - before;
        self.index(finished, number);
        self.unsaved.insert(number);
    }

    pub fn pop_oldest(&mut self) -> Option<Finished> {
        let (&number, chunk) = self.chunks.first_key_value()?;
        let row = chunk.iter().next()?;
        Some(self.remove_row(number, row))
    }

    pub fn remove(&mut self, id: BlobId) -> Option<Finished> {
        let number = self.number_of(id)?;
        let row = self.chunks.get(&number)?.find(id)?;
        Some(self.remove_row(number, row))
    }

    /// Each chunk that changed since the last call, or `None` if it is gone.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (u64, Option<&FinishedChunk>)> {
        let unsaved = std::mem::take(&mut self.unsaved).into_iter();
        unsaved.map(|number| (number, self.chunks.get(&number)))
    }

    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.chunks.keys());
    }

    /// `None` if no log could have given this chunk.
    pub fn restore(&mut self, number: u64, chunk: FinishedChunk) -> Option<()> {
        let mut end = None;
        for (row, finished) in chunk.iter() {
            self.index(&finished, number);
            end = Some(row.end);
        }
        self.row_bytes += end.filter(|&end| end == chunk.rows.len())?;
        self.chunks.insert(number, chunk);
        Some(())
    }

    fn index(&mut self, finished: &Finished, number: u64) {
        self.bytes += finished.bytes();
        self.chunk_of.insert(finished.payload.id, number as u32);
        if finished.group != Group::default() {
            self.by_group.insert(finished.group, Seq(finished.payload.id.0));
        }
    }

    fn number_of(&self, id: BlobId) -> Option<u64> {
        let (&first, _) = self.chunks.first_key_value()?;
        Some(first + u64::from(self.chunk_of.get(id)?.wrapping_sub(first as u32)))
    }

    fn remove_row(&mut self, number: u64, (row, finished): (Range<usize>, Finished)) -> Finished {
        self.row_bytes -= row.len();
        self.bytes -= finished.bytes();
        self.chunk_of.remove(finished.payload.id);
        if finished.group != Group::default() {
            self.by_group.remove(finished.group, Seq(finished.payload.id.0));
        }
        self.unsaved.insert(number);
        let rows = &mut self.chunks.get_mut(&number).expect("the row is of this chunk").rows;
        rows.drain(row);
        if rows.is_empty() {
            self.chunks.remove(&number);
        } else if rows.len() < rows.capacity() / 2 {
            *rows = rows.clone();
        }
        finished
    }
}
