//! Simplification: one rebuild of a function, during which rules rewrite each node as it is added.
//!
//! A rule is a named function from a new tensor to a simpler equal one. The builder runs the rules
//! on whatever a rule adds too, so a node's operands are always in normal form. In that form,
//! moves are merged and come after element-wise work, and a constant operand is on the right.
//!
//! Rules keep NaN, infinities, signed zeros and rounding, unless [`Options::fast_math`] is set;
//! only the rounding of a large product may change, unless [`Options::exact_contractions`] is.
//! They never see a tensor that cannot have elements, look through no barrier and into no extension,
//! and keep a legalized function legal.

mod accumulation;
mod arithmetic;
mod bounds;
mod broadcasts;
mod constants;
mod images;
mod indexing;
mod loops;
mod movement;
mod narrowing;
mod phases;
mod products;
mod regions;
mod sinking;
#[cfg(test)]
mod testing;
mod tiny_matrices;
mod transposes;

pub use bounds::integer_bounds;

use crate::ir::builder::Tensors;
use crate::{Builder, Function, Op, Result, Tensor};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Evaluates small computations on constants at compile time.
    pub fold_constants: bool,
    /// Allows rewrites that change rounding, NaN, infinities or the sign of zero.
    pub fast_math: bool,
    /// Keeps scales inside the sums of products, and float products in floats.
    pub exact_contractions: bool,
    /// Takes the calls for linear algebra to mean the built-in routines, and writes out the tiny ones.
    pub writes_out_matrices: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fold_constants: true,
            fast_math: false,
            exact_contractions: false,
            writes_out_matrices: true,
        }
    }
}

pub fn simplify(function: &Function, options: &Options) -> Result<Function> {
    let builder = simplifying(*options);
    let parameters = builder.parameters(&function.types(function.parameters()));
    let results = regions::Simplifier::new(*options).inline(
        &builder,
        function,
        &parameters,
        function.results(),
    )?;
    builder.finish(&results)
}

/// A builder that applies the rules to each node as it is added.
fn simplifying(options: Options) -> Builder {
    Builder::rewriting(Box::new(move |results| rewrite(results, options)))
}

type Rule = for<'b> fn(Tensor<'b>) -> Option<Tensor<'b>>;

/// These change the rounding of large products, or what comes of infinities in them.
const RESTRUCTURING: &[Rule] =
    &[products::factor_out_scales, products::multiply_before_attention, phases::skip_dilation];

/// The rules for an op, in the order in which they are tried.
fn rules(op: &Op) -> &'static [Rule] {
    use {
        arithmetic::*, bounds::*, broadcasts::*, images::*, indexing::*, movement::*, products::*,
        sinking::*, transposes::*,
    };
    match op {
        Op::Constant(_) => &[constants::shrink_splat],
        Op::Unary(_) => &[cancel_unary, part_of_complex, bound_shifted_exponent, sink_moves],
        Op::Binary(_) => &[
            constant_to_the_right,
            drop_identity,
            share_zero,
            absorb,
            equal_operands,
            absorb_negation,
            unguard_remainder,
            merge_integer_constants,
            merge_offsets,
            drop_idle_bound,
            divide_by_power_of_two,
            narrowing::narrow_division,
            expand_power,
            sink_moves,
        ],
        Op::Select(_) => &[decide_select, select_on_negation, select_of_update, sink_moves],
        Op::Convert(_) => &[merge_converts, multiply_high, narrow_counting, sink_moves],
        Op::Bitcast(_) => &[merge_bitcasts, sink_moves],
        Op::Compare(_) | Op::Fma(_) => &[sink_moves],
        Op::Broadcast(_) => &[
            merge_broadcasts,
            broadcast_without_repeats,
            broadcast_of_transpose,
            broadcast_of_reshape,
        ],
        Op::Reshape(_) => &[merge_reshapes, reshape_of_broadcast, reshape_of_transpose],
        Op::Transpose(_) => &[
            merge_transposes,
            transpose_of_broadcast,
            transpose_of_unit_axes,
            transpose_of_outer_product,
        ],
        Op::Slice(_) => &[
            merge_slices,
            whole_slice,
            slice_of_broadcast,
            slice_of_reshape,
            slice_of_pad,
            slice_of_concatenate,
            slice_of_transpose,
        ],
        Op::Reverse(_) => &[move_of_uniform, merge_reverses, reverse_of_transpose],
        Op::Pad(_) => &[crop_to_slice, merge_pads, pad_of_its_own_value, pad_of_transpose],
        Op::Concatenate(_) => {
            &[concatenate_of_one_value, concatenate_of_adjacent_slices, concatenate_of_transposes]
        }
        Op::DynamicSlice(_) => &[move_of_uniform, constant_dynamic_slice],
        Op::DynamicUpdateSlice(_) => &[whole_update],
        Op::Gather(_) => &[move_of_uniform, single_gather, gather_of_transpose],
        Op::Scatter(_) => &[single_scatter],
        Op::Convolution(_) => {
            &[features_last, convolution_of_transpose, narrow_operands, split_wide_sum]
        }
        Op::Dot(_) => &[product_without_sum, narrow_operands, split_wide_sum],
        Op::ReduceWindow(_) => &[window_of_transpose],
        Op::Reduce(_) => &[reduce_of_unit_axes, reduce_of_transpose],
        _ => &[],
    }
}

/// Simpler tensors for the results of a node that was just added.
fn rewrite<'b>(results: &[Tensor<'b>], options: Options) -> Option<Tensors<'b>> {
    let first = *results.first()?;
    let rules = {
        let function = first.builder.view();
        let node = function.node(first.value)?;
        if node
            .results()
            .chain(node.operands.iter().copied())
            .any(|value| function.ty(value).is_empty())
        {
            return None;
        }
        if results.len() == 1 { rules(&node.op) } else { &[] }
    };
    let fast_rules = if options.fast_math { arithmetic::FAST_MATH } else { &[] };
    let restructuring = if options.exact_contractions { &[] } else { RESTRUCTURING };
    let folded = if options.fold_constants { constants::fold(first) } else { None };
    folded.or_else(|| {
        let simpler =
            rules.iter().chain(fast_rules).chain(restructuring).find_map(|rule| rule(first))?;
        // Two ways to one open size need not come to one form.
        let agrees = simpler.ty() == first.ty();
        debug_assert!(agrees || first.ty().is_open(), "{:?}", first.builder.status());
        agrees.then(|| [simpler][..].into())
    })
}
