//! `serve --temporary`, and advancing its clock.

use std::{
    fs, io,
    process::Command,
    time::{Duration, SystemTime},
};

use leaseq_client::{Ack, Client, ErrorCode, Filter, MessageState, NewMessage, OnExpiry, Setting};
use leaseq_proto::wire::{self, Call, Reply, message_key::Key};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const DAY: Duration = HOUR.saturating_mul(24);

/// Starts a temporary broker, and gives the line that it prints.
async fn start(serve: &mut Command) -> (Process, String) {
    let mut process = Process::spawn(serve);
    let printed = eventually("its line", async || {
        assert!(process.is_running(), "{}", process.stderr());
        Some(process.stdout()).filter(|printed| printed.ends_with('\n'))
    });
    let line = printed.await;
    (process, line)
}

/// A temporary broker on the ports of a [`Broker`], with the queue `jobs`.
pub async fn with_jobs(settings: impl IntoIterator<Item = Setting>) -> (Process, Broker, Client) {
    let home = Broker::stopped();
    let ports = format!("--listen {} --http-listen {}", home.port, home.http_port);
    let (process, _) = start(&mut home.command(&format!("serve --temporary {ports}"))).await;
    let client = home.client().await;
    client.create_queue("jobs", settings).await.unwrap();
    (process, home, client)
}

#[tokio::test]
async fn several_run_side_by_side_and_print_their_ports_once_ready() -> Result {
    let (_first, line) = start(&mut leaseq("serve --temporary --json")).await;
    let (_second, text) = start(&mut leaseq("serve --temporary")).await;
    let line: Value = line.parse()?;
    let first = (line["url"].as_str().unwrap(), line["http"].as_str().unwrap());

    for (url, http) in [first, text.trim_end().split_once(' ').unwrap()] {
        assert!(url.starts_with("leaseq://127.0.0.1:") && http.starts_with("http://127.0.0.1:"));
        assert_eq!(ureq::get(format!("{http}/readyz")).call()?.status(), 200);
        let client = Client::connect(url).await?;
        client.create_queue("jobs", []).await?;
        client.fill("jobs", [url]).await;
        assert_eq!(client.bodies("jobs").await, [url]);
    }
    Ok(())
}

#[tokio::test]
async fn it_writes_no_file_and_ignores_the_variables_of_a_real_broker() -> Result {
    let home = tempfile::tempdir()?;
    let mut serve = leaseq("serve --temporary");
    serve.current_dir(&home).env("HOME", home.path()).env("TMPDIR", home.path()).envs([
        ("LEASEQ_DATA_DIR", "data"),
        ("LEASEQ_CONFIG", "missing.toml"),
        ("LEASEQ_LISTEN", "not an address"),
        ("LEASEQ_NODE_ID", "not a number"),
        ("LEASEQ_TOKENS_FILE", "missing.toml"),
        ("LEASEQ_DATADIR", "misspelt"),
        ("LEASEQ_LOG_FORMAT", "json"),
    ]);
    let (mut process, line) = start(&mut serve).await;
    let client = Client::connect(line.split_once(' ').unwrap().0).await?;
    client.create_queue("jobs", []).await?;
    client.fill("jobs", vec![vec![7; MIB]; 30]).await;

    assert_mentions(&process.stderr(), r#""message":"ready""#);
    process.signal(Signal::KILL);
    assert_eq!(process.exit().await.stdout, line);
    assert_eq!(fs::read_dir(&home)?.count(), 0);
    Ok(())
}

#[tokio::test]
async fn it_refuses_to_keep_data_to_join_a_cluster_and_to_leave_loopback() {
    let home = Broker::stopped();
    home.configure("data_dir = 'data'");
    for (options, cause) in [
        ("--data-dir data", "takes no data_dir"),
        ("--config leaseq.toml", "takes no data_dir"),
        (&format!("--node-id 1 --peers 1={}", home.port), "takes no node_id"),
        ("--listen 0.0.0.0:0 --allow-anonymous", "only on loopback"),
        ("--http-listen 0.0.0.0:0 --allow-anonymous", "only on loopback"),
    ] {
        let exit = home.cli(&format!("serve --temporary {options}")).await;
        assert_eq!(exit.failed(cause).stdout, "");
    }
    assert!(!home.data_dir.exists());
    run(home.serve().arg("--until-stdin-closes")).await.misused("--temporary");
}

#[tokio::test]
async fn the_queues_of_a_config_file_are_there_when_it_prints() -> Result {
    let home = Broker::stopped();
    home.configure("[queues.jobs]\nordered = true");
    let (_process, line) = start(&mut home.command("serve --temporary --config leaseq.toml")).await;

    let client = Client::connect(line.split_once(' ').unwrap().0).await?;
    assert!(client.queue("jobs").await?.settings.ordered);
    Ok(())
}

#[tokio::test]
async fn it_ends_with_its_standard_input_only_if_told_to() -> Result {
    // The standard input of this one is at its end from the start.
    let (mut staying, _) = start(&mut leaseq("serve --temporary")).await;
    let (reader, writer) = io::pipe()?;
    let (ending, _) = start(leaseq("serve --temporary --until-stdin-closes").stdin(reader)).await;

    drop(writer);

    ending.exit().await.ok();
    assert!(staying.is_running());
    Ok(())
}

#[tokio::test]
async fn it_refuses_sends_when_its_memory_is_full_and_takes_them_again_after_a_purge() -> Result {
    let (process, _home, client) = with_jobs([Setting::MaxBytes(None)]).await;
    let (body, mut stored) = (vec![7; MIB], 0);
    let error = loop {
        match client.send("jobs", body.clone()).await {
            Ok(_) => stored += 1,
            Err(error) => break error,
        }
        assert!(stored <= 256, "it has taken {stored} MiB");
    };

    assert_eq!(error.code(), ErrorCode::StorageFull);
    assert_mentions(error.message(), "--temporary");
    assert!(stored >= 190 && process.peak_bytes() < 512 * MIB, "{stored} MiB");
    assert_eq!(client.lease("jobs").await.message.body, body);
    client.purge("jobs", Filter::all()).await?;
    until("room", async || client.send("jobs", "more").await.is_ok()).await;
    Ok(())
}

#[tokio::test]
async fn a_broker_that_keeps_its_data_does_not_advance_its_clock() {
    let broker = Broker::running().await;
    broker.cli("advance-clock 1h").await.failed("unsupported").failed("--temporary");
}

#[tokio::test]
async fn an_advance_ends_what_is_due_and_nothing_else() -> Result {
    let (_process, home, client) = with_jobs([]).await;
    // More than one commit's worth.
    client.fill("jobs", (0..10_000).map(|_| NewMessage::new("soon").delay(HOUR))).await;
    client.fill("jobs", [NewMessage::new("late").delay(3 * HOUR)]).await;

    assert_eq!(home.cli("advance-clock 30m").await.ok(), "advanced the clock by 30m\n");
    assert_eq!(client.stats("jobs").await.ready, 0);
    let advanced = home.cli("advance-clock 31m --json").await.object();
    assert_eq!(advanced, json!({ "advanced_ms": 31 * 60_000 }));
    let stats = client.stats("jobs").await;
    assert_eq!((stats.ready, stats.delayed), (10_000, 1));
    Ok(())
}

#[tokio::test]
async fn one_event_leads_to_the_next_within_an_advance() -> Result {
    let settings = [Setting::VisibilityTimeout(HOUR), Setting::MaxReceiveCount(Some(1))];
    let (_process, _home, client) = with_jobs(settings).await;
    let expiry = [Setting::Ttl(Some(DAY)), Setting::OnExpiry(OnExpiry::Drop)];
    client.update_queue("jobs.dlq", expiry).await?;
    client.fill("jobs", ["abandoned"]).await;
    client.lease("jobs").await;

    // The lease runs out, and a day after that the dead letter's ttl ends.
    client.advance_clock(365 * DAY).await?;

    let ledger = client.stats("jobs.dlq").await.ledger;
    assert_eq!((ledger.moved_in, ledger.expired), (1, 1));
    Ok(())
}

#[tokio::test]
async fn the_times_that_it_shows_move_with_its_clock() -> Result {
    let (_process, _home, client) = with_jobs([Setting::VisibilityTimeout(HOUR)]).await;
    client.fill("jobs", ["before"]).await;
    client.lease("jobs").await;

    client.advance_clock(DAY).await?;
    client.fill("jobs", ["after"]).await;

    let [before, after] = client.contents("jobs").await.try_into().unwrap();
    let hours = |time: SystemTime| {
        time.duration_since(before.message.sent_at).unwrap().div_duration_f64(HOUR).round()
    };
    assert_eq!([before.message.failures[0].at, after.message.sent_at].map(hours), [1.0, 24.0]);
    Ok(())
}

#[tokio::test]
async fn a_waiting_receive_outlasts_an_advance_and_is_served_at_its_end() -> Result {
    let (_process, home, client) = with_jobs([Setting::VisibilityTimeout(HOUR)]).await;
    client.fill("jobs", [NewMessage::new("tomorrow").delay(DAY)]).await;
    let mut worker = Wire::greeted(&home).await;
    worker.poll(2, "jobs").await;

    client.advance_clock(12 * HOUR).await?;
    client.advance_clock(7 * DAY).await?;

    assert_eq!(client.stats("jobs").await.leased, 1);
    assert_eq!(worker.received(2).await[0].body, "tomorrow");
    Ok(())
}

#[tokio::test]
async fn due_times_and_retention_go_by_the_advanced_clock() -> Result {
    let (_process, _home, client) = with_jobs([Setting::Retention(Some(DAY))]).await;
    let id = client.send("jobs", NewMessage::new("later").delay(DAY)).await?.id;
    client.reschedule("jobs", id, SystemTime::now() + 2 * DAY).await?;

    client.advance_clock(47 * HOUR).await?;
    assert_eq!(client.get("jobs", id).await?.state, MessageState::Delayed);
    client.advance_clock(HOUR).await?;
    let [job] = client.lease_ready("jobs").await.try_into().unwrap();
    client.ack("jobs", &job.receipt).await?;

    client.advance_clock(23 * HOUR).await?;
    assert_eq!(client.get("jobs", id).await?.state, MessageState::Acked);
    client.advance_clock(HOUR).await?;
    assert_eq!(refusal(client.get("jobs", id).await), ErrorCode::MessageNotFound);
    Ok(())
}

#[tokio::test]
async fn a_wait_sees_an_ending_that_the_same_advance_forgets() -> Result {
    let expiry = [Setting::Ttl(Some(DAY)), Setting::OnExpiry(OnExpiry::Drop)];
    let (_process, home, client) = with_jobs(expiry).await;
    client.update_queue("jobs", [Setting::Retention(Some(HOUR))]).await?;
    let key = Some(Key::Id(client.send("jobs", "never taken").await?.id.into()));
    let mut waiter = Wire::greeted(&home).await;
    for (id, wait_ms) in [(2, 300_000), (3, 0)] {
        let key = Some(wire::MessageKey { key: key.clone() });
        waiter
            .send(id, Call::GetMessage(wire::GetMessage { queue: "jobs".into(), key, wait_ms }))
            .await;
    }
    // Calls are taken in order, so this reply proves that the other is waiting.
    waiter.reply(3).await;

    client.advance_clock(7 * DAY).await?;

    let Reply::Message(message) = waiter.reply(2).await else { panic!("it was not found") };
    assert_eq!(message.state(), wire::MessageState::Expired);
    // Its body may be forgotten before it is read, and the reply then says so.
    assert_eq!(message.body == "never taken", !message.details.unwrap().partial);
    assert_eq!(client.stats("jobs").await.finished, 0);
    Ok(())
}

#[tokio::test]
async fn finished_messages_never_fill_its_memory() -> Result {
    let (process, _home, client) = with_jobs([Setting::Retention(Some(DAY))]).await;
    for _ in 0..300 {
        client.send("jobs", vec![7; MIB]).await?;
        let ack = Ack::new(client.lease("jobs").await.receipt).result(vec![8; MIB]);
        assert_eq!(client.ack_with("jobs", ack).await?.result_error, None);
    }
    assert!(process.peak_bytes() < 512 * MIB);
    Ok(())
}

#[tokio::test]
async fn its_clock_goes_a_hundred_years_and_no_further() -> Result {
    let (_process, home, client) = with_jobs([]).await;
    client.advance_clock(36_499 * DAY).await?;

    home.cli("advance-clock 2d").await.failed("invalid_argument").failed("to 1d");
    assert_eq!(refusal(client.advance_clock(Duration::MAX).await), ErrorCode::InvalidArgument);

    client.fill("jobs", ["still works"]).await;
    assert_mentions(&home.cli("receive jobs").await.ok(), "still works");
    Ok(())
}
