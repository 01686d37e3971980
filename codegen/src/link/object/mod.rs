//! A model as a relocatable object file: the JIT's code for its main function, its prepared weights,
//! and the C interface of `runtime::object` around them.
//!
//! The bytes depend on the model, the name and the options alone.

mod builder;
mod cpu_check;
mod data;
mod entry;
mod float_mode;
mod measure;

use cranelift::module::{FuncId, Linkage, Module as _, default_libcall_names};
use cranelift_object::object::macho;
use cranelift_object::object::write::{MachOBuildVersion, Object};
use cranelift_object::{ObjectBuilder, ObjectModule};
use data::Blob;
use entry::{Entry, Origin};
use hlo::open::Sizing;
use hlo::{Error, Literal, Location, Result, Shape, require};
use plan::Part;
use plan::memory::Memory;
use runtime::abi::ALIGNMENT;
use runtime::object::interface::suffix;
use runtime::object::{Argument, Check, Description, Formulas, Sizes, TensorType, Variable};
use runtime::{Input, Library, OpenSizes, Parameter, Tensor};
use target_lexicon::{BinaryFormat, OperatingSystem, Triple};

use super::{arena_bytes, check_site, inputs, library_call};
use crate::Module;
use crate::emit::{Compiled, clif};
use crate::kernel::Role;
use crate::target::{Target, internal};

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
    /// A location in words.
    pub place: &'c (dyn Fn(Location) -> String + Sync),
}

pub struct ObjectFile {
    pub description: Description,
    pub triple: Triple,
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
        let is_mach_o = self.triple.binary_format == BinaryFormat::Macho;
        let kind = if is_mach_o { ArchiveKind::Darwin } else { ArchiveKind::Gnu };
        let members = [NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name)];
        ar_archive_writer::write_archive_to_stream(file, &members, kind, false, None)
    }
}

impl Module<'_> {
    /// The module has only a main part. `prepare` runs the work on weights, once the rest is in order.
    pub fn object(
        &self,
        contents: &Contents,
        prepare: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<ObjectFile> {
        let ((main, memory), target) = (&self.program.parts[0], self.target);
        let library_calls: Vec<_> = memory.library_calls.iter().map(library_call).collect();
        library_calls.iter().try_for_each(|call| contents.library.check_if_known(call))?;
        check_size(main, memory, contents.parameters)?;
        let prepared = prepare()?;

        let (initial, variables) = variables(contents.parameters);
        let returned =
            main.function.results().len() - variables.len() - contents.found.len().min(1);
        let mut weights = Blob::default();
        let table =
            buffer_table(main, memory, (contents.parameters, returned), &prepared, &mut weights);
        let checks = Vec::from_iter(
            memory.checks.iter().map(|site| Check::new(&check_site(site), contents.place)),
        );
        let formulas = Formulas {
            sizing: sizing(contents),
            results: main.function.results()[..returned]
                .iter()
                .map(|&x| main.function.ty(x).ceiling())
                .collect(),
            scratch_bytes: arena_bytes(memory).next_multiple_of(ALIGNMENT)
                + entry::overhead(&table),
            extents: main.extents(),
        };
        let seed = variables.iter().position(|own| hlo::seed::is_variable(&own.name, &own.ty.0));
        let entry = Entry {
            main: FuncId::from_u32(self.entries[0] as u32),
            donations: main.donations.clone(),
            table,
            formulas,
            makes_library_calls: !memory.library_calls.is_empty(),
            seed: seed.map(|number| returned + number),
            symbol_count: main.function.own_symbols().last().map_or(0, |last| last.number + 1),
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
            scratch_bytes: scratch_bytes.ok_or_else(no_sizes)?,
            weight_bytes: weights.len(),
            arguments: arguments(contents, types(&formulas.sizing.arguments, example)?, &mut start),
            results: types(&formulas.results, example)?,
            result_names: (0..returned).map(|n| contents.result_names.get(n)?.clone()).collect(),
            variables,
            library_calls: library_calls.iter().map(Into::into).collect(),
            checks,
            sizes: open.map(|_| Sizes::new(formulas, example, contents.place)),
        };
        // No object is made that could not be loaded.
        description.formulas()?;

        let mut module = module(contents.name, &self.emit(false)?, target)?;
        let own_weights = entry.define(&mut module, contents.name, target)?;
        let product = module.finish();
        let symbol = |suffix| format!("{}{suffix}", contents.name);
        let own_weights = product.data_symbol(own_weights);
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
        weights.export(&mut object, &symbol(suffix::WEIGHTS), Some(own_weights));
        name_oldest_macos(&mut object, &triple);
        Ok(ObjectFile { description, triple, object })
    }
}

fn check_size(main: &Part, memory: &Memory, parameters: &[Parameter]) -> Result<()> {
    let is_stored = |input: &Input| match *input {
        Input::Parameter(number) => !matches!(parameters[number], Parameter::Argument(_)),
        Input::Prepared(_) => true,
    };
    let inputs = inputs(main).into_iter().zip(main.function.parameters());
    let stored = inputs
        .filter(|(input, _)| is_stored(input))
        .map(|(_, &x)| main.function.ty(x).bytes().number());
    let bytes = stored
        .chain(memory.constants.iter().map(|constant| constant.ty().bytes()))
        .fold(0, usize::saturating_add);
    require!(
        bytes <= MAX_DATA_BYTES,
        "the weights take {bytes} bytes, but the limit for an object is {MAX_DATA_BYTES}: \
         pass the largest as arguments"
    );
    require!(
        !memory.arena_bytes.is_above(i64::MAX / 2),
        "the model needs more scratch memory than a program can address"
    );
    Ok(())
}

/// Says where each of the main function's buffers is. The fixed ones join `weights`.
fn buffer_table(
    main: &Part,
    memory: &Memory,
    (parameters, returned): (&[Parameter], usize),
    prepared: &[Tensor],
    weights: &mut Blob,
) -> Vec<Origin> {
    let results = main.function.results().len();
    let (mut arguments, mut variables) = (0.., returned..);
    let passed = |parameter: &Parameter| match parameter {
        Parameter::Argument(_) => arguments.next().map(Origin::Input),
        Parameter::Variable(..) => variables.next().map(Origin::Output),
        Parameter::Weight(_) => None,
    };
    let passed: Vec<_> = parameters.iter().map(passed).collect();
    let mut embed = |literal: Literal| Origin::Weights(weights.push(&literal, ALIGNMENT));
    let input = |input: &Input| match *input {
        Input::Prepared(number) => embed((&prepared[number]).into()),
        Input::Parameter(number) => match &parameters[number] {
            Parameter::Weight(weight) => embed(weight.into()),
            _ => passed[number].expect("the caller passes it"),
        },
    };
    let mut table: Vec<_> = inputs(main).iter().map(input).collect();
    table.extend((0..results).map(Origin::Output));
    table.extend(memory.constants.iter().cloned().map(embed));
    table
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

/// A module whose first functions are these, in order, as their relocations expect.
fn module(name: &str, functions: &[Compiled], target: &Target) -> Result<ObjectModule> {
    let builder = ObjectBuilder::new(target.literal.clone(), name, default_libcall_names());
    let mut module = ObjectModule::new(builder.map_err(internal)?);
    for (number, function) in functions.iter().enumerate() {
        let role = if function.role == Role::Kernel { "kernel" } else { "procedure" };
        let (name, signature) =
            (format!("{name}.{role}{number}"), clif::signature(function.role, target));
        let id = module.declare_function(&name, Linkage::Local, &signature).map_err(internal)?;
        module
            .define_function_bytes(id, ALIGNMENT as u64, &function.bytes, &function.relocations)
            .map_err(internal)?;
    }
    Ok(module)
}

/// Apple's linker warns about an object that names no version of the system.
fn name_oldest_macos(object: &mut Object, triple: &Triple) {
    if let OperatingSystem::Darwin(None) | OperatingSystem::MacOSX(None) = triple.operating_system {
        let mut version = MachOBuildVersion::default();
        (version.platform, version.minos) = (macho::PLATFORM_MACOS, 11 << 16);
        object.set_macho_build_version(version);
    }
}
