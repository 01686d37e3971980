//! Movements that take several of HLO's: tiles, blocks, mirrors and rotations.

use hlo::ElementType::I64;
use hlo::ops::Padding;
use hlo::{Axes, Builder, Dim, Error, Result, Sizes, Tensor, require};

use super::arithmetic::floor_remainder;
use super::sizes::{at_most, divides};

pub fn edges([low, high]: [impl Into<Dim>; 2]) -> Padding {
    Padding::edges(low, high)
}

/// A product of sizes. One that overflows is too large for any tensor, which HLO then says.
fn volume(sizes: &[impl Into<Dim> + Copy]) -> Dim {
    sizes.iter().copied().product()
}

/// The sizes, if one at most is negative and that is -1, which gets the size that `rest` finds.
fn completed(sizes: &[Dim], rest: impl Fn(&[Dim]) -> Dim) -> Option<Vec<Dim>> {
    let known: Vec<Dim> = sizes.iter().copied().filter(|size| !size.is_below(0)).collect();
    let size = |&size: &Dim| {
        let size = if size == -1 && known.len() + 1 == sizes.len() { rest(&known) } else { size };
        Some(size).filter(|size| !size.is_below(0))
    };
    sizes.iter().map(size).collect()
}

/// What is left for a -1 has no one formula if both a given size and another axis may turn out to
/// be 0. So either kind is made positive, such that the first axis may stay empty if it can.
fn rule_out_zeros(from: &[Dim], to: &[Dim]) -> Result<()> {
    let may_be_zero = |size: &Dim| size.is_open() && !size.is_above(0);
    let given = Sizes::from_iter(to.iter().copied().filter(may_be_zero));
    let others = Sizes::from_iter(
        from.iter().copied().filter(|size| may_be_zero(size) && !to.contains(size)),
    );
    let positive = if given.is_empty() || others.first() == from.first() { given } else { others };
    let mut symbols = positive.iter().flat_map(|size| size.symbols()).cloned().map(Dim::symbol);
    symbols.try_for_each(|symbol| symbol.max(1).equals(symbol).map(drop))
}

/// One size may be -1, for whatever is left.
pub fn reshape<'b>(x: Tensor<'b>, sizes: &[impl Into<Dim> + Copy]) -> Result<Tensor<'b>> {
    let (sizes, count) = (Dim::all(sizes), x.count());
    // If the new shape is empty anyway, the axes that are not empty decide.
    let nonzero = |dims: &[Dim]| dims.iter().filter(|&&size| size != 0).product::<Dim>();
    let rest = |known: &[Dim]| {
        let whole = if known.contains(&Dim::ZERO) { nonzero(&x.sizes()) } else { count };
        let part = nonzero(known);
        whole.exact_quotient(part).unwrap_or_else(|| whole / part.max(1))
    };
    let is_checked = sizes.iter().chain([&count]).any(|size| size.depends_on_data());
    if sizes.contains(&-Dim::ONE) && !is_checked {
        rule_out_zeros(&x.sizes(), &sizes)?;
    }
    match completed(&sizes, rest) {
        Some(dims) if is_checked && volume(&dims) != count => {
            x.builder.check_equal(
                count,
                volume(&dims),
                "expected as many elements as the new shape has",
            );
            Ok(x.reshape(&[count]).cropped(&[volume(&dims)]).reshape(&dims))
        }
        Some(dims) if volume(&dims).equals(count)? => Ok(x.reshape(&dims)),
        _ => Err(Error::new(format!(
            "the {count} elements of {} do not fit the shape {sizes:?}",
            x.ty()
        ))),
    }
}

/// One size may be -1, for whatever is left.
pub fn split<'b>(
    x: Tensor<'b>,
    axis: usize,
    sizes: &[impl Into<Dim> + Copy],
) -> Result<Vec<Tensor<'b>>> {
    let sizes = Dim::all(sizes);
    let left = |sizes: &[Dim]| x.size(axis) - sizes.iter().sum::<Dim>();
    let parts = match completed(&sizes, left) {
        Some(parts) if left(&parts).equals(0)? => parts,
        _ => {
            return Err(Error::new(format!(
                "the sizes {sizes:?} do not add up to axis {axis} of {}",
                x.ty()
            )));
        }
    };
    let mut end = Dim::ZERO;
    let part = |size: Dim| {
        end += size;
        x.slice_axis(axis, end - size..end)
    };
    Ok(parts.into_iter().map(part).collect())
}

pub fn tile<'b>(x: Tensor<'b>, counts: &[impl Into<Dim> + Copy]) -> Tensor<'b> {
    let pairs: Vec<_> =
        counts.iter().zip(x.sizes()).map(|(&count, size)| [count.into(), size]).collect();
    let axes: Axes = (0..x.rank()).map(|axis| 2 * axis + 1).collect();
    x.broadcast(&pairs.concat(), &axes)
        .reshape(&pairs.iter().map(|pair| volume(pair)).collect::<Sizes>())
}

/// Moves each element `shift` places on, and those that fall off the end to the start.
pub fn roll<'b>(x: Tensor<'b>, axis: usize, shift: Tensor<'b>) -> Tensor<'b> {
    let (builder, size) = (x.builder, x.size(axis));
    let start = floor_remainder(-shift.convert(I64), builder.size(I64, size.max(1)));
    if let Some(start) = builder.evaluate(start).map(|start| Dim::from(start.i128(0) as i64)) {
        return builder.concatenate(
            &[x.slice_axis(axis, start..size), x.slice_axis(axis, Dim::ZERO..start)],
            axis,
        );
    }
    let starts: Vec<_> =
        (0..x.rank()).map(|i| if i == axis { start } else { start.full_like(0) }).collect();
    builder.concatenate(&[x, x], axis).dynamic_slice(&starts, &x.sizes())
}

/// Padding with the tensor's own reflection.
pub struct Mirror {
    pub margins: Vec<[Dim; 2]>,
    /// How many elements at the edge are not repeated: 0 or 1.
    pub skipped: usize,
}

impl Mirror {
    /// The parts of an axis of `size` elements that its two margins reflect.
    fn sources(
        &self,
        builder: &Builder,
        axis: usize,
        size: Dim,
    ) -> Result<[std::ops::Range<Dim>; 2]> {
        let ([low, high], skipped) = (self.margins[axis], Dim::from(self.skipped));
        at_most(builder, low.max(high) + skipped, size, || {
            format!("axis {axis}, of size {size}, is too short to mirror {low} and {high} elements")
        })?;
        Ok([skipped..skipped + low, size - skipped - high..size - skipped])
    }

    fn padded_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.margins.len()).filter(|&axis| self.margins[axis] != [0, 0])
    }

    pub fn pad<'b>(&self, mut x: Tensor<'b>) -> Result<Tensor<'b>> {
        for axis in self.padded_axes() {
            let [before, after] = self
                .sources(x.builder, axis, x.size(axis))?
                .map(|part| x.slice_axis(axis, part).reverse(&[axis]));
            x = x.builder.concatenate(&[before, x, after], axis);
        }
        Ok(x)
    }

    /// Adds the margins back to the elements that they reflect.
    pub fn fold<'b>(&self, mut x: Tensor<'b>) -> Result<Tensor<'b>> {
        for axis in self.padded_axes() {
            let ([low, high], whole) = (self.margins[axis], x);
            let size = (x.size(axis) - low - high).positive_part();
            x = whole.slice_axis(axis, low..low + size);
            for (margin, source) in [Dim::ZERO..low, low + size..low + size + high]
                .into_iter()
                .zip(self.sources(x.builder, axis, size)?)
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
    margins: &[[Dim; 2]],
) -> Result<Tensor<'b>> {
    require!(block.len() < x.rank(), "{} has too few axes for a block of {block:?}", x.ty());
    let x = x.builder.try_add(
        hlo::ops::Pad { padding: spatial(x, margins.iter().copied().map(edges)) },
        &[x, x.builder.integer(x.element(), 0)],
    )?[0];
    let (mut split, mut dims) = (vec![x.size(0)], x.sizes());
    for (size, &block) in dims[1..].iter_mut().zip(block) {
        require!(
            divides(block, *size)?,
            "a padded size of {size} does not divide into blocks of {block}"
        );
        *size = *size / block;
        split.extend([*size, block.into()]);
    }
    split.extend(&dims[block.len() + 1..]);
    dims[0] *= volume(block);
    Ok(x.reshape(&split).transpose(&blocks_first(block.len(), dims.len())).reshape(&dims))
}

pub fn batch_to_space<'b>(
    x: Tensor<'b>,
    block: &[usize],
    crops: &[[Dim; 2]],
) -> Result<Tensor<'b>> {
    require!(
        block.len() < x.rank() && divides(volume(block).number(), x.size(0))?,
        "the batch of {} does not divide into blocks of {block:?}",
        x.ty()
    );
    let mut dims = x.sizes();
    dims[0] = dims[0] / volume(block);
    let order = hlo::ops::inverse_permutation(&blocks_first(block.len(), x.rank()));
    let spread = x.reshape(&[Dim::all(block), dims.clone()].concat()).transpose(&order);
    dims[1..].iter_mut().zip(block).for_each(|(size, &block)| *size *= block);
    let crop = |(x, axis): (Tensor<'b>, usize), &[low, high]: &[Dim; 2]| {
        (x.slice_axis(axis, low..x.size(axis) - high), axis + 1)
    };
    Ok(crops.iter().fold((spread.reshape(&dims), 1), crop).0)
}

/// For images with their features last.
pub fn space_to_depth(x: Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| x.size(axis));
    require!(
        divides(block, height)? && divides(block, width)?,
        "images of {height} by {width} do not divide into blocks of {block}"
    );
    let (height, width, block) = (height / block, width / block, Dim::from(block));
    let blocks =
        x.reshape(&[batch, height, block, width, block, depth]).transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, height, width, volume(&[block, block, depth])]))
}

/// For images with their features last.
pub fn depth_to_space(x: Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| x.size(axis));
    let (area, block) = (volume(&[block, block]).number(), Dim::from(block));
    require!(
        divides(area, depth)?,
        "{depth} channels do not divide into blocks of {block} by {block}"
    );
    let blocks = x
        .reshape(&[batch, height, width, block, block, depth / area])
        .transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, volume(&[height, block]), volume(&[width, block]), depth / area]))
}
