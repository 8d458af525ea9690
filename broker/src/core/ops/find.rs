//! Finding one message: in its queue, among that queue's finished messages, or as its dead letter.

use std::{iter, sync::Arc};

use leaseq_proto::{Error, ErrorCode, MessageId, Result, limits};

use crate::core::{
    Blob, BlobId, Exit, Finished, FlowId, Group, Message, MessageState, Now, QueueId, Seq, Txn,
};

#[derive(Clone, Debug)]
pub enum MessageKey {
    Id(BlobId),
    /// The newest waiting message with this key.
    Unique(String),
    Idempotency(String),
}

/// A message that a queue has.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Unfinished(Seq, Message),
    /// With the name of its source.
    Finished(Finished, Option<Arc<str>>),
}

#[derive(Clone, Debug)]
pub struct Found {
    pub entry: Entry,
    /// The queue that has it.
    pub queue: QueueId,
    pub queue_name: Arc<str>,
    /// That is a dead-letter queue of the one that was asked.
    pub is_dead_letter: bool,
    pub at: Now,
}

impl Entry {
    pub fn id(&self) -> BlobId {
        match self {
            Self::Unfinished(_, message) => message.id,
            Self::Finished(finished, _) => finished.payload.id,
        }
    }

    pub fn payload(&self) -> Blob {
        match self {
            Self::Unfinished(_, message) => Blob { id: message.id, size: message.size },
            Self::Finished(finished, _) => finished.payload,
        }
    }

    pub fn flow(&self) -> Option<FlowId> {
        match self {
            Self::Unfinished(_, message) => message.flow,
            Self::Finished(finished, _) => finished.flow,
        }
    }

    pub fn group(&self) -> Group {
        match self {
            Self::Unfinished(_, message) => message.group,
            Self::Finished(finished, _) => finished.group,
        }
    }

    pub fn source(&self) -> Option<&Arc<str>> {
        match self {
            Self::Unfinished(_, message) => message.extra.source.as_ref(),
            Self::Finished(_, source) => source.as_ref(),
        }
    }

    pub fn latest_failure(&self) -> Option<BlobId> {
        match self {
            Self::Unfinished(_, message) => message.extra.failures.as_ref().map(|it| it.latest),
            Self::Finished(finished, _) => finished.failures.last().copied(),
        }
    }

    /// No less than it takes in a reply.
    pub fn reply_bytes(&self) -> usize {
        match self {
            Self::Unfinished(_, message) => message.reply_bytes(),
            Self::Finished(finished, _) => finished.reply_bytes(),
        }
    }
}

impl Found {
    /// Whether a wait for it is over.
    pub fn has_ended(&self) -> bool {
        match &self.entry {
            Entry::Unfinished(_, message) => {
                self.is_dead_letter || message.state == MessageState::Held
            }
            Entry::Finished(..) => true,
        }
    }

    /// The refusal of a command that came too late.
    pub(super) fn too_late(&self) -> Error {
        let how = match self.entry {
            Entry::Finished(Finished { exit: Exit::Cancelled, .. }, _) => "cancelled",
            Entry::Unfinished(..) => "dead-lettered, so only a redrive can run it again",
            _ if self.is_dead_letter => "dead-lettered",
            Entry::Finished(Finished { exit: Exit::Acked, .. }, _) => "acked",
            Entry::Finished(Finished { exit: Exit::Expired, .. }, _) => "dropped at its ttl",
            Entry::Finished(..) => "dropped or replaced",
        };
        let id = MessageId::from(self.entry.id().0);
        Error::new(ErrorCode::MessageEnded, format!("message {id} has ended: it was {how}"))
    }
}

impl Txn<'_> {
    /// Costs the same at any depth.
    pub fn find_message(&self, asked: QueueId, key: &MessageKey) -> Result<Found> {
        self.check_exists(asked)?;
        let name = &self.state.queue(asked).record.name;
        let is_from_asked = |entry: &Entry| match entry {
            Entry::Unfinished(_, Message { extra, .. }) => {
                [&extra.source, &extra.first_source].contains(&&Some(name.clone()))
            }
            Entry::Finished(finished, _) => finished.source == Some(asked),
        };
        let found = self.id_of(asked, key).and_then(|id| {
            iter::successors(Some(asked), |&queue| self.state.dlq_of(queue)).find_map(|queue| {
                let entry =
                    self.entry(queue, id).filter(|it| queue == asked || is_from_asked(it))?;
                let queue_name = self.state.queue(queue).record.name.clone();
                let (is_dead_letter, at) = (queue != asked, self.steady_clocks());
                Some(Found { entry, queue, queue_name, is_dead_letter, at })
            })
        });
        found.ok_or_else(|| self.not_found(asked, key))
    }

    /// A finished message, for as long as its retention lasts.
    pub(super) fn finished_entry(&self, queue: QueueId, id: BlobId) -> Option<Entry> {
        let queue = self.state.queue(queue);
        let is_kept = |it: &Finished| it.is_within(queue.settings().retention, self.now);
        let finished = queue.finished.get(id).filter(is_kept)?;
        let source = finished.source.and_then(|source| self.state.queues.get(&source));
        Some(Entry::Finished(finished, source.map(|source| source.record.name.clone())))
    }

    fn entry(&self, queue: QueueId, id: BlobId) -> Option<Entry> {
        match self.state.queue(queue).table.find(id) {
            Some((seq, message)) => Some(Entry::Unfinished(seq, message)),
            None => self.finished_entry(queue, id),
        }
    }

    fn id_of(&self, queue: QueueId, key: &MessageKey) -> Option<BlobId> {
        let (queue, secret) = (self.state.queue(queue), &self.state.root.secret);
        match key {
            &MessageKey::Id(id) => Some(id),
            MessageKey::Unique(key) => {
                let copies = queue.copies(secret.key(key)).map(|(_, copy)| copy);
                copies.filter(|copy| copy.state != MessageState::Leased).last().map(|it| it.id)
            }
            MessageKey::Idempotency(key) => queue.sent_with(secret.key(key), self.now),
        }
    }

    fn not_found(&self, id: QueueId, key: &MessageKey) -> Error {
        let queue = self.state.queue(id);
        let (name, settings) = (&queue.record.name, queue.settings());
        let message = match (self.id_of(id, key), key) {
            (None, MessageKey::Unique(key)) => {
                format!("queue {name:?} has no waiting message with the unique key {key:?}")
            }
            (None, MessageKey::Idempotency(key)) => format!(
                "no message was sent to queue {name:?} with the idempotency key {key:?} within its \
                 idempotency_window of {}",
                limits::show_duration(settings.idempotency_window)
            ),
            (id, _) => {
                let id = MessageId::from(id.unwrap_or_default().0);
                let why = match settings.retention.map(limits::show_duration) {
                    Some(time) => {
                        format!("it keeps finished ones for up to {time}, unless they are purged")
                    }
                    None => "it forgets a message as it ends; give it a --retention".into(),
                };
                format!("queue {name:?} has no message {id}; {why}")
            }
        };
        Error::new(ErrorCode::MessageNotFound, message)
    }
}
