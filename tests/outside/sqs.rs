//! Real SQS clients, and other projects' tests of SQS, against a broker on loopback.
//!
//! `.ci/run` installs the clients, and unpacks moto's and kombu's sources in `LEASEQ_SQS_SUITES`.
//! Older versions, which speak the Query protocol, go in `LEASEQ_SQS_QUERY_CLIENTS`.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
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

fn pytest_with_query_clients(broker: &Broker) -> Command {
    let clients = env::var_os("LEASEQ_SQS_QUERY_CLIENTS").expect("LEASEQ_SQS_QUERY_CLIENTS is set");
    let mut command = pytest(broker);
    command.env("PYTHONPATH", clients).env("SQS_PROTOCOL", "query");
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
async fn boto3_by_the_query_protocol() {
    let broker = with_tokens().await;
    passes(pytest_with_query_clients(&broker).arg("test_boto3.py"));
}

#[tokio::test]
async fn celery_by_the_query_protocol() {
    let broker = with_tokens().await;
    passes(pytest_with_query_clients(&broker).arg("test_celery.py"));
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

/// How many times faster than real time the broker's clocks run in the tests of keep-alive.
const SPEED: u32 = 40;

async fn connection_to_a_fast_broker() -> Result<(Broker, TcpStream)> {
    let mut broker = Broker::stopped();
    broker.fake_clock();
    broker.env.retain(|(name, _)| *name == "LD_PRELOAD");
    broker.env.push(("FAKETIME", format!("+0 x{SPEED}").into()));
    broker.start().await;
    let socket = TcpStream::connect(broker.http_port.address()).await?;
    Ok((broker, socket))
}

/// The whole response, with its head.
async fn list_queues(socket: &mut TcpStream) -> Result<String> {
    let request = "POST / HTTP/1.1\r\nx-amz-target: AmazonSQS.ListQueues\r\n\
                   content-length: 2\r\n\r\n{}";
    socket.write_all(request.as_bytes()).await?;
    let mut response = Vec::new();
    while !response.ends_with(b"{}") {
        anyhow::ensure!(socket.read_buf(&mut response).await? > 0, "closed without an answer");
    }
    Ok(String::from_utf8(response)?)
}

#[tokio::test]
async fn an_idle_connection_outlasts_the_minute_of_a_load_balancer_and_then_ends() -> Result {
    let (_broker, mut socket) = connection_to_a_fast_broker().await?;
    let asked_at = Instant::now();
    list_queues(&mut socket).await?;

    assert_eq!(patiently("the connection to end", socket.read(&mut [0])).await?, 0);

    let idle = asked_at.elapsed() * SPEED;
    assert!(idle > 65 * SECOND, "it was closed after {idle:?}");
    Ok(())
}

#[tokio::test]
async fn an_old_connection_ends_with_a_response_that_says_so() -> Result {
    let (_broker, mut socket) = connection_to_a_fast_broker().await?;
    let used_until_told = async {
        while !list_queues(&mut socket).await?.contains("connection: close") {
            sleep(5 * SECOND / SPEED).await;
        }
        Ok(())
    };
    patiently("the last response", used_until_told).await
}
