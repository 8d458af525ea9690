//! Finds and signals this process's descendants, whatever groups or sessions they have moved to.
//!
//! The process must be a subreaper, or orphans would leave its tree.

use std::{collections::HashMap, fmt::Display, fs, iter, time::Duration};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, wait, waitpid},
};
use tokio::time::sleep;

/// The pause between rounds of SIGKILL, each of which catches what was forked during the last.
const KILL_ROUND: Duration = Duration::from_millis(20);

/// The fields of `/proc/PID/stat`, counted from the one after the name.
#[derive(Clone, Copy)]
enum Field {
    Parent = 1,
    Group = 2,
    Session = 3,
    TerminalGroup = 5,
}

/// Errors are ignored: a process may have exited since it was found, or be another user's.
pub fn signal_descendants(signals: &[Signal]) {
    for pid in descendants(getpid()) {
        signals.iter().for_each(|&signal| _ = kill_process(pid, signal));
    }
}

/// Returns when no descendant is left, however long that takes.
pub async fn kill_descendants(mut exited: impl FnMut(Pid, WaitStatus)) {
    while reap(&mut exited) {
        signal_descendants(&[Signal::KILL]);
        sleep(KILL_ROUND).await;
    }
}

/// Kills the trees that this process has adopted from watchdogs that died, and returns when they
/// are gone. Its watchdogs are in its own session, and their commands never are.
pub async fn kill_adopted() {
    let session = field(&stat("self"), Field::Session);
    loop {
        let mut adopted = children_by_parent().remove(&getpid()).unwrap_or_default();
        adopted.retain(|pid| field(&stat(pid.as_raw_pid()), Field::Session) != session);
        if adopted.is_empty() {
            return;
        }
        for child in adopted {
            let tree = iter::once(child).chain(descendants(child));
            tree.for_each(|pid| _ = kill_process(pid, Signal::KILL));
            _ = waitpid(Some(child), WaitOptions::NOHANG);
        }
        sleep(KILL_ROUND).await;
    }
}

pub fn is_ancestor(ancestor: u32, of: u32) -> bool {
    let parent = |pid: &u32| Some(field(&stat(pid), Field::Parent)?.as_raw_pid() as u32);
    iter::successors(parent(&of), parent).any(|pid| pid == ancestor)
}

/// Collects the children that have exited, and says whether any are left. With no children there
/// are no descendants.
pub fn reap(mut exited: impl FnMut(Pid, WaitStatus)) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => exited(pid, status),
            Ok(None) => return true,
            Err(Errno::INTR) => {}
            Err(_) => return false,
        }
    }
}

/// This process's group, unless that is outside its namespace.
pub fn own_group() -> Option<Pid> {
    field(&stat("self"), Field::Group)
}

/// Whether the keys of a terminal signal this process's group.
pub fn has_terminal() -> bool {
    own_group().is_some_and(|group| field(&stat("self"), Field::TerminalGroup) == Some(group))
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
    {
        if let Some(parent) = field(&stat(pid.as_raw_pid()), Field::Parent) {
            children.entry(parent).or_default().push(pid);
        }
    }
    children
}

/// Parents come before their children, so that a script is not left to run its next line.
fn descendants(root: Pid) -> Vec<Pid> {
    let mut children = children_by_parent();
    let mut found = children.remove(&root).unwrap_or_default();
    let mut visited = 0;
    while let Some(pid) = found.get(visited) {
        found.extend(children.remove(pid).unwrap_or_default());
        visited += 1;
    }
    found
}

fn stat(process: impl Display) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/stat")).unwrap_or_default()).into()
}

/// The line reads `pid (name) state parent …`, and the name may hold anything.
fn field(stat: &str, field: Field) -> Option<Pid> {
    let (_, fields) = stat.rsplit_once(')')?;
    let id: i32 = fields.split_whitespace().nth(field as usize)?.parse().ok()?;
    Pid::from_raw(id.max(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        assert_eq!(field("9 (a) S 1 (b) R 42 9 9 0", Field::Parent), Pid::from_raw(42));
        assert_eq!(field("1 (init) S 0 1 1 0 -1", Field::TerminalGroup), None);
    }
}
