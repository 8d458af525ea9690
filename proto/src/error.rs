//! The one error type, and the stable codes that programs match on.

use std::{fmt, time::Duration};

use crate::{millis, wire};

/// The result of anything that leaseq may refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal, retry: $retry:literal;)*) => {
        /// Why a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* $variant,)*
        }

        impl ErrorCode {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as the wire and the command line spell it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            fn is_retryable(self) -> bool {
                match self {
                    $(Self::$variant => $retry,)*
                }
            }
        }
    };
}

codes! {
    /// A name, duration, setting or option is out of range.
    InvalidArgument = "invalid_argument", retry: false;
    /// The bytes on the socket are not a leaseq frame.
    BadFrame = "bad_frame", retry: false;
    /// A frame is over the limit.
    FrameTooLarge = "frame_too_large", retry: false;
    /// The call needs a newer broker, or a newer data format than its cluster has yet.
    Unsupported = "unsupported", retry: false;
    /// The broker needs a token or a client certificate, and got none that it knows.
    Unauthenticated = "unauthenticated", retry: false;
    /// The token lacks the right that the call needs.
    Forbidden = "forbidden", retry: false;
    /// A call has too many entries.
    BatchTooLarge = "batch_too_large", retry: false;
    /// A body, its headers, a result or a progress is over the limit.
    MessageTooLarge = "message_too_large", retry: false;
    /// No queue has this name.
    QueueNotFound = "queue_not_found", retry: false;
    /// The queue exists with other settings.
    QueueExists = "queue_exists", retry: false;
    /// The queue is another queue's dead-letter queue, a schedule sends to it, or it has tickets.
    QueueInUse = "queue_in_use", retry: false;
    /// The queue is at `max_messages` or `max_bytes`, or the group at `max_messages_per_group`.
    QueueFull = "queue_full", retry: true;
    /// The broker's disk is nearly full.
    StorageFull = "storage_full", retry: true;
    /// The unique key or the job already has as many copies as the call allows.
    TooManyCopies = "too_many_copies", retry: true;
    /// The broker remembers as many idempotency keys as it may.
    TooManyKeys = "too_many_keys", retry: true;
    /// The broker has as many queues as it may.
    TooManyQueues = "too_many_queues", retry: false;
    /// The queue or the broker has as many tickets as it may.
    TooManyTickets = "too_many_tickets", retry: true;
    /// The broker has as many connections as it may.
    TooManyConnections = "too_many_connections", retry: true;
    /// This broker never gave out that receipt.
    InvalidReceipt = "invalid_receipt", retry: false;
    /// The receipt has ended: its message was handed back, delivered again, moved or removed.
    StaleReceipt = "stale_receipt", retry: false;
    /// The message is gone, too long ago to say how.
    ReceiptExpired = "receipt_expired", retry: false;
    /// The lease ran out, and the queue's limits leave no room to renew it.
    LeaseLimit = "lease_limit", retry: true;
    /// The ticket has lapsed or was returned.
    StaleTicket = "stale_ticket", retry: false;
    /// No redrive has this id.
    RedriveNotFound = "redrive_not_found", retry: false;
    /// As many backups are running as may.
    TooManyBackups = "too_many_backups", retry: true;
    /// The backup ended before it was all read, and cannot go on.
    BackupInterrupted = "backup_interrupted", retry: false;
    /// The node cannot be added to the cluster or removed from it.
    MembershipRefused = "membership_refused", retry: false;
    /// Too much is waiting on the broker just now.
    Overloaded = "overloaded", retry: true;
    /// The broker could not be reached, is starting or stopping, or does not lead its cluster.
    Unavailable = "unavailable", retry: true;
    /// The call was made but its reply was lost, so it may or may not have happened.
    OutcomeUnknown = "outcome_unknown", retry: true;
    /// The broker could not read its own data.
    StorageFailed = "storage_failed", retry: false;
    /// A code from a newer broker, which the message names.
    Other = "other", retry: false;
    /// The queue does not have that message, as unfinished, finished or a dead letter.
    MessageNotFound = "message_not_found", retry: false;
    /// The message has ended already.
    MessageEnded = "message_ended", retry: false;
    /// The message is leased or held, and so cannot be rescheduled.
    MessageNotWaiting = "message_not_waiting", retry: false;
    /// The queue keeps no finished messages, so a result has nowhere to stay.
    NoRetention = "no_retention", retry: false;
    /// No schedule has that name.
    ScheduleNotFound = "schedule_not_found", retry: false;
    /// The schedule exists with other settings.
    ScheduleExists = "schedule_exists", retry: false;
    /// The broker has as many schedules as it may, or no memory for another.
    TooManySchedules = "too_many_schedules", retry: false;
    /// No flow has that id, or it ended too long ago.
    FlowNotFound = "flow_not_found", retry: false;
    /// The flow takes no new member: it is sealed or cancelled, or has ended.
    FlowSealed = "flow_sealed", retry: false;
    /// The flow has ended already.
    FlowEnded = "flow_ended", retry: false;
    /// The broker has no memory for another flow with that closing queue.
    TooManyFlows = "too_many_flows", retry: true;
    /// The queue has as many groups with overrides as it may, or no memory for another override or pause.
    TooManyOverrides = "too_many_overrides", retry: false;
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A refusal or a failure: a code for programs and a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {}", .0.code, .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: ErrorCode,
    message: String,
    outcome_unknown: bool,
    retryable: bool,
    retry_after: Option<Duration>,
    leader: Option<String>,
}

impl Error {
    /// An error whose message names the cause and the remedy.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            message: message.into(),
            outcome_unknown: code == ErrorCode::OutcomeUnknown,
            retryable: code.is_retryable(),
            retry_after: None,
            leader: None,
        }))
    }

    /// An [`ErrorCode::InvalidArgument`].
    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message)
    }

    /// Adds a hint of when to retry.
    #[must_use]
    #[doc(hidden)]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Adds the address of the cluster's leader.
    #[must_use]
    #[doc(hidden)]
    pub fn with_leader(mut self, address: String) -> Self {
        self.0.leader = Some(address);
        self
    }

    /// Where the leader is, if this came from a cluster's node that follows one.
    pub fn leader(&self) -> Option<&str> {
        self.0.leader.as_deref()
    }

    /// Why the call failed.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The cause and the remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// True if the call may have happened all the same; false if it certainly did not.
    pub fn is_outcome_unknown(&self) -> bool {
        self.0.outcome_unknown
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// The broker's hint of when to retry.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }
}

impl From<Error> for wire::Error {
    fn from(Error(details): Error) -> Self {
        Self {
            code: details.code.to_string(),
            message: details.message,
            outcome_unknown: details.outcome_unknown,
            retryable: details.retryable,
            retry_after_ms: details.retry_after.map_or(0, millis),
            leader: details.leader.unwrap_or_default(),
        }
    }
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        let (code, message) = match ErrorCode::ALL.iter().find(|code| code.as_str() == error.code) {
            Some(&code) => (code, error.message),
            None => (ErrorCode::Other, format!("{}: {}", error.code, error.message)),
        };
        Self(Box::new(Details {
            code,
            message,
            outcome_unknown: error.outcome_unknown,
            retryable: error.retryable,
            retry_after: (error.retry_after_ms > 0)
                .then(|| Duration::from_millis(error.retry_after_ms)),
            leader: Some(error.leader).filter(|leader| !leader.is_empty()),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_from_a_newer_broker_keeps_its_name_and_its_advice() {
        let error = Error::from(wire::Error {
            code: "moon_phase".into(),
            message: "wait for the new moon".into(),
            outcome_unknown: true,
            retryable: true,
            retry_after_ms: 5,
            leader: String::new(),
        });
        assert_eq!(error.to_string(), "other: moon_phase: wait for the new moon");
        assert!(error.is_outcome_unknown() && error.is_retryable());
        assert_eq!(error.retry_after(), Some(Duration::from_millis(5)));
    }
}
