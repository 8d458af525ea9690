//! Runs an engine for real: one thread steps it by the clock, and another saves its checkpoints
//! and watches the disk.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use metrics::{gauge, histogram};
use tokio::sync::oneshot;

use super::{Engine, Error, Handle, inbox::Inbox};
use crate::{
    core::{Now, Secret, Time},
    journal::Index,
    store::{self, Checkpoint, Space, Store},
};

const DISK_WATCH: Duration = Duration::from_millis(250);

/// An engine on its threads.
pub struct Running {
    pub handle: Handle,
    shared: Arc<Shared>,
    ended: oneshot::Receiver<Result<(), Error>>,
}

struct Shared {
    inbox: Arc<Inbox>,
    stopping: AtomicBool,
    storage_full: AtomicBool,
}

struct Saved {
    index: Index,
    can_shrink: bool,
}

/// Broker time: it runs with the monotonic clock, from where the last run left off plus the wall
/// clock's gap, if that is positive.
struct Clock {
    started: Instant,
    start: Time,
}

pub fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Clock {
    fn after(last: Option<Now>) -> Self {
        let gap = |last: Now| Duration::from_millis(wall_ms().saturating_sub(last.wall_ms));
        Self { started: Instant::now(), start: last.map_or(Time(0), |last| last.time + gap(last)) }
    }

    fn now(&self) -> Now {
        Now { time: self.start + self.started.elapsed(), wall_ms: wall_ms() }
    }

    fn until(&self, time: Time) -> Duration {
        time.since(self.start).saturating_sub(self.started.elapsed())
    }
}

/// Starts a recovered engine. Every lease begins again before this returns.
pub fn start(mut engine: Engine, mut store: Store, space: Space) -> Result<Running, Error> {
    let shared = Arc::new(Shared {
        inbox: engine.inbox.clone(),
        stopping: AtomicBool::new(false),
        storage_full: AtomicBool::new(false),
    });
    watch_disk(&space, &store, &shared)?;
    let clock = Clock::after(engine.last_commit());
    engine.run_alone(&mut store, clock.now(), |txn| txn.start(Secret(rand::random())))?;

    let handle = engine.handle();
    let (end, ended) = oneshot::channel();
    let run = {
        let shared = shared.clone();
        move || {
            let result = run(engine, store, &space, &clock, &shared);
            shared.inbox.close();
            _ = end.send(result);
        }
    };
    thread::Builder::new().name("engine".into()).spawn(run).expect("a thread can be started");
    Ok(Running { handle, shared, ended })
}

impl Running {
    /// Asks the engine to save everything into sled and end.
    pub fn stop(&self) {
        self.shared.stopping.store(true, SeqCst);
        self.shared.inbox.ring();
    }

    /// Waits for the engine to end, which unasked it does only with an error. Cancel-safe.
    pub async fn ended(&mut self) -> Result<(), Error> {
        (&mut self.ended).await.expect("a panic ends the process")
    }
}

fn run(
    mut engine: Engine,
    mut store: Store,
    space: &Space,
    clock: &Clock,
    shared: &Shared,
) -> Result<(), Error> {
    thread::scope(|scope| {
        let (to_save, checkpoints) = mpsc::sync_channel(1);
        let (report, reports) = mpsc::sync_channel(1);
        let store = &mut store;
        let save = move || {
            if let Err(error) = keep_saving(store, space, shared, &checkpoints, &report) {
                _ = report.send(Err(error));
                shared.inbox.ring();
            }
        };
        let saver = thread::Builder::new().name("checkpoint".into()).spawn_scoped(scope, save);
        saver.expect("a thread can be started");

        while !shared.stopping.load(SeqCst) || engine.is_saving() {
            shared.inbox.wait(engine.next_wake().map(|wake| clock.until(wake)));
            if let Ok(saved) = reports.try_recv() {
                let Saved { index, can_shrink } = saved?;
                engine.saved(index)?;
                if can_shrink {
                    engine.checkpoint_soon(clock.now().time);
                }
            }
            engine.set_storage_full(shared.storage_full.load(SeqCst));
            engine.step(|| clock.now())?;
            if !shared.stopping.load(SeqCst)
                && let Some(checkpoint) = engine.checkpoint_if_due(clock.now().time)
            {
                // If the saver has failed, its report is on the way.
                _ = to_save.send(checkpoint);
            }
        }
        Ok::<_, Error>(())
    })?;
    engine.run_alone(&mut store, clock.now(), |txn| txn.stop())?;
    engine.save_all(&mut store)
}

fn keep_saving(
    store: &mut Store,
    space: &Space,
    shared: &Shared,
    checkpoints: &Receiver<Checkpoint>,
    report: &SyncSender<Result<Saved, store::Error>>,
) -> Result<(), store::Error> {
    loop {
        match checkpoints.recv_timeout(DISK_WATCH) {
            Ok(checkpoint) => {
                let (index, started) = (checkpoint.index, Instant::now());
                store.save(checkpoint)?;
                histogram!("leaseq_checkpoint_seconds").record(started.elapsed());
                // Before the journal is freed, so that sends cannot fill it on an old reading.
                watch_disk(space, store, shared)?;
                _ = report.send(Ok(Saved { index, can_shrink: store.can_shrink() }));
                shared.inbox.ring();
            }
            Err(RecvTimeoutError::Timeout) => watch_disk(space, store, shared)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn watch_disk(space: &Space, store: &Store, shared: &Shared) -> Result<(), store::Error> {
    let reading = space.secure(store.live_bytes())?;
    gauge!("leaseq_disk_free_bytes").set(reading.free_bytes as f64);
    gauge!("leaseq_storage_full").set(u8::from(reading.is_full));
    match (shared.storage_full.swap(reading.is_full, SeqCst), reading.is_full) {
        (false, true) => {
            tracing::warn!(
                free_bytes = reading.free_bytes,
                "the disk is nearly full; refusing sends"
            )
        }
        (true, false) => {
            tracing::info!(free_bytes = reading.free_bytes, "the disk has room; taking sends again")
        }
        _ => {}
    }
    Ok(())
}
