//! Who may reach the broker, and what each may do there.

mod following;
mod http_api;
mod rights;
mod senders;
mod table;
mod tls;
mod tokens;
mod web;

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

async fn get_with(broker: &Broker, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    request(&broker.http_port, ("GET", path), headers, "").await.unwrap().status_and_body()
}

async fn post_with(
    broker: &Broker,
    path: &str,
    headers: &[(&str, &str)],
    json: &str,
) -> (u16, String) {
    let headers = [headers, &[("content-type", "application/json")]].concat();
    request(&broker.http_port, ("POST", path), &headers, json).await.unwrap().status_and_body()
}

async fn get_as(broker: &Broker, path: &str, token: &str) -> (u16, String) {
    get_with(broker, path, &[("authorization", &format!("Bearer {}", secret(token)))]).await
}
