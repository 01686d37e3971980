//! Products of matrices.

use std::collections::BTreeMap;

use hlo::{Dim, ElementType, Result, Tensor, require};

use super::arguments::{of_rank_at_least, sizes_of};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::contraction::{self, batch_matmul};
use crate::math::indexing::gather;
use crate::math::linalg::Lu;

pub const OPS: &[Lowering] = &[
    node!("MatMul", |a, b| matmul(a, b)?),
    node!("Gemm", |op, [a, b]| gemm(op, [a, b], op.given(2))?),
    one("Einsum", einsum),
    node!("Det", |x| {
        let x = of_rank_at_least(x, 2, "the input")?;
        require!(x.size(x.rank() - 1).equals(x.size(x.rank() - 2))?, "expected square matrices");
        Lu::of(x)?.determinant()?
    }),
    node!("GroupedMatMul", |op, [x, weights, groups]| {
        let ([count, ..], _) =
            (sizes_of::<3>(weights, "the weights")?, sizes_of::<2>(groups, "the indices")?);
        op.check_range("group", groups, count);
        let formula = if op.is_set("transB")? { "mk,msnk->msn" } else { "mk,mskn->msn" };
        let y = contraction::einsum(formula, &[x, gather(weights, groups, 0, 0)?], x.element())?;
        op.given(3).map_or(Ok(y), |bias| gather(bias, groups, 0, 0).map(|bias| y + bias))?
    }),
];

pub fn matmul<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Result<Tensor<'b>> {
    require!(
        a.element() == b.element(),
        "expected one element type, found {} and {}",
        a.ty(),
        b.ty()
    );
    product([a, b], [false; 2], a.element())
}

/// As NumPy's `matmul`: a vector is a row on the left and a column on the right.
pub fn product<'b>(
    [a, b]: [Tensor<'b>; 2],
    [flips_a, flips_b]: [bool; 2],
    element: ElementType,
) -> Result<Tensor<'b>> {
    let (a, b) = (of_rank_at_least(a, 1, "each factor")?, of_rank_at_least(b, 1, "each factor")?);
    let (is_row, is_column) = (a.rank() == 1, b.rank() == 1);
    let factors =
        [if is_row { a.insert_axis(0) } else { a }, if is_column { b.insert_axis(1) } else { b }];
    let y = batch_matmul(factors, [flips_a && !is_row, flips_b && !is_column], element)?;
    let y = if is_row { y.remove_axis(y.rank().saturating_sub(2)) } else { y };
    Ok(if is_column { y.remove_axis(y.rank().saturating_sub(1)) } else { y })
}

/// The product that `transA` and `transB` describe.
pub fn flipped_product<'b>(
    op: &Source<'b>,
    factors: [Tensor<'b>; 2],
    element: ElementType,
) -> Result<Tensor<'b>> {
    product(factors, [op.is_set("transA")?, op.is_set("transB")?], element)
}

pub fn scaled(x: Tensor, factor: f64) -> Tensor {
    match x.element() {
        _ if factor == 1.0 => x,
        element if element.is_float() => x * factor,
        element => (x.convert(ElementType::F64) * factor).convert(element),
    }
}

pub fn gemm<'b>(
    op: &Source<'b>,
    [a, b]: [Tensor<'b>; 2],
    c: Option<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let _: [[Dim; 2]; 2] = [sizes_of(a, "A")?, sizes_of(b, "B")?];
    let y = scaled(flipped_product(op, [a, b], a.element())?, op.number_or("alpha", 1.0)?);
    Ok(match (c, op.number_or("beta", 1.0)?) {
        (None, _) | (_, 0.0) => y,
        (Some(c), beta) => y + scaled(c, beta).broadcast_to(&y.sizes()),
    })
}

/// Multiplies from left to right, and keeps the labels that are still needed.
fn einsum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let equation = op.text("equation")?.replace(' ', "");
    let (inputs, output) =
        equation.split_once("->").map_or((&equation[..], None), |(a, b)| (a, Some(b)));
    let terms = Vec::from_iter(inputs.split(','));
    let is_plain =
        |term: &&str| term.replacen("...", "", 1).chars().all(|c| c.is_ascii_alphabetic());
    require!(
        terms.len() == op.operands.len() && terms.iter().chain(&output).all(is_plain),
        "the equation {equation:?} does not fit {} inputs",
        op.operands.len()
    );
    let mut uses = BTreeMap::<char, usize>::new();
    inputs
        .chars()
        .filter(char::is_ascii_alphabetic)
        .for_each(|label| *uses.entry(label).or_default() += 1);
    let lone = uses.iter().filter(|(_, count)| **count == 1).map(|(label, _)| label);
    let output = output.map_or_else(|| "...".chars().chain(lone.copied()).collect(), String::from);
    let (mut y, mut labels) = (op.operands[0], terms[0].to_owned());
    for (next, (&x, term)) in op.operands.iter().zip(&terms).enumerate().skip(1) {
        let later = || terms[next + 1..].iter().copied().chain([&output[..]]);
        let is_kept = |label: &&char| {
            (labels.contains(**label) || term.contains(**label))
                && later().any(|own| own.contains(**label))
        };
        let kept = match next + 1 == terms.len() {
            true => output.clone(),
            false => "...".chars().chain(uses.keys().filter(is_kept).copied()).collect(),
        };
        y = contraction::einsum(&format!("{labels},{term}->{kept}"), &[y, x], y.element())?;
        labels = kept;
    }
    match terms.len() {
        1 => contraction::einsum(&format!("{labels}->{output}"), &[y], y.element()),
        _ => Ok(y),
    }
}
