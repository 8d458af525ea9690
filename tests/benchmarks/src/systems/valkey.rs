//! Valkey Streams with `appendfsync always`, through the `redis` crate.
//!
//! A batch is one pipeline, and so is an ack with the next read. Acked entries are left in the
//! stream: deleting them is work that the others do, and Valkey is faster without it.

use std::{net::SocketAddr, process::Command};

use anyhow::{Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use redis::{
    AsyncConnectionConfig, IntoConnectionInfo, Value, aio::MultiplexedConnection,
    io::tcp::TcpSettings,
};
use tempfile::TempDir;

use super::{Pair, Producer, System, Worker};
use crate::server::{Server, free_address};

const GROUP: &str = "workers";

pub struct Valkey {
    server: Server,
    address: SocketAddr,
    _data: TempDir,
}

impl Valkey {
    pub async fn start() -> Result<Self> {
        let (address, data) = (free_address()?, tempfile::tempdir()?);
        let mut serve = Command::new("valkey-server");
        serve.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
        serve.args(["--appendonly", "yes", "--appendfsync", "always"]);
        // Rewriting its log would cost it a fork and a copy of the data, in a run this short.
        serve.args(["--auto-aof-rewrite-percentage", "0"]).current_dir(&data);
        let mut server = Server::spawn(&mut serve)?;
        server.reach(async || connect(address).await).await?;
        Ok(Self { server, address, _data: data })
    }

    async fn call(&self, words: &[&str]) -> Result<()> {
        let mut connection = connect(self.address).await?;
        Ok(redis::cmd(words[0]).arg(&words[1..]).exec_async(&mut connection).await?)
    }
}

async fn connect(address: SocketAddr) -> Result<MultiplexedConnection> {
    let info = format!("redis://{address}").into_connection_info()?;
    let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    let config = config.set_pipeline_buffer_size(1024);
    Ok(redis::Client::open(info)?.get_multiplexed_async_connection_with_config(&config).await?)
}

#[async_trait(?Send)]
impl System for Valkey {
    fn servers(&self) -> Vec<&Server> {
        vec![&self.server]
    }

    async fn create(&self, queue: &str) -> Result<()> {
        self.call(&["XGROUP", "CREATE", queue, GROUP, "0", "MKSTREAM"]).await
    }

    async fn delete(&self, queue: &str) -> Result<()> {
        self.call(&["DEL", queue]).await
    }

    async fn producer(&self, queue: &str) -> Result<Box<dyn Producer>> {
        Ok(User::of(&connect(self.address).await?, queue, 0, &[]))
    }

    async fn worker(&self, queue: &str, batch: usize) -> Result<Box<dyn Worker>> {
        Ok(User::of(&connect(self.address).await?, queue, batch, &["BLOCK", "1000"]))
    }

    async fn shared(&self, queue: &str, pairs: usize) -> Result<Vec<Pair>> {
        let connection = connect(self.address).await?;
        // A read that blocked would hold up every task on the connection.
        let user = || User::of(&connection, queue, 1, &[]);
        Ok((0..pairs).map(|_| (user() as _, user() as _)).collect())
    }
}

struct User {
    connection: MultiplexedConnection,
    queue: String,
    read: redis::Cmd,
    leased: Vec<Vec<u8>>,
}

impl User {
    fn of(
        connection: &MultiplexedConnection,
        queue: &str,
        batch: usize,
        wait: &[&str],
    ) -> Box<Self> {
        let mut read = redis::cmd("XREADGROUP");
        read.arg(&["GROUP", GROUP]).arg(rand::random::<u32>()).arg("COUNT").arg(batch).arg(wait);
        read.arg(&["STREAMS", queue, ">"]);
        Box::new(Self { connection: connection.clone(), queue: queue.into(), read, leased: vec![] })
    }
}

#[async_trait(?Send)]
impl Producer for User {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        let mut calls = redis::Pipeline::with_capacity(bodies.len());
        for body in bodies {
            calls.cmd("XADD").arg(&self.queue).arg(&["*", "b"]).arg(&body[..]).ignore();
        }
        Ok(calls.exec_async(&mut self.connection).await?)
    }
}

#[async_trait(?Send)]
impl Worker for User {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        let mut calls = redis::pipe();
        if !self.leased.is_empty() {
            calls.cmd("XACK").arg(&self.queue).arg(GROUP).arg(&self.leased).ignore();
            self.leased.clear();
        }
        calls.add_command(self.read.clone());
        let [streams]: [Value; 1] = calls.query_async(&mut self.connection).await?;
        let entries = items(streams).flat_map(|stream| items(stream).skip(1)).flat_map(items);
        let bodies = entries.map(|entry| {
            let mut entry = items(entry);
            match (entry.next(), entry.flat_map(items).last()) {
                (Some(Value::BulkString(id)), Some(Value::BulkString(body))) => {
                    self.leased.push(id);
                    Ok(body.into())
                }
                other => bail!("not a stream entry: {other:?}"),
            }
        });
        bodies.collect()
    }
}

/// The items of an array; a nil has none.
fn items(value: Value) -> impl Iterator<Item = Value> {
    value.into_sequence().unwrap_or_default().into_iter()
}
