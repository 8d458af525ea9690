//! The HTTP port: health and metrics.

mod auth;
mod metrics;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use auth::{Peer, Refusal};
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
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
use tokio::net::TcpStream;

use crate::service::{Caller, Service};

/// How long a connection may sit idle, or take over the head of a request.
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Bounds a client that never reads its response.
const CONNECTION_TIME: Duration = Duration::from_secs(10 * 60);
const REQUEST_HEAD_BYTES: usize = 64 << 10;

pub struct Front(Router);

struct Shared {
    service: Arc<Service>,
    metrics: Metrics,
}

impl Front {
    pub fn new(service: Arc<Service>, metrics: Metrics) -> Self {
        let router = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(scrape))
            .fallback(async || (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"));
        Self(router.with_state(Arc::new(Shared { service, metrics })))
    }

    pub async fn serve(&self, socket: TcpStream, address: SocketAddr) {
        let (router, peer) = (TowerToHyperService::new(self.0.clone()), Peer { address });
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(peer.clone());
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

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.service.check_ready().map(|()| "ready\n").map_err(Refusal::from)
}

async fn scrape(State(shared): State<Arc<Shared>>, caller: Caller) -> impl IntoResponse {
    let text = shared.metrics.render(shared.service.clone(), &caller).await.map_err(Refusal::from);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
