//! Ops that work element by element. Operands broadcast as in NumPy.

use super::Lowering;

pub const UNARY: &[Lowering] = &[
    formula!("Cast", |op, [x]| x.convert(op.element("DstT")?)),
    formula!("Exp", |x| x.exp()),
    formula!("LeakyRelu", |op, [x]| x.gt(0).select(x, x * op.float_or("alpha", 0.2)?)),
    formula!("Log", |x| x.log()),
    formula!("LogicalNot", |x| !x),
    formula!("Neg", |x| -x),
    formula!("Relu", |x| x.max(0)),
    formula!("Square", |x| x * x),
    formula!("Tanh", |x| x.tanh()),
];

pub const BINARY: &[Lowering] = &[
    formula!("Add", |x, y| x + y),
    formula!("AddV2", |x, y| x + y),
    formula!("Equal", |x, y| x.eq(y)),
    formula!("Greater", |x, y| x.gt(y)),
    formula!("GreaterEqual", |x, y| x.ge(y)),
    formula!("Less", |x, y| x.lt(y)),
    formula!("LessEqual", |x, y| x.le(y)),
    formula!("LogicalAnd", |x, y| x & y),
    formula!("LogicalOr", |x, y| x | y),
    formula!("Maximum", |x, y| x.max(y)),
    formula!("Minimum", |x, y| x.min(y)),
    formula!("Mul", |x, y| x * y),
    formula!("NotEqual", |x, y| x.ne(y)),
    formula!("RealDiv", |x, y| x / y),
    formula!("Sub", |x, y| x - y),
];
