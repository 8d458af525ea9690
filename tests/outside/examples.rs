//! The client crate's examples, built by cargo and run against a broker.

use std::{ffi::OsString, fs, path::Path, process::Command};

use leaseq_client::Setting;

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

/// The export example and its broker. Its leases are short, so a dead worker's job soon moves on.
struct Exports {
    broker: Broker,
    program: OsString,
}

impl Exports {
    async fn start() -> Self {
        let settings = [Setting::Retention(Some(HOUR)), Setting::VisibilityTimeout(2 * SECOND)];
        let (broker, _) = Broker::with_queue("exports", settings).await;
        Self { program: example(&broker, "exports").get_program().into(), broker }
    }

    fn spawn(&self, arguments: &str) -> Process {
        let mut command = Command::new(&self.program);
        command.env("LEASEQ_URL", self.broker.url()).current_dir(self.broker.path(""));
        Process::spawn(command.args(arguments.split(' ')))
    }

    async fn says(&self, arguments: &str) -> String {
        self.spawn(arguments).exit().await.ok().trim().into()
    }

    async fn until_under_way(&self, id: &str) {
        let status = async || self.says(&format!("status acme {id}")).await;
        until("progress", async || status().await.starts_with("leased, page ")).await;
    }
}

#[tokio::test]
async fn an_export_gives_its_result_through_the_crash_of_a_worker_and_of_the_broker() {
    let mut exports = Exports::start().await;
    let id = exports.says("request acme 40").await;
    assert_eq!(exports.says(&format!("status acme {id}")).await, "ready");
    let first = exports.spawn("work out");
    exports.until_under_way(&id).await;

    drop(first);
    let mut second = exports.spawn("work out");
    assert!(second.says(&format!("export {id} goes on after page")).await);
    exports.broker.crash().await;

    let path = exports.says(&format!("result acme {id}")).await;
    let rows = String::from_iter((1..=40).map(|page| format!("acme,{page}\n")));
    assert_eq!(exports.broker.read(&path), rows);
    exports.broker.crash().await;
    assert_eq!(exports.says(&format!("result acme {id}")).await, path);
    assert_eq!(exports.says(&format!("status acme {id}")).await, "acked, page 40 of 40");
}

#[tokio::test]
async fn only_its_owner_can_see_or_cancel_an_export() -> Result {
    let exports = Exports::start().await;
    let id = exports.says("request acme 100000").await;
    let _worker = exports.spawn("work out");
    exports.until_under_way(&id).await;

    for verb in ["status", "cancel", "result"] {
        for other in [format!("rival {id}"), "acme ffffffffffffffff".into()] {
            exports.spawn(&format!("{verb} {other}")).exit().await.failed("no such export");
        }
    }
    exports.until_under_way(&id).await;
    exports.says(&format!("cancel acme {id}")).await;

    exports.spawn(&format!("result acme {id}")).exit().await.failed("is cancelled");
    assert_eq!(fs::read_dir(exports.broker.path("out"))?.count(), 0);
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
