//! Groups as tenants, and the breaker, from the command line and the client.

mod bad_input;
mod breaker;
mod limits;
mod listing;
mod outages;
mod pausing;

use std::time::Duration;

use leaseq_client::{
    BreakerScope, BreakerState, Client, ErrorCode, GroupLimit, GroupsOptions, Nack, NewMessage,
    Rate, Setting,
};
use serde_json::{Value, json};

use crate::{
    cli::{assert_has, column, row},
    harness::*,
    temporary::with_jobs,
};

const MINUTE: Duration = Duration::from_secs(60);
const LONG_LEASES: Setting = Setting::VisibilityTimeout(HOUR.saturating_mul(12));
/// No retry and no probe comes within a test, unless it moves the clock.
const SLOW_RETRIES: [Setting; 2] = [Setting::Backoff(HOUR), Setting::MaxBackoff(HOUR)];

fn per_hour(count: u64) -> Option<Rate> {
    Some(Rate { count, per: HOUR })
}

/// Sends so many messages of each group to `jobs`.
pub async fn fill(client: &Client, groups: &[(&str, usize)]) {
    for &(group, count) in groups {
        client.fill("jobs", vec![NewMessage::new("job").group(group); count]).await;
    }
}

/// Leases what `jobs` delivers now, and gives the group of each, sorted.
pub async fn delivered(client: &Client) -> Vec<String> {
    let deliveries = client.lease_ready("jobs").await.into_iter();
    let mut groups = Vec::from_iter(deliveries.map(|it| it.message.group.unwrap_or_default()));
    groups.sort();
    groups
}

/// Fails one message of `jobs` after another, until a breaker opens.
pub async fn open_breaker(client: &Client) {
    let is_open = async || {
        let queue = client.queue("jobs").await.unwrap();
        queue.stats.groups_breaker_open > 0
            || queue.breaker.is_some_and(|it| it.state == BreakerState::Open)
    };
    while !is_open().await {
        let receipt = client.lease("jobs").await.receipt;
        client.nack("jobs", &receipt, Nack::new("http 502")).await.unwrap();
    }
}

async fn object(broker: &Broker, command: &str) -> Value {
    broker.cli(&format!("{command} --json")).await.object()
}

/// The names that `stats jobs --groups` lists with these flags.
async fn listed(broker: &Broker, flags: &str) -> Vec<String> {
    let groups = broker.cli(&format!("stats jobs --groups --json {flags}")).await.objects();
    column(&groups, "group").into_iter().map(Into::into).collect()
}
