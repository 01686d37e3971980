//! Picking among boxes, and cropping images to them.

use hlo::ElementType::{F32, I32};
use hlo::{Dim, Result, Tensor, require};

use super::arguments::{of_rank, of_shape};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::image::Crops;
use crate::math::loops::for_each;
use crate::math::sizes::at_most;
use crate::math::suppression::{Overlap, Picked, Suppression};

pub const OPS: &[Lowering] = &[
    formula!("NonMaxSuppression", |op, [boxes, scores, most]| {
        let limit = op.builder.scalar(F32, op.float_or("iou_threshold", 0.5)?);
        suppress(op, [boxes, scores, most, limit, lowest(scores)], None)?[0]
    }),
    formula!("NonMaxSuppressionV2", |op, [boxes, scores, most, limit]| {
        suppress(op, [boxes, scores, most, limit, lowest(scores)], None)?[0]
    }),
    one("NonMaxSuppressionV3", |op| Ok(suppress(op, op.operands()?, None)?[0])),
    many("NonMaxSuppressionV4", |op| {
        let [positions, _, count] = suppress(op, op.operands()?, None)?;
        Ok([positions, count][..].into())
    }),
    formulas!("NonMaxSuppressionV5", |op, [boxes, scores, most, limit, threshold, sigma]| {
        suppress(op, [boxes, scores, most, limit, threshold], Some(sigma))?
    }),
    one("NonMaxSuppressionWithOverlaps", suppress_by_matrix),
    many("CombinedNonMaxSuppression", suppress_in_classes),
    one("CropAndResize", crop),
];

fn lowest(scores: Tensor) -> Tensor {
    let greatest = scores.element().float_format().map_or(0.0, |format| format.max());
    scores.builder.scalar(F32, -greatest)
}

/// TFLite lets a scalar have axes.
fn scalar<'b>(x: Tensor<'b>, what: &str) -> Result<Tensor<'b>> {
    require!(x.count().equals(1)?, "expected {what} to be one number, found {}", x.ty());
    Ok(x.to_scalar())
}

fn overlap_limit<'b>(op: &Source<'b>, limit: Tensor<'b>) -> Result<Tensor<'b>> {
    let limit = scalar(limit, "iou_threshold")?.convert(F32);
    let message = "`iou_threshold` is {}, outside the range [0, 1]";
    op.check(limit.ge(0) & limit.le(1), message, &[limit]);
    Ok(limit)
}

/// TFLite's results are always padded.
fn is_padded(op: &Source) -> Result<bool> {
    Ok(op.is_tflite() || op.flag_or("pad_to_max_output_size", false)?)
}

/// The length of the results before they are cut to the picks.
fn capacity<'b>(op: &Source<'b>, most: Tensor<'b>, boxes: Dim) -> Result<Dim> {
    let what = "max_output_size";
    if is_padded(op)? {
        return op.open_size(most, what);
    }
    let known = op.known_integer(most, what)?;
    op.check(most.ge(0), "max_output_size is {}, which is negative", &[most]);
    Ok(known.map_or(boxes, |most| boxes.min(most.positive_part())))
}

fn length(op: &Source, picked: &Picked) -> Result<Dim> {
    let capacity = picked.positions.count();
    if is_padded(op)? {
        return Ok(capacity);
    }
    op.size_within(picked.count, capacity, "the number of boxes that are picked")
}

/// The positions of the picks, their scores, and their number. TFLite also drops a box that overlaps
/// by exactly the limit, and heeds the limit in soft suppression too.
fn suppress<'b>(
    op: &Source<'b>,
    [boxes, scores, most, limit, threshold]: [Tensor<'b>; 5],
    sigma: Option<Tensor<'b>>,
) -> Result<[Tensor<'b>; 3]> {
    let count = of_rank(scores, 1, "the scores")?.count();
    let overlap = Overlap::Boxes(of_shape(boxes, &[count, 4.into()], "the boxes")?);
    let (threshold, is_inclusive) = (scalar(threshold, "score_threshold")?, op.is_tflite());
    let (limit, capacity) = (overlap_limit(op, limit)?, capacity(op, most, count)?);
    let hard = Suppression { overlap, limit, is_inclusive, most, capacity };
    let is_zero = |x| op.builder.evaluate(x).is_some_and(|known| known.f64s().all(|x| x == 0.0));
    let (picked, finals) = match sigma.filter(|&sigma| !is_zero(sigma)) {
        None => {
            let picked = hard.pick(scores, scores.convert(F32).gt(threshold.convert(F32)))?;
            let finals = picked.rows(scores, picked.positions);
            (picked, finals)
        }
        Some(sigma) => {
            let sigma = scalar(sigma, "soft_nms_sigma")?;
            op.check(sigma.ge(0), "soft_nms_sigma is {}, which is negative", &[sigma]);
            let limit =
                if op.is_tflite() { limit } else { sigma.gt(0).select(f64::INFINITY, limit) };
            Suppression { limit, ..hard }.pick_softly(scores, [threshold, sigma])?
        }
    };
    let dims = [length(op, &picked)?];
    let finals = finals.convert(scores.element());
    Ok([picked.positions.cropped(&dims), finals.cropped(&dims), picked.count])
}

fn suppress_by_matrix<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [overlaps, scores, most, limit, threshold] = op.operands()?;
    let count = of_rank(scores, 1, "the scores")?.count();
    let overlap = Overlap::Given(of_shape(overlaps, &[count, count], "the overlaps")?);
    let (limit, capacity) = (scalar(limit, "overlap_threshold")?, capacity(op, most, count)?);
    let picked = Suppression { overlap, limit, is_inclusive: false, most, capacity }
        .pick(scores, scores.gt(scalar(threshold, "score_threshold")?))?;
    Ok(picked.positions.cropped(&[length(op, &picked)?]))
}

/// The boxes, scores and classes of the best picks of each image, and their numbers.
fn suppress_in_classes<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [boxes, scores, most_of_each, most, limit, threshold] = op.operands()?;
    let [batch, count, classes] = [0, 1, 2].map(|axis| scores.size(axis));
    let is_shared = of_rank(boxes, 4, "the boxes")?.size(2) == 1;
    let boxes = match is_shared {
        true => of_shape(boxes, &[batch, count, Dim::ONE, 4.into()], "the boxes")?.remove_axis(2),
        false => of_shape(boxes, &[batch, count, classes, 4.into()], "the boxes")?
            .transpose(&[0, 2, 1, 3]),
    };
    let scores = of_rank(scores, 3, "the scores")?.transpose(&[0, 2, 1]);
    let mut total = scalar(most, "max_total_size")?;
    let most_of_each = scalar(most_of_each, "max_output_size_per_class")?;
    op.check(total.gt(0), "max_total_size is {}, which is not positive", &[total]);
    let message = "max_output_size_per_class is {}, which is not positive";
    op.check(most_of_each.gt(0), message, &[most_of_each]);
    if op.flag_or("pad_per_class", false)? {
        total = total.convert(hlo::ElementType::I64);
        total = total.min(most_of_each.convert(total.element()) * classes);
    }
    let capacity = op.open_size(total, "the number of detections")?;
    let [boxes, scores, classes, counts] = for_each(
        [boxes, scores],
        [most_of_each, total, overlap_limit(op, limit)?, scalar(threshold, "score_threshold")?],
        |[boxes, scores], [most_of_each, most, limit, threshold]| {
            let overlap = Overlap::Boxes(boxes);
            let picked = Suppression { overlap, limit, is_inclusive: false, most, capacity }
                .pick_among_classes(scores, scores.gt(threshold), most_of_each)?;
            let [boxes, scores, classes] = picked.detections(boxes, scores);
            Ok([boxes, scores, classes, picked.count])
        },
    )?;
    let boxes = if op.flag_or("clip_boxes", true)? { boxes.clamp(0, 1) } else { boxes };
    Ok([boxes, scores, classes, counts][..].into())
}

fn crop<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [images, boxes, sources, size] = op.operands()?;
    let count = of_rank(sources, 1, "the box indices")?.count();
    let boxes = of_shape(boxes, &[count, 4.into()], "the boxes")?.convert(F32);
    let size = op.open_shape(of_shape(size, &[2], "the crop size")?)?;
    let images = of_rank(images, 4, "the images")?;
    for size in [size[0], size[1], images.size(1), images.size(2)] {
        at_most(op.builder, 1, size, || "expected positive heights and widths".into())?;
    }
    op.check_range("box index", sources, images.size(0));
    op.check(boxes.is_finite(), "a box has the coordinate {}", &[boxes]);
    let crops = Crops {
        size: [size[0], size[1]],
        is_nearest: op.choice_or_first("method", &[("bilinear", false), ("nearest", true)])?,
        outside: op.float_or("extrapolation_value", 0.0)?,
    };
    Ok(crops.of(images, boxes, sources.convert(I32)))
}
