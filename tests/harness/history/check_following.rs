//! The promises to those who follow a message, and how a history breaks each.

use std::time::Duration;

use leaseq_client::MessageState::{Acked, Cancelled, DeadLettered, Leased};

use super::{
    Cancel, Event, Lease, Moment, Outcome, Promise, Span, Status, Verb,
    check::{Check, ROUNDING},
    story::Story,
};

impl<'a> Story<'a> {
    /// Each get, with the span in which what it showed was true.
    fn gets(&self) -> impl Iterator<Item = (Span, Option<&'a Status>)> + Clone {
        self.follows.iter().filter_map(|follow| match &follow.event {
            Event::Got { status, .. } => Some((follow.span, status.as_ref())),
            _ => None,
        })
    }

    fn statuses(&self) -> impl Iterator<Item = (Span, &'a Status)> + Clone {
        self.gets().filter_map(|(span, status)| Some((span, status?)))
    }

    fn statuses_after(&self, moment: Moment) -> impl Iterator<Item = &'a Status> {
        self.statuses().filter(move |(span, _)| span.began > moment).map(|(_, status)| status)
    }

    fn cancels(&self) -> impl Iterator<Item = (Span, Cancel)> {
        self.follows.iter().filter_map(|follow| match follow.event {
            Event::Cancel(cancel) => Some((follow.span, cancel)),
            _ => None,
        })
    }
}

impl Lease {
    /// Whether it can have been over by then, even if a late extend then took it up again.
    fn may_have_ended_by(&self, moment: Moment) -> bool {
        let ends = self.acts.iter().map(|act| match act.verb {
            Verb::Extend(by) => act.began + by,
            _ => act.began,
        });
        ends.chain([self.received.began + self.length]).any(|end| end <= moment + ROUNDING)
    }
}

impl Check<'_> {
    pub(super) fn following(&mut self, story: &Story) {
        if story.follows.is_empty() {
            return;
        }
        self.endings(story);
        self.results(story);
        self.progress(story);
        self.cancels(story);
        self.reschedules(story);
        self.waits(story);
    }

    fn endings(&mut self, story: &Story) {
        for (span, status) in story.gets() {
            let mut later = story.statuses_after(span.ended);
            let is_final = match status {
                None => later.next().is_none(),
                Some(status) if status.state == DeadLettered => {
                    later.all(|later| matches!(later.state, DeadLettered | Cancelled))
                }
                Some(status) => !status.has_ended() || later.all(|later| later == status),
            };
            self.require(Promise::EndingIsFinal, is_final, "its ending changed", story);
            let may_be_gone = self.history.may_forget_finished && story.remains.is_empty();
            let is_kept = status.is_some_and(|status| !status.is_partial);
            self.require(Promise::NothingLost, is_kept || may_be_gone, "not kept", story);
        }
        let has_finished = |it: &Status| it.has_ended() && it.state != DeadLettered;
        let stays_gone = story.remains.is_empty() || !story.statuses().any(|it| has_finished(it.1));
        self.require(Promise::EndingIsFinal, stays_gone, "ended, and still there", story);
    }

    fn results(&mut self, story: &Story) {
        let acks = story.leases.iter().flat_map(|&lease| {
            lease.acts.iter().filter(|act| act.verb == Verb::Ack).map(move |act| (lease, act))
        });
        for (span, status) in story.statuses() {
            let is_explained = match status.state {
                Acked => acks.clone().any(|(lease, ack)| {
                    // A confirmed ack may be the repeat of an earlier one, but not of another lease's.
                    let may_count = ack.outcome != Outcome::Refused
                        && lease.outcome_of(Verb::Ack) == story.acked();
                    let is_left_out = status.is_partial && status.result.is_none();
                    let is_its_result = lease.result == status.result || is_left_out;
                    may_count && ack.began <= span.ended && is_its_result
                }),
                _ => status.result.is_none(),
            };
            self.require(Promise::ResultIsKept, is_explained, "no ack gave that result", story);
        }
        for (_, ack) in acks.filter(|(_, ack)| ack.outcome == Outcome::Done) {
            let is_kept = story.statuses_after(ack.ended).all(|status| status.state == Acked);
            self.require(Promise::ResultIsKept, is_kept, "not acked after its ack", story);
        }
    }

    /// A get or a delivery shows a report that no confirmed one had replaced.
    fn progress(&mut self, story: &Story) {
        let reports = story.follows.iter().filter_map(|follow| match &follow.event {
            Event::Progress { text, outcome } => Some((follow.span, text, *outcome)),
            _ => None,
        });
        let deliveries = story.leases.iter().map(|lease| (lease.received, &lease.progress));
        let whole = story.statuses().filter(|(_, status)| !status.is_partial);
        let gets = whole.map(|(span, status)| (span, &status.progress));
        for (seen, progress) in deliveries.chain(gets) {
            let mut confirmed = (reports.clone())
                .filter(|&(span, _, outcome)| outcome == Outcome::Done && span.ended < seen.began);
            let is_latest = match reports.clone().find(|it| Some(it.1) == progress.as_ref()) {
                None => progress.is_none() && confirmed.next().is_none(),
                Some((span, ..)) if span.began > seen.ended => false,
                Some((_, _, Outcome::Unknown)) => true,
                Some((span, ..)) => confirmed.all(|(other, ..)| other.began <= span.ended),
            };
            self.require(Promise::ProgressIsKept, is_latest, "not the latest", (seen, story));
        }
    }

    fn cancels(&mut self, story: &Story) {
        for (seen, _) in story.statuses().filter(|(_, status)| status.state == Cancelled) {
            let was_asked = story.cancels().any(|(span, _)| span.began <= seen.ended);
            self.require(Promise::CancelHolds, was_asked, "nobody cancelled it", story);
        }
        for (span, cancel) in story.cancels().filter(|it| it.1 != Cancel::Unconfirmed) {
            let is_marked = cancel == Cancel::Marked;
            let running = story.leases.iter().filter(|lease| !lease.may_have_ended_by(span.ended));
            let has_stopped = running.count() <= usize::from(is_marked)
                && story.leases.iter().all(|lease| lease.received.began <= span.ended);
            self.require(Promise::CancelHolds, has_stopped, "delivered after it", story);

            let states: &[_] = if is_marked { &[Cancelled, Leased, Acked] } else { &[Cancelled] };
            let shows = story.statuses_after(span.ended).all(|it| states.contains(&it.state))
                && (is_marked || story.acked() != Outcome::Done);
            self.require(Promise::CancelHolds, shows, "it went on", story);

            let mut later = story.follows.iter().filter(|follow| follow.span.began > span.ended);
            let is_unheard =
                later.any(|it| matches!(it.event, Event::Extended { cancel_requested: false }));
            self.require(Promise::CancelHolds, !is_unheard, "its worker was not told", story);
        }
    }

    fn reschedules(&mut self, story: &Story) {
        for follow in &story.follows {
            let Event::Reschedule { delay, outcome: Outcome::Done } = follow.event else {
                continue;
            };
            let Span { began, ended } = follow.span;
            let (before, after): (Vec<&Lease>, _) =
                story.leases.iter().partition(|lease| lease.may_have_ended_by(ended));
            // The holder of a lease that has run out may still hand it back, with another delay.
            let is_overruled = before.iter().flat_map(|lease| &lease.acts).any(|act| {
                act.verb != Verb::Ack && (act.ended >= began || act.outcome == Outcome::Unknown)
            });
            let waited = after.iter().all(|it| it.received.ended + ROUNDING >= began + delay);
            self.require(Promise::NotEarly, waited || is_overruled, "delivered early", story);
        }
    }

    fn waits(&mut self, story: &Story) {
        for follow in &story.follows {
            let is_timely = match &follow.event {
                Event::Hung => false,
                Event::Got { wait, status: Some(status) } if !status.has_ended() => {
                    follow.span.began + *wait <= follow.span.ended + ROUNDING
                }
                _ => true,
            };
            self.require(
                Promise::WaitEndsInTime,
                is_timely,
                "it hung, or gave up",
                (follow, story),
            );
        }
    }
}
