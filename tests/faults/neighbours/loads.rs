//! Heavy, ordinary loads on one queue, and a quiet queue that is kept busy beside them. The
//! benchmarks include this file, and run the loads at full size.

use std::{
    cell::Cell,
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use leaseq_client::{
    Bytes, Client, ErrorCode, Nack, NewMessage, Overflow, ReceiveOptions, Setting,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

const BUSY: &str = "busy";
const QUIET: &str = "quiet";
const HOUR: Duration = Duration::from_hours(1);

pub struct Target {
    pub url: String,
    pub http: SocketAddr,
}

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Twelve connections have 840 sends of 60 KiB wait this long for a full queue.
    WaitingSends(Duration),
    /// Twelve workers receive 4 kB from each of so many groups, which each sent 16 in a row.
    ScatteredReceives(usize),
    /// Eight scrapes of so many queues are abandoned, and one more is read.
    AbandonedScrapes(usize),
    /// `max_leased_per_group` is set on so many groups, and then `ordered`.
    NewRules(usize),
    /// Keyed messages pass through until the queue has its share of the keys.
    AllKeys,
    /// Each of 32 producers sends so many bodies of 1 MiB.
    LargeBodies(usize),
    /// Messages are sent until the queue has its share of the memory, and then each fails.
    FailingBacklog,
}

/// What the quiet queue's client saw.
#[derive(Default)]
pub struct Calls {
    pub count: Cell<u64>,
    pub longest: Cell<Duration>,
}

impl Calls {
    async fn time<T>(&self, call: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let result = call.await;
        self.longest.update(|longest| longest.max(started.elapsed()));
        self.count.update(|count| count + 1);
        result
    }
}

impl Target {
    async fn client(&self) -> Result<Client> {
        Ok(Client::builder().timeout(Duration::from_mins(3)).connect(&self.url).await?)
    }

    async fn clients(&self, count: usize) -> Result<Vec<Client>> {
        try_join_all((0..count).map(|_| self.client())).await
    }

    /// Runs a load on a new broker. It fails if any call on the quiet queue does.
    pub async fn run_beside_a_quiet_queue(&self, load: Load) -> Result<Calls> {
        let (client, calls) = (self.client().await?, Calls::default());
        let settings = [Setting::VisibilityTimeout(HOUR), Setting::IdempotencyWindow(HOUR)];
        client.create_queue(BUSY, settings).await?;
        client.create_queue(QUIET, [Setting::IdempotencyWindow(Duration::from_secs(1))]).await?;
        tokio::select! {
            ended = self.run(load, &calls) => ended?,
            failed = keep_busy(&client, &calls) => failed?,
        }
        Ok(calls)
    }

    async fn run(&self, load: Load, quiet: &Calls) -> Result<()> {
        let client = self.client().await?;
        match load {
            Load::WaitingSends(wait) => self.waiting_sends(&client, wait).await?,
            Load::ScatteredReceives(groups) => self.scattered_receives(&client, groups).await?,
            Load::AbandonedScrapes(queues) => self.abandoned_scrapes(&client, queues).await?,
            Load::NewRules(groups) => new_rules(&client, groups).await?,
            Load::AllKeys => all_keys(&client).await?,
            Load::LargeBodies(each) => self.large_bodies(each).await?,
            Load::FailingBacklog => failing_backlog(&client).await?,
        }
        // The quiet queue must also work in the state that the load has left.
        let goal = quiet.count.get() + 30;
        while quiet.count.get() < goal {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    async fn waiting_sends(&self, client: &Client, wait: Duration) -> Result<()> {
        client.update_queue(BUSY, [Setting::MaxMessages(Some(0))]).await?;
        let (clients, body) = (self.clients(12).await?, Bytes::from(vec![7; 60 << 10]));
        let sends = clients.iter().cycle().take(840).map(async |client| {
            let sent = client.send_batch_waiting(BUSY, [body.clone()], wait).await;
            expect_refusal(sent.into_iter().find_map(Result::err), ErrorCode::QueueFull)
        });
        try_join_all(sends).await.map(drop)
    }

    async fn scattered_receives(&self, client: &Client, groups: usize) -> Result<()> {
        let body = Bytes::from(vec![7; 4_000]);
        fill(client, 16 * groups, |n| NewMessage::new(body.clone()).group((n / 16).to_string()))
            .await?;
        let workers = self.clients(12).await?;
        let receives = workers.iter().map(async |worker| {
            let mut left = groups / workers.len();
            while left > 0 {
                left -=
                    worker.receive(BUSY, ReceiveOptions::new().max(left.min(1_000))).await?.len();
            }
            anyhow::Ok(())
        });
        try_join_all(receives).await.map(drop)
    }

    async fn abandoned_scrapes(&self, client: &Client, queues: usize) -> Result<()> {
        let create =
            async |n| client.create_queue(&format!("q{n}"), [Setting::DeadLetterQueue(None)]).await;
        for first in (4..queues).step_by(100) {
            try_join_all((first..queues.min(first + 100)).map(create)).await?;
        }
        for _ in 0..8 {
            _ = timeout(Duration::from_millis(30), self.scrape()).await;
        }
        let last = format!(r#"leaseq_queue_bytes{{queue="q{}"}}"#, queues - 1);
        ensure!(self.scrape().await?.contains(&last), "the scrape lacks {last}");
        Ok(())
    }

    async fn scrape(&self) -> Result<String> {
        let (mut socket, mut text) = (TcpStream::connect(self.http).await?, String::new());
        socket
            .write_all(b"GET /metrics HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
            .await?;
        socket.read_to_string(&mut text).await?;
        Ok(text)
    }

    async fn large_bodies(&self, each: usize) -> Result<()> {
        let (producers, body) = (self.clients(32).await?, Bytes::from(vec![7; 1 << 20]));
        let sends = producers.iter().map(async |producer| {
            for _ in 0..each {
                producer.send(BUSY, body.clone()).await?;
            }
            anyhow::Ok(())
        });
        try_join_all(sends).await.map(drop)
    }
}

/// Sends with a key, receives and acks, until a call fails.
async fn keep_busy(client: &Client, calls: &Calls) -> Result<()> {
    loop {
        let message = NewMessage::new(vec![7; 100]).idempotency_key(calls.count.get().to_string());
        calls.time(client.send(QUIET, message)).await?;
        let deliveries = calls.time(client.receive(QUIET, ReceiveOptions::new())).await?;
        ensure!(deliveries.len() == 1, "the quiet queue delivered nothing");
        calls.time(client.ack(QUIET, &deliveries[0].receipt)).await?;
    }
}

async fn new_rules(client: &Client, groups: usize) -> Result<()> {
    fill(client, groups, |n| NewMessage::new("").group(n.to_string())).await?;
    for rule in [Setting::MaxLeasedPerGroup(Some(1)), Setting::Ordered(true)] {
        client.update_queue(BUSY, [rule]).await?;
        let deliveries =
            client.receive(BUSY, ReceiveOptions::new().wait(Duration::from_mins(1))).await?;
        ensure!(deliveries.len() == 1, "nothing is delivered under the new rule");
    }
    Ok(())
}

async fn all_keys(client: &Client) -> Result<()> {
    client
        .update_queue(
            BUSY,
            [Setting::MaxMessages(Some(1)), Setting::Overflow(Overflow::DropOldest)],
        )
        .await?;
    let filled =
        fill(client, 20_000_000, |n| NewMessage::new("").idempotency_key(n.to_string())).await;
    expect_refusal(filled.err(), ErrorCode::TooManyKeys)
}

async fn failing_backlog(client: &Client) -> Result<()> {
    let filled = fill(client, 10_000_000, |_| NewMessage::new("")).await;
    expect_refusal(filled.err(), ErrorCode::QueueFull)?;
    while let deliveries = client.receive(BUSY, ReceiveOptions::new().max(1_000)).await?
        && !deliveries.is_empty()
    {
        let receipts = deliveries.iter().map(|delivery| delivery.receipt.clone());
        let nacked = client.nack_batch(BUSY, receipts, Nack::new("down").delay(HOUR)).await;
        nacked.into_iter().collect::<Result<(), _>>()?;
    }
    Ok(())
}

async fn fill(
    client: &Client,
    count: usize,
    make: impl Fn(usize) -> NewMessage,
) -> leaseq_client::Result<()> {
    for first in (0..count).step_by(500) {
        let sent = client.send_batch(BUSY, (first..count.min(first + 500)).map(&make)).await;
        sent.into_iter().try_for_each(|sent| sent.map(drop))?;
    }
    Ok(())
}

fn expect_refusal(error: Option<leaseq_client::Error>, code: ErrorCode) -> Result<()> {
    ensure!(error.as_ref().is_some_and(|it| it.code() == code), "expected {code}, not {error:?}");
    Ok(())
}
