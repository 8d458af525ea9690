//! How the breaker of a queue or a group is shown.

use leaseq_client::Breaker;
use serde_json::Value;

use super::message::timestamp;

/// Its state, or "off".
pub fn word(breaker: Option<Breaker>) -> &'static str {
    breaker.map_or("off", |breaker| breaker.state.as_str())
}

/// Its state, with its times if it is open.
pub fn describe(breaker: Breaker) -> String {
    let since = breaker.opened_at.map(|time| format!(" since {}", timestamp(time)));
    let next = breaker.next_probe_at.map(|time| format!("; next probe at {}", timestamp(time)));
    format!("{}{}{}", breaker.state, since.unwrap_or_default(), next.unwrap_or_default())
}

/// Adds its times to the object of its queue or group.
pub fn add_times(object: &mut Value, breaker: Option<Breaker>) {
    object["breaker_opened_at"] = breaker.and_then(|it| it.opened_at).map(timestamp).into();
    object["breaker_next_probe_at"] = breaker.and_then(|it| it.next_probe_at).map(timestamp).into();
}
