//! A breaker, step by step.

use super::*;

impl Broker {
    /// Delivers one message and fails it, and gives its body.
    #[track_caller]
    fn fail_one(&mut self) -> String {
        let got = self.receive_one(Q);
        let body = self.body(&got.message);
        self.nack(Q, &got, Retry::Backoff).unwrap();
        body
    }

    fn breaker(&mut self) -> BreakerInfo {
        self.info(Q).breakers.own.unwrap()
    }

    /// Lets time pass until a message goes out, and says how long that took.
    fn wait_for_delivery(&mut self) -> (Duration, Delivery) {
        let began = self.now.time;
        for _ in 0..10_000 {
            if let Some(got) = self.receive(Q, 1).pop() {
                return (self.now.time.since(began), got);
            }
            self.pass(secs(1));
        }
        panic!("no probe went out")
    }
}

/// One that has just opened, with the messages 0 to 99.
fn opened(text: &str) -> Broker {
    let mut broker = Broker::with(&format!("breaker=queue {text}"));
    let numbered = |n: u32| NewMessage { payload: n.to_string().into(), ..message("") };
    broker.send_batch(Q, None, (0..100).map(numbered).collect()).unwrap();
    let failed = Vec::from_iter((0..8).map(|_| broker.fail_one()));
    assert_eq!(failed, ["0", "1", "2", "3", "4", "99", "5", "52"]);
    assert!(matches!(broker.breaker(), BreakerInfo::Open { .. }));
    broker
}

#[test]
fn probes_alternate_at_growing_intervals_and_use_no_attempt() {
    let mut broker = opened("max_backoff=1m");
    for (seconds, body) in [(10, "6"), (20, "98"), (40, "7"), (60, "97"), (60, "8")] {
        let (waited, got) = broker.wait_for_delivery();
        assert_eq!((waited, &*broker.body(&got.message)), (secs(seconds), body));
        broker.nack(Q, &got, Retry::Backoff).unwrap();
        broker.restart_after(NOW);
    }
    assert_eq!(broker.peek(Q).iter().map(|it| it.extra.receive_count).sum::<u32>(), 7);
    assert_eq!(broker.info(Q).breakers.reason.as_deref(), Some("failed"));
}

#[test]
fn a_probe_that_is_still_leased_keeps_the_next_from_going_out() {
    let mut broker = opened("visibility_timeout=5m");
    broker.wait_for_delivery();
    assert_eq!(broker.wait_for_delivery().0, mins(5));
}

#[test]
fn a_success_closes_it_and_deliveries_ramp_up() {
    let mut broker = opened("");
    let (_, probe) = broker.wait_for_delivery();
    broker.ack(Q, &probe).unwrap();
    for leased in [2, 4, 8, 16, 32, 64, 99] {
        broker.receive(Q, 1_000);
        assert_eq!((broker.depth(Q)[1], broker.breaker()), (leased, BreakerInfo::Recovering));
        broker.pass(secs(1));
    }
    broker.pass(secs(3));
    assert_eq!(broker.breaker(), BreakerInfo::Closed);
}

#[test]
fn resuming_the_queue_probes_at_once() {
    let mut broker = opened("");
    broker.txn(|txn| txn.pause_queue(Q, Pause::Off)).unwrap();
    assert_eq!(broker.receive(Q, 10).len(), 1);
}

#[test]
fn permanent_failures_do_not_count() {
    let mut broker = Broker::with("breaker=queue");
    broker.flood(Q, 30, message("bad"));
    for _ in 0..29 {
        let got = broker.receive_one(Q);
        broker.nack(Q, &got, Retry::Never).unwrap();
    }
    assert_eq!((broker.breaker(), broker.depth(DLQ)[0]), (BreakerInfo::Closed, 29));
}

#[test]
fn an_ordered_head_opens_it_alone_and_is_dead_lettered_only_after_the_most_time() {
    for scope in ["group", "queue"] {
        let mut broker = Broker::with(&format!("breaker={scope} ordered=true breaker_max=2h"));
        broker.send(Q, in_group("a", "poison"));
        broker.send(Q, in_group("a", "sound"));
        let began = broker.now.time;
        let sound = loop {
            let (_, got) = broker.wait_for_delivery();
            if broker.body(&got.message) == "sound" {
                break got;
            }
            broker.nack(Q, &got, Retry::Backoff).unwrap();
        };
        assert!((mins(120)..mins(190)).contains(&broker.now.time.since(began)));
        assert_eq!((broker.depth(DLQ)[0], broker.info(Q).breakers.open), (1, 1));
        broker.ack(Q, &sound).unwrap();
        assert_eq!(broker.info(Q).breakers.open, 0);
    }
}

#[test]
fn no_message_dies_in_an_outage_in_which_retries_keep_the_others_from_being_tried() {
    for text in [
        "breaker=queue backoff=0s",
        "breaker=group backoff=0s",
        "breaker=group max_receive_count=1",
    ] {
        let mut broker = Broker::with(text);
        broker.flood(Q, 50, message("job"));
        for _ in 0..12 {
            let (_, got) = broker.wait_for_delivery();
            broker.nack(Q, &got, Retry::Backoff).unwrap();
        }
        assert_eq!((broker.depth(DLQ)[0], broker.info(Q).breakers.open), (0, 1), "{text}");
    }
}
