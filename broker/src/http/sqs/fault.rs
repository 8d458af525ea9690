//! AWS's errors. Where programs are known to match on AWS's wording, that is used too.

use std::{fmt::Display, ops::RangeInclusive};

use leaseq_proto::{Error, ErrorCode, limits};

pub type Result<T> = std::result::Result<T, Fault>;

/// A message may quote the request.
const MESSAGE_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    /// In a JSON body.
    pub shape: &'static str,
    /// In an XML body, and in the header `x-amzn-query-error`, which is what most SDKs report.
    pub code: &'static str,
    pub status: u16,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
}

macro_rules! kinds {
    ($($name:ident = $status:literal, $space:literal $shape:literal, $code:expr;)*) => {$(
        pub const $name: Kind =
            Kind { shape: concat!($space, "#", $shape), code: $code, status: $status };
    )*};
}

macro_rules! long {
    ($code:literal) => {
        concat!("AWS.SimpleQueueService.", $code)
    };
}

kinds! {
    NO_QUEUE = 400, "com.amazonaws.sqs" "QueueDoesNotExist", long!("NonExistentQueue");
    QUEUE_EXISTS = 400, "com.amazonaws.sqs" "QueueNameExists", "QueueAlreadyExists";
    EMPTY_BATCH = 400, "com.amazonaws.sqs" "EmptyBatchRequest", long!("EmptyBatchRequest");
    MANY_ENTRIES = 400, "com.amazonaws.sqs" "TooManyEntriesInBatchRequest", long!("TooManyEntriesInBatchRequest");
    REPEATED_ID = 400, "com.amazonaws.sqs" "BatchEntryIdsNotDistinct", long!("BatchEntryIdsNotDistinct");
    BAD_ID = 400, "com.amazonaws.sqs" "InvalidBatchEntryId", long!("InvalidBatchEntryId");
    LONG_BATCH = 400, "com.amazonaws.sqs" "BatchRequestTooLong", long!("BatchRequestTooLong");
    UNSUPPORTED = 400, "com.amazonaws.sqs" "UnsupportedOperation", long!("UnsupportedOperation");
    PURGING = 403, "com.amazonaws.sqs" "PurgeQueueInProgress", long!("PurgeQueueInProgress");
    BAD_ATTRIBUTE_NAME = 400, "com.amazonaws.sqs" "InvalidAttributeName", "InvalidAttributeName";
    BAD_ATTRIBUTE_VALUE = 400, "com.amazonaws.sqs" "InvalidAttributeValue", "InvalidAttributeValue";
    BAD_CONTENTS = 400, "com.amazonaws.sqs" "InvalidMessageContents", "InvalidMessageContents";
    BAD_RECEIPT = 404, "com.amazonaws.sqs" "ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid";
    NO_RESOURCE = 404, "com.amazonaws.sqs" "ResourceNotFoundException", "ResourceNotFoundException";
    OVER_LIMIT = 403, "com.amazonaws.sqs" "OverLimit", "OverLimit";
    THROTTLED = 403, "com.amazonaws.sqs" "RequestThrottled", "RequestThrottled";
    INVALID = 400, "com.amazon.coral.service" "InvalidParameterValueException", "InvalidParameterValue";
    MISSING = 400, "com.amazon.coral.service" "MissingRequiredParameterException", "MissingParameter";
    MALFORMED = 400, "com.amazon.coral.service" "SerializationException", "MalformedInput";
    UNKNOWN_ACTION = 400, "com.amazon.coral.service" "UnknownOperationException", "InvalidAction";
    NO_ACTION = 400, "com.amazon.coral.service" "MissingAction", "MissingAction";
    BAD_FORM = 400, "com.amazon.coral.service" "MalformedQueryString", "MalformedQueryString";
    DENIED = 403, "com.amazon.coral.service" "AccessDeniedException", "AccessDenied";
    UNSIGNED = 403, "com.amazon.coral.service" "MissingAuthenticationTokenException", "MissingAuthenticationToken";
    HALF_SIGNED = 400, "com.amazon.coral.service" "IncompleteSignatureException", "IncompleteSignature";
    UNKNOWN_KEY = 403, "com.amazon.coral.service" "UnrecognizedClientException", "InvalidClientTokenId";
    BAD_SIGNATURE = 403, "com.amazon.coral.service" "InvalidSignatureException", "SignatureDoesNotMatch";
    UNAVAILABLE = 503, "com.amazon.coral.service" "ServiceUnavailableException", "ServiceUnavailable";
    INTERNAL = 500, "com.amazon.coral.service" "InternalFailure", "InternalFailure";
}

impl Kind {
    pub fn because(self, message: impl AsRef<str>) -> Fault {
        Fault { kind: self, message: limits::cut(message.as_ref(), MESSAGE_BYTES).into() }
    }

    pub fn is_senders(self) -> bool {
        self.status < 500
    }

    pub fn culprit(self) -> &'static str {
        if self.is_senders() { "Sender" } else { "Receiver" }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        use ErrorCode as Code;
        let kind = match error.code() {
            Code::QueueNotFound => return no_queue(),
            Code::InvalidReceipt => return bad_receipt(),
            Code::QueueExists => QUEUE_EXISTS,
            Code::RedriveNotFound => NO_RESOURCE,
            Code::Unauthenticated | Code::Forbidden => DENIED,
            Code::QueueFull | Code::TooManyQueues | Code::TooManyKeys => OVER_LIMIT,
            Code::Overloaded => THROTTLED,
            Code::Unavailable | Code::StorageFull => UNAVAILABLE,
            Code::OutcomeUnknown | Code::StorageFailed => INTERNAL,
            _ => INVALID,
        };
        kind.because(error.to_string())
    }
}

pub fn no_queue() -> Fault {
    NO_QUEUE.because("The specified queue does not exist.")
}

pub fn bad_receipt() -> Fault {
    BAD_RECEIPT.because("The input receipt handle is invalid.")
}

pub fn no_policies() -> Fault {
    UNSUPPORTED.because("leaseq cannot enforce IAM policies; grant rights in its tokens file.")
}

pub fn missing(parameter: &str) -> Fault {
    MISSING.because(format!("The request must contain the parameter {parameter}."))
}

pub fn required(parameter: &str, value: Option<String>) -> Result<String> {
    value.filter(|value| !value.is_empty()).ok_or_else(|| missing(parameter))
}

pub fn bad_value(parameter: &str, value: impl Display, reason: &str) -> Fault {
    INVALID.because(format!("Value {value} for parameter {parameter} is invalid. Reason: {reason}"))
}

/// A number that may be left out.
pub fn within(name: &str, value: Option<i64>, range: RangeInclusive<u64>) -> Result<Option<u64>> {
    let checked = value.map(|value| {
        u64::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
            let (least, most) = (range.start(), range.end());
            bad_value(name, value, &format!("{name} must be >= {least} and <= {most}."))
        })
    });
    checked.transpose()
}
