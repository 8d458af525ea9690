//! How long will work wait? A forecast answers from a queue's recent past, and a plan from a
//! scenario that is run through the real queue rules.
//!
//! Nothing here reads a clock, a disk, a socket or a random number.

mod forecast;
pub mod json;
mod simulation;
pub mod words;

pub use forecast::{History, forecast};
pub use simulation::{Arrivals, Plan, Scenario, parse_share, plan};

/// Goes with every plan that people see.
pub const CAVEAT: &str = "This is a model: arrivals are evenly spaced and jobs equally long. Real \
                          ones vary, so leave some room.";

/// A queue's figures at one moment, for a chart.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Point {
    /// From the start of a plan, or, as a negative number, from now.
    pub seconds: f64,
    pub ready: u64,
    pub oldest_age_seconds: f64,
}

/// The time that so many messages take at so many a second.
fn time_for(messages: f64, rate: f64) -> leaseq_proto::Estimate {
    let time = std::time::Duration::try_from_secs_f64(messages / rate);
    time.map_or(leaseq_proto::Estimate::Never, leaseq_proto::Estimate::About)
}

fn per_second(rate: leaseq_proto::Rate) -> f64 {
    rate.count as f64 / rate.per.as_secs_f64()
}
