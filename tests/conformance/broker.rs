//! Brokers that do only what a case tells them to. It talks on the connection accepted last.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use leaseq_proto::{VERSION, frame};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpSocket, TcpStream},
};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::frames;

type Connection = FramedRead<TcpStream, LengthDelimitedCodec>;

pub struct Broker {
    listeners: BTreeMap<&'static str, TcpListener>,
    /// A port that is this case's own, where nothing listens.
    vacant: TcpSocket,
    /// The earlier ones stay open, and silent.
    connections: Vec<Connection>,
    /// The ids of calls, by their labels.
    ids: HashMap<String, Value>,
}

impl Broker {
    pub async fn new() -> Result<Self> {
        let mut listeners = BTreeMap::new();
        for node in ["a", "b", "c"] {
            listeners.insert(node, TcpListener::bind("127.0.0.1:0").await?);
        }
        let vacant = TcpSocket::new_v4()?;
        vacant.bind("127.0.0.1:0".parse()?)?;
        let ids = HashMap::from([("0".into(), 0.into())]);
        Ok(Self { listeners, vacant, connections: Vec::new(), ids })
    }

    pub fn addresses(&self) -> BTreeMap<&'static str, String> {
        let nodes = self.listeners.iter().map(|(node, listener)| (*node, listener.local_addr()));
        let all = nodes.chain([("vacant", self.vacant.local_addr())]);
        all.map(|(name, address)| (name, address.unwrap().to_string())).collect()
    }

    /// Takes the next connection, and gives its Hello.
    pub async fn accept(&mut self, node: &str) -> Result<Value> {
        let listener = self.listeners.get(node).context("the brokers are a, b and c")?;
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        self.connections.push(FramedRead::new(stream, frame::codec()));
        self.read("hello", "hello").await
    }

    pub async fn welcome(&mut self, changes: &Value) -> Result<()> {
        let mut welcome = json!({
            "version": VERSION,
            "broker_version": "scripted",
            "heartbeat_ms": 3_600_000,
            "send_credit_bytes": 64 << 20,
            "max_body_bytes": 1 << 20,
        });
        for (name, value) in changes.as_object().into_iter().flatten() {
            welcome[name] = value.clone();
        }
        self.reply("hello", "welcome", &welcome, &[]).await
    }

    /// The contents of the next call, which must be of this kind.
    pub async fn read(&mut self, label: &str, kind: &str) -> Result<Value> {
        let bytes = self.connection()?.next().await.context("the client hung up")??;
        let mut frame = frames::decode_call(bytes.freeze())?;
        ensure!(!frame[kind].is_null(), "expected {kind}, not {:.200}", frame.to_string());
        let earlier = self.ids.insert(label.into(), frame["id"].clone());
        ensure!(kind != "cancel" || earlier.as_ref() == frame.get("id"), "it cancels another call");
        Ok(frame[kind].take())
    }

    pub async fn reply(
        &mut self,
        label: &str,
        kind: &str,
        fields: &Value,
        more: &[u8],
    ) -> Result<()> {
        let id = self.ids.get(label).with_context(|| format!("no call has the label {label}"))?;
        let frame = [&frames::encode_reply(&json!({ "id": id, kind: fields }))?, more].concat();
        self.write(&[&u32::try_from(frame.len())?.to_be_bytes()[..], &frame].concat()).await
    }

    /// Confirms sends until so many messages have ids, from 0 on.
    pub async fn confirm(&mut self, messages: usize) -> Result<()> {
        let mut seen = 0;
        while seen < messages {
            let send = self.read("confirmed", "send").await?;
            let ids = seen..seen + send["messages"].as_array().context("an empty send")?.len();
            seen = ids.end;
            let entries = Vec::from_iter(ids.map(|id| json!({ "id": id })));
            self.reply("confirmed", "results", &json!({ "entries": entries }), &[]).await?;
        }
        Ok(())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.connection()?.get_mut().write_all(bytes).await?)
    }

    pub async fn readable(&mut self) -> Result<()> {
        self.connection()?.get_ref().peek(&mut [0]).await?;
        Ok(())
    }

    pub fn hang_up(&mut self) {
        self.connections.pop();
    }

    pub async fn hung_up(&mut self) -> Result<()> {
        if let Some(Ok(bytes)) = self.connection()?.next().await {
            bail!("the client wrote {:.200}", frames::decode_call(bytes.freeze())?.to_string());
        }
        Ok(())
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        self.connections.last_mut().context("there is no connection")
    }
}
