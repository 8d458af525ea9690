//! The data structures behind a queue. They know no rules beyond the order of delivery.

mod lanes;
mod memo;
mod page;
mod seq_set;
mod table;
mod window;

pub use lanes::{Lanes, Rules};
pub use memo::{Chunk, Memo};
pub use page::{Measure, Page};
pub use seq_set::SeqSet;
pub use table::Table;
pub use window::Window;
