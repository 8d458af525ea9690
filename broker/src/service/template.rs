//! Checking the message of a schedule or a flow.

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result, limits, wire};

use super::send;
use crate::engine::Template;

const RESERVED_PREFIX: &str = "leaseq-";

/// A page of a list ends at so many entries, or so many bytes.
pub const PAGE_ENTRIES: usize = 500;
pub const PAGE_BYTES: usize = 1 << 20;

pub fn check(queue: &str, message: wire::NewMessage, max_body_bytes: usize) -> Result<Template> {
    limits::check_queue_name(queue)?;
    let size = limits::check_sizes(&message, max_body_bytes, limits::HEADER_BYTES)?;
    let wire::NewMessage { body, headers, priority, group, .. } = message;
    let limits = [
        (size, "bytes in its body and headers", limits::TEMPLATE_BYTES),
        (headers.len(), "headers", limits::HEADERS - Template::ADDED_HEADERS),
    ];
    if let Some((has, what, most)) = limits.into_iter().find(|(has, _, most)| has > most) {
        let message = format!(
            "the message has {has} {what}, and in a schedule or a flow the limit is {most}; store \
             large data elsewhere and send a reference to it"
        );
        return Err(Error::new(ErrorCode::MessageTooLarge, message));
    }
    if headers.keys().any(|name| name.to_ascii_lowercase().starts_with(RESERVED_PREFIX)) {
        return Err(Error::invalid(format!(
            "the broker sets the headers that begin with {RESERVED_PREFIX}; choose another name"
        )));
    }
    // A copy, so that keeping it keeps no frame in memory.
    let body = Bytes::copy_from_slice(&body);
    Ok(Template { queue: queue.into(), body, headers, priority: send::priority(priority)?, group })
}
