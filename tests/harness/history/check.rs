//! The promises, and how a history breaks each.
//!
//! A breach is reported only if no order of the calls within their spans, and no guess at the
//! unknown outcomes, would explain what was seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    time::Duration,
};

use leaseq_client::QueueStats;

use super::{
    History, Lease, Outcome, Tag, Verb,
    story::{Story, stories},
};

/// Each restart may round the broker's clock up by a millisecond.
pub(super) const ROUNDING: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// A confirmed send stays until it is acked, or removed by a policy and counted.
    NothingLost,
    /// Every message was sent, not refused, and stored once under an id of its own.
    NothingInvented,
    AckIsFinal,
    OneHolder,
    /// Every delivery but a released one uses an attempt, up to `max_receive_count`.
    BoundedAttempts,
    GroupOrder,
    OneQueue,
    IntactBodies,
    LedgerBalances,
    /// Only a cancel changes an ending, and only that of a dead letter.
    EndingIsFinal,
    ResultIsKept,
    ProgressIsKept,
    /// A cancelled message is never delivered again, and its worker is told. A flow is cancelled if
    /// and only if a call or a failed member asked for that.
    CancelHolds,
    /// A rescheduled message waits for its time.
    NotEarly,
    /// A wait ends when its message does, and otherwise not before its time is up.
    WaitEndsInTime,
    /// A schedule sends only for its own times, and at most once for each.
    ScheduledOnce,
    /// Each time that a schedule has passed was either sent or counted as skipped.
    SentOrSkipped,
    /// A fan-out makes one flow, which sends one closing message when it is due.
    FlowClosesOnce,
    /// A flow closes after its seal and its members, or at its deadline.
    FlowNotEarly,
    FlowCountsTrue,
}

#[derive(Debug)]
pub struct Breach {
    pub promise: Promise,
    pub evidence: String,
}

pub(super) struct Check<'a> {
    pub history: &'a History,
    pub stories: &'a BTreeMap<Option<Tag>, Story<'a>>,
    breaches: Vec<Breach>,
}

impl History {
    pub fn breaches(&self) -> Vec<Breach> {
        let stories = &stories(self);
        let mut check = Check { history: self, stories, breaches: Vec::new() };
        for story in stories.values() {
            check.identity(story);
            check.leases(story);
            check.places(story);
            check.following(story);
        }
        check.ids();
        check.losses();
        check.group_order();
        check.schedules();
        check.flows();
        check.audits();
        check.totals();
        check.breaches
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let breaches = self.breaches();
        let mut by_promise = BTreeMap::<_, (usize, &str)>::new();
        for Breach { promise, evidence } in &breaches {
            by_promise.entry(promise).or_insert((0, evidence)).0 += 1;
        }
        assert!(breaches.is_empty(), "breaches, and the first of each kind: {by_promise:#?}");
    }
}

/// The counters that only rise, whatever crashes.
fn counters(QueueStats { ledger, .. }: &QueueStats) -> [u64; 7] {
    let it = ledger;
    [it.accepted, it.moved_in, it.acked, it.moved_out, it.dropped, it.expired, it.purged]
}

fn depth(stats: &QueueStats) -> u64 {
    stats.ready + stats.leased + stats.delayed + stats.held
}

impl<'a> Check<'a> {
    pub fn require(&mut self, promise: Promise, holds: bool, what: &str, evidence: impl Debug) {
        if !holds {
            self.breaches.push(Breach { promise, evidence: format!("{what}: {evidence:?}") });
        }
    }

    fn last_audit(&self) -> &'a BTreeMap<String, QueueStats> {
        self.history.audits.last().expect("a history ends with an audit")
    }

    fn identity(&mut self, story: &Story) {
        let is_explained = story.stored() == Outcome::Done || story.sightings().next().is_none();
        self.require(Promise::NothingInvented, is_explained, "never sent, or refused", story);
        let sent = story.sends.iter().map(|send| send.digest);
        let digests = BTreeSet::from_iter(sent.chain(story.sightings().map(|seen| seen.digest)));
        self.require(Promise::IntactBodies, digests.len() <= 1, "it has changed", story);
    }

    fn ids(&mut self) {
        let mut owners = BTreeMap::new();
        for (tag, story) in self.stories.iter().filter(|(tag, _)| tag.is_some()) {
            let told = story.sends.iter().filter_map(|send| send.id);
            let ids = BTreeSet::from_iter(told.chain(story.sightings().map(|seen| seen.id)));
            self.require(Promise::NothingInvented, ids.len() <= 1, "stored twice", story);
            let is_own = ids.into_iter().all(|id| owners.insert(id, tag).is_none());
            self.require(Promise::NothingInvented, is_own, "its id is another's too", story);
        }
    }

    fn leases(&mut self, story: &Story) {
        let is_acked = |lease: &Lease| lease.outcome_of(Verb::Ack) == Outcome::Done;
        let is_last = |(a, b): (&Lease, &Lease)| !is_acked(a) || (!is_acked(b) && b.may_precede(a));
        let take_turns = |(a, b): (&Lease, &Lease)| a.may_precede(b) || b.may_precede(a);
        let stays_gone = story.acked() != Outcome::Done || story.remains.is_empty();
        self.require(Promise::AckIsFinal, stays_gone, "still there", story);
        if story.pairs().all(take_turns) {
            self.require(Promise::AckIsFinal, story.pairs().all(is_last), "delivered again", story);
        } else {
            self.require(Promise::OneHolder, false, "two leases were live at once", story);
        }

        let mut attempts = BTreeSet::new();
        for lease in &story.leases {
            let (queue, attempt) = (&lease.message.queue, lease.message.receive_count);
            let terms = &self.history.queues[queue];
            let is_allowed = terms.max_receive_count.is_none_or(|most| u64::from(attempt) <= most);
            let may_repeat =
                terms.is_redriven || lease.outcome_of(Verb::Release) != Outcome::Refused;
            let is_counted = may_repeat || attempts.insert((queue, attempt));
            self.require(Promise::BoundedAttempts, is_allowed, "one attempt too many", story);
            self.require(Promise::BoundedAttempts, is_counted, "an attempt was forgotten", story);
        }
    }

    fn places(&mut self, story: &Story) {
        let Some(home) = story.home() else { return };
        let terms = &self.history.queues[home];
        let is_home = |queue: &String| queue == home;
        let is_dlq = |queue: &String| Some(queue) == terms.dead_letter_queue.as_ref();
        let belongs = story.sightings().all(|seen| is_home(&seen.queue) || is_dlq(&seen.queue));
        self.require(Promise::OneQueue, belongs, "in a queue that it has no way into", story);
        self.require(Promise::OneQueue, story.remains.len() <= 1, "there twice", story);

        let mut dead = story.leases.iter().filter(|lease| is_dlq(&lease.message.queue));
        let came_back = dead.any(|dead| {
            let mut at_home = story.leases.iter().filter(|lease| is_home(&lease.message.queue));
            at_home.any(|lease| lease.received.began > dead.received.ended)
                || story.remains.iter().any(|seen| is_home(&seen.queue))
        });
        self.require(Promise::OneQueue, terms.is_redriven || !came_back, "dead and alive", story);
    }

    /// A policy may remove messages that no client can name, but the ledger must own up to each.
    fn losses(&mut self) {
        let mut vanished = BTreeMap::<_, Vec<_>>::new();
        for story in self.stories.values().filter(|story| story.has_vanished()) {
            vanished.entry(story.home().expect("it was stored")).or_default().push(story);
        }
        for (queue, stories) in vanished {
            let ledger = self.last_audit()[queue].ledger;
            let dlq = self.history.queues[queue].dead_letter_queue.as_ref();
            let cancelled_dead = dlq.map_or(0, |dlq| self.last_audit()[dlq].ledger.purged);
            let counted = ledger.dropped + ledger.expired + ledger.purged + cancelled_dead;
            let gone = stories.len();
            let what = format!("{gone} are gone from {queue}, {counted} by policy; the first");
            self.require(Promise::NothingLost, gone as u64 <= counted, &what, stories[0]);
        }
    }

    fn group_order(&mut self) {
        /// Of the earlier messages of a group.
        #[derive(Default)]
        struct Ahead<'a> {
            last_to_end: Option<&'a Lease>,
            is_one_unfinished: bool,
        }

        let (mut groups, mut seen) = (BTreeMap::<_, Ahead>::new(), BTreeSet::new());
        for send in &self.history.sends {
            let is_ordered = self.history.queues[&send.queue].is_ordered;
            if !is_ordered || send.outcome != Outcome::Done || !seen.insert(send.tag) {
                continue;
            }
            let story = &self.stories[&Some(send.tag)];
            let ahead = groups.entry((&send.queue, &send.group)).or_default();
            let leases = story.leases.iter().filter(|lease| lease.message.queue == send.queue);
            let waited = leases.clone().all(|lease| {
                !ahead.is_one_unfinished && ahead.last_to_end.is_none_or(|it| it.may_precede(lease))
            });
            self.require(Promise::GroupOrder, waited, "out of turn", (story, ahead.last_to_end));

            let all = leases.copied().chain(ahead.last_to_end);
            ahead.last_to_end = all.max_by_key(|lease| lease.earliest_end());
            ahead.is_one_unfinished |=
                story.remains.iter().any(|seen| seen.queue == send.queue && !seen.is_held);
        }
    }

    fn audits(&mut self) {
        let mut latest = BTreeMap::new();
        for audit in &self.history.audits {
            let (mut moved_in, mut moved_out) = (0, 0);
            for (queue, stats) in audit {
                let now @ [accepted, entered, left @ ..] = counters(stats);
                let balances = accepted + entered == depth(stats) + left.iter().sum::<u64>();
                self.require(Promise::LedgerBalances, balances, "unbalanced", (queue, stats));
                let before = latest.insert(queue, now).unwrap_or_default();
                let rose = before.iter().zip(&now).all(|(before, now)| before <= now);
                self.require(Promise::LedgerBalances, rose, "went back", (queue, before, now));
                moved_in += stats.ledger.moved_in;
                moved_out += stats.ledger.moved_out;
            }
            let moves_match = moved_in == moved_out;
            self.require(Promise::LedgerBalances, moves_match, "moves", (moved_in, moved_out));
        }
    }

    /// The ledger must agree with the clients as well as with itself.
    fn totals(&mut self) {
        let mut accepted = BTreeMap::<_, Vec<_>>::new();
        let mut acked = BTreeMap::<_, Vec<_>>::new();
        for story in self.stories.values() {
            if let Some(home) = story.home() {
                accepted.entry(home).or_default().push(story.stored());
            }
            for lease in &story.leases {
                acked.entry(&lease.message.queue).or_default().push(lease.outcome_of(Verb::Ack));
            }
        }
        for (queue, stats) in self.last_audit() {
            let found = self.history.remains.iter().filter(|seen| seen.queue == *queue);
            for (what, counted, outcomes) in [
                ("accepted", stats.ledger.accepted, accepted.remove(&**queue).unwrap_or_default()),
                ("acked", stats.ledger.acked, acked.remove(queue).unwrap_or_default()),
                ("depth", depth(stats), found.map(|_| Outcome::Done).collect()),
            ] {
                let at_least = |least| outcomes.iter().filter(|&&it| it >= least).count() as u64;
                let seen = at_least(Outcome::Done)..=at_least(Outcome::Unknown);
                let agrees = seen.contains(&counted);
                self.require(Promise::LedgerBalances, agrees, what, (queue, counted, seen));
            }
        }
    }
}
