//! Runs the cases beside this file: against the Rust client, or through the program that
//! `LEASEQ_DRIVER` names. `README.md` explains the cases and the drivers.

mod broker;
mod driver;
mod frames;
mod pattern;
mod rust_driver;
mod script;

use std::{env, fs, path::Path, thread, time::Duration};

use anyhow::{Context, Result, bail};
use broker::Broker;
use driver::Driver;
use pattern::Bindings;
use script::{Case, Step};
use serde_json::{Value, json};
use tokio::{runtime, time::timeout};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Only a failing step waits this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// A client's timeout, unless its case sets one. It never runs out.
const LONG_TIMEOUT_MS: u64 = 3_600_000;

#[test]
fn the_client_conforms() {
    let files = fs::read_dir(Path::new(REPOSITORY).join("tests/conformance/cases")).unwrap();
    let outcomes = thread::scope(|scope| {
        let runs =
            Vec::from_iter(files.map(|file| scope.spawn(|| run_file(&file.unwrap().path()))));
        Vec::from_iter(runs.into_iter().flat_map(|run| run.join().unwrap()))
    });
    let failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    let failures = Vec::from_iter(failures.map(|error| format!("{error:#}")));
    assert!(!outcomes.is_empty(), "no case was run");
    let (failed, all) = (failures.len(), outcomes.len());
    assert!(failures.is_empty(), "{failed} of {all} cases failed:\n\n{}", failures.join("\n\n"));
}

fn run_file(path: &Path) -> Vec<Result<()>> {
    let wanted = env::var("LEASEQ_CASE").unwrap_or_default();
    let cases = script::parse(&fs::read_to_string(path).unwrap());
    let run = |case: &Case| {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(run_case(case))
            .with_context(|| format!("{}: {}", path.display(), case.name))
    };
    cases.iter().filter(|case| case.name.contains(&wanted)).map(run).collect()
}

async fn run_case(case: &Case) -> Result<()> {
    let (broker, driver) = (Broker::new().await?, Driver::start()?);
    let mut conversation = Conversation { broker, driver, bindings: Bindings::default() };
    for step in &case.steps {
        let taken = timeout(PATIENCE, conversation.take(step)).await;
        taken
            .context("nothing happened")
            .flatten()
            .with_context(|| format!("line {}", step.line))?;
    }
    Ok(())
}

struct Conversation {
    broker: Broker,
    driver: Driver,
    bindings: Bindings,
}

impl Conversation {
    async fn take(&mut self, step: &Step) -> Result<()> {
        let (words, value) = step.read(&self.broker.addresses())?;
        let Self { broker, driver, bindings } = self;
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["start", name, call] => self.start(name, call, value).await?,
            ["finish", name] => self.finish(name, &value).await?,
            ["abandon", name] => _ = driver.tell(json!({ "abandon": name })).await?,
            ["close"] => _ = driver.tell(json!({ "close": true })).await?,
            ["connect"] => self.connect(value).await?,
            ["accept"] => bindings.check(&value, &broker.accept("a").await?)?,
            ["accept", node] => bindings.check(&value, &broker.accept(node).await?)?,
            ["welcome"] => broker.welcome(&value).await?,
            ["read", label, kind] => bindings.check(&value, &broker.read(label, kind).await?)?,
            ["reply", label, kind] => broker.reply(label, kind, &value, &[]).await?,
            ["reply-with-unknown-field", label, kind] => {
                broker.reply(label, kind, &value, frames::UNKNOWN_FIELD).await?;
            }
            ["confirm", messages] => broker.confirm(messages.parse()?).await?,
            ["write"] => {
                broker.write(value.as_str().context("write takes a text")?.as_bytes()).await?
            }
            ["readable"] => broker.readable().await?,
            ["hang-up"] => broker.hang_up(),
            ["hung-up"] => broker.hung_up().await?,
            _ => bail!("there is no step {words:?}"),
        }
        Ok(())
    }

    async fn start(&mut self, name: &str, call: &str, mut with: Value) -> Result<()> {
        if call == "connect" && with["timeout_ms"].is_null() {
            with["timeout_ms"] = LONG_TIMEOUT_MS.into();
        }
        self.driver.tell(json!({ "start": name, "call": call, "with": with })).await.map(drop)
    }

    async fn finish(&mut self, name: &str, pattern: &Value) -> Result<()> {
        let outcome = self.driver.tell(json!({ "finish": name })).await?;
        if pattern["error"].is_null() && !outcome["error"].is_null() {
            bail!("the call failed: {outcome}");
        }
        self.bindings.check(pattern, &outcome)
    }

    async fn connect(&mut self, options: Value) -> Result<()> {
        let url = format!("leaseq://{}", self.broker.addresses()["a"]);
        let with = json!({ "url": url, "timeout_ms": options["timeout_ms"] });
        self.start("connect", "connect", with).await?;
        self.broker.accept("a").await?;
        self.broker.welcome(&options["welcome"]).await?;
        self.finish("connect", &json!({})).await
    }
}
