//! Pooling over regions of images.

use hlo::ElementType::I64;
use hlo::ops::Binary;
use hlo::{Dim, Result, Tensor, require};

use super::arguments::sizes_of;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::indexing::gather;
use crate::math::widened;

pub const OPS: &[Lowering] = &[one("RoiAlign", align), one("MaxRoiPool", pool)];

/// The samples of every bin along one axis, each as `[regions, bins, samples]`.
struct Samples<'b> {
    /// The pixel on either side, and its weight.
    taps: [[Tensor<'b>; 2]; 2],
    /// Regions differ in their number of samples.
    exists: Tensor<'b>,
    count: Tensor<'b>,
}

fn samples<'b>(
    op: &Source<'b>,
    ends: [Tensor<'b>; 2],
    bins: usize,
    size: Dim,
) -> Result<Samples<'b>> {
    let modes = if op.opset() < 16 {
        ["output_half_pixel", "half_pixel"]
    } else {
        ["half_pixel", "output_half_pixel"]
    };
    let is_centered = op.word("coordinate_transformation_mode", &modes)? == "half_pixel";
    let (scale, regions) = (op.number_or("spatial_scale", 1.0)?, ends[0].size(0));
    let [start, end] = ends.map(|at| {
        at.reshape(&[regions, Dim::ONE, Dim::ONE]) * scale - if is_centered { 0.5 } else { 0.0 }
    });
    let width = if is_centered { end - start } else { (end - start).max(1) } / bins;
    let (count, most) = match op.size_or("sampling_ratio", 0)? {
        0 => {
            let most = width.ceil().convert(I64).reduce_max(&[0, 1, 2]).max(1);
            (width.ceil(), op.open_size(most, "the samples of a bin")?)
        }
        ratio => (width.full_like(ratio), ratio.into()),
    };
    let [bin, step] = [1, 2]
        .map(|axis| op.builder.iota(start.ty().with_dims(&[regions, bins.into(), most]), axis));
    let places = start + bin * width + (step + 0.5) * width / count.max(1);
    let (is_inside, places) = (places.ge(-1) & places.le(size), places.clamp(0, size - 1));
    let (before, weight) = (places.floor(), places - places.floor());
    let tap = |at: Tensor<'b>, weight| [at.convert(I64).min(size - 1), is_inside.select(weight, 0)];
    Ok(Samples {
        taps: [tap(before, 1 - weight), tap(before + 1, weight)],
        exists: step.lt(count),
        count,
    })
}

fn align<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, boxes, images] = op.leading()?.map(widened);
    let ([batch, channels, height, width], [regions, four]) =
        (sizes_of(x, "the input")?, sizes_of(boxes, "the regions")?);
    require!(
        four.equals(4)? && Dim::all_equal(&images.sizes(), &[regions])?,
        "expected 4 numbers and an image for each region"
    );
    op.check_range("image", images, batch);
    let ends = |first: usize| [first, first + 2].map(|column| boxes.index_axis(1, column));
    let rows = samples(op, ends(1), op.positive("output_height", Some(1))?, height)?;
    let columns = samples(op, ends(0), op.positive("output_width", Some(1))?, width)?;
    op.builder.status()?;
    // The axes are the regions, bins and samples down, bins and samples across, and channels.
    let (down, across) = (
        |x: Tensor<'b>| x.insert_axis(3).insert_axis(4),
        |x: Tensor<'b>| x.insert_axis(1).insert_axis(1),
    );
    let pixels = x.transpose(&[0, 2, 3, 1]).reshape(&[batch * height * width, channels]);
    let first = images.convert(I64).reshape(&[&[regions], &[Dim::ONE; 4][..]].concat()) * height;
    let is_average = op.word("mode", &["avg", "max"])? == "avg";
    let (by, mut total) = (if is_average { Binary::Add } else { Binary::Maximum }, None::<Tensor>);
    for ([row, own], [column, other]) in
        rows.taps.into_iter().flat_map(|row| columns.taps.map(|column| (row, column)))
    {
        let taken = gather(pixels, (first + down(row)) * width + across(column), 0, 0)?;
        let term = taken * (down(own) * across(other)).insert_axis(5);
        total = Some(total.map_or(term, |total| total.binary(by, term)));
    }
    let total = total.expect("a sample has four neighbours");
    let exists = (down(rows.exists) & across(columns.exists)).insert_axis(5);
    let pooled = exists.select(total, crate::math::identity(by, total)).reduce(by, &[2, 4]);
    let count = (rows.count.max(0) * columns.count.max(0)).insert_axis(3);
    let y = count.gt(0).select(if is_average { pooled / count } else { pooled }, 0);
    Ok(y.transpose(&[0, 3, 1, 2]).convert(op.needed(0)?.element()))
}

fn pool<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, boxes], bins) = (op.leading()?.map(widened), op.sizes("pooled_shape")?);
    let ([batch, ..], [regions, five]) =
        (sizes_of::<4>(x, "the input")?, sizes_of(boxes, "the regions")?);
    require!(five.equals(5)? && bins.len() == 2, "expected 5 numbers for each region, and 2 sizes");
    let (images, scale) =
        (boxes.index_axis(1, 0).convert(I64), op.number_or("spatial_scale", 1.0)?);
    op.check_range("image", images, batch);
    let (mut y, mut is_filled) =
        (gather(x, images, 0, 0)?, op.builder.integer(hlo::ElementType::Bool, 1));
    for (axis, column) in [(3, 1), (2, 2)] {
        let [start, end] = [column, column + 2].map(|column| {
            (boxes.index_axis(1, column) * scale).round_away_from_zero().reshape(&[
                regions,
                Dim::ONE,
                Dim::ONE,
            ])
        });
        let (count, size) = (bins[axis - 2], x.size(axis));
        let width = (end - start + 1).max(1) / count;
        let [bin, at] = [1, 2]
            .map(|along| op.builder.iota(x.ty().with_dims(&[regions, count.into(), size]), along));
        let covers =
            at.ge((bin * width).floor() + start) & at.lt(((bin + 1) * width).ceil() + start);
        op.builder.status()?;
        let mut sizes = y.sizes();
        sizes.insert(axis, count.into());
        let covered = covers
            .broadcast(&sizes, &[0, axis, axis + 1])
            .select(y.unreduce(&sizes, &[axis]), f64::NEG_INFINITY);
        y = covered.reduce_max(&[axis + 1]);
        let mut shape = [regions, Dim::ONE, Dim::ONE, Dim::ONE];
        shape[axis] = count.into();
        is_filled = is_filled & covers.any(&[2]).reshape(&shape);
    }
    Ok(is_filled.select(y, 0).convert(op.needed(0)?.element()))
}
