//! `leaseq serve` as an operator sees it: starting, refusing to start, logging and stopping.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
};

use leaseq_client::{Client, Nack, NewMessage};
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

/// The checksum of every file under a folder.
fn fingerprint(folder: &Path) -> BTreeMap<PathBuf, u32> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(fingerprint(&path));
        } else {
            files.insert(path.clone(), crc32fast::hash(&fs::read(path).unwrap()));
        }
    }
    files
}

#[tokio::test]
async fn a_broker_on_port_0_logs_the_ports_that_it_got() -> Result {
    let home = tempfile::tempdir()?;
    let mut serve =
        leaseq("serve --listen 127.0.0.1:0 --http-listen 127.0.0.1:0 --log-format json");
    let mut broker = Process::spawn(serve.current_dir(&home));
    assert!(broker.says(r#""message":"ready""#).await);

    let log = broker.stderr();
    let line = log.lines().find(|line| line.contains(r#""message":"listening""#)).unwrap();
    let listening: Value = serde_json::from_str(line)?;

    Client::connect(&format!("leaseq://{}", listening["listen"].as_str().unwrap())).await?;
    assert!(!listening["http_listen"].as_str().unwrap().ends_with(":0"), "{line}");
    assert!(home.path().join("leaseq-data/format").exists());
    Ok(())
}

#[tokio::test]
async fn a_port_in_use_is_named() -> Result {
    let broker = Broker::stopped();
    for port in [&broker.port, &broker.http_port] {
        let _squatter = TcpListener::bind(port.address())?;
        run(&mut broker.serve()).await.failed("in use").failed(&port.to_string());
    }
    Ok(())
}

#[tokio::test]
async fn a_second_broker_on_the_same_folder_is_refused_and_the_first_carries_on() -> Result {
    let (mut first, client) = Broker::with_queue("jobs", []).await;
    let mut second = Broker::stopped();
    second.data_dir = first.data_dir.clone();

    run(&mut second.serve()).await.failed("in use by another leaseq process");

    client.send("jobs", "work").await?;
    first.crash().await;
    assert_eq!(client.bodies("jobs").await, ["work"]);
    Ok(())
}

#[tokio::test]
async fn a_folder_of_a_newer_format_is_refused_untouched() -> Result {
    let (mut broker, _) = Broker::with_queue("jobs", []).await;
    broker.kill().await;
    fs::write(broker.data_dir.join("format"), "leaseq data format 999\n")?;
    let before = fingerprint(&broker.data_dir);

    run(&mut broker.serve()).await.failed("format 999").failed("newer leaseq");

    assert_eq!(fingerprint(&broker.data_dir), before);
    Ok(())
}

#[tokio::test]
async fn a_folder_that_has_lost_its_store_is_not_served_as_empty() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "precious").await?;
    broker.stop().await;
    fs::remove_dir_all(broker.data_dir.join("store"))?;

    broker.try_start().await.unwrap_err().failed("damaged");
    Ok(())
}

#[tokio::test]
async fn sigterm_and_sigint_end_polls_empty_and_exit_with_0() {
    let (mut broker, _) = Broker::with_queue("jobs", []).await;
    for signal in [Signal::TERM, Signal::INT] {
        let mut worker = Wire::greeted(&broker).await;
        worker.poll(2, "jobs").await;

        broker.process().signal(signal);

        assert_eq!(worker.received(2).await, []);
        assert_eq!(broker.exit().await.ok(), "", "logs go to standard error");
        broker.start().await;
    }
}

#[tokio::test]
async fn the_fullest_log_is_json_and_holds_no_body_or_receipt() -> Result {
    let mut broker = Broker::stopped();
    broker.configure(r#"log = "trace""#);
    broker.start().await;
    let client = broker.client().await;
    client.create_queue("jobs", []).await?;
    let message = NewMessage::new("secret body").header("token", "secret header");
    client.send("jobs", message.clone()).await?;
    client.send("no-such-queue", message).await.unwrap_err();
    let receipt = client.lease("jobs").await.receipt;
    client.nack("jobs", &receipt, Nack::new("bad").permanent()).await?;
    client.ack("jobs", &receipt).await.unwrap_err();

    let log = broker.stop().await;

    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line)?["level"].is_string(), "{line}");
    }
    // A stray `{:?}` would show bytes as a list of numbers.
    let as_numbers = format!("{:?}", b"secret").replace(['[', ']'], "");
    for secret in ["secret", &as_numbers, &receipt.to_string()] {
        assert_eq!(log.lines().find(|line| line.contains(secret)), None);
    }
    Ok(())
}
