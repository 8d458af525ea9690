//! The model's flows. It finds the pending members by looking at every message, and holds the
//! broker to this promise: each flow closes exactly once, after its members or at its deadline.

use leaseq_proto::ErrorCode;

use super::{Job, Model, Reply};
use crate::core::{MessageState::*, *};

#[derive(Clone, Debug)]
pub struct Flowing {
    pub id: FlowId,
    pub is_sealed: bool,
    pub is_cancelled: bool,
    pub has_ended: bool,
    pub succeeded: u64,
    pub failed: u64,
    new: NewFlow,
    deadline: Time,
}

impl Job {
    pub fn pending_in(&self) -> Option<FlowId> {
        self.flow.filter(|_| !self.is_counted)
    }

    pub fn is_dead(&self) -> bool {
        self.state == Held || self.source.is_some()
    }
}

impl Model {
    /// `id` is the one that the broker drew, if it made a flow.
    pub fn create_flow(&mut self, new: NewFlow, id: Option<FlowId>) -> Reply<(FlowId, bool)> {
        self.has_format_2.then_some(()).ok_or(ErrorCode::Unsupported)?;
        let is_same =
            |it: &&Flowing| (&it.new.key, &it.new.then.queue) == (&new.key, &new.then.queue);
        if let Some(first) = self.flows.iter().find(is_same) {
            return Ok((first.id, true));
        }
        self.check_template(&new.then)?;
        new.parent.map_or(Ok(()), |parent| self.check_join(parent))?;
        if std::iter::successors(new.parent, |&id| self.flow(id).new.parent).count() >= 8 {
            return Err(ErrorCode::InvalidArgument);
        }
        let id = id.filter(|&id| self.flows.iter().all(|it| it.id != id)).expect("a new id");
        let (is_sealed, is_cancelled, has_ended, succeeded, failed) = Default::default();
        let deadline = self.now.time + new.deadline;
        self.flows.push(Flowing {
            id,
            is_sealed,
            is_cancelled,
            has_ended,
            succeeded,
            failed,
            new,
            deadline,
        });
        Ok((id, false))
    }

    pub fn seal_flow(&mut self, id: FlowId) {
        let flow = self.flow_mut(id);
        flow.is_sealed |= !flow.has_ended;
    }

    pub fn cancel_flow(&mut self, id: FlowId) -> Reply<()> {
        let flow = self.flow_mut(id);
        if flow.has_ended && !flow.is_cancelled {
            return Err(ErrorCode::FlowEnded);
        }
        (flow.is_sealed, flow.is_cancelled) = (true, true);
        Ok(())
    }

    pub fn flow(&self, id: FlowId) -> &Flowing {
        self.flows.iter().find(|it| it.id == id).expect("no such flow")
    }

    pub fn members(&self, id: FlowId) -> impl Iterator<Item = &Job> {
        let jobs = self
            .queues
            .iter()
            .flat_map(|queue| &queue.jobs)
            .chain(self.doomed.iter().map(|it| &it.1));
        jobs.filter(move |job| job.pending_in() == Some(id))
    }

    pub fn pending(&self, id: FlowId) -> u64 {
        (self.members(id).count() + self.children(id).count()) as u64
    }

    /// The flows that have members to cancel, or are due to close and have room to.
    pub fn flows_left(&self) -> impl Iterator<Item = FlowId> {
        let has_work = |it: &&Flowing| {
            let is_cancelling = self.members(it.id).any(|job| !job.is_cancelled)
                || self.children(it.id).any(|it| !it.is_cancelled);
            let can_close = || {
                self.closing_message(it)
                    .is_none_or(|message| self.has_room_for(&it.new.then.queue, &message))
            };
            (it.is_cancelled && is_cancelling) || (self.is_due(it) && can_close())
        };
        self.flows.iter().filter(|it| !it.has_ended).filter(has_work).map(|it| it.id)
    }

    pub(super) fn check_join(&self, id: FlowId) -> Reply<()> {
        let flow = self.flow(id);
        if flow.is_sealed || flow.deadline <= self.now.time {
            Err(ErrorCode::FlowSealed)
        } else {
            Ok(())
        }
    }

    /// Counts a message that has left its queue for good.
    pub(super) fn count_ending(&mut self, id: QueueId, job: &Job, exit: Exit) {
        let Some(flow) = job.pending_in() else { return };
        let replaced_by = job.replaced_by.filter(|_| exit == Exit::Dropped);
        let mut jobs = self.queues.iter_mut().filter(|it| it.id == id).flat_map(|it| &mut it.jobs);
        match jobs.find(|it| Some(it.id) == replaced_by && it.flow.is_none_or(|its| its == flow)) {
            Some(replacement) => replacement.flow = Some(flow),
            None => self.count(flow, exit == Exit::Acked && job.source.is_none()),
        }
        self.count_dead();
    }

    /// Counts the dead letters and held messages that their flows do not wait for.
    pub(super) fn count_dead(&mut self) {
        let impatient = self.flows.iter().filter(|it| it.new.on_failure != OnFailure::Wait);
        let (impatient, mut failed) = (Vec::from_iter(impatient.map(|it| it.id)), Vec::new());
        for job in self.queues.iter_mut().flat_map(|queue| &mut queue.jobs) {
            if let Some(flow) =
                job.pending_in().filter(|it| job.is_dead() && impatient.contains(it))
            {
                job.is_counted = true;
                failed.push(flow);
            }
        }
        failed.into_iter().for_each(|flow| self.count(flow, false));
    }

    pub(super) fn follow_cancel_of_child(&mut self, id: FlowId) {
        assert!(self.flow(self.flow(id).new.parent.expect("no parent")).is_cancelled);
        self.cancel_flow(id).unwrap();
    }

    pub(super) fn follow_cancel_of_member(&mut self, id: QueueId, seq: Seq) {
        let job = self.job(id, seq).clone();
        assert!(self.flow(job.pending_in().expect("no member")).is_cancelled, "{job:?}");
        self.cancel(id, &MessageKey::Id(job.id)).unwrap();
    }

    /// Says how many changes the send of its closing message made.
    pub(super) fn follow_close(&mut self, id: FlowId, end: &FlowEnd) -> usize {
        let flow = self.flow(id).clone();
        assert!(!flow.has_ended, "{flow:?} closed twice");
        assert!(self.is_due(&flow), "{flow:?} closed early");
        let message = self.closing_message(&flow);
        assert_eq!(end.closing_message, message.as_ref().map(|_| self.next_id));
        self.flow_mut(id).has_ended = true;
        let Some(message) = message else {
            flow.new.parent.inspect(|&parent| self.count(parent, false));
            return 0;
        };
        let queue = self.find(&flow.new.then.queue).unwrap();
        self.count_changes(|model| model.enter(None, &[(queue, &message)], Backpressure::None))
    }

    fn closing_message(&self, flow: &Flowing) -> Option<NewMessage> {
        let parent = flow.new.parent.map(|id| self.flow(id));
        self.find(&flow.new.then.queue)
            .ok()
            .filter(|_| parent.is_none_or(|it| !it.is_cancelled))?;
        let mut headers = vec![
            ("leaseq-flow", flow.id.to_string()),
            ("leaseq-flow-succeeded", flow.succeeded.to_string()),
            ("leaseq-flow-failed", flow.failed.to_string()),
        ];
        headers.extend(
            (!flow.is_sealed || self.pending(flow.id) > 0)
                .then(|| ("leaseq-flow-incomplete", "true".into())),
        );
        headers.extend(flow.is_cancelled.then(|| ("leaseq-flow-cancelled", "true".into())));
        let message = flow.new.then.to_message(Format::V2, self.now.wall_ms, headers);
        let parent = parent.filter(|it| !it.has_ended);
        Some(NewMessage {
            flow: parent.map_or(Membership::None, |it| Membership::Inherited(it.id)),
            ..message
        })
    }

    fn is_due(&self, flow: &Flowing) -> bool {
        flow.deadline <= self.now.time || (flow.is_sealed && self.pending(flow.id) == 0)
    }

    fn children(&self, id: FlowId) -> impl Iterator<Item = &Flowing> {
        self.flows.iter().filter(move |it| it.new.parent == Some(id) && !it.has_ended)
    }

    pub(super) fn count(&mut self, id: FlowId, has_succeeded: bool) {
        match self.flow_mut(id) {
            flow if flow.has_ended => {}
            flow if has_succeeded => flow.succeeded += 1,
            flow => {
                flow.failed += 1;
                if flow.new.on_failure == OnFailure::Cancel {
                    self.cancel_flow(id).unwrap();
                }
            }
        }
    }

    fn flow_mut(&mut self, id: FlowId) -> &mut Flowing {
        self.flows.iter_mut().find(|it| it.id == id).expect("no such flow")
    }
}
