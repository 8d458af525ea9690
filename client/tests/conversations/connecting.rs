//! The first connection.

use leaseq_client::{Client, Error, ErrorCode, MessageState, PeekOptions, RedriveState, Setting};
use leaseq_proto::wire::{self, Reply};
use tokio::{join, net::TcpSocket};

use crate::fake::{Broker, LONG, next_call};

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

#[tokio::test]
async fn a_silent_node_holds_nobody_up_and_a_follower_points_to_the_leader() {
    let [silent, follower, leader] =
        [Broker::new().await, Broker::new().await, Broker::new().await];
    let url = format!("leaseq://{},{}", silent.address(), follower.address());
    let (client, _peers) = join!(Client::connect(&url), async {
        let unanswered = silent.accept_hello().await;
        let (mut peer, hello) = follower.accept_hello().await;
        let refusal =
            Error::new(ErrorCode::Unavailable, "it follows").with_leader(leader.address());
        peer.reply(hello, Reply::Error(refusal.into())).await;
        (unanswered, leader.accept().await)
    });
    client.unwrap();
}

#[tokio::test]
async fn values_from_a_newer_broker_fail_no_call() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let calls = async {
        let queue = client.queue("jobs").await.unwrap();
        let page = client.peek("jobs", PeekOptions::new()).await.unwrap();
        (queue.settings.ordered, page.messages[0].state, client.redrives().await.unwrap()[0].state)
    };
    let replies = async {
        let settings =
            wire::QueueSettings { overflow: Some(99), ordered: Some(true), ..Default::default() };
        let queue = wire::Queue { settings: Some(settings), ..Default::default() };
        let (id, _) = next_call!(peer, GetQueue);
        peer.reply(id, Reply::Queue(queue.into())).await;
        let messages = vec![wire::Message { state: 99, ..Default::default() }];
        let (id, _) = next_call!(peer, Peek);
        peer.reply(id, Reply::Peeked(wire::Peeked { messages, ..Default::default() })).await;
        let redrives = vec![wire::Redrive { state: 99, ..Default::default() }];
        let (id, _) = next_call!(peer, ListRedrives);
        peer.reply(id, Reply::Redrives(wire::Redrives { redrives })).await;
    };
    assert_eq!(join!(calls, replies).0, (true, MessageState::Other, RedriveState::Other));
}

#[tokio::test]
async fn a_call_that_an_older_broker_would_misread_is_not_sent() {
    let mut broker = Broker::new().await;
    broker.welcome.version = 1;
    let (client, mut peer) = broker.connect().await;

    let error = client.create_queue("new", [Setting::Retention(Some(LONG))]).await.unwrap_err();
    assert_eq!((error.code(), error.is_outcome_unknown()), (ErrorCode::Unsupported, false));

    tokio::spawn(async move { client.create_queue("old", [Setting::Retention(None)]).await });
    assert_eq!(next_call!(peer, CreateQueue).1.name, "old");
}

#[tokio::test]
async fn nor_is_it_repeated_to_an_older_broker_after_a_failover() {
    let mut broker = Broker::new().await;
    let (client, mut peer) = broker.connect().await;
    let script = async {
        next_call!(peer, UpdateQueue);
        drop(peer);
        broker.welcome.version = 1;
        broker.accept().await
    };

    let (updated, mut older) =
        join!(client.update_queue("q", [Setting::Retention(Some(LONG))]), script);

    assert!(updated.unwrap_err().is_outcome_unknown());
    drop(client);
    assert_eq!(older.next().await, None);
}
