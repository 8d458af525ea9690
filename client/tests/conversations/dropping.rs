//! Calls whose futures are dropped.

use futures_util::FutureExt;
use leaseq_client::ReceiveOptions;
use tokio::{join, select};

use crate::fake::{Broker, LONG, bodies, next_call, outcome};

#[tokio::test]
async fn a_dropped_receive_is_cancelled_and_its_messages_are_released() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let poll = select! {
        _ = client.receive("q", ReceiveOptions::new().wait(LONG)) => panic!("nothing was delivered"),
        id = async { next_call!(peer, Receive).0 } => id,
    };
    // Even the last handle's going does not cut this short.
    drop(client);
    assert_eq!(next_call!(peer, Cancel).0, poll);
    peer.deliver(poll, 7).await;

    let (id, release) = next_call!(peer, Release);
    assert_eq!((&*release.queue, &release.receipts[0][..], release.delay_ms), ("q", &[7][..], 0));
    peer.confirm(id, [0]).await;
    assert_eq!(peer.next().await, None);
}

#[tokio::test]
async fn messages_that_arrived_but_were_never_taken_are_released() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let mut receive = Box::pin(client.receive("q", ReceiveOptions::new()));
    assert!((&mut receive).now_or_never().is_none());
    let (id, _) = next_call!(peer, Receive);
    peer.deliver(id, 7).await;
    // Once a later reply has come through, so has the delivery.
    let (sent, ()) = join!(client.send("q", "later"), async {
        let (id, _) = next_call!(peer, Send);
        peer.confirm(id, [1]).await;
    });
    sent.unwrap();

    drop(receive);
    assert_eq!(next_call!(peer, Release).1.receipts, [&[7][..]]);
}

#[tokio::test]
async fn a_dropped_send_gives_up_its_place_in_line() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let send = select! {
        _ = client.send_waiting("q", "body", LONG) => panic!("no room was made"),
        id = async { next_call!(peer, Send).0 } => id,
    };
    assert_eq!(next_call!(peer, Cancel).0, send);
}

#[tokio::test]
async fn a_call_dropped_before_it_is_written_is_withdrawn() {
    let (client, mut peer) = Broker::new().await.connect().await;
    assert!(client.send("q", "dropped").now_or_never().is_none());
    let (sent, ()) = join!(client.send("q", "kept"), async {
        let (id, send) = next_call!(peer, Send);
        assert_eq!(bodies(&send), ["kept"]);
        peer.confirm(id, [1]).await;
    });
    assert_eq!(outcome(sent), Ok(1));
}
