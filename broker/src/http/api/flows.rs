//! Making, sealing, cancelling and looking at flows. A message joins one as it is sent.

use axum::http::HeaderMap;
use leaseq_proto::{Error, wire};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Context, Headers, Input, NoParams, Object, Path},
    reply::Answer,
    send::idempotency_key,
    values::{self, Base64, Duration, FlowId, Id, Switch, Text, non_empty, timestamp},
};
use crate::service::TypedCall;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_flows, create_flow))
        .routes(routes!(get_flow, cancel_flow))
        .routes(routes!(seal_flow))
}

/// What a member that is dead-lettered or held does to its flow; by default `wait`.
#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum OnFailure {
    Wait,
    Continue,
    Cancel,
}

/// The last three are endings.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum FlowState {
    Open,
    Sealed,
    Cancelling,
    Closing,
    Completed,
    Incomplete,
    Cancelled,
}

#[derive(Serialize, ToSchema)]
struct Flow {
    id: FlowId,
    state: FlowState,
    /// The queue of its closing message.
    queue: String,
    on_failure: OnFailure,
    parent: Option<FlowId>,
    /// The sum of the next three.
    total: u64,
    pending: u64,
    succeeded: u64,
    failed: u64,
    /// The pending members that are dead letters or held.
    dead_letters: u64,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    deadline_at: String,
    #[schema(format = DateTime)]
    ended_at: Option<String>,
    closing_message: Option<Id>,
    /// `seal`, `members`, `dead_letters` or `room`.
    waits_for: Option<String>,
    /// The same for people, with what to do.
    explanation: String,
}

impl From<wire::Flow> for Flow {
    fn from(flow: wire::Flow) -> Self {
        let state = match flow.state() {
            wire::FlowState::Unspecified | wire::FlowState::Open => FlowState::Open,
            wire::FlowState::Sealed => FlowState::Sealed,
            wire::FlowState::Cancelling => FlowState::Cancelling,
            wire::FlowState::Closing => FlowState::Closing,
            wire::FlowState::Completed => FlowState::Completed,
            wire::FlowState::Incomplete => FlowState::Incomplete,
            wire::FlowState::Cancelled => FlowState::Cancelled,
        };
        let on_failure = match flow.on_failure() {
            wire::OnFailure::Unspecified | wire::OnFailure::Wait => OnFailure::Wait,
            wire::OnFailure::Continue => OnFailure::Continue,
            wire::OnFailure::Cancel => OnFailure::Cancel,
        };
        Self {
            id: FlowId(flow.id),
            state,
            queue: flow.queue,
            on_failure,
            parent: flow.parent.map(FlowId),
            total: flow.total,
            pending: flow.pending,
            succeeded: flow.succeeded,
            failed: flow.failed,
            dead_letters: flow.dead_letters,
            created_at: timestamp(flow.created_at_ms),
            deadline_at: timestamp(flow.deadline_at_ms),
            ended_at: flow.ended_at_ms.map(timestamp),
            closing_message: flow.closing_message.map(Id),
            waits_for: non_empty(flow.waits_for),
            explanation: flow.explanation,
        }
    }
}

async fn describe(
    mut context: Context,
    call: impl TypedCall<Output = Box<wire::Flow>>,
) -> Answer<Flow> {
    let flow = *context.ask(call).await?;
    context.reply(flow.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ClosingMessage {
    queue: String,
    body: Option<String>,
    /// In place of `body`.
    body_base64: Option<Base64>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    headers: Headers,
    #[serde(default)]
    #[schema(maximum = 9)]
    priority: u32,
    group: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewFlow {
    #[schema(value_type = ClosingMessage)]
    then: Object<ClosingMessage>,
    on_failure: Option<OnFailure>,
    /// From now; by default 7 days.
    deadline: Option<Duration>,
    /// The closing message is a member of that flow, from now on.
    parent: Option<FlowId>,
    /// Gives the same flow, for the same closing queue, until a day after it ends.
    key: Option<Text>,
}

#[derive(Serialize, ToSchema)]
struct CreatedFlow {
    #[serde(flatten)]
    flow: Flow,
    /// An earlier call made this flow, and none was added.
    duplicate: bool,
}

/// Create a flow
#[utoipa::path(
    post, path = "/v1/flows", tag = "flows",
    params(("Idempotency-Key" = Option<Text>, Header, nullable = false, description = "As `key`.")),
    request_body = NewFlow,
    responses((status = OK, description = "The flow.", body = CreatedFlow)),
)]
async fn create_flow(
    headers: HeaderMap,
    Input { mut context, body: Object(new), .. }: Input<NoParams, Object<NewFlow>>,
) -> Answer<CreatedFlow> {
    let key = match (new.key, idempotency_key(&headers)?) {
        (Some(one), Some(other)) if one.0 != other.0 => {
            return Err(Error::invalid("Idempotency-Key and key differ; give one").into());
        }
        (in_body, in_header) => in_body.or(in_header).map(|it| it.0).unwrap_or_default(),
    };
    let Object(then) = new.then;
    let then = wire::ClosingMessage {
        queue: then.queue,
        body: values::bytes("body", then.body, then.body_base64)?.unwrap_or_default(),
        headers: then.headers.into_map()?,
        priority: then.priority,
        group: then.group.unwrap_or_default(),
    };
    let on_failure = new.on_failure.map(|on_failure| match on_failure {
        OnFailure::Wait => wire::OnFailure::Wait,
        OnFailure::Continue => wire::OnFailure::Continue,
        OnFailure::Cancel => wire::OnFailure::Cancel,
    });
    let call = wire::CreateFlow {
        then: Some(then.into()),
        on_failure: on_failure.unwrap_or_default().into(),
        deadline_ms: new.deadline.map(|it| it.0),
        parent: new.parent.map(|it| it.0),
        key,
        call_id: String::new(),
    };
    let flow = *context.ask(call).await?;
    context.reply(CreatedFlow { duplicate: flow.duplicate, flow: flow.into() })
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListParams {
    /// Also those that have ended and are still known.
    all: Switch,
    /// The `next_cursor` of the page before.
    after: Option<FlowId>,
}

#[derive(Serialize, ToSchema)]
struct Flows {
    flows: Vec<Flow>,
    /// Null on the last page. Any page may be short.
    next_cursor: Option<FlowId>,
}

/// List flows
#[utoipa::path(
    get, path = "/v1/flows", tag = "flows",
    params(ListParams),
    responses((status = OK, description = "A page of flows, by id.", body = Flows)),
)]
async fn list_flows(Input { mut context, params, .. }: Input<ListParams>) -> Answer<Flows> {
    let call =
        wire::ListFlows { cursor: params.after.map_or(0, |it| it.0), with_ended: params.all.0 };
    let wire::Flows { flows, next_cursor } = context.ask(call).await?;
    context.reply(Flows {
        flows: flows.into_iter().map(Into::into).collect(),
        next_cursor: next_cursor.map(FlowId),
    })
}

/// Get a flow
#[utoipa::path(
    get, path = "/v1/flows/{id}", tag = "flows",
    params(("id" = FlowId, Path)),
    responses((status = OK, description = "The flow.", body = Flow)),
)]
async fn get_flow(Path(FlowId(id)): Path<FlowId>, Input { context, .. }: Input) -> Answer<Flow> {
    describe(context, wire::GetFlow { id }).await
}

/// Seal a flow
///
/// Says that all its members have been sent. Only their follow-ups may still join.
#[utoipa::path(
    post, path = "/v1/flows/{id}/seal", tag = "flows",
    params(("id" = FlowId, Path)),
    responses((status = OK, description = "The flow.", body = Flow)),
)]
async fn seal_flow(Path(FlowId(id)): Path<FlowId>, Input { context, .. }: Input) -> Answer<Flow> {
    describe(context, wire::SealFlow { id }).await
}

/// Cancel a flow
///
/// Cancels its pending members. Its closing message is still sent, and says so.
#[utoipa::path(
    delete, path = "/v1/flows/{id}", tag = "flows",
    params(("id" = FlowId, Path)),
    responses((status = OK, description = "The flow.", body = Flow)),
)]
async fn cancel_flow(Path(FlowId(id)): Path<FlowId>, Input { context, .. }: Input) -> Answer<Flow> {
    describe(context, wire::CancelFlow { id }).await
}
