//! Sending a batch, in which each entry has its own result.

use leaseq_proto::{Error, ErrorCode, Result};

use super::admission::{Admission, Backpressure, NewMessage, Sent};
use crate::core::{BlobId, Identity, QueueId, Txn, change::Change, producers::RememberedSend};

/// A batch on its way in. One that waits for room is tried again until no entry is pending.
#[derive(Debug)]
pub struct SendBatch {
    pub identity: Option<Identity>,
    pub entries: Vec<BatchEntry>,
}

#[derive(Debug)]
pub enum BatchEntry {
    Pending(NewMessage),
    Answered(Result<Sent>),
}

/// What an entry does when its queue is full.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFull {
    /// It stays pending, and so do those behind it.
    Wait,
    Reject,
}

impl SendBatch {
    pub fn is_answered(&self) -> bool {
        self.entries.iter().all(|entry| matches!(entry, BatchEntry::Answered(_)))
    }

    /// Answers each pending entry for which there is a refusal.
    pub fn refuse(&mut self, refusal: impl Fn(&NewMessage) -> Option<Error>) {
        for entry in &mut self.entries {
            if let BatchEntry::Pending(message) = entry
                && let Some(error) = refusal(message)
            {
                *entry = BatchEntry::Answered(Err(error));
            }
        }
    }

    /// The ids of the entries that this call stored.
    fn ids(&self) -> Vec<Option<BlobId>> {
        let id = |entry: &BatchEntry| match entry {
            BatchEntry::Answered(Ok(Sent { id, duplicate: false })) => Some(*id),
            _ => None,
        };
        self.entries.iter().map(id).collect()
    }
}

impl Txn<'_> {
    /// Answers the pending entries, in order, as far as `on_full` lets it.
    pub fn send(
        &mut self,
        id: QueueId,
        batch: &mut SendBatch,
        backpressure: Backpressure,
        on_full: OnFull,
    ) -> Result<()> {
        let earlier = match &batch.identity {
            Some(identity) => self.state.producers.recall(identity, self.now)?.cloned(),
            None => None,
        };
        for (entry, stored) in batch.entries.iter_mut().zip(earlier.iter().flat_map(|it| &it.ids)) {
            if let &Some(id) = stored {
                *entry = BatchEntry::Answered(Ok(Sent { id, duplicate: false }));
            }
        }

        for entry in &mut batch.entries {
            let BatchEntry::Pending(message) = entry else { continue };
            let result = self.send_one(id, message, backpressure);
            if let Err(error) = &result {
                let max_bytes = self.state.queue(id).settings().max_bytes;
                let could_fit = max_bytes.is_none_or(|most| u64::from(message.size) <= most);
                let may_wait =
                    on_full == OnFull::Wait && error.code() == ErrorCode::QueueFull && could_fit;
                // Sends wait in one line, so a wait for one group would hold up all the others.
                if may_wait && !self.is_group_full(id, message) {
                    break;
                }
                self.tally(id).rejected += 1;
            }
            *entry = BatchEntry::Answered(result);
        }

        if let Some(identity) = batch.identity {
            let send = RememberedSend { identity, ids: batch.ids() };
            // A repeat is recorded even if it stored nothing: its first try may yet arrive, and
            // must not store what the producer has now been told was refused.
            let matters =
                identity.first_tried_ago.is_some() || send.ids.iter().any(Option::is_some);
            if matters && earlier.as_ref() != Some(&send) {
                self.record(Change::SendRemembered(Box::new(send)));
            }
        }
        Ok(())
    }

    /// Takes the message only if it is admitted.
    pub(super) fn send_one(
        &mut self,
        id: QueueId,
        message: &mut NewMessage,
        backpressure: Backpressure,
    ) -> Result<Sent> {
        let mut admission = Admission::default();
        self.consider(id, message, &mut admission)?;
        self.check_key_room(id, admission.new_keys(), admission.new_keys())?;
        let drops = self.find_room(id, &admission, backpressure)?;
        let sent = self.admit(id, std::mem::take(message));
        self.drop_all(id, drops);
        Ok(sent)
    }
}
