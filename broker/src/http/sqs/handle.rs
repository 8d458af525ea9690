//! Receipt handles: a native receipt, and what SQS's actions need beside it, in base64.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::{Buf, BufMut, Bytes};
use leaseq_proto::wire;

use crate::service::Format;

/// The first byte. It makes every handle begin with `A`, so no command line takes one for a flag.
const VERSION: u8 = 1;
/// Release 0.1.0 wrote no version and no message id. Its handles are told apart by their length.
const UNVERSIONED_BYTES: usize = 44;

pub struct Handle {
    pub receipt: Bytes,
    /// When its message was received.
    pub at_ms: u64,
    pub message_id: Option<u64>,
}

/// A handle has a checksum of its queue's name, so that using it on another queue is an error.
/// While data format 1 is in force a node of 0.1.0 may be the next to lead, so it has that one's form.
pub fn encode(queue: &str, message: &wire::Message, at_ms: u64, format: Format) -> String {
    let mut bytes = Vec::new();
    if format > Format::V1 {
        bytes.put_u8(VERSION);
        bytes.put_u64(message.id);
    }
    bytes.put_u32(crc32fast::hash(queue.as_bytes()));
    bytes.put_u64(at_ms);
    bytes.put_slice(&message.receipt);
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Handle {
    pub fn decode(text: &str, queue: &str) -> Option<Self> {
        let mut bytes = Bytes::from(BASE64_URL_SAFE_NO_PAD.decode(text).ok()?);
        let message_id = match bytes.len() {
            UNVERSIONED_BYTES => None,
            _ if bytes.try_get_u8().ok()? == VERSION => Some(bytes.try_get_u64().ok()?),
            _ => return None,
        };
        let (checksum, at_ms) = (bytes.try_get_u32().ok()?, bytes.try_get_u64().ok()?);
        let handle = Self { receipt: bytes, at_ms, message_id };
        (checksum == crc32fast::hash(queue.as_bytes())).then_some(handle)
    }
}
