//! Turns a request's `Authorization: Bearer` into a [`Caller`].

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts},
};
use leaseq_proto::Result;

use super::{Shared, refusal::Refusal};
use crate::{
    access::Peer,
    service::{Caller, Credentials, Service},
};

pub fn authenticate(service: &Service, head: &Parts) -> Result<Caller> {
    let &peer = head.extensions.get::<Peer>().expect("the front adds it to every request");
    let authorization = head.headers.get(header::AUTHORIZATION);
    let bearer = authorization
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = bearer.map_or("", |(_, token)| token.trim());
    service.authenticate(&Credentials { peer, token })
}

/// A handler that takes a `Caller` runs only for a request that has authenticated.
impl FromRequestParts<Arc<Shared>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        Ok(authenticate(&shared.service, head)?)
    }
}
