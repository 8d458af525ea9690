//! The model's sends. It stores first and checks afterwards, and undoes what does not fit.

use std::{collections::BTreeSet, time::Duration};

use leaseq_proto::{ErrorCode, Overflow};

use super::{Job, Model, Queue, Reply, following::resolve};
use crate::core::{MessageState::*, *};

/// The result of each entry of a batch, unless it is still waiting for room.
pub type Answers = Vec<Option<Reply<Sent>>>;

type Acking = (QueueId, Seq, Option<JobResult>);

/// An idempotency key that a flow remembers, with its queue and the id that it got.
pub type FlowKey = ((FlowId, QueueId, String), BlobId);

/// A copy of a producer's call that the broker must not forget.
pub struct Call {
    identity: Identity,
    answers: Answers,
}

fn is_stored(answer: &Option<Reply<Sent>>) -> bool {
    matches!(answer, Some(Ok(Sent { duplicate: false, .. })))
}

impl Model {
    pub fn send(
        &mut self,
        id: QueueId,
        (identity, messages): (Option<Identity>, &[NewMessage]),
        mut answers: Answers,
        backpressure: Backpressure,
        on_full: OnFull,
    ) -> Reply<Answers> {
        if let Some(identity) = identity {
            self.recall(identity, &mut answers)?;
        }
        for (message, answer) in messages.iter().zip(&mut answers).filter(|it| it.1.is_none()) {
            let result = self.enter(None, &[(id, message)], backpressure);
            let (was_group_full, queue) = (self.was_group_full, self.queue_mut(id));
            let may_fit = !was_group_full
                && queue.settings.max_bytes.is_none_or(|most| most >= message.size.into());
            match result {
                Err((_, ErrorCode::QueueFull)) if on_full == OnFull::Wait && may_fit => break,
                Err(_) => queue.ledger.rejected += 1,
                Ok(_) => {}
            }
            *answer = Some(result.map(|sent| sent[0]).map_err(|(_, code)| code));
        }
        let matters = |it: &Identity| it.first_tried_ago.is_some() || answers.iter().any(is_stored);
        if let Some(identity) = identity.filter(matters) {
            self.calls.push(Call { identity, answers: answers.clone() });
        }
        Ok(answers)
    }

    /// Acks and sends, or does neither.
    pub(super) fn follow_up(
        &mut self,
        acked: Acking,
        sends: &[(String, NewMessage)],
        backpressure: Backpressure,
    ) -> Reply<Vec<Sent>> {
        let flow = self.job(acked.0, acked.1).pending_in().map(|id| self.flow(id));
        let sends = if flow.is_some_and(|flow| flow.is_cancelled) { &[] } else { sends };
        let joined = |message: &NewMessage| match flow.filter(|flow| !flow.has_ended) {
            Some(flow)
                if [Membership::Default, Membership::Named(flow.id)].contains(&message.flow) =>
            {
                NewMessage { flow: Membership::Inherited(flow.id), ..message.clone() }
            }
            _ => message.clone(),
        };
        let sends = sends.iter().map(|(name, message)| Ok((self.find(name)?, joined(message))));
        let sends = sends.collect::<Reply<Vec<_>>>()?;
        let sends = Vec::from_iter(sends.iter().map(|(id, message)| (*id, message)));
        self.enter(Some(acked), &sends, backpressure).map_err(|(id, code)| {
            self.queue_mut(id).ledger.rejected += 1;
            code
        })
    }

    /// The checks of a new schedule or flow.
    pub(super) fn check_template(&self, template: &Template) -> Reply<()> {
        let most = self.queue(self.find(&template.queue)?).settings.max_bytes;
        let fits = most.is_none_or(|most| most == 0 || most >= template.size() as u64);
        fits.then_some(()).ok_or(ErrorCode::MessageTooLarge)
    }

    pub(super) fn has_room_for(&self, queue: &str, message: &NewMessage) -> bool {
        let (mut draft, now) = (self.queue(self.find(queue).unwrap()).clone(), self.now.time);
        draft.push(Job::new(message, self.next_id, now, (now, None)));
        self.excess(&draft, message.size, Backpressure::None).is_ok()
    }

    /// Makes a send that must succeed, and says how many changes it takes with its drops.
    pub(super) fn count_changes<T, E: std::fmt::Debug>(
        &mut self,
        send: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> usize {
        let dropped = |model: &Self| model.queues.iter().map(|it| it.ledger.dropped).sum::<u64>();
        let before = dropped(self);
        send(self).expect("there was no room");
        1 + (dropped(self) - before) as usize
    }

    fn recall(&self, identity: Identity, answers: &mut Answers) -> Reply<()> {
        for call in self.calls.iter().filter(|call| call.identity.producer == identity.producer) {
            let is_copy = call.identity.number == identity.number;
            let is_later = call.identity.first_tried_ago > identity.first_tried_ago;
            if identity.number < call.identity.lowest_unanswered || (is_copy && is_later) {
                return Err(ErrorCode::OutcomeUnknown);
            }
            for (answer, earlier) in answers.iter_mut().zip(&call.answers) {
                if is_copy && is_stored(earlier) {
                    *answer = *earlier;
                }
            }
        }
        Ok(())
    }

    /// Lets in all of `sends` or none, and then names the queue that refused.
    pub(super) fn enter(
        &mut self,
        acked: Option<Acking>,
        sends: &[(QueueId, &NewMessage)],
        backpressure: Backpressure,
    ) -> Result<Vec<Sent>, (QueueId, ErrorCode)> {
        let targets: BTreeSet<_> = sends.iter().map(|&(id, _)| id).collect();
        let mut drafts: Vec<_> = targets.iter().map(|&id| self.queue(id).clone()).collect();
        let holder = acked.as_ref().and_then(|&(id, seq, _)| self.queue(id).get(seq)?.holder);
        let worker = holder.map(|it| self.deliveries[it].worker.clone()).unwrap_or_default();
        for draft in &mut drafts {
            if let Some((_, seq, _)) = acked.as_ref().filter(|it| it.0 == draft.id) {
                draft.note_ack(*seq, &worker);
                draft.jobs.retain(|job| job.seq != *seq);
                draft.close_idle_breakers();
            }
        }
        let (mut next_id, mut sent, mut replaced) = (self.next_id, Vec::new(), Vec::new());
        let mut flow_keys = self.flow_keys.clone();
        next_id.0 += u64::from(acked.as_ref().is_some_and(|it| self.retains(it.0)));
        for &(id, message) in sends {
            let draft = drafts.iter_mut().find(|draft| draft.id == id).unwrap();
            let (mut message, mut may_join) = (message.clone(), Ok(()));
            if let Membership::Named(flow) = message.flow {
                let key = message.idempotency_key.take().map(|key| (flow, id, key));
                if let Some(&(_, first)) = flow_keys.iter().find(|it| Some(&it.0) == key.as_ref()) {
                    draft.ledger.deduplicated += 1;
                    sent.push(Sent { id: first, duplicate: true });
                    continue;
                }
                flow_keys.extend(key.map(|key| (key, next_id)));
                may_join = self.check_join(flow);
            }
            let (placed, old) = draft
                .place((&message, may_join), next_id, self.now, self.has_format_2)
                .map_err(|code| (id, code))?;
            next_id.0 +=
                u64::from(!placed.duplicate) + u64::from(old.is_some() && self.retains(id));
            draft.close_idle_breakers();
            replaced.extend(old.map(|old| (id, Job { replaced_by: Some(placed.id), ..old })));
            sent.push(placed);
        }

        let mut drops = Vec::new();
        for draft in &drafts {
            let stored =
                sends.iter().zip(&sent).filter(|(to, it)| to.0 == draft.id && !it.duplicate);
            if let Some(largest) = stored.map(|((_, message), _)| message.size).max() {
                self.was_group_full = self.excess_in_groups(draft).is_none();
                let excess =
                    self.excess(draft, largest, backpressure).map_err(|code| (draft.id, code))?;
                drops.extend(excess.into_iter().map(|seq| (draft.id, seq)));
            }
        }

        if let Some((id, seq, result)) = acked {
            self.queue_mut(id).note_ack(seq, &worker);
            self.end(id, seq, Exit::Acked, result);
        }
        for draft in drafts {
            let queue = self.queue_mut(draft.id);
            let ledger = Ledger { acked: queue.ledger.acked, ..draft.ledger };
            *queue = Queue { ledger, finished: std::mem::take(&mut queue.finished), ..draft };
        }
        replaced.into_iter().for_each(|(id, job)| self.keep(id, job, Exit::Dropped, None));
        (self.next_id, self.flow_keys) = (next_id, flow_keys);
        drops.into_iter().for_each(|(id, seq)| self.end(id, seq, Exit::Dropped, None));
        Ok(sent)
    }

    /// What must be dropped for a queue to become `draft`. One that is over a bound may stay so.
    fn excess(&self, draft: &Queue, largest: u32, backpressure: Backpressure) -> Reply<Vec<Seq>> {
        let (before, settings) = (self.queue(draft.id), &draft.settings);
        let max_count = settings.max_messages.unwrap_or(u64::MAX);
        let max_bytes = settings.max_bytes.unwrap_or(u64::MAX);
        match backpressure {
            Backpressure::StorageFull => return Err(ErrorCode::StorageFull),
            Backpressure::TimedOut => return Err(ErrorCode::QueueFull),
            Backpressure::BehindWaiters if draft.next_seq > before.next_seq => {
                return Err(ErrorCode::QueueFull);
            }
            _ if max_count == 0 || max_bytes < largest.max(1).into() => {
                return Err(ErrorCode::QueueFull);
            }
            _ => {}
        }
        let (max_count, max_bytes) = (max_count.max(before.len()), max_bytes.max(before.bytes()));
        let mut drops = self.excess_in_groups(draft).ok_or(ErrorCode::QueueFull)?;
        let gone = Vec::from_iter(drops.iter().filter_map(|&seq| draft.get(seq)));
        let mut droppable =
            draft.jobs.iter().filter(|job| gone.iter().all(|it| it.seq != job.seq)).filter(|job| {
                settings.overflow == Overflow::DropOldest
                    && job.state == Ready
                    && job.id < self.next_id
            });
        let (mut count, mut bytes) = (
            draft.len() - gone.len() as u64,
            draft.bytes() - gone.iter().map(|job| u64::from(job.size)).sum::<u64>(),
        );
        while count > max_count || bytes > max_bytes {
            let job = droppable.next().ok_or(ErrorCode::QueueFull)?;
            (count, bytes) = (count - 1, bytes - u64::from(job.size));
            drops.push(job.seq);
        }
        Ok(drops)
    }
}

impl Queue {
    pub(super) fn sent_with(&self, key: &str, now: Time) -> Option<BlobId> {
        let window = self.settings.idempotency_window;
        let used = self.keys.iter().rfind(|(at, used, _)| **used == *key && now < *at + window);
        used.map(|&(_, _, id)| id)
    }

    /// Does what a message's keys say, whatever the bounds. Gives the one that it has replaced.
    fn place(
        &mut self,
        (message, may_join): (&NewMessage, Reply<()>),
        id: BlobId,
        clocks: Now,
        has_format_2: bool,
    ) -> Reply<(Sent, Option<Job>)> {
        let now = clocks.time;
        if let Some(key) = message.idempotency_key.as_deref() {
            if let Some(id) = self.sent_with(key, now) {
                self.ledger.deduplicated += 1;
                return Ok((Sent { id, duplicate: true }, None));
            }
            self.keys.push((now, key.into(), id));
        }
        let debounce_max = message.unique.as_ref().and_then(|unique| unique.debounce_max);
        if message.is_awaited && self.settings.retention.is_none() {
            return Err(ErrorCode::NoRetention);
        }
        if debounce_max.is_some() && !has_format_2 {
            return Err(ErrorCode::Unsupported);
        }
        let mut job = Job::new(message, id, now, resolve(message.due, clocks, has_format_2)?);
        if self.expiry(&job).is_some_and(|end| end <= job.due) && !message.may_expire_while_delayed
        {
            return Err(ErrorCode::InvalidArgument);
        }
        may_join?;
        self.ledger.accepted += 1;
        if has_format_2
            && message.unique.as_ref().is_some_and(|it| it.replace && it.max_copies == 1)
        {
            let running =
                self.jobs.iter_mut().filter(|it| it.state == Leased && it.unique == job.unique);
            running.for_each(|running| running.replaced_by = Some(id));
        }
        let is_copy = |other: &Job, unique: &Unique| {
            let counts = other.is_waiting() || (other.state == Leased && unique.count_running);
            counts && other.unique == job.unique
        };
        let at_limit = |unique: &&Unique| {
            self.jobs.iter().filter(|it| is_copy(it, unique)).count() >= unique.max_copies as usize
        };
        if let Some(unique) = message.unique.as_deref().filter(at_limit) {
            let newest = self.jobs.iter_mut().rfind(|it| it.is_waiting() && is_copy(it, unique));
            let old = newest.filter(|_| unique.replace).ok_or(ErrorCode::TooManyCopies)?;
            let Job { seq, state, due, ready_at, due_wall_ms, debounced_since, .. } = *old;
            match debounce_max {
                Some(most) => job.debounce(debounced_since.unwrap_or(old.arrived), most, now),
                None => job = Job { state, due, ready_at, due_wall_ms, debounced_since, ..job },
            }
            self.ledger.dropped += 1;
            job.deliveries = old.deliveries;
            job.flow = job.flow.or(old.pending_in());
            old.is_counted |= old.flow == job.flow;
            return Ok((
                Sent { id, duplicate: false },
                Some(std::mem::replace(old, Job { seq, ..job })),
            ));
        }
        debounce_max.inspect(|&most| job.debounce(now, most, now));
        self.push(job);
        Ok((Sent { id, duplicate: false }, None))
    }
}

impl Job {
    fn debounce(&mut self, since: Time, most: Duration, now: Time) {
        self.due = self.due.min(since + most).max(now);
        self.wait_until(self.due, now);
        self.debounced_since = Some(since);
    }

    fn new(
        message: &NewMessage,
        id: BlobId,
        now: Time,
        (due, due_wall_ms): (Time, Option<u64>),
    ) -> Self {
        Self {
            seq: Seq(0),
            id,
            payload: message.payload.clone(),
            size: message.size,
            priority: message.priority,
            group: message.group.as_str().into(),
            state: if due == now { Ready } else { Delayed },
            due,
            due_wall_ms,
            ready_at: due,
            deliveries: 0,
            receive_count: 0,
            failures: Vec::new(),
            failures_left_out: 0,
            source: None,
            first_source: None,
            progress: None,
            is_cancelled: false,
            replaced_by: None,
            debounced_since: None,
            earlier_receive_count: 0,
            arrived: now,
            expires: message.ttl.map(|ttl| now + ttl),
            unique: message.unique.as_ref().map(|unique| unique.key.as_str().into()),
            holder: None,
            damaged: false,
            flow: match message.flow {
                Membership::Named(id) | Membership::Inherited(id) => Some(id),
                Membership::Default | Membership::None => None,
            },
            is_counted: false,
        }
    }
}
