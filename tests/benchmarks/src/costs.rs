//! What a run costs the servers and the load generator.

use std::{
    ops::AddAssign,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::{
    process::{Pid, Signal, kill_process},
    time::{ClockId, clock_gettime},
};

use crate::server::Server;

/// Sums over some runs.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    cycles: f64,
    server: Duration,
    client: Duration,
    /// The servers'. Each is 0 unless `perf` could count it.
    instructions: f64,
    system_calls: f64,
}

/// Measures one run.
pub struct Meter<'a> {
    servers: Vec<&'a Server>,
    before: [Duration; 2],
    perf: Option<Child>,
}

fn cpu_times(servers: &[&Server]) -> Result<[Duration; 2]> {
    let of_servers = servers.iter().map(|server| server.cpu_time()).sum::<Result<_>>()?;
    Ok([of_servers, clock_gettime(ClockId::ProcessCPUTime).try_into()?])
}

impl<'a> Meter<'a> {
    pub fn start(servers: Vec<&'a Server>, with_perf: bool) -> Result<Self> {
        let ids = Vec::from_iter(servers.iter().map(|server| server.id().to_string())).join(",");
        let mut perf = Command::new("perf");
        perf.args(["stat", "-x,", "-e", "instructions,raw_syscalls:sys_enter", "-p", &ids]);
        let perf = (with_perf && !servers.is_empty()).then(|| perf.stderr(Stdio::piped()).spawn());
        let perf = perf.transpose().context("cannot run perf")?;
        Ok(Self { before: cpu_times(&servers)?, servers, perf })
    }

    pub fn stop(self, cycles: u64) -> Result<Costs> {
        let [server, client] = cpu_times(&self.servers)?;
        let mut report = String::new();
        if let Some(perf) = self.perf {
            kill_process(Pid::from_child(&perf), Signal::INT)?;
            report = String::from_utf8(perf.wait_with_output()?.stderr)?;
        }
        let count = |event: &str| {
            let line = report.lines().find(|line| line.contains(event))?;
            line.split(',').next()?.parse().ok()
        };
        Ok(Costs {
            cycles: cycles as f64,
            server: server - self.before[0],
            client: client - self.before[1],
            instructions: count("instructions").unwrap_or(0.0),
            system_calls: count("sys_enter").unwrap_or(0.0),
        })
    }
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.server += other.server;
        self.client += other.client;
        self.instructions += other.instructions;
        self.system_calls += other.system_calls;
    }
}

impl Costs {
    pub const HEAD: [&str; 4] = ["Server, µs", "Client, µs", "Instructions", "System calls"];

    /// For each cycle, unless the servers were not measured.
    pub fn cells(&self) -> Option<[String; 4]> {
        let [server, client] = [self.server, self.client].map(|time| time.as_secs_f64() * 1e6);
        let cell =
            |sum: f64| if sum > 0.0 { format!("{:.2}", sum / self.cycles) } else { String::new() };
        (server > 0.0).then(|| [server, client, self.instructions, self.system_calls].map(cell))
    }
}
