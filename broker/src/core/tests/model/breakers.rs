//! The model's breakers.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use leaseq_proto::BreakerScope;

use super::{Job, Model, Queue};
use crate::core::{
    MessageState::*,
    Phase, QueueId, Seq, Time,
    tests::broker::{ms, secs},
};

/// A group, or with `None` the whole queue.
pub type Scope = Option<Rc<str>>;

#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    pub phase: Phase,
    pub since: Time,
    pub next_probe: Time,
    /// The time between two probes, as a multiple of the first.
    interval: u32,
    probe: Option<Seq>,
    probes: u32,
    failed_probes: u32,
}

/// What a restart forgets.
#[derive(Clone, Default)]
pub struct Evidence {
    /// The time of the latest ack that came while other attempts ran, and the failures since.
    failures: BTreeMap<Scope, (Time, u32)>,
    /// Each one's latest lease, and how many of its attempts in a row have failed.
    workers: BTreeMap<String, (Seq, u32)>,
    groups_delivered: Vec<Rc<str>>,
    /// The workers that have not failed since the latest ack.
    have_seen_ack: BTreeSet<String>,
}

impl Queue {
    pub fn scope_of(&self, group: &str) -> Option<Scope> {
        match self.settings.breaker {
            BreakerScope::Queue => Some(None),
            BreakerScope::Group => Some(Some(group.into())),
            _ => None,
        }
    }

    pub fn breaker(&self, scope: &Scope) -> Option<Breaker> {
        self.breakers
            .get(scope)
            .copied()
            .filter(|it| it.phase != Phase::Recovering || self.now < it.since + secs(10))
    }

    pub(super) fn breaker_allows(&self, scope: &Scope) -> bool {
        let mut leased = self.within(scope).filter(|job| job.state == Leased);
        self.breaker(scope).is_none_or(|it| match it.phase {
            Phase::Recovering => leased.count() < 2 << self.now.since(it.since).as_secs(),
            _ => it.next_probe <= self.now && !leased.any(|job| Some(job.seq) == it.probe),
        })
    }

    /// If a message goes out as a probe, checks that it is the right one and gives its scope.
    pub(super) fn check_probe(&self, job: &Job) -> Option<Scope> {
        let scope = self.scope_of(&job.group)?;
        let breaker = self.probing(&scope)?;
        let is_newest = breaker.probes.is_multiple_of(2);
        let is_past_max =
            breaker.phase == Phase::Open && self.now >= breaker.since + self.settings.breaker_max;
        let offers = self.offers();
        let is_offer = |job: &Job| offers.iter().any(|it| it.seq == job.seq);
        let may_go = |it: &&Job| match self.settings.ordered {
            true => is_offer(it),
            false => it.state == Ready && offers.iter().any(|offer| offer.group == it.group),
        };
        let mut candidates = Vec::from_iter(self.within(&scope).filter(may_go));
        assert!(candidates.iter().any(|it| it.seq == job.seq), "{job:?} may not go out");
        let is_middle = breaker.phase == Phase::Checking
            && breaker.failed_probes == 2
            && !self.settings.ordered;
        if is_middle {
            let ready = Vec::from_iter(self.within(&scope).filter(|it| it.state == Ready));
            candidates.retain(|it| it.seq.0 >= (ready[0].seq.0 + ready[ready.len() - 1].seq.0) / 2);
        } else if is_newest {
            candidates.reverse();
        }
        let Some(best) = candidates.iter().min_by_key(|it| it.deliveries) else {
            assert!(is_offer(job), "{job:?} is not next");
            return Some(scope);
        };
        match () {
            _ if is_past_max && !is_newest => assert!(is_offer(job), "{job:?} is not next"),
            _ if self.depth(Ready) > 1_000 => {}
            _ if self.settings.ordered => assert_eq!(job.deliveries, best.deliveries),
            _ => assert_eq!(job.seq, best.seq, "the wrong probe"),
        }
        Some(scope)
    }

    pub(super) fn note_lease(&mut self, job: &Job, worker: &str) {
        let Some(scope) = self.scope_of(&job.group) else { return };
        self.evidence.workers.entry(worker.into()).or_default().0 = job.seq;
        self.evidence.groups_delivered.push(job.group.clone());
        if let Some(mut breaker) = self.probing(&scope) {
            (breaker.probe, breaker.probes) = (Some(job.seq), breaker.probes + 1);
            if breaker.phase == Phase::Open {
                breaker.interval = breaker.interval.saturating_mul(2);
                breaker.next_probe = self.now + self.scaled(breaker.interval);
            }
            self.breakers.insert(scope, breaker);
        }
    }

    pub(super) fn note_ack(&mut self, seq: Seq, worker: &str) {
        let Some(scope) = self.scope_of(&self.get(seq).unwrap().group) else { return };
        self.evidence.workers.entry(worker.into()).and_modify(|it| it.1 = 0);
        self.evidence.have_seen_ack = self.evidence.workers.keys().cloned().collect();
        match self.probing(&scope) {
            Some(Breaker { phase: Phase::Open, .. }) => {
                self.enter_phase(&scope, Phase::Recovering, 0)
            }
            Some(_) => _ = self.breakers.remove(&scope),
            None => {}
        }
        for scope in [scope, None] {
            let others_run = self.within(&scope).any(|job| job.state == Leased && job.seq != seq);
            self.evidence.failures.insert(scope, (if others_run { self.now } else { Time(0) }, 0));
        }
    }

    pub(super) fn probe_now(&mut self, scope: &Scope) {
        self.breakers
            .entry(scope.clone())
            .and_modify(|it| it.next_probe = it.next_probe.min(self.now));
    }

    /// Call it when a message may have left, or become held.
    pub(super) fn close_idle_breakers(&mut self) {
        let jobs = &self.jobs;
        let has_work =
            |scope: &Scope| jobs.iter().any(|job| covers(scope, job) && job.state != Held);
        self.breakers.retain(|scope, _| has_work(scope));
        self.evidence.failures.retain(|scope, it| scope.is_none() || it.1 > 0 || has_work(scope));
    }

    /// Says whether the failure uses no attempt.
    fn note_failure(&mut self, job: &Job, began: Time, is_worker_broken: bool) -> bool {
        let scope = self.scope_of(&job.group).unwrap();
        let (is_last, groups) = (self.is_out_of_attempts(job), &self.evidence.groups_delivered);
        let is_head =
            self.settings.ordered && (scope.is_some() || groups.iter().all(|it| *it == groups[0]));
        let is_first = job.deliveries == 1 || (job.receive_count == 1 && job.failures.is_empty());
        let is_closed = self.probing(&scope).is_none();
        let (acked, failures) = self.evidence.failures.entry(scope.clone()).or_default();
        let counts = is_closed && (is_head || is_first) && began >= *acked;
        *failures += u32::from(counts);
        let failures = *failures;
        let (acked, failing_groups) = self.evidence.failures.entry(None).or_default();
        *failing_groups += u32::from(scope.is_some() && counts && failures == 1 && began >= *acked);
        let groups = BTreeSet::from_iter(self.jobs.iter().map(|job| &job.group)).len() as u32;
        let is_shared = scope.is_some() && *failing_groups >= 5 && *failing_groups > groups / 2;
        let ready = Vec::from_iter(self.within(&scope).filter(|it| it.state == Ready));
        let has_others =
            !self.settings.ordered && ready.len() >= 4 && ready[ready.len() - 1].deliveries == 0;
        match self.probing(&scope) {
            Some(Breaker { phase: Phase::Open, .. }) => {}
            _ if is_worker_broken => return true,
            Some(Breaker { probe, probes, failed_probes: 2, .. }) if probe == Some(job.seq) => {
                self.enter_phase(&scope, Phase::Open, probes);
            }
            Some(it) if it.probe == Some(job.seq) => {
                self.breakers.insert(
                    scope.clone(),
                    Breaker { probe: None, failed_probes: it.failed_probes + 1, ..it },
                );
            }
            Some(_) => {}
            None if (is_last && is_shared) || (is_head && (failures >= 3 || is_last)) => {
                self.enter_phase(&scope, Phase::Open, 0)
            }
            None if !is_head && (failures >= 5 || (is_last && failures > 0 && has_others)) => {
                self.enter_phase(&scope, Phase::Checking, 0)
            }
            None => {}
        }
        self.probing(&scope).is_some_and(|it| match it.phase {
            Phase::Open => self.now < it.since + self.settings.breaker_max,
            _ => is_last,
        })
    }

    fn enter_phase(&mut self, scope: &Scope, phase: Phase, probes: u32) {
        let (since, interval) = (self.now, 1);
        let next_probe = if phase == Phase::Open { since + self.scaled(interval) } else { since };
        self.evidence.failures.remove(scope);
        self.breaker_openings += u64::from(phase == Phase::Open);
        let breaker =
            Breaker { phase, since, next_probe, interval, probe: None, probes, failed_probes: 0 };
        self.breakers.insert(scope.clone(), breaker);
    }

    fn scaled(&self, interval: u32) -> Duration {
        (self.settings.backoff.max(ms(100)) * interval).min(self.settings.max_backoff)
    }

    fn probing(&self, scope: &Scope) -> Option<Breaker> {
        self.breaker(scope).filter(|it| it.phase != Phase::Recovering)
    }

    fn within(&self, scope: &Scope) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(move |job| covers(scope, job))
    }
}

fn covers(scope: &Scope, job: &Job) -> bool {
    scope.as_ref().is_none_or(|group| *group == job.group)
}

impl Model {
    /// Follows a failure that is not permanent, and says whether it uses no attempt.
    pub(super) fn is_failure_free(&mut self, id: QueueId, seq: Seq, worker: &str) -> bool {
        let job = self.job(id, seq).clone();
        if self.queue(id).scope_of(&job.group).is_none() || job.state != Leased || job.is_cancelled
        {
            return false;
        }
        self.queue_mut(id).evidence.workers.entry(worker.into()).and_modify(|it| it.1 += 1);
        let has_seen_ack = self.queue_mut(id).evidence.have_seen_ack.remove(worker);
        let (queue, workers) = (self.queue(id), &self.queue(id).evidence.workers);
        let is_sound_and_busy = |(name, &(seq, failures)): (&String, &(Seq, u32))| {
            let holder =
                queue.get(seq).filter(|job| job.state == Leased).and_then(|job| job.holder);
            failures < 3 && holder.is_some_and(|it| self.deliveries[it].worker == *name)
        };
        let is_broken = workers.get(worker).is_some_and(|it| it.1 >= 3)
            && (has_seen_ack || workers.iter().any(is_sound_and_busy));
        let began = self.deliveries[job.holder.unwrap()].granted;
        self.queue_mut(id).note_failure(&job, began, is_broken)
    }
}
