//! Builds kernels. Equal pure values are shared, and each is placed in the outermost loop where its
//! operands exist, so no later pass has to find common or invariant expressions.

use indices::Ledger;
use machine::Emitter;
use rustc_hash::FxHashMap;

use super::sizes::Sizes;
use super::{
    Binary, Block, Cast, Condition, Index, Inst, Kernel, Role, Span, Statement, Ty, Unary, Val,
};

/// A block that is still being filled.
pub(super) struct Scope {
    pub id: u32,
    pub block: Block,
    /// The outermost depth to which values may rise: a branch keeps its work to itself.
    pub floor: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub depth: usize,
    pub scope: u32,
}

pub struct KernelBuilder {
    pub(super) kernel: Kernel,
    pub(super) scopes: Vec<Scope>,
    pub(super) scope_count: u32,
    pub(super) places: Vec<Place>,
    shared: FxHashMap<(Inst, Ty), Val>,
    pub(super) ledger: Ledger,
    /// The integers that are known as linear forms of loop counters.
    pub(super) counted: FxHashMap<Val, Index>,
    pub(super) sizes: Sizes,
    has_fma: bool,
    /// Our own have some ops that Cranelift lacks.
    pub emitter: Emitter,
    /// The operands of all statements that define no value.
    effect_size: usize,
}

impl KernelBuilder {
    pub fn new(role: Role, lanes: usize, has_fma: bool) -> Self {
        let mut builder = Self {
            kernel: Kernel { role, lanes, scratch_bytes: 0, body: Vec::new(), values: Vec::new() },
            scopes: vec![Scope { id: 0, block: Vec::new(), floor: 0 }],
            scope_count: 1,
            places: Vec::new(),
            shared: FxHashMap::default(),
            ledger: Ledger::default(),
            counted: FxHashMap::default(),
            sizes: Sizes::default(),
            has_fma,
            emitter: Emitter::Cranelift,
            effect_size: 0,
        };
        // Defined first, they stay outside every branch.
        for position in 0..if role == Role::Kernel { 3 } else { 1 } {
            builder.parameter(position);
        }
        builder
    }

    pub fn finish(mut self) -> Kernel {
        let mut kernel = Kernel { body: self.scopes.swap_remove(0).block, ..self.kernel };
        kernel.prune();
        kernel
    }

    pub fn lanes(&self) -> usize {
        self.kernel.lanes
    }

    pub fn has_fma(&self) -> bool {
        self.has_fma
    }

    pub fn ty(&self, value: Val) -> Ty {
        self.kernel.ty(value)
    }

    pub fn inst(&self, value: Val) -> &Inst {
        self.kernel.inst(value)
    }

    /// A measure of the code so far.
    pub fn code_size(&self) -> usize {
        self.kernel.value_count() + self.effect_size
    }

    /// The bits of a uniform constant, zero-extended.
    pub fn as_constant(&self, value: Val) -> Option<u64> {
        self.kernel.constant(value)
    }

    /// Whether the block that defines `value` is still open.
    pub fn is_visible(&self, value: Val) -> bool {
        let place = self.places[value.index()];
        self.scopes.get(place.depth).is_some_and(|scope| scope.id == place.scope)
    }

    pub(super) fn depth(&self, value: Val) -> usize {
        self.places[value.index()].depth
    }

    /// Makes a value that no block holds yet.
    pub(super) fn declare(&mut self, inst: Inst, ty: Ty, depth: usize) -> Val {
        self.kernel.values.push((inst, ty));
        self.places.push(Place { depth, scope: self.scopes[depth].id });
        Val(self.places.len() as u32 - 1)
    }

    pub(super) fn push(&mut self, statement: Statement) {
        self.effect_size += 1 + statement.operands(&self.kernel).len();
        self.scopes.last_mut().expect("the outermost scope stays open").block.push(statement);
    }

    pub(super) fn pure(&mut self, inst: Inst, ty: Ty) -> Val {
        let key = (inst, ty);
        if let Some(&twin) = self.shared.get(&key)
            && self.is_visible(twin)
            && !(self.sizes.is_evaluating && self.is_held_back(twin))
        {
            return twin;
        }
        let value = if key.0.is_constant() {
            self.declare(key.0.clone(), ty, 0)
        } else {
            let operands = key.0.operands();
            debug_assert!(operands.iter().all(|&operand| self.is_visible(operand)), "{key:?}");
            let floor =
                if self.sizes.is_evaluating { 0 } else { self.scopes[self.scopes.len() - 1].floor };
            let depth = operands.iter().map(|&operand| self.depth(operand)).fold(floor, usize::max);
            let value = self.declare(key.0.clone(), ty, depth);
            self.scopes[depth].block.push(Statement::Define(value));
            value
        };
        self.shared.insert(key, value);
        value
    }

    /// Whether a branch kept a value deeper than its operands are.
    fn is_held_back(&self, value: Val) -> bool {
        let operands = self.inst(value).operands();
        self.depth(value) > operands.iter().map(|&operand| self.depth(operand)).max().unwrap_or(0)
    }

    pub fn parameter(&mut self, position: usize) -> Val {
        self.pure(Inst::Parameter(position), Ty::Index)
    }

    /// A uniform constant from the low bits of `bits`.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Val {
        self.pure(Inst::Constant(bits & (u64::MAX >> (64 - ty.bits()))), ty)
    }

    pub fn integer(&mut self, ty: Ty, value: i64) -> Val {
        self.constant(ty, value as u64)
    }

    /// A uniform constant, rounded to `ty`.
    pub fn float(&mut self, ty: Ty, value: f64) -> Val {
        let bits =
            if ty == Ty::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() };
        self.constant(ty, bits)
    }

    pub fn lane_constants(&mut self, ty: Ty, lane: impl Fn(usize) -> i64) -> Val {
        let bits: Box<[u64]> =
            (0..self.lanes()).map(|i| lane(i) as u64 & (u64::MAX >> (64 - ty.bits()))).collect();
        if bits.iter().all(|&other| other == bits[0]) {
            return self.constant(ty, bits[0]);
        }
        self.pure(Inst::LaneConstants(bits), ty)
    }

    pub fn unary(&mut self, op: Unary, x: Val) -> Val {
        self.pure(Inst::Unary(op, x), self.ty(x))
    }

    /// The operands have one type, except that masks may differ in width.
    pub fn binary(&mut self, op: Binary, x: Val, y: Val) -> Val {
        let ty = self.ty(x);
        let y = if ty.is_mask() { self.resize_mask(y, ty) } else { y };
        debug_assert_eq!(ty, self.ty(y), "{op:?}");
        if let Some(simpler) = ty.is_mask().then(|| self.joined_masks(op, x, y)).flatten() {
            return simpler;
        }
        // Only AVX-512 has these on 64-bit lanes.
        let (condition, less, greater) = match op {
            Binary::MinSigned if ty == Ty::I64 => (Condition::Lt, x, y),
            Binary::MaxSigned if ty == Ty::I64 => (Condition::Lt, y, x),
            Binary::MinUnsigned if ty == Ty::I64 => (Condition::LtUnsigned, x, y),
            Binary::MaxUnsigned if ty == Ty::I64 => (Condition::LtUnsigned, y, x),
            Binary::MulHighSigned if self.emitter == Emitter::Wide => {
                return self.high_halves(x, y);
            }
            Binary::Add if ty == Ty::I32 && self.as_constant(x) == Some(0) => return y,
            Binary::Add | Binary::Mul
                if let Some(&twin) = self.shared.get(&(Inst::Binary(op, y, x), ty))
                    && ty.is_float()
                    && self.is_visible(twin) =>
            {
                return twin;
            }
            _ => {
                let value = self.pure(Inst::Binary(op, x, y), ty);
                self.note_binary(value, op, x, y);
                return value;
            }
        };
        let takes_x = self.compare(condition, less, greater);
        self.select(takes_x, x, y)
    }

    /// What an unrolled choice by position comes to, once its positions are compared.
    fn joined_masks(&mut self, op: Binary, x: Val, y: Val) -> Option<Val> {
        [(x, y), (y, x)].into_iter().find_map(|(x, y)| match (op, self.inst(x), self.inst(y)) {
            (Binary::And, _, Inst::Constant(0)) | (Binary::Or, _, Inst::Constant(1..)) => Some(y),
            (Binary::And | Binary::Or, _, Inst::Constant(_)) => Some(x),
            (
                Binary::Or,
                &Inst::Compare(Condition::Lt, a, b),
                &Inst::Compare(Condition::Eq, c, d),
            ) if [(a, b), (b, a)].contains(&(c, d)) => Some(self.compare(Condition::Le, a, b)),
            _ => None,
        })
    }

    /// x86 multiplies only the even lanes, so the odd ones take a turn there.
    fn high_halves(&mut self, x: Val, y: Val) -> Val {
        let [odd_x, odd_y] = [x, y].map(|factor| self.permute(factor, |lane| lane | 1));
        let (even, odd) =
            (self.binary(Binary::MulEven, x, y), self.binary(Binary::MulEven, odd_x, odd_y));
        let even = self.permute(even, |lane| lane | 1);
        self.blend(|lane| lane % 2 == 0, even, odd)
    }

    pub fn not(&mut self, x: Val) -> Val {
        let ones = self.constant(self.ty(x), u64::MAX);
        self.binary(Binary::Xor, x, ones)
    }

    pub fn compare(&mut self, condition: Condition, x: Val, y: Val) -> Val {
        debug_assert!(self.ty(x) == self.ty(y) && !self.ty(x).is_mask() && self.ty(x) != Ty::Index);
        // An argmax tests even integers for NaN.
        let is_reflexive =
            matches!(condition, Condition::Eq | Condition::Le | Condition::LeUnsigned);
        if let Some(holds) = self
            .decide(condition, x, y)
            .or((x == y && !self.ty(x).is_float()).then_some(is_reflexive))
            .or_else(|| self.is_always_less(x, y).filter(|_| condition == Condition::Lt))
        {
            return self.integer(self.ty(x).mask(), -i64::from(holds));
        }
        self.pure(Inst::Compare(condition, x, y), self.ty(x).mask())
    }

    /// The mask may have either width.
    pub fn select(&mut self, mask: Val, on_true: Val, on_false: Val) -> Val {
        let ty = self.ty(on_true);
        let on_false = if ty.is_mask() { self.resize_mask(on_false, ty) } else { on_false };
        debug_assert!(ty == self.ty(on_false) && ty != Ty::Index);
        match self.as_constant(mask) {
            Some(0) => on_false,
            Some(_) => on_true,
            None if on_true == on_false => on_true,
            None => {
                let mask = self.resize_mask(mask, ty.mask());
                self.pure(Inst::Select(mask, on_true, on_false), ty)
            }
        }
    }

    /// `x * y + z`, rounded once if [`Self::has_fma`] and twice otherwise.
    pub fn mul_add(&mut self, x: Val, y: Val, z: Val) -> Val {
        let ty = self.ty(x);
        // An addition has less latency, and gives the same.
        let one = if ty == Ty::F32 { 1f32.to_bits().into() } else { 1f64.to_bits() };
        if let Some((_, other)) = [(x, y), (y, x)]
            .into_iter()
            .find(|pair| ty.is_float() && self.as_constant(pair.0) == Some(one))
        {
            return self.binary(Binary::Add, z, other);
        }
        if self.has_fma && ty.is_float() {
            debug_assert!(ty == self.ty(y) && ty == self.ty(z));
            return self.pure(Inst::Fma(x, y, z), ty);
        }
        let product = self.binary(Binary::Mul, x, y);
        self.binary(Binary::Add, z, product)
    }

    pub fn dot_pairs(&mut self, x: Val, y: Val, sum: Val) -> Val {
        self.pure(Inst::DotPairs(x, y, sum), Ty::I32)
    }

    pub fn dot_bytes(&mut self, x: Val, y: Val, sum: Val) -> Val {
        self.pure(Inst::DotBytes(x, y, sum), Ty::I32)
    }

    pub fn dot_octets(&mut self, x: Val, y: Val, sum: Val) -> Val {
        self.pure(Inst::DotOctets(x, y, sum), Ty::I32)
    }

    pub fn dot_halves(&mut self, x: Val, y: Val, sum: Val) -> Val {
        self.pure(Inst::DotHalves(x, y, sum), Ty::I32)
    }

    pub fn dot_bfloats(&mut self, x: Val, y: Val, sum: Val) -> Val {
        self.pure(Inst::DotBfloats(x, y, sum), Ty::F32)
    }

    pub fn cast(&mut self, cast: Cast, x: Val, ty: Ty) -> Val {
        let from = self.ty(x);
        match (cast, self.inst(x)) {
            _ if from == ty => x,
            (
                Cast::Bits | Cast::Narrow | Cast::ZeroExtend | Cast::FromIndex,
                &Inst::Constant(bits),
            ) => self.constant(ty, bits),
            (Cast::SignExtend | Cast::ToIndex, &Inst::Constant(bits)) => self
                .integer(ty, if from.bytes() == 4 { i64::from(bits as i32) } else { bits as i64 }),
            (Cast::Bits, &Inst::Cast(Cast::Bits, source)) => self.cast(Cast::Bits, source, ty),
            (Cast::HalfResize, &Inst::Cast(Cast::HalfResize, source)) if ty == Ty::F32 => {
                self.unary(Unary::RoundToHalf, source)
            }
            (Cast::HalfResize, &Inst::Load(address, storage, span @ Span::First(_)))
                if ty == Ty::F32 && storage.bytes == 2 && self.is_shared(x) =>
            {
                self.pure(Inst::Load(address, storage, span), ty)
            }
            (Cast::Narrow, &Inst::Cast(Cast::SignExtend | Cast::ZeroExtend, source)) => source,
            (Cast::SignExtend, &Inst::Cast(Cast::Narrow, source)) if from.is_mask() => source,
            (Cast::ToIndex, &Inst::Load(address, mut storage, Span::Uniform))
                if self.is_shared(x) =>
            {
                storage.signed |= storage.bytes == from.bytes();
                self.pure(Inst::Load(address, storage, Span::Uniform), ty)
            }
            _ => {
                let value = self.pure(Inst::Cast(cast, x), ty);
                self.note_cast(value, cast, x);
                value
            }
        }
    }

    fn is_shared(&self, value: Val) -> bool {
        self.shared.get(&self.kernel.values[value.index()]) == Some(&value)
    }

    fn resize_mask(&mut self, mask: Val, ty: Ty) -> Val {
        debug_assert!(self.ty(mask).is_mask());
        self.cast(if ty == Ty::Mask64 { Cast::SignExtend } else { Cast::Narrow }, mask, ty)
    }

    /// Lane `i` of the result is lane `source(i)` of `x`.
    pub fn permute(&mut self, x: Val, source: impl Fn(usize) -> usize) -> Val {
        let order: Box<[u8]> = (0..self.lanes()).map(|lane| source(lane) as u8).collect();
        if self.as_constant(x).is_some()
            || order.iter().enumerate().all(|(i, &lane)| i == lane as usize)
        {
            return x;
        }
        self.pure(Inst::Permute(x, order), self.ty(x))
    }

    /// Exchanges the number of the vector and that of the lane, a bit at a time, in as many vectors as lanes.
    pub fn transposed(&mut self, mut vectors: Vec<Val>) -> Vec<Val> {
        for bit in (0..self.lanes().ilog2()).map(|place| 1 << place) {
            let is_low = |lane: usize| lane & bit == 0;
            for number in (0..self.lanes()).filter(|&number| is_low(number)) {
                let (low, high) = (vectors[number], vectors[number + bit]);
                let moving = self.blend(is_low, high, low);
                let moved = self.permute(moving, |lane| lane ^ bit);
                (vectors[number], vectors[number + bit]) =
                    (self.blend(is_low, low, moved), self.blend(is_low, moved, high));
            }
        }
        vectors
    }

    /// Takes the chosen lanes from `chosen` and the others from `rest`.
    pub fn blend(&mut self, is_chosen: impl Fn(usize) -> bool, chosen: Val, rest: Val) -> Val {
        let mask = self.lane_constants(self.ty(chosen).mask(), |lane| -i64::from(is_chosen(lane)));
        self.select(mask, chosen, rest)
    }
}
