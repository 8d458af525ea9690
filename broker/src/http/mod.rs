//! The HTTP port: health, metrics, the console and SQS.

mod auth;
mod connection;
mod console;
mod metrics;
mod origins;
mod relay;
mod sqs;

use std::{convert::Infallible, sync::Arc};

use auth::Refusal;
use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
pub use connection::Shutdown;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
pub use metrics::Metrics;
use origins::KnownHosts;
use relay::Relay;
use sqs::Sqs;

use crate::{
    access::Peer,
    service::{Caller, Service},
    transport::Socket,
};

/// These reveal no data, so they are served whatever `Host` names.
const HEALTH_CHECKS: [&str; 2] = ["/healthz", "/readyz"];

pub struct Front {
    router: Router,
    shared: Arc<Shared>,
    sqs: Sqs,
    hosts: KnownHosts,
    shutdown: Shutdown,
}

struct Shared {
    service: Arc<Service>,
    metrics: Metrics,
}

impl Front {
    pub fn new(
        service: Arc<Service>,
        metrics: Metrics,
        hosts: Vec<String>,
        shutdown: Shutdown,
    ) -> Self {
        let sqs = Sqs::new(&service);
        let (shared, hosts) = (Arc::new(Shared { service, metrics }), KnownHosts(hosts));
        let router = console::routes()
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .fallback(async || (StatusCode::NOT_FOUND, "try /, /metrics, /healthz or /readyz\n"));
        Self { router: router.with_state(shared.clone()), shared, sqs, hosts, shutdown }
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
            && let Some(tunnel) = Box::pin(relay.find_leader(service, &self.shutdown)).await
        {
            let pass = |request| relay.pass(service, tunnel, request);
            return Ok(if is_sqs {
                Box::pin(sqs::relay(request, pass, &self.shutdown.stopping)).await
            } else {
                Box::pin(pass(request)).await.map_err(Refusal::from).into_response()
            });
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
        connection::serve(socket, &self.shutdown, |request| self.respond(relay, request)).await;
    }
}

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.service.check_healthy().map(|()| "ready\n").map_err(Refusal::from)
}

async fn scrape(State(shared): State<Arc<Shared>>, caller: Caller) -> impl IntoResponse {
    let text = shared.metrics.render(shared.service.clone(), &caller).await.map_err(Refusal::from);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
