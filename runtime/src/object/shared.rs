//! Loads a shared library that `hlolift compile` made.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use ::object::{Object, ObjectKind};
use bytes::Bytes;
use hlo::{Dim, ElementType, Error, Literal, Result, Type, require};

use super::interface::{AnyCall, Call, OpenCall, WEIGHTS_EXTENSION, suffix};
use super::{Check, Description, Formulas};
use crate::files::source::{copy_of_code, fetched};
use crate::memory::{self, Buffer, path_of};
use crate::process::in_default_float_mode;
use crate::{EntryPoint, Executable, Input, Library, Model, Parameter, Part, Pool, Program};
use crate::{OpenSizes, Tensor, read_file};

/// A compiled model in a `.so`, `.dylib` or `.dll`. The [crate]'s description has an example.
pub struct SharedObject {
    library: Arc<Opened>,
    description: Description,
    seed: Option<u64>,
    /// The weights, if they have a file of their own.
    beside: Option<Bytes>,
}

struct Opened {
    symbols: libloading::Library,
    /// The system knows the library by the number of this file, which no other may get meanwhile.
    _copy: Option<File>,
}

impl SharedObject {
    /// Opens a library that holds one model. What runs is a private copy, so the file may be
    /// rewritten afterwards.
    ///
    /// # Safety
    /// This runs the file's code. It must be as `hlolift compile` made it.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let attempt = || {
            let unreadable = |error| Error::new(format!("cannot read: {error}"));
            let file = File::open(path).map_err(unreadable)?;
            let copy =
                copy_of_code(&file).map_err(unreadable)?.filter(|copy| path_of(copy).exists());
            let weights = path.with_extension(WEIGHTS_EXTENSION);
            let (contents, path) = match &copy {
                Some(copy) => (memory::map(copy).and_then(fetched), Ok(path_of(copy))),
                // The system would search its own folders for a bare name.
                None => (read_file(path), std::path::absolute(path)),
            };
            let name = model_name(&contents.map_err(unreadable)?)?;
            let path = path.map_err(unreadable)?;
            // SAFETY: the caller's promise.
            let symbols = unsafe { libloading::Library::new(path) }.map_err(refused)?;
            let library = Opened { symbols, _copy: copy };
            let json: *const c_char = address(&library, &name, suffix::DESCRIPTION)?.cast();
            // SAFETY: a description ends in a zero byte.
            let description = Description::parse(unsafe { CStr::from_ptr(json) }.to_bytes())?;
            let beside = description
                .weights_are_beside
                .then(|| read_weights(&weights, description.weight_bytes))
                .transpose()?;
            Ok(Self { library: library.into(), description, seed: None, beside })
        };
        in_default_float_mode(attempt)
            .map_err(|error: Error| Error::new(format!("{}: {error}", path.display())))
    }

    /// The names and types of what the model takes and gives.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Seeds the random ops that have no seed of their own, in the models that are loaded from now on.
    pub fn set_seed(&mut self, seed: u64) {
        self.seed = Some(seed);
    }

    /// Makes the model callable, on that many threads or else one for each usable core. Its custom
    /// calls come from `library`.
    pub fn load(&self, library: &Library, threads: Option<usize>) -> Result<Model> {
        let Description { variables, sizes, .. } = &self.description;
        let Formulas { sizing, mut results, scratch_bytes, extents } =
            self.description.formulas()?;
        let mut parameters =
            Vec::from_iter(sizing.arguments.iter().cloned().map(Parameter::Argument));
        let open = sizes.as_ref().map(|sizes| OpenSizes { sizing, example: sizes.example() });
        let mut own_symbols = Vec::new();
        for &number in &self.description.found_results {
            let first = sizes.as_ref().map_or(0, |sizes| sizes.symbols.len()) + own_symbols.len();
            let found = |(last, number)| Dim::found(number, format!("found{number}"), 0, last);
            let words =
                Vec::from_iter(results[number].extent().into_iter().zip(first..).map(found));
            own_symbols.extend(words.iter().filter_map(|word| word.as_symbol()));
            results[number].dims = words[1..].into();
        }
        let mut donations: Vec<_> = self.description.donations().collect();
        for variable in variables {
            let ty = variable.ty.0.clone();
            let bytes =
                Buffer::copy_of(self.data(suffix::INITIAL, variable.offset, ty.bytes())?)?;
            donations.push((parameters.len(), results.len()));
            results.push((&ty).into());
            let first = match self.seed.filter(|_| hlo::seed::is_variable(&variable.name, &ty)) {
                None => Tensor::owning(ty, bytes),
                given => hlo::seed::value(given).into(),
            };
            parameters.push(Parameter::Variable(variable.name.clone(), first));
        }
        let call = address(&self.library, &self.description.name, suffix::CALL)?;
        let executable = Executable {
            code_bytes: 0,
            own_symbols,
            entry: EntryPoint::Object {
                // SAFETY: the interface gives the symbol this type.
                call: unsafe {
                    match sizes {
                        None => AnyCall::Fixed(std::mem::transmute::<*const u8, Call>(call)),
                        Some(_) => AnyCall::Open(std::mem::transmute::<*const u8, OpenCall>(call)),
                    }
                },
                cpu: self.description.cpu.clone(),
            },
            code: self.library.clone(),
            parameters: parameters.iter().map(|parameter| parameter.ty()).collect(),
            results,
            extents,
            constants: vec![self.weights()?],
            arena_bytes: scratch_bytes,
            library_calls: self.description.sites()?,
            checks: self.description.checks.iter().map(Check::site).collect(),
            donations,
        };
        let main =
            Part { executable, inputs: (0..parameters.len()).map(Input::Parameter).collect() };
        Model::load(
            Program { prepare: None, main, open },
            parameters,
            library,
            Pool::shared(threads)?,
        )
    }

    /// For each argument that was a weight until its gradient was asked for, the value that it had.
    pub fn starting_values(&self) -> Result<Vec<Option<Tensor>>> {
        let value = |ty: &Type, offset| {
            Ok(Tensor::owning(
                ty.clone(),
                Buffer::copy_of(self.data(suffix::START, offset, ty.bytes())?)?,
            ))
        };
        self.description
            .arguments
            .iter()
            .map(|own| own.start.map(|offset| value(&own.ty.0, offset)).transpose())
            .collect()
    }

    /// A file's pages are small, so the weights move to huge ones, as the JIT's are.
    fn weights(&self) -> Result<Literal> {
        const PIECE: usize = 16 << 20;
        let stored = self
            .beside
            .as_deref()
            .map_or_else(|| self.data(suffix::WEIGHTS, 0, self.description.weight_bytes), Ok)?;
        let mut copy = Buffer::zeroed(stored.len())?;
        for (to, from) in copy.as_mut().chunks_mut(PIECE).zip(stored.chunks(PIECE)) {
            to.copy_from_slice(from);
            match self.beside {
                Some(_) => memory::release(from),
                // SAFETY: the weights are read-only pages of the library's file, with no relocation.
                None => unsafe { memory::drop_pages(from) },
            }
        }
        Literal::new(Type::new(ElementType::U8, &[stored.len()]), Bytes::from_owner(copy))
    }

    fn data(&self, suffix: &str, offset: usize, len: usize) -> Result<&[u8]> {
        let start = address(&self.library, &self.description.name, suffix)?;
        // SAFETY: the description gives ranges within the symbol, which `self` keeps mapped.
        Ok(unsafe { std::slice::from_raw_parts(start.add(offset), len) })
    }
}

fn read_weights(path: &Path, len: usize) -> Result<Bytes> {
    let name = path.display();
    let weights = read_file(path)
        .map_err(|error| Error::new(format!("cannot read its weights, {name}: {error}")))?;
    require!(
        weights.len() == len,
        "expected its weights, {name}, to have {len} bytes, found {}",
        weights.len()
    );
    Ok(weights)
}

fn address(library: &Opened, name: &str, suffix: &str) -> Result<*const u8> {
    // SAFETY: any symbol can be taken as an address.
    Ok(*unsafe { library.symbols.get(format!("{name}{suffix}")) }.map_err(refused)?)
}

fn refused(error: libloading::Error) -> Error {
    let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    Error::new(format!("cannot load: {cause}"))
}

/// Reads the file's exports, so that no code runs from one that is not a model for this machine.
fn model_name(contents: &[u8]) -> Result<String> {
    let damaged = |error| Error::new(format!("not a shared library, or a truncated one: {error}"));
    let file = object::File::parse(contents).map_err(damaged)?;
    require!(
        file.kind() == ObjectKind::Dynamic,
        "not a shared library: only a .so, .dylib or .dll from `hlolift compile` can be loaded"
    );
    let architecture = format!("{:?}", file.architecture()).to_lowercase();
    require!(
        architecture == std::env::consts::ARCH,
        "the library is for {architecture}, but this machine is {}",
        std::env::consts::ARCH
    );
    let prefix = if file.format() == object::BinaryFormat::MachO { "_" } else { "" };
    let exports = file.exports().map_err(damaged)?;
    let exports: Vec<_> = exports
        .iter()
        .filter_map(|export| str::from_utf8(export.name()).ok()?.strip_prefix(prefix))
        .collect();
    let names = exports.iter().filter_map(|export| export.strip_suffix(suffix::DESCRIPTION));
    let has = |name: &str, suffix| exports.contains(&&*format!("{name}{suffix}"));
    let mut names: Vec<_> = names.filter(|name| has(name, suffix::CALL)).collect();
    names.sort_unstable();
    match names[..] {
        [name] => Ok(name.into()),
        [] => Err(Error::new("the library holds no model from `hlolift compile`")),
        _ => Err(Error::new(format!("expected one model, found {}", names.join(", ")))),
    }
}
