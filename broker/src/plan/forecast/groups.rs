//! What the limits, pauses and breakers of its groups mean for a queue's forecast.

use super::Situation;
use crate::{
    core::{Block, BreakerInfo, GroupLimits},
    plan::per_second,
};

impl Situation<'_> {
    /// The ready messages of the groups that this blocks.
    pub(super) fn ready_behind(&self, block: Block) -> u64 {
        self.queue.groups.active.get(Some(block)).ready
    }

    pub(super) fn is_queue_breaker_open(&self) -> bool {
        matches!(self.queue.breakers.own, Some(BreakerInfo::Open { .. }))
    }

    /// The most workers that the groups can keep busy, if their limits bound that.
    pub(super) fn workers_for_groups(&self) -> Option<f64> {
        let (settings, overrides) = (&self.queue.settings, &self.queue.groups.working_overrides);
        let by_rate = |limits: &GroupLimits| self.workers_by_rate(limits);
        let by_leases = |limits: &GroupLimits| self.workers_by_leases(limits);
        let lately = self.rates.map_or(0.0, |rates| rates.groups);
        let others = lately.max(self.queue.groups.working().max(1) as f64) - overrides.len() as f64;
        let sum = |workers: &dyn Fn(&GroupLimits) -> f64| {
            let of_others =
                (others > 0.0).then(|| others * workers(&GroupLimits::of(settings, &[])));
            overrides.iter().map(workers).chain(of_others).sum::<f64>()
        };
        // Groups that come and go never reach their rate, and keep more busy than their count says.
        let busy = self.rates.map_or(0.0, |rates| rates.busy);
        let workers = sum(&|it| by_rate(it).min(by_leases(it))).max(busy).min(sum(&by_leases));
        workers.is_finite().then_some(workers)
    }

    /// How long its own limits make the group that lags most take over its ready messages.
    pub(super) fn seconds_for_lagging_group(&self) -> Option<f64> {
        let (limits, ready) = self.queue.groups.lagging?;
        let workers = self.workers_by_rate(&limits).min(self.workers_by_leases(&limits));
        Some(ready as f64 * self.job_seconds()? / workers)
    }

    fn workers_by_rate(&self, limits: &GroupLimits) -> f64 {
        limits
            .rate
            .zip(self.job_seconds())
            .map_or(f64::INFINITY, |(rate, job)| per_second(rate) * job)
    }

    fn workers_by_leases(&self, limits: &GroupLimits) -> f64 {
        let most = if self.queue.settings.ordered { Some(1) } else { limits.max_leased };
        most.map_or(f64::INFINITY, |most| most as f64)
    }

    /// What blocks most of the ready messages, other than a pause or a breaker.
    pub(super) fn name_group_limit(&self) -> String {
        let (settings, overrides) = (&self.queue.settings, &self.queue.groups.working_overrides);
        let by_leases = self.ready_behind(Block::Leases) + self.ready_behind(Block::Order);
        let has_lease_limit = settings.ordered || settings.max_leased_per_group.is_some();
        let is_rate =
            self.ready_behind(Block::Rate) > by_leases || (by_leases == 0 && !has_lease_limit);
        match (settings.rate_limit_per_group, settings.max_leased_per_group) {
            _ if self.ready_behind(Block::Order) * 2 > self.ready => {
                "the order within groups whose first message is delayed".into()
            }
            _ if settings.ordered && !is_rate => "the order within each group".into(),
            (Some(rate), _) if is_rate && overrides.is_empty() => {
                format!("the rate limit of {rate} for each group")
            }
            (_, Some(most)) if !is_rate && overrides.is_empty() => {
                format!("the max-leased-per-group limit of {most}")
            }
            _ if is_rate => "the groups' rate limits".into(),
            _ => "the groups' limits on leases".into(),
        }
    }

    /// Of the breakers that are open, if any is.
    pub(super) fn explain_breakers(&self) -> Option<String> {
        let (name, breakers) = (&self.queue.name, &self.queue.breakers);
        let reason = breakers.reason.as_deref().unwrap_or_default();
        let (which, remedy) = match breakers.open {
            0 => return None,
            _ if self.is_queue_breaker_open() => (
                "The breaker is".into(),
                format!("To probe now, run `leaseq queue resume {name}`."),
            ),
            open => (
                if open == 1 {
                    "One group's breaker is".into()
                } else {
                    format!("{open} groups' breakers are")
                },
                format!("See which with `leaseq stats {name} --groups --only breaker-open`."),
            ),
        };
        Some(format!(
            "{which} open, since attempts keep failing, mostly with {reason:?}. Only probes go out, \
             and work goes on by itself once one succeeds. {remedy}"
        ))
    }

    /// Of the paused groups that have ready messages, if any has.
    pub(super) fn explain_pauses(&self) -> Option<String> {
        let (name, paused) = (&self.queue.name, self.queue.groups.active.get(Some(Block::Paused)));
        (paused.ready > 0).then(|| {
            format!(
                "Paused groups have {} of the ready messages. See which with \
                 `leaseq stats {name} --groups --only paused`.",
                paused.ready
            )
        })
    }
}
