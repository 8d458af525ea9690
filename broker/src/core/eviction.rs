//! Forgetting the oldest producers, outcomes and ended sweeps, to bound their memory.
//!
//! The leader decides by its own [`Capacity`] and records each [`Eviction`], so replicas stay equal
//! whatever their own limits are. Format 1 has no such change. While it is in force, every node
//! evicts for itself as it applies a change, by limits that are part of that format.

use super::{
    Capacity, Format, State, Time, Txn,
    change::{Change, Eviction},
};

/// Frozen. Nodes of the first release evict by these.
const FORMAT_1: Capacity = Capacity {
    producers: 100_000,
    producer_ids: 1_000_000,
    outcomes: 250_000,
    ended_sweeps: 100,
    ..Capacity::DEFAULT
};

/// After a limit is lowered, a transaction evicts this many more than it can have added.
const SLICE: usize = 4_096;

/// One of the tables that are bounded by eviction.
#[derive(Clone, Copy)]
pub(super) enum Table {
    Producers,
    Outcomes,
    Sweeps,
}

impl State {
    pub(super) fn evict(&mut self, eviction: Eviction) {
        match eviction {
            Eviction::Producers(count) => self.producers.forget(count),
            Eviction::Outcomes(count) => self.outcomes.forget(count),
            Eviction::Sweep(id) => self.sweeps.ended.retain(|(ended, _)| *ended != id),
        }
    }

    /// Called by `apply` after each addition to `table`.
    pub(super) fn evict_in_format_1(&mut self, table: Table, now: Time) {
        if self.format == Format::V1
            && let Some(eviction) = self.excess(table, FORMAT_1, now, usize::MAX)
        {
            self.evict(eviction);
        }
    }

    /// What to evict so that `table` fits, up to `most` entries.
    fn excess(&self, table: Table, capacity: Capacity, now: Time, most: usize) -> Option<Eviction> {
        let some = |count: usize| (count > 0).then_some(count);
        match table {
            Table::Producers => {
                let excess = self.producers.excess(capacity.producers, capacity.producer_ids);
                some(excess.take(most).count()).map(Eviction::Producers)
            }
            Table::Outcomes => {
                let excess = self.outcomes.excess(capacity.outcomes, now);
                some(excess.take(most).count()).map(Eviction::Outcomes)
            }
            Table::Sweeps => self.sweeps.excess(capacity.ended_sweeps).map(Eviction::Sweep),
        }
    }
}

impl Txn<'_> {
    /// Ends every transaction that has a commit.
    pub(super) fn record_evictions(&mut self) {
        if self.state.format == Format::V1 {
            return;
        }
        // Every entry that was added took at least a byte of the commit.
        let (capacity, most) = (self.state.capacity, self.weight() + SLICE);
        for table in [Table::Producers, Table::Outcomes] {
            let excess = self.state.excess(table, capacity, self.now, most);
            excess.into_iter().for_each(|eviction| self.record(Change::Evicted(eviction)));
        }
        while let Some(eviction) = self.state.excess(Table::Sweeps, capacity, self.now, most) {
            self.record(Change::Evicted(eviction));
        }
    }
}
