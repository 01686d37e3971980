//! The reference interpreter: the oracle of the tests, and the constant folder.
//!
//! It follows the specification plainly and shares nothing with the code generator. Where the
//! specification leaves a value open, it does what XLA does. Elementary functions and sums of
//! floats are computed in f64 and rounded at the end.

mod complex;
mod contraction;
mod folding;
mod indexing;
mod library;
mod movement;
mod reduction;
mod scalar;

use std::cell::{Cell, RefCell};

pub(crate) use folding::{fold, work};

use crate::ops::{CustomCall, While};
use crate::{Builder, Dim, Dims, Error, Function, Literal, Node, Op, Result, Type, require};

/// Computes the results of a custom call from its operands.
pub type CustomCalls<'c> = dyn Fn(&CustomCall, &[Literal]) -> Result<Vec<Literal>> + 'c;

/// The interpreter stores every intermediate tensor, and refuses any larger than this.
pub const MAX_TENSOR_BYTES: usize = 1 << 32;

/// Runs `function` on `arguments`.
pub fn interpret(
    function: &Function,
    arguments: &[Literal],
    custom_calls: &CustomCalls,
) -> Result<Vec<Literal>> {
    let types = function
        .parameters()
        .iter()
        .map(|&x| function.ty(x).needed())
        .collect::<Result<Vec<_>>>()?;
    check_types("argument", arguments, &types)?;
    let interpreter = Interpreter::new(custom_calls, u64::MAX);
    if !function.depends_on_data() {
        require!(!function.is_open(), "expected a function of fixed sizes");
        return interpreter.call(function, arguments.to_vec());
    }
    let (symbols, guarded) = (function.own_symbols(), function.with_size_guards()?);
    interpreter.symbols.replace(vec![1; symbols.last().map_or(0, |symbol| symbol.number + 1)]);
    loop {
        let results = interpreter.call(&guarded, arguments.to_vec());
        if !interpreter.has_grown.take() {
            return results;
        }
    }
}

/// The [`CustomCalls`] of a program that should have none.
pub fn no_custom_calls(call: &CustomCall, _: &[Literal]) -> Result<Vec<Literal>> {
    Err(Error::new(format!("unknown custom call target {:?}", call.target)))
}

fn check_types(what: &str, found: &[Literal], expected: &[Type]) -> Result<()> {
    require!(
        found.len() == expected.len(),
        "expected {} {what}s, found {}",
        expected.len(),
        found.len()
    );
    for (index, (found, expected)) in found.iter().map(Literal::ty).zip(expected).enumerate() {
        require!(found == expected, "expected {what} {index} to be {expected}, found {found}");
    }
    Ok(())
}

fn check_size(ty: &Type) -> Result<()> {
    require!(
        ty.bytes() <= MAX_TENSOR_BYTES,
        "{ty} is too large for the interpreter, whose memory limit is 4 GiB for each tensor"
    );
    Ok(())
}

struct Interpreter<'c> {
    custom_calls: &'c CustomCalls<'c>,
    /// How much more [`work`] may be done.
    fuel: Cell<u64>,
    /// The values of the sizes from data, and of their rooms.
    symbols: RefCell<Vec<usize>>,
    /// Whether the last error was only that a room was too small, which it no longer is.
    has_grown: Cell<bool>,
}

impl<'c> Interpreter<'c> {
    fn new(custom_calls: &'c CustomCalls<'c>, fuel: u64) -> Self {
        Self {
            custom_calls,
            fuel: Cell::new(fuel),
            symbols: RefCell::default(),
            has_grown: Cell::default(),
        }
    }

    /// As [`Self::apply`], for a node with sizes from data.
    fn apply_open(
        &self,
        function: &Function,
        node: &Node,
        operands: Vec<Literal>,
    ) -> Result<Vec<Literal>> {
        match &node.op {
            Op::Check(op) if let Some((symbol, last)) = op.defines.and_then(Dim::as_found) => {
                let (size, mut symbols) =
                    (usize::try_from(operands[1].i128(0)), self.symbols.borrow_mut());
                match (size, last.as_room()) {
                    (Ok(size), _) if operands[0].bits(0) != 0 => symbols[symbol.number] = size,
                    (Ok(size), Some(room)) if size <= room.greatest => {
                        symbols[room.number] =
                            size.max(2 * symbols[room.number]).min(room.greatest);
                        self.has_grown.set(true);
                    }
                    _ => {}
                }
                return self.apply(&node.op, operands, &[]);
            }
            Op::Extension(op) => {
                let meaning =
                    Builder::try_function(&function.types(&node.operands), |builder, x| {
                        op.expand(builder, x)
                    })?;
                return self.call(&meaning, operands);
            }
            _ => {}
        }
        let (mut op, symbols) = (node.op.clone(), self.symbols.borrow().clone());
        let too_large =
            || Error::new("the sizes are too large: the limit is 2^58 elements in a tensor");
        for size in op.sizes_mut() {
            *size = size.at(&symbols).ok_or_else(too_large)?.into();
        }
        let ty = |value| {
            function
                .ty(value)
                .at(&symbols)
                .filter(|ty| ty.check_limits().is_ok())
                .ok_or_else(too_large)
        };
        let types = node.results().map(ty).collect::<Result<Vec<_>>>()?;
        self.apply(&op, operands, &Vec::from_iter(&types))
    }

    fn call(&self, function: &Function, arguments: Vec<Literal>) -> Result<Vec<Literal>> {
        let mut values = vec![None; function.value_count()];
        for (parameter, argument) in function.parameters().iter().zip(arguments) {
            values[parameter.index()] = Some(argument);
        }
        // A value's last user takes it, which frees memory and lets updates happen in place.
        let mut uses = function.use_counts();
        let mut take = |values: &mut [Option<Literal>], index: usize| {
            uses[index] -= 1;
            let value = if uses[index] == 0 { values[index].take() } else { values[index].clone() };
            value.expect("operands come before their users")
        };
        for node in function.nodes() {
            let operands =
                node.operands.iter().map(|value| take(&mut values, value.index())).collect();
            let results = if function.has_data_sizes(node) {
                self.apply_open(function, node, operands)
            } else {
                let types: Vec<_> =
                    node.results().map(|value| function.ty(value).to_type()).collect();
                self.apply(&node.op, operands, &Vec::from_iter(&types))
            };
            let results = results.map_err(|error| error.at(node.location))?;
            node.results()
                .zip(results)
                .for_each(|(value, result)| values[value.index()] = Some(result));
        }
        Ok(function.results().iter().map(|value| take(&mut values, value.index())).collect())
    }

    /// Evaluates one op, whose results have the given types.
    fn apply(&self, op: &Op, mut operands: Vec<Literal>, types: &[&Type]) -> Result<Vec<Literal>> {
        types.iter().try_for_each(|ty| check_size(ty))?;
        self.spend(work(op, &operands.iter().map(Literal::ty).collect::<Vec<_>>(), types))?;
        if !op.has_side_effect() && types.iter().all(|ty| ty.is_empty()) {
            return Ok(types.iter().map(|&ty| Literal::from_elements(ty.clone(), [])).collect());
        }
        let x = &operands[..];
        if let Some(results) = self.restated_reduction(op, x, types) {
            return results;
        }
        let result = match op {
            Op::Constant(constant) => constant.0.clone(),
            Op::Size(size) => Literal::from_i128(types[0].element, size.0.needed()?.into()),
            Op::Iota(iota) => movement::iota(iota.axis, types[0]),
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Fma(_)
            | Op::Compare(_)
            | Op::Select(_)
            | Op::Convert(_) => scalar::elementwise(op, x, types[0]),
            Op::Bitcast(_) => movement::bitcast(&x[0], types[0]),
            Op::Broadcast(op) => movement::broadcast(op, &x[0], types[0]),
            Op::Reshape(_) => x[0].reshaped(&types[0].dims),
            Op::Transpose(op) => movement::transpose(&op.permutation, &x[0]),
            Op::Reverse(op) => movement::reverse(op, &x[0]),
            Op::Slice(op) => movement::slice(op, &x[0], types[0]),
            Op::Pad(op) => movement::pad(&op.padding, &x[0], x[1].bits(0))?,
            Op::Concatenate(op) => movement::concatenate(op, x, types[0]),
            Op::Window(op) => movement::window(op, &x[0], types[0]),
            Op::DynamicSlice(_) => indexing::dynamic_slice(&types[0].dims, &x[0], &x[1..]),
            Op::DynamicUpdateSlice(_) => {
                let target = operands.remove(0);
                indexing::dynamic_update_slice(target, &operands[0], &operands[1..])
            }
            Op::Gather(op) => indexing::gather(op, &x[0], &x[1], types[0]),
            Op::Dot(op) => contraction::dot(op, &x[0], &x[1], types[0]),
            Op::Convolution(op) => contraction::convolution(op, &x[0], &x[1], types[0])?,
            Op::Fft(op) => library::fft(op, &x[0], types[0]),
            Op::Cholesky(op) => library::cholesky(op, &x[0]),
            Op::TriangularSolve(op) => library::triangular_solve(op, &x[0], &x[1]),
            Op::Map(op) => self.map(op, x, types[0])?,
            Op::SelectAndScatter(op) => self.select_and_scatter(op, x)?,
            Op::Scatter(op) => return self.scatter(op, operands),
            Op::Reduce(op) => return self.reduce(op, x, types),
            Op::ReduceWindow(op) => return self.reduce_window(op, x, types),
            Op::Sort(op) => return self.sort(op, x),
            Op::TopK(op) => return Ok(reduction::top_k(op, &x[0], types)),
            Op::Barrier(_) => return Ok(operands),
            Op::Check(_) if x[0].bits(0) != 0 => return Ok(Vec::new()),
            Op::Check(op) => return Err(Error::new(op.failure(&x[1..]))),
            Op::While(op) => return self.repeat(op, operands),
            Op::Extension(op) => {
                let types: Vec<_> = x.iter().map(|operand| operand.ty().clone()).collect();
                let meaning = Builder::try_function(&types, |builder, x| op.expand(builder, x))?;
                return self.call(&meaning, operands);
            }
            Op::Case(op) => {
                let branch = (operands.remove(0).i128(0) as usize).min(op.branches.len() - 1);
                return self.call(&op.branches[branch], operands);
            }
            Op::CustomCall(call) => {
                let results = (self.custom_calls)(call, x)?;
                check_types("custom call result", &results, &call.results)?;
                return Ok(results);
            }
        };
        Ok(vec![result])
    }

    fn repeat(&self, op: &While, mut carried: Vec<Literal>) -> Result<Vec<Literal>> {
        let fixed = carried.split_off(op.body.results().len());
        while self.call(&op.condition, [&carried[..], &fixed].concat())?[0].bits(0) != 0 {
            self.spend(folding::NODE_WORK)?;
            carried.extend_from_slice(&fixed);
            carried = self.call(&op.body, carried)?;
        }
        Ok(carried)
    }

    fn spend(&self, work: u64) -> Result<()> {
        let left = self.fuel.get().checked_sub(work);
        self.fuel.set(left.ok_or_else(|| Error::new("the computation is too long to interpret"))?);
        Ok(())
    }
}

/// The interpreter takes only functions of fixed sizes.
fn numbers(sizes: &[Dim]) -> Dims {
    sizes.iter().map(|size| size.number()).collect()
}
