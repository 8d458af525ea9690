//! Makes a call of any number of entries, as frames that each keep within the limits.
//!
//! Every entry gets exactly one result, in order. The frames go one after another, and none follows
//! a frame that failed as a whole, so a later entry never overtakes an earlier one.

use std::iter::Peekable;

use bytes::Bytes;
use leaseq_proto::{
    Error, ErrorCode, Result, limits,
    wire::{self, Call, EntryResult, Reply},
};

use crate::{Client, connection::unexpected_reply};

/// Only a frame of one entry is larger than this, so every broker has the memory for each.
const FULL_BYTES: usize = 4 << 20;

/// What a call has a list of.
pub trait Entry {
    /// About how much it adds to a frame.
    fn bytes(&self) -> usize;
}

impl Entry for Bytes {
    fn bytes(&self) -> usize {
        self.len()
    }
}

impl Entry for wire::NewMessage {
    fn bytes(&self) -> usize {
        prost::Message::encoded_len(self)
    }
}

impl Client {
    /// Sends `entries` in calls made by `to_call`. One that is already an error fails alone.
    pub(crate) async fn call_in_frames<E: Entry, T>(
        &self,
        queue: &str,
        entries: Vec<Result<E>>,
        to_call: impl Fn(String, Vec<E>) -> Call,
        to_outcome: impl Fn(EntryResult) -> T,
    ) -> Vec<Result<T>> {
        let mut results = Vec::with_capacity(entries.len());
        let mut entries = entries.into_iter().peekable();
        let mut so_far = limits::check_queue_name(queue);
        while entries.len() > 0 {
            let (frame, refusals) = next_frame(&mut entries);
            let answer = match &so_far {
                Ok(()) if frame.is_empty() => Ok(Vec::new()),
                Ok(()) => self.call_for_results(to_call(queue.to_owned(), frame)).await,
                Err(earlier) => Err(not_tried(earlier)),
            };
            so_far = answer.as_ref().map(drop).map_err(Error::clone);
            let mut answer = answer.map(Vec::into_iter);
            results.extend(refusals.into_iter().map(|refusal| match (refusal, &mut answer) {
                (Some(refusal), _) => Err(refusal),
                (None, Err(error)) => Err(error.clone()),
                (None, Ok(rest)) => {
                    rest.next().ok_or_else(unexpected_reply).and_then(succeeded).map(&to_outcome)
                }
            }));
        }
        results
    }

    pub(crate) async fn call_for_results(&self, call: Call) -> Result<Vec<EntryResult>> {
        match self.connection.call(call).await? {
            Reply::Results(results) => Ok(results.entries),
            _ => Err(unexpected_reply()),
        }
    }
}

/// Takes a frame's worth: the good entries, and for every entry taken, its refusal if it has one.
fn next_frame<E: Entry>(
    entries: &mut Peekable<impl ExactSizeIterator<Item = Result<E>>>,
) -> (Vec<E>, Vec<Option<Error>>) {
    let most = entries.len().min(limits::BATCH);
    let (mut frame, mut refusals) = (Vec::with_capacity(most), Vec::with_capacity(most));
    let (mut bytes, size) = (0, |entry: &Result<E>| entry.as_ref().map_or(0, E::bytes));
    while frame.len() < most
        && let Some(entry) =
            entries.next_if(|it| frame.is_empty() || bytes + size(it) <= FULL_BYTES)
    {
        bytes += size(&entry);
        refusals.push(entry.map(|entry| frame.push(entry)).err());
    }
    (frame, refusals)
}

/// Takes as many of the last entries as one frame is sure to hold.
pub fn split_off_frame<E: Entry>(entries: &mut Vec<E>) -> Vec<E> {
    let mut bytes = 0;
    let fitting = entries.iter().rev().take(limits::BATCH).take_while(|entry| {
        bytes += entry.bytes();
        bytes <= FULL_BYTES
    });
    let start = entries.len() - fitting.count();
    entries.split_off(start)
}

/// The error for entries that were held back, and so certainly did not happen.
fn not_tried(earlier: &Error) -> Error {
    if !earlier.is_outcome_unknown() {
        return earlier.clone();
    }
    let message = "not tried, since the broker did not answer an earlier part of the batch";
    Error::new(ErrorCode::Unavailable, message)
}

/// The entry, unless it failed.
pub fn succeeded(entry: EntryResult) -> Result<EntryResult> {
    match entry.error {
        Some(error) => Err((*error).into()),
        None => Ok(entry),
    }
}

/// The result of a batch of one.
pub fn only<T>(mut results: Vec<Result<T>>) -> Result<T> {
    results.pop().expect("every entry has a result")
}
