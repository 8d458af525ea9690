//! `SendMessage` and its batch.

use leaseq_proto::wire;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Context, Result,
    attributes::DELAY_SECONDS,
    batch::{self, Batch, Target},
    fault,
    message::{self, Attributes, DEDUPLICATION_ID, TRACE_HEADER},
    parse,
    profile::{MESSAGE_BYTES, Profile},
};

const WRONG_TYPE: &str = "The request include parameter that is not valid for this queue type.";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct SendEntry {
    message_body: String,
    delay_seconds: Option<i64>,
    message_attributes: Attributes,
    message_system_attributes: Attributes,
    message_group_id: Option<String>,
    message_deduplication_id: Option<String>,
}

fn checked_id(parameter: &str, id: Option<String>) -> Result<Option<String>> {
    let fits =
        |id: &str| (1..=128).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_graphic());
    match id {
        Some(id) if !fits(&id) => {
            let reason = "It can only have 1 to 128 alphanumeric and punctuation characters.";
            Err(fault::bad_value(parameter, id, reason))
        }
        id => Ok(id),
    }
}

impl SendEntry {
    fn bytes(&self) -> u64 {
        (self.message_body.len() + self.message_attributes.bytes()) as u64
    }

    /// The message, and the part of its result that is known before it is sent.
    fn prepare(self, queue: &Profile, trace_header: &str) -> Result<(wire::NewMessage, Value)> {
        if self.bytes() > queue.message_bytes {
            return Err(fault::INVALID.because(format!(
                "One or more parameters are invalid. Reason: Message must be shorter than {} bytes.",
                queue.message_bytes
            )));
        }
        let body = fault::required("MessageBody", Some(self.message_body))?;
        if !message::is_text(&body) {
            return Err(fault::BAD_CONTENTS.because(
                "The body has a character outside #x9, #xA, #xD, #x20 to #xFFFD and #x10000 upwards.",
            ));
        }
        let mut headers = self.message_attributes.to_headers()?;
        // The message's own `AWSTraceHeader` overrides the request's.
        if !trace_header.is_empty() {
            headers.insert(TRACE_HEADER.into(), trace_header.into());
        }
        for (name, attribute) in &self.message_system_attributes.0 {
            if name != "AWSTraceHeader" {
                return Err(fault::bad_value("MessageSystemAttributes", name, "It is unknown."));
            }
            headers.insert(TRACE_HEADER.into(), attribute.text().into());
        }
        let delay = match fault::within("DelaySeconds", self.delay_seconds, DELAY_SECONDS)? {
            Some(delay @ 1..) if queue.is_fifo => {
                return Err(fault::bad_value("DelaySeconds", delay, WRONG_TYPE));
            }
            delay => delay.filter(|_| !queue.is_fifo).unwrap_or(queue.delay_seconds),
        };
        let group = checked_id("MessageGroupId", self.message_group_id)?.unwrap_or_default();
        let mut idempotency_key = String::new();
        let id = checked_id("MessageDeduplicationId", self.message_deduplication_id)?;
        if let Some(id) = id.or_else(|| queue.is_fifo.then(|| hex::encode(Sha256::digest(&body)))) {
            let scope = if queue.deduplicates_by_group { &*group } else { "" };
            idempotency_key = format!("{} {scope} {id}", queue.purged_at_ms);
            headers.insert(DEDUPLICATION_ID.into(), id);
        }
        let result = json!({
            "MD5OfMessageBody": message::md5(&body),
            "MD5OfMessageAttributes": self.message_attributes.md5(),
            "MD5OfMessageSystemAttributes": self.message_system_attributes.md5(),
        });
        let (body, delay_ms) = (body.into(), delay * 1_000);
        let new = wire::NewMessage {
            body,
            headers,
            delay_ms,
            group,
            idempotency_key,
            ..Default::default()
        };
        Ok((new, result))
    }

    /// Checks the parameters that a FIFO queue requires. One entry without them fails its batch.
    fn check_fifo(&self, queue: &Profile) -> Result<()> {
        if self.message_group_id.is_none() {
            return Err(fault::missing("MessageGroupId"));
        }
        if self.message_deduplication_id.is_none() && !queue.deduplicates_by_content {
            return Err(fault::INVALID.because(
                "The queue should either have ContentBasedDeduplication enabled or \
                 MessageDeduplicationId provided explicitly",
            ));
        }
        Ok(())
    }
}

impl Context<'_> {
    pub(super) async fn send_message(&self, json: &[u8]) -> Result<Value> {
        let queue = self.profile(parse::<Target>(json)?.queue_url).await?;
        batch::only(self.send(&queue, vec![parse(json)?]).await?)
    }

    pub(super) async fn send_message_batch(&self, mut batch: Batch<'_>) -> Result<Value> {
        let queue = self.profile(batch.queue_url.take()).await?;
        let (ids, entries) = batch.decode::<SendEntry>("SendMessage")?;
        let bytes: u64 = entries.iter().map(SendEntry::bytes).sum();
        if bytes > MESSAGE_BYTES {
            return Err(fault::LONG_BATCH.because(format!(
                "Batch requests cannot be longer than {MESSAGE_BYTES} bytes. \
                 You have sent {bytes} bytes."
            )));
        }
        Ok(batch::report(ids, self.send(&queue, entries).await?))
    }

    async fn send(&self, queue: &Profile, entries: Vec<SendEntry>) -> Result<Vec<Result<Value>>> {
        entries.iter().filter(|_| queue.is_fifo).try_for_each(|entry| entry.check_fifo(queue))?;
        let mut call = wire::Send { queue: queue.name.clone(), ..Default::default() };
        let prepared = Vec::from_iter(entries.into_iter().map(|entry| {
            let (message, result) = entry.prepare(queue, self.trace_header)?;
            call.messages.push(message);
            Ok(result)
        }));
        let mut sent = self.service.ask(self.caller, call).await?.entries.into_iter();
        let results = prepared.into_iter().map(|result: Result<Value>| {
            let mut result = result?;
            let id = batch::outcome(sent.next().expect("every entry has a result"))?;
            result["MessageId"] = message::message_id(id).into();
            result["SequenceNumber"] = queue.is_fifo.then(|| message::sequence_number(id)).into();
            Ok(result)
        });
        Ok(results.collect())
    }
}
