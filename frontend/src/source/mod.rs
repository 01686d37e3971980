//! Source ops: what every reader yields and every lowering takes.
//!
//! An op is a name, operands, attributes, regions and a location, whatever its dialect or file
//! format. Values are numbered densely within a function and are defined before they are used.
//! A region has one block, whose last op is its terminator. Nothing nests deeper than
//! [`crate::limits::NESTING`].

mod annotations;
mod attribute;
mod blockwise;
mod composites;
mod meshes;
mod named_sizes;
pub(crate) mod onnx;
mod result_names;
mod signature;
mod structs;
mod types;
mod vocabulary;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use annotations::Donation;
pub use attribute::{Attribute, Attributes, Dense, Integers, sizes};
pub use blockwise::Blockwise;
pub use composites::Definitions;
pub(crate) use composites::{Role, composite_key, is_compile_time, spelled};
use hlo::{Error, Location, Result};
pub use meshes::{Mesh, Meshes};
pub(crate) use named_sizes::NamedSize;
use rustc_hash::FxHashMap;
pub use signature::{Port, Setting, Signature, element_named};
use smallvec::SmallVec;
pub use types::{Dim, Element, FunctionType, Quantization, TensorType, TupleType, Type};
pub use vocabulary::{PLAIN_SYNTAX, Vocabulary};

pub type Name = Arc<str>;

/// A position in [`Function::types`].
pub type Value = u32;

#[derive(Clone, Debug)]
pub struct Op {
    /// With its dialect: `stablehlo.add`.
    pub name: Name,
    pub operands: SmallVec<[Value; 4]>,
    pub results: Range<Value>,
    pub attributes: Attributes,
    pub regions: Vec<Region>,
    pub location: Location,
}

impl Attributes {
    /// For a constant that has its `value` already.
    pub(crate) fn name_weight(&mut self, name: &str) {
        if matches!(self.get("value"), Some(Attribute::Dense(dense)) if dense.ty.element.real().is_float())
            && !name.is_empty()
        {
            self.push(Op::WEIGHT_NAME, Attribute::Keyword(name.into()));
        }
    }
}

impl Op {
    /// Marks a node whose users name its outputs, in a file that does not define its op.
    pub const OUTPUT_NAMES_UNKNOWN: &str = "_output_names_unknown";
    /// Marks a call of a function with `jit_compile=True`.
    pub const COMPILED_BY_XLA: &str = "_XlaMustCompile";
    /// What the file calls a constant of floats.
    pub const WEIGHT_NAME: &str = "_weight_name";
    /// Names the gradient that a TensorFlow node has in the place of its op's.
    pub const OTHER_GRADIENT: &str = "_gradient_op_type";
    /// Marks control flow whose bodies have no effect beside their results.
    pub const STATELESS: &str = "is_stateless";
    /// A custom call's configuration again, with each number as a tensor that keeps its type.
    pub const TYPED_CONFIG: &str = "_typed_config";
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub parameters: Vec<Value>,
    pub ops: Vec<Op>,
}

impl Region {
    /// Visits every op, those of nested regions too.
    pub fn walk<'r>(&'r self, visit: &mut impl FnMut(&'r Op)) {
        for op in &self.ops {
            visit(op);
            op.regions.iter().for_each(|region| region.walk(visit));
        }
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// What the model's author called it, if the file says.
    pub name: Option<Name>,
    pub ty: Type,
    pub attributes: Attributes,
    pub location: Location,
}

impl Parameter {
    /// The attribute with the sizes to assume for open ones, if nothing else settles them.
    pub const USUAL_SHAPE: &str = "_usual_shape";
    /// Marks one whose framework lets sizes of one name differ.
    pub const NAMES_MAY_LIE: &str = "_names_may_lie";
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub is_public: bool,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Type>,
    pub attributes: Attributes,
    /// Absent from a declaration.
    pub body: Option<Region>,
    /// The declared type of each value.
    pub types: Vec<Type>,
    pub location: Location,
}

impl Function {
    fn exported_names(&self) -> impl Iterator<Item = &str> {
        let names = self.attributes.get("tf_saved_model.exported_names").and_then(Attribute::list);
        names.into_iter().flatten().filter_map(Attribute::text)
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.types[value as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub attributes: Attributes,
    /// The values that a TensorFlow model stores for its variables.
    pub variables: FxHashMap<Name, Attribute>,
    /// The functions that run once after those values are restored, and may assign others.
    pub initializers: Vec<Name>,
    pub composites: Definitions,
    pub meshes: Meshes,
    functions: Vec<Function>,
    positions: FxHashMap<Name, usize>,
}

impl Module {
    /// The variable with the values of the lookup table whose keys are in the variable `keys`.
    pub(crate) fn table_values(keys: &str) -> Name {
        format!("{keys} (values)").into()
    }
    pub(crate) fn is_part_of_table(&self, variable: &str) -> bool {
        variable.ends_with(&*Self::table_values(""))
            || self.variables.contains_key(&Self::table_values(variable))
    }

    pub fn add(&mut self, function: Function) -> Result<()> {
        if self.positions.insert(function.name.clone(), self.functions.len()).is_some() {
            let message = format!("the function @{} is already defined", function.name);
            return Err(Error::new(message).at(function.location));
        }
        self.functions.push(function);

        Ok(())
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// For changes that keep its name.
    pub(crate) fn function_mut(&mut self, position: usize) -> &mut Function {
        &mut self.functions[position]
    }

    /// Places everything at one location, that of the op which holds this module.
    pub(crate) fn relocate(&mut self, location: Location) {
        let mut regions = Vec::new();
        for function in &mut self.functions {
            function.location = location;
            function.parameters.iter_mut().for_each(|parameter| parameter.location = location);
            regions.extend(&mut function.body);
        }
        while let Some(region) = regions.pop() {
            for op in &mut region.ops {
                op.location = location;
                regions.extend(&mut op.regions);
            }
        }
    }

    /// The position in [`Self::functions`] of the function with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The names by which the public functions are chosen.
    pub fn public_names(&self) -> Vec<String> {
        let public = self.functions.iter().filter(|f| self.is_entry(f));
        public.map(|f| f.exported_names().last().unwrap_or(&f.name).into()).collect()
    }

    fn is_entry(&self, function: &Function) -> bool {
        function.is_public && function.body.is_some() && !self.initializers.contains(&function.name)
    }

    /// The position of the function with the given name, else of a public `main` or
    /// `serving_default`, else of the only public function. A SavedModel's exported names count.
    pub fn entry(&self, name: Option<&str>) -> Result<usize> {
        let defined = || (0..self.functions.len()).filter(|&i| self.functions[i].body.is_some());
        let public: Vec<_> = defined().filter(|&i| self.is_entry(&self.functions[i])).collect();
        let exported =
            |name| defined().find(|&i| self.functions[i].exported_names().any(|n| n == name));
        let found = match (name, &public[..]) {
            (Some(name), _) => exported(name).or(self.position(name.trim_start_matches('@'))),
            (None, &[only]) => Some(only),
            (None, _) => self
                .position("main")
                .filter(|main| public.contains(main))
                .or(exported("serving_default")),
        };
        found.ok_or_else(|| {
            let choices = if public.is_empty() { defined().collect() } else { public };
            let functions = choices.iter().map(|&i| &self.functions[i]);
            let names: Vec<_> =
                functions.map(|f| f.exported_names().last().unwrap_or(&f.name)).collect();
            let names = names.join(", ");
            Error::new(match name {
                _ if choices.is_empty() => "the model is empty: it defines no function".into(),
                Some(name) => format!("there is no function `{name}`; the model has: {names}"),
                None => format!("there is no public `main`; choose an entry among: {names}"),
            })
        })
    }
}
