//! HTTP on loopback, and reading a scrape.

use super::{PATIENCE, Port, Result};

/// The status and the body.
pub async fn get(port: &Port, path: &str) -> Result<(u16, String)> {
    let request = ureq::get(format!("http://{port}{path}")).config();
    let request = request.proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
    let fetch = || {
        let mut response = request.build().call()?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    };
    tokio::task::spawn_blocking(fetch).await?
}

/// One scrape, in Prometheus's text format.
pub struct Metrics(pub String);

impl Metrics {
    /// The value of a series, spelled as in the scrape: `name{label="value"}`.
    pub fn find(&self, series: &str) -> Option<f64> {
        self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn value(&self, series: &str) -> f64 {
        self.find(series).unwrap_or_else(|| panic!("{series} is missing from:\n{}", self.0))
    }

    /// How many checkpoints this run of the broker has saved.
    pub fn checkpoints(&self) -> u64 {
        self.find("leaseq_checkpoint_seconds_count").unwrap_or(0.0) as u64
    }
}
