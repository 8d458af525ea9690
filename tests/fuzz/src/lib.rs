//! What must hold of each decoder, whatever its input. cargo-fuzz drives these through the binaries
//! beside this file, and the fault tests drive them with seeded mutations.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use leaseq::{
    BackupReader,
    core::{
        Backpressure, BatchEntry, Commit, Format, NewMessage, Now, OnFull, PartKey, QueueId,
        Receipt, ReceiveParams, Restore, Runs, Secret, SendBatch, State,
    },
};
use leaseq_proto::{frame, limits};

/// A frame that decodes has a bounded number of entries, and means the same when encoded again.
pub fn frame(bytes: &[u8]) {
    frame::carries_messages(bytes);
    let Ok((call, entries)) = frame::decode_call(Bytes::copy_from_slice(bytes)) else { return };
    assert!(entries <= 3 * limits::BATCH);
    let mut encoded = BytesMut::new();
    frame::encode(&call, &mut encoded);
    let (again, _) = frame::decode_call(encoded.freeze().slice(frame::PREFIX_BYTES..)).unwrap();
    assert_eq!(again, call);
}

/// A state with one leased message, its queue and its receipt, and the commit that made them.
pub fn one_lease(format: Format) -> (State, QueueId, Receipt, Commit) {
    let mut state = State::default();
    let mut txn = state.begin(Now::default());
    txn.start(Secret([7; 16]));
    txn.raise_format(format);
    let queue = txn.create_queue("jobs", &[]).unwrap();
    let message = NewMessage { idempotency_key: Some("key".into()), ..NewMessage::default() };
    let mut batch = SendBatch { identity: None, entries: vec![BatchEntry::Pending(message)] };
    txn.send(queue, &mut batch, Backpressure::None, OnFull::Reject).unwrap();
    let params =
        ReceiveParams { max_messages: 1, lease: None, worker: "worker".into(), runs: Runs::No };
    let receipt = txn.receive(queue, &params)[0].receipt;
    let commit = txn.finish().unwrap();
    (state, queue, receipt, commit)
}

/// Only the receipt that was given out does anything. The input is laid over that one, so that the
/// fuzzer starts from a near miss.
pub fn receipt(changes: &[u8]) {
    let (mut state, queue, receipt, _) = one_lease(Format::NEWEST);
    let real = receipt.as_ref().iter().chain(std::iter::repeat(&0));
    let forged = Vec::from_iter(changes.iter().zip(real).map(|(change, real)| change ^ real));
    let is_real = forged == receipt.as_ref();
    let mut txn = state.begin(Now::default());
    assert_eq!(txn.extend(queue, &forged, Duration::from_secs(1), None).is_ok(), is_real);
    assert_eq!(txn.ack(queue, &forged).is_ok(), is_real);
    assert_eq!(txn.finish().is_some(), is_real);
}

/// A commit of the journal or a part of a checkpoint is decoded or refused, and nothing panics.
pub fn record(bytes: &[u8]) {
    if let Ok(commit) = Commit::from_bytes(bytes) {
        assert_eq!(Commit::from_bytes(&commit.to_bytes()).unwrap(), commit);
    }
    if let Ok((key, part)) = postcard::take_from_bytes::<PartKey>(bytes) {
        _ = Restore::default().add(key, part);
    }
}

/// Whether this is a whole backup. Finding out ends, and nothing panics.
pub fn backup(bytes: &[u8]) -> bool {
    BackupReader::open(bytes).is_ok_and(|mut reader| {
        std::iter::from_fn(|| reader.next_piece().transpose()).all(|piece| piece.is_ok())
    })
}
