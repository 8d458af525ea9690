//! The model's sends. It stores first and checks afterwards, and undoes what does not fit.

use std::{collections::BTreeSet, time::Duration};

use leaseq_proto::{ErrorCode, Overflow};

use super::{Job, Model, Queue, Reply, following::resolve};
use crate::core::{MessageState::*, *};

/// The result of each entry of a batch, unless it is still waiting for room.
pub type Answers = Vec<Option<Reply<Sent>>>;

type Acking = (QueueId, Seq, Option<JobResult>);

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
            let queue = self.queue_mut(id);
            let may_fit = queue.settings.max_bytes.is_none_or(|most| most >= message.size.into());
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
        let sends = sends.iter().map(|(name, message)| Ok((self.find(name)?, message)));
        let sends = sends.collect::<Reply<Vec<_>>>()?;
        self.enter(Some(acked), &sends, backpressure).map_err(|(id, code)| {
            self.queue_mut(id).ledger.rejected += 1;
            code
        })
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
    fn enter(
        &mut self,
        acked: Option<Acking>,
        sends: &[(QueueId, &NewMessage)],
        backpressure: Backpressure,
    ) -> Result<Vec<Sent>, (QueueId, ErrorCode)> {
        let targets: BTreeSet<_> = sends.iter().map(|&(id, _)| id).collect();
        let mut drafts: Vec<_> = targets.iter().map(|&id| self.queue(id).clone()).collect();
        for draft in &mut drafts {
            draft
                .jobs
                .retain(|job| acked.as_ref().is_none_or(|it| (it.0, it.1) != (draft.id, job.seq)));
        }
        let (mut next_id, mut sent, mut replaced) = (self.next_id, Vec::new(), Vec::new());
        next_id.0 += u64::from(acked.as_ref().is_some_and(|it| self.retains(it.0)));
        for &(id, message) in sends {
            let draft = drafts.iter_mut().find(|draft| draft.id == id).unwrap();
            let (placed, old) = draft
                .place(message, next_id, self.now, self.has_format_2)
                .map_err(|code| (id, code))?;
            next_id.0 +=
                u64::from(!placed.duplicate) + u64::from(old.is_some() && self.retains(id));
            replaced.extend(old.map(|old| (id, Job { replaced_by: Some(placed.id), ..old })));
            sent.push(placed);
        }

        let mut drops = Vec::new();
        for draft in &drafts {
            let stored =
                sends.iter().zip(&sent).filter(|(to, it)| to.0 == draft.id && !it.duplicate);
            if let Some(largest) = stored.map(|((_, message), _)| message.size).max() {
                let excess =
                    self.excess(draft, largest, backpressure).map_err(|code| (draft.id, code))?;
                drops.extend(excess.into_iter().map(|seq| (draft.id, seq)));
            }
        }

        if let Some((id, seq, result)) = acked {
            self.end(id, seq, Exit::Acked, result);
        }
        for draft in drafts {
            let queue = self.queue_mut(draft.id);
            let ledger = Ledger { acked: queue.ledger.acked, ..draft.ledger };
            *queue = Queue { ledger, finished: std::mem::take(&mut queue.finished), ..draft };
        }
        replaced.into_iter().for_each(|(id, job)| self.keep(id, job, Exit::Dropped, None));
        self.next_id = next_id;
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
        let mut droppable = draft.jobs.iter().filter(|job| {
            settings.overflow == Overflow::DropOldest && job.state == Ready && job.id < self.next_id
        });
        let (mut count, mut bytes, mut drops) = (draft.len(), draft.bytes(), Vec::new());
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
        message: &NewMessage,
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
        }
    }
}
