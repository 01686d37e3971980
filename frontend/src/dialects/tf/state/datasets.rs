//! Datasets that are made of tensors, and their reduction as a loop.

use hlo::ElementType::I64;
use hlo::{Result, Tensor, require};

use super::{Body, Lowering, expected, on_handles, only};
use crate::lower::{Cell, Dataset, Object, Origin, Scope, Source, Tensors};

pub const OPS: &[Lowering] = &[
    on_handles("TensorSliceDataset", |op| yields(op, &op.operands, Vec::new())),
    on_handles("TensorDataset", |op| {
        let element = op.operands.iter().map(|&x| Ok(op.scope.value(x)?.insert_axis(0)));
        yields(op, &element.collect::<Result<Vec<_>>>()?, Vec::new())
    }),
    on_handles("RangeDataset", |op| {
        yields(op, &op.lower_as("tf.Range", &op.operands)?, Vec::new())
    }),
    on_handles("MapDataset", |op| {
        let (input, further) = op.first_and_rest()?;
        let mut dataset = dataset(op, input)?;
        let further = further.iter().map(|&x| op.scope.keep(Some(x))).collect();
        dataset.maps.push((op.text("f")?.into(), further));
        only(op.scope.handle(Object::Dataset(dataset)))
    }),
    on_handles("ZipDataset", |op| {
        let inputs = op.operands.iter().map(|&input| unmapped(op, input));
        let components = inputs.collect::<Result<Vec<_>>>()?.concat();
        let count = components.iter().map(|x| x.dim(0)).min().unwrap_or(0);
        yields(
            op,
            &Vec::from_iter(components.iter().map(|x| x.slice_axis(0, 0..count))),
            Vec::new(),
        )
    }),
    on_handles("TakeDataset", |op| part(op, |taken, _| 0..taken)),
    on_handles("SkipDataset", |op| part(op, |skipped, count| skipped..count)),
    on_handles("BatchDatasetV2", batch),
    on_handles("ReduceDataset", reduce),
];

fn dataset(op: &Source, handle: Tensor) -> Result<Dataset> {
    match op.scope.object(handle) {
        Some(Object::Dataset(dataset)) => Ok(dataset),
        other => Err(expected("a dataset", other)),
    }
}

fn read<'s>(scope: &'s Scope, cells: &[Cell]) -> Tensors<'s> {
    cells.iter().filter_map(|&cell| scope.read(cell, None)).collect()
}

fn unmapped<'b>(op: &Source<'b>, handle: Tensor) -> Result<Vec<Tensor<'b>>> {
    let dataset = dataset(op, handle)?;
    require!(dataset.maps.is_empty(), "this is not supported after a `map`: put the `map` last");
    Ok(read(op.scope, &dataset.components).into_vec())
}

fn yields<'b>(
    op: &Source<'b>,
    components: &[Tensor<'b>],
    maps: Vec<(crate::source::Name, Vec<Cell>)>,
) -> Result<Tensors<'b>> {
    let components = components.iter().map(|&x| op.scope.value(x)).collect::<Result<Vec<_>>>()?;
    require!(
        !components.is_empty()
            && components.iter().all(|x| x.rank() > 0 && x.dim(0) == components[0].dim(0)),
        "expected components with one size on their first axis"
    );
    let components = components.into_iter().map(|x| op.scope.keep(Some(x))).collect();
    only(op.scope.handle(Object::Dataset(Dataset { components, maps })))
}

/// `range` is given the op's count, for which a negative number means all, and the dataset's.
fn part<'b>(
    op: &Source<'b>,
    range: fn(usize, usize) -> std::ops::Range<usize>,
) -> Result<Tensors<'b>> {
    let [input, count] = op.operands()?;
    let (Dataset { components, maps }, count) =
        (dataset(op, input)?, op.count(count, "the count")?);
    let part = |x: &Tensor<'b>| x.slice_axis(0, range((count as usize).min(x.dim(0)), x.dim(0)));
    yields(op, &Vec::from_iter(read(op.scope, &components).iter().map(part)), maps)
}

fn batch<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [input, size, drops] = op.operands()?;
    let (components, size) = (unmapped(op, input)?, op.count(size, "the batch size")?);
    require!(size > 0, "expected a positive batch size, found {size}");
    let (size, count) = (size as usize, components[0].dim(0));
    require!(
        count.is_multiple_of(size) || op.count(drops.convert(I64), "`drop_remainder`")? != 0,
        "a smaller last batch is not supported: set `drop_remainder`"
    );
    let batched = |x: &Tensor<'b>| {
        let whole = x.slice_axis(0, 0..count - count % size);
        whole.reshape(&[&[count / size, size], &x.dims()[1..]].concat())
    };
    yields(op, &Vec::from_iter(components.iter().map(batched)), Vec::new())
}

fn reduce<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (outer, (input, rest)) = (op.scope, op.first_and_rest()?);
    let Dataset { components, maps } = dataset(op, input)?;
    let state_count = op.required("Tstate", "a list of types", |types| types.list())?.len();
    require!(state_count <= rest.len(), "expected an operand for each of `Tstate`");
    let (initial, further) = rest.split_at(state_count);
    let count = read(outer, &components)[0].dim(0);
    if count == 0 {
        return Ok(initial.into());
    }
    let carried = |x| Ok(outer.cell(Origin::Cell(outer.keep(Some(outer.value(x)?)))));
    let state = initial.iter().copied().map(carried).collect::<Result<Vec<_>>>()?;
    let counter = carried(op.builder.integer(I64, 0))?;
    let repetition = outer.repeat_while(|before, inside| {
        let position = read(inside, &[counter])[0];
        let row = |x: Tensor<'_>| {
            let (mut sizes, mut starts) = (x.dims(), vec![position.full_like(0); x.rank()]);
            (sizes[0], starts[0]) = (1, position);
            inside.builder.tensor(x.value).dynamic_slice(&starts, &sizes).remove_axis(0)
        };
        let mut element: Tensors = read(inside, &components).into_iter().map(row).collect();
        for (name, further) in &maps {
            element.extend(read(inside, further));
            element = Body::Function(op.function(name)?).run(op, inside, element)?;
        }
        let further = further.iter().map(|x| inside.import(outer.depth, x.value));
        let arguments = read(inside, &state).into_iter().chain(element).chain(further).collect();
        let next = Body::named(op, "f")?.run(op, inside, arguments)?;
        require!(next.len() == state.len(), "expected the function to return the new state");
        for (&cell, value) in state.iter().zip(next) {
            inside.write(cell, inside.value(value)?);
        }
        inside.write(counter, position + 1);
        Ok(read(before, &[counter])[0].lt(count))
    })?;
    repetition.add()?.into_iter().for_each(|(cell, value)| outer.write(cell, value));
    Ok(read(outer, &state))
}
