//! The client crate's examples, built by cargo and run against a broker.

use std::{fs, path::Path, process::Command};

use crate::harness::*;

fn example(broker: &Broker, name: &str) -> Command {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--workspace", "--example", name]);
    assert!(
        build.args((!cfg!(debug_assertions)).then_some("--release")).status().unwrap().success()
    );
    let built = Path::new(env!("CARGO_BIN_EXE_leaseq")).with_file_name("examples").join(name);
    let mut example = Command::new(built);
    example.env("LEASEQ_URL", broker.url());
    example
}

#[tokio::test]
async fn an_export_that_runs_twice_makes_one_file_and_one_notice() -> Result {
    let broker = Broker::running().await;
    let (client, folder) = (broker.client().await, broker.path("exports"));
    let id = run(example(&broker, "exports").arg("request").arg(&folder).arg("acme")).await.ok();
    let id = id.trim();
    let body = client.bodies("exports").await.remove(0);
    client.fill("exports", [&body, "not json"]).await;

    let said = run(example(&broker, "exports").arg("work").arg(&folder)).await.ok();

    assert_eq!(said, format!("told acme that export {id} is ready\n"));
    let mut files = Vec::from_iter(fs::read_dir(folder)?.map(|file| file.unwrap().file_name()));
    files.sort();
    assert_eq!(files, [&*format!("{id}.csv"), &format!("{id}.done")]);
    assert_eq!(client.contents("exports.dlq").await[0].message.failures[0].reason, "invalid_json");
    Ok(())
}

#[tokio::test]
async fn the_pipeline_ships_every_item_once() {
    let broker = Broker::running().await;

    let said = run(example(&broker, "pipeline").args(["tea, milk", " ", "bread"])).await.ok();

    let mut lines = Vec::from_iter(said.lines());
    lines.sort();
    assert_eq!(lines, ["shipped bread", "shipped milk", "shipped tea"]);
    assert_eq!(broker.client().await.bodies("orders.dlq").await, [" "]);
}
