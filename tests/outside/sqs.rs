//! Real SQS clients, and other projects' tests of SQS, against a broker on loopback.
//!
//! `.ci/run` installs the clients, and unpacks moto's and kombu's sources in `LEASEQ_SQS_SUITES`.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::harness::*;

const TOKENS: &str = "
[tokens.root]
secret = 'hunter2-hunter2-root'
admin = '*'
[tokens.shop]
secret = 'hunter2-hunter2-shop'
send = 'shop-*'";

fn ours() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/sqs")
}

async fn with_tokens() -> Broker {
    let mut broker = Broker::stopped();
    broker.file("tokens.toml", TOKENS);
    broker.configure("tokens_file = 'tokens.toml'");
    broker.start().await;
    broker
}

/// A program that knows of no AWS but this broker.
fn client(broker: &Broker, program: &str) -> Command {
    let endpoint = format!("http://{}", broker.http_port);
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).current_dir(ours());
    command.envs(env::vars().filter(|(name, _)| name == "PATH" || name == "NODE_PATH")).envs([
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ACCESS_KEY_ID", "root"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2-hunter2-root"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("LEASEQ", env!("CARGO_BIN_EXE_leaseq")),
        ("LEASEQ_URL", &broker.url()),
        ("LEASEQ_TOKEN", "hunter2-hunter2-root"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("TEST_SERVER_MODE_ENDPOINT", &endpoint),
    ]);
    command.env("HOME", broker.path(""));
    command
}

fn pytest(broker: &Broker) -> Command {
    let mut command = client(broker, "python3");
    command.args(["-m", "pytest", "-q", "--tb=short", "--color=no", "-p", "no:cacheprovider"]);
    command
}

fn outside_suite(broker: &Broker, name: &str) -> Command {
    let suites = PathBuf::from(env::var_os("LEASEQ_SQS_SUITES").expect("LEASEQ_SQS_SUITES is set"));
    let mut command = pytest(broker);
    command.args(["--noconftest", "-p", "outside_suites", "--disable-warnings"]);
    command.current_dir(suites.join(name)).env("PYTHONPATH", ours());
    command
}

/// These suites have time limits of their own.
#[track_caller]
fn passes(command: &mut Command) {
    let output = command.output().unwrap();
    let [said, complained] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{said}{complained}");
    report(said.lines().last().unwrap_or_default());
}

#[tokio::test]
async fn boto3() {
    let broker = with_tokens().await;
    passes(pytest(&broker).arg("test_boto3.py"));
}

#[tokio::test]
async fn celery() {
    let broker = with_tokens().await;
    passes(pytest(&broker).arg("test_celery.py"));
}

#[tokio::test]
async fn javascript() {
    let broker = with_tokens().await;
    passes(client(&broker, "node").args(["--test", "--test-reporter=dot", "sdk.test.cjs"]));
}

#[tokio::test]
async fn the_tests_of_moto() {
    let broker = Broker::running().await;
    let mut suite = outside_suite(&broker, "moto");
    suite.envs([("TEST_SERVER_MODE", "true"), ("MOTO_CALL_RESET_API", "false")]);
    passes(
        suite.args(["", "_message_attributes"].map(|it| format!("tests/test_sqs/test_sqs{it}.py"))),
    );
}

#[tokio::test]
async fn the_tests_of_kombu() {
    let broker = Broker::running().await;
    let port = broker.http_port.address().port().to_string();
    let mut suite = outside_suite(&broker, "kombu");
    suite.envs([("SQS_HOST", "127.0.0.1"), ("SQS_PORT", &port)]);
    passes(suite.arg("t/integration/test_sqs.py"));
}
