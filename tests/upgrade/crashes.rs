//! A kill at each point of the rise to the new format.
//!
//! strace first lists the calls that change the data folder in a run that raises its format. Each of
//! them is then, in turn, where a run on a fresh copy of the folder is killed.

use std::{collections::BTreeSet, fs, process::Command};

use rustix::process::Signal;

use crate::{
    harness::*,
    release::{Release::*, *},
    state::State,
    view::View,
};

/// A `?` marks a call that not every processor has.
const CALLS: &str = "write,pwrite64,writev,pwritev,fsync,fdatasync,ftruncate,fallocate,\
                     ?rename,?renameat,renameat2,?unlink,unlinkat,?mkdir,mkdirat";

/// Runs the new release under strace from a copy of the old folder, until its format has risen, and
/// then stops it. False if it was killed on the way.
async fn rise_under_strace(broker: &mut Broker, options: &[&str]) -> bool {
    _ = fs::remove_dir_all(&broker.data_dir);
    let copy = ["-a", "--sparse=always", "old", "data"];
    run(Command::new("cp").args(copy).current_dir(broker.path(""))).await.ok();
    // With -D the broker is the child that gets the signals, and strace ends when it does.
    let strace = ["strace", "-D", "-f", "-y", "-o", "trace"];
    broker.wrapper = strace.iter().chain(options).map(|&word| word.into()).collect();
    broker.install(New);
    broker.spawn();
    broker.wrapper.clear();

    if broker.logs("ready").await {
        let has_ended = async || broker.format() == NEW_FORMAT || !broker.process().is_running();
        until("the format to rise", has_ended).await;
        broker.process().signal(Signal::TERM);
    }
    let exit = broker.exit().await;
    assert!(matches!(exit.status, None | Some(0)), "{}", exit.stderr);
    exit.status.is_some()
}

/// The calls in a trace, each with the path in the data folder that it was made on.
fn calls_on_files(broker: &Broker) -> BTreeSet<(String, String)> {
    let parse = |line: &str| {
        let call = line.split_once('(')?.0.split_whitespace().last()?;
        let path = line[line.find(broker.data_dir.to_str()?)?..].split(['>', '"']).next()?;
        Some((call.to_owned(), path.to_owned()))
    };
    broker.read("trace").lines().filter_map(parse).collect()
}

/// The broker has crashed, with an old folder that showed this view.
async fn kill_at_each_point(mut broker: Broker, view: View) -> Result {
    if run(Command::new("strace").arg("true")).await.status != Some(0) {
        note_skipped("tracing the broker is not permitted");
        return Ok(());
    }
    fs::rename(&broker.data_dir, broker.path("old"))?;
    assert!(rise_under_strace(&mut broker, &[&format!("--trace={CALLS}")]).await);

    let mut formats_left = Vec::new();
    for (call, path) in calls_on_files(&broker) {
        let trace = format!("--trace={call}");
        // strace counts the calls of each thread apart, and kills at the first to reach the count.
        for count in 1.. {
            let inject = format!("--inject={call}:signal=KILL:when={count}");
            if rise_under_strace(&mut broker, &[&trace, &inject, "-P", &path]).await {
                break;
            }
            eprintln!("killed at {call} number {count} on {path}");
            formats_left.push(broker.format());
            if broker.format() == OLD_FORMAT {
                broker.install(Old);
                broker.cli("check --data-dir data").await.ok();
            }
            broker.start_as(New).await;
            view.assert_shown_by(&broker).await;
            until("the format to rise", async || broker.format() == NEW_FORMAT).await;
            broker.kill().await;
        }
    }
    assert!(formats_left.contains(&OLD_FORMAT) && formats_left.contains(&NEW_FORMAT));
    report(&format!("nothing lost in {} kills", formats_left.len()));
    Ok(())
}

#[tokio::test]
async fn a_broker_that_is_killed_at_any_point_of_the_rise_loses_nothing() -> Result {
    let mut broker = Old.broker();
    broker.start().await;
    State::stored_and_journaled(&mut broker).await;
    let view = View::of(&broker).await;
    broker.kill().await;

    kill_at_each_point(broker, view).await
}

#[tokio::test]
async fn a_node_that_is_killed_at_any_point_of_the_rise_loses_nothing() -> Result {
    let mut cluster = Cluster::running([Old; 2]).await;
    let leader = cluster.leader().await;
    State::make(&cluster.nodes[leader], "logged").await;
    let view = View::of(&cluster.nodes[leader]).await;
    // Alone in its cluster, it needs no other folder to be put back with its own.
    cluster.client().await.remove_node(1 - leader as u32).await?;
    let mut node = cluster.nodes.remove(leader);
    node.kill().await;
    drop(cluster);

    kill_at_each_point(node, view).await
}
