//! Where bytes live: aligned buffers and mapped files, within the memory that the process has.

mod aside;
mod buffer;
mod cgroup;
mod limit;
mod mapping;

pub(crate) use aside::{LEAST_ASIDE_BYTES, Purpose, copy_aside, map_copy, path_of, set_aside};
pub(crate) use buffer::{Buffer, KEPT_BYTES, guard};
pub use buffer::{Guard, with_guard_pages};
pub use cgroup::cgroup_limit;
pub(crate) use limit::{address_space_left, size};
pub use limit::{check_memory, memory_limit};
pub(crate) use mapping::{drop_pages, is_mapped, map, release, release_files};
