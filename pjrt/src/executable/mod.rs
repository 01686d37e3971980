//! Compiled programs, and what a host asks about them.

mod execute;
mod protos;
mod reports;

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;
pub use execute::Execute;
use hlolift::hosting::{Code as Generated, Grid, Interface, Manner, Program, Slot};
use hlolift::{Instance, Model, Options, Type};
use prost::Message;
use protos::{Assignment, CompileOptions, Stored};
pub use reports::AskProgram;

use crate::client::Client;
use crate::devices::{Device, MEMORY_KINDS};
use crate::error::{Code, Error, Result};
use crate::ffi::{Counted, Lent, NamedValue, Out, Slice, StringList, Strings, Struct};
use crate::host::{self, TOKEN};
use crate::layouts::RowMajor;
use crate::turns::Turns;

/// All that a program was compiled from. Reports and traces compile it again, so that nothing else need be kept.
struct Source {
    code: Bytes,
    compile_options: Vec<u8>,
    grid: Grid,
    shares_memory: bool,
    options: Options,
}

impl Source {
    fn program(&self) -> Result<Program> {
        let model = Model::from_bytes(self.code.clone())?;
        Ok(Program::new(model, self.grid, self.shares_memory, self.options.clone())?)
    }
}

/// The parameters or the results, as the host counts them: with tokens.
struct Side {
    /// For each, its number among the tensors.
    tensors: Vec<Option<usize>>,
    /// For each tensor, a device's block.
    types: Vec<Type>,
    kinds: Vec<usize>,
    kind_names: Strings,
    shardings: Strings,
    ranks: Vec<usize>,
    layouts: Vec<&'static RowMajor>,
}

/// It is known apart from the devices that it is loaded on.
pub struct Executable {
    source: Source,
    name: String,
    interface: Interface,
    manner: Manner,
    sides: [Side; 2],
    elements: Vec<i32>,
    /// Those of all results, one after another.
    dims: Vec<usize>,
    /// The tensors that a call gives up.
    donated: Vec<usize>,
    code_bytes: usize,
    fingerprint: OnceLock<String>,
    text: OnceLock<String>,
    costs: OnceLock<hlolift::hosting::Costs>,
    properties: OnceLock<[Struct<NamedValue>; 2]>,
}

/// What a call runs.
struct Runnable {
    generated: Generated,
    /// Whether one copy may wait for another.
    has_collectives: bool,
    /// For each copy of a program with random ops, which keep their places from call to call.
    instances: Vec<Turns<Option<Instance>>>,
    /// The same code, made to note its kernels for a trace.
    recording: OnceLock<Option<Generated>>,
}

pub struct Loaded {
    executable: Arc<Executable>,
    /// Absent once it is deleted.
    runnable: Mutex<Option<Arc<Runnable>>>,
    /// As the program numbers them.
    devices: Vec<&'static Device>,
    /// Those of this process, and their numbers.
    local_devices: Vec<&'static Device>,
    local_numbers: Vec<usize>,
    logical_ids: Vec<[i32; 2]>,
    _scratch: crate::scratch::User,
}

impl Side {
    fn new(
        slots: &[Slot],
        types: Vec<Type>,
        shardings: &[hlolift::hosting::Sharding],
        devices: usize,
    ) -> Result<Self> {
        let mut numbers = 0..;
        let tensors =
            Vec::from_iter(slots.iter().map(|slot| slot.rank.and_then(|_| numbers.next())));
        let ranks =
            Vec::from_iter(tensors.iter().map(|tensor| tensor.map_or(0, |own| types[own].rank())));
        for (slot, &rank) in slots.iter().zip(&ranks) {
            slot.layout.iter().try_for_each(|mode| RowMajor::of_rank(rank).check_mode(mode))?;
        }
        let kind = |slot: &Slot| {
            let name = slot.memory_kind.as_deref().unwrap_or(MEMORY_KINDS[0]);
            let unknown = || {
                Error::invalid(format!(
                    "expected a memory kind among {MEMORY_KINDS:?}, found {name:?}"
                ))
            };
            MEMORY_KINDS.iter().position(|&kind| kind == name).ok_or_else(unknown)
        };
        let kinds: Vec<_> = slots.iter().map(kind).collect::<Result<_>>()?;
        let sharding =
            |tensor: &Option<usize>| protos::sharding(tensor.map(|own| &shardings[own]), devices);
        Ok(Self {
            kind_names: Strings::new(kinds.iter().map(|&kind| MEMORY_KINDS[kind].into()).collect()),
            shardings: Strings::new(tensors.iter().filter(|_| devices > 1).map(sharding).collect()),
            layouts: ranks.iter().map(|&rank| RowMajor::of_rank(rank)).collect(),
            tensors,
            types,
            kinds,
            ranks,
        })
    }
}

fn load(client: &Client, code: Bytes, compile_options: &[u8]) -> Result<Box<Loaded>> {
    let stated = CompileOptions::decode(compile_options).map_err(Error::invalid)?;
    let build = stated.build.unwrap_or_default();
    let grid = Grid {
        replicas: build.replicas.max(1) as usize,
        partitions: build.partitions.max(1) as usize,
    };
    if grid.replicas.saturating_mul(grid.partitions) > Grid::MOST_DEVICES {
        return Err(Error::invalid(format!(
            "a program may have at most {} devices",
            Grid::MOST_DEVICES
        )));
    }
    let devices: Vec<_> = match build.assignment {
        Some(assignment) => {
            assignment.ids(grid)?.into_iter().map(|id| client.device(id)).collect::<Result<_>>()?
        }
        None => client.default_devices(grid.devices())?.into(),
    };
    let shares_memory = devices.iter().all(|device| device.is_local);
    let (compile_options, options) = (compile_options.into(), client.options_for_next_program());
    let source = Source { code, compile_options, grid, shares_memory, options };
    let program = source.program()?;
    #[cfg(feature = "python")]
    for (key, sharding) in &program.inspected {
        crate::handlers::python::tell_sharding(
            key,
            &protos::sharding(Some(sharding), devices.len()),
        )
        .map_err(Error::invalid)?;
    }
    let generated = program.compile(None)?;
    let Program { name, slots, interface, manner, has_collectives, .. } = program;

    // A merged function has each block of a tensor, and a copy just its own.
    let side = |side: usize, types: &[Type], shardings: &[hlolift::hosting::Sharding]| {
        let counts = shardings
            .iter()
            .map(|own| if manner == Manner::Merged { own.block_count() } else { 1 });
        let firsts = counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count)));
        Side::new(
            &slots[side],
            firsts.map(|first| types[first].clone()).collect(),
            shardings,
            devices.len(),
        )
    };
    let compiled = &generated.compiled;
    let sides = [
        side(0, compiled.arguments(), &interface.parameters)?,
        side(1, compiled.results(), &interface.results)?,
    ];
    let Side { tensors, types, .. } = &sides[1];
    let executable = Executable {
        elements: tensors
            .iter()
            .map(|own| own.map_or(TOKEN, |own| host::describe(types[own].element).0))
            .collect(),
        dims: types.iter().flat_map(|ty| ty.dims.clone()).collect(),
        donated: generated.donated.clone(),
        code_bytes: generated.bytes,
        source,
        name,
        interface,
        manner,
        sides,
        fingerprint: OnceLock::new(),
        text: OnceLock::new(),
        costs: OnceLock::new(),
        properties: OnceLock::new(),
    };
    let local_numbers =
        Vec::from_iter((0..devices.len()).filter(|&number| devices[number].is_local));
    let instances =
        local_numbers.iter().filter(|_| compiled.is_stateful()).map(|_| Turns::default()).collect();
    let runnable = Runnable { generated, has_collectives, instances, recording: OnceLock::new() };
    let logical = |&number: &usize| {
        [number / grid.partitions, number % grid.partitions].map(|own| own as i32)
    };
    Ok(Box::new(Loaded {
        executable: executable.into(),
        runnable: Some(runnable.into()).into(),
        local_devices: local_numbers.iter().map(|&number| devices[number]).collect(),
        logical_ids: local_numbers.iter().map(logical).collect(),
        local_numbers,
        devices,
        _scratch: crate::scratch::User,
    }))
}

#[repr(C)]
struct Given {
    code: Slice<u8>,
    format: Slice<u8>,
}

#[repr(C)]
pub struct Compile<'a> {
    client: &'a Client,
    program: &'a Struct<Given>,
    options: Slice<u8>,
    loaded: Out<Box<Loaded>>,
}

impl Compile<'_> {
    pub fn run(&mut self) -> Result {
        let Given { code, format } = &self.program.fields;
        if format.get() != b"mlir" {
            let format = String::from_utf8_lossy(format.get());
            let message = format!("expected a program in the format \"mlir\", found {format:?}");
            return Err(Error::new(Code::UNIMPLEMENTED, message));
        }
        self.loaded.write(load(
            self.client,
            Bytes::copy_from_slice(code.get()),
            self.options.get(),
        )?);
        Ok(())
    }
}

#[repr(C)]
pub struct Deserialize<'a> {
    client: &'a Client,
    bytes: Slice<u8>,
    loaded: Out<Box<Loaded>>,
    other_options: Slice<u8>,
}

impl Deserialize<'_> {
    pub fn run(&mut self) -> Result {
        let Stored { code, compile_options, .. } = Stored::read(self.bytes.get())?;
        let options = Some(self.other_options.get()).filter(|own| !own.is_empty());
        self.loaded.write(load(self.client, code, options.unwrap_or(&compile_options))?);
        Ok(())
    }
}

#[repr(C)]
pub struct Shapes {
    count: usize,
    dims: *const usize,
    ranks: *const usize,
}

impl Executable {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn grid(&self) -> Grid {
        self.source.grid
    }

    pub fn elements(&self) -> &[i32] {
        &self.elements
    }

    pub fn shapes(&self) -> Shapes {
        let ranks = &self.sides[1].ranks;
        Shapes { count: ranks.len(), dims: self.dims.as_ptr(), ranks: ranks.as_ptr() }
    }

    /// `side` is 0 for the parameters and 1 for the results, here and below.
    pub fn memory_kinds(&self, side: usize) -> StringList {
        self.sides[side].kind_names.list()
    }

    pub fn shardings(&self, side: usize) -> StringList {
        self.sides[side].shardings.list()
    }

    pub fn layouts(&self, side: usize) -> Counted<&'static RowMajor> {
        let layouts = &self.sides[side].layouts;
        Counted(layouts.len(), layouts.as_ptr())
    }

    pub fn fingerprint(&self) -> &str {
        let Source { code, compile_options, .. } = &self.source;
        let hash = || {
            std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default()
                .hash_one((code, compile_options))
        };
        self.fingerprint.get_or_init(|| format!("{:016x}", hash()))
    }

    pub fn compile_options(&self) -> Lent<u8> {
        Lent::new(self.source.compile_options.clone())
    }

    pub fn serialize(&self) -> Lent<u8> {
        Lent::new(Stored::write(self.source.code.clone(), self.source.compile_options.clone()))
    }
}

impl Loaded {
    fn runnable(&self) -> MutexGuard<'_, Option<Arc<Runnable>>> {
        self.runnable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    pub fn local_devices(&self) -> &[&'static Device] {
        &self.local_devices
    }

    pub fn logical_ids(&self) -> &[[i32; 2]] {
        &self.logical_ids
    }

    pub fn assignment(&self) -> Lent<u8> {
        Lent::new(Assignment::new(self.executable.grid(), &self.devices).encode_to_vec())
    }

    pub fn delete(&self) -> Result {
        let runnable = self.runnable().take();
        drop(runnable);
        Ok(())
    }

    pub fn is_deleted(&self) -> bool {
        self.runnable().is_none()
    }
}
