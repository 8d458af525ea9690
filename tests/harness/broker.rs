//! One broker's ports and files, over any number of runs of `leaseq serve`.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use leaseq_client::{Client, Setting};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Exit, Metrics, PATIENCE, Port, Process, get, run};

/// The binary that was built with these tests.
pub const BINARY: &str = env!("CARGO_BIN_EXE_leaseq");

/// The built binary with these space-separated arguments, and nothing of the tester's environment.
pub fn leaseq(arguments: &str) -> Command {
    isolated_command(BINARY.as_ref(), arguments)
}

fn isolated_command(binary: &Path, arguments: &str) -> Command {
    let mut command = Command::new(binary);
    command.args(arguments.split_whitespace()).env_clear().stdin(Stdio::null());
    command
}

pub struct Broker {
    // First, so that it ends before its folder is removed.
    process: Option<Process>,
    home: TempDir,
    /// The `leaseq` of its next runs and of its [commands](Self::command).
    pub binary: PathBuf,
    pub data_dir: PathBuf,
    pub port: Port,
    pub http_port: Port,
    /// The environment of its next runs.
    pub env: Vec<(&'static str, OsString)>,
    /// A program and its arguments, through which its next runs are started.
    pub wrapper: Vec<String>,
}

/// Setting up.
impl Broker {
    /// A broker that has yet to run.
    pub fn stopped() -> Self {
        let home = tempfile::tempdir().unwrap();
        let data_dir = home.path().join("data");
        let (port, http_port) = (Port::reserve(), Port::reserve());
        let (env, wrapper) = Default::default();
        let binary = BINARY.into();
        let broker = Self { process: None, home, binary, data_dir, port, http_port, env, wrapper };
        broker.configure("");
        broker
    }

    pub async fn running() -> Self {
        let mut broker = Self::stopped();
        broker.start().await;
        broker
    }

    /// A running broker that has this queue, and a client of it.
    pub async fn with_queue(
        name: &str,
        settings: impl IntoIterator<Item = Setting>,
    ) -> (Self, Client) {
        let broker = Self::running().await;
        let client = broker.client().await;
        client.create_queue(name, settings).await.unwrap();
        (broker, client)
    }

    /// Replaces the config file of its next runs.
    pub fn configure(&self, toml: &str) {
        self.file("leaseq.toml", toml);
    }

    /// Writes a file that goes when the broker does.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The text of one of its files, or none if there is no such file yet.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The command that runs it.
    pub fn serve(&self) -> Command {
        let mut command = self.command("serve --config leaseq.toml --log-format json");
        command.args(["--listen", &self.port.to_string()]);
        command.args(["--http-listen", &self.http_port.to_string()]);
        command.arg("--data-dir").arg(&self.data_dir).envs(self.env.iter().cloned());
        command
    }
}

/// Starting and stopping.
impl Broker {
    /// Starts it, and waits until it has recovered.
    pub async fn start(&mut self) {
        self.try_start().await.expect("the broker starts");
    }

    pub async fn try_start(&mut self) -> Result<(), Exit> {
        self.spawn();
        if self.logs("ready").await { Ok(()) } else { Err(self.exit().await) }
    }

    /// Starts it, and waits for nothing.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "the broker is already running");
        let mut command = self.serve();
        if let [program, arguments @ ..] = &self.wrapper[..] {
            let serve = std::mem::replace(&mut command, Command::new(program));
            command.args(arguments).arg(serve.get_program()).args(serve.get_args());
            command.current_dir(&self.home).envs(self.env.iter().cloned());
        }
        self.process = Some(Process::spawn(&mut command));
    }

    /// Waits until this run has logged `message`. False if it ends without that.
    pub async fn logs(&mut self, message: &str) -> bool {
        self.process().says(&format!(r#""message":"{message}""#)).await
    }

    /// How often this run has logged `message` so far.
    pub fn times_logged(&mut self, message: &str) -> usize {
        self.process().stderr().matches(&format!(r#""message":"{message}""#)).count()
    }

    /// The files of its store's volumes, oldest first. The last is the open one.
    pub fn volumes(&self) -> Vec<PathBuf> {
        let store = self.data_dir.join("store");
        let names = fs::read_dir(&store).unwrap().map(|entry| entry.unwrap().file_name());
        let numbers = names.filter_map(|name| name.to_str()?.strip_prefix("db.")?.parse().ok());
        let sealed = BTreeSet::<u32>::from_iter(numbers).into_iter().map(|it| format!("db.{it}"));
        sealed.chain(["db".into()]).map(|name| store.join(name)).collect()
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("the broker is running")
    }

    #[track_caller]
    pub fn assert_memory_under(&mut self, cap_bytes: usize) {
        let peak = self.process().peak_bytes();
        assert!(peak < cap_bytes, "the broker has had {} MiB of memory", peak >> 20);
    }

    /// Waits for it to end by itself.
    pub async fn exit(&mut self) -> Exit {
        self.process.take().expect("the broker is running").exit().await
    }

    /// Stops it with SIGTERM, and gives its log.
    pub async fn stop(&mut self) -> String {
        self.process().signal(Signal::TERM);
        let exit = self.exit().await;
        assert_eq!(exit.status, Some(0), "{}", exit.stderr);
        exit.stderr
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.process().signal(Signal::KILL);
        _ = self.exit().await;
    }

    /// Kills it, and starts it again.
    pub async fn crash(&mut self) {
        assert!(self.process().is_running(), "the broker had ended by itself");
        self.kill().await;
        self.start().await;
    }

    /// Stops it, and starts it again.
    pub async fn restart(&mut self) {
        self.stop().await;
        self.start().await;
    }
}

/// Talking to it.
impl Broker {
    pub fn url(&self) -> String {
        format!("leaseq://{}", self.port)
    }

    /// A client that rides out its restarts.
    pub async fn client(&self) -> Client {
        Client::builder().timeout(PATIENCE).connect(&self.url()).await.unwrap()
    }

    /// A command that is aimed at this broker, and runs among its [files](Self::file).
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = isolated_command(&self.binary, arguments);
        command.env("LEASEQ_URL", self.url()).current_dir(&self.home);
        command
    }

    pub async fn cli(&self, arguments: &str) -> Exit {
        run(&mut self.command(arguments)).await
    }

    /// The HTTP status of a path.
    pub async fn status(&self, path: &str) -> u16 {
        get(&self.http_port, path).await.unwrap().0
    }

    pub async fn metrics(&self) -> Metrics {
        let (status, text) = get(&self.http_port, "/metrics").await.unwrap();
        assert_eq!(status, 200, "{text}");
        Metrics(text)
    }
}
