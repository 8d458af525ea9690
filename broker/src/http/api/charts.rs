//! A backlog over time: a queue's last hour, and the plan for a rush.

use leaseq_proto::Estimate;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Input, Path},
    reply::Answer,
    values::{Arrivals, Duration, Share},
};
use crate::plan::{self, Scenario};

/// Plans are small, and run one at a time, since the broker has work to do. A run of this size takes
/// about half a second.
const MOST_EVENTS: u64 = 500_000;
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

pub fn routes() -> Routes {
    Routes::default().routes(routes!(get_history)).routes(routes!(get_plan))
}

#[derive(Serialize, ToSchema)]
struct Point {
    /// From the start of a plan, or, as a negative number, from now.
    seconds: f64,
    ready: u64,
    oldest_age_seconds: f64,
}

impl From<plan::Point> for Point {
    fn from(point: plan::Point) -> Self {
        Self {
            seconds: point.seconds,
            ready: point.ready,
            oldest_age_seconds: point.oldest_age_seconds,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct History {
    /// Oldest first. The older they are, the further apart.
    points: Vec<Point>,
}

/// Get a queue's last hour
///
/// It is kept in memory, so it starts afresh after a restart or a failover.
#[utoipa::path(
    get, path = "/v1/queues/{queue}/history", tag = "queues",
    params(("queue" = String, Path)),
    responses((status = OK, description = "Its backlog over time.", body = History)),
)]
async fn get_history(Path(name): Path<String>, Input { context, .. }: Input) -> Answer<History> {
    let points = context.service.recent_points(&context.observe(&name).await?);
    context.reply(History { points: points.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[into_params(parameter_in = Query)]
struct PlanParams {
    /// How many jobs can run at once.
    workers: u64,
    job_time: Duration,
    arrivals: Arrivals,
    /// The share of messages that fail every attempt.
    poison: Option<Share>,
    /// Also find the fewest workers that keep every wait within this.
    target_wait: Option<Duration>,
}

#[derive(Serialize, ToSchema)]
struct Plan {
    capacity_per_second: f64,
    peak_backlog: u64,
    worst_wait_seconds: f64,
    /// From the end of the rush.
    drain_seconds: Option<f64>,
    never_drains: bool,
    /// Null without `target-wait`, or if no number is enough.
    workers_needed: Option<u64>,
    dead_lettered: u64,
    points: Vec<Point>,
    /// What the model leaves out, for people.
    caveat: &'static str,
}

impl From<plan::Plan> for Plan {
    fn from(plan::Plan { outcome, workers_needed }: plan::Plan) -> Self {
        Self {
            capacity_per_second: outcome.capacity,
            peak_backlog: outcome.peak_backlog,
            worst_wait_seconds: outcome.worst_wait.as_secs_f64(),
            drain_seconds: outcome.drain_time.duration().map(|time| time.as_secs_f64()),
            never_drains: outcome.drain_time == Estimate::Never,
            workers_needed,
            dead_lettered: outcome.totals.dead_lettered,
            points: outcome.points.into_iter().map(Into::into).collect(),
            caveat: plan::CAVEAT,
        }
    }
}

/// Model a rush
///
/// As `leaseq plan` does, for a queue with the default settings, and up to 500,000 sends and
/// deliveries.
#[utoipa::path(
    get, path = "/v1/plan", tag = "operators",
    params(PlanParams),
    responses((status = OK, description = "The backlog, waits and workers.", body = Plan)),
)]
async fn get_plan(Input { context, params, .. }: Input<PlanParams>) -> Answer<Plan> {
    context.service.check_observer(&context.caller)?;
    let duration = |Duration(ms)| std::time::Duration::from_millis(ms);
    let scenario = Scenario {
        workers: params.workers,
        job_time: duration(params.job_time),
        arrivals: params.arrivals.0,
        poison: params.poison.map_or(0.0, |it| it.0),
        target_wait: params.target_wait.map(duration),
        step: None,
        retry_delay: None,
        settings: Vec::new(),
    };
    let permit = ONE_AT_A_TIME.acquire().await;
    let run = tokio::task::spawn_blocking(move || {
        let _until_done = permit;
        plan::plan(&scenario, MOST_EVENTS)
    });
    context.reply(run.await.expect("a panic ends the process")?.into())
}
