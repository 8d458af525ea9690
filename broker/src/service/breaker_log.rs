//! Logs each breaker that opens or closes, by comparing one reading of the queues with the last.

use std::collections::BTreeMap;

use leaseq_proto::Result;

use super::Service;
use crate::engine::{BreakerInfo, QueueId, QueueInfo, Scope};

/// The log names no more of one queue's open breakers than this. Each line has the count of all.
const MOST_NAMED: usize = 100;

/// What has been logged of the queues that have had a breaker open.
#[derive(Default)]
pub(super) struct BreakerLog(BTreeMap<QueueId, Logged>);

#[derive(Default)]
struct Logged {
    /// How many were open, and how many had ever opened.
    counts: (usize, u64),
    /// With the name of each one's group.
    open: BTreeMap<Scope, Option<String>>,
}

impl BreakerLog {
    pub fn retain(&mut self, exists: impl Fn(&QueueId) -> bool) {
        self.0.retain(|id, logged| exists(id) && logged.counts.0 > 0);
    }

    pub async fn note(&mut self, service: &Service, queue: &QueueInfo) -> Result<()> {
        let (id, breakers) = (queue.id, &queue.breakers);
        let counts = (breakers.open, breakers.openings);
        if self.0.get(&id).map_or(breakers.open == 0, |logged| logged.counts == counts) {
            return Ok(());
        }
        let logged = self.0.entry(id).or_default();
        logged.counts = counts;

        let (mut closed, engine) = (Vec::from_iter(logged.open.keys().copied()), service.engine()?);
        let read = engine.run(move |txn| {
            txn.check_exists(id)?;
            closed.retain(|&scope| {
                !matches!(txn.breaker_info(id, scope), Some(BreakerInfo::Open { .. }))
            });
            Ok((closed, txn.open_breakers(id, MOST_NAMED)))
        });
        let (closed, mut opened) = read.await?;
        let (queue, open, reason) = (&*queue.name, breakers.open, breakers.reason.as_deref());
        for group in closed.iter().filter_map(|scope| logged.open.remove(scope)) {
            tracing::info!(queue, group, open, "breaker closed");
        }

        opened.retain(|scope| !logged.open.contains_key(scope));
        opened.truncate(MOST_NAMED - logged.open.len());
        let groups = opened.iter().filter_map(|scope| match *scope {
            Scope::Group(group) => Some(group),
            Scope::Queue => None,
        });
        let named = service.name_groups(id, groups.collect()).await?;
        let named = named.into_iter().map(|(name, info)| (Scope::Group(info.id), Some(name)));
        for (scope, group) in
            named.chain(opened.contains(&Scope::Queue).then_some((Scope::Queue, None)))
        {
            tracing::warn!(queue, group, reason, open, "breaker opened");
            logged.open.insert(scope, group);
        }
        Ok(())
    }
}
