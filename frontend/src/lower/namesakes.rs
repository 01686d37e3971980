//! Composites and custom calls that are named after an op of the tables.
//!
//! Portable artifacts cannot hold CHLO, so its ops travel in these forms. The op itself is faster and
//! more accurate than a decomposition.

use hlo::Result;
use hlo::ops::Check;

use super::{Scope, Source, Tensors};
use crate::dialects::{self, Lowering, Rule};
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

impl<'b> Source<'b> {
    /// The results of a composite, unless it needs its decomposition.
    pub(super) fn composite_as_namesake(&self) -> Result<Option<Tensors<'b>>> {
        let is_known = self.op.name.ends_with(".composite")
            && self.op.regions.is_empty()
            && VERSIONS.contains(&self.integer_or("version", 0)?);
        if !is_known {
            return Ok(None);
        }
        self.as_namesake(self.text("name")?, "composite_attributes")
    }

    /// The results of the op with this name, if it takes these operands and the attributes in the
    /// dictionary `settings`, and gives the declared types.
    pub fn as_namesake(&self, name: &str, settings: &str) -> Result<Option<Tensors<'b>>> {
        let attributes = match self.get(settings) {
            Some(settings) => settings.dictionary().cloned(),
            None => Some(Attributes::default()),
        };
        let Some((lowering, attributes)) =
            attributes.and_then(|own| Some((find(name, &own)?, own)))
        else {
            return Ok(None);
        };
        let op = Op { name: name.into(), attributes, ..self.op.clone() };
        if !self.suits(&op, lowering) {
            return Ok(None);
        }
        let operands = self.operands.iter().map(|x| self.builder.tensor(x.value)).collect();
        let results = Source::new(self.frame, self.scope, &op, operands).apply(lowering);
        self.builder.status()?;
        Ok(Some(results?.iter().map(|result| self.builder.tensor(result.value)).collect()))
    }

    /// A builder keeps its first error, so the op is tried in another.
    fn suits(&self, op: &Op, lowering: &Lowering) -> bool {
        // HLO gives several results as one tuple.
        let Ok(declared) = Type::flatten(self.result_types()) else { return false };
        let is_plain = |ty: &Type| ty.as_tensor().is_some_and(|ty| ty.quantization().is_none());
        if !self.operand_types().all(is_plain)
            || declared.iter().any(|ty| ty.quantization().is_some())
        {
            return false;
        }
        let trial = Scope::outermost();
        let stand_ins = self.operands.iter().map(|x| trial.builder.parameter(x.ty())).collect();
        Source::new(self.frame, &trial, op, stand_ins).apply(lowering).is_ok_and(|results| {
            trial.builder.status().is_ok()
                && results.len() == declared.len()
                && declared.iter().zip(&results).all(|(ty, result)| ty.admits(&result.ty()))
        })
    }
}

fn find(name: &str, attributes: &Attributes) -> Option<&'static Lowering> {
    let known = ATTRIBUTES.iter().find(|(op, _)| *op == name).map_or(&[][..], |(_, known)| known);
    dialects::find(name).filter(|lowering| {
        DIALECTS.iter().any(|dialect| name.starts_with(dialect))
            && !lowering.takes_tuples
            && matches!(lowering.rule, Rule::One(_) | Rule::Many(_))
            && attributes.expect_only(known).is_ok()
    })
}
