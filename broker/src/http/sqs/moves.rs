//! Message move tasks, which are redrives.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::wire::{self, RedriveState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Context, Fault, Result, fault};
use crate::service::QueueInfo;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    source_arn: Option<String>,
    destination_arn: Option<String>,
    max_number_of_messages_per_second: Option<i64>,
    task_handle: Option<String>,
    max_results: Option<i64>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    task_id: String,
    source_arn: String,
}

fn is_running(redrive: &wire::Redrive) -> bool {
    matches!(redrive.state(), RedriveState::Running | RedriveState::Blocked)
}

fn no_resource(parameter: &str) -> Fault {
    let message =
        format!("The resource that you specified for the {parameter} parameter doesn't exist.");
    fault::NO_RESOURCE.because(message)
}

impl Context<'_> {
    pub(super) async fn start_move(&self, request: Request) -> Result<Value> {
        let source = self.source(request.source_arn).await?;
        let rate = request.max_number_of_messages_per_second;
        let rate = fault::within("MaxNumberOfMessagesPerSecond", rate, 1..=500)?;
        if !source.is_dlq {
            return Err(
                fault::INVALID.because("Source queue must be configured as a Dead Letter Queue.")
            );
        }
        if self.redrives_of(&source).await?.iter().any(is_running) {
            return Err(
                fault::INVALID.because("There is already a task running for this source queue.")
            );
        }
        let to = match request.destination_arn.filter(|arn| !arn.is_empty()) {
            Some(arn) => {
                self.queue_at(&arn).await?.ok_or_else(|| no_resource("DestinationArn"))?.name
            }
            None => "".into(),
        };
        let call = wire::StartRedrive {
            queue: source.name.to_string(),
            to: to.to_string(),
            rate: rate.map(|count| wire::Rate { count, per_ms: 1_000 }),
            ..Default::default()
        };
        Ok(json!({ "TaskHandle": self.handle_of(&self.service.ask(self.caller, call).await?) }))
    }

    pub(super) async fn cancel_move(&self, request: Request) -> Result<Value> {
        let json = BASE64_STANDARD.decode(fault::required("TaskHandle", request.task_handle)?).ok();
        let task = json.and_then(|json| serde_json::from_slice::<Task>(&json).ok());
        let id = task.and_then(|task| task.task_id.parse().ok());
        let id =
            id.ok_or_else(|| fault::INVALID.because("Value for parameter TaskHandle is invalid."))?;
        let redrive = self.service.ask(self.caller, wire::CancelRedrive { id }).await?;
        Ok(json!({ "ApproximateNumberOfMessagesMoved": redrive.moved }))
    }

    pub(super) async fn list_moves(&self, request: Request) -> Result<Value> {
        let most = fault::within("MaxResults", request.max_results, 1..=10)?.unwrap_or(1);
        let redrives = self.redrives_of(&self.source(request.source_arn).await?).await?;
        let results = redrives.iter().take(most as usize).map(|it| self.describe_move(it));
        Ok(json!({ "Results": Value::from_iter(results) }))
    }

    async fn source(&self, arn: Option<String>) -> Result<QueueInfo> {
        let queue = self.queue_at(&fault::required("SourceArn", arn)?).await?;
        queue.ok_or_else(|| no_resource("SourceArn"))
    }

    /// Newest first.
    async fn redrives_of(&self, source: &QueueInfo) -> Result<Vec<wire::Redrive>> {
        let mut redrives = self.service.ask(self.caller, wire::ListRedrives {}).await?.redrives;
        redrives.retain(|redrive| redrive.queue == *source.name);
        redrives.sort_by_key(|redrive| Reverse(redrive.id));
        Ok(redrives)
    }

    fn handle_of(&self, redrive: &wire::Redrive) -> String {
        let task =
            Task { task_id: redrive.id.to_string(), source_arn: self.endpoint.arn(&redrive.queue) };
        BASE64_STANDARD.encode(json!(task).to_string())
    }

    fn describe_move(&self, redrive: &wire::Redrive) -> Value {
        let status = match redrive.state() {
            RedriveState::Cancelled => "CANCELLED",
            RedriveState::Done if redrive.skipped > 0 => "FAILED",
            RedriveState::Done => "COMPLETED",
            _ => "RUNNING",
        };
        let skipped =
            || format!("{} messages were in flight, or had nowhere to go", redrive.skipped);
        json!({
            "Status": status,
            "TaskHandle": is_running(redrive).then(|| self.handle_of(redrive)),
            "SourceArn": self.endpoint.arn(&redrive.queue),
            "DestinationArn": (!redrive.to.is_empty()).then(|| self.endpoint.arn(&redrive.to)),
            "MaxNumberOfMessagesPerSecond": redrive.per_second.map(|rate| rate.round() as u64),
            "ApproximateNumberOfMessagesMoved": redrive.moved,
            "ApproximateNumberOfMessagesToMove": redrive.total,
            "StartedTimestamp": redrive.started_at_ms,
            "FailureReason": (status == "FAILED").then(skipped),
        })
    }
}
