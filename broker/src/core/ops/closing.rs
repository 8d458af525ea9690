//! What the timers do to a flow: cancel its members, send its closing message, and forget it.

use super::{Membership, admission::NewMessage};
use crate::core::{
    Exit, Flow, FlowEnd, FlowId, State, Txn,
    flow::{FLOW_BYTES, FlowChange},
    senders::{Sender, Until},
};

/// The ended flows that have no key take at most one in so many bytes of the index's memory,
const EVICTABLE_SHARE: usize = 16;
/// and are no more than this.
const MAX_EVICTABLE: usize = 100_000;

impl State {
    pub(in crate::core) fn flow_to_evict(&self) -> Option<FlowId> {
        let most = MAX_EVICTABLE.min(self.capacity.index_bytes / EVICTABLE_SHARE / FLOW_BYTES);
        let evictable = &self.flows.evictable;
        evictable.first().filter(|_| evictable.len() > most).map(|&(_, id)| id)
    }
}

impl Txn<'_> {
    /// Handles up to `most` of its members or keys, and gives how many beyond the first.
    pub(super) fn run_flow(&mut self, id: FlowId, most: usize) -> usize {
        let flow = self.state.flows.all[&id].flow.clone();
        let done = match flow {
            Flow { end: Some(_), .. } => self.forget_member_keys(id, most),
            Flow { is_cancelled: true, .. } => self.cancel_members(id, most),
            _ => 0,
        };
        match flow.end {
            // It goes on after the others that are due.
            _ if done > 0 => self.state.senders.set(Sender::Flow(id), Until::Time(self.now)),
            Some(_) => self.record_flow(id, FlowChange::Forgotten),
            None if self.is_due_to_close(&flow) => self.close(id, &flow),
            None => self.state.senders.set(Sender::Flow(id), Until::Time(flow.deadline)),
        }
        done.saturating_sub(1)
    }

    pub(super) fn is_due_to_close(&self, flow: &Flow) -> bool {
        flow.is_complete() || flow.deadline <= self.now
    }

    pub(super) fn closing_message(&self, id: FlowId, flow: &Flow) -> NewMessage {
        let flag = |name, is_set: bool| is_set.then(|| (name, "true".to_owned()));
        let headers = [
            Some(("leaseq-flow", id.to_string())),
            Some(("leaseq-flow-succeeded", flow.succeeded.to_string())),
            Some(("leaseq-flow-failed", flow.failed.to_string())),
            flag("leaseq-flow-incomplete", !flow.is_complete()),
            flag("leaseq-flow-cancelled", flow.is_cancelled),
        ];
        let open_parent = flow.parent.filter(|&it| self.flow(it).is_ok_and(|it| it.end.is_none()));
        NewMessage {
            flow: open_parent.map_or(Membership::None, Membership::Inherited),
            ..flow.then.to_message(self.state.format, self.wall_ms, headers.into_iter().flatten())
        }
    }

    fn close(&mut self, id: FlowId, flow: &Flow) {
        let mut end = FlowEnd { at: self.clocks(), closing_message: None };
        // The closing message is a member of the parent, whose cancel may not have reached it yet.
        let parent = flow.parent.and_then(|id| self.state.flows.get(id));
        let is_cancelled = flow.is_closing_cancelled || parent.is_some_and(|it| it.is_cancelled);
        if is_cancelled || self.find(&flow.then.queue).is_err() {
            self.record_flow(id, FlowChange::Ended(end.into()));
        } else if let Some(accepted) =
            self.accept_or_wait(Sender::Flow(id), self.closing_message(id, flow))
        {
            end.closing_message = Some(self.state.root.next_blob);
            self.record_flow(id, FlowChange::Ended(end.into()));
            self.send_accepted(accepted);
        }
    }

    fn cancel_members(&mut self, id: FlowId, most: usize) -> usize {
        let children = Vec::from_iter(self.state.flows.children_of(id).take(most));
        let members = Vec::from_iter(self.state.flows.members_of(id).take(most - children.len()));
        children.iter().for_each(|&child| self.record_flow(child, FlowChange::ParentCancelled));
        for &(queue, seq) in &members {
            match self.check_exists(queue) {
                Ok(()) => self.cancel_unfinished(queue, seq, &self.state.queue(queue).message(seq)),
                Err(_) => self.end(queue, seq, Exit::Purged),
            }
        }
        children.len() + members.len()
    }

    fn forget_member_keys(&mut self, id: FlowId, most: usize) -> usize {
        let count = self.state.flows.all[&id].keys.len().min(most);
        if count > 0 {
            self.record_flow(id, FlowChange::KeysForgotten(count));
        }
        count
    }
}
