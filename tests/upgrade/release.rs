//! The two releases, and what tells their data apart.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use leaseq_client::{Client, Setting};

use crate::harness::*;

pub const OLD_FORMAT: u32 = 1;
pub const NEW_FORMAT: u32 = 2;

/// A setting that only the new format can store.
pub const RETENTION: Setting = Setting::Retention(Some(HOUR));

/// What a leader logs once its cluster has the new format.
pub const RAISED: &str = "raised the data format";

const KEEP_FORMAT: &str = "LEASEQ_KEEP_FORMAT";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    Old,
    New,
    /// The new one with `--keep-format`.
    NewKeepingFormat,
}

impl Release {
    pub fn version(self) -> &'static str {
        if self == Self::Old { "0.1.0" } else { env!("CARGO_PKG_VERSION") }
    }

    fn binary(self) -> PathBuf {
        match self {
            Self::Old => env::var_os("LEASEQ_OLD_BINARY").expect("run tests/upgrade/run").into(),
            Self::New | Self::NewKeepingFormat => BINARY.into(),
        }
    }

    /// A broker of this release that has yet to run.
    pub fn broker(self) -> Broker {
        let mut broker = Broker::stopped();
        broker.install(self);
        broker
    }
}

impl Broker {
    /// Chooses the release of its next runs and commands.
    pub fn install(&mut self, release: Release) {
        self.binary = release.binary();
        self.env.retain(|(name, _)| *name != KEEP_FORMAT);
        if release == Release::NewKeepingFormat {
            self.env.push((KEEP_FORMAT, "true".into()));
        }
    }

    pub async fn start_as(&mut self, release: Release) {
        self.install(release);
        self.start().await;
    }

    /// Starts a node, and waits until it has recovered. Only a leader goes on to log "ready".
    pub async fn rejoin_as(&mut self, release: Release) {
        self.install(release);
        self.spawn();
        assert!(self.logs("following").await);
    }

    /// The format that its folder names.
    pub fn format(&self) -> u32 {
        let text = fs::read_to_string(self.data_dir.join("format")).unwrap();
        text.trim().strip_prefix("leaseq data format ").expect(&text).parse().unwrap()
    }

    /// Asserts that the old binary refuses its folder, and changes no byte there.
    pub async fn assert_refused_by_old_release(&mut self) {
        let before = checksums(&self.data_dir);
        self.install(Release::Old);
        self.try_start().await.unwrap_err().failed("has format 2, and this leaseq reads up to 1");
        assert_eq!(checksums(&self.data_dir), before);
    }
}

impl Cluster {
    pub async fn running(releases: impl IntoIterator<Item = Release>) -> Self {
        let mut cluster = Self::of(releases.into_iter().map(Release::broker));
        cluster.start().await;
        cluster
    }

    /// Restarts one node as this release, and waits until it is ready.
    pub async fn restart_as(&mut self, id: usize, release: Release) {
        self.nodes[id].stop().await;
        self.nodes[id].rejoin_as(release).await;
        self.until_whole().await;
    }

    /// The leader, and then the other two.
    pub async fn leader_and_followers(&self) -> [usize; 3] {
        let leader = self.leader().await;
        [0, 1, 2].map(|step| (leader + step) % 3)
    }

    /// Waits until the cluster and every node's folder have the new format.
    pub async fn until_raised(&self) {
        let client = self.client().await;
        until("the format to rise", async || {
            client.cluster().await.unwrap().format == NEW_FORMAT
                && self.nodes.iter().all(|node| node.format() == NEW_FORMAT)
        })
        .await;
    }

    #[track_caller]
    pub fn assert_old_format(&self) {
        let formats = Vec::from_iter(self.nodes.iter().map(Broker::format));
        assert_eq!(formats, vec![OLD_FORMAT; self.nodes.len()]);
    }
}

pub async fn retention(client: &Client, queue: &str) -> Option<Duration> {
    client.queue(queue).await.unwrap().settings.retention
}

/// Of every file under a folder.
fn checksums(path: &Path) -> BTreeMap<PathBuf, u32> {
    if path.is_file() {
        return [(path.into(), crc32fast::hash(&fs::read(path).unwrap()))].into();
    }
    fs::read_dir(path).unwrap().flat_map(|entry| checksums(&entry.unwrap().path())).collect()
}
