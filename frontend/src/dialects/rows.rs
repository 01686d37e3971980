//! The words that tables are written in.

use hlo::{Result, Tensor};

use crate::lower::{
    Lowering, OnQuantized, OnTensors, OnValues, PassesOn, Rule, Shortcut, Source, Tensors, Value,
    Values,
};
use crate::source::{PLAIN_SYNTAX, Type};

pub const fn row(name: &'static str, rule: Rule) -> Lowering {
    Lowering {
        name,
        rule,
        shortcut: None,
        syntax: PLAIN_SYNTAX,
        on_quantized: OnQuantized::Refused,
        takes_tuples: false,
        reads_sizes: false,
        is_stateful: false,
        passes_on: PassesOn::Nothing,
        calls_unchecked: false,
    }
}

pub const fn one(
    name: &'static str,
    rule: for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>,
) -> Lowering {
    row(name, Rule::One(rule))
}

pub const fn many(name: &'static str, rule: OnTensors) -> Lowering {
    row(name, Rule::Many(rule))
}

/// An op that takes or yields variables, lists and the like. It is never checked on stand-ins.
pub const fn on_values(name: &'static str, rule: OnValues) -> Lowering {
    row(name, Rule::Values(rule)).reading_sizes()
}

/// The results of such an op, if it has one.
pub fn only<'b>(value: impl Into<Value<'b>>) -> Result<Values<'b>> {
    Ok(smallvec::smallvec![value.into()])
}

pub const fn refused(name: &'static str, reason: &'static str) -> Lowering {
    row(name, Rule::Refused(reason))
}

pub const fn terminator(name: &'static str) -> Lowering {
    row(name, Rule::Return).syntax("% :operands")
}

/// An op whose results are its operands.
pub const fn identity(name: &'static str) -> Lowering {
    many(name, pass_through).on_any_types()
}

pub fn pass_through<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    expect_compatible("the results", op.result_types(), op.operand_types())?;
    Ok(op.operands.clone())
}

/// Compares what HLO's rules cannot see: tuples, tokens and quantization.
pub fn expect_compatible<'f, 'e>(
    what: &str,
    found: impl IntoIterator<Item = &'f Type>,
    expected: impl IntoIterator<Item = &'e Type>,
) -> Result<()> {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    let list =
        |types: &[&Type]| types.iter().map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ");
    hlo::require!(
        found.len() == expected.len()
            && found.iter().zip(&expected).all(|(a, b)| a.is_compatible(b)),
        "expected {what} to have the types ({}), found ({})",
        list(&expected),
        list(&found)
    );
    Ok(())
}

impl Lowering {
    pub const fn syntax(self, syntax: &'static str) -> Self {
        Self { syntax, ..self }
    }

    pub const fn shortcut(self, shortcut: Shortcut) -> Self {
        Self { shortcut: Some(shortcut), ..self }
    }

    pub const fn on_any_types(self) -> Self {
        Self { takes_tuples: true, on_quantized: OnQuantized::Own, ..self }
    }

    pub const fn reading_sizes(self) -> Self {
        Self { reads_sizes: true, ..self }
    }

    pub const fn stateful(self) -> Self {
        Self { is_stateful: true, ..self }
    }

    pub const fn passing_on(self, passes_on: PassesOn) -> Self {
        Self { passes_on, ..self }
    }

    pub const fn calling_unchecked(self) -> Self {
        Self { calls_unchecked: true, ..self }
    }
}
