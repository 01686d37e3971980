//! Winograd's convolution: each tile of the image and the kernel are evaluated as polynomials at a
//! few points, multiplied there, and interpolated back. A 3x3 kernel then takes 2.25 or 4 times
//! fewer multiplications.
//!
//! For floats this changes the rounding, and spreads a NaN or an infinity over its tile. For 8-bit
//! integers it is exact.

use super::narrow::Widened;
use super::product::Product;
use super::window::windows;
use super::{Vectors, bytes};
use crate::ElementType::{F32, I16, I32};
use crate::ops::{Convolution, Dot, Mix, Pad, Padding, WindowAxis, pick};
use crate::{ElementType, Literal, Tensor, Type};

/// With fewer features on either side, the transforms cost more than they save.
const LEAST_FEATURES: usize = 16;
const LEAST_MULTIPLICATIONS: usize = 1 << 22;
/// The time to transform an element, and to fetch a byte of weights, in multiplications.
const TRANSFORM_COST: usize = 20;
const FETCH_COST: usize = 3;
/// Transformed weights are larger. Past this size they may grow only by the smaller tiles' 16/9.
const MOST_GROWN_BYTES: usize = 4 << 20;
/// Transformed weights up to this size stay in or near the second-level cache.
const RESIDENT_BYTES: usize = 600 << 10;
const LEAST_GROUP: usize = 48;
const MOST_GROUPS: usize = 16;

/// The finite points for tiles of 1, 4 and 6 elements. The last point is infinity.
fn points(size: usize, is_float: bool) -> &'static [f64] {
    match size {
        1 => &[],
        4 => &[0.0, 1.0, -1.0],
        // These have less than half the error of the whole numbers, and their products are exact.
        _ if is_float => &[0.0, 0.625, -0.625, 1.5, -1.5],
        _ => &[0.0, 1.0, -1.0, 2.0, -2.0],
    }
}

/// The three matrices of one axis, by rows.
struct Transforms {
    image: Vec<Vec<f64>>,
    kernel: Vec<Vec<f64>>,
    result: Vec<Vec<f64>>,
    /// The result comes out this many times too large, which keeps the matrices whole.
    excess: u32,
}

impl Transforms {
    fn new(size: usize, taps: usize, is_float: bool) -> Self {
        let points = points(size, is_float);
        let others = |i: usize| points.iter().enumerate().filter(move |p| p.0 != i).map(|p| *p.1);
        let with_roots = |i: usize| {
            let mut coefficients = vec![0.0; size];
            coefficients[0] = 1.0;
            for root in others(i) {
                for k in (0..size).rev() {
                    let lower = k.checked_sub(1).map_or(0.0, |k| coefficients[k]);
                    coefficients[k] = lower - root * coefficients[k];
                }
            }
            coefficients
        };
        let divisor = |i: usize| points.get(i).map_or(1.0, |p| others(i).map(|q| p - q).product());
        let power = |i: usize, k: usize, count: usize| {
            points.get(i).map_or(f64::from(k + 1 == count), |p| p.powi(k as i32))
        };
        let is_multiple = |n: &u32| (0..size).all(|i| f64::from(*n) % divisor(i) == 0.0);
        let excess = if is_float { 1 } else { (1..).find(is_multiple).unwrap_or(1) };
        let factors = |i: usize| match is_float {
            true => (divisor(i).recip(), 1.0),
            false => (1.0, f64::from(excess) / divisor(i)),
        };
        let outputs = size + 1 - taps;
        Self {
            image: (0..size).map(with_roots).collect(),
            kernel: (0..size)
                .map(|i| (0..taps).map(|k| power(i, k, taps) * factors(i).0).collect())
                .collect(),
            result: (0..outputs)
                .map(|k| (0..size).map(|i| power(i, k, outputs) * factors(i).1).collect())
                .collect(),
            excess,
        }
    }
}

/// A convolution with two spatial axes, of which the first may be made up.
struct Shape {
    batch: usize,
    image: [usize; 2],
    taps: [usize; 2],
    features: [usize; 2],
}

impl Shape {
    fn tile(&self, size: usize) -> [usize; 2] {
        self.taps.map(|taps| if taps == 1 { 1 } else { size })
    }

    fn counts(&self, size: usize) -> [usize; 2] {
        [0, 1].map(|i| self.image[i].div_ceil(self.tile(size)[i] + 1 - self.taps[i]))
    }

    fn weights(&self, [a, b]: [usize; 2]) -> usize {
        a * b * self.features[0] * self.features[1]
    }

    /// Into how many groups the product cuts the tiles. Threads then divide it by tiles, as they do
    /// the transforms, and not by points. That repays reading small weights for each group.
    fn groups(&self, tiles: usize, weight_bytes: usize) -> usize {
        let least = LEAST_GROUP.max(self.features[0].max(self.features[1]));
        let most = if weight_bytes <= RESIDENT_BYTES { MOST_GROUPS.min(tiles / least) } else { 1 };
        (1..=most).rfind(|&groups| tiles.is_multiple_of(groups)).unwrap_or(1)
    }

    fn direct_cost(&self) -> usize {
        (self.batch * self.image[0] * self.image[1]).saturating_mul(self.weights(self.taps))
    }

    /// `bytes` is the size of a transformed element.
    fn cost(&self, size: usize, is_fixed: bool, bytes: usize) -> usize {
        let (tile, [rows, columns]) = (self.tile(size), self.counts(size));
        let transforms = tile[0] * tile[1] * (self.features[0] + self.features[1]) * TRANSFORM_COST;
        let work = (self.batch * rows * columns).saturating_mul(self.weights(tile) + transforms);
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
    let (least, greatest) = crate::passes::integer_bounds(tensor);
    (-least).max(greatest) as f64
}

/// Whether integers keep within 16 bits when transformed, and the result within 32.
fn is_exact(shape: &Shape, transforms: &[Transforms; 2], reaches: [f64; 2]) -> bool {
    let gain = |rows: fn(&Transforms) -> &Vec<Vec<f64>>| {
        let greatest = |rows: &Vec<Vec<f64>>| {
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

/// The result with its batch first and features last, if this way is valid and quicker.
pub fn convolve<'b>(
    op: &Convolution,
    [input, kernel]: [Tensor<'b>; 2],
    result: &Type,
    is_fixed: bool,
    vectors: Vectors,
    exact: bool,
) -> Option<Tensor<'b>> {
    let is_float = input.element() == F32 && op.element == F32;
    let suits = match is_float {
        true => !exact && Widened::find(kernel).is_none(),
        // The transforms widen bytes, which halves VNNI's rate.
        false
            if vectors.multiplier >= super::Multiplier::Bytes
                && bytes::offsets([input, kernel]).is_some() =>
        {
            false
        }
        false => input.element().is_integer() && op.element == I32,
    };
    let is_dense = |axis: &WindowAxis| {
        matches!(axis.size, 1 | 3 | 5)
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
    let planar = |dims: &[usize]| [if spatial == 2 { dims[0] } else { 1 }, dims[spatial - 1]];
    let (output, kernel_dims) = (pick(&result.dims, &op.output), pick(&kernel.dims(), &op.kernel));
    let shape = Shape {
        batch: output[0],
        image: planar(&output[1..]),
        taps: planar(&kernel_dims),
        features: [kernel_dims[spatial], kernel_dims[spatial + 1]],
    };
    if shape.features[0].min(shape.features[1]) < LEAST_FEATURES
        || shape.direct_cost() < LEAST_MULTIPLICATIONS
    {
        return None;
    }

    let (summed, stored) = if is_float { (F32, F32) } else { (I32, I16) };
    let transforms =
        |size| [0, 1].map(|i| Transforms::new(shape.tile(size)[i], shape.taps[i], is_float));
    let cost = |&size: &usize| shape.cost(size, is_fixed, stored.bytes());
    let size = [4, 6]
        .into_iter()
        .filter(|&size| {
            size > shape.taps[0].max(shape.taps[1]) && cost(&size) < shape.direct_cost() / 5 * 4
        })
        .filter(|&size| {
            size == 4 || shape.weights(shape.tile(size)) * stored.bytes() <= MOST_GROWN_BYTES
        })
        .filter(|&size| is_float || is_exact(&shape, &transforms(size), [input, kernel].map(reach)))
        .min_by_key(cost)?;
    let (transforms, tile, counts) = (transforms(size), shape.tile(size), shape.counts(size));
    let mix = |x: Tensor<'b>, rows: fn(&Transforms) -> &Vec<Vec<f64>>, image| {
        let matrices = transforms.each_ref().map(|each| matrix(rows(each), summed));
        x.builder.add(Mix { matrices, image }, &[x])
    };

    let mut sliding = vec![WindowAxis::new(1, 1); spatial + 2];
    for (axis, window) in op.window.iter().enumerate() {
        let i = axis + 2 - spatial;
        let step = tile[i] + 1 - shape.taps[i];
        let high = window.padding.high + (counts[i] * step - shape.image[i]) as i64;
        let padding = Padding { high, ..window.padding };
        sliding[axis + 1] = WindowAxis { padding, ..WindowAxis::new(tile[i], step) };
    }
    let (input, filler) = unpadded(input.transpose(&op.input), op, &mut sliding);
    let patches = windows(input, filler, &sliding)
        .reshape(&[shape.batch, counts[0], counts[1], shape.features[0], tile[0], tile[1]])
        .transpose(&[4, 5, 0, 1, 2, 3]);
    let (points, tiles) = (tile[0] * tile[1], shape.batch * counts[0] * counts[1]);
    let [from, to] = shape.features;
    let groups = shape.groups(tiles, shape.weights(tile) * stored.bytes());
    let lhs = mix(patches, |t| &t.image, None).convert(stored);
    let lhs = lhs.reshape(&[points, groups, tiles / groups, from]);
    let taps =
        kernel.transpose(&op.kernel).reshape(&[shape.taps[0], shape.taps[1], 1, 1, from, to]);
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
    let products = products.build([false, is_fixed], vectors).transpose(&groups_first);
    let products = products.reshape(&[tile[0], tile[1], shape.batch, counts[0], counts[1], to]);
    let image = mix(products, |t| &t.result, Some(shape.image));
    Some(divide_exactly(image, transforms[0].excess * transforms[1].excess))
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
        _ => (input, input.builder.zeros(&Type::scalar(input.element()))),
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
