//! The bugs in schedules and flows that the history checker must notice.

use std::collections::BTreeSet;

use leaseq_client::{Flow, FlowId, FlowState, MessageId, Schedule};

use crate::{
    checker::Bug,
    harness::{
        history::{Closing, FanOut, History, Origin, Outcome, Promise, Sighting},
        *,
    },
};

fn sightings(history: &mut History) -> impl Iterator<Item = &mut Sighting> {
    history.leases.iter_mut().map(|lease| &mut lease.message).chain(&mut history.remains)
}

fn scheduled_message(history: &mut History) -> MessageId {
    sightings(history).find(|it| matches!(it.origin, Some(Origin::Schedule { .. }))).unwrap().id
}

/// The last reply about a schedule that was running.
fn running_schedule(history: &mut History) -> &mut Schedule {
    history.schedules.values_mut().next().unwrap().last_mut().unwrap()
}

fn send_again(history: &mut History, id: MessageId) {
    let first = sightings(history).find(|it| it.id == id).unwrap().clone();
    history.remains.push(Sighting { tag: Some(u64::MAX), id: 1.into(), ..first });
}

fn never_send(history: &mut History, id: MessageId) {
    history.leases.retain(|lease| lease.message.id != id);
    history.remains.retain(|seen| seen.id != id);
}

/// A flow that completed with a success, whose closing message was delivered, and whose members'
/// every call was answered.
fn completed(history: &mut History) -> &mut Flow {
    let History { last_flows, sends, leases, .. } = history;
    let is_plain = |flow: &&mut Flow| {
        let sends = sends.iter().filter(|it| it.flow == Some(flow.id)).map(|it| it.outcome);
        let acts = leases.iter().filter(|it| it.message.flow == Some(flow.id));
        let mut outcomes = sends.chain(acts.flat_map(|it| &it.acts).map(|act| act.outcome));
        (flow.state == FlowState::Completed && flow.succeeded > 0)
            && leases.iter().any(|it| Some(it.message.id) == flow.closing_message)
            && outcomes.all(|it| it == Outcome::Done)
    };
    last_flows.values_mut().find(is_plain).unwrap()
}

fn fan_out(history: &mut History, id: FlowId) -> &mut FanOut {
    history.fan_outs.iter_mut().find(|it| it.replies.iter().any(|(_, it)| it.id == id)).unwrap()
}

fn completed_fan_out(history: &mut History) -> &mut FanOut {
    let id = completed(history).id;
    fan_out(history, id)
}

fn edit_closing(history: &mut History, id: FlowId, edit: impl Fn(&mut Closing)) {
    for seen in sightings(history) {
        match &mut seen.origin {
            Some(Origin::Flow(closing)) if closing.flow == id => edit(closing),
            _ => {}
        }
    }
}

/// Changes a flow's counts wherever the broker told them, so that only its members say otherwise.
fn miscount(history: &mut History, edit: fn(&mut Flow)) {
    let flow = completed(history);
    edit(flow);
    let Flow { id, succeeded, failed, .. } = *flow;
    edit_closing(history, id, |it| (it.succeeded, it.failed) = (succeeded, failed));
    fan_out(history, id).replies.truncate(1);
}

pub const BUGS: [Bug; 17] = [
    ("a time is sent twice", Promise::ScheduledOnce, |history| {
        let id = scheduled_message(history);
        send_again(history, id);
    }),
    ("a time is made up", Promise::ScheduledOnce, |history| {
        let id = scheduled_message(history);
        for seen in sightings(history).filter(|seen| seen.id == id) {
            let Some(Origin::Schedule { time, .. }) = &mut seen.origin else { unreachable!() };
            *time += SECOND / 100;
        }
    }),
    ("a time is counted as sent, and is not", Promise::SentOrSkipped, |history| {
        let id = scheduled_message(history);
        never_send(history, id);
    }),
    ("a time is passed over without a count", Promise::SentOrSkipped, |history| {
        *running_schedule(history).next_at.as_mut().unwrap() += SECOND;
    }),
    ("a sent time is counted as skipped", Promise::SentOrSkipped, |history| {
        let shown = running_schedule(history);
        (shown.sent, shown.skipped) = (shown.sent - 1, shown.skipped + 1);
    }),
    ("a schedule is lost", Promise::SentOrSkipped, |history| _ = history.last_schedules.pop_last()),
    ("a flow closes twice", Promise::FlowClosesOnce, |history| {
        let id = completed(history).closing_message.unwrap();
        send_again(history, id);
    }),
    ("a flow ends, and sends nothing", Promise::FlowClosesOnce, |history| {
        let id = completed(history).closing_message.unwrap();
        never_send(history, id);
    }),
    ("a flow never ends", Promise::FlowClosesOnce, |history| {
        let flow = completed(history);
        (flow.state, flow.ended_at) = (FlowState::Closing, None);
        let (id, message) = (flow.id, flow.closing_message.take().unwrap());
        never_send(history, message);
        fan_out(history, id).replies.truncate(1);
    }),
    ("a key gives a second flow", Promise::FlowClosesOnce, |history| {
        let replies = &mut completed_fan_out(history).replies;
        replies.push(replies[0].clone());
        replies.last_mut().unwrap().1.id = 1.into();
    }),
    ("a flow closes before its seal", Promise::FlowNotEarly, |history| {
        completed_fan_out(history).seal = Outcome::Refused;
    }),
    ("a flow closes before a member's ack", Promise::FlowNotEarly, |history| {
        let id = completed(history).id;
        let leases = history.leases.iter_mut().filter(|it| it.message.flow == Some(id));
        for act in leases.flat_map(|lease| &mut lease.acts) {
            (act.began, act.ended) = (act.began + HOUR, act.ended + HOUR);
        }
    }),
    ("a flow closes before its deadline", Promise::FlowNotEarly, |history| {
        let id = completed(history).id;
        edit_closing(history, id, |closing| closing.is_incomplete = true);
        fan_out(history, id).deadline = Some(HOUR);
    }),
    ("a closing message has other counts", Promise::FlowCountsTrue, |history| {
        let id = completed(history).id;
        edit_closing(history, id, |closing| closing.failed += 1);
    }),
    ("a member is counted twice", Promise::FlowCountsTrue, |history| {
        miscount(history, |it| (it.total, it.succeeded) = (it.total + 1, it.succeeded + 1));
    }),
    ("a success is counted as failed", Promise::FlowCountsTrue, |history| {
        miscount(history, |it| (it.succeeded, it.failed) = (it.succeeded - 1, it.failed + 1));
    }),
    ("a flow's cancel is lost", Promise::CancelHolds, |history| {
        completed_fan_out(history).cancel = Outcome::Done;
    }),
];

/// A promise is checked only if the load gives it occasion.
pub fn assert_has_every_kind_of_sender(history: &History) {
    let skips = history.last_schedules.values().flat_map(|it| &it.skipped_by_cause);
    let replies = history.fan_outs.iter().flat_map(|it| &it.replies).map(|(_, flow)| flow);
    let mut kinds = BTreeSet::from_iter(skips.filter(|it| *it.1 > 0).map(|it| it.0.clone()));
    for flow in history.last_flows.values().chain(replies) {
        kinds.insert(flow.state.to_string());
        kinds.extend((flow.failed > 0).then(|| "failed".into()));
        kinds.extend(flow.duplicate.then(|| "repeated".into()));
    }
    for kind in ["overlap", "completed", "incomplete", "cancelled", "failed", "repeated"] {
        assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
    }
}
