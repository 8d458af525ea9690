//! Reading a request's body, within a limit on its size and its time, and within a budget.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::Body as _;
use leaseq_proto::{Error, ErrorCode, Result, limits};
use tokio::time::{Instant, timeout, timeout_at};

use crate::memory::{Budget, Permits};

/// Bodies up to this size bypass the budget, since the limit on connections bounds their total.
const SMALL_BYTES: usize = 16 << 10;
const READ_TIME: Duration = Duration::from_secs(20);
const MOST_DISCARDED_BYTES: usize = 2 * limits::FRAME_BYTES;

/// Memory is reserved as the bytes arrive, so a client cannot take it just by naming a length.
pub async fn read(body: Body, most_bytes: usize, budget: &Budget) -> Result<(Bytes, Permits)> {
    let too_large = || {
        let message = format!("the request's body is over the limit of {most_bytes} bytes");
        Error::new(ErrorCode::MessageTooLarge, message)
    };
    let expected = body.size_hint().exact().map_or(most_bytes, |bytes| bytes as usize);
    if expected > most_bytes {
        discard(body).await;
        return Err(too_large());
    }
    let account = budget.account();
    let mut reservation = account.begin(expected).await;
    let (mut chunks, mut deadline) = (body.into_data_stream(), Instant::now() + READ_TIME);
    let mut bytes = Vec::with_capacity(expected.min(SMALL_BYTES));

    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| incomplete())? {
        let chunk = chunk.map_err(|_| incomplete())?;
        let needed = bytes.len() + chunk.len();
        if needed > most_bytes {
            drop((bytes, reservation));
            discard(Body::from_stream(chunks)).await;
            return Err(too_large());
        }
        if needed > bytes.capacity() {
            let (capacity, asked_at) = ((2 * needed).min(expected), Instant::now());
            reservation.grow(capacity - bytes.capacity()).await;
            // The wait for memory is not the client's slowness.
            deadline += asked_at.elapsed();
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes.into(), reservation.permits))
}

/// Reads past the body of a request that is refused. Otherwise a client that is still sending it
/// would get a reset connection in place of the reason.
pub async fn discard(body: Body) {
    let (mut chunks, mut bytes) = (body.into_data_stream(), 0);
    let drain = async {
        while bytes < MOST_DISCARDED_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes += chunk.len();
        }
    };
    _ = timeout(READ_TIME, drain).await;
}

pub fn is_small(body: &Body) -> bool {
    body.size_hint().exact().is_some_and(|bytes| bytes <= SMALL_BYTES as u64)
}

fn incomplete() -> Error {
    let seconds = READ_TIME.as_secs();
    Error::invalid(format!("the request's body was cut short, or took over {seconds} seconds"))
}
