//! Non-maximum suppression, and the custom op that ends SSD detectors.

use hlo::ElementType::{F32, F64, I32};
use hlo::ops::{Binary, TopK};
use hlo::{Dim, Result, Tensor, require};

use super::values::{Value, quantize};
use super::{Lowering, many};
use crate::dialects::tf::arguments::{of_rank, of_shape};
use crate::limits;
use crate::lower::{Source, Tensors};
use crate::math::indexing::{never_empty, take};
use crate::math::statistics::position_of;
use crate::math::suppression::{Overlap, Suppression};

pub const OPS: &[Lowering] = &[
    many("non_max_suppression_v4", |op| {
        op.lower_as("tf.NonMaxSuppressionV4", &op.inputs::<5>()?.map(Value::real))
    }),
    many("non_max_suppression_v5", |op| {
        let operands = op.inputs::<6>()?.map(Value::real);
        let mut results = op.lower_as("tf.NonMaxSuppressionV5", &operands)?;
        results[1] = quantize(results[1], op.result_type(1)?.quantization());
        Ok(results)
    }),
    many("TFLite_Detection_PostProcess", detect),
];

/// The corners of boxes that are given as changes to their anchors' centers and sizes. LiteRT rounds
/// the centers and the half sizes from f64.
fn decoded<'b>(op: &Source, changes: Tensor<'b>, anchors: Tensor<'b>) -> Result<Tensor<'b>> {
    let column = |x: Tensor<'b>, number: usize| x.index_axis(1, number).convert(F64);
    let extent = |axis: usize, [center, size]: [&str; 2]| -> Result<_> {
        let own = column(anchors, axis + 2);
        let center = column(changes, axis) / op.float(center)? * own + column(anchors, axis);
        let half = (column(changes, axis + 2) / op.float(size)?).exp() * 0.5 * own;
        let [center, half] = [center, half].map(|x| x.convert(F32));
        Ok([center - half, center + half])
    };
    let (y, x) = (extent(0, ["y_scale", "h_scale"])?, extent(1, ["x_scale", "w_scale"])?);
    Ok(changes.builder.stack(&[y[0], x[0], y[1], x[1]], 1))
}

fn positive(op: &Source, name: &str, default: Option<usize>) -> Result<usize> {
    let count = default.map_or_else(|| op.size(name), |default| op.size_or(name, default))?;
    require!((1..1 << 31).contains(&count), "`{name}` is {count}, outside the range [1, 2^31)");
    Ok(count)
}

/// The boxes, classes and scores of the detections, and their number, all as floats.
fn detect<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [changes, scores, anchors] = op.inputs()?.map(|input| input.real().convert(F32));
    let (count, classes) = (anchors.size(0), positive(op, "num_classes", None)?);
    let anchors = of_shape(anchors, &[count, 4.into()], "the anchors")?;
    let of_anchors = |x: Tensor<'b>, what| {
        let x = of_shape(of_rank(x, 3, what)?, &[Dim::ONE, count, x.size(2)], what)?;
        x.size(2).needed().map(|width| (x.remove_axis(0), width as usize))
    };
    let (changes, width) = of_anchors(changes, "the box encodings")?;
    require!(width >= 4, "expected box encodings of at least 4 numbers, found {width}");
    let (scores, width) = of_anchors(scores, "the class predictions")?;
    require!(
        (classes..=classes + 1).contains(&width),
        "expected scores for {classes} classes and perhaps the background, found {width}"
    );
    let scores = scores.slice_axis(1, width - classes..width);

    let (most, listed) =
        (op.size("max_detections")?, positive(op, "max_classes_per_detection", None)?);
    limits::check_shape(&[most, listed, 4])?;
    let (limit, threshold) = (op.float("nms_iou_threshold")?, op.float("nms_score_threshold")?);
    require!(limit > 0.0 && limit <= 1.0, "`nms_iou_threshold` is {limit}, outside (0, 1]");
    let boxes = decoded(op, changes, anchors)?;
    let is_flipped = boxes.slice_axis(1, 0..2).gt(boxes.slice_axis(1, 2..4));
    op.check(!is_flipped, "an anchor has a negative size", &[]);
    let suppression = Suppression {
        overlap: Overlap::Boxes(boxes),
        limit: op.builder.scalar(F32, limit),
        is_inclusive: false,
        most: op.builder.size(hlo::ElementType::I64, most.into()),
        capacity: most.into(),
    };

    let (found, [boxes, scores, labels]) = if op.flag_or("use_regular_nms", false)? {
        let most_of_each = positive(op, "detections_per_class", Some(100))?;
        let (scores, most_of_each) =
            (scores.transpose(&[1, 0]), op.builder.size(I32, most_of_each.into()));
        let picked = suppression.pick_among_classes(scores, scores.ge(threshold), most_of_each)?;
        (picked.count, picked.detections(boxes, scores))
    } else {
        // Each anchor competes with its best score, and then lists its best classes.
        let best = scores.reduce_max(&[1]);
        let picked = suppression.pick(best, best.ge(threshold))?;
        let (rows, k) = (take(never_empty(scores), 0, picked.positions), listed.min(classes));
        let [scores, labels] = match k {
            1 => [rows.reduce_max(&[1]), position_of(rows, Binary::Maximum, 1)]
                .map(|x| x.insert_axis(1)),
            _ => op.add_many(TopK { k }, &[rows]).map(|both| [both[0], both[1]])?,
        };
        let boxes = picked.rows(boxes, picked.positions).broadcast(&[most, k, 4], &[0, 2]);
        let rows = [boxes, picked.zeroed(scores), picked.zeroed(labels.convert(F32))].map(|x| {
            let rest = &x.sizes()[2..];
            x.padded_to(&[&[most.into(), listed.into()], rest].concat())
                .reshape(&[&[(most * listed).into()], rest].concat())
        });
        (picked.count, rows)
    };
    let whole = |x: Tensor<'b>| {
        x.padded_to(&[&[(most * listed).into()], &x.sizes()[1..]].concat()).insert_axis(0)
    };
    Ok([whole(boxes), whole(labels), whole(scores), found.convert(F32).reshape(&[1])][..].into())
}
