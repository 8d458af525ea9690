//! The status and the headers that go with each error.

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use leaseq_proto::{Error, ErrorCode};

/// An error, as a status and a line of text.
pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (status(&self.0), headers(&self.0), format!("{}\n", self.0)).into_response()
    }
}

pub fn status(error: &Error) -> StatusCode {
    use ErrorCode::*;
    match error.code() {
        _ if error.is_outcome_unknown() => StatusCode::GATEWAY_TIMEOUT,
        Unauthenticated => StatusCode::UNAUTHORIZED,
        Forbidden => StatusCode::FORBIDDEN,
        QueueNotFound | MessageNotFound | RedriveNotFound | ScheduleNotFound | FlowNotFound => {
            StatusCode::NOT_FOUND
        }
        QueueExists | QueueInUse | TooManyQueues | TooManyCopies | StaleReceipt | LeaseLimit
        | MessageEnded | MessageNotWaiting | NoRetention | ScheduleExists | TooManySchedules
        | FlowSealed | FlowEnded | TooManyOverrides | MembershipRefused | Unsupported => {
            StatusCode::CONFLICT
        }
        ReceiptExpired => StatusCode::GONE,
        MessageTooLarge | BatchTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        QueueFull | TooManyKeys | TooManyBackups | TooManyFlows => StatusCode::TOO_MANY_REQUESTS,
        StorageFailed | BackupInterrupted => StatusCode::INTERNAL_SERVER_ERROR,
        StorageFull => StatusCode::INSUFFICIENT_STORAGE,
        _ if error.is_retryable() => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

pub fn headers(error: &Error) -> HeaderMap {
    let challenge = (error.code() == ErrorCode::Unauthenticated)
        .then(|| (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"leaseq\"")));
    let seconds = error.retry_after().map(|wait| leaseq_proto::millis(wait).div_ceil(1_000));
    challenge.into_iter().chain(seconds.map(|it| (header::RETRY_AFTER, it.into()))).collect()
}
