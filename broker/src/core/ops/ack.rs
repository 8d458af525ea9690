//! Finishing a message, alone or together with sends that follow from it.

use std::{collections::BTreeMap, time::Duration};

use leaseq_proto::Result;

use super::{
    admission::{Admission, Backpressure, NewMessage, Sent},
    fence::Fenced,
};
use crate::core::{
    QueueId, Txn,
    change::{Exit, MessageChange},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acked {
    /// After this long with its worker.
    Now(Duration),
    /// This receipt had acked it before.
    Already,
}

impl Txn<'_> {
    pub fn ack(&mut self, id: QueueId, receipt: &[u8]) -> Result<Acked> {
        Ok(self.fence_ack(id, receipt)?.map_or(Acked::Already, |it| self.finish_message(id, &it)))
    }

    /// Acks and sends, or does neither. A repeat sends nothing.
    pub fn ack_and_send(
        &mut self,
        id: QueueId,
        receipt: &[u8],
        sends: Vec<(String, NewMessage)>,
        backpressure: Backpressure,
    ) -> Result<(Acked, Vec<Sent>)> {
        let Some(fenced) = self.fence_ack(id, receipt)? else {
            return Ok((Acked::Already, Vec::new()));
        };
        let sends = sends.into_iter().map(|(name, message)| Ok((self.find(&name)?, message)));
        let sends = sends.collect::<Result<Vec<_>>>()?;

        // The acked message makes room for its own follow-ups, so a full queue can still cycle.
        let mut admissions =
            BTreeMap::from([(id, Admission::after_ack(fenced.seq, fenced.message.size))]);
        for (to, message) in &sends {
            let considered = self.consider(*to, message, admissions.entry(*to).or_default());
            considered.inspect_err(|_| self.tally(*to).rejected += 1)?;
        }
        let new_keys = admissions.values().map(Admission::new_keys).sum();
        let mut drops = Vec::new();
        for (&to, admission) in &admissions {
            self.check_key_room(to, admission.new_keys(), new_keys)?;
            let room = self.find_room(to, admission, backpressure);
            drops.push((to, room.inspect_err(|_| self.tally(to).rejected += 1)?));
        }

        let acked = self.finish_message(id, &fenced);
        let sent = sends.into_iter().map(|(to, message)| self.admit(to, message)).collect();
        drops.into_iter().for_each(|(to, drops)| self.drop_all(to, drops));
        Ok((acked, sent))
    }

    fn finish_message(&mut self, id: QueueId, fenced: &Fenced) -> Acked {
        self.record_message(id, fenced.seq, MessageChange::Removed(Exit::Acked));
        Acked::Now(self.now.since(fenced.lease.granted))
    }
}
