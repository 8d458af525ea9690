//! Protocol versions.
//!
//! A broker ignores the fields that it does not know, and a call without one of its fields may do
//! something quite different. So a call that uses a field is made only on a connection whose
//! version has that field.

use crate::wire::{self, Call};

/// The newest protocol version.
pub const VERSION: u32 = 2;

impl Call {
    /// The lowest protocol version in which this call means what it says.
    pub fn version(&self) -> u32 {
        match self {
            Self::CreateQueue(wire::CreateQueue { settings: Some(settings), .. })
            | Self::UpdateQueue(wire::UpdateQueue { settings: Some(settings), .. }) => {
                let present = wire::QueueSettings::clone(settings).present().flatten();
                present.map(|setting| setting.version()).max().unwrap_or(1)
            }
            _ => 1,
        }
    }
}
