//! Forecasts and plans as JSON, the same for the command line and the console.

use leaseq_proto::{Estimate, Forecast};
use serde_json::{Value, json};

use super::Plan;

fn seconds(estimate: Estimate) -> Option<f64> {
    estimate.duration().map(|time| time.as_secs_f64())
}

/// Adds a forecast's fields to the object of its queue.
pub fn with_forecast(mut queue: Value, forecast: &Forecast) -> Value {
    let fields = [
        ("diagnosis", json!(forecast.diagnosis.as_str())),
        ("explanation", json!(forecast.explanation)),
        ("arrival_rate", json!(forecast.arrival_rate)),
        ("completion_rate", json!(forecast.completion_rate)),
        ("job_seconds", json!(forecast.job_time.map(|time| time.as_secs_f64()))),
        ("workers", json!(forecast.workers)),
        ("utilisation", json!(forecast.utilisation)),
        ("retry_share", json!(forecast.retry_share)),
        ("expected_wait_seconds", json!(seconds(forecast.expected_wait))),
        ("never_served", json!(forecast.expected_wait == Estimate::Never)),
        ("drain_seconds", json!(seconds(forecast.drain_time))),
        ("never_drains", json!(forecast.drain_time == Estimate::Never)),
        ("workers_advised", json!(forecast.workers_advised)),
    ];
    for (name, value) in fields {
        queue[name] = value;
    }
    queue
}

pub fn plan(plan: &Plan) -> Value {
    let outcome = &plan.outcome;
    json!({
        "peak_backlog": outcome.peak_backlog,
        "worst_wait_seconds": outcome.worst_wait.as_secs_f64(),
        "drain_seconds": seconds(outcome.drain_time),
        "never_drains": outcome.drain_time == Estimate::Never,
        "workers_needed": plan.workers_needed,
        "capacity_per_second": outcome.capacity,
        "accepted": outcome.totals.accepted,
        "rejected": outcome.totals.rejected,
        "dropped": outcome.totals.dropped,
        "dead_lettered": outcome.totals.dead_lettered,
        "backlog_at_end": outcome.totals.ready,
        "poison_at_end": outcome.totals.poison,
        "failures_in_last_minute": outcome.totals.failures_in_last_minute,
    })
}
