//! StableHLO and mhlo, which share their ops and differ in how attributes are spelled.
//!
//! A label such as (C2) names a constraint of that op in the StableHLO specification. HLO's type
//! rules check most of them; the lowerings check what does not survive into HLO.

mod blockwise;
mod collective;
mod contraction;
mod control;
mod custom_call;
mod elementwise;
mod foreign;
mod indexing;
mod library;
mod movement;
mod namesakes;
mod reduction;

mod window;

pub use collective::one_device;
pub use contraction::dot_axes;
pub use custom_call::{TARGETS as CUSTOM_CALLS, setting};
pub use elementwise::{comparison, constant, dense_tensor};
pub use reduction::top_k;
pub use window::from_operands as window_from_operands;

use super::{Lowering, Quantized, identity, many, one};

pub const TABLES: &[&[Lowering]] = &[
    elementwise::OPS,
    movement::OPS,
    indexing::OPS,
    reduction::OPS,
    contraction::OPS,
    control::OPS,
    collective::OPS,
    library::OPS,
    custom_call::OPS,
];

pub const MHLO_ONLY: &[Lowering] = &[
    identity("copy"),
    identity("domain"),
    many("add_dependency", |op| Ok(op.operands.clone())).on_any_types(),
    many("fusion", |op| op.inline_region()).on_any_types(),
    many("topk", |op| top_k(op, op.size("k")?, op.flag_or("largest", true)?))
        .syntax("( % , k = $k (? , largest = $largest ?) (? , is_stable = $is_stable ?) )"),
    one("dynamic-slice", indexing::dynamic_slice).quantized(Quantized::Stored),
    one("dynamic-update-slice", |op| op.becomes(hlo::ops::DynamicUpdateSlice))
        .quantized(Quantized::Stored),
];
