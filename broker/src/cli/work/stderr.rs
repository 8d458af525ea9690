//! The worker's standard error, which carries its log and the errors of its commands.
//!
//! A thread of its own writes it, so a reader that stalls stops no lease from being extended. The
//! commands then wait, as they would for any pipe, and log lines are dropped.

use std::{
    io::{self, Write},
    thread,
    time::Duration,
};

use tokio::{sync::mpsc, time::timeout};
use tracing::Level;

const WAITING_CHUNKS: usize = 256;
/// How long an exit waits for a stalled reader.
const FLUSH_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Stderr(mpsc::Sender<Option<Vec<u8>>>);

impl Stderr {
    /// Starts the thread, and sends the process's log through it.
    pub fn start() -> Self {
        let (chunks, mut waiting) = mpsc::channel::<Option<Vec<u8>>>(WAITING_CHUNKS);
        thread::spawn(move || {
            while let Some(Some(chunk)) = waiting.blocking_recv() {
                io::stderr().write_all(&chunk).ok();
            }
        });
        let log = Self(chunks.clone());
        tracing_subscriber::fmt()
            .with_max_level(Level::INFO)
            .with_target(false)
            .with_ansi(false)
            .with_writer(move || log.clone())
            .init();
        Self(chunks)
    }

    pub async fn write(&self, chunk: &[u8]) {
        self.0.send(Some(chunk.to_vec())).await.ok();
    }

    /// Ends the thread once it has written all that is waiting.
    pub async fn close(self) {
        let flushed = async {
            self.0.send(None).await.ok();
            self.0.closed().await;
        };
        timeout(FLUSH_TIME, flushed).await.ok();
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.try_send(Some(line.to_vec())).ok();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
