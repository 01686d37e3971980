//! Images, with the axes batch, height, width and channels: their sizes, crops and colours.

use hlo::ElementType::{F32, I32};
use hlo::ops::Binary;
use hlo::{Builder, Dim, Error, Result, Shape, Tensor};

use super::indexing::{index_type, never_empty, scatter_rows, take};
use super::sizes::at_most;

/// Which points of the pixels stay in place when an image is resized.
#[derive(Clone, Copy)]
pub enum Sampling {
    /// The first pixel's center only.
    Origins,
    /// The centers of the first and the last pixel.
    Corners,
    /// The outer edges, so that centers lie half a pixel in.
    Centers,
}

impl Sampling {
    pub fn new(align_corners: bool, half_pixel_centers: bool) -> Result<Self> {
        match (align_corners, half_pixel_centers) {
            (false, false) => Ok(Self::Origins),
            (true, false) => Ok(Self::Corners),
            (false, true) => Ok(Self::Centers),
            (true, true) => Err(Error::new("`align_corners` excludes `half_pixel_centers`")),
        }
    }
}

/// A change of height and width. Positions are rounded as TensorFlow rounds them, in f32.
pub struct Resize {
    pub from: [Dim; 2],
    pub to: [Dim; 2],
    pub sampling: Sampling,
}

impl Resize {
    pub fn new(
        builder: &Builder,
        from: [Dim; 2],
        to: [Dim; 2],
        sampling: Sampling,
    ) -> Result<Self> {
        let message = || {
            format!("expected positive heights and widths under 2^31, found {from:?} and {to:?}")
        };
        for size in from.into_iter().chain(to) {
            at_most(builder, 1, size, message)?;
            at_most(builder, size, i32::MAX, message)?;
        }
        Ok(Self { from, to, sampling })
    }

    /// For each new pixel along axis 1 or 2, its place among the old ones.
    fn places<'b>(&self, like: Tensor<'b>, axis: usize) -> Tensor<'b> {
        let (old, new) = (self.from[axis - 1], self.to[axis - 1]);
        let steps = like.builder.iota(Shape::new(F32, &[new]), 0);
        let ratio = |a: Dim, b: Dim| {
            let common = if a.is_open() { a.gcd(b) } else { Dim::ONE };
            match (a / common).fixed().zip((b / common).fixed()) {
                Some((a, b)) => like.builder.scalar(F32, f64::from(a as f32 / b.max(1) as f32)),
                None => like.builder.size(F32, a) / b.max(1),
            }
        };
        match self.sampling {
            Sampling::Origins => steps * ratio(old, new),
            Sampling::Corners => steps * ratio(old - 1, new - 1),
            Sampling::Centers => (steps + 0.5) * ratio(old, new),
        }
    }

    /// Beyond the edges, the outermost pixels repeat.
    fn pixel<'b>(&self, place: Tensor<'b>, axis: usize) -> Tensor<'b> {
        place.convert(I32).clamp(0, self.from[axis - 1] - 1)
    }

    fn nearest_pixel<'b>(&self, like: Tensor<'b>, axis: usize) -> Tensor<'b> {
        let places = self.places(like, axis);
        let is_rounded = matches!(self.sampling, Sampling::Corners);
        self.pixel(if is_rounded { places.round_away_from_zero() } else { places }, axis)
    }

    /// The pixels on either side, and the weight of the second.
    fn neighbours<'b>(&self, like: Tensor<'b>, axis: usize) -> [Tensor<'b>; 3] {
        let places = self.places(like, axis);
        let places = if matches!(self.sampling, Sampling::Centers) { places - 0.5 } else { places };
        [self.pixel(places.floor(), axis), self.pixel(places.ceil(), axis), places - places.floor()]
    }

    pub fn nearest<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        [2, 1].into_iter().fold(x, |x, axis| take(x, axis, self.nearest_pixel(x, axis)))
    }

    /// Of f32 images.
    pub fn linear<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        // A weight of zero would make NaN of an infinite pixel.
        if self.from == self.to {
            return x;
        }
        let changes = [0, 1].map(|axis| self.to[axis] - self.from[axis]);
        let may_stay = changes.iter().all(|change| !change.is_above(0) && !change.is_below(0));
        [2, 1].into_iter().fold(x, |x, axis| {
            let [before, after, weight] = self.neighbours(x, axis);
            let [before, after] = [before, after].map(|pixels| take(x, axis, pixels));
            let blend = before + (after - before) * weight.broadcast(&before.sizes(), &[axis]);
            let stays = || x.builder.sizes(hlo::ElementType::I64, &changes).eq(0).all(&[0]);
            if may_stay { stays().select(before, blend) } else { blend }
        })
    }

    /// Adds the slices of a gradient along an axis to the old pixels that they came from.
    fn sum_back<'b>(
        &self,
        gradient: Tensor<'b>,
        axis: usize,
        pixels: Tensor<'b>,
    ) -> Result<Tensor<'b>> {
        let mut order = [0, 1, 2, 3];
        order.swap(0, axis);
        let slices = gradient.transpose(&order);
        gradient.builder.status()?;
        let dims = [&[self.from[axis - 1]], &slices.sizes()[1..]].concat();
        let zeros = gradient.builder.zeros(gradient.ty().with_dims(&dims));
        Ok(scatter_rows(zeros, pixels, slices, Some(Binary::Add))?.transpose(&order))
    }

    pub fn nearest_gradient<'b>(&self, gradient: Tensor<'b>) -> Result<Tensor<'b>> {
        [1, 2]
            .into_iter()
            .try_fold(gradient, |g, axis| self.sum_back(g, axis, self.nearest_pixel(g, axis)))
    }

    pub fn linear_gradient<'b>(&self, gradient: Tensor<'b>) -> Result<Tensor<'b>> {
        [1, 2].into_iter().try_fold(gradient, |g, axis| {
            let [before, after, weight] = self.neighbours(g, axis);
            let weight = weight.broadcast(&g.sizes(), &[axis]);
            Ok(self.sum_back(g * (1 - weight), axis, before)?
                + self.sum_back(g * weight, axis, after)?)
        })
    }
}

/// Parts of images, each sampled at a grid from one corner of its box to the other.
pub struct Crops {
    pub size: [Dim; 2],
    pub is_nearest: bool,
    /// The value beyond the images' edges.
    pub outside: f64,
}

impl Crops {
    /// The f32 boxes are fractions of the images that `sources` names.
    pub fn of<'b>(&self, images: Tensor<'b>, boxes: Tensor<'b>, sources: Tensor<'b>) -> Tensor<'b> {
        let (builder, [batch, height, width, depth]) =
            (images.builder, [0, 1, 2, 3].map(|axis| images.size(axis)));
        let (grid, pixels) = ([boxes.size(0), self.size[0], self.size[1]], batch * height * width);
        let places = |axis: usize| {
            let [from, to] = [axis, axis + 2].map(|column| boxes.slice_axis(1, column..column + 1));
            let (last, count) = (images.size(axis + 1) - 1, self.size[axis]);
            let step = (to - from) * last / (count - 1).max(1);
            let spaced = from * last + builder.iota(Shape::new(F32, &[count]), 0) * step;
            let places = builder.size(I32, count).gt(1).select(spaced, (from + to) * 0.5 * last);
            places.broadcast(&grid, &[0, axis + 1])
        };
        let (y, x, index) = (places(0), places(1), index_type(pixels));
        let rows = never_empty(images.reshape(&[pixels, depth]));
        let first = sources.convert(index).broadcast(&grid, &[0]) * height;
        let at = |y: Tensor<'b>, x: Tensor<'b>| {
            take(rows, 0, (first + y.convert(index)) * width + x.convert(index)).convert(F32)
        };
        let blend = |a: Tensor<'b>, b: Tensor<'b>, place: Tensor<'b>| {
            a + (b - a) * (place - place.floor()).insert_axis(3)
        };
        let across = |y| blend(at(y, x.floor()), at(y, x.ceil()), x);
        let inside = match self.is_nearest {
            true => at(y.round_away_from_zero(), x.round_away_from_zero()),
            false => blend(across(y.floor()), across(y.ceil()), y),
        };
        let is_outside = y.lt(0) | y.gt(height - 1) | x.lt(0) | x.gt(width - 1);
        is_outside.insert_axis(3).select(self.outside, inside)
    }
}

/// The hue is in turns.
pub fn to_hsv([red, green, blue]: [Tensor; 3]) -> [Tensor; 3] {
    let value = red.max(green).max(blue);
    let range = value - red.min(green).min(blue);
    let beyond_red = green.eq(value).select((blue - red) / range + 2, (red - green) / range + 4);
    let hue = range.gt(0).select(red.eq(value).select((green - blue) / range, beyond_red) / 6, 0);
    [hue.lt(0).select(hue + 1, hue), value.gt(0).select(range / value, 0), value]
}

/// Where each channel lies between the least and the greatest, at a hue.
fn shares(hue: Tensor) -> [Tensor; 3] {
    let from = |sixths: i32| (hue * 6 - sixths).abs();
    [from(3) - 1, 2 - from(2), 2 - from(4)].map(|share| share.clamp(0, 1))
}

pub fn to_rgb([hue, saturation, value]: [Tensor; 3]) -> [Tensor; 3] {
    shares(hue).map(|share| (1 - saturation + saturation * share) * value)
}

/// Keeps the least and the greatest channel, which a saturation cannot tell unless one is positive.
pub fn turn_hue<'b>(rgb: [Tensor<'b>; 3], turns: Tensor<'b>) -> [Tensor<'b>; 3] {
    let ([hue, _, greatest], least) = (to_hsv(rgb), rgb[0].min(rgb[1]).min(rgb[2]));
    let hue = hue + turns;
    shares(hue - hue.floor()).map(|share| least + (greatest - least) * share)
}
