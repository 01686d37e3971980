//! Winograd's convolution: each tile of the image and the kernel are evaluated as polynomials at a
//! few points, multiplied there, and interpolated back. A 3x3 kernel then takes 2.25 or 4 times
//! fewer multiplications.
//!
//! For 8-bit integers it is exact. For floats it changes the rounding, and only the smaller tiles can
//! be made to keep what else a direct sum guarantees: see [`guard`].

mod bands;
mod guard;
mod transforms;

use hlo::ElementType::{F32, I16, I32};
use hlo::ops::{Convolution, Dot, Pad, Padding, WindowAxis, pick};
use hlo::{Axes, Dim, ElementType, Literal, Result, Shape, Tensor, Type};
use machine::tuning::winograd::*;
use machine::{Capabilities, Machine};

use self::transforms::{Rows, Transforms};
use super::narrow::Widened;
use super::product::Product;
use super::window::{padded, placements};
use super::{Restructuring, bytes, convolution};
use crate::ops::Mix;

/// A convolution with two spatial axes, of which the first may be made up.
struct Planar {
    batch: Dim,
    image: [Dim; 2],
    taps: [usize; 2],
    features: [usize; 2],
}

impl Planar {
    fn tile(&self, size: usize) -> [usize; 2] {
        self.taps.map(|taps| if taps == 1 { 1 } else { size })
    }

    fn transforms(&self, size: usize, is_float: bool) -> [Transforms; 2] {
        [0, 1].map(|i| Transforms::new(self.tile(size)[i], self.taps[i], is_float))
    }

    fn counts(&self, size: usize) -> [Dim; 2] {
        [0, 1].map(|i| self.image[i].div_ceil(self.tile(size)[i] + 1 - self.taps[i]))
    }

    fn weights(&self, [a, b]: [usize; 2]) -> usize {
        a * b * self.features[0] * self.features[1]
    }

    /// Into how many groups the product cuts the tiles. Threads then divide it by tiles, as they do
    /// the transforms, and not by points. That repays reading small weights for each group.
    fn groups(&self, tiles: Dim, weight_bytes: usize, machine: Machine) -> usize {
        let least = LEAST_GROUP.max(self.features[0].max(self.features[1]));
        let most = if weight_bytes <= machine.caches.weight_bytes() {
            MOST_GROUPS.min(tiles.hint() / least)
        } else {
            1
        };
        (1..=most).rfind(|&groups| tiles.is_multiple_of(groups)).unwrap_or(1)
    }

    fn pixels(&self) -> usize {
        (self.batch * self.image[0] * self.image[1]).hint()
    }

    fn tiles(&self, size: usize) -> Dim {
        self.batch * self.counts(size)[0] * self.counts(size)[1]
    }

    /// Of the passes that [`guard`] adds over the result, and over weights that are not fixed.
    fn guard_cost(&self, is_fixed: bool) -> usize {
        let results = self.pixels() * self.features[1];
        (results + if is_fixed { 0 } else { 4 * self.weights(self.taps) }) * TRANSFORM_COST
    }

    fn direct_cost(&self) -> usize {
        self.pixels().saturating_mul(self.weights(self.taps))
    }

    /// `bytes` is the size of a transformed element.
    fn cost(&self, size: usize, is_fixed: bool, bytes: usize) -> usize {
        let tile = self.tile(size);
        let transforms = tile[0] * tile[1] * (self.features[0] + self.features[1]) * TRANSFORM_COST;
        let work = self.tiles(size).hint().saturating_mul(self.weights(tile) + transforms);
        if !is_fixed {
            return work.saturating_add(self.weights(tile) * 4 * TRANSFORM_COST);
        }
        // Fixed weights are fetched while the work goes on, for the most part.
        let fetching = self.weights(tile) * FETCH_COST * bytes;
        work.max(fetching).saturating_add(work.min(fetching) / 4)
    }
}

/// The greatest magnitude of an integer tensor, seen through a widening.
fn reach(tensor: Tensor) -> f64 {
    let (least, greatest) = hlo::passes::integer_bounds(tensor);
    (-least).max(greatest) as f64
}

/// Whether integers keep within 16 bits when transformed, and the result within 32.
fn is_exact(shape: &Planar, transforms: &[Transforms; 2], reaches: [f64; 2]) -> bool {
    let gain = |rows: fn(&Transforms) -> &Rows| {
        let greatest = |rows: &Rows| {
            rows.iter().map(|row| row.iter().map(|x| x.abs()).sum()).fold(0.0, f64::max)
        };
        transforms.iter().map(rows).map(greatest).product::<f64>()
    };
    let terms = shape.taps[0] * shape.taps[1] * shape.features[0];
    let lost_bits = (transforms[0].excess * transforms[1].excess).trailing_zeros();
    gain(|t| &t.image) * reaches[0] <= i16::MAX.into()
        && gain(|t| &t.kernel) * reaches[1] <= i16::MAX.into()
        && terms as f64 * reaches[0] * reaches[1] < f64::from(1u32 << (31 - lost_bits))
}

/// A convolution in tiles of `size` elements along each axis that has several taps.
struct Tiling {
    shape: Planar,
    size: usize,
    is_float: bool,
    is_guarded: bool,
}

/// The result with its batch first and features last, if this way is valid and quicker.
pub fn convolve<'b>(
    op: &Convolution,
    [input, kernel]: [Tensor<'b>; 2],
    result: &Shape,
    is_fixed: bool,
    machine: Machine,
    restructuring: Restructuring,
) -> Result<Option<Tensor<'b>>> {
    let tiling = Tiling::choose(op, [input, kernel], result, is_fixed, machine, restructuring);
    let Some(tiling) = tiling else { return Ok(None) };
    let (shape, spatial) = (&tiling.shape, op.window.len());
    let (tile, counts) = (shape.tile(tiling.size), shape.counts(tiling.size));
    let mut sliding = vec![WindowAxis::new(1, 1); spatial + 2];
    for (axis, window) in op.window.iter().enumerate() {
        let i = axis + 2 - spatial;
        let covered = counts[i] * (tile[i] + 1 - shape.taps[i]);
        let high = window.padding.high + covered - shape.image[i];
        sliding[axis + 1].padding = Padding { high, ..window.padding };
    }
    let (input, filler) = unpadded(input.transpose(&op.input), op, &mut sliding);
    let image = padded(input, filler, &sliding);
    let image = if spatial == 1 { image.insert_axis(1) } else { image };
    let kernel = kernel.transpose(&op.kernel).reshape(&[shape.taps, shape.features].concat());
    tiling.in_bands(image, kernel, is_fixed, machine).map(Some)
}

impl Tiling {
    fn choose(
        op: &Convolution,
        [input, kernel]: [Tensor; 2],
        result: &Shape,
        is_fixed: bool,
        machine: Machine,
        restructuring: Restructuring,
    ) -> Option<Self> {
        let is_float = input.element() == F32 && op.element == F32;
        let suits = match is_float {
            true => restructuring != Restructuring::Never && Widened::find(kernel).is_none(),
            // The transforms widen bytes, which halves VNNI's rate.
            false
                if machine.has(Capabilities::DOT_BYTES)
                    && bytes::offsets([input, kernel], machine).is_some() =>
            {
                false
            }
            false => input.element().is_integer() && op.element == I32,
        };
        let is_dense = |axis: &WindowAxis| {
            matches!(axis.size.fixed(), Some(1 | 3 | 5))
                && axis.stride == 1
                && axis.dilation == 1
                && axis.padding.interior == 0
        };
        let spatial = op.window.len();
        if !suits
            || op.feature_groups * op.batch_groups > 1
            || !(1..=2).contains(&spatial)
            || !op.window.iter().all(is_dense)
        {
            return None;
        }
        let planar =
            |dims: &[Dim]| [if spatial == 2 { dims[0] } else { Dim::ONE }, dims[spatial - 1]];
        kernel.ty().fixed()?;
        let (output, kernel_dims) =
            (pick(&result.dims, &op.output), pick(&kernel.sizes(), &op.kernel));
        let shape = Planar {
            batch: output[0],
            image: planar(&output[1..]),
            taps: planar(&kernel_dims).map(Dim::number),
            features: [kernel_dims[spatial], kernel_dims[spatial + 1]].map(Dim::number),
        };
        let fewest_features = shape.features[0].min(shape.features[1]);
        if fewest_features < LEAST_FEATURES || shape.direct_cost() < LEAST_MULTIPLICATIONS {
            return None;
        }

        let is_guarded = is_float && restructuring == Restructuring::Faithful;
        let bytes = if is_float { F32 } else { I16 }.bytes();
        let guarding = if is_guarded { shape.guard_cost(is_fixed) } else { 0 };
        let cost = |&size: &usize| shape.cost(size, is_fixed, bytes).saturating_add(guarding);
        let is_allowed = |&size: &usize| {
            let is_small = shape.weights(shape.tile(size)) * bytes <= MOST_GROWN_BYTES;
            let is_busy = || shape.tiles(size).hint() * FEATURES_FOR_A_TILE >= fewest_features;
            let reaches = || [input, kernel].map(reach);
            // Each remainder of an open axis is a copy of the transform, and a tile of two has one.
            let is_short =
                |i: usize| !shape.image[i].is_open() || shape.tile(size)[i] <= shape.taps[i] + 1;
            size > shape.taps[0].max(shape.taps[1])
                && is_short(0)
                && is_short(1)
                && if is_guarded {
                    size == 4 && (is_small || is_busy())
                } else {
                    size == 4 || is_small
                }
                && (is_float || is_exact(&shape, &shape.transforms(size, false), reaches()))
        };
        let pays = |size: &usize| cost(size) < shape.direct_cost() / 5 * 4;
        let size = [4, 6].into_iter().filter(is_allowed).filter(pays).min_by_key(cost)?;
        Some(Self { shape, size, is_float, is_guarded })
    }

    fn result(&self) -> Shape {
        let Planar { batch, image, features, .. } = self.shape;
        Shape::new(
            if self.is_float { F32 } else { I32 },
            &[batch, image[0], image[1], features[1].into()],
        )
    }

    fn at_once<'b>(
        &self,
        image: Tensor<'b>,
        kernel: Tensor<'b>,
        is_fixed: bool,
        machine: Machine,
    ) -> Result<Tensor<'b>> {
        if !self.is_guarded {
            return Ok(self.tiled(image, kernel, is_fixed, machine));
        }
        let ways: [guard::Way; 2] =
            [&|image, kernel| self.tiled(image, kernel, is_fixed, machine), &|image, kernel| {
                self.direct(image, kernel, is_fixed, machine)
            }];
        guard::guarded([image, kernel], is_fixed, &self.result(), ways)
    }

    /// `image` is padded to whole tiles. The kernel's axes are the taps and then the features.
    fn tiled<'b>(
        &self,
        image: Tensor<'b>,
        kernel: Tensor<'b>,
        is_fixed: bool,
        machine: Machine,
    ) -> Tensor<'b> {
        let Self { ref shape, size, is_float, .. } = *self;
        let (summed, stored) = if is_float { (F32, F32) } else { (I32, I16) };
        let (transforms, tile, counts) =
            (shape.transforms(size, is_float), shape.tile(size), shape.counts(size));
        let mix = |x: Tensor<'b>, rows: fn(&Transforms) -> &Rows, image| {
            let matrices = transforms.each_ref().map(|each| matrix(rows(each), summed));
            x.builder.add(Mix { matrices, image }, &[x])
        };
        let [down, across] = [0, 1].map(|i| WindowAxis::new(tile[i], tile[i] + 1 - shape.taps[i]));
        let ([from, to], [height, width]) = (shape.features.map(Dim::from), tile.map(Dim::from));
        let patches =
            placements(image, &[WindowAxis::new(1, 1), down, across, WindowAxis::new(1, 1)])
                .reshape(&[shape.batch, counts[0], counts[1], from, height, width])
                .transpose(&[4, 5, 0, 1, 2, 3]);
        let (points, tiles) = (height * width, shape.tiles(size));
        let groups = shape.groups(tiles, shape.weights(tile) * stored.bytes(), machine);
        let lhs = mix(patches, |t| &t.image, None).convert(stored);
        let lhs = lhs.reshape(&[points, groups.into(), tiles / groups, from]);
        let taps = kernel.reshape(&[shape.taps, [1, 1], shape.features].concat());
        let rhs = mix(taps, |t| &t.kernel, None).convert(stored).reshape(&[points, from, to]);

        let one = |axis: usize| [axis][..].into();
        let dot = Dot {
            lhs_batch: one(0),
            rhs_batch: one(0),
            lhs_contracting: one(3),
            rhs_contracting: one(1),
            element: summed,
        };
        let groups_first = [1, 0, 2, 3];
        let products = Product::from_dot(&dot, lhs, rhs).permuted(&groups_first);
        let products = products.build([false, is_fixed], machine).transpose(&groups_first);
        let products = products.reshape(&[height, width, shape.batch, counts[0], counts[1], to]);
        let image = mix(products, |t| &t.result, Some(shape.image));
        divide_exactly(image, transforms[0].excess * transforms[1].excess)
    }

    /// The same convolution as plain sums.
    fn direct<'b>(
        &self,
        image: Tensor<'b>,
        kernel: Tensor<'b>,
        is_fixed: bool,
        machine: Machine,
    ) -> Tensor<'b> {
        let (shape, result, in_order) = (&self.shape, self.result(), Axes::from_iter(0..4));
        let op = Convolution {
            window: shape.taps.map(|taps| WindowAxis::new(taps, 1)).into(),
            input: in_order.clone(),
            kernel: in_order.clone(),
            output: in_order,
            feature_groups: 1,
            batch_groups: 1,
            element: result.element,
        };
        let read = |image: Tensor<'b>, i: usize| {
            image.slice_axis(i + 1, Dim::ZERO..shape.image[i] + shape.taps[i] - 1)
        };
        let product = convolution::product(&op, (0..2).fold(image, read), kernel, &result);
        product.build([false, is_fixed], machine).reshape(&result.dims)
    }
}

/// The input and its padding value. Padding that the model made explicit, as it does for a zero
/// point, joins that of the windows, so that the producer can write straight into place.
fn unpadded<'b>(
    input: Tensor<'b>,
    op: &Convolution,
    sliding: &mut [WindowAxis],
) -> (Tensor<'b>, Tensor<'b>) {
    let is_frame = |pad: &Pad| pad.padding.iter().all(|axis| axis.interior == 0);
    match input.as_op::<Pad, 2>() {
        Some((pad, [inside, value]))
            if is_frame(&pad) && op.window.iter().all(|axis| axis.padding.is_none()) =>
        {
            for (axis, more) in sliding.iter_mut().zip(&pad.padding) {
                axis.padding = Padding::edges(more.low, more.high + axis.padding.high);
            }
            (inside, value)
        }
        _ => (input, input.builder.zeros(Shape::scalar(input.element()))),
    }
}

fn matrix(rows: &[Vec<f64>], element: ElementType) -> Literal {
    Literal::from_f64s(Type::new(element, &[rows.len(), rows[0].len()]), rows.concat())
}

/// Divides a multiple of `divisor` that may have wrapped around: an odd factor has an inverse.
fn divide_exactly(x: Tensor, divisor: u32) -> Tensor {
    let twos = divisor.trailing_zeros();
    let inverse = (divisor >> twos).wrapping_pow((1 << 30) - 1) as i32;
    let x = if inverse == 1 { x } else { x * inverse };
    if twos == 0 { x } else { x >> twos }
}
