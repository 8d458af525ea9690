//! A network of the test's own, in which each broker has a namespace and packets can be dropped.

use std::{env, net::Ipv4Addr, process::Command};

use super::*;

/// Set in the run that is inside, to the namespace that it came from.
const OUTSIDE: &str = "LEASEQ_OUTER_NETWORK";

/// Holding one shows that this process has left the machine's network.
pub struct Network(());

impl Network {
    /// Runs the calling test again, as a process in new namespaces, and gives `None` once that has
    /// passed. It is that run which gets the network.
    pub async fn enter() -> Option<Self> {
        let own = std::fs::read_link("/proc/self/ns/net").unwrap();
        if let Some(outside) = env::var_os(OUTSIDE) {
            assert_ne!(own, outside);
            let hub = "mkdir -p /run/netns && mount -t tmpfs none /run/netns && ip link set lo up \
                       && ip link add hub up type bridge && ip address add 10.0.0.254/24 dev hub";
            shell(hub).await;
            return Some(Self(()));
        }
        if !rustix::process::geteuid().is_root() {
            note_skipped("network namespaces need root");
            return None;
        }
        let mut again = Command::new("unshare");
        again.args(["--net", "--mount"]).arg(env::current_exe().unwrap()).env(OUTSIDE, own);
        let ran = again.args(["--exact", thread::current().name().unwrap()]).output().unwrap();
        let stdout = String::from_utf8_lossy(&ran.stdout);
        _ = io::stderr().write_all(&ran.stderr);
        assert!(ran.status.success() && stdout.contains(" 1 passed"), "{stdout}");
        None
    }

    /// Moves a broker's next runs to a machine of their own.
    pub async fn house(&self, id: usize, broker: &mut Broker) {
        let ip = address(id);
        shell(&format!(
            "ip netns delete n{id} 2>/dev/null; ip link delete v{id} 2>/dev/null; ip netns add n{id} \
             && ip link add v{id} up master hub type veth peer name eth0 netns n{id} \
             && ip -n n{id} address add {ip}/24 dev eth0 && ip -n n{id} link set eth0 up \
             && ip neighbour flush dev hub"
        ))
        .await;
        let table =
            "add table ip faults; add chain ip faults in { type filter hook input priority 0; }";
        nft(id, table).await;
        broker.wrapper = ["ip", "netns", "exec", &format!("n{id}")].map(String::from).into();
        (broker.port.ip, broker.http_port.ip) = (ip, ip);
    }

    /// Drops every packet between the two.
    pub async fn separate(&self, a: usize, b: usize) {
        self.deafen(a, b).await;
        self.deafen(b, a).await;
    }

    /// Drops every packet from one to the other.
    pub async fn deafen(&self, to: usize, from: usize) {
        nft(to, &format!("add rule ip faults in ip saddr {} drop", address(from))).await;
    }

    /// Keeps one from calling the other's port, and leaves it free to answer the other's calls.
    pub async fn bar(&self, from: usize, to: usize, port: &Port) {
        let (from, port) = (address(from), port.address().port());
        nft(to, &format!("add rule ip faults in ip saddr {from} tcp dport {port} drop")).await;
    }

    /// Drops every packet to it, the clients' too.
    pub async fn unplug(&self, id: usize) {
        nft(id, "add rule ip faults in drop").await;
    }

    pub async fn heal(&self, id: usize) {
        nft(id, "flush chain ip faults in").await;
    }
}

fn address(id: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, id as u8 + 1)
}

async fn shell(script: &str) {
    run(Command::new("sh").args(["-c", script])).await.ok();
}

async fn nft(id: usize, commands: &str) {
    run(Command::new("ip").args(["netns", "exec", &format!("n{id}"), "nft", commands])).await.ok();
}
