//! Composites and custom calls that are named after an op of the tables.
//!
//! Portable artifacts cannot hold CHLO, so its ops travel in these forms. The op itself is faster and
//! more accurate than a decomposition.

use hlo::Result;
use hlo::ops::Check;

use crate::lower::{Lowering, Rule, Scope, Source, Table, Tensors, Values, to_values};
use crate::source::{Attributes, Op, Type};

const DIALECTS: [&str; 3] = ["chlo.", "mhlo.", "hlolift."];
/// StableHLO gives its composites the version 1, and a composite that states none has 0.
const VERSIONS: [i64; 2] = [0, 1];
/// The attributes whose meaning is known. Any other might change what the op computes.
const ATTRIBUTES: &[(&str, &[&str])] = &[
    ("chlo.top_k", &["k", "is_stable"]),
    ("mhlo.topk", &["k", "is_stable", "largest"]),
    (Check::COMPOSITE, &["message"]),
];

/// The results of a composite, unless it needs its decomposition.
pub fn composite<'b>(op: &Source<'b>) -> Result<Option<Values<'b>>> {
    let is_known = op.op.regions.is_empty() && VERSIONS.contains(&op.integer_or("version", 0)?);
    if !is_known {
        return Ok(None);
    }
    Ok(lower(op, op.text("name")?, "composite_attributes")?.map(to_values))
}

/// The results of the op with this name, if it takes these operands and the attributes in the
/// dictionary `settings`, and gives the declared types.
pub fn lower<'b>(op: &Source<'b>, name: &str, settings: &str) -> Result<Option<Tensors<'b>>> {
    let attributes = match op.get(settings) {
        Some(settings) => settings.dictionary().cloned(),
        None => Some(Attributes::default()),
    };
    let Some((lowering, attributes)) =
        attributes.and_then(|own| Some((find(op.frame.context.table, name, &own)?, own)))
    else {
        return Ok(None);
    };
    let namesake = Op { name: name.into(), attributes, ..op.op.clone() };
    let operands: Option<Tensors> = op.values.iter().map(|x| x.as_tensor()).collect();
    let Some(operands) = operands.filter(|operands| suits(op, &namesake, operands, lowering))
    else {
        return Ok(None);
    };
    let operands = operands.iter().map(|x| op.builder.tensor(x.value)).collect();
    let results = Source::on_tensors(op.frame, op.scope, &namesake, operands).apply(lowering);
    op.builder.status()?;
    Ok(Some(results?.iter().map(|result| op.builder.tensor(result.value)).collect()))
}

/// A builder keeps its first error, so the op is tried in another.
fn suits(op: &Source, namesake: &Op, operands: &Tensors, lowering: &Lowering) -> bool {
    // HLO gives several results as one tuple.
    let Ok(declared) = Type::flatten(op.result_types()) else { return false };
    let is_plain = |ty: &Type| ty.as_tensor().is_some_and(|ty| ty.quantization().is_none());
    if !op.operand_types().all(is_plain) || declared.iter().any(|ty| ty.quantization().is_some()) {
        return false;
    }
    let trial = Scope::outermost();
    let stand_ins = operands.iter().map(|x| trial.builder.parameter(x.ty())).collect();
    Source::on_tensors(op.frame, &trial, namesake, stand_ins).apply(lowering).is_ok_and(|results| {
        trial.builder.status().is_ok()
            && results.len() == declared.len()
            && declared
                .iter()
                .zip(&results)
                .all(|(ty, result)| ty.admits(&result.ty()).unwrap_or(false))
    })
}

fn find(table: &Table, name: &str, attributes: &Attributes) -> Option<&'static Lowering> {
    let known = ATTRIBUTES.iter().find(|(op, _)| *op == name).map_or(&[][..], |(_, known)| known);
    table.find(name).filter(|lowering| {
        DIALECTS.iter().any(|dialect| name.starts_with(dialect))
            && !lowering.takes_tuples
            && matches!(lowering.rule, Rule::One(_) | Rule::Many(_))
            && attributes.expect_only(known).is_ok()
    })
}
