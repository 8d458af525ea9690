//! A queue's attributes, to and from its settings and labels.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use leaseq_proto::{OnExpiry, Setting};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, Fault, Result, fault,
    profile::{self, Endpoint, MESSAGE_BYTES, label, label_key},
};
use crate::service::{QueueInfo, Relabelling};

pub type Attributes = BTreeMap<String, String>;

pub const VISIBILITY_SECONDS: RangeInclusive<u64> = 0..=43_200;
pub const DELAY_SECONDS: RangeInclusive<u64> = 0..=900;
pub const WAIT_SECONDS: RangeInclusive<u64> = 0..=20;
const RETENTION_SECONDS: RangeInclusive<u64> = 60..=1_209_600;
const BOOLEAN: [&str; 2] = ["true", "false"];

/// The attributes that are stored as the queue's labels, and their defaults.
const LABELLED: [(&str, &str); 6] = [
    ("DelaySeconds", "0"),
    ("MaximumMessageSize", "1048576"),
    ("ReceiveMessageWaitTimeSeconds", "0"),
    ("CreatedTimestamp", "0"),
    ("LastModifiedTimestamp", "0"),
    ("SqsManagedSseEnabled", "false"),
];
const LABELLED_FOR_FIFO: [(&str, &str); 4] = [
    ("FifoQueue", "true"),
    ("ContentBasedDeduplication", "false"),
    ("DeduplicationScope", "queue"),
    ("FifoThroughputLimit", "perQueue"),
];
/// The attributes that a client may ask for although a queue may not have them.
const OPTIONAL: [&str; 5] = [
    "Policy",
    "RedrivePolicy",
    "RedriveAllowPolicy",
    "KmsMasterKeyId",
    "KmsDataKeyReusePeriodSeconds",
];

/// SQS may hide a message for no time at all, and the shortest lease is a millisecond.
pub fn lease_ms(seconds: u64) -> u64 {
    (seconds * 1_000).max(1)
}

pub fn is_known(name: &str) -> bool {
    OPTIONAL.contains(&name) || LABELLED_FOR_FIFO.iter().any(|(known, _)| *known == name)
}

pub fn unknown(name: &str) -> Fault {
    fault::BAD_ATTRIBUTE_NAME.because(format!("Unknown Attribute {name}."))
}

fn invalid(name: &str) -> Fault {
    fault::BAD_ATTRIBUTE_VALUE.because(format!("Invalid value for the parameter {name}."))
}

/// The word that an attribute's text is, in any letter case.
fn one_of(words: [&'static str; 2], name: &str, text: &str) -> Result<&'static str> {
    words.into_iter().find(|word| word.eq_ignore_ascii_case(text)).ok_or_else(|| invalid(name))
}

pub fn ask_for_fifo(attributes: &Attributes) -> Result<bool> {
    let text = attributes.get("FifoQueue").map_or("false", String::as_str);
    Ok(one_of(BOOLEAN, "FifoQueue", text)? == "true")
}

pub fn describe(queue: &QueueInfo, endpoint: &Endpoint) -> Attributes {
    let (settings, [ready, leased, delayed, _]) = (&queue.settings, queue.depth);
    let retention = settings.ttl.map_or(*RETENTION_SECONDS.end(), |ttl| ttl.as_secs());
    let numbers = [
        ("ApproximateNumberOfMessages", ready),
        ("ApproximateNumberOfMessagesNotVisible", leased),
        ("ApproximateNumberOfMessagesDelayed", delayed),
        ("VisibilityTimeout", settings.visibility_timeout.as_secs()),
        ("MessageRetentionPeriod", retention),
    ];
    let mut all = Vec::from_iter(numbers.map(|(name, number)| (name, number.to_string())));
    let labelled =
        LABELLED.iter().chain(LABELLED_FOR_FIFO.iter().filter(|_| profile::is_fifo(queue)));
    all.extend(
        labelled.map(|&(name, default)| (name, label(queue, name).unwrap_or(default).into())),
    );
    all.push(("QueueArn", endpoint.arn(&queue.name)));
    all.extend(label(queue, "RedriveAllowPolicy").map(|it| ("RedriveAllowPolicy", it.into())));
    if let (Some(dlq), Some(count)) = (&settings.dead_letter_queue, settings.max_receive_count) {
        let policy = json!({ "deadLetterTargetArn": endpoint.arn(dlq), "maxReceiveCount": count });
        all.push(("RedrivePolicy", policy.to_string()));
    }
    all.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

#[derive(Default)]
pub struct Changes {
    pub settings: Vec<Setting>,
    pub labels: Relabelling,
}

impl Changes {
    /// What a queue made through SQS starts from.
    pub fn for_new_queue(is_fifo: bool) -> Self {
        let settings = vec![
            Setting::DeadLetterQueue(None),
            Setting::MaxReceiveCount(None),
            Setting::MaxMessages(None),
            Setting::MaxBytes(None),
            Setting::Ttl(Some(Duration::from_hours(4 * 24))),
            Setting::OnExpiry(OnExpiry::Drop),
            Setting::Ordered(is_fifo),
        ];
        Self { settings, labels: Relabelling::new() }
    }

    pub fn set_label(&mut self, name: &str, value: impl ToString) {
        self.labels.insert(label_key(name), Some(value.to_string()));
    }

    /// Whether applying these changes would leave the queue as it is.
    pub fn are_in_effect(&self, queue: &QueueInfo, endpoint: &Endpoint) -> bool {
        let described = describe(queue, endpoint);
        let has = |key: &str| described.get(key.strip_prefix(&label_key(""))?);
        queue.settings.clone().with(self.settings.clone()) == queue.settings
            && self.labels.iter().all(|(key, value)| has(key) == value.as_ref())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RedrivePolicy {
    dead_letter_target_arn: String,
    /// A number, or a string that holds one.
    max_receive_count: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RedriveAllowPolicy {
    redrive_permission: Permission,
    #[serde(default)]
    source_queue_arns: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Permission {
    AllowAll,
    DenyAll,
    ByQueue,
}

impl RedriveAllowPolicy {
    fn parse(text: &str) -> Option<Self> {
        let policy: Self = serde_json::from_str(text).ok()?;
        let sources = if policy.redrive_permission == Permission::ByQueue { 1..=10 } else { 0..=0 };
        sources.contains(&policy.source_queue_arns.len()).then_some(policy)
    }

    fn allows(&self, source: &str) -> bool {
        self.redrive_permission == Permission::AllowAll
            || self.source_queue_arns.iter().any(|arn| profile::name_in_arn(arn) == Some(source))
    }
}

impl Context<'_> {
    /// What these attributes would change in the queue of this name.
    pub(super) async fn read_attributes(
        &self,
        (queue, is_fifo): (&str, bool),
        attributes: &Attributes,
    ) -> Result<Changes> {
        let mut changes = Changes::default();
        for (name, text) in attributes {
            let number = |range: RangeInclusive<u64>| {
                text.parse().ok().filter(|it| range.contains(it)).ok_or_else(|| invalid(name))
            };
            let word = |words| one_of(words, name, text);
            match name.as_str() {
                "VisibilityTimeout" => {
                    let lease = Duration::from_millis(lease_ms(number(VISIBILITY_SECONDS)?));
                    changes.settings.push(Setting::VisibilityTimeout(lease));
                }
                "MessageRetentionPeriod" => {
                    let ttl = Some(Duration::from_secs(number(RETENTION_SECONDS)?));
                    changes.settings.extend([Setting::Ttl(ttl), Setting::OnExpiry(OnExpiry::Drop)]);
                }
                "DelaySeconds" => changes.set_label(name, number(DELAY_SECONDS)?),
                "MaximumMessageSize" => changes.set_label(name, number(1_024..=MESSAGE_BYTES)?),
                "ReceiveMessageWaitTimeSeconds" => changes.set_label(name, number(WAIT_SECONDS)?),
                "RedrivePolicy" => {
                    changes.settings.extend(self.read_redrive_policy((queue, is_fifo), text).await?)
                }
                "RedriveAllowPolicy" if text.is_empty() => {
                    changes.labels.insert(label_key(name), None);
                }
                "RedriveAllowPolicy" => {
                    RedriveAllowPolicy::parse(text).ok_or_else(|| invalid(name))?;
                    changes.set_label(name, text);
                }
                "FifoQueue" if ask_for_fifo(attributes)? == is_fifo => {}
                "FifoQueue" => return Err(invalid(name)),
                "ContentBasedDeduplication" if is_fifo => {
                    changes.set_label(name, word(BOOLEAN)?);
                }
                "DeduplicationScope" if is_fifo => {
                    changes.set_label(name, word(["queue", "messageGroup"])?);
                }
                "FifoThroughputLimit" if is_fifo => {
                    changes.set_label(name, word(["perQueue", "perMessageGroupId"])?);
                }
                "Policy" | "KmsMasterKeyId" if text.is_empty() => {}
                // It is on by default at AWS, so copied settings have it. It still reads `false`.
                "SqsManagedSseEnabled" => _ = word(BOOLEAN)?,
                // It means nothing without a key, and tools set it by default.
                "KmsDataKeyReusePeriodSeconds" => _ = number(60..=86_400)?,
                "Policy" => return Err(fault::no_policies()),
                "KmsMasterKeyId" => {
                    let message = "leaseq does not encrypt messages; use an encrypted volume.";
                    return Err(fault::UNSUPPORTED.because(format!("{name}: {message}")));
                }
                _ => return Err(unknown(name)),
            }
        }
        Ok(changes)
    }

    async fn read_redrive_policy(
        &self,
        (queue, is_fifo): (&str, bool),
        text: &str,
    ) -> Result<[Setting; 2]> {
        if text.is_empty() {
            return Ok([Setting::DeadLetterQueue(None), Setting::MaxReceiveCount(None)]);
        }
        let refuse = |reason: &str| fault::bad_value("RedrivePolicy", text, reason);
        let policy: RedrivePolicy =
            serde_json::from_str(text).map_err(|it| refuse(&it.to_string()))?;
        let count = policy.max_receive_count.map_or(Some(10), |count| {
            count
                .as_u64()
                .or_else(|| count.as_str()?.parse().ok())
                .filter(|it| (1..=1_000).contains(it))
        });
        let count = count.ok_or_else(|| refuse("maxReceiveCount must be from 1 to 1000."))?;
        let dlq = self.queue_at(&policy.dead_letter_target_arn).await?;
        let dlq = dlq.ok_or_else(|| refuse("Dead letter target does not exist."))?;
        if profile::is_fifo(&dlq) != is_fifo {
            return Err(refuse("Dead-letter queue must be same type of queue as the source."));
        }
        let allowed = label(&dlq, "RedriveAllowPolicy").and_then(RedriveAllowPolicy::parse);
        if allowed.is_some_and(|allowed| !allowed.allows(queue)) {
            return Err(refuse("The target's RedriveAllowPolicy does not allow this queue."));
        }
        let dlq = Some(dlq.name.to_string());
        Ok([Setting::DeadLetterQueue(dlq), Setting::MaxReceiveCount(Some(count))])
    }
}
