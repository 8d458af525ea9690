//! The two steps of a worker's shutdown, and the signals that ask for them.

use std::io;

use leaseq_proto::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

/// Neither step can be undone, and the second implies the first.
#[derive(Clone, Debug)]
pub struct Shutdown {
    pub begun: CancellationToken,
    pub grace_over: CancellationToken,
}

impl Shutdown {
    pub fn new() -> Self {
        let grace_over = CancellationToken::new();
        Self { begun: grace_over.child_token(), grace_over }
    }

    pub fn begin(&self) {
        self.begun.cancel();
    }

    pub fn end_grace(&self) {
        self.grace_over.cancel();
    }
}

/// The ways in which the system asks a process to stop.
pub struct Signals {
    #[cfg(unix)]
    streams: (tokio::signal::unix::Signal, tokio::signal::unix::Signal),
    #[cfg(windows)]
    streams: (tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlBreak),
}

impl Signals {
    pub fn listen() -> Result<Self> {
        Self::open().map_err(|error| {
            let message = format!("cannot listen for signals ({error}); use Worker::run_until");
            Error::new(ErrorCode::Unsupported, message)
        })
    }

    #[cfg(unix)]
    fn open() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?) })
    }

    #[cfg(windows)]
    fn open() -> io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c};
        Ok(Self { streams: (ctrl_c()?, ctrl_break()?) })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.streams.0.recv() => {}
            _ = self.streams.1.recv() => {}
        }
    }
}
