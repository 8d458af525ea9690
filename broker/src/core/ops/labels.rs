//! Changing a queue's labels.

use std::{collections::BTreeMap, sync::Arc};

use leaseq_proto::{Error, Result};

use crate::core::{DiskLevel, Labels, QueueId, Txn, change::QueueChange};

/// The keys and values of one queue, together.
pub const LABEL_BYTES: usize = 24 << 10;

/// New values by key. `None` removes a label.
pub type Relabelling = BTreeMap<String, Option<String>>;

/// What they count for against [`LABEL_BYTES`].
fn size(labels: &Labels) -> usize {
    labels.iter().map(|(key, value)| key.len() + value.len() + 6).sum()
}

pub fn relabelled(labels: &Labels, changes: Relabelling) -> Result<Labels> {
    let mut all: Relabelling = labels.iter().map(|(k, v)| (k.clone(), Some(v.clone()))).collect();
    all.extend(changes);
    let labels = Arc::new(all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect());
    if size(&labels) > LABEL_BYTES {
        return Err(Error::invalid(format!(
            "a queue's labels may take {LABEL_BYTES} bytes in all"
        )));
    }
    Ok(labels)
}

impl Txn<'_> {
    /// Refuses labels that would take more of a full disk than the old ones.
    pub fn check_label_room(&self, old: &Labels, new: &Labels) -> Result<()> {
        if size(new) > size(old) { self.check_disk_below(DiskLevel::Full) } else { Ok(()) }
    }

    pub fn label_queue(&mut self, id: QueueId, labels: Labels) {
        if self.state.queue(id).record.labels != labels {
            self.record_queue(id, QueueChange::Labelled(labels));
        }
    }
}
