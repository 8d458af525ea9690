//! Reads `leaseq[s]://host[:port][,host…]` into the addresses to dial.

use std::{fmt, net::Ipv6Addr};

use leaseq_proto::{DEFAULT_PORT, Error, Result};

/// Where one broker listens. A name is resolved each time it is dialled.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

pub struct Url {
    /// At least one.
    pub addresses: Vec<Address>,
    pub has_tls: bool,
}

pub fn parse(url: &str) -> Result<Url> {
    let read = || {
        let (scheme, hosts) = url.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        let hosts = hosts.strip_suffix('/').unwrap_or(hosts).split(',');
        let addresses = hosts.map(|host| Address::parse(host.trim())).collect::<Option<_>>()?;
        let has_tls = scheme == "leaseqs";
        (has_tls || scheme == "leaseq").then_some(Url { addresses, has_tls })
    };
    read().ok_or_else(|| {
        Error::invalid(format!(
            "cannot use the URL {url:?}: write leaseq://HOST[:PORT], or leaseqs:// for TLS, \
             with commas between several hosts"
        ))
    })
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, DEFAULT_PORT),
        };
        let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').filter(|ip| ip.parse::<Ipv6Addr>().is_ok())?,
            None => Some(host).filter(|name| !name.is_empty() && name.chars().all(in_name))?,
        };
        Some(Self { host: host.to_owned(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_keep_their_order_and_get_the_default_port() {
        let addresses = parse("leaseq://a.example,10.0.0.2:9,[::1],[::1]:8/").unwrap().addresses;
        let shown: Vec<_> = addresses.iter().map(Address::to_string).collect();
        assert_eq!(shown, ["a.example:7411", "10.0.0.2:9", "[::1]:7411", "[::1]:8"]);
    }

    #[test]
    fn letter_case_and_stray_space_do_not_matter() {
        let url = parse(" LeaseQs://a.example/\r").unwrap();
        assert_eq!((url.has_tls, url.addresses[0].to_string()), (true, "a.example:7411".into()));
    }

    #[test]
    fn a_malformed_url_is_refused() {
        for hosts in ["", "a,", ":1", "a:", "a:70000", "::1", "[a]", "a/queue", "user@a"] {
            assert!(parse(&format!("leaseq://{hosts}")).is_err(), "{hosts}");
        }
        assert!(parse("a:7411").is_err() && parse("http://a").is_err());
    }
}
