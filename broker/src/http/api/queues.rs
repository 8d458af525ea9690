//! Making, changing, showing and removing queues.

use bytes::Bytes;
use leaseq_proto::{BreakerScope, Forecast, Result, Setting, wire};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};
use utoipa_axum::routes;

use super::{
    Routes,
    groups::BreakerFields,
    input::{Context, Input, NoParams, Object, Path, Payload},
    reply::{Answer, Done},
    settings,
    values::{non_empty, seconds, timestamp},
};
use crate::{
    plan::{self, json::ForecastFields},
    service::{Service, TypedCall},
};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_queues)).routes(routes!(
        get_queue,
        create_queue,
        update_queue,
        delete_queue
    ))
}

/// The settings in a request.
struct Settings(Box<wire::QueueSettings>);

impl Payload for Settings {
    fn most_bytes(_: &Service) -> usize {
        settings::MOST_BYTES
    }

    fn parse(bytes: Bytes) -> Result<Self> {
        let Object(fields) = Object::<Map<String, Value>>::parse(bytes)?;
        Ok(Self(Box::new(settings::parse(fields)?)))
    }
}

impl PartialSchema for Settings {
    fn schema() -> RefOr<Schema> {
        settings::schema(Setting::ALL)
    }
}

impl ToSchema for Settings {}

#[derive(Serialize, ToSchema)]
pub struct Queue {
    queue: String,
    paused: bool,
    /// When the pause ends by itself.
    #[schema(format = DateTime)]
    resumes_at: Option<String>,
    ready: u64,
    leased: u64,
    delayed: u64,
    held: u64,
    /// Bodies and headers.
    bytes: u64,
    /// The messages that its retention keeps. They are outside the ledger.
    finished: u64,
    finished_bytes: u64,
    /// The oldest unfinished message, from when it was first due.
    oldest_age_seconds: f64,
    oldest_ready_age_seconds: f64,
    ledger: Ledger,
    /// The groups that have messages.
    groups: u64,
    groups_paused: u64,
    groups_breaker_open: u64,
    /// With a breaker for each group, this says whether any is open.
    #[serde(flatten)]
    breaker: BreakerFields,
    /// While a breaker is open: the commonest reason of the latest failures.
    breaker_reason: Option<String>,
    #[serde(flatten)]
    forecast: ForecastFields,
    #[schema(value_type = Settings)]
    settings: Value,
}

/// `accepted + moved_in` equals the four states and
/// `acked + moved_out + dropped + expired + purged`.
#[derive(Serialize, ToSchema)]
struct Ledger {
    accepted: u64,
    moved_in: u64,
    acked: u64,
    moved_out: u64,
    dropped: u64,
    expired: u64,
    purged: u64,
    rejected: u64,
    deduplicated: u64,
}

impl From<wire::Queue> for Queue {
    fn from(queue: wire::Queue) -> Self {
        let stats = queue.stats.unwrap_or_default();
        let ledger = stats.ledger.unwrap_or_default();
        let settings = queue.settings.unwrap_or_default().present().flatten();
        let settings = leaseq_proto::Settings::default().with(settings);
        let mut breaker = BreakerFields::from(queue.breaker);
        if settings.breaker == BreakerScope::Group {
            breaker.breaker = if stats.groups_breaker_open > 0 { "open" } else { "closed" }.into();
        }
        Self {
            queue: queue.name,
            paused: queue.paused,
            resumes_at: queue.resumes_at_ms.map(timestamp),
            ready: stats.ready,
            leased: stats.leased,
            delayed: stats.delayed,
            held: stats.held,
            bytes: stats.bytes,
            finished: stats.finished,
            finished_bytes: stats.finished_bytes,
            oldest_age_seconds: seconds(stats.oldest_age_ms),
            oldest_ready_age_seconds: seconds(stats.oldest_ready_age_ms),
            ledger: Ledger {
                accepted: ledger.accepted,
                moved_in: ledger.moved_in,
                acked: ledger.acked,
                moved_out: ledger.moved_out,
                dropped: ledger.dropped,
                expired: ledger.expired,
                purged: ledger.purged,
                rejected: ledger.rejected,
                deduplicated: ledger.deduplicated,
            },
            groups: stats.groups,
            groups_paused: stats.groups_paused,
            groups_breaker_open: stats.groups_breaker_open,
            breaker,
            breaker_reason: non_empty(queue.breaker_reason),
            forecast: (&Forecast::from(queue.forecast.unwrap_or_default())).into(),
            settings: plan::json::settings(&settings),
        }
    }
}

async fn ask_for_queue(
    mut context: Context,
    call: impl TypedCall<Output = Box<wire::Queue>>,
) -> Answer<Queue> {
    let queue = *context.ask(call).await?;
    context.reply(queue.into())
}

#[derive(Serialize, ToSchema)]
struct Queues {
    /// By name.
    queues: Vec<Queue>,
}

/// List the queues
#[utoipa::path(
    get, path = "/v1/queues", tag = "queues",
    responses((status = OK, description = "Those that the caller may observe.", body = Queues)),
)]
async fn list_queues(Input { mut context, .. }: Input) -> Answer<Queues> {
    let queues = context.ask(wire::ListQueues {}).await?.queues;
    context.reply(Queues { queues: queues.into_iter().map(Into::into).collect() })
}

/// Get a queue's settings, figures and forecast
#[utoipa::path(
    get, path = "/v1/queues/{queue}", tag = "queues",
    params(("queue" = String, Path)),
    responses((status = OK, description = "The queue.", body = Queue)),
)]
async fn get_queue(Path(name): Path<String>, Input { context, .. }: Input) -> Answer<Queue> {
    ask_for_queue(context, wire::GetQueue { name }).await
}

/// Make a queue and its dead-letter queue
///
/// Making it again with the same settings succeeds.
#[utoipa::path(
    put, path = "/v1/queues/{queue}", tag = "queues",
    params(("queue" = String, Path)),
    request_body = Option<Settings>,
    responses((status = OK, description = "The queue.", body = Queue)),
)]
async fn create_queue(
    Path(name): Path<String>,
    Input { context, body, .. }: Input<NoParams, Settings>,
) -> Answer<Queue> {
    ask_for_queue(context, wire::CreateQueue { name, settings: Some(body.0) }).await
}

/// Change the given settings, and keep the rest
#[utoipa::path(
    patch, path = "/v1/queues/{queue}", tag = "queues",
    params(("queue" = String, Path)),
    request_body = Option<Settings>,
    responses((status = OK, description = "The queue.", body = Queue)),
)]
async fn update_queue(
    Path(name): Path<String>,
    Input { context, body, .. }: Input<NoParams, Settings>,
) -> Answer<Queue> {
    ask_for_queue(context, wire::UpdateQueue { name, settings: Some(body.0) }).await
}

/// Delete a queue with its messages
///
/// Its dead-letter queue stays.
#[utoipa::path(
    delete, path = "/v1/queues/{queue}", tag = "queues",
    params(("queue" = String, Path)),
    responses((status = OK, description = "It is gone.", body = Done)),
)]
async fn delete_queue(Path(name): Path<String>, Input { mut context, .. }: Input) -> Answer<Done> {
    context.ask(wire::DeleteQueue { name }).await?;
    context.reply(Done {})
}
