//! `leaseq backup`, `restore` and `check`.

use std::{fs, fs::File, process::Stdio};

use leaseq_client::{Ack, ErrorCode, MessageState, NewMessage, Setting};

use crate::harness::*;

pub async fn restored(backup: &std::path::Path) -> Broker {
    let mut broker = Broker::stopped();
    run(broker.command("restore --data-dir data").arg(backup)).await.ok();
    broker.start().await;
    broker
}

#[tokio::test]
async fn a_restore_begins_a_new_epoch() -> Result {
    let (original, client) = Broker::with_queue("jobs", [Setting::MaxReceiveCount(Some(1))]).await;
    let keyed = NewMessage::new("waiting").idempotency_key("once");
    client.fill("jobs", ["running".into(), keyed.clone()]).await;
    let running = client.lease("jobs").await;
    original.cli("backup saved").await.ok();
    let after_the_backup = client.send("jobs", "later").await?.id;

    let copy = restored(&original.path("saved")).await;

    let client = copy.client().await;
    assert_eq!(refusal(client.ack("jobs", &running.receipt).await), ErrorCode::InvalidReceipt);
    let again = client.lease("jobs").await.message;
    assert_eq!((again.id, again.receive_count), (running.message.id, 1));
    assert!(client.send("jobs", keyed).await?.duplicate);
    assert!(client.send("jobs", "new").await?.id > after_the_backup);
    assert_eq!(client.bodies("jobs").await, ["running", "waiting", "new"]);
    Ok(())
}

#[tokio::test]
async fn a_backup_has_finished_messages_progress_cancels_and_due_times() -> Result {
    let settings = [Setting::Retention(Some(HOUR)), Setting::VisibilityTimeout(HOUR)];
    let (mut original, client) = Broker::with_queue("jobs", settings).await;
    let mut ids = Vec::new();
    for body in ["acked", "marked", "cancelled", "rescheduled"] {
        ids.push(client.send("jobs", body).await?.id);
    }
    let [acked, marked] = [client.lease("jobs").await, client.lease("jobs").await];
    for job in [&acked, &marked] {
        client.extend_with("jobs", &job.receipt, HOUR, Some("half")).await?;
    }
    client.ack_with("jobs", Ack::new(acked.receipt).result(vec![7; MIB])).await?;
    client.cancel("jobs", ids[1]).await?;
    client.cancel("jobs", ids[2]).await?;
    client.reschedule("jobs", ids[3], HOUR).await?;
    let finished = [client.get("jobs", ids[0]).await?, client.get("jobs", ids[2]).await?];
    assert_eq!(finished[0].result.as_deref(), Some(&[7; MIB][..]));
    original.cli("backup running").await.ok();
    original.stop().await;
    original.cli("compact --data-dir data").await.ok();
    original.cli("backup stopped --from-data-dir data").await.ok();

    for backup in ["running", "stopped"] {
        original.cli(&format!("check --backup {backup}")).await.ok();
        let mut copy = restored(&original.path(backup)).await;
        copy.crash().await;

        let client = copy.client().await;
        for before in &finished {
            assert!(client.get("jobs", before.message.id).await? == *before, "{}", before.state);
        }
        // A restore ends every lease, and that of a cancelled message for good.
        let marked = client.get("jobs", ids[1]).await?;
        assert_eq!(marked.state, MessageState::Cancelled);
        assert_eq!(marked.message.progress.as_deref(), Some("half"));
        assert_eq!(client.get("jobs", ids[3]).await?.state, MessageState::Delayed);
        assert_eq!(client.stats("jobs").await.finished, 3);
    }
    Ok(())
}

#[tokio::test]
async fn a_backup_is_of_one_moment_however_slowly_it_is_read() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let bodies = Vec::from_iter((0..200).map(|n| format!("{n:08}").repeat(8_000)));
    client.fill("jobs", bodies.clone()).await;
    let mut backup = client.backup().await?;
    let mut file = backup.chunk().await?.unwrap().to_vec();

    client.purge("jobs", leaseq_client::Filter::all()).await?;
    // Starting a backup saves a checkpoint, which would delete the bodies if nothing pinned them.
    for _ in 0..2 {
        broker.cli("backup other").await.ok();
    }
    while let Some(chunk) = backup.chunk().await? {
        file.extend(chunk);
    }

    let copy = restored(&broker.file("saved", file)).await;
    assert!(copy.client().await.bodies("jobs").await == bodies);
    broker.stop().await;
    Ok(())
}

#[tokio::test]
async fn a_backup_goes_through_a_pipe_and_a_failed_one_spares_the_last() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "precious").await?;
    let mut backup = broker.command("backup -").stdout(Stdio::piped()).spawn()?;
    let checked =
        run(broker.command("check --backup - --json").stdin(backup.stdout.take().unwrap())).await;
    assert!(backup.wait()?.success());
    assert_eq!(checked.object()["messages"], 1);

    broker.file("saved", "the last good one");
    broker.stop().await;
    broker.cli("backup saved").await.failed("unavailable");
    assert_eq!(broker.read("saved"), "the last good one");
    Ok(())
}

#[tokio::test]
async fn a_restore_refuses_a_bad_file_and_a_folder_with_data() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "precious").await?;
    broker.cli("backup saved").await.ok();
    let good = fs::read(broker.path("saved"))?;
    let mut flipped = good.clone();
    flipped[good.len() - 20] ^= 1;

    for (file, cause) in [
        (&flipped[..], "checksum"),
        (&good[..good.len() - 1], "cut short"),
        (b"id,body\n", "not a leaseq"),
    ] {
        let file = File::open(broker.file("bad", file))?;
        run(broker.command("restore - --data-dir new").stdin(file)).await.failed(cause);
        assert!(!broker.path("new").exists());
    }
    broker.cli("restore saved --data-dir data").await.failed("in use");
    broker.stop().await;
    broker.cli("restore saved --data-dir data").await.failed("already");

    broker.start().await;
    assert_eq!(client.bodies("jobs").await, ["precious"]);
    Ok(())
}

#[tokio::test]
async fn a_check_counts_the_messages_and_changes_no_byte() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["one", "two"]).await;
    broker.cli("check --data-dir data").await.failed("in use");
    broker.kill().await;
    let files =
        || ["journal", "store/db"].map(|file| fs::read(broker.data_dir.join(file)).unwrap());
    let before = files();

    assert_eq!(broker.cli("check --data-dir data --json").await.object()["messages"], 2);

    assert!(files() == before);
    broker.cli("check --data-dir missing").await.failed("missing");
    Ok(())
}
