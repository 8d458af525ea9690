//! A caller's credentials: its token's rights, and how its connection is secured. `service`
//! enforces them.

pub mod file;
mod rights;
mod secret;

use std::net::SocketAddr;

pub use rights::{Pattern, Right, Rights};
pub use secret::Secret;
use serde::{Deserialize, Serialize};

/// One entry of the tokens file.
#[derive(Debug, PartialEq)]
pub struct Token {
    /// Not secret. The log and refusals know the token by it.
    pub name: String,
    pub secret: Secret,
    pub rights: Rights,
}

/// The other end of a connection.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Peer {
    pub address: SocketAddr,
    pub channel: Channel,
}

/// How well a connection is protected, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Channel {
    Plain,
    Encrypted,
    /// The client has shown a certificate that we trust.
    Certified,
}
