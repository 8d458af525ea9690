//! A dead letter can always be sent back to where it came from, or is skipped with the cause.

use super::*;

#[test]
fn one_that_has_expired_in_its_dead_letter_queue_goes_back_to_its_source() {
    let mut broker = Broker::with("");
    broker.update(DLQ, "ttl=2s").unwrap();
    broker.send(Q, message("x"));
    broker.fail_all(Q);
    broker.pass(secs(3));
    assert_eq!(broker.depth(DLQ), [0, 0, 0, 1]);

    broker.redrive(DLQ, NOW);

    assert_eq!(broker.receive_bodies(Q), ["x"]);
}

#[test]
fn one_that_was_dead_lettered_twice_goes_back_step_by_step() {
    let mut broker = Broker::with("");
    broker.update(DLQ, "dead_letter_queue=last").unwrap();
    broker.send(Q, message("x"));
    broker.fail_all(Q);
    broker.fail_all(DLQ);

    broker.redrive("last", NOW);
    broker.redrive(DLQ, NOW);

    assert_eq!(broker.receive_bodies(Q), ["x"]);
}

#[test]
fn those_that_cannot_go_back_are_skipped_with_their_causes_and_block_no_other() {
    let mut broker = Broker::with("");
    for body in ["leased", "a body that is far too large", "small"] {
        broker.send(Q, message(body));
    }
    broker.fail_all(Q);
    broker.send(DLQ, message("no source"));
    broker.receive_one(DLQ);
    broker.update(Q, "max_bytes=10").unwrap();

    let redrive = broker.redrive(DLQ, NOW);

    assert_eq!((redrive.state, redrive.swept), (SweepState::Done, 1));
    assert_eq!(redrive.skips, Skips { leased: 1, no_queue: 1, too_large: 1, damaged: 0 });
    assert_eq!(broker.receive_bodies(Q), ["small"]);
}

#[test]
fn a_held_message_that_is_too_large_for_the_dead_letter_queue_lets_others_pass() {
    let mut broker = Broker::with("");
    broker.update(DLQ, "max_messages=0").unwrap();
    broker.send(Q, message("a body that is far too large"));
    broker.send(Q, message("small"));
    broker.fail_all(Q);

    broker.update(DLQ, "max_messages=9 max_bytes=10").unwrap();
    broker.pass(NOW);

    assert_eq!(broker.receive_bodies(DLQ), ["small"]);
}
