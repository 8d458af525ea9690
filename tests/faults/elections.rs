//! A majority that can talk has a leader that works, whatever the rest of the cluster does.

use std::time::Instant;

use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::time::sleep;

use crate::{cluster::housed, harness::*};

/// The nodes that are not `id`.
fn others(cluster: &Cluster, id: usize) -> Vec<usize> {
    (0..cluster.nodes.len()).filter(|&other| other != id).collect()
}

/// Whether any of these nodes keeps `LeaseqNoQuorum` from firing.
async fn any_reports_quorum(cluster: &Cluster, ids: &[usize]) -> bool {
    for &id in ids {
        if cluster.nodes[id].metrics().await.value("leaseq_cluster_quorum") == 1.0 {
            return true;
        }
    }
    false
}

/// Delays each sync of these nodes' logs, until the result is dropped.
async fn delay_syncs(cluster: &mut Cluster, ids: &[usize], delay: &str) -> Option<Vec<Strace>> {
    let (fault, mut delays) = (format!("fdatasync:delay_enter={delay}"), Vec::new());
    for &id in ids {
        let log = cluster.nodes[id].data_dir.join("replica");
        delays.push(Strace::inject(&mut cluster.nodes[id], &log, &fault).await?);
    }
    Some(delays)
}

#[tokio::test(flavor = "multi_thread")]
async fn three_of_five_elect_a_leader_while_the_old_one_still_reaches_one_of_them() -> Result {
    let Some(network) = Network::enter().await else { return Ok(()) };
    let mut cluster = housed(&network, 5, |_, _| ()).await;
    cluster.client().await.create_queue("jobs", []).await?;
    let old = cluster.leader().await;
    let followers = others(&cluster, old);

    cluster.nodes[followers[0]].kill().await;
    for &id in &followers[1..3] {
        network.separate(old, id).await;
    }

    assert!(cluster.nodes[old].logs("recovering").await);
    cluster.client().await.send("jobs", "job").await?;
    assert_ne!(cluster.leader().await, old);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_reports_no_quorum_for_as_long_as_its_leader_has_no_majority() -> Result {
    let mut cluster = Cluster::stopped(5);
    cluster.start().await;
    let leader = cluster.leader().await;
    let followers = others(&cluster, leader);
    let left = [leader, followers[0]];

    for &id in &followers[1..] {
        cluster.nodes[id].kill().await;
    }

    until("no quorum", async || !any_reports_quorum(&cluster, &left).await).await;
    // The alert fires only if the gauge stays down.
    for _ in 0..25 {
        sleep(SECOND / 5).await;
        assert!(!any_reports_quorum(&cluster, &left).await);
    }
    cluster.nodes[followers[1]].spawn();
    cluster.client().await.create_queue("jobs", []).await?;
    Ok(())
}

/// Kills the leader while each sync takes a second on this many of its two followers.
async fn fail_over_with_slow_disks(slow: usize) -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (old, old_term) = (cluster.leader().await, client.cluster().await?.term);
    let followers = others(&cluster, old);
    let Some(_delays) = delay_syncs(&mut cluster, &followers[..slow], "1s").await else {
        return Ok(());
    };

    cluster.nodes[old].kill().await;
    let killed = Instant::now();

    client.send("jobs", "job").await?;
    report(&format!("a send was confirmed {:.1?} after the kill", killed.elapsed()));
    let elections = client.cluster().await?.term - old_term;
    assert!(elections <= 2, "it took {elections} elections");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_whose_syncs_take_a_second_elect_a_leader() -> Result {
    fail_over_with_slow_disks(2).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_with_a_fast_disk_and_one_with_a_slow_disk_elect_a_leader() -> Result {
    fail_over_with_slow_disks(1).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_keeps_the_lead_while_its_followers_sync_slowly() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (leader, term) = (cluster.leader().await, client.cluster().await?.term);
    let followers = others(&cluster, leader);
    let Some(_delays) = delay_syncs(&mut cluster, &followers, "1800ms").await else {
        return Ok(());
    };

    for _ in 0..2 {
        try_join_all((0..8).map(|_| client.send("jobs", "job"))).await?;
    }

    assert_eq!(client.cluster().await?.term, term);
    assert_eq!(cluster.nodes[leader].times_logged("recovering"), 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn followers_whose_disks_hang_make_no_quorum() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let followers = others(&cluster, cluster.leader().await);
    let Some(delays) = delay_syncs(&mut cluster, &followers, "600s").await else { return Ok(()) };

    let send = tokio::spawn(async move { client.send("jobs", "job").await });

    until("no quorum", async || !any_reports_quorum(&cluster, &[0, 1, 2]).await).await;
    assert!(!send.is_finished());
    drop(delays);
    send.await??;
    Ok(())
}

/// Pauses this many followers, and kills the other, until the leader gives up. Its reload is then
/// held up for good, as if its store were of any depth.
async fn pause_followers_of_a_deep_leader(paused: usize) -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let old = cluster.leader().await;
    let followers = others(&cluster, old);
    let (paused, killed) = followers.split_at(paused);
    let (store, fault) = (cluster.nodes[old].data_dir.join("store/db"), "openat:delay_enter=600s");
    let Some(reload) = Strace::inject(&mut cluster.nodes[old], &store, fault).await else {
        return Ok(());
    };
    let loads = cluster.nodes[old].times_logged("following");

    for &id in killed {
        cluster.nodes[id].kill().await;
    }
    paused.iter().for_each(|&id| cluster.nodes[id].process().signal(Signal::STOP));
    let in_doubt = tokio::spawn(async move { client.send("jobs", "job").await });
    assert!(cluster.nodes[old].logs("recovering").await);
    paused.iter().for_each(|&id| cluster.nodes[id].process().signal(Signal::CONT));
    let resumed = Instant::now();

    in_doubt.await??;
    report(&format!("a send was confirmed {:.1?} after the pause", resumed.elapsed()));
    assert_eq!(cluster.nodes[old].times_logged("following"), loads, "it is still loading");
    drop(reload);
    killed.iter().for_each(|&id| cluster.nodes[id].spawn());
    cluster.until_whole().await;
    assert_eq!(cluster.client().await.bodies("jobs").await, ["job"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn work_goes_on_while_a_leader_that_lost_its_majority_reloads() -> Result {
    pause_followers_of_a_deep_leader(2).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_reloads_makes_a_majority_with_one_that_can_lead() -> Result {
    pause_followers_of_a_deep_leader(1).await
}
