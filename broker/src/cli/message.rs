//! How `receive` and `peek` show a message.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_client::{Failure, Message};
use serde_json::{Value, json};

use super::output::{Output, printable};

/// Prints a message with the fields that only this command knows, such as its receipt.
pub fn print(out: &mut Output, message: &Message, more: &[(&str, String)]) {
    out.print(|| to_json(message, more), || describe(message, more));
}

fn to_json(message: &Message, more: &[(&str, String)]) -> Value {
    let (body_field, body) = match str::from_utf8(&message.body) {
        Ok(text) => ("body", text.to_owned()),
        Err(_) => ("body_base64", BASE64_STANDARD.encode(&message.body)),
    };
    let failure = |failure: &Failure| {
        json!({
            "reason": failure.reason,
            "detail": failure.detail,
            "attempt": failure.attempt,
            "worker": failure.worker,
            "at": timestamp(failure.at),
        })
    };
    let mut json = json!({
        "id": message.id.to_string(),
        body_field: body,
        "headers": message.headers,
        "receive_count": message.receive_count,
        "failures": Value::from_iter(message.failures.iter().map(failure)),
        "failures_left_out": message.failures_left_out,
        "sent_at": timestamp(message.sent_at),
        "priority": message.priority,
        "group": message.group,
        "source_queue": message.source_queue,
    });
    for (name, value) in more {
        json[name] = value.as_str().into();
    }
    json
}

/// A line for each field that says something, and the body last.
fn describe(message: &Message, more: &[(&str, String)]) -> String {
    let mut fields = vec![("id", message.id.to_string())];
    fields.extend_from_slice(more);
    fields.push(("sent at", timestamp(message.sent_at)));
    fields.push(("receive count", message.receive_count.to_string()));
    fields.extend((message.priority > 0).then(|| ("priority", message.priority.to_string())));
    fields.extend(message.group.clone().map(|group| ("group", group)));
    fields.extend(message.source_queue.clone().map(|queue| ("source queue", queue)));
    fields
        .extend(message.headers.iter().map(|(name, value)| ("header", format!("{name}={value}"))));
    for (number, Failure { at, reason, detail, worker, attempt, .. }) in
        (0..).zip(&message.failures)
    {
        if number == 1 && message.failures_left_out > 0 {
            fields.push(("failure", format!("({} more are left out)", message.failures_left_out)));
        }
        let by = if worker.is_empty() { String::new() } else { format!(", by {worker}") };
        fields.push(("failure", format!("{reason} (attempt {attempt}, {}{by})", timestamp(*at))));
        fields.extend(detail.lines().map(|line| ("", format!("  {line}"))));
    }
    let fields = fields.iter().map(|(name, value)| (*name, value.as_bytes()));
    let lines = fields.chain([("body", &message.body[..])]);
    lines.map(|(name, value)| format!("{name:15}{}\n", printable(value))).collect()
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}
