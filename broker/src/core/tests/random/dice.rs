//! Random arguments, from ranges so narrow that names, keys and deadlines keep colliding.

use std::time::Duration;

use leaseq_proto::Setting;
use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::core::{
    tests::broker::{mins, ms},
    *,
};

const QUEUES: &[&str] = &["a", "b", "c", "a.dlq", "b.dlq"];

/// Each setting with the values worth trying, some of which are refused.
const SETTINGS: &[(&str, &[&str])] = &[
    ("visibility_timeout", &["1ms", "100ms", "1s", "1h", "0s"]),
    ("max_receive_count", &["1", "1", "2", "3", "unlimited"]),
    ("dead_letter_queue", &["none", "a.dlq", "a.dlq", "b.dlq", "a", "b", "c"]),
    ("backoff", &["0s", "25ms", "100ms", "2s"]),
    ("max_backoff", &["0s", "300ms", "5s"]),
    ("overflow", &["reject", "drop-oldest"]),
    ("ttl", &["none", "none", "300ms", "3s", "1h"]),
    ("on_expiry", &["dead-letter", "drop"]),
    ("max_leased", &["unlimited", "1", "3"]),
    ("max_leased_per_group", &["unlimited", "1", "2"]),
    ("rate_limit", &["unlimited", "1/100ms", "3/100ms", "5/s", "4/7s"]),
    ("ordered", &["true", "false"]),
    ("idempotency_window", &["100ms", "2s", "1h"]),
    ("retention", &["none", "300ms", "3s", "1h"]),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Small,
    /// With floods that span pages, chunks of keys and slices of background work.
    Large,
}

pub struct Dice {
    rng: StdRng,
    pub scale: Scale,
    /// What times of day are drawn around.
    pub wall_ms: u64,
    pub flows: Vec<FlowId>,
}

impl Dice {
    pub fn new(seed: u64, scale: Scale) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), scale, wall_ms: 0, flows: Vec::new() }
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }

    pub fn maybe<T>(&mut self, chances: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(chances).then(|| make(self))
    }

    pub fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| make(self)).collect()
    }

    /// An index below `end`, usually one of the last few.
    pub fn recent(&mut self, end: usize) -> usize {
        let reach = if self.one_in(5) { end } else { end.min(4) };
        end - 1 - self.below(reach)
    }

    pub fn queue(&mut self) -> &'static str {
        if self.one_in(3) { QUEUES[0] } else { self.pick(QUEUES) }
    }

    pub fn flow(&mut self) -> Option<FlowId> {
        let at = (!self.flows.is_empty()).then(|| self.recent(self.flows.len()))?;
        Some(self.flows[at])
    }

    pub fn span(&mut self) -> Duration {
        ms(self.pick(&[0, 1, 99, 100, 101, 300, 1_000, 3_000]))
    }

    pub fn pausing(&mut self) -> Pause {
        let timed = Pause::For(self.span().max(ms(1)));
        self.pick(&[Pause::Off, Pause::Off, Pause::Off, Pause::UntilResumed, timed, timed])
    }

    pub fn pause(&mut self) -> Duration {
        match self.below(40) {
            0 => mins(self.pick(&[1, 14, 15, 16, 30, 90])),
            1..12 => self.span(),
            _ => ms(self.pick(&[0, 0, 1, 10])),
        }
    }

    pub fn settings(&mut self, most: usize) -> Vec<Setting> {
        let (counts, sizes) = match self.scale {
            Scale::Small => (["0", "2", "4", "8", "unlimited"], ["0", "30", "60", "150", "none"]),
            Scale::Large => (["300", "1030", "none", "none", "none"], ["9000"; 5]),
        };
        self.some(most, |dice| {
            let (name, values) = match dice.below(8) {
                0 => ("max_messages", &counts[..]),
                1 if dice.one_in(2) => ("max_bytes", &sizes[..]),
                2 => SETTINGS[SETTINGS.len() - 1],
                _ => dice.pick(SETTINGS),
            };
            Setting::parse(name, dice.pick(values)).unwrap()
        })
    }

    pub fn message(&mut self) -> NewMessage {
        let size = self.pick(&[0, 1, 5, 10, 10, 40]);
        let message = NewMessage {
            payload: self.rng.random::<[u8; 4]>().to_vec().into(),
            size,
            due: self.maybe(4, Self::due).unwrap_or_default(),
            is_awaited: self.one_in(20),
            flow: match (self.below(8), self.flow()) {
                (0..3, Some(id)) => Membership::Named(id),
                (3, _) => Membership::None,
                _ => Membership::Default,
            },
            ttl: self.maybe(8, Self::span),
            may_expire_while_delayed: self.one_in(2),
            priority: self.pick(&[0, 0, 0, 0, 1, 9]),
            group: self.pick(&["", "", "x", "y", "z"]).into(),
            idempotency_key: self.maybe(5, |dice| dice.below(4).to_string()),
            unique: self.maybe(3, |dice| Box::new(dice.unique())),
        };
        // The service lets a message have a debounce or a time of day, but not both.
        let is_debounced = message.unique.as_ref().is_some_and(|it| it.debounce_max.is_some());
        if is_debounced { NewMessage { due: Due::After(self.span()), ..message } } else { message }
    }

    pub fn due(&mut self) -> Due {
        match self.below(8) {
            0 => Due::At { wall_ms: self.wall_ms - self.pick(&[0, 2_000, 2_001]) },
            1..4 => Due::At { wall_ms: self.wall_ms + self.span().as_millis() as u64 },
            _ => Due::After(self.span()),
        }
    }

    pub fn result(&mut self) -> Option<JobResult> {
        let too_large = ResultError::TooLarge { bytes: 9, limit: 8 };
        self.maybe(2, |dice| {
            dice.maybe(8, |_| Err(too_large)).unwrap_or(Ok(dice.below(100).to_string().into()))
        })
    }

    pub fn progress(&mut self) -> Option<String> {
        self.maybe(2, |dice| dice.below(10).to_string().repeat(dice.pick(&[0, 1, 1, 4_096, 4_097])))
    }

    pub fn flood(&mut self) -> Vec<NewMessage> {
        let flood = (0..1_100).map(|_| {
            let idempotency_key = Some(self.below(100_000).to_string());
            NewMessage {
                idempotency_key,
                unique: None,
                is_awaited: false,
                may_expire_while_delayed: true,
                ..self.message()
            }
        });
        flood.collect()
    }

    pub fn params(&mut self) -> ReceiveParams {
        let many = if self.scale == Scale::Large { 150 } else { 10 };
        ReceiveParams {
            runs: Runs::No,
            max_messages: self.pick(&[1, 1, 2, 3, many]),
            lease: self.maybe(3, |dice| dice.span().max(ms(1))),
            worker: self.pick(&["ann", "bo"]).into(),
        }
    }

    pub fn nack(&mut self) -> Nack {
        let after = Retry::After(self.span());
        let retry = self.pick(&[Retry::Backoff, Retry::Backoff, after, Retry::Never]);
        Nack { reason: self.below(100).to_string(), detail: self.below(100).to_string(), retry }
    }

    pub fn backpressure(&mut self) -> Backpressure {
        let shut = self.pick(&[
            Backpressure::BehindWaiters,
            Backpressure::TimedOut,
            Backpressure::StorageFull,
        ]);
        if self.one_in(10) { shut } else { Backpressure::None }
    }

    pub fn action(&mut self) -> Action {
        let to = self.maybe(3, |dice| dice.queue().to_owned());
        let pace = Duration::from_micros(self.pick(&[0, 0, 300, 33_333, 500_000]));
        if self.one_in(3) { Action::Purge } else { Action::Redrive { to, pace } }
    }

    fn unique(&mut self) -> Unique {
        let debounce_max = self.maybe(4, Self::span);
        Unique {
            key: self.pick(&["u", "u", "v"]).into(),
            max_copies: self.pick(&[1, 1, 2]),
            count_running: self.one_in(3),
            replace: debounce_max.is_some() || self.one_in(2),
            debounce_max,
        }
    }
}
