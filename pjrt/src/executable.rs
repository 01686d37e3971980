//! Compiling and running. A program runs on the calling thread, and its large kernels on the pool.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hlolift::{Compiled, Instance, Model, Scratch, Tensor};
use prost::Message;

use crate::buffer::Buffer;
use crate::client::{self, Client};
use crate::error::{Code, Error, Result};
use crate::event::Handle;
use crate::ffi::{self, Out, Slice, Struct};
use crate::host::{self, TOKEN};
use crate::turns::Turns;

/// A `DeviceAssignmentProto` of one replica of one computation, on device 0.
pub const ASSIGNMENT: &[u8] = &[0x08, 0x01, 0x10, 0x01, 0x1a, 0x03, 0x0a, 0x01, 0x00];

/// What a program's results are, tokens included.
#[derive(Clone, Default)]
pub struct Executable {
    elements: Vec<i32>,
    ranks: Vec<usize>,
    /// Those of all results, one after another.
    dims: Vec<usize>,
}

pub struct Loaded {
    executable: Executable,
    /// Absent once it is deleted.
    compiled: Mutex<Option<Arc<Compiled>>>,
    /// Of a program with random ops, which keep their places from call to call.
    instance: Turns<Option<Instance>>,
    /// Where the arguments of the compiled model are among the host's, which include tokens.
    places: Vec<usize>,
    argument_count: usize,
    _scratch: crate::scratch::User,
}

/// The parts of XLA's `CompileOptionsProto` that say how many devices are wanted.
#[derive(Message)]
struct CompileOptions {
    #[prost(message, tag = "3")]
    build: Option<BuildOptions>,
}

#[derive(Message)]
struct BuildOptions {
    #[prost(int64, tag = "4")]
    replicas: i64,
    #[prost(int64, tag = "5")]
    partitions: i64,
}

#[repr(C)]
struct Program {
    code: Slice<u8>,
    format: Slice<u8>,
}

#[repr(C)]
pub struct Compile<'a> {
    client: &'a Client,
    program: &'a Struct<Program>,
    options: Slice<u8>,
    loaded: Out<Box<Loaded>>,
}

impl Compile<'_> {
    pub fn run(&mut self) -> Result {
        let Program { code, format } = &self.program.fields;
        if format.get() != b"mlir" {
            let format = String::from_utf8_lossy(format.get());
            let message = format!("expected a program in the format \"mlir\", found {format:?}");
            return Err(Error::new(Code::Unimplemented, message));
        }
        let options = CompileOptions::decode(self.options.get()).map_err(Error::invalid)?;
        let BuildOptions { replicas, partitions } = options.build.unwrap_or_default();
        client::check_counts(replicas, partitions)?;

        let model = Model::from_bytes(code.get().to_vec())?;
        let compiled = model.compile(&self.client.options_for_next_program())?;
        let [parameter_tokens, result_tokens] = model.tokens();
        let (mut executable, mut results) = (Executable::default(), compiled.results().iter());
        for position in 0..results.len() + result_tokens.len() {
            let ty = if result_tokens.contains(&position) { None } else { results.next() };
            executable.elements.push(ty.map_or(TOKEN, |ty| host::describe(ty.element).0));
            executable.ranks.push(ty.map_or(0, |ty| ty.rank()));
            executable.dims.extend(ty.iter().flat_map(|ty| &ty.dims));
        }
        let argument_count = compiled.arguments().len() + parameter_tokens.len();
        let places =
            (0..argument_count).filter(|place| !parameter_tokens.contains(place)).collect();
        let compiled = Some(Arc::new(compiled)).into();
        self.loaded.write(Box::new(Loaded {
            executable,
            compiled,
            instance: Turns::default(),
            places,
            argument_count,
            _scratch: crate::scratch::User,
        }));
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
    pub fn result_count(&self) -> Result<usize> {
        Ok(self.elements.len())
    }

    pub fn elements(&self) -> Result<Slice<i32>> {
        Ok(Slice::of(&self.elements))
    }

    pub fn shapes(&self) -> Result<Shapes> {
        Ok(Shapes { count: self.ranks.len(), dims: self.dims.as_ptr(), ranks: self.ranks.as_ptr() })
    }
}

impl Loaded {
    fn compiled(&self) -> MutexGuard<'_, Option<Arc<Compiled>>> {
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn executable(&self) -> Result<Box<Executable>> {
        Ok(self.executable.clone().into())
    }

    /// Takes the arguments out of `scratch`.
    fn call<'s>(
        &self,
        compiled: &Compiled,
        scratch: &'s mut Scratch,
    ) -> hlolift::Result<impl Iterator<Item = Tensor> + use<'s>> {
        let (mut shared, mut own) = (None, Vec::new());
        if compiled.is_stateful() {
            let arguments = scratch.arguments.drain(..);
            own = self.instance.take(|instance| {
                let instance = crate::instance_in(instance, compiled)?;
                Ok(instance.call_donating(arguments)?.to_vec())
            })?;
        } else {
            shared = Some(compiled.call_in(scratch)?);
        }
        Ok(shared.into_iter().flatten().chain(own))
    }

    pub fn delete(&self) -> Result {
        self.compiled().take();
        Ok(self.instance.take(|instance| Ok(instance.take())).map(drop)?)
    }

    pub fn is_deleted(&self) -> Result<bool> {
        Ok(self.compiled().is_none())
    }
}

#[repr(C)]
struct ExecuteOptions {
    _send_and_receive: [usize; 4],
    _launch_id: i32,
    /// The arguments that must not be donated after all.
    kept: Slice<i64>,
}

/// Each list has an entry for each device.
#[repr(C)]
pub struct Execute<'a> {
    loaded: &'a Loaded,
    options: Option<&'a Struct<ExecuteOptions>>,
    arguments: Option<&'a *const &'a Buffer>,
    device_count: usize,
    argument_count: usize,
    results: Option<&'a *mut Box<Buffer>>,
    done: Option<&'a mut Out<Handle>>,
}

impl Execute<'_> {
    pub fn run(&mut self) -> Result {
        let Loaded { executable, places, argument_count, .. } = self.loaded;
        if self.device_count != 1 {
            return Err(client::one_device(format_args!("{} devices", self.device_count)));
        }
        if self.argument_count != *argument_count {
            let found = self.argument_count;
            return Err(Error::invalid(format!(
                "expected {argument_count} arguments, found {found}"
            )));
        }
        let compiled = self.loaded.compiled().clone();
        let compiled = compiled.ok_or_else(|| Error::invalid("the executable has been deleted"))?;
        // SAFETY: the host has passed this many buffers.
        let buffers =
            self.arguments.map_or(&[][..], |&list| unsafe { ffi::items(list, *argument_count) });
        let kept = self.options.map_or(&[][..], |options| options.fields.kept.get());

        crate::scratch::with_scratch(|scratch| {
            for &place in places {
                let tensor = buffers[place].tensor().inspect_err(|_| scratch.arguments.clear())?;
                scratch.arguments.push(tensor);
            }
            for place in compiled.donations().iter().map(|&(argument, _)| places[argument]) {
                if !kept.contains(&(place as i64)) {
                    buffers[place].delete()?;
                }
            }
            let mut results = match self.loaded.call(&compiled, scratch) {
                Err(_) if crate::interrupts::raise_soon() => None,
                results => Some(results?),
            };
            let mut types = compiled.results().iter();
            for (position, &element) in executable.elements.iter().enumerate() {
                let buffer = match (element != TOKEN).then(|| types.next()).flatten() {
                    None => Buffer::token()?,
                    Some(ty) => match results.as_mut().and_then(Iterator::next) {
                        Some(tensor) => Buffer::new(tensor),
                        None => Buffer::never_computed(ty.clone()),
                    },
                };
                let list =
                    self.results.ok_or_else(|| Error::invalid("there is no list for results"))?;
                // SAFETY: the host has made room for each result.
                unsafe { list.add(position).write(buffer) };
            }
            Result::Ok(())
        })?;
        if let Some(done) = &mut self.done {
            done.write(Handle::ready());
        }
        Ok(())
    }
}
