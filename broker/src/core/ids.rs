//! Identifiers, broker time, and the secret that turns users' keys into fixed-size digests.

use std::{fmt, hash::Hasher, num::NonZeroU64, ops::Add, time::Duration};

use minicbor::{CborLen, Decode, Encode};
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};

use super::foreign;

macro_rules! number {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Encode, Decode, CborLen)]
        #[cbor(transparent)]
        pub struct $name(pub $inner);
    )*};
}

number! {
    /// One incarnation of a queue. A queue made again under the same name has another.
    QueueId(u32);
    /// Names a schedule for as long as it exists.
    ScheduleId(u64);
    /// A message's place in its queue. Never used twice.
    Seq(u64);
    /// Names immutable bytes that live outside the state: a payload, a failure or a result.
    /// A message's id is that of its payload.
    BlobId(u64);
    /// Broker time in milliseconds. It never goes back, whatever the wall clock does.
    Time(u64);
    /// The digest of a group's name. Messages sent without one share the default.
    Group(u64);
    /// The digest of an idempotency key or a unique key.
    Key([u64; 2]);
}

/// Names a flow. It is a keyed hash, so it cannot be guessed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Encode,
    Decode,
    CborLen,
)]
#[cbor(transparent)]
pub struct FlowId(NonZeroU64);

/// Chosen at random by the ticket's holder, and shown to nobody else.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Encode,
    Decode,
    CborLen,
)]
#[cbor(transparent)]
pub struct TicketId(#[cbor(with = "foreign")] pub [u8; 16]);

/// An instant by both clocks. Rules use broker time, except for schedules and for a
/// message that is due at a time of day. The wall clock is also shown to people, and measures the
/// gap of a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Now {
    #[n(0)]
    pub time: Time,
    #[n(1)]
    pub wall_ms: u64,
}

/// A blob and about how large it is, so that the store can tell how much of a pack is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub id: BlobId,
    pub size: u32,
}

impl FlowId {
    pub const MIN: Self = Self(NonZeroU64::MIN);
    pub const MAX: Self = Self(NonZeroU64::MAX);

    /// 0 stands for none.
    pub fn new(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    pub fn number(id: impl Into<Option<Self>>) -> u64 {
        id.into().map_or(0, |id| id.0.get())
    }
}

impl fmt::Display for FlowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        leaseq_proto::FlowId::from(self.0.get()).fmt(f)
    }
}

impl Now {
    /// What the wall clock shows at another time, unless it is set in between.
    pub fn wall_ms_at(self, time: Time) -> u64 {
        (self.wall_ms + time.0).saturating_sub(self.time.0)
    }
}

impl Blob {
    /// The index does not keep the size of a failure or a progress, so all count the same.
    pub(super) fn of_text(id: BlobId) -> Self {
        Self { id, size: 256 }
    }
}

impl Seq {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Time {
    pub const NEVER: Self = Self(u64::MAX);

    /// The time that has passed since `earlier`, which is never negative.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    /// Rounds up, as stored settings do, so that nothing is early and a restart changes nothing.
    fn add(self, duration: Duration) -> Self {
        let millis = duration.subsec_nanos().div_ceil(1_000_000);
        Self(self.0 + duration.as_secs() * 1000 + u64::from(millis))
    }
}

/// A [`Time`] for what there are millions of. Six bytes of milliseconds last 8,900 years.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
#[cbor(transparent)]
pub struct ShortTime(#[cbor(with = "minicbor::bytes")] [u8; 6]);

impl From<Time> for ShortTime {
    fn from(time: Time) -> Self {
        let [short @ .., _, _] = time.0.to_le_bytes();
        Self(short)
    }
}

impl ShortTime {
    pub fn get(self) -> Time {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&self.0);
        Time(u64::from_le_bytes(bytes))
    }
}

/// The key of every hash that clients must not predict: receipts, digests and jitter.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode, CborLen)]
#[cbor(transparent)]
pub struct Secret(#[cbor(with = "foreign")] pub [u8; 16]);

/// Keeps the hashes made for one purpose from standing in for those of another.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Receipt = 1,
    Key = 2,
    Jitter = 3,
    Flow = 4,
}

impl Secret {
    pub(super) fn hash(&self, purpose: Purpose, bytes: &[u8]) -> [u64; 2] {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        hasher.write(bytes);
        hasher.write_u8(purpose as u8);
        hasher.finish128().as_u64().into()
    }

    pub(super) fn key(&self, key: &str) -> Key {
        Key(self.hash(Purpose::Key, key.as_bytes()))
    }

    pub(super) fn group(&self, name: &str) -> Group {
        if name.is_empty() { Group::default() } else { Group(self.key(name).0[0]) }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}
