//! The supported ops. Each is one row of a table, which holds its pretty syntax, its meaning on
//! quantized tensors and its lowering.

mod builtin;
mod check;
mod chlo;
mod stablehlo;
mod tf;
mod tfl;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use hlo::{Result, Tensor};
use rustc_hash::FxHashMap;

pub(crate) use stablehlo::setting;
pub(crate) use tf::state::resolve_handles;

use crate::lower::{Quantized, Source, Tensors};
use crate::source::{Attributes, Type};

/// Operands with commas between them, attributes, and types.
pub(crate) const PLAIN_SYNTAX: &str = "%";

pub(crate) struct Lowering {
    pub name: &'static str,
    pub rule: Rule,
    /// A format for the text reader.
    pub syntax: &'static str,
    pub quantized: Quantized,
    /// Whether operands and results may be tuples and tokens too.
    pub takes_tuples: bool,
    /// Whether some operands must be constant.
    pub reads_sizes: bool,
    /// Whether operands may be TensorFlow's variables, lists and the like.
    pub takes_handles: bool,
}

pub(crate) enum Rule {
    One(for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>),
    Many(for<'b> fn(&Source<'b>) -> Result<Tensors<'b>>),
    /// A call of the function that this finds the name of.
    Call(fn(&Attributes) -> Result<&str>),
    Return,
    /// With the reason.
    Refused(&'static str),
}

const fn row(name: &'static str, rule: Rule) -> Lowering {
    let quantized = Quantized::Refused;
    Lowering {
        name,
        rule,
        syntax: PLAIN_SYNTAX,
        quantized,
        takes_tuples: false,
        reads_sizes: false,
        takes_handles: false,
    }
}

const fn one(name: &'static str, rule: for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>) -> Lowering {
    row(name, Rule::One(rule))
}

const fn many(
    name: &'static str,
    rule: for<'b> fn(&Source<'b>) -> Result<Tensors<'b>>,
) -> Lowering {
    row(name, Rule::Many(rule))
}

const fn refused(name: &'static str, reason: &'static str) -> Lowering {
    row(name, Rule::Refused(reason))
}

const fn terminator(name: &'static str) -> Lowering {
    row(name, Rule::Return).syntax("% :operands")
}

/// An op whose results are its operands.
const fn identity(name: &'static str) -> Lowering {
    many(name, pass_through).on_any_values()
}

fn pass_through<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    expect_compatible("the results", op.result_types(), op.operand_types())?;
    Ok(op.operands.clone())
}

/// Compares what HLO's rules cannot see: tuples, tokens and quantization.
fn expect_compatible<'f, 'e>(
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
    fn refusal(&self) -> Option<&'static str> {
        if let Rule::Refused(reason) = self.rule { Some(reason) } else { None }
    }

    const fn syntax(self, syntax: &'static str) -> Self {
        Self { syntax, ..self }
    }

    const fn quantized(self, quantized: Quantized) -> Self {
        Self { quantized, ..self }
    }

    const fn on_any_values(self) -> Self {
        Self { takes_tuples: true, ..self.quantized(Quantized::Own) }
    }

    const fn reading_sizes(self) -> Self {
        Self { reads_sizes: true, ..self }
    }
}

/// Tables of ops, and the dialects that have them.
struct Family {
    dialects: &'static [&'static str],
    tables: &'static [&'static [Lowering]],
}

const FAMILIES: &[Family] = &[
    Family { dialects: &["stablehlo", "mhlo"], tables: stablehlo::TABLES },
    Family { dialects: &["mhlo"], tables: &[stablehlo::MHLO_ONLY] },
    Family { dialects: &["chlo", "mhlo"], tables: &[chlo::SHARED_WITH_MHLO] },
    Family { dialects: &["chlo"], tables: &[chlo::OPS, chlo::BROADCASTING] },
    Family { dialects: &["func"], tables: &[builtin::FUNC] },
    Family { dialects: &["arith"], tables: &[builtin::ARITH] },
    Family { dialects: &["sdy"], tables: &[builtin::SDY] },
    Family { dialects: &["tf"], tables: tf::TABLES },
    Family { dialects: &["tf"], tables: tf::state::TABLES },
    Family { dialects: &["tf_device"], tables: &[tf::state::DEVICE] },
    Family { dialects: &["tfl"], tables: tfl::TABLES },
    Family { dialects: &["quantfork", "quant"], tables: &[builtin::QUANT] },
    Family { dialects: &["hlolift"], tables: &[builtin::OWN] },
    Family { dialects: &["check"], tables: &[check::OPS] },
];

static BY_NAME: LazyLock<FxHashMap<String, &Lowering>> = LazyLock::new(|| {
    let mut by_name = FxHashMap::default();
    for family in FAMILIES {
        for lowering in family.tables.iter().copied().flatten() {
            let names = family.dialects.iter().map(|dialect| [dialect, lowering.name].join("."));
            by_name.extend(names.map(|name| (name, lowering)));
        }
    }
    by_name
});

pub(crate) fn find(name: &str) -> Option<&'static Lowering> {
    BY_NAME.get(name).copied()
}

/// The supported op that `name` may be a misspelling of.
pub(crate) fn nearest(name: &str) -> Option<&'static str> {
    let close = BY_NAME.keys().filter(|known| known.len().abs_diff(name.len()) <= 2);
    let (distance, nearest) =
        close.map(|known| (strsim::osa_distance(name, known), known)).min()?;
    (distance <= 2).then_some(nearest)
}

/// The tables as Markdown, for the manual.
pub fn markdown() -> String {
    let (mut supported, mut refused) = (String::new(), String::new());
    for families in FAMILIES.chunk_by(|a, b| a.dialects == b.dialects) {
        let dialects = families[0].dialects.join(", ");
        let mut by_refusal = BTreeMap::<_, Vec<_>>::new();
        for lowering in families.iter().flat_map(|family| family.tables).copied().flatten() {
            by_refusal.entry(lowering.refusal()).or_default().push(lowering.name);
        }
        for (refusal, names) in by_refusal {
            match refusal {
                None => write!(supported, "### {dialects}\n\n{}\n", listing(names)),
                Some(reason) => {
                    write!(refused, "**{dialects}**: {reason}.\n\n{}\n", listing(names))
                }
            }
            .unwrap();
        }
    }
    let targets = listing(stablehlo::CUSTOM_CALLS.iter().map(|call| call.name).collect());
    format!(
        "{supported}## Refused\n\n{refused}## Custom calls that are compiled inline\n\n{targets}"
    )
}

/// Names in alphabetical order: on one line if they are few, and else an item for each initial.
fn listing(mut names: Vec<&str>) -> String {
    const MOST_ON_ONE_LINE: usize = 40;
    names.sort_by_key(|name| name.to_ascii_lowercase());
    let line = |names: &[&str]| format!("`{}`\n", names.join("`, `"));
    if names.len() <= MOST_ON_ONE_LINE {
        return line(&names);
    }
    let initials = names.chunk_by(|a, b| a[..1].eq_ignore_ascii_case(&b[..1]));
    initials.map(|names| format!("- {}", line(names))).collect()
}
