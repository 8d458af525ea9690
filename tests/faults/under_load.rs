//! Real faults under a load with every feature on, judged by the history of what clients were told.

use std::{collections::BTreeMap, time::Duration};

use rand::{random_range, seq::IndexedRandom};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use crate::{
    harness::{history::Load, *},
    scaled,
};

/// A history is judged, and a new broker begun, after this many faults.
const ROUND: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    Kill,
    KillInRecovery,
    /// At a write to the store, which is part way through a checkpoint or its clean-up.
    KillInCheckpoint,
    /// Between a checkpoint's last write and the journal's letting go.
    KillAtCheckpointSync,
    Pause,
    PowerCut,
    PowerCutInRecovery,
    FailedJournalSync,
    FailedStoreSync,
    FullDisk,
    CutConnections,
    HalfOpenConnections,
    /// By enough for schedules to miss times.
    ClockForward,
    ClockBack,
    /// By so little that the times which schedules have just sent come round again.
    ClockJustBack,
}

/// The broker goes first, so that it ends before its disk does.
struct Site {
    broker: Broker,
    disk: Option<Disk>,
    proxy: Proxy,
    load: Load,
    last_recovery: Duration,
    clock_offset_seconds: i64,
}

impl Site {
    async fn open(blows: &[Blow]) -> Option<Self> {
        let needs_disk = blows.iter().any(|it| matches!(it, Blow::PowerCut | Blow::FullDisk));
        let disk = if needs_disk { Some(Disk::of(2048 * MIB).await?) } else { None };
        let mut broker = disk.as_ref().map_or_else(Broker::stopped, Disk::broker);
        if blows.contains(&Blow::ClockForward) {
            broker.fake_clock();
        }
        broker.configure(Load::CONFIG);
        broker.start().await;
        let proxy = Proxy::to(&broker).await;
        let load = Load::start(&proxy.url).await;
        Some(Self { broker, disk, proxy, load, last_recovery: SECOND / 2, clock_offset_seconds: 0 })
    }

    async fn start(&mut self) {
        let began = Instant::now();
        self.broker.start().await;
        self.last_recovery = began.elapsed();
    }

    async fn begin_recovery(&mut self) {
        self.broker.spawn();
        sleep(self.last_recovery.mul_f64(random_range(0.0..1.0))).await;
    }

    async fn cut_power(&mut self) {
        let disk = self.disk.as_ref().unwrap();
        disk.cut_power().await;
        self.broker.kill().await;
        disk.restore_power().await;
    }

    /// Tampers with a system call, which ends the broker. `None` where that is not permitted.
    async fn die_of(&mut self, file: &str, fault: &str) -> Option<Exit> {
        let file = self.broker.data_dir.join(file);
        let _strace = Strace::inject(&mut self.broker, &file, fault).await?;
        Some(self.broker.exit().await)
    }

    /// Returns with the broker running.
    async fn strike(&mut self, blow: Blow) -> Option<()> {
        match blow {
            Blow::Kill => self.broker.kill().await,
            Blow::KillInRecovery => {
                self.broker.kill().await;
                self.begin_recovery().await;
                self.broker.kill().await;
            }
            Blow::KillInCheckpoint => {
                let fault = format!("pwrite64:signal=KILL:when={}", random_range(1..3));
                assert_eq!(self.die_of("store/db", &fault).await?.status, None);
            }
            Blow::KillAtCheckpointSync => {
                assert_eq!(self.die_of("store/db", "fdatasync:signal=KILL").await?.status, None);
            }
            Blow::PowerCut => self.cut_power().await,
            Blow::PowerCutInRecovery => {
                self.cut_power().await;
                self.begin_recovery().await;
                self.cut_power().await;
            }
            Blow::FailedJournalSync => {
                let fault = format!("fdatasync:error=EIO:when={}", random_range(1..100));
                self.die_of("journal", &fault).await?.failed("cannot sync the journal");
            }
            Blow::FailedStoreSync => {
                self.die_of("store/db", "fdatasync:error=EIO:when=1").await?.failed("store failed");
            }
            survivable => {
                self.disturb(survivable).await;
                assert!(self.broker.process().is_running(), "{survivable:?} ended the broker");
                return Some(());
            }
        }
        self.start().await;
        Some(())
    }

    async fn disturb(&mut self, blow: Blow) {
        match blow {
            Blow::Pause => {
                self.broker.process().signal(Signal::STOP);
                sleep(SECOND.mul_f64(random_range(0.1..4.0))).await;
                self.broker.process().signal(Signal::CONT);
            }
            Blow::FullDisk => {
                self.load.expect_full_disk();
                let _hog = self.disk.as_ref().unwrap().fill();
                let is_full =
                    async || self.broker.metrics().await.value("leaseq_storage_full") > 0.0;
                until("the alarm", is_full).await;
                sleep(SECOND.mul_f64(random_range(0.0..3.0))).await;
            }
            Blow::CutConnections => self.proxy.cause(Fault::Cut),
            Blow::HalfOpenConnections => self.proxy.cause(Fault::Freeze),
            Blow::ClockForward => self.step_clock(random_range(120..5_400)).await,
            Blow::ClockBack => self.step_clock(-random_range(120..5_400)).await,
            Blow::ClockJustBack => self.step_clock(-random_range(1..3)).await,
            _ => unreachable!("{blow:?} ends the broker"),
        }
    }

    async fn step_clock(&mut self, seconds: i64) {
        self.clock_offset_seconds += seconds;
        self.broker.set_clock(&format!("{:+}", self.clock_offset_seconds));
        // A step that no commit has recorded would count as downtime after a kill.
        let client = self.broker.client().await;
        client.pause_queue("plain-1").await.unwrap();
        client.resume_queue("plain-1").await.unwrap();
    }

    /// Most faults come soon, and some after a checkpoint or two.
    async fn let_load_run(&mut self) {
        let acks = *[10, 30, 60, 100, 150, 300, 2_500].choose(&mut rand::rng()).unwrap();
        self.load.progress(random_range(1..acks)).await;
    }
}

/// Deals so many blows, each kind in turn.
async fn withstand(blows: &[Blow], count: usize) -> Option<()> {
    let (mut dealt, mut sends, mut leases) = (BTreeMap::<_, usize>::new(), 0, 0);
    for round in Vec::from_iter(blows.iter().cycle().take(count)).chunks(ROUND) {
        let mut site = Site::open(blows).await?;
        for &&blow in round {
            site.let_load_run().await;
            site.strike(blow).await?;
            *dealt.entry(blow).or_default() += 1;
        }
        site.load.progress(100).await;
        site.load.stop().await;
        site.broker.restart().await;
        let history = site.load.take_history(&site.broker.client().await).await;
        history.assert_sound();
        report(&history.schedules_and_flows());
        (sends, leases) = (sends + history.sends.len(), leases + history.leases.len());
        site.broker.stop().await;
        let data_dir = site.broker.data_dir.display();
        site.broker.cli(&format!("check --data-dir {data_dir}")).await.ok();
    }
    report(&format!("no breach in {sends} sends and {leases} deliveries under {dealt:?}"));
    Some(())
}

#[tokio::test(flavor = "multi_thread")]
async fn kills() {
    withstand(&[Blow::Kill, Blow::KillInRecovery], scaled("LEASEQ_KILLS", 8)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn power_cuts() {
    let blows = [Blow::PowerCut, Blow::PowerCut, Blow::PowerCutInRecovery];
    withstand(&blows, scaled("LEASEQ_POWER_CUTS", 6)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deaths_at_a_system_call() {
    use Blow::{FailedJournalSync, FailedStoreSync, KillAtCheckpointSync, KillInCheckpoint};
    let blows = [KillInCheckpoint, KillAtCheckpointSync, FailedJournalSync, FailedStoreSync];
    withstand(&blows, scaled("LEASEQ_OTHER_FAULTS", 4)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn pauses_broken_connections_and_clock_steps() {
    use Blow::{ClockBack, ClockForward, CutConnections, HalfOpenConnections, Kill, Pause};
    let blows = [Pause, CutConnections, ClockForward, HalfOpenConnections, ClockBack, Kill];
    withstand(&blows, scaled("LEASEQ_OTHER_FAULTS", 6)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn clock_steps_between_crashes() {
    use Blow::{ClockBack, ClockForward, ClockJustBack, Kill};
    let blows = [ClockJustBack, Kill, ClockForward, Kill, ClockBack, Kill, ClockForward];
    withstand(&blows, scaled("LEASEQ_OTHER_FAULTS", 7)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn full_disks() {
    withstand(&[Blow::FullDisk, Blow::FullDisk, Blow::PowerCut], scaled("LEASEQ_OTHER_FAULTS", 3))
        .await;
}
