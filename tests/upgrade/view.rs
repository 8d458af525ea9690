//! All that a broker shows of its state, but for what changes with time alone.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use serde_json::json;

use crate::harness::*;

/// Each thing as text, by its name.
#[derive(Default)]
pub struct View(BTreeMap<String, String>);

impl View {
    /// Looking changes nothing. In a cluster, the broker must be the leader.
    pub async fn of(broker: &Broker) -> Self {
        let (client, mut view) = (broker.client().await, Self::default());
        for queue in client.queues().await.unwrap() {
            let (name, mut stats) = (queue.name, queue.stats);
            (stats.oldest_age, stats.oldest_ready_age) = Default::default();
            // The old release does not count them.
            stats.groups = 0;
            view.add(format!("queue {name}"), (queue.settings, queue.paused, stats));

            for (at, mut peeked) in client.contents(&name).await.into_iter().enumerate() {
                // The old release does not show it, and a cluster's downtime moves it.
                peeked.due_at = None;
                let body = std::mem::take(&mut peeked.message.body);
                view.add(format!("message {at} of {name}"), (peeked, crc32fast::hash(&body)));
            }

            let mut line = client.line(&name).await.unwrap();
            line.places.iter_mut().for_each(|place| place.elapsed = Duration::ZERO);
            view.add(format!("line of {name}"), line);

            let ask = json!({ "QueueUrl": name, "AttributeNames": ["All"] });
            for action in ["GetQueueAttributes", "ListQueueTags"] {
                view.add(format!("{action} of {name}"), sqs(broker, action, &ask).await);
            }
        }
        view.add("redrives".into(), client.redrives().await.unwrap());
        view
    }

    fn add(&mut self, name: String, thing: impl Debug) {
        self.0.insert(name, format!("{thing:?}"));
    }

    pub async fn assert_shown_by(&self, broker: &Broker) {
        let shown = Self::of(broker).await;
        for name in self.0.keys().chain(shown.0.keys()) {
            assert_eq!(shown.0.get(name), self.0.get(name), "{name}");
        }
    }
}
