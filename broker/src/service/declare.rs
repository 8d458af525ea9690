//! Making the queues that the config file declares, before the service opens.
//!
//! A single broker applies the file at each start. In a cluster that would undo an operator's update
//! at the next failover, which nobody asked for. So there the declared values are kept in the
//! queue's labels, and a leader applies only those that have changed in the file since.

use leaseq_proto::{Result, Setting};

use super::Service;
use crate::engine::{Format, Handle, Relabelling, RequestClass, Txn, relabelled, weight};

const LABEL_PREFIX: &str = "declared:";

impl Service {
    pub async fn declare_queue(
        &self,
        engine: &Handle,
        name: String,
        settings: Vec<Setting>,
    ) -> Result<()> {
        self.require_format(engine, Format::needed_for(&settings)).await?;
        let declare = if self.cluster().is_some() { declare_changed } else { declare_all };
        let weight = weight::queue() + weight::labels();
        engine
            .run_in(RequestClass::Control, weight, move |txn, _| declare(txn, &name, &settings))
            .await
    }
}

fn declare_all(txn: &mut Txn<'_>, name: &str, settings: &[Setting]) -> Result<()> {
    match txn.find(name) {
        Ok(_) => txn.update_queue(name, settings).map(drop),
        Err(_) => txn.create_queue(name, settings).map(drop),
    }
}

fn declare_changed(txn: &mut Txn<'_>, name: &str, settings: &[Setting]) -> Result<()> {
    let label = |setting: &Setting| format!("{LABEL_PREFIX}{}", setting.name());
    let old = txn.find(name).map(|id| txn.queue_info(id).labels).unwrap_or_default();
    let is_changed = |setting: &&Setting| old.get(&label(setting)) != Some(&setting.to_string());
    let changed = Vec::from_iter(settings.iter().filter(is_changed).cloned());

    let before = old.keys().filter(|key| key.starts_with(LABEL_PREFIX));
    let mut labels = Relabelling::from_iter(before.map(|key| (key.clone(), None)));
    labels.extend(settings.iter().map(|setting| (label(setting), Some(setting.to_string()))));
    let labels = relabelled(&old, labels)?;

    declare_all(txn, name, &changed)?;
    txn.find(name).map(|id| txn.label_queue(id, labels))
}
