//! Where bytes live: aligned buffers and mapped files, within the memory that the machine has.

mod buffer;
mod limit;
mod mapping;

pub(crate) use buffer::{Buffer, guard};
pub use buffer::{Guard, with_guard_pages};
pub use limit::check_memory;
pub use mapping::map_file;
pub(crate) use mapping::{drop_pages, release};
