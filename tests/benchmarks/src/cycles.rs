//! Closed-loop load: how many messages a second go all the way from a send to an ack.

use std::{cell::Cell, convert::Infallible, rc::Rc, sync::LazyLock, time::Duration};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use rand::{Rng, RngCore, SeedableRng, rngs::SmallRng};
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, timeout},
};

use crate::systems::{Pair, Producer, System, Worker};

pub const WARM_UP: Duration = Duration::from_millis(250);
/// How many batches each producer may be ahead of the workers by.
const LEAD_BATCHES: usize = 4;
/// Bodies are cut from this much noise, which is more than a compressor's window holds.
const NOISE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// How many producers, and as many workers.
    pub pairs: usize,
    pub batch: usize,
    pub size: usize,
    /// How many messages wait throughout.
    pub backlog: usize,
    /// How many groups the messages go to, one after another.
    pub groups: Option<usize>,
    /// Whether each pair is one task that sends and then works, all on one connection.
    pub is_shared: bool,
}

impl Shape {
    pub const fn of(pairs: usize, batch: usize) -> Self {
        Self { pairs, batch, size: 256, backlog: 0, groups: None, is_shared: false }
    }

    /// Incompressible bodies for one send.
    pub fn bodies(self) -> Vec<Bytes> {
        static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let mut noise = vec![0; NOISE_BYTES];
            SmallRng::seed_from_u64(0).fill_bytes(&mut noise);
            noise
        });
        let start = rand::rng().random_range(0..NOISE_BYTES - self.batch * self.size);
        NOISE[start..].chunks(self.size).take(self.batch).map(Bytes::from_static).collect()
    }

    pub async fn connect(self, system: &dyn System, queue: &str) -> Result<Vec<Pair>> {
        if self.is_shared {
            return system.shared(queue, self.pairs).await;
        }
        let mut pairs = Vec::new();
        for _ in 0..self.pairs {
            pairs.push((
                self.producer(system, queue).await?,
                system.worker(queue, self.batch).await?,
            ));
        }
        Ok(pairs)
    }

    pub async fn send_backlog(self, system: &dyn System, queue: &str) -> Result<()> {
        let producers = try_join_all((0..4).map(|_| self.producer(system, queue))).await?;
        fill(producers, Self { batch: 250, ..self }, self.backlog).await
    }

    async fn producer(self, system: &dyn System, queue: &str) -> Result<Box<dyn Producer>> {
        match self.groups {
            Some(groups) => system.grouped_producer(queue, groups).await,
            None => system.producer(queue).await,
        }
    }
}

/// Sends `count` messages, in batches of the shape, shared out among the producers.
pub async fn fill(producers: Vec<Box<dyn Producer>>, shape: Shape, count: usize) -> Result<()> {
    let left = &Cell::new(count);
    let sends = producers.into_iter().map(|mut producer| async move {
        while let batch @ 1.. = left.get().min(shape.batch) {
            left.set(left.get() - batch);
            producer.send(Shape { batch, ..shape }.bodies()).await?;
        }
        Ok(())
    });
    try_join_all(sends).await.map(drop)
}

/// Cycles a second through a queue that exists.
pub async fn measure(
    system: &dyn System,
    queue: &str,
    shape: Shape,
    time: Duration,
) -> Result<f64> {
    let pairs = shape.connect(system, queue).await?;
    let load = Load::new(shape, pairs.len());
    load.drive(pairs.into_iter().map(|pair| (load.clone(), pair)), time).await
}

/// What the producers and workers of one queue share.
#[derive(Clone)]
pub struct Load {
    shape: Shape,
    acked: Rc<Cell<u64>>,
    /// A permit for each message that may be sent before another is leased.
    lead: Rc<Semaphore>,
}

impl Load {
    pub fn new(shape: Shape, pairs: usize) -> Self {
        let lead = Rc::new(Semaphore::new(LEAD_BATCHES * pairs * shape.batch));
        Self { shape, acked: Rc::default(), lead }
    }

    /// The load on another queue, which adds to the same count.
    pub fn beside(&self, pairs: usize) -> Self {
        Self { acked: self.acked.clone(), ..Self::new(self.shape, pairs) }
    }

    /// The cycles so far, those of the warm-up too.
    pub fn cycles(&self) -> u64 {
        self.acked.get()
    }

    pub async fn drive(
        &self,
        pairs: impl Iterator<Item = (Self, Pair)>,
        time: Duration,
    ) -> Result<f64> {
        let mut tasks = JoinSet::new();
        for (load, (producer, worker)) in pairs {
            if self.shape.is_shared {
                tasks.spawn_local(load.send_and_work(producer, worker));
            } else {
                tasks.spawn_local(load.clone().send(producer));
                tasks.spawn_local(load.work(worker));
            }
        }
        keep_running(&mut tasks, WARM_UP).await?;
        let (started, before) = (Instant::now(), self.acked.get());
        keep_running(&mut tasks, time).await?;
        let rate = (self.acked.get() - before) as f64 / started.elapsed().as_secs_f64();
        tasks.shutdown().await;
        Ok(rate)
    }

    async fn send(self, mut producer: Box<dyn Producer>) -> Result<Infallible> {
        loop {
            self.lead.acquire_many(self.shape.batch as u32).await?.forget();
            producer.send(self.shape.bodies()).await?;
        }
    }

    async fn work(self, mut worker: Box<dyn Worker>) -> Result<Infallible> {
        let mut leased = 0;
        loop {
            // Behind a backlog it is the workers who could run ahead, and eat into it.
            while self.lead.available_permits() > LEAD_BATCHES * self.shape.pairs * self.shape.batch
            {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            leased = self.turn(&mut *worker, leased).await?;
            self.lead.add_permits(leased);
        }
    }

    async fn send_and_work(
        self,
        mut producer: Box<dyn Producer>,
        mut worker: Box<dyn Worker>,
    ) -> Result<Infallible> {
        let mut leased = 0;
        loop {
            producer.send(self.shape.bodies()).await?;
            leased = self.turn(&mut *worker, leased).await?;
        }
    }

    /// Acks the `leased` messages of the last turn, and says how many this one leased.
    async fn turn(&self, worker: &mut dyn Worker, leased: usize) -> Result<usize> {
        let bodies = worker.turn().await?;
        ensure!(bodies.iter().all(|body| body.len() == self.shape.size), "a body changed size");
        self.acked.update(|acked| acked + leased as u64);
        Ok(bodies.len())
    }
}

/// Lets tasks that should never end run for a time.
pub async fn keep_running(tasks: &mut JoinSet<Result<Infallible>>, time: Duration) -> Result<()> {
    match timeout(time, tasks.join_next()).await {
        Ok(Some(ended)) => ended?.map(drop),
        _ => Ok(()),
    }
}
