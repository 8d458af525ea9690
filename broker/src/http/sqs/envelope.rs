//! The HTTP around an action: recognising a request, reading it in bounded memory, and replying.

use std::{sync::Arc, time::Duration};

use axum::{
    body::to_bytes,
    extract::Request,
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hyper::body::Body as _;
use serde_json::{Value, json};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{Fault, Result, fault};
use crate::service::Caller;

/// A mebibyte of text can take three as JSON.
const REQUEST_BYTES: usize = 4 << 20;
const ALL_REQUESTS_BYTES: usize = 64 << 20;
/// Requests up to this size bypass the budget, since the limit on connections bounds their total.
const SMALL_REQUEST_BYTES: usize = 16 << 10;
const READ_TIME: Duration = Duration::from_secs(20);
const TARGET: &str = "x-amz-target";

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn is_sqs(request: &Request) -> bool {
    request.headers().contains_key(TARGET) || is_query_protocol(request)
}

fn is_query_protocol(request: &Request) -> bool {
    let is_form = text(request.headers(), "content-type").contains("x-www-form-urlencoded");
    let mut query = request.uri().query().unwrap_or_default().split('&');
    (is_form && request.method() == Method::POST && !request.uri().path().starts_with("/console"))
        || query.any(|pair| pair.starts_with("Action="))
}

/// In XML, which is all that such a client can read.
pub fn refuse_query_protocol(request: &Request) -> Option<Response> {
    const REFUSAL: &str = "<ErrorResponse><Error><Type>Sender</Type>\
        <Code>AWS.SimpleQueueService.UnsupportedOperation</Code>\
        <Message>leaseq speaks the JSON protocol of SQS, not the older Query protocol. \
        Use an SDK from November 2023 or later: botocore 1.31.82, JavaScript 3.447.0.</Message>\
        </Error></ErrorResponse>";
    let refusal = (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "text/xml")], REFUSAL);
    (!request.headers().contains_key(TARGET)).then(|| refusal.into_response())
}

pub fn action(head: &Parts) -> &str {
    let target = text(&head.headers, TARGET);
    target.strip_prefix("AmazonSQS.").filter(|_| head.method == Method::POST).unwrap_or("")
}

/// Bounds the memory that the bodies of all requests take together.
pub struct RequestBudget(Arc<Semaphore>);

impl Default for RequestBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ALL_REQUESTS_BYTES)))
    }
}

pub struct Envelope {
    pub head: Parts,
    pub body: Bytes,
    pub permit: Option<OwnedSemaphorePermit>,
}

impl RequestBudget {
    pub async fn read(&self, request: Request) -> Result<Envelope> {
        let too_long = || fault::INVALID.because("A request must be whole, and at most 4 MiB.");
        let (head, body) = request.into_parts();
        let bytes = body.size_hint().exact().map_or(REQUEST_BYTES, |bytes| bytes as usize);
        let permit = match bytes {
            0..=SMALL_REQUEST_BYTES => None,
            _ => self.0.clone().acquire_many_owned(bytes.min(REQUEST_BYTES) as u32).await.ok(),
        };
        let body = timeout(READ_TIME, to_bytes(body, REQUEST_BYTES)).await;
        let body = body.ok().and_then(|body| body.ok()).ok_or_else(too_long)?;
        Ok(Envelope { head, body, permit })
    }
}

/// A reply's bytes, and the caller whose share of memory lasts until they have been written.
struct ReplyBody {
    json: Vec<u8>,
    _caller: Caller,
}

impl AsRef<[u8]> for ReplyBody {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

pub fn reply(mut result: Value, caller: Caller) -> Response {
    omit_empty(&mut result);
    let json = serde_json::to_vec(&result).expect("a value can be encoded");
    respond(Bytes::from_owner(ReplyBody { json, _caller: caller }))
}

pub fn refusal(Fault { kind, message }: Fault) -> Response {
    let whose = if kind.is_senders() { "Sender" } else { "Receiver" };
    let status = StatusCode::from_u16(kind.status).expect("each kind has a real status");
    let body = json!({ "__type": kind.shape, "message": message }).to_string();
    let code = [("x-amzn-query-error", format!("{};{whose}", kind.code))];
    (status, code, respond(body.into())).into_response()
}

fn respond(body: Bytes) -> Response {
    let id = [("x-amzn-requestid", uuid::Uuid::from_u128(rand::random()).to_string())];
    (id, [(header::CONTENT_TYPE, "application/x-amz-json-1.0")], body).into_response()
}

/// AWS leaves out what is absent, and collections that are empty.
fn omit_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(omit_empty),
        Value::Object(members) => members.retain(|name, member| {
            omit_empty(member);
            match member {
                Value::Array(items) => !items.is_empty() || name == "queueUrls",
                Value::Object(members) => !members.is_empty(),
                _ => !member.is_null(),
            }
        }),
        _ => {}
    }
}
