//! The commands that name one message, and the check that every watch ends when it should.

use super::commands::{Commands, code};
use crate::core::{tests::model::Place, *};

impl Commands<'_, '_> {
    pub fn follow(&mut self, other: QueueId) {
        let (id, key) = self.message_key(other);
        let found = code(self.txn.find_message(id, &key));
        let place = |found: &Found| Place {
            queue: found.queue,
            id: found.entry.id(),
            seq_or_exit: match &found.entry {
                Entry::Unfinished(seq, _) => Ok(*seq),
                Entry::Finished(finished, _) => Err(finished.exit),
            },
        };
        assert_eq!(found.as_ref().map(place).map_err(|&code| code), self.model.locate(id, &key));
        match (self.dice.below(3), found) {
            (0, _) => {
                let got = self.run(weight::small(), |txn| txn.cancel(id, &key));
                assert_eq!(code(got), self.model.cancel(id, &key));
            }
            (1, _) => {
                let due = self.dice.due();
                let got = self.run(weight::small(), |txn| txn.reschedule_message(id, &key, due));
                assert_eq!(code(got), self.model.reschedule(id, &key, due));
            }
            (_, Ok(ref found @ Found { entry: Entry::Unfinished(seq, _), .. }))
                if !found.has_ended() =>
            {
                self.watches.push((seq, self.txn.watch(id, found.entry.id())));
            }
            _ => {}
        }
    }

    /// Call it after every command.
    pub fn check_watches(&mut self) {
        for (seq, watch) in std::mem::take(self.watches) {
            let (queue, id) = (watch.queue, watch.id);
            let (is_over, exit) = if self.model.exists(queue) {
                let jobs = &self.model.queue(queue).jobs;
                let job = jobs.iter().find(|job| (job.seq, job.id) == (seq, id));
                let is_over = job.is_none_or(|job| job.state == MessageState::Held);
                (is_over, self.model.exits.get(&(queue, id)).copied())
            } else {
                (
                    watch.has_ended() || !self.txn.state.queues.contains_key(&queue),
                    Some(Exit::Purged),
                )
            };
            assert_eq!(watch.has_ended(), is_over, "the watch of {id:?} in {queue:?}");
            if !is_over {
                self.watches.push((seq, watch));
            } else if let Some((ended, _)) = self.txn.unwatch(watch) {
                assert_eq!(Some(ended), exit);
            }
            assert!(
                !is_over || self.txn.woken.contains(&Condition::End(id)),
                "{id:?} was not woken"
            );
        }
    }

    /// Mostly of a message that was lately delivered, which may be anywhere by now.
    fn message_key(&mut self, other: QueueId) -> (QueueId, MessageKey) {
        let (dice, model) = (&mut *self.dice, &*self.model);
        let key = match dice.below(8) {
            0 => MessageKey::Unique(dice.pick(&["u", "v"]).into()),
            1 => MessageKey::Idempotency(dice.below(4).to_string()),
            2..6 if !model.deliveries.is_empty() => {
                let delivery = &model.deliveries[dice.recent(model.deliveries.len())];
                let own = Some(delivery.queue).filter(|&it| model.exists(it) && !dice.one_in(8));
                return (own.unwrap_or(other), MessageKey::Id(delivery.message));
            }
            _ => {
                let queue = model.queue(other);
                let jobs =
                    Vec::from_iter(queue.finished.iter().map(|it| &it.job).chain(&queue.jobs));
                MessageKey::Id(
                    jobs.get(dice.below(jobs.len() + 1)).map_or(model.next_id, |it| it.id),
                )
            }
        };
        (other, key)
    }
}
