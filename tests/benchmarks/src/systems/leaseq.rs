//! leaseq with its default settings, through the public client.

use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    path::Path,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use leaseq_client::{Client, NewMessage, Receipt, ReceiveOptions};
use tempfile::TempDir;

use super::{Pair, Producer, System, Worker};
use crate::server::{Server, free_address};

/// It is looked for on `PATH`.
pub const BINARY: &str = "leaseq";
/// How many messages in a row a grouped producer sends to each group.
const GROUP_RUN: usize = 1_000;

pub struct Leaseq {
    pub server: Server,
    address: SocketAddr,
    pub http_address: SocketAddr,
    data: TempDir,
}

impl Leaseq {
    pub async fn start() -> Result<Self> {
        Self::start_on(tempfile::tempdir()?).await
    }

    /// Returns once it is ready.
    pub async fn start_on(data: TempDir) -> Result<Self> {
        Self::start_with(data, &[]).await
    }

    pub async fn start_with(data: TempDir, flags: &[&str]) -> Result<Self> {
        Self::start_binary(BINARY.as_ref(), data, flags).await
    }

    pub async fn start_binary(binary: &Path, data: TempDir, flags: &[&str]) -> Result<Self> {
        let mut broker = Self::spawn(binary, data, free_address()?, flags)?;
        let url = broker.url();
        broker.server.reach(async || Ok(Client::connect(&url).await?)).await?;
        Ok(broker)
    }

    pub fn spawn(
        binary: &Path,
        data: TempDir,
        address: SocketAddr,
        flags: &[&str],
    ) -> Result<Self> {
        let http_address = free_address()?;
        let mut serve = Command::new(binary);
        serve.args(["serve", "--listen", &address.to_string()]).args(flags);
        serve.args(["--http-listen", &http_address.to_string()]);
        serve.arg("--data-dir").arg(data.path()).env("LEASEQ_LOG", "warn");
        Ok(Self { server: Server::spawn(&mut serve)?, address, http_address, data })
    }

    /// Stops it cleanly, and gives its data folder.
    pub fn stop(self) -> Result<TempDir> {
        self.server.stop().map(|()| self.data)
    }

    /// `kill -9`, which leaves the journal to be replayed.
    pub fn kill(self) -> TempDir {
        self.data
    }

    /// The lengths of its data folder's files.
    pub fn file_bytes(&self) -> Result<u64> {
        total(self.data.path(), |file| file.len())
    }

    /// What its data folder takes, with the room that it has set aside.
    pub fn disk_bytes(&self) -> Result<u64> {
        allocated(self.data.path())
    }
}

/// A broker, or a cluster.
pub trait Reachable {
    fn brokers(&self) -> &[Leaseq];

    fn url(&self) -> String;

    async fn client(&self) -> Result<Client> {
        Ok(Client::connect(&self.url()).await?)
    }
}

impl Reachable for Leaseq {
    fn brokers(&self) -> &[Leaseq] {
        std::slice::from_ref(self)
    }

    fn url(&self) -> String {
        format!("leaseq://{}", self.address)
    }
}

pub fn allocated(path: &Path) -> Result<u64> {
    total(path, |file| file.blocks() * 512)
}

/// A file that the broker deletes meanwhile counts for nothing.
fn total(path: &Path, size: fn(&fs::Metadata) -> u64) -> Result<u64> {
    if !path.is_dir() {
        return Ok(fs::metadata(path).map_or(0, |file| size(&file)));
    }
    fs::read_dir(path)?.map(|entry| total(&entry?.path(), size)).sum()
}

#[async_trait(?Send)]
impl<T: Reachable> System for T {
    fn servers(&self) -> Vec<&Server> {
        self.brokers().iter().map(|broker| &broker.server).collect()
    }

    async fn create(&self, queue: &str) -> Result<()> {
        Ok(self.client().await?.create_queue(queue, []).await.map(drop)?)
    }

    async fn delete(&self, queue: &str) -> Result<()> {
        Ok(self.client().await?.delete_queue(queue).await?)
    }

    async fn producer(&self, queue: &str) -> Result<Box<dyn Producer>> {
        Ok(User::of(&self.client().await?, queue, 0))
    }

    async fn grouped_producer(&self, queue: &str, groups: usize) -> Result<Box<dyn Producer>> {
        let edit = move |number: usize, message: NewMessage| {
            message.group((number / GROUP_RUN % groups).to_string())
        };
        Ok(Editing::of(&self.client().await?, queue, edit))
    }

    async fn worker(&self, queue: &str, batch: usize) -> Result<Box<dyn Worker>> {
        Ok(User::of(&self.client().await?, queue, batch))
    }

    async fn shared(&self, queue: &str, pairs: usize) -> Result<Vec<Pair>> {
        let client = self.client().await?;
        let pair = |_| (User::of(&client, queue, 0) as _, User::of(&client, queue, 1) as _);
        Ok((0..pairs).map(pair).collect())
    }
}

pub struct User {
    client: Client,
    queue: String,
    options: ReceiveOptions,
    receipts: Vec<Receipt>,
}

impl User {
    pub fn of(client: &Client, queue: &str, batch: usize) -> Box<Self> {
        let options = ReceiveOptions::new().max(batch).wait(Duration::from_secs(1));
        Box::new(Self { client: client.clone(), queue: queue.into(), options, receipts: vec![] })
    }
}

#[async_trait(?Send)]
impl Producer for User {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        let sent = self.client.send_batch(&self.queue, bodies).await;
        Ok(sent.into_iter().try_for_each(|sent| sent.map(drop))?)
    }
}

#[async_trait(?Send)]
impl Worker for User {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        let receipts = self.receipts.drain(..);
        let next = self.client.ack_and_receive(&self.queue, receipts, self.options).await?;
        next.acked.into_iter().try_for_each(|acked| acked.map(drop))?;
        let bodies = next.deliveries.into_iter().map(|delivery| {
            self.receipts.push(delivery.receipt);
            delivery.message.body
        });
        Ok(bodies.collect())
    }
}

/// A producer that gives each message its options, by a number that rises over all such producers.
pub struct Editing<F> {
    client: Client,
    queue: String,
    edit: F,
}

impl<F: Fn(usize, NewMessage) -> NewMessage> Editing<F> {
    pub fn of(client: &Client, queue: &str, edit: F) -> Box<Self> {
        Box::new(Self { client: client.clone(), queue: queue.into(), edit })
    }
}

#[async_trait(?Send)]
impl<F: Fn(usize, NewMessage) -> NewMessage> Producer for Editing<F> {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        static SENT: AtomicUsize = AtomicUsize::new(0);
        let numbered = (SENT.fetch_add(bodies.len(), Relaxed)..).zip(bodies);
        let messages = numbered.map(|(number, body)| (self.edit)(number, NewMessage::new(body)));
        let sent = self.client.send_batch(&self.queue, messages).await;
        Ok(sent.into_iter().try_for_each(|sent| sent.map(drop))?)
    }
}
