//! The log as openraft asks for it.

use std::{fmt::Debug, io, ops::RangeBounds, sync::Arc, time::Instant};

use openraft::{
    LogState, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
};

use super::{Kept, Log};
use crate::{
    cluster::types::{RaftEntry, RaftLogId, RaftType, RaftVote, Types},
    journal::{
        Index,
        replica::{Content, LogEntry},
    },
};

/// Entries are sent to another node in batches of up to this weight, or else alone.
const BATCH_BYTES: usize = 4 << 20;

impl Log {
    async fn read(
        &self,
        indexes: impl RangeBounds<Index>,
        most: usize,
    ) -> io::Result<Vec<RaftEntry>> {
        let (mut slots, mut weight) = (Vec::new(), 0);
        for (_, slot) in self.contents.lock().slots.range(indexes) {
            weight += slot.weights.1;
            if weight > most && !slots.is_empty() {
                break;
            }
            slots.push((slot.id, slot.kept.clone()));
        }
        let needs_disk = slots.iter().any(|(_, kept)| matches!(kept, Kept::InSpill(_)));
        let entry = |(id, kept)| {
            let content = match kept {
                Kept::InMemory(content) => content,
                Kept::InSpill(spilled) => Content::Commit(spilled.read()?),
            };
            Ok(LogEntry { id, content }.into_raft())
        };
        let read = move || slots.into_iter().map(entry).collect();
        if needs_disk { tokio::task::spawn_blocking(read).await? } else { read() }
    }
}

impl RaftLogReader<Types> for Arc<Log> {
    async fn try_get_log_entries<R: RangeBounds<Index> + Clone + Debug + Send>(
        &mut self,
        indexes: R,
    ) -> io::Result<Vec<RaftEntry>> {
        self.read(indexes, usize::MAX).await
    }

    async fn limited_get_log_entries(
        &mut self,
        start: Index,
        end: Index,
    ) -> io::Result<Vec<RaftEntry>> {
        self.read(start..end, BATCH_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<RaftVote>> {
        Ok(self.contents.lock().hard_state.vote.into_raft())
    }
}

impl RaftLogStorage<Types> for Arc<Log> {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.lock();
        let last = contents.slots.last_key_value().map(|(_, slot)| slot.id).or(contents.purged);
        Ok(LogState {
            last_purged_log_id: contents.purged.into_raft(),
            last_log_id: last.into_raft(),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &RaftVote) -> io::Result<()> {
        let started = Instant::now();
        self.change(|contents| contents.hard_state.vote = Some(RaftType::from_raft(*vote))).await?;
        self.syncs.lock().note_vote_saved(started.elapsed());
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = RaftEntry, IntoIter: Send> + Send,
    {
        let mut contents = self.contents.lock();
        entries.into_iter().for_each(|entry| contents.push(LogEntry::from_raft(entry)));
        drop(contents);
        self.write_then(Box::new(|result| flushed.io_completed(result)));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<RaftLogId>) -> io::Result<()> {
        self.change(|it| drop(it.slots.split_off(&last.map_or(0, |last| last.index + 1)))).await
    }

    /// The base has always been moved first, so this changes nothing on disk.
    async fn purge(&mut self, last: RaftLogId) -> io::Result<()> {
        let mut contents = self.contents.lock();
        contents.purged = Some(RaftType::from_raft(last));
        contents.slots = contents.slots.split_off(&(last.index + 1));
        Ok(())
    }
}
