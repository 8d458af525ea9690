//! The fuzz targets, on seeded mutations of good inputs. `tests/soak` runs them under cargo-fuzz.

#[path = "../fuzz/src/lib.rs"]
mod targets;

use leaseq::core::Format;
use leaseq_proto::wire::{self, Call, ClientFrame};
use prost::Message;
use rand::{Rng, SeedableRng, rngs::SmallRng};

fn mutants(good: Vec<u8>, count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let (mut rng, mut bytes) = (SmallRng::seed_from_u64(seed), good.clone());
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..=bytes.len());
            match (rng.random_range(0..8), bytes.get_mut(at)) {
                (0..3, Some(byte)) => *byte ^= 1 << rng.random_range(0..8),
                (3..5, Some(byte)) => *byte = rng.random(),
                (5, Some(_)) => _ = bytes.remove(at),
                (6, _) => bytes.truncate(at),
                _ => _ = bytes.splice(at..at, [0xff; 9]),
            }
        }
        bytes
    })
}

#[test]
fn frames() {
    let message = wire::NewMessage {
        body: "body".into(),
        headers: [("name".into(), "value".into())].into(),
        unique: Some(Box::default()),
        ..Default::default()
    };
    let identity = Some(wire::SendIdentity::default());
    let send = wire::Send { queue: "q".into(), messages: vec![message; 3], wait_ms: 1, identity };
    let good = ClientFrame { id: 1, call: Some(Call::Send(send)) }.encode_to_vec();
    mutants(good, 100_000).for_each(|bytes| targets::frame(&bytes));
}

#[test]
fn receipts() {
    let unchanged = vec![0; targets::one_lease(Format::NEWEST).2.as_ref().len()];
    targets::receipt(&unchanged);
    mutants(unchanged, 10_000).for_each(|bytes| targets::receipt(&bytes));
}

#[test]
fn records() {
    for format in Format::ALL {
        let (mut state, _, _, commit) = targets::one_lease(format);
        let parts = state.take_unsaved_parts().into_iter();
        let parts =
            parts.map(|it| [postcard::to_stdvec(&it.key).unwrap(), it.bytes.unwrap()].concat());
        for good in parts.chain([commit.to_bytes()]) {
            mutants(good, 20_000).for_each(|bytes| targets::record(&bytes));
        }
    }
}

#[test]
fn backups() {
    let good = include_bytes!("../fixtures/format-1.backup");
    assert!(targets::backup(good));
    for bytes in mutants(good.into(), 10_000) {
        assert_eq!(targets::backup(&bytes), bytes == good);
    }
}
