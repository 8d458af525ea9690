//! Reads `leaseq://host[:port][,host…]` into the addresses to dial.

use std::{fmt, net::Ipv6Addr};

use leaseq_proto::{DEFAULT_PORT, Error, Result};

/// Where one broker listens. A name is resolved each time it is dialled.
#[derive(Clone, Debug)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

/// The addresses in `url`: at least one.
pub fn parse(url: &str) -> Result<Vec<Address>> {
    let refuse = |why: &str| Error::invalid(format!("cannot use the URL {url:?}: {why}"));
    let malformed = || refuse("write leaseq://HOST[:PORT], with commas between several hosts");
    match url.split_once("://") {
        Some(("leaseq", hosts)) => {
            let hosts = hosts.strip_suffix('/').unwrap_or(hosts).split(',');
            hosts.map(|host| Address::parse(host.trim()).ok_or_else(malformed)).collect()
        }
        Some(("leaseqs", _)) => Err(refuse("this version does not speak TLS; use leaseq://")),
        _ => Err(malformed()),
    }
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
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
        let addresses = parse("leaseq://a.example,10.0.0.2:9,[::1],[::1]:8/").unwrap();
        let shown: Vec<_> = addresses.iter().map(Address::to_string).collect();
        assert_eq!(shown, ["a.example:7411", "10.0.0.2:9", "[::1]:7411", "[::1]:8"]);
    }

    #[test]
    fn a_malformed_url_is_refused() {
        for hosts in ["", "a,", ":1", "a:", "a:70000", "::1", "[a]", "a/queue", "user@a"] {
            assert!(parse(&format!("leaseq://{hosts}")).is_err(), "{hosts}");
        }
        assert!(parse("a:7411").is_err() && parse("http://a").is_err());
        assert!(parse("leaseqs://a").unwrap_err().message().contains("TLS"));
    }
}
