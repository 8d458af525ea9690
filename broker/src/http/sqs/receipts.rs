//! The actions that take a receipt handle: deleting is an ack, and changing visibility an extend.

use std::time::Duration;

use futures_util::future::join_all;
use leaseq_proto::{ErrorCode, wire};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    Context, Fault, Result,
    attributes::{VISIBILITY_SECONDS, lease_ms},
    batch::{self, Batch, Target},
    fault,
    handle::Handle,
    parse,
    profile::Profile,
};
use crate::service::wall_ms;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ReceiptEntry {
    receipt_handle: String,
    visibility_timeout: Option<i64>,
}

impl ReceiptEntry {
    fn handle(&self, queue: &Profile) -> Result<Handle> {
        if self.receipt_handle.is_empty() {
            return Err(fault::missing("ReceiptHandle"));
        }
        Handle::decode(&self.receipt_handle, &queue.name).ok_or_else(fault::bad_receipt)
    }

    fn has_ended(&self) -> Fault {
        let reason = "Message does not exist or is not available for visibility timeout change.";
        fault::bad_value("ReceiptHandle", &self.receipt_handle, reason)
    }
}

fn has_ended(error: &leaseq_proto::Error) -> bool {
    matches!(error.code(), ErrorCode::StaleReceipt | ErrorCode::ReceiptExpired)
}

impl Context<'_> {
    pub(super) async fn delete_message(&self, json: &[u8]) -> Result<Value> {
        let queue = self.profile(parse::<Target>(json)?.queue_url).await?;
        batch::only(self.delete(&queue, &[parse(json)?]).await?)
    }

    pub(super) async fn delete_message_batch(&self, mut batch: Batch<'_>) -> Result<Value> {
        let queue = self.profile(batch.queue_url.take()).await?;
        let (ids, entries) = batch.decode("DeleteMessage")?;
        let mut results = self.delete(&queue, &entries).await?;
        for (result, ReceiptEntry { receipt_handle: handle, .. }) in results.iter_mut().zip(entries)
        {
            if result.as_ref().is_err_and(|fault| fault.kind == fault::BAD_RECEIPT) {
                let why =
                    format!("The input receipt handle {handle:?} is not a valid receipt handle.");
                *result = Err(fault::BAD_RECEIPT.because(why));
            }
        }
        Ok(batch::report(ids, results))
    }

    pub(super) async fn change_visibility(&self, json: &[u8]) -> Result<Value> {
        let queue = self.profile(parse::<Target>(json)?.queue_url).await?;
        self.extend(&queue, parse(json)?).await
    }

    pub(super) async fn change_visibility_batch(&self, mut batch: Batch<'_>) -> Result<Value> {
        let queue = self.profile(batch.queue_url.take()).await?;
        let (ids, entries) = batch.decode("ChangeMessageVisibility")?;
        let extends = entries.into_iter().map(|mut entry: ReceiptEntry| {
            // SQS's model makes the timeout optional in a batch, so some SDKs leave out a 0.
            entry.visibility_timeout.get_or_insert(0);
            self.extend(&queue, entry)
        });
        Ok(batch::report(ids, join_all(extends).await))
    }

    /// As in SQS, a genuine handle always succeeds, even when it is too late to delete anything.
    async fn delete(
        &self,
        queue: &Profile,
        entries: &[ReceiptEntry],
    ) -> Result<Vec<Result<Value>>> {
        let handles = Vec::from_iter(entries.iter().map(|entry| entry.handle(queue)));
        let (receipts, ids) =
            handles.iter().flatten().map(|it| (it.receipt.clone(), it.message_id)).unzip();
        let call = wire::Ack { queue: queue.name.clone(), receipts, results: Vec::new() };
        let mut acked = self.service.late_ack(self.caller, call, ids).await?.into_iter();
        let results = handles.into_iter().map(|handle| {
            handle?;
            match batch::outcome(acked.next().expect("every entry has a result")) {
                Err(error) if !has_ended(&error) => Err(error.into()),
                _ => Ok(json!({})),
            }
        });
        Ok(results.collect())
    }

    async fn extend(&self, queue: &Profile, entry: ReceiptEntry) -> Result<Value> {
        let Handle { receipt, at_ms, .. } = entry.handle(queue)?;
        let seconds =
            fault::within("VisibilityTimeout", entry.visibility_timeout, VISIBILITY_SECONDS)?;
        let seconds = seconds.ok_or_else(|| fault::missing("VisibilityTimeout"))?;
        if seconds > 0
            && wall_ms().saturating_sub(at_ms) / 1_000 + seconds > *VISIBILITY_SECONDS.end()
        {
            let reason =
                "Total VisibilityTimeout for the message is beyond the limit [43200 seconds]";
            return Err(fault::bad_value("VisibilityTimeout", seconds, reason));
        }
        let (queue, receipts, by_ms) = (queue.name.clone(), vec![receipt], lease_ms(seconds));
        let mut results = self
            .service
            .ask(self.caller, wire::Extend { queue, receipts, by_ms, progress: None })
            .await?;
        if seconds == 0 {
            // The shortest lease must have ended before the client can receive again.
            sleep(Duration::from_millis(by_ms)).await;
        }
        match batch::outcome(results.entries.remove(0)) {
            Err(error) if has_ended(&error) => Err(entry.has_ended()),
            outcome => Ok(outcome.map(|_| json!({}))?),
        }
    }
}
