//! A bare connection, for what the client crate would never send and for the order of calls.

use bytes::BytesMut;
use leaseq_proto::{
    Error, VERSION, frame,
    wire::{self, BrokerFrame, Call, ClientFrame, Reply},
};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Broker, patiently};

pub struct Wire(pub TcpStream);

impl Wire {
    /// A connection on which nothing has been said.
    pub async fn open(broker: &Broker) -> Self {
        Self(TcpStream::connect(broker.port.address()).await.unwrap())
    }

    /// A connection past its handshake, with a heartbeat so slow that no test need keep it.
    pub async fn greeted(broker: &Broker) -> Self {
        let mut wire = Self::open(broker).await;
        let reply = wire.hello(VERSION, 60_000).await;
        assert!(matches!(reply, Reply::Welcome(_)), "{reply:?}");
        wire
    }

    pub async fn hello(&mut self, version: u32, heartbeat_ms: u64) -> Reply {
        self.send(
            1,
            Call::Hello(wire::Hello {
                version,
                any_node: false,
                heartbeat_ms,
                name: "wire".into(),
                token: String::new(),
            }),
        )
        .await;
        self.next().await.and_then(|frame| frame.reply).expect("a reply to Hello")
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub async fn send(&mut self, id: u64, call: Call) {
        let mut bytes = BytesMut::new();
        frame::encode(&ClientFrame { id, call: Some(call) }, &mut bytes);
        self.write(&bytes).await;
    }

    /// The next frame, or `None` once the broker has hung up.
    pub async fn next(&mut self) -> Option<BrokerFrame> {
        let read = async {
            let mut frame = vec![0; self.0.read_u32().await.ok()? as usize];
            self.0.read_exact(&mut frame).await.ok()?;
            Some(BrokerFrame::decode(&frame[..]).unwrap())
        };
        patiently("a frame", read).await
    }

    /// The next frame, which must answer call `id`.
    pub async fn reply(&mut self, id: u64) -> Reply {
        let frame = self.next().await.expect("the connection is open");
        assert_eq!(frame.id, id, "{frame:?}");
        frame.reply.unwrap()
    }

    /// The next frame, which must refuse call `id`.
    pub async fn error(&mut self, id: u64) -> Error {
        match self.reply(id).await {
            Reply::Error(error) => error.into(),
            reply => panic!("expected an error, got {reply:?}"),
        }
    }

    /// The error with which the broker ends the connection.
    pub async fn last_words(mut self) -> Error {
        let error = self.error(0).await;
        assert_eq!(self.next().await, None);
        error
    }

    /// Starts the longest poll there is as call `id`, and returns once it is waiting in line.
    pub async fn poll(&mut self, id: u64, queue: &str) {
        let receive = wire::Receive { queue: queue.into(), ..Default::default() };
        self.send(id, Call::Receive(wire::Receive { wait_ms: 300_000, ..receive.clone() })).await;
        // Receives join the line in order, so the reply to a later one proves it.
        self.send(u64::MAX, Call::Receive(receive)).await;
        assert_eq!(self.received(u64::MAX).await, []);
    }

    /// The next frame, which must answer the receive `id`.
    pub async fn received(&mut self, id: u64) -> Vec<wire::Message> {
        match self.reply(id).await {
            Reply::Received(received) => received.messages,
            reply => panic!("expected messages, got {reply:?}"),
        }
    }

    /// The next frame, which must answer the batch `id`, as the error code of each entry or "ok".
    pub async fn results(&mut self, id: u64) -> Vec<String> {
        let code = |entry: wire::EntryResult| entry.error.map_or("ok".into(), |error| error.code);
        match self.reply(id).await {
            Reply::Results(results) => results.entries.into_iter().map(code).collect(),
            reply => panic!("expected results, got {reply:?}"),
        }
    }
}
