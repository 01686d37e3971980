//! A part of a tensor as NumPy's subscripts name it, to read or to write.

use hlo::ElementType::{Bool, I64};
use hlo::ops::Padding;
use hlo::{Axes, Builder, Dim, Dims, Error, Result, Sizes, Tensor, Type};

/// Evenly spaced positions along one axis.
pub struct Span<'b> {
    /// The lowest position, an i64 scalar.
    pub start: Tensor<'b>,
    /// From there to the highest position. An open one may end less than a stride beyond.
    extent: Dim,
    /// If negative, the positions are taken from the highest down.
    step: i64,
    /// How many there are, unless it follows plainly from the extent.
    count: Option<Dim>,
}

impl<'b> Span<'b> {
    /// Neighbouring positions.
    pub fn new(start: Tensor<'b>, count: impl Into<Dim>) -> Self {
        Self { start, extent: count.into(), step: 1, count: None }
    }

    /// Python's `from:to:step` on an axis of `size` elements. The step is not zero.
    pub fn between(
        builder: &'b Builder,
        bounds: [Option<Dim>; 2],
        step: i64,
        size: Dim,
    ) -> Result<Self> {
        let (first, last) = if step > 0 { (Dim::ZERO, size) } else { (-Dim::ONE, size - 1) };
        let place = |at: Dim| match at.integer() {
            _ if at.is_at_least(size) => last,
            _ if at.is_below(-size) => first,
            Some(number) if number.unsigned_abs() > Type::MAX_ELEMENTS as u64 => {
                if number > 0 {
                    last
                } else {
                    first
                }
            }
            _ if at.is_at_least(0) => at.min(last),
            _ => (at + size * (-at).is_positive_flag()).max(first).min(last),
        };
        let [from, to] = bounds.map(|bound| bound.map(place));
        let (from, distance) = match step > 0 {
            true => (from.unwrap_or(first), to.unwrap_or(last) - from.unwrap_or(first)),
            false => (from.unwrap_or(last), from.unwrap_or(last) - to.unwrap_or(first)),
        };
        let distance = distance.positive_part();
        // A part such as `x[:1]` is meant to broadcast, which takes a size that is plainly 1.
        if distance.is_open() && distance.is_at_most(1) && !distance.depends_on_data() {
            distance.equals(1)?;
        }
        if distance.is_open() && (1..1 << 31).contains(&step) {
            return Ok(Self {
                start: builder.size(I64, from),
                extent: distance,
                step,
                count: None,
            });
        }
        let (count, step) = match distance.fixed() {
            Some(distance) => {
                let count = (distance as u64).div_ceil(step.unsigned_abs()) as i64;
                (Dim::from(count), if count > 1 { step } else { 1 })
            }
            None if !(-(1 << 31)..=0).contains(&step) => return Err(Error::needs_number(distance)),
            None => (distance.div_ceil(-step), step),
        };
        let extent = ((count - 1) * step.abs() + 1).positive_part();
        let start = match step > 0 {
            _ if count == 0 => Dim::ZERO,
            true => from,
            false => from + 1 - extent,
        };
        Ok(Self { start: builder.size(I64, start), extent, step, count: None })
    }

    /// So many positions from the i64 `first` on.
    pub fn counted(first: Tensor<'b>, count: Dim, step: i64) -> Self {
        let extent =
            if step.abs() == 1 { count } else { ((count - 1) * step.abs() + 1).positive_part() };
        Self {
            start: if step > 0 { first } else { first + 1 - extent },
            extent,
            step,
            count: Some(count),
        }
    }

    /// As [`Self::between`], for i64 bounds that are data and lie `distance` apart. Also returns
    /// whether the ends of the axis leave the span whole. Nothing, if they never can.
    pub fn sliding(
        bounds: [Tensor<'b>; 2],
        distance: i64,
        step: i64,
        size: Dim,
    ) -> Option<(Self, Tensor<'b>)> {
        let ahead = distance.checked_mul(step.signum())?.max(0);
        let count = (ahead as u64).div_ceil(step.unsigned_abs()) as i64;
        let stride = step.unsigned_abs().min(if count > 1 {
            u64::MAX
        } else {
            size.greatest().min(Type::MAX_ELEMENTS as i64) as u64 + 1
        }) as i64;
        let reach = (count - 1).checked_mul(stride).filter(|&reach| !size.is_at_most(reach))?;
        let (first, last) = if step > 0 { (Dim::ZERO, size) } else { (-Dim::ONE, size - 1) };
        let [from, to] = bounds.map(|at| at.lt(0).select(at + size, at).clamp(first, last));
        let (found, start) = if step > 0 { (to - from, from) } else { (from - to, from - reach) };
        let fits = found.max(0).gt(reach) & found.le(reach + stride);
        Some((
            Self {
                start,
                extent: (reach + 1).max(0).into(),
                step: if count > 1 { step } else { 1 },
                count: None,
            },
            fits,
        ))
    }

    pub fn count(&self) -> Dim {
        self.extent.div_ceil(self.stride())
    }

    fn stride(&self) -> usize {
        self.step.unsigned_abs() as usize
    }
}

#[derive(Default)]
pub struct Selection<'b> {
    /// One for each axis of the tensor.
    spans: Vec<Span<'b>>,
    /// The shape of the part.
    dims: Sizes,
}

impl<'b> Selection<'b> {
    pub fn keep(&mut self, span: Span<'b>) {
        self.dims.push(span.count.unwrap_or(span.count()));
        self.spans.push(span);
    }

    /// Takes one position of the next axis, and drops the axis.
    pub fn index(&mut self, start: Tensor<'b>) {
        self.spans.push(Span::new(start, 1));
    }

    pub fn insert_axis(&mut self) {
        self.dims.push(Dim::ONE);
    }

    fn each<T, C: FromIterator<T>>(&self, field: impl Fn(&Span<'b>) -> T) -> C {
        self.spans.iter().map(field).collect()
    }

    fn reversed_axes(&self) -> Axes {
        (0..self.spans.len()).filter(|&axis| self.spans[axis].step < 0).collect()
    }

    fn known_starts(&self) -> Option<Sizes> {
        self.each(|span| Some(span.start.builder.evaluate_sizes(span.start)?[0]))
    }

    /// The least box that holds the part.
    fn bounding_box(&self, x: Tensor<'b>) -> Tensor<'b> {
        let extents: Sizes = self.each(|span| span.extent);
        let Some(starts) = self.known_starts() else {
            return x.dynamic_slice(&self.each::<_, Vec<_>>(|span| span.start), &extents);
        };
        let limits: Sizes =
            starts.iter().zip(&extents).map(|(&start, extent)| start + extent).collect();
        x.slice(&starts, &limits, &Dims::from_elem(1, limits.len()))
    }

    pub fn read(&self, x: Tensor<'b>) -> Tensor<'b> {
        let (extents, strides): (Sizes, Dims) =
            (self.each(|span| span.extent), self.each(Span::stride));
        let part =
            self.bounding_box(x).slice(&Dims::from_elem(0, extents.len()), &extents, &strides);
        let counts: Sizes = self.each(|span| span.count.unwrap_or(span.count()));
        part.cropped(&counts).reverse(&self.reversed_axes()).reshape(&self.dims)
    }

    /// The value broadcasts to the shape of the part.
    pub fn write(&self, x: Tensor<'b>, value: Tensor<'b>) -> Tensor<'b> {
        let counts: Sizes = self.each(Span::count);
        let value = value
            .broadcast_to(&self.dims)
            .reshape(&self.each::<_, Sizes>(|span| span.count.unwrap_or(span.count())));
        let mut update = value.cropped(&counts).reverse(&self.reversed_axes());
        let mut gaps: Vec<_> = self.each(|span| {
            let gap = Padding { interior: span.stride() - 1, ..Padding::default() };
            Padding { high: span.extent - gap.padded_size(span.count()), ..gap }
        });
        // Among zeros, the update only needs padding, which fuses.
        if let Some(starts) =
            self.known_starts().filter(|_| x.splat().is_some_and(|fill| fill.bits(0) == 0))
        {
            for (axis, padding) in gaps.iter_mut().enumerate() {
                padding.low = starts[axis];
                padding.high += x.size(axis) - starts[axis] - self.spans[axis].extent;
            }
            return update.pad(0, &gaps);
        }
        if !gaps.iter().all(|gap| gap.is_none()) {
            let is_written = x.builder.integer(Bool, 1).broadcast_to(&counts).pad(false, &gaps);
            update = is_written.select(update.pad(0, &gaps), self.bounding_box(x));
        }
        x.dynamic_update_slice(update, &self.each::<_, Vec<_>>(|span| span.start))
    }
}
