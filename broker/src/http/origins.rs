//! Keeps other web sites out.
//!
//! A page from elsewhere can make its visitor's browser call this port. The browser then names that
//! page in `Origin`. The page can also point its own DNS name here, which makes `Origin` agree with
//! `Host`, so a name that we do not know is refused too.

use std::net::IpAddr;

use axum::http::{HeaderMap, Method, header, uri::Authority};
use leaseq_proto::{Error, ErrorCode, Result};

/// A browser gives every POST an origin, so one without is from a program, such as an SQS client.
pub fn is_from_program(method: &Method, headers: &HeaderMap) -> bool {
    method == Method::POST && !headers.contains_key(header::ORIGIN)
}

/// The DNS names by which this broker is known.
pub struct KnownHosts(pub Vec<String>);

impl KnownHosts {
    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let (origin, host) = (text(header::ORIGIN), text(header::HOST).unwrap_or("localhost"));
        let refuse = |message: String| Err(Error::new(ErrorCode::Forbidden, message));
        if !host.parse().is_ok_and(|host: Authority| self.include(host.host())) {
            return refuse(format!("this broker is not known as {host:?}; add it to --http-hosts"));
        }
        let is_ours = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, from)| from.eq_ignore_ascii_case(host))
        };
        if !origin.is_none_or(is_ours) {
            let message =
                "another site may not call this broker; a proxy must pass Host on unchanged";
            return refuse(message.into());
        }
        Ok(())
    }

    /// DNS rebinding needs a public domain name, so IP addresses and names without a dot are safe.
    fn include(&self, host: &str) -> bool {
        !host.contains('.')
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.0.iter().any(|name| name.eq_ignore_ascii_case(host))
    }
}
