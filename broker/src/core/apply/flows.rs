//! Applies the changes to a flow, and keeps the indexes that follow from it.
//!
//! Every edit of a flow passes through `edit_flow`, so the indexes cannot disagree with it.

use std::sync::Arc;

use crate::core::{
    Flow, FlowEnd, FlowId, State, Template, Time, Usage,
    flow::{FLOW_BYTES, FlowChange, FlowEntry, KEPT_FOR},
    parts::PartKey,
    senders::{Sender, Until},
};

/// The part of a flow that decides when the timers look at it.
#[derive(Clone, Copy, PartialEq)]
struct Stage {
    is_cancelled: bool,
    is_closing_cancelled: bool,
    is_complete: bool,
    ended: Option<Time>,
    is_evictable: bool,
}

fn stage(FlowEntry { flow, keys, .. }: &FlowEntry) -> Stage {
    Stage {
        is_cancelled: flow.is_cancelled,
        is_closing_cancelled: flow.is_closing_cancelled,
        is_complete: flow.is_complete(),
        ended: flow.end.map(|end| end.at.time),
        is_evictable: flow.end.is_some() && !flow.is_keyed && keys.len() == 0,
    }
}

fn usage(entry: &FlowEntry) -> Usage {
    let (stage, is_open) = (stage(entry), entry.flow.end.is_none());
    Usage {
        bytes: if stage.is_evictable { 0 } else { FLOW_BYTES + entry.flow.then.memory_bytes() },
        keys: entry.keys.len(),
        open_flows: is_open.into(),
        flows_with_dead_letters: (is_open && entry.dead_letters > 0).into(),
        closing_flows: (is_open && stage.is_complete).into(),
    }
}

impl State {
    pub(super) fn apply_to_flow(&mut self, id: FlowId, change: &FlowChange, now: Time) {
        match change {
            FlowChange::Created(flow) => {
                self.flows.created += 1;
                self.flows.unsaved.insert(id);
                self.insert_flow(
                    id,
                    FlowEntry { flow: Flow::clone(flow), ..FlowEntry::default() },
                    now,
                );
                flow.parent.inspect(|&parent| self.edit_open_flow(parent, now, |it| it.total += 1));
            }
            FlowChange::Sealed => self.edit_open_flow(id, now, |flow| flow.is_sealed = true),
            FlowChange::Cancelled => self.edit_open_flow(id, now, Flow::cancel),
            FlowChange::ParentCancelled => self.edit_open_flow(id, now, |flow| {
                flow.cancel();
                flow.is_closing_cancelled = true;
            }),
            FlowChange::Ended(end) => self.end_flow(id, **end, now),
            &FlowChange::KeysForgotten(count) => {
                self.edit_flow(id, now, |it| (0..count).for_each(|_| _ = it.keys.pop_oldest()));
            }
            FlowChange::Forgotten => self.forget_flow(id),
        }
    }

    pub(in crate::core) fn insert_flow(&mut self, id: FlowId, entry: FlowEntry, now: Time) {
        self.change_usage(&entry.flow.then.queue, Usage::default(), usage(&entry));
        self.flows.by_key.insert(entry.flow.key, id);
        self.flows.all.insert(id, entry.into());
        self.reindex_flow(id, now);
    }

    /// Does nothing if the flow has been forgotten, as it may be while its members live on.
    pub(super) fn edit_flow(&mut self, id: FlowId, now: Time, edit: impl FnOnce(&mut FlowEntry)) {
        let Some(entry) = self.flows.all.get_mut(&id) else { return };
        let before = (stage(entry), usage(entry));
        edit(entry);
        let after = (stage(entry), usage(entry));
        self.flows.unsaved.insert(id);
        if before.1 != after.1 {
            let queue = entry.flow.then.queue.clone();
            self.change_usage(&queue, before.1, after.1);
        }
        if before.0 != after.0 {
            self.reindex_flow(id, now);
        }
    }

    /// Does nothing if the flow has ended.
    pub(in crate::core) fn edit_open_flow(
        &mut self,
        id: FlowId,
        now: Time,
        edit: impl FnOnce(&mut Flow),
    ) {
        self.edit_flow(id, now, |entry| {
            if entry.flow.end.is_none() {
                edit(&mut entry.flow);
            }
        });
    }

    fn reindex_flow(&mut self, id: FlowId, now: Time) {
        let entry = &self.flows.all[&id];
        let Stage { is_cancelled, is_closing_cancelled, is_complete, ended, is_evictable } =
            stage(entry);
        let due = match ended {
            Some(ended) => ended + KEPT_FOR,
            None if is_cancelled || is_complete => now,
            None => entry.flow.deadline,
        };
        self.senders.set(Sender::Flow(id), Until::Time(due));
        self.flows.evictable.extend(ended.filter(|_| is_evictable).map(|ended| (ended, id)));
        match entry.flow.parent {
            Some(parent) if ended.is_none() && !is_closing_cancelled => {
                _ = self.flows.children.insert((parent, id))
            }
            Some(parent) => _ = self.flows.children.remove(&(parent, id)),
            None => {}
        }
    }

    fn end_flow(&mut self, id: FlowId, end: FlowEnd, now: Time) {
        let flow = &self.flows.all[&id].flow;
        let (queue, parent, is_complete) =
            (flow.then.queue.clone(), flow.parent, flow.is_complete());
        if let Some(&queue) = self.names.get(&queue) {
            let record = &mut self.edit(queue).record;
            record.flows_ended += 1;
            record.flows_incomplete += u64::from(!is_complete);
        }
        self.edit_open_flow(id, now, |flow| {
            flow.end = Some(end);
            flow.then = Arc::new(Template { queue, ..Template::default() });
        });
        let Some(parent) = parent else { return };
        self.edit_open_flow(parent, now, |parent| match end.closing_message {
            // That message is about to join, and takes the place that was kept for it.
            Some(_) => parent.total -= 1,
            None => parent.count(false),
        });
    }

    fn forget_flow(&mut self, id: FlowId) {
        let mut entry = self.flows.all.remove(&id).expect("a change names what is there");
        self.change_usage(&entry.flow.then.queue, usage(&entry), Usage::default());
        self.senders.remove(Sender::Flow(id));
        self.flows.by_key.remove(&entry.flow.key);
        entry.flow.end.inspect(|end| _ = self.flows.evictable.remove(&(end.at.time, id)));
        self.flows.unsaved.remove(&id);
        self.gone_parts.extend(entry.keys.take_unsaved().map(|(n, _)| PartKey::FlowKeys(id, n)));
        self.gone_parts.push(PartKey::Flow(id));
    }
}
