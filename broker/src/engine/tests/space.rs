//! The store's space follows what is alive, not what has passed through.

use std::time::Duration;

use leaseq_proto::Setting;

use super::rig::*;
use crate::engine::NewMessage;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn numbered(number: usize) -> NewMessage {
    message(format!("{number:>1000}"))
}

fn drain(rig: &mut Rig) {
    while let deliveries = rig.receive("q", 1_000)
        && !deliveries.is_empty()
    {
        rig.ack("q", deliveries);
    }
}

#[test]
fn a_mass_expiry_is_saved_in_several_checkpoints() {
    let mut rig = Rig::with_queue([Setting::Ttl(Some(DAY))]);
    (0..60).for_each(|_| _ = rig.send((0..1_000).map(|_| message(""))));
    rig.checkpoint();

    rig.now.time = rig.now.time + 2 * DAY;
    let checkpoint = (0..100).find_map(|_| {
        rig.engine.step(|| rig.now).unwrap();
        rig.engine.checkpoint_if_due(rig.now.time)
    });

    assert!(checkpoint.is_some());
    assert!(rig.engine.next_wake().is_some_and(|wake| wake <= rig.now.time), "none are left");
}

#[test]
fn a_message_that_is_done_before_a_checkpoint_never_reaches_the_store() {
    let mut rig = Rig::with_queue([]);
    rig.send((0..1_000).map(numbered));
    drain(&mut rig);
    rig.checkpoint();
    assert!(rig.disk.stored_bytes() < 1_000, "{}", rig.disk.stored_bytes());
}

#[test]
fn a_few_long_lived_messages_do_not_pin_their_neighbours() {
    let mut rig = Rig::with_queue([]);
    let delay = |number| if number % 50 == 0 { DAY } else { Duration::ZERO };
    rig.send((0..5_000).map(|number| NewMessage {
        due: crate::core::Due::After(delay(number)),
        ..numbered(number)
    }));
    rig.checkpoint();
    assert!(rig.disk.stored_bytes() > 5_000_000);

    drain(&mut rig);
    (0..2).for_each(|_| rig.checkpoint());
    assert!(rig.disk.stored_bytes() < 110_000, "{}", rig.disk.stored_bytes());

    let mut rig = Rig::boot(&rig.disk, rig.now).unwrap();
    rig.pass(DAY);
    let bodies: Vec<_> = rig.receive("q", 1_000).iter().map(|it| rig.body(it).unwrap()).collect();
    assert_eq!(bodies, (0..5_000).step_by(50).map(|n| numbered(n).payload).collect::<Vec<_>>());
}

#[test]
fn a_deleted_queue_leaves_nothing_behind() {
    let mut rig = Rig::with_queue([]);
    let keyed = |n: usize| NewMessage { idempotency_key: Some(n.to_string()), ..numbered(n) };
    rig.send((0..3_000).map(keyed));
    rig.checkpoint();
    rig.run(|txn| txn.delete_queue("q")).unwrap();
    rig.checkpoint();
    assert!(rig.disk.stored_bytes() < 1_000, "{}", rig.disk.stored_bytes());
}
