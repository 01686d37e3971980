//! Loops that HLO spells out with `while`.

use hlo::ops::While;
use hlo::{Builder, Dim, ElementType, Region, Result, Tensor, require};

/// Steps along an axis. The body takes a slice of each input, the carried values and its captures,
/// and returns a slice of each output and the next carried values.
pub struct Scan {
    pub axis: usize,
    pub length: Dim,
    pub is_reversed: bool,
    pub body: Region,
}

impl Scan {
    /// Returns the outputs, and then the last carried values.
    pub fn apply<'b>(
        &self,
        builder: &'b Builder,
        inputs: &[Tensor<'b>],
        initial: &[Tensor<'b>],
        captures: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let mut slices = self.body.types(self.body.results());
        require!(slices.len() >= initial.len(), "expected the body to return each carried value");
        slices.truncate(slices.len() - initial.len());
        let mut state = vec![builder.integer(ElementType::I64, 0)];
        for mut ty in slices {
            require!(
                self.axis <= ty.rank(),
                "an output of {ty} cannot have the axis {}",
                self.axis
            );
            ty.dims.insert(self.axis, self.length);
            state.push(builder.zeros(&ty));
        }
        let outputs = state.len() - 1;
        state.extend(initial);
        if self.length != 0 {
            let operands = [&state, inputs, captures].concat();
            let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
            let condition = Builder::function(&types, |_, x| vec![x[0].lt(self.length)])?.into();
            let inner = Builder::new();
            let parameters: Vec<_> = types.into_iter().map(|ty| inner.parameter(ty)).collect();
            let (before, fixed) = parameters.split_at(state.len());
            let after =
                self.step(before[0], before[1..].split_at(outputs), fixed.split_at(inputs.len()))?;
            let body = inner.finish(&after)?.into();
            state = builder.try_add(While { condition, body }, &operands)?.into_vec();
        }
        Ok(state.split_off(1))
    }

    fn step<'b>(
        &self,
        count: Tensor<'b>,
        (outputs, carried): (&[Tensor<'b>], &[Tensor<'b>]),
        (inputs, captures): (&[Tensor<'b>], &[Tensor<'b>]),
    ) -> Result<Vec<Tensor<'b>>> {
        let position =
            if self.is_reversed { count.full_like(self.length - 1) - count } else { count };
        let starts = |x: Tensor| -> Vec<_> {
            (0..x.rank())
                .map(|axis| if axis == self.axis { position } else { count.full_like(0) })
                .collect()
        };
        let slice = |&x: &Tensor<'b>| {
            let mut sizes = x.sizes();
            sizes[self.axis] = Dim::ONE;
            x.dynamic_slice(&starts(x), &sizes).remove_axis(self.axis)
        };
        let arguments = [&inputs.iter().map(slice).collect::<Vec<_>>(), carried, captures].concat();
        let mut results = count.builder.inline(&self.body, &arguments)?;
        for (result, &output) in results.iter_mut().zip(outputs) {
            *result = output.dynamic_update_slice(result.insert_axis(self.axis), &starts(output));
        }
        results.insert(0, count + 1);
        Ok(results)
    }
}

/// The first `C` tensors, and the `F` after them.
fn split<'r, const C: usize, const F: usize>(
    all: &[Tensor<'r>],
) -> ([Tensor<'r>; C], [Tensor<'r>; F]) {
    (std::array::from_fn(|i| all[i]), std::array::from_fn(|i| all[C + i]))
}

/// Replaces the carried values by what `body` makes of them and the fixed ones, while `test` holds.
pub fn repeat_while<'b, const C: usize, const F: usize>(
    carried: [Tensor<'b>; C],
    fixed: [Tensor<'b>; F],
    test: impl for<'r> FnOnce([Tensor<'r>; C], [Tensor<'r>; F]) -> Tensor<'r>,
    body: impl for<'r> FnOnce([Tensor<'r>; C], [Tensor<'r>; F]) -> Result<[Tensor<'r>; C]>,
) -> Result<[Tensor<'b>; C]> {
    let (builder, operands) = (carried[0].builder, [&carried[..], &fixed].concat());
    builder.status()?;
    let types = Vec::from_iter(operands.iter().map(|operand| operand.ty()));
    let condition = Builder::function(&types, |_, x| {
        let (carried, fixed) = split(x);
        vec![test(carried, fixed)]
    })?;
    let body = Builder::try_function(&types, |inner, x| {
        inner.set_location(builder.location());
        let (carried, fixed) = split(x);
        body(carried, fixed).map(Vec::from)
    })?;
    let op = While { condition: condition.into(), body: body.into() };
    Ok(split::<C, 0>(&builder.try_add(op, &operands)?).0)
}

/// Stacks what `body` makes of each slice along the inputs' first axis and the fixed values.
pub fn for_each<'b, const N: usize, const F: usize, const R: usize>(
    inputs: [Tensor<'b>; N],
    fixed: [Tensor<'b>; F],
    body: impl for<'r> FnOnce([Tensor<'r>; N], [Tensor<'r>; F]) -> Result<[Tensor<'r>; R]>,
) -> Result<[Tensor<'b>; R]> {
    let (builder, length) = (inputs[0].builder, inputs[0].size(0));
    builder.status()?;
    if length == 1 {
        return Ok(body(inputs.map(|x| x.remove_axis(0)), fixed)?.map(|x| x.insert_axis(0)));
    }
    let slices = inputs.iter().map(|x| x.ty().with_dims(&x.sizes()[1..]));
    let types = Vec::from_iter(slices.chain(fixed.map(Tensor::ty)));
    let body = Builder::try_function(&types, |inner, x| {
        inner.set_location(builder.location());
        let (slices, fixed) = split(x);
        body(slices, fixed).map(Vec::from)
    })?;
    let scan = Scan { axis: 0, length, is_reversed: false, body: body.into() };
    Ok(split::<R, 0>(&scan.apply(builder, &inputs, &[], &fixed)?).0)
}

/// Applies a formula that needs fixed sizes to the last `rank` axes of `x`. If the data decides the
/// size of the axes before them, that is a loop.
pub fn on_fixed_slices<'b>(
    x: Tensor<'b>,
    rank: usize,
    formula: impl for<'r> FnOnce(Tensor<'r>) -> Result<Tensor<'r>>,
) -> Result<Tensor<'b>> {
    let sizes = x.sizes();
    let (batch, own) = sizes.split_at(sizes.len().saturating_sub(rank));
    if !batch.iter().any(|size| size.depends_on_data()) {
        return formula(x);
    }
    let slices = x.reshape(&[&[batch.iter().product()], own].concat());
    let [y] = for_each([slices], [], |[x], []| Ok([formula(x)?]))?;
    Ok(y.reshape(&[batch, &y.sizes()[1..]].concat()))
}
