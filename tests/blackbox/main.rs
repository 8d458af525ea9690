//! Tests of the built binary through its sockets, its command line and its signals. They need
//! nothing but Rust; those that need root or other programs are in `tests/outside`.

#[path = "../harness/mod.rs"]
mod harness;

mod backups;
mod bad_input;
mod cli;
mod cluster;
mod config;
mod connections;
mod crashes;
mod daemon;
mod fixtures;
mod flows;
mod following;
mod forecasts;
mod formats;
mod groups;
mod http_api;
mod manual;
mod metrics;
mod restarts;
mod schedules;
mod security;
mod sqs;
mod temporary;
mod typing;
mod waiting;
mod workers;
