//! A node that is far behind gets what it lacks, and holds up no other node meanwhile.

use std::{fs, io, net::SocketAddr};

use rustix::{fs::FallocateFlags, process::Signal};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

/// Has the other nodes reach the last one through a relay, which passes on this many bytes a second
/// of each connection.
async fn throttle_last_node(cluster: &mut Cluster, rate: usize) -> AbortOnDropHandle<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = cluster.nodes.last().unwrap().port.address();
    let peers = cluster.peers();
    let peers = format!("{}={}", peers.rsplit_once('=').unwrap().0, listener.local_addr().unwrap());
    cluster.nodes.iter_mut().enumerate().for_each(|(id, node)| node.enlist(id, &peers));

    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut relays = JoinSet::new();
        while let Ok((caller, _)) = listener.accept().await {
            relays.spawn(relay(caller, target, rate));
        }
    }))
}

async fn relay(mut caller: TcpStream, target: SocketAddr, rate: usize) -> io::Result<()> {
    let mut callee = TcpStream::connect(target).await?;
    caller.set_nodelay(true).and(callee.set_nodelay(true))?;
    let (mut calls, mut to_caller) = caller.split();
    let (mut replies, mut to_callee) = callee.split();
    let trickle = async {
        let mut buffer = vec![0; rate / 10];
        while let read @ 1.. = calls.read(&mut buffer).await? {
            to_callee.write_all(&buffer[..read]).await?;
            sleep(SECOND * read as u32 / rate as u32).await;
        }
        Ok(())
    };
    tokio::select! {
        ended = trickle => ended,
        ended = copy(&mut replies, &mut to_caller) => ended.map(drop),
    }
}

/// A stopped broker that has this many messages of 1 MiB.
async fn broker_with_data(messages: usize) -> Broker {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", vec![vec![7; MIB]; messages]).await;
    broker.stop().await;
    broker
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_follower_is_sent_the_store_once_the_leader_cannot_keep_what_it_lacks() -> Result {
    let mut cluster = Cluster::stopped(3);
    let _relay = throttle_last_node(&mut cluster, 3 * MIB / 2).await;
    cluster.start().await;
    let (client, leader) = (cluster.client().await, cluster.leader().await);
    client.create_queue("jobs", []).await?;
    let leader = &mut cluster.nodes[leader];
    // The leader keeps old entries in a file with no name, which it makes by opening the folder.
    let folder = leader.data_dir.clone();
    let Some(_fault) = Strace::inject(leader, &folder, "openat:error=ENOSPC").await else {
        return Ok(());
    };
    let sent = leader.times_logged("sending the store");

    until("the leader to give up", async || {
        client.fill("jobs", vec![vec![7; MIB]; 2]).await;
        leader.process().stderr().contains("not keeping what a node lacks")
    })
    .await;

    until("the store to be sent", async || leader.times_logged("sending the store") > sent).await;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_reloads_without_waiting_for_the_store_that_it_is_sending() {
    let mut cluster =
        Cluster::of([broker_with_data(32).await, Broker::stopped(), Broker::stopped()]);
    // Fast enough for no call to time out, and too slow for the store to arrive during the test.
    let _relay = throttle_last_node(&mut cluster, MIB / 8).await;
    cluster.nodes.iter_mut().for_each(Broker::spawn);
    let [leader, other, slow] = &mut cluster.nodes[..] else { unreachable!() };
    assert!(leader.logs("ready").await);
    until("the store to be on its way", async || slow.data_dir.join("received/draft").exists())
        .await;

    other.kill().await;
    slow.process().signal(Signal::STOP);
    assert!(leader.logs("recovering").await);
    slow.process().signal(Signal::CONT);

    until("the reload", async || leader.times_logged("following") > 1).await;
    assert_eq!(slow.times_logged("took the leader's store"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_was_received_and_never_used_makes_room_for_the_next() -> Result {
    let Some(disk) = Disk::of(512 * MIB).await else { return Ok(()) };
    let mut cluster = Cluster::of([broker_with_data(8).await, Broker::stopped(), disk.broker()]);
    cluster.nodes[2].spawn();
    assert!(cluster.nodes[2].logs("waiting for a cluster").await);
    let unused = cluster.nodes[2].data_dir.join("received/1");
    fs::create_dir_all(&unused)?;
    let free = rustix::fs::statvfs(&disk.mount).map(|it| it.f_bavail * it.f_frsize)?;
    let file = fs::File::create(unused.join("db"))?;
    rustix::fs::fallocate(file, FallocateFlags::empty(), 0, free - 4 * MIB as u64)?;

    cluster.nodes[..2].iter_mut().for_each(Broker::spawn);

    assert!(cluster.nodes[2].logs("took the leader's store").await);
    Ok(())
}
