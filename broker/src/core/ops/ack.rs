//! Finishing a message, alone or together with sends that follow from it.

use std::{collections::BTreeMap, time::Duration};

use leaseq_proto::Result;

use super::{
    Membership,
    admission::{Admission, Backpressure, NewMessage, Sent},
    fence::Fenced,
};
use crate::core::{Exit, Flow, JobResult, QueueId, ResultError, Txn};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acked {
    /// After this long with its worker.
    Now(Duration),
    /// This receipt had acked it before.
    Already,
}

/// With the reason why its result was not stored.
pub type Ack = (Acked, Option<ResultError>);

impl Txn<'_> {
    pub fn ack(&mut self, id: QueueId, receipt: &[u8]) -> Result<Acked> {
        self.ack_with_result(id, receipt, None).map(|(acked, _)| acked)
    }

    /// A result that cannot be stored never fails the ack.
    pub fn ack_with_result(
        &mut self,
        id: QueueId,
        receipt: &[u8],
        result: Option<JobResult>,
    ) -> Result<Ack> {
        let fenced = self.fence_ack(id, receipt)?;
        Ok(self.finish_message(id, fenced, result))
    }

    /// Acks and sends, or does neither. A repeat sends nothing, and nor does a member of a cancelled
    /// flow.
    pub fn ack_and_send(
        &mut self,
        id: QueueId,
        (receipt, result): (&[u8], Option<JobResult>),
        sends: Vec<(String, NewMessage)>,
        backpressure: Backpressure,
    ) -> Result<(Ack, Vec<Sent>)> {
        let Some(fenced) = self.fence_ack(id, receipt)? else {
            return Ok((self.finish_message(id, None, result), Vec::new()));
        };
        let flow = fenced.message.pending_in().and_then(|id| Some((id, self.state.flows.get(id)?)));
        if flow.is_some_and(|(_, flow)| flow.is_cancelled) {
            return Ok((self.finish_message(id, Some(fenced), result), Vec::new()));
        }
        let sends = sends.into_iter().map(|(name, message)| Ok((self.find(&name)?, message)));
        let mut sends = sends.collect::<Result<Vec<_>>>()?;
        if let Some((flow, Flow { end: None, .. })) = flow {
            let inherits = [Membership::Default, Membership::Named(flow)];
            for (_, message) in sends.iter_mut().filter(|(_, it)| inherits.contains(&it.flow)) {
                message.flow = Membership::Inherited(flow);
            }
        }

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

        let acked = self.finish_message(id, Some(fenced), result);
        let sent = sends.into_iter().map(|(to, message)| self.admit(to, message)).collect();
        drops.into_iter().for_each(|(to, drops)| self.drop_all(to, drops));
        Ok((acked, sent))
    }

    /// `fenced` is `None` in a repeat, whose result is ignored.
    fn finish_message(
        &mut self,
        id: QueueId,
        fenced: Option<Fenced>,
        result: Option<JobResult>,
    ) -> Ack {
        let result = result.map(|result| self.storable(id, result));
        let not_stored = result.as_ref().and_then(|result| result.as_ref().err().copied());
        let Some(Fenced { seq, message, lease }) = fenced else {
            return (Acked::Already, not_stored);
        };
        self.note_success(id, &message, &lease);
        self.end_with_result(id, seq, Exit::Acked, result);
        (Acked::Now(self.now.since(lease.granted)), not_stored)
    }
}
