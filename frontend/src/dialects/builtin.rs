//! The small dialects that surround StableHLO in exported models.

use hlo::require;

use super::{Lowering, Rule, identity, many, one, row, stablehlo, terminator};

pub const FUNC: &[Lowering] = &[
    row("call", Rule::Call(|call| call.text("callee"))).syntax("$callee ( % )"),
    terminator("return"),
];

pub const ARITH: &[Lowering] = &[one("constant", stablehlo::constant).syntax("@constant")];

/// With one device, each shard is the whole tensor.
pub const SDY: &[Lowering] = &[
    identity("sharding_constraint").syntax("% @skip"),
    identity("reshard").syntax("% @skip"),
    identity("propagation_barrier").syntax("% allowed_direction = $allowed_direction"),
    many("sharding_group", |_| Ok(Default::default())).syntax("% group_id = $group_id :operands"),
    many("manual_computation", |op| op.inline_region())
        .syntax("( % ) in_shardings = @skip out_shardings = @skip manual_axes = @skip @region")
        .on_any_values(),
    many("named_computation", |op| op.inline_region())
        .syntax("@skip ( % ) (? in_shardings = @skip ?) (? out_shardings = @skip ?) @region")
        .on_any_values(),
    terminator("return"),
    // Module-level, where the reader passes over it.
    many("mesh", |_| Ok(Default::default())).syntax("$sym_name = @skip :none"),
];

/// How TensorFlow's quantizer calls the StableHLO functions that it outlines.
pub const TF: &[Lowering] = &[row(
    "XlaCallModule",
    Rule::Call(|call| {
        require!(
            call.text("module").is_ok_and(str::is_empty),
            "a serialized `module` is not supported: expected a call of an `_entry_function`"
        );
        call.text("_entry_function")
    }),
)];

pub const QUANT: &[Lowering] = &[identity("stats")];
