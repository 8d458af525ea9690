//! Tests of the queue rules under a virtual clock.

mod broker;
mod cases;
mod model;
mod random;

pub use random::assert_same;
