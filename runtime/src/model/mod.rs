//! A program with its weights bound.

mod demand;
mod instance;
mod prepare;
mod scratch;

use std::sync::Arc;

use self::demand::{Needs, Room};
use hlo::open::{Sizing, Solution};
use hlo::{Error, Literal, Result, Shape, Type, require};

pub use self::instance::Instance;
pub use self::scratch::Scratch;
use crate::memory::{check_memory, release_files};
use crate::routine::Routine;
use crate::{Input, Library, Pool, Program, Tensor, twins};

/// How one of a model's parameters gets its value.
#[derive(Clone, Debug)]
pub enum Parameter {
    Weight(Tensor),
    /// Each call passes it. The arguments keep their order.
    Argument(Shape),
    /// A name and a first value. Each instance keeps the value from one call to the next. To the
    /// code, the variables are parameters that are donated to its last results.
    Variable(String, Tensor),
}

impl Parameter {
    pub fn ty(&self) -> Shape {
        match self {
            Self::Weight(value) | Self::Variable(_, value) => value.ty().into(),
            Self::Argument(shape) => shape.clone(),
        }
    }
}

/// Compiled code and its weights. Clones share them, and the last one frees them.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

struct Loaded {
    routine: Routine,
    sizing: Sizing,
    /// The sizes that the types are shown for, which are the only ones unless some are open.
    example: Needs,
    rooms: Vec<Room>,
    /// One more than the greatest number of any symbol.
    symbol_count: usize,
    arguments: Vec<Type>,
    variables: Vec<(String, Tensor)>,
    /// For each of the executable's parameters.
    sources: Vec<Source>,
    /// The pairs of an executable's parameter and the argument that it is.
    argument_slots: Vec<(usize, usize)>,
    /// For each result, the parameter that is donated to it.
    donors: Vec<Option<usize>>,
    /// The result that is the variable of [`hlo::seed`].
    seed: Option<usize>,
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
        Self::load_with(program, parameters, library, pool, |prepared| prepared)
    }

    /// As [`Self::load`], for a program that prepares only some of what it reads. `complete` adds the rest.
    #[doc(hidden)]
    pub fn load_with(
        program: Program,
        parameters: Vec<Parameter>,
        library: &Library,
        pool: Arc<Pool>,
        complete: impl FnOnce(Vec<Tensor>) -> Vec<Tensor>,
    ) -> Result<Self> {
        let mut executable = program.main.executable;
        let constants = program.prepare.iter().flat_map(|part| &part.executable.constants);
        let originals = Vec::from_iter(constants.map(|constant| constant.data().clone()));
        for constant in &mut executable.constants {
            *constant = Literal::from(&Tensor::from(constant.clone()).to_keep()?);
        }
        let routine = Routine::new(executable, library, Arc::clone(&pool))?;
        let prepared_types = program.prepare.iter().flat_map(|stage| &stage.executable.results);
        let (sizing, symbols) = program.open.map(|open| (open.sizing, open.example)).unzip();
        let (mut symbols, own) = (symbols.unwrap_or_default(), &routine.executable.own_symbols);
        symbols.resize(own.last().map_or(0, |last| last.number + 1).max(symbols.len()), 1);
        let mut example = Needs { varies: !symbols.is_empty(), ..Needs::default() };
        let mut solution = Solution::new(symbols);
        example.arena_bytes = routine.measure(&mut solution, &mut example.results)?;
        let working = if example.varies { 0 } else { example.bytes() };
        let needed = prepared_types.map(|shape| shape.bytes().number());
        check_memory(needed.fold(working, usize::saturating_add), "the model")?;
        let prepared = complete(match program.prepare {
            Some(part) => prepare::without_twins(part.prepare(&parameters, library, pool)?)?,
            None => Vec::new(),
        });

        let (mut arguments, mut variables) = (Vec::new(), Vec::new());
        let mut argument_numbers = Vec::with_capacity(parameters.len());
        for parameter in &parameters {
            argument_numbers.push(arguments.len());
            match parameter {
                Parameter::Argument(shape) => {
                    arguments.push(solution.ty(shape).expect("the example has been checked"))
                }
                Parameter::Variable(name, first) => variables.push((name.clone(), first.clone())),
                Parameter::Weight(_) => {}
            }
        }
        let (mut sources, mut argument_slots) = (Vec::new(), Vec::new());
        for (slot, ty) in routine.executable.parameters.iter().enumerate() {
            sources.push(match program.main.inputs[slot] {
                Input::Prepared(number) => {
                    assert_eq!(ty, prepared[number].ty());
                    Source::Fixed(prepared[number].clone())
                }
                Input::Parameter(number) => match checked(&parameters, number, ty)? {
                    Parameter::Weight(weight) => Source::Fixed(match twins::twin(weight) {
                        Some(twin) => twin,
                        None => twins::offer(&weight.to_keep()?),
                    }),
                    Parameter::Variable(..) => Source::Variable,
                    Parameter::Argument(_) => {
                        argument_slots.push((slot, argument_numbers[number]));
                        Source::Argument(argument_numbers[number])
                    }
                },
            });
        }
        let weights = parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Weight(weight) => Some(weight.bytes()),
            _ => None,
        });
        release_files(originals.iter().map(|bytes| &bytes[..]).chain(weights));
        let mut donors = vec![None; routine.executable.results.len()];
        for &(parameter, result) in &routine.executable.donations {
            donors[result] = Some(parameter);
        }
        let first_variable = donors.len() - variables.len();
        let variable_types = variables.iter().map(|(_, first)| first.ty());
        assert!(routine.executable.results[first_variable..].iter().eq(variable_types));
        let seed = variables.iter().position(|(name, x)| hlo::seed::is_variable(name, x.ty()));
        Ok(Self(Arc::new(Loaded {
            rooms: Room::all(&routine.executable),
            symbol_count: solution.symbols.len(),
            routine,
            sizing: sizing.unwrap_or_else(|| Sizing::fixed(&arguments)),
            example,
            arguments,
            variables,
            sources,
            argument_slots,
            donors,
            seed: seed.map(|number| first_variable + number),
        })))
    }

    /// The sizes that it takes.
    #[doc(hidden)]
    pub fn sizing(&self) -> &Sizing {
        &self.0.sizing
    }

    /// Whether it takes arguments of these types.
    #[doc(hidden)]
    pub fn admits<'t>(
        &self,
        types: impl ExactSizeIterator<Item = &'t Type> + Clone,
        solution: &mut Solution,
    ) -> bool {
        self.0.sizing.solve(types, solution).is_ok()
    }

    /// The types of a call's arguments. An open size shows one of its values.
    pub fn arguments(&self) -> &[Type] {
        &self.0.arguments
    }

    /// The weights that a call reads, prepared or as they were given.
    #[doc(hidden)]
    pub fn weights(&self) -> impl Iterator<Item = &Tensor> {
        self.0.sources.iter().filter_map(|source| match source {
            Source::Fixed(weight) => Some(weight),
            _ => None,
        })
    }

    /// The types of a call's results, for those of [`Self::arguments`].
    pub fn results(&self) -> &[Type] {
        let all = &self.0.example.results;
        &all[..all.len() - self.0.variables.len()]
    }
}

/// The numbered parameter, if it has the type that the code was compiled for.
fn checked<'a>(parameters: &'a [Parameter], number: usize, ty: &Shape) -> Result<&'a Parameter> {
    let missing = || Error::new(format!("parameter {number} is missing: expected {ty}"));
    let parameter = parameters.get(number).ok_or_else(missing)?;
    let found = parameter.ty();
    require!(
        found == *ty,
        "parameter {number} has the wrong type or shape: expected {ty}, found {found}"
    );
    Ok(parameter)
}
