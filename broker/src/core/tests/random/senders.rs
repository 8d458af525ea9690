//! The commands for schedules and flows, and the comparison of those with the model.

use super::{
    commands::{Commands, code},
    dice::Dice,
};
use crate::core::{
    senders::{Sender, Until},
    tests::{
        broker::{mins, ms, secs},
        model::Model,
    },
    *,
};

fn template(dice: &mut Dice) -> Template {
    let (queue, body) = (dice.queue().into(), dice.pick(&["", "body"]).into());
    Template { queue, body, group: dice.pick(&["", "x"]).into(), ..Template::default() }
}

fn settings(dice: &mut Dice) -> ScheduleSettings {
    let overlap = dice.pick(&[Overlap::Skip, Overlap::Skip, Overlap::Allow]);
    // Many short intervals with overlap would flood the model.
    let shortest = if overlap == Overlap::Skip { ms(700) } else { secs(50) };
    let timing = match dice.below(4) {
        0 => Timing::Cron { expression: "* * * * *".into(), zone: "Asia/Kolkata".into() },
        _ => Timing::Every(dice.pick(&[shortest, shortest, mins(10)])),
    };
    let missed = dice.pick(&[Missed::Latest, Missed::All, Missed::Skip]);
    ScheduleSettings { template: template(dice), timing, missed, overlap }
}

impl Commands<'_, '_> {
    pub fn manage_schedule(&mut self) {
        let name = self.dice.pick(&["s", "t"]);
        let at = self.model.schedules.iter().position(|it| it.name == name);
        let id = self.txn.find_schedule(name).ok();
        assert_eq!(id, at.map(|at| self.model.schedules[at].id));
        match (self.dice.below(8), id.zip(at)) {
            (0..2, Some((id, at))) => {
                self.run(weight::small(), |txn| txn.delete_schedule(id));
                self.model.schedules.remove(at);
            }
            (2..4, Some((id, at))) => {
                let paused = self.dice.one_in(3);
                self.run(weight::small(), |txn| txn.pause_schedule(id, paused));
                self.model.schedules[at].paused = paused;
            }
            (4, Some((id, at))) => {
                let backpressure = self.dice.backpressure();
                let got =
                    self.run(weight::sender(), |txn| txn.trigger_schedule(id, None, backpressure));
                assert_eq!(code(got), self.model.trigger_schedule(at, backpressure));
            }
            _ => {
                let (settings, may_replace) = (settings(self.dice), self.dice.one_in(2));
                let set = if may_replace { Txn::set_schedule } else { Txn::create_schedule };
                let weight = self.txn.weight() + weight::sender();
                let got = set(self.txn, name, settings.clone());
                assert!(self.txn.weight() <= weight);
                assert_eq!(code(got), self.model.set_schedule(name, settings, may_replace));
            }
        }
    }

    pub fn manage_flow(&mut self) {
        match (self.dice.below(8), self.dice.flow()) {
            (0..3, Some(id)) => {
                self.run(weight::small(), |txn| txn.seal_flow(id)).unwrap();
                self.model.seal_flow(id);
            }
            (3, Some(id)) => {
                let got = self.run(weight::small(), |txn| txn.cancel_flow(id));
                assert_eq!(code(got), self.model.cancel_flow(id));
            }
            (_, recent) => {
                let new = NewFlow {
                    then: template(self.dice),
                    on_failure: self.dice.pick(&[
                        OnFailure::Wait,
                        OnFailure::Continue,
                        OnFailure::Cancel,
                    ]),
                    deadline: self.dice.pick(&[secs(3), mins(60), mins(600)]),
                    parent: recent.filter(|_| self.dice.one_in(3)),
                    key: FlowKey::Chosen(self.dice.below(20).to_string()),
                };
                let got = code(self.run(weight::sender(), |txn| txn.create_flow(new.clone())));
                assert_eq!(got, self.model.create_flow(new, got.ok().map(|(id, _)| id)));
                self.dice.flows.extend(got.ok().map(|(id, _)| id));
            }
        }
    }
}

pub fn compare(txn: &mut Txn<'_>, model: &Model) {
    assert_eq!(txn.state.schedules.all.len(), model.schedules.len());
    for it in &model.schedules {
        let Schedule { settings, paused, history, .. } = txn.schedule_info(it.id).schedule;
        let skipped = history.skipped_by_cause().map(|(_, count)| count);
        assert_eq!(
            (&*settings, paused, history.next_ms, history.sent, skipped),
            (&it.settings, it.paused, it.next_ms, it.sent, it.skipped)
        );
    }
    for it in &model.flows {
        let FlowInfo { flow, dead_letters, .. } = txn.flow_info(it.id).unwrap();
        assert_eq!(
            (flow.is_sealed, flow.is_cancelled, flow.end.is_some(), flow.succeeded, flow.failed),
            (it.is_sealed, it.is_cancelled, it.has_ended, it.succeeded, it.failed),
            "{it:?}"
        );
        if !it.has_ended {
            let dead = model.members(it.id).filter(|job| job.is_dead()).count() as u64;
            assert_eq!((flow.pending(), dead_letters), (model.pending(it.id), dead), "{it:?}");
        }
    }
}

/// Once the timers have run, a sender that could go on may only be waiting for its next poll, or
/// behind one with a larger message.
pub fn assert_none_left(state: &State, model: &Model) {
    for sender in
        model.schedules_left().map(Sender::Schedule).chain(model.flows_left().map(Sender::Flow))
    {
        let until = state.senders.until(sender);
        let is_excused = match until {
            Some(Until::Time(at)) => at <= model.now.time + secs(1),
            Some(Until::Room(queue, _)) => {
                model.queue(queue).settings.max_bytes.is_some()
                    && state.senders.first_in_line(queue) != Some(sender)
            }
            _ => false,
        };
        assert!(is_excused, "{sender:?} was left waiting until {until:?}");
    }
}
