//! A cluster node's copy of the shared journal, as it is on disk and between nodes.
//!
//! It is a ring of records. Each has the whole [`HardState`] and the entries that are new, so the last
//! record says how things stand and any run of records can be dropped from the front. These types
//! are encoded by position: anything but a new last variant needs a new format version and a new
//! version of the nodes' protocol.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    BYTES, Error, Index, Journal,
    ring::{BLOCK, Ring},
};
use crate::core::{Commit, Format, format::Unreadable};

/// Twice what the engine may use, which leaves room for what a lagging node may still ask for.
pub const RING_BYTES: usize = 2 * BYTES;

/// Names one data folder to Raft. It is drawn at random with the folder, so a node that has lost
/// its disk is a new member, and cannot vote twice in one term.
pub type RaftId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The number by which people know the node.
    pub node: u32,
    pub raft_id: RaftId,
    /// `None` until it has founded or joined one.
    pub cluster: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub node: u32,
    pub address: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Members {
    /// Two sets while the voters change, and otherwise one.
    pub voters: Vec<BTreeSet<RaftId>>,
    pub all: BTreeMap<RaftId, Member>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub number: u64,
    pub leader: RaftId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Vote {
    pub term: Term,
    pub committed: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LogId {
    pub term: Term,
    pub index: Index,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: LogId,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Blank,
    /// An encoded [`Commit`].
    Commit(Bytes),
    Members(Box<Members>),
}

/// All that Raft needs to know of the entries that a snapshot replaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct SnapshotMeta {
    pub last: LogId,
    /// The entry that set the members.
    pub members_since: Option<LogId>,
    pub members: Members,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HardState {
    pub identity: Identity,
    pub vote: Option<Vote>,
    /// The store reflects every entry up to this one, and the log's entries begin after it.
    pub base: Option<SnapshotMeta>,
    /// The log ends before this index. Later entries in earlier records have been truncated.
    pub end: Index,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub hard_state: HardState,
    pub entries: Vec<LogEntry>,
}

impl LogEntry {
    /// The format that a node must know to store it.
    pub fn format(&self) -> Result<Format, Unreadable> {
        match &self.content {
            Content::Commit(commit) => Format::of(commit),
            Content::Blank | Content::Members(_) => Ok(Format::V1),
        }
    }

    /// No less than it takes in a record of its own.
    pub fn weight(&self) -> usize {
        match &self.content {
            Content::Commit(commit) => commit.len() + BLOCK,
            Content::Blank | Content::Members(_) => BLOCK,
        }
    }
}

impl HardState {
    pub fn base_index(&self) -> Index {
        self.base.as_ref().map_or(0, |base| base.last.index)
    }
}

pub struct Replica {
    ring: Ring,
    /// For each record, the highest index among its entries.
    last_indexes: VecDeque<Option<Index>>,
}

impl Replica {
    /// Gives the file's records as one, unless it has none. It is made if it is not there.
    pub fn open(path: &Path, ring_bytes: usize) -> Result<(Self, Option<Record>), Error> {
        if !path.exists() {
            Ring::create(path, ring_bytes)?;
        }
        let mut this = Self { ring: Ring::open(path)?, last_indexes: VecDeque::new() };
        let (mut last_hard_state, mut all) = (None, BTreeMap::new());
        for index in this.ring.indexes() {
            let Record { hard_state, entries } =
                this.ring.read(index, |it| postcard::from_bytes(it))?;
            this.last_indexes.push_back(entries.last().map(|entry| entry.id.index));
            all.extend(entries.into_iter().map(|entry| (entry.id.index, entry)));
            all.split_off(&hard_state.end);
            last_hard_state = Some(hard_state);
        }
        let whole = last_hard_state.map(|hard_state| {
            let first = hard_state.base.as_ref().map_or(0, |base| base.last.index + 1);
            Record { hard_state, entries: all.split_off(&first).into_values().collect() }
        });
        Ok((this, whole))
    }

    pub fn room(&self) -> usize {
        self.ring.room()
    }

    /// Makes a record durable, and frees those that its base has passed.
    pub fn write(&mut self, record: &Record) -> Result<(), Error> {
        self.ring
            .append(|out| _ = postcard::to_io(record, out).expect("a record can be encoded"))?;
        let base = record.hard_state.base.as_ref().map(|base| base.last.index);
        let passed = self.last_indexes.iter().take_while(|&&last| last <= base).count();
        self.last_indexes.drain(..passed);
        self.last_indexes.push_back(record.entries.last().map(|entry| entry.id.index));
        self.ring.forget_through(self.ring.indexes().start + passed as u64 - 1)
    }
}

/// A stopped node's log, read as if every entry in it had been committed.
pub struct OfflineJournal {
    path: PathBuf,
    base: Index,
    entries: Vec<LogEntry>,
}

impl OfflineJournal {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (_, record) = Replica::open(path, RING_BYTES)?;
        let (base, entries) =
            record.map_or((0, vec![]), |it| (it.hard_state.base_index(), it.entries));
        Ok(Self { path: path.to_owned(), base, entries })
    }

    pub fn base(&self) -> Index {
        self.base
    }
}

pub fn decode(commit: &[u8], index: Index, path: &Path) -> Result<Commit, Error> {
    Commit::from_bytes(commit).map_err(|_| Error::Damaged {
        path: path.to_owned(),
        what: format!("commit {index} is unreadable"),
    })
}

impl Journal for OfflineJournal {
    fn indexes(&self) -> Range<Index> {
        self.base + 1..self.base + 1 + self.entries.len() as u64
    }

    fn used(&self) -> usize {
        0
    }

    fn room(&self) -> usize {
        BYTES
    }

    fn append(&mut self, _: &Commit) -> Result<Index, Error> {
        Err(Error::Superseded("a stopped node cannot commit"))
    }

    fn read(&self, index: Index) -> Result<Option<Commit>, Error> {
        match &self.entries[(index - self.base - 1) as usize].content {
            Content::Commit(commit) => decode(commit, index, &self.path).map(Some),
            Content::Blank | Content::Members(_) => Ok(None),
        }
    }

    fn forget_through(&mut self, _: Index) -> Result<(), Error> {
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }
}
