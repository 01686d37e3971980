//! All that lowering knows of dialects: a row for each op, and a few conventions for each dialect.

use std::fmt;

use hlo::{Result, Tensor};
use rustc_hash::FxHashMap;

use super::{Source, Tensors, Values};
use crate::source::{Attributes, Module, Signature, Vocabulary};

pub type OnTensors = for<'b> fn(&Source<'b>) -> Result<Tensors<'b>>;
pub type OnValues = for<'b> fn(&Source<'b>) -> Result<Values<'b>>;
/// The results of an op, in the cases that this handles.
pub type Shortcut = for<'b> fn(&Source<'b>) -> Result<Option<Values<'b>>>;
pub type Adapter = for<'b> fn(Source<'b>, &Lowering) -> Result<Tensors<'b>>;

pub struct Lowering {
    pub name: &'static str,
    pub rule: Rule,
    /// Is tried before the rule, on [`Source::values`].
    pub shortcut: Option<Shortcut>,
    /// A format for the text reader.
    pub syntax: &'static str,
    pub on_quantized: OnQuantized,
    /// Whether operands and results may be tuples and tokens too.
    pub takes_tuples: bool,
    /// Whether some operands must be constant.
    pub reads_sizes: bool,
    /// Whether a dialect that [prunes](Dialect::prunes) runs it even if nothing needs its results.
    pub is_stateful: bool,
    pub passes_on: PassesOn,
    /// Whether the functions that it calls run without the framework's kernels and their errors.
    pub calls_unchecked: bool,
}

pub enum Rule {
    One(for<'b> fn(&Source<'b>) -> Result<Tensor<'b>>),
    Many(OnTensors),
    /// Takes [`Source::values`], and may yield objects too.
    Values(OnValues),
    /// A call of the function that this finds the name of.
    Call(fn(&Attributes) -> Result<&str>),
    Return,
    /// With the reason.
    Refused(&'static str),
}

/// What happens if an operand or a result is declared as quantized.
#[derive(Clone, Copy)]
pub enum OnQuantized {
    Refused,
    /// The rule sees the stored integers, and reads the declared types itself.
    Own,
    /// This applies the rule, to the tensors that it chooses.
    Adapted(Adapter),
}

/// What each result of an op merely repeats, so that it is needed only if that result is.
#[derive(Clone, Copy, PartialEq)]
pub enum PassesOn {
    Nothing,
    Operands,
    /// Those of its regions, or of the functions that it calls.
    Results,
}

/// What holds for every op whose name starts with the dialect's and a dot, with a row or without.
pub struct Dialect {
    pub name: &'static str,
    /// Whether users know its ops as nodes of a graph, so that each unsupported one is listed.
    pub has_nodes: bool,
    /// Whether the framework skips the ops whose results nothing needs, and so their errors.
    pub prunes: bool,
    /// Whether an op whose result types are all unknown may declare only the first of its results.
    pub omits_results: bool,
    /// Whether the op of this name changes a variable.
    pub assigns: fn(&str) -> bool,
    pub composites: Option<Composer>,
}

/// How a model defines further ops of a dialect.
pub struct Composer {
    /// Whether the module defines the op of this name.
    pub defines: fn(&Table, &Module, &str) -> bool,
    /// Lowers a use of such an op.
    pub lower: OnValues,
    /// Of the op that a definition calls by this name.
    pub signature: fn(&str) -> Option<&'static Signature>,
}

/// Tables of ops, and the dialects that have them.
pub struct Family {
    pub dialects: &'static [&'static Dialect],
    pub tables: &'static [&'static [Lowering]],
}

/// Some families, by name.
pub struct Table {
    rows: FxHashMap<String, &'static Lowering>,
    dialects: FxHashMap<&'static str, &'static Dialect>,
}

impl Lowering {
    /// The reason, if the op is refused.
    pub fn refusal(&self) -> Option<&'static str> {
        if let Rule::Refused(reason) = self.rule { Some(reason) } else { None }
    }
}

impl Dialect {
    /// One with no conventions of its own.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            has_nodes: false,
            prunes: false,
            omits_results: false,
            assigns: |_| false,
            composites: None,
        }
    }
}

impl Table {
    pub fn new(families: &[Family]) -> Self {
        let mut table = Self { rows: FxHashMap::default(), dialects: FxHashMap::default() };
        for family in families {
            for &dialect in family.dialects {
                table.dialects.insert(dialect.name, dialect);
                let rows = family.tables.iter().copied().flatten();
                table.rows.extend(rows.map(|row| ([dialect.name, row.name].join("."), row)));
            }
        }
        table
    }

    pub fn find(&self, op: &str) -> Option<&'static Lowering> {
        self.rows.get(op).copied()
    }

    pub fn dialect_of(&self, op: &str) -> &'static Dialect {
        const UNKNOWN: &Dialect = &Dialect::new("");
        // The name of an op may have dots, and so may that of a dialect.
        let parts = [op.split_once('.'), op.rsplit_once('.')].into_iter().flatten();
        parts.filter_map(|(name, _)| self.dialects.get(name).copied()).next().unwrap_or(UNKNOWN)
    }

    pub fn assigns(&self, op: &str) -> bool {
        (self.dialect_of(op).assigns)(op)
    }

    /// How to lower an op that has no row, if the module defines it.
    pub fn composite(&self, module: &Module, op: &str) -> Option<OnValues> {
        let composer = self.dialect_of(op).composites.as_ref()?;
        (!self.has(op) && (composer.defines)(self, module, op)).then_some(composer.lower)
    }

    /// The supported op that `name` may be a misspelling of.
    pub fn nearest(&self, name: &str) -> Option<&str> {
        let close = self.rows.keys().filter(|known| known.len().abs_diff(name.len()) <= 2);
        let (distance, nearest) =
            close.map(|known| (strsim::osa_distance(name, known), known)).min()?;
        (distance <= 2).then_some(nearest)
    }
}

impl Vocabulary for Table {
    fn has(&self, op: &str) -> bool {
        self.rows.contains_key(op)
    }

    fn syntax(&self, op: &str) -> Option<&'static str> {
        self.find(op).filter(|row| row.refusal().is_none()).map(|row| row.syntax)
    }

    fn signature(&self, callee: &str) -> Option<&'static Signature> {
        self.dialects.values().find_map(|dialect| (dialect.composites.as_ref()?.signature)(callee))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.dialects.keys()).finish()
    }
}
