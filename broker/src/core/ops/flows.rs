//! Making, joining, sealing and cancelling flows.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{Error, ErrorCode, Result, limits};

use crate::core::{
    Flow, FlowId, Format, Now, OnFailure, Template, Txn,
    change::Change,
    flow::{FLOW_BYTES, FlowChange},
    ids::Purpose,
};

#[derive(Clone, Debug)]
pub struct NewFlow {
    pub then: Template,
    pub on_failure: OnFailure,
    pub deadline: Duration,
    pub parent: Option<FlowId>,
    pub key: FlowKey,
}

/// What makes creating a flow safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum FlowKey {
    /// It is remembered until a day after the flow has ended.
    Chosen(String),
    /// It is random, and matters only while its call may be repeated.
    OfCall(String),
}

/// Which flow a new message joins.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Membership {
    /// For a follow-up, that of the acked message. For a replacement, that of the one it replaces.
    #[default]
    Default,
    /// The same, but a follow-up joins none.
    None,
    /// This one, which must be open. Its idempotency key is then the flow's to remember.
    Named(FlowId),
    /// This one, even if it is sealed.
    Inherited(FlowId),
}

impl Membership {
    pub(super) fn id(self) -> Option<FlowId> {
        match self {
            Self::Named(id) | Self::Inherited(id) => Some(id),
            Self::Default | Self::None => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FlowInfo {
    pub id: FlowId,
    pub flow: Flow,
    /// Its pending members that are dead letters or held.
    pub dead_letters: u64,
    /// It is cancelled, and the timers have yet to reach some of its members.
    pub is_being_cancelled: bool,
    /// One of the flows within it that have not ended.
    pub child: Option<FlowId>,
    /// Its closing queue exists.
    pub has_queue: bool,
    /// Why its closing message, which is due, cannot be sent.
    pub refusal: Option<Error>,
    pub at: Now,
}

impl Txn<'_> {
    /// Also says whether its key had been used, and the flow is that one.
    pub fn create_flow(&mut self, new: NewFlow) -> Result<(FlowId, bool)> {
        self.require_format(Format::V2)?;
        let NewFlow { then, on_failure, deadline, parent, key } = new;
        let (FlowKey::Chosen(text) | FlowKey::OfCall(text)) = &key;
        let is_keyed = matches!(key, FlowKey::Chosen(_));
        let key = self.state.root.secret.key(&format!("{}\0{is_keyed}\0{text}", then.queue));
        if let Some(&id) = self.state.flows.by_key.get(&key) {
            return Ok((id, true));
        }
        self.check_template(&then)?;
        let depth = parent.map_or(Ok(0), |parent| self.joinable(parent).map(|it| it.depth + 1))?;
        if depth >= limits::FLOW_DEPTH {
            return Err(Error::invalid(format!("flows may be nested only {depth} deep")));
        }
        self.check_memory_for_flow(&then)?;

        let flow = Flow {
            then: Arc::new(then),
            on_failure,
            parent,
            depth,
            key,
            is_keyed,
            created_wall_ms: self.wall_ms,
            deadline: self.now + deadline,
            ..Flow::default()
        };
        let id = self.unused_flow_id();
        self.record_flow(id, FlowChange::Created(flow.into()));
        Ok((id, false))
    }

    pub fn flow(&self, id: FlowId) -> Result<&Flow> {
        self.state.flows.get(id).ok_or_else(|| {
            let message =
                format!("there is no flow {id}; one that has ended is kept for up to a day");
            Error::new(ErrorCode::FlowNotFound, message)
        })
    }

    /// The flows from this id on, in order.
    pub fn flows(&self, from: FlowId) -> impl Iterator<Item = (FlowId, &Flow)> {
        self.state.flows.all.range(from..).map(|(&id, entry)| (id, &entry.flow))
    }

    pub fn flow_info(&mut self, id: FlowId) -> Result<FlowInfo> {
        let (flow, flows) = (self.flow(id)?.clone(), &self.state.flows);
        let is_open = flow.end.is_none();
        let dead_letters = if is_open { flows.all[&id].dead_letters } else { 0 };
        let (child, has_queue) =
            (flows.children_of(id).next(), self.find(&flow.then.queue).is_ok());
        let has_more = flows.members_of(id).next().is_some() || child.is_some();
        let is_being_cancelled = is_open && flow.is_cancelled && has_more;
        let is_due = is_open && self.is_due_to_close(&flow);
        let message = is_due.then(|| self.closing_message(id, &flow));
        let refusal = message.and_then(|message| self.refusal(&flow.then.queue, message));
        Ok(FlowInfo {
            id,
            flow,
            dead_letters,
            is_being_cancelled,
            child,
            has_queue,
            refusal,
            at: self.steady_clocks(),
        })
    }

    /// Sealing one that is sealed, or has ended, changes nothing.
    pub fn seal_flow(&mut self, id: FlowId) -> Result<()> {
        if let Flow { is_sealed: false, end: None, .. } = self.flow(id)? {
            self.record_flow(id, FlowChange::Sealed);
        }
        Ok(())
    }

    /// The timers then cancel its members, and the flows within it.
    pub fn cancel_flow(&mut self, id: FlowId) -> Result<()> {
        match self.flow(id)? {
            Flow { is_cancelled: true, .. } => {}
            Flow { end: None, .. } => self.record_flow(id, FlowChange::Cancelled),
            _ => {
                return Err(Error::new(
                    ErrorCode::FlowEnded,
                    format!("flow {id} has ended already"),
                ));
            }
        }
        Ok(())
    }

    /// The flow, if it takes new members.
    pub(super) fn joinable(&self, id: FlowId) -> Result<&Flow> {
        let flow = self.flow(id)?;
        let why = match flow {
            Flow { is_cancelled: true, .. } => "was cancelled",
            Flow { is_sealed: true, .. } => "is sealed, so only its members' follow-ups may join",
            _ if flow.deadline <= self.now => "has passed its deadline",
            _ => return Ok(flow),
        };
        Err(Error::new(ErrorCode::FlowSealed, format!("flow {id} {why}; create another")))
    }

    pub(super) fn record_flow(&mut self, id: FlowId, change: FlowChange) {
        self.record(Change::Flow(id, change));
    }

    fn check_memory_for_flow(&self, then: &Template) -> Result<()> {
        if self.state.has_memory_for_sender(&then.queue, FLOW_BYTES + then.memory_bytes()) {
            return Ok(());
        }
        let (queue, open) = (&then.queue, self.state.usage_of(&then.queue).open_flows);
        let message = format!(
            "the flows that close into queue {queue:?} have their share of memory, with {open} open \
             and those that have ended with a key; retry later, or raise memory_limit"
        );
        Err(Error::new(ErrorCode::TooManyFlows, message).with_retry_after(Duration::from_secs(1)))
    }

    /// By the secret that a restore replaces, so that no id of the original broker comes again.
    fn unused_flow_id(&self) -> FlowId {
        let (secret, flows) = (&self.state.root.receipt_secret, &self.state.flows);
        let seeds = (0..).map(|attempt| [flows.created, attempt].map(u64::to_le_bytes));
        let mut ids = seeds
            .filter_map(|seed| FlowId::new(secret.hash(Purpose::Flow, seed.as_flattened())[0]));
        ids.find(|id| !flows.all.contains_key(id)).expect("some id is free")
    }
}
