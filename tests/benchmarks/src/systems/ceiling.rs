//! The ceiling: a server that keeps only a count, and so shows what the disk and the sockets allow.
//!
//! It appends all the requests that are waiting to a preallocated file, syncs once and answers. A
//! send, a lease and an ack are a synced round trip each.

use std::{
    cell::RefCell,
    env,
    fs::File,
    net::SocketAddr,
    os::unix::fs::FileExt,
    process::Command,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
    task,
};

use super::{Producer, System, Worker};
use crate::server::{Server, free_address};

const FILE_BYTES: usize = 64 << 20;
/// What an ack writes for each message.
const RECEIPT_BYTES: usize = 8;

/// A request is a verb, a count and a size. A send and an ack then have count × size bytes.
const SEND: u32 = 0;
const LEASE: u32 = 1;
const ACK: u32 = 2;
const HEADER_BYTES: usize = 12;

#[derive(Default)]
struct Log {
    unsynced: RefCell<Vec<u8>>,
    appended: Notify,
    synced: Notify,
    /// How many messages wait, and their size.
    ready: RefCell<(usize, usize)>,
    sent: Notify,
}

fn preallocated_file() -> Result<File> {
    let file = tempfile::tempfile()?;
    for at in (0..FILE_BYTES).step_by(4096) {
        file.write_all_at(&[0; 4096], at as u64)?;
    }
    file.sync_all()?;
    Ok(file)
}

/// How often a second a plain file takes a small write and an `fdatasync`.
pub fn plain_syncs(time: Duration) -> Result<f64> {
    let file = preallocated_file()?;
    let (started, mut syncs) = (Instant::now(), 0);
    while started.elapsed() < time {
        file.write_all_at(&[1; 256], (256 * syncs % FILE_BYTES) as u64)?;
        file.sync_data()?;
        syncs += 1;
    }
    Ok(syncs as f64 / started.elapsed().as_secs_f64())
}

pub async fn serve(listen: SocketAddr) -> Result<()> {
    let file = preallocated_file()?;
    let (listener, log) = (TcpListener::bind(listen).await?, Rc::new(Log::default()));
    let mut end = 0;
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(task::spawn_local(answer(accepted?.0, log.clone()))),
            () = log.appended.notified() => {
                // Lets every request that has arrived join this sync.
                task::yield_now().await;
                let mut unsynced = log.unsynced.borrow_mut();
                let at = if end + unsynced.len() <= FILE_BYTES { end } else { 0 };
                file.write_all_at(&unsynced, at as u64)?;
                file.sync_data()?;
                end = at + unsynced.drain(..).len();
                log.synced.notify_waiters();
            }
        }
    }
}

async fn answer(mut socket: TcpStream, log: Rc<Log>) -> Result<()> {
    socket.set_nodelay(true)?;
    let (mut input, mut output) = (BytesMut::new(), Vec::new());
    loop {
        fill(&mut socket, &mut input, HEADER_BYTES).await?;
        let mut header = &input[..];
        let (verb, count, size) = (header.get_u32(), header.get_u32(), header.get_u32());
        let (count, size) = (count as usize, size as usize);
        fill(&mut socket, &mut input, HEADER_BYTES + count * size).await?;

        let mut leased = (0, 0);
        if verb == SEND {
            log.ready.replace_with(|&mut (ready, _)| (ready + count, size));
            log.sent.notify_one();
        } else if verb == LEASE {
            while log.ready.borrow().0 == 0 {
                log.sent.notified().await;
            }
            let (ready, size) = &mut *log.ready.borrow_mut();
            leased = (count.min(*ready), *size);
            *ready -= leased.0;
            if *ready > 0 {
                log.sent.notify_one();
            }
        }
        log.unsynced.borrow_mut().extend_from_slice(&input.split_to(HEADER_BYTES + count * size));
        log.appended.notify_one();
        log.synced.notified().await;

        output.clear();
        output.put_u32(leased.0 as u32);
        output.put_u32(leased.1 as u32);
        output.put_bytes(0, leased.0 * leased.1);
        socket.write_all(&output).await?;
    }
}

async fn fill(socket: &mut TcpStream, buffer: &mut BytesMut, bytes: usize) -> Result<()> {
    while buffer.len() < bytes {
        buffer.reserve(bytes.max(64 << 10));
        anyhow::ensure!(socket.read_buf(buffer).await? > 0, "the connection ended");
    }
    Ok(())
}

/// A server has one count, so each queue gets a server of its own.
#[derive(Default)]
pub struct Ceiling(RefCell<Option<(Server, SocketAddr)>>);

impl Ceiling {
    async fn user(&self, batch: usize) -> Result<Box<User>> {
        let address = self.0.borrow().as_ref().context("there is no queue")?.1;
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok(Box::new(User { socket, input: BytesMut::new(), batch, leased: 0 }))
    }
}

#[async_trait(?Send)]
impl System for Ceiling {
    async fn create(&self, _: &str) -> Result<()> {
        let address = free_address()?;
        let mut serve = Command::new(env::current_exe()?);
        let mut server = Server::spawn(serve.args(["ceiling", &address.to_string()]))?;
        server.reach(async || Ok(TcpStream::connect(address).await?)).await?;
        self.0.replace(Some((server, address)));
        Ok(())
    }

    async fn delete(&self, _: &str) -> Result<()> {
        self.0.take();
        Ok(())
    }

    async fn producer(&self, _: &str) -> Result<Box<dyn Producer>> {
        Ok(self.user(0).await?)
    }

    async fn worker(&self, _: &str, batch: usize) -> Result<Box<dyn Worker>> {
        Ok(self.user(batch).await?)
    }
}

struct User {
    socket: TcpStream,
    input: BytesMut,
    batch: usize,
    leased: usize,
}

impl User {
    async fn call(&mut self, verb: u32, count: usize, items: &[Bytes]) -> Result<Vec<Bytes>> {
        let size = items.first().map_or(0, Bytes::len);
        let mut request = Vec::with_capacity(HEADER_BYTES + count * size);
        [verb, count as u32, size as u32].into_iter().for_each(|field| request.put_u32(field));
        items.iter().for_each(|item| request.extend_from_slice(item));
        self.socket.write_all(&request).await?;

        fill(&mut self.socket, &mut self.input, 8).await?;
        let (count, size) = (self.input.get_u32() as usize, self.input.get_u32() as usize);
        fill(&mut self.socket, &mut self.input, count * size).await?;
        Ok((0..count).map(|_| self.input.split_to(size).freeze()).collect())
    }
}

#[async_trait(?Send)]
impl Producer for User {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        self.call(SEND, bodies.len(), &bodies).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Worker for User {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        if self.leased > 0 {
            let receipts = vec![Bytes::from_static(&[0; RECEIPT_BYTES]); self.leased];
            self.call(ACK, self.leased, &receipts).await?;
        }
        let bodies = self.call(LEASE, self.batch, &[]).await?;
        self.leased = bodies.len();
        Ok(bodies)
    }
}
