//! Interpolation at places that are data.

use hlo::ElementType::I64;
use hlo::{Dim, Result, Shape, Sizes, Tensor, require};

use super::arguments::{along, of_rank_at_least, share};
use super::windows::{stated, with_bias};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::arithmetic::floor_remainder;
use crate::math::contraction::einsum;
use crate::math::indexing::gather;
use crate::math::widened;

pub const OPS: &[Lowering] = &[
    one("GridSample", grid_sample),
    one("AffineGrid", affine_grid),
    one("DeformConv", deformable),
];

/// The work grows as a power of their number.
const MOST_SPATIAL_AXES: usize = 3;

pub fn linear_weight(distance: Tensor) -> Tensor {
    (1 - distance.abs()).max(0)
}

/// Keys's kernel, whose slope at 1 is `a`.
pub fn cubic_weight(distance: Tensor, a: f64) -> Tensor {
    let x = distance.abs();
    let (near, far) =
        (((a + 2.0) * x - (a + 3.0)) * x * x + 1, ((a * x - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a);
    x.le(1).select(near, x.lt(2).select(far, 0))
}

/// Positions along one axis, as floats, and their weights. What is outside the axis is zero.
type Taps<'b> = Vec<[Tensor<'b>; 2]>;

fn linear_taps(places: Tensor) -> Taps {
    let before = places.floor();
    vec![[before, 1 - (places - before)], [before + 1, places - before]]
}

/// `x` is `[batch.., channels, space..]` and the taps are `[batch.., rest..]`. The result is
/// `[batch.., channels, rest..]`.
fn sample<'b>(x: Tensor<'b>, batch: usize, taps: &[Taps<'b>]) -> Result<Tensor<'b>> {
    x.builder.status()?;
    let sizes = x.sizes();
    let (outer, space) = sizes.split_at(batch + 1);
    let flat = x.reshape(&[outer, &[space.iter().product()]].concat());
    let one = x.builder.scalar(x.element(), 1.0);
    let mut corners = vec![(x.builder.integer(I64, 0), one, one.eq(1))];
    for (taps, &size) in taps.iter().zip(space) {
        let extend = |&(place, weight, is_inside): &(Tensor<'b>, Tensor<'b>, Tensor<'b>)| {
            taps.iter().map(move |&[at, own]| {
                let position = at.clamp(0, size).convert(I64);
                (place * size + position, weight * own, is_inside & at.ge(0) & at.lt(size))
            })
        };
        corners = corners.iter().flat_map(extend).collect();
    }
    let mut sum = one - 1;
    for (place, weight, is_inside) in corners {
        let taken = gather(flat, place, batch + 1, batch)?;
        sum = sum + is_inside.insert_axis(batch).select(taken * weight.insert_axis(batch), 0);
    }
    Ok(sum)
}

fn spatial_axes(x: Tensor) -> Result<usize> {
    let count = of_rank_at_least(x, 3, "the input")?.rank() - 2;
    require!(
        count <= MOST_SPATIAL_AXES,
        "{} exceeds the limit of {MOST_SPATIAL_AXES} spatial axes",
        x.ty()
    );
    Ok(count)
}

pub fn grid_sample<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, grid] = op.leading()?.map(widened);
    let (count, grid) = (spatial_axes(x)?, grid.convert(x.element()));
    require!(
        grid.rank() == x.rank() && grid.size(count + 1).equals(count)?,
        "the grid {} does not suit {}",
        grid.ty(),
        x.ty()
    );
    let mode = op.word("mode", &["linear", "nearest", "cubic", "bilinear", "bicubic"])?;
    let (padding, aligns) =
        (op.word("padding_mode", &["zeros", "border", "reflection"])?, op.is_set("align_corners")?);
    let taps = |axis: usize| {
        let (size, at) = (
            op.builder.size(x.element(), x.size(axis + 2)),
            grid.index_axis(count + 1, count - 1 - axis),
        );
        let places = if aligns { (at + 1) / 2 * (size - 1) } else { ((at + 1) * size - 1) / 2 };
        let (low, range) = if aligns { (0.0, size - 1) } else { (-0.5, size) };
        let inside = |at: Tensor<'b>| match padding {
            "border" => at.clamp(0, size - 1),
            "reflection" => {
                let folded = range - (floor_remainder(at - low, (2 * range).max(1)) - range).abs();
                (folded + low).clamp(0, size - 1)
            }
            _ => at,
        };
        let cubic = |offset: i32| {
            [places.floor() + offset, cubic_weight(places.floor() + offset - places, -0.75)]
        };
        let taps = match mode {
            "nearest" => vec![[places.round_to_even(), places.full_like(1)]],
            "cubic" | "bicubic" => (-1..=2).map(cubic).collect(),
            _ => linear_taps(places),
        };
        taps.into_iter().map(|[at, weight]| [inside(at), weight]).collect()
    };
    Ok(sample(x, 1, &Vec::from_iter((0..count).map(taps)))?.convert(op.needed(0)?.element()))
}

fn affine_grid<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [theta, size] = op.leading()?;
    let (sizes, wide) = (op.open_sizes(size, "the size")?, widened(theta));
    let count = sizes.len().saturating_sub(2);
    require!(
        count > 0
            && theta.rank() == 3
            && Dim::all_equal(&theta.sizes()[1..], &Dim::all(&[count, count + 1]))?,
        "the matrices {} do not suit the size {sizes:?}",
        theta.ty()
    );
    let (shape, aligns) =
        ([&[theta.size(0)], &sizes[2..], &[count.into()]].concat(), op.is_set("align_corners")?);
    let column = |number: usize| wide.index_axis(2, number).broadcast(&shape, &[0, count + 1]);
    let term = |sum: Tensor<'b>, axis: usize| {
        let size = op.builder.size(wide.element(), shape[axis + 1]);
        let steps = op.builder.iota(wide.ty().with_dims(&[shape[axis + 1]]), 0);
        let at =
            if aligns { 2 * steps / (size - 1).max(1) - 1 } else { (2 * steps + 1) / size - 1 };
        sum + column(count - 1 - axis) * along(at, axis + 1, sum)
    };
    Ok((0..count).fold(column(count), term).convert(theta.element()))
}

fn deformable<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, kernel, offsets] = op.leading()?.map(widened);
    let count = spatial_axes(x)?;
    require!([kernel.rank(), offsets.rank()] == [x.rank(); 2], "the inputs differ in rank");
    let (groups, offset_groups) =
        (op.positive("group", Some(1))?, op.positive("offset_group", Some(1))?);
    let (sides, places) = (&kernel.sizes()[2..], &offsets.sizes()[2..]);
    let (window, front) = (stated(op, sides)?, [x.size(0), offset_groups.into()]);
    let expected = crate::math::window::placements(&window, &x.sizes()[2..]);
    require!(Dim::all_equal(places, &expected)?, "expected offsets for {expected:?} places");
    let shape = Shape::new(x.element(), &[&front, sides, places].concat());
    let offsets = offsets.reshape(&[&front, sides, &[count.into()], places].concat());
    let taps = |(axis, own): (usize, &hlo::ops::WindowAxis)| {
        let [tap, place] =
            [2 + axis, 2 + count + axis].map(|along| op.builder.iota(shape.clone(), along));
        linear_taps(
            tap * own.dilation + place * own.stride - own.padding.low
                + offsets.index_axis(2 + count, axis),
        )
    };
    let parted = x.reshape(
        &[&front[..], &[share(x.size(1), offset_groups, "channels")?], &x.sizes()[2..]].concat(),
    );
    let mut patches = sample(parted, 2, &Vec::from_iter(window.iter().enumerate().map(taps)))?;
    if let Some(mask) = op.given(4) {
        patches = patches * widened(mask).reshape(&shape.dims).insert_axis(2);
    }
    let (depth, outputs) =
        (kernel.size(1) * sides.iter().product::<Dim>(), share(kernel.size(0), groups, "outputs")?);
    let patches = patches.reshape(&[x.size(0), groups.into(), depth, places.iter().product()]);
    let y = einsum(
        "gok,ngkp->ngop",
        &[kernel.reshape(&[groups.into(), outputs, depth]), patches],
        x.element(),
    )?;
    let y = y.reshape(&Sizes::from_iter([x.size(0), kernel.size(0)].iter().chain(places).copied()));
    Ok(with_bias(y, op.given(3).map(widened)).convert(op.needed(0)?.element()))
}
