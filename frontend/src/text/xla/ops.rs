//! From instructions to source ops.

use std::mem;
use std::sync::Arc;

use hlo::{Dims, ElementType, Error, Literal, Result, require};

use super::{Computation, Cursor, Options, Shape, attributes, list, name};
use crate::dialects;
use crate::source::{Attribute, Attributes, Dense, Function, Region, Type, Value};

/// The instructions whose tuple is one value in StableHLO too. Any other's is several results.
const KEEP_TUPLES: [&str; 8] = [
    "add-dependency",
    "conditional",
    "copy",
    "domain",
    "get-tuple-element",
    "opt-barrier",
    "tuple",
    "while",
];

/// An unsupported opcode keeps its name, and is reported with the others later.
fn op_name(opcode: &str) -> String {
    let name = match opcode {
        "broadcast" => "broadcast_in_dim".into(),
        "conditional" => "case".into(),
        "dot" => "dot_general".into(),
        "opt-barrier" => "optimization_barrier".into(),
        _ => opcode.replace('-', "_"),
    };
    let names = ["stablehlo", "mhlo", "chlo"].map(|dialect| format!("{dialect}.{name}"));
    names.into_iter().find(|name| dialects::find(name).is_some()).unwrap_or_else(|| opcode.into())
}

fn attribute(name: &str, value: Attribute) -> Attributes {
    Attributes(vec![(name.into(), value)])
}

fn static_type(ty: &Type) -> Result<hlo::Type> {
    ty.as_tensor().ok_or_else(|| Error::new(format!("expected an array, found {ty}")))?.to_static()
}

impl<'m> Computation<'_, 'm> {
    pub(super) fn translate(
        &mut self,
        opcode: &str,
        mut operands: Vec<Value>,
        options: &Options,
        shape: &Shape,
    ) -> Result<Value> {
        let (mut name, mut attributes) = (op_name(opcode), attributes::translate(opcode, options)?);
        let mut regions = Vec::new();
        match opcode {
            "call" | "fusion" => {
                let key = if opcode == "call" { "to_apply" } else { "calls" };
                let callee = self.callee(&mut options.required(key)?)?;
                return Ok(self.call(callee, &operands, &shape.ty));
            }
            "bitcast" => return self.bitcast(&operands, shape),
            "conditional" => {
                if options.get("true_computation").is_some() || self.has_predicate(&operands) {
                    name = "stablehlo.if".into();
                }
                regions = self.branches(options, &operands.split_off(operands.len().min(1)))?;
            }
            "compare" if options.is("order", "TOTAL") || options.is("type", "TOTALORDER") => {
                if self.element(&operands).is_some_and(ElementType::is_float) {
                    attributes.push("compare_type", Attribute::Keyword("TOTALORDER".into()));
                }
            }
            "rng" => {
                let dims = static_type(&shape.ty)?.dims;
                let ty = hlo::Type::new(ElementType::I64, &[dims.len()]);
                let value = Literal::from_i128s(ty.clone(), dims.iter().map(|&size| size as i128));
                let (declared, dense) = (Type::from(&ty), Arc::new(Dense { ty, value }));
                let value = attribute("value", Attribute::Dense(dense));
                operands.push(self.simple("stablehlo.constant", &[], value, &declared));
            }
            // How XLA's CPU backend spells the instruction `topk`.
            "custom-call" if options.is("custom_call_target", "\"TopK\"") => {
                let k = Type::flatten([&shape.ty])?.first().and_then(|ty| ty.static_dims()?.pop());
                let k =
                    k.ok_or_else(|| Error::new("expected values and indices as the results"))?;
                (name, attributes) =
                    ("chlo.top_k".into(), attribute("k", Attribute::Integer(k as i64)));
            }
            _ => {
                for key in ["condition", "body", "select", "scatter", "to_apply"] {
                    let Some(mut value) = options.get(key) else { continue };
                    regions.push(self.region(self.callee(&mut value)?, None, opcode != "while"));
                }
            }
        }
        attributes.nest_structs(&name);
        match &shape.ty {
            Type::Tuple(tuple) if !KEEP_TUPLES.contains(&opcode) => {
                let items = self.emit(&name, &operands, attributes, regions, tuple.items.clone());
                let items = Vec::from_iter(items);
                Ok(self.simple("stablehlo.tuple", &items, Attributes::default(), &shape.ty))
            }
            ty => Ok(self.emit(&name, &operands, attributes, regions, vec![ty.clone()]).start),
        }
    }

    /// Of the first operand.
    fn element(&self, operands: &[Value]) -> Option<ElementType> {
        self.types[*operands.first()? as usize].as_tensor()?.storage().ok()
    }

    fn has_predicate(&self, operands: &[Value]) -> bool {
        self.element(operands) == Some(ElementType::Bool)
    }

    fn callee(&self, cursor: &mut Cursor) -> Result<&'m Function> {
        let (start, module) = (cursor.position, self.module);
        let name = name(cursor)?;
        let undefined =
            || cursor.error_from(start, format!("{name} is not defined before this use"));
        Ok(&module.functions()[module.position(name).ok_or_else(undefined)?])
    }

    fn call(&mut self, callee: &Function, arguments: &[Value], result: &Type) -> Value {
        let callee = attribute("callee", Attribute::Symbol(callee.name.clone()));
        self.simple("func.call", arguments, callee, result)
    }

    /// A region that calls `callee`, with a value from outside or else with its own parameters.
    fn region(&mut self, callee: &Function, captured: Option<Value>, unpacks: bool) -> Region {
        let outer = mem::take(&mut self.ops);
        let types = callee.parameters.iter().filter(|_| captured.is_none());
        let parameters: Vec<_> =
            self.new_values(types.map(|parameter| parameter.ty.clone())).collect();
        let arguments: Vec<_> = captured.into_iter().chain(parameters.iter().copied()).collect();
        let result = self.call(callee, &arguments, &callee.results[0]);
        let results = match &callee.results[0] {
            Type::Tuple(tuple) if unpacks => {
                let item = |(index, ty)| {
                    let index = attribute("index", Attribute::Integer(index));
                    self.simple("stablehlo.get_tuple_element", &[result], index, ty)
                };
                (0..).zip(&tuple.items).map(item).collect()
            }
            _ => vec![result],
        };
        self.emit("stablehlo.return", &results, Attributes::default(), Vec::new(), Vec::new());
        Region { parameters, ops: mem::replace(&mut self.ops, outer) }
    }

    fn branches(&mut self, options: &Options, arguments: &[Value]) -> Result<Vec<Region>> {
        let named = |key| self.callee(&mut options.required(key)?);
        let callees = match options.get("branch_computations") {
            Some(mut names) => list(&mut names, ["{", "}"], |cursor| self.callee(cursor))?,
            None => vec![named("true_computation")?, named("false_computation")?],
        };
        require!(callees.len() == arguments.len(), "expected an operand for each branch");
        let branch = |(callee, &argument)| self.region(callee, Some(argument), false);
        Ok(callees.into_iter().zip(arguments).map(branch).collect())
    }

    /// Reads the operand's memory as the result's: a reshape between two transposes.
    fn bitcast(&mut self, operands: &[Value], shape: &Shape) -> Result<Value> {
        let &[operand] = operands else { return Err(Error::new("expected one operand")) };
        let (from, to) = (static_type(&self.types[operand as usize])?, static_type(&shape.ty)?);
        require!(
            from.element.bits() == to.element.bits(),
            "a bitcast between {} and {} is not supported: dump the module before optimizations",
            from.element,
            to.element
        );
        let from_order = memory_order(self.layouts.get(&operand).copied(), from.rank())?;
        let to_order = memory_order(shape.layout, to.rank())?;
        let pick = |dims: &Dims, axes: &Dims| axes.iter().map(|&axis| dims[axis]).collect::<Dims>();
        let permutation = |axes: &Dims| {
            attribute("permutation", Attribute::Integers(axes.iter().map(|&a| a as i64).collect()))
        };
        let mut inverse: Dims = (0..to.rank()).collect();
        inverse.sort_by_key(|&position| to_order[position]);
        let stored = pick(&to.dims, &to_order);
        let steps = [
            ("transpose", permutation(&from_order), from.with_dims(&pick(&from.dims, &from_order))),
            ("reshape", Attributes::default(), from.with_dims(&stored)),
            ("bitcast_convert", Attributes::default(), to.with_dims(&stored)),
            ("transpose", permutation(&inverse), to),
        ];
        Ok(steps.into_iter().fold(operand, |value, (name, attributes, ty)| {
            self.simple(&format!("stablehlo.{name}"), &[value], attributes, &Type::from(&ty))
        }))
    }
}

/// The axes from the outermost in memory to the innermost.
fn memory_order(layout: Option<&str>, rank: usize) -> Result<Dims> {
    let Some(layout) = layout else { return Ok((0..rank).collect()) };
    let numbers = layout.trim_matches(['{', '}']).split_terminator(',');
    let axes: Option<Dims> = numbers.rev().map(|axis| axis.trim().parse().ok()).collect();
    let permutes = |axes: &Dims| axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis));
    axes.filter(permutes).ok_or_else(|| {
        let advice = "dump the module before optimizations";
        Error::new(format!("a bitcast with the layout {layout} is not supported: {advice}"))
    })
}
