//! The reader of sled's file against sled itself, and what a repair keeps.

use std::{collections::BTreeMap, fs};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;
use crate::store::{
    manifest::Manifest,
    values::{Keyspace, Values, encode},
};

fn folder() -> (tempfile::TempDir, Arc<Folder>) {
    let temp = tempfile::tempdir().unwrap();
    let folder = Arc::new(Folder::open(temp.path()).unwrap());
    (temp, folder)
}

fn value(serial: u64) -> Vec<u8> {
    format!("<{serial:06}>{}", ".".repeat(40_000)).into()
}

/// Writes these values and then the manifest of commit `index`, as a checkpoint does.
fn save(kv: &Arc<Repairing>, serials: Range<u64>, index: u64) {
    let (values, end) = (Values(kv.clone()), serials.end);
    values.write(Keyspace::Packs, &Vec::from_iter(serials.map(|it| (it, value(it))))).unwrap();
    let manifest = encode(&Manifest { index, ..Manifest::default() });
    values.write(Keyspace::Manifests, &[(end, manifest)]).unwrap();
    kv.flush().unwrap();
}

fn flip_every_copy(folder: &Folder, serial: u64) {
    harm_every_copy(folder, serial, 1);
}

fn harm_every_copy(folder: &Folder, serial: u64, bits: u8) {
    let (mut bytes, value) = (fs::read(folder.store_file()).unwrap(), value(serial));
    let starts = bytes.windows(8).enumerate().filter(|(_, it)| **it == value[..8]);
    for at in Vec::from_iter(starts.map(|(at, _)| at)) {
        bytes[at + 100] ^= bits;
    }
    fs::write(folder.store_file(), bytes).unwrap();
}

fn missing(kv: &Arc<Repairing>, serials: Range<u64>) -> Vec<u64> {
    let values = Values(kv.clone());
    let read = |&serial: &u64| values.read(Keyspace::Packs, serial).unwrap();
    let whole = |serial: &u64| read(serial).inspect(|it| assert_eq!(*it, value(*serial)));
    serials.filter(|serial| whole(serial).is_none()).collect()
}

fn good_values(folder: &Folder) -> Values {
    Values(Arc::new(Sealed::with_open_volume(&folder.store(), u64::MAX).unwrap()))
}

fn open(folder: &Arc<Folder>, saved: u64) -> Arc<Repairing> {
    Arc::new(Repairing::open(folder.clone(), saved).unwrap())
}

#[test]
fn the_file_reads_as_sled_reads_it_after_splits_merges_cleaning_and_restarts() {
    let ((_temp, folder), mut rng) = (folder(), SmallRng::seed_from_u64(1));
    let all = &[1][..]..&[u8::MAX][..];
    let mut lengths = BTreeMap::new();
    for run in 0..3 {
        let kv = open(&folder, u64::MAX);
        assert_eq!(kv.damage().repairs(), 0);
        let values = Values(kv.clone());
        for serial in run * 1_500..(run + 1) * 1_500 {
            let length = [10, 300, 3_000, 70_000][rng.random_range(0..4)];
            values.write(Keyspace::Packs, &[(serial, vec![serial as u8; length])]).unwrap();
            lengths.insert(serial, length);
            if serial >= 50 && rng.random_ratio(9, 10) {
                values.remove(Keyspace::Packs, serial - 50..serial - 49).unwrap();
                lengths.remove(&(serial - 50));
            }
            if serial % 100 == 99 {
                let needs = Needs { has_key: &|_| true, bytes: 0, values: 1_000 };
                kv.reclaim(&needs, Room::default()).and_then(|_| kv.flush()).unwrap();
            }
        }
        let intact = Intact::read(&folder.store_file(), u64::MAX).unwrap();
        assert!(!intact.has_damage);
        let keys = Vec::from_iter(intact.extents().map(|(key, _)| key.to_vec()));
        assert_eq!(keys, kv.keys(all.clone()).unwrap());
        let read = good_values(&folder);
        for (&serial, &length) in &lengths {
            assert_eq!(read.require(Keyspace::Packs, serial).unwrap(), vec![serial as u8; length]);
        }
    }
}

#[test]
fn a_bad_record_that_sled_would_meet_on_opening_costs_only_its_own_value() {
    let (_temp, folder) = folder();
    save(&open(&folder, 0), 0..30, 1);
    flip_every_copy(&folder, 7);
    let kv = open(&folder, 1);
    assert_eq!((missing(&kv, 0..30), kv.damage().repairs()), (vec![7], 1));
}

#[test]
fn removing_the_neighbours_of_a_bad_leaf_harms_no_other() {
    let (_temp, folder) = folder();
    save(&open(&folder, 0), 0..250, 1);
    drop(open(&folder, 1));
    flip_every_copy(&folder, 7);
    let kv = open(&folder, 1);
    assert_eq!(kv.damage().repairs(), 0);
    Values(kv.clone()).remove(Keyspace::Packs, 8..20).unwrap();
    assert_eq!((missing(&kv, 0..250), kv.damage().repairs()), (Vec::from_iter(7..20), 1));
}

#[test]
fn a_hole_in_a_checkpoint_that_was_never_synced_is_a_crash_and_not_damage() {
    let (_temp, folder) = folder();
    let kv = open(&folder, 0);
    save(&kv, 0..10, 1);
    save(&kv, 11..20, 2);
    drop(kv);
    flip_every_copy(&folder, 12);
    let kv = open(&folder, 1);
    assert_eq!((missing(&kv, 0..10), kv.damage().repairs()), (vec![], 0));
    assert_eq!(Values(kv).serials(Keyspace::Manifests).unwrap(), [10]);
}

#[test]
fn one_flipped_bit_spares_the_other_values_of_its_page_and_more_spare_the_other_pages() {
    let small = |serial: u64| value(serial)[..200].to_vec();
    for (serial, bits) in (0..40).step_by(13).flat_map(|serial| [(serial, 0x10), (serial, 0xFF)]) {
        let (_temp, folder) = folder();
        let kv = open(&folder, 0);
        let values = Vec::from_iter((0..40).map(|it| (it, small(it))));
        Values(kv.clone()).write(Keyspace::Packs, &values).unwrap();
        kv.flush().unwrap();
        harm_every_copy(&folder, serial, bits);

        let intact = good_values(&folder);
        let read = |at: u64| intact.read(Keyspace::Packs, at).unwrap();
        let lost =
            (0..40).filter(|&at| read(at).inspect(|it| assert_eq!(*it, small(at))).is_none());
        let (lost, most) = (Vec::from_iter(lost), if bits == 0xFF { 17 } else { 1 });
        assert!(lost.contains(&serial) && lost.len() <= most, "{serial} {bits}: {lost:?}");
    }
}

#[test]
fn a_segment_whose_first_block_is_gone_keeps_the_rest() {
    let (_temp, folder) = folder();
    save(&open(&folder, 0), 0..30, 1);
    let mut bytes = fs::read(folder.store_file()).unwrap();
    bytes[..512].fill(0);
    fs::write(folder.store_file(), bytes).unwrap();
    assert_eq!(missing(&open(&folder, 1), 0..30), [0; 0]);
}
