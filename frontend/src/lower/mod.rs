//! From source ops to HLO.
//!
//! HLO has no calls, tuples, tokens, quantized types or unknown ranks. So lowering inlines calls,
//! flattens tuples, drops tokens, stores quantized tensors as integers, and works forward from
//! the actual types of the arguments. Each result is checked against the type that was declared.
//!
//! Nothing here names a dialect or an op: all that is known of them is in the [`Table`] that is given.

mod appending;
mod body;
mod branches;
mod cells;
mod data_sizes;
mod demand;
mod devices;
mod draws;
mod frame;
mod gradients;
mod induction;
pub mod initializers;
mod list;
mod loops;
pub mod objects;
mod op;
mod open;
mod scope;
mod shape_values;
mod survey;
mod table;
mod treatment;
mod values;
mod variables;
mod varying;

use std::collections::{BTreeSet, VecDeque};

pub use body::Body;
pub use cells::{Cell, Origin};
pub use data_sizes::{Capacity, Mark};
pub use devices::Passed;
use frame::Context;
pub use frame::Frame;
use hlo::{Error, Location, Result, require};
pub use list::{Items, Length, List, Ragged, Usage};
pub use objects::{Dataset, Handle, Object};
pub use op::Source;
use rustc_hash::FxHashMap;
pub use scope::Scope;
pub use shape_values::ShapeValue;
pub use survey::recursion;
pub use table::{
    Composer, Dialect, Family, Lowering, OnQuantized, OnTensors, OnValues, PassesOn, Rule,
    Shortcut, Table,
};
pub use treatment::{Composites, Treatment};
pub use values::{Kept, Tensors, Value, Values, expected, to_values};
use variables::Bindings;
pub use variables::Variable;

use crate::source::{Donation, Function, Module, Name, NamedSize, Parameter, TensorType, Type};

/// A function that can be lowered: every op that it reaches is supported.
#[derive(Clone, Debug)]
pub struct Entry {
    table: &'static Table,
    position: usize,
    inputs: Vec<Input>,
    /// The positions of the functions that it calls, however indirectly, and its own.
    reached: Vec<usize>,
    gradients: gradients::Gradients,
    /// Variables that count as assigned, since something else may change them.
    pub changing: BTreeSet<Name>,
}

/// A tensor that an entry takes. Each tensor in a tuple is one, and a token is none.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: Option<Name>,
    pub ty: TensorType,
    pub location: Location,
    /// The shape that the model was converted with, if the file says.
    usual_shape: Option<hlo::Dims>,
    /// For each of the first axes, what the file calls its size.
    sizes: Vec<Option<NamedSize>>,
    /// Whether sizes of one name may differ after all.
    pub names_may_lie: bool,
    donation: Donation,
}

#[derive(Clone, Debug)]
pub struct Lowered {
    pub function: hlo::Function,
    /// Pairs of a parameter and a result of the same type that may take over its buffer.
    pub donations: Vec<(usize, usize)>,
    /// Their parameters follow the inputs, and the results of the assigned ones come last.
    pub variables: Vec<Variable>,
    /// What the outlined composites call. Callees come first.
    pub decompositions: Vec<hlo::Decomposition>,
    /// Whether a part is written for one device, so that each must run a copy of the program.
    pub needs_copies: bool,
}

impl Entry {
    /// As [`Self::new`], for the dialects of `table`.
    pub(crate) fn with_table(
        table: &'static Table,
        module: &Module,
        position: usize,
    ) -> Result<Self, Vec<Error>> {
        let reached = survey::survey(table, module, position)?;
        let inputs = inputs(&module.functions()[position]).map_err(|error| vec![error])?;
        let (gradients, changing) = Default::default();
        Ok(Self { table, position, inputs, reached, gradients, changing })
    }

    /// The inputs of the function at `position`, whether or not it can be lowered.
    pub fn inputs_of(module: &Module, position: usize) -> Result<Vec<Input>> {
        inputs(&module.functions()[position])
    }

    /// Of the function in its module.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Specializes the function to one shape for each of [`Self::inputs`].
    pub fn lower(
        &self,
        module: &Module,
        arguments: &[hlo::Shape],
        treatment: Treatment,
    ) -> Result<Lowered> {
        let (expected, found) = (self.inputs.len(), arguments.len());
        require!(expected == found, "expected {expected} arguments, found {found}");
        for (number, (input, actual)) in self.inputs.iter().zip(arguments).enumerate() {
            input.check(number, actual)?;
        }
        let differentiates = !self.differentiated().is_empty();
        let composites = Composites::new(Treatment {
            outlines: treatment.outlines && !differentiates,
            ..treatment
        });
        let context = Context::new(self.table, module, &composites);
        let scope = Scope::of_entry(data_sizes::DataSizes::new(arguments, &treatment));
        scope.builder.assumes_equal_sizes.set(treatment.assumes_equal_sizes);
        scope.shared.keeps_places.set(!treatment.is_printed);
        scope.builder.keeps_slopes.set(differentiates);
        let parameters: Tensors =
            arguments.iter().map(|ty| scope.builder.parameter(ty.clone())).collect();
        self.expose_in(&scope, &parameters);
        let entry = &module.functions()[self.position];
        let sizes = self.size_arguments(&scope.builder, entry, arguments)?;
        let (bindings, mut arguments) = Bindings::new(&scope, &context, entry, parameters)?;
        arguments.insert_many(0, to_values(sizes));
        let results = context.call(&scope, entry, arguments);
        let results = scope.tensors(&results.map_err(|error| scope.with_checks(error))?);
        let (mut results, mut updates) =
            (results.map_err(|error| error.at(entry.location))?, Vec::new());
        let declared = results.len();
        let variables = bindings.finish(&scope, &mut results, &mut updates, &self.changing);
        let variables = variables.map_err(|error| error.at(entry.location))?;
        let function = scope.builder.finish(&results)?;
        let mut donations = self.donations(&function, &entry.results)?;
        donations.retain(|&(p, r)| {
            updates.iter().all(|&(parameter, result)| parameter != p && result != r)
        });
        donations.extend(updates);
        let decompositions = composites.outlines.take().decompositions;
        let needs_copies = scope.shared.copies.are_needed.get();
        let mut lowered = Lowered { function, donations, variables, decompositions, needs_copies };
        if differentiates {
            self.add_gradients(&scope, &mut lowered, declared)?;
        }
        Ok(lowered)
    }

    /// Checks the function with no arguments at hand, and returns the positions of the functions
    /// that this has verified in full. If a parameter has an unknown size, that is none of them:
    /// only the ops whose own types are static can be checked.
    pub fn verify(&self, module: &Module) -> Result<&[usize]> {
        let types: Result<Vec<_>> =
            self.inputs.iter().map(|input| input.ty.to_static().map(hlo::Shape::from)).collect();
        if let Ok(types) = types {
            return self.lower(module, &types, Treatment::default()).map(|_| &self.reached[..]);
        }
        Frame::new(
            &Context::new(self.table, module, &Composites::default()),
            &module.functions()[self.position],
        )
        .verify_static_ops()?;
        Ok(&[])
    }

    /// Lets a result take an input's place, and no other's.
    pub fn donate(&mut self, input: usize, result: usize) {
        for other in self.inputs.iter_mut().filter(|other| other.donated_to() == Some(result)) {
            other.donation = Donation::None;
        }
        self.inputs[input].donation = Donation::ToResult(result);
    }

    fn donations(
        &self,
        function: &hlo::Function,
        declared: &[Type],
    ) -> Result<Vec<(usize, usize)>> {
        let parameters = function.types(function.parameters());
        let results = function.types(function.results());
        let mut donors = vec![None; results.len()];
        for (parameter, input) in self.inputs.iter().enumerate() {
            let Donation::ToResult(stated) = input.donation else { continue };
            // The program counts its tokens too.
            let result =
                stated - declared.iter().take(stated).filter(|&ty| *ty == Type::Token).count();
            if donors.get(result) != Some(&None) {
                let message = format!("there is no result {stated} left to donate this to");
                return Err(Error::new(message).at(input.location));
            }
            // XLA also reuses a buffer for another type of its size. A donation is only a permission.
            donors[result] = (parameters[parameter] == results[result]).then_some(parameter);
        }
        let mut spare = FxHashMap::<_, VecDeque<_>>::default();
        for (parameter, input) in self.inputs.iter().enumerate() {
            if input.donation == Donation::ToAnyResult {
                spare.entry(&parameters[parameter]).or_default().push_back(parameter);
            }
        }
        let pair = |(result, donor): (usize, Option<usize>)| {
            Some((donor.or_else(|| spare.get_mut(&results[result])?.pop_front())?, result))
        };
        Ok(donors.into_iter().enumerate().filter_map(pair).collect())
    }
}

impl Input {
    pub fn is_donated(&self) -> bool {
        self.donation != Donation::None
    }

    /// The result that takes its place, if the model says which.
    pub fn donated_to(&self) -> Option<usize> {
        if let Donation::ToResult(result) = self.donation { Some(result) } else { None }
    }
    /// An input that is known only by its name and type, as a compiled model's is.
    pub fn new(name: Option<&str>, ty: &hlo::Type) -> Self {
        let ty = Type::from(ty).as_tensor().expect("it is a tensor").clone();
        Self {
            name: name.map(Name::from),
            ty,
            location: Location::UNKNOWN,
            usual_shape: None,
            sizes: Vec::new(),
            names_may_lie: false,
            donation: Donation::None,
        }
    }

    /// How messages name the input with this number.
    pub fn describe(&self, number: usize) -> String {
        match &self.name {
            Some(name) => format!("arg{number} (`{name}`)"),
            None => format!("arg{number}"),
        }
    }

    /// The sizes to compile for when no tensor is at hand.
    pub fn default_dims(&self) -> Option<hlo::Dims> {
        self.ty.static_dims().or(self.usual_shape.clone())
    }

    pub fn check(&self, number: usize, actual: impl Into<hlo::Shape>) -> Result<()> {
        let actual = actual.into();
        if self.ty.admits(&actual).map_err(|error| error.at(self.location))? {
            return crate::limits::check_shape(&actual.dims);
        }
        let stored = self.ty.storage().map_err(|error| error.at(self.location))?;
        let fault = if stored == actual.element { "shape" } else { "element type" };
        let (input, ty) = (self.describe(number), &self.ty);
        let message = format!("{input} has the wrong {fault}: expected {ty}, found {actual}");
        Err(Error::new(message).at(self.location))
    }
}

fn inputs(function: &Function) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    let passed = &function.parameters[function.size_parameters().len()..];
    for parameter in passed.iter().filter(|p| p.bound_name().is_none()) {
        let place = |error: Error| error.at(parameter.location);
        let is_whole = parameter.ty.as_tensor().is_some();
        let attributes = &parameter.attributes;
        let name = parameter.public_name();
        let donation = if is_whole { parameter.donation().map_err(place)? } else { Donation::None };
        for ty in Type::flatten([&parameter.ty]).map_err(place)? {
            let name = name.clone().filter(|_| is_whole);
            let ty = parameter.resource_contents().unwrap_or_else(|| ty.clone());
            let usual_shape = attributes.sizes(Parameter::USUAL_SHAPE).ok();
            let sizes = if is_whole { parameter.named_sizes().map_err(place)? } else { Vec::new() };
            inputs.push(Input {
                name,
                ty,
                location: parameter.location,
                usual_shape,
                sizes,
                names_may_lie: attributes.get(Parameter::NAMES_MAY_LIE).is_some(),
                donation,
            });
        }
    }
    Ok(inputs)
}
