//! A message's payload, which is all of it that the queue rules do not need, and the way back
//! from the index and its blobs to a whole message.

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result, wire};

use super::Service;
use crate::engine::{
    Envelope, Failure, Format, Message,
    format::{self, Unreadable},
};

/// The payload has an allocation of its own, so keeping it keeps no frame in memory.
pub fn encode(format: Format, envelope: &Envelope, body: &[u8]) -> Bytes {
    let mut payload = Vec::with_capacity(format.record_len(envelope) + body.len());
    format.encode_into(envelope, &mut payload);
    payload.extend_from_slice(body);
    payload.into()
}

fn unreadable(error: Unreadable) -> Error {
    Error::new(ErrorCode::StorageFailed, format!("a stored message cannot be decoded: {error}"))
}

pub fn decode_failure(blob: &[u8]) -> Result<Failure> {
    format::decode(blob).map_err(unreadable)
}

impl Service {
    /// Reads whole messages. One that has been removed in the meantime may be `None`.
    pub(super) async fn load<'a>(
        &self,
        messages: impl ExactSizeIterator<Item = &'a Message> + Clone,
    ) -> Result<Vec<Option<wire::Message>>> {
        let mut ids = Vec::with_capacity(messages.len());
        ids.extend(messages.clone().flat_map(|it| it.failures().chain([it.id])));
        let mut blobs = self.engine()?.read(ids).await?.into_iter();

        let mut loaded = Vec::with_capacity(messages.len());
        for message in messages {
            let mut failures = Vec::new();
            for blob in blobs.by_ref().take(message.failures().count()).flatten() {
                let Failure { wall_ms, reason, detail, worker, attempt } = decode_failure(&blob)?;
                failures.push(wire::Failure { at_ms: wall_ms, reason, detail, worker, attempt });
            }
            let whole = blobs.next().flatten().map(|payload| assemble(message, &payload, failures));
            loaded.push(whole.transpose()?);
        }
        Ok(loaded)
    }
}

fn assemble(
    message: &Message,
    payload: &Bytes,
    failures: Vec<wire::Failure>,
) -> Result<wire::Message> {
    let (Envelope { sent_at_ms, group, headers }, body) =
        format::decode_prefix(payload).map_err(unreadable)?;
    Ok(wire::Message {
        id: message.id.0,
        body: payload.slice_ref(body),
        headers,
        receive_count: message.extra.receive_count,
        earlier_receive_count: message.extra.earlier_receive_count,
        sent_at_ms,
        priority: message.priority.into(),
        group,
        failures,
        failures_left_out: message.failures_left_out(),
        source_queue: message.extra.source.as_deref().unwrap_or_default().into(),
        ..Default::default()
    })
}
