//! Open-loop load: the time from when a send was meant to happen until its delivery.
//!
//! Sends are due at even intervals, whatever became of the earlier ones. A send that finds every
//! producer busy waits, and that wait counts.

use std::{
    cell::RefCell,
    convert::Infallible,
    rc::Rc,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use bytes::{Buf, Bytes};
use hdrhistogram::Histogram;
use tokio::{sync::Semaphore, task::JoinSet};

use crate::{
    cycles::{Shape, WARM_UP, keep_running},
    systems::{Producer, System, Worker},
};

/// In microseconds.
pub type Latencies = Histogram<u64>;

struct Schedule {
    started: Instant,
    interval: Duration,
    /// A permit for each send that is due and not yet begun.
    due: Arc<Semaphore>,
    begun: RefCell<u32>,
    latencies: RefCell<Latencies>,
}

pub async fn measure(
    system: &dyn System,
    queue: &str,
    (shape, messages_per_second): (Shape, f64),
    time: Duration,
) -> Result<Latencies> {
    let pairs = shape.connect(system, queue).await?;
    let schedule = Rc::new(Schedule {
        started: Instant::now(),
        interval: Duration::from_secs_f64(shape.batch as f64 / messages_per_second),
        due: Arc::new(Semaphore::new(0)),
        begun: RefCell::new(0),
        latencies: RefCell::new(Histogram::new(3)?),
    });
    let mut tasks = JoinSet::new();
    for (producer, worker) in pairs {
        tasks.spawn_local(send(schedule.clone(), shape, producer));
        tasks.spawn_local(work(schedule.clone(), worker));
    }
    // The runtime's timers tick in whole milliseconds, which is longer than a delivery takes.
    let (started, interval, due) = (schedule.started, schedule.interval, schedule.due.clone());
    thread::spawn(move || {
        for next in (1..).map(|count| started + interval * count).take_while(|_| !due.is_closed()) {
            thread::sleep(next.saturating_duration_since(Instant::now()));
            due.add_permits(1);
        }
    });

    keep_running(&mut tasks, WARM_UP).await?;
    schedule.latencies.borrow_mut().clear();
    keep_running(&mut tasks, time).await?;
    tasks.shutdown().await;
    schedule.due.close();
    Ok(schedule.latencies.borrow().clone())
}

async fn send(
    schedule: Rc<Schedule>,
    shape: Shape,
    mut producer: Box<dyn Producer>,
) -> Result<Infallible> {
    loop {
        schedule.due.acquire().await?.forget();
        let number = schedule.begun.replace_with(|begun| *begun + 1) + 1;
        let stamp = |body: Bytes| [&number.to_be_bytes(), &body[4..]].concat().into();
        producer.send(shape.bodies().into_iter().map(stamp).collect()).await?;
    }
}

async fn work(schedule: Rc<Schedule>, mut worker: Box<dyn Worker>) -> Result<Infallible> {
    loop {
        let bodies = worker.turn().await?;
        let now = schedule.started.elapsed();
        for mut body in bodies {
            let late = now - schedule.interval * body.get_u32();
            schedule.latencies.borrow_mut().record(late.as_micros() as u64)?;
        }
    }
}
