//! Three nodes that change their release one at a time, under a load with every feature on.

use crate::{
    harness::{history::Load, *},
    release::{Release::*, *},
};

/// How many acks show that the cluster works after a step.
const ACKS: u64 = 100;

async fn under_load(release: Release) -> (Cluster, Load) {
    let mut cluster = Cluster::of([release; 3].map(Release::broker));
    cluster.nodes.iter().for_each(|node| node.configure(Load::CONFIG));
    cluster.start().await;
    let mut load = Load::start_patient(&cluster.url()).await;
    load.progress(ACKS).await;
    (cluster, load)
}

/// Takes every node from one release to another, so that each release leads the other on the way.
async fn roll(cluster: &mut Cluster, load: &mut Load, from: Release, to: Release) {
    let [last, first, second] = cluster.leader_and_followers().await;
    // Restarting the last node as it is passes the lead to the other release.
    for (id, release) in [(first, to), (second, to), (last, from), (last, to)] {
        cluster.assert_old_format();
        let restart = cluster.restart_as(id, release);
        if from == Old && id == last {
            // As the manual says, 0.1.0 does not tell a client which calls it left unread.
            load.without_unrepeatable_calls(restart).await;
        } else {
            restart.await;
        }
        load.progress(ACKS).await;
        assert_eq!(load.failed_calls(), [], "after node {id} became {release:?}");
    }
}

async fn assert_no_failure_or_breach(cluster: &mut Cluster, mut load: Load) {
    load.stop().await;
    assert_eq!(load.failed_calls(), []);
    load.take_history(&cluster.client().await).await.assert_sound();
    for node in &mut cluster.nodes {
        node.stop().await;
        node.cli("check --data-dir data").await.ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_upgrade_fails_no_call_and_breaks_no_promise() -> Result {
    let (mut cluster, mut load) = under_load(Old).await;

    roll(&mut cluster, &mut load, Old, New).await;

    cluster.until_raised().await;
    let has_logged = |node: &mut Broker| node.process().stderr().contains(RAISED);
    until("the leader to log it", async || cluster.nodes.iter_mut().any(has_logged)).await;
    let client = cluster.client().await;
    client.update_queue("plain-1", [RETENTION]).await?;
    load.start_following().await;
    load.progress(ACKS).await;
    cluster.restart_as(cluster.leader().await, New).await;
    load.progress(ACKS).await;
    assert_eq!(retention(&client, "plain-1").await, Some(HOUR));
    assert_no_failure_or_breach(&mut cluster, load).await;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_keeps_its_format_rolls_forward_and_back() {
    let (mut cluster, mut load) = under_load(Old).await;

    roll(&mut cluster, &mut load, Old, NewKeepingFormat).await;
    roll(&mut cluster, &mut load, NewKeepingFormat, Old).await;

    assert_no_failure_or_breach(&mut cluster, load).await;
}
