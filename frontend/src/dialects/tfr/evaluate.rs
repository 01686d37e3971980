//! The evaluator of a definition's body.

use std::cmp::Ordering;

use hlo::{ElementType, Error, Result, require};

use super::value::{Item, Known, scalar_element};
use super::{Use, attribute_name, definition, quantized};
use crate::limits;
use crate::lower::{Scope, recursion};
use crate::source::{Attribute, Element, Op, Region, Role, Type, Vocabulary, is_compile_time};

type Values<'b> = Vec<Known<'b>>;

impl Use<'_> {
    pub(super) fn evaluate<'b>(
        &self,
        scope: &'b Scope,
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
        let body = self.definition.body.as_ref().expect("a definition has a body");
        let mut slots = vec![None; self.definition.types.len()];
        self.region(scope, body, &mut slots, arguments)
    }

    fn region<'b>(
        &self,
        scope: &'b Scope,
        region: &Region,
        slots: &mut [Option<Known<'b>>],
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
        let (steps, depth, limit) =
            (&self.composites().steps, &self.composites().depth, limits::INLINED_OPS);
        require!(
            steps.replace(steps.get() + region.ops.len() + 1) < limit,
            "with its loops unrolled, this exceeds the limit of {limit} ops"
        );
        if depth.replace(depth.get() + 1) > limits::NESTING {
            return Err(limits::too_deep());
        }
        let (expected, found) = (region.parameters.len(), arguments.len());
        require!(expected == found, "expected {expected} values for a region, found {found}");
        region
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(&value, known)| slots[value as usize] = Some(known));
        let mut yielded = Vec::new();
        for op in &region.ops {
            let operand =
                |&value| slots[value as usize].clone().expect("values are defined before use");
            let operands = op.operands.iter().map(operand).collect();
            if matches!(&*op.name, "tfr.return" | "scf.yield" | "func.return") {
                yielded = operands;
                break;
            }
            let results =
                self.op(scope, op, slots, operands).map_err(|error| self.blame(error, op))?;
            let (expected, found) = (results.len(), op.results.len());
            if expected != found {
                return Err(self
                    .blame(Error::new(format!("expected {expected} results, found {found}")), op));
            }
            op.results
                .clone()
                .zip(results)
                .for_each(|(value, known)| slots[value as usize] = Some(known));
        }
        depth.set(depth.get() - 1);
        Ok(yielded)
    }

    /// A definition may be in another file, so errors name it and point to its use.
    fn blame(&self, error: Error, op: &Op) -> Error {
        if error.message.starts_with("in @") {
            return error;
        }
        let what = op.attributes.text("callee").unwrap_or(&op.name);
        let message = format!("in @{}, at {what}: {}", self.definition.name, error.message);
        Error { doubt: error.doubt, ..Error::new(message) }
    }

    fn op<'b>(
        &self,
        scope: &'b Scope,
        op: &Op,
        slots: &mut [Option<Known<'b>>],
        operands: Values<'b>,
    ) -> Result<Values<'b>> {
        match (&*op.name, &operands[..], &op.regions[..]) {
            ("scf.if", [condition], regions) => {
                let is_false = !condition.decoded("true or false", Attribute::flag)?;
                let chosen = regions.get(usize::from(is_false));
                chosen
                    .map_or(Ok(Vec::new()), |region| self.region(scope, region, slots, Vec::new()))
            }
            ("scf.for", [first, end, step, carried @ ..], [body]) => {
                let (mut counter, end, step) = (first.integer()?, end.integer()?, step.integer()?);
                require!(step != 0, "expected a step other than 0");
                let mut carried = carried.to_vec();
                while end.cmp(&counter) == step.cmp(&0) {
                    carried.insert(0, Known::attribute(Attribute::Integer(counter)));
                    carried = self.region(scope, body, slots, carried)?;
                    counter = counter.saturating_add(step);
                }
                Ok(carried)
            }
            ("tfr.call", _, []) => self.call(scope, op, operands),
            (name, _, []) if name.starts_with("tfr.quant_") => {
                quantized::evaluate(&scope.builder, name, &operands)
            }
            (name, _, [])
                if is_compile_time(name)
                    && op.results.len() == 1
                    && !self.is_tensor_constant(op) =>
            {
                Ok(vec![compute(scope, op, &operands, self.definition.ty(op.results.start))?])
            }
            _ => self.ordinary(scope, op, &operands),
        }
    }

    fn is_tensor_constant(&self, op: &Op) -> bool {
        *op.name == *"arith.constant" && self.definition.ty(op.results.start).as_tensor().is_some()
    }

    fn call<'b>(&self, scope: &'b Scope, op: &Op, mut arguments: Values<'b>) -> Result<Values<'b>> {
        let name = op.attributes.text("callee")?;
        if let Some(signature) = self.frame.context.table.signature(name) {
            return self.builtin(scope, op, signature, &arguments);
        }
        let callee = self.callee(name)?;
        let (parameters, found) = (&callee.definition.parameters, arguments.len());
        require!(
            found <= parameters.len(),
            "expected {} arguments, found {found}",
            parameters.len()
        );
        for parameter in &parameters[found..] {
            let missing =
                || Error::new(format!("the argument `{}` is missing", attribute_name(parameter)));
            arguments.push(Known::attribute(
                parameter.attributes.get("tfr.default").ok_or_else(missing)?.clone(),
            ));
        }
        let arguments = arguments
            .into_iter()
            .zip(parameters)
            .map(|(argument, parameter)| argument.fit(parameter));
        callee.apply(scope, name, arguments.collect::<Result<_>>()?, &[])
    }

    pub(super) fn callee(&self, name: &str) -> Result<Use<'_>> {
        let definition = definition(self.frame.context.table, self.frame.context.module, name);
        let definition = definition
            .ok_or_else(|| Error::new("it is neither a supported op nor a defined composite"))?;
        let mut callers = std::iter::successors(Some(self), |caller| caller.caller);
        if callers.any(|caller| std::ptr::eq(caller.definition, definition)) {
            return Err(recursion(definition));
        }
        Ok(Use { definition, caller: Some(self), ..*self })
    }
}

fn at_index<T>(items: &[T], index: i64) -> Result<&T> {
    let position = if index < 0 { index + items.len() as i64 } else { index };
    let item = usize::try_from(position).ok().and_then(|position| items.get(position));
    item.ok_or_else(|| {
        Error::new(format!("the index {index} is out of the range of {} elements", items.len()))
    })
}

/// A loop could nest a list without end, or double it at each step.
fn count_parts(scope: &Scope, value: &Attribute, depth: usize) -> Result<()> {
    if depth > limits::NESTING {
        return Err(limits::too_deep());
    }
    let items = value.list().unwrap_or_default();
    scope.count_steps(if let Attribute::Integers(values) = value { values.len() } else { 1 })?;
    items.iter().try_for_each(|item| count_parts(scope, item, depth + 1))
}

/// The arithmetic that keeps sizes open. Any other use of one needs its number.
fn on_sizes<'b>(
    name: &str,
    operands: &[Known<'b>],
    element: Option<ElementType>,
) -> Result<Option<Known<'b>>> {
    let is_wide = element.is_none_or(|element| element.is_signed() && element.bits() >= 32);
    let size = match (name, operands) {
        _ if !is_wide || !operands.iter().any(|x| matches!(x, Known::Open(_))) => return Ok(None),
        ("shape.rank", [Known::Open(shape)]) if shape.ty.rank() == 1 => shape.sizes.len().into(),
        ("shape.get_extent", [Known::Open(shape), axis]) if shape.ty.rank() == 1 => {
            *at_index(&shape.sizes, axis.integer()?)?
        }
        ("shape.size_to_index" | "arith.index_cast" | "arith.extsi" | "arith.trunci", [x]) => {
            x.size()?
        }
        ("arith.addi", [a, b]) => a.size()? + b.size()?,
        ("arith.subi", [a, b]) => a.size()? - b.size()?,
        ("arith.muli", [a, b]) => a.size()? * b.size()?,
        ("tfr.build_list", _) => {
            let stated = |x: &Known| match x {
                Known::Attribute(_, element) => *element,
                Known::Open(open) => Some(open.ty.element),
                _ => None,
            };
            let common = operands.iter().map(stated).reduce(|a, b| a.filter(|_| a == b)).flatten();
            let sizes: Result<Vec<_>> = operands.iter().map(Known::size).collect();
            return Ok(sizes.ok().map(|sizes| Known::sizes(&sizes, true, common)));
        }
        _ => return Ok(None),
    };
    Ok(Some(Known::sizes(&[size], false, element)))
}

/// An op with one result, of the type `ty`.
fn compute<'b>(scope: &'b Scope, op: &Op, operands: &[Known<'b>], ty: &Type) -> Result<Known<'b>> {
    if let Some(known) = on_sizes(&op.name, operands, scalar_element(ty))? {
        return Ok(known);
    }
    let sizes = |shape: &Known| shape.decoded("a shape or a list of integers", Attribute::integers);
    let declared = |item: Item<'b>| {
        ty.as_tensor().map_or(Ok(item.clone()), |ty| Item::declared(item.tensor, ty))
    };
    let value = match (&*op.name, operands) {
        ("tfr.cast", [x]) => return declared(x.item()?.clone()).map(Known::Tensor),
        ("tfr.constant_tensor", [x]) => {
            return declared(x.constant(&scope.builder)?).map(Known::Tensor);
        }
        ("tfr.get_element", [Known::List(items), index]) => {
            return Ok(Known::Tensor(at_index(items, index.integer()?)?.clone()));
        }
        ("tfr.build_list", _) if Role::of(ty) == Role::List => {
            return operands
                .iter()
                .map(|x| x.item().cloned())
                .collect::<Result<_>>()
                .map(Known::List);
        }
        ("tfr.build_list", _) => {
            let items = operands.iter().map(|x| x.value().cloned()).collect::<Result<_>>()?;
            let element =
                |x: &Known| if let Known::Attribute(_, element) = x { *element } else { None };
            let common = operands.iter().map(element).reduce(|a, b| a.filter(|_| a == b)).flatten();
            let list = Attribute::List(items);
            count_parts(scope, &list, 0)?;
            return Ok(Known::Attribute(list, common));
        }
        ("tfr.constant" | "arith.constant", []) => {
            op.attributes.required("value", "a value", Some)?.clone()
        }
        ("tfr.equal", [a, b]) => {
            let (a, b) = (a.value()?, b.value()?);
            Attribute::Bool(a == b || a.integers().is_some_and(|a| Some(a) == b.integers()))
        }
        ("tfr.get_length", [Known::List(items)]) => Attribute::Integer(items.len() as i64),
        ("tfr.get_shape", [x]) => return Ok(Known::sizes(&x.item()?.tensor.sizes(), true, None)),
        ("tfr.get_element_type", [x]) => {
            Attribute::Type(Type::Scalar(Element::Plain(x.item()?.tensor.element())))
        }
        ("shape.rank", [shape]) => Attribute::Integer(sizes(shape)?.len() as i64),
        ("shape.get_extent", [shape, axis]) => {
            Attribute::Integer(*at_index(&sizes(shape)?, axis.integer()?)?)
        }
        ("shape.to_extent_tensor", [shape]) => {
            return shape.constant(&scope.builder).map(Known::Tensor);
        }
        (
            "shape.size_to_index"
            | "arith.index_cast"
            | "arith.extsi"
            | "arith.trunci"
            | "arith.sitofp",
            [x],
        ) => x.value()?.clone(),
        ("arith.cmpi", [a, b]) => {
            let number =
                |x: &Known| x.decoded("an integer", |x| x.integer().or(x.flag().map(i64::from)));
            compare(op, Some(number(a)?.cmp(&number(b)?)))?
        }
        ("arith.cmpf", [a, b]) => compare(op, a.float()?.partial_cmp(&b.float()?))?,
        ("arith.addi", [a, b]) => Attribute::Integer(a.integer()?.wrapping_add(b.integer()?)),
        ("arith.subi", [a, b]) => Attribute::Integer(a.integer()?.wrapping_sub(b.integer()?)),
        ("arith.muli", [a, b]) => Attribute::Integer(a.integer()?.wrapping_mul(b.integer()?)),
        ("arith.addf", [a, b]) => Attribute::Float(a.float()? + b.float()?),
        ("arith.subf", [a, b]) => Attribute::Float(a.float()? - b.float()?),
        ("arith.mulf", [a, b]) => Attribute::Float(a.float()? * b.float()?),
        ("arith.divf", [a, b]) => Attribute::Float(a.float()? / b.float()?),
        ("arith.negf", [a]) => Attribute::Float(-a.float()?),
        _ => return Err(Error::new("a composite does not support this op with these operands")),
    };
    match scalar_element(ty) {
        Some(element) => Known::typed(&value, element)
            .ok_or_else(|| Known::attribute(value).unexpected(element.name())),
        None => Ok(Known::attribute(value)),
    }
}

/// Integers compare as signed ones: TensorFlow's translator writes `ult` for Python's `<`.
fn compare(op: &Op, order: Option<Ordering>) -> Result<Attribute> {
    let numbered = match &*op.name {
        "arith.cmpi" => "eq ne slt sle sgt sge ult ule ugt uge",
        _ => "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
    };
    let predicate = op.attributes.required("predicate", "a comparison", |value| {
        let name =
            value.text().or_else(|| numbered.split(' ').nth(value.integer()?.try_into().ok()?))?;
        numbered.split(' ').find(|known| *known == name)
    })?;
    let Some(order) = order else { return Ok(Attribute::Bool(predicate.starts_with(['u', 't']))) };
    Ok(Attribute::Bool(match &predicate[predicate.len() - 2..] {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => matches!(predicate, "ord" | "true"),
    }))
}
