//! The model's endings and finished messages, and the calls that name one message.

use std::time::Duration;

use leaseq_proto::ErrorCode;

use super::{Job, Model, Queue, Reply};
use crate::core::{MessageState::*, tests::broker::secs, *};

/// A finished message.
#[derive(Clone, Debug)]
pub struct Kept {
    pub job: Job,
    pub exit: Exit,
    pub ended: Time,
    pub completion: Completion,
    origin: Option<QueueId>,
}

/// Where a message was found, and how it ended if it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub queue: QueueId,
    pub id: BlobId,
    pub seq_or_exit: Result<Seq, Exit>,
}

impl Queue {
    pub fn finished_bytes(&self) -> u64 {
        let bytes = |it: &Kept| it.job.size as usize + Format::V2.record_len(&it.completion);
        self.finished.iter().map(bytes).sum::<usize>() as u64
    }

    /// From when its oldest finished message may be forgotten, and by when it must be.
    pub(super) fn forgetting(&self) -> Option<(Time, Time)> {
        let ended = self.finished.first()?.ended;
        let is_over =
            self.settings.max_messages.is_some_and(|most| self.finished.len() as u64 > most)
                || self.settings.max_bytes.is_some_and(|most| self.finished_bytes() > most);
        let end = self.settings.retention.filter(|_| !is_over).map(|retention| ended + retention);
        Some(end.map_or((Time(0), Time(0)), |end| (end, end + secs(1))))
    }
}

/// When a message is due, and the same by the wall clock if it goes by that.
pub(super) fn resolve(due: Due, now: Now, has_format_2: bool) -> Reply<(Time, Option<u64>)> {
    match due {
        Due::After(delay) => Ok((now.time + delay, None)),
        Due::At { .. } if !has_format_2 => Err(ErrorCode::Unsupported),
        Due::At { wall_ms } if wall_ms + 2_000 < now.wall_ms => Err(ErrorCode::InvalidArgument),
        Due::At { wall_ms } if wall_ms <= now.wall_ms => Ok((now.time, None)),
        Due::At { wall_ms } => {
            Ok((now.time + Duration::from_millis(wall_ms - now.wall_ms), Some(wall_ms)))
        }
    }
}

impl Model {
    pub fn locate(&self, asked: QueueId, key: &MessageKey) -> Reply<Place> {
        let (now, first) = (self.now.time, self.queue(asked));
        let id = match key {
            MessageKey::Id(id) => Some(*id),
            MessageKey::Unique(key) => {
                let is_copy = |job: &&Job| job.is_waiting() && job.unique.as_deref() == Some(key);
                first.jobs.iter().rfind(is_copy).map(|job| job.id)
            }
            MessageKey::Idempotency(key) => first.sent_with(key, now),
        };
        let id = id.ok_or(ErrorCode::MessageNotFound)?;
        let mut queues = std::iter::successors(Some(first), |queue| self.dlq(queue.id));
        let found = queues.find_map(|queue| {
            let name = Some(first.name.clone());
            let is_ours = |job: &Job| job.source == name || job.first_source == name;
            let job =
                queue.jobs.iter().find(|job| job.id == id && (queue.id == asked || is_ours(job)));
            let kept = queue.finished.iter().find(|it| {
                it.job.id == id
                    && (queue.id == asked || it.origin == Some(asked))
                    && queue.settings.retention.is_some_and(|retention| now < it.ended + retention)
            });
            let seq_or_exit = job.map(|job| Ok(job.seq)).or(kept.map(|kept| Err(kept.exit)))?;
            Some(Place { queue: queue.id, id, seq_or_exit })
        });
        found.ok_or(ErrorCode::MessageNotFound)
    }

    pub fn cancel(&mut self, asked: QueueId, key: &MessageKey) -> Reply<Cancelled> {
        self.has_format_2.then_some(()).ok_or(ErrorCode::Unsupported)?;
        let Place { queue, id, seq_or_exit } = self.locate(asked, key)?;
        let is_running = seq_or_exit.is_ok_and(|seq| self.job(queue, seq).state == Leased);
        match seq_or_exit {
            Ok(seq) if is_running => self.job(queue, seq).is_cancelled = true,
            Ok(seq) => self.end(queue, seq, Exit::Cancelled, None),
            Err(Exit::Cancelled) => {}
            Err(_) => return Err(ErrorCode::MessageEnded),
        }
        Ok(Cancelled { id, is_running })
    }

    pub fn is_cancelled(&self, (id, delivery): (QueueId, usize)) -> bool {
        self.queue(id).jobs.iter().any(|job| job.holder == Some(delivery) && job.is_cancelled)
    }

    pub fn reschedule(&mut self, asked: QueueId, key: &MessageKey, due: Due) -> Reply<Rescheduled> {
        self.has_format_2.then_some(()).ok_or(ErrorCode::Unsupported)?;
        let Place { queue, id, seq_or_exit } = self.locate(asked, key)?;
        let seq = seq_or_exit.ok().filter(|_| queue == asked).ok_or(ErrorCode::MessageEnded)?;
        let (now, job) = (self.now, self.job(queue, seq).clone());
        if !job.is_waiting() {
            return Err(ErrorCode::MessageNotWaiting);
        }
        let (due, due_wall_ms) = resolve(due, now, true)?;
        if self.queue(queue).expiry(&job).is_some_and(|end| end <= due) {
            return Err(ErrorCode::InvalidArgument);
        }
        let job = self.job(queue, seq);
        job.wait_until(due, now.time);
        (job.due, job.due_wall_ms, job.holder) = (due, due_wall_ms, None);
        Ok(Rescheduled { id, due_wall_ms: now.wall_ms + due.0 - now.time.0 })
    }

    pub(super) fn retains(&self, id: QueueId) -> bool {
        self.queue(id).settings.retention.is_some()
    }

    pub(super) fn end(&mut self, id: QueueId, seq: Seq, exit: Exit, result: Option<JobResult>) {
        let line: fn(&mut Ledger) -> &mut u64 = match exit {
            Exit::Acked => |ledger| &mut ledger.acked,
            Exit::Dropped => |ledger| &mut ledger.dropped,
            Exit::Expired => |ledger| &mut ledger.expired,
            Exit::Purged | Exit::Cancelled => |ledger| &mut ledger.purged,
        };
        let job = self.remove(id, seq, line);
        self.keep(id, job, exit, result);
    }

    pub(super) fn keep(&mut self, id: QueueId, job: Job, exit: Exit, result: Option<JobResult>) {
        self.exits.insert((id, job.id), exit);
        self.count_ending(id, &job, exit);
        let origin = job.first_source.as_ref().or(job.source.as_ref());
        let origin = origin.and_then(|name| self.find(name).ok());
        let keeper = match origin {
            _ if exit == Exit::Purged => return,
            _ if self.retains(id) => id,
            Some(origin) if exit == Exit::Cancelled && self.retains(origin) => origin,
            _ => return,
        };
        self.new_id();
        let completion = Completion {
            ended_wall_ms: self.now.wall_ms,
            priority: job.priority,
            receive_count: job.receive_count,
            earlier_receive_count: job.earlier_receive_count,
            failures_left_out: job.failures_left_out,
            result_error: result.clone().and_then(Result::err),
            result: result.and_then(Result::ok),
            replaced_by: job.replaced_by.filter(|_| exit == Exit::Dropped),
            dead_letter_queue: (keeper != id).then(|| self.queue(id).name.to_string()),
        };
        let kept = Kept { job, exit, ended: self.now.time, completion, origin };
        self.queue_mut(keeper).finished.push(kept);
    }
}
