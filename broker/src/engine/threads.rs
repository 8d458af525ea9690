//! Runs an engine for real: one thread steps it by the clock, and another saves its checkpoints
//! and watches the disk.
//!
//! An engine follows its journal until it may lead, which for a single broker is at once. It never
//! goes back to following: what it has worked out may not be what was committed, so it ends.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use metrics::histogram;
use parking_lot::Mutex;

use super::{Engine, Error, Handle, clock::Clock, disk::DiskWatch, inbox::Inbox};
use crate::{
    core::{Secret, Txn},
    journal::Index,
    store::{self, Checkpoint, Medium, Store},
};

const DISK_WATCH: Duration = Duration::from_millis(250);
/// How often an idle engine looks at a shared journal. A follower takes in many commits at a time.
const JOURNAL_WATCH: Duration = Duration::from_millis(20);
/// How soon an engine that waits for a timer notices that the wall clock has been set.
const CLOCK_WATCH: Duration = Duration::from_secs(1);

/// An engine on its threads.
pub struct Running {
    pub handle: Handle,
    pub store: Weak<Mutex<Store>>,
    shared: Arc<Shared>,
    events: tokio::sync::mpsc::Receiver<Event>,
}

/// Each comes at most once, in this order.
pub enum Event {
    /// Every lease has begun again, and requests are taken.
    Leads,
    /// Unasked, it ends only with an error.
    Ended(Result<(), Error>),
}

struct Shared {
    inbox: Arc<Inbox>,
    stopping: AtomicBool,
    disk: DiskWatch,
}

struct Saved {
    index: Index,
    can_shrink: bool,
}

/// Starts a recovered engine.
pub fn start(mut engine: Engine, mut store: Store, medium: Medium) -> Result<Running, Error> {
    let shared = Arc::new(Shared {
        inbox: engine.inbox.clone(),
        stopping: AtomicBool::new(false),
        disk: DiskWatch::start(medium, &engine, &mut store)?,
    });
    let store = Arc::new(Mutex::new(store));
    let (tell, events) = tokio::sync::mpsc::channel(2);
    let running = Running {
        handle: engine.handle(),
        store: Arc::downgrade(&store),
        shared: shared.clone(),
        events,
    };

    let (to_save, checkpoints) = mpsc::sync_channel(1);
    let (report, reports) = mpsc::sync_channel(1);
    spawn("checkpoint", {
        let (store, shared) = (store.clone(), shared.clone());
        move || {
            if let Err(error) = keep_saving(&store, &shared, &checkpoints, &report) {
                _ = report.send(Err(error));
                shared.inbox.wake();
            }
        }
    });
    spawn("engine", move || {
        let leads = || _ = tell.try_send(Event::Leads);
        let ran = run(&mut engine, &shared, &to_save, &reports, leads);
        // Before the state is saved or freed, which takes long if it is large.
        engine.resign();
        shared.inbox.close();
        let ended = ran.and_then(|()| {
            if engine.is_saving() {
                engine.saved(reports.recv().expect("the saver reports before it ends")?.index)?;
            }
            shared.disk.prepare_to_write()?;
            engine.save_all(&mut store.lock())
        });
        _ = tell.try_send(Event::Ended(ended));
    });
    Ok(running)
}

impl Running {
    /// Asks the engine to give up the lead, save everything into sled and end.
    pub fn stop(&self) {
        self.shared.stopping.store(true, SeqCst);
        self.shared.inbox.wake();
    }

    /// Cancel-safe.
    pub async fn next_event(&mut self) -> Event {
        self.events.recv().await.expect("nothing is awaited after the end")
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(work).expect("a thread can be started");
}

fn run(
    engine: &mut Engine,
    shared: &Shared,
    to_save: &SyncSender<Checkpoint>,
    reports: &Receiver<Result<Saved, store::Error>>,
    announce_lead: impl Fn(),
) -> Result<(), Error> {
    let watch = engine.is_shared().then_some(JOURNAL_WATCH);
    let set_clock = if engine.is_shared() { Clock::at } else { Clock::after };
    let (mut clock, mut leads) = (set_clock(engine.last_commit()), false);
    while !shared.stopping.load(SeqCst) {
        if let Ok(saved) = reports.try_recv() {
            let Saved { index, can_shrink } = saved?;
            engine.saved(index)?;
            if can_shrink {
                engine.checkpoint_soon(clock.now().time);
            }
        }
        if !leads {
            let may_lead = engine.may_lead()?;
            if engine.catch_up()? {
                clock = set_clock(engine.last_commit());
            }
            let start = |txn: &mut Txn<'_>| txn.start(Secret(rand::random()));
            leads = may_lead && engine.run_if_room(clock.now(), start)?;
            leads.then(&announce_lead);
        }
        shared.disk.inform(engine);
        if leads {
            engine.keep_lead(clock.now())?;
            engine.fit_smallest_node();
            engine.step_or_advance(&mut clock)?;
        }
        if let Some(checkpoint) = engine.checkpoint_if_due(clock.now().time) {
            // If the saver has failed, its report is on the way.
            _ = to_save.send(checkpoint);
        }
        let due = engine.next_wake().filter(|_| leads).map(|it| clock.until(it).min(CLOCK_WATCH));
        shared.inbox.wait(due.into_iter().chain(watch).min());
    }
    if leads { engine.stamp(clock.now()) } else { Ok(()) }
}

fn keep_saving(
    store: &Mutex<Store>,
    shared: &Shared,
    checkpoints: &Receiver<Checkpoint>,
    report: &SyncSender<Result<Saved, store::Error>>,
) -> Result<(), store::Error> {
    loop {
        match checkpoints.recv_timeout(DISK_WATCH) {
            Ok(checkpoint) => {
                let (index, started) = (checkpoint.index, Instant::now());
                let mut store = store.lock();
                shared.disk.prepare_to_write()?;
                store.save(checkpoint)?;
                histogram!("leaseq_checkpoint_seconds").record(started.elapsed());
                // Before the journal is freed, so that sends cannot fill it on an old reading.
                shared.disk.measure(&mut store)?;
                _ = report.send(Ok(Saved { index, can_shrink: store.can_shrink() }));
                shared.inbox.wake();
            }
            Err(RecvTimeoutError::Timeout) => shared.disk.measure(&mut store.lock())?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
