//! A program with its weights bound, and the state of one caller.

#![allow(unsafe_code)]

mod scratch;

use std::sync::Arc;

use bytes::Bytes;
use hlo::{Error, Literal, Result, Type, require};

pub use self::scratch::Scratch;
use crate::abi::ALIGNMENT;
use crate::memory::{Buffer, check_memory, guard};
use crate::routine::Routine;
use crate::{Input, Library, Pool, Program, Stage, Tensor};

/// How one of a model's parameters gets its value.
#[derive(Clone, Debug)]
pub enum Parameter {
    Weight(Tensor),
    /// Each call passes it. The arguments keep their order.
    Argument(Type),
    /// A name and a first value. Each instance keeps the value from one call to the next. To the
    /// code, the variables are parameters that are donated to its last results.
    Variable(String, Tensor),
}

impl Parameter {
    pub fn ty(&self) -> &Type {
        match self {
            Self::Weight(value) | Self::Variable(_, value) => value.ty(),
            Self::Argument(ty) => ty,
        }
    }
}

/// Compiled code and its weights. Clones share them, and the last one frees them.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

struct Loaded {
    routine: Routine,
    arguments: Vec<Type>,
    variables: Vec<(String, Tensor)>,
    /// For each of the executable's parameters.
    sources: Vec<Source>,
    /// The pairs of an executable's parameter and the argument that it is.
    argument_slots: Vec<(usize, usize)>,
    /// For each result, the parameter that is donated to it.
    donors: Vec<Option<usize>>,
}

enum Source {
    Fixed(Tensor),
    Argument(usize),
    Variable,
}

impl Model {
    /// Resolves the library calls and prepares the weights. Only what the main function reads is
    /// kept.
    #[doc(hidden)]
    pub fn load(
        program: Program,
        parameters: Vec<Parameter>,
        library: &Library,
        pool: Arc<Pool>,
    ) -> Result<Self> {
        let routine = Routine::new(program.main.executable, library, Arc::clone(&pool))?;
        let prepared_types = program.prepare.iter().flat_map(|stage| &stage.executable.results);
        let needed = prepared_types.map(Type::bytes);
        check_memory(needed.fold(routine.working_bytes(), usize::saturating_add), "the model")?;
        let prepared = match program.prepare {
            Some(stage) => stage.prepare(&parameters, library, pool)?,
            None => Vec::new(),
        };

        let (mut arguments, mut variables) = (Vec::new(), Vec::new());
        let mut argument_numbers = Vec::with_capacity(parameters.len());
        for parameter in &parameters {
            argument_numbers.push(arguments.len());
            match parameter {
                Parameter::Argument(ty) => arguments.push(ty.clone()),
                Parameter::Variable(name, first) => variables.push((name.clone(), first.clone())),
                Parameter::Weight(_) => {}
            }
        }
        let (mut sources, mut argument_slots) = (Vec::new(), Vec::new());
        for (slot, ty) in routine.executable.parameters.iter().enumerate() {
            sources.push(match program.main.inputs[slot] {
                Input::Prepared(number) => {
                    assert_eq!(prepared[number].ty(), ty);
                    Source::Fixed(prepared[number].clone())
                }
                Input::Parameter(number) => match checked(&parameters, number, ty)? {
                    Parameter::Weight(weight) => Source::Fixed(weight.clone()),
                    Parameter::Variable(..) => Source::Variable,
                    Parameter::Argument(_) => {
                        argument_slots.push((slot, argument_numbers[number]));
                        Source::Argument(argument_numbers[number])
                    }
                },
            });
        }
        let mut donors = vec![None; routine.executable.results.len()];
        for &(parameter, result) in &routine.executable.donations {
            donors[result] = Some(parameter);
        }
        let first_variable = donors.len() - variables.len();
        let variable_types = variables.iter().map(|(_, first)| first.ty());
        assert!(variable_types.eq(&routine.executable.results[first_variable..]));
        Ok(Self(Arc::new(Loaded {
            routine,
            arguments,
            variables,
            sources,
            argument_slots,
            donors,
        })))
    }

    /// The types of a call's arguments.
    pub fn arguments(&self) -> &[Type] {
        &self.0.arguments
    }

    /// The types of a call's results.
    pub fn results(&self) -> &[Type] {
        let all = &self.0.routine.executable.results;
        &all[..all.len() - self.0.variables.len()]
    }

    /// Allocates what one caller needs.
    pub fn instance(&self) -> Result<Instance> {
        let Loaded { routine, sources, variables, .. } = &*self.0;
        let mut buffers = routine.buffer_table();
        for (buffer, source) in buffers.iter_mut().zip(sources) {
            if let Source::Fixed(tensor) = source {
                *buffer = tensor.pointer();
            }
        }
        let results = self.results().iter().cloned().map(Tensor::zeros);
        let variables = variables.iter().map(|(_, first)| Ok(first.clone()));
        Ok(Instance {
            model: self.clone(),
            arena: routine.arena()?,
            buffers,
            results: results.chain(variables).collect::<Result<_>>()?,
            spares: vec![None; routine.executable.results.len()],
            given_up: Vec::with_capacity(self.arguments().len()),
        })
    }
}

/// The numbered parameter, if it has the type that the code was compiled for.
fn checked<'a>(parameters: &'a [Parameter], number: usize, ty: &Type) -> Result<&'a Parameter> {
    let missing = || Error::new(format!("parameter {number} is missing: expected {ty}"));
    let parameter = parameters.get(number).ok_or_else(missing)?;
    let found = parameter.ty();
    require!(
        found == ty,
        "parameter {number} has the wrong type or shape: expected {ty}, found {found}"
    );
    Ok(parameter)
}

impl Stage {
    /// Runs a stage whose inputs are all weights.
    pub fn prepare(
        self,
        parameters: &[Parameter],
        library: &Library,
        pool: Arc<Pool>,
    ) -> Result<Vec<Tensor>> {
        let routine = Routine::new(self.executable, library, pool)?;
        let executable = &routine.executable;
        check_memory(routine.working_bytes(), "preparing the weights")?;
        let mut buffers = routine.buffer_table();
        for (slot, ty) in executable.parameters.iter().enumerate() {
            let Input::Parameter(number) = self.inputs[slot] else {
                unreachable!("nothing is prepared yet")
            };
            let Parameter::Weight(weight) = checked(parameters, number, ty)? else {
                return Err(Error::new(format!("parameter {number} was compiled as a weight")));
            };
            buffers[slot] = weight.pointer();
        }

        // The results share one slab, so that middling weights get huge pages too.
        let group_size = if guard().is_some() { 1 } else { executable.results.len().max(1) };
        let first_result = executable.parameters.len();
        let (mut slabs, mut places) = (Vec::new(), Vec::new());
        for group in executable.results.chunks(group_size) {
            let mut end = 0usize;
            for ty in group {
                let start = end.next_multiple_of(ALIGNMENT);
                end = start + ty.bytes();
                places.push((slabs.len(), start..end));
            }
            slabs.push(Buffer::zeroed(end)?);
        }
        for (result, (slab, range)) in places.iter().enumerate() {
            buffers[first_result + result] = slabs[*slab].pointer().wrapping_add(range.start);
        }
        for &(parameter, result) in &executable.donations {
            let (weight, target) = (buffers[parameter], buffers[first_result + result]);
            // SAFETY: a weight and a fresh result, both of this type.
            unsafe { target.copy_from_nonoverlapping(weight, executable.results[result].bytes()) };
            buffers[parameter] = target;
        }
        // SAFETY: the weights' types were checked, and each result has a range of its own.
        unsafe { routine.run(&mut routine.arena()?, &buffers)? };

        let slabs: Vec<_> = slabs.into_iter().map(Bytes::from_owner).collect();
        let results = executable.results.iter().zip(places);
        results
            .map(|(ty, (slab, range))| {
                Ok(Literal::new(ty.clone(), slabs[slab].slice(range))?.into())
            })
            .collect()
    }
}

/// One caller's scratch memory, variables and results. In a steady state its calls allocate nothing.
pub struct Instance {
    model: Model,
    arena: Buffer,
    buffers: Vec<*mut u8>,
    /// And then the variables.
    results: Vec<Tensor>,
    /// For each result, an earlier one that the caller still held. A loop that feeds results back
    /// alternates between the two.
    spares: Vec<Option<Tensor>>,
    /// Room for the arguments of [`Self::call_donating`]. Empty between calls.
    given_up: Vec<Tensor>,
}

// SAFETY: `buffers` is only followed during a call, when it points into tensors that are `Sync`.
unsafe impl Send for Instance {}
// SAFETY: no method that takes `&self` follows `buffers`.
unsafe impl Sync for Instance {}

impl Instance {
    /// The model that this is an instance of.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The results of the last call.
    pub fn results(&self) -> &[Tensor] {
        &self.results[..self.model.results().len()]
    }

    /// The names and present values of the variables, which each call updates in place.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let names = self.model.0.variables.iter().map(|(name, _)| &name[..]);
        names.zip(&self.results[self.model.results().len()..])
    }

    /// Runs the model. Clone a result to keep it: its buffer is reused only after the last clone
    /// is dropped.
    pub fn call(&mut self, arguments: &[Tensor]) -> Result<&[Tensor]> {
        self.run(arguments, false)?;
        Ok(self.results())
    }

    /// As [`Self::call`], but an argument that the model marks as donated is updated in place if
    /// the caller has kept no clone of it.
    pub fn call_donating(
        &mut self,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> Result<&[Tensor]> {
        let mut given_up = std::mem::take(&mut self.given_up);
        given_up.extend(arguments);
        let outcome = self.run(&given_up, true);
        given_up.clear();
        self.given_up = given_up;
        outcome.map(|()| self.results())
    }

    fn run(&mut self, arguments: &[Tensor], given_up: bool) -> Result<()> {
        let model = &*self.model.0;
        check_arguments(&model.arguments, arguments)?;
        for &(slot, argument) in &model.argument_slots {
            self.buffers[slot] = arguments[argument].pointer();
        }
        let slots = self.results.iter_mut().zip(&mut self.spares).zip(&model.donors);
        for (number, ((result, spare), donor)) in slots.enumerate() {
            match donor.map(|donor| &model.sources[donor]) {
                Some(&Source::Argument(n)) if given_up && adopt(&arguments[n], result, spare) => {}
                Some(&Source::Argument(n)) => copy(&arguments[n], result, spare)?,
                Some(Source::Fixed(weight)) => copy(weight, result, spare)?,
                Some(Source::Variable) => _ = result.make_mut()?,
                None => make_writable(result, spare)?,
            }
            if let Some(donor) = *donor {
                self.buffers[donor] = result.pointer();
            }
            self.buffers[model.sources.len() + number] = result.pointer();
        }
        // SAFETY: the types were checked, and nobody else can see the results' buffers.
        unsafe { model.routine.run(&mut self.arena, &self.buffers) }
    }
}

fn check_arguments(expected: &[Type], arguments: &[Tensor]) -> Result<()> {
    require!(
        arguments.len() == expected.len(),
        "expected {} arguments, found {}",
        expected.len(),
        arguments.len()
    );
    for (number, (expected, argument)) in expected.iter().zip(arguments).enumerate() {
        let found = argument.ty();
        let fault = if found.element == expected.element { "shape" } else { "element type" };
        require!(
            found.element == expected.element && found.dims.iter().eq(&expected.dims),
            "argument {number} has the wrong {fault}: expected {expected}, found {found}"
        );
    }
    Ok(())
}

/// Makes `result` a tensor that nobody else holds.
fn make_writable(result: &mut Tensor, spare: &mut Option<Tensor>) -> Result<()> {
    if !result.is_writable_by(1) {
        let free = match spare.take().filter(|spare| spare.is_writable_by(1)) {
            Some(free) => free,
            None => Tensor::zeros(result.ty().clone())?,
        };
        *spare = Some(std::mem::replace(result, free));
    }
    Ok(())
}

/// Makes `argument` the result, unless someone besides this call and this instance holds it.
fn adopt(argument: &Tensor, result: &mut Tensor, spare: &mut Option<Tensor>) -> bool {
    let is_spare = spare.as_ref().is_some_and(|spare| spare.is(argument));
    let alone = argument.is_writable_by(1 + usize::from(result.is(argument) || is_spare));
    if alone {
        *spare = None;
        *result = argument.clone();
    }
    alone
}

fn copy(source: &Tensor, result: &mut Tensor, spare: &mut Option<Tensor>) -> Result<()> {
    make_writable(result, spare)?;
    result.make_mut()?.1.copy_from_slice(source.bytes());
    Ok(())
}
