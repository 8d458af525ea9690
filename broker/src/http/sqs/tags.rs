//! A queue's tags, which are labels with a prefix.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Result, attributes::Changes, fault};
use crate::service::{Configuring, QueueInfo, Relabelling};

pub type Tags = BTreeMap<String, String>;

const PREFIX: &str = "sqs:tag:";
const MOST_TAGS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    queue_url: Option<String>,
    tags: Tags,
    tag_keys: Vec<String>,
}

fn bad_keys() -> fault::Fault {
    fault::INVALID.because("Tag keys must be between 1 and 128 characters in length.")
}

fn tags_of(queue: &QueueInfo) -> Tags {
    let tag =
        |(key, value): (&String, &String)| Some((key.strip_prefix(PREFIX)?.into(), value.clone()));
    queue.labels.iter().filter_map(tag).collect()
}

pub fn adding(queue: &str, old: Tags, new: Tags) -> Result<Relabelling> {
    if new.len() + old.keys().filter(|key| !new.contains_key(*key)).count() > MOST_TAGS {
        return Err(fault::INVALID.because(format!("Too many tags added for queue {queue}.")));
    }
    let label = |(key, value): (String, String)| match (key.chars().count(), value.chars().count())
    {
        (1..=128, 0..=256) => Ok((format!("{PREFIX}{key}"), Some(value))),
        (1..=128, _) => Err(fault::INVALID.because("A tag's value may have 256 characters.")),
        _ => Err(bad_keys()),
    };
    new.into_iter().map(label).collect()
}

impl Context<'_> {
    pub(super) async fn tag_queue(&self, request: Request) -> Result<Value> {
        let queue = self.queue(request.queue_url).await?;
        if request.tags.is_empty() {
            return Err(fault::missing("Tags"));
        }
        self.relabel(&queue, adding(&queue.name, tags_of(&queue), request.tags)?).await
    }

    pub(super) async fn untag_queue(&self, request: Request) -> Result<Value> {
        let queue = self.queue(request.queue_url).await?;
        if request.tag_keys.is_empty() {
            return Err(bad_keys());
        }
        let labels = request.tag_keys.iter().map(|key| (format!("{PREFIX}{key}"), None));
        self.relabel(&queue, labels.collect()).await
    }

    pub(super) async fn list_queue_tags(&self, request: Request) -> Result<Value> {
        Ok(json!({ "Tags": tags_of(&self.queue(request.queue_url).await?) }))
    }

    async fn relabel(&self, queue: &QueueInfo, labels: Relabelling) -> Result<Value> {
        let changes = Changes { labels, ..Changes::default() };
        self.change(&queue.name, Configuring::Update, changes).await
    }
}
