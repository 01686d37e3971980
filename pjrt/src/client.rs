//! The client, with its one device and that device's one memory.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hlolift::Options;

use crate::error::{Error, Result};
use crate::ffi::{NamedValue, Out, Slice, Struct};

pub const NAME: &str = "hlolift";

/// Asks for programs in the newest version that the reader knows, if the host has a newer one.
pub static ATTRIBUTES: [Struct<NamedValue>; 1] =
    [NamedValue::integers("stablehlo_current_version", &[1, 25, 3])];

/// An object that has no state. The host reads a memory's first word as a table of optional methods.
#[repr(C)]
pub struct Singleton([usize; 2]);

/// The device is also its own description.
pub static DEVICE: Singleton = Singleton([0; 2]);
pub static MEMORY: Singleton = Singleton([0; 2]);
pub static DEVICES: [&Singleton; 1] = [&DEVICE];
pub static MEMORIES: [&Singleton; 1] = [&MEMORY];

pub struct Client {
    options: Options,
    /// How many programs it has been asked to compile.
    programs: AtomicU64,
}

impl Client {
    /// With one seed for all of them, programs would repeat each other's draws.
    pub fn options_for_next_program(&self) -> Options {
        /// 2^64 over the golden ratio, which keeps the series of small seeds far apart.
        const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
        let (mut options, number) = (self.options.clone(), self.programs.fetch_add(1, Relaxed));
        options.seed = options.seed.map(|seed| seed.wrapping_add(number.wrapping_mul(STEP)));
        options
    }
}

#[repr(C)]
pub struct Create {
    options: Slice<Struct<NamedValue>>,
    _key_value_store: [usize; 4],
    client: Out<Box<Client>>,
}

impl Create {
    pub fn run(&mut self) -> Result {
        let mut options = Options::default();
        // Asking the system takes as long as compiling a small program.
        options.threads = std::thread::available_parallelism().ok().map(NonZeroUsize::get);
        for Struct { fields: option, .. } in self.options.get() {
            let name = String::from_utf8_lossy(option.name());
            match (&*name, option.integer()) {
                ("threads", Some(count @ 1..=1024)) => options.threads = Some(count as usize),
                ("threads", _) => return Err(Error::invalid("expected from 1 to 1024 threads")),
                ("fast_math", Some(flag)) => options.fast_math = flag != 0,
                ("exact_contractions", Some(flag)) => options.exact_contractions = flag != 0,
                ("seed", Some(seed)) => options.seed = Some(seed as u64),
                ("num_nodes", Some(2..)) => return Err(one_device("several processes")),
                ("num_nodes" | "node_id", _) => {}
                _ => {
                    return Err(Error::invalid(format!(
                        "unknown option {name:?}: expected the integers `threads` and `seed`, or \
                         the flags `fast_math` and `exact_contractions`"
                    )));
                }
            }
        }
        #[cfg(feature = "python")]
        crate::python::register_callbacks(&mut options.library);
        self.client.write(Box::new(Client { options, programs: AtomicU64::new(0) }));
        Ok(())
    }
}

pub fn one_device(asked: impl std::fmt::Display) -> Box<Error> {
    Error::invalid(format!("hlolift has one device, and cannot run on {asked}"))
}

pub fn check_counts(replicas: i64, partitions: i64) -> Result {
    match (replicas, partitions) {
        (..=1, ..=1) => Ok(()),
        _ => Err(one_device(format_args!("{replicas} replicas of {partitions} partitions"))),
    }
}

#[repr(C)]
pub struct LookUpDevice<'a> {
    _client: &'a Client,
    id: i32,
    device: Out<&'static Singleton>,
}

impl LookUpDevice<'_> {
    pub fn run(&mut self) -> Result {
        if self.id != 0 {
            return Err(one_device(format_args!("device {}", self.id)));
        }
        self.device.write(&DEVICE);
        Ok(())
    }
}

#[repr(C)]
pub struct DefaultAssignment<'a> {
    _client: &'a Client,
    replicas: i32,
    partitions: i32,
    room: usize,
    first: Option<&'a mut Out<i32>>,
}

impl DefaultAssignment<'_> {
    pub fn run(&mut self) -> Result {
        check_counts(self.replicas.into(), self.partitions.into())?;
        let first = self.first.as_mut().filter(|_| self.room > 0);
        first.ok_or_else(|| Error::invalid("there is no room for the assignment"))?.write(0);
        Ok(())
    }
}

/// A list or a string that the host frees when it has read it. Ours are static.
#[repr(C)]
pub struct Lent<T> {
    items: Slice<T>,
    owner: &'static Singleton,
    release: extern "C" fn(&Singleton),
}

impl<T> Lent<T> {
    pub fn new(items: &'static [T]) -> Self {
        extern "C" fn release(_: &Singleton) {}
        Self { items: Slice::of(items), owner: &DEVICE, release }
    }
}
