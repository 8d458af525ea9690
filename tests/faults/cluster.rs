//! Real faults against a cluster under a load with every feature on, judged by the same history.

use std::{collections::BTreeMap, time::Duration};

use leaseq_client::{Client, ErrorCode, ReceiveOptions, Setting};
use rand::{
    random_range,
    seq::{IndexedRandom, SliceRandom},
};
use rustix::process::Signal;
use tokio::time::sleep;

use crate::{
    harness::{history::Load, *},
    scaled,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    KillLeader,
    KillMinority,
    PauseLeader,
    RollingRestart,
    ClockSkew,
    LoseDisk,
    RemoveAndAdd,
    /// The leader and others, as many as leave a majority, are cut off from the rest.
    Split,
    /// The leader's packets go out, and no other node's come in.
    DeafLeader,
    /// The others can call the leader, and it cannot call them.
    MuteLeader,
    /// The leader and one follower cannot reach each other, and all else works.
    Bridge,
    /// Not even the clients reach the leader.
    UnplugLeader,
    PowerCut,
}

/// One of each makes a round, after which the history is judged and a new cluster begun.
const BLOWS: [Blow; 13] = {
    use Blow::*;
    [
        ClockSkew,
        KillLeader,
        Split,
        PauseLeader,
        LoseDisk,
        DeafLeader,
        RollingRestart,
        MuteLeader,
        KillMinority,
        RemoveAndAdd,
        Bridge,
        UnplugLeader,
        PowerCut,
    ]
};

/// The cluster goes first, so that it ends before its disk does.
struct Site<'a> {
    cluster: Cluster,
    disk: Disk,
    network: &'a Network,
    load: Load,
}

pub async fn housed(network: &Network, size: usize, equip: impl Fn(usize, &mut Broker)) -> Cluster {
    let mut nodes = Vec::new();
    for id in 0..size {
        let mut node = Broker::stopped();
        network.house(id, &mut node).await;
        node.configure(&format!("allow_anonymous = true\n{}", Load::CONFIG));
        equip(id, &mut node);
        nodes.push(node);
    }
    let mut cluster = Cluster::of(nodes);
    cluster.start().await;
    cluster
}

impl<'a> Site<'a> {
    async fn open(network: &'a Network, size: usize) -> Option<Self> {
        let disk = Disk::of(size * 2048 * MIB).await?;
        let cluster = housed(network, size, |id, node| {
            node.data_dir = disk.mount.join(id.to_string());
            node.fake_clock();
        })
        .await;
        let load = Load::start(&cluster.url()).await;
        Some(Self { cluster, disk, network, load })
    }

    /// Work must go on while the fault lasts. Returns with the cluster whole.
    async fn strike(&mut self, blow: Blow) {
        let (leader, size) = (self.cluster.leader().await, self.cluster.nodes.len());
        let mut others = Vec::from_iter((0..size).filter(|&id| id != leader));
        others.shuffle(&mut rand::rng());
        let (friends, majority) = others.split_at(size / 2 - 1);
        let minority = [&[leader], friends].concat();
        let (nodes, network, anybody) =
            (&mut self.cluster.nodes, self.network, random_range(0..size));
        let mut outlast = async || {
            sleep(SECOND.mul_f64(random_range(0.2..3.0))).await;
            self.load.progress(random_range(20..200)).await;
        };
        match blow {
            Blow::KillLeader | Blow::KillMinority => {
                let victims =
                    if blow == Blow::KillLeader { &[leader] } else { &others[..size / 2] };
                for &id in victims {
                    nodes[id].kill().await;
                }
                outlast().await;
                victims.iter().for_each(|&id| nodes[id].spawn());
            }
            Blow::PauseLeader => {
                nodes[leader].process().signal(Signal::STOP);
                outlast().await;
                nodes[leader].process().signal(Signal::CONT);
            }
            Blow::RollingRestart => {
                for id in 0..size {
                    self.cluster.nodes[id].stop().await;
                    self.cluster.nodes[id].spawn();
                    self.cluster.until_whole().await;
                }
            }
            Blow::ClockSkew => {
                nodes.iter().for_each(|it| it.set_clock(&format!("{:+}m", random_range(-90..90))));
            }
            Blow::LoseDisk => {
                nodes[anybody].lose_disk().await;
                outlast().await;
                nodes[anybody].spawn();
            }
            Blow::RemoveAndAdd => self.remove_and_add(anybody).await,
            Blow::Split
            | Blow::DeafLeader
            | Blow::MuteLeader
            | Blow::Bridge
            | Blow::UnplugLeader => {
                for &other in if blow == Blow::Split { majority } else { &others } {
                    match blow {
                        Blow::Split => {
                            for &id in &minority {
                                network.separate(id, other).await
                            }
                        }
                        Blow::DeafLeader => network.deafen(leader, other).await,
                        Blow::MuteLeader => network.bar(leader, other, &nodes[other].port).await,
                        Blow::Bridge if other == others[0] => network.separate(leader, other).await,
                        Blow::UnplugLeader => network.unplug(leader).await,
                        _ => {}
                    }
                }
                outlast().await;
                for id in 0..size {
                    network.heal(id).await;
                }
            }
            Blow::PowerCut => {
                self.disk.cut_power().await;
                for node in nodes.iter_mut() {
                    node.kill().await;
                }
                self.disk.restore_power().await;
                nodes.iter_mut().for_each(Broker::spawn);
            }
        }
        self.cluster.until_whole().await;
    }

    /// An election may leave either change in doubt, and an operator would then try again.
    async fn remove_and_add(&mut self, id: usize) {
        let (client, node) = (self.cluster.client().await, id as u32);
        until("the node to be out", async || {
            _ = client.remove_node(node).await;
            client.cluster().await.unwrap().nodes.iter().all(|it| it.id != node)
        })
        .await;
        self.load.progress(50).await;
        let broker = &mut self.cluster.nodes[id];
        if rand::random() {
            broker.lose_disk().await;
            broker.spawn();
        }
        let address = broker.port.to_string();
        until("the node to be in", async || client.add_node(node, &address).await.is_ok()).await;
    }
}

async fn withstand(size: usize, count: usize) -> Option<()> {
    let network = Network::enter().await?;
    let (mut dealt, mut sends, mut leases) = (BTreeMap::<_, usize>::new(), 0, 0);
    for round in Vec::from_iter(BLOWS.into_iter().cycle().take(count)).chunks(2 * BLOWS.len()) {
        let mut site = Site::open(&network, size).await?;
        for &blow in round {
            site.load.progress(*[10, 60, 300].choose(&mut rand::rng()).unwrap()).await;
            eprintln!("{blow:?}");
            site.strike(blow).await;
            *dealt.entry(blow).or_default() += 1;
        }
        site.load.progress(100).await;
        site.load.stop().await;
        let history = site.load.take_history(&site.cluster.client().await).await;
        history.assert_sound();
        report(&history.schedules_and_flows());
        (sends, leases) = (sends + history.sends.len(), leases + history.leases.len());
        for node in &mut site.cluster.nodes {
            node.stop().await;
            node.cli(&format!("check --data-dir {}", node.data_dir.display())).await.ok();
        }
    }
    report(&format!("no breach in {sends} sends and {leases} deliveries under {dealt:?}"));
    Some(())
}

#[tokio::test(flavor = "multi_thread")]
async fn three_nodes_under_load() {
    withstand(3, scaled("LEASEQ_CLUSTER_FAULTS", BLOWS.len())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn five_nodes_under_load() {
    withstand(5, scaled("LEASEQ_CLUSTER_FAULTS", 4)).await;
}

async fn hasty_client(node: &Broker) -> Client {
    let builder = Client::builder().timeout(SECOND).heartbeat(60 * SECOND);
    eventually("a client", async || builder.clone().connect(&node.url()).await.ok()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_is_cut_off_confirms_nothing_and_forgets_what_it_worked_out() -> Result {
    let Some(network) = Network::enter().await else { return Ok(()) };
    let mut cluster = housed(&network, 3, |_, _| ()).await;
    cluster.client().await.create_queue("jobs", []).await?;
    for is_read in [true, false] {
        let old = cluster.leader().await;
        let stranded = hasty_client(&cluster.nodes[old]).await;
        for other in (0..3).filter(|&id| id != old) {
            network.separate(old, other).await;
        }

        let error = match is_read {
            true => stranded.queue("jobs").await.map(drop),
            false => stranded.send("jobs", "stranded").await.map(drop),
        };
        assert!(matches!(refusal(error), ErrorCode::OutcomeUnknown | ErrorCode::Unavailable));
        cluster.client().await.send("jobs", "confirmed").await?;
        for id in 0..3 {
            network.heal(id).await;
        }
        cluster.until_whole().await;
        while let leader = cluster.leader().await
            && leader != old
        {
            cluster.nodes[leader].stop().await;
            cluster.nodes[leader].spawn();
            cluster.until_whole().await;
        }
    }
    assert_eq!(cluster.client().await.bodies("jobs").await, ["confirmed", "confirmed"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_leader_whose_clock_is_ahead_ends_no_lease_or_delay_early() -> Result {
    let mut cluster = Cluster::stopped(3);
    cluster.nodes.iter_mut().for_each(Broker::fake_clock);
    cluster.start().await;
    let (client, leader) = (cluster.client().await, cluster.leader().await);
    client.create_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await?;
    client
        .fill("jobs", ["leased".into(), leaseq_client::NewMessage::new("delayed").delay(HOUR)])
        .await;
    let lease = client.lease("jobs").await;

    (0..3).filter(|&id| id != leader).for_each(|id| cluster.nodes[id].set_clock("+5h"));
    cluster.nodes[leader].kill().await;

    let options = ReceiveOptions::new().max(2).wait(Duration::from_secs(4));
    client.queue("jobs").await?;
    assert!(client.receive("jobs", options).await?.is_empty());
    client.ack("jobs", &lease.receipt).await?;
    Ok(())
}
