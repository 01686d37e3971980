//! Keeps an image's features innermost from layer to layer, whatever order the model names. A
//! convolution's result is transposed, the transpose sinks, and the next convolution absorbs it.

use crate::Tensor;
use crate::ops::{Convolution, Transpose, inverse_permutation, pick};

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

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::*;
    use crate::ElementType::I32;
    use crate::ops::{Binary, ReduceWindow, WindowAxis};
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
