//! Going through the messages of a queue that match a filter, a slice at a time.

use std::ops::RangeInclusive;

use leaseq_proto::{Error, Result, limits, wire};

use super::{Cutoff, Service, flows::flow_id, payload, view};
use crate::engine::{BlobId, Entry, Envelope, Failure, FlowId, Now, QueueId, QueueInfo, Scan, Seq};

/// How many messages one turn on the engine's thread hands over. Finished ones take longer to find.
const SCAN_MESSAGES: usize = 2_048;
const SCAN_FINISHED: usize = 256;

/// What a filter with no state covers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Unfinished,
    All,
}

/// A pass over the messages that a queue had when it began: the unfinished ones, and then the
/// finished ones, each oldest first.
pub(super) struct Search {
    queue: QueueId,
    filter: wire::Filter,
    cutoff: Option<Cutoff>,
    /// What is left to scan of each kind.
    unfinished: Option<Scan>,
    finished: Option<RangeInclusive<BlobId>>,
    /// When the last matches were as they were given.
    pub at: Now,
}

/// Where a search that is to begin with `entry` must start.
pub(super) fn cursor(entry: &Entry) -> u64 {
    match entry {
        Entry::Unfinished(seq, _) => seq.0,
        Entry::Finished(..) => entry.id().0,
    }
}

/// Whether it names an ending.
pub(super) fn is_for_finished(filter: &wire::Filter) -> bool {
    filter.state > wire::MessageState::Held.into()
}

fn check(filter: &wire::Filter) -> Result<()> {
    let refusal = match wire::MessageState::try_from(filter.state) {
        Err(_) => "the filter names an unknown state",
        Ok(wire::MessageState::DeadLettered) => {
            "dead letters are in the dead-letter queue; look there, with this queue as the source"
        }
        Ok(wire::MessageState::Purged) => "a purged message is never kept, so no filter finds one",
        _ if filter.exact && filter.reason.is_none() => "an exact filter needs a reason",
        _ if filter.headers.len() > limits::HEADERS => {
            "the filter has more headers than a message can"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(refusal))
}

impl Search {
    pub fn new(queue: &QueueInfo, filter: wire::Filter, scope: Scope, cursor: u64) -> Result<Self> {
        check(&filter)?;
        let (id, flow) = (filter.id.map(BlobId), filter.flow.map(flow_id).transpose()?);
        let state = view::STATES.iter().find(|(_, state)| *state == filter.state()).map(|it| it.0);
        let scan =
            Scan { from: Seq(cursor), end: queue.end, id, state, flow, ..Scan::all(SCAN_MESSAGES) };
        let ids = id.map_or(BlobId(cursor)..=queue.last_id, |id| id..=id);
        let has_finished = is_for_finished(&filter) || (scope == Scope::All && state.is_none());
        Ok(Self {
            queue: queue.id,
            unfinished: (!is_for_finished(&filter)).then_some(scan),
            finished: has_finished.then_some(ids),
            filter,
            cutoff: None,
            at: Now::default(),
        })
    }

    /// A search of all that `queue` had at `cutoff`, or else has now.
    pub fn up_to(
        cutoff: Option<Cutoff>,
        queue: &QueueInfo,
        filter: wire::Filter,
        scope: Scope,
    ) -> Result<Self> {
        cutoff.map_or(Ok(()), |cutoff| cutoff.check(queue))?;
        Ok(Self { cutoff, ..Self::new(queue, filter, scope, 0)? })
    }

    /// The next matches, which may be none. `None` ends the search.
    pub async fn next(&mut self, service: &Service) -> Result<Option<Vec<Entry>>> {
        let Some(mut found) = self.scan(service).await? else { return Ok(None) };
        let filter = &self.filter;
        found.retain(|entry| {
            (filter.state == 0 || view::state_of(entry) == filter.state())
                && self.cutoff.is_none_or(|cutoff| cutoff.covers(entry, filter))
                && filter.flow.is_none_or(|flow| FlowId::number(entry.flow()) == flow)
                && filter
                    .source_queue
                    .as_deref()
                    .is_none_or(|name| entry.source().is_some_and(|it| **it == *name))
        });
        if let Some(text) = &filter.reason {
            let mut failures = service.latest_failures(&found).await?.into_iter();
            let matches = |it: Failure| match filter.exact {
                true => it.reason == *text,
                false => it.reason.contains(text) || it.detail.contains(text),
            };
            found.retain(|_| failures.next().flatten().is_some_and(matches));
        }
        if !filter.headers.is_empty() {
            let has_headers = |it: Envelope| {
                filter.headers.iter().all(|(name, value)| it.headers.get(name) == Some(value))
            };
            let payloads = Vec::from_iter(found.iter().map(Entry::payload));
            let mut matches = service.read_envelopes(&payloads, has_headers).await?.into_iter();
            found.retain(|_| matches.next() == Some(Some(true)));
        }
        Ok(Some(found))
    }

    async fn scan(&mut self, service: &Service) -> Result<Option<Vec<Entry>>> {
        let (engine, queue, group) = (service.engine()?, self.queue, self.filter.group.clone());
        if let Some(scan) = self.unfinished {
            let scanned = engine.run(move |txn| {
                let group = group.map(|name| txn.group(&name));
                Ok((txn.scan(queue, Scan { group, ..scan })?, txn.steady_clocks()))
            });
            let (scanned, at) = scanned.await?;
            (self.unfinished, self.at) = (scanned.next.map(|from| Scan { from, ..scan }), at);
            let found = scanned.found.into_iter();
            return Ok(Some(found.map(|(seq, it)| Entry::Unfinished(seq, it)).collect()));
        }
        let Some(ids) = self.finished.take() else { return Ok(None) };
        let last = *ids.end();
        let scanned = engine.run(move |txn| {
            let group = group.map(|name| txn.group(&name));
            Ok((txn.scan_finished(queue, ids, group, SCAN_FINISHED)?, txn.steady_clocks()))
        });
        let ((found, next), at) = scanned.await?;
        (self.finished, self.at) = (next.map(|next| next..=last), at);
        Ok(Some(found))
    }
}

impl Service {
    pub(super) async fn latest_failures(&self, entries: &[Entry]) -> Result<Vec<Option<Failure>>> {
        let latest = || entries.iter().map(Entry::latest_failure);
        let mut blobs = self.read_blobs(&Vec::from_iter(latest().flatten())).await?.into_iter();
        let blobs = latest().map(|id| id.and_then(|_| blobs.next()));
        blobs.map(|blob| blob.map_or(Ok(None), payload::decode_failure)).collect()
    }
}
