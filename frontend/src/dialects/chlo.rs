//! CHLO: special functions, ops that broadcast, and a few larger ones.

use hlo::ops::Dot;
use hlo::{Dim, Result, Tensor, require};

use super::{Lowering, many, one, stablehlo};
use crate::lower::{Source, Tensors};
use crate::math::{bits, contraction, inverse, loops, special};
use crate::source::Attribute;

macro_rules! unary {
    ($name:literal, $formula:expr) => {
        one($name, |op| apply(op, $formula))
    };
}

macro_rules! binary {
    ($name:literal, $formula:expr) => {
        one($name, |op| {
            let [x, y] = op.operands()?;
            require!(
                x.ty().equals(&y.ty())?,
                "expected equal types, found {} and {}",
                x.ty(),
                y.ty()
            );
            Ok($formula(x, y))
        })
    };
}

macro_rules! broadcasting {
    ($($name:literal $formula:expr,)*) => {
        &[
            $(one(concat!("broadcast_", $name), |op| broadcasting(op, $formula)),)*
            one("broadcast_compare", |op| {
                let [x, y] = broadcast_operands(op)?;
                stablehlo::comparison(op, x, y)
            }),
            one("broadcast_select", |op| op.operands().map(|[which, x, y]| which.select(x, y))),
        ]
    };
}

pub const SHARED_WITH_MHLO: &[Lowering] = &[
    unary!("acos", inverse::acos),
    unary!("acosh", inverse::acosh),
    unary!("asin", inverse::asin),
    unary!("asinh", inverse::asinh),
    unary!("atanh", inverse::atanh),
    unary!("cosh", special::cosh),
    unary!("erf", Tensor::erf),
    unary!("sinh", special::sinh),
    binary!("mulhi", bits::multiply_high),
    one("ragged_dot", ragged_dot),
    many("scan", scan).syntax(
        "( @inputs ) inits ( % ) dimension = $dimension (? attributes @attributes ?) @region",
    ),
];

pub const OPS: &[Lowering] = &[
    unary!("atan", inverse::atan),
    unary!("bessel_i1e", special::bessel_i1e),
    unary!("conj", special::conjugate),
    unary!("digamma", special::digamma),
    unary!("erf_inv", special::erf_inv),
    unary!("erfc", special::erfc),
    unary!("is_inf", |x| bits::equals_infinity(x.abs())),
    unary!("is_neg_inf", |x| bits::equals_infinity(-x)),
    unary!("is_pos_inf", bits::equals_infinity),
    unary!("lgamma", special::lgamma),
    unary!("square", special::square),
    unary!("tan", Tensor::tan),
    binary!("next_after", bits::next_after),
    binary!("polygamma", special::polygamma),
    binary!("zeta", special::zeta),
    one("constant", stablehlo::constant).syntax("@constant"),
    one("constant_like", constant_like),
    many("top_k", |op| stablehlo::top_k(op, op.size("k")?, true))
        .syntax("( % , k = $k (? , is_stable = $is_stable ?) )"),
];

pub const BROADCASTING: &[Lowering] = broadcasting! {
    "add" |x, y| x + y,
    "and" |x, y| x & y,
    "atan2" Tensor::atan2,
    "complex" Tensor::complex,
    "divide" |x, y| x / y,
    "maximum" Tensor::max,
    "minimum" Tensor::min,
    "multiply" |x, y| x * y,
    "next_after" bits::next_after,
    "or" |x, y| x | y,
    "polygamma" special::polygamma,
    "power" Tensor::pow,
    "remainder" |x, y| x % y,
    "shift_left" |x, y| x << y,
    "shift_right_arithmetic" Tensor::shift_right_arithmetic,
    "shift_right_logical" Tensor::shift_right_logical,
    "subtract" |x, y| x - y,
    "xor" |x, y| x ^ y,
    "zeta" special::zeta,
};

fn apply<'b>(op: &Source<'b>, formula: fn(Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
    op.operands().map(|[x]| formula(x))
}

fn broadcasting<'b>(
    op: &Source<'b>,
    formula: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    broadcast_operands(op).map(|[x, y]| formula(x, y))
}

/// The operand of lower rank takes the axes that the op names, or else the last ones.
fn broadcast_operands<'b>(op: &Source<'b>) -> Result<[Tensor<'b>; 2]> {
    let operands = op.operands::<2>()?;
    let [x, y] = operands.map(Tensor::ty);
    require!(x.element == y.element, "expected one element type, found {x} and {y}");
    let (mut dims, lesser) = if x.rank() >= y.rank() { (x.dims, y) } else { (y.dims, x) };
    let mut axes = op.sizes_or_empty("broadcast_dimensions")?;
    if axes.is_empty() || lesser.rank() == dims.len() {
        axes = (dims.len() - lesser.rank()..dims.len()).collect();
    }
    for (&axis, &size) in axes.iter().zip(&lesser.dims) {
        if dims.get(axis) == Some(&Dim::ONE) {
            dims[axis] = size;
        }
    }
    Ok(operands.map(|x| {
        if x.rank() == dims.len() { x.broadcast_to(&dims) } else { x.broadcast(&dims, &axes) }
    }))
}

fn constant_like<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([like], element) = (op.operands()?, op.result_element()?);
    let scalar = op.required("value", "a number", |value| match *value {
        Attribute::Float(value) => Some(op.builder.scalar(element, value)),
        Attribute::Integer(value) => Some(op.builder.integer(element, value.into())),
        Attribute::Bool(value) => Some(op.builder.integer(element, value.into())),
        _ => None,
    })?;
    Ok(scalar.broadcast(&like.sizes(), &[]))
}

fn scan<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let counts = op.sizes("operandSegmentSizes").or_else(|_| op.sizes("inputs"))?;
    let split = counts.first().and_then(|&count| op.operands.split_at_checked(count));
    let (inputs, initial) =
        split.ok_or_else(|| hlo::Error::new("expected inputs and initial values"))?;
    let axis = op.size("dimension")?;
    let length = match inputs.first() {
        Some(first) if op.get("scan_dim_size").is_none() => first.size(axis),
        _ => op.size("scan_dim_size")?.into(),
    };
    let mut parameters: Vec<_> = op.operands.iter().map(|operand| operand.ty()).collect();
    for ty in &mut parameters[..inputs.len()] {
        require!(
            axis < ty.rank() && ty.dims[axis].equals(length)?,
            "expected a size of {length} along axis {axis} of {ty}"
        );
        ty.dims.remove(axis);
    }
    let (body, captures) = op.region(&parameters)?;
    let scan = loops::Scan { axis, length, is_reversed: op.flag_or("is_reverse", false)?, body };
    Ok(scan.apply(op.builder, inputs, initial, &captures)?.into())
}

fn ragged_dot<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [lhs, rhs, group_sizes] = op.operands()?;
    let numbers = op.dictionary("ragged_dot_dimension_numbers")?;
    // mhlo keeps the ordinary dimensions in a struct of their own.
    let ordinary = numbers.dictionary("dot_dimension_numbers").unwrap_or(numbers);
    let dot: Dot = stablehlo::dot_axes(ordinary, op.result_element()?)?;
    let (ragged, groups) =
        (numbers.sizes("lhs_ragged_dimensions")?, numbers.sizes_or_empty("rhs_group_dimensions")?);
    require!(ragged.len() == 1, "expected one ragged dimension, found {}", ragged.len());
    require!(groups.len() <= 1, "expected at most one group dimension, found {}", groups.len());
    contraction::ragged_dot([lhs, rhs, group_sizes], dot, ragged[0], groups.first().copied())
}
