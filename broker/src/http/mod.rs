//! The HTTP port: health, metrics, the console and SQS.

mod auth;
mod console;
mod metrics;
mod sites;
mod sqs;

use std::{convert::Infallible, sync::Arc, time::Duration};

use auth::Refusal;
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use hyper::{
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use metrics::Metrics;
use sites::Names;
use sqs::Sqs;
use tokio_io_timeout::TimeoutStream;

use crate::{
    access::Peer,
    service::{Caller, Service},
    transport::Socket,
};

/// How long a connection may sit idle, or take over the head of a request.
const IDLE_TIME: Duration = Duration::from_secs(20);
/// A client that takes nothing for this long is dropped.
const WRITE_TIME: Duration = Duration::from_secs(15);
/// These bound one that reads slowly. The second is longer than any poll.
const CONNECTION_TIME: Duration = Duration::from_mins(10);
const LAST_REQUEST_TIME: Duration = Duration::from_mins(1);
const REQUEST_HEAD_BYTES: usize = 32 << 10;

pub struct Front {
    router: Router,
    shared: Arc<Shared>,
    sqs: Sqs,
}

struct Shared {
    service: Arc<Service>,
    metrics: Metrics,
    names: Names,
}

impl Front {
    pub fn new(service: Arc<Service>, metrics: Metrics, names: Vec<String>) -> Self {
        let shared = Arc::new(Shared { service, metrics, names: Names(names) });
        let router = console::routes()
            .route("/metrics", get(scrape))
            .route_layer(middleware::map_request_with_state(shared.clone(), keep_other_sites_out))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .fallback(async || (StatusCode::NOT_FOUND, "try /, /metrics, /healthz or /readyz\n"));
        Self { router: router.with_state(shared.clone()), shared, sqs: Sqs::default() }
    }

    async fn respond(&self, peer: Peer, mut request: Request) -> Result<Response, Infallible> {
        if !sqs::is_sqs(&request) {
            request.extensions_mut().insert(peer);
            return TowerToHyperService::new(self.router.clone()).call(request).await;
        }
        Ok(match self.shared.names.check(request.method(), request.headers()) {
            Ok(()) => self.sqs.serve(&self.shared.service, peer, request).await,
            Err(error) => Refusal::from(error).into_response(),
        })
    }

    pub async fn serve(&self, socket: Socket, peer: Peer) {
        let service =
            service_fn(|request| self.respond(peer, hyper::Request::map(request, Body::new)));
        let mut socket = Box::pin(TimeoutStream::new(socket));
        socket.as_mut().set_write_timeout_pinned(Some(WRITE_TIME));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_buf_size(REQUEST_HEAD_BYTES)
            // Replies are then not copied, and so keep their share of memory until written.
            .writev(true)
            .serve_connection(TokioIo::new(socket), service);
        let mut connection = std::pin::pin!(connection);
        if tokio::time::timeout(CONNECTION_TIME, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            _ = tokio::time::timeout(LAST_REQUEST_TIME, connection).await;
        }
    }
}

async fn keep_other_sites_out(
    State(shared): State<Arc<Shared>>,
    request: Request,
) -> Result<Request, Refusal> {
    shared.names.check(request.method(), request.headers())?;
    Ok(request)
}

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.service.check_ready().map(|()| "ready\n").map_err(Refusal::from)
}

async fn scrape(State(shared): State<Arc<Shared>>, caller: Caller) -> impl IntoResponse {
    let text = shared.metrics.render(shared.service.clone(), &caller).await.map_err(Refusal::from);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
