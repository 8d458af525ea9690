//! What the three batch actions share. Each single action is a batch of one.

use leaseq_proto::{Error, wire};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Result, fault, parse};

const MOST_ENTRIES: usize = 10;

/// Entries are counted before they are decoded.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Batch<'a> {
    pub queue_url: Option<String>,
    #[serde(default, borrow)]
    entries: Vec<&'a RawValue>,
}

/// Names a batch's entry, or the queue of a single action.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Target {
    pub queue_url: Option<String>,
    id: Option<String>,
}

pub fn is_plain_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    (1..=80).contains(&name.len()) && name.bytes().all(allowed)
}

impl<'a> Batch<'a> {
    /// Decodes the ids and the entries. `action` is the name of the action without `Batch`.
    pub fn decode<T: Deserialize<'a>>(&self, action: &str) -> Result<(Vec<String>, Vec<T>)> {
        match self.entries.len() {
            0 => Err(fault::EMPTY_BATCH.because(format!(
                "There should be at least one {action}BatchRequestEntry in the request."
            ))),
            1..=MOST_ENTRIES => Ok(()),
            count => Err(fault::MANY_ENTRIES.because(format!(
                "Maximum number of entries per request are {MOST_ENTRIES}. You have sent {count}."
            ))),
        }?;
        let (mut ids, mut entries) = (Vec::new(), Vec::new());
        for json in self.entries.iter().map(|entry| entry.get().as_bytes()) {
            let id = parse::<Target>(json)?.id.filter(|id| is_plain_name(id)).ok_or_else(|| {
                fault::BAD_ID.because(
                    "A batch entry id can only contain alphanumeric characters, hyphens and \
                     underscores. It can be at most 80 letters long.",
                )
            })?;
            if ids.contains(&id) {
                return Err(fault::REPEATED_ID.because(format!("Id {id} repeated.")));
            }
            ids.push(id);
            entries.push(parse(json)?);
        }
        Ok((ids, entries))
    }
}

pub fn outcome(entry: wire::EntryResult) -> leaseq_proto::Result<u64> {
    entry.error.map_or(Ok(entry.id), |error| Err(Error::from(*error)))
}

pub fn only(mut results: Vec<Result<Value>>) -> Result<Value> {
    results.pop().expect("every entry has a result")
}

pub fn report(ids: Vec<String>, results: Vec<Result<Value>>) -> Value {
    let (mut successful, mut failed) = (Vec::new(), Vec::new());
    for (id, result) in ids.into_iter().zip(results) {
        match result {
            Ok(mut members) => {
                members["Id"] = id.into();
                successful.push(members);
            }
            Err(fault) => failed.push(json!({
                "Id": id,
                "SenderFault": fault.kind.is_senders(),
                "Code": fault.kind.code,
                "Message": fault.message,
            })),
        }
    }
    Value::from_iter([("Successful", successful), ("Failed", failed)])
}
