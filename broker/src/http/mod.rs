//! The HTTP port: health, metrics, the console, the JSON API and SQS.

mod api;
mod auth;
mod body;
mod connection;
mod console;
mod metrics;
mod origins;
mod refusal;
mod relay;
mod sqs;

use std::{convert::Infallible, sync::Arc};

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
use refusal::Refusal;
use relay::Relay;
use sqs::Sqs;

use crate::{
    access::Peer,
    service::{Caller, Service},
    transport::Socket,
};

/// These reveal no data, so they are served whatever `Host` names.
const HEALTH_CHECKS: [&str; 2] = ["/healthz", "/readyz"];
const NOT_FOUND: &str = "try /, /v1/openapi.json, /metrics, /healthz or /readyz\n";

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
            .merge(api::routes())
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .fallback(async || (StatusCode::NOT_FOUND, NOT_FOUND));
        Self { router: router.with_state(shared.clone()), shared, sqs, hosts, shutdown }
    }

    async fn respond(&self, relay: &Relay, mut request: Request) -> Result<Response, Infallible> {
        let (service, is_sqs) = (&self.shared.service, sqs::is_sqs(&request));
        let path = request.uri().path();
        let is_api = !is_sqs && api::has_path(path);
        let is_exempt = match relay.is_relayed {
            // The node that relayed it has checked its `Host` and `Origin` already.
            true => true,
            false if is_api => false,
            false if !is_sqs && HEALTH_CHECKS.contains(&path) => true,
            false => origins::is_from_program(request.method(), request.headers()),
        };
        if !is_exempt && let Err(error) = self.hosts.check(request.headers()) {
            body::discard(request.into_body()).await;
            return Ok(match is_api {
                true => api::Refusal::from(error).into_response(),
                false => Refusal::from(error).into_response(),
            });
        }
        if (is_sqs || (is_api && path != api::DESCRIPTION))
            && let Some(tunnel) = Box::pin(relay.find_leader(service, &self.shutdown)).await
        {
            let pass = |request| relay.pass(service, tunnel, request);
            return Ok(if is_sqs {
                let budget = &service.budgets().http_requests;
                Box::pin(sqs::relay(request, pass, budget, &self.shutdown.stopping)).await
            } else {
                Box::pin(api::relay(request, pass, &self.shutdown.stopping)).await.into_response()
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
