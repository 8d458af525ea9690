//! openraft's types, and how they map to ours, which are the ones stored and sent.

use std::fmt;

use bytes::Bytes;
use openraft::{EntryPayload, impls::leader_id_adv, type_config::alias};

use super::machine::Machine;
use crate::journal::replica::{
    Content, Entry, EntryId, Incarnation, Member, Members, Position, Term, Vote,
};

openraft::declare_raft_types!(pub Types: D = Proposal, R = (), NodeId = Incarnation, Node = Member);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type LeaderId = leader_id_adv::LeaderId<u64, Incarnation>;
pub type LogId = alias::LogIdOf<Types>;
pub type RaftVote = alias::VoteOf<Types>;
pub type RaftEntry = alias::EntryOf<Types>;
pub type Membership = openraft::Membership<Incarnation, Member>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type Meta = alias::SnapshotMetaOf<Types>;
/// The store is not Raft's to carry; `snapshot` moves it.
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

/// One of our types that openraft has a twin of.
pub trait Twin {
    type Theirs;

    fn of(theirs: Self::Theirs) -> Self;
    fn theirs(self) -> Self::Theirs;
}

impl<T: Twin> Twin for Option<T> {
    type Theirs = Option<T::Theirs>;

    fn of(theirs: Self::Theirs) -> Self {
        theirs.map(T::of)
    }

    fn theirs(self) -> Self::Theirs {
        self.map(T::theirs)
    }
}

impl<T: Twin> Twin for Vec<T> {
    type Theirs = Vec<T::Theirs>;

    fn of(theirs: Self::Theirs) -> Self {
        theirs.into_iter().map(T::of).collect()
    }

    fn theirs(self) -> Self::Theirs {
        self.into_iter().map(T::theirs).collect()
    }
}

impl Twin for Term {
    type Theirs = LeaderId;

    fn of(id: LeaderId) -> Self {
        Self { number: id.term, leader: id.node_id }
    }

    fn theirs(self) -> LeaderId {
        LeaderId { term: self.number, node_id: self.leader }
    }
}

impl Twin for Vote {
    type Theirs = RaftVote;

    fn of(vote: RaftVote) -> Self {
        Self { term: Term::of(vote.leader_id), is_won: vote.committed }
    }

    fn theirs(self) -> RaftVote {
        RaftVote { leader_id: self.term.theirs(), committed: self.is_won }
    }
}

impl Twin for EntryId {
    type Theirs = LogId;

    fn of(id: LogId) -> Self {
        Self { term: Term::of(id.leader_id), index: id.index }
    }

    fn theirs(self) -> LogId {
        LogId::new(self.term.theirs(), self.index)
    }
}

impl Twin for Members {
    type Theirs = Membership;

    fn of(membership: Membership) -> Self {
        let all = membership.nodes().map(|(&id, member)| (id, member.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), all }
    }

    fn theirs(self) -> Membership {
        // It fails only for no voters at all.
        Membership::new(self.voters, self.all).unwrap_or_default()
    }
}

impl Twin for Entry {
    type Theirs = RaftEntry;

    fn of(entry: RaftEntry) -> Self {
        let content = match entry.payload {
            EntryPayload::Blank => Content::Blank,
            EntryPayload::Normal(Proposal(commit)) => Content::Commit(commit),
            EntryPayload::Membership(members) => Content::Members(Box::new(Members::of(members))),
        };
        Self { id: EntryId::of(entry.log_id), content }
    }

    fn theirs(self) -> RaftEntry {
        let payload = match self.content {
            Content::Blank => EntryPayload::Blank,
            Content::Commit(commit) => EntryPayload::Normal(Proposal(commit)),
            Content::Members(members) => EntryPayload::Membership(members.theirs()),
        };
        RaftEntry { log_id: self.id.theirs(), payload }
    }
}

impl Twin for Position {
    type Theirs = Meta;

    fn of(Meta { last_log_id, last_membership }: Meta) -> Self {
        Self {
            last: EntryId::of(last_log_id.expect("no snapshot is taken of an empty log")),
            members_since: Twin::of(*last_membership.log_id()),
            members: Members::of(last_membership.membership().clone()),
        }
    }

    fn theirs(self) -> Meta {
        let members = StoredMembership::new(self.members_since.theirs(), self.members.theirs());
        Meta { last_log_id: Some(self.last.theirs()), last_membership: members }
    }
}
