//! The actions on whole queues.

use std::sync::Arc;

use leaseq_proto::{ErrorCode, wire};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, Result,
    attributes::{self, Attributes, Changes},
    batch::is_plain_name,
    fault,
    profile::{self, PURGED_AT, name_in_url},
    tags::{self, Tags},
};
use crate::service::{Configuring, QueueInfo, wall_ms};

const PAGE: u64 = 1_000;
const PURGE_GAP_MS: u64 = 60_000;

/// The members of all these actions. Each uses a few.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    queue_url: Option<String>,
    queue_name: Option<String>,
    queue_name_prefix: Option<String>,
    attributes: Attributes,
    attribute_names: Vec<String>,
    #[serde(rename = "tags")]
    tags: Tags,
    max_results: Option<i64>,
    next_token: Option<String>,
}

impl Context<'_> {
    pub(super) async fn create_queue(&self, request: Request) -> Result<Value> {
        let name = request.queue_name.unwrap_or_default();
        let is_fifo = attributes::ask_for_fifo(&request.attributes)?;
        let stem = if is_fifo { name.strip_suffix(".fifo") } else { Some(&*name) };
        if name.len() > 80 || !stem.is_some_and(is_plain_name) {
            return Err(fault::INVALID.because(if is_fifo {
                "The name of a FIFO queue can only include alphanumeric characters, hyphens, or \
                 underscores, must end with .fifo suffix and be 1 to 80 in length."
            } else {
                "Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length"
            }));
        }
        let asked = self.read_attributes((&name, is_fifo), &request.attributes).await?;
        match self.find_queue(&name).await? {
            Some(queue) if asked.are_in_effect(&queue, &self.endpoint) => {}
            Some(_) => {
                let message = "A queue already exists with the same name and different attributes.";
                return Err(fault::QUEUE_EXISTS.because(message));
            }
            None => {
                let mut changes = Changes::for_new_queue(is_fifo);
                changes.settings.extend(asked.settings);
                changes.labels = asked.labels;
                changes.labels.extend(tags::adding(&name, Tags::new(), request.tags)?);
                changes.set_label("CreatedTimestamp", wall_ms() / 1_000);
                changes.set_label("LastModifiedTimestamp", wall_ms() / 1_000);
                self.change(&name, Configuring::Create, changes).await?;
            }
        }
        Ok(json!({ "QueueUrl": self.endpoint.url(&name) }))
    }

    pub(super) async fn get_queue_url(&self, request: Request) -> Result<Value> {
        let name = fault::required("QueueName", request.queue_name)?;
        Ok(json!({ "QueueUrl": self.endpoint.url(&self.profile(Some(name)).await?.name) }))
    }

    pub(super) async fn list_queues(&self, request: Request) -> Result<Value> {
        let mut names = self.service.names_with_any_right(self.caller).await?;
        names.retain(|name| name.starts_with(request.queue_name_prefix.as_deref().unwrap_or("")));
        self.page("QueueUrls", &names, request)
    }

    pub(super) async fn list_sources(&self, mut request: Request) -> Result<Value> {
        let dlq = Some(self.profile(request.queue_url.take()).await?.name.clone());
        let queues = self.service.queues(self.caller).await?.into_iter();
        let sources = queues.filter(|queue| queue.settings.dead_letter_queue == dlq);
        self.page("queueUrls", &Vec::from_iter(sources.map(|queue| queue.name)), request)
    }

    pub(super) async fn delete_queue(&self, request: Request) -> Result<Value> {
        let name = name_in_url(request.queue_url)?;
        self.service.ask(self.caller, wire::DeleteQueue { name: name.clone() }).await?;
        self.sqs.profiles.forget(&name);
        Ok(json!({}))
    }

    pub(super) async fn purge_queue(&self, request: Request) -> Result<Value> {
        let (profile, now) = (self.profile(request.queue_url).await?, wall_ms());
        let queue = profile.name.clone();
        if now.abs_diff(profile.purged_at_ms) < PURGE_GAP_MS {
            return Err(fault::PURGING.because(format!(
                "Only one PurgeQueue operation on {queue} is allowed every 60 seconds."
            )));
        }
        self.service.ask(self.caller, wire::Purge { queue, ..Default::default() }).await?;
        let mut changes = Changes::default();
        changes.set_label(PURGED_AT, now);
        self.change(&profile.name, Configuring::Update, changes).await
    }

    pub(super) async fn get_queue_attributes(&self, request: Request) -> Result<Value> {
        let queue = self.queue(request.queue_url).await?;
        let (mut all, names) =
            (attributes::describe(&queue, &self.endpoint), request.attribute_names);
        let is_known =
            |name: &str| name == "All" || all.contains_key(name) || attributes::is_known(name);
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            return Err(attributes::unknown(name));
        }
        all.retain(|name, _| names.iter().any(|asked| asked == name || asked == "All"));
        Ok(json!({ "Attributes": all }))
    }

    pub(super) async fn set_queue_attributes(&self, request: Request) -> Result<Value> {
        let profile = self.profile(request.queue_url).await?;
        let queue = (&*profile.name, profile.is_fifo);
        let mut changes = self.read_attributes(queue, &request.attributes).await?;
        changes.set_label("LastModifiedTimestamp", wall_ms() / 1_000);
        self.change(&profile.name, Configuring::Update, changes).await
    }

    pub(super) async fn queue(&self, url: Option<String>) -> Result<QueueInfo> {
        Ok(self.service.queue_with_any_right(self.caller, &name_in_url(url)?).await?)
    }

    pub(super) async fn queue_at(&self, arn: &str) -> Result<Option<QueueInfo>> {
        match profile::name_in_arn(arn) {
            Some(name) => self.find_queue(name).await,
            None => Ok(None),
        }
    }

    pub(super) async fn change(&self, name: &str, how: Configuring, to: Changes) -> Result<Value> {
        self.service.configure(self.caller, (name, how), to.settings, to.labels).await?;
        self.sqs.profiles.forget(name);
        Ok(json!({}))
    }

    async fn find_queue(&self, name: &str) -> Result<Option<QueueInfo>> {
        match self.service.queue_with_any_right(self.caller, name).await {
            Err(error) if error.code() == ErrorCode::QueueNotFound => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// `names` are in order, and a token is the last of its page.
    fn page(&self, member: &str, names: &[Arc<str>], request: Request) -> Result<Value> {
        let most = fault::within("MaxResults", request.max_results, 1..=PAGE)?;
        let after = request.next_token.unwrap_or_default();
        let rest = &names[names.partition_point(|name| **name <= *after)..];
        let page = &rest[..rest.len().min(most.unwrap_or(PAGE) as usize)];
        let token = page.last().filter(|_| most.is_some() && page.len() < rest.len());
        let urls = Vec::from_iter(page.iter().map(|name| self.endpoint.url(name)));
        Ok(json!({ member: urls, "NextToken": token }))
    }
}
