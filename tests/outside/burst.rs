//! A live burst, scaled to seconds, bears its forecast out. Jobs sleep, so this measures no speed.

use std::time::Duration;

use leaseq_client::{Client, Diagnosis, Job, JobError, Setting, Worker};
use tokio::{
    task::JoinSet,
    time::{Instant, interval, sleep},
};

use crate::harness::*;

const JOB: Duration = Duration::from_millis(400);

/// Five messages a second for good, and as many workers as are hired.
struct Shop {
    client: Client,
    tasks: JoinSet<()>,
}

impl Shop {
    fn open(client: &Client) -> Self {
        let (sender, mut tasks) = (client.clone(), JoinSet::new());
        tasks.spawn(async move {
            let mut pace = interval(SECOND / 5);
            while sender.send("jobs", "usual").await.is_ok() {
                pace.tick().await;
            }
        });
        Self { client: client.clone(), tasks }
    }

    fn hire(&mut self, workers: usize) {
        let worker = Worker::new("jobs").client(self.client.clone()).concurrency(workers);
        let work = async |_: Job| {
            sleep(JOB).await;
            Ok::<_, JobError>(())
        };
        self.tasks
            .spawn(async move { worker.run_until(std::future::pending(), work).await.unwrap() });
    }

    /// Lets the usual load run, sends a burst, and gives the forecast time to see that it is over.
    async fn have_burst(&self, messages: usize) {
        sleep(4 * SECOND).await;
        self.client.fill("jobs", vec!["burst"; messages]).await;
        sleep(5 * SECOND).await;
    }
}

#[tokio::test]
async fn a_backlog_drains_within_a_fifth_of_its_forecast() -> Result {
    let (_broker, client) = Broker::with_queue("jobs", []).await;
    let mut shop = Shop::open(&client);
    shop.hire(8);
    shop.have_burst(350).await;

    let (forecast, since) = (client.queue("jobs").await?.forecast, Instant::now());
    until("the backlog to go", async || client.stats("jobs").await.ready == 0).await;

    let (foreseen, took) = (forecast.drain_time.duration().unwrap(), since.elapsed());
    report(&format!("{foreseen:.1?} were foreseen, and it took {took:.1?}"));
    assert_eq!(forecast.diagnosis, Diagnosis::Draining);
    assert!(foreseen.abs_diff(took) <= took / 5);
    Ok(())
}

#[tokio::test]
async fn the_advised_workers_meet_a_target_that_the_fleet_would_miss() -> Result {
    let target = 20 * SECOND;
    let (_broker, client) = Broker::with_queue("jobs", [Setting::AgeTarget(Some(target))]).await;
    let mut shop = Shop::open(&client);
    shop.hire(4);
    shop.have_burst(500).await;

    let forecast = client.queue("jobs").await?.forecast;
    assert!(forecast.expected_wait.duration().unwrap() > 2 * target, "{forecast:?}");
    shop.hire(forecast.workers_advised as usize - 4);

    let mut oldest = Duration::ZERO;
    until("the backlog to go", async || {
        let stats = client.stats("jobs").await;
        oldest = oldest.max(stats.oldest_age);
        stats.ready == 0
    })
    .await;
    report(&format!("{} workers kept the oldest age to {oldest:.1?}", forecast.workers_advised));
    assert!((target / 2..target).contains(&oldest), "the advice is neither too low nor lavish");
    Ok(())
}
