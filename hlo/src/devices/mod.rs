//! Programs for several devices.
//!
//! A frontend builds one function of whole tensors, with [`Mark`]s where the source says how they are
//! shared out, and [`Collectives`] inside the parts that it wrote for one device. [`partition`] makes of that
//! the function that each device runs. Where no part is written by hand and the devices share memory,
//! [`merge`] makes one function for all of them instead.

mod collectives;
mod factors;
mod marks;
mod merge;
mod partition;
mod reshard;
mod split;

pub use collectives::{Collectives, Exchange, Groups};
pub use marks::Mark;
pub use merge::merge;
pub use partition::partition;
pub use split::{Axis, Split, Tiling};

use crate::ops::Binary;
use crate::{Dims, Function};

/// Devices are numbered by replica, and within that by partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
}

impl Grid {
    pub const ONE: Self = Self { replicas: 1, partitions: 1 };
    /// The tables of a collective grow with the square of this.
    pub const MOST_DEVICES: usize = 2048;

    pub fn devices(self) -> usize {
        self.replicas * self.partitions
    }
}

/// How a parameter or a result lies on the devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sharding {
    /// For each axis of the tensor. `None` leaves the choice to [`partition`].
    pub splits: Vec<Option<Split>>,
    /// The devices whose values have yet to be combined, and how.
    pub unreduced: Option<(Split, Binary)>,
    /// The device at each place of the mesh, unless they are in their own order.
    pub order: Option<Vec<usize>>,
}

impl Sharding {
    pub fn open(rank: usize) -> Self {
        Self { splits: vec![None; rank], ..Self::default() }
    }

    pub fn tiling(&self) -> Tiling {
        self.splits.iter().map(|split| split.clone().unwrap_or_default()).collect()
    }

    /// Where a device is in the mesh.
    pub fn place(&self, device: usize) -> usize {
        self.order.iter().flatten().position(|&own| own == device).unwrap_or(device)
    }

    /// The number of blocks along each axis.
    pub fn counts(&self) -> Dims {
        self.splits.iter().map(|split| split.as_ref().map_or(1, Split::count)).collect()
    }

    pub fn block_count(&self) -> usize {
        self.splits.iter().flatten().map(Split::count).product()
    }

    /// The block that a device holds, in row-major order.
    pub fn block(&self, device: usize) -> usize {
        let place = self.place(device);
        self.splits
            .iter()
            .flatten()
            .fold(0, |block, own| block * own.count() + own.coordinate(place))
    }
}

/// The shardings of a function's parameters and results.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub parameters: Vec<Sharding>,
    pub results: Vec<Sharding>,
}

pub struct Partitioned {
    /// It takes a device's blocks, and then that device's number as a `u32`.
    pub function: Function,
    /// With every choice made.
    pub interface: Interface,
    /// The configuration of each call that asks for a sharding, with the answer.
    pub inspected: Vec<(crate::ops::Setting, Sharding)>,
}
