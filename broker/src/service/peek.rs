//! Going through a queue's messages without changing them: peeking, and summing up failures.

use std::collections::BTreeMap;

use leaseq_proto::{
    Error, Result,
    wire::{self, Reply},
};

use super::{Caller, Response, Service, check_batch, payload};
use crate::{
    access::Right,
    engine::{BlobId, Failure, Message, MessageState, QueueId, QueueInfo, Scan, Seq},
};

/// How many messages one turn on the engine's thread hands over.
const SCAN_MESSAGES: usize = 2_048;
const MAX_REASONS: usize = 1_000;

const STATES: [(MessageState, wire::MessageState); 4] = [
    (MessageState::Ready, wire::MessageState::Ready),
    (MessageState::Leased, wire::MessageState::Leased),
    (MessageState::Delayed, wire::MessageState::Delayed),
    (MessageState::Held, wire::MessageState::Held),
];

/// A pass over the messages that a queue had when it began and that match a filter.
pub(super) struct Search {
    queue: QueueId,
    /// What is left to scan.
    scan: Option<Scan>,
    reason: Option<String>,
}

impl Search {
    pub fn new(queue: &QueueInfo, filter: &wire::Filter, from: Seq) -> Result<Self> {
        let state = STATES.iter().find(|(_, state)| *state as i32 == filter.state).map(|it| it.0);
        if state.is_none() && filter.state != 0 {
            return Err(Error::invalid("the filter names an unknown state"));
        }
        let scan =
            Scan { from, end: queue.end, id: filter.id.map(BlobId), state, most: SCAN_MESSAGES };
        Ok(Self { queue: queue.id, scan: Some(scan), reason: filter.reason.clone() })
    }

    /// The next matches, oldest first, which may be none. `None` ends the search.
    pub async fn next(&mut self, service: &Service) -> Result<Option<Vec<(Seq, Message)>>> {
        let (queue, Some(scan)) = (self.queue, self.scan) else { return Ok(None) };
        let scanned = service.engine()?.run(move |txn| txn.scan(queue, scan)).await?;
        self.scan = scanned.next.map(|from| Scan { from, ..scan });
        let mut found = scanned.found;
        if let Some(text) = &self.reason {
            let mut failures = service.latest_failures(&found).await?.into_iter();
            let matches = |it: Failure| it.reason.contains(text) || it.detail.contains(text);
            found.retain(|_| failures.next().flatten().is_some_and(matches));
        }
        Ok(Some(found))
    }
}

impl Service {
    pub(super) async fn peek(&self, caller: &Caller, call: wire::Peek) -> Result<Response> {
        let most = call.max_messages.max(1) as usize;
        check_batch(most)?;
        let filter = call.filter.unwrap_or_default();
        let turn = self.surveys.acquire().await;
        let mut queue = self.queue_info(call.queue).await?;
        let (mut page, mut next) = self.page(&queue, &filter, Seq(call.cursor), most).await?;
        if let (true, Some(_), Some(dlq)) =
            (page.is_empty(), filter.id, queue.settings.dead_letter_queue.take())
            && caller.has(Right::Observe, &dlq)
        {
            queue = self.queue_info(dlq).await?;
            (page, next) = self.page(&queue, &filter, Seq(0), most).await?;
        }
        drop(turn);
        if caller.version == 1 {
            page.iter_mut().for_each(Message::keep_outer_failures);
        }

        let permits = caller.reserve_reply(page.iter().map(Message::reply_bytes).sum()).await;
        let loaded = self.load(page.iter()).await?;
        let messages = page.iter().zip(loaded).filter_map(|(message, whole)| {
            let state = STATES.iter().find(|(state, _)| *state == message.state)?.1.into();
            Some(wire::Message { queue: queue.name.to_string(), state, ..whole? })
        });
        let peeked =
            wire::Peeked { messages: messages.collect(), next_cursor: next.map(|it| it.0) };
        Ok(Response { reply: Reply::Peeked(peeked), permits })
    }

    pub(super) async fn summarize(
        &self,
        call: wire::SummarizeFailures,
    ) -> Result<wire::FailureSummary> {
        let _turn = self.surveys.acquire().await;
        let queue = self.queue_info(call.queue).await?;
        let mut search = Search::new(&queue, &wire::Filter::default(), Seq(0))?;
        let (mut counts, mut others) = (BTreeMap::new(), 0);
        while let Some(found) = search.next(self).await? {
            for ((_, message), failure) in found.iter().zip(self.latest_failures(&found).await?) {
                let key = failure.map(|failure| (failure.reason, message.extra.source.clone()));
                match key.filter(|key| counts.len() < MAX_REASONS || counts.contains_key(key)) {
                    Some(key) => *counts.entry(key).or_default() += 1,
                    None => others += 1,
                }
            }
        }
        let reasons = counts.into_iter().map(|((reason, source), count)| {
            let source_queue = source.as_deref().unwrap_or_default().into();
            wire::ReasonCount { reason, source_queue, count }
        });
        let mut reasons: Vec<_> = reasons.collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.count));
        Ok(wire::FailureSummary { reasons, others })
    }

    /// Up to `most` matches, and where the one after them is.
    async fn page(
        &self,
        queue: &QueueInfo,
        filter: &wire::Filter,
        from: Seq,
        most: usize,
    ) -> Result<(Vec<Message>, Option<Seq>)> {
        let mut search = Search::new(queue, filter, from)?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        while let Some(found) = search.next(self).await? {
            for (seq, message) in found {
                if page.len() == most || bytes >= self.budgets.plan.capacity.reply_bytes {
                    return Ok((page, Some(seq)));
                }
                bytes += message.reply_bytes();
                page.push(message);
            }
        }
        Ok((page, None))
    }

    async fn latest_failures(&self, messages: &[(Seq, Message)]) -> Result<Vec<Option<Failure>>> {
        let latest = || messages.iter().map(|(_, message)| message.failures().last());
        let mut blobs = self.read_blobs(&Vec::from_iter(latest().flatten())).await?.into_iter();
        let blobs = latest().map(|id| id.and_then(|_| blobs.next()));
        blobs.map(|blob| blob.map_or(Ok(None), payload::decode_failure)).collect()
    }
}
