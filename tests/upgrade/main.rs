//! The built binary beside that of the last release. `tests/upgrade/run` builds the old one, and
//! names it in `LEASEQ_OLD_BINARY`.

#[path = "../harness/mod.rs"]
mod harness;

mod backups;
mod clients;
mod cluster;
mod crashes;
mod folders;
mod following;
mod groups;
mod release;
mod rolling;
mod state;
mod view;
