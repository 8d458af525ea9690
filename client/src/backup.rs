//! Backups of a whole broker, which `leaseq restore` reads.

use bytes::Bytes;
use leaseq_proto::{
    Result,
    wire::{self, Call, Reply},
};

use crate::{Client, connection::unexpected_reply};

/// A backup that is being read. Its chunks, in order, are the backup file.
#[derive(Debug)]
pub struct Backup {
    client: Client,
    /// The latest reply. Its data is taken when it is handed on.
    latest: wire::BackupChunk,
    offset: u64,
}

impl Client {
    /// Starts a backup of the broker as it is now, with all that it has confirmed.
    ///
    /// A client and its clones read one backup at a time. It fails with `backup_interrupted` if
    /// they start another, if the connection is lost, or if it is not read for two minutes.
    ///
    /// ```no_run
    /// # async fn example(client: leaseq_client::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// use std::io::Write;
    ///
    /// let mut file = std::fs::File::create("queues.backup")?;
    /// let mut backup = client.backup().await?;
    /// while let Some(chunk) = backup.chunk().await? {
    ///     file.write_all(&chunk)?;
    /// }
    /// file.sync_all()?;
    /// # Ok(()) }
    /// ```
    pub async fn backup(&self) -> Result<Backup> {
        let latest = self.call_for_chunk(wire::Backup::default()).await?;
        Ok(Backup { client: self.clone(), latest, offset: 0 })
    }

    async fn call_for_chunk(&self, call: wire::Backup) -> Result<wire::BackupChunk> {
        match self.connection.call(Call::Backup(call)).await? {
            Reply::BackupChunk(chunk) => Ok(chunk),
            _ => Err(unexpected_reply()),
        }
    }
}

impl Backup {
    /// The next bytes, or `None` once there have been all of them.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while self.latest.data.is_empty() {
            if self.latest.last {
                return Ok(None);
            }
            let call = wire::Backup { id: self.latest.id, offset: self.offset };
            self.latest = self.client.call_for_chunk(call).await?;
        }
        self.offset += self.latest.data.len() as u64;
        Ok(Some(std::mem::take(&mut self.latest.data)))
    }

    /// The bytes that the broker has to go through. The file is about this large, or smaller.
    pub fn total_bytes(&self) -> u64 {
        self.latest.total_bytes
    }

    /// How many of [those](Self::total_bytes) it has gone through.
    pub fn done_bytes(&self) -> u64 {
        self.latest.done_bytes
    }
}
