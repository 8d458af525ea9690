//! Raising the data format, once every node allows it.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{Error, ErrorCode, Result};
use tokio::task::spawn_blocking;

use super::Service;
use crate::{
    engine::{Format, Handle},
    store::Folder,
};

/// How often a leader asks the other nodes, for as long as the format is not the newest.
const INTERVAL: Duration = Duration::from_millis(500);

/// What a single broker needs to raise its format.
pub struct FormatPolicy {
    /// A temporary broker has none.
    pub folder: Option<Arc<Folder>>,
    /// It runs with `--keep-format`.
    pub keep: bool,
}

impl Service {
    /// The format in force, or the first while this broker has never led.
    pub fn format(&self) -> Format {
        self.engine().map(|engine| engine.format()).unwrap_or_default()
    }

    /// Makes sure that the format in force is at least `needed`, or says what holds it back.
    pub async fn require_format(&self, engine: &Handle, needed: Format) -> Result<()> {
        let present = engine.format();
        if needed <= present {
            return Ok(());
        }
        let FormatPolicy { folder, keep } = &self.format_policy;
        let allowed = match (self.cluster(), folder.clone()) {
            (Some(cluster), _) => cluster.allow_format(needed).await,
            (None, _) if *keep => Err("restart the broker without --keep-format".into()),
            (None, None) => Ok(()),
            (None, Some(folder)) => {
                let raised = spawn_blocking(move || folder.raise_format(needed)).await;
                raised.expect("a panic ends the broker").map_err(|error| error.to_string())
            }
        };
        allowed.map_err(|remedy| {
            let message =
                format!("this needs data format {needed}, and {present} is in force: {remedy}");
            Error::new(ErrorCode::Unsupported, message)
        })?;
        let raise = engine.run(move |txn| {
            txn.raise_format(needed);
            Ok(())
        });
        raise.await?;
        tracing::info!(from = present.number(), to = needed.number(), "raised the data format");
        Ok(())
    }

    /// For a single broker, as it starts.
    pub async fn raise_format_unless_kept(&self, engine: &Handle) -> Result<()> {
        if self.format_policy.keep {
            Ok(())
        } else {
            self.require_format(engine, Format::NEWEST).await
        }
    }

    /// For a leader: tries until every node allows the newest format. Says whether that is in force
    /// in the end, which it is not if the engine ends first.
    pub async fn raise_format_when_allowed(&self, engine: &Handle) -> bool {
        let mut logged = None;
        while !engine.has_ended()
            && let Err(error) = self.raise_format_unless_kept(engine).await
        {
            if error.code() == ErrorCode::Unsupported && logged.as_ref() != Some(&error) {
                tracing::info!(why = error.message(), "keeping the data format");
                logged = Some(error);
            }
            tokio::time::sleep(INTERVAL).await;
        }
        engine.format() == Format::NEWEST
    }
}
