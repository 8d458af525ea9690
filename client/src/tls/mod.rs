//! TLS for `leaseqs://`: the authorities that the client trusts, and its own certificate.

#[cfg_attr(feature = "tls", path = "with_rustls.rs")]
#[cfg_attr(not(feature = "tls"), path = "without.rs")]
mod engine;

use std::fmt;

pub use engine::{Stream, Tls, refusal};

/// Texts in PEM form.
#[derive(Clone, Default)]
pub struct TlsOptions {
    pub authorities: Option<String>,
    /// A certificate chain and its key.
    pub identity: Option<(String, String)>,
}

impl fmt::Debug for TlsOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsOptions").finish_non_exhaustive()
    }
}
