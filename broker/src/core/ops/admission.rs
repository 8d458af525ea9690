//! Whether new messages may enter their queues, and what must give way for them.
//!
//! An [`Admission`] judges messages that go in together or not at all, before any of them does.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Overflow, Result};

use crate::core::{
    BlobId, MessageState, QueueId, Seq, Txn,
    change::{Admitted, Exit, MessageChange, QueueChange},
    ids::Key,
    queue::Queue,
};

const MOST_KEYS: usize = 1_000_000;

/// A send that is valid in itself.
#[derive(Clone, Debug, Default)]
pub struct NewMessage {
    /// Opaque here.
    pub payload: Bytes,
    /// The bytes of its body and headers.
    pub size: u32,
    pub delay: Duration,
    pub ttl: Option<Duration>,
    pub priority: u8,
    pub group: String,
    pub idempotency_key: Option<String>,
    pub unique: Option<Box<Unique>>,
}

impl NewMessage {
    /// No less than storing it adds to a transaction's weight.
    pub fn weight(&self) -> usize {
        96 + self.payload.len()
    }
}

#[derive(Clone, Debug)]
pub struct Unique {
    pub key: String,
    pub max_copies: u32,
    pub count_running: bool,
    pub replace: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sent {
    pub id: BlobId,
    /// Its idempotency key had been used, and `id` is the first send's.
    pub duplicate: bool,
}

/// What stands between a send and its queue, beyond the queue's own bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    /// Earlier sends are waiting for room, and get it first.
    Line,
    /// It has waited for room, and is leaving the line.
    TimeUp,
    StorageFull,
}

enum Verdict {
    Duplicate(BlobId),
    Replace { seq: Seq, size: u32 },
    Append,
    TooManyCopies,
}

/// What some messages would add to one queue.
#[derive(Default)]
pub(super) struct Admission {
    /// A message that is acked just before they enter, and its size.
    leaving: Option<(Seq, u32)>,
    count: u64,
    bytes: u64,
    replaced: Vec<(Seq, u32)>,
    largest: Option<u32>,
    idempotency_keys: Vec<Key>,
    unique_keys: Vec<Key>,
}

impl Admission {
    pub fn after_ack(seq: Seq, size: u32) -> Self {
        Self { leaving: Some((seq, size)), ..Self::default() }
    }

    pub fn new_keys(&self) -> usize {
        self.idempotency_keys.len()
    }
}

impl Txn<'_> {
    /// Adds one more message to `admission`, unless its keys refuse it.
    pub(super) fn consider(
        &self,
        id: QueueId,
        message: &NewMessage,
        admission: &mut Admission,
    ) -> Result<()> {
        let secret = &self.state.root.secret;
        let key = message.idempotency_key.as_deref().map(|key| secret.key(key));
        if key.is_some_and(|key| admission.idempotency_keys.contains(&key)) {
            return Ok(());
        }
        let unique = message.unique.as_deref();
        let unique_key = unique.map(|unique| secret.key(&unique.key));
        let joining = admission.unique_keys.iter().filter(|&&key| Some(key) == unique_key).count();
        match self.verdict(id, message, admission.leaving.map(|(seq, _)| seq), joining) {
            Verdict::Duplicate(_) => return Ok(()),
            Verdict::Replace { seq, size } => {
                if !admission.replaced.contains(&(seq, size)) {
                    admission.replaced.push((seq, size));
                }
            }
            // It will replace one of those that enter with it.
            Verdict::TooManyCopies if joining > 0 && unique.is_some_and(|it| it.replace) => {}
            Verdict::TooManyCopies => {
                let Unique { key, max_copies, .. } = unique.expect("only unique jobs have copies");
                let name = &self.state.queue(id).record.name;
                let message = format!(
                    "queue {name:?} already has the {max_copies} of {key:?} that this send allows; \
                     wait for one to finish"
                );
                return Err(Error::new(ErrorCode::TooManyCopies, message));
            }
            Verdict::Append => {
                admission.count += 1;
                admission.unique_keys.extend(unique_key);
            }
        }
        admission.bytes += u64::from(message.size);
        admission.largest = admission.largest.max(Some(message.size));
        admission.idempotency_keys.extend(key);
        Ok(())
    }

    pub(super) fn check_key_room(&self, new_keys: usize) -> Result<()> {
        if new_keys == 0 || self.state.key_count + new_keys <= MOST_KEYS {
            return Ok(());
        }
        let message = format!(
            "the broker remembers {MOST_KEYS} idempotency keys, and all are in their windows; \
             retry later, or shorten idempotency_window"
        );
        Err(Error::new(ErrorCode::TooManyKeys, message))
    }

    /// The messages to drop so that `admission` fits, if it can.
    pub(super) fn find_room(
        &mut self,
        id: QueueId,
        admission: &Admission,
        gate: Gate,
    ) -> Result<Vec<Seq>> {
        let Some(largest) = admission.largest else { return Ok(Vec::new()) };
        if gate == Gate::StorageFull {
            let message = "the broker's disk is nearly full; drain or purge queues, or free space";
            return Err(Error::new(ErrorCode::StorageFull, message));
        }
        let queue = self.state.indexes(id);
        let settings = queue.settings();
        let [max_count, max_bytes] =
            [settings.max_messages, settings.max_bytes].map(|most| most.unwrap_or(u64::MAX));
        let in_line = gate == Gate::TimeUp || (gate == Gate::Line && admission.count > 0);
        if max_count == 0 || max_bytes == 0 || u64::from(largest) > max_bytes || in_line {
            return Err(queue_full(queue));
        }

        let going = admission.replaced.iter().chain(&admission.leaving);
        let freed: u64 = going.clone().map(|&(_, size)| u64::from(size)).sum();
        let mut count = queue.len() + admission.count - u64::from(admission.leaving.is_some());
        let mut bytes = queue.bytes() + admission.bytes - freed;
        // Over a bound that was lowered, a queue may stay as large as it is while messages take
        // each other's place. It just may not grow, and nothing is dropped to shrink it.
        let (max_count, max_bytes) = (max_count.max(queue.len()), max_bytes.max(queue.bytes()));
        let mut drops = Vec::new();
        if (count > max_count || bytes > max_bytes) && settings.overflow == Overflow::DropOldest {
            let ready = queue.table.oldest(MessageState::Ready);
            let mut ready = ready.filter(|(seq, _)| going.clone().all(|(going, _)| going != seq));
            while (count > max_count || bytes > max_bytes)
                && drops.len() < self.drop_budget
                && let Some((seq, message)) = ready.next()
            {
                (count, bytes) = (count - 1, bytes - u64::from(message.size));
                drops.push(seq);
            }
        }
        if count > max_count || bytes > max_bytes { Err(queue_full(queue)) } else { Ok(drops) }
    }

    /// Stores a message that was considered and found room for.
    pub(super) fn admit(&mut self, id: QueueId, message: NewMessage) -> Sent {
        let replaces = match self.verdict(id, &message, None, 0) {
            Verdict::Duplicate(first) => {
                self.tally(id).deduplicated += 1;
                return Sent { id: first, duplicate: true };
            }
            Verdict::Replace { seq, .. } => Some(seq),
            Verdict::Append | Verdict::TooManyCopies => None,
        };
        let (secret, blob) = (&self.state.root.secret, self.state.root.next_blob);
        let admitted = Admitted {
            payload: message.payload,
            size: message.size,
            priority: message.priority,
            group: secret.group(&message.group),
            due: self.now + message.delay,
            expires: message.ttl.map(|ttl| self.now + ttl),
            idempotency_key: message.idempotency_key.map(|key| secret.key(&key)),
            unique: message.unique.map(|unique| secret.key(&unique.key)),
            replaces,
        };
        self.record_queue(id, QueueChange::Sent(Box::new(admitted)));
        Sent { id: blob, duplicate: false }
    }

    pub(super) fn drop_all(&mut self, id: QueueId, drops: Vec<Seq>) {
        self.drop_budget = self.drop_budget.saturating_sub(drops.len());
        for seq in drops {
            self.record_message(id, seq, MessageChange::Removed(Exit::Dropped));
        }
    }

    /// What a message's keys say, as if `leaving` were gone and `joining` more copies waited.
    fn verdict(
        &self,
        id: QueueId,
        message: &NewMessage,
        leaving: Option<Seq>,
        joining: usize,
    ) -> Verdict {
        let (queue, secret) = (self.state.queue(id), &self.state.root.secret);
        if let Some(key) = &message.idempotency_key
            && let Some((used, first)) = queue.keys.get(&secret.key(key))
            && self.now < used + queue.settings().idempotency_window
        {
            return Verdict::Duplicate(first);
        }
        let Some(unique) = &message.unique else { return Verdict::Append };
        let (mut copies, mut newest_waiting) = (joining, None);
        for (seq, copy) in queue.copies(secret.key(&unique.key)) {
            let running = copy.state == MessageState::Leased;
            if Some(seq) != leaving && (!running || unique.count_running) {
                copies += 1;
                newest_waiting = (!running).then_some((seq, copy.size)).or(newest_waiting);
            }
        }
        match newest_waiting {
            _ if copies < unique.max_copies as usize => Verdict::Append,
            Some((seq, size)) if unique.replace && joining == 0 => Verdict::Replace { seq, size },
            _ => Verdict::TooManyCopies,
        }
    }
}

fn queue_full(queue: &Queue) -> Error {
    let (name, settings) = (&queue.record.name, queue.settings());
    let bound = match (settings.max_messages, settings.max_bytes) {
        (Some(most), _) if queue.len() >= most => {
            format!("has {} messages and max_messages is {most}", queue.len())
        }
        (_, Some(most)) => format!("has {} bytes and max_bytes is {most}", queue.bytes()),
        _ => format!("has {} messages, too near max_messages", queue.len()),
    };
    let message = format!("queue {name:?} {bound}; retry later, add workers, or raise the bound");
    Error::new(ErrorCode::QueueFull, message).with_retry_after(Duration::from_secs(1))
}
