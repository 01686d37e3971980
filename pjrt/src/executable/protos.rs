//! The parts of XLA's messages that a plugin needs, and the form in which an executable is stored.

use bytes::Bytes;
use hlolift::hosting::{Grid, Sharding};
use prost::Message;

use crate::devices::Device;
use crate::error::{Error, Result};

#[derive(Message)]
pub struct CompileOptions {
    #[prost(message, tag = "3")]
    pub build: Option<BuildOptions>,
}

#[derive(Message)]
pub struct BuildOptions {
    #[prost(int64, tag = "4")]
    pub replicas: i64,
    #[prost(int64, tag = "5")]
    pub partitions: i64,
    #[prost(message, tag = "9")]
    pub assignment: Option<Assignment>,
}

#[derive(Message)]
pub struct Assignment {
    #[prost(int32, tag = "1")]
    replicas: i32,
    #[prost(int32, tag = "2")]
    partitions: i32,
    #[prost(message, repeated, tag = "3")]
    by_partition: Vec<Replicas>,
}

#[derive(Message)]
struct Replicas {
    #[prost(int64, repeated, tag = "1")]
    ids: Vec<i64>,
}

impl Assignment {
    pub fn new(Grid { replicas, partitions }: Grid, devices: &[&Device]) -> Self {
        let of = |first| Replicas {
            ids: devices[first..].iter().step_by(partitions).map(|own| own.id as i64).collect(),
        };
        Self {
            replicas: replicas as i32,
            partitions: partitions as i32,
            by_partition: (0..partitions).map(of).collect(),
        }
    }

    /// In the order of the program's numbers.
    pub fn ids(&self, grid: Grid) -> Result<Vec<i64>> {
        let id = |number: usize| {
            self.by_partition
                .get(number % grid.partitions)?
                .ids
                .get(number / grid.partitions)
                .copied()
        };
        let wrong = || {
            Error::invalid(format!(
                "expected devices for {} replicas of {} partitions",
                grid.replicas, grid.partitions
            ))
        };
        (0..grid.devices()).map(id).collect::<Option<_>>().ok_or_else(wrong)
    }
}

/// `OpSharding`. The default is a copy on each device.
#[derive(Message)]
struct Tiles {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(int64, repeated, tag = "3")]
    counts: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    devices: Vec<i64>,
    #[prost(bool, tag = "6")]
    last_count_is_of_copies: bool,
}

pub fn sharding(sharding: Option<&Sharding>, devices: usize) -> Vec<u8> {
    const TILED: i32 = 3;
    let Some(sharding) = sharding.filter(|own| own.block_count() > 1) else { return Vec::new() };
    let (mut order, copies) = (Vec::from_iter(0..devices), devices / sharding.block_count());
    order.sort_by_cached_key(|&device| (sharding.block(device), sharding.place(device)));
    let counts = sharding.counts().into_iter().chain((copies > 1).then_some(copies));
    let tiles = Tiles {
        kind: TILED,
        counts: counts.map(|count| count as i64).collect(),
        devices: order.into_iter().map(|device| device as i64).collect(),
        last_count_is_of_copies: copies > 1,
    };
    tiles.encode_to_vec()
}

/// The program, and no machine code: compiling is quick, and suits the processor that loads it.
#[derive(Message)]
pub struct Stored {
    #[prost(bytes = "bytes", tag = "1")]
    pub code: Bytes,
    #[prost(bytes = "vec", tag = "2")]
    pub compile_options: Vec<u8>,
}

impl Stored {
    const HEADER: &[u8] = b"hlolift executable 1\n";

    pub fn write(code: Bytes, compile_options: Vec<u8>) -> Vec<u8> {
        [Self::HEADER, &Self { code, compile_options }.encode_to_vec()].concat()
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let foreign = || {
            Error::invalid(
                "the executable was serialized by another back end, or by a newer hlolift",
            )
        };
        let stored = Self::decode(bytes.strip_prefix(Self::HEADER).ok_or_else(foreign)?);
        stored.map_err(|error| {
            Error::invalid(format!("the serialized executable is damaged: {error}"))
        })
    }
}
