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
