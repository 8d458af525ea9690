//! Both formats against the bytes that they are known to have.
//!
//! `format-1.golden` was written by the code of the first release, and is never made again. While
//! format 2 is unreleased, `LEASEQ_BLESS=1` makes the first test rewrite its file.

mod history;

use minicbor::{CborLen, Decode, Encode};

use super::{Format, Stored, Unreadable, decode};
use crate::core::{change::*, tests::assert_same, *};

const GOLDEN_1: &str = include_str!("format-1.golden");
const GOLDEN_2: &str = include_str!("format-2.golden");

/// A commit for each change.
fn commits(format: Format) -> Vec<Commit> {
    let changes = match format {
        Format::V1 => history::changes(),
        Format::V2 => history::changes_in_format_2(),
    };
    let commit = |(at, change): (u64, Change)| {
        let now = Now { time: Time(100 + at), wall_ms: 1_800_000_000_000 + at };
        Commit { now, changes: vec![change], format }
    };
    (0u64..).zip(changes).map(commit).collect()
}

fn replayed(format: Format) -> State {
    let mut state = State::default();
    commits(format).iter().for_each(|commit| state.replay(commit));
    state
}

fn failure() -> Failure {
    let [reason, detail, worker] = ["r", "d", "w"].map(String::from);
    Failure { wall_ms: 1_800_000_000_000, reason, detail, worker, attempt: 2 }
}

fn envelope() -> Envelope {
    let headers = [("k".into(), "v".into())].into();
    Envelope { sent_at_ms: 1_800_000_000_000, group: "g".into(), headers, unique_key: None }
}

/// A line for each record: its kind, and its bytes in hex. A part has its key before them.
fn write_golden(format: Format) -> String {
    let commits = commits(format).into_iter();
    let mut lines =
        Vec::from_iter(commits.map(|it| format!("commit {}", hex::encode(it.to_bytes()))));
    for Part { key, bytes } in replayed(format).take_unsaved_parts() {
        let key = hex::encode(postcard::to_stdvec(&key).unwrap());
        lines.extend(bytes.map(|bytes| format!("part {key} {}", hex::encode(bytes))));
    }
    lines.push(format!("failure {}", hex::encode(format.encode(&failure()))));
    lines.push(format!("envelope {}", hex::encode(format.encode(&envelope()))));
    lines.join("\n") + "\n"
}

fn records(golden: &str, kind: &str) -> Vec<Vec<Vec<u8>>> {
    let lines = golden.lines().filter_map(|line| line.strip_prefix(kind));
    lines.map(|line| line.split_whitespace().map(|it| hex::decode(it).unwrap()).collect()).collect()
}

fn restored(golden: &str) -> State {
    let mut restore = Restore::default();
    for part in records(golden, "part") {
        restore.add(postcard::from_bytes(&part[0]).unwrap(), &part[1]).unwrap();
    }
    restore.finish()
}

#[test]
fn each_format_writes_its_golden_bytes() {
    if std::env::var_os("LEASEQ_BLESS").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/core/format/tests/format-2.golden");
        return std::fs::write(path, write_golden(Format::V2)).unwrap();
    }
    for (format, golden) in [(Format::V1, GOLDEN_1), (Format::V2, GOLDEN_2)] {
        let written = write_golden(format);
        written.lines().zip(golden.lines()).for_each(|(line, golden)| assert_eq!(line, golden));
        assert_eq!(written.len(), golden.len());
    }
}

#[test]
fn each_format_reads_its_golden_bytes() {
    for (format, golden) in [(Format::V1, GOLDEN_1), (Format::V2, GOLDEN_2)] {
        let read =
            records(golden, "commit").into_iter().map(|it| Commit::from_bytes(&it[0]).unwrap());
        assert_eq!(Vec::from_iter(read), commits(format));
        assert_same(&restored(golden), &replayed(format));
        assert_eq!(decode::<Failure>(&records(golden, "failure")[0][0]).unwrap(), failure());
        assert_eq!(decode::<Envelope>(&records(golden, "envelope")[0][0]).unwrap(), envelope());
    }
}

#[test]
fn a_state_can_give_every_part_again() {
    let kept = |state: &mut State| {
        let parts = state.take_unsaved_parts().into_iter();
        Vec::from_iter(parts.filter_map(|part| Some((part.key, part.bytes?))))
    };
    let mut state = replayed(Format::V1);
    let all = kept(&mut state);
    state.mark_all_unsaved();
    assert_eq!(kept(&mut state), all);
}

#[test]
fn lengths_are_those_of_the_encoding() {
    fn check(format: Format, value: &impl Stored) {
        assert_eq!(format.record_len(value), format.encode(value).len());
    }
    for format in Format::ALL {
        commits(format).iter().for_each(|commit| check(format, commit));
        check(format, &envelope());
    }
}

#[test]
fn no_record_of_format_1_is_taken_for_a_later_one() {
    let numbers = (0..64).flat_map(|bit| [1 << bit, (1 << bit) + 2, u64::MAX >> bit]).chain(0..600);
    for wall_ms in numbers {
        let failure = Failure { wall_ms, reason: String::new(), ..failure() };
        assert_eq!(Format::of(&Format::V1.encode(&failure)).unwrap(), Format::V1);
    }
}

#[test]
fn a_record_of_an_unknown_format_is_named() {
    assert!(matches!(decode::<Failure>(&[0x83, 0, 1]), Err(Unreadable::UnknownFormat(3))));
}

#[test]
#[should_panic = "format 1 can store the value"]
fn format_1_does_not_drop_a_setting_that_it_lacks() {
    let with_retention = commits(Format::V2).pop().unwrap();
    assert!(matches!(with_retention.changes[0], Change::Queue(_, QueueChange::Updated(_))));
    Commit { format: Format::V1, ..with_retention }.to_bytes();
}

#[test]
fn a_record_of_format_2_is_read_by_a_type_that_has_gained_fields() {
    #[derive(Debug, PartialEq, Encode, Decode, CborLen)]
    struct Later {
        #[n(0)]
        sent_at_ms: u64,
        #[n(8)]
        key: Option<String>,
        #[cbor(n(9), default)]
        count: u32,
    }
    let record = &records(GOLDEN_2, "envelope")[0][0];
    let read: Later = minicbor::decode(&record[super::HEADER_BYTES..]).unwrap();
    assert_eq!(read, Later { sent_at_ms: envelope().sent_at_ms, key: None, count: 0 });
}
