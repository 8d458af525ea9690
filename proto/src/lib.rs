//! What a leaseq client and the broker agree on: wire messages, framing, errors, settings and
//! limits. Applications should use `leaseq-client`: of the Rust items here, only those that it
//! re-exports and documents are a stable interface.

#[cfg(feature = "time-zones")]
mod cron;
mod duration;
mod error;
mod forecast;
pub mod frame;
mod id;
pub mod limits;
mod settings;
#[cfg(feature = "time-zones")]
mod time;
mod version;

use std::time::Duration;

#[cfg(feature = "time-zones")]
pub use cron::Cron;
pub use duration::parse_duration;
pub use error::{Error, ErrorCode, Result};
pub use forecast::{Diagnosis, Estimate, Forecast};
pub use id::{FlowId, MessageId};
pub use settings::{BreakerScope, OnExpiry, Overflow, Rate, Setting, SettingInfo, Settings};
#[cfg(feature = "time-zones")]
pub use time::{parse_time, show_time};
pub use version::VERSION;

/// The messages generated from the `.proto` files.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/leaseq.v1.rs"));

    pub use broker_frame::Reply;
    pub use client_frame::Call;

    /// Leaves out the token.
    impl std::fmt::Debug for Hello {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.debug_struct("Hello")
                .field("version", &self.version)
                .field("name", &self.name)
                .field("heartbeat_ms", &self.heartbeat_ms)
                .finish_non_exhaustive()
        }
    }
}

/// The TCP port that brokers and clients use unless told otherwise.
pub const DEFAULT_PORT: u16 = 7411;

/// A peer that is silent for this many heartbeat intervals is taken for gone.
pub const MISSED_HEARTBEATS: u32 = 3;

/// A duration as the wire carries it: milliseconds, rounded up. The largest value is kept free,
/// since it stands for "none".
pub fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).min(u128::from(u64::MAX - 1)) as u64
}
