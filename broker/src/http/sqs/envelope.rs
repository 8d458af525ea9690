//! The HTTP around an action: recognising a request, reading it in bounded memory, and replying.

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use serde_json::{Value, json};

use super::{Fault, Result, fault, query};
use crate::{
    http::{api, body},
    memory::{Budget, Permits},
    service::Caller,
};

/// A mebibyte of text can take three as JSON or as a form.
const REQUEST_BYTES: usize = 4 << 20;
const TARGET: &str = "x-amz-target";

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn is_sqs(request: &Request) -> bool {
    request.headers().contains_key(TARGET) || is_query_protocol(request)
}

fn is_query_protocol(request: &Request) -> bool {
    let is_form = text(request.headers(), "content-type").contains("x-www-form-urlencoded");
    let (path, mut query) =
        (request.uri().path(), request.uri().query().unwrap_or_default().split('&'));
    let is_action = (is_form && request.method() == Method::POST)
        || query.any(|pair| pair.starts_with("Action="));
    // `curl -d` calls every body a form.
    is_action && !api::has_path(path)
}

/// The two ways of writing the same actions.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Json,
    /// A form, answered in XML.
    Query,
}

impl Protocol {
    pub fn of(headers: &HeaderMap) -> Self {
        if headers.contains_key(TARGET) { Self::Json } else { Self::Query }
    }

    /// The action's name, and its request in JSON.
    pub fn decode(self, head: &Parts, body: Bytes) -> Result<(String, Bytes)> {
        if self == Self::Json {
            let action = text(&head.headers, TARGET).strip_prefix("AmazonSQS.");
            return Ok((action.unwrap_or_default().into(), body));
        }
        let (action, request) = query::form::to_json(&head.uri, &body)?;
        let json = serde_json::to_vec(&request).expect("a value can be encoded");
        if json.len() > REQUEST_BYTES { Err(too_long()) } else { Ok((action, json.into())) }
    }

    pub fn reply(self, action: &str, mut result: Value, caller: Option<Caller>) -> Response {
        omit_empty(&mut result);
        let id = request_id();
        let bytes = match self {
            Self::Json => serde_json::to_vec(&result).expect("a value can be encoded"),
            Self::Query => query::xml::result(action, result, &id),
        };
        self.respond(id, Bytes::from_owner(ReplyBody { bytes, _caller: caller }))
    }

    pub fn refusal(self, fault: Fault) -> Response {
        let (kind, id) = (fault.kind, request_id());
        let status = StatusCode::from_u16(kind.status).expect("each kind has a real status");
        let code = [("x-amzn-query-error", format!("{};{}", kind.code, kind.culprit()))];
        let body = match self {
            Self::Json => {
                json!({ "__type": kind.shape, "message": fault.message }).to_string().into()
            }
            Self::Query => query::xml::fault(&fault, &id).into(),
        };
        (status, code, self.respond(id, body)).into_response()
    }

    fn respond(self, id: String, body: Bytes) -> Response {
        let content_type = match self {
            Self::Json => "application/x-amz-json-1.0",
            Self::Query => "text/xml; charset=utf-8",
        };
        ([("x-amzn-requestid", id)], [(header::CONTENT_TYPE, content_type)], body).into_response()
    }
}

fn request_id() -> String {
    uuid::Uuid::from_u128(rand::random()).to_string()
}

fn too_long() -> Fault {
    fault::INVALID.because("A request must be whole, and at most 4 MiB.")
}

pub async fn read_body(body: Body, budget: &Budget) -> Result<(Bytes, Permits)> {
    body::read(body, REQUEST_BYTES, budget).await.map_err(|_| too_long())
}

pub struct Envelope {
    pub head: Parts,
    pub body: Bytes,
    pub memory: Permits,
}

impl Envelope {
    /// Reserves memory for a request's body, and reads it.
    pub async fn read(request: Request, budget: &Budget) -> Result<Envelope> {
        let (head, body) = request.into_parts();
        // Any web page can make a browser send a GET, and it comes with no `Origin` to refuse.
        if head.method != Method::POST {
            return Err(fault::UNSUPPORTED.because("leaseq takes SQS's actions by POST only."));
        }
        let (body, memory) = read_body(body, budget).await?;
        Ok(Self { head, body, memory })
    }
}

/// A reply's bytes, and the caller whose share of memory lasts until they have been written.
struct ReplyBody {
    bytes: Vec<u8>,
    _caller: Option<Caller>,
}

impl AsRef<[u8]> for ReplyBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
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
