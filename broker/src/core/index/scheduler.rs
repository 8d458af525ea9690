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
    message::{IndexKey, MessageState},
};

/// Each level below this holds a group's ready messages of one priority, the highest at level 0.
/// This level holds its leased and delayed messages, which block the group in an ordered queue.
const NOT_READY: u8 = limits::PRIORITY + 1;

/// After a change of rules, so many groups are reviewed at a time.
const REVIEW_SLICE: usize = 1_024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rules {
    pub ordered: bool,
    pub max_leased_per_group: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Scheduler {
    rules: Rules,
    members: SeqSet<(Group, u8)>,
    groups: BTreeMap<Group, GroupState>,
    offers: BTreeMap<Turn, Seq>,
    /// Groups whose offer may be out of date.
    edited: Vec<Group>,
    /// The offers of this group and of all after it were made under other rules.
    outdated_from: Option<Group>,
    turns_given: u64,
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
    /// The group is ordered and has messages leased, all of them later than the one on offer.
    overlaps: bool,
    level: u8,
    order: u64,
}

impl Rules {
    fn has_room(self, leased: u64) -> bool {
        let most = if self.ordered { Some(1) } else { self.max_leased_per_group };
        most.is_none_or(|most| leased < most)
    }
}

fn level(key: &IndexKey) -> Option<u8> {
    match key.state {
        MessageState::Ready => Some(limits::PRIORITY - key.priority),
        MessageState::Leased | MessageState::Delayed => Some(NOT_READY),
        MessageState::Held => None,
    }
}

impl Scheduler {
    pub fn set_rules(&mut self, rules: Rules) {
        if std::mem::replace(&mut self.rules, rules) != rules {
            self.outdated_from = Some(Group::default());
            self.review_outdated();
        }
    }

    /// Whether some offers were made under other rules. Until none is, nothing is delivered.
    pub fn is_outdated(&self) -> bool {
        self.outdated_from.is_some()
    }

    /// Marks the next slice of those offers for review, so that a queue with a million groups does
    /// not hold up the others.
    pub fn review_outdated(&mut self) {
        let Some(from) = self.outdated_from else { return };
        let mut groups = self.groups.range(from..).map(|(&id, _)| id);
        let slice = Vec::from_iter(groups.by_ref().take(REVIEW_SLICE));
        self.outdated_from = groups.next();
        slice.into_iter().for_each(|id| _ = self.edit(id));
    }

    pub(in crate::core) fn insert(&mut self, seq: Seq, key: &IndexKey) {
        let Some(level) = level(key) else { return };
        self.members.insert((key.group, level), seq);
        let group = self.edit(key.group);
        group.members += 1;
        if key.state == MessageState::Leased {
            group.leased += 1;
            // The group has had its turn, so its next offer goes behind those of the others.
            if let Some(turn) = group.turn.take() {
                self.offers.remove(&turn);
            }
        }
    }

    pub(in crate::core) fn remove(&mut self, seq: Seq, key: &IndexKey) {
        let Some(level) = level(key) else { return };
        self.members.remove((key.group, level), seq);
        let group = self.edit(key.group);
        group.members -= 1;
        group.leased -= u64::from(key.state == MessageState::Leased);
    }

    /// The message to deliver next.
    pub fn next(&mut self) -> Option<Seq> {
        self.review_edited();
        let first = self.offers.first_key_value().filter(|(turn, _)| !turn.overlaps);
        first.map(|(_, &seq)| seq).filter(|_| !self.is_outdated())
    }

    /// Like [`Self::next`], but an ordered group whose oldest message is ready also takes its turn
    /// while later ones are leased.
    pub fn next_overlapping(&mut self) -> Option<Seq> {
        self.review_edited();
        let first = |overlaps| self.offers.range(Turn { overlaps, level: 0, order: 0 }..).next();
        let firsts = [false, true].into_iter().filter_map(first);
        let first = firsts.min_by_key(|(turn, _)| (turn.level, turn.order));
        first.map(|(_, &seq)| seq).filter(|_| !self.is_outdated())
    }

    /// The message that follows `last` in its group, if that one is ready.
    pub fn next_after(&self, (group, last): (Group, Seq)) -> Option<Seq> {
        let after = |level| Some((self.members.first_after((group, level), last)?, level));
        let (seq, level) = (0..=NOT_READY).filter_map(after).min()?;
        (level != NOT_READY).then_some(seq)
    }

    /// How many groups have unfinished messages.
    pub fn group_count(&mut self) -> usize {
        self.review_edited();
        self.groups.len()
    }

    /// The same, and those that have emptied since the last review.
    pub fn groups_in_memory(&self) -> usize {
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
            let overlaps = !self.rules.has_room(group.leased);
            if group.members == 0 {
                self.groups.remove(&id);
            } else if (self.rules.ordered || !overlaps)
                && let Some((level, seq)) = offer(&self.members, id, self.rules)
            {
                self.turns_given += 1;
                let order = old.map_or(self.turns_given, |turn| turn.order);
                let turn = Turn { overlaps, level, order };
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
    let first_from = |level: u8| {
        let found = members.range((group, level)..=(group, u8::MAX)).next();
        found.map(|((_, level), seq)| (level, seq))
    };
    let head = if rules.ordered {
        let heads = std::iter::successors(first_from(0), |&(level, _)| first_from(level + 1));
        heads.min_by_key(|&(_, seq)| seq)
    } else {
        first_from(0)
    };
    head.filter(|&(level, _)| level != NOT_READY)
}
