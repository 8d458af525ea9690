//! Decides which ready message goes out next.
//!
//! Each group offers one message: its most urgent, oldest ready one, or in an ordered queue its
//! oldest one if that is ready. The highest priority on offer wins, and groups with equal offers
//! take turns. A group that is blocked or at its limit offers nothing and costs a receive nothing.

use std::collections::BTreeMap;

use leaseq_proto::limits;

use super::SeqSet;
use crate::core::{
    ids::{Group, Seq},
    message::{MessageState, Standing},
};

/// Lanes below this hold a group's ready messages, most urgent first. This one holds its leased
/// and delayed ones, which matter only to order.
const NOT_READY: u8 = limits::PRIORITY + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rules {
    pub ordered: bool,
    pub max_leased_per_group: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Lanes {
    rules: Rules,
    members: SeqSet<(Group, u8)>,
    groups: BTreeMap<Group, GroupState>,
    offers: BTreeMap<Turn, Seq>,
    /// Groups whose offer may be out of date.
    edited: Vec<Group>,
    tickets: u64,
}

#[derive(Debug, Default)]
struct GroupState {
    members: u64,
    leased: u64,
    turn: Option<Turn>,
    edited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    lane: u8,
    ticket: u64,
}

impl Rules {
    fn has_room(self, leased: u64) -> bool {
        let most = if self.ordered { Some(1) } else { self.max_leased_per_group };
        most.is_none_or(|most| leased < most)
    }
}

fn lane(standing: &Standing) -> Option<u8> {
    match standing.state {
        MessageState::Ready => Some(limits::PRIORITY - standing.priority),
        MessageState::Leased | MessageState::Delayed => Some(NOT_READY),
        MessageState::Held => None,
    }
}

impl Lanes {
    pub fn set_rules(&mut self, rules: Rules) {
        if std::mem::replace(&mut self.rules, rules) != rules {
            self.edited = self.groups.keys().copied().collect();
            self.groups.values_mut().for_each(|group| group.edited = true);
        }
    }

    pub(in crate::core) fn insert(&mut self, seq: Seq, standing: &Standing) {
        let Some(lane) = lane(standing) else { return };
        self.members.insert((standing.group, lane), seq);
        let group = self.edit(standing.group);
        group.members += 1;
        if standing.state == MessageState::Leased {
            group.leased += 1;
            // It has had its turn.
            if let Some(turn) = group.turn.take() {
                self.offers.remove(&turn);
            }
        }
    }

    pub(in crate::core) fn remove(&mut self, seq: Seq, standing: &Standing) {
        let Some(lane) = lane(standing) else { return };
        self.members.remove((standing.group, lane), seq);
        let group = self.edit(standing.group);
        group.members -= 1;
        group.leased -= u64::from(standing.state == MessageState::Leased);
    }

    /// The message to deliver next.
    pub fn next(&mut self) -> Option<Seq> {
        self.review_edited();
        self.offers.first_key_value().map(|(_, &seq)| seq)
    }

    /// The same, unless a run that has come this far can go on with its group's next message.
    pub fn next_in(&mut self, run: Option<(Group, Seq)>) -> Option<Seq> {
        let follower = run.and_then(|(group, last)| {
            let after = |lane| Some((self.members.first_after((group, lane), last)?, lane));
            (0..=NOT_READY).filter_map(after).min().filter(|&(_, lane)| lane != NOT_READY)
        });
        follower.map(|(seq, _)| seq).or_else(|| self.next())
    }

    /// How many groups have unfinished messages.
    pub fn group_count(&mut self) -> usize {
        self.review_edited();
        self.groups.len()
    }

    /// Whether one more message of this group may be leased.
    pub fn has_room(&self, group: Group) -> bool {
        self.rules.has_room(self.groups.get(&group).map_or(0, |group| group.leased))
    }

    /// Brings the offers up to date, and forgets groups that are empty.
    pub fn review_edited(&mut self) {
        for id in self.edited.drain(..) {
            let group = self.groups.get_mut(&id).expect("only this loop removes groups");
            group.edited = false;
            let old = group.turn.take().inspect(|turn| _ = self.offers.remove(turn));
            if group.members == 0 {
                self.groups.remove(&id);
            } else if self.rules.has_room(group.leased)
                && let Some((lane, seq)) = offer(&self.members, id, self.rules)
            {
                self.tickets += 1;
                let turn = Turn { lane, ticket: old.map_or(self.tickets, |turn| turn.ticket) };
                self.offers.insert(turn, seq);
                group.turn = Some(turn);
            }
        }
    }

    fn edit(&mut self, id: Group) -> &mut GroupState {
        let group = self.groups.entry(id).or_default();
        if !std::mem::replace(&mut group.edited, true) {
            self.edited.push(id);
        }
        group
    }
}

fn offer(members: &SeqSet<(Group, u8)>, group: Group, rules: Rules) -> Option<(u8, Seq)> {
    let first_from = |lane: u8| {
        let found = members.range((group, lane)..=(group, u8::MAX)).next();
        found.map(|((_, lane), seq)| (lane, seq))
    };
    let head = if rules.ordered {
        let heads = std::iter::successors(first_from(0), |&(lane, _)| first_from(lane + 1));
        heads.min_by_key(|&(_, seq)| seq)
    } else {
        first_from(0)
    };
    head.filter(|&(lane, _)| lane != NOT_READY)
}
