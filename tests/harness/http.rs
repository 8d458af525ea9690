//! HTTP on loopback, and reading a scrape.

use serde_json::Value;

use super::{Broker, PATIENCE, Port, Result};

pub struct Reply(pub ureq::http::Response<String>);

impl Reply {
    pub fn status_and_body(self) -> (u16, String) {
        (self.0.status().as_u16(), self.0.into_body())
    }
}

pub async fn request(
    port: &Port,
    (method, path): (&str, &str),
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Reply> {
    let request = ureq::http::Request::builder().method(method).uri(format!("http://{port}{path}"));
    let request = headers.iter().fold(request, |it, &(name, value)| it.header(name, value));
    let (request, body) = (request.body(())?, body.to_owned());
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
    let fetch = move || {
        let sent =
            if body.is_empty() { agent.run(request) } else { agent.run(request.map(|()| body)) };
        let (head, mut body) = sent?.into_parts();
        Ok(Reply(ureq::http::Response::from_parts(head, body.with_config().read_to_string()?)))
    };
    tokio::task::spawn_blocking(fetch).await?
}

/// The status and the body.
pub async fn get(port: &Port, path: &str) -> Result<(u16, String)> {
    request(port, ("GET", path), &[], "").await.map(Reply::status_and_body)
}

/// A call of the JSON API, such as `GET /queues`, made as `curl -d` would. Gives the status and the
/// reply, which must be JSON.
pub async fn api(
    broker: &Broker,
    call: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> (u16, Value) {
    let (method, path) = call.split_once(' ').unwrap();
    let headers = [headers, &[("content-type", "application/x-www-form-urlencoded")]].concat();
    let path = format!("/v1{path}");
    let reply = request(&broker.http_port, (method, &path), &headers, body).await.unwrap();
    assert_eq!(reply.0.headers()["content-type"], "application/json", "{call}: {}", reply.0.body());
    let (status, body) = reply.status_and_body();
    (status, body.parse().unwrap())
}

/// An SQS action that must succeed.
pub async fn sqs(broker: &Broker, action: &str, body: &Value) -> Value {
    let (target, body) = (format!("AmazonSQS.{action}"), body.to_string());
    let reply =
        request(&broker.http_port, ("POST", "/"), &[("x-amz-target", &target)], &body).await;
    let (status, reply) = reply.unwrap().status_and_body();
    assert_eq!(status, 200, "{action} {body}: {reply}");
    reply.parse().unwrap()
}

/// One scrape, in Prometheus's text format.
pub struct Metrics(pub String);

impl Metrics {
    /// The value of a series, spelled as in the scrape: `name{label="value"}`.
    pub fn find(&self, series: &str) -> Option<f64> {
        self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn value(&self, series: &str) -> f64 {
        self.find(series).unwrap_or_else(|| panic!("{series} is missing from:\n{}", self.0))
    }

    /// How many checkpoints this run of the broker has saved.
    pub fn checkpoints(&self) -> u64 {
        self.find("leaseq_checkpoint_seconds_count").unwrap_or(0.0) as u64
    }
}
