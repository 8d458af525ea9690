//! Looking a message up by its id.

use super::*;

#[test]
fn messages_that_came_out_of_order_are_found_among_many_pages_also_after_a_restart() {
    let mut broker = Broker::with("");
    let (key, debounce_max) = ("k".into(), None);
    let unique = Unique { key, max_copies: 1, count_running: false, replace: true, debounce_max };
    let replacing = NewMessage { unique: Some(unique.into()), ..message("unique") };
    broker.send(Q, message("redriven"));
    broker.fail_all(Q);
    let replaced = broker.send(Q, replacing.clone());
    broker.flood(Q, 600, message("before"));
    broker.redrive(DLQ, NOW);
    broker.send(Q, replacing);
    broker.flood(Q, 300, message("after"));

    for _ in 0..2 {
        let all = broker.peek(Q);
        assert_eq!(all.len(), 902);
        all.iter().for_each(|it| assert_eq!(broker.get(Q, it.id).unwrap().entry.id(), it.id));
        assert_eq!(refusal(broker.get(Q, replaced)), Some(ErrorCode::MessageNotFound));
        broker.restart_after(NOW);
    }
}

#[test]
fn a_dead_letter_is_reached_only_from_its_own_source() {
    let mut broker = Broker::with("");
    broker.create("other", "dead_letter_queue=q.dlq");
    let id = broker.send(Q, message("job"));
    broker.fail_all(Q);

    assert!(broker.get(Q, id).unwrap().is_dead_letter);
    assert!(!broker.get(DLQ, id).unwrap().is_dead_letter);
    assert_eq!(refusal(broker.get("other", id)), Some(ErrorCode::MessageNotFound));
    assert_eq!(refusal(broker.cancel("other", id)), Some(ErrorCode::MessageNotFound));
}

#[test]
fn a_queue_with_no_retention_says_so_of_a_message_that_it_lacks() {
    let error = Broker::with("").get(Q, BlobId(1)).unwrap_err();
    assert!(error.message().contains("--retention"), "{error}");
}
