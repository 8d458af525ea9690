//! What a message that the broker sent by itself says of why it was sent.

use std::{collections::BTreeMap, time::SystemTime};

use leaseq_client::FlowId;

use super::Tag;

/// The load gives a schedule's message its name in this header,
pub const SCHEDULE_HEADER: &str = "schedule";
/// and a closing message the tag of its fan-out in this one.
pub const FAN_OUT_HEADER: &str = "fan-out";

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Schedule { name: String, time: SystemTime },
    Flow(Closing),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Closing {
    pub fan_out: Tag,
    pub flow: FlowId,
    pub succeeded: u64,
    pub failed: u64,
    pub is_incomplete: bool,
    pub is_cancelled: bool,
}

impl Origin {
    /// `None` also if a header is missing or unreadable, so that the message counts as invented.
    pub fn of(headers: &BTreeMap<String, String>) -> Option<Self> {
        if let Some(name) = headers.get(SCHEDULE_HEADER) {
            let time = humantime::parse_rfc3339(headers.get("leaseq-scheduled-for")?).ok()?;
            return Some(Self::Schedule { name: name.clone(), time });
        }
        let number = |name| headers.get(name)?.parse().ok();
        Some(Self::Flow(Closing {
            fan_out: number(FAN_OUT_HEADER)?,
            flow: headers.get("leaseq-flow")?.parse().ok()?,
            succeeded: number("leaseq-flow-succeeded")?,
            failed: number("leaseq-flow-failed")?,
            is_incomplete: headers.contains_key("leaseq-flow-incomplete"),
            is_cancelled: headers.contains_key("leaseq-flow-cancelled"),
        }))
    }
}
