//! What this node knows of the cluster.

use std::{io, sync::atomic::Ordering::Relaxed, time::Instant};

use futures_util::future::join_all;
use leaseq_proto::wire::{self, NodeRole};
use openraft::Instant as _;

use super::{
    NODE_TIMEOUT, Node,
    node_info::{NodeInfo, OTHER_FOLDER},
    types::{LeaderId, Metrics},
};
use crate::journal::replica::{Member, RaftId};

/// A follower counts as keeping up while it lacks no more confirmed entries than this.
const KEEPING_UP: u64 = 1_024;

/// One member. Of the others, only a leader knows whether they are heard and what they lack.
pub struct MemberStatus {
    pub id: RaftId,
    pub member: Member,
    pub votes: bool,
    pub is_heard: bool,
    pub lag: Option<u64>,
}

/// The term in which this node leads, as long as a majority answers.
pub fn term_led(metrics: &Metrics) -> Option<LeaderId> {
    // The only voter is a majority by itself, and has nobody whose answer would renew the time.
    let has_majority = metrics.membership_config.voter_ids().eq([metrics.id])
        || metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < NODE_TIMEOUT);
    (metrics.state.is_leader() && has_majority).then_some(metrics.vote.leader_id)
}

/// The node that is best placed to lead next.
pub fn successor(metrics: &Metrics) -> Option<RaftId> {
    let others = statuses(metrics)
        .filter(|status| status.votes && status.is_heard && status.id != metrics.id);
    others.min_by_key(|status| status.lag.unwrap_or(u64::MAX)).map(|status| status.id)
}

fn statuses(metrics: &Metrics) -> impl Iterator<Item = MemberStatus> {
    metrics.membership_config.nodes().map(|(&id, member)| {
        let is_own = id == metrics.id;
        let heard = metrics.heartbeat.as_ref().and_then(|all| *all.get(&id)?);
        let matched = metrics.replication.as_ref().and_then(|all| *all.get(&id)?);
        MemberStatus {
            id,
            member: member.clone(),
            votes: metrics.membership_config.voter_ids().any(|voter| voter == id),
            is_heard: is_own || heard.is_some_and(|at| at.elapsed() < NODE_TIMEOUT),
            lag: matched
                .zip(metrics.last_log_index)
                .map(|(it, last)| last.saturating_sub(it.index)),
        }
    })
}

impl Node {
    pub(super) fn statuses(&self) -> Vec<MemberStatus> {
        self.observe(|metrics| statuses(metrics).collect()).unwrap_or_default()
    }

    pub(super) fn member(&self, id: RaftId) -> Option<Member> {
        self.observe(|metrics| metrics.membership_config.get_node(&id).cloned())?
    }

    pub(super) fn note_leader_heard(&self) {
        *self.leader_heard_at.lock() = Some(Instant::now());
    }

    /// The leader, unless it has been silent.
    fn leader(&self) -> Option<RaftId> {
        let is_heard = self.leader_heard_at.lock().is_some_and(|at| at.elapsed() < NODE_TIMEOUT);
        self.observe(|metrics| {
            let other = metrics.current_leader.filter(|&id| is_heard && id != metrics.id);
            other.or(term_led(metrics).map(|_| metrics.id))
        })?
    }

    /// Where the leader is, if it is another node.
    pub fn leader_address(&self) -> Option<String> {
        let leader = self.leader().filter(|&id| id != self.log.identity().raft_id);
        Some(self.member(leader?)?.address)
    }

    /// Whether it follows a leader, and could take over at once.
    pub fn is_standing_by(&self) -> bool {
        let keeps_up = self.observe(|metrics| {
            let [own, all] =
                [metrics.last_applied, metrics.cluster_committed].map(|it| Some(it?.index));
            metrics.state.is_follower()
                && own.zip(all).is_some_and(|(own, all)| own + KEEPING_UP >= all)
        });
        keeps_up == Some(true) && self.has_engine.load(Relaxed) && self.leader_address().is_some()
    }

    /// What it knows without asking anybody.
    pub fn local_view(&self) -> wire::Cluster {
        self.describe(&self.statuses())
    }

    /// Like [`Self::local_view`], but asks each node for its release, and says what is wrong with
    /// each that is silent.
    pub async fn probed_view(&self) -> wire::Cluster {
        let mut statuses = self.statuses();
        if statuses.is_empty() {
            let unformed = |(&node, address): (_, &String)| {
                let member = Member { node, address: address.clone() };
                MemberStatus {
                    id: if node == self.settings.node { self.log.identity().raft_id } else { 0 },
                    member,
                    votes: false,
                    is_heard: node == self.settings.node,
                    lag: None,
                }
            };
            statuses = self.settings.peers.iter().map(unformed).collect();
        }
        statuses.sort_by_key(|status| (status.member.node, !status.votes));
        let mut cluster = self.describe(&statuses);
        let asked = cluster.nodes.iter_mut().zip(&statuses).map(async |(node, status)| {
            let info = self.ask(status).await.map_err(|why| why.to_string());
            node.release = info.as_ref().map(|it| it.release.version.clone()).unwrap_or_default();
            if !status.is_heard {
                let checked = info.and_then(|info| self.check_member(status, &info));
                node.trouble = checked.err().unwrap_or_default();
            }
        });
        join_all(asked).await;
        cluster
    }

    /// What a member says of itself now.
    pub(super) async fn ask(&self, status: &MemberStatus) -> io::Result<NodeInfo> {
        if status.id == self.log.identity().raft_id {
            return Ok(self.info());
        }
        self.probe(&status.member.address).await
    }

    /// Fails unless the node that answered at a member's address is that member, and can follow.
    pub(super) fn check_member(
        &self,
        status: &MemberStatus,
        info: &NodeInfo,
    ) -> Result<(), String> {
        if status.id != 0 && self.check_node(status.member.node, info)? != status.id {
            return Err(OTHER_FOLDER.into());
        }
        Ok(())
    }

    fn describe(&self, statuses: &[MemberStatus]) -> wire::Cluster {
        let leader = self.leader();
        let describe = |status: &MemberStatus| wire::Node {
            id: status.member.node,
            address: status.member.address.clone(),
            role: match status.votes {
                _ if Some(status.id) == leader => NodeRole::Leader,
                true => NodeRole::Follower,
                false => NodeRole::Learner,
            }
            .into(),
            lag_commits: status.lag,
            trouble: if status.is_heard { "" } else { "it is silent" }.into(),
            release: String::new(),
        };
        wire::Cluster {
            format: self.folder.format().number(),
            id: self.log.identity().cluster.unwrap_or(0),
            answered_by: self.settings.node,
            term: self.observe(|metrics| metrics.current_term).unwrap_or(0),
            nodes: statuses.iter().map(describe).collect(),
        }
    }
}
