//! Many queues with every feature on, and the clients that keep them busy.

use std::{
    iter::Cycle,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
    vec,
};

use bytes::Bytes;
use leaseq_client::{Client, ClientBuilder, Error, OnExpiry, Overflow, Rate, Setting, Settings};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    History, Terms,
    actors::{Actor, noise},
    recorder::Recorder,
    scheduler,
};
use crate::harness::{HOUR, MIB, PATIENCE, SECOND, eventually, patiently, until};

const CLIENTS: usize = 5;
pub(super) const LEASE: Duration = SECOND;
/// Where workers send follow-ups: a plain queue.
pub(super) const FOLLOW_UPS: &str = "plain-0";
/// The queue that has a retention, results and progress, and whose messages are followed.
pub(super) const FOLLOWED: &str = "followed";
pub(super) const REDRIVEN: &str = "redriven";
/// Where schedules send. The second is often full.
pub(super) const SCHEDULED: &str = "scheduled";
pub(super) const SCHEDULED_FULL: &str = "scheduled-full";
/// Where most members of flows go, and where their closing messages do, which is often full.
pub(super) const MEMBERS: &str = "members";
pub(super) const CLOSINGS: &str = "closings";

/// What a queue is there to exercise.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Ordered,
    /// Bounds, waiting sends, fleet-wide limits, and a dead-letter queue that overflows.
    Limited,
    /// Every policy that removes messages.
    Lossy,
    Redriven,
    Large,
    Followed,
    Member,
    /// So small that schedules and flows wait for room.
    Tiny,
}

const QUEUES: [(&str, Kind); 10] = [
    (FOLLOW_UPS, Kind::Plain),
    ("plain-1", Kind::Plain),
    ("plain-2", Kind::Plain),
    ("plain-3", Kind::Plain),
    ("ordered-0", Kind::Ordered),
    ("ordered-1", Kind::Ordered),
    ("limited", Kind::Limited),
    ("lossy", Kind::Lossy),
    (REDRIVEN, Kind::Redriven),
    ("large", Kind::Large),
];

fn settings(kind: Kind) -> Vec<Setting> {
    let common = [
        Setting::VisibilityTimeout(LEASE),
        Setting::MaxReceiveCount(Some(3)),
        Setting::Backoff(SECOND / 50),
        Setting::IdempotencyWindow(1_000 * HOUR),
    ];
    let own = match kind {
        Kind::Plain | Kind::Redriven => vec![],
        Kind::Member => vec![Setting::OnExpiry(OnExpiry::Drop)],
        Kind::Tiny => vec![Setting::MaxMessages(Some(4))],
        Kind::Ordered => vec![Setting::Ordered(true), Setting::MaxMessages(Some(200))],
        Kind::Limited => vec![
            Setting::MaxMessages(Some(30)),
            Setting::MaxLeased(Some(8)),
            Setting::MaxLeasedPerGroup(Some(2)),
            Setting::RateLimit(Some(Rate { count: 60, per: SECOND })),
        ],
        Kind::Lossy => vec![
            Setting::MaxMessages(Some(12)),
            Setting::Overflow(Overflow::DropOldest),
            Setting::Ttl(Some(SECOND / 2)),
            Setting::OnExpiry(OnExpiry::Drop),
        ],
        Kind::Large => vec![Setting::MaxBytes(Some(48 * MIB as u64))],
        Kind::Followed => {
            vec![Setting::Retention(Some(1_000 * HOUR)), Setting::OnExpiry(OnExpiry::Drop)]
        }
    };
    [&common[..], &own].concat()
}

fn terms(settings: Settings, kind: Kind) -> Terms {
    Terms {
        max_receive_count: settings.max_receive_count,
        dead_letter_queue: settings.dead_letter_queue,
        is_ordered: settings.ordered,
        is_redriven: kind == Kind::Redriven,
    }
}

pub struct Load {
    recorder: Arc<Recorder>,
    actors: JoinSet<()>,
    stop: CancellationToken,
    patient: Client,
    clients: Cycle<vec::IntoIter<Client>>,
    noise: Bytes,
}

impl Load {
    /// What the broker's config file must say.
    pub const CONFIG: &str = "max_body_bytes = '16MiB'";

    /// Makes the queues and starts the clients.
    pub async fn start(url: &str) -> Self {
        // The hasty ones give up in most outages, and so leave outcomes unknown.
        let timeouts = [PATIENCE, PATIENCE, SECOND / 4, PATIENCE, SECOND];
        let builders = timeouts.map(|it| Client::builder().timeout(it).heartbeat(SECOND));
        let mut load = Self::start_with(url, builders).await;
        load.start_following().await;
        load.start_schedules_and_flows().await;
        load
    }

    /// Like [`Self::start`], but with no schedules or flows, and no client gives up on a broker that
    /// is merely slow. Until [`Self::start_following`], it makes only the calls of release 0.1.0.
    pub async fn start_patient(url: &str) -> Self {
        Self::start_with(url, std::array::from_fn(|_| Client::builder().timeout(PATIENCE))).await
    }

    async fn start_with(url: &str, builders: [ClientBuilder; CLIENTS]) -> Self {
        let mut clients = Vec::new();
        for builder in builders {
            let connect = async || builder.clone().connect(url).await.ok();
            clients.push(eventually("a client", connect).await);
        }

        let mut load = Self {
            recorder: Arc::new(Recorder::new()),
            actors: JoinSet::new(),
            stop: CancellationToken::new(),
            patient: clients[0].clone(),
            clients: clients.into_iter().cycle(),
            noise: noise(),
        };
        for (name, kind) in QUEUES {
            load.create(name, kind).await;
        }
        load.spawn(|actor| actor.operate("lossy".into(), REDRIVEN.into()));
        load.spawn(Actor::audit);
        for (name, kind) in QUEUES {
            load.spawn(|actor| actor.produce(name.into(), kind));
            load.spawn_workers(name);
        }
        load
    }

    /// Adds a queue whose messages are waited for, cancelled and rescheduled.
    pub async fn start_following(&mut self) {
        self.create(FOLLOWED, Kind::Followed).await;
        // Each of the clients does both.
        for _ in 0..CLIENTS {
            self.spawn(Actor::follow);
            self.spawn(|actor| actor.work(FOLLOWED.into()));
        }
    }

    async fn start_schedules_and_flows(&mut self) {
        for (name, kind) in [
            (SCHEDULED, Kind::Plain),
            (SCHEDULED_FULL, Kind::Tiny),
            (MEMBERS, Kind::Member),
            (CLOSINGS, Kind::Tiny),
        ] {
            self.create(name, kind).await;
            self.spawn_workers(name);
        }
        for settings in scheduler::kinds() {
            self.spawn(|actor| actor.schedule(settings));
            self.spawn(Actor::fan_out);
        }
    }

    fn spawn_workers(&mut self, name: &str) {
        for queue in [name.into(), name.into(), format!("{name}.dlq")] {
            self.spawn(|actor| actor.work(queue));
        }
    }

    async fn create(&self, name: &str, kind: Kind) {
        let dlq = format!("{name}.dlq");
        let room = (kind == Kind::Limited).then_some(Setting::MaxMessages(Some(1)));
        let dlq_settings = room.into_iter().chain([Setting::VisibilityTimeout(LEASE)]);
        let made = self.patient.create_queue(name, settings(kind)).await.unwrap();
        let made_dlq = self.patient.update_queue(&dlq, dlq_settings).await.unwrap();
        let queues = [made, made_dlq].map(|it| (it.name, terms(it.settings, kind)));
        self.recorder.history.lock().queues.extend(queues);
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&mut self, act: impl FnOnce(Actor) -> F) {
        let (client, noise) = (self.clients.next().unwrap(), self.noise.clone());
        let (recorder, stop) = (self.recorder.clone(), self.stop.clone());
        self.actors.spawn(act(Actor { client, noise, recorder, stop }));
    }

    /// Call it if a disk is to fill, which lets the broker forget finished messages.
    pub fn expect_full_disk(&self) {
        self.recorder.history.lock().may_forget_finished = true;
    }

    /// Waits until so many more acks have been confirmed.
    pub async fn progress(&mut self, acks: u64) {
        let goal = self.recorder.acks.load(Relaxed) + acks;
        until("the load to get on", async || {
            assert!(self.actors.try_join_next().is_none(), "a client failed");
            self.recorder.acks.load(Relaxed) >= goal
        })
        .await;
    }

    /// Lets every client finish its call. The broker must be up.
    pub async fn stop(&mut self) {
        self.stop.cancel();
        while let Some(ended) = patiently("the clients to stop", self.actors.join_next()).await {
            ended.expect("no client fails");
        }
    }

    /// Runs `work` while no purge or redrive is asked for.
    pub async fn without_unrepeatable_calls(&self, work: impl Future<Output = ()>) {
        let _held_back = self.recorder.unrepeatable_calls.lock().await;
        work.await;
    }

    /// The errors so far, but for a queue's own refusals, such as `queue_full` or `stale_receipt`.
    pub fn failed_calls(&self) -> Vec<Error> {
        self.recorder.failed_calls.lock().clone()
    }

    /// Adds what is left in the queues. A call that a client gave up on must no longer be able to
    /// take effect, so restart the broker between [`Self::stop`] and this.
    pub async fn take_history(&self, client: &Client) -> History {
        if self.recorder.history.lock().queues.contains_key(CLOSINGS) {
            self.recorder.stop_schedules(client).await;
            // With room, every flow that is due must close.
            client.update_queue(CLOSINGS, [Setting::MaxMessages(None)]).await.unwrap();
        }
        self.recorder.get_all(client).await;
        self.recorder.take_census(client).await;
        std::mem::take(&mut self.recorder.history.lock())
    }
}
