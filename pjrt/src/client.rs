//! The client: its options and its devices.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hlolift::Options;
use hlolift::hosting::Grid;

use crate::devices::{self, Device, Memory, world};
use crate::error::{Code, Error, Result};
use crate::ffi::{NamedValue, Out, Slice, Struct};

/// Hosts choose lowerings and features by this, and libraries refuse a name that they do not know.
pub const PLATFORM: &str = "cpu";
pub const DEVICE_KIND: &str = "hlolift";
pub const VERSION: &str = concat!("hlolift ", env!("CARGO_PKG_VERSION"));

const MPI_LIBRARIES: [&str; 4] = ["libmpi.so.12", "libmpich.so.12", "libmpi.so.40", "libmpi.so"];

/// Asks for programs in the newest version that the reader knows, if the host has a newer one.
pub static ATTRIBUTES: [Struct<NamedValue>; 1] =
    [NamedValue::integers("stablehlo_current_version", &[1, 25, 3])];

pub struct Client {
    options: Options,
    /// How many programs it has been asked to compile.
    programs: AtomicU64,
    pub process: usize,
    pub devices: Vec<&'static Device>,
    pub local_devices: Vec<&'static Device>,
    pub memories: Vec<&'static Memory>,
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

    pub fn device(&self, id: i64) -> Result<&'static Device> {
        find(&self.devices, id)
    }

    /// Those of this process, if they are enough.
    pub fn default_devices(&self, count: usize) -> Result<&[&'static Device]> {
        let few = || {
            Error::invalid(format!(
                "{count} devices are needed, and there are {}",
                self.devices.len()
            ))
        };
        self.local_devices.get(..count).or(self.devices.get(..count)).ok_or_else(few)
    }
}

fn find(devices: &[&'static Device], number: i64) -> Result<&'static Device> {
    let found = usize::try_from(number).ok().and_then(|number| devices.get(number));
    found.copied().ok_or_else(|| {
        Error::invalid(format!("there is no device {number} among {}", devices.len()))
    })
}

#[repr(C)]
pub struct Create {
    options: Slice<Struct<NamedValue>>,
    _key_value_store: [usize; 4],
    client: Out<Box<Client>>,
}

impl Create {
    pub fn run(&mut self) -> Result {
        let (mut options, mut libraries) = (Options::default(), Vec::from(MPI_LIBRARIES));
        let (mut count, mut process, mut processes) = (1, 0, 1);
        for Struct { fields: option, .. } in self.options.get() {
            let name = String::from_utf8_lossy(option.name());
            match (&*name, option.integer()) {
                ("threads", Some(count @ 1..=1024)) => options.threads = Some(count as usize),
                ("threads", _) => return Err(Error::invalid("expected from 1 to 1024 threads")),
                ("devices", Some(number @ 1..)) => count = number as usize,
                ("fast_math", Some(flag)) => options.fast_math = flag != 0,
                ("exact_contractions", Some(flag)) => options.exact_contractions = flag != 0,
                ("seed", Some(seed)) => options.seed = Some(seed as u64),
                ("num_nodes", Some(number @ 1..)) => processes = number as usize,
                ("node_id", Some(number @ 0..)) => process = number as usize,
                ("partition_index", _) => {}
                ("mpi_library", _) if let Some(path) = option.text() => libraries = vec![path],
                _ => {
                    return Err(Error::invalid(format!(
                        "unknown or wrong option {name:?}: expected the integers `threads`, `devices`, `seed`, \
                         `num_nodes` and `node_id`, the flags `fast_math` and `exact_contractions`, or the path `mpi_library`"
                    )));
                }
            }
        }
        let most = if processes > 1 { world::MOST_LOCAL_DEVICES } else { Grid::MOST_DEVICES };
        if count > most || process >= processes {
            return Err(Error::invalid(format!(
                "expected at most {most} devices in one of {processes} processes, found {count} in process {process}"
            )));
        }
        let members = match processes {
            1 => vec![world::Member { devices: count, shares_machine: true }],
            _ => world::join(&libraries, process, processes, count)
                .map_err(|error| Error::new(Code::FAILED_PRECONDITION, error.to_string()))?,
        };
        // Asking the system takes as long as compiling a small program.
        options.threads = options
            .threads
            .or_else(|| fair_threads(members.iter().filter(|own| own.shares_machine).count()));
        devices::exchange::register(&mut options.library);
        crate::handlers::register(&mut options.library);

        let devices =
            devices::create(&Vec::from_iter(members.iter().map(|own| own.devices)), process);
        let local_devices =
            Vec::from_iter(devices.iter().copied().filter(|device| device.is_local));
        let memories = local_devices.iter().flat_map(|device| *device.memories()).collect();
        let programs = AtomicU64::new(0);
        self.client.write(Box::new(Client {
            options,
            programs,
            process,
            devices,
            local_devices,
            memories,
        }));
        Ok(())
    }
}

/// The usable cores, or this process's share of the machine's if that is less.
#[allow(unsafe_code)]
fn fair_threads(processes: usize) -> Option<usize> {
    let usable = std::thread::available_parallelism().ok().map(NonZeroUsize::get)?;
    #[cfg(windows)]
    let all = usable;
    #[cfg(unix)]
    // SAFETY: this only reads a number.
    let all = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(usable as _) as usize;
    Some(usable.min(all / processes).max(1))
}

#[repr(C)]
pub struct LookUpDevice<'a> {
    client: &'a Client,
    id: i32,
    device: Out<&'static Device>,
}

impl LookUpDevice<'_> {
    pub fn among_all(&mut self) -> Result {
        self.device.write(self.client.device(self.id.into())?);
        Ok(())
    }

    pub fn among_local(&mut self) -> Result {
        self.device.write(find(&self.client.local_devices, self.id.into())?);
        Ok(())
    }
}

#[repr(C)]
pub struct DefaultAssignment<'a> {
    client: &'a Client,
    replicas: i32,
    partitions: i32,
    room: usize,
    ids: *mut i32,
}

impl DefaultAssignment<'_> {
    #[allow(unsafe_code)]
    pub fn run(&mut self) -> Result {
        let devices = self
            .client
            .default_devices(self.replicas.max(0) as usize * self.partitions.max(0) as usize)?;
        if self.room < devices.len() {
            return Err(Error::invalid("there is no room for the assignment"));
        }
        // SAFETY: the host has lent this much room.
        devices
            .iter()
            .enumerate()
            .for_each(|(place, device)| unsafe { self.ids.add(place).write(device.id as i32) });
        Ok(())
    }
}
