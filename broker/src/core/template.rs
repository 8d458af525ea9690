//! A message that the broker sends by itself: a schedule's, or the one that closes a flow.
//!
//! It is part of the state, and not a blob, since some of its headers are known only when it is sent.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use minicbor::{CborLen, Decode, Encode};

use super::{Envelope, Format, NewMessage, foreign};

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Template {
    #[cbor(n(0), with = "foreign")]
    pub queue: Arc<str>,
    #[cbor(n(1), with = "foreign")]
    pub body: Bytes,
    #[n(2)]
    pub headers: BTreeMap<String, String>,
    #[n(3)]
    pub priority: u8,
    #[n(4)]
    pub group: String,
}

impl Template {
    /// The broker adds up to so many headers, with so many bytes together.
    pub const ADDED_HEADERS: usize = 5;
    pub(super) const ADDED_BYTES: usize = 192;

    /// The bytes of its body and headers.
    pub fn size(&self) -> usize {
        self.body.len() + header_bytes(&self.headers)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        const HEADER_OVERHEAD_BYTES: usize = 128;
        self.size() + self.group.len() + self.headers.len() * HEADER_OVERHEAD_BYTES
    }

    pub(super) fn to_message(
        &self,
        format: Format,
        sent_at_ms: u64,
        added: impl IntoIterator<Item = (&'static str, String)>,
    ) -> NewMessage {
        let mut headers = self.headers.clone();
        headers.extend(added.into_iter().map(|(name, value)| (name.into(), value)));
        let envelope =
            Envelope { sent_at_ms, group: self.group.clone(), headers, unique_key: None };
        NewMessage {
            payload: envelope.to_payload(format, &self.body),
            size: (self.body.len() + header_bytes(&envelope.headers)) as u32,
            priority: self.priority,
            group: envelope.group,
            ..NewMessage::default()
        }
    }
}

fn header_bytes(headers: &BTreeMap<String, String>) -> usize {
    headers.iter().map(|(name, value)| name.len() + value.len()).sum()
}
