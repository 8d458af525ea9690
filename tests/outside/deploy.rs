//! The files of `deploy/`: each passes its own tool, and its command lines run against the binary.
//!
//! No container is run. Each broker gets a network namespace, so that its addresses are the real
//! ones, and only its paths are moved into a temporary folder.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Deserializer, Value};
use tempfile::TempDir;

use crate::harness::*;

const BINARY: &str = env!("CARGO_BIN_EXE_leaseq");
const SECRET: &str = "a-secret-for-the-test";

pub fn deploy(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(file)
}

pub fn text_of(file: &str) -> String {
    fs::read_to_string(deploy(file)).unwrap()
}

fn words(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

struct Machine {
    root: TempDir,
    env: Vec<(String, String)>,
}

impl Machine {
    fn bare() -> Self {
        Self { root: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    fn of_the_image() -> Self {
        let dockerfile = text_of("Dockerfile");
        let env = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
        Self { env: env.map(|(name, value)| (name.into(), value.into())).collect(), ..Self::bare() }
    }

    fn moved(&self, text: &str) -> String {
        let moved = |text: String, path| {
            text.replace(path, &format!("{}{path}", self.root.path().display()))
        };
        ["/etc/leaseq", "/var/lib/leaseq"].into_iter().fold(text.into(), moved)
    }

    fn put(&self, path: &str, text: &str) {
        let path = PathBuf::from(self.moved(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.moved(text)).unwrap();
    }

    fn spawn(&self, arguments: &[String]) -> Process {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#]);
        command.args(["sh", BINARY]).args(arguments.iter().map(|it| self.moved(it)));
        Process::spawn(command.envs(self.env.iter().map(|(name, it)| (name, self.moved(it)))))
    }

    async fn serve(&self, arguments: &[String]) -> Process {
        let mut broker = self.spawn(arguments);
        assert!(broker.says(r#""message":"ready""#).await, "{}", broker.stderr());
        assert!(Path::new(&self.moved("/var/lib/leaseq/journal")).exists());
        broker
    }
}

/// A program on the broker's network.
fn beside(broker: &Process, program: &str) -> Command {
    let mut command = Command::new("nsenter");
    command.args([
        "--user",
        "--net",
        "--preserve-credentials",
        "--target",
        &broker.id().to_string(),
    ]);
    command.arg(program).env("LEASEQ_TOKEN", SECRET);
    command
}

#[tokio::test]
async fn the_image_runs_as_a_user_and_will_not_serve_strangers_unasked() -> Result {
    let dockerfile = text_of("Dockerfile");
    let line = |start| dockerfile.lines().find_map(|line| line.strip_prefix(start)).unwrap();
    assert_eq!((line("USER "), line("ENTRYPOINT ")), ("65532:65532", r#"["leaseq"]"#));

    let machine = Machine::of_the_image();
    machine.spawn(&words(&line("CMD ").parse()?)).exit().await.failed("--allow-anonymous");
    Ok(())
}

#[tokio::test]
async fn compose() {
    let mut config = Command::new("docker-compose");
    config.arg("-f").arg(deploy("compose.yml")).args(["config", "--format", "json"]);
    let config: Value = run(&mut config).await.ok().parse().unwrap();
    let services = config["services"].as_object().unwrap();
    for volume in services.values().flat_map(|service| service["volumes"].as_array().unwrap()) {
        let is_there = Path::new(volume["source"].as_str().unwrap()).exists();
        assert!(volume["type"] == "volume" || is_there, "{volume}");
    }

    let (machine, service) = (Machine::of_the_image(), &services["leaseq"]);
    let config = &service["volumes"][1];
    let text = fs::read_to_string(config["source"].as_str().unwrap()).unwrap();
    machine.put(config["target"].as_str().unwrap(), &text);
    let broker = machine.serve(&words(&service["command"])).await;

    let health = &words(&service["healthcheck"]["test"])[2..];
    assert_mentions(&run(beside(&broker, BINARY).args(health)).await.ok(), "jobs");
}

#[tokio::test]
async fn systemd() {
    let (machine, unit) = (Machine::bare(), text_of("systemd/leaseq.service"));
    let copy = machine.root.path().join("leaseq.service");
    fs::write(&copy, unit.replace("/usr/local/bin/leaseq", BINARY)).unwrap();
    let verdict = run(Command::new("systemd-analyze").arg("verify").arg(&copy)).await;
    assert!(!verdict.stderr.contains("leaseq.service"), "{}", verdict.stderr);
    verdict.ok();

    machine.put("/etc/leaseq/leaseq.toml", &text_of("leaseq.toml"));
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let broker = machine.serve(&Vec::from_iter(start.split(' ').skip(1).map(String::from))).await;

    run(beside(&broker, BINARY).args(["send", "jobs", "work"])).await.ok();
}

#[tokio::test]
async fn kubernetes() {
    let mut build = Command::new("sh");
    build.args(["-c", r#"kubectl kustomize "$0" | kubectl label --local -f - a=b -o json"#]);
    let built = run(build.arg(deploy("kubernetes"))).await.ok();
    let objects = Vec::from_iter(Deserializer::from_str(&built).into_iter::<Value>().flatten());
    let object = |kind| objects.iter().find(|it| it["kind"] == kind).expect(kind);
    let container = |kind| &object(kind)["spec"]["template"]["spec"]["containers"][0];

    let (machine, pod) = (Machine::of_the_image(), container("StatefulSet"));
    let mount = |at: usize, file| {
        format!("{}/{file}", pod["volumeMounts"][at]["mountPath"].as_str().unwrap())
    };
    machine.put(
        &mount(1, "leaseq.toml"),
        object("ConfigMap")["data"]["leaseq.toml"].as_str().unwrap(),
    );
    machine
        .put(&mount(2, "tokens.toml"), &format!("[tokens.all]\nsecret = '{SECRET}'\nadmin = '*'"));
    let broker = machine.serve(&words(&pod["args"])).await;

    let fetch = async |path: &Value, token: &str| {
        let url = format!("http://127.0.0.1:7412{}", path.as_str().unwrap());
        let options = ["--fail", "--noproxy", "*", "--oauth2-bearer", token, &url];
        run(beside(&broker, "curl").args(options)).await.ok()
    };
    for probe in ["livenessProbe", "readinessProbe"] {
        fetch(&pod[probe]["httpGet"]["path"], "none").await;
    }
    let metric = &object("HorizontalPodAutoscaler")["spec"]["metrics"][0]["external"]["metric"];
    let (name, queue) =
        (metric["name"].as_str().unwrap(), &metric["selector"]["matchLabels"]["queue"]);
    assert_mentions(&fetch(&"/metrics".into(), SECRET).await, &format!("{name}{{queue={queue}}}"));

    let _worker =
        Process::spawn(beside(&broker, BINARY).args(words(&container("Deployment")["args"])));
    run(beside(&broker, BINARY).args(["send", "jobs", "work"])).await.ok();
    let stats =
        async || run(beside(&broker, BINARY).args(["stats", "jobs", "--json"])).await.object();
    until("the worker's ack", async || stats().await["ledger"]["acked"] == 1).await;
}
