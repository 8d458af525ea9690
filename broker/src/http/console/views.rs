//! Queues, messages and redrives as JSON for the console's scripts.

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::{MessageId, limits, wire};
use serde_json::{Value, json};

use crate::{
    plan,
    service::{QueueInfo, Service},
};

const BODY_BYTES_SHOWN: usize = 16 << 10;

pub fn queue(service: &Service, queue: &QueueInfo) -> Value {
    let [ready, leased, delayed, held] = queue.depth;
    let figures = json!({
        "queue": queue.name,
        "paused": queue.paused,
        "is_dlq": queue.is_dlq,
        "owner": queue.owner,
        "dead_letter_queue": queue.settings.dead_letter_queue,
        "age_target_seconds": queue.settings.age_target.map(|target| target.as_secs_f64()),
        "ready": ready,
        "leased": leased,
        "delayed": delayed,
        "held": held,
        "oldest_age_seconds": queue.oldest_age.as_secs_f64(),
        "points": service.recent_points(queue),
    });
    plan::json::with_forecast(figures, &service.forecast(queue))
}

pub fn message(message: &wire::Message) -> Value {
    let (bytes, text) = (&message.body, str::from_utf8(&message.body));
    let body = match text {
        Ok(text) => limits::cut(text, BODY_BYTES_SHOWN).into(),
        Err(_) => BASE64_STANDARD.encode(&bytes[..bytes.len().min(BODY_BYTES_SHOWN)]),
    };
    let failure = |wire::Failure { at_ms, reason, detail, worker, attempt }: &_| {
        json!({
            "at_ms": at_ms,
            "reason": reason,
            "detail": detail,
            "worker": worker,
            "attempt": attempt,
        })
    };
    json!({
        "id": MessageId::from(message.id).to_string(),
        "queue": message.queue,
        "state": format!("{:?}", message.state()).to_lowercase(),
        "body": body,
        "bytes": bytes.len(),
        "is_binary": text.is_err(),
        "is_cut": bytes.len() > BODY_BYTES_SHOWN,
        "headers": message.headers,
        "group": message.group,
        "source_queue": message.source_queue,
        "receive_count": message.receive_count,
        "sent_at_ms": message.sent_at_ms,
        "failures_left_out": message.failures_left_out,
        "failures": Vec::from_iter(message.failures.iter().map(failure)),
    })
}

pub fn reason(wire::ReasonCount { reason, source_queue, count }: &wire::ReasonCount) -> Value {
    json!({ "reason": reason, "source_queue": source_queue, "count": count })
}

pub fn redrive(redrive: &wire::Redrive) -> Value {
    json!({
        "id": redrive.id,
        "state": format!("{:?}", redrive.state()).to_lowercase(),
        "total": redrive.total,
        "moved": redrive.moved,
        "skipped": redrive.skipped,
    })
}
