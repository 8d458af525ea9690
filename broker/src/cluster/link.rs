//! Raft's calls to another node. Each link has one connection, and makes one call at a time.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use openraft::{
    RaftNetworkFactory, RaftNetworkV2,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{
        AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
        TransferLeaderResponse, VoteRequest, VoteResponse,
    },
};
use tokio::sync::Mutex;

use super::{
    Node, Purpose,
    node_info::Release,
    peer_error,
    protocol::{Connection, Request, Response},
    snapshot::Recipient,
    types::{RaftType, RaftVote, Snapshot, Types},
    with_timeout,
};
use crate::journal::replica::{LogEntry, Member, RaftId};

/// How long a call may take, and how much longer for each MiB that it carries.
pub const CALL_TIME: Duration = Duration::from_secs(3);
const MIB_TIME: Duration = Duration::from_millis(500);

type Result<T> = std::result::Result<T, RPCError<Types>>;

pub struct Network(pub Arc<Node>);

#[derive(Clone)]
pub struct Link {
    node: Arc<Node>,
    to: RaftId,
    address: Arc<str>,
    connection: Arc<Mutex<Option<(Connection, Release)>>>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, to: RaftId, member: &Member) -> Link {
        let address = member.address.as_str().into();
        Link { node: self.0.clone(), to, address, connection: Arc::default() }
    }
}

impl Link {
    async fn dial(&self) -> io::Result<(Connection, Release)> {
        // The node may have moved since Raft made this link.
        let latest = self.node.member(self.to).map(|member| member.address);
        let address = latest.as_deref().unwrap_or(&self.address);
        let (connection, info) = self.node.dial(address, Purpose::Raft { with: self.to }).await?;
        Ok((connection, info.release))
    }

    /// Raft may give up on a call at any point. So a call has a task of its own, which sees it
    /// through and leaves the connection good for the next.
    async fn call(&self, request: Request, bytes: usize) -> Result<Response> {
        let (link, mut kept) = (self.clone(), self.connection.clone().lock_owned().await);
        let call = tokio::spawn(async move {
            let (mut connection, release) = match kept.take() {
                Some(connection) => connection,
                None => link.dial().await?,
            };
            // The folder's format was raised before any entry of that format reached the log.
            release.check_format(link.node.folder.format()).map_err(peer_error)?;
            let time = CALL_TIME + MIB_TIME * (bytes >> 20) as u32;
            let response = with_timeout(time, connection.ask(&request)).await?;
            link.node.note_disk_report(link.to, connection.disk_report());
            *kept = Some((connection, release));
            Ok(response)
        });
        Ok(call.await.unwrap_or_else(|ended| Err(ended.into())).map_err(unreachable)?)
    }

    async fn ask_for_vote(
        &self,
        request: VoteRequest<Types>,
        pre_vote: bool,
    ) -> Result<VoteResponse<Types>> {
        let VoteRequest { vote, last_log_id, leadership_transfer: leader_transfer } = request;
        let (vote, last) = (RaftType::from_raft(vote), RaftType::from_raft(last_log_id));
        match self.call(Request::Vote { vote, last, pre_vote, leader_transfer }, 0).await? {
            Response::Voted { vote, is_granted, last } => {
                Ok(VoteResponse::new(vote.into_raft(), last.into_raft(), is_granted))
            }
            other => Err(unreachable(other.into_error()).into()),
        }
    }
}

fn unreachable(error: io::Error) -> Unreachable<Types> {
    tracing::debug!(%error, "a call to another node failed");
    Unreachable::new(&error)
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = ();

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>> {
        let entries: Vec<LogEntry> = RaftType::from_raft(request.entries);
        // Raft does not purge entries while it is sending them, however slowly. Failing the call
        // lets it purge them, and send a snapshot in their place.
        if entries
            .first()
            .is_some_and(|first| first.id.index <= self.node.snapshot_threshold.load(Relaxed))
        {
            return Err(unreachable(peer_error("it is too far behind")).into());
        }
        let bytes = entries.iter().map(LogEntry::weight).sum();
        let (prev, commit_id) =
            (RaftType::from_raft(request.prev_log_id), RaftType::from_raft(request.leader_commit));
        let request = Request::AppendEntries {
            vote: RaftType::from_raft(request.vote),
            prev,
            entries,
            commit_id,
        };
        match self.call(request, bytes).await? {
            Response::Done => Ok(AppendEntriesResponse::Success),
            Response::Conflict => Ok(AppendEntriesResponse::Conflict),
            Response::HigherVote(vote) => Ok(AppendEntriesResponse::HigherVote(vote.into_raft())),
            other => Err(unreachable(other.into_error()).into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>> {
        self.ask_for_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>> {
        if self.node.log.syncs.lock().is_electing() {
            return Err(unreachable(peer_error("an election is under way")).into());
        }
        self.ask_for_vote(request, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>> {
        let (vote, to) = (RaftType::from_raft(*request.from_leader()), *request.to_node_id());
        let last = RaftType::from_raft(request.last_log_id().copied());
        match self.call(Request::TransferLeader { vote, to, last }, 0).await? {
            Response::Done => Ok(Ok(())),
            other => Err(unreachable(other.into_error()).into()),
        }
    }

    async fn full_snapshot(
        &mut self,
        vote: RaftVote,
        Snapshot { meta, .. }: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> std::result::Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let least = meta.last_log_id.map_or(0, |last| last.index);
        let send = async {
            let (connection, release) = self.dial().await?;
            self.node.send_store(Recipient { id: self.to, connection, release }, vote, least).await
        };
        tokio::select! {
            vote = send => Ok(SnapshotResponse::new(vote.map_err(unreachable)?)),
            closed = cancelled => Err(closed.into()),
        }
    }
}
