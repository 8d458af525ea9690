//! The receiving end of Raft's calls.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest,
};
use tokio::time::sleep;

use super::{
    Node, Purpose, peer_error,
    protocol::{Connection, Request, Response},
    types::{RaftType, Types},
    with_timeout,
};
use crate::{access::Peer, journal::replica::LogEntry, transport::Socket};

/// Longer than an idle leader goes without a commit.
const IDLE_TIME: Duration = Duration::from_mins(3);
/// How long entries wait for this node's engine to make room for them, and how often they look.
const ROOM_TIME: Duration = Duration::from_secs(1);
const ROOM_POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Node {
    /// Shakes hands with a node. Raft's calls are then answered on a task of their own, and a
    /// tunnel is handed back with the client that it is for.
    pub async fn admit(self: Arc<Self>, socket: Socket, peer: Peer) -> Option<(Socket, Peer)> {
        match self.greet(socket, peer).await {
            Ok((connection, Purpose::Tunnel(client))) => {
                return Some((connection.into_socket(), client));
            }
            Ok((connection, Purpose::Raft { .. })) => {
                tokio::spawn(async move { self.serve(connection).await });
            }
            Ok((_, Purpose::Probe)) => {}
            Err(why) => tracing::debug!(peer = %peer.address, %why, "turned a node away"),
        }
        None
    }

    async fn serve(self: &Arc<Self>, mut connection: Connection) -> io::Result<()> {
        let _permit = self.links.try_acquire().map_err(peer_error)?;
        self.raft.wait().await;
        loop {
            let request = with_timeout(IDLE_TIME, connection.receive()).await?;
            let response = self.handle(request, &mut connection).await;
            let response = response.unwrap_or_else(|why| Response::Failed(why.to_string()));
            with_timeout(IDLE_TIME, connection.send(&(response, self.disk_report()))).await?;
        }
    }

    async fn handle(
        self: &Arc<Self>,
        request: Request,
        connection: &mut Connection,
    ) -> io::Result<Response> {
        let raft = self.raft();
        Ok(match request {
            Request::AppendEntries { vote, prev, entries, commit_id } => {
                for entry in &entries {
                    self.raise_folder_format(entry.format().map_err(peer_error)?).await?;
                }
                let (vote, entries) = (vote.into_raft(), entries.into_raft());
                let (prev_log_id, leader_commit) = (prev.into_raft(), commit_id.into_raft());
                let request = AppendEntriesRequest { vote, prev_log_id, entries, leader_commit };
                self.append(request).await?
            }
            Request::Vote { vote, last, pre_vote, leader_transfer: leadership_transfer } => {
                let (vote, last_log_id) = (vote.into_raft(), last.into_raft());
                let request = VoteRequest { vote, last_log_id, leadership_transfer };
                let cast =
                    if pre_vote { raft.pre_vote(request).await } else { raft.vote(request).await };
                let cast = cast.map_err(peer_error)?;
                let (vote, last) =
                    (RaftType::from_raft(cast.vote), RaftType::from_raft(cast.last_log_id));
                let is_too_soon = pre_vote && self.log.syncs.lock().is_electing();
                Response::Voted { vote, is_granted: cast.vote_granted && !is_too_soon, last }
            }
            // Raft would make this node a candidate at once, though it could not serve yet. If it
            // refuses, the others hold an ordinary election.
            Request::TransferLeader { to, .. }
                if to == self.log.identity().raft_id && !self.has_engine.load(Relaxed) =>
            {
                return Err(peer_error("it is still loading its store"));
            }
            Request::TransferLeader { vote, to, last } => {
                let request = TransferLeaderRequest::new(vote.into_raft(), to, last.into_raft());
                raft.handle_transfer_leader(request)
                    .await
                    .map_err(peer_error)?
                    .map_err(peer_error)?;
                Response::Done
            }
            Request::InstallSnapshot { vote, position, bytes } => {
                let taken = self.take_store(connection, vote.into_raft(), position, bytes).await;
                let taken = taken
                    .inspect_err(|why| tracing::warn!(%why, "did not take the leader's store"));
                Response::SnapshotInstalled(RaftType::from_raft(taken?))
            }
            Request::ReadBlobs(ids) => self.read_blobs(ids).await?,
            Request::ReadStore { least } => self.read_store(connection, least).await?,
        })
    }

    async fn append(&self, request: AppendEntriesRequest<Types>) -> io::Result<Response> {
        if request.entries.is_empty() {
            return self.answer_heartbeat(request).await;
        }
        let _lock = with_timeout(ROOM_TIME, async { Ok(self.appending.lock().await) }).await?;
        let held =
            request.entries.iter().take_while(|it| self.log.has(RaftType::from_raft(it.log_id)));
        let (held, new) = request.entries.split_at(held.count());
        let bytes = new.iter().map(|entry| LogEntry::from_raft(entry.clone()).weight()).sum();
        let has_room = || self.disk_has_room(bytes) && bytes <= self.log.room();
        if !has_room() {
            // The log is freed only after the engine has applied it, and the engine applies only
            // committed entries. So pass the leader's commit index on before waiting for room.
            let without_new = AppendEntriesRequest { entries: held.to_vec(), ..request };
            match self.pass_to_raft(without_new).await? {
                Response::Done => {}
                refusal => return Ok(refusal),
            }
            let room = async {
                while !has_room() {
                    sleep(ROOM_POLL_INTERVAL).await;
                }
                Ok(())
            };
            with_timeout(ROOM_TIME, room).await?;
        }
        self.pass_to_raft(request).await
    }

    pub(super) async fn pass_to_raft(
        &self,
        request: AppendEntriesRequest<Types>,
    ) -> io::Result<Response> {
        let response = match self.raft().append_entries(request).await.map_err(peer_error)? {
            AppendEntriesResponse::HigherVote(vote) => {
                return Ok(Response::HigherVote(RaftType::from_raft(vote)));
            }
            AppendEntriesResponse::Success => Response::Done,
            AppendEntriesResponse::Conflict => Response::Conflict,
            AppendEntriesResponse::PartialSuccess(_) => unreachable!("only a network makes that"),
        };
        self.note_leader_heard();
        Ok(response)
    }
}
