//! A part of a tensor as NumPy's subscripts name it, to read or to write.

use hlo::ElementType::{Bool, I64};
use hlo::ops::Padding;
use hlo::{Axes, Builder, Dims, Tensor};

/// Evenly spaced positions along one axis.
pub struct Span<'b> {
    /// The lowest position, an i64 scalar.
    pub start: Tensor<'b>,
    pub count: usize,
    /// If negative, the positions are taken from the highest down.
    pub step: i64,
}

impl<'b> Span<'b> {
    /// Python's `from:to:step` on an axis of `size` elements. The step is not zero.
    pub fn between(builder: &'b Builder, bounds: [Option<i64>; 2], step: i64, size: i64) -> Self {
        let (first, last) = if step > 0 { (0, size) } else { (-1, size - 1) };
        let [from, to] = bounds
            .map(|bound| bound.map(|at| if at < 0 { at + size } else { at }.clamp(first, last)));
        let (from, distance) = match step > 0 {
            true => (from.unwrap_or(first), to.unwrap_or(last) - from.unwrap_or(first)),
            false => (from.unwrap_or(last), from.unwrap_or(last) - to.unwrap_or(first)),
        };
        let count = (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as i64;
        let step = if count > 1 { step } else { 1 };
        let start = if count == 0 { 0 } else { from.min(from + (count - 1) * step) };
        Self { start: builder.integer(I64, start.into()), count: count as usize, step }
    }

    /// As [`Self::between`], for i64 bounds that are data and lie `distance` apart. Also returns
    /// whether the ends of the axis leave the span whole. Nothing, if they never can.
    pub fn sliding(
        bounds: [Tensor<'b>; 2],
        distance: i64,
        step: i64,
        size: i64,
    ) -> Option<(Self, Tensor<'b>)> {
        let ahead = distance.checked_mul(step.signum())?.max(0);
        let count = (ahead as u64).div_ceil(step.unsigned_abs()) as i64;
        let stride =
            step.unsigned_abs().min(if count > 1 { u64::MAX } else { size as u64 + 1 }) as i64;
        let reach = (count - 1).checked_mul(stride).filter(|&reach| reach < size)?;
        let (first, last) = if step > 0 { (0, size) } else { (-1, size - 1) };
        let [from, to] = bounds.map(|at| at.lt(0).select(at + size, at).clamp(first, last));
        let (found, start) = if step > 0 { (to - from, from) } else { (from - to, from - reach) };
        let fits = found.max(0).gt(reach) & found.le(reach + stride);
        Some((Self { start, count: count as usize, step: if count > 1 { step } else { 1 } }, fits))
    }

    fn stride(&self) -> usize {
        self.step.unsigned_abs() as usize
    }

    fn extent(&self) -> usize {
        self.count.checked_sub(1).map_or(0, |gaps| gaps * self.stride() + 1)
    }
}

#[derive(Default)]
pub struct Selection<'b> {
    /// One for each axis of the tensor.
    spans: Vec<Span<'b>>,
    /// The shape of the part.
    dims: Dims,
}

impl<'b> Selection<'b> {
    pub fn keep(&mut self, span: Span<'b>) {
        self.dims.push(span.count);
        self.spans.push(span);
    }

    /// Takes one position of the next axis, and drops the axis.
    pub fn index(&mut self, start: Tensor<'b>) {
        self.spans.push(Span { start, count: 1, step: 1 });
    }

    pub fn insert_axis(&mut self) {
        self.dims.push(1);
    }

    fn each<T, C: FromIterator<T>>(&self, field: impl Fn(&Span<'b>) -> T) -> C {
        self.spans.iter().map(field).collect()
    }

    fn reversed_axes(&self) -> Axes {
        (0..self.spans.len()).filter(|&axis| self.spans[axis].step < 0).collect()
    }

    fn known_starts(&self) -> Option<Dims> {
        self.each(|span| Some(span.start.builder.evaluate(span.start)?.i128(0) as usize))
    }

    /// The least box that holds the part.
    fn bounding_box(&self, x: Tensor<'b>) -> Tensor<'b> {
        let extents: Dims = self.each(Span::extent);
        let Some(starts) = self.known_starts() else {
            return x.dynamic_slice(&self.each::<_, Vec<_>>(|span| span.start), &extents);
        };
        let limits: Dims =
            starts.iter().zip(&extents).map(|(start, extent)| start + extent).collect();
        x.slice(&starts, &limits, &Dims::from_elem(1, limits.len()))
    }

    pub fn read(&self, x: Tensor<'b>) -> Tensor<'b> {
        let (extents, strides): (Dims, Dims) = (self.each(Span::extent), self.each(Span::stride));
        let part =
            self.bounding_box(x).slice(&Dims::from_elem(0, extents.len()), &extents, &strides);
        part.reverse(&self.reversed_axes()).reshape(&self.dims)
    }

    /// The value broadcasts to the shape of the part.
    pub fn write(&self, x: Tensor<'b>, value: Tensor<'b>) -> Tensor<'b> {
        let counts: Dims = self.each(|span| span.count);
        let mut update =
            value.broadcast_to(&self.dims).reshape(&counts).reverse(&self.reversed_axes());
        let mut gaps: Vec<_> =
            self.each(|span| Padding { interior: span.stride() - 1, ..Padding::default() });
        // Among zeros, the update only needs padding, which fuses.
        if let Some(starts) =
            self.known_starts().filter(|_| x.splat().is_some_and(|fill| fill.bits(0) == 0))
        {
            for (axis, padding) in gaps.iter_mut().enumerate() {
                padding.low = starts[axis].into();
                padding.high = x.size(axis) - starts[axis] - self.spans[axis].extent();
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
