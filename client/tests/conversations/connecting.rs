//! The first connection.

use leaseq_client::{Client, ErrorCode};
use tokio::{join, net::TcpSocket};

use crate::fake::Broker;

/// A port that is this test's own, where nothing listens.
fn vacant_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[tokio::test]
async fn with_no_broker_the_error_names_the_address() {
    let (_port, address) = vacant_port();
    let error = Client::connect(&format!("leaseq://{address}")).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unavailable);
    assert!(error.message().contains(&address), "{error}");
}

#[tokio::test]
async fn a_dead_host_is_passed_over() {
    let (_port, dead) = vacant_port();
    let broker = Broker::new().await;
    let url = format!("leaseq://{dead},{}", broker.address());
    join!(Client::connect(&url), broker.accept()).0.unwrap();
}

#[tokio::test]
async fn a_recovering_broker_is_waited_for() {
    let broker = Broker::new().await;
    let url = broker.url();
    let (client, _peer) = join!(Client::connect(&url), async {
        let (mut peer, hello) = broker.accept_hello().await;
        peer.refuse(hello, ErrorCode::Unavailable).await;
        broker.accept().await
    });
    client.unwrap();
}

#[tokio::test]
async fn any_other_refusal_is_final() {
    let broker = Broker::new().await;
    let url = broker.url();
    let (client, ()) = join!(Client::connect(&url), async {
        broker.accept_hello().await.0.refuse(0, ErrorCode::TooManyConnections).await;
    });
    assert_eq!(client.unwrap_err().code(), ErrorCode::TooManyConnections);
}

#[tokio::test]
async fn a_web_server_is_not_taken_for_a_broker() {
    let broker = Broker::new().await;
    let url = broker.url();
    let (client, ()) = join!(Client::connect(&url), async {
        broker.accept_hello().await.0.write(b"HTTP/1.1 400 Bad Request\r\n\r\n").await;
    });
    assert!(client.unwrap_err().message().contains("not in the leaseq protocol"));
}
