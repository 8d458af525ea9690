//! Answering another node.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest,
};
use tokio::time::sleep;

use super::{
    Node, Purpose,
    protocol::{Connection, Request, Response},
    trouble,
    types::{Twin, Types},
    within,
};
use crate::{access::Peer, journal::replica::Entry, transport::Socket};

/// Longer than an idle leader goes without a commit.
const IDLE_TIME: Duration = Duration::from_mins(3);
/// How long entries wait for this node's engine to make room for them, and how often they look.
const ROOM_TIME: Duration = Duration::from_secs(1);
const ROOM_GLANCE: Duration = Duration::from_millis(10);

impl Node {
    /// Shakes hands with a node. Raft's calls are then answered on a task of their own, and a
    /// tunnel is handed back with the client that it is for.
    pub async fn admit(self: Arc<Self>, socket: Socket, peer: Peer) -> Option<(Socket, Peer)> {
        match self.greet(socket, peer).await {
            Ok((connection, Purpose::Tunnel(client))) => {
                return Some((connection.into_socket(), client));
            }
            Ok((connection, Purpose::Raft { .. })) => {
                tokio::spawn(async move { self.answer(connection).await });
            }
            Ok((_, Purpose::Probe)) => {}
            Err(why) => tracing::debug!(peer = %peer.address, %why, "turned a node away"),
        }
        None
    }

    async fn answer(self: &Arc<Self>, mut connection: Connection) -> io::Result<()> {
        let _place = self.links.try_acquire().map_err(trouble)?;
        self.raft.wait().await;
        loop {
            let request = within(IDLE_TIME, connection.receive()).await?;
            let response = self.carry_out(request, &mut connection).await;
            let response = response.unwrap_or_else(|why| Response::Failed(why.to_string()));
            within(IDLE_TIME, connection.send(&response)).await?;
        }
    }

    async fn carry_out(
        self: &Arc<Self>,
        request: Request,
        connection: &mut Connection,
    ) -> io::Result<Response> {
        let raft = self.raft();
        Ok(match request {
            Request::Append { vote, after, entries, confirmed } => {
                let (vote, entries) = (vote.theirs(), entries.theirs());
                let (prev_log_id, leader_commit) = (after.theirs(), confirmed.theirs());
                let request = AppendEntriesRequest { vote, prev_log_id, entries, leader_commit };
                self.append(request).await?
            }
            Request::Vote { vote, last, is_trial, is_heir: leadership_transfer } => {
                let (vote, last_log_id) = (vote.theirs(), last.theirs());
                let request = VoteRequest { vote, last_log_id, leadership_transfer };
                let cast =
                    if is_trial { raft.pre_vote(request).await } else { raft.vote(request).await };
                let cast = cast.map_err(trouble)?;
                let (vote, last) = (Twin::of(cast.vote), Twin::of(cast.last_log_id));
                Response::Voted { vote, is_granted: cast.vote_granted, last }
            }
            // Raft would have it stand at once. This way another is elected.
            Request::HandOver { to, .. }
                if to == self.log.identity().incarnation && !self.has_engine.load(Relaxed) =>
            {
                return Err(trouble("it is still loading its store"));
            }
            Request::HandOver { vote, to, last } => {
                let request = TransferLeaderRequest::new(vote.theirs(), to, last.theirs());
                raft.handle_transfer_leader(request).await.map_err(trouble)?.map_err(trouble)?;
                Response::Done
            }
            Request::Store { vote, position, bytes } => {
                let taken = self.take_store(connection, vote.theirs(), position, bytes).await;
                let taken = taken
                    .inspect_err(|why| tracing::warn!(%why, "did not take the leader's store"));
                Response::Took(Twin::of(taken?))
            }
        })
    }

    async fn append(&self, request: AppendEntriesRequest<Types>) -> io::Result<Response> {
        if request.entries.is_empty() {
            return self.pass_to_raft(request).await;
        }
        let _turn = within(ROOM_TIME, async { Ok(self.appending.lock().await) }).await?;
        let held = request.entries.iter().take_while(|it| self.log.has(Twin::of(it.log_id)));
        let (held, new) = request.entries.split_at(held.count());
        let bytes = new.iter().map(|entry| Entry::of(entry.clone()).weight()).sum();
        if self.log.room() < bytes {
            // Room comes only once the engine hears that what it holds is confirmed.
            let without_new = AppendEntriesRequest { entries: held.to_vec(), ..request };
            match self.pass_to_raft(without_new).await? {
                Response::Done => {}
                refusal => return Ok(refusal),
            }
            let room = async {
                while self.log.room() < bytes {
                    sleep(ROOM_GLANCE).await;
                }
                Ok(())
            };
            within(ROOM_TIME, room).await?;
        }
        self.pass_to_raft(request).await
    }

    async fn pass_to_raft(&self, request: AppendEntriesRequest<Types>) -> io::Result<Response> {
        let response = match self.raft().append_entries(request).await.map_err(trouble)? {
            AppendEntriesResponse::HigherVote(vote) => {
                return Ok(Response::Outvoted(Twin::of(vote)));
            }
            AppendEntriesResponse::Success => Response::Done,
            AppendEntriesResponse::Conflict => Response::Conflict,
            AppendEntriesResponse::PartialSuccess(_) => unreachable!("only a network makes that"),
        };
        *self.leader_heard_at.lock() = Some(Instant::now());
        Ok(response)
    }
}
