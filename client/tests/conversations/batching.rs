//! How calls are merged, split and held back.

use std::time::Duration;

use leaseq_client::{Bytes, ErrorCode, ReceiveOptions};
use leaseq_proto::wire::{self, Reply};
use tokio::join;

use crate::fake::{Broker, LONG, bodies, next_call, outcome, receipt};

#[tokio::test]
async fn concurrent_calls_to_one_queue_share_a_frame() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let receipts = [receipt(1), receipt(2)];
    let (a1, b, a2, ack1, ack2, ()) = join!(
        biased;
        client.send("a", "a1"),
        client.send("b", "b"),
        client.send("a", "a2"),
        client.ack("a", &receipts[0]),
        client.ack("a", &receipts[1]),
        async {
            let (id, ack) = next_call!(peer, Ack);
            assert_eq!(ack.receipts, [&[1][..], &[2]]);
            let stale = leaseq_client::Error::new(ErrorCode::StaleReceipt, "too late");
            let entries = vec![
                wire::EntryResult { error: Some(Box::new(stale.into())), ..Default::default() },
                wire::EntryResult { duplicate: true, ..Default::default() },
            ];
            peer.reply(id, Reply::Results(wire::Results { entries })).await;

            let ((to_a, a), (to_b, b)) = (next_call!(peer, Send), next_call!(peer, Send));
            assert_eq!((bodies(&a), bodies(&b)), (vec!["a1".into(), "a2".into()], vec!["b".into()]));
            peer.confirm(to_b, [3]).await;
            peer.confirm(to_a, [1, 2]).await;
        }
    );
    assert_eq!([a1, a2, b].map(outcome), [Ok(1), Ok(2), Ok(3)]);
    assert_eq!(ack1.unwrap_err().code(), ErrorCode::StaleReceipt);
    assert!(ack2.unwrap().duplicate);
}

#[tokio::test]
async fn an_oversized_body_fails_alone_and_is_never_written() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let batch = [Bytes::from("before"), vec![0; 40 << 20].into(), "after".into()];
    let (results, ()) = join!(client.send_batch("q", batch), async {
        let (id, send) = next_call!(peer, Send);
        assert_eq!(bodies(&send), ["before", "after"]);
        peer.confirm(id, [1, 2]).await;
    });
    let outcomes: Vec<_> = results.into_iter().map(outcome).collect();
    assert_eq!(outcomes, [Ok(1), Err(ErrorCode::MessageTooLarge), Ok(2)]);
}

#[tokio::test]
async fn a_long_batch_is_split_in_order_and_stops_at_a_refused_frame() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let (results, ()) = join!(client.send_batch("q", (0..2500).map(|n| n.to_string())), async {
        let (id, first) = next_call!(peer, Send);
        assert_eq!(first.messages.len(), 1000);
        peer.confirm(id, 0..1000).await;
        let (id, second) = next_call!(peer, Send);
        assert_eq!(second.messages[0].body, "1000");
        peer.refuse(id, ErrorCode::QueueNotFound).await;
    });
    let expected = (0..1000).map(Ok).chain([Err(ErrorCode::QueueNotFound); 1500]);
    assert!(results.into_iter().map(outcome).eq(expected));
}

#[tokio::test]
async fn a_batch_of_large_bodies_is_split_by_size() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let batch = vec![Bytes::from(vec![0; 1 << 20]); 40];
    let (results, ()) = join!(client.send_batch("q", batch), async {
        let mut seen = 0;
        while seen < 40 {
            let (id, send) = next_call!(peer, Send);
            let first = seen;
            seen += send.messages.len() as u64;
            peer.confirm(id, first..seen).await;
        }
    });
    assert!(results.into_iter().map(outcome).eq((0..40).map(Ok)));
}

#[tokio::test]
async fn an_extend_passes_sends_that_are_out_of_credit() {
    let mut broker = Broker::new().await;
    broker.welcome.send_credit_bytes = 1000;
    let (client, mut peer) = broker.connect().await;
    let send = || client.send("q", vec![0; 2000]);
    let (first, second, ()) = join!(biased; send(), send(), async {
        let (first, _) = next_call!(peer, Send);
        let lease = receipt(1);
        let (extended, ()) = join!(client.extend("q", &lease, LONG), async {
            let (id, _) = next_call!(peer, Extend);
            peer.confirm(id, [0]).await;
        });
        extended.unwrap();
        peer.confirm(first, [1]).await;
        let (second, _) = next_call!(peer, Send);
        peer.confirm(second, [2]).await;
    });
    assert_eq!([first, second].map(outcome), [Ok(1), Ok(2)]);
}

#[tokio::test]
async fn a_send_that_waits_for_room_has_a_producer_of_its_own() {
    let (client, mut peer) = Broker::new().await.connect().await;
    let (waited, prompt, ()) = join!(biased; client.send_waiting("q", "waits", LONG), client.send("q", "now"), async {
        let ((waits_id, waits), (now_id, now)) = (next_call!(peer, Send), next_call!(peer, Send));
        assert!(waits.wait_ms > 0 && now.wait_ms == 0);
        assert_ne!(waits.identity.unwrap().producer, now.identity.unwrap().producer);
        peer.confirm(now_id, [1]).await;
        peer.confirm(waits_id, [2]).await;
    });
    assert_eq!([prompt, waited].map(outcome), [Ok(1), Ok(2)]);
}

#[tokio::test]
async fn replies_are_read_while_a_large_frame_is_stuck() {
    let mut broker = Broker::new().await;
    broker.welcome.max_body_bytes = 16 << 20;
    let (client, mut peer) = broker.connect().await;
    tokio::select! {
        biased;
        _ = client.send("q", vec![0; 16 << 20]) => panic!("the send was never read"),
        (deliveries, ()) = async {
            join!(client.receive("q", ReceiveOptions::new()), async {
                let (id, _) = next_call!(peer, Receive);
                peer.deliver(id, 7).await;
            })
        } => assert_eq!(deliveries.unwrap()[0].receipt, receipt(7)),
    }
}

#[tokio::test]
async fn a_wait_beyond_the_limit_is_refused() {
    let (client, _peer) = Broker::new().await.connect().await;
    let error = client.receive("q", ReceiveOptions::new().wait(Duration::MAX)).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidArgument);
    let sent = client.send_waiting("q", "body", Duration::MAX).await;
    assert_eq!(outcome(sent), Err(ErrorCode::InvalidArgument));
}
