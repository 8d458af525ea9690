//! The data structures behind a queue. They know no rules beyond the order of delivery.

mod fifo_map;
mod page;
mod scheduler;
mod seq_set;
mod table;
mod window;

pub use fifo_map::{Chunk, FifoMap};
pub use page::{Measure, Page, Row};
pub use scheduler::{Rules, Scheduler};
pub use seq_set::SeqSet;
pub use table::Table;
pub use window::Window;
