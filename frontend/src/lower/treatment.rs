//! What the caller wants of composite ops, and what lowering them leaves behind.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use hlo::devices::Grid;
use hlo::{Decomposition, Region};
use rustc_hash::FxHashMap;

/// What to do with composite ops and statistics, which by default leave no trace, and with sizes from data.
#[derive(Clone, Copy)]
pub struct Treatment<'t> {
    /// Whether a kernel of this name replaces the op as a custom call.
    pub has_kernel: Option<&'t (dyn Fn(&str) -> bool + Sync)>,
    /// Whether the others stay calls of [`super::Lowered::decompositions`], for printing.
    pub outlines: bool,
    /// Whether the program is to be printed, where random ops cannot keep their places between
    /// calls. Their shared seed is then a variable that nothing assigns.
    pub is_printed: bool,
    /// Whether an op that records a range stays, as a custom call whose setting is that range.
    pub keeps_statistics: bool,
    /// The most that the user allows sizes from data to be, by their names.
    pub limits: Option<&'t BTreeMap<String, usize>>,
    /// Whether a call cannot get more memory, so that each size from data needs a bound.
    pub is_ahead_of_time: bool,
    /// Whether a slice such as `x[i:i + 3]` is taken to lie within its axis, and so keeps a fixed size.
    pub assumes_whole_windows: bool,
    /// Whether a size from data is taken to equal any other that it meets, rather than to broadcast.
    pub assumes_equal_sizes: bool,
    /// With more than one device, the function has [marks](hlo::devices::Mark).
    pub grid: Grid,
}

impl Treatment<'_> {
    pub const PLAIN: Self = Self {
        has_kernel: None,
        outlines: false,
        is_printed: false,
        keeps_statistics: false,
        limits: None,
        is_ahead_of_time: false,
        assumes_whole_windows: false,
        assumes_equal_sizes: false,
        grid: Grid::ONE,
    };
}

impl Default for Treatment<'_> {
    fn default() -> Self {
        Self::PLAIN
    }
}

#[derive(Default)]
pub struct Outlines {
    pub decompositions: Vec<Decomposition>,
    /// Equal instances share a function.
    positions: FxHashMap<(String, Region), usize>,
}

/// What all uses of composite ops in one lowering share.
#[derive(Default)]
pub struct Composites<'m> {
    pub treatment: Treatment<'m>,
    pub outlines: RefCell<Outlines>,
    pub steps: Cell<usize>,
    pub depth: Cell<usize>,
}

impl<'m> Composites<'m> {
    pub fn new(treatment: Treatment<'m>) -> Self {
        Self { treatment, ..Self::default() }
    }
}

impl Outlines {
    /// Returns the symbol of the function.
    pub fn add(&mut self, name: String, body: Region) -> String {
        let position = *self.positions.entry((name.clone(), body.clone())).or_insert_with(|| {
            let word = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let symbol = format!("{word}.{}", self.decompositions.len());
            self.decompositions.push(Decomposition { name, symbol, body });
            self.decompositions.len() - 1
        });
        self.decompositions[position].symbol.clone()
    }
}
