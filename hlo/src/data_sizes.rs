//! Sizes that a call computes from its data.
//!
//! A check defines one, and whatever has it in its shape comes later in the same function. It has a
//! bound that is known before the call, for which memory is set aside. A region's results never have
//! its own sizes: they leave it padded, with the sizes as values.

use crate::dim::Origin;
use crate::ops::{Check, Gather, IndexAxes, Padding, other_axes};
use crate::{Builder, Dim, ElementType, Shape, Symbol, Tensor};

impl Symbol {
    /// Room for sizes from data, which starts as `first`. Its `number` must be the only one in the program.
    pub fn room(number: usize, name: String, first: usize, greatest: usize) -> Dim {
        let (least, hint) = (greatest.min(1), greatest.min(first));
        Dim::symbol(Self { number, name, least, greatest, hint, origin: Origin::Room })
    }
}

impl Builder {
    /// Makes a size of an integer scalar, which the call checks to be in `least..=last`. The symbol's
    /// `number` must be the only one in the program.
    pub fn define<'b>(
        &'b self,
        value: Tensor<'b>,
        (number, name): (usize, String),
        least: usize,
        last: Dim,
    ) -> Dim {
        let wide = value.to_scalar().convert(ElementType::I64);
        let limit = match last.as_room() {
            Some(room) => room.greatest.into(),
            None => last,
        };
        let message =
            Check::escape(&format!("the size `{name}` may be from {least} to {limit}, but is "))
                + "{}";
        let size = Dim::found(number, name, least, last);
        let check = Check { defines: Some(size), ..Check::new(message) };
        if let Err(error) = self.try_add(check, &[wide.ge(least) & wide.le(last), wide]) {
            self.fail(error);
        }
        let size = if last.is_at_most(0) { Dim::ZERO } else { size };
        if self.evaluate_sizes(value).is_none() {
            self.sizes.borrow_mut().extend([value, wide].map(|x| (x.value, Some(vec![size]))));
        }
        size
    }

    /// Has the call check that two sizes are equal.
    pub fn check_equal(&self, a: Dim, b: Dim, what: &str) {
        let [a, b] = [a, b].map(|size| self.size(ElementType::I64, size));
        a.eq(b).check(Check::escape(what) + ", found {} and {}", &[a, b]);
    }

    /// The size that two broadcast to, where neither is plainly 1 and one is from data.
    pub(crate) fn common_size(&self, a: Dim, b: Dim) -> Dim {
        if self.assumes_equal_sizes.get() {
            return if (a.depends_on_data(), a.depth()) <= (b.depends_on_data(), b.depth()) {
                a
            } else {
                b
            };
        }
        let mut parts = self.broadcast_parts.borrow_mut();
        let of = |size: Dim| parts.get(&size).cloned().unwrap_or(vec![size]);
        let (first, second) = (of(a), of(b));
        // Without this, a chain of ops would nest its sizes ever deeper.
        if second.iter().all(|part| first.contains(part)) {
            return a;
        } else if first.iter().all(|part| second.contains(part)) {
            return b;
        }
        let common = a.broadcast_with(b);
        parts.insert(common, [first, second].concat());
        common
    }
}

impl Dim {
    fn may_be_one(self) -> bool {
        !self.is_above(1) && !self.is_below(1)
    }

    /// The size that two sizes broadcast to, if they do.
    pub fn broadcast_with(self, other: Self) -> Self {
        match (self.may_be_one(), other.may_be_one()) {
            (true, true) if self == other => self,
            (true, true) => (self.max(other) * self.min(other).min(1))
                .bounded_by(self.ceiling().max(other.ceiling())),
            (true, false) => other,
            (false, true) => self,
            (false, false) if self.depends_on_data() => other,
            (false, false) => self,
        }
    }
}

impl Tensor<'_> {
    /// The first so many elements of each axis.
    pub fn cropped(self, dims: &[Dim]) -> Self {
        self.slice(&vec![0; dims.len()], dims, &vec![1; dims.len()])
    }

    /// The inverse of [`Self::cropped`], with zeros.
    pub fn padded_to(self, dims: &[Dim]) -> Self {
        let padding =
            dims.iter().zip(self.sizes()).map(|(&size, own)| Padding::edges(0, size - own));
        self.pad(0, &Vec::from_iter(padding))
    }

    /// Gives an axis a size that the call finds it to have, or else to broadcast to from 1.
    pub(crate) fn stretched(self, axis: usize, size: Dim) -> Self {
        let (builder, own, mut sizes) = (self.builder, self.size(axis), self.sizes());
        let [from, to] = [own, size].map(|size| builder.size(ElementType::I64, size));
        let message = "an axis of size {} does not broadcast to {}";
        if builder.assumes_equal_sizes.get() {
            let check = Check { assumes: true, ..Check::new(message.into()) };
            return match builder.try_add(check, &[from.eq(to), from, to]) {
                Ok(_) => self.slice_axis(axis, Dim::ZERO..size),
                Err(error) => builder.fail(error),
            };
        }
        (from.eq(to) | from.eq(1)).check(message, &[from, to]);
        if !own.may_be_one() {
            return self.slice_axis(axis, Dim::ZERO..size);
        }
        sizes[axis] = Dim::ONE;
        let axes = IndexAxes {
            window: other_axes(self.rank(), &[axis]),
            collapsed: [axis][..].into(),
            start_map: [axis][..].into(),
            index_vector: 1,
            ..IndexAxes::default()
        };
        // A gather takes the last element for any index beyond it.
        builder.add(
            Gather { axes, sizes },
            &[self, builder.iota(Shape::new(ElementType::I32, &[size]), 0)],
        )
    }
}
