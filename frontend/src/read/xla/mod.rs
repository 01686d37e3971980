//! XLA's HLO, whether it is [text] or a [protocol buffer](proto).
//!
//! Each computation becomes a function and each instruction the StableHLO op of its meaning, with
//! regions that call those functions. Layouts only matter to `bitcast` and to stored constants.

mod ops;
pub mod proto;
pub mod text;

use std::ops::Range;

use hlo::{Dims, ElementType, Error, Location, Result};
pub(crate) use ops::Instruction;
use rustc_hash::FxHashMap;

use crate::source::{Attribute, Attributes, Element, Function, Op, Parameter, Region, Type, Value};

pub(crate) struct Shape {
    pub ty: Type,
    pub layout: Layout,
}

#[derive(Clone, Default)]
pub(crate) enum Layout {
    #[default]
    RowMajor,
    /// The axes from the innermost in memory to the outermost.
    Permuted(Dims),
    /// With tiles or packed elements.
    Other,
}

/// The element type that HLO text has this name for.
pub(crate) fn element(name: &str) -> Element {
    let spelling = match name.as_bytes() {
        b"pred" => "i1".into(),
        b"c64" => return Element::Plain(ElementType::C64),
        b"c128" => return Element::Plain(ElementType::C128),
        [b's', ..] => format!("i{}", &name[1..]),
        [b'u', ..] => format!("ui{}", &name[1..]),
        _ => name.into(),
    };
    let known =
        ElementType::ALL.iter().find(|element| element.name().eq_ignore_ascii_case(&spelling));
    known.map_or_else(|| Element::Opaque(name.into()), |&element| Element::Plain(element))
}

/// The attribute for a custom call's `backend_config`. That of a typed call is a dictionary in MLIR's
/// syntax.
pub(crate) fn configuration(
    is_typed: bool,
    config: Attribute,
) -> Result<(&'static str, Attribute)> {
    match config.text().filter(|text| is_typed && !text.is_empty()) {
        Some(text) => Ok(("mhlo.backend_config", crate::read::text::parse_attribute(text)?)),
        None => Ok(("backend_config", config)),
    }
}

/// Lets the result at the path `result` take over a parameter's buffer.
pub(crate) fn donate(entry: &mut Function, parameter: usize, result: &[i64]) {
    let is_flat = |ty: &Type| match ty {
        Type::Tuple(tuple) => tuple.items.iter().all(|item| item.as_tensor().is_some()),
        _ => true,
    };
    if let Some(parameter) = entry.parameters.get_mut(parameter)
        && entry.results.iter().all(is_flat)
    {
        let result = Attribute::Integer(result.first().copied().unwrap_or(0));
        parameter.attributes.push("tf.aliasing_output", result);
    }
}

/// A computation while it is being read.
#[derive(Default)]
pub(crate) struct Computation {
    types: Vec<Type>,
    ops: Vec<Op>,
    layouts: FxHashMap<Value, Layout>,
    parameters: Vec<(i64, Value, Parameter)>,
    /// Of the instruction being read.
    pub location: Location,
}

impl Computation {
    pub fn finish(
        mut self,
        name: &str,
        root: Option<Value>,
        location: Location,
    ) -> Result<Function> {
        let root = root.ok_or_else(|| Error::new("this computation is empty").at(location))?;
        self.emit("func.return", &[root], Attributes::default(), Vec::new(), Vec::new());

        self.parameters.sort_by_key(|(number, ..)| *number);
        if !self.parameters.iter().map(|(number, ..)| *number).eq(0..self.parameters.len() as i64) {
            return Err(Error::new("expected each parameter number once, from 0").at(location));
        }
        let (values, parameters) =
            self.parameters.into_iter().map(|(_, value, parameter)| (value, parameter)).unzip();
        Ok(Function {
            name: name.into(),
            is_public: false,
            parameters,
            results: vec![self.types[root as usize].clone()],
            attributes: Attributes::default(),
            body: Some(Region { parameters: values, ops: self.ops }),
            types: self.types,
            location,
        })
    }

    pub fn set_layout(&mut self, value: Value, layout: Layout) {
        self.layouts.insert(value, layout);
    }

    pub fn parameter(&mut self, number: i64, name: &str, ty: &Type) -> Value {
        // XLA makes names unique with a number after a dot.
        let name = Some(name.split('.').next().unwrap_or(name).into());
        let (attributes, location) = (Attributes::default(), self.location);
        let value = self.new_values([ty.clone()]).start;
        self.parameters.push((
            number,
            value,
            Parameter { name, ty: ty.clone(), attributes, location },
        ));
        value
    }

    pub fn constant(&mut self, value: Attribute, ty: &Type) -> Value {
        self.simple("stablehlo.constant", &[], Attributes(vec![("value".into(), value)]), ty)
    }

    pub fn tuple(&mut self, items: &[Value], ty: &Type) -> Value {
        self.simple("stablehlo.tuple", items, Attributes::default(), ty)
    }

    fn new_values(&mut self, types: impl IntoIterator<Item = Type>) -> Range<Value> {
        let first = self.types.len() as Value;
        self.types.extend(types);
        first..self.types.len() as Value
    }

    fn emit(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: Attributes,
        regions: Vec<Region>,
        results: Vec<Type>,
    ) -> Range<Value> {
        let (results, location) = (self.new_values(results), self.location);
        let (name, operands) = (name.into(), operands.into());
        self.ops.push(Op {
            name,
            operands,
            results: results.clone(),
            attributes,
            regions,
            location,
        });
        results
    }

    /// An op with one result and no regions.
    fn simple(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: Attributes,
        ty: &Type,
    ) -> Value {
        self.emit(name, operands, attributes, Vec::new(), vec![ty.clone()]).start
    }
}
