//! What this node knows of the cluster.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use leaseq_proto::wire::{self, NodeRole};
use openraft::Instant as _;

use super::{
    Node, SILENCE,
    members::OTHER_FOLDER,
    types::{LeaderId, Metrics},
};
use crate::journal::replica::{Incarnation, Member};

/// A follower counts as keeping up while it lacks no more confirmed entries than this.
const KEEPING_UP: u64 = 1_024;

/// One member. Of the others, only a leader knows whether they are heard and what they lack.
pub struct Seat {
    pub id: Incarnation,
    pub member: Member,
    pub votes: bool,
    pub is_heard: bool,
    pub lag: Option<u64>,
}

/// The term in which this node leads, as long as a majority answers.
pub fn term_led(metrics: &Metrics) -> Option<LeaderId> {
    let has_majority = metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < SILENCE);
    (metrics.state.is_leader() && has_majority).then_some(metrics.vote.leader_id)
}

/// The node that is best placed to lead next.
pub fn heir(metrics: &Metrics) -> Option<Incarnation> {
    let others = seats(metrics).filter(|seat| seat.votes && seat.is_heard && seat.id != metrics.id);
    others.min_by_key(|seat| seat.lag.unwrap_or(u64::MAX)).map(|seat| seat.id)
}

fn seats(metrics: &Metrics) -> impl Iterator<Item = Seat> {
    metrics.membership_config.nodes().map(|(&id, member)| {
        let is_own = id == metrics.id;
        let heard = metrics.heartbeat.as_ref().and_then(|all| *all.get(&id)?);
        let matched = metrics.replication.as_ref().and_then(|all| *all.get(&id)?);
        Seat {
            id,
            member: member.clone(),
            votes: metrics.membership_config.voter_ids().any(|voter| voter == id),
            is_heard: is_own || heard.is_some_and(|at| at.elapsed() < SILENCE),
            lag: matched
                .zip(metrics.last_log_index)
                .map(|(it, last)| last.saturating_sub(it.index)),
        }
    })
}

impl Node {
    pub(super) fn seats(&self) -> Vec<Seat> {
        self.observe(|metrics| seats(metrics).collect()).unwrap_or_default()
    }

    pub(super) fn member(&self, id: Incarnation) -> Option<Member> {
        self.observe(|metrics| metrics.membership_config.get_node(&id).cloned())?
    }

    /// The leader, unless it has been silent.
    fn leader(&self) -> Option<Incarnation> {
        let is_heard = self.leader_heard_at.lock().is_some_and(|at| at.elapsed() < SILENCE);
        self.observe(|metrics| {
            let other = metrics.current_leader.filter(|&id| is_heard && id != metrics.id);
            other.or(term_led(metrics).map(|_| metrics.id))
        })?
    }

    /// Where the leader is, if it is another node.
    pub fn leader_address(&self) -> Option<String> {
        let leader = self.leader().filter(|&id| id != self.log.identity().incarnation);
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
    pub fn glance(&self) -> wire::Cluster {
        self.describe(&self.seats())
    }

    /// Asks each node that it has not heard from, and says what is wrong with it.
    pub async fn survey(&self) -> wire::Cluster {
        let mut seats = self.seats();
        if seats.is_empty() {
            let unformed = |(&node, address): (_, &String)| {
                let member = Member { node, address: address.clone() };
                Seat {
                    id: 0,
                    member,
                    votes: false,
                    is_heard: node == self.settings.node,
                    lag: None,
                }
            };
            seats = self.settings.peers.iter().map(unformed).collect();
        }
        seats.sort_by_key(|seat| (seat.member.node, !seat.votes));
        let mut cluster = self.describe(&seats);
        let unheard = cluster.nodes.iter_mut().zip(&seats).filter(|(_, seat)| !seat.is_heard);
        join_all(unheard.map(async |(node, seat)| {
            node.trouble = self.diagnose(seat).await.err().unwrap_or_default();
        }))
        .await;
        cluster
    }

    async fn diagnose(&self, seat: &Seat) -> Result<(), String> {
        let standing = self.probe(&seat.member.address).await.map_err(|why| why.to_string())?;
        if seat.id != 0 && self.check_newcomer(seat.member.node, &standing)? != seat.id {
            return Err(OTHER_FOLDER.into());
        }
        Ok(())
    }

    fn describe(&self, seats: &[Seat]) -> wire::Cluster {
        let leader = self.leader();
        let describe = |seat: &Seat| wire::Node {
            id: seat.member.node,
            address: seat.member.address.clone(),
            role: match seat.votes {
                _ if Some(seat.id) == leader => NodeRole::Leader,
                true => NodeRole::Follower,
                false => NodeRole::Learner,
            }
            .into(),
            lag_commits: seat.lag,
            trouble: if seat.is_heard { "" } else { "it is silent" }.into(),
        };
        wire::Cluster {
            id: self.log.identity().cluster.unwrap_or(0),
            answered_by: self.settings.node,
            term: self.observe(|metrics| metrics.current_term).unwrap_or(0),
            nodes: seats.iter().map(describe).collect(),
        }
    }
}
