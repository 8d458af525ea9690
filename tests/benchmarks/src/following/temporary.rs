//! How soon a temporary broker is ready and how much disk it takes, beside one with a data folder.

use std::{process::Command, time::Instant};

use anyhow::{Context, Result};
use leaseq_client::Client;

use super::{Args, QUEUE};
use crate::{
    cycles::Shape,
    figures::{Runs, print_head, print_row, whole},
    server::Server,
    systems::leaseq::{BINARY, Leaseq, Reachable, allocated},
};

/// What a test might send.
const SENT: Shape = Shape::of(1, 250);

#[derive(Default)]
struct Row {
    ready_ms: Runs,
    disk_bytes: u64,
    written_bytes: u64,
}

impl Row {
    /// Notes that the broker is ready. Then sends, and notes the most that it has used of the disk.
    async fn measure(
        &mut self,
        began: Instant,
        url: &str,
        server: &Server,
        disk_bytes: impl Fn() -> Result<u64>,
    ) -> Result<()> {
        let client = Client::connect(url).await?;
        client.create_queue(QUEUE, []).await?;
        self.ready_ms.add(began.elapsed().as_secs_f64() * 1e3);
        for sent in client.send_batch(QUEUE, SENT.bodies()).await {
            sent?;
        }
        self.disk_bytes = self.disk_bytes.max(disk_bytes()?);
        self.written_bytes = self.written_bytes.max(server.bytes_written_to_disk()?);
        Ok(())
    }
}

pub async fn run(args: &Args) -> Result<()> {
    let [mut temporary, mut ordinary] = <[Row; 2]>::default();
    for _ in 0..args.rounds {
        let (home, mut serve) = (tempfile::tempdir()?, Command::new(BINARY));
        serve.args(["serve", "--temporary"]).env("LEASEQ_LOG", "warn");
        serve.current_dir(&home).env("HOME", home.path()).env("TMPDIR", home.path());
        let began = Instant::now();
        let (server, line) = Server::spawn_and_read(&mut serve)?;
        let (url, _) = line.split_once(' ').context("it printed no URLs")?;
        temporary.measure(began, url, &server, || allocated(home.path())).await?;
        drop(server);

        let began = Instant::now();
        let broker = Leaseq::start().await?;
        ordinary.measure(began, &broker.url(), &broker.server, || broker.disk_bytes()).await?;
    }
    print_head(&["Broker", "Start to first queue, ms", "Disk, KiB", "Written, KiB"]);
    for (name, row) in [("temporary", temporary), ("with a data folder", ordinary)] {
        let [disk, written] =
            [row.disk_bytes, row.written_bytes].map(|it| whole((it >> 10) as f64));
        print_row(&[name.into(), row.ready_ms.to_string(), disk, written]);
    }
    Ok(())
}
