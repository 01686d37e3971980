//! Keeps an image's features innermost from layer to layer, whatever order the model names. A
//! convolution's result is transposed, the transpose sinks, and the next convolution absorbs it.

use crate::ops::{Convolution, Padding, Transpose, WindowAxis, inverse_permutation, pick};
use crate::{Dim, Tensor};

/// convolution(x, w) => transpose(convolution(x, w)) with features last
pub(super) fn features_last(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, operands) = t.as_op::<Convolution, 2>().filter(|(op, _)| !op.output.is_sorted())?;
    let permutation = inverse_permutation(&op.output);
    let op = Convolution { output: (0..t.rank()).collect(), ..op };
    Some(t.builder.add(op, &operands).transpose(&permutation))
}

/// convolution(transpose(x), w) => convolution(x, w)
pub(super) fn convolution_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [input, kernel]) = t.as_op::<Convolution, 2>()?;
    let (Transpose { permutation }, [x]) = input.as_op::<Transpose, 1>()?;
    Some(t.builder.add(Convolution { input: pick(&permutation, &op.input), ..op }, &[x, kernel]))
}

/// A convolution of an input with zeros between its elements, as a transposed one is => one for
/// each phase of the result, over the taps that meet no such zero, interleaved
pub(super) fn skip_dilation(t: Tensor<'_>) -> Option<Tensor<'_>> {
    const LEAST_MULTIPLICATIONS: usize = 1 << 20;
    const MOST_PHASES: usize = 16;
    let (op, [input, kernel]) = t.as_op::<Convolution, 2>()?;
    let phases = |axis: &WindowAxis| axis.padding.interior + 1;
    let suits = |axis: &WindowAxis| {
        phases(axis) > 1
            && axis.size.is_at_least(phases(axis))
            && axis.stride == 1
            && axis.dilation == 1
    };
    let spatial = op.window.iter().position(suits)?;
    let work = (t.count() * kernel.count() / kernel.size(op.kernel[t.rank() - 1])).hint();
    if work < LEAST_MULTIPLICATIONS
        || op.window.iter().map(phases).fold(1, usize::saturating_mul) > MOST_PHASES
    {
        return None;
    }
    let (window, axis) = (op.window[spatial], op.output[spatial + 1]);
    let (step, count) = (phases(&window), t.size(axis).div_ceil(phases(&window)));
    let before = window.padding.low.integer().filter(|_| !window.size.is_open())?;
    let phase = |phase: usize| {
        let first = (before - phase as i64).rem_euclid(step as i64);
        let (mut starts, mut strides) = (vec![0; t.rank()], vec![1; t.rank()]);
        (starts[op.kernel[spatial]], strides[op.kernel[spatial]]) = (first as usize, step);
        let taps = kernel.slice(&starts, &kernel.sizes(), &strides);
        let (size, low) =
            (taps.size(op.kernel[spatial]), (before - phase as i64 - first) / step as i64);
        let high = count + size - 1 - input.size(op.input[spatial + 1]) - low;
        let mut op = op.clone();
        op.window[spatial] =
            WindowAxis { padding: Padding::edges(low, high), ..WindowAxis::new(size, 1) };
        t.builder.add(op, &[input, taps])
    };
    let mut dims = t.sizes();
    dims[axis] = count * step;
    let interleaved = t.builder.stack(&(0..step).map(phase).collect::<Vec<_>>(), axis + 1);
    Some(interleaved.reshape(&dims).slice_axis(axis, Dim::ZERO..t.size(axis)))
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::*;
    use crate::ElementType::I32;
    use crate::ops::{Binary, ReduceWindow};
    use crate::{Region, Type};

    #[test]
    fn features_stay_last_between_layers() {
        fn layer(x: Tensor<'_>) -> Tensor<'_> {
            let op = Convolution {
                window: vec![WindowAxis::new(2, 1)],
                input: [0, 2, 1][..].into(),
                kernel: [2, 1, 0][..].into(),
                output: [0, 2, 1][..].into(),
                feature_groups: 1,
                batch_groups: 1,
                element: I32,
            };
            let y = x.builder.add(op, &[x, x.builder.iota(Type::new(I32, &[3, 3, 2]), 0)]);
            let bias = x.builder.iota(Type::new(I32, &[3]), 0).broadcast(&y.dims(), &[1]);
            let window = [1, 1, 2].map(|size| WindowAxis::new(size, 1)).into();
            let pool = ReduceWindow { window, body: Region::binary(Binary::Maximum, I32).unwrap() };
            x.builder.add(pool, &[y + bias, x.builder.integer(I32, 0)])
        }
        let one = "convolution broadcast_in_dim add reduce_window";
        check(
            I32,
            &[2, 3, 9],
            |x| layer(layer(x)),
            &format!("iota iota {one} {one} transpose").replacen(
                "iota convolution",
                "convolution iota",
                1,
            ),
        );
    }
}
