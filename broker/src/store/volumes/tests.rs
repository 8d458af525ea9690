//! Sealing, copying and deleting volumes, and what a crash or damage leaves of them.

use std::{collections::BTreeSet, fs};

use super::*;
use crate::store::values::{Keyspace, Serial, Values, value_of};

const VALUE_BYTES: usize = 60_000;
/// So many values fill a volume.
const FULL: u64 = FULL_BYTES / VALUE_BYTES as u64 + 1;

struct Rig {
    values: Values,
    needed: BTreeSet<Serial>,
    folder: tempfile::TempDir,
}

fn value(serial: Serial) -> Vec<u8> {
    format!("<{serial:06}>{}", ".".repeat(VALUE_BYTES - 8)).into()
}

impl Rig {
    /// It has so many sealed volumes.
    fn with(volumes: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let values = Values(Arc::new(Volumes::create(folder.path()).unwrap()));
        let mut rig = Self { values, needed: BTreeSet::new(), folder };
        for first in (0..volumes).map(|volume| volume * FULL) {
            let values = Vec::from_iter((first..first + FULL).map(|it| (it, value(it))));
            rig.values.write(Keyspace::Packs, &values).unwrap();
            rig.needed.extend(first..first + FULL);
            rig.reclaim();
        }
        rig
    }

    fn reopen(self) -> Self {
        let Self { values, needed, folder } = self;
        drop(values);
        Self { values: Values(Arc::new(Volumes::create(folder.path()).unwrap())), needed, folder }
    }

    fn keep(&mut self, keeps: impl Fn(Serial) -> bool) {
        for serial in self.needed.extract_if(.., |&serial| !keeps(serial)) {
            self.values.remove(Keyspace::Packs, serial..serial + 1).unwrap();
        }
    }

    /// Says whether there is more to do.
    fn reclaim(&self) -> bool {
        let has_key = |key: &[u8]| value_of(key).is_some_and(|(_, it)| self.needed.contains(&it));
        let values = self.needed.len() as u64;
        let needs = Needs { has_key: &has_key, bytes: values * VALUE_BYTES as u64, values };
        let room = Room { may_seal: true, copy_bytes: u64::MAX, ..Room::default() };
        self.values.0.reclaim(&needs, room).unwrap().has_more
    }

    fn sealed(&self) -> Vec<u32> {
        (1..10).filter(|number| self.path(&format!("db.{number}")).exists()).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn missing(&self) -> Vec<Serial> {
        let read = |serial| self.values.read(Keyspace::Packs, serial).unwrap();
        let whole = |serial| read(serial).inspect(|it| assert!(*it == value(serial)));
        self.needed.iter().copied().filter(|&serial| whole(serial).is_none()).collect()
    }
}

#[test]
fn a_volume_goes_with_its_last_value_and_a_sparse_one_is_copied_out() {
    let mut rig = Rig::with(3).reopen();
    assert_eq!((rig.sealed(), rig.missing()), (vec![1, 2, 3], vec![]));

    rig.keep(|serial| serial >= 2 * FULL || (serial >= FULL && serial.is_multiple_of(50)));
    assert!(rig.reclaim());
    assert_eq!(rig.sealed(), [2, 3], "one that is still shrinking is left for later");
    assert!(!rig.reclaim());
    let rig = rig.reopen();
    assert_eq!((rig.sealed(), rig.missing()), (vec![3], vec![]));
}

#[test]
fn removals_that_a_restart_forgot_are_made_again() {
    let mut rig = Rig::with(1);
    rig.keep(|_| false);
    let rig = rig.reopen();
    rig.reclaim();
    assert_eq!(rig.sealed(), [0; 0]);
    assert_eq!(rig.values.serials(Keyspace::Packs).unwrap(), [0; 0]);
}

#[test]
fn a_lost_or_damaged_index_costs_nothing_and_a_damaged_value_only_itself() {
    let rig = Rig::with(2);
    fs::remove_file(rig.path("index.1")).unwrap();
    let mut index = fs::read(rig.path("index.2")).unwrap();
    index[100] ^= 1;
    fs::write(rig.path("index.2"), index).unwrap();
    let rig = rig.reopen();
    assert_eq!(rig.missing(), [0; 0]);

    let mut bytes = fs::read(rig.path("db.1")).unwrap();
    let starts = bytes.windows(8).enumerate().filter(|(_, it)| *it == b"<000007>");
    Vec::from_iter(starts.map(|(at, _)| at)).into_iter().for_each(|at| bytes[at + 100] ^= 1);
    fs::write(rig.path("db.1"), bytes).unwrap();
    assert_eq!((rig.missing(), rig.values.0.damage().repairs()), (vec![7], 1));
}
