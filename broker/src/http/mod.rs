//! The HTTP port: health and metrics.

mod metrics;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use metrics::Metrics;
use tokio::net::TcpStream;

use crate::service::Service;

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

    pub async fn serve(&self, socket: TcpStream) {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_buf_size(REQUEST_HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(self.0.clone()));
        let mut connection = std::pin::pin!(connection);
        if tokio::time::timeout(CONNECTION_TIME, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            _ = tokio::time::timeout(IDLE_TIME, connection).await;
        }
    }
}

fn unavailable(error: leaseq_proto::Error) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n"))
}

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    shared.service.check_ready().map(|()| "ready\n").map_err(unavailable)
}

async fn scrape(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let text = shared.metrics.render(&shared.service).await.map_err(unavailable);
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
