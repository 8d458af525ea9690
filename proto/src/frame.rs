//! Framing: a 4-byte big-endian length, then that many bytes of protobuf.

use bytes::{BufMut, Bytes, BytesMut};
use prost::{
    DecodeError, Message,
    encoding::{self, DecodeContext, WireType},
};
use tokio_util::codec::LengthDelimitedCodec;

use crate::{Error, ErrorCode, limits, wire::ClientFrame};

/// The length of a frame's prefix.
pub const PREFIX_BYTES: usize = 4;

/// No honest call has more fields: a full batch, every entry with all its headers and options.
const MOST_FIELDS: usize = limits::BATCH * (limits::HEADERS + 16);

/// The calls that carry `NewMessage`s, and the field in which they do.
const NEW_MESSAGE_FIELDS: [(u32, u32); 2] = [(5, 2), (11, 3)];

/// The same for filters, which have headers too.
const FILTER_FIELDS: [(u32, u32); 4] = [(22, 2), (23, 2), (24, 2), (25, 2)];

/// Splits a byte stream into frames.
pub fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(limits::FRAME_BYTES).new_codec()
}

/// Appends one frame to `out`.
pub fn encode(frame: &impl Message, out: &mut BytesMut) {
    let length = frame.encoded_len();
    out.reserve(PREFIX_BYTES + length);
    out.put_u32(length as u32);
    frame.encode_raw(out);
}

/// Why a frame is not a call.
#[derive(Debug)]
pub struct Undecoded {
    /// The call to refuse, or 0 if the frame is garbled and the connection must end.
    pub id: u64,
    /// What to tell the client.
    pub error: Error,
}

/// Whether a frame that starts with these bytes carries new messages. Encoders write the id and
/// then the call, and a frame that does otherwise is taken to carry them.
pub fn carries_messages(mut start: &[u8]) -> bool {
    let mut call = || {
        let (_, id) = encoding::decode_key(&mut start).ok().filter(|&(tag, _)| tag == 1)?;
        encoding::skip_field(id, 1, &mut start, DecodeContext::default()).ok()?;
        Some(encoding::decode_key(&mut start).ok()?.0)
    };
    call().is_none_or(|call| NEW_MESSAGE_FIELDS.iter().any(|&(with, _)| with == call))
}

/// Decodes a call from a client that is not trusted, and says how many entries it has.
///
/// An empty entry takes two bytes on the wire and a hundred times that in memory, so the entries
/// are counted before any is built.
pub fn decode_call(frame: Bytes) -> Result<(ClientFrame, usize), Undecoded> {
    let garbled = |cause: DecodeError| Undecoded {
        id: 0,
        error: Error::new(ErrorCode::BadFrame, format!("this is not a leaseq frame: {cause}")),
    };
    let outline = Outline::of(&frame).map_err(garbled)?;
    if outline.entries > 3 * limits::BATCH || outline.fields > MOST_FIELDS {
        let message = format!(
            "a call may have {} entries, each with {} headers; split it",
            limits::BATCH,
            limits::HEADERS
        );
        let error = Error::new(ErrorCode::BatchTooLarge, message);
        return Err(Undecoded { id: outline.id, error });
    }
    Ok((ClientFrame::decode(frame).map_err(garbled)?, outline.entries))
}

/// What a frame holds, found without allocating.
#[derive(Default)]
struct Outline {
    id: u64,
    /// The fields of the call itself.
    entries: usize,
    /// The fields of its new messages, or of its filter.
    fields: usize,
}

impl Outline {
    fn of(frame: &[u8]) -> Result<Self, DecodeError> {
        let mut outline = Self::default();
        for_each_field(frame, |call, mut value, wire_type| match (call, wire_type) {
            (1, WireType::Varint) => encoding::decode_varint(&mut value).map(|id| outline.id = id),
            (_, WireType::LengthDelimited) => outline.count_call(call, value),
            _ => Ok(()),
        })?;
        Ok(outline)
    }

    fn count_call(&mut self, call: u32, bytes: &[u8]) -> Result<(), DecodeError> {
        for_each_field(bytes, |field, value, _| {
            self.entries += 1;
            if !NEW_MESSAGE_FIELDS.iter().chain(&FILTER_FIELDS).any(|&it| it == (call, field)) {
                return Ok(());
            }
            for_each_field(value, |_, _, _| {
                self.fields += 1;
                Ok(())
            })
        })
    }
}

fn for_each_field(
    mut rest: &[u8],
    mut visit: impl FnMut(u32, &[u8], WireType) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    while !rest.is_empty() {
        let (tag, wire_type) = encoding::decode_key(&mut rest)?;
        let before = rest;
        encoding::skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
        let mut value = &before[..before.len() - rest.len()];
        if wire_type == WireType::LengthDelimited {
            encoding::decode_varint(&mut value)?;
        }
        visit(tag, value, wire_type)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{AckAndSend, Call, NewMessage, Send};

    fn decode(call: Call) -> Result<ClientFrame, Undecoded> {
        let sends = matches!(call, Call::Send(_) | Call::AckAndSend(_));
        let frame = ClientFrame { id: 7, call: Some(call) }.encode_to_vec();
        assert_eq!(carries_messages(&frame), sends);
        decode_call(frame.into()).map(|(frame, _)| frame)
    }

    fn with_headers(count: usize) -> NewMessage {
        let headers = (0..count).map(|n| (n.to_string(), String::new())).collect();
        NewMessage { headers, priority: 1, group: "g".into(), ..NewMessage::default() }
    }

    #[test]
    fn the_largest_honest_batch_decodes() {
        let messages = vec![with_headers(limits::HEADERS); limits::BATCH];
        let targets = vec!["q".to_owned(); limits::BATCH];
        let call = Call::AckAndSend(AckAndSend { messages, targets, ..AckAndSend::default() });
        assert_eq!(decode(call.clone()).unwrap().call, Some(call));
    }

    #[test]
    fn a_frame_that_would_swell_is_refused_under_its_own_id() {
        for messages in [vec![NewMessage::default(); 10_000], vec![with_headers(100_000)]] {
            let send = Send { messages: messages.clone(), ..Send::default() };
            let ack_and_send = AckAndSend { messages, ..AckAndSend::default() };
            for call in [Call::Send(send), Call::AckAndSend(ack_and_send)] {
                let Undecoded { id, error } = decode(call).unwrap_err();
                assert_eq!((id, error.code()), (7, ErrorCode::BatchTooLarge));
            }
        }
    }

    #[test]
    fn an_ack_is_not_taken_for_a_send() {
        assert!(decode(Call::Ack(crate::wire::Ack::default())).is_ok());
    }

    #[test]
    fn garbage_ends_the_connection() {
        let Undecoded { id, error } = decode_call(Bytes::from_static(&[0xff; 9])).unwrap_err();
        assert_eq!((id, error.code()), (0, ErrorCode::BadFrame));
    }
}
