//! Finished messages, and what they give way to.

use super::*;

impl Broker {
    /// Sends and acks one message.
    fn finish(&mut self, queue: &str, message: NewMessage) -> BlobId {
        let id = self.send(queue, message);
        self.work_off(queue, 1);
        id
    }
}

#[test]
fn a_result_is_kept_through_a_restart_for_exactly_the_retention() {
    let mut broker = Broker::with("retention=1h");
    let id = broker.send(Q, message("job"));
    let got = broker.receive_one(Q);
    assert_eq!(broker.ack_with(Q, &got, "first").1, None);
    assert_eq!(broker.ack_with(Q, &got, "second"), (Acked::Already, None));

    broker.restart_after(HOUR - ms(1));
    let Entry::Finished(finished, _) = broker.get(Q, id).unwrap().entry else { panic!() };
    assert_eq!(broker.decode::<Completion>(finished.completion.id).result, Some("first".into()));
    broker.pass(ms(1));
    assert_eq!(refusal(broker.get(Q, id)), Some(ErrorCode::MessageNotFound));
    broker.pass(secs(1));
    assert!(broker.blobs.is_empty());
}

#[test]
fn a_result_with_nowhere_to_stay_does_not_fail_its_ack() {
    let cases = [
        ("", DiskLevel::Normal, ResultError::NoRetention),
        ("retention=1h", DiskLevel::Full, ResultError::DiskFull),
    ];
    for (settings, level, why) in cases {
        let mut broker = Broker::with(settings);
        broker.send(Q, message("job"));
        let got = broker.receive_one(Q);
        broker.set_disk(level);
        assert_eq!(broker.ack_with(Q, &got, "result"), (Acked::Now(NOW), Some(why)));
        assert!(broker.blobs.is_empty());
    }
}

#[test]
fn the_oldest_go_when_they_alone_pass_the_bound_and_no_send_is_refused_for_them() {
    let mut broker = Broker::with("retention=1h max_messages=2");
    let ids = [(); 3].map(|()| broker.finish(Q, message("job")));
    broker.pass(NOW);
    assert_eq!(ids.map(|id| broker.exit(Q, id).is_some()), [false, true, true]);

    broker.flood(Q, 2, message("new"));
    let info = broker.info(Q);
    assert_eq!((info.depth[0], info.finished, info.finished_evicted), (2, 2, 1));
}

#[test]
fn the_queue_that_keeps_most_gives_way_when_memory_is_short() {
    let mut broker = Broker::with("retention=1h");
    broker.create("quiet", "retention=1h");
    let quiet = broker.finish("quiet", message("job"));
    broker.flood(Q, 5_000, message("job"));
    broker.work_off(Q, 5_000);
    let newest = broker.finish(Q, message("job"));

    let index_bytes = broker.state.index_bytes() + broker.state.finished_memory_bytes() / 2;
    broker.state.set_capacity(Capacity { index_bytes, ..Capacity::default() });
    broker.txn(|txn| txn.run_timers());
    broker.pass(NOW);
    assert!((2_000..2_600).contains(&broker.info(Q).finished));
    assert_eq!([broker.exit("quiet", quiet), broker.exit(Q, newest)], [Some(Exit::Acked); 2]);
}

#[test]
fn a_short_disk_costs_so_many_bytes_for_each_checkpoint_and_nothing_once_it_has_room() {
    let mut broker = Broker::with("retention=1h");
    broker.flood(Q, 200, NewMessage { size: 1 << 20, ..message("large") });
    (0..200).for_each(|_| _ = broker.work_off(Q, 1));
    let left = |broker: &mut Broker| {
        broker.txn(|txn| txn.run_timers());
        broker.pass(secs(1));
        broker.info(Q).finished
    };

    broker.set_disk(DiskLevel::Low);
    assert_eq!([left(&mut broker), left(&mut broker)], [136, 136]);
    broker.state.note_checkpoint();
    assert_eq!(left(&mut broker), 72);
    broker.state.note_checkpoint();
    broker.set_disk(DiskLevel::Normal);
    assert_eq!(left(&mut broker), 72);
}

#[test]
fn a_purge_leaves_no_byte_of_a_message_even_if_that_finishes_while_it_runs() {
    let mut broker = Broker::with("retention=1h");
    broker.flood(Q, 3_000, message("personal"));
    broker.work_off(Q, 1_500);
    let running = broker.receive(Q, 1_500).pop().unwrap();
    let purge = broker.purge(Q);
    broker.ack_with(Q, &running, "personal too");
    let later = broker.finish(Q, message("later"));

    broker.pass(secs(1));
    assert_eq!(broker.txn(|txn| txn.sweep(purge.id)).unwrap().swept_finished, 1_501);
    assert_eq!((broker.exit(Q, later), broker.blobs.len()), (Some(Exit::Acked), 2));
}
