//! Idempotency keys, producers' repeats and unique jobs.

use super::*;

fn unique(body: &'static str, replace: bool) -> NewMessage {
    let unique = Unique {
        key: "report".into(),
        max_copies: 1,
        count_running: true,
        replace,
        debounce_max: None,
    };
    NewMessage { unique: Some(Box::new(unique)), ..message(body) }
}

#[test]
fn an_idempotency_key_outlives_its_message_and_a_restart_but_not_its_window() {
    let mut broker = Broker::with("");
    let keyed = NewMessage { idempotency_key: Some("order 7".into()), ..message("job") };
    let id = broker.send(Q, keyed.clone());
    broker.work_off(Q, 1);
    broker.restart_after(mins(5) - ms(1));
    assert_eq!(broker.try_send(Q, keyed.clone()), Ok(Sent { id, duplicate: true }));
    broker.pass(ms(1));
    assert_ne!(broker.send(Q, keyed), id);
}

#[test]
fn a_producer_that_repeats_a_call_stores_only_what_was_refused() {
    let mut broker = Broker::with("max_messages=1");
    let first =
        Identity { producer: [1; 16], number: 0, lowest_unanswered: 0, first_tried_ago: None };
    let batch = vec![message("fits"), message("refused")];
    let answers = broker.send_batch(Q, Some(first), batch.clone()).unwrap();
    broker.work_off(Q, 1);
    broker.restart_after(secs(1));
    let repeat = Identity { first_tried_ago: Some(secs(1)), ..first };
    assert_eq!(broker.send_batch(Q, Some(repeat), batch).unwrap()[0], answers[0]);
    assert_eq!(broker.receive_bodies(Q), ["refused"]);
}

#[test]
fn a_unique_key_is_free_again_however_its_job_ends() {
    type End = fn(&mut Broker);
    let ends: [(&str, End); 5] = [
        ("", |broker| _ = broker.work_off(Q, 1)),
        ("", |broker| _ = broker.purge(Q)),
        ("ttl=1h on_expiry=drop", |broker| broker.pass(HOUR)),
        ("", |broker| broker.fail_all(Q)),
        ("dead_letter_queue=none", |broker| broker.fail_all(Q)),
    ];
    for (settings, end) in ends {
        let mut broker = Broker::with(settings);
        broker.send(Q, unique("job", false));
        assert_eq!(
            refusal(broker.try_send(Q, unique("job", false))),
            Some(ErrorCode::TooManyCopies)
        );
        end(&mut broker);
        broker.send(Q, unique("job", false));
    }
}

#[test]
fn the_newest_body_takes_the_place_of_the_waiting_one_even_in_a_full_queue() {
    let mut broker = Broker::with("max_messages=2");
    let old = broker.send(Q, unique("old", true));
    broker.send(Q, message("behind"));
    assert_ne!(broker.send(Q, unique("new", true)), old);
    assert_eq!(broker.receive_bodies(Q), ["new", "behind"]);
    assert_eq!(broker.info(Q).ledger.dropped, 1);
}

#[test]
fn follow_ups_that_replace_each_other_need_room_for_one() {
    let mut broker = Broker::with("max_bytes=3");
    broker.send(Q, message("job"));
    let got = broker.receive_one(Q);
    let sends = ["one", "two"].map(|body| (Q.to_owned(), unique(body, true))).to_vec();
    broker
        .on(Q, |txn, id| {
            txn.ack_and_send(id, (got.receipt.as_ref(), None), sends, Backpressure::None)
        })
        .unwrap();
    assert_eq!(broker.receive_bodies(Q), ["two"]);
}

#[test]
fn a_purge_spares_a_replacement_that_was_sent_after_it_began() {
    let mut broker = Broker::with("");
    broker.flood(Q, 2_000, message("job"));
    broker.send(Q, unique("old", true));
    broker.purge(Q);
    broker.send(Q, unique("new", true));
    broker.pass(NOW);
    assert_eq!(broker.receive_bodies(Q), ["new"]);
}
