//! Lost connections, stopping brokers and deadlines.

use std::time::Duration;

use leaseq_client::{Client, ClientBuilder, ErrorCode, Filter, RedriveOptions};
use leaseq_proto::wire::{self, Call};
use tokio::join;

use crate::fake::{Broker, next_call, outcome, receipt};

fn impatient() -> ClientBuilder {
    Client::builder().timeout(Duration::from_millis(500))
}

#[tokio::test]
async fn unanswered_sends_are_repeated_in_order_with_their_identities() {
    let broker = Broker::new().await;
    let (client, mut peer) = broker.connect().await;
    let send = |queue| client.send(queue, queue);
    let (a, b, c, mut peer) = join!(biased; send("a"), send("b"), send("c"), async {
        let [answered, b, c] = [next_call!(peer, Send), next_call!(peer, Send), next_call!(peer, Send)];
        peer.confirm(answered.0, [1]).await;
        drop(peer);

        let mut peer = broker.accept().await;
        for ((_, first), message_id) in [(b, 2), (c, 3)] {
            let (id, repeat) = next_call!(peer, Send);
            assert_eq!((repeat.queue, repeat.messages), (first.queue, first.messages));
            let (first, repeat) = (first.identity.unwrap(), repeat.identity.unwrap());
            assert_eq!((repeat.producer, repeat.number), (first.producer, first.number));
            assert!(first.first_tried_ms_ago.is_none() && repeat.first_tried_ms_ago.is_some());
            assert_eq!((first.lowest_unanswered, repeat.lowest_unanswered), (1, 2));
            peer.confirm(id, [message_id]).await;
        }
        peer
    });
    assert_eq!([a, b, c].map(outcome), [Ok(1), Ok(2), Ok(3)]);

    join!(send("d"), async {
        let (id, send) = next_call!(peer, Send);
        assert_eq!(send.identity.unwrap().lowest_unanswered, 4);
        peer.confirm(id, [4]).await;
    })
    .0
    .unwrap();
}

#[tokio::test]
async fn only_calls_that_are_safe_to_repeat_are_repeated() {
    let broker = Broker::new().await;
    let (client, mut peer) = broker.connect().await;
    let lease = receipt(1);
    let (purged, deleted, redriven, acked, _peer) = join!(
        biased;
        client.purge("q", Filter::all()),
        client.delete_queue("q"),
        client.redrive("q", RedriveOptions::new()),
        client.ack("q", &lease),
        async {
            while !matches!(peer.next().await.unwrap().1, Call::Ack(_)) {}
            peer.refuse(0, ErrorCode::BadFrame).await;
            let mut next = broker.accept().await;
            let (id, _) = next_call!(next, Ack);
            next.confirm(id, [0]).await;
            next
        }
    );
    acked.unwrap();
    for error in [purged.unwrap_err(), deleted.unwrap_err(), redriven.unwrap_err()] {
        assert_eq!(error.code(), ErrorCode::OutcomeUnknown);
    }
}

#[tokio::test]
async fn a_call_that_a_stopping_broker_turned_away_goes_to_the_next() {
    let broker = Broker::new().await;
    let (client, mut peer) = broker.connect().await;
    let (deleted, _peer) = join!(client.delete_queue("q"), async {
        let (id, _) = next_call!(peer, DeleteQueue);
        peer.refuse(id, ErrorCode::Unavailable).await;
        drop(peer);
        let mut peer = broker.accept().await;
        let (id, _) = next_call!(peer, DeleteQueue);
        peer.refuse(id, ErrorCode::QueueInUse).await;
        peer
    });
    assert_eq!(deleted.unwrap_err().code(), ErrorCode::QueueInUse);
}

#[tokio::test]
async fn a_repeat_that_is_turned_away_leaves_the_outcome_unknown() {
    for refusal in [ErrorCode::Overloaded, ErrorCode::Unavailable] {
        let broker = Broker::new().await;
        let (client, mut peer) = broker.connect_with(impatient()).await;
        let (sent, ()) = join!(client.send("q", "body"), async {
            next_call!(peer, Send);
            drop(peer);
            let mut peer = broker.accept().await;
            let (id, _) = next_call!(peer, Send);
            peer.refuse(id, refusal).await;
        });
        assert_eq!(outcome(sent), Err(ErrorCode::OutcomeUnknown), "{refusal}");
    }
}

#[tokio::test]
async fn at_the_deadline_only_a_written_call_is_in_doubt() {
    let mut broker = Broker::new().await;
    broker.welcome.send_credit_bytes = 1;
    let (client, _silent) = broker.connect_with(impatient()).await;
    let (written, held_back) = join!(biased; client.send("a", "body"), client.send("b", "body"));
    assert_eq!(outcome(written), Err(ErrorCode::OutcomeUnknown));
    assert_eq!(outcome(held_back), Err(ErrorCode::Unavailable));
}

#[tokio::test]
async fn a_call_made_during_an_outage_names_the_broker_at_its_deadline() {
    let broker = Broker::new().await;
    let (client, peer) = broker.connect_with(impatient()).await;
    drop(peer);
    let _never_welcomed = broker.accept_hello().await;
    let error = client.queues().await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unavailable);
    assert!(error.message().contains(&broker.address()), "{error}");
}

#[tokio::test]
async fn a_silent_broker_is_pinged_and_then_left() {
    let mut broker = Broker::new().await;
    broker.welcome.heartbeat_ms = 10;
    let (_client, mut peer) = broker.connect().await;
    for _ in 0..3 {
        next_call!(peer, Ping);
    }
    assert_eq!(peer.next().await, None);
    broker.accept().await;
}

#[tokio::test]
async fn the_bytes_of_an_unfinished_frame_are_signs_of_life() {
    let mut broker = Broker::new().await;
    broker.welcome.heartbeat_ms = 20;
    let (_client, mut peer) = broker.connect().await;
    peer.write(&1000_u32.to_be_bytes()).await;
    for _ in 0..10 {
        next_call!(peer, Ping);
        peer.write(&[0]).await;
    }
}

#[tokio::test]
async fn a_purge_that_the_broker_says_it_never_read_is_repeated() {
    let broker = Broker::new().await;
    let (client, mut peer) = broker.connect().await;
    let script = async {
        next_call!(peer, Purge);
        peer.reply(0, wire::Reply::Done(wire::Done {})).await;
        let mut peer = broker.accept().await;
        let (id, _) = next_call!(peer, Purge);
        peer.reply(id, wire::Reply::Purged(wire::Purged { count: 3, ..Default::default() })).await;
        peer
    };
    let (purged, _peer) = join!(client.purge("q", Filter::all()), script);
    assert_eq!(purged, Ok(3));
}
