//! The promise of a flow, and how a history breaks it.
//!
//! No policy removes a closing message in this load, so each that was sent has been seen. Each is
//! held against its flow as the census found it, and that against what became of the members.

use std::collections::BTreeMap;

use leaseq_client::{Flow, FlowState, OnFailure};

use super::{
    Act, Closing, FanOut, Moment, Origin, Outcome, Promise, Sighting, Verb,
    check::{Check, ROUNDING},
    fan_out::is_bound_to_close,
    story::Story,
};

/// All that is known of one flow.
struct Case<'a> {
    fan_out: &'a FanOut,
    last: &'a Flow,
    members: &'a [&'a Story<'a>],
    is_incomplete: bool,
    /// It is known to have ended by then.
    ended_by: Moment,
}

impl Case<'_> {
    /// Whether a member that is seen there has yet to be counted.
    fn is_pending(&self, seen: &Sighting) -> bool {
        self.fan_out.on_failure == OnFailure::Wait || !(seen.is_dead_letter() || seen.is_held)
    }

    /// The earliest that its deadline can have passed.
    fn deadline(&self) -> Moment {
        let FanOut { began, deadline, .. } = *self.fan_out;
        deadline.map_or(Moment::MAX, |deadline| (began + deadline).saturating_sub(ROUNDING))
    }

    fn count(&self, is_one: impl Fn(&Story) -> bool) -> u64 {
        self.members.iter().filter(|member| is_one(member)).count() as u64
    }
}

impl<'a> Story<'a> {
    /// The acks that would make it a success. That of a dead letter does not.
    fn successes(&self) -> impl Iterator<Item = &'a Act> {
        let leases = self.leases.iter().filter(|lease| !lease.message.is_dead_letter());
        let acts = leases.flat_map(|lease| &lease.acts);
        acts.filter(|act| act.verb == Verb::Ack && act.outcome != Outcome::Refused)
    }

    fn has_succeeded_by(&self, moment: Moment) -> bool {
        self.successes().any(|ack| ack.outcome == Outcome::Done && ack.ended < moment)
    }

    fn may_have_succeeded_by(&self, moment: Moment) -> bool {
        self.successes().any(|ack| ack.began < moment)
    }
}

impl Check<'_> {
    pub(super) fn flows(&mut self) {
        let history = self.history;
        let (mut members, mut closings) = <(BTreeMap<_, Vec<_>>, BTreeMap<_, Vec<_>>)>::default();
        for story in self.stories.values() {
            let joined = story.sends.first().and_then(|send| send.flow);
            let is_where_sent = story.sightings().all(|it| it.flow.is_none() || it.flow == joined);
            self.require(Promise::FlowCountsTrue, is_where_sent, "in another flow", story);
            joined.inspect(|&flow| members.entry(flow).or_default().push(story));
            if let Some(Origin::Flow(closing)) = story.origin() {
                closings.entry(closing.fan_out).or_default().push((closing, story));
            }
        }

        for fan_out in &history.fan_outs {
            let closings = closings.remove(&fan_out.tag).unwrap_or_default();
            let is_once = closings.len() <= 1;
            self.require(Promise::FlowClosesOnce, is_once, "closed twice", &closings);
            let told = fan_out.replies.iter().map(|(_, flow)| flow.id);
            let mut ids = told.chain(closings.iter().map(|(closing, _)| closing.flow));
            let Some(id) = ids.next() else { continue };
            self.require(Promise::FlowClosesOnce, ids.all(|it| it == id), "made twice", fan_out);
            let Some(last) = history.last_flows.get(&id) else {
                self.require(Promise::FlowClosesOnce, false, "the flow is gone", fan_out);
                continue;
            };

            let shown = fan_out.replies.iter().filter(|(_, flow)| flow.ended_at.is_some());
            let leases = closings.iter().flat_map(|(_, story)| &story.leases);
            let proofs = shown.map(|&(at, _)| at).chain(leases.map(|it| it.received.ended));
            let case = Case {
                fan_out,
                last,
                members: members.get(&id).map_or(&[], Vec::as_slice),
                is_incomplete: closings.iter().any(|(closing, _)| closing.is_incomplete),
                ended_by: proofs.min().unwrap_or(Moment::MAX),
            };
            self.closing(&case, closings.first().copied());
            self.replies(&case);
            self.cause_of_end(&case);
            self.counts(&case);
        }
        let are_all_made = closings.is_empty();
        self.require(Promise::FlowClosesOnce, are_all_made, "nobody made its flow", closings);
    }

    fn closing(&mut self, &Case { last, .. }: &Case, closing: Option<(&Closing, &Story)>) {
        let seen = closing.and_then(|(_, story)| story.sightings().next()).map(|seen| seen.id);
        let agrees = seen == last.closing_message && seen.is_some() == last.ended_at.is_some();
        self.require(Promise::FlowClosesOnce, agrees, "another closing message", (seen, last));
        self.require(Promise::FlowClosesOnce, !is_bound_to_close(last), "never closed", last);

        let Some((closing, _)) = closing else { return };
        let state = match closing {
            Closing { is_cancelled: true, .. } => FlowState::Cancelled,
            Closing { is_incomplete: true, .. } => FlowState::Incomplete,
            _ => FlowState::Completed,
        };
        let agrees =
            (state, closing.succeeded, closing.failed) == (last.state, last.succeeded, last.failed);
        self.require(Promise::FlowCountsTrue, agrees, "other headers", (closing, last));
    }

    fn replies(&mut self, &Case { fan_out, last, .. }: &Case) {
        let counts = |flow: &Flow| [flow.total, flow.succeeded, flow.failed];
        let ending = |flow: &Flow| (flow.state, flow.ended_at, flow.closing_message, counts(flow));
        for (_, shown) in &fan_out.replies {
            let is_final = shown.ended_at.is_none() || ending(shown) == ending(last);
            self.require(Promise::FlowClosesOnce, is_final, "its ending changed", (shown, last));
            let rose = counts(shown).into_iter().zip(counts(last)).all(|(then, now)| then <= now);
            self.require(Promise::FlowCountsTrue, rose, "went back", (shown, last));
        }
    }

    fn cause_of_end(&mut self, case: &Case) {
        let &Case { fan_out, last, ended_by, .. } = case;
        let is_cancelled = matches!(last.state, FlowState::Cancelling | FlowState::Cancelled);
        let has_failed = fan_out.on_failure == OnFailure::Cancel && last.failed > 0;
        let cancel = if has_failed { Outcome::Done } else { fan_out.cancel };
        let is_explained = cancel == Outcome::Unknown || is_cancelled == (cancel == Outcome::Done);
        self.require(Promise::CancelHolds, is_explained, "a flow's cancel", (fan_out, last));

        if last.ended_at.is_none() {
            let is_sealed = fan_out.seal != Outcome::Done || last.state != FlowState::Open;
            self.require(Promise::FlowClosesOnce, is_sealed, "its seal is lost", (fan_out, last));
        } else if case.is_incomplete {
            let is_due = fan_out.deadline.is_some() && case.deadline() <= ended_by;
            self.require(Promise::FlowNotEarly, is_due, "before its deadline", (ended_by, fan_out));
        } else {
            let is_sealed = fan_out.seal != Outcome::Refused || is_cancelled;
            self.require(Promise::FlowNotEarly, is_sealed, "before its seal", (fan_out, last));
            self.require(Promise::FlowNotEarly, last.pending == 0, "with pending members", last);
            for member in case.members {
                let later = member.leases.iter().filter(|lease| lease.received.began > ended_by);
                let mut later = later.map(|lease| &lease.message).chain(member.remains.clone());
                let was_acked_later =
                    member.has_succeeded_by(Moment::MAX) && !member.may_have_succeeded_by(ended_by);
                let had_ended = !was_acked_later && !later.any(|seen| case.is_pending(seen));
                let evidence = (ended_by, last, member);
                self.require(Promise::FlowNotEarly, had_ended, "before a member", evidence);
            }
        }
    }

    fn counts(&mut self, case: &Case) {
        let &Case { last, is_incomplete, ended_by, .. } = case;
        // What happens after a deadline may come too late to count, and a follow-up too late to join.
        let counted_until = if is_incomplete { case.deadline() } else { Moment::MAX };
        let may_be_stored = |member: &Story| member.stored() != Outcome::Refused;
        let has_joined = |member: &Story| {
            member.stored() == Outcome::Done
                && (!is_incomplete || member.sightings().any(|seen| seen.flow.is_some()))
        };
        let may_have_failed =
            |member: &Story| may_be_stored(member) && !member.has_succeeded_by(Moment::MAX);
        let is_left = |member: &Story| member.remains.iter().any(|seen| case.is_pending(seen));

        let total = case.count(has_joined)..=case.count(may_be_stored);
        let succeeded = case.count(|member| member.has_succeeded_by(counted_until))
            ..=case.count(|member| member.may_have_succeeded_by(ended_by));
        let pending =
            if is_incomplete { 0..=last.total } else { case.count(is_left)..=case.count(is_left) };
        for (what, counted, possible) in [
            ("total", last.total, total),
            ("succeeded", last.succeeded, succeeded),
            ("failed", last.failed, 0..=case.count(may_have_failed)),
            ("pending", last.pending, pending),
        ] {
            let evidence = (&possible, last, case.members);
            self.require(Promise::FlowCountsTrue, possible.contains(&counted), what, evidence);
        }
    }
}
