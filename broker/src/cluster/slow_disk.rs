//! Keeping a slow sync from being taken for a lost node.
//!
//! Raft's timeouts are short, so that a failover is quick. What is here makes room for syncs that
//! take longer than those, and changes nothing on a fast disk.

use std::{
    io,
    time::{Duration, Instant},
};

use openraft::{RaftLogReader, raft::AppendEntriesRequest};
use tokio::time::sleep;

use super::{Node, protocol::Response, types::Types};

/// A disk whose sync takes longer than this is taken to hang.
const MAX_SYNC: Duration = Duration::from_secs(3);
/// How long a heartbeat waits for Raft's own answer.
const HEARTBEAT_WAIT: Duration = Duration::from_millis(50);

/// What the log notes of its syncs.
#[derive(Default)]
pub struct Syncs {
    /// When the one that is running began.
    pub running_since: Option<Instant>,
    electing_until: Option<Instant>,
}

impl Syncs {
    /// After a node has saved a vote, the election needs a sync on another node: a voter's, or the
    /// winner's. This allows for that to take twice as long as its own did.
    pub fn note_vote_saved(&mut self, took: Duration) {
        self.electing_until = Some(Instant::now() + MAX_SYNC.min(2 * took));
    }

    /// Whether the last election may still be waiting for a disk. If so, this node neither asks for
    /// a pre-vote nor grants one, since a new election would end that one.
    pub fn is_electing(&self) -> bool {
        self.electing_until.is_some_and(|until| Instant::now() < until)
    }

    fn hangs(&self) -> bool {
        self.running_since.is_some_and(|since| since.elapsed() > MAX_SYNC)
    }
}

impl Node {
    /// Answers a request that has no entries. Raft gets it in any case, but answers only when all
    /// earlier entries are synced, and meanwhile the leader would hear nothing and send no more.
    pub(super) async fn answer_heartbeat(
        &self,
        request: AppendEntriesRequest<Types>,
    ) -> io::Result<Response> {
        let needs_no_sync = async {
            sleep(HEARTBEAT_WAIT).await;
            while !self.can_accept_without_sync(&request).await? {
                sleep(HEARTBEAT_WAIT).await;
            }
            self.note_leader_heard();
            Ok(Response::Done)
        };
        tokio::select! {
            biased;
            response = self.pass_to_raft(request.clone()) => response,
            response = needs_no_sync => response,
        }
    }

    /// Accepting a heartbeat says two things: that this node has voted for no later leader, and that
    /// it has synced this leader's entries up to the one that the heartbeat names.
    async fn can_accept_without_sync(
        &self,
        heartbeat: &AppendEntriesRequest<Types>,
    ) -> io::Result<bool> {
        let is_current = self.log.clone().read_vote().await? == Some(heartbeat.vote);
        let synced = self.raft().watch_log_progress().get();
        let synced = synced.filter(|it| it.vote == heartbeat.vote).and_then(|it| it.last_log_id);
        Ok(is_current && heartbeat.prev_log_id <= synced && !self.log.syncs.lock().hangs())
    }
}
