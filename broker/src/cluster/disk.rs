//! The disks of a cluster. Every node stores every commit, so the leader goes by the fullest.
//!
//! A follower reports on its disk with each response, and takes only the entries that its store has
//! room for. One that is *out of room* for the next entries waits, and no longer counts. It goes on
//! when it has room again, or when the leader's store has become small enough to be sent to it.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};

use leaseq_proto::limits;
use parking_lot::Mutex;

use super::{NODE_TIMEOUT, Node, protocol::DiskReport};
use crate::{
    core::{DiskLevel, DiskStatus},
    journal::replica::RaftId,
    store::{self, Reading},
};

/// A commit of sends: the largest request, and the smaller ones that may come before it.
const MAX_COMMIT_BYTES: u64 = limits::FRAME_BYTES as u64 + (8 << 20);
/// What a store that is being received needs beside its values.
const RECEIVED_STORE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Disks {
    is_out_of_room: AtomicBool,
    /// The last report of each node that has answered lately.
    reports: Mutex<BTreeMap<RaftId, (Instant, DiskReport)>>,
}

/// Whether a store with values of `store_bytes` can be received into `free_bytes`.
pub fn store_fits(store_bytes: u64, free_bytes: u64) -> bool {
    store_bytes.saturating_add(store_bytes / 8 + RECEIVED_STORE_BYTES) <= free_bytes
}

/// As a follower.
impl Node {
    /// Whether the disk has room for entries of this weight, beside those that it has yet to save.
    pub(super) fn disk_has_room(&self, bytes: usize) -> bool {
        let (room, checkpoint) = match self.folder.last_reading() {
            Some(reading) => {
                self.note_out_of_room(reading.room_for_commits() < bytes as u64);
                (reading.room_for_commits(), reading.checkpoint)
            }
            None => {
                let free_bytes = self.folder.free_bytes().unwrap_or(0);
                (store::room_for_commits(free_bytes), self.log.base_index())
            }
        };
        bytes == 0 || (self.log.weight(checkpoint + 1..) + bytes) as u64 <= room
    }

    pub(super) fn note_out_of_room(&self, is_out_of_room: bool) {
        match (self.disks.is_out_of_room.swap(is_out_of_room, Relaxed), is_out_of_room) {
            (false, true) => tracing::warn!("the disk has no room for the leader's data; waiting"),
            (true, false) => tracing::info!("the disk has room for the leader's data again"),
            _ => {}
        }
    }

    pub(super) fn disk_report(&self) -> DiskReport {
        let reading = self.folder.last_reading();
        DiskReport {
            level: reading.map_or(DiskLevel::Normal, |reading| self.level(&reading)),
            is_out_of_room: self.disks.is_out_of_room.load(Relaxed),
            room_for_store: reading.map_or(0, |reading| self.room_for_store(&reading)),
        }
    }

    /// The space that a received store could have, with the headroom of this node's own released.
    pub(super) fn room_for_store(&self, reading: &Reading) -> u64 {
        reading.unused_bytes.saturating_sub(self.unsaved_bytes(reading))
    }

    /// Sends must stop while any commit of them would still fit. If a majority could not take one,
    /// no purge could be committed after it.
    fn level(&self, reading: &Reading) -> DiskLevel {
        let unsaved_bytes = self.unsaved_bytes(reading);
        let fits = unsaved_bytes + MAX_COMMIT_BYTES <= reading.room_for_commits();
        reading.level(unsaved_bytes).max(if fits { DiskLevel::Normal } else { DiskLevel::Full })
    }

    fn unsaved_bytes(&self, reading: &Reading) -> u64 {
        self.log.weight(reading.checkpoint + 1..) as u64
    }
}

/// As the leader.
impl Node {
    pub(super) fn note_disk_report(&self, from: RaftId, report: Option<DiskReport>) {
        let mut reports = self.disks.reports.lock();
        reports.retain(|_, (at, _)| at.elapsed() < NODE_TIMEOUT);
        reports.extend(report.map(|report| (from, (Instant::now(), report))));
    }

    /// The fullest of this node's disk, which is at `own`, and those of the nodes that keep up.
    pub(super) fn fullest_disk(&self, own: DiskLevel) -> DiskStatus {
        let fuller = self.reports_where(|report| !report.is_out_of_room && report.level > own);
        match fuller.into_iter().max_by_key(|(_, report)| report.level) {
            Some((id, DiskReport { level, .. })) => {
                DiskStatus { level, node: self.member(id).map(|it| it.node), is_memory: false }
            }
            None => DiskStatus { level: own, node: Some(self.settings.node), is_memory: false },
        }
    }

    /// The nodes that have no room for the entries that they lack, but have room for the store.
    pub(super) fn nodes_that_need_the_store(&self) -> Vec<RaftId> {
        let Some(own) = self.folder.last_reading() else { return Vec::new() };
        let needs_store =
            |it: &DiskReport| it.is_out_of_room && store_fits(own.live_bytes, it.room_for_store);
        self.reports_where(needs_store).into_iter().map(|(id, _)| id).collect()
    }

    fn reports_where(&self, wanted: impl Fn(&DiskReport) -> bool) -> Vec<(RaftId, DiskReport)> {
        let reports = self.disks.reports.lock();
        let found =
            reports.iter().filter(|(_, (at, it))| wanted(it) && at.elapsed() < NODE_TIMEOUT);
        found.map(|(&id, &(_, report))| (id, report)).collect()
    }
}
