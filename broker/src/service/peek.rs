//! Looking at a queue's messages without changing them: peeking, and counting by failure.

use std::{cmp::Reverse, collections::BTreeMap};

use leaseq_proto::{
    Result,
    wire::{self, Reply},
};

use super::{
    Caller, Response, Service, check_batch,
    search::{self, Scope, Search},
    view,
};
use crate::{
    access::Right,
    engine::{Entry, Now, QueueInfo},
};

const MAX_REASONS: usize = 1_000;

struct Page {
    entries: Vec<Entry>,
    at: Now,
    next_cursor: Option<u64>,
}

impl Service {
    pub(super) async fn peek(&self, caller: &Caller, call: wire::Peek) -> Result<Response> {
        let most = call.max_messages.max(1) as usize;
        check_batch(most)?;
        let filter = *call.filter.unwrap_or_default();
        let turn = self.surveys.acquire().await;
        let mut queue = self.queue_info(call.queue).await?;
        let mut page = self.page(&queue, &filter, call.cursor, most).await?;
        if let (true, Some(_), Some(dlq)) =
            (page.entries.is_empty(), filter.id, queue.settings.dead_letter_queue.take())
            && caller.has(Right::Observe, &dlq)
        {
            queue = self.queue_info(dlq).await?;
            page = self.page(&queue, &filter, 0, most).await?;
        }
        drop(turn);
        let Page { mut entries, at, next_cursor } = page;
        for entry in &mut entries {
            if let (1, Entry::Unfinished(_, message)) = (caller.version, entry) {
                message.keep_outer_failures();
            }
        }

        let permits = caller.reserve_reply(entries.iter().map(Entry::reply_bytes).sum()).await;
        let loaded = entries.iter().zip(self.load(&entries).await?);
        let messages = loaded
            .filter_map(|(entry, it)| Some(view::for_caller(caller, entry, it?, &queue.name, at)));
        let peeked = wire::Peeked { messages: messages.collect(), next_cursor };
        Ok(Response { reply: Reply::Peeked(peeked), permits })
    }

    pub(super) async fn summarize(
        &self,
        caller: &Caller,
        call: wire::SummarizeFailures,
    ) -> Result<wire::FailureSummary> {
        let counted =
            self.count(caller, call.queue, *call.filter.unwrap_or_default(), Scope::Unfinished);
        Ok(counted.await?.summary.unwrap_or_default())
    }

    /// Counts the matches, also by their latest failure.
    pub(super) async fn count(
        &self,
        caller: &Caller,
        queue: String,
        filter: wire::Filter,
        scope: Scope,
    ) -> Result<wire::Purged> {
        let _turn = self.surveys.acquire().await;
        let mut search =
            Search::up_to(caller.cutoff, &self.queue_info(queue).await?, filter, scope)?;
        let (mut counts, mut others) = (BTreeMap::new(), 0);
        let (mut count, mut finished) = (0, 0);
        while let Some(found) = search.next(self).await? {
            for (entry, failure) in found.iter().zip(self.latest_failures(&found).await?) {
                match entry {
                    Entry::Unfinished(..) => count += 1,
                    Entry::Finished(..) => finished += 1,
                }
                let key = failure.map(|failure| (failure.reason, entry.source().cloned()));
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
        reasons.sort_by_key(|reason| Reverse(reason.count));
        Ok(wire::Purged {
            count,
            finished,
            summary: Some(wire::FailureSummary { reasons, others }),
        })
    }

    /// Up to `most` matches.
    async fn page(
        &self,
        queue: &QueueInfo,
        filter: &wire::Filter,
        cursor: u64,
        most: usize,
    ) -> Result<Page> {
        let scope = if filter.flow.is_some() { Scope::All } else { Scope::Unfinished };
        let mut search = Search::new(queue, filter.clone(), scope, cursor)?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some(found) = search.next(self).await? {
            for entry in found {
                if entries.len() == most || bytes >= self.budgets.plan.capacity.reply_bytes {
                    return Ok(Page {
                        entries,
                        at: search.at,
                        next_cursor: Some(search::cursor(&entry)),
                    });
                }
                bytes += entry.reply_bytes();
                entries.push(entry);
            }
        }
        Ok(Page { entries, at: search.at, next_cursor: None })
    }
}
