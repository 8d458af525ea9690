//! The files of `deploy/`: each passes its own tool, and its command lines run against the binary.
//!
//! No container is run. A single broker gets a network namespace, so that its addresses are the
//! real ones, and only its paths are moved into a temporary folder. A cluster runs on loopback.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Deserializer, Map, Value};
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
        ["/etc/leaseq", "/var/lib/leaseq", "/usr/local/lib/leaseq"]
            .into_iter()
            .fold(text.into(), moved)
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

/// The services, all of whose files are there.
async fn composed(file: &str) -> Map<String, Value> {
    let mut config = Command::new("docker-compose");
    config.arg("-f").arg(deploy(file)).args(["config", "--format", "json"]);
    let config: Value = run(&mut config).await.ok().parse().unwrap();
    let services = config["services"].as_object().unwrap();
    for volume in services.values().flat_map(|service| service["volumes"].as_array().unwrap()) {
        let is_there = Path::new(volume["source"].as_str().unwrap()).exists();
        assert!(volume["type"] == "volume" || is_there, "{volume}");
    }
    services.clone()
}

#[tokio::test]
async fn compose() {
    let services = composed("compose.yml").await;
    let (machine, service) = (Machine::of_the_image(), &services["leaseq"]);
    let config = &service["volumes"][1];
    let text = fs::read_to_string(config["source"].as_str().unwrap()).unwrap();
    machine.put(config["target"].as_str().unwrap(), &text);
    let broker = machine.serve(&words(&service["command"])).await;

    let health = &words(&service["healthcheck"]["test"])[2..];
    assert_mentions(&run(beside(&broker, BINARY).args(health)).await.ok(), "jobs");
}

/// Has systemd check a unit, and gives the arguments with which it starts the binary.
async fn verified_unit(machine: &Machine, file: &str) -> Vec<String> {
    let (unit, copy) = (text_of(&format!("systemd/{file}")), machine.root.path().join(file));
    fs::write(&copy, unit.replace("/usr/local/bin/leaseq", BINARY)).unwrap();
    let verdict = run(Command::new("systemd-analyze").arg("verify").arg(&copy)).await;
    assert!(!verdict.stderr.contains("leaseq"), "{}", verdict.stderr);
    verdict.ok();
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    start.split(' ').skip(1).map(|word| word.replace("%i", "jobs")).collect()
}

#[tokio::test]
async fn systemd() {
    let machine = Machine::bare();

    machine.put("/etc/leaseq/leaseq.toml", &text_of("leaseq.toml"));
    let broker = machine.serve(&verified_unit(&machine, "leaseq.service").await).await;
    fs::create_dir_all(machine.moved("/usr/local/lib/leaseq")).unwrap();
    symlink("/bin/cat", machine.moved("/usr/local/lib/leaseq/jobs")).unwrap();
    let work = verified_unit(&machine, "leaseq-worker@.service").await;
    let worker =
        Process::spawn(beside(&broker, BINARY).args(work.iter().map(|it| machine.moved(it))));

    run(beside(&broker, BINARY).args(["send", "jobs", "work"])).await.ok();

    until("the job to run", async || worker.stdout() == "work").await;
}

async fn kustomized(folder: &str) -> Vec<Value> {
    let mut build = Command::new("sh");
    build.args(["-c", r#"kubectl kustomize "$0" | kubectl label --local -f - a=b -o json"#]);
    let built = run(build.arg(deploy(folder))).await.ok();
    Vec::from_iter(Deserializer::from_str(&built).into_iter::<Value>().flatten())
}

#[tokio::test]
async fn kubernetes() {
    let objects = kustomized("kubernetes").await;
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

/// Starts each node on loopback, with its own names for its peers swapped for their ports here.
async fn form_cluster(nodes: Vec<(Machine, Vec<String>)>) {
    let ports = Vec::from_iter(nodes.iter().map(|_| [Port::reserve(), Port::reserve()]));
    let run_node = |((machine, arguments), [port, http]): (&(Machine, Vec<String>), &[Port; 2])| {
        let mut command = Command::new(BINARY);
        command.args(arguments.iter().map(|it| machine.moved(it)));
        command.envs(machine.env.iter().map(|(name, it)| (name, machine.moved(it))));
        let peers = &machine.env.iter().find(|(name, _)| name == "LEASEQ_PEERS").unwrap().1;
        let ids = peers.split(',').map(|peer| peer.split_once('=').unwrap().0);
        let peers = Vec::from_iter(ids.zip(&ports).map(|(id, [port, _])| format!("{id}={port}")));
        command.env("LEASEQ_PEERS", peers.join(",")).env("LEASEQ_LISTEN", port.to_string());
        Process::spawn(command.env("LEASEQ_HTTP_LISTEN", http.to_string()))
    };
    let _running = Vec::from_iter(nodes.iter().zip(&ports).map(run_node));
    for [_, http] in &ports {
        until("a node to be ready", async || matches!(get(http, "/readyz").await, Ok((200, _))))
            .await;
    }
}

#[tokio::test]
async fn compose_cluster() {
    let services = composed("cluster/compose.yml").await;
    let node = |(name, service): (&String, &Value)| {
        let (mut machine, env) = (Machine::of_the_image(), &service["environment"]);
        let own = format!("{}={name}:7411", env["LEASEQ_NODE_ID"].as_str().unwrap());
        assert_mentions(env["LEASEQ_PEERS"].as_str().unwrap(), &own);
        machine.env.extend(serde_json::from_value::<BTreeMap<_, _>>(env.clone()).unwrap());
        machine.put(service["volumes"][1]["target"].as_str().unwrap(), &text_of("leaseq.toml"));
        (machine, words(&service["command"]))
    };
    form_cluster(services.iter().map(node).collect()).await;
}

#[tokio::test]
async fn kubernetes_cluster() {
    let objects = kustomized("cluster").await;
    let object = |kind| objects.iter().find(|it| it["kind"] == kind).expect(kind);
    let set = &object("StatefulSet")["spec"];
    let pod = &set["template"]["spec"]["containers"][0];
    let service = objects.iter().find(|it| it["metadata"]["name"] == set["serviceName"]).unwrap();
    assert_eq!(service["spec"]["publishNotReadyAddresses"], true);
    let node = |index: u64| {
        let mut machine = Machine::of_the_image();
        let own = format!("{index}=leaseq-{index}.{}:7411", set["serviceName"].as_str().unwrap());
        assert_mentions(&pod["env"].to_string(), &own);
        machine.env.extend(pod["env"].as_array().unwrap().iter().map(|it| {
            let value = it["value"].as_str().map_or(index.to_string(), Into::into);
            (it["name"].as_str().unwrap().into(), value)
        }));
        let config = object("ConfigMap")["data"]["leaseq.toml"].as_str().unwrap();
        let tokens = format!("[tokens.all]\nsecret = '{SECRET}'\nadmin = '*'");
        for mount in pod["volumeMounts"].as_array().unwrap() {
            let (file, text) = match mount["name"].as_str().unwrap() {
                "config" => ("leaseq.toml", config),
                "tokens" => ("tokens.toml", &*tokens),
                "cluster" => ("secret", SECRET),
                _ => continue,
            };
            machine.put(&format!("{}/{file}", mount["mountPath"].as_str().unwrap()), text);
        }
        (machine, words(&pod["args"]))
    };
    form_cluster((0..set["replicas"].as_u64().unwrap()).map(node).collect()).await;
}
