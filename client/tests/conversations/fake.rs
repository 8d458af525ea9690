//! A broker that does only what its test tells it to.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use leaseq_client::{Client, ClientBuilder, Error, ErrorCode, Receipt, Result, Sent};
use leaseq_proto::{
    VERSION, frame,
    wire::{self, Call, Reply},
};
use tokio::{
    io::AsyncWriteExt,
    join,
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(20);
/// A wait that never runs out within a test.
pub const LONG: Duration = Duration::from_secs(300);

pub struct Broker {
    listener: TcpListener,
    pub welcome: wire::Welcome,
}

impl Broker {
    pub async fn new() -> Self {
        let welcome = wire::Welcome {
            version: VERSION,
            broker_version: "fake".into(),
            heartbeat_ms: 3_600_000,
            send_credit_bytes: 64 << 20,
            max_body_bytes: 1 << 20,
        };
        Self { listener: TcpListener::bind("127.0.0.1:0").await.unwrap(), welcome }
    }

    pub fn address(&self) -> String {
        self.listener.local_addr().unwrap().to_string()
    }

    pub fn url(&self) -> String {
        format!("leaseq://{}", self.address())
    }

    pub async fn connect(&self) -> (Client, Peer) {
        self.connect_with(Client::builder()).await
    }

    pub async fn connect_with(&self, builder: ClientBuilder) -> (Client, Peer) {
        let url = self.url();
        let (client, peer) = join!(builder.connect(&url), self.accept());
        (client.unwrap(), peer)
    }

    /// Takes the next connection through its handshake.
    pub async fn accept(&self) -> Peer {
        let (mut peer, id) = self.accept_hello().await;
        peer.reply(id, Reply::Welcome(self.welcome.clone())).await;
        peer
    }

    /// Takes the next connection, and leaves its Hello unanswered.
    pub async fn accept_hello(&self) -> (Peer, u64) {
        let (stream, _) = timeout(PATIENCE, self.listener.accept()).await.unwrap().unwrap();
        stream.set_nodelay(true).unwrap();
        let mut peer = Peer(FramedRead::new(stream, frame::codec()));
        let (id, _) = next_call!(peer, Hello);
        (peer, id)
    }
}

/// The broker's end of one connection. Dropping it hangs up.
pub struct Peer(FramedRead<TcpStream, LengthDelimitedCodec>);

impl Peer {
    /// The next call, unless the client has hung up.
    pub async fn next(&mut self) -> Option<(u64, Call)> {
        let bytes = timeout(PATIENCE, self.0.next()).await.expect("the client is silent")?.ok()?;
        let (frame, _) = frame::decode_call(bytes.freeze()).unwrap();
        Some((frame.id, frame.call.unwrap()))
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).await.unwrap();
    }

    pub async fn reply(&mut self, id: u64, reply: Reply) {
        let mut bytes = BytesMut::new();
        frame::encode(&wire::BrokerFrame { id, reply: Some(reply) }, &mut bytes);
        self.write(&bytes).await;
    }

    pub async fn refuse(&mut self, id: u64, code: ErrorCode) {
        self.reply(id, Reply::Error(Error::new(code, "the script says so").into())).await;
    }

    /// Answers that every entry succeeded, with these message ids.
    pub async fn confirm(&mut self, id: u64, ids: impl IntoIterator<Item = u64>) {
        let entries = ids.into_iter().map(|id| wire::EntryResult { id, ..Default::default() });
        self.reply(id, Reply::Results(wire::Results { entries: entries.collect() })).await;
    }

    pub async fn deliver(&mut self, id: u64, receipt: u8) {
        let message = wire::Message { receipt: vec![receipt].into(), ..Default::default() };
        self.reply(id, Reply::Received(wire::Received { messages: vec![message], acked: vec![] }))
            .await;
    }
}

/// The id and contents of the peer's next call, which must be of this kind.
macro_rules! next_call {
    ($peer:expr, $kind:ident) => {
        match $peer.next().await {
            Some((id, leaseq_proto::wire::Call::$kind(call))) => (id, call),
            other => panic!("expected {}, not {other:?}", stringify!($kind)),
        }
    };
}
pub(crate) use next_call;

pub fn receipt(byte: u8) -> Receipt {
    format!("{byte:02x}").parse().unwrap()
}

pub fn bodies(send: &wire::Send) -> Vec<Bytes> {
    send.messages.iter().map(|message| message.body.clone()).collect()
}

/// A send's result, cut down to what tests compare.
pub fn outcome(result: Result<Sent>) -> Result<u64, ErrorCode> {
    result.map(|sent| sent.id.into()).map_err(|error| error.code())
}
