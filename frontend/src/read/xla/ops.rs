//! From instructions to source ops.

use std::mem;
use std::sync::Arc;

use hlo::{Dims, ElementType, Error, Literal, Result, require};

use super::{Computation, Layout, Shape};
use crate::source::{
    Attribute, Attributes, Dense, Function, Integers, Region, Type, Value, Vocabulary,
};

/// Any but a parameter or a constant.
pub(crate) struct Instruction<'i> {
    pub opcode: &'i str,
    pub operands: Vec<Value>,
    /// Under StableHLO's names, with the fields of its structs among them.
    pub attributes: Attributes,
    /// In the order of StableHLO's regions.
    pub callees: Vec<&'i Function>,
    pub shape: &'i Shape,
}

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
fn op_name(opcode: &str, vocabulary: &dyn Vocabulary) -> String {
    let name = match opcode {
        "broadcast" => "broadcast_in_dim".into(),
        "conditional" => "case".into(),
        "dot" => "dot_general".into(),
        "opt-barrier" => "optimization_barrier".into(),
        _ => opcode.replace('-', "_"),
    };
    let names = ["stablehlo", "mhlo", "chlo"].map(|dialect| format!("{dialect}.{name}"));
    names.into_iter().find(|name| vocabulary.has(name)).unwrap_or_else(|| opcode.into())
}

fn attribute(name: &str, value: Attribute) -> Attributes {
    Attributes(vec![(name.into(), value)])
}

pub(super) fn static_type(ty: &Type) -> Result<hlo::Type> {
    ty.as_tensor().ok_or_else(|| Error::new(format!("expected an array, found {ty}")))?.to_static()
}

/// What XLA leaves out and StableHLO requires.
fn defaults(opcode: &str) -> Vec<(&'static str, Attribute)> {
    let (no, one) = (|name| (name, Attribute::Bool(false)), |name| (name, Attribute::Integer(1)));
    match opcode {
        "convolution" => vec![one("feature_group_count"), one("batch_group_count")],
        "triangular-solve" => {
            let transposition = ("transpose_a", Attribute::Keyword("NO_TRANSPOSE".into()));
            vec![no("left_side"), no("lower"), no("unit_diagonal"), transposition]
        }
        "all-reduce" | "all-gather" | "reduce-scatter" => {
            vec![("replica_groups", Attribute::Integers(Integers::new()))]
        }
        _ => Vec::new(),
    }
}

/// The attributes of the composite that a call is, from its frontend attributes, which are all text.
fn composite(frontend: &Attributes, callee: &Function) -> Option<Attributes> {
    let text = |key: &str| frontend.text(&format!("composite.{key}")).ok();
    let settings = crate::read::text::parse_attribute(text("attributes").unwrap_or("{}")).ok()?;
    Some(Attributes(vec![
        ("name".into(), Attribute::Keyword(text("name")?.into())),
        ("version".into(), Attribute::Integer(text("version").unwrap_or("0").parse().ok()?)),
        ("composite_attributes".into(), settings),
        ("decomposition".into(), Attribute::Symbol(callee.name.clone())),
    ]))
}

impl Computation {
    pub fn translate(
        &mut self,
        instruction: Instruction,
        vocabulary: &dyn Vocabulary,
    ) -> Result<Value> {
        let Instruction { opcode, mut operands, mut attributes, callees, shape } = instruction;
        for (name, default) in defaults(opcode) {
            if attributes.get(name).is_none() {
                attributes.push(name, default);
            }
        }
        let (mut name, mut regions) = (op_name(opcode, vocabulary), Vec::new());
        match opcode {
            "call" | "fusion" => {
                let [callee] = callees[..] else {
                    return Err(Error::new("expected one computation to call"));
                };
                let Some(own) = composite(&attributes, callee) else {
                    return Ok(self.call(callee, &operands, &shape.ty));
                };
                return Ok(self.simple("stablehlo.composite", &operands, own, &shape.ty));
            }
            "bitcast" => return self.bitcast(&operands, shape),
            "conditional" => {
                if self.element(&operands) == Some(ElementType::Bool) {
                    name = "stablehlo.if".into();
                }
                let arguments = operands.split_off(operands.len().min(1));
                require!(callees.len() == arguments.len(), "expected an operand for each branch");
                let branch = |(callee, argument)| self.region(callee, Some(argument), false);
                regions = callees.into_iter().zip(arguments).map(branch).collect();
            }
            // XLA calls the order of integers total too.
            "compare" if !self.element(&operands).is_some_and(ElementType::is_float) => {
                attributes.0.retain(|(key, _)| &**key != "compare_type");
            }
            "rng" => {
                let dims = static_type(&shape.ty)?.dims;
                let ty = hlo::Type::new(ElementType::I64, &[dims.len()]);
                let value = Literal::from_i128s(ty.clone(), dims.iter().map(|&size| size as i128));
                let (declared, dense) = (Type::from(&ty), Arc::new(Dense { ty, value }));
                operands.push(self.constant(Attribute::Dense(dense), &declared));
            }
            // How XLA's CPU backend spells the instruction `topk`.
            "custom-call" if attributes.text("call_target_name").ok() == Some("TopK") => {
                let k = Type::flatten([&shape.ty])?.first().and_then(|ty| ty.static_dims()?.pop());
                let k =
                    k.ok_or_else(|| Error::new("expected values and indices as the results"))?;
                (name, attributes) =
                    ("chlo.top_k".into(), attribute("k", Attribute::Integer(k as i64)));
            }
            _ => {
                let region = |callee| self.region(callee, None, opcode != "while");
                regions = callees.into_iter().map(region).collect();
            }
        }
        attributes.nest_structs(&name);
        match &shape.ty {
            Type::Tuple(tuple) if !KEEP_TUPLES.contains(&opcode) => {
                let items = self.emit(&name, &operands, attributes, regions, tuple.items.clone());
                Ok(self.tuple(&Vec::from_iter(items), &shape.ty))
            }
            ty => Ok(self.emit(&name, &operands, attributes, regions, vec![ty.clone()]).start),
        }
    }

    /// Of the first operand.
    fn element(&self, operands: &[Value]) -> Option<ElementType> {
        self.types[*operands.first()? as usize].as_tensor()?.storage().ok()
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

    /// Reads the operand's memory as the result's: a reshape between two transposes.
    pub(super) fn bitcast(&mut self, operands: &[Value], shape: &Shape) -> Result<Value> {
        let &[operand] = operands else { return Err(Error::new("expected one operand")) };
        let (from, to) = (static_type(&self.types[operand as usize])?, static_type(&shape.ty)?);
        require!(
            from.element.bits() == to.element.bits(),
            "a bitcast between {} and {} is not supported: dump the module before optimizations",
            from.element,
            to.element
        );
        let from_order =
            self.layouts.get(&operand).unwrap_or(&Layout::RowMajor).order(from.rank())?;
        let to_order = shape.layout.order(to.rank())?;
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

impl Layout {
    /// The axes from the outermost in memory to the innermost.
    pub(super) fn order(&self, rank: usize) -> Result<Dims> {
        match self {
            Self::RowMajor => Ok((0..rank).collect()),
            Self::Permuted(axes) if axes.len() == rank && (0..rank).all(|a| axes.contains(&a)) => {
                Ok(axes.iter().rev().copied().collect())
            }
            _ => Err(Error::new(
                "a layout that does more than permute the axes is not supported here: dump the \
                 module before optimizations",
            )),
        }
    }
}
