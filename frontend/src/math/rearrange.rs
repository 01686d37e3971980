//! Movements that take several of HLO's: tiles, blocks, mirrors and rotations.

use hlo::ElementType::I64;
use hlo::ops::Padding;
use hlo::{Axes, Dims, Error, Result, Tensor, require};

use super::arithmetic::floor_remainder;

pub fn edges([low, high]: [usize; 2]) -> Padding {
    Padding::edges(low as i64, high as i64)
}

/// A product of sizes. One that overflows is too large for any tensor, which HLO then says.
fn volume(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}

/// The sizes, if one at most is negative and that is -1, which gets the size that `rest` finds.
fn completed(sizes: &[i64], rest: impl Fn(&[usize]) -> Option<usize>) -> Option<Vec<usize>> {
    let known: Vec<usize> = sizes.iter().filter_map(|&size| size.try_into().ok()).collect();
    let size = |&size: &i64| match size {
        -1 if known.len() + 1 == sizes.len() => rest(&known),
        _ => size.try_into().ok(),
    };
    sizes.iter().map(size).collect()
}

/// One size may be -1, for whatever is left.
pub fn reshape<'b>(x: Tensor<'b>, sizes: &[i64]) -> Result<Tensor<'b>> {
    // If the new shape is empty anyway, the axes that are not empty decide.
    let nonzero = |dims: &[usize]| volume(&dims.iter().map(|&size| size.max(1)).collect::<Dims>());
    let rest = |known: &[usize]| {
        Some(if known.contains(&0) { nonzero(&x.dims()) } else { x.len() } / nonzero(known))
    };
    let dims = completed(sizes, rest).filter(|dims| volume(dims) == x.len()).ok_or_else(|| {
        Error::new(format!("the {} elements of {} do not fit the shape {sizes:?}", x.len(), x.ty()))
    })?;
    Ok(x.reshape(&dims))
}

/// One size may be -1, for whatever is left.
pub fn split<'b>(x: Tensor<'b>, axis: usize, sizes: &[i64]) -> Result<Vec<Tensor<'b>>> {
    let left =
        |sizes: &[usize]| sizes.iter().try_fold(x.dim(axis), |left, &size| left.checked_sub(size));
    let parts = completed(sizes, left).filter(|parts| left(parts) == Some(0)).ok_or_else(|| {
        Error::new(format!("the sizes {sizes:?} do not add up to axis {axis} of {}", x.ty()))
    })?;
    let mut end = 0;
    let part = |size: usize| {
        end += size;
        x.slice_axis(axis, end - size..end)
    };
    Ok(parts.into_iter().map(part).collect())
}

pub fn tile<'b>(x: Tensor<'b>, counts: &[usize]) -> Tensor<'b> {
    let pairs: Vec<_> = counts.iter().zip(x.dims()).map(|(&count, size)| [count, size]).collect();
    let axes: Axes = (0..x.rank()).map(|axis| 2 * axis + 1).collect();
    x.broadcast(&pairs.concat(), &axes)
        .reshape(&pairs.iter().map(|pair| volume(pair)).collect::<Dims>())
}

/// Moves each element `shift` places on, and those that fall off the end to the start.
pub fn roll<'b>(x: Tensor<'b>, axis: usize, shift: Tensor<'b>) -> Tensor<'b> {
    let (builder, size) = (x.builder, x.dim(axis));
    let start = floor_remainder(-shift.convert(I64), builder.integer(I64, size.max(1) as i128));
    if let Some(start) = builder.evaluate(start).map(|start| start.i128(0) as usize) {
        return builder
            .concatenate(&[x.slice_axis(axis, start..size), x.slice_axis(axis, 0..start)], axis);
    }
    let starts: Vec<_> =
        (0..x.rank()).map(|i| if i == axis { start } else { start.full_like(0) }).collect();
    builder.concatenate(&[x, x], axis).dynamic_slice(&starts, &x.dims())
}

/// Padding with the tensor's own reflection.
pub struct Mirror {
    pub margins: Vec<[usize; 2]>,
    /// How many elements at the edge are not repeated: 0 or 1.
    pub skipped: usize,
}

impl Mirror {
    /// The parts of an axis of `size` elements that its two margins reflect.
    fn sources(&self, axis: usize, size: usize) -> Result<[std::ops::Range<usize>; 2]> {
        let ([low, high], skipped) = (self.margins[axis], self.skipped);
        require!(
            low.max(high) + skipped <= size,
            "axis {axis}, of size {size}, is too short to mirror {low} and {high} elements"
        );
        Ok([skipped..skipped + low, size - skipped - high..size - skipped])
    }

    fn padded_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.margins.len()).filter(|&axis| self.margins[axis] != [0, 0])
    }

    pub fn pad<'b>(&self, mut x: Tensor<'b>) -> Result<Tensor<'b>> {
        for axis in self.padded_axes() {
            let [before, after] = self
                .sources(axis, x.dim(axis))?
                .map(|part| x.slice_axis(axis, part).reverse(&[axis]));
            x = x.builder.concatenate(&[before, x, after], axis);
        }
        Ok(x)
    }

    /// Adds the margins back to the elements that they reflect.
    pub fn fold<'b>(&self, mut x: Tensor<'b>) -> Result<Tensor<'b>> {
        for axis in self.padded_axes() {
            let ([low, high], whole) = (self.margins[axis], x);
            let size = x.dim(axis).saturating_sub(low + high);
            x = whole.slice_axis(axis, low..low + size);
            for (margin, source) in
                [0..low, low + size..low + size + high].into_iter().zip(self.sources(axis, size)?)
            {
                let mut padding = vec![Padding::default(); self.margins.len()];
                padding[axis] = edges([source.start, size - source.end]);
                x = x + whole.slice_axis(axis, margin).reverse(&[axis]).pad(0, &padding);
            }
        }
        Ok(x)
    }
}

/// Padding for the axes after the first.
fn spatial(x: Tensor, margins: impl Iterator<Item = Padding>) -> Vec<Padding> {
    let none = Padding::default();
    [none].into_iter().chain(margins).chain(std::iter::repeat(none)).take(x.rank()).collect()
}

/// From `[batch, outer 1, block 1, outer 2, block 2, .., rest]` to `[blocks.., batch, outers.., rest]`.
fn blocks_first(count: usize, rank: usize) -> Axes {
    let (blocks, outers) = ((0..count).map(|i| 2 * i + 2), (0..count).map(|i| 2 * i + 1));
    blocks.chain([0]).chain(outers).chain(2 * count + 1..rank + count).collect()
}

pub fn space_to_batch<'b>(
    x: Tensor<'b>,
    block: &[usize],
    margins: &[[usize; 2]],
) -> Result<Tensor<'b>> {
    require!(block.len() < x.rank(), "{} has too few axes for a block of {block:?}", x.ty());
    let x = x.builder.try_add(
        hlo::ops::Pad { padding: spatial(x, margins.iter().copied().map(edges)) },
        &[x, x.builder.integer(x.element(), 0)],
    )?[0];
    let (mut split, mut dims) = (vec![x.dim(0)], x.dims());
    for (size, &block) in dims[1..].iter_mut().zip(block) {
        require!(
            size.is_multiple_of(block),
            "a padded size of {size} does not divide into blocks of {block}"
        );
        *size /= block;
        split.extend([*size, block]);
    }
    split.extend(&dims[block.len() + 1..]);
    dims[0] = dims[0].saturating_mul(volume(block));
    Ok(x.reshape(&split).transpose(&blocks_first(block.len(), dims.len())).reshape(&dims))
}

pub fn batch_to_space<'b>(
    x: Tensor<'b>,
    block: &[usize],
    crops: &[[usize; 2]],
) -> Result<Tensor<'b>> {
    require!(
        block.len() < x.rank() && x.dim(0).is_multiple_of(volume(block)),
        "the batch of {} does not divide into blocks of {block:?}",
        x.ty()
    );
    let mut dims = x.dims();
    dims[0] /= volume(block);
    let order = hlo::ops::inverse_permutation(&blocks_first(block.len(), x.rank()));
    let spread = x.reshape(&[block, &dims].concat()).transpose(&order);
    dims[1..].iter_mut().zip(block).for_each(|(size, &block)| *size = size.saturating_mul(block));
    let crop = |(x, axis): (Tensor<'b>, usize), &[low, high]: &[usize; 2]| {
        (x.slice_axis(axis, low..x.dim(axis).saturating_sub(high)), axis + 1)
    };
    Ok(crops.iter().fold((spread.reshape(&dims), 1), crop).0)
}

/// For images with their features last.
pub fn space_to_depth(x: Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| x.dim(axis));
    require!(
        height.is_multiple_of(block) && width.is_multiple_of(block),
        "images of {height} by {width} do not divide into blocks of {block}"
    );
    let (height, width) = (height / block, width / block);
    let blocks =
        x.reshape(&[batch, height, block, width, block, depth]).transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, height, width, volume(&[block, block, depth])]))
}

/// For images with their features last.
pub fn depth_to_space(x: Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| x.dim(axis));
    let area = volume(&[block, block]);
    require!(
        depth.is_multiple_of(area),
        "{depth} channels do not divide into blocks of {block} by {block}"
    );
    let blocks = x
        .reshape(&[batch, height, width, block, block, depth / area])
        .transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, volume(&[height, block]), volume(&[width, block]), depth / area]))
}
