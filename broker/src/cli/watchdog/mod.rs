//! Runs a command under a watchdog: a second process that outlives its owner, however that dies.
//!
//! The watchdog is the command's parent and adopts its orphans, so even a daemon stays within
//! reach. It ends the whole [`tree`] when told to, when a deadline passes, or when the [`channel`]
//! to its owner closes. This file is the owner's side, and [`process`] is the watchdog's.

mod channel;
mod process;
pub mod tree;

use std::{
    ffi::OsString,
    io,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
    time::Duration,
};

use channel::{Channel, Order, Report};
pub use channel::{Deadline, Leftovers, Plan, Uptime};
pub use process::main;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// The program name under which this binary acts as a watchdog.
pub const NAME: &str = "leaseq-watchdog";
/// This very binary, even if its file has been replaced by an upgrade.
const THIS_BINARY: &str = "/proc/self/exe";
/// The time between SIGTERM and SIGKILL, unless a deadline leaves less.
pub const KILL_AFTER: Duration = Duration::from_secs(3);

/// How a command ended. By then nothing is left of its tree, unless the plan spares it.
#[derive(Debug)]
pub enum Ending {
    NotStarted(io::Error),
    Exited(ExitStatus),
    /// It was ended for its deadline, or not started because of it.
    OutOfTime,
    /// The watchdog itself was killed. So were the command and any group that it led, but the rest
    /// of its tree may live.
    WatchdogLost,
}

/// Dropping this is like dying: the watchdog ends the tree.
pub struct Watchdog {
    process: Child,
    channel: Channel,
    command: Option<Pid>,
}

impl Watchdog {
    /// The watchdog for `command`, which inherits its environment, folder and output.
    pub fn prepare(command: &[OsString]) -> Command {
        let mut watchdog = Command::new(THIS_BINARY);
        // In a group of its own it is spared the signals that are meant for its owner's.
        watchdog.arg0(NAME).args(command).process_group(0);
        watchdog
    }

    /// Starts a [prepared](Self::prepare) watchdog. The command waits for [`Self::start`].
    pub async fn spawn(
        mut prepared: Command,
        plan: Plan,
        stdin: BorrowedFd<'_>,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        channel::send_fd(&ours, stdin)?;
        let process = prepared.stdin(OwnedFd::from(theirs)).spawn()?;
        let mut channel = Channel::new(ours)?;
        channel.send(&plan).await;
        Ok(Self { process, channel, command: None })
    }

    pub async fn start(&mut self) {
        self.channel.send(&Order::Start).await;
    }

    /// Has the tree ended by then, unless this is called again in time.
    pub async fn set_deadline(&mut self, deadline: Deadline) {
        self.channel.send(&Order::Deadline(deadline)).await;
    }

    /// Has the tree ended now.
    pub async fn stop(&mut self) {
        self.channel.send(&Order::Stop).await;
    }

    /// Waits for the command's end. Safe to cancel.
    pub async fn ended(&mut self) -> Ending {
        loop {
            match self.channel.receive().await {
                Some(Report::Started { pid }) => self.command = Pid::from_raw(pid),
                Some(Report::NotStarted { errno }) => {
                    return Ending::NotStarted(io::Error::from_raw_os_error(errno));
                }
                Some(Report::Exited { status }) => {
                    return Ending::Exited(ExitStatus::from_raw(status));
                }
                Some(Report::OutOfTime) => return Ending::OutOfTime,
                None => {
                    self.command
                        .take()
                        .inspect(|&group| _ = kill_process_group(group, Signal::KILL));
                    return Ending::WatchdogLost;
                }
            }
        }
    }

    /// Lets go of a watchdog whose command has ended or was never started.
    pub async fn dismiss(mut self) {
        self.channel.send(&Order::Dismiss).await;
        self.process.wait().await.ok();
    }
}
