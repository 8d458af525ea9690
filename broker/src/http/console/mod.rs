//! The web console: a few static files, and the calls that they make.
//!
//! The files are public and hold no data. The page may load and run only what comes from here.

mod calls;
mod planner;
mod views;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header,
    routing::{get, post},
};

use super::Shared;

/// The path under which the page makes its calls.
pub const CALLS: &str = "/console/api";
const REQUEST_BYTES: usize = 16 << 10;
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("/console/", $name), include_str!(concat!("../../../console/", $name)))),*]
    };
}

pub fn routes() -> Router<Arc<Shared>> {
    let page = [("/", include_str!("../../../console/index.html"))];
    let parts = files![
        "api.js",
        "chart.js",
        "dom.js",
        "failures.js",
        "format.js",
        "main.js",
        "messages.js",
        "planner.js",
        "queue.js",
        "queues.js",
        "style.css"
    ];
    let calls = Router::new()
        .route("/queues", post(calls::queues))
        .route("/queue", post(calls::queue))
        .route("/pause", post(calls::pause))
        .route("/messages", post(calls::messages))
        .route("/failures", post(calls::failures))
        .route("/redrive", post(calls::redrive))
        .route("/redrives", post(calls::redrives))
        .route("/cancel-redrive", post(calls::cancel_redrive))
        .route("/plan", post(planner::plan))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES));

    let mut router = Router::new().nest(CALLS, calls);
    for (path, text) in page.into_iter().chain(parts) {
        let kind = match path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some(_) => "text/css; charset=utf-8",
            None => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router = router.route(path, get(async move || (headers, text)));
    }
    router
}
