//! Keeps each queue's recent past by reading its counters once a second, so that forecasts cost a
//! message nothing but a few additions.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use leaseq_proto::{Forecast, Result};
use parking_lot::Mutex;

use super::{Service, breaker_log::BreakerLog};
use crate::{
    engine::{Handle, QueueId, QueueInfo, Time},
    plan::{self, History, Point},
};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Histories(Mutex<BTreeMap<QueueId, History>>);

impl Service {
    /// Takes readings for as long as this engine runs.
    pub async fn keep_histories(self: Arc<Self>, engine: Handle) {
        self.histories.0.lock().clear();
        let (mut last_round, mut log) = (None, BreakerLog::default());
        while let Ok(began) = self.read_queues(&engine, last_round, &mut log).await {
            last_round = Some(began);
            tokio::time::sleep(INTERVAL).await;
        }
    }

    pub fn forecast(&self, queue: &QueueInfo) -> Forecast {
        match self.histories.0.lock().get_mut(&queue.id) {
            Some(history) => plan::forecast(queue, history),
            None => plan::forecast(queue, &mut History::default()),
        }
    }

    pub fn recent_points(&self, queue: &QueueInfo) -> Vec<Point> {
        self.histories.0.lock().get(&queue.id).map(History::points).unwrap_or_default()
    }

    /// Reads every queue, a slice at a time, and says when it began.
    async fn read_queues(
        &self,
        engine: &Handle,
        last_round: Option<Time>,
        log: &mut BreakerLog,
    ) -> Result<Time> {
        let (mut from, mut began, mut seen) = (Some(QueueId(0)), None, Vec::new());
        while let Some(first) = from {
            let survey = engine.survey(first).await?;
            for (queue, polling) in &survey.queues {
                let fresh = || last_round.map_or_else(History::default, History::made_after);
                self.histories
                    .0
                    .lock()
                    .entry(queue.id)
                    .or_insert_with(fresh)
                    .record(queue, *polling);
                seen.push(queue.id);
                // It fails if the queue has just been deleted, or if the engine has ended, as the next survey will say.
                _ = log.note(self, queue).await;
            }
            (from, began) = (survey.next, began.or(Some(survey.at)));
        }
        self.histories.0.lock().retain(|id, _| seen.binary_search(id).is_ok());
        log.retain(|id| seen.binary_search(id).is_ok());
        Ok(began.unwrap_or_default())
    }
}
