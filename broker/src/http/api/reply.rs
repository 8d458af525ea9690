//! Replies and errors as JSON.

use std::{convert::Infallible, io};

use axum::{
    body::Body,
    http::{HeaderName, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::stream;
use leaseq_proto::{Error, wire};
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use utoipa::ToSchema;

use crate::{http::refusal, memory::Permits};

pub const JSON: &str = "application/json";
pub const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_TYPE, JSON),
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];
const CHUNK_BYTES: usize = 4 << 10;

pub type Answer<T> = Result<Reply<T>, Refusal>;

/// A value, and its share of the budget for replies, which it keeps until it has been written.
pub struct Reply<T>(pub T, pub Permits);

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        let mut json = Vec::new();
        let mut serializer = Serializer::with_formatter(&mut json, KeepControls);
        self.0.serialize(&mut serializer).expect("a reply can be encoded");
        let json = reserved(json, self.1);
        let body = if json.iter().any(is_control) { escape_controls(json) } else { json.into() };
        (HEADERS, body).into_response()
    }
}

/// Bytes that give their memory back to its budget once the last of them is dropped.
pub fn reserved(bytes: impl AsRef<[u8]> + Send + 'static, permits: Permits) -> Bytes {
    struct Reserved<T> {
        bytes: T,
        _permits: Permits,
    }
    impl<T: AsRef<[u8]>> AsRef<[u8]> for Reserved<T> {
        fn as_ref(&self) -> &[u8] {
            self.bytes.as_ref()
        }
    }
    Bytes::from_owner(Reserved { bytes, _permits: permits })
}

/// JSON takes six bytes for a control character, so a body of zeros would need six times the memory
/// that was reserved for it. This leaves them for [`escape_controls`].
struct KeepControls;

impl Formatter for KeepControls {
    fn write_char_escape<W>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        match escape {
            CharEscape::AsciiControl(byte) => writer.write_all(&[byte]),
            other => CompactFormatter.write_char_escape(writer, other),
        }
    }
}

/// Compact JSON has such bytes only within strings.
fn is_control(byte: &u8) -> bool {
    *byte < b' '
}

/// Escapes a chunk at a time, as the client reads.
fn escape_controls(json: Bytes) -> Body {
    let chunks = (0..json.len()).step_by(CHUNK_BYTES).map(move |start| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        for byte in json[start..].iter().take(CHUNK_BYTES) {
            if is_control(byte) {
                let escape = CharEscape::AsciiControl(*byte);
                CompactFormatter.write_char_escape(&mut chunk, escape).expect("a Vec has room");
            } else {
                chunk.push(*byte);
            }
        }
        Ok::<_, Infallible>(chunk)
    });
    Body::from_stream(stream::iter(chunks))
}

/// The reply of a call that has nothing to tell.
#[derive(Serialize, ToSchema)]
pub struct Done {}

/// An error as a status, headers and an [`ErrorReply`].
pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, headers) = (refusal::status(&self.0), refusal::headers(&self.0));
        let reply = Reply(ErrorReply { error: self.0.into() }, Permits::new());
        (status, headers, reply).into_response()
    }
}

#[derive(Serialize, ToSchema)]
pub struct ErrorReply {
    error: ErrorFields,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorFields {
    /// Stable, such as `queue_not_found`.
    code: &'static str,
    /// The cause and the remedy, for people.
    message: String,
}

impl From<Error> for ErrorFields {
    fn from(error: Error) -> Self {
        Self { code: error.code().as_str(), message: error.message().into() }
    }
}

impl From<Box<wire::Error>> for ErrorFields {
    fn from(error: Box<wire::Error>) -> Self {
        Error::from(*error).into()
    }
}

/// The outcome of one entry of a batch, which fails alone.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Entry<T> {
    Succeeded(T),
    Failed(ErrorReply),
}

impl<T> From<Result<T, Error>> for Entry<T> {
    fn from(result: Result<T, Error>) -> Self {
        result.map_or_else(|it| Self::Failed(ErrorReply { error: it.into() }), Self::Succeeded)
    }
}

/// The entries of a reply, each as a success or an error.
pub fn entries(results: wire::Results) -> impl Iterator<Item = Result<wire::EntryResult, Error>> {
    results.entries.into_iter().map(|mut entry| match entry.error.take() {
        Some(error) => Err((*error).into()),
        None => Ok(entry),
    })
}

/// The entry of a call that had one.
pub fn only_entry(results: wire::Results) -> Result<wire::EntryResult, Error> {
    entries(results).next().expect("every entry has a result")
}
