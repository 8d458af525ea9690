//! The limits that every broker enforces and every client may rely on.

use std::time::Duration;

use crate::{Error, ErrorCode, Result, wire};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A frame, after the handshake.
pub const FRAME_BYTES: usize = 32 * MIB;
/// A frame, before the handshake.
pub const HANDSHAKE_FRAME_BYTES: usize = 64 * KIB;
/// A body, unless the broker is configured otherwise.
pub const DEFAULT_BODY_BYTES: usize = MIB;
/// A body, however the broker is configured.
pub const BODY_BYTES: usize = 16 * MIB;
/// The headers of one message.
pub const HEADERS: usize = 64;
/// The names and values of one message's headers, together.
pub const HEADER_BYTES: usize = 64 * KIB;
/// The entries of one call.
pub const BATCH: usize = 1_000;
/// The unanswered calls on one connection. A broker of version 1 allows half as many.
pub const CALLS_IN_FLIGHT: usize = 32_768;
/// A queue's name, before any `.dlq`.
pub const QUEUE_NAME_BYTES: usize = 200;
/// A group, an idempotency key, a unique key, an owner, or the name of a worker or a job.
pub const KEY_BYTES: usize = 512;
/// A failure's reason. A longer one is cut, so that a nack never fails over its wording.
pub const REASON_BYTES: usize = 256;
/// A failure's detail. A longer one is cut.
pub const DETAIL_BYTES: usize = 8 * KIB;
/// A message's progress.
pub const PROGRESS_BYTES: usize = 4 * KIB;
/// The body and headers of a schedule's message or a closing message, which are kept in memory.
pub const TEMPLATE_BYTES: usize = 64 * KIB;
/// The schedules of one broker.
pub const SCHEDULES: usize = 50_000;
/// How many flows may be within one another.
pub const FLOW_DEPTH: u8 = 8;
/// The groups of one queue that have limits of their own.
pub const GROUP_OVERRIDES: usize = 10_000;
/// How long a worker may postpone a whole group.
pub const GROUP_POSTPONEMENT: Duration = Duration::from_secs(3600);
/// The highest priority.
pub const PRIORITY: u8 = 9;
/// The copies that a unique key may allow.
pub const COPIES: u32 = 1_000;
/// The tickets of one queue, and its tellers.
pub const TICKETS: usize = 1_000;
/// One lease, or one extension of it.
pub const LEASE: Duration = Duration::from_secs(12 * 3600);
/// A delay, a backoff, a ttl, a window or a timed pause.
pub const DELAY: Duration = Duration::from_secs(365 * 24 * 3600);
/// Any wait that one call asks for.
pub const WAIT: Duration = Duration::from_secs(5 * 60);

/// What a queue's name is given to make the name of its dead-letter queue.
pub const DLQ_SUFFIX: &str = ".dlq";

/// Refuses a message of which any part is too large, or gives the bytes of its body and headers.
pub fn check_sizes(
    message: &wire::NewMessage,
    max_body_bytes: usize,
    max_header_bytes: usize,
) -> Result<usize> {
    const DATA: (ErrorCode, &str) =
        (ErrorCode::MessageTooLarge, "store large data elsewhere and send a reference to it");
    const KEY: (ErrorCode, &str) = (ErrorCode::InvalidArgument, "use a hash of it");

    let header_bytes = message.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    let unique_key_bytes = message.unique.as_ref().map_or(0, |unique| unique.key.len());
    let sizes = [
        (message.body.len(), "bytes in its body", max_body_bytes, &DATA),
        (message.headers.len(), "headers", HEADERS, &DATA),
        (header_bytes, "bytes in its headers", max_header_bytes, &DATA),
        (message.group.len(), "bytes in its group", KEY_BYTES, &KEY),
        (message.idempotency_key.len(), "bytes in its idempotency key", KEY_BYTES, &KEY),
        (unique_key_bytes, "bytes in its unique key", KEY_BYTES, &KEY),
    ];
    if let Some((has, what, most, (code, remedy))) = sizes.into_iter().find(|it| it.0 > it.2) {
        let message = format!("the message has {has} {what} and the limit is {most}; {remedy}");
        return Err(Error::new(*code, message));
    }
    Ok(message.body.len() + header_bytes)
}

/// Refuses a name that no queue can have.
pub fn check_queue_name(name: &str) -> Result<()> {
    check_name("queue", name, name.strip_suffix(DLQ_SUFFIX).unwrap_or(name))
}

/// Refuses a name that no schedule can have.
pub fn check_schedule_name(name: &str) -> Result<()> {
    check_name("schedule", name, name)
}

fn check_name(kind: &str, name: &str, stem: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    if !name.is_empty() && stem.len() <= QUEUE_NAME_BYTES && stem.bytes().all(allowed) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{:?} is not a {kind} name: use 1 to {QUEUE_NAME_BYTES} of A-Z a-z 0-9 _ - .",
        cut(name, QUEUE_NAME_BYTES + DLQ_SUFFIX.len() + 1),
    )))
}

/// Refuses a duration outside `min..=max`, naming `what` it is.
pub fn check_duration(what: &str, value: Duration, min: Duration, max: Duration) -> Result<()> {
    if (min..=max).contains(&value) {
        return Ok(());
    }
    let [value, min, max] = [value, min, max].map(show_duration);
    Err(Error::invalid(format!("{what} is {value}; it must be from {min} to {max}")))
}

/// A duration as people type it. Long ones are in days, since months and years have no one length.
pub fn show_duration(duration: Duration) -> String {
    const DAY: u64 = 24 * 3600;
    let days = duration.as_secs() / DAY;
    let rest = duration - Duration::from_secs(days * DAY);
    match (days, rest.is_zero()) {
        (0, _) => humantime::format_duration(rest).to_string(),
        (_, true) => format!("{days}d"),
        (_, false) => format!("{days}d {}", humantime::format_duration(rest)),
    }
}

/// The start of `text`, at most `bytes` long.
pub fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_still_has_room_for_its_dead_letter_queue() {
        let longest = "q".repeat(QUEUE_NAME_BYTES);
        assert!(check_queue_name(&longest).is_ok());
        assert!(check_queue_name(&format!("{longest}.dlq")).is_ok());
        assert!(check_queue_name(&format!("{longest}q")).is_err());
    }

    #[test]
    fn a_bad_name_is_quoted_so_that_it_stays_text() {
        for name in ["", "a b", "a/b", "é", "a\n\u{1b}[2J"] {
            let error = check_queue_name(name).unwrap_err();
            assert!(!error.message().contains(char::is_control), "{error}");
        }
    }
}
