//! Who may reach the broker, and what each may do there.

mod rights;
mod table;
mod tokens;

use leaseq_client::Client;

use crate::harness::*;

fn secret(token: &str) -> String {
    format!("hunter2-hunter2-{token}")
}

/// A tokens file of `root`, who may do anything, and these names with their rights in TOML.
fn tokens_file(tokens: &[(&str, &str)]) -> String {
    let entry = |(name, rights): &(&str, &str)| {
        format!("[tokens.{name}]\nsecret = '{}'\n{rights}\n", secret(name))
    };
    [("root", "admin = '*'")].iter().chain(tokens).map(entry).collect()
}

/// A running broker that has these tokens, and a client with the token `root`.
async fn guarded(tokens: &[(&str, &str)]) -> (Broker, Client) {
    let mut broker = Broker::stopped();
    broker.file("tokens.toml", tokens_file(tokens));
    broker.configure("tokens_file = 'tokens.toml'\nlog = 'trace'");
    broker.start().await;
    let root = client_as(&broker, "root").await;
    (broker, root)
}

async fn client_as(broker: &Broker, token: &str) -> Client {
    Client::builder().timeout(PATIENCE).token(secret(token)).connect(&broker.url()).await.unwrap()
}

/// The status and the body of a GET with these headers.
async fn get_with(broker: &Broker, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let request = ureq::get(format!("http://{}{path}", broker.http_port));
    let request = headers.iter().fold(request, |it, &(name, value)| it.header(name, value));
    let request = request.config().proxy(None).http_status_as_error(false);
    let fetch = || {
        let mut response = request.timeout_global(Some(PATIENCE)).build().call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    };
    tokio::task::spawn_blocking(fetch).await.unwrap()
}

async fn get_as(broker: &Broker, path: &str, token: &str) -> (u16, String) {
    get_with(broker, path, &[("authorization", &format!("Bearer {}", secret(token)))]).await
}
