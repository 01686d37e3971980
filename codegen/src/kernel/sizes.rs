//! Open sizes as values of a kernel, and the mask of a last vector.
//!
//! The call has checked that no size overflows. Computing one cannot fail, so it rises out of
//! branches too.

use hlo::dim::{Arithmetic, Evaluated};
use hlo::{Dim, Symbol};
use indices::Terms;
use runtime::abi::Context;
use rustc_hash::FxHashMap;

use super::{Binary, Cast, Condition, Index, KernelBuilder, Role, Storage, Ty, Val};

#[derive(Default)]
pub(super) struct Sizes {
    known: Evaluated<Val>,
    /// The sizes from data that this procedure has defined, by their numbers.
    defined: FxHashMap<usize, Val>,
    /// The values of the counters, by their numbers.
    counters: Vec<Val>,
    /// Where a kernel's table has the address of the symbols' values.
    pub position: usize,
    pub is_evaluating: bool,
}

impl Arithmetic for KernelBuilder {
    type Number = Val;

    fn number(&mut self, number: i64) -> Val {
        self.integer(Ty::Index, number)
    }

    fn symbol(&mut self, symbol: &Symbol) -> Val {
        if let Some(&value) = self.sizes.defined.get(&symbol.number) {
            return value;
        }
        let table = self.symbols();
        self.load_pointer(table, symbol.number)
    }

    fn counter(&mut self, number: usize) -> Val {
        self.sizes.counters[number]
    }

    fn add(&mut self, a: Val, b: Val) -> Val {
        self.binary(Binary::Add, a, b)
    }

    fn multiply(&mut self, a: Val, b: Val) -> Val {
        self.binary(Binary::Mul, a, b)
    }

    fn max(&mut self, a: Val, b: Val) -> Val {
        self.binary(Binary::MaxSigned, a, b)
    }

    fn divide(&mut self, a: Val, b: Val, [numerator, _]: [Dim; 2]) -> Val {
        let (least, greatest) = (numerator.least(), numerator.greatest());
        if least >= 0 {
            return self.divide_natural(a, b, greatest);
        }
        // Below zero, a / b is -((b - 1 - a) / b).
        let (above, below) = (
            self.with_constant(Binary::MaxSigned, a, 0),
            self.with_constant(Binary::MinSigned, a, 0),
        );
        let less = self.with_constant(Binary::Add, b, -1);
        let below = self.binary(Binary::Sub, less, below);
        let [above, below] = [above, below].map(|part| self.divide_natural(part, b, i64::MAX));
        self.binary(Binary::Sub, above, below)
    }
}

impl KernelBuilder {
    /// The address of the symbols' values.
    pub fn symbols(&mut self) -> Val {
        let position = match self.kernel.role {
            Role::Kernel => self.sizes.position,
            Role::Procedure => std::mem::offset_of!(Context, symbols) / size_of::<u64>(),
        };
        self.argument(position)
    }

    /// Gives a size from data its value, here and for the kernels and procedures that follow.
    pub fn define(&mut self, symbol: &Symbol, value: Val) {
        let (table, index) = (self.symbols(), self.cast(Cast::ToIndex, value, Ty::Index));
        let address = self.address(table, &symbol.number.into(), size_of::<u64>());
        self.store(address, Storage { bytes: size_of::<u64>(), signed: true }, 1, value);
        self.sizes.defined.insert(symbol.number, index);
        self.sizes.known.clear();
    }

    pub fn expect_symbols_at(&mut self, position: usize) {
        self.sizes.position = position;
    }

    pub fn size(&mut self, size: Dim) -> Val {
        if let Some(number) = size.integer() {
            return self.integer(Ty::Index, number);
        }
        // A counter is only ever asked for within its loop, so all that is known is visible.
        let mut known = std::mem::take(&mut self.sizes.known);
        self.sizes.is_evaluating = true;
        let value = size.evaluate(self, &mut known);
        (self.sizes.known, self.sizes.is_evaluating) = (known, false);
        value
    }

    /// An index in `0..=last` as a size, for lengths that depend on it.
    pub fn as_size(&mut self, index: &Index, last: Dim) -> Dim {
        if index.terms.is_empty() {
            return index.constant;
        }
        let value = self.evaluate(index);
        self.sizes.counters.push(value);
        Dim::counter(self.sizes.counters.len() - 1, last)
    }

    /// Whether vectors have lanes that do not count.
    pub fn is_masked(&self) -> bool {
        self.ledger.active_lanes.is_some()
    }

    /// From here on, only so many lanes of a vector count. Returns how many did.
    pub fn set_active_lanes(&mut self, count: Option<Dim>) -> Option<Dim> {
        std::mem::replace(&mut self.ledger_mut().active_lanes, count)
    }

    /// The lane itself if it counts, and else the last that does.
    pub fn active_lane(&self, lane: usize) -> Dim {
        self.ledger
            .active_lanes
            .filter(|_| lane > 0)
            .map_or(lane.into(), |count| (count - 1).min(lane))
    }

    /// The mask of the lanes that count, as wide as `ty`.
    pub fn active_mask(&mut self, ty: Ty) -> Option<Val> {
        let count = self.size(self.ledger.active_lanes?);
        let count = self.cast(Cast::FromIndex, count, ty.integer());
        let numbers = self.lane_constants(ty.integer(), |lane| lane as i64);
        Some(self.compare(Condition::Lt, numbers, count))
    }

    /// Takes `new` in those of the first `lanes` that count, and `old` in the others.
    pub fn in_lanes(&mut self, lanes: usize, new: Val, old: Val) -> Val {
        match self.active_mask(self.ty(new)) {
            Some(mask) => self.select(mask, new, old),
            None => self.blend(|lane| lane < lanes, new, old),
        }
    }
}
