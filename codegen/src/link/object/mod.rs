//! A model as a relocatable object file: the JIT's code for its main function on each kind of processor, its
//! prepared weights, and the C interface of `runtime::object` around them.
//!
//! The bytes depend on the model, the name and the options alone.

mod builder;
mod cpu_check;
mod data;
mod entry;
mod float_mode;
mod measure;
mod version;

use cranelift::module::default_libcall_names;
use cranelift_object::object::macho;
use cranelift_object::object::write::{MachOBuildVersion, Object};
use cranelift_object::{ObjectBuilder, ObjectModule};
pub use data::Blob;
use entry::Entry;
use hlo::open::Sizing;
use hlo::{Dim, Error, Location, Result, Shape};
use runtime::object::interface::{WEIGHTS_HEADING_BYTES, suffix};
use runtime::object::{Argument, Description, Formulas, Sizes, TensorType, Variable};
use runtime::{Library, OpenSizes, Parameter, Tensor};
use target_lexicon::{BinaryFormat, OperatingSystem, Triple};
use version::Shared;

use crate::Module;
use crate::target::internal;

/// Code reaches its data with signed 32-bit offsets, across whatever else the program holds.
const MAX_DATA_BYTES: usize = 2_000_000_000;

/// What an object holds besides the code of a function.
pub struct Contents<'c> {
    /// A C identifier.
    pub name: &'c str,
    pub parameters: &'c [Parameter],
    /// Only where the arguments have open sizes.
    pub open: Option<OpenSizes>,
    /// The results whose sizes depend on the data. If there are any, the function's last result has their shapes.
    pub found: &'c [usize],
    /// Pairs of a parameter and the result that may take over its memory.
    pub donations: &'c [(usize, usize)],
    /// The name of each parameter that has one.
    pub parameter_names: Vec<Option<String>>,
    /// The values that some arguments had as weights, by their positions among the parameters.
    pub starts: &'c std::collections::BTreeMap<usize, Tensor>,
    pub result_names: Vec<Option<String>>,
    /// Checks the calls that it knows. The others are left to the object's host.
    pub library: &'c Library,
    /// Whether the weights go in a file of their own even if the object could hold them.
    pub keeps_weights_beside: bool,
    /// A location in words.
    pub place: &'c (dyn Fn(Location) -> String + Sync),
}

pub struct ObjectFile {
    pub description: Description,
    pub triple: Triple,
    /// The contents of their file, if the object does not hold them.
    pub weights: Option<Blob>,
    object: Object<'static>,
}

impl ObjectFile {
    pub fn write(&self, file: impl std::io::Write) -> std::io::Result<()> {
        self.object.write_stream(file).map_err(|error| std::io::Error::other(error.to_string()))
    }

    /// Writes a static library whose one member is the object.
    pub fn write_archive(
        &self,
        file: &mut (impl std::io::Write + std::io::Seek),
    ) -> std::io::Result<()> {
        use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
        let bytes = self.object.write().map_err(std::io::Error::other)?;
        let name = format!("{}.o", self.description.name);
        let kind = match self.triple.binary_format {
            BinaryFormat::Macho => ArchiveKind::Darwin,
            BinaryFormat::Coff => ArchiveKind::Coff,
            _ => ArchiveKind::Gnu,
        };
        let members = [NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name)];
        ar_archive_writer::write_archive_to_stream(file, &members, kind, false, None)
    }
}

impl ObjectFile {
    /// The modules are one model for several processors, from the best to the least, and have only main parts.
    /// `prepare` runs the work on weights for the one with this number.
    pub fn new(
        modules: Vec<Module>,
        contents: &Contents,
        prepare: impl Fn(usize) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        let least = modules.last().expect("there is a module");
        let (main, target) = (least.program.parts[0].0, least.target);
        let extents =
            Vec::from_iter(modules.iter().flat_map(|own| own.program.parts[0].0.extents()));
        let own_symbols =
            modules.iter().flat_map(|own| own.program.parts[0].0.function.own_symbols());
        let symbol_count = own_symbols.map(|symbol| symbol.number + 1).max().unwrap_or(0);
        let (initial, variables) = variables(contents.parameters);
        let returned =
            main.function.results().len() - variables.len() - contents.found.len().min(1);

        let builder =
            ObjectBuilder::new(target.literal.clone(), contents.name, default_libcall_names());
        let (mut module, mut shared) =
            (ObjectModule::new(builder.map_err(internal)?), Shared::default());
        let add =
            |(number, own)| shared.add(&mut module, (own, returned), contents, || prepare(number));
        let versions: Vec<_> = modules.into_iter().enumerate().map(add).collect::<Result<_>>()?;
        let Shared { weights, library_calls, checks, .. } = shared;
        let is_beside =
            contents.keeps_weights_beside || weights.len() + initial.len() > MAX_DATA_BYTES;
        let formulas = Formulas {
            sizing: sizing(contents),
            results: main.function.results()[..returned]
                .iter()
                .map(|&x| main.function.ty(x).ceiling())
                .collect(),
            scratch_bytes: versions
                .iter()
                .map(|own| own.scratch_bytes)
                .reduce(Dim::max)
                .unwrap_or(Dim::ZERO),
            extents,
        };
        let seed = variables.iter().position(|own| hlo::seed::is_variable(&own.name, &own.ty.0));
        let entry = Entry {
            versions,
            formulas,
            makes_library_calls: !library_calls.is_empty(),
            stamp: is_beside.then(|| weights.stamp()),
            seed: seed.map(|number| returned + number),
            symbol_count,
            size_checks: (0..checks.len()).filter(|&number| checks[number].bounds_a_size).collect(),
        };
        let triple = target.literal.triple().clone();
        let (formulas, open) = (&entry.formulas, contents.open.as_ref());
        let example = open.map_or(&[][..], |open| &open.example);
        let scratch_bytes =
            formulas.scratch_bytes.at(example).and_then(|bytes| usize::try_from(bytes).ok());
        let mut start = Blob::default();
        let description = Description {
            version: if open.is_none() && contents.found.is_empty() {
                Description::FIXED_VERSION
            } else {
                Description::VERSION
            },
            found_results: contents.found.into(),
            name: contents.name.into(),
            target: triple.to_string(),
            cpu: target.level.to_string(),
            better_cpus: entry
                .versions
                .iter()
                .rev()
                .skip(1)
                .map(|own| own.level.to_string())
                .collect(),
            weights_are_beside: is_beside,
            scratch_bytes: scratch_bytes.ok_or_else(no_sizes)?,
            weight_bytes: weights.len() + if is_beside { WEIGHTS_HEADING_BYTES } else { 0 },
            arguments: arguments(contents, types(&formulas.sizing.arguments, example)?, &mut start),
            results: types(&formulas.results, example)?,
            result_names: (0..returned).map(|n| contents.result_names.get(n)?.clone()).collect(),
            variables,
            library_calls,
            checks,
            sizes: open.map(|_| Sizes::new(formulas, example, contents.place)),
        };
        let bytes = initial.len() + start.len();
        hlo::require!(
            bytes <= MAX_DATA_BYTES,
            "the variables and starting values take {bytes} bytes, but the limit for an object is {MAX_DATA_BYTES}"
        );
        // No object is made that could not be loaded.
        description.formulas()?;

        let own_weights = entry.define(&mut module, contents.name, target)?;
        let product = module.finish();
        let symbol = |suffix| format!("{}{suffix}", contents.name);
        let own_weights = own_weights.map(|id| product.data_symbol(id));
        let mut object = product.object;
        let mut text = Blob::default();
        text.push_bytes((description.to_json() + "\0").into_bytes());
        text.export(&mut object, &symbol(suffix::DESCRIPTION), None);
        if !description.variables.is_empty() {
            initial.export(&mut object, &symbol(suffix::INITIAL), None);
        }
        if description.arguments.iter().any(|argument| argument.start.is_some()) {
            start.pad_to(size_of::<f64>());
            start.export(&mut object, &symbol(suffix::START), None);
        }
        let weights = match entry.stamp {
            Some(stamp) => Some(weights.with_heading(stamp)),
            None => {
                weights.export(&mut object, &symbol(suffix::WEIGHTS), own_weights);
                None
            }
        };
        name_oldest_macos(&mut object, &triple);
        Ok(Self { description, triple, weights, object })
    }
}

fn arguments(contents: &Contents, types: Vec<TensorType>, starts: &mut Blob) -> Vec<Argument> {
    let mut donated_to = vec![None; contents.parameters.len()];
    contents.donations.iter().for_each(|&(parameter, result)| donated_to[parameter] = Some(result));
    let argument = |((position, _), ty): ((usize, _), _)| {
        let name = contents.parameter_names.get(position).cloned().flatten();
        let start = contents.starts.get(&position).map(|value| starts.push_member(value));
        Argument { position, name, ty, donated_to: donated_to[position], start }
    };
    argument_shapes(contents).zip(types).map(argument).collect()
}

/// Each with its position among the parameters.
fn argument_shapes<'c>(contents: &Contents<'c>) -> impl Iterator<Item = (usize, &'c Shape)> {
    contents.parameters.iter().enumerate().filter_map(|(position, parameter)| match parameter {
        Parameter::Argument(shape) => Some((position, shape)),
        _ => None,
    })
}

fn sizing(contents: &Contents) -> Sizing {
    let shapes = argument_shapes(contents).map(|(_, shape)| shape.clone());
    let fixed = || Sizing { arguments: shapes.collect(), ..Sizing::default() };
    contents.open.as_ref().map_or_else(fixed, |open| open.sizing.clone())
}

fn types(shapes: &[Shape], symbols: &[usize]) -> Result<Vec<TensorType>> {
    let ty = |shape: &Shape| {
        let ty = shape.at(symbols).ok_or_else(no_sizes)?;
        ty.check_limits().map(|()| TensorType(ty))
    };
    shapes.iter().map(ty).collect()
}

fn no_sizes() -> Error {
    Error::new("found no sizes within the bounds that the model can take")
}

/// With a structure of their first values.
fn variables(parameters: &[Parameter]) -> (Blob, Vec<Variable>) {
    let (mut initial, mut variables) = (Blob::default(), Vec::new());
    for parameter in parameters {
        let Parameter::Variable(name, value) = parameter else { continue };
        let (ty, offset) = (TensorType(value.ty().clone()), initial.push_member(value));
        variables.push(Variable { name: name.clone(), ty, offset });
    }
    let alignment = variables.iter().map(|variable| variable.ty.0.element.real().bytes()).max();
    initial.pad_to(alignment.unwrap_or(1));
    (initial, variables)
}

/// Apple's linker warns about an object that names no version of the system.
fn name_oldest_macos(object: &mut Object, triple: &Triple) {
    if let OperatingSystem::Darwin(None) | OperatingSystem::MacOSX(None) = triple.operating_system {
        let mut version = MachOBuildVersion::default();
        (version.platform, version.minos) = (macho::PLATFORM_MACOS, 11 << 16);
        object.set_macho_build_version(version);
    }
}
