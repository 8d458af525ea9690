//! One HTTP connection: its time limits, and ending it without losing a request.

use std::{convert::Infallible, pin::pin, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderValue, header},
    response::Response,
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use leaseq_proto::limits;
use tokio::time::{Instant, timeout};
use tokio_io_timeout::TimeoutStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::transport::Socket;

/// How long a connection may sit idle, or take over the head of a request. Load balancers reuse an
/// idle connection for 60 s, and fail the request if the broker closes it at that moment.
const IDLE_TIME: Duration = Duration::from_secs(75);
/// A client that takes nothing for this long is dropped.
const WRITE_TIME: Duration = Duration::from_secs(15);
/// At this age, a connection's next response says that it is the last.
const MAX_AGE: Duration = Duration::from_mins(10);
/// The time for that last request, which is longer than any wait. It bounds a slow reader.
const LAST_REQUEST_TIME: Duration = limits::WAIT.saturating_add(Duration::from_mins(1));
const REQUEST_HEAD_BYTES: usize = 32 << 10;

/// How the connections take part in stopping the broker.
pub struct Shutdown {
    pub stopping: CancellationToken,
    /// The broker waits for these to answer the requests that they have begun.
    pub connections: TaskTracker,
}

pub async fn serve<F>(socket: Socket, shutdown: &Shutdown, respond: impl Fn(Request) -> F)
where
    F: Future<Output = Result<Response, Infallible>>,
{
    let opened_at = Instant::now();
    let service = service_fn(|request| {
        let response = respond(hyper::Request::map(request, Body::new));
        async move {
            let mut response = response.await?;
            if opened_at.elapsed() >= MAX_AGE || shutdown.stopping.is_cancelled() {
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut socket = Box::pin(TimeoutStream::new(socket));
    socket.as_mut().set_write_timeout_pinned(Some(WRITE_TIME));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIME)
        .max_buf_size(REQUEST_HEAD_BYTES)
        // Replies are then not copied, and so keep their share of memory until written.
        .writev(true)
        .serve_connection(TokioIo::new(socket), service);
    let mut connection = pin!(connection);

    // A connection that opens while the broker stops gets one answer, and does not delay the exit.
    let tracked = (!shutdown.stopping.is_cancelled()).then(|| shutdown.connections.token());
    let served = async {
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = shutdown.stopping.cancelled(), if tracked.is_some() => {}
        }
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    };
    _ = timeout(MAX_AGE + IDLE_TIME + LAST_REQUEST_TIME, served).await;
}
