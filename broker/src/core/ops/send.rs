//! Sending a batch, in which each entry has its own result.

use leaseq_proto::{ErrorCode, Result};

use super::admission::{Admission, Gate, NewMessage, Sent};
use crate::core::{BlobId, Identity, QueueId, Txn, change::Change, producers::Answer};

/// A batch on its way in. One that waits for room is tried again until no entry is pending.
#[derive(Debug)]
pub struct Sending {
    pub identity: Option<Identity>,
    pub entries: Vec<Entry>,
}

#[derive(Debug)]
pub enum Entry {
    Pending(NewMessage),
    Answered(Result<Sent>),
}

/// What an entry does when its queue is full.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// It stays pending, and so do those behind it.
    Wait,
    GiveUp,
}

impl Sending {
    /// No less than it can add to a transaction's weight.
    pub fn weight(&self) -> usize {
        let pending = |entry: &Entry| match entry {
            Entry::Pending(message) => message.weight(),
            Entry::Answered(_) => 0,
        };
        64 + 12 * self.entries.len() + self.entries.iter().map(pending).sum::<usize>()
    }

    pub fn is_answered(&self) -> bool {
        self.entries.iter().all(|entry| matches!(entry, Entry::Answered(_)))
    }

    /// The ids of the entries that this call stored.
    fn ids(&self) -> Vec<Option<BlobId>> {
        let id = |entry: &Entry| match entry {
            Entry::Answered(Ok(Sent { id, duplicate: false })) => Some(*id),
            _ => None,
        };
        self.entries.iter().map(id).collect()
    }
}

impl Txn<'_> {
    /// Answers the pending entries, in order, as far as `patience` lets it.
    pub fn send(
        &mut self,
        id: QueueId,
        sending: &mut Sending,
        gate: Gate,
        patience: Patience,
    ) -> Result<()> {
        let earlier = match &sending.identity {
            Some(identity) => self.state.producers.recall(identity, self.now)?.cloned(),
            None => None,
        };
        for (entry, stored) in sending.entries.iter_mut().zip(earlier.iter().flat_map(|it| &it.ids))
        {
            if let &Some(id) = stored {
                *entry = Entry::Answered(Ok(Sent { id, duplicate: false }));
            }
        }

        for entry in &mut sending.entries {
            let Entry::Pending(message) = entry else { continue };
            let result = self.send_one(id, message, gate);
            if let Err(error) = &result {
                let max_bytes = self.state.queue(id).settings().max_bytes;
                let could_fit = max_bytes.is_none_or(|most| u64::from(message.size) <= most);
                if patience == Patience::Wait && error.code() == ErrorCode::QueueFull && could_fit {
                    break;
                }
                self.tally(id).rejected += 1;
            }
            *entry = Entry::Answered(result);
        }

        if let Some(identity) = sending.identity {
            let answer = Answer { identity, ids: sending.ids() };
            // A repeat is recorded even if it stored nothing: its first try may yet arrive, and
            // must not store what the producer has now been told was refused.
            let matters =
                identity.first_tried_ago.is_some() || answer.ids.iter().any(Option::is_some);
            if matters && earlier.as_ref() != Some(&answer) {
                self.record(Change::Answered(Box::new(answer)));
            }
        }
        Ok(())
    }

    /// Takes the message only if it is admitted.
    fn send_one(&mut self, id: QueueId, message: &mut NewMessage, gate: Gate) -> Result<Sent> {
        let mut admission = Admission::default();
        self.consider(id, message, &mut admission)?;
        self.check_key_room(admission.new_keys())?;
        let drops = self.find_room(id, &admission, gate)?;
        let sent = self.admit(id, std::mem::take(message));
        self.drop_all(id, drops);
        Ok(sent)
    }
}
