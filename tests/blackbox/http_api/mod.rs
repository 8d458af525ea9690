//! The JSON API under `/v1`. Its rights are tested in `security`.

mod bad_input;
mod cluster;
mod following;
mod groups;
mod operating;
mod senders;
mod working;

use leaseq_client::{Client, Setting};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::harness::*;

/// A broker whose queue `jobs` has long leases.
async fn with_jobs() -> (Broker, Client) {
    Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await
}

/// The reply of a call that must succeed.
async fn ok(broker: &Broker, call: &str, body: impl ToString) -> Value {
    let (status, reply) = api(broker, call, &[], &body.to_string()).await;
    assert_eq!(status, 200, "{call}: {reply}");
    reply
}

/// The status, the code and the message of a call that must fail, as one line.
async fn refused(broker: &Broker, call: &str, body: impl ToString) -> String {
    describe(api(broker, call, &[], &body.to_string()).await)
}

fn describe((status, reply): (u16, Value)) -> String {
    let (code, message) = (&reply["error"]["code"], &reply["error"]["message"]);
    assert_eq!(reply, json!({ "error": { "code": code, "message": message } }));
    format!("{status} {}: {}", text(code), text(message))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// Sends a message to `jobs` with this query, and gives its id.
async fn send(broker: &Broker, query: &str, body: &str) -> String {
    text(&ok(broker, &format!("POST /queues/jobs/messages?{query}"), body).await["id"]).into()
}

/// Waits for a message of `jobs`, and leases it.
async fn lease(broker: &Broker) -> Value {
    ok(broker, "POST /queues/jobs/receive?wait=1m", "").await["messages"][0].take()
}

/// Makes a call on a connection of its own, and leaves the answer to [`finish`].
async fn begin(broker: &Broker, call: &str, body: &[u8]) -> Result<TcpStream> {
    let (method, path) = call.split_once(' ').unwrap();
    let head = format!("{method} /v1{path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n", body.len());
    let mut socket = TcpStream::connect(broker.http_port.address()).await?;
    socket.write_all(&[head.as_bytes(), body].concat()).await?;
    Ok(socket)
}

/// The status and the body.
async fn finish_raw(mut socket: TcpStream) -> Result<(u16, Vec<u8>)> {
    let mut response = Vec::new();
    patiently("the response", socket.read_to_end(&mut response)).await?;
    let head_bytes = response.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4;
    Ok((str::from_utf8(&response[9..12])?.parse()?, response.split_off(head_bytes)))
}

async fn finish(socket: TcpStream) -> Result<(u16, Value)> {
    let (status, body) = finish_raw(socket).await?;
    Ok((status, serde_json::from_slice(&body)?))
}

/// Waits until some call is waiting in this broker, or until none is.
async fn until_waiting(broker: &Broker, is_waiting: bool) {
    let series = r#"leaseq_memory_used_bytes{budget="waiting_polls"}"#;
    let holds = async || (broker.metrics().await.value(series) > 0.0) == is_waiting;
    until("the waiting calls to change", holds).await;
}
