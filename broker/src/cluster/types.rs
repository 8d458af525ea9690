//! openraft's types, and how they map to ours, which are the ones stored and sent.

use std::fmt;

use bytes::Bytes;
use openraft::{EntryPayload, impls::leader_id_adv, type_config::alias};

use super::{runtime::Runtime, state_machine::StateMachine};
use crate::journal::replica::{
    Content, LogEntry, LogId, Member, Members, RaftId, SnapshotMeta, Term, Vote,
};

openraft::declare_raft_types!(
    pub Types: D = Proposal, R = (), NodeId = RaftId, Node = Member, AsyncRuntime = Runtime
);

pub type Raft = openraft::Raft<Types, StateMachine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type LeaderId = leader_id_adv::LeaderId<u64, RaftId>;
pub type RaftLogId = alias::LogIdOf<Types>;
pub type RaftVote = alias::VoteOf<Types>;
pub type RaftEntry = alias::EntryOf<Types>;
pub type RaftMembership = openraft::Membership<RaftId, Member>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type RaftSnapshotMeta = alias::SnapshotMetaOf<Types>;
/// It has no data: the module `snapshot` sends the store itself.
pub type Snapshot = alias::SnapshotOf<Types, ()>;

/// An encoded commit. It holds users' messages, so it shows only its size.
#[derive(Clone)]
pub struct Proposal(pub Bytes);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One of our types that converts to and from one of openraft's.
pub trait RaftType {
    type Raft;

    fn from_raft(raft: Self::Raft) -> Self;
    fn into_raft(self) -> Self::Raft;
}

impl<T: RaftType> RaftType for Option<T> {
    type Raft = Option<T::Raft>;

    fn from_raft(raft: Self::Raft) -> Self {
        raft.map(T::from_raft)
    }

    fn into_raft(self) -> Self::Raft {
        self.map(T::into_raft)
    }
}

impl<T: RaftType> RaftType for Vec<T> {
    type Raft = Vec<T::Raft>;

    fn from_raft(raft: Self::Raft) -> Self {
        raft.into_iter().map(T::from_raft).collect()
    }

    fn into_raft(self) -> Self::Raft {
        self.into_iter().map(T::into_raft).collect()
    }
}

impl RaftType for Term {
    type Raft = LeaderId;

    fn from_raft(id: LeaderId) -> Self {
        Self { number: id.term, leader: id.node_id }
    }

    fn into_raft(self) -> LeaderId {
        LeaderId { term: self.number, node_id: self.leader }
    }
}

impl RaftType for Vote {
    type Raft = RaftVote;

    fn from_raft(vote: RaftVote) -> Self {
        Self { term: Term::from_raft(vote.leader_id), committed: vote.committed }
    }

    fn into_raft(self) -> RaftVote {
        RaftVote { leader_id: self.term.into_raft(), committed: self.committed }
    }
}

impl RaftType for LogId {
    type Raft = RaftLogId;

    fn from_raft(id: RaftLogId) -> Self {
        Self { term: Term::from_raft(id.leader_id), index: id.index }
    }

    fn into_raft(self) -> RaftLogId {
        RaftLogId::new(self.term.into_raft(), self.index)
    }
}

impl RaftType for Members {
    type Raft = RaftMembership;

    fn from_raft(membership: RaftMembership) -> Self {
        let all = membership.nodes().map(|(&id, member)| (id, member.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), all }
    }

    fn into_raft(self) -> RaftMembership {
        // It fails only for no voters at all.
        RaftMembership::new(self.voters, self.all).unwrap_or_default()
    }
}

impl RaftType for LogEntry {
    type Raft = RaftEntry;

    fn from_raft(entry: RaftEntry) -> Self {
        let content = match entry.payload {
            EntryPayload::Blank => Content::Blank,
            EntryPayload::Normal(Proposal(commit)) => Content::Commit(commit),
            EntryPayload::Membership(members) => {
                Content::Members(Box::new(Members::from_raft(members)))
            }
        };
        Self { id: LogId::from_raft(entry.log_id), content }
    }

    fn into_raft(self) -> RaftEntry {
        let payload = match self.content {
            Content::Blank => EntryPayload::Blank,
            Content::Commit(commit) => EntryPayload::Normal(Proposal(commit)),
            Content::Members(members) => EntryPayload::Membership(members.into_raft()),
        };
        RaftEntry { log_id: self.id.into_raft(), payload }
    }
}

impl RaftType for SnapshotMeta {
    type Raft = RaftSnapshotMeta;

    fn from_raft(RaftSnapshotMeta { last_log_id, last_membership }: RaftSnapshotMeta) -> Self {
        Self {
            last: LogId::from_raft(last_log_id.expect("no snapshot is taken of an empty log")),
            members_since: RaftType::from_raft(*last_membership.log_id()),
            members: Members::from_raft(last_membership.membership().clone()),
        }
    }

    fn into_raft(self) -> RaftSnapshotMeta {
        let members =
            StoredMembership::new(self.members_since.into_raft(), self.members.into_raft());
        RaftSnapshotMeta { last_log_id: Some(self.last.into_raft()), last_membership: members }
    }
}
