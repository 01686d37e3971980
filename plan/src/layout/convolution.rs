//! A convolution is a product with a view of every window of its input.

use hlo::ops::{Convolution, WindowAxis, inverse_permutation, pick};
use hlo::{Axes, Shape, Sizes, Tensor};

use super::product::{Factor, Product};
use super::views::transposed;
use super::window::windows;

/// The result's axes are the batch, the spatial axes, the group and the feature within it, so that
/// features fill the vectors whatever order the model keeps them in.
pub fn product<'b>(
    op: &Convolution,
    input: Tensor<'b>,
    kernel: Tensor<'b>,
    result: &Shape,
) -> Product<'b> {
    let spatial = op.window.len();
    let mut sliding = vec![WindowAxis::new(1, 1); spatial + 2];
    op.window.iter().zip(&op.input[1..]).for_each(|(&window, &axis)| sliding[axis] = window);
    let zero = input.builder.zeros(Shape::scalar(input.element()));
    let order: Axes =
        op.input.iter().copied().chain(op.input.iter().map(|axis| axis + spatial + 2)).collect();
    let patches = windows(input, zero, &sliding).transpose(&order);

    let (output, kernel_dims) = (pick(&result.dims, &op.output), pick(&kernel.sizes(), &op.kernel));
    let groups = op.feature_groups * op.batch_groups;
    let mut sizes = Sizes::from(&output[..=spatial]);
    sizes.extend([groups.into(), output[spatial + 1] / groups]);
    sizes.extend_from_slice(&kernel_dims[..=spatial]);

    let (group, feature, rank) = (spatial + 1, spatial + 2, spatial + 3);
    let (taps, channel) = (rank..rank + spatial, rank + spatial);
    let group_if = |grouped: bool| grouped.then_some(group);
    let input_loops = group_if(op.batch_groups > 1)
        .into_iter()
        .chain(0..=spatial)
        .chain(group_if(op.batch_groups == 1))
        .chain([channel])
        .chain(taps.clone());
    let factor = |tensor: Tensor<'b>, loops: Axes| Factor {
        tensor: tensor.reshape(&pick(&sizes, &loops)),
        loops,
    };
    let factors = [
        factor(patches, input_loops.collect()),
        factor(kernel.transpose(&op.kernel), taps.chain([channel, group, feature]).collect()),
    ];
    Product { factors, sizes, rank, element: op.element }
}

/// Puts the result of [`product`] in the convolution's order.
pub fn result<'b>(op: &Convolution, product: Tensor<'b>, ty: &Shape) -> Tensor<'b> {
    transposed(product.reshape(&pick(&ty.dims, &op.output)), &inverse_permutation(&op.output))
}
