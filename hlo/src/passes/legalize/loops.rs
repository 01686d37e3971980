//! Ops whose regions can do anything, as loops over single elements of flattened tensors.

use crate::ElementType::{I64, U64};
use crate::ops::{
    Gather, Map, ReduceWindow, Scatter, Sort, Window, inverse_permutation, other_axes, pick,
};
use crate::{Axes, Builder, Dim, Op, Region, Result, Shape, Sizes, Tensor};

/// `first` is the type of the op's first result.
pub fn expand<'b>(
    builder: &'b Builder,
    op: &Op,
    x: &[Tensor<'b>],
    first: &Shape,
) -> Result<Vec<Tensor<'b>>> {
    let flat = match op {
        Op::Map(op) => map(op, x, first)?,
        Op::Reduce(op) => {
            let count = op.body.results().len();
            let order = [&other_axes(x[0].rank(), &op.axes)[..], &op.axes].concat();
            let inputs: Vec<_> = x[..count].iter().map(|x| x.transpose(&order)).collect();
            reduce_rows(&op.body, &inputs, &x[count..], first.len())?
        }
        Op::ReduceWindow(op) => reduce_window(op, x, first.len())?,
        Op::Scatter(op) => scatter(op, x)?,
        Op::Sort(op) => return sort(builder, op, x),
        _ => unreachable!("{} has no region over scalars", op.name()),
    };
    Ok(flat.into_iter().map(|result| result.reshape(&first.dims)).collect())
}

fn flattened<'b>(tensors: &[Tensor<'b>]) -> Vec<Tensor<'b>> {
    tensors.iter().map(|x| x.reshape(&[x.count()])).collect()
}

fn load<'b>(vectors: &[Tensor<'b>], position: Tensor<'b>) -> Vec<Tensor<'b>> {
    vectors.iter().map(|vector| vector.dynamic_slice(&[position], &[1]).to_scalar()).collect()
}

fn store<'b>(
    vectors: &[Tensor<'b>],
    position: Tensor<'b>,
    values: &[Tensor<'b>],
) -> Vec<Tensor<'b>> {
    let update = |(vector, value): (&Tensor<'b>, &Tensor<'b>)| {
        vector.dynamic_update_slice(value.reshape(&[1]), &[position])
    };
    vectors.iter().zip(values).map(update).collect()
}

fn choose<'b>(
    predicate: Tensor<'b>,
    on_true: &[Tensor<'b>],
    on_false: &[Tensor<'b>],
) -> Vec<Tensor<'b>> {
    on_true.iter().zip(on_false).map(|(&a, &b)| predicate.select(a, b)).collect()
}

fn map<'b>(op: &Map, x: &[Tensor<'b>], result: &Shape) -> Result<Vec<Tensor<'b>>> {
    let builder = x[0].builder;
    let fixed = [&flattened(&x[..op.inputs]), &x[op.inputs..]].concat();
    let output = builder.zeros(result.with_dims(&[result.len()]));
    builder.repeat(result.len(), &[output], &fixed, |position, output, fixed| {
        let (inputs, captures) = fixed.split_at(op.inputs);
        let values =
            position.builder.inline(&op.body, &[&load(inputs, position), captures].concat())?;
        Ok(store(output, position, &values))
    })
}

/// Reduces each of `rows` equal runs of the inputs. `rest` is the initial values and the captures.
fn reduce_rows<'b>(
    body: &Region,
    inputs: &[Tensor<'b>],
    rest: &[Tensor<'b>],
    rows: Dim,
) -> Result<Vec<Tensor<'b>>> {
    let (builder, count, length) = (inputs[0].builder, inputs.len(), inputs[0].count() / rows);
    let outputs: Vec<_> = inputs.iter().map(|x| builder.zeros(x.ty().with_dims(&[rows]))).collect();
    builder.repeat(rows, &outputs, &[&flattened(inputs), rest].concat(), |row, outputs, fixed| {
        let (inputs, initial, captures) =
            (&fixed[..count], &fixed[count..2 * count], &fixed[2 * count..]);
        let fixed = [&[row * length], inputs, captures].concat();
        let totals = row.builder.repeat(length, initial, &fixed, |step, totals, fixed| {
            let (inputs, captures) = fixed[1..].split_at(count);
            step.builder.inline(body, &[totals, &load(inputs, fixed[0] + step), captures].concat())
        })?;
        Ok(store(outputs, row, &totals))
    })
}

fn reduce_window<'b>(
    op: &ReduceWindow,
    x: &[Tensor<'b>],
    placements: Dim,
) -> Result<Vec<Tensor<'b>>> {
    let (inputs, rest) = x.split_at(op.body.results().len());
    let padding: Vec<_> = op.window.iter().map(|axis| axis.padding).collect();
    let window = Window {
        sizes: op.window.iter().map(|axis| axis.size).collect(),
        strides: op.window.iter().map(|axis| axis.stride).collect(),
        dilations: op.window.iter().map(|axis| axis.dilation).collect(),
    };
    let windows = |(x, &initial): (&Tensor<'b>, &Tensor<'b>)| {
        x.builder.add(window.clone(), &[x.pad(initial, &padding)])
    };
    reduce_rows(
        &op.body,
        &inputs.iter().zip(rest).map(windows).collect::<Vec<_>>(),
        rest,
        placements,
    )
}

fn scatter<'b>(op: &Scatter, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, axes, count) = (x[0].builder, &op.axes, op.body.results().len());
    let (inputs, indices, updates, captures) =
        (&x[..count], x[count], &x[count + 1..=2 * count], &x[2 * count + 1..]);
    let (dims, update_dims) = (x[0].sizes(), updates[0].sizes());
    let sizes = axes.window_sizes(dims.len(), &updates[0].ty());

    // The same windows, gathered from the positions themselves, say where each update goes.
    let positions = builder.iota(Shape::new(I64, &[x[0].count()]), 0).reshape(&dims);
    let targets =
        builder.add(Gather { axes: axes.clone(), sizes: sizes.clone() }, &[positions, indices]);
    let vectors = if axes.index_vector == indices.rank() {
        indices.insert_axis(indices.rank())
    } else {
        indices
    };
    let last_starts = axes.start_map.iter().map(|&axis| dims[axis] - sizes[axis]);
    let last_starts = builder.sizes(U64, &Vec::from_iter(last_starts));
    let fits =
        vectors.convert(U64).le(last_starts.broadcast(&vectors.sizes(), &[axes.index_vector]));
    let batch = other_axes(update_dims.len(), &axes.window);
    let inside = fits.all(&[axes.index_vector]).broadcast(&update_dims, &batch);

    let order = [&batch[..], &axes.window].concat();
    let streams: Vec<_> =
        [targets, inside].iter().chain(updates).map(|x| x.transpose(&order)).collect();
    builder.repeat(
        targets.count(),
        &flattened(inputs),
        &[&flattened(&streams), captures].concat(),
        |step, outputs, fixed| {
            let (streams, captures) = fixed.split_at(count + 2);
            let current = load(streams, step);
            let (target, inside, old) = (current[0], current[1], load(outputs, current[0]));
            let new = step.builder.inline(&op.body, &[&old, &current[2..], captures].concat())?;
            Ok(store(outputs, target, &choose(inside, &new, &old)))
        },
    )
}

/// A bottom-up merge sort. Each pass writes every element of every line once.
fn sort<'b>(builder: &'b Builder, op: &Sort, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (inputs, captures) = x.split_at(op.inputs);
    let (total, length) = (x[0].count(), x[0].size(op.axis));
    let order: Axes = other_axes(x[0].rank(), &[op.axis]).into_iter().chain([op.axis]).collect();
    let lines: Vec<_> = inputs.iter().map(|x| x.transpose(&order)).collect();
    let passes = length.doublings();
    let sorted =
        builder.repeat(passes, &flattened(&lines), captures, |pass, sources, captures| {
            let (zero, width) = (pass.full_like(0), pass.full_like(1) << pass);
            let (carried, fixed) =
                ([&[zero, zero], sources].concat(), [&[width], sources, captures].concat());
            let merged =
                pass.builder.repeat(total, &carried, &fixed, |position, carried, fixed| {
                    let (width, (sources, captures)) = (fixed[0], fixed[1..].split_at(op.inputs));
                    let (within, line_end) =
                        (position % length, position - position % length + length);
                    let start = position - within % (width * 2);
                    let (middle, end) =
                        ((start + width).min(line_end), (start + width * 2).min(line_end));
                    let cursors = choose(position.eq(start), &[start, middle], &carried[..2]);
                    let (left, right) = (load(sources, cursors[0]), load(sources, cursors[1]));
                    let pairs = right.iter().zip(&left).flat_map(|(&right, &left)| [right, left]);
                    let precedes = position.builder.inline(
                        &op.comparator,
                        &pairs.chain(captures.iter().copied()).collect::<Vec<_>>(),
                    )?[0];
                    let takes_right = cursors[0].ge(middle) | cursors[1].lt(end) & precedes;
                    let cursors = choose(
                        takes_right,
                        &[cursors[0], cursors[1] + 1],
                        &[cursors[0] + 1, cursors[1]],
                    );
                    Ok([
                        cursors,
                        store(&carried[2..], position, &choose(takes_right, &right, &left)),
                    ]
                    .concat())
                })?;
            Ok(merged[2..].to_vec())
        })?;
    let dims: Sizes = pick(&x[0].sizes(), &order);
    Ok(sorted.iter().map(|x| x.reshape(&dims).transpose(&inverse_permutation(&order))).collect())
}
