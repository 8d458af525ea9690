//! Snapshots hold still while the engine goes on, and a store notices values that are not its own.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{ErrorCode, Setting};

use super::{disk::Disk, rig::*};
use crate::{
    core::{BlobId, Secret, Txn},
    engine::NewMessage,
    store::{Error, Import, Kv, Snapshot, Store},
};

fn numbered(number: usize) -> NewMessage {
    message(format!("{number:>1000}"))
}

fn snapshot(rig: &mut Rig) -> Snapshot {
    let handle = rig.handle.clone();
    rig.finish(Call::make(async move { handle.snapshot().await })).unwrap()
}

fn import(snapshot: Snapshot) -> Disk {
    let disk = Disk::new(crate::journal::BYTES);
    let mut import = Import::new(Arc::new(disk.clone()), 0).unwrap();
    snapshot.for_each(|piece| import.add(piece.unwrap()).unwrap());
    import.finish().unwrap();
    disk
}

fn ack_ready(rig: &mut Rig, count: usize) {
    let deliveries = rig.receive("q", count);
    rig.ack("q", deliveries);
}

#[test]
fn each_snapshot_keeps_its_moment_until_it_is_dropped() {
    let mut rig = Rig::with_queue([]);
    rig.send((0..300).map(numbered));
    let first = snapshot(&mut rig);
    ack_ready(&mut rig, 100);
    rig.send((300..400).map(numbered));
    let second = snapshot(&mut rig);
    ack_ready(&mut rig, 1_000);
    rig.checkpoint();

    for (snapshot, numbers) in [(first, 0..300), (second, 100..400)] {
        let mut copy = Rig::boot(&import(snapshot), rig.now).unwrap();
        let deliveries = copy.receive("q", 1_000);
        let bodies = deliveries.iter().map(|it| copy.body(it).unwrap());
        assert!(bodies.eq(numbers.map(|number| numbered(number).payload)));
        assert!(copy.disk.stored_bytes() < 320_000, "acked bodies were copied");
        assert!(rig.store.can_shrink());
        rig.checkpoint();
    }
    assert!(rig.disk.stored_bytes() < 1_000, "{}", rig.disk.stored_bytes());
}

#[test]
fn a_crash_frees_what_a_snapshot_had_pinned() {
    let mut rig = Rig::with_queue([]);
    rig.send((0..300).map(numbered));
    let _pinned = snapshot(&mut rig);
    ack_ready(&mut rig, 1_000);
    rig.checkpoint();
    assert!(rig.disk.stored_bytes() > 300_000);
    assert!(Rig::boot(&rig.disk, rig.now).unwrap().disk.stored_bytes() < 1_000);
}

#[test]
fn a_new_epoch_frees_leases_and_keeps_keys() {
    let mut rig = Rig::with_queue([Setting::MaxReceiveCount(Some(1))]);
    let keyed = || NewMessage { idempotency_key: Some("k".into()), ..numbered(0) };
    rig.send([keyed()]);
    let old = rig.receive("q", 1).remove(0);

    let begin = |txn: &mut Txn<'_>| txn.begin_epoch(Secret([8; 16]), 2);
    rig.engine.run_alone(&mut rig.store, rig.now, begin).unwrap();
    let mut rig = Rig::boot(&rig.disk, rig.now).unwrap();
    let new = rig.receive("q", 1).remove(0);
    assert_eq!((new.message.id, new.message.extra.receive_count), (old.message.id, 1));
    let ack = rig.run(move |txn| txn.ack(txn.find("q")?, old.receipt.as_ref()).map(drop));
    assert_eq!(ack.unwrap_err().code(), ErrorCode::InvalidReceipt);
    assert!(rig.send([keyed()]).remove(0).unwrap().duplicate);
    rig.pass(Duration::from_secs(1));
    rig.ack("q", vec![new]);
}

#[test]
fn ids_are_not_given_out_twice_whatever_the_clock_says_at_a_restore() {
    const BACKED_UP: u64 = 1_000_000;
    let first_id_after = |secret: u8, wall_ms: u64| {
        let mut rig = Rig::with_queue([]);
        rig.now.wall_ms = BACKED_UP;
        rig.send([numbered(0)]);
        let begin = |txn: &mut Txn<'_>| txn.begin_epoch(Secret([secret; 16]), wall_ms);
        rig.engine.run_alone(&mut rig.store, rig.now, begin).unwrap();
        let BlobId(id) = rig.send([numbered(1)]).remove(0).unwrap().id;
        id
    };
    let clocks = [BACKED_UP + 1, BACKED_UP + 2, BACKED_UP, BACKED_UP, 0, 0];
    let mut ids = Vec::from_iter((0..).zip(clocks).map(|(n, clock)| first_id_after(n, clock)));
    ids.push(BACKED_UP << 20);
    ids.sort_unstable();
    assert!(ids.array_windows().all(|[a, b]| b - a >= 1 << 20), "{ids:x?}");
}

#[test]
fn a_value_that_is_changed_or_gone_is_damage_whichever_it_is() {
    const CATALOG: u8 = 3;
    let mut rig = Rig::with_queue([]);
    rig.send((0..300).map(numbered));
    rig.checkpoint();
    let disk = rig.disk;
    let read_all =
        || Store::recover(Arc::new(disk.clone()))?.store.snapshot().unwrap().verify(|_| ());

    // sled's own checksum guards the manifest, in the first keyspace.
    for key in disk.keys(&[2][..]..&[u8::MAX][..]).unwrap() {
        let value = disk.get(&key).unwrap().unwrap();
        let mut changed = value.to_vec();
        // What follows a line's figures only lists its pack's sections, each with a checksum.
        let sections =
            (key[0] == CATALOG).then(|| postcard::take_from_bytes::<[u64; 5]>(&value).unwrap().1);
        let end = value.len() - sections.map_or(0, <[u8]>::len);
        let Some(last) = changed[..end].last_mut() else { continue };
        *last ^= 1;
        for stand_in in [Some(&changed), None] {
            disk.remove(&key).unwrap();
            stand_in.inspect(|value| disk.insert(&key, value).unwrap());
            let is_noticed = read_all().map(|lost| !lost.is_empty());
            if key[0] == CATALOG && stand_in.is_none() {
                assert!(matches!(is_noticed, Ok(false)), "a line is worked out from its pack");
                continue;
            }
            assert!(matches!(is_noticed, Ok(true) | Err(Error::Damaged(_))), "{key:?}");
        }
        disk.insert(&key, &value).unwrap();
    }
    assert!(read_all().unwrap().is_empty());
}
