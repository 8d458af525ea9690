//! Messages in replies, with the fields that the command line prints.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::wire;
use serde::Serialize;
use utoipa::ToSchema;

use super::values::{FlowId, Id, State, non_empty, timestamp};

/// What every reply tells of a message. What is not known of a `partial` one is null.
#[derive(Serialize, ToSchema)]
struct Contents {
    id: Id,
    /// Absent unless the body is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    body: Option<Option<String>>,
    /// In place of `body`.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    /// The attempts used in this queue, counting a delivery that is under way.
    receive_count: Option<u32>,
    /// The first failure and the last nine.
    failures: Vec<Failure>,
    failures_left_out: u32,
    #[schema(format = DateTime)]
    sent_at: Option<String>,
    priority: Option<u32>,
    group: Option<String>,
    /// The flow that it joined.
    flow: Option<FlowId>,
    /// The queue that dead-lettered it.
    source_queue: Option<String>,
    /// The latest that a worker reported, in any attempt.
    progress: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Failure {
    reason: String,
    detail: Option<String>,
    attempt: Option<u32>,
    worker: Option<String>,
    #[schema(format = DateTime)]
    at: String,
}

/// The field for text, which may be null, or else its twin for base64.
pub fn text_or_base64(bytes: Option<&[u8]>) -> (Option<Option<String>>, Option<String>) {
    match bytes.map(|bytes| str::from_utf8(bytes).map_err(|_| bytes)).transpose() {
        Ok(text) => (Some(text.map(Into::into)), None),
        Err(bytes) => (None, Some(BASE64_STANDARD.encode(bytes))),
    }
}

impl From<wire::Message> for Contents {
    fn from(message: wire::Message) -> Self {
        let is_whole = !message.details.is_some_and(|details| details.partial);
        let (body, body_base64) = text_or_base64(is_whole.then_some(&message.body));
        let failure = |wire::Failure { at_ms, reason, detail, worker, attempt }| Failure {
            reason,
            detail: is_whole.then_some(detail),
            attempt: is_whole.then_some(attempt),
            worker: is_whole.then_some(worker),
            at: timestamp(at_ms),
        };
        Self {
            id: Id(message.id),
            body,
            body_base64,
            headers: is_whole.then_some(message.headers),
            receive_count: is_whole.then_some(message.receive_count),
            failures: message.failures.into_iter().map(failure).collect(),
            failures_left_out: message.failures_left_out,
            sent_at: is_whole.then(|| timestamp(message.sent_at_ms)),
            priority: is_whole.then_some(message.priority),
            group: non_empty(message.group),
            flow: (message.flow != 0).then_some(FlowId(message.flow)),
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
        let details = message.details.clone().unwrap_or_default();
        let (result, result_base64) = text_or_base64(details.result.as_deref());
        Self {
            queue: std::mem::take(&mut message.queue),
            state: State::from_wire(message.state()),
            due_at: details.due_at_ms.map(timestamp),
            unique_key: non_empty(details.unique_key),
            result,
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
