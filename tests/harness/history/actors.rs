//! The clients of a load: producers, workers good and bad, an operator and an auditor.
//!
//! Each finishes the call that it is in before it stops, so that every call is on record.

use std::{ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use leaseq_client::{Client, Filter, Nack, ReceiveOptions, RedriveOptions, Unique};
use rand::{RngCore, random_range, random_ratio};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Outcome, Verb,
    load::{FOLLOW_UPS, FOLLOWED, Kind, LEASE, MEMBERS},
    recorder::{Draft, Held, Recorder},
};
use crate::harness::{HOUR, MIB};

const LARGEST_BODY: usize = 16 * MIB;

#[derive(Clone)]
pub struct Actor {
    pub client: Client,
    pub recorder: Arc<Recorder>,
    pub noise: Bytes,
    pub stop: CancellationToken,
}

/// Bodies are cut from this.
pub fn noise() -> Bytes {
    let mut noise = vec![0; LARGEST_BODY];
    rand::rng().fill_bytes(&mut noise);
    noise.into()
}

pub fn some_ms(range: Range<u64>) -> Duration {
    Duration::from_millis(random_range(range))
}

impl Actor {
    /// Pauses, and says whether to go on.
    pub async fn goes_on_after(&self, pause_ms: Range<u64>) -> bool {
        self.stop.run_until_cancelled(sleep(some_ms(pause_ms))).await.is_some()
    }

    pub fn draft(&self, kind: Kind) -> Draft {
        let bytes = match (kind, random_range(0..40)) {
            (Kind::Large, 0) => LARGEST_BODY,
            (Kind::Large, _) => random_range(60_000..MIB),
            (_, 0..2) => 0,
            (_, 2) => random_range(0..20_000),
            _ => random_range(0..500),
        };
        let start = random_range(0..=LARGEST_BODY - bytes);
        let group = format!("group {}", random_range(0..8));
        let draft = self.recorder.draft(self.noise.slice(start..start + bytes), group);
        let message = draft.message.clone().priority(random_range(0..3));
        // Delays keep messages alive across checkpoints, and some to the very end.
        let message = match (kind, random_range(0..20)) {
            (Kind::Large, _) => message.delay(some_ms(0..3_000)),
            (Kind::Plain, 0) => message.delay(1_000 * HOUR),
            (Kind::Plain, 1..6) => message.delay(some_ms(0..8_000)),
            (Kind::Plain | Kind::Member, 6) => message.ttl(some_ms(1..50)),
            (Kind::Lossy, 0..8) => {
                message.unique(Unique::new(random_range(0..4).to_string()).replace())
            }
            (Kind::Limited, 0..4) => message.unique(Unique::new("job").max_copies(2)),
            (_, 19) => message.delay(some_ms(0..100)),
            _ => message,
        };
        draft.with(message)
    }

    pub async fn produce(self, queue: String, kind: Kind) {
        while self.goes_on_after(20..200).await {
            let count = if kind == Kind::Large { 1 } else { random_range(1..16) };
            let mut drafts = Vec::from_iter((0..count).map(|_| self.draft(kind)));
            let may_wait = matches!(kind, Kind::Limited | Kind::Large);
            let wait = if may_wait { some_ms(0..500) } else { Duration::ZERO };
            let is_repeated = kind == Kind::Plain && random_ratio(1, 5);
            if is_repeated {
                drafts = drafts.into_iter().map(Draft::keyed).collect();
                self.recorder.send(&self.client, &queue, &drafts, wait).await;
            }
            self.recorder.send(&self.client, &queue, &drafts, wait).await;
        }
    }

    pub async fn work(self, queue: String) {
        let mut done = Vec::new();
        while self.goes_on_after(0..30).await {
            let options = ReceiveOptions::new().max(random_range(1..20)).wait(some_ms(0..300));
            let leases = self.recorder.receive(&self.client, &queue, &done, options).await;
            let jobs = leases.into_iter().map(|held| self.handle(&queue, held));
            done = join_all(jobs).await.into_iter().flatten().collect();
        }
    }

    /// Gives the lease back if its ack is to go with the next receive.
    async fn handle(&self, queue: &str, held: Held) -> Option<Held> {
        let (Self { client, recorder, .. }, receipt) = (self, &held.receipt);
        let nack =
            async |nack| recorder.act(&held, Verb::Nack, client.nack(queue, receipt, nack)).await;
        let ack =
            async || recorder.act(&held, Verb::Ack, client.ack_with(queue, held.ack.clone())).await;
        // These jobs take a while, so that cancels meet them running.
        while queue == FOLLOWED && random_ratio(3, 5) {
            sleep(some_ms(0..60)).await;
            recorder.report(client, &held).await;
        }
        if random_ratio(1, 10) {
            let by = some_ms(1..1_500);
            recorder.act(&held, Verb::Extend(by), client.extend(queue, receipt, by)).await;
        }
        match random_range(0..200) {
            // It dies, or stalls until about the end of its lease.
            0..6 => {}
            6 => _ = (sleep(LEASE).await, ack().await),
            7..50 => _ = nack(Nack::new("busy").detail("try later")).await,
            50..56 => _ = nack(Nack::new("poison").permanent()).await,
            56..66 => {
                let release = client.release(queue, receipt, some_ms(0..20));
                recorder.act(&held, Verb::Release, release).await;
            }
            66..80 => {
                let (to, follow_up) = self.follow_up(queue, &held);
                recorder.ack_and_send(client, queue, &held, to, follow_up).await;
            }
            80..130 if ack().await != Outcome::Unknown => {}
            _ => return Some(held),
        }
        None
    }

    fn follow_up(&self, queue: &str, held: &Held) -> (&'static str, Draft) {
        let Some(flow) = held.flow else { return (FOLLOW_UPS, self.draft(Kind::Plain)) };
        let draft = self.draft(Kind::Member);
        // A dead letter may have been counted already, and then has no flow to pass on.
        if queue.ends_with(".dlq") {
            let message = draft.message.clone().no_flow();
            return (MEMBERS, draft.with(message));
        }
        (MEMBERS, draft.inheriting(flow))
    }

    /// Purges one queue, and pauses another while it redrives that one's dead letters.
    pub async fn operate(self, purged: String, redriven: String) {
        let dlq = format!("{redriven}.dlq");
        while self.goes_on_after(200..1_000).await {
            let _calling = self.recorder.unrepeatable_calls.lock().await;
            let results = [
                self.client.purge(&purged, Filter::all().reason("busy")).await.map(drop),
                self.client.pause_queue(&redriven).await.map(drop),
                self.client.redrive(&dlq, RedriveOptions::new()).await.map(drop),
                self.client.resume_queue(&redriven).await.map(drop),
            ];
            for error in results.into_iter().filter_map(Result::err) {
                self.recorder.note_error(&error);
            }
        }
    }

    pub async fn audit(self) {
        while self.goes_on_after(50..300).await {
            self.recorder.audit(&self.client).await;
        }
    }
}
