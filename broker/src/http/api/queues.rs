//! Making, changing, showing and removing queues.

use bytes::Bytes;
use leaseq_proto::{Error, Forecast, Result, Setting, SettingInfo, wire};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        ObjectBuilder, RefOr, Schema, Type,
        schema::{AdditionalProperties, SchemaType},
    },
};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Context, Input, NoParams, Object, Path, Payload},
    reply::{Answer, Done},
};
use crate::{
    plan::{self, json::ForecastFields},
    service::{Service, TypedCall},
};

const SETTINGS_BYTES: usize = 16 << 10;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_queues))
        .routes(routes!(get_queue, create_queue, update_queue, delete_queue))
        .routes(routes!(pause_queue))
        .routes(routes!(resume_queue))
}

/// The settings in a request. Their names and their schema come from the one table of settings.
struct Settings(Box<wire::QueueSettings>);

/// What a setting may be in JSON. Text is read as its flag's is, and null is "none" or "unlimited".
fn types(setting: &SettingInfo) -> &'static [Type] {
    match setting.value_name {
        "BOOL" => &[Type::Boolean],
        "COUNT" | "SIZE" => &[Type::Integer, Type::String, Type::Null],
        _ => &[Type::String, Type::Null],
    }
}

fn parse_setting((name, value): (String, Value)) -> Result<Setting> {
    let (kind, text) = match value {
        Value::Null => (Type::Null, "none".into()),
        Value::String(text) => (Type::String, text),
        Value::Bool(_) => (Type::Boolean, value.to_string()),
        Value::Number(_) => (Type::Integer, value.to_string()),
        Value::Array(_) | Value::Object(_) => (Type::Object, value.to_string()),
    };
    let setting = Setting::parse(&name, &text)?;
    if !Setting::ALL.iter().any(|it| it.name == name && types(it).contains(&kind)) {
        return Err(Error::invalid(format!("{name} cannot have a value of that JSON type")));
    }
    Ok(setting)
}

impl Payload for Settings {
    fn most_bytes(_: &Service) -> usize {
        SETTINGS_BYTES
    }

    fn parse(bytes: Bytes) -> Result<Self> {
        let Object(fields) = Object::<Map<String, Value>>::parse(bytes)?;
        Ok(Self(Box::new(fields.into_iter().map(parse_setting).collect::<Result<_>>()?)))
    }
}

impl PartialSchema for Settings {
    fn schema() -> RefOr<Schema> {
        let object = ObjectBuilder::new()
            .description(Some("Text is spelled as for the flags. Null is none, or unlimited."))
            .additional_properties(Some(AdditionalProperties::FreeForm(false)));
        let add = |object: ObjectBuilder, setting: &SettingInfo| {
            let kind = SchemaType::from_iter(types(setting).iter().cloned());
            let value = ObjectBuilder::new().schema_type(kind).description(Some(setting.help));
            object.property(setting.name, value)
        };
        Setting::ALL.iter().fold(object, add).into()
    }
}

impl ToSchema for Settings {}

#[derive(Serialize, ToSchema)]
struct Queue {
    queue: String,
    paused: bool,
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
        let seconds = |ms| std::time::Duration::from_millis(ms).as_secs_f64();
        Self {
            queue: queue.name,
            paused: queue.paused,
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
            forecast: (&Forecast::from(queue.forecast.unwrap_or_default())).into(),
            settings: plan::json::settings(&leaseq_proto::Settings::default().with(settings)),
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

/// Stop a queue's deliveries
///
/// It still takes sends.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/pause", tag = "queues",
    params(("queue" = String, Path)),
    responses((status = OK, description = "The queue.", body = Queue)),
)]
async fn pause_queue(Path(name): Path<String>, Input { context, .. }: Input) -> Answer<Queue> {
    ask_for_queue(context, wire::PauseQueue { name, paused: true }).await
}

/// Let a paused queue deliver again
#[utoipa::path(
    post, path = "/v1/queues/{queue}/resume", tag = "queues",
    params(("queue" = String, Path)),
    responses((status = OK, description = "The queue.", body = Queue)),
)]
async fn resume_queue(Path(name): Path<String>, Input { context, .. }: Input) -> Answer<Queue> {
    ask_for_queue(context, wire::PauseQueue { name, paused: false }).await
}
