//! Managing flows. The rights that a call needs depend on the flow's closing queue, so they are
//! checked in the same command that finds the flow.

use std::time::Duration;

use leaseq_proto::{
    Error, ErrorCode, Result, limits,
    wire::{self, FlowState, Reply},
};

use super::{
    Caller, Response, Service,
    caller::Grant,
    template::{self, PAGE_ENTRIES},
};
use crate::{
    access::Right,
    engine::{
        Flow, FlowId, FlowInfo, FlowKey, Format, Membership, NewFlow, NewMessage, OnFailure,
        RequestClass, Txn, weight,
    },
};

const DEFAULT_DEADLINE: Duration = Duration::from_hours(7 * 24);
/// How often the cancel of a large flow is looked in on.
const CANCEL_WATCH: Duration = Duration::from_millis(10);
/// How many flows a page of a list passes over.
const PAGE_SCAN: usize = 20_000;
/// What a flow takes in a reply.
const FLOW_BYTES: usize = 1 << 10;

fn state(info: &FlowInfo) -> FlowState {
    match info.flow {
        Flow { end: Some(_), is_cancelled: true, .. } => FlowState::Cancelled,
        Flow { end: Some(_), .. } if info.flow.is_complete() => FlowState::Completed,
        Flow { end: Some(_), .. } => FlowState::Incomplete,
        _ if info.flow.is_complete() || info.refusal.is_some() => FlowState::Closing,
        Flow { is_cancelled: true, .. } => FlowState::Cancelling,
        Flow { is_sealed: true, .. } => FlowState::Sealed,
        _ => FlowState::Open,
    }
}

/// What it waits for, and the same for people.
fn explain(info: &FlowInfo) -> (&'static str, String) {
    let FlowInfo { id, flow, dead_letters, refusal, .. } = info;
    let (queue, pending) = (&flow.then.queue, flow.pending());
    match (flow.end.map(|end| end.closing_message), refusal) {
        (Some(Some(_)), _) => ("", format!("its closing message was sent to queue {queue:?}")),
        (Some(None), _) => (
            "",
            format!(
                "it sent no closing message, since queue {queue:?} was deleted or its parent was cancelled"
            ),
        ),
        (_, Some(refusal)) => ("room", format!("its closing message waits: {}", refusal.message())),
        _ if flow.is_complete() => ("room", "its closing message is about to be sent".into()),
        _ if *dead_letters > 0 => (
            "dead_letters",
            format!(
                "it waits for members that are dead letters or held ({dead_letters} of the {pending} \
                 pending); redrive or purge them with --flow {id}"
            ),
        ),
        _ if !flow.is_sealed => {
            ("seal", "it waits to be sealed, once all its members have been sent".into())
        }
        _ => ("members", format!("it waits for its pending members ({pending}) to end")),
    }
}

fn to_wire(info: FlowInfo) -> wire::Flow {
    let (state, (waits_for, mut explanation)) = (state(&info), explain(&info));
    if info.flow.end.is_none() {
        explanation
            .extend(info.child.map(|child| format!("; flow {child} within it has not ended")));
        explanation.extend((!info.has_queue).then_some(
            "; its closing queue was deleted, so it will send nothing unless that is made again",
        ));
    }
    let FlowInfo { id, flow, dead_letters, at, .. } = info;
    let on_failure = match flow.on_failure {
        OnFailure::Wait => wire::OnFailure::Wait,
        OnFailure::Continue => wire::OnFailure::Continue,
        OnFailure::Cancel => wire::OnFailure::Cancel,
    };
    wire::Flow {
        id: FlowId::number(id),
        state: state.into(),
        queue: flow.then.queue.to_string(),
        on_failure: on_failure.into(),
        parent: flow.parent.map(FlowId::number),
        total: flow.total,
        pending: flow.pending(),
        succeeded: flow.succeeded,
        failed: flow.failed,
        dead_letters,
        created_at_ms: flow.created_wall_ms,
        deadline_at_ms: at.wall_ms_at(flow.deadline),
        ended_at_ms: flow.end.map(|end| end.at.wall_ms),
        closing_message: flow.end.and_then(|end| end.closing_message).map(|id| id.0),
        waits_for: waits_for.into(),
        explanation,
        duplicate: false,
    }
}

pub(super) fn flow_id(number: u64) -> Result<FlowId> {
    FlowId::new(number).ok_or_else(|| Error::new(ErrorCode::FlowNotFound, "no flow has the id 0"))
}

fn check_may_change(txn: &Txn<'_>, grant: &Grant, id: FlowId) -> Result<()> {
    grant.needs_for_flows(&txn.flow(id)?.then.queue)
}

/// The part of the rights to join that depends on the flow.
pub(super) fn check_may_join(txn: &Txn<'_>, grant: &Grant, message: &NewMessage) -> Result<()> {
    match message.flow {
        Membership::Named(id) => check_may_change(txn, grant, id),
        _ => Ok(()),
    }
}

fn key(key: String, call_id: String) -> Result<FlowKey> {
    match (key.len(), call_id.len()) {
        (0, 0) => Ok(FlowKey::OfCall(rand::random::<u128>().to_string())),
        (0, ..=limits::KEY_BYTES) => Ok(FlowKey::OfCall(call_id)),
        (1..=limits::KEY_BYTES, _) => Ok(FlowKey::Chosen(key)),
        _ => Err(Error::invalid(format!(
            "a key has up to {} bytes; use a hash of it",
            limits::KEY_BYTES
        ))),
    }
}

impl Service {
    pub(super) async fn create_flow(
        &self,
        caller: &Caller,
        call: wire::CreateFlow,
    ) -> Result<wire::Flow> {
        let wire::ClosingMessage { queue, body, headers, priority, group } =
            *call.then.unwrap_or_default();
        let message = wire::NewMessage { body, headers, priority, group, ..Default::default() };
        let deadline = call.deadline_ms.map_or(DEFAULT_DEADLINE, Duration::from_millis);
        limits::check_duration("the deadline", deadline, Duration::from_millis(1), limits::DELAY)?;
        let on_failure = match wire::OnFailure::try_from(call.on_failure) {
            Ok(wire::OnFailure::Unspecified | wire::OnFailure::Wait) => OnFailure::Wait,
            Ok(wire::OnFailure::Continue) => OnFailure::Continue,
            Ok(wire::OnFailure::Cancel) => OnFailure::Cancel,
            Err(_) => return Err(Error::invalid("on_failure must be wait, continue or cancel")),
        };
        let new = NewFlow {
            then: template::check(&queue, message, self.max_body_bytes)?,
            on_failure,
            deadline,
            parent: call.parent.map(flow_id).transpose()?,
            key: key(call.key, call.call_id)?,
        };
        let (engine, grant) = (self.engine()?, caller.grant());
        self.require_format(&engine, Format::V2).await?;
        let created =
            engine.run_in(RequestClass::sends_to(&queue), weight::sender(), move |txn, _| {
                // A repeat must succeed although the parent has been forgotten.
                if let Some(parent) = new.parent.filter(|&it| txn.flow(it).is_ok()) {
                    check_may_change(txn, &grant, parent)?;
                }
                let (id, duplicate) = txn.create_flow(new)?;
                Ok((txn.flow_info(id)?, duplicate))
            });
        created.await.map(|(info, duplicate)| wire::Flow { duplicate, ..to_wire(info) })
    }

    pub(super) async fn get_flow(
        &self,
        caller: &Caller,
        call: wire::GetFlow,
    ) -> Result<wire::Flow> {
        let info = self.flow_info(flow_id(call.id)?).await?;
        caller.needs_to_get(&info.flow.then.queue).map(|()| to_wire(info))
    }

    pub(super) async fn seal_flow(
        &self,
        caller: &Caller,
        call: wire::SealFlow,
    ) -> Result<wire::Flow> {
        self.change_flow(caller, call.id, |txn, id| txn.seal_flow(id)).await.map(to_wire)
    }

    /// Answers when every member has been removed or marked. Once begun it goes on without its caller.
    pub(super) async fn cancel_flow(
        &self,
        caller: &Caller,
        call: wire::CancelFlow,
    ) -> Result<wire::Flow> {
        let mut info = self.change_flow(caller, call.id, |txn, id| txn.cancel_flow(id)).await?;
        while info.is_being_cancelled {
            tokio::time::sleep(CANCEL_WATCH).await;
            info = self.flow_info(info.id).await?;
        }
        Ok(to_wire(info))
    }

    pub(super) async fn list_flows(
        &self,
        caller: &Caller,
        call: wire::ListFlows,
    ) -> Result<Response> {
        let (engine, grant) = (self.engine()?, caller.grant());
        let page = engine.run(move |txn| {
            let (mut ids, mut next) = (Vec::new(), None);
            for (seen, (id, flow)) in
                txn.flows(FlowId::new(call.cursor).unwrap_or(FlowId::MIN)).enumerate()
            {
                if seen == PAGE_SCAN || ids.len() == PAGE_ENTRIES {
                    next = Some(id);
                    break;
                }
                let is_wanted = call.with_ended || flow.end.is_none();
                ids.extend(
                    (is_wanted && grant.has(Right::Observe, &flow.then.queue)).then_some(id),
                );
            }
            Ok((ids.into_iter().map(|id| txn.flow_info(id)).collect::<Result<Vec<_>>>()?, next))
        });
        let (page, next) = page.await?;
        let permits = caller.reserve_reply(page.len() * FLOW_BYTES).await;
        let flows = wire::Flows {
            flows: page.into_iter().map(to_wire).collect(),
            next_cursor: next.map(FlowId::number),
        };
        Ok(Response { reply: Reply::Flows(flows), permits })
    }

    async fn flow_info(&self, id: FlowId) -> Result<FlowInfo> {
        self.engine()?.run(move |txn| txn.flow_info(id)).await
    }

    async fn change_flow(
        &self,
        caller: &Caller,
        id: u64,
        change: fn(&mut Txn<'_>, FlowId) -> Result<()>,
    ) -> Result<FlowInfo> {
        let (engine, grant, id) = (self.engine()?, caller.grant(), flow_id(id)?);
        let changed = engine.run(move |txn| {
            check_may_change(txn, &grant, id)?;
            change(txn, id)?;
            txn.flow_info(id)
        });
        changed.await
    }
}
