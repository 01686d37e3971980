//! Dot products and convolutions.

use hlo::ops::{Convolution, Dot};
use hlo::{Axes, ElementType, Result, Sizes, Tensor, require};

use super::window;
use crate::dialects::Quantized::Own;
use crate::dialects::{Lowering, one};
use crate::lower::Source;
use crate::math::contraction::{self, Product};
use crate::math::quantization;
use crate::source::{Attribute, Attributes, Quantization};

use super::blockwise::hybrid;

pub const OPS: &[Lowering] = &[
    one("dot", dot)
        .syntax("% (? , precision = $precision_config ?)")
        .quantized(Own)
        .shortcut(hybrid),
    one("dot_general", dot_general)
        .syntax("% , @dot (? , precision = $precision_config ?) (? , algorithm = $algorithm ?)")
        .quantized(Own)
        .shortcut(hybrid),
    one("convolution", |op| convolution(op, op.operands()?, window::padding(op)?))
        .syntax("( % ) dim_numbers = @convolution , window = @window")
        .quantized(Own)
        .shortcut(hybrid),
    one("dynamic_conv", dynamic_convolution).quantized(Own).reading_sizes(),
    one("einsum", einsum).syntax("% , config = $einsum_config"),
    one("unary_einsum", einsum).syntax("% , config = $einsum_config"),
];

/// Every product is computed at the precision of its operands or better, whatever it asks for.
fn check_precision(op: &Source) -> Result<()> {
    let levels = op.optional("precision_config", "a list of precisions", |list| match list {
        Attribute::Integers(none) if none.is_empty() => Some(Vec::new()),
        _ => list.list()?.iter().map(Attribute::text).collect(),
    })?;
    let levels = levels.unwrap_or_default();
    require!(
        levels.len() <= 2
            && levels.iter().all(|level| ["DEFAULT", "HIGH", "HIGHEST"].contains(level)),
        "expected two of the precisions DEFAULT, HIGH and HIGHEST, found {levels:?}"
    );
    let Some(algorithm) = op.optional("algorithm", "a struct", Attribute::dictionary)? else {
        return Ok(());
    };
    require!(
        levels.iter().all(|level| *level == "DEFAULT"),
        "expected the precision DEFAULT beside an algorithm (C21)"
    );
    for count in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
        require!(algorithm.integer(count)? > 0, "expected a positive `{count}` (C22 to C24)");
    }
    Ok(())
}

/// What `dot_general` and `convolution` ask of a quantized right operand, which this returns.
fn check_quantization<'b>(
    op: &Source<'b>,
    allows_axis: impl Fn(usize) -> bool,
) -> Result<Option<&'b Quantization>> {
    let Some(right) = op.operand_type(1)?.quantization() else { return Ok(None) };
    require!(
        right.axis.is_none_or(allows_axis),
        "the right operand must not be quantized along an axis that is summed"
    );
    if let Some(left) = op.operand_type(0)?.quantization() {
        require!(left.axis.is_none(), "expected a left operand that is quantized per tensor (I1)");
        require!(left.storage == right.storage, "expected operands of one storage type");
    }
    Ok(Some(right))
}

fn multiply<'b>(
    op: &Source<'b>,
    product: Product,
    [lhs, rhs]: [Tensor<'b>; 2],
) -> Result<Tensor<'b>> {
    check_precision(op)?;
    let types = [op.operand_type(0)?, op.operand_type(1)?, op.result_type(0)?];
    match types.map(|ty| ty.quantization()) {
        [None, None, None] => product.apply(lhs, rhs, op.result_element()?),
        [left, Some(right), result] if left.is_some() == result.is_some() => {
            let real = left.map_or(lhs.element(), |left| left.expressed);
            let result_real = result.map_or(op.result_element()?, |result| result.expressed);
            require!(
                right.expressed == real && result_real == real,
                "expected the operands and the result to express one float type"
            );
            quantization::product(product, (lhs, left), (rhs, right), result)
        }
        _ => Err(hlo::Error::new(
            "expected a quantized right operand, and a left one that is quantized if the result is",
        )),
    }
}

pub fn dot_axes(numbers: &Attributes, element: ElementType) -> Result<Dot> {
    Ok(Dot {
        lhs_batch: numbers.sizes_or_empty("lhs_batching_dimensions")?,
        rhs_batch: numbers.sizes_or_empty("rhs_batching_dimensions")?,
        lhs_contracting: numbers.sizes_or_empty("lhs_contracting_dimensions")?,
        rhs_contracting: numbers.sizes_or_empty("rhs_contracting_dimensions")?,
        element,
    })
}

fn dot_general<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let numbers = op.dictionary("dot_dimension_numbers")?;
    numbers.expect_only(&[
        "lhs_batching_dimensions",
        "rhs_batching_dimensions",
        "lhs_contracting_dimensions",
        "rhs_contracting_dimensions",
    ])?;
    let dot = dot_axes(numbers, op.result_element()?)?;
    if let Some(right) = check_quantization(op, |axis| !dot.rhs_contracting.contains(&axis))? {
        require!(
            right.zero_points.iter().all(|&zero| zero == 0),
            "expected right zero points of 0 (C15)"
        );
    }
    multiply(op, Product::Dot(dot), op.operands()?)
}

fn dot<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [lhs, rhs] = op.operands()?;
    require!(
        matches!((lhs.rank(), rhs.rank()), (1 | 2, 1 | 2)),
        "expected vectors or matrices, found {} and {}",
        lhs.ty(),
        rhs.ty()
    );
    let dot = contraction::along(lhs.rank() - 1, 0, op.result_element()?);
    multiply(op, Product::Dot(dot), [lhs, rhs])
}

fn einsum<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    contraction::einsum(op.text("einsum_config")?, &op.operands, op.result_element()?)
}

fn dynamic_convolution<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [lhs, rhs, padding] = op.operands()?;
    require!(padding.rank() == 2, "expected a matrix of padding, found {} (C4)", padding.ty());
    let amounts = op.open_integers(padding, "the padding")?;
    convolution(op, [lhs, rhs], amounts.chunks(padding.dim(1).max(1)).map(Sizes::from).collect())
}

fn convolution<'b>(
    op: &Source<'b>,
    [lhs, rhs]: [Tensor<'b>; 2],
    padding: Vec<Sizes>,
) -> Result<Tensor<'b>> {
    const FIELDS: [&str; 9] = [
        "input_batch_dimension",
        "input_spatial_dimensions",
        "input_feature_dimension",
        "kernel_spatial_dimensions",
        "kernel_input_feature_dimension",
        "kernel_output_feature_dimension",
        "output_batch_dimension",
        "output_spatial_dimensions",
        "output_feature_dimension",
    ];
    let numbers = op.dictionary("dimension_numbers")?;
    numbers.expect_only(&FIELDS)?;
    let axes = |fields: &[&str]| -> Result<Axes> {
        let mut axes = Axes::new();
        for field in fields {
            match field.ends_with('s') {
                true => axes.extend(numbers.sizes_or_empty(field)?),
                false => axes.push(numbers.size_or(field, 0)?),
            }
        }
        Ok(axes)
    };
    let (input, kernel, output) = (axes(&FIELDS[..3])?, axes(&FIELDS[3..6])?, axes(&FIELDS[6..])?);
    let spatial = &kernel[..kernel.len() - 2];
    let sizes: Sizes = spatial.iter().map(|&axis| rhs.size(axis)).collect();
    let reversal = op.sizes_or_empty("window_reversal")?;
    require!(
        reversal.is_empty() || reversal.len() == spatial.len(),
        "expected `window_reversal` to have {} entries (C9)",
        spatial.len()
    );
    let reversed = spatial.iter().zip(&reversal).filter(|(_, reverse)| **reverse != 0);
    let rhs = rhs.reverse(&reversed.map(|(&axis, _)| axis).collect::<Axes>());
    if check_quantization(op, |axis| kernel.last() == Some(&axis))?.is_none() {
        let (left, right) = (lhs.element(), rhs.element());
        let is_f8 = |element: ElementType| element.is_float() && element.bits() == 8;
        require!(
            left == right || is_f8(left) && is_f8(right),
            "expected one element type, found {left} and {right} (C27)"
        );
    }
    let convolution = Convolution {
        window: window::axes(op, &sizes, &padding, ["lhs_dilation", "rhs_dilation"])?,
        input,
        kernel,
        output,
        feature_groups: op.size("feature_group_count")?,
        batch_groups: op.size("batch_group_count")?,
        element: op.result_element()?,
    };
    multiply(op, Product::Convolution(convolution), [lhs, rhs])
}
