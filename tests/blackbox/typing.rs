//! What people type or save is understood, or refused with its cause.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, time::Duration};

use leaseq_client::Setting;
use rustix::process::Signal;

use crate::harness::*;

#[tokio::test]
async fn a_value_with_one_meaning_is_understood_and_one_with_two_is_refused() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let mut update = broker.command("queue update jobs --ttl 1H --rate-limit 0.5/S");
    run(update.args(["--age-target", "10 Minutes", "--dead-letter-queue", "false"])).await.ok();

    let settings = client.queue("jobs").await?.settings;
    assert_eq!((settings.ttl, settings.age_target), (Some(HOUR), Some(600 * SECOND)));
    assert_eq!((settings.rate_limit, settings.dead_letter_queue), (Some("1/2s".parse()?), None));
    broker.cli("plan --workers 1 --job-time 1S --arrivals 0.5/S:1Min").await.ok();
    for command in ["queue update jobs --ttl 10M", "send jobs x --delay 1M", "redrive q --rate 5/M"]
    {
        broker.cli(command).await.misused("M is ambiguous");
    }
    Ok(())
}

#[tokio::test]
async fn a_config_that_the_first_release_accepted_starts_and_warns() -> Result {
    let mut broker = Broker::stopped();
    broker.configure(
        "log = 'verbose'
         queues.off = { dead_letter_queue = false, ttl = '10M', owner = false }
         queues.on = { dead_letter_queue = true }",
    );
    broker.start().await;
    let client = broker.client().await;

    let names = Vec::from_iter(client.queues().await?.into_iter().map(|queue| queue.name));
    assert_eq!(names, ["off", "on", "on.dlq"]);
    let settings = client.queue("off").await?.settings;
    assert_eq!((settings.ttl, settings.owner), (Some(Duration::from_secs(26_300_160)), None));
    let log = broker.stop().await;
    let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("WARN"))).concat();
    for subject in ["verbose", "dead_letter_queue", "10months", "on.dlq"] {
        assert_mentions(&warnings, subject);
    }
    Ok(())
}

#[tokio::test]
async fn a_tilde_is_the_home_folder_unless_data_is_already_in_one_of_that_name() -> Result {
    let mut broker = Broker::stopped();
    broker.data_dir = "~/leaseq".into();
    broker.env.push(("HOME", broker.path("home").into()));
    broker.start().await;
    let client = broker.client().await;
    client.create_queue("jobs", []).await?;
    client.send("jobs", "kept").await?;
    broker.stop().await;
    assert!(!broker.path("~").exists());
    let mut check = broker.command("check --data-dir=~/leaseq");
    assert_mentions(&run(check.envs(broker.env.clone())).await.ok(), "1 message");

    fs::rename(broker.path("home"), broker.path("~"))?;
    broker.start().await;

    assert_eq!(client.bodies("jobs").await, ["kept"]);
    assert_mentions(&broker.stop().await, "in a folder that is really named");
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_not_utf8_is_named_with_its_line_and_a_remedy() {
    const CAUSE: &str = "bad: line 2 is not UTF-8; save the file as UTF-8";
    let mut broker = Broker::stopped();
    broker.file("bad", b"\n# caf\xe9\n");

    run(&mut broker.command("serve --config bad --listen 127.0.0.1:0 --http-listen 127.0.0.1:0"))
        .await
        .failed(CAUSE);
    broker.cli("stats --token-file bad").await.failed(CAUSE);
    broker.cli("stats --ca-cert bad").await.failed(CAUSE);
    let node = format!("node_id = 1\npeers = '1={}'\ncluster_secret_file = 'bad'", broker.port);
    for config in ["tokens_file = 'bad'", &node] {
        broker.configure(config);
        broker.try_start().await.unwrap_err().failed(CAUSE);
    }
}

#[tokio::test]
async fn an_empty_token_file_is_named_and_the_refusal_is_found_in_the_audit_log() {
    let mut broker = Broker::stopped();
    broker.file("tokens", "[tokens.all]\nsecret = 'hunter2-hunter2-all'\nadmin = '*'");
    broker.file("token", "hunter2-hunter2-all");
    broker.file("empty", "\u{feff}\r\n");
    broker.configure("tokens_file = 'tokens'");
    broker.start().await;

    broker.cli("stats --token-file empty").await.failed("--token-file empty is empty");
    broker.cli("queue create jobs --token-file token").await.ok();

    let log = broker.stop().await;
    let audit = Vec::from_iter(log.lines().filter(|line| line.contains("audit")));
    assert!(audit[0].contains("not authenticated") && audit[1].contains("create"), "{log}");
}

#[tokio::test]
async fn sighup_does_not_end_a_broker_that_has_nothing_to_reload() {
    let mut broker = Broker::running().await;

    broker.process().signal(Signal::HUP);

    assert!(broker.process().says("nothing to reload").await);
    broker.cli("stats").await.ok();
}

#[tokio::test]
async fn a_script_whose_first_line_is_wrong_is_named_and_uses_no_attempt() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxReceiveCount(Some(1))]).await;
    client.send("jobs", "work").await?;
    for (text, cause) in [
        ("#!/bin/sh\r\ntrue\r\n", "its lines end with CRLF"),
        ("#!/usr/bin/env sh\r\ntrue\r\n", "its lines end with CRLF"),
        ("#!/bin/sh\rtrue\r", "its lines end with CR alone"),
        ("#!/bin/shh\ntrue\n", "names /bin/shh, which is not there"),
        ("#!/usr/bin/env shh\ntrue\n", "names shh, which is not there"),
    ] {
        // Another process writes it, since a file written here may still be open in a fork.
        run(Command::new("cp").arg(broker.file("text", text)).arg(broker.path("job"))).await.ok();
        fs::set_permissions(broker.path("job"), fs::Permissions::from_mode(0o755))?;

        broker.cli("work jobs --until-empty -- ./job").await.failed(cause);
        if !text.contains("env") {
            assert_mentions(&broker.cli("qjob ./job").await.stderr, cause);
        }
    }
    assert_eq!(client.lease("jobs").await.message.receive_count, 1);
    Ok(())
}
