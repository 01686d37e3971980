//! Devices and their memories. Those of one process share its memory and its threads: a device is only a
//! place where a copy of a program runs.

pub mod crew;
pub mod exchange;
mod loan;
mod mpi;
pub mod running;
pub mod world;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};
use crate::ffi::{Out, Slice};

/// The first is the default.
pub const MEMORY_KINDS: [&str; 3] = ["device", "pinned_host", "unpinned_host"];

/// It is also its own description. Devices live as long as the process, since a host may keep buffers
/// past their client.
pub struct Device {
    pub id: usize,
    pub process: usize,
    /// Among the devices of its process.
    pub number: usize,
    pub is_local: bool,
    /// A short one, and one for `repr`.
    pub names: [String; 2],
    memories: OnceLock<[&'static Memory; 3]>,
    pub usage: Usage,
}

#[repr(C)]
pub struct Memory {
    /// The host reads this as a table of optional methods.
    _methods: usize,
    pub device: &'static Device,
    pub kind: usize,
    pub name: String,
}

/// The devices of all processes, given how many each has.
pub fn create(counts: &[usize], own_process: usize) -> Vec<&'static Device> {
    let places = counts
        .iter()
        .enumerate()
        .flat_map(|(process, &count)| (0..count).map(move |own| (process, own)));
    let device = |(id, (process, number))| {
        let device: &Device = Box::leak(Box::new(Device {
            id,
            process,
            number,
            is_local: process == own_process,
            names: [format!("hlolift:{id}"), format!("HloliftDevice(id={id})")],
            memories: OnceLock::new(),
            usage: Usage::default(),
        }));
        let memory = |kind: usize| {
            let name = format!("{}:{id}", MEMORY_KINDS[kind]);
            &*Box::leak(Box::new(Memory { _methods: 0, device, kind, name }))
        };
        device.memories.get_or_init(|| std::array::from_fn(memory));
        device
    };
    places.enumerate().map(device).collect()
}

impl Device {
    pub fn memories(&self) -> &[&'static Memory; 3] {
        self.memories.get().expect("they are made with the device")
    }

    pub fn clear_usage(&self) -> Result {
        let Usage { bytes, peak, count, largest } = &self.usage;
        peak.store(bytes.load(Relaxed), Relaxed);
        [count, largest].iter().for_each(|figure| figure.store(0, Relaxed));
        Ok(())
    }
}

impl Memory {
    pub fn id(&self) -> Result<i32> {
        Ok((self.device.id * MEMORY_KINDS.len() + self.kind) as i32)
    }

    pub fn devices(&self) -> Result<Slice<&'static Device>> {
        Ok(Slice::of(std::slice::from_ref(&self.device)))
    }

    /// The one that a host names by either or both.
    pub fn chosen(
        device: Option<&'static Device>,
        memory: Option<&'static Self>,
    ) -> Result<&'static Self> {
        let memory = memory.or(device.map(|device| device.memories()[0]));
        let memory = memory.ok_or_else(|| Error::invalid("expected a device or a memory"))?;
        match memory.device.is_local {
            true => Ok(memory),
            false => Err(Error::invalid(format!(
                "{} belongs to another process",
                memory.device.names[0]
            ))),
        }
    }
}

/// What a device's buffers hold. The working memory of calls belongs to no device.
#[derive(Default)]
pub struct Usage {
    bytes: AtomicUsize,
    peak: AtomicUsize,
    count: AtomicUsize,
    largest: AtomicUsize,
}

impl Usage {
    pub fn add(&self, bytes: usize) {
        self.peak.fetch_max(self.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        self.largest.fetch_max(bytes, Relaxed);
        self.count.fetch_add(1, Relaxed);
    }

    pub fn remove(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
    }
}

#[repr(C)]
struct Figure {
    value: usize,
    is_known: bool,
}

#[repr(C)]
pub struct AskUsage<'a> {
    device: &'a Device,
    bytes: Out<usize>,
    figures: Out<[Figure; 4]>,
}

impl AskUsage<'_> {
    pub fn run(&mut self) -> Result {
        let Usage { bytes, peak, count, largest } = &self.device.usage;
        let [peak, count, largest] = [peak, count, largest].map(|figure| figure.load(Relaxed));
        self.bytes.write(bytes.load(Relaxed));
        let figures = [peak, count, largest, hlolift::hosting::memory_limit()];
        self.figures.write(figures.map(|value| Figure { value, is_known: true }));
        Ok(())
    }
}
