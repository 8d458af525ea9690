//! Applies the changes to a queue's settings, and to what its limits and breakers remember.

use leaseq_proto::{Rate, Settings};

use crate::core::{
    Group, Time,
    attempts::RecentAttempts,
    breaker::{Breaker, Phase, Scope},
    groups::GroupChange,
    index::Window,
    queue::Queue,
};

/// Deliveries that were counted for one period say nothing of another.
fn has_new_period(old: Option<Rate>, new: Option<Rate>) -> bool {
    old.map(|rate| rate.per) != new.map(|rate| rate.per)
}

impl Queue {
    pub(super) fn set_settings(&mut self, settings: Settings) {
        let old = std::mem::replace(&mut self.record.settings, settings);
        let new = &self.record.settings;
        if has_new_period(old.rate_limit, new.rate_limit) {
            self.record.deliveries = Window::default();
        }
        if has_new_period(old.rate_limit_per_group, new.rate_limit_per_group) {
            self.groups.forget_deliveries();
        }
        if old.breaker != new.breaker {
            (self.record.breaker, self.attempts) = (None, RecentAttempts::default());
            self.groups.forget_breakers();
        }
        let rules = |it: &Settings| {
            (it.ordered, it.max_leased_per_group, it.rate_limit_per_group, it.breaker)
        };
        if rules(&old) != rules(new) {
            self.scheduler.outdate();
        }
    }

    pub(super) fn count_delivery(&mut self, group: Group, now: Time) {
        if let Some(rate) = self.settings().rate_limit {
            self.record.deliveries.count_delivery(now, rate);
        }
        if let Some(rate) = self.limits_of(group).rate {
            self.groups.count_delivery(group, now, rate);
        }
    }

    pub(super) fn change_group(&mut self, group: Group, change: &GroupChange) {
        let old_rate = self.limits_of(group).rate;
        self.groups.apply(group, change);
        if has_new_period(old_rate, self.limits_of(group).rate) {
            self.groups.forget_deliveries_of(group);
        }
        self.scheduler.mark(group);
    }

    pub(super) fn set_breaker(&mut self, scope: Scope, breaker: Option<Breaker>, now: Time) {
        let is_open = |breaker: Option<Breaker>| breaker.is_some_and(|it| it.phase == Phase::Open);
        self.record.breaker_openings +=
            u64::from(is_open(breaker) && !is_open(self.breaker(scope, now)));
        match scope {
            Scope::Queue => self.record.breaker = breaker,
            Scope::Group(group) => {
                self.groups.set_breaker(group, breaker, now);
                self.scheduler.mark(group);
            }
        }
    }

    /// A breaker that has no message left to probe with closes, so that an idle group costs nothing.
    pub(in crate::core) fn close_idle_breaker(&mut self, group: Group) {
        match self.scope_of(group).filter(|&scope| !self.has_work(scope)) {
            None => {}
            Some(Scope::Queue) => self.record.breaker = None,
            Some(Scope::Group(_)) => {
                self.attempts.note_empty(group);
                if self.groups.breaker(group).is_some() {
                    self.groups.set_breaker(group, None, Time(0));
                }
            }
        }
    }
}
