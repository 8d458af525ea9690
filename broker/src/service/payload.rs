//! A message's payload, which is all of it that the queue rules do not need, and the way back
//! from the index and its blobs to a whole message.

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result, wire};

use super::{
    Service,
    damage::{Loss, Read},
};
use crate::engine::{
    Envelope, Failure, Format, Message, Received,
    format::{self, Unreadable},
    wall_ms,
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

/// `None` if its message has been removed in the meantime.
pub fn decode_failure(blob: Read) -> Result<Option<Failure>> {
    match blob {
        Read::Sound(bytes) => format::decode(&bytes).map(Some).map_err(unreadable),
        Read::Damaged(_) => Ok(Some(Failure::of_lost_text())),
        Read::Freed => Ok(None),
    }
}

fn failure_to_wire(Failure { wall_ms, reason, detail, worker, attempt }: Failure) -> wire::Failure {
    wire::Failure { at_ms: wall_ms, reason, detail, worker, attempt }
}

/// A message, and why it lacks its payload if it does. `None` if it has been removed.
type Loaded = Option<(wire::Message, Option<Loss>)>;

impl Service {
    /// Reads messages to be looked at. One that has been removed in the meantime may be `None`. One
    /// that is damaged has no payload, and its last failure says so.
    pub(super) async fn load<'a>(
        &self,
        messages: impl ExactSizeIterator<Item = &'a Message> + Clone,
    ) -> Result<Vec<Option<wire::Message>>> {
        let loaded = self.read_messages(messages.clone()).await?;
        let explain = |(message, loaded): (&Message, Loaded)| {
            let (mut shown, loss) = loaded?;
            if loss.is_some() && !message.extra.damaged {
                shown.failures.push(failure_to_wire(Failure::of_lost_body(wall_ms())));
            }
            Some(shown)
        };
        Ok(messages.zip(loaded).map(explain).collect())
    }

    /// Reads the messages of a receive. One that is damaged is taken back, and is `None` like one
    /// that has been removed.
    pub(super) async fn load_leased(
        &self,
        received: &Received,
    ) -> Result<Vec<Option<wire::Message>>> {
        let deliveries = received.deliveries.iter();
        let loaded = self.read_messages(deliveries.clone().map(|it| &it.message)).await?;
        let damaged = deliveries.zip(&loaded);
        let damaged = damaged.filter_map(|(it, loaded)| Some((it.receipt, loaded.as_ref()?.1?)));
        let damaged = Vec::from_iter(damaged);
        if !damaged.is_empty() {
            Box::pin(self.take_back(received.queue, damaged)).await?;
        }
        let sound = |(message, loss): (_, Option<Loss>)| loss.is_none().then_some(message);
        Ok(loaded.into_iter().map(|loaded| loaded.and_then(sound)).collect())
    }

    async fn read_messages<'a>(
        &self,
        messages: impl ExactSizeIterator<Item = &'a Message> + Clone,
    ) -> Result<Vec<Loaded>> {
        let mut ids = Vec::with_capacity(messages.len());
        ids.extend(messages.clone().flat_map(|it| it.failures().chain([it.id])));
        let mut blobs = self.read_blobs(&ids).await?.into_iter();

        let mut loaded = Vec::with_capacity(messages.len());
        for message in messages {
            let mut failures = Vec::new();
            for blob in blobs.by_ref().take(message.failures().count()) {
                failures.extend(decode_failure(blob)?.map(failure_to_wire));
            }
            let bare = without_payload(message, failures);
            loaded.push(match blobs.next() {
                Some(Read::Sound(payload)) => Some((with_payload(bare, &payload)?, None)),
                Some(Read::Damaged(loss)) => Some((bare, Some(loss))),
                Some(Read::Freed) | None => None,
            });
        }
        Ok(loaded)
    }
}

fn without_payload(message: &Message, failures: Vec<wire::Failure>) -> wire::Message {
    wire::Message {
        id: message.id.0,
        receive_count: message.extra.receive_count,
        earlier_receive_count: message.extra.earlier_receive_count,
        priority: message.priority.into(),
        failures,
        failures_left_out: message.failures_left_out(),
        source_queue: message.extra.source.as_deref().unwrap_or_default().into(),
        ..Default::default()
    }
}

fn with_payload(message: wire::Message, payload: &Bytes) -> Result<wire::Message> {
    let (Envelope { sent_at_ms, group, headers }, body) =
        format::decode_prefix(payload).map_err(unreadable)?;
    Ok(wire::Message { body: payload.slice_ref(body), headers, sent_at_ms, group, ..message })
}
