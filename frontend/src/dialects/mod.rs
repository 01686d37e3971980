//! The supported ops. Each is one row of a table, which holds its pretty syntax, its meaning on
//! quantized tensors and its lowering.

mod builtin;
mod check;
mod checks;
mod chlo;
mod lists;
#[cfg(feature = "onnx")]
mod onnx;
mod quantized;
mod rows;
mod shardy;
mod sizes;
mod stablehlo;
mod tf;
#[cfg(feature = "tflite")]
mod tfl;
mod tfr;

use std::collections::BTreeMap;
use std::fmt::Write;

use quantized::Quantized;
use rows::{
    expect_compatible, identity, many, on_values, one, only, pass_through, refused, row, terminator,
};

use crate::lower::{Dialect, Family, Lowering, Rule};

const STABLEHLO: &Dialect = &Dialect::new("stablehlo");
const MHLO: &Dialect = &Dialect::new("mhlo");
const CHLO: &Dialect = &Dialect::new("chlo");

pub(crate) const FAMILIES: &[Family] = &[
    Family { dialects: &[STABLEHLO, MHLO], tables: stablehlo::TABLES },
    Family { dialects: &[MHLO], tables: &[stablehlo::MHLO_ONLY] },
    Family { dialects: &[CHLO, MHLO], tables: &[chlo::SHARED_WITH_MHLO] },
    Family { dialects: &[CHLO], tables: &[chlo::OPS, chlo::BROADCASTING] },
    Family { dialects: &[&Dialect::new("func")], tables: &[builtin::FUNC] },
    Family { dialects: &[&Dialect::new("arith")], tables: &[builtin::ARITH] },
    Family { dialects: &[&Dialect::new("sdy")], tables: &[shardy::OPS] },
    #[cfg(feature = "tensorflow")]
    Family { dialects: &[tf::DIALECT], tables: tf::TABLES },
    #[cfg(feature = "tensorflow")]
    Family { dialects: &[tf::DIALECT], tables: tf::state::TABLES },
    #[cfg(feature = "tensorflow")]
    Family { dialects: &[&Dialect::new("tf_device")], tables: &[tf::state::DEVICE] },
    #[cfg(feature = "tflite")]
    Family { dialects: &[tfl::DIALECT], tables: tfl::TABLES },
    #[cfg(feature = "onnx")]
    Family { dialects: &[onnx::DIALECT], tables: onnx::TABLES },
    #[cfg(feature = "onnx")]
    Family { dialects: &[onnx::MICROSOFT], tables: onnx::MICROSOFT_TABLES },
    Family {
        dialects: &[&Dialect::new("quantfork"), &Dialect::new("quant")],
        tables: &[builtin::QUANT],
    },
    Family { dialects: &[&Dialect::new("hlolift")], tables: &[builtin::OWN] },
    Family { dialects: &[&Dialect::new("check")], tables: &[check::OPS] },
];

/// The tables as Markdown, for the manual.
pub fn markdown() -> String {
    let (mut supported, mut refused) = (String::new(), String::new());
    let names = |family: &Family| Vec::from_iter(family.dialects.iter().map(|own| own.name));
    for families in FAMILIES.chunk_by(|a, b| names(a) == names(b)) {
        let dialects = names(&families[0]).join(", ");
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
