//! What is cut and what is refused as a disk fills.

use std::sync::Arc;

use super::*;

impl Broker {
    pub(super) fn set_disk(&mut self, level: DiskLevel) {
        self.state.set_disk(DiskStatus { level, ..DiskStatus::default() });
    }

    /// Leases one message under the longest name.
    fn receive_as_long_name(&mut self) -> Delivery {
        let params = ReceiveParams { worker: "é".repeat(256).into(), ..params(1) };
        self.on(Q, |txn, id| txn.receive(id, &params)).remove(0)
    }

    fn index_bytes(&mut self) -> u64 {
        self.checkpoint();
        let pages = self.parts.iter().filter(|(key, _)| matches!(key, PartKey::Page(..)));
        pages.map(|(_, bytes)| bytes.len() as u64).sum()
    }
}

#[test]
fn a_full_disk_cuts_details_and_names_and_keeps_reasons() {
    let mut broker = Broker::with("");
    broker.send(Q, message("job"));
    let got = broker.receive_as_long_name();
    broker.set_disk(DiskLevel::Full);

    let nack = Nack { detail: "d".repeat(8_000), ..failure(&"r".repeat(256), Retry::After(NOW)) };
    broker.on(Q, |txn, id| txn.nack(id, got.receipt.as_ref(), &nack)).unwrap();
    broker.receive_as_long_name();
    broker.pass(secs(30));

    let job = broker.peek(Q).remove(0);
    let texts = broker.failures(&job).into_iter().map(|it| [it.reason, it.detail, it.worker]);
    let [detail, worker] = ["d".repeat(64), "é".repeat(32)].map(|it| it + " [cut: disk full]");
    let expired = ["lease_expired".into(), String::new(), worker.clone()];
    assert_eq!(Vec::from_iter(texts), [[nack.reason, detail, worker], expired]);
}

#[test]
fn at_the_critical_level_messages_grow_by_no_more_than_was_foreseen() {
    for format in [Format::V1, Format::NEWEST] {
        let mut broker = Broker::with("max_receive_count=1 ttl=1h");
        broker.txn(|txn| txn.raise_format(format));
        broker.pass(100 * DAY);
        broker.flood(Q, 1_000, message("job"));
        let most = broker.index_bytes() + broker.state.index_growth_bytes();
        broker.set_disk(DiskLevel::Critical);

        (0..500).for_each(|_| _ = broker.receive_as_long_name());
        assert!(broker.index_bytes() <= most);
        broker.pass(HOUR);
        assert_eq!(broker.receive(DLQ, 1_000).len(), 1_000);
        assert!(broker.index_bytes() <= most);
        assert_eq!(broker.blobs.len(), 1_000, "a failure was stored");

        broker.purge(DLQ);
        assert_eq!(broker.state.index_growth_bytes(), 0);
    }
}

#[test]
fn a_deleted_queue_needs_no_headroom() {
    let mut broker = Broker::with("");
    broker.flood(Q, 10, message("job"));
    broker.restart_after(NOW);
    assert_eq!(broker.state.index_growth_bytes(), 650);

    broker.txn(|txn| txn.delete_queue(Q)).unwrap();
    broker.pass(NOW);
    assert_eq!(broker.state.index_growth_bytes(), 0);
}

#[test]
fn labels_on_a_full_disk_may_change_but_not_grow() {
    let mut broker = Broker::with("");
    broker.set_disk(DiskLevel::Full);
    let labels = |value: &str| Labels::new([("key".into(), value.into())].into());
    let mut relabel = |new| refusal(broker.txn(|txn| txn.check_label_room(&labels("old"), &new)));

    assert_eq!(relabel(labels("new")), None);
    assert_eq!(relabel(labels("longer")), Some(ErrorCode::StorageFull));
}

#[test]
fn only_the_critical_level_refuses_new_tickets_and_filtered_redrives() {
    for (level, refused) in
        [(DiskLevel::Full, None), (DiskLevel::Critical, Some(ErrorCode::StorageFull))]
    {
        let mut broker = Broker::with("");
        broker.set_disk(level);
        let ticket = NewTicket {
            id: TicketId([1; 16]),
            holder: Arc::default(),
            lease: HOUR,
            max_clones: 1,
            count_running: false,
            tellers: None,
        };
        assert_eq!(refusal(broker.txn(|txn| txn.take_ticket("bank", ticket))), refused);

        let mut sweep = |action| {
            let some = Selection::Only { seqs: [0].into(), finished: Default::default() };
            refusal(broker.on(Q, |txn, id| txn.start_sweep(id, action, some)))
        };
        assert_eq!(sweep(Action::Redrive { to: None, pace: HOUR }), refused);
        assert_eq!(sweep(Action::Purge), None);
    }
}
