//! Getting, cancelling and rescheduling one message, which is named by its id or by a key.

use leaseq_proto::{
    Error, Result,
    wire::{self, message_key::Key, reschedule_message::Due},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Context, Input, Path},
    message::Message,
    of_read,
    reply::Answer,
    values::{Duration, Id, Text, Time, timestamp},
};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(get, cancel))
        .routes(routes!(find))
        .routes(routes!(reschedule))
        .routes(routes!(get_by_key, cancel_by_key))
        .routes(routes!(reschedule_by_key))
}

pub fn by_id(id: Id) -> Option<wire::MessageKey> {
    Some(wire::MessageKey { key: Some(Key::Id(id.0)) })
}

/// Defines a call's parameters twice: as they are, and with the keys that can name its message.
/// serde's `flatten` cannot do that, since it loses the types of a query's values.
macro_rules! params {
    ($plain:ident, $keyed:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Default, Deserialize, IntoParams)]
        #[serde(default, deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        struct $plain {
            $($(#[$doc])* $field: $type,)*
        }

        #[derive(Default, Deserialize, IntoParams)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        #[into_params(parameter_in = Query)]
        struct $keyed {
            /// The newest waiting message with this unique key.
            unique_key: Option<Text>,
            /// The message that was sent with this key, within the queue's idempotency window.
            idempotency_key: Option<Text>,
            $($(#[$doc])* $field: $type,)*
        }

        impl $keyed {
            fn split(self) -> Result<(Option<wire::MessageKey>, $plain)> {
                let key = by_key(self.unique_key, self.idempotency_key)?;
                Ok((key, $plain { $($field: self.$field,)* }))
            }
        }
    };
}

fn by_key(unique: Option<Text>, idempotency: Option<Text>) -> Result<Option<wire::MessageKey>> {
    let key = match (unique, idempotency) {
        (Some(Text(key)), None) => Key::UniqueKey(key),
        (None, Some(Text(key))) => Key::IdempotencyKey(key),
        _ => return Err(Error::invalid("give one of unique-key and idempotency-key")),
    };
    Ok(Some(wire::MessageKey { key: Some(key) }))
}

params!(
    GetParams,
    KeyedGetParams {
        /// How long to wait for it to end or be held. After that the reply has its present state.
        wait: Duration,
    }
);

/// Get a message
///
/// Finds it in the queue, among its finished messages or among its dead letters.
#[utoipa::path(
    get, path = "/v1/queues/{queue}/messages/{id}", tag = "messages",
    params(("queue" = String, Path), ("id" = Id, Path), GetParams),
    responses((status = OK, description = "The message.", body = Message)),
)]
async fn get(
    Path((queue, id)): Path<(String, Id)>,
    Input { mut context, params, .. }: Input<GetParams>,
) -> Answer<Message> {
    let call = wire::GetMessage { queue, key: by_id(id), wait_ms: params.wait.0 };
    let message = *context.ask(call).await?;
    context.reply(message.into())
}

/// Get a message, in whichever queue it is
///
/// A dead letter is given as its dead-letter queue has it, with its `source_queue`.
#[utoipa::path(
    get, path = "/v1/messages/{id}", tag = "operators",
    params(("id" = Id, Path)),
    responses((status = OK, description = "The message.", body = Message)),
)]
async fn find(Path(id): Path<Id>, Input { mut context, .. }: Input) -> Answer<Message> {
    let queue = context.service.locate(&context.caller, id.0).await.map_err(of_read)?;
    let message = *context.ask(wire::GetMessage { queue, key: by_id(id), wait_ms: 0 }).await?;
    context.reply(message.into())
}

/// Get a message by a key
#[utoipa::path(
    get, path = "/v1/queues/{queue}/message", tag = "messages",
    params(("queue" = String, Path), KeyedGetParams),
    responses((status = OK, description = "The message.", body = Message)),
)]
async fn get_by_key(
    Path(queue): Path<String>,
    Input { mut context, params, .. }: Input<KeyedGetParams>,
) -> Answer<Message> {
    let (key, params) = params.split()?;
    let message = *context.ask(wire::GetMessage { queue, key, wait_ms: params.wait.0 }).await?;
    context.reply(message.into())
}

params!(CancelParams, KeyedCancelParams {});

#[derive(Serialize, ToSchema)]
struct Cancelled {
    id: Id,
    /// It is leased. An ack still counts, and any other end of the lease leaves it cancelled.
    running: bool,
}

/// Cancel a message
///
/// Removes it if it is not leased, and otherwise tells its worker to stop.
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/messages/{id}", tag = "messages",
    params(("queue" = String, Path), ("id" = Id, Path), CancelParams),
    responses((status = OK, description = "It is cancelled, or marked.", body = Cancelled)),
)]
async fn cancel(
    Path((queue, id)): Path<(String, Id)>,
    Input { context, .. }: Input<CancelParams>,
) -> Answer<Cancelled> {
    cancel_message(context, wire::CancelMessage { queue, key: by_id(id) }).await
}

/// Cancel a message by a key
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/message", tag = "messages",
    params(("queue" = String, Path), KeyedCancelParams),
    responses((status = OK, description = "It is cancelled, or marked.", body = Cancelled)),
)]
async fn cancel_by_key(
    Path(queue): Path<String>,
    Input { context, params, .. }: Input<KeyedCancelParams>,
) -> Answer<Cancelled> {
    cancel_message(context, wire::CancelMessage { queue, key: params.split()?.0 }).await
}

async fn cancel_message(mut context: Context, call: wire::CancelMessage) -> Answer<Cancelled> {
    let wire::MessageCancelled { id, running } = context.ask(call).await?;
    context.reply(Cancelled { id: Id(id), running })
}

params!(RescheduleParams, KeyedRescheduleParams {
    /// Make it due at this time.
    at: Option<Time>,
    /// Make it due this long from now.
    delay: Option<Duration>,
});

#[derive(Serialize, ToSchema)]
struct Rescheduled {
    id: Id,
    #[schema(format = DateTime)]
    due_at: String,
}

/// Reschedule a message
///
/// Changes when a ready or delayed message is due.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/messages/{id}/reschedule", tag = "messages",
    params(("queue" = String, Path), ("id" = Id, Path), RescheduleParams),
    responses((status = OK, description = "Its new time.", body = Rescheduled)),
)]
async fn reschedule(
    Path((queue, id)): Path<(String, Id)>,
    Input { context, params, .. }: Input<RescheduleParams>,
) -> Answer<Rescheduled> {
    reschedule_message(context, queue, by_id(id), params).await
}

/// Reschedule a message by a key
#[utoipa::path(
    post, path = "/v1/queues/{queue}/message/reschedule", tag = "messages",
    params(("queue" = String, Path), KeyedRescheduleParams),
    responses((status = OK, description = "Its new time.", body = Rescheduled)),
)]
async fn reschedule_by_key(
    Path(queue): Path<String>,
    Input { context, params, .. }: Input<KeyedRescheduleParams>,
) -> Answer<Rescheduled> {
    let (key, params) = params.split()?;
    reschedule_message(context, queue, key, params).await
}

async fn reschedule_message(
    mut context: Context,
    queue: String,
    key: Option<wire::MessageKey>,
    params: RescheduleParams,
) -> Answer<Rescheduled> {
    let due = match (params.at, params.delay) {
        (Some(Time(ms)), None) => Due::DueAtMs(ms),
        (None, Some(Duration(ms))) => Due::DelayMs(ms),
        _ => return Err(Error::invalid("give one of at and delay").into()),
    };
    let done = context.ask(wire::RescheduleMessage { queue, key, due: Some(due) }).await?;
    context.reply(Rescheduled { id: Id(done.id), due_at: timestamp(done.due_at_ms) })
}
