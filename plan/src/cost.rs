//! What the ops of HLO are to a machine's cost model.

use hlo::ops::{Binary, Unary};
use hlo::{ElementType, Function, Node, Op};
use machine::{Capabilities, Machine, Operation};

/// The cost of one element of an element-wise op, less that of its operands. A move costs nothing.
pub fn of_element(machine: Machine, function: &Function, node: &Node) -> usize {
    if !node.op.is_elementwise() {
        return machine.cost(Operation::Move);
    }
    let result = function.ty(node.result()).element;
    let operation = match node.op {
        Op::Unary(Unary::Sqrt | Unary::Rsqrt) => Operation::Divide,
        Op::Unary(Unary::PopCount | Unary::CountLeadingZeros) => Operation::CountBits,
        Op::Unary(Unary::Exp | Unary::Exp2) => Operation::Exponential,
        Op::Unary(Unary::Expm1 | Unary::Logistic | Unary::Tanh) => Operation::Elementary,
        Op::Unary(Unary::Log | Unary::Log2 | Unary::Log1p) => Operation::Elementary,
        Op::Unary(Unary::Erf | Unary::Cbrt | Unary::Sin | Unary::Cos | Unary::Tan) => {
            Operation::Piecewise
        }
        Op::Binary(Binary::Divide | Binary::Remainder | Binary::Power) if result.is_integer() => {
            Operation::DivideIntegers
        }
        Op::Binary(Binary::Divide) => Operation::Divide,
        Op::Binary(Binary::Atan2 | Binary::Remainder) => Operation::Piecewise,
        Op::Binary(Binary::Power) => Operation::Power,
        _ => Operation::Simple,
    };
    let rounds = result.is_narrow_float() && !matches!(node.op, Op::Select(_));
    machine.cost(operation) + if rounds { machine.cost(Operation::Recode) } else { 0 }
}

/// Whether a node's arithmetic has values of 64 bits, of which a vector holds half as many. An index
/// that is only loaded does not count: it goes to a general register.
pub fn needs_wide_lanes(machine: Machine, function: &Function, node: &Node) -> bool {
    let element = |value| function.ty(value).element;
    let mut regions = node.op.regions().into_iter();
    if regions.any(|region| region.nodes().iter().any(|n| needs_wide_lanes(machine, region, n)))
        || node.operands.iter().any(|&x| element(x) == ElementType::U64)
    {
        return true;
    }
    if node.op.is_view() || matches!(node.op, Op::Constant(_) | Op::Barrier(_)) {
        return false;
    }
    let takes_indices =
        matches!(node.op, Op::Gather(_) | Op::Scatter(_) | Op::DynamicUpdateSlice(_));
    let data = node.operands.iter().copied().filter(|_| !takes_indices);
    if node.results().chain(data).any(|value| element(value).bytes() == 8) {
        return true;
    }
    let Some(result) = node.results().next().map(element) else { return false };
    let is_word = |element: ElementType| element.is_integer() && element.bits() == 32;
    match &node.op {
        Op::Unary(Unary::Sin | Unary::Cos | Unary::Tan) => !machine.has(Capabilities::FMA),
        Op::Binary(_) if result == ElementType::F8E8M0FNU => true,
        Op::Binary(Binary::Power) => result.is_float(),
        Op::Fma(_) => result.is_narrow_float() || !machine.has(Capabilities::FMA),
        Op::Convert(_) => result.is_narrow_float() && is_word(element(node.operands[0])),
        Op::Iota(op) => result.is_narrow_float() || !op.ty.dims[op.axis].is_at_most(i32::MAX),
        _ => false,
    }
}

/// The bytes that a fusion's body must read and write, if each element moves once.
pub fn traffic(body: &Function) -> u64 {
    let mut touched: Vec<_> = body.value_types().map(|ty| ty.bytes().hint()).collect();
    for node in body.nodes() {
        let (whole, result) = (node.operands.first().map(|x| x.index()), node.result().index());
        match (&node.op, whole) {
            (Op::Slice(_) | Op::DynamicSlice(_) | Op::Gather(_), Some(whole)) => {
                let read = body.ty(node.result()).bytes().hint();
                touched[whole] = touched[whole].min(read);
            }
            (Op::DynamicUpdateSlice(_), Some(whole)) => {
                (touched[whole], touched[result]) = (0, body.ty(node.operands[1]).bytes().hint());
            }
            _ => {}
        }
    }
    body.parameters().iter().chain(body.results()).map(|value| touched[value.index()] as u64).sum()
}
