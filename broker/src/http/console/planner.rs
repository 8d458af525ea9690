//! Runs the planner's scenarios: small ones, and one at a time, since the broker has work to do.

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::calls::{Context, JsonResult};
use crate::{
    plan::{self, Scenario},
    service::Caller,
};

/// A run of this size takes about half a second.
const MOST_EVENTS: u64 = 500_000;
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

/// The flags of `leaseq plan`.
#[derive(Deserialize)]
pub struct Request {
    workers: u64,
    job_time: String,
    arrivals: String,
    poison: String,
    target_wait: String,
}

pub async fn plan(State(it): Context, caller: Caller, Json(request): Json<Request>) -> JsonResult {
    it.service.check_observer(&caller)?;
    let duration = leaseq_proto::parse_duration;
    let scenario = Scenario {
        workers: request.workers,
        job_time: duration(&request.job_time)?,
        arrivals: request.arrivals.parse()?,
        poison: plan::parse_share(&request.poison)?,
        target_wait: Some(duration(&request.target_wait)?),
        step: None,
        retry_delay: None,
        settings: Vec::new(),
    };
    let permit = ONE_AT_A_TIME.acquire().await;
    let run = tokio::task::spawn_blocking(move || {
        let _until_done = permit;
        plan::plan(&scenario, MOST_EVENTS)
    });
    let plan = run.await.expect("a panic ends the process")?;
    let mut reply = plan::json::plan(&plan);
    reply["points"] = json!(plan.outcome.points);
    reply["caveat"] = plan::CAVEAT.into();
    Ok(Json(reply))
}
