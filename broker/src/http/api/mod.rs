//! The JSON API under `/v1`.
//!
//! Each route is registered together with its description, so `/v1/openapi.json` lists exactly what
//! is served. Every handler takes an [`input::Input`], which authenticates, and refuses whatever
//! part of a request the handler would not read. No GET changes anything.

mod broker;
mod bulk;
mod charts;
mod flows;
mod follow;
mod groups;
mod input;
mod leases;
mod message;
mod openapi;
mod pauses;
mod queues;
mod reply;
mod schedules;
mod send;
mod settings;
mod token;
mod values;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::Request,
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use leaseq_proto::{Error, ErrorCode, Result};
pub use reply::Refusal;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

use super::{Shared, body};

pub const DESCRIPTION: &str = "/v1/openapi.json";
/// How long a node that is stopping waits for the leader to answer a call that changes something.
const RELAY_GRACE: Duration = Duration::from_secs(2);

type Routes = OpenApiRouter<Arc<Shared>>;

pub fn has_path(path: &str) -> bool {
    path == "/v1" || path.starts_with("/v1/")
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    let (router, description) = Routes::with_openapi(openapi::outline())
        .merge(send::routes())
        .merge(follow::routes())
        .merge(leases::routes())
        .merge(bulk::routes())
        .merge(queues::routes())
        .merge(pauses::routes())
        .merge(groups::routes())
        .merge(schedules::routes())
        .merge(flows::routes())
        .merge(charts::routes())
        .merge(broker::routes())
        .merge(token::routes())
        .split_for_parts();
    let description = openapi::finish(description);
    let not_found = any(|request| no_such_call(StatusCode::NOT_FOUND, request));
    router
        .route(DESCRIPTION, get(async move || (reply::HEADERS, description)))
        .method_not_allowed_fallback(|it| no_such_call(StatusCode::METHOD_NOT_ALLOWED, it))
        .route("/v1", not_found.clone())
        .route("/v1/", not_found.clone())
        .route("/v1/{*rest}", not_found)
}

async fn no_such_call(status: StatusCode, request: Request) -> Response {
    let (method, path) = (request.method(), request.uri().path());
    let message = format!("there is no call {method} {path}; see {DESCRIPTION}");
    body::discard(request.into_body()).await;
    (status, Refusal::from(Error::new(ErrorCode::Unsupported, message))).into_response()
}

/// Whether the call changes nothing.
fn is_read(method: &Method, uri: &Uri) -> bool {
    method == Method::GET || (method == Method::POST && uri.path().ends_with("/watch"))
}

/// A call that changes nothing leaves no doubt about what it did.
fn of_read(error: Error) -> Error {
    let why = "the broker stopped, or lost the lead, before it could answer; retry";
    if error.is_outcome_unknown() { Error::new(ErrorCode::Unavailable, why) } else { error }
}

/// Has `pass` take a request to the leader. If this node stops first it ends the request itself,
/// since the leader might let it wait for minutes.
pub async fn relay<F>(
    mut request: Request,
    pass: impl FnOnce(Request) -> F,
    stopping: &CancellationToken,
) -> Result<Response, Refusal>
where
    F: Future<Output = Result<Response>>,
{
    // The API ignores this header, and a leader from before the API would take a form for SQS.
    request.headers_mut().remove(header::CONTENT_TYPE);
    // These are safe to abandon: the leader leases nothing to a receive that has hung up.
    let is_read = is_read(request.method(), request.uri());
    let is_poll = is_read || request.uri().path().ends_with("/receive");
    let stopped = async {
        stopping.cancelled().await;
        if is_poll {
            return Error::new(ErrorCode::Unavailable, "this node is stopping; retry at another");
        }
        sleep(RELAY_GRACE).await;
        let why = "this node stopped before the leader answered; this may or may not have happened";
        Error::new(ErrorCode::OutcomeUnknown, why)
    };
    let response = tokio::select! {
        biased;
        response = pass(request) => response.map_err(|it| if is_read { of_read(it) } else { it })?,
        error = stopped => return Err(error.into()),
    };
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == reply::JSON);
    if !is_json && response.status() == StatusCode::NOT_FOUND {
        let message = "the cluster's leader runs a release without this API; upgrade every node";
        return Err(Error::new(ErrorCode::Unsupported, message).into());
    }
    Ok(response)
}
