//! Tokens, and the rights that they carry. `service` is what enforces them.

pub mod file;
mod rights;
mod secret;

pub use rights::{Pattern, Right, Rights};
pub use secret::Secret;

/// One entry of the tokens file.
#[derive(Debug, PartialEq)]
pub struct Token {
    /// Not secret. The log and refusals know the token by it.
    pub name: String,
    pub secret: Secret,
    pub rights: Rights,
}
