//! What is kept of a message that has ended in a queue with a retention.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode};
use minicbor::{CborLen, Decode, Encode};

use super::{Blob, BlobId, Exit, FlowId, Group, Message, QueueId, Time, foreign};

/// What the index knows of a finished message.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    /// Its id is the message's.
    pub payload: Blob,
    /// An encoded [`Completion`].
    pub completion: Blob,
    pub ended: Time,
    pub exit: Exit,
    pub group: Group,
    pub flow: Option<FlowId>,
    pub progress: Option<BlobId>,
    pub failures: Vec<BlobId>,
    /// If it was a dead letter, the queue that it first failed in.
    pub source: Option<QueueId>,
}

/// The rest of what is known of it, which no rule reads.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Completion {
    #[n(0)]
    pub ended_wall_ms: u64,
    #[n(1)]
    pub priority: u8,
    #[n(2)]
    pub receive_count: u32,
    #[n(3)]
    pub earlier_receive_count: u32,
    #[n(4)]
    pub failures_left_out: u32,
    #[cbor(n(5), with = "foreign")]
    pub result: Option<Bytes>,
    #[n(6)]
    pub result_error: Option<ResultError>,
    #[n(7)]
    pub replaced_by: Option<BlobId>,
    /// The dead-letter queue in which it was cancelled, if its source keeps it.
    #[n(8)]
    pub dead_letter_queue: Option<String>,
}

/// What a worker gave with its ack.
pub type JobResult = Result<Bytes, ResultError>;

/// Why a result was not stored.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum ResultError {
    #[n(0)]
    TooLarge {
        #[n(0)]
        bytes: u64,
        #[n(1)]
        limit: u32,
    },
    #[n(1)]
    NoRetention,
    #[n(2)]
    DiskFull,
}

impl Finished {
    /// What it counts for against its queue's `max_bytes`.
    pub fn bytes(&self) -> u64 {
        u64::from(self.payload.size) + u64::from(self.completion.size)
    }

    pub(super) fn is_within(&self, retention: Option<Duration>, now: Time) -> bool {
        retention.is_some_and(|retention| now < self.ended + retention)
    }

    /// Every blob that lives as long as it is kept.
    pub(super) fn blobs(self) -> impl Iterator<Item = Blob> {
        let texts = self.failures.into_iter().chain(self.progress).map(Blob::of_text);
        [self.payload, self.completion].into_iter().chain(texts)
    }
}

impl Completion {
    pub(super) fn of(message: &Message, ended_wall_ms: u64) -> Self {
        Self {
            ended_wall_ms,
            priority: message.priority,
            receive_count: message.extra.receive_count,
            earlier_receive_count: message.extra.earlier_receive_count,
            failures_left_out: message.failures_left_out(),
            ..Self::default()
        }
    }
}

impl From<ResultError> for Error {
    fn from(error: ResultError) -> Self {
        let (code, cause) = match error {
            ResultError::TooLarge { bytes, limit } => (
                ErrorCode::MessageTooLarge,
                &*format!(
                    "it has {bytes} bytes and the limit is {limit}; store large data elsewhere \
                     and give a reference to it"
                ),
            ),
            ResultError::NoRetention => (
                ErrorCode::NoRetention,
                "the queue keeps no finished messages; give it a --retention",
            ),
            ResultError::DiskFull => (ErrorCode::StorageFull, "the broker's disk is nearly full"),
        };
        Self::new(code, format!("the job is done, but its result was not stored: {cause}"))
    }
}
