//! Messages in replies, with the fields that the command line prints.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::wire;
use serde::Serialize;
use utoipa::ToSchema;

use super::values::{Id, State, non_empty, timestamp};

/// What every reply tells of a message.
#[derive(Serialize, ToSchema)]
struct Contents {
    id: Id,
    /// Absent unless the body is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    /// In place of `body`.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    headers: BTreeMap<String, String>,
    /// The attempts used in this queue, counting a delivery that is under way.
    receive_count: u32,
    /// The first failure and the last nine.
    failures: Vec<Failure>,
    failures_left_out: u32,
    #[schema(format = DateTime)]
    sent_at: String,
    priority: u32,
    group: Option<String>,
    /// The queue that dead-lettered it.
    source_queue: Option<String>,
    /// The latest that a worker reported, in any attempt.
    progress: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Failure {
    reason: String,
    detail: String,
    attempt: u32,
    worker: String,
    #[schema(format = DateTime)]
    at: String,
}

/// The bytes as text, or else as base64.
fn text_or_base64(bytes: &[u8]) -> (Option<String>, Option<String>) {
    match str::from_utf8(bytes) {
        Ok(text) => (Some(text.into()), None),
        Err(_) => (None, Some(BASE64_STANDARD.encode(bytes))),
    }
}

impl From<wire::Message> for Contents {
    fn from(message: wire::Message) -> Self {
        let (body, body_base64) = text_or_base64(&message.body);
        let failure = |wire::Failure { at_ms, reason, detail, worker, attempt }| Failure {
            reason,
            detail,
            attempt,
            worker,
            at: timestamp(at_ms),
        };
        Self {
            id: Id(message.id),
            body,
            body_base64,
            headers: message.headers,
            receive_count: message.receive_count,
            failures: message.failures.into_iter().map(failure).collect(),
            failures_left_out: message.failures_left_out,
            sent_at: timestamp(message.sent_at_ms),
            priority: message.priority,
            group: non_empty(message.group),
            source_queue: non_empty(message.source_queue),
            progress: message.progress,
        }
    }
}

/// A message that is leased to the caller.
#[derive(Serialize, ToSchema)]
pub struct Delivery {
    #[serde(flatten)]
    contents: Contents,
    /// Names this lease in an ack, a nack, a release or an extend.
    receipt: String,
    /// The length of the lease.
    lease_seconds: f64,
}

impl From<wire::Message> for Delivery {
    fn from(message: wire::Message) -> Self {
        let receipt = hex::encode(&message.receipt);
        Self { receipt, lease_seconds: message.lease_ms as f64 / 1e3, contents: message.into() }
    }
}

/// A message, and what has become of it.
#[derive(Serialize, ToSchema)]
pub struct Message {
    #[serde(flatten)]
    contents: Contents,
    /// Where it is now.
    queue: String,
    state: State,
    /// When it is, or last became, ready.
    #[schema(format = DateTime)]
    due_at: Option<String>,
    unique_key: Option<String>,
    /// What its worker gave with the ack. Absent if that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    result: Option<Option<String>>,
    /// In place of `result`.
    #[serde(skip_serializing_if = "Option::is_none")]
    result_base64: Option<String>,
    /// Why the result that its worker gave is not here.
    result_error: Option<String>,
    #[schema(format = DateTime)]
    ended_at: Option<String>,
    /// The message that took its place.
    replaced_by: Option<Id>,
    /// It is leased, and was cancelled.
    cancel_requested: bool,
    /// Only its id, its state and how it ended are given: it was not kept, or it is in a
    /// dead-letter queue on which the caller has no right.
    partial: bool,
}

impl From<wire::Message> for Message {
    fn from(mut message: wire::Message) -> Self {
        let details = message.details.take().unwrap_or_default();
        let (result, result_base64) =
            details.result.as_deref().map_or((None, None), text_or_base64);
        Self {
            queue: std::mem::take(&mut message.queue),
            state: State::from_wire(message.state()),
            due_at: details.due_at_ms.map(timestamp),
            unique_key: non_empty(details.unique_key),
            result: result_base64.is_none().then_some(result),
            result_base64,
            result_error: non_empty(details.result_error),
            ended_at: details.ended_at_ms.map(timestamp),
            replaced_by: details.replaced_by.map(Id),
            cancel_requested: details.cancel_requested,
            partial: details.partial,
            contents: message.into(),
        }
    }
}
