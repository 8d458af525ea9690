pub mod cli;
pub mod core;
pub mod engine;
pub mod journal;
pub mod store;
