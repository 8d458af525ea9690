//! `leaseq work`.

use std::{fs, time::Duration};

use leaseq_client::Setting;
use rustix::process::Signal;
use tokio::time::sleep;

use super::{ONE_ATTEMPT, STUBBORN, is_running, pid_in, work};
use crate::harness::*;

#[tokio::test]
async fn the_command_gets_the_body_untouched_and_its_status_decides() -> Result {
    let settings = [Setting::Backoff(Duration::ZERO), Setting::MaxReceiveCount(Some(2))];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    let hostile = b"0 $(touch pwned); `touch pwned` \0\xff".to_vec();
    let id = client.send("jobs", hostile.clone()).await?.id;
    client.fill("jobs", ["3", "65"]).await;

    let script = r#"file=$LEASEQ_QUEUE-$LEASEQ_MESSAGE_ID-$LEASEQ_RECEIVE_COUNT
        cat > "$file"; echo "attempt $LEASEQ_RECEIVE_COUNT" >&2; exit $(cut -d' ' -f1 "$file")"#;
    work(&broker, "--until-empty", script).exit().await.ok();

    assert_eq!(fs::read(broker.path(&format!("jobs-{id}-1")))?, hostile);
    assert!(!broker.path("pwned").exists());
    let dead = client.contents("jobs.dlq").await.into_iter();
    let failures = dead.map(|mut it| it.message.failures.pop().unwrap());
    let failures = Vec::from_iter(failures.map(|it| format!("{}, {}", it.reason, it.detail)));
    assert_eq!(failures, ["exit 3, attempt 2\n", "exit 65, attempt 1\n"]);
    Ok(())
}

#[tokio::test]
async fn a_timeout_ends_the_whole_tree_before_the_message_is_handed_back() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [ONE_ATTEMPT]).await;
    client.send("jobs", "slow").await?;
    let _worker = work(&broker, "--timeout 2s", STUBBORN);
    let child = pid_in(&broker, "child").await;

    let dead = client.lease("jobs.dlq").await;

    assert!(!is_running(child));
    assert_eq!(dead.message.failures[0].reason, "timeout");
    Ok(())
}

#[tokio::test]
async fn a_command_that_ignores_its_input_floods_and_leaves_children_harms_nothing() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [ONE_ATTEMPT]).await;
    client.send("jobs", vec![0; MIB]).await?;
    let script =
        "sleep 600 & echo $! > child; head -c 64000000 /dev/zero >&2; echo end >&2; exit 1";
    let mut command = broker.command("work jobs -- sh -c");
    let mut worker = Process::spawn_quiet(command.arg(script));

    let detail = client.lease("jobs.dlq").await.message.failures.remove(0).detail;

    assert!(detail.ends_with("\0end\n") && detail.len() < 8 << 10);
    assert!(!is_running(pid_in(&broker, "child").await));
    assert!(worker.is_running() && worker.peak_bytes() < 48 * MIB, "{}", worker.peak_bytes());
    Ok(())
}

#[tokio::test]
async fn a_command_that_cannot_start_stops_the_worker_and_uses_no_attempt() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [ONE_ATTEMPT]).await;
    client.fill("jobs", ["one", "two"]).await;

    broker.cli("work jobs --concurrency 2 -- ./missing").await.failed("cannot start ./missing");

    let counts = client.lease_ready("jobs").await.into_iter().map(|it| it.message.receive_count);
    assert!(counts.eq([1, 1]));
    Ok(())
}

#[tokio::test]
async fn five_graceful_restarts_in_mid_job_use_no_attempt() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxReceiveCount(Some(2))]).await;
    client.send("jobs", "long").await?;

    for restart in 0..5 {
        let script = format!("echo $$ > pid{restart}; exec sleep 600");
        let mut worker = work(&broker, "--grace 50ms", &script);
        let command = pid_in(&broker, &format!("pid{restart}")).await;
        worker.signal(Signal::TERM);
        worker.exit().await.ok();
        assert!(!is_running(command));
    }

    assert_eq!(client.lease("jobs").await.message.receive_count, 1);
    Ok(())
}

#[tokio::test]
async fn an_idle_worker_waits_out_neither_its_poll_nor_its_grace_period() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "first").await?;
    let mut worker = work(&broker, "--grace 1h", "true");
    until("the ack", async || client.stats("jobs").await.ledger.acked == 1).await;
    worker.signal(Signal::TERM);
    // A poll lasts twenty seconds.
    tokio::time::timeout(15 * SECOND, worker.exit()).await?.ok();

    client.send("jobs", "second").await?;
    let mut worker = work(&broker, "--grace 1h", "true");
    until("the ack", async || client.stats("jobs").await.ledger.acked == 2).await;
    sleep(SECOND / 4).await;
    broker.kill().await;
    worker.signal(Signal::TERM);
    // The broker may have died with the last ack's reply, which the worker would wait for.
    sleep(SECOND / 4).await;
    worker.signal(Signal::TERM);
    worker.exit().await.ok();
    Ok(())
}

#[tokio::test]
async fn a_job_of_many_lease_periods_is_not_repeated_until_its_worker_is_killed() -> Result {
    const LEASE: Duration = Duration::from_millis(600);
    let (broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(LEASE)]).await;
    client.send("jobs", "endless").await?;
    let mut worker = work(&broker, "", STUBBORN);
    let child = pid_in(&broker, "child").await;

    let rival = client.receive("jobs", leaseq_client::ReceiveOptions::new().wait(10 * LEASE));
    assert_eq!(rival.await?, []);
    worker.signal(Signal::KILL);

    assert_eq!(client.lease("jobs").await.message.receive_count, 2);
    until("the tree to end", async || !is_running(child)).await;
    Ok(())
}
