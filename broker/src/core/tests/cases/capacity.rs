//! Queues share the broker's memory, and none can take all of it.

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;

const SMALL: Capacity =
    Capacity { index_bytes: 1 << 20, idempotency_keys: 400, ..Capacity::DEFAULT };

fn small_broker(settings: &str) -> Broker {
    let mut broker = Broker::with(settings);
    broker.state.set_capacity(SMALL);
    broker.create("other", "");
    broker
}

fn keyed(number: usize) -> NewMessage {
    NewMessage { idempotency_key: Some(number.to_string()), ..message("job") }
}

/// Sends until the first refusal, and gives it with the number that were stored.
fn fill(
    broker: &mut Broker,
    queue: &str,
    make: fn(usize) -> NewMessage,
) -> (usize, leaseq_proto::Error) {
    let results = broker.send_batch(queue, None, (0..5_000).map(make).collect()).unwrap();
    let stored = results.iter().position(Result::is_err).expect("something is refused");
    (stored, results[stored].clone().unwrap_err())
}

#[test]
fn one_queue_cannot_use_up_the_idempotency_keys() {
    let mut broker = small_broker("");
    let (stored, error) = fill(&mut broker, Q, keyed);
    assert_eq!((stored, error.code()), (300, ErrorCode::TooManyKeys));
    assert!(error.message().contains(r#"queue "q" has its share"#), "{error}");
    assert_eq!(broker.info(Q).idempotency_keys, 300);

    assert_eq!(fill(&mut broker, "other", keyed).0, 75);
}

#[test]
fn a_queue_is_full_at_its_share_of_the_memory_and_can_still_be_worked_off() {
    let mut broker = small_broker("overflow=drop-oldest");
    let (stored, error) = fill(&mut broker, Q, |_| message("job"));
    assert_eq!(error.code(), ErrorCode::QueueFull);
    assert!(error.message().contains("memory_limit"), "{error}");
    assert_eq!(broker.info(Q).ledger.dropped, 0);
    broker.send("other", message("job"));

    let first = broker.receive_one(Q);
    let follow_up = vec![(Q.to_owned(), message("next"))];
    broker
        .on(Q, |txn, id| {
            txn.ack_and_send(id, (first.receipt.as_ref(), None), follow_up, Backpressure::None)
        })
        .unwrap();
    assert_eq!(broker.purge(Q).total, stored as u64);
    broker.pass(secs(1));
    broker.send(Q, message("job"));
}

#[test]
fn new_queues_leave_room_for_messages() {
    let mut broker = small_broker("");
    let mut create = |n| broker.txn(|txn| txn.create_queue(&format!("q{n}"), &[]));
    assert_eq!((0..100).find_map(|n| refusal(create(n))), Some(ErrorCode::TooManyQueues));
    assert!(fill(&mut broker, Q, |_| message("job")).0 > 1_000);
}

#[test]
fn whatever_is_sent_the_queues_stay_within_their_capacity() {
    for seed in 0..5 {
        let (mut rng, mut broker) = (SmallRng::seed_from_u64(seed), small_broker(""));
        let mut refused = 0;
        for _ in 0..60 {
            let queue = [Q, Q, DLQ, "other"][rng.random_range(0..4)];
            let new = |_| NewMessage {
                group: rng.random_range(0..2_000).to_string(),
                idempotency_key: rng.random_ratio(1, 10).then(|| rng.random::<u64>().to_string()),
                ..message("job")
            };
            let sent = broker.send_batch(queue, None, (0..200).map(new).collect()).unwrap();
            refused += sent.iter().filter(|it| it.is_err()).count();
            for got in broker.receive(queue, rng.random_range(1..50)) {
                broker.ack(queue, &got).unwrap();
            }
            assert!(broker.state.index_bytes() < SMALL.index_bytes, "seed {seed}");
            assert!(broker.state.idempotency_keys() < SMALL.idempotency_keys, "seed {seed}");
        }
        assert!(refused > 0);
        broker.send("other.dlq", keyed(0));
    }
}

#[test]
fn new_rules_reach_many_groups_a_slice_at_a_time_and_none_is_broken_meanwhile() {
    const GROUPS: usize = 6_000;
    let mut broker = Broker::with("");
    let two_each = (0..2 * GROUPS).map(|n| in_group(&(n % GROUPS).to_string(), "job"));
    broker.send_batch(Q, None, two_each.collect()).unwrap();
    (0..GROUPS / 1_000).for_each(|_| _ = broker.receive(Q, 1_000));

    broker.update(Q, "max_leased_per_group=1").unwrap();
    assert!(broker.state.queue(QueueId(1)).scheduler.is_outdated());
    assert!(broker.receive(Q, 1).is_empty());
    broker.pass(NOW);
    assert!(broker.receive(Q, 1).is_empty());

    broker.update(Q, "max_leased_per_group=2").unwrap();
    broker.pass(NOW);
    assert_eq!((0..7).map(|_| broker.receive(Q, 1_000).len()).sum::<usize>(), GROUPS);
}
