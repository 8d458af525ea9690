//! One node of a cluster: a journal that is shared through Raft, and all that it takes to keep the
//! nodes together. This is the only user of openraft.
//!
//! Raft orders the commits and knows nothing of queues. Its state machine only notes how far the
//! log is committed; each node's engine reads the commits from there, as it would after a restart,
//! and its checkpoints are Raft's snapshots.

mod bootstrap;
mod disk;
mod format;
mod handshake;
mod journal;
mod link;
mod log;
mod members;
mod memory;
mod node_info;
mod protocol;
mod refill;
mod runtime;
mod server;
mod slow_disk;
mod snapshot;
mod spill;
mod state_machine;
mod status;
mod step_down;
#[cfg(test)]
mod tests;
mod trim;
mod types;

use std::{
    collections::BTreeMap,
    io,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64},
    },
    time::{Duration, Instant},
};

use handshake::Purpose;
use log::Log;
pub use members::{MAX_NODES, check_address};
use openraft::{Config, SnapshotPolicy, async_runtime::WatchReceiver};
use parking_lot::Mutex;
use state_machine::StateMachine;
use tokio::sync::{Notify, Semaphore, SetOnce};
use types::{LeaderId, Metrics, Raft};

use crate::{
    journal::{
        Index,
        replica::{Identity, RING_BYTES, RaftId},
    },
    store::{self, Folder, Store},
    transport::Transport,
};

/// The least and the most election timeout. A follower first waits out the leader's lease, which
/// is the larger, and then a random timeout between the two.
const ELECTION_MS: [u64; 2] = [500, 800];
const HEARTBEAT_MS: u64 = 150;
/// A node that has been silent for this long is taken for gone, and a leader that has not heard
/// from a majority for this long gives up.
const NODE_TIMEOUT: Duration = Duration::from_millis(1_500);
/// The connections that other nodes may have open for Raft.
const MAX_LINKS: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] crate::journal::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(
        "this data folder is node {found}'s, not node {given}'s; check --node-id and --data-dir"
    )]
    OtherNode { found: u32, given: u32 },
    #[error("replication has failed: {0}")]
    Failed(String),
}

pub struct Settings {
    pub node: u32,
    /// The nodes that form the cluster. Once it has formed, its own list is what counts.
    pub peers: BTreeMap<u32, String>,
    pub secret: String,
    /// This node does not allow the data format to rise.
    pub keep_format: bool,
    pub memory_limit: usize,
}

pub struct Node {
    settings: Settings,
    folder: Arc<Folder>,
    transport: Arc<Transport>,
    log: Arc<Log>,
    /// Set once the node belongs to a cluster.
    raft: SetOnce<Raft>,
    state_machine: StateMachine,
    /// The engine's store, while there is an engine.
    store: Mutex<Weak<Mutex<Store>>>,
    /// Whether an engine has loaded its state and keeps up with the journal.
    has_engine: AtomicBool,
    leader_heard_at: Mutex<Option<Instant>>,
    /// The last term in which this node asked another to take the lead.
    handed_over_in: Mutex<Option<LeaderId>>,
    /// The last snapshot that each node was sent, after which it needs every entry.
    snapshots_sent: Mutex<BTreeMap<RaftId, Index>>,
    /// A node that lacks any entry up to this one is sent the store.
    snapshot_threshold: AtomicU64,
    checkpointed: Notify,
    disks: disk::Disks,
    /// Those of the other nodes that have less memory than this one.
    lower_memory_limits: Mutex<BTreeMap<RaftId, usize>>,
    links: Semaphore,
    /// One at a time of each: taking in entries, taking in a snapshot, and changing the members.
    appending: tokio::sync::Mutex<()>,
    receiving: tokio::sync::Mutex<()>,
    changing: tokio::sync::Mutex<()>,
}

impl Node {
    /// Reads the node's journal, or makes one. This blocks.
    pub fn open(
        settings: Settings,
        folder: Arc<Folder>,
        transport: Arc<Transport>,
    ) -> Result<Arc<Self>, Error> {
        let given = settings.node;
        let if_new = Identity { node: given, raft_id: rand::random(), cluster: None };
        let log = Log::open(&folder.replica(), RING_BYTES, if_new)?;
        let found = log.identity().node;
        if found != given {
            return Err(Error::OtherNode { found, given });
        }
        folder.discard_received_except(log.base_index())?;
        Ok(Arc::new(Self {
            settings,
            folder,
            transport,
            state_machine: StateMachine::new(log.clone()),
            log,
            raft: SetOnce::new(),
            store: Mutex::default(),
            has_engine: AtomicBool::new(false),
            leader_heard_at: Mutex::default(),
            handed_over_in: Mutex::default(),
            snapshots_sent: Mutex::default(),
            snapshot_threshold: AtomicU64::new(0),
            checkpointed: Notify::new(),
            disks: Default::default(),
            lower_memory_limits: Mutex::default(),
            links: Semaphore::new(MAX_LINKS),
            appending: Default::default(),
            receiving: Default::default(),
            changing: Default::default(),
        }))
    }

    /// Waits until the node belongs to a cluster, and starts Raft. A single broker's data is in its
    /// store up to `last_commit`.
    pub async fn start(self: &Arc<Self>, last_commit: Index) -> Result<(), Error> {
        self.bootstrap(last_commit).await?;
        let (id, network) = (self.log.identity().raft_id, link::Network(self.clone()));
        let raft =
            Raft::new(id, config(), network, self.log.clone(), self.state_machine.clone()).await;
        _ = self.raft.set(raft.map_err(|error| self.failure(error))?);
        tokio::spawn(self.clone().keep_trimming());
        tokio::spawn(self.clone().keep_members());
        tokio::spawn(self.clone().hand_over_without_engine());
        tokio::spawn(self.clone().pause_heartbeats_without_majority());
        tokio::spawn(self.clone().keep_refilling());
        Ok(())
    }

    /// Lets other nodes be sent this store's checkpoints.
    pub fn offer(&self, store: Weak<Mutex<Store>>) {
        *self.store.lock() = store;
    }

    /// Completes if the node cannot go on.
    pub async fn failed(&self) -> Error {
        let mut metrics = self.raft.wait().await.server_metrics();
        tokio::select! {
            error = self.log.failure.wait() => Error::Failed(error.clone()),
            () = async { while metrics.changed().await.is_ok() {} } => self.failure("Raft has ended"),
        }
    }

    /// The journal's own error says more than what Raft makes of it.
    fn failure(&self, otherwise: impl ToString) -> Error {
        let fatal =
            || self.observe(|it| it.running_state.clone().err().map(|it| it.to_string()))?;
        Error::Failed(
            self.log.failure.get().cloned().or_else(fatal).unwrap_or(otherwise.to_string()),
        )
    }

    fn raft(&self) -> &Raft {
        self.raft.get().expect("Raft has been started")
    }

    /// Looks at Raft, if it has been started.
    fn observe<T>(&self, look: impl FnOnce(&Metrics) -> T) -> Option<T> {
        Some(look(&self.raft.get()?.metrics().borrow_watched()))
    }
}

fn config() -> Arc<Config> {
    let config = Config {
        heartbeat_interval: HEARTBEAT_MS,
        election_timeout_min: ELECTION_MS[0],
        election_timeout_max: ELECTION_MS[1],
        backoff: "20ms 50ms ...200ms".into(),
        install_snapshot_timeout: snapshot::TIMEOUT.as_millis() as u64,
        // A node stands for election only while its engine could serve.
        enable_elect: false,
        enable_pre_vote: Some(true),
        enable_leader_restore: Some(false),
        // A damaged last record looks like a torn one, and the leader can mend either.
        allow_log_reversion: Some(true),
        // `trim` decides both.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    Arc::new(config.validate().expect("the timeouts fit together"))
}

/// An error in talking to another node.
fn peer_error(why: impl ToString) -> io::Error {
    io::Error::other(why.to_string())
}

async fn with_timeout<T>(
    time: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let late = |_| Err(peer_error(format!("no answer in {}", humantime::format_duration(time))));
    tokio::time::timeout(time, work).await.unwrap_or_else(late)
}
