//! The SQS front beside the native protocol. An SDK would take most of the cores, so the client here
//! is a bare one: HTTP with keep-alive, and no signature.

use std::{cell::Cell, net::SocketAddr, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::{
    cycles::{self, Load, Shape, WARM_UP},
    figures::{Runs, print_head, print_row},
    systems::{Producer, System, Worker, leaseq::Leaseq},
};

const QUEUE: &str = "queue";
const SHAPE: Shape = Shape::of(32, 10);
const TIME: Duration = Duration::from_secs(3);

struct Sdk {
    sender: http1::SendRequest<Full<Bytes>>,
    handles: Vec<Value>,
    messages: Rc<Cell<usize>>,
}

impl Sdk {
    async fn connect(address: SocketAddr, messages: Rc<Cell<usize>>) -> Result<Box<Self>> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::task::spawn_local(connection);
        Ok(Box::new(Self { sender, handles: Vec::new(), messages }))
    }

    async fn call(&mut self, action: &str, mut members: Value) -> Result<Value> {
        members["QueueUrl"] = QUEUE.into();
        let request = Request::post("/").header("x-amz-target", format!("AmazonSQS.{action}"));
        self.sender.ready().await?;
        let reply = self.sender.send_request(request.body(members.to_string().into())?).await?;
        let is_ok = reply.status().is_success();
        let reply: Value = serde_json::from_slice(&reply.collect().await?.to_bytes())?;
        ensure!(is_ok && reply["Failed"].is_null(), "{reply}");
        Ok(reply)
    }

    async fn batch(&mut self, action: &str, member: &str, values: Vec<Value>) -> Result<()> {
        self.messages.update(|count| count + values.len());
        let entry = |(id, value): (usize, _)| json!({ "Id": id.to_string(), member: value });
        let entries = Value::from_iter(values.into_iter().enumerate().map(entry));
        self.call(action, json!({ "Entries": entries })).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Producer for Sdk {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        let text =
            |body: &Bytes| String::from_iter(body.iter().map(|it| char::from(b'a' + it % 26)));
        let bodies = bodies.iter().map(|body| text(body).into()).collect();
        self.batch("SendMessageBatch", "MessageBody", bodies).await
    }
}

#[async_trait(?Send)]
impl Worker for Sdk {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        if let handles @ [_, ..] = &std::mem::take(&mut self.handles)[..] {
            self.batch("DeleteMessageBatch", "ReceiptHandle", handles.into()).await?;
        }
        let options = json!({ "MaxNumberOfMessages": SHAPE.batch, "WaitTimeSeconds": 1 });
        let mut reply = self.call("ReceiveMessage", options).await?;
        let bodies = reply["Messages"].as_array_mut().into_iter().flatten().map(|message| {
            self.handles.push(message["ReceiptHandle"].take());
            Ok(Bytes::copy_from_slice(message["Body"].as_str().context("no body")?.as_bytes()))
        });
        bodies.collect()
    }
}

pub async fn run() -> Result<()> {
    let [mut native, mut sqs, mut per_core, mut least_served] = <[Runs; 4]>::default();
    for _ in 0..5 {
        let broker = Leaseq::start().await?;
        broker.create(QUEUE).await?;
        native.add(cycles::measure(&broker, QUEUE, SHAPE, TIME).await?);

        let broker = Leaseq::start().await?;
        broker.create(QUEUE).await?;
        let counts = Vec::from_iter((0..2 * SHAPE.pairs).map(|_| Rc::new(Cell::new(0))));
        let (load, mut pairs) = (Load::new(SHAPE, SHAPE.pairs), Vec::new());
        for counts in counts.chunks(2) {
            let connect = |at: usize| Sdk::connect(broker.http_address, counts[at].clone());
            pairs.push((load.clone(), (connect(0).await? as _, connect(1).await? as _)));
        }
        let before = broker.server.cpu_time()?;
        let rate = load.drive(pairs.into_iter(), TIME).await?;
        let cores = (broker.server.cpu_time()? - before).div_duration_f64(WARM_UP + TIME);
        let counts = Vec::from_iter(counts.iter().map(|count| count.get() as f64));
        let mean = counts.iter().sum::<f64>() / counts.len() as f64;
        sqs.add(rate);
        per_core.add(rate / cores);
        least_served.add(100.0 * counts.into_iter().fold(mean, f64::min) / mean);
    }
    print_head(&[
        "32 × 10",
        "Cycles/s",
        "Per core of the broker",
        "÷ native",
        "Least served client",
    ]);
    print_row(&["native", &native.to_string(), "", "", ""]);
    print_row(&[
        "SQS".into(),
        sqs.to_string(),
        per_core.to_string(),
        format!("{:.2}", sqs.median() / native.median()),
        format!("{:.0}% of the mean", least_served.range().0),
    ]);
    Ok(())
}
