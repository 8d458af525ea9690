//! The log and the state machine. Whole clusters are tested as real processes.

mod follower;

use std::sync::Arc;

use bytes::Bytes;
use openraft::{
    RaftLogReader, StorageError,
    storage::{RaftLogStorage, RaftLogStorageExt},
    testing::log::{StoreBuilder, Suite},
};
use tempfile::TempDir;

use super::{
    handshake::common_version,
    log::Log,
    spill::Spill,
    state_machine::StateMachine,
    types::{RaftEntry, RaftType, RaftVote, Types},
};
use crate::journal::{
    Index,
    replica::{Content, Identity, LogEntry, LogId, Members, SnapshotMeta, Term},
};

const RING_BYTES: usize = 256 << 10;

fn open(folder: &TempDir) -> Arc<Log> {
    open_with(folder, RING_BYTES)
}

fn open_with(folder: &TempDir, ring_bytes: usize) -> Arc<Log> {
    let if_new = Identity { node: 1, raft_id: rand::random(), cluster: None };
    Log::open(&folder.path().join("replica"), ring_bytes, if_new).unwrap()
}

fn id(term: u64, index: Index) -> LogId {
    LogId { term: Term { number: term, leader: 7 }, index }
}

fn body(term: u64, index: Index) -> Bytes {
    format!("{term}/{index} ").repeat(500).into()
}

fn entry(term: u64, index: Index) -> RaftEntry {
    LogEntry { id: id(term, index), content: Content::Commit(body(term, index)) }.into_raft()
}

fn position(last: LogId) -> SnapshotMeta {
    SnapshotMeta { last, members_since: None, members: Members { voters: vec![], all: [].into() } }
}

/// The term and index of each entry, whose body must be the one that goes with them.
async fn entries(log: &mut Arc<Log>) -> Vec<(u64, Index)> {
    let all: Vec<LogEntry> = RaftType::from_raft(log.try_get_log_entries(..).await.unwrap());
    let check = |LogEntry { id: LogId { term, index }, content }| {
        assert!(matches!(content, Content::Commit(it) if it == body(term.number, index)));
        (term.number, index)
    };
    all.into_iter().map(check).collect()
}

struct Builder;

impl StoreBuilder<Types, Arc<Log>, StateMachine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Arc<Log>, StateMachine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let log = open_with(&folder, 16 * RING_BYTES);
        let state_machine = StateMachine::new(log.clone());
        // There is no engine, so the store is never what holds a snapshot back.
        state_machine.progress().checkpoint = Index::MAX;
        Ok((folder, log, state_machine))
    }
}

#[tokio::test]
async fn openraft_finds_no_fault_with_the_storage() {
    Suite::test_all(Builder).await.unwrap();
}

#[tokio::test]
async fn the_identity_the_vote_and_what_was_taken_back_survive_a_restart() {
    let folder = TempDir::new().unwrap();
    let mut log = open(&folder);
    assert!(log.join(5, None).await.unwrap() && !log.join(6, None).await.unwrap());
    log.save_vote(&RaftVote::new(2, 9)).await.unwrap();
    log.blocking_append((1..=4).map(|index| entry(1, index))).await.unwrap();
    log.truncate_after(Some(id(1, 2).into_raft())).await.unwrap();
    assert_eq!(entries(&mut open(&folder)).await, [(1, 1), (1, 2)]);

    log.blocking_append([entry(2, 3)]).await.unwrap();
    let mut reopened = open(&folder);
    assert_eq!(entries(&mut reopened).await, [(1, 1), (1, 2), (2, 3)]);
    assert_eq!(reopened.read_vote().await.unwrap(), Some(RaftVote::new(2, 9)));
    assert_eq!(reopened.identity(), Identity { cluster: Some(5), ..log.identity() });
}

#[tokio::test]
async fn the_file_has_all_after_the_base_on_every_lap_of_its_ring() {
    let folder = TempDir::new().unwrap();
    let mut log = open(&folder);
    log.save_vote(&RaftVote::new(1, 7)).await.unwrap();
    for last in (4..200).step_by(2) {
        log.blocking_append([entry(1, last - 1), entry(1, last)]).await.unwrap();
        log.rebase(position(id(1, last - 3))).await.unwrap();
        log = open(&folder);
        let first = (last - 2).max(3);
        assert_eq!(entries(&mut log).await, Vec::from_iter((first..=last).map(|it| (1, it))));
    }
    assert_eq!(log.read_vote().await.unwrap(), Some(RaftVote::new(1, 7)));
}

#[tokio::test]
async fn spilled_commits_leave_memory_and_can_still_be_sent() {
    let folder = TempDir::new().unwrap();
    let mut log = open(&folder);
    log.blocking_append((1..=3).map(|index| entry(1, index))).await.unwrap();
    log.rebase(position(id(1, 2))).await.unwrap();
    log.note_spilled(Spill::new(folder.path()).unwrap().take(log.commits(..=2)).unwrap());
    assert_eq!(log.commits(..), [(3, body(1, 3))]);
    assert_eq!(entries(&mut log).await, [(1, 1), (1, 2), (1, 3)]);
}

#[test]
fn nodes_one_release_apart_agree_on_a_version_and_those_further_apart_do_not() {
    assert_eq!(common_version(&(1..=2), &(2..=3)).unwrap(), 2);
    assert_eq!(common_version(&(1..=2), &(1..=1)).unwrap(), 1);
    let error = common_version(&(1..=1), &(2..=3)).unwrap_err().to_string();
    assert!(error.contains("upgrade one release at a time"), "{error}");
}
