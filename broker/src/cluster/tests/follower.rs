//! A follower without an engine, whose leader is played by the test.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use openraft::{
    RaftNetworkFactory, RaftNetworkV2,
    network::RPCOption,
    raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest},
};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::{
    cluster::{
        Node, Settings,
        link::{Link, Network},
        types::{Metrics, RaftType, RaftVote},
    },
    journal::{
        Index,
        replica::{Content, LogEntry, LogId, Member, Members, RaftId, SnapshotMeta, Term},
    },
    store::Folder,
    transport::Transport,
};

const CLUSTER: u64 = 5;
const TERM: Term = Term { number: 1, leader: 7 };
/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(30);

struct Follower {
    node: Arc<Node>,
    id: RaftId,
    link: Link,
    _folders: [TempDir; 2],
}

fn open(node: u32, home: &TempDir) -> Arc<Node> {
    let peers = [(node, String::new())].into();
    let settings = Settings {
        node,
        peers,
        secret: String::new(),
        keep_format: false,
        memory_limit: usize::MAX,
    };
    Node::open(settings, Arc::new(Folder::open(home.path()).unwrap()), Arc::default()).unwrap()
}

fn log_id(index: Index) -> LogId {
    LogId { term: TERM, index }
}

fn vote() -> RaftVote {
    RaftVote::new_committed(TERM.number, TERM.leader)
}

async fn serve(node: Arc<Node>, listener: TcpListener) {
    while let Ok((mut socket, from)) = listener.accept().await {
        assert_eq!(Transport::is_from_node(&mut socket).await, Some(true));
        let (socket, peer) = node.transport.open(socket, from).await.unwrap();
        node.clone().admit(socket, peer).await;
    }
}

impl Follower {
    async fn start() -> Self {
        let folders = [(); 2].map(|()| TempDir::new().unwrap());
        let (leader, node) = (open(1, &folders[0]), open(2, &folders[1]));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (id, address) = (node.log.identity().raft_id, listener.local_addr().unwrap());
        let member = |node| Member { node, address: address.to_string() };
        let members = Members {
            voters: vec![[TERM.leader, id].into()],
            all: [(TERM.leader, member(1)), (id, member(2))].into(),
        };
        let last = LogId { term: Term { number: 0, ..TERM }, index: 0 };
        let base = SnapshotMeta { last, members_since: Some(last), members };
        leader.log.join(CLUSTER, None).await.unwrap();
        node.log.join(CLUSTER, Some(base)).await.unwrap();
        node.state_machine.restart_from_base();
        node.start(0).await.unwrap();
        tokio::spawn(serve(node.clone(), listener));
        let link = Network(leader).new_client(id, &member(2)).await;
        Self { node, id, link, _folders: folders }
    }

    /// Sends one entry, and says that all before it are committed. True if the follower took it.
    async fn append(&mut self, index: Index, bytes: usize) -> bool {
        let before = self.node.log.position(index - 1).map(|it| it.last.into_raft());
        let entry = LogEntry { id: log_id(index), content: Content::Commit(vec![0; bytes].into()) };
        let request = AppendEntriesRequest {
            vote: vote(),
            prev_log_id: before,
            entries: vec![entry.into_raft()],
            leader_commit: before,
        };
        let response = self.link.append_entries(request, RPCOption::new(PATIENCE)).await;
        matches!(response, Ok(AppendEntriesResponse::Success))
    }

    /// Asks it to take the lead. True if it agrees.
    async fn hand_over(&mut self, last: Index) -> bool {
        let request = TransferLeaderRequest::new(vote(), self.id, Some(log_id(last).into_raft()));
        self.link.transfer_leader(request, RPCOption::new(PATIENCE)).await.is_ok()
    }

    async fn until(&self, what: &str, holds: impl Fn(&Metrics) -> bool + Send) {
        self.node.raft().wait(Some(PATIENCE)).metrics(holds, what).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_whose_log_is_full_still_learns_what_is_committed() {
    const ENTRY_BYTES: usize = 16 << 20;
    let (mut follower, mut last) = (Follower::start().await, 0);
    while follower.node.log.room() > ENTRY_BYTES {
        last += 1;
        assert!(follower.append(last, ENTRY_BYTES).await);
    }

    assert!(!follower.append(last + 1, ENTRY_BYTES).await);

    // Only now can an engine apply the last entry, and so free its room.
    follower.until("the commit", |it| it.last_applied.is_some_and(|it| it.index == last)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_takes_the_lead_over_only_once_it_has_loaded_its_store() {
    let mut follower = Follower::start().await;
    assert!(follower.append(1, 1).await);

    assert!(!follower.hand_over(1).await);
    assert!(follower.append(2, 1).await, "it still follows");

    follower.node.has_engine.store(true, Relaxed);
    assert!(follower.hand_over(2).await);
    follower.until("its candidacy", |it| it.current_term > TERM.number).await;
}
