//! Turns a request's `Authorization: Bearer` into a [`Caller`], and refusals into responses.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use leaseq_proto::{Error, ErrorCode};

use super::Shared;
use crate::{
    access::Peer,
    service::{Caller, Credentials},
};

/// A handler that takes a `Caller` runs only for a request that has authenticated.
impl FromRequestParts<Arc<Shared>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let &peer = parts.extensions.get::<Peer>().expect("the front adds it to every request");
        let authorization = parts.headers.get(header::AUTHORIZATION);
        let bearer = authorization
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = bearer.map_or("", |(_, token)| token.trim());
        Ok(shared.service.authenticate(&Credentials { peer, token })?)
    }
}

/// An error, as a status and a line of text.
pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            ErrorCode::Unauthenticated => StatusCode::UNAUTHORIZED,
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::QueueNotFound | ErrorCode::RedriveNotFound => StatusCode::NOT_FOUND,
            ErrorCode::StorageFailed => StatusCode::INTERNAL_SERVER_ERROR,
            _ if self.0.is_retryable() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let mut response = (status, format!("{}\n", self.0)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer realm=\"leaseq\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
