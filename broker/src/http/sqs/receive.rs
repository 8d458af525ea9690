//! `ReceiveMessage`.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::wire;
use prost::Message as _;
use quick_cache::{Weighter, sync::Cache};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, Result,
    attributes::{VISIBILITY_SECONDS, WAIT_SECONDS, lease_ms},
    fault, handle,
    message::{self, Attribute, Attributes, DEDUPLICATION_ID, TRACE_HEADER},
    profile::{ACCOUNT, Profile},
};
use crate::service::wall_ms;

/// Set, asked for or not, when a native client's body could not be given as it is.
const ENCODING: &str = "leaseq.encoding";
const MOST_FILTERS: usize = 64;
const ATTEMPT_TIME: Duration = Duration::from_mins(5);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    queue_url: Option<String>,
    max_number_of_messages: Option<i64>,
    visibility_timeout: Option<i64>,
    wait_time_seconds: Option<i64>,
    attribute_names: Vec<String>,
    message_system_attribute_names: Vec<String>,
    message_attribute_names: Vec<String>,
    receive_request_attempt_id: Option<String>,
}

/// What recent receives of FIFO queues got, by queue and attempt id, for a client that repeats one.
pub struct Attempts(Cache<(String, String), Arc<Attempt>, AttemptBytes>);

struct Attempt {
    messages: Vec<wire::Message>,
    at: Instant,
    at_ms: u64,
}

#[derive(Clone)]
struct AttemptBytes;

impl<K> Weighter<K, Arc<Attempt>> for AttemptBytes {
    fn weight(&self, _: &K, attempt: &Arc<Attempt>) -> u64 {
        attempt.messages.iter().map(|message| 1_024 + message.encoded_len() as u64).sum()
    }
}

impl Attempts {
    pub fn new(bytes: usize) -> Self {
        Self(Cache::with_weighter(1_000, bytes as u64, AttemptBytes))
    }
}

/// `All`, `*` and `.*` match everything, and `Hel.*` matches `Hello`.
fn matches(filter: &str, name: &str) -> bool {
    let prefix = filter.strip_suffix(".*").or(filter.strip_suffix('*'));
    filter == "All" || filter == name || prefix.is_some_and(|prefix| name.starts_with(prefix))
}

impl Request {
    /// Bounds the lists and the attempt id, which stay in memory for as long as a poll waits.
    fn check_size(&self) -> Result<()> {
        let lists = [
            &self.attribute_names,
            &self.message_system_attribute_names,
            &self.message_attribute_names,
        ];
        let fits = |list: &&Vec<String>| {
            list.len() <= MOST_FILTERS && list.iter().all(|it| it.len() <= 256)
        };
        if lists.iter().all(fits)
            && self.receive_request_attempt_id.iter().all(|id| id.len() <= 128)
        {
            return Ok(());
        }
        Err(fault::INVALID
            .because("An attribute name, a list of them or the attempt id is too long."))
    }
}

impl Context<'_> {
    pub(super) async fn receive_message(&self, mut request: Request) -> Result<Value> {
        request.check_size()?;
        let queue = self.profile(request.queue_url.take()).await?;
        let most = fault::within("MaxNumberOfMessages", request.max_number_of_messages, 1..=10)?;
        let wait = fault::within("WaitTimeSeconds", request.wait_time_seconds, WAIT_SECONDS)?;
        let lease =
            fault::within("VisibilityTimeout", request.visibility_timeout, VISIBILITY_SECONDS)?;
        let call = wire::Receive {
            results: Vec::new(),
            queue: queue.name.clone(),
            max_messages: most.unwrap_or(1) as u32,
            wait_ms: wait.unwrap_or(queue.wait_seconds) * 1_000,
            visibility_timeout_ms: lease.map(lease_ms),
            in_runs: queue.is_fifo,
            ack: Vec::new(),
        };

        let id = request.receive_request_attempt_id.take().filter(|_| queue.is_fifo);
        let (key, attempts) = (id.map(|id| (queue.name.clone(), id)), &self.sqs.attempts.0);
        let attempt = match key.as_ref().and_then(|key| attempts.get(key)) {
            Some(earlier) if Box::pin(self.renew_leases(&call, &earlier)).await? => earlier,
            _ => {
                let messages = self.service.ask(self.caller, call).await?.messages;
                Arc::new(Attempt { messages, at: Instant::now(), at_ms: wall_ms() })
            }
        };
        if let Some(key) = key.filter(|_| !attempt.messages.is_empty()) {
            attempts.insert(key, attempt.clone());
        }
        let show = |message| self.message_json(&queue, &request, message, attempt.at_ms);
        Ok(Value::from_iter([("Messages", Value::from_iter(attempt.messages.iter().map(show)))]))
    }

    /// Starts an earlier attempt's leases afresh, and says whether they all still held.
    async fn renew_leases(&self, call: &wire::Receive, earlier: &Attempt) -> Result<bool> {
        if earlier.at.elapsed() > ATTEMPT_TIME {
            return Ok(false);
        }
        let receipts = earlier.messages.iter().map(|message| message.receipt.clone()).collect();
        let by_ms = call.visibility_timeout_ms.unwrap_or(earlier.messages[0].lease_ms);
        let extend = wire::Extend { queue: call.queue.clone(), receipts, by_ms, progress: None };
        let results = self.service.ask(self.caller, extend).await?.entries;
        Ok(results.iter().all(|result| result.error.is_none()))
    }

    fn message_json(
        &self,
        queue: &Profile,
        asked: &Request,
        message: &wire::Message,
        at_ms: u64,
    ) -> Value {
        let mut attributes = Attributes::default();
        if !asked.message_attribute_names.is_empty() {
            let filters = || asked.message_attribute_names.iter();
            attributes = Attributes::from_headers(&message.headers);
            attributes.0.retain(|name, _| filters().any(|filter| matches(filter, name)));
        }
        let text = str::from_utf8(&message.body).ok().filter(|text| message::is_text(text));
        let body = text.map(String::from).unwrap_or_else(|| {
            attributes.0.insert(ENCODING.into(), Attribute::new("String", "base64".into()));
            BASE64_STANDARD.encode(&message.body)
        });
        let mut system = BTreeMap::new();
        let names = || asked.attribute_names.iter().chain(&asked.message_system_attribute_names);
        if names().next().is_some() {
            system.extend(self.system_attributes(queue, message));
            system.retain(|name, _| names().any(|asked| asked == name || asked == "All"));
        }
        json!({
            "MessageId": message::message_id(message.id),
            "ReceiptHandle": handle::encode(&queue.name, message, at_ms, self.service.format()),
            "MD5OfBody": message::md5(&body),
            "Body": body,
            "Attributes": system,
            "MD5OfMessageAttributes": attributes.md5(),
            "MessageAttributes": attributes,
        })
    }

    fn system_attributes(
        &self,
        queue: &Profile,
        message: &wire::Message,
    ) -> [(&'static str, Option<String>); 9] {
        let count = u64::from(message.receive_count) + u64::from(message.earlier_receive_count);
        let source = Some(&message.source_queue).filter(|source| !source.is_empty());
        [
            ("SenderId", Some(ACCOUNT.into())),
            ("SentTimestamp", Some(message.sent_at_ms.to_string())),
            ("ApproximateFirstReceiveTimestamp", Some(message.first_received_at_ms.to_string())),
            ("ApproximateReceiveCount", Some(count.to_string())),
            ("MessageGroupId", Some(message.group.clone()).filter(|group| !group.is_empty())),
            ("MessageDeduplicationId", message.headers.get(DEDUPLICATION_ID).cloned()),
            ("SequenceNumber", queue.is_fifo.then(|| message::sequence_number(message.id))),
            ("AWSTraceHeader", message.headers.get(TRACE_HEADER).cloned()),
            ("DeadLetterQueueSourceArn", source.map(|source| self.endpoint.arn(source))),
        ]
    }
}
