//! The leaseq broker and its command line. Programs that talk to a broker want `leaseq-client`;
//! nothing here is a stable interface.
//!
//! A request goes one way: socket → `service` → `engine` → `core` → `journal` → reply.

mod access;
pub mod cli;
mod cluster;
mod config;
#[doc(hidden)]
pub mod core;
mod daemon;
#[doc(hidden)]
pub mod engine;
mod http;
#[doc(hidden)]
pub mod journal;
#[doc(hidden)]
pub mod offline;
mod plan;
mod service;
#[doc(hidden)]
pub mod store;
mod tcp;
mod transport;
