//! beanstalkd with `-f0`, which syncs each put and each delete but not a reservation.
//!
//! Its three commands are written out here, so that a batch can be one pipeline.

use std::{
    io::Write,
    net::SocketAddr,
    process::{Command, Stdio},
};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{Producer, System, Worker};
use crate::server::{Server, free_address};

pub struct Beanstalkd {
    _server: Server,
    address: SocketAddr,
    _data: TempDir,
}

impl Beanstalkd {
    pub async fn start() -> Result<Self> {
        let (address, data) = (free_address()?, tempfile::tempdir()?);
        let mut serve = Command::new("beanstalkd");
        serve.args(["-l", "127.0.0.1", "-p", &address.port().to_string(), "-f0", "-b"]);
        // It complains of every client that hangs up.
        let mut server = Server::spawn(serve.arg(data.path()).stderr(Stdio::null()))?;
        server.reach(async || Ok(TcpStream::connect(address).await?)).await?;
        Ok(Self { _server: server, address, _data: data })
    }

    async fn user(&self, verb: &str, queue: &str, batch: usize) -> Result<Box<User>> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let mut user = User { socket: BufReader::new(socket), batch, leased: Vec::new() };
        user.socket.write_all(format!("{verb} {queue}\r\n").as_bytes()).await?;
        user.line().await?;
        Ok(Box::new(user))
    }
}

#[async_trait(?Send)]
impl System for Beanstalkd {
    /// A tube exists for as long as it is used.
    async fn create(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn delete(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn producer(&self, queue: &str) -> Result<Box<dyn Producer>> {
        Ok(self.user("use", queue, 0).await?)
    }

    async fn worker(&self, queue: &str, batch: usize) -> Result<Box<dyn Worker>> {
        Ok(self.user("watch", queue, batch).await?)
    }
}

struct User {
    socket: BufReader<TcpStream>,
    batch: usize,
    leased: Vec<u64>,
}

impl User {
    async fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.socket.read_line(&mut line).await?;
        Ok(line)
    }

    async fn expect(&mut self, count: usize, word: &str) -> Result<()> {
        for _ in 0..count {
            let line = self.line().await?;
            ensure!(line.starts_with(word), "beanstalkd said {line:?}");
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Producer for User {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        let mut calls = Vec::new();
        for body in &bodies {
            calls.extend(format!("put 0 0 30 {}\r\n", body.len()).bytes());
            calls.extend([body, &b"\r\n"[..]].concat());
        }
        self.socket.write_all(&calls).await?;
        self.expect(bodies.len(), "INSERTED").await
    }
}

#[async_trait(?Send)]
impl Worker for User {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        let (mut calls, acks) = (Vec::new(), self.leased.len());
        self.leased
            .drain(..)
            .try_for_each(|id| Write::write_fmt(&mut calls, format_args!("delete {id}\r\n")))?;
        calls.extend(b"reserve-with-timeout 1\r\n");
        calls.extend(b"reserve-with-timeout 0\r\n".repeat(self.batch - 1));
        self.socket.write_all(&calls).await?;
        self.expect(acks, "DELETED").await?;

        let mut bodies = Vec::new();
        for _ in 0..self.batch {
            match self.line().await?.split_whitespace().collect::<Vec<_>>()[..] {
                ["RESERVED", id, length] => {
                    let mut body = vec![0; length.parse()?];
                    self.socket.read_exact(&mut body).await?;
                    self.line().await?;
                    self.leased.push(id.parse()?);
                    bodies.push(body.into());
                }
                ["TIMED_OUT"] => {}
                ref other => bail!("beanstalkd said {other:?}"),
            }
        }
        Ok(bodies)
    }
}
