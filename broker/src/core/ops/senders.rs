//! Running the schedules and flows that are due, and making them wait when their queue has no room.

use leaseq_proto::{Error, ErrorCode, Result};

use super::{
    admission::{Admission, Backpressure, NewMessage},
    timers::SLICE,
};
use crate::core::{
    DiskLevel, QueueId, Seq, Template, Txn,
    senders::{Sender, Until},
    state::BACKGROUND_DELAY,
    txn::DROPS,
    weight,
};

/// A message for which there is room, once `drops` have gone.
pub(super) struct Accepted {
    pub queue: QueueId,
    message: NewMessage,
    drops: Vec<Seq>,
}

impl Txn<'_> {
    pub(super) fn run_senders(&mut self) {
        let (now, stop_at) = (self.clocks(), self.background_budget.saturating_sub(SLICE));
        while let Some(sender) = self
            .state
            .flow_to_evict()
            .map(Sender::Flow)
            .or_else(|| self.state.senders.next_due(now))
        {
            let cost = weight::in_background_units(self.template_of(sender));
            let Some(left) = self.background_budget.checked_sub(stop_at + cost) else { return };
            let further = match sender {
                Sender::Schedule(id) => self.run_schedule(id),
                Sender::Flow(id) => self.run_flow(id, left + 1),
            };
            self.spend_background(cost + further);
        }
    }

    fn template_of(&self, sender: Sender) -> &Template {
        match sender {
            Sender::Schedule(id) => &self.state.schedules.all[&id].settings.template,
            Sender::Flow(id) => &self.state.flows.all[&id].flow.then,
        }
    }

    /// Finds room for a sender's message, or has the sender wait for that.
    pub(super) fn accept_or_wait(
        &mut self,
        sender: Sender,
        message: NewMessage,
    ) -> Option<Accepted> {
        let (queue, size) = (self.template_of(sender).queue.clone(), message.size);
        if let Ok(accepted) = self.accept(&queue, message) {
            return Some(accepted);
        }
        // Only a change to the queue can end a wait for its own bounds. Anything else is polled.
        let is_at_bound = |&id: &QueueId| {
            let queue = self.state.queue(id);
            !queue.has_room(size) && !queue.is_too_small_for(size) && self.drop_budget == DROPS
        };
        match self.find(&queue).ok().filter(is_at_bound) {
            Some(id) if self.state.disk.level < DiskLevel::Full => {
                self.state.senders.wait_for_room(sender, id, self.now)
            }
            _ => self.state.senders.set(sender, Until::Time(self.now + BACKGROUND_DELAY)),
        }
        None
    }

    pub(super) fn send_accepted(&mut self, Accepted { queue, message, drops }: Accepted) {
        self.admit(queue, message);
        self.drop_all(queue, drops);
    }

    /// Why this message could not be sent now.
    pub(super) fn refusal(&mut self, queue: &str, message: NewMessage) -> Option<Error> {
        let drop_budget = self.drop_budget;
        let refusal = self.accept(queue, message).err();
        self.drop_budget = drop_budget;
        refusal
    }

    fn accept(&mut self, queue: &str, message: NewMessage) -> Result<Accepted> {
        let (queue, mut admission) = (self.find(queue)?, Admission::default());
        self.check_disk_below(DiskLevel::Full)?;
        self.consider(queue, &message, &mut admission)?;
        let drops = self.find_room(queue, &admission, Backpressure::None)?;
        Ok(Accepted { queue, message, drops })
    }

    /// The checks of a new schedule or flow.
    pub(super) fn check_template(&self, template: &Template) -> Result<()> {
        let queue = self.state.queue(self.find(&template.queue)?);
        if queue.is_too_small_for(template.size() as u32) {
            let (name, size) = (&template.queue, template.size());
            let message =
                format!("the message has {size} bytes, more than max_bytes of queue {name:?}");
            return Err(Error::new(ErrorCode::MessageTooLarge, message));
        }
        self.check_disk_below(DiskLevel::Full)
    }
}
