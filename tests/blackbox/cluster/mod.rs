//! Clusters on loopback. Partitions, power cuts and clocks are in `tests/faults`.

mod failover;
mod fronts;
mod members;
