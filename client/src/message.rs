//! Messages: as they are sent, and as the broker hands them back.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use leaseq_proto::{FlowId, MessageId, Result, limits, millis, wire};

/// A message to send. A bare body converts into one.
///
/// ```
/// # use std::time::Duration;
/// # use leaseq_client::NewMessage;
/// let reminder = NewMessage::new("remind 4711")
///     .header("tenant", "acme")
///     .delay(Duration::from_secs(3600))
///     .idempotency_key("reminder-4711");
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct NewMessage(wire::NewMessage);

impl NewMessage {
    /// A message with this body, which may be empty or binary.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self::default().body(body)
    }

    /// A message whose body is `value` as JSON.
    #[cfg(feature = "json")]
    pub fn json(value: &impl serde::Serialize) -> Result<Self> {
        serde_json::to_vec(value)
            .map(Self::new)
            .map_err(|error| crate::Error::invalid(format!("the value has no JSON form: {error}")))
    }

    /// Replaces the body, so that one message can be the template for many.
    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.0.body = body.into();
        self
    }

    /// Sets a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.insert(name.into(), value.into());
        self
    }

    /// Keeps it from being delivered for this long.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.0.delay_ms = millis(delay);
        self
    }

    /// In place of a delay, keeps it from being delivered before this time by the broker's wall
    /// clock.
    pub fn at(mut self, time: SystemTime) -> Self {
        self.0.due_at_ms = Some(unix_millis(time));
        self
    }

    /// Expires it this long after the send, unless the queue's ttl is shorter.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.0.ttl_ms = Some(millis(ttl));
        self
    }

    /// From 0, the default, to 9. Higher goes first.
    pub fn priority(mut self, priority: u8) -> Self {
        self.0.priority = priority.into();
        self
    }

    /// Puts it in a group. Groups share deliveries fairly, and an ordered queue keeps each in order.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.0.group = group.into();
        self
    }

    /// Within the queue's idempotency window, another send with this key adds nothing and gets the
    /// first id. The client's own retries need no key.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.0.idempotency_key = key.into();
        self
    }

    /// Limits the copies of this job in the queue.
    pub fn unique(mut self, unique: Unique) -> Self {
        self.0.unique = Some(Box::new(unique.0));
        self
    }

    /// Says that its result will be waited for. The send then fails, and adds nothing, unless the
    /// queue has a retention and this client may get its messages.
    pub fn awaited(mut self) -> Self {
        self.0.awaited = true;
        self
    }

    /// Makes it a member of a flow. Its idempotency key then belongs to that flow, and lasts as long.
    pub fn flow(mut self, flow: FlowId) -> Self {
        self.0.flow = Some(flow.into());
        self
    }

    /// Keeps a follow-up out of the acked message's flow, which it would otherwise join.
    pub fn no_flow(mut self) -> Self {
        self.0.flow = Some(0);
        self
    }

    pub(crate) fn headers_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.0.headers
    }

    /// Refuses what is too large, which could burst a frame that other messages share. The rest
    /// is for the broker to judge.
    pub(crate) fn checked(self, max_body_bytes: usize) -> Result<wire::NewMessage> {
        limits::check_sizes(&self.0, max_body_bytes, limits::HEADER_BYTES).map(|_| self.0)
    }
}

impl From<Bytes> for NewMessage {
    fn from(body: Bytes) -> Self {
        Self::new(body)
    }
}

impl From<Vec<u8>> for NewMessage {
    fn from(body: Vec<u8>) -> Self {
        Self::new(body)
    }
}

impl From<String> for NewMessage {
    fn from(body: String) -> Self {
        Self::new(body)
    }
}

impl From<&[u8]> for NewMessage {
    fn from(body: &[u8]) -> Self {
        Self::new(body.to_vec())
    }
}

impl From<&str> for NewMessage {
    fn from(body: &str) -> Self {
        body.as_bytes().into()
    }
}

/// A limit on the copies of one job. A send past it fails with `too_many_copies`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Unique(wire::Unique);

impl Unique {
    /// At most one message with this key may be waiting.
    pub fn new(key: impl Into<String>) -> Self {
        Self(wire::Unique { key: key.into(), ..wire::Unique::default() })
    }

    /// Allows this many copies in place of one.
    pub fn max_copies(mut self, copies: u32) -> Self {
        self.0.max_copies = copies;
        self
    }

    /// Counts leased copies as well as waiting ones.
    pub fn count_running(mut self) -> Self {
        self.0.count_running = true;
        self
    }

    /// At the limit, takes the place of the newest waiting copy.
    pub fn replace(mut self) -> Self {
        self.0.replace = true;
        self
    }

    /// Replaces the waiting copy, and is due only after this delay, which each send starts again.
    /// The message then takes no other delay or time.
    pub fn debounce(mut self, delay: Duration) -> Self {
        // On the wire, zero turns it off.
        self.0.debounce_ms = millis(delay).max(1);
        self
    }

    /// With [`debounce`](Self::debounce), is due no later than this after the first of the sends.
    pub fn debounce_max(mut self, longest: Duration) -> Self {
        self.0.debounce_max_ms = millis(longest).max(1);
        self
    }
}

/// A message that the broker has stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The same for its whole life, in whichever queue.
    pub id: MessageId,
    /// Its body. This shares memory with the rest of its batch, so copy it to keep it for long.
    pub body: Bytes,
    /// Its headers.
    pub headers: BTreeMap<String, String>,
    /// The attempts used in this queue, counting a delivery that is under way.
    pub receive_count: u32,
    /// When it was first sent.
    pub sent_at: SystemTime,
    /// From 0 to 9, higher first.
    pub priority: u8,
    /// Its group.
    pub group: Option<String>,
    /// Its first failure and its last nine, oldest first.
    pub failures: Vec<Failure>,
    /// How many failures came after the first, and are no longer kept.
    pub failures_left_out: u32,
    /// The queue that dead-lettered it.
    pub source_queue: Option<String>,
    /// The latest progress that a worker reported, in any attempt.
    pub progress: Option<String>,
    /// The flow that it joined.
    pub flow: Option<FlowId>,
}

impl Message {
    pub(crate) fn from_wire(message: wire::Message) -> Self {
        Self {
            id: message.id.into(),
            body: message.body,
            headers: message.headers,
            receive_count: message.receive_count,
            sent_at: wall_time(message.sent_at_ms),
            priority: message.priority.try_into().unwrap_or(u8::MAX),
            group: non_empty(message.group),
            failures: message.failures.into_iter().map(Failure::from_wire).collect(),
            failures_left_out: message.failures_left_out,
            source_queue: non_empty(message.source_queue),
            progress: message.progress,
            flow: (message.flow != 0).then(|| message.flow.into()),
        }
    }
}

/// One failed attempt at a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// When it failed.
    pub at: SystemTime,
    /// The nack's reason, or the broker's own, such as `lease_expired`.
    pub reason: String,
    /// The nack's detail.
    pub detail: String,
    /// The name of the client that held the lease.
    pub worker: String,
    /// The message's receive count at the time.
    pub attempt: u32,
}

impl Failure {
    fn from_wire(failure: wire::Failure) -> Self {
        let wire::Failure { at_ms, reason, detail, worker, attempt } = failure;
        Self { at: wall_time(at_ms), reason, detail, worker, attempt }
    }
}

/// A time before 1970 is as much in the past as 1970 is.
pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn wall_time(unix_ms: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms)
}

/// The wire spells "none" as an empty string.
pub(crate) fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
