//! Data folders, opened by each release in turn.

use leaseq_client::{ErrorCode, Setting};

use crate::{
    harness::*,
    release::{Release::*, *},
    state::State,
    view::View,
};

#[derive(Clone, Copy)]
enum Ending {
    Stop,
    Crash,
}

/// A single broker, or the nodes of a cluster, which all start and end together.
enum Site {
    Single(Box<Broker>),
    Cluster(Box<Cluster>),
}

impl Site {
    fn single() -> Self {
        Self::Single(Broker::stopped().into())
    }

    /// The smallest that has a leader's folder and a follower's.
    fn cluster() -> Self {
        Self::Cluster(Cluster::stopped(2).into())
    }

    fn brokers(&mut self) -> &mut [Broker] {
        match self {
            Self::Single(broker) => std::slice::from_mut(broker),
            Self::Cluster(cluster) => &mut cluster.nodes,
        }
    }

    /// Gives the broker that takes the calls.
    async fn start_as(&mut self, release: Release) -> &Broker {
        self.brokers().iter_mut().for_each(|broker| broker.install(release));
        match self {
            Self::Single(broker) => {
                broker.start().await;
                broker
            }
            Self::Cluster(cluster) => {
                cluster.start().await;
                if release == New {
                    cluster.until_raised().await;
                }
                &cluster.nodes[cluster.leader().await]
            }
        }
    }

    async fn end(&mut self, ending: Ending, format: u32) {
        for broker in self.brokers() {
            match ending {
                Ending::Stop => _ = broker.stop().await,
                Ending::Crash => broker.kill().await,
            }
            assert_eq!(broker.format(), format);
        }
    }

    /// Leaves every kind of state in the folders, in the old format.
    async fn fill(&mut self, release: Release, ending: Ending) -> ([State; 2], View) {
        let stored = State::make(self.start_as(release).await, "stored").await;
        self.end(Ending::Stop, OLD_FORMAT).await;
        let broker = self.start_as(release).await;
        let journaled = State::make(broker, "journaled").await;
        let view = View::of(broker).await;
        self.end(ending, OLD_FORMAT).await;
        ([stored, journaled], view)
    }
}

async fn upgrade(mut site: Site, ending: Ending) -> Result {
    let (states, view) = site.fill(Old, ending).await;

    let broker = site.start_as(New).await;
    view.assert_shown_by(broker).await;
    broker.client().await.update_queue("stored-jobs", [RETENTION]).await?;
    let view = View::of(broker).await;
    site.end(ending, NEW_FORMAT).await;
    for broker in site.brokers() {
        broker.assert_refused_by_old_release().await;
    }

    let broker = site.start_as(New).await;
    assert_eq!(retention(&broker.client().await, "stored-jobs").await, Some(HOUR));
    view.assert_shown_by(broker).await;
    for state in states {
        state.assert_works(broker).await?;
    }
    Ok(())
}

async fn go_back(mut site: Site, ending: Ending) -> Result {
    let (states, view) = site.fill(NewKeepingFormat, ending).await;

    let broker = site.start_as(Old).await;

    view.assert_shown_by(broker).await;
    for state in states {
        state.assert_works(broker).await?;
    }
    Ok(())
}

/// A single broker of the old release, which has crashed with every kind of state.
async fn crashed() -> (Broker, [State; 2], View) {
    let mut broker = Old.broker();
    broker.start().await;
    let states = State::stored_and_journaled(&mut broker).await;
    let view = View::of(&broker).await;
    broker.kill().await;
    (broker, states, view)
}

#[tokio::test]
async fn a_stopped_broker_is_upgraded_whole() -> Result {
    upgrade(Site::single(), Ending::Stop).await
}

#[tokio::test]
async fn a_crashed_broker_is_upgraded_whole() -> Result {
    upgrade(Site::single(), Ending::Crash).await
}

#[tokio::test]
async fn a_stopped_cluster_is_upgraded_whole() -> Result {
    upgrade(Site::cluster(), Ending::Stop).await
}

#[tokio::test]
async fn a_crashed_cluster_is_upgraded_whole() -> Result {
    upgrade(Site::cluster(), Ending::Crash).await
}

#[tokio::test]
async fn a_stopped_broker_that_kept_its_format_goes_back_whole() -> Result {
    go_back(Site::single(), Ending::Stop).await
}

#[tokio::test]
async fn a_crashed_broker_that_kept_its_format_goes_back_whole() -> Result {
    go_back(Site::single(), Ending::Crash).await
}

#[tokio::test]
async fn a_stopped_cluster_that_kept_its_format_goes_back_whole() -> Result {
    go_back(Site::cluster(), Ending::Stop).await
}

#[tokio::test]
async fn a_crashed_cluster_that_kept_its_format_goes_back_whole() -> Result {
    go_back(Site::cluster(), Ending::Crash).await
}

#[tokio::test]
async fn a_kept_format_refuses_a_retention_and_stays_readable_by_the_old_release() -> Result {
    let (mut broker, states, _) = crashed().await;

    broker.start_as(NewKeepingFormat).await;
    let client = broker.client().await;
    assert_eq!(refusal(client.create_queue("kept", [RETENTION]).await), ErrorCode::Unsupported);
    assert_eq!(refusal(client.queue("kept").await), ErrorCode::QueueNotFound);
    broker.cli("queue update stored-jobs --retention 1h").await.failed("unsupported");
    client.update_queue("stored-jobs", [Setting::Retention(None)]).await?;
    for state in states {
        state.assert_works(&broker).await?;
    }
    let view = View::of(&broker).await;
    broker.stop().await;

    broker.start_as(Old).await;
    view.assert_shown_by(&broker).await;
    Ok(())
}

#[tokio::test]
async fn a_broker_has_risen_when_it_is_ready_and_its_timers_run_on() {
    let (mut broker, states, _) = crashed().await;
    broker.start_as(New).await;
    broker.kill().await;
    assert_eq!(broker.format(), NEW_FORMAT);

    broker.fake_clock();
    broker.set_clock("+2h");
    broker.start().await;

    for state in states {
        state.assert_two_hours_passed(&broker.client().await).await;
    }
}

#[tokio::test]
async fn keeping_the_format_after_a_rise_loses_nothing() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [RETENTION]).await;
    broker.kill().await;

    broker.start_as(NewKeepingFormat).await;
    broker.restart().await;

    assert_eq!((broker.format(), retention(&client, "jobs").await), (NEW_FORMAT, Some(HOUR)));
    Ok(())
}

#[tokio::test]
async fn checking_and_compacting_keep_the_format_that_they_find() -> Result {
    let (mut broker, _, view) = crashed().await;
    let counted = broker.cli("check --data-dir data --json").await.object();

    for (release, format) in [(Old, OLD_FORMAT), (New, NEW_FORMAT)] {
        broker.install(New);
        let checked = broker.cli("check --data-dir data --json").await.object();
        assert_eq!(checked["messages"], counted["messages"]);
        broker.cli("compact --data-dir data").await.ok();
        assert_eq!(broker.format(), format);

        broker.start_as(release).await;
        view.assert_shown_by(&broker).await;
        broker.stop().await;
        broker.start_as(New).await;
        broker.kill().await;
    }
    Ok(())
}
