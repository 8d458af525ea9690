//! The memory that replies may take before they are written. It is reserved before a body is read.

use tokio::sync::OwnedSemaphorePermit;

use super::{Caller, Service};

pub const ALL_BYTES: usize = 256 << 20;
/// One caller's share, so that one that never reads holds up nobody else.
pub const CALLER_BYTES: usize = 16 << 20;
/// A reply this small is bounded well enough by its connection's buffer.
const FREE_BYTES: usize = 16 << 10;

/// Memory that is given back when this is dropped.
pub type Permits = Vec<OwnedSemaphorePermit>;

impl Service {
    pub(super) async fn reserve_reply(&self, caller: &Caller, bytes: usize) -> Permits {
        let mut permits = Permits::new();
        if bytes > FREE_BYTES {
            for (budget, size) in [(&caller.replies, CALLER_BYTES), (&self.replies, ALL_BYTES)] {
                permits.extend(budget.clone().acquire_many_owned(bytes.min(size) as u32).await);
            }
        }
        permits
    }
}
