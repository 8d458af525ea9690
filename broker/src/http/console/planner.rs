//! Runs the planner's scenarios: small ones, and one at a time, since the broker has work to do.

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::calls::{Answer, Context};
use crate::{
    plan::{self, Scenario},
    service::Caller,
};

/// A run of this size takes about half a second.
const MOST_EVENTS: u64 = 500_000;
static TURN: Semaphore = Semaphore::const_new(1);

/// The flags of `leaseq plan`.
#[derive(Deserialize)]
pub struct Question {
    workers: u64,
    job_time: String,
    arrivals: String,
    poison: String,
    target_wait: String,
}

pub async fn plan(State(it): Context, caller: Caller, Json(question): Json<Question>) -> Answer {
    it.service.check_observer(&caller)?;
    let duration = leaseq_proto::parse_duration;
    let scenario = Scenario {
        workers: question.workers,
        job_time: duration(&question.job_time)?,
        arrivals: question.arrivals.parse()?,
        poison: plan::parse_share(&question.poison)?,
        target_wait: Some(duration(&question.target_wait)?),
        step: None,
        retry_delay: None,
        settings: Vec::new(),
    };
    let turn = TURN.acquire().await;
    let run = tokio::task::spawn_blocking(move || {
        let _until_done = turn;
        plan::plan(&scenario, MOST_EVENTS)
    });
    let plan = run.await.expect("a panic ends the process")?;
    let mut answer = plan::json::plan(&plan);
    answer["points"] = json!(plan.outcome.points);
    answer["caveat"] = plan::CAVEAT.into();
    Ok(Json(answer))
}
