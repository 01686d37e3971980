//! Arithmetic on sizes, which keeps them in their normal form. Division rounds down.

use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Rem, Sub, SubAssign};

use super::polynomial::{Polynomial, gcd};
use super::store::{Form, intern, remembered};
use super::{Dim, LEAST_NUMBER, Symbol};

/// Its product with the length of any tensor in memory fits an i64.
const MOST_SAFE_DIVISOR: i64 = 1 << 16;

impl Dim {
    fn open_sum(self, other: Self, factor: i64) -> Self {
        let sum = |a: Self, b: Self| Polynomial::from(a).plus(&b.into(), factor);

        let plainly = |a: Self, b: Self| {
            Self::from(
                sum(a, b)
                    .unwrap_or_else(|| sum(a.whole(), b.whole()).expect("two atoms have a sum")),
            )
        };
        let ((a, x), (b, y)) = (self.apart(), other.apart());
        let base =
            if b == 0 { a } else { remembered(factor as u8, [a, b], || [plainly(a, b); 2])[0] };
        let offset = y.checked_mul(factor).and_then(|y| x.checked_add(y));
        offset
            .filter(|_| base.apart().1 == 0)
            .and_then(|offset| Self::joined(base, offset))
            .unwrap_or_else(|| plainly(self, other))
    }

    fn open_product(self, other: Self) -> Self {
        let plainly = |a: Self, b: Self| {
            let product = || Polynomial::from(a).times(&b.into());
            remembered(b'*', [a, b], || {
                [product().map_or_else(|| intern(Form::Product(a, b)), Self::from); 2]
            })[0]
        };
        let (open, number) = if self.is_open() { (self, other) } else { (other, self) };
        match (open.apart(), number.integer()) {
            (_, Some(0)) => Self::ZERO,
            (_, Some(1)) => open,
            ((base, offset), Some(factor))
                if let Some(offset) = offset.checked_mul(factor).filter(|&x| x > LEAST_NUMBER) =>
            {
                plainly(base, number) + offset
            }
            _ => plainly(self, other),
        }
    }

    fn open_quotient(self, divisor: Self) -> Self {
        if let Some(exact) = self.exact_quotient(divisor) {
            return exact;
        }
        let Some(by) = divisor.integer() else {
            return match self.long_division(divisor) {
                (whole, rest) if rest == -1 => whole - 1,
                (whole, rest) if rest.least() >= 0 && rest.is_below(divisor) => whole,
                _ => intern(Form::Quotient(self, divisor)),
            };
        };
        if let Some(only) = self.only_quotient(by) {
            return only;
        }
        let sum = Polynomial::from(self);
        let (whole, rest) = sum.around_multiples(by);
        if !whole.terms.is_empty() {
            // A factor of -1 becomes `by - 1`, which can make a large size overflow.
            let (rest, is_bounded) =
                (Self::from(rest), self.least() > i64::MIN && self.greatest() < i64::MAX);
            if by > MOST_SAFE_DIVISOR && is_bounded && rest.greatest() == i64::MAX {
                return intern(Form::Quotient(self, divisor));
            }
            return Self::from(whole) + rest / by;
        }
        if rest.terms.iter().all(|(atoms, factor)| atoms.is_empty() || *factor < 0) {
            return -(-self).div_ceil(by);
        }
        let common = rest.common_factor(by, false);
        if common > 1 {
            return Self::from(rest.map(|x| x.div_euclid(common))) / (by / common);
        }
        // (x / a + y) / d = (x + a * y) / (a * d)
        if let Some(atom) = rest.greatest_atom()
            && let Some(&Form::Quotient(numerator, inner)) = atom.form()
            && let Some(both) = inner.integer().and_then(|inner| inner.checked_mul(by))
            && let Some((factor, others)) = rest.linear_in(atom)
            && factor == Polynomial::constant(1)
        {
            return (numerator + Self::from(others) * inner) / both;
        }
        intern(Form::Quotient(self, divisor))
    }

    fn only_quotient(self, divisor: i64) -> Option<Self> {
        let (least, greatest) = (self.least(), self.greatest());
        let is_bounded = least > i64::MIN && greatest < i64::MAX;
        let quotient = least.div_euclid(divisor);
        (is_bounded && quotient == greatest.div_euclid(divisor)).then(|| quotient.into())
    }

    /// The same size as one term, which arithmetic does not multiply out or look into.
    pub fn whole(self) -> Self {
        if self.is_open() { intern(Form::Product(self, Self::ONE)) } else { self }
    }

    /// The size whose product with `divisor` is this one, for all values of the symbols.
    pub fn exact_quotient(self, divisor: Self) -> Option<Self> {
        let (quotient, rest) = self.long_division(divisor);
        (rest == 0).then_some(quotient)
    }

    /// `(q, r)` such that this is `q * divisor + r`, where `q` takes what divides term by term. For
    /// a positive number as the divisor, each factor of `r` is below it and not negative.
    #[inline]
    pub fn long_division(self, divisor: Self) -> (Self, Self) {
        match (self.integer(), divisor.integer()) {
            (_, Some(..=0)) | (Some(_), None) => (Self::ZERO, self),
            (Some(a), Some(b)) => (a.div_euclid(b).into(), a.rem_euclid(b).into()),
            (None, _) => self.open_long_division(divisor),
        }
    }

    fn open_long_division(self, divisor: Self) -> (Self, Self) {
        let (base, offset) = if divisor.is_open() { (self, 0) } else { self.apart() };
        let [quotient, rest] = remembered(b'%', [base, divisor], || {
            let sum = Polynomial::from(base);
            let parts = match divisor.integer() {
                Some(by) => Some((sum.map(|x| x.div_euclid(by)), sum.map(|x| x.rem_euclid(by)))),
                None => sum.divided(&divisor.into()),
            };
            parts.map_or([Self::ZERO, base], |(quotient, rest)| [quotient.into(), rest.into()])
        });
        let (whole, left) = Self::from(offset).long_division(divisor);
        (quotient + whole, rest + left)
    }

    /// The greatest number that is proved to divide it.
    pub fn content(self) -> i64 {
        let (base, offset) = self.apart();
        match base.form() {
            Some(Form::Sum(sum)) => sum.common_factor(offset, true),
            Some(_) => 1,
            None => offset.saturating_abs(),
        }
    }

    /// A common divisor, which is the greatest one of two numbers.
    pub fn gcd(self, other: Self) -> Self {
        let common = gcd(self.content(), other.content());
        if !self.is_open() || !other.is_open() {
            return common.into();
        }
        let [a, b] = [self, other].map(|dim| dim / dim.content());
        let divides =
            |&part: &Self| part.least() >= 0 && a.is_multiple_of(part) && b.is_multiple_of(part);
        [a, b].into_iter().find(divides).unwrap_or(Self::ONE) * common
    }

    /// A number and a size whose sum this is. The number takes what it can.
    pub fn split_constant(self) -> (i64, Self) {
        let (base, offset) = self.apart();
        (offset, base)
    }

    /// `(a, b)` such that this is `a * symbol + b`, where `b` does not depend on the symbol.
    pub fn linear_in(self, symbol: &Symbol) -> Option<(i64, Self)> {
        let (factor, rest) = Polynomial::from(self).linear_in(Self::symbol(symbol.clone()))?;
        let (factor, rest) = (Self::from(factor).integer()?, Self::from(rest));
        (factor != 0 && rest.symbols().all(|other| other != symbol)).then_some((factor, rest))
    }

    /// The numbers that its outermost quotients divide by.
    pub fn divisors(self) -> Vec<i64> {
        let divisor = |atom: Self| match atom.node()?.form {
            Form::Quotient(_, divisor) => divisor.integer(),
            _ => None,
        };
        Polynomial::from(self).atoms().filter_map(divisor).collect()
    }

    /// The greater of this and zero.
    #[inline]
    pub fn positive_part(self) -> Self {
        self.integer().map_or_else(
            || remembered(b'+', [self; 2], || [self.open_positive_part(); 2])[0],
            |number| number.max(0).into(),
        )
    }

    fn open_positive_part(self) -> Self {
        let sum = Polynomial::from(self);
        match (sum.terms[0].1, self.content()) {
            _ if self.least() >= 0 => self,
            _ if self.greatest() <= 0 => Self::ZERO,
            (..0, _) if let Some(negated) = sum.scaled(-1) => {
                self + Self::from(negated).positive_part()
            }
            (_, common @ 2..) => Self::from(sum.map(|x| x / common)).positive_part() * common,
            _ => intern(Form::Positive(self)),
        }
    }

    #[inline]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((a, b)) => Self(a.max(b)),
            None => self + (other - self).positive_part(),
        }
    }

    #[inline]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((a, b)) => Self(a.min(b)),
            None => self - (self - other).positive_part(),
        }
    }

    /// 1 where this is at least 1, and elsewhere 0.
    pub fn is_positive_flag(self) -> Self {
        self.positive_part() - (self - 1).positive_part()
    }

    /// How often 1 must be doubled to reach it.
    pub fn doublings(self) -> Self {
        let reached = (0..63).map(|bit| 1i64 << bit).take_while(|&power| power < self.greatest());
        reached.map(|power| (self - power).is_positive_flag()).sum()
    }

    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        match self.integer() {
            Some(_) if !divisor.is_open() => -(-self / divisor),
            _ => (self + divisor - 1) / divisor,
        }
    }

    pub fn next_multiple_of(self, step: impl Into<Self> + Copy) -> Self {
        self.div_ceil(step) * step
    }
}

impl<T: Into<Dim>> Add<T> for Dim {
    type Output = Self;

    #[inline]
    fn add(self, other: T) -> Self {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((a, b)) => a.saturating_add(b).into(),
            None => self.open_sum(other, 1),
        }
    }
}

impl<T: Into<Dim>> Sub<T> for Dim {
    type Output = Self;

    #[inline]
    fn sub(self, other: T) -> Self {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((a, b)) => a.saturating_sub(b).into(),
            None => self.open_sum(other, -1),
        }
    }
}

impl<T: Into<Dim>> Mul<T> for Dim {
    type Output = Self;

    #[inline]
    fn mul(self, other: T) -> Self {
        let other = other.into();
        match self.integer().zip(other.integer()) {
            Some((a, b)) => a.saturating_mul(b).into(),
            None => self.open_product(other),
        }
    }
}

/// The divisor must be positive wherever the quotient matters.
impl<T: Into<Dim>> Div<T> for Dim {
    type Output = Self;

    #[inline]
    fn div(self, divisor: T) -> Self {
        let divisor = divisor.into();
        match (self.integer(), divisor.integer()) {
            (_, Some(..=1)) => self,
            (Some(a), Some(b)) => Self(a.div_euclid(b)),
            _ => remembered(b'/', [self, divisor], || [self.open_quotient(divisor); 2])[0],
        }
    }
}

impl<T: Into<Dim>> Rem<T> for Dim {
    type Output = Self;

    #[inline]
    fn rem(self, divisor: T) -> Self {
        let divisor = divisor.into();
        self - self / divisor * divisor
    }
}

impl Neg for Dim {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

macro_rules! assignments {
    ($($trait:ident $method:ident $operator:tt,)*) => {$(
        impl<T: Into<Dim>> $trait<T> for Dim {
            #[inline]
            fn $method(&mut self, other: T) {
                *self = *self $operator other;
            }
        }
    )*};
}

assignments!(AddAssign add_assign +, SubAssign sub_assign -, MulAssign mul_assign *,);

impl<T: Into<Dim>> Sum<T> for Dim {
    fn sum<I: Iterator<Item = T>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, Add::add)
    }
}

impl<T: Into<Dim>> Product<T> for Dim {
    fn product<I: Iterator<Item = T>>(sizes: I) -> Self {
        sizes.fold(Self::ONE, Mul::mul)
    }
}
