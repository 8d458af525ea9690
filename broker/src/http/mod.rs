//! The HTTP port: health, metrics, the console and SQS.

mod auth;
mod console;
mod metrics;
mod origins;
mod relay;
mod sqs;

use std::{convert::Infallible, sync::Arc, time::Duration};

use auth::Refusal;
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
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
use origins::KnownHosts;
use relay::Relay;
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
/// These reveal no data, so they are served whatever `Host` names.
const HEALTH_CHECKS: [&str; 2] = ["/healthz", "/readyz"];

pub struct Front {
    router: Router,
    shared: Arc<Shared>,
    sqs: Sqs,
    hosts: KnownHosts,
}

struct Shared {
    service: Arc<Service>,
    metrics: Metrics,
}

impl Front {
    pub fn new(service: Arc<Service>, metrics: Metrics, hosts: Vec<String>) -> Self {
        let (shared, hosts) = (Arc::new(Shared { service, metrics }), KnownHosts(hosts));
        let router = console::routes()
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .fallback(async || (StatusCode::NOT_FOUND, "try /, /metrics, /healthz or /readyz\n"));
        Self { router: router.with_state(shared.clone()), shared, sqs: Sqs::default(), hosts }
    }

    async fn respond(&self, relay: &Relay, mut request: Request) -> Result<Response, Infallible> {
        let (service, is_sqs) = (&self.shared.service, sqs::is_sqs(&request));
        let path = request.uri().path();
        // The node that relayed a request has checked its `Host` and `Origin` already.
        let is_exempt = relay.is_relayed || (!is_sqs && HEALTH_CHECKS.contains(&path));
        if !is_exempt && let Err(error) = self.hosts.check(request.method(), request.headers()) {
            return Ok(Refusal::from(error).into_response());
        }
        if (is_sqs || path.starts_with(console::CALLS))
            && let Some(tunnel) = Box::pin(relay.find_leader(service)).await
        {
            let refuse = if is_sqs { sqs::refuse } else { |it| Refusal::from(it).into_response() };
            return Ok(Box::pin(relay.pass(service, tunnel, request)).await.unwrap_or_else(refuse));
        }
        if is_sqs {
            return Ok(self.sqs.serve(service, relay.client, request).await);
        }
        request.extensions_mut().insert(relay.client);
        TowerToHyperService::new(self.router.clone()).call(request).await
    }

    pub async fn serve(&self, socket: Socket, client: Peer) {
        self.serve_connection(socket, &Relay::new(client, false)).await;
    }

    /// Serves a client of another node.
    pub async fn serve_relayed(&self, tunnel: Socket, client: Peer) {
        self.serve_connection(tunnel, &Relay::new(client, true)).await;
    }

    async fn serve_connection(&self, socket: Socket, relay: &Relay) {
        let service =
            service_fn(|request| self.respond(relay, hyper::Request::map(request, Body::new)));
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

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.service.check_healthy().map(|()| "ready\n").map_err(Refusal::from)
}

async fn scrape(State(shared): State<Arc<Shared>>, caller: Caller) -> impl IntoResponse {
    let text = shared.metrics.render(shared.service.clone(), &caller).await.map_err(Refusal::from);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
