//! Pausing and resuming a queue, or one of its groups.

use leaseq_proto::wire;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    groups::Group,
    input::{Context, Input, Path},
    queues::Queue,
    reply::Answer,
    values::Duration,
};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(pause_queue)).routes(routes!(resume_queue))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PauseParams {
    /// Only this group. The empty one is that of the messages that were sent without a group.
    group: Option<String>,
    /// The pause ends by itself after this long.
    #[serde(rename = "for")]
    time: Option<Duration>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ResumeParams {
    /// Only this group. The empty one is that of the messages that were sent without a group.
    group: Option<String>,
}

/// The group if one was named, and otherwise the queue.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum QueueOrGroup {
    Queue(Box<Queue>),
    Group(Box<Group>),
}

async fn ask(
    mut context: Context,
    call: wire::PauseQueue,
    group: Option<String>,
) -> Answer<QueueOrGroup> {
    let reply = match group {
        None => QueueOrGroup::Queue(Box::new((*context.ask(call).await?).into())),
        Some(group) => {
            let wire::PauseQueue { name, paused, for_ms } = call;
            let call = wire::PauseGroup { queue: name.clone(), group, paused, for_ms };
            QueueOrGroup::Group(Box::new(Group::new(name, *context.ask(call).await?)))
        }
    };
    context.reply(reply)
}

/// Stop the deliveries of a queue or a group
///
/// It still takes sends. This replaces any earlier pause.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/pause", tag = "queues",
    params(("queue" = String, Path), PauseParams),
    responses((status = OK, description = "What was paused.", body = QueueOrGroup)),
)]
async fn pause_queue(
    Path(name): Path<String>,
    Input { context, params, .. }: Input<PauseParams>,
) -> Answer<QueueOrGroup> {
    let call = wire::PauseQueue { name, paused: true, for_ms: params.time.map(|it| it.0) };
    ask(context, call, params.group).await
}

/// Let a paused queue or group deliver again
///
/// If its breaker is open, that sends a probe at once.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/resume", tag = "queues",
    params(("queue" = String, Path), ResumeParams),
    responses((status = OK, description = "What was resumed.", body = QueueOrGroup)),
)]
async fn resume_queue(
    Path(name): Path<String>,
    Input { context, params, .. }: Input<ResumeParams>,
) -> Answer<QueueOrGroup> {
    ask(context, wire::PauseQueue { name, paused: false, for_ms: None }, params.group).await
}
