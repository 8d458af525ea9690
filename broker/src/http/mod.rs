//! The HTTP port: health, metrics and the console.

mod auth;
mod console;
mod metrics;
mod sites;

use std::{sync::Arc, time::Duration};

use auth::Refusal;
use axum::{
    Router,
    extract::{self, State},
    http::{StatusCode, header},
    middleware,
    response::IntoResponse,
    routing::get,
};
use hyper::{
    Request,
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use metrics::Metrics;
use sites::Names;

use crate::{
    access::Peer,
    service::{Caller, Service},
    transport::Socket,
};

/// How long a connection may sit idle, or take over the head of a request.
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Bounds a client that never reads its response.
const CONNECTION_TIME: Duration = Duration::from_secs(10 * 60);
const REQUEST_HEAD_BYTES: usize = 64 << 10;

pub struct Front(Router);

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
        Self(router.with_state(shared))
    }

    pub async fn serve(&self, socket: Socket, peer: Peer) {
        let router = TowerToHyperService::new(self.0.clone());
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(peer);
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_buf_size(REQUEST_HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), service);
        let mut connection = std::pin::pin!(connection);
        if tokio::time::timeout(CONNECTION_TIME, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            _ = tokio::time::timeout(IDLE_TIME, connection).await;
        }
    }
}

async fn keep_other_sites_out(
    State(shared): State<Arc<Shared>>,
    request: extract::Request,
) -> Result<extract::Request, Refusal> {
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
