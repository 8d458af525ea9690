//! Managing schedules.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use leaseq_proto::{
    Error, Result,
    wire::{self, schedule_settings::Timing},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Context, Headers, Input, NoParams, Object, Path},
    message::text_or_base64,
    reply::{self, Answer, Done},
    send::{Sent, idempotency_key},
    values::{self, Base64, Duration, Id, Switch, Text, non_empty, timestamp},
};

use crate::service::TypedCall;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_schedules))
        .routes(routes!(get_schedule, create_schedule, update_schedule, delete_schedule))
        .routes(routes!(pause_schedule))
        .routes(routes!(resume_schedule))
        .routes(routes!(trigger_schedule))
}

/// What is sent of the times that are a minute late or more; by default `latest`.
#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Missed {
    Latest,
    All,
    Skip,
}

/// What happens at a time when the previous message has not ended; by default `skip`.
#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Overlap {
    Skip,
    Allow,
}

/// A new schedule needs `queue`, and `cron` or `every`. In an update, what is left out stays.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ScheduleSettings {
    queue: Option<String>,
    /// Five fields, or six with seconds first, or a name such as `@daily`.
    #[schema(examples("30 2 * * *"))]
    cron: Option<String>,
    /// The IANA name of the zone of `cron`; by default UTC.
    #[schema(examples("Europe/Berlin"))]
    timezone: Option<String>,
    every: Option<Duration>,
    body: Option<String>,
    /// In place of `body`.
    body_base64: Option<Base64>,
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    headers: Option<Headers>,
    #[schema(maximum = 9)]
    priority: Option<u32>,
    group: Option<String>,
    missed: Option<Missed>,
    overlap: Option<Overlap>,
}

impl ScheduleSettings {
    fn into_wire(self) -> Result<Option<Box<wire::ScheduleSettings>>> {
        let timing = match (self.cron, self.every) {
            (Some(_), Some(_)) => return Err(Error::invalid("give cron or every, not both")),
            (cron, every) => cron.map(Timing::Cron).or(every.map(|it| Timing::EveryMs(it.0))),
        };
        let missed = self.missed.map(|missed| match missed {
            Missed::Latest => wire::Missed::Latest,
            Missed::All => wire::Missed::All,
            Missed::Skip => wire::Missed::Skip,
        });
        let overlap = self.overlap.map(|overlap| match overlap {
            Overlap::Skip => wire::Overlap::Skip,
            Overlap::Allow => wire::Overlap::Allow,
        });
        let headers = self.headers.map(Headers::into_map).transpose()?;
        Ok(Some(Box::new(wire::ScheduleSettings {
            queue: self.queue,
            timing,
            timezone: self.timezone,
            body: values::bytes("body", self.body, self.body_base64)?,
            headers: headers.map(|entries| wire::Headers { entries }),
            priority: self.priority,
            group: self.group,
            missed: missed.unwrap_or_default().into(),
            overlap: overlap.unwrap_or_default().into(),
        })))
    }
}

#[derive(Serialize, ToSchema)]
struct Schedule {
    name: String,
    queue: String,
    cron: Option<String>,
    timezone: Option<String>,
    every_seconds: Option<f64>,
    /// Absent unless the body is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    /// In place of `body`.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    headers: BTreeMap<String, String>,
    priority: u32,
    group: Option<String>,
    missed: Missed,
    overlap: Overlap,
    paused: bool,
    /// Its earliest time that has been neither sent nor skipped. Null while it is paused.
    #[schema(format = DateTime)]
    next_at: Option<String>,
    /// The time of the last message that it sent.
    #[schema(format = DateTime)]
    last_at: Option<String>,
    last_message: Option<Id>,
    sent: u64,
    /// The part of `sent` that was triggered by hand.
    triggered: u64,
    skipped: u64,
    /// By `missed`, `overlap` and `paused`.
    skipped_by_cause: BTreeMap<String, u64>,
    /// Without those that were skipped while it was paused.
    skipped_since_sent: u64,
    /// How long ago `next_at` was, or 0.
    late_seconds: f64,
    /// Why it is not sending: `paused`, `overlap`, `clock`, or the code of its send's error.
    cause: Option<String>,
    /// The same for people, with what to do.
    explanation: Option<String>,
}

impl From<wire::Schedule> for Schedule {
    fn from(schedule: wire::Schedule) -> Self {
        let settings = schedule.settings.unwrap_or_default();
        let missed = match settings.missed() {
            wire::Missed::Unspecified | wire::Missed::Latest => Missed::Latest,
            wire::Missed::All => Missed::All,
            wire::Missed::Skip => Missed::Skip,
        };
        let may_overlap = settings.overlap() == wire::Overlap::Allow;
        let (cron, every_seconds) = match settings.timing {
            Some(Timing::Cron(expression)) => (Some(expression), None),
            Some(Timing::EveryMs(ms)) => (None, Some(ms as f64 / 1e3)),
            None => (None, None),
        };
        let (body, body_base64) = text_or_base64(settings.body.as_deref());
        Self {
            name: schedule.name,
            queue: settings.queue.unwrap_or_default(),
            cron,
            timezone: settings.timezone,
            every_seconds,
            body: body.flatten(),
            body_base64,
            headers: settings.headers.unwrap_or_default().entries,
            priority: settings.priority.unwrap_or_default(),
            group: settings.group.and_then(non_empty),
            missed,
            overlap: if may_overlap { Overlap::Allow } else { Overlap::Skip },
            paused: schedule.paused,
            next_at: schedule.next_at_ms.map(timestamp),
            last_at: schedule.last_at_ms.map(timestamp),
            last_message: schedule.last_message.map(Id),
            sent: schedule.sent,
            triggered: schedule.triggered,
            skipped: schedule.skipped,
            skipped_by_cause: schedule.skipped_by_cause,
            skipped_since_sent: schedule.skipped_since_sent,
            late_seconds: schedule.late_ms as f64 / 1e3,
            cause: non_empty(schedule.cause),
            explanation: non_empty(schedule.explanation),
        }
    }
}

async fn describe<C>(mut context: Context, call: C) -> Answer<Schedule>
where
    C: TypedCall<Output = Box<wire::Schedule>>,
{
    let schedule = *context.ask(call).await?;
    context.reply(schedule.into())
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListParams {
    /// The `next_cursor` of the page before.
    after: Option<Text>,
}

#[derive(Serialize, ToSchema)]
struct Schedules {
    schedules: Vec<Schedule>,
    /// Null on the last page. Any page may be short.
    next_cursor: Option<String>,
}

/// List schedules
#[utoipa::path(
    get, path = "/v1/schedules", tag = "schedules",
    params(ListParams),
    responses((status = OK, description = "A page of schedules, by name.", body = Schedules)),
)]
async fn list_schedules(Input { mut context, params, .. }: Input<ListParams>) -> Answer<Schedules> {
    let cursor = params.after.map(|it| it.0).unwrap_or_default();
    let wire::Schedules { schedules, next_cursor } =
        context.ask(wire::ListSchedules { cursor }).await?;
    context.reply(Schedules {
        schedules: schedules.into_iter().map(Into::into).collect(),
        next_cursor,
    })
}

/// Get a schedule
#[utoipa::path(
    get, path = "/v1/schedules/{name}", tag = "schedules",
    params(("name" = String, Path)),
    responses((status = OK, description = "The schedule.", body = Schedule)),
)]
async fn get_schedule(Path(name): Path<String>, Input { context, .. }: Input) -> Answer<Schedule> {
    describe(context, wire::GetSchedule { name }).await
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CreateParams {
    /// If it exists with other settings, it gets these and keeps its counts.
    replace: Switch,
}

/// Create a schedule
///
/// Succeeds also if it exists with the same settings.
#[utoipa::path(
    put, path = "/v1/schedules/{name}", tag = "schedules",
    params(("name" = String, Path), CreateParams),
    request_body = ScheduleSettings,
    responses((status = OK, description = "The schedule.", body = Schedule)),
)]
async fn create_schedule(
    Path(name): Path<String>,
    Input { context, params, body: Object(settings) }: Input<
        CreateParams,
        Object<ScheduleSettings>,
    >,
) -> Answer<Schedule> {
    let (settings, replace) = (settings.into_wire()?, params.replace.0);
    describe(context, wire::CreateSchedule { name, settings, replace }).await
}

/// Update a schedule
#[utoipa::path(
    patch, path = "/v1/schedules/{name}", tag = "schedules",
    params(("name" = String, Path)),
    request_body = ScheduleSettings,
    responses((status = OK, description = "The schedule.", body = Schedule)),
)]
async fn update_schedule(
    Path(name): Path<String>,
    Input { context, body: Object(settings), .. }: Input<NoParams, Object<ScheduleSettings>>,
) -> Answer<Schedule> {
    describe(context, wire::UpdateSchedule { name, settings: settings.into_wire()? }).await
}

/// Delete a schedule
///
/// The messages that it has sent stay.
#[utoipa::path(
    delete, path = "/v1/schedules/{name}", tag = "schedules",
    params(("name" = String, Path)),
    responses((status = OK, description = "It is deleted.", body = Done)),
)]
async fn delete_schedule(
    Path(name): Path<String>,
    Input { mut context, .. }: Input,
) -> Answer<Done> {
    context.ask(wire::DeleteSchedule { name }).await?;
    context.reply(Done {})
}

/// Pause a schedule
///
/// The times that pass count as skipped.
#[utoipa::path(
    post, path = "/v1/schedules/{name}/pause", tag = "schedules",
    params(("name" = String, Path)),
    responses((status = OK, description = "The schedule.", body = Schedule)),
)]
async fn pause_schedule(
    Path(name): Path<String>,
    Input { context, .. }: Input,
) -> Answer<Schedule> {
    describe(context, wire::PauseSchedule { name, paused: true }).await
}

/// Resume a schedule
#[utoipa::path(
    post, path = "/v1/schedules/{name}/resume", tag = "schedules",
    params(("name" = String, Path)),
    responses((status = OK, description = "The schedule.", body = Schedule)),
)]
async fn resume_schedule(
    Path(name): Path<String>,
    Input { context, .. }: Input,
) -> Answer<Schedule> {
    describe(context, wire::PauseSchedule { name, paused: false }).await
}

/// Trigger a schedule
///
/// Sends its message now, even if it is paused or the previous one is running.
#[utoipa::path(
    post, path = "/v1/schedules/{name}/trigger", tag = "schedules",
    params(
        ("name" = String, Path),
        ("Idempotency-Key" = Option<Text>, Header, nullable = false, description = "As in a send."),
    ),
    responses((status = OK, description = "It was sent.", body = Sent)),
)]
async fn trigger_schedule(
    Path(name): Path<String>,
    headers: HeaderMap,
    Input { mut context, .. }: Input,
) -> Answer<Sent> {
    let idempotency_key = idempotency_key(&headers)?.map(|it| it.0).unwrap_or_default();
    let sent =
        reply::only_entry(context.ask(wire::TriggerSchedule { name, idempotency_key }).await?)?;
    context.reply(sent.into())
}
