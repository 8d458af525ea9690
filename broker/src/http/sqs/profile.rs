//! How SQS names a queue, and what every action needs to know of one.
//!
//! What a queue's settings cannot say is kept in its labels. A profile is cached for a second, so
//! that a send is one commit and no more; AWS takes up to a minute to apply a change.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::HeaderMap;
use leaseq_proto::limits;
use quick_cache::sync::Cache;

use super::{Context, Result, envelope::text, fault};
use crate::{access::Channel, service::QueueInfo};

/// There are no accounts. This is the one in AWS's examples.
pub const ACCOUNT: &str = "123456789012";
pub const MESSAGE_BYTES: u64 = 1 << 20;
pub const PURGED_AT: &str = "purged_at_ms";
const CACHE_TIME: Duration = Duration::from_secs(1);

/// The origin and the region that the client called. Queue URLs and ARNs repeat them, since some
/// clients send their next request to the URL that they were given.
pub struct Endpoint {
    origin: String,
    region: String,
}

impl Endpoint {
    pub fn new(headers: &HeaderMap, channel: Channel, region: String) -> Self {
        let is_secure = channel != Channel::Plain || text(headers, "x-forwarded-proto") == "https";
        let scheme = if is_secure { "https" } else { "http" };
        Self { origin: format!("{scheme}://{}", text(headers, "host")), region }
    }

    pub fn url(&self, queue: &str) -> String {
        format!("{}/{ACCOUNT}/{queue}", self.origin)
    }

    pub fn arn(&self, queue: &str) -> String {
        format!("arn:aws:sqs:{}:{ACCOUNT}:{queue}", self.region)
    }
}

/// Only the last part of a URL counts, and a bare name will do.
pub fn name_in_url(url: Option<String>) -> Result<String> {
    let url = fault::required("QueueUrl", url)?;
    let name = url.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    limits::check_queue_name(name).map(|()| name.into()).map_err(|_| fault::no_queue())
}

pub fn name_in_arn(arn: &str) -> Option<&str> {
    let ["arn", _, "sqs", _, _, name] = Vec::from_iter(arn.splitn(6, ':'))[..] else { return None };
    limits::check_queue_name(name).ok().and(Some(name))
}

pub fn label<'a>(queue: &'a QueueInfo, name: &str) -> Option<&'a str> {
    queue.labels.get(&label_key(name)).map(String::as_str)
}

pub fn label_key(name: &str) -> String {
    format!("sqs:{name}")
}

pub fn is_fifo(queue: &QueueInfo) -> bool {
    queue.settings.ordered && queue.name.ends_with(".fifo")
}

/// The attributes of a queue that the actions on messages need.
pub struct Profile {
    pub name: String,
    pub is_fifo: bool,
    pub deduplicates_by_content: bool,
    pub deduplicates_by_group: bool,
    pub delay_seconds: u64,
    pub wait_seconds: u64,
    pub message_bytes: u64,
    /// Part of each deduplication key, since a purge makes SQS forget them.
    pub purged_at_ms: u64,
    read_at: Instant,
}

pub struct Profiles(Cache<String, Arc<Profile>>);

impl Default for Profiles {
    fn default() -> Self {
        Self(Cache::new(10_000))
    }
}

impl Profiles {
    pub fn forget(&self, queue: &str) {
        self.0.remove(queue);
    }
}

impl Context<'_> {
    pub(super) async fn profile(&self, url: Option<String>) -> Result<Arc<Profile>> {
        let (name, cache) = (name_in_url(url)?, &self.sqs.profiles.0);
        self.service.check_any_right(self.caller, &name)?;
        if let Some(known) = cache.get(&name).filter(|known| known.read_at.elapsed() < CACHE_TIME) {
            return Ok(known);
        }
        let queue = Box::pin(self.service.queue_with_any_right(self.caller, &name)).await?;
        let number = |name| label(&queue, name).and_then(|text| text.parse().ok());
        let profile = Arc::new(Profile {
            name: name.clone(),
            is_fifo: is_fifo(&queue),
            deduplicates_by_content: label(&queue, "ContentBasedDeduplication") == Some("true"),
            deduplicates_by_group: label(&queue, "DeduplicationScope") == Some("messageGroup"),
            delay_seconds: number("DelaySeconds").unwrap_or(0),
            wait_seconds: number("ReceiveMessageWaitTimeSeconds").unwrap_or(0),
            message_bytes: number("MaximumMessageSize").unwrap_or(MESSAGE_BYTES),
            purged_at_ms: number(PURGED_AT).unwrap_or(0),
            read_at: Instant::now(),
        });
        cache.insert(name, profile.clone());
        Ok(profile)
    }
}
