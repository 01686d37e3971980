//! Datasets that are made of tensors, and their reduction as a loop.

use hlo::ElementType::I64;
use hlo::{Result, Tensor, require};

use super::{Lowering, on_values, only};
use crate::lower::{
    Body, Cell, Dataset, Kept, Object, Origin, Scope, Source, Tensors, Value, Values, expected,
    to_values,
};

pub const OPS: &[Lowering] = &[
    on_values("TensorSliceDataset", |op| yields(op, &op.scope.tensors(&op.values)?, Vec::new())),
    on_values("TensorDataset", |op| {
        let element = op.values.iter().map(|&x| Ok(op.tensor(x)?.insert_axis(0)));
        yields(op, &element.collect::<Result<Vec<_>>>()?, Vec::new())
    }),
    on_values("RangeDataset", |op| {
        yields(op, &op.lower_as("tf.Range", &op.scope.tensors(&op.values)?)?, Vec::new())
    }),
    on_values("MapDataset", |op| {
        let (input, further) = op.first_and_rest()?;
        let mut dataset = dataset(op, input)?;
        let further = further.iter().map(|&x| op.scope.keep_value(x)).collect();
        dataset.maps.push((op.text("f")?.into(), further));
        only(op.scope.new_object(Object::Dataset(dataset)))
    }),
    on_values("ZipDataset", |op| {
        let inputs = op.values.iter().map(|&input| unmapped(op, input));
        let components = inputs.collect::<Result<Vec<_>>>()?.concat();
        let count = components.iter().map(|x| x.dim(0)).min().unwrap_or(0);
        yields(
            op,
            &Vec::from_iter(components.iter().map(|x| x.slice_axis(0, 0..count))),
            Vec::new(),
        )
    }),
    on_values("TakeDataset", |op| part(op, |taken, _| 0..taken)),
    on_values("SkipDataset", |op| part(op, |skipped, count| skipped..count)),
    on_values("BatchDatasetV2", batch),
    on_values("ReduceDataset", reduce).stateful(),
];

fn dataset(op: &Source, handle: Value) -> Result<Dataset> {
    match op.scope.object(handle) {
        Some(Object::Dataset(dataset)) => Ok(dataset),
        other => Err(expected("a dataset", other)),
    }
}

fn read<'s>(scope: &'s Scope, cells: &[Cell]) -> Tensors<'s> {
    cells.iter().filter_map(|&cell| scope.read(cell, None)).collect()
}

fn unmapped<'b>(op: &Source<'b>, handle: Value) -> Result<Vec<Tensor<'b>>> {
    let dataset = dataset(op, handle)?;
    require!(dataset.maps.is_empty(), "this is not supported after a `map`: put the `map` last");
    Ok(read(op.scope, &dataset.components).into_vec())
}

fn yields<'b>(
    op: &Source<'b>,
    components: &[Tensor<'b>],
    maps: Vec<(crate::source::Name, Vec<Kept>)>,
) -> Result<Values<'b>> {
    require!(
        !components.is_empty()
            && components.iter().all(|x| x.rank() > 0 && x.dim(0) == components[0].dim(0)),
        "expected components with one size on their first axis"
    );
    let components = components.iter().map(|&x| op.scope.keep(Some(x))).collect();
    only(op.scope.new_object(Object::Dataset(Dataset { components, maps })))
}

/// `range` is given the op's count, for which a negative number means all, and the dataset's.
fn part<'b>(
    op: &Source<'b>,
    range: fn(usize, usize) -> std::ops::Range<usize>,
) -> Result<Values<'b>> {
    let [input, count] = op.values()?;
    let (Dataset { components, maps }, count) =
        (dataset(op, input)?, op.count(count, "the count")?);
    let part = |x: &Tensor<'b>| x.slice_axis(0, range((count as usize).min(x.dim(0)), x.dim(0)));
    yields(op, &Vec::from_iter(read(op.scope, &components).iter().map(part)), maps)
}

fn batch<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [input, size, drops] = op.values()?;
    let (components, size) = (unmapped(op, input)?, op.count(size, "the batch size")?);
    require!(size > 0, "expected a positive batch size, found {size}");
    let (size, count) = (size as usize, components[0].dim(0));
    require!(
        count.is_multiple_of(size)
            || op.const_integer(op.tensor(drops)?.convert(I64), "`drop_remainder`")? != 0,
        "a smaller last batch is not supported: set `drop_remainder`"
    );
    let batched = |x: &Tensor<'b>| {
        let whole = x.slice_axis(0, 0..count - count % size);
        whole.reshape(&[&[count / size, size], &x.dims()[1..]].concat())
    };
    yields(op, &Vec::from_iter(components.iter().map(batched)), Vec::new())
}

fn reduce<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (outer, (input, rest)) = (op.scope, op.first_and_rest()?);
    let Dataset { components, maps } = dataset(op, input)?;
    let state_count = op.required("Tstate", "a list of types", |types| types.list())?.len();
    require!(state_count <= rest.len(), "expected an operand for each of `Tstate`");
    let (initial, further) = rest.split_at(state_count);
    let count = read(outer, &components)[0].dim(0);
    if count == 0 {
        return Ok(initial.into());
    }
    let carried = |x| Ok(outer.cell(Origin::Cell(outer.keep(Some(outer.tensor(x)?)))));
    let state = initial.iter().copied().map(carried).collect::<Result<Vec<_>>>()?;
    let counter = carried(op.builder.integer(I64, 0).into())?;
    let repetition = outer.repeat_while(|before, inside| {
        let position = read(inside, &[counter])[0];
        let row = |x: Tensor<'_>| {
            let (mut sizes, mut starts) = (x.dims(), vec![position.full_like(0); x.rank()]);
            (sizes[0], starts[0]) = (1, position);
            inside.builder.tensor(x.value).dynamic_slice(&starts, &sizes).remove_axis(0)
        };
        let mut element = to_values(read(inside, &components).into_iter().map(row));
        for (name, further) in &maps {
            element.extend(further.iter().filter_map(|&kept| inside.recall(kept)));
            element = Body::Function(op.function(name)?).run(op, inside, element)?;
        }
        let further = further.iter().map(|&x| inside.import_value(outer.depth, x));
        let arguments =
            to_values(read(inside, &state)).into_iter().chain(element).chain(further).collect();
        let next = Body::named(op, "f")?.run(op, inside, arguments)?;
        require!(next.len() == state.len(), "expected the function to return the new state");
        for (&cell, value) in state.iter().zip(next) {
            inside.write(cell, inside.tensor(value)?);
        }
        inside.write(counter, position + 1);
        Ok(read(before, &[counter])[0].lt(count))
    })?;
    repetition.add()?.into_iter().for_each(|(cell, value)| outer.write(cell, value));
    Ok(to_values(read(outer, &state)))
}
