//! A seeded source of choices, and of tensors' contents.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use hlo::{Axes, ElementType, Kind, Literal, Type};

use crate::compiled::Random;

/// The largest magnitude of a small integer. Sums of products of such numbers are exact in f32.
pub const SMALL: i64 = 4;

pub struct Source {
    random: RefCell<Random>,
    /// Most programs have a theme: a few kinds of step and one element type, which then meet in
    /// combinations that an even mix would almost never reach.
    theme: Option<(u64, ElementType)>,
}

impl Source {
    pub fn new(seed: u64) -> Self {
        let plain = Self { random: Random(seed).into(), theme: None };
        let kinds = plain.bits() & plain.bits() & plain.bits();
        Self { theme: Some((kinds, plain.element())).filter(|_| plain.percent(70)), ..plain }
    }

    /// How much more often than usual this program takes a kind of step.
    pub fn emphasis(&self, kind: usize) -> usize {
        if self.theme.is_some_and(|(kinds, _)| kinds >> kind & 1 == 1) { 30 } else { 1 }
    }

    pub fn bits(&self) -> u64 {
        self.random.borrow_mut().bits()
    }

    pub fn below(&self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    pub fn size(&self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn integer(&self, range: RangeInclusive<i64>) -> i64 {
        range.start() + self.below((range.end() - range.start() + 1) as usize) as i64
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Copy>(&self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn permutation(&self, count: usize) -> Axes {
        let mut order: Axes = (0..count).collect();
        (1..count).for_each(|last| order.swap(last, self.below(last + 1)));
        order
    }

    /// Some of the axes below `rank`, ascending.
    pub fn axes(&self, rank: usize) -> Axes {
        (0..rank).filter(|_| self.percent(50)).collect()
    }

    /// Exactly `count` of the axes below `rank`, ascending.
    pub fn some_axes(&self, count: usize, rank: usize) -> Axes {
        let mut axes = Axes::from(&self.permutation(rank)[..count]);
        axes.sort_unstable();
        axes
    }

    /// Any element type, the common ones more often.
    pub fn element(&self) -> ElementType {
        use ElementType::*;
        if let Some((_, element)) = self.theme.filter(|_| self.percent(70)) {
            return element;
        }
        let common =
            [F32, F32, F32, F32, F32, F32, I32, I32, F64, BF16, F16, I8, I64, U8, U32, Bool, C64];
        self.pick(if self.percent(75) { &common } else { ElementType::ALL })
    }

    pub fn element_where(&self, accepts: impl Fn(ElementType) -> bool) -> ElementType {
        std::iter::repeat_with(|| self.element()).find(|&element| accepts(element)).unwrap()
    }

    pub fn small_literal(&self, ty: &Type) -> Literal {
        let least = if ty.element.kind() == Kind::Unsigned { 0 } else { -SMALL };
        self.literal(ty, |part| part.encode_i128(self.integer(least..=SMALL).into()))
    }

    /// Ordinary numbers, mixed with extremes, special values and arbitrary bits.
    pub fn wild_literal(&self, ty: &Type) -> Literal {
        let rarity = self.pick(&[0, 10, 50]);
        self.literal(ty, |part| match (self.percent(rarity), self.below(4)) {
            (false, _) if part.is_float() => {
                part.encode_f64(self.integer(-1 << 40..=1 << 40) as f64 / 1.3e11)
            }
            (false, _) => {
                part.encode_i128(self.integer(-3..=12).into())
                    * u128::from(part.bits() > 1 || self.percent(50))
            }
            (true, 0) => self.pick(&<[u128; 2]>::from(part.extremes())),
            (true, 1) => part.encode_f64(self.pick(&[
                0.0,
                -0.0,
                1.0,
                -1.0,
                0.5,
                -2.5,
                32.0,
                64.0,
                1e-40,
                f64::NAN,
            ])),
            (true, _) if part.is_float() => u128::from(self.bits() >> (64 - part.bits())),
            (true, _) => part.encode_i128(self.bits().into()),
        })
    }

    fn literal(&self, ty: &Type, real: impl Fn(ElementType) -> u128) -> Literal {
        let part = ty.element.real();
        let imaginary = || if ty.element.is_complex() { real(part) << part.bits() } else { 0 };
        Literal::from_elements(ty.clone(), (0..ty.len()).map(|_| real(part) | imaginary()))
    }
}
