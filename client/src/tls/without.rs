//! Stands in for TLS when its feature is off.

use std::io;

use leaseq_proto::{Error, Result};
use tokio::net::TcpStream;

use super::TlsOptions;

pub type Stream = TcpStream;

pub enum Tls {}

impl Tls {
    pub fn new(_: TlsOptions) -> Result<Self> {
        Err(Error::invalid("leaseqs:// needs the `tls` feature of leaseq-client"))
    }

    pub async fn connect(&self, _: &str, _: TcpStream) -> io::Result<Stream> {
        match *self {}
    }
}

pub fn refusal(_: &io::Error) -> Option<String> {
    None
}
