//! Operands that are sizes. Each is a number, a formula in the open sizes, or else a size from data.

use hlo::ElementType::{I64, U64};
use hlo::ops::Check;
use hlo::{Dim, Result, Sizes, Tensor, passes, require};

use crate::limits;
use crate::lower::Source;
use crate::math::arithmetic::floor_remainder;
use crate::math::indexing::take;
use crate::math::selection::Span;
use crate::math::sizes::at_most;
use crate::math::{affine, rearrange};
use crate::source::{self, Integers};

/// What a formula says of a value is taken as its bound only up to this.
const MOST_DERIVED_BOUND: i128 = 1 << 16;

/// One element of a vector, as an i64. It may be a constant even if its neighbours are data.
pub fn component(vector: Tensor, position: usize) -> Tensor {
    let element = vector.index_axis(0, position).convert(I64);
    affine::constant(element).map_or(element, |known| vector.builder.size(I64, known))
}

/// Each element of a short tensor of integers, as [`component`] gives it.
pub fn components<'b>(x: Tensor<'b>, what: &str) -> Result<Vec<Tensor<'b>>> {
    let (ty, len) = (x.ty(), x.count().needed()? as usize);
    require!(
        ty.element.is_integer() && len <= 2 * limits::RANK,
        "expected {what} to be a few integers, found {ty}"
    );
    Ok((0..len).map(|position| component(x.reshape(&[len]), position)).collect())
}

impl<'b> Source<'b> {
    /// As [`Self::open_integers`], or nothing if the data has a say.
    pub fn known_integers(&self, x: Tensor, what: &str) -> Result<Option<Sizes>> {
        let error = match self.open_integers(x, what) {
            Ok(known) => return Ok(Some(known)),
            Err(error) => error,
        };
        let known: Option<Sizes> = components(x, what)?.into_iter().map(affine::constant).collect();
        match known {
            None if error.doubt.is_some() && !error.is_about_data() => Err(error),
            known => Ok(known),
        }
    }

    /// Whether integers follow from constants and the arguments' sizes. A size from data does not.
    pub fn is_settled(&self, x: Tensor, what: &str) -> Result<bool> {
        let known = self.known_integers(x, what)?;
        Ok(known.is_some_and(|known| !known.iter().any(|size| size.depends_on_data())))
    }

    /// As [`Self::known_integers`], for one.
    pub fn known_integer(&self, x: Tensor, what: &str) -> Result<Option<Dim>> {
        require!(x.count().equals(1)?, "expected {what} to be one integer, found {}", x.ty());
        Ok(self.known_integers(x, what)?.map(|known| known[0]))
    }

    /// One integer as a size.
    pub fn open_size(&self, x: Tensor, what: &str) -> Result<Dim> {
        self.size_of(x, None, what)
    }

    /// As [`Self::open_size`], for one that is an error beyond `bound`.
    pub fn size_within(&self, x: Tensor, bound: Dim, what: &str) -> Result<Dim> {
        self.size_of(x, Some(bound), what)
    }

    fn size_of(&self, x: Tensor, bound: Option<Dim>, what: &str) -> Result<Dim> {
        if let Some(size) = self.known_integer(x, what)? {
            self.check_signs(&[size], what)?;
            bound.map_or(Ok(()), |bound| {
                at_most(self.builder, size, bound, || {
                    format!("{what} is {size}, which is more than {bound}")
                })
            })?;
            return Ok(size);
        }
        let x = self.builder.tensor(x.value);
        let x = affine::source(if x.element() == U64 { x.min(i64::MAX) } else { x }.to_scalar());
        let (wide, text) = (x.convert(I64), Check::escape(what));
        self.check(wide.ge(0), format!("{text} is {{}}, which is negative"), &[wide]);
        if let Some(bound) = bound.map(|bound| self.builder.size(I64, bound)) {
            self.check(
                wide.le(bound),
                format!("{text} is {{}}, which is more than {{}}"),
                &[wide, bound],
            );
        }
        let derived = Some(passes::integer_bounds(x).1).filter(|&most| most <= MOST_DERIVED_BOUND);
        let derived = derived.map(|most| Dim::from(most.max(0) as i64));
        let bound = bound.zip(derived).map(|(a, b)| a.min(b)).or(bound).or(derived);
        Ok(self.scope.define_size(x, &self.loose_capacity(what, bound)?))
    }

    /// A vector of sizes. Of those that follow from open sizes, only numbers are checked for their sign.
    pub fn open_sizes(&self, x: Tensor, what: &str) -> Result<Sizes> {
        require!(x.rank() == 1, "expected {what} to be a vector, found {}", x.ty());
        let Some(sizes) = self.known_integers(x, what)? else {
            let size = |(position, x)| self.open_size(x, &format!("element {position} of {what}"));
            return components(x, what)?.into_iter().enumerate().map(size).collect();
        };
        let number = |size: &Dim| size.integer().unwrap_or_else(|| size.hint() as i64);
        source::sizes(what, &Integers::from_iter(sizes.iter().map(number))).and(Ok(sizes))
    }

    fn check_signs(&self, sizes: &[Dim], what: &str) -> Result<()> {
        source::sizes(what, &Vec::from_iter(sizes.iter().map(|size| size.integer().unwrap_or(0))))?;
        sizes.iter().try_for_each(|size| {
            at_most(self.builder, 0, size, || format!("{what} has the negative size {size}"))
        })
    }

    /// Sizes with no order among them, such as the amounts of padding.
    pub fn checked_sizes(&self, x: Tensor, what: &str) -> Result<Sizes> {
        match self.known_integers(x, what)? {
            Some(known) => self.check_signs(&known, what).map(|()| known),
            None => self.open_sizes(x.reshape(&[x.count()]), what),
        }
    }

    /// `x` in a shape that may have one -1, for whatever is left.
    pub fn reshaped(&self, x: Tensor<'b>, shape: Tensor<'b>) -> Result<Tensor<'b>> {
        if let Some(sizes) = self.known_integers(shape, "the shape")? {
            return rearrange::reshape(x, &sizes);
        }
        let given = components(shape, "the shape")?;
        let known = Vec::from_iter(
            given.iter().map(|&size| affine::constant(size).filter(|&size| size != -1)),
        );
        let all = self.builder.stack(&given, 0);
        let rests = all.eq(-1).convert(I64).sum(&[0]);
        self.check(rests.le(1), "the shape may have one -1, but has {}", &[rests]);
        let part = known.iter().flatten().product::<Dim>();
        // The only size that is not known is what is left, and so is no new one.
        if let [only] = Vec::from_iter(given.iter().zip(&known).filter(|pair| pair.1.is_none()))[..]
            && part.is_above(0)
        {
            let (stated, rest) = (*only.0, self.builder.size(I64, x.count() / part));
            self.check(
                stated.eq(-1) | stated.eq(rest),
                "the shape has the size {} where the elements need {}",
                &[stated, rest],
            );
            return rearrange::reshape(
                x,
                &Sizes::from_iter(known.iter().map(|size| size.unwrap_or(-Dim::ONE))),
            );
        }
        // If the new shape is empty anyway, the axes that are not empty decide.
        let nonzero = |sizes: Tensor<'b>| sizes.max(1).product(&[0]);
        let whole =
            all.eq(0).any(&[0]).select(nonzero(self.builder.sizes(I64, &x.sizes())), x.count());
        let rest = whole / nonzero(all).max(1);
        let size = |(axis, (stated, known)): (usize, (Tensor<'b>, Option<Dim>))| match known {
            Some(size) => Ok(size),
            None => self.open_size(
                stated.eq(-1).select(rest, stated),
                &format!("element {axis} of the shape"),
            ),
        };
        rearrange::reshape(
            x,
            &given.into_iter().zip(known).enumerate().map(size).collect::<Result<Sizes>>()?,
        )
    }

    /// The parts of an axis of `whole` elements, of which one may be -1, for whatever is left.
    pub fn part_sizes(&self, sizes: Tensor<'b>, whole: Dim) -> Result<Sizes> {
        let count = sizes.count().needed()? as usize;
        let (sizes, total) = (sizes.convert(I64), self.builder.size(I64, whole));
        if let Some(known) = self.builder.evaluate(sizes) {
            return Ok(known.i128s().map(|size| Dim::from(size as i64)).collect());
        } else if let Some(known) = self.builder.evaluate_sizes(sizes) {
            return Ok(known.into());
        }
        let sizes = sizes.eq(-1).select(total - sizes.max(0).sum(&[0]), sizes);
        let sum = sizes.sum(&[0]);
        self.check(
            sum.eq(total),
            "the sizes add up to {}, but the axis has {} elements",
            &[sum, total],
        );
        let part = |position| {
            self.size_within(sizes.index_axis(0, position), whole, &format!("size {position}"))
        };
        (0..count)
            .map(|position| if position + 1 == count { Ok(-Dim::ONE) } else { part(position) })
            .collect()
    }

    /// The numbers from `start` up to `limit`, where some of the three scalars are data.
    pub fn range_from_data(&self, [start, limit, step]: [Tensor<'b>; 3]) -> Result<Tensor<'b>> {
        let is = |x: Tensor, number| {
            self.builder.evaluate(x).is_some_and(|known| known.f64(0) == number)
        };
        self.check(step.ne(0), "the step of a range is 0", &[]);
        let count = match start.element().is_integer() {
            true if is(start, 0.0) && is(step, 1.0) => limit,
            true => {
                let [start, limit, step] = [start, limit, step].map(|x| x.convert(I64));
                ((limit - start) * step.sign() + step.abs() - 1).max(0) / step.abs().max(1)
            }
            false => {
                let count = ((limit - start) / step).ceil();
                self.check(count.is_finite(), "a range cannot have {} elements", &[count]);
                count.max(0).convert(I64)
            }
        };
        let count = self.open_size(count, "the length of the range")?;
        Ok(start + self.builder.iota(start.ty().with_dims(&[count]), 0) * step)
    }

    /// Python's `from:to:step` on an axis of `size` elements, for i64 bounds that may be data.
    pub fn span(
        &self,
        bounds: [Option<Tensor<'b>>; 2],
        step: i64,
        size: Dim,
        axis: usize,
    ) -> Result<Span<'b>> {
        let known = |bound: Option<Tensor>, what| {
            bound.map_or(Ok(Some(None)), |at| self.known_integer(at, what).map(|at| at.map(Some)))
        };
        if let (Some(from), Some(to)) =
            (known(bounds[0], "the start of a range")?, known(bounds[1], "the end of a range")?)
        {
            return Span::between(self.builder, [from, to], step, size);
        }
        let what = format!("the length of the slice of axis {axis}");
        let distance =
            bounds[0].zip(bounds[1]).and_then(|(from, to)| affine::constant(to - from)?.integer());
        if let Some(whole) =
            distance.and_then(|distance| self.whole_window(bounds, distance, step, size, &what))
        {
            return Ok(whole);
        }
        let stride = step.unsigned_abs().min(hlo::Symbol::LIMIT as u64) as i64;
        // An end before the start may count from the other end of the axis.
        let ahead = distance
            .map(|distance| distance.saturating_mul(step.signum()))
            .filter(|&ahead| ahead > 0);
        let reach = ahead.map_or(size, |ahead| size.min(ahead.min(i32::MAX.into())));
        let (first, count) = positions_between(
            bounds,
            self.builder.integer(I64, (stride * step.signum()).into()),
            size,
        );
        Ok(Span::counted(
            first,
            self.size_within(count, reach.div_ceil(stride), &what)?,
            stride * step.signum(),
        ))
    }

    /// A span whose bounds are data but lie a constant distance apart, if it is taken to keep that length.
    fn whole_window(
        &self,
        bounds: [Option<Tensor<'b>>; 2],
        distance: i64,
        step: i64,
        size: Dim,
        what: &str,
    ) -> Option<Span<'b>> {
        let ([from, to], name) = ([bounds[0]?, bounds[1]?], self.size_name(what));
        if !self.frame.context.composites.treatment.assumes_whole_windows || self.is_bounded(&name)
        {
            return None;
        }
        let (span, fits) = Span::sliding([from, to], distance, step, size)?;
        if self.frame.runs(self.op) {
            let message = format!(
                "the range from {{}} to {{}} passes an end of an axis of size {{}}: to let the slice be \
                 shorter than {0}, give `--size {name}=0..{0}`",
                span.count()
            );
            let check = Check { assumes: true, ..Check::new(message) };
            self.add_many(check, &[fits, from, to, self.builder.size(I64, size)]).ok()?;
        }
        Some(span)
    }

    /// As [`Self::span`], for a step that is data too.
    pub fn strided_by_data(
        &self,
        x: Tensor<'b>,
        axis: usize,
        bounds: [Option<Tensor<'b>>; 2],
        step: Tensor<'b>,
    ) -> Result<Tensor<'b>> {
        self.check(step.ne(0), "the step of a slice is 0", &[]);
        let step = step.clamp(-i32::MAX, i32::MAX);
        let (first, count) = positions_between(bounds, step, x.size(axis));
        let count = self.size_within(
            count,
            x.size(axis),
            &format!("the length of the slice of axis {axis}"),
        )?;
        Ok(take(x, axis, first + self.builder.iota(hlo::Shape::new(I64, &[count]), 0) * step))
    }

    /// Pads an axis by i64 amounts that are data: before, after and between the elements.
    pub fn padded_by_data(
        &self,
        x: Tensor<'b>,
        value: Tensor<'b>,
        axis: usize,
        [low, high, interior]: [Tensor<'b>; 3],
    ) -> Result<Tensor<'b>> {
        let (own, most) = (x.size(axis), i32::MAX);
        self.check(interior.ge(0) & interior.lt(most), "the interior padding is {}", &[interior]);
        let stride = interior.clamp(0, most) + 1;
        let extent = stride * (own - 1).positive_part() + own.min(1);
        let size =
            self.open_size(low + extent + high, &format!("the padded size of axis {axis}"))?;
        let places = self.builder.iota(hlo::Shape::new(I64, &[size]), 0) - low;
        let is_own = places.ge(0) & places.lt(extent) & floor_remainder(places, stride).eq(0);
        let mut spare = x.sizes();
        spare[axis] = own.max(1);
        let taken = take(x.padded_to(&spare), axis, places / stride);

        Ok(is_own.broadcast(&taken.sizes(), &[axis]).select(taken, value))
    }
}

/// The first position of Python's `from:to:step`, and how many there are.
fn positions_between<'b>(
    [from, to]: [Option<Tensor<'b>>; 2],
    step: Tensor<'b>,
    size: Dim,
) -> (Tensor<'b>, Tensor<'b>) {
    let (ascends, size) = (step.gt(0), step.builder.size(I64, size));
    let [low, high] = [ascends.select(size.full_like(0), -1), ascends.select(size, size - 1)];
    let place = |at: Tensor<'b>| at.lt(0).select(at + size, at).clamp(low, high);
    let (from, to) = (
        from.map_or(ascends.select(low, high), place),
        to.map_or(ascends.select(high, low), place),
    );
    (from, ((to - from) * step.sign() + step.abs() - 1).max(0) / step.abs().max(1))
}
