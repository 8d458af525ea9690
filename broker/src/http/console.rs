//! The web console: static files, whose scripts call the JSON API as any program may.
//!
//! The files are public and hold no data. The page may load and run only what comes from here.

use std::sync::Arc;

use axum::{Router, http::header, routing::get};

use super::Shared;

const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal,)*) => {
        [$((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*]
    };
}

pub fn routes() -> Router<Arc<Shared>> {
    let page = [("/", include_str!("../../console/index.html"))];
    let parts = files![
        "lib/api.js",
        "lib/dom.js",
        "lib/format.js",
        "lib/live.js",
        "lib/redraw.js",
        "lib/rights.js",
        "lib/route.js",
        "main.js",
        "pages/cluster.js",
        "pages/find.js",
        "pages/flows.js",
        "pages/message.js",
        "pages/overview.js",
        "pages/planner.js",
        "pages/queue/failures.js",
        "pages/queue/groups.js",
        "pages/queue/index.js",
        "pages/queue/messages.js",
        "pages/queue/settings.js",
        "pages/queue/summary.js",
        "pages/redrives.js",
        "pages/schedules.js",
        "pages/sign-in.js",
        "parts/actions.js",
        "parts/chart.js",
        "parts/form.js",
        "parts/health.js",
        "parts/layout.js",
        "parts/links.js",
        "parts/mend.js",
        "parts/queue-actions.js",
        "parts/redrives.js",
        "parts/schedule-form.js",
        "parts/settings.js",
        "parts/table.js",
        "parts/values.js",
        "styles/base.css",
        "styles/frame.css",
        "styles/parts.css",
    ];
    let mut router = Router::new();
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
