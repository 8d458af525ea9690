//! Reading a request: its caller, its path, its query and its body.
//!
//! Nothing in a request is ignored. A mistyped filter, or one that is put in the body, must never
//! turn a purge of some messages into a purge of all.

use std::{collections::BTreeMap, fmt, marker::PhantomData, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result, limits};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};

use super::{
    is_read, of_read,
    reply::{Answer, Refusal, Reply},
};
use crate::{
    http::{Shared, auth, body},
    memory::Permits,
    service::{Caller, QueueInfo, Service, TypedCall},
};

/// An error may quote the input, which can be megabytes long.
const ERROR_BYTES: usize = 1 << 10;

/// A request whose caller has authenticated, and whose query and body have the forms `Q` and `B`.
pub struct Input<Q = NoParams, B = NoBody> {
    pub context: Context,
    pub params: Q,
    pub body: B,
}

impl<Q, B> FromRequest<Arc<Shared>> for Input<Q, B>
where
    Q: DeserializeOwned + Send,
    B: Payload,
{
    type Rejection = Refusal;

    async fn from_request(request: Request, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let ((head, body), service) = (request.into_parts(), shared.service.clone());
        let checked = auth::authenticate(&service, &head)
            .and_then(|caller| Ok((caller, parse_query(head.uri.query().unwrap_or_default())?)));
        let (caller, params) = match checked {
            Ok(checked) => checked,
            Err(error) => {
                body::discard(body).await;
                return Err(error.into());
            }
        };
        let (bytes, memory) =
            body::read(body, B::most_bytes(&service), &service.budgets().http_requests).await?;
        let is_read = is_read(&head.method, &head.uri);
        let context = Context { service, caller, is_read, memory, reply_memory: Permits::new() };
        Ok(Self { context, params, body: B::parse(bytes)? })
    }
}

/// A request's way to the service.
pub struct Context {
    pub service: Arc<Service>,
    pub caller: Caller,
    is_read: bool,
    /// What the request's body takes, until the first call.
    memory: Permits,
    /// What the answer to the latest call takes.
    pub reply_memory: Permits,
}

impl Context {
    /// Sets the worker's name in the failures of what it leases.
    pub fn named(self, name: &str) -> Self {
        Self { caller: self.caller.named(name), ..self }
    }

    pub async fn ask<C: TypedCall>(&mut self, call: C) -> Result<C::Output> {
        self.reply_memory.clear();
        let memory = std::mem::take(&mut self.memory);
        // Boxed, so that the state of the largest call is not part of every handler.
        let answer = Box::pin(self.service.ask_with(&self.caller, call, memory)).await;
        let (output, permits) = answer.map_err(|it| if self.is_read { of_read(it) } else { it })?;
        self.reply_memory = permits;
        Ok(output)
    }

    /// A queue that the caller may observe.
    pub async fn observe(&self, queue: &str) -> Result<QueueInfo> {
        self.service.check_ready()?;
        self.service.queue(&self.caller, queue).await.map_err(of_read)
    }

    pub fn reply<T>(self, value: T) -> Answer<T> {
        Ok(Reply(value, self.reply_memory))
    }
}

/// The parameters in a path.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(head, state).await;
        Ok(Self(path.map_err(|error| invalid("the path", error.body_text()))?.0))
    }
}

fn parse_query<Q: DeserializeOwned>(query: &str) -> Result<Q> {
    // The parser would put U+FFFD in place of other bytes, and so make two keys one.
    let decoded = percent_encoding::percent_decode_str(query).decode_utf8();
    decoded.map_err(|_| invalid("the query", "it is not UTF-8"))?;
    let params = serde_html_form::Deserializer::from_bytes(query.as_bytes());
    serde_path_to_error::deserialize(params).map_err(|error| invalid("the query", error))
}

fn invalid(part: &str, why: impl fmt::Display) -> Error {
    Error::invalid(format!("{part} is not valid: {}", limits::cut(&why.to_string(), ERROR_BYTES)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// A form of request body. `Content-Type` plays no part, since `curl -d` calls everything a form.
pub trait Payload: Sized {
    fn most_bytes(service: &Service) -> usize {
        service.budgets().plan.max_frame_bytes
    }

    fn parse(bytes: Bytes) -> Result<Self>;
}

pub struct NoBody;

impl Payload for NoBody {
    fn parse(bytes: Bytes) -> Result<Self> {
        // Some clients cannot POST nothing.
        match bytes.trim_ascii() {
            b"" | b"{}" => Ok(Self),
            _ => Err(Error::invalid("this call takes no body; put its options in the query")),
        }
    }
}

/// A message's body, as it is.
impl Payload for Bytes {
    fn most_bytes(service: &Service) -> usize {
        service.max_body_bytes()
    }

    fn parse(bytes: Bytes) -> Result<Self> {
        Ok(bytes)
    }
}

/// A JSON object. By itself, serde would also take an array of a struct's values.
pub struct Object<T>(pub T);

impl<T: DeserializeOwned> Payload for Object<T> {
    fn parse(bytes: Bytes) -> Result<Self> {
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = if json.trim_ascii().is_empty() { b"{}" } else { json };
        let mut json = serde_json::Deserializer::from_slice(json);
        let object = serde_path_to_error::deserialize(&mut json);
        let object = object.map_err(|error| invalid("the body's JSON", error))?;
        json.end().map(|()| object).map_err(|error| invalid("the body's JSON", error))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }
        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

/// An array of objects. Those past the limit are only counted, since three bytes of JSON can make
/// hundreds in memory.
pub struct Batch<T> {
    kept: Vec<T>,
    count: usize,
}

impl<T> Batch<T> {
    pub fn into_vec(self) -> Result<Vec<T>> {
        crate::service::check_batch(self.count).map(|()| self.kept)
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), count: 0 }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Batch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Batch<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(Object(entry)) = entries.next_element()? {
            self.count += 1;
            if self.count <= limits::BATCH {
                self.kept.push(entry);
            }
        }
        Ok(self)
    }
}

/// A message's headers as a JSON object, bounded as a [`Batch`] is.
#[derive(Default)]
pub struct Headers {
    kept: BTreeMap<String, String>,
    left_out: usize,
}

impl Headers {
    pub fn into_map(self) -> Result<BTreeMap<String, String>> {
        if self.left_out == 0 {
            return Ok(self.kept);
        }
        let (has, most) = (self.kept.len() + self.left_out, limits::HEADERS);
        let message = format!("a message has {has} headers and the limit is {most}");
        Err(Error::new(ErrorCode::MessageTooLarge, message))
    }
}

impl From<BTreeMap<String, String>> for Headers {
    fn from(kept: BTreeMap<String, String>) -> Self {
        Self { kept, left_out: 0 }
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Headers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of strings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut headers: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = headers.next_entry()? {
            if self.kept.len() < limits::HEADERS {
                self.kept.insert(name, value);
            } else {
                self.left_out += 1;
            }
        }
        Ok(self)
    }
}
