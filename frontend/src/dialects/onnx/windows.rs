//! Convolutions and pooling, on tensors whose axes are a batch, channels and then space.

use hlo::ElementType::{self, I64};
use hlo::ops::{Binary, Convolution, Padding, WindowAxis};
use hlo::{Axes, Dim, Dims, Result, Shape, Sizes, Tensor, require};

use super::activations::swish;
use super::arguments::{along, counting, integers, of_rank_at_least, share, sizes_of};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::indexing::scatter_rows;
use crate::math::sizes::at_most;
use crate::math::{statistics, widely, window};

pub const OPS: &[Lowering] = &[
    one("Conv", convolution),
    one("ConvTranspose", transposed_convolution),
    many("CausalConvWithState", causal_convolution),
    many("MaxPool", maximum),
    node!("AveragePool", |op, [x]| average(op, x)?),
    node!("LpPool", |op, [x]| {
        let (window, _) = pooling(op, x)?;
        norm(op, x, |x| window::pool(x, Binary::Add, &window))?
    }),
    node!("GlobalAveragePool", |x| globally(x, statistics::mean)?),
    node!("GlobalMaxPool", |x| globally(x, Tensor::reduce_max)?),
    node!("GlobalLpPool", |op, [x]| {
        let sizes = globally(x, Tensor::sum)?.sizes();
        norm(op, x, |x| x.sum(&Axes::from_iter(2..x.rank())).reshape(&sizes))?
    }),
    one("MaxUnpool", unpool),
    one("Col2Im", columns_to_image),
];

/// A list with `count` numbers of at least `least`, which is also their default.
fn setting(op: &Source, name: &str, count: usize, least: usize) -> Result<Dims> {
    let values = op.sizes_or_empty(name)?;
    require!(
        [0, count].contains(&values.len())
            && values.iter().all(|value| (least..1 << 31).contains(value)),
        "expected `{name}` to be {count} numbers from {least} to 2^31, found {values:?}"
    );
    Ok(if values.is_empty() { Dims::from_elem(least, count) } else { values })
}

/// The strides, dilations and stated pads of a window with these sizes.
pub fn stated(op: &Source, kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
    let count = kernel.len();
    let (strides, dilations) =
        (setting(op, "strides", count, 1)?, setting(op, "dilations", count, 1)?);
    let pads = setting(op, "pads", 2 * count, 0)?;
    let axis = |i: usize| WindowAxis {
        dilation: dilations[i],
        padding: Padding::edges(pads[i], pads[count + i]),
        ..WindowAxis::new(kernel[i], strides[i])
    };
    Ok((0..count).map(axis).collect())
}

fn auto_pad(op: &Source) -> Result<&'static str> {
    op.word("auto_pad", &["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""])
}

/// The window on the spatial axes of `x`, with the padding that `auto_pad` asks for.
pub fn sliding(op: &Source, x: Tensor, kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
    require!(x.rank() == kernel.len() + 2, "{} does not suit a window of {kernel:?}", x.ty());
    let mut window = stated(op, kernel)?;
    for (axis, &size) in window.iter_mut().zip(&x.sizes()[2..]) {
        let mode = auto_pad(op)?;
        if !matches!(mode, "NOTSET" | "") {
            axis.padding = Padding::default();
        }
        if mode.starts_with("SAME") {
            window::pad_same(axis, size);
        }
        if mode == "SAME_LOWER" {
            let odd = (axis.padding.high - axis.padding.low).positive_part();
            axis.padding = Padding::edges(axis.padding.low + odd, axis.padding.high - odd);
        }
    }
    Ok(window)
}

/// A convolution of `x` with a kernel whose axes are outputs, inputs and then space.
pub fn convolve<'b>(
    [x, kernel]: [Tensor<'b>; 2],
    window: Vec<WindowAxis>,
    groups: usize,
    element: ElementType,
) -> Tensor<'b> {
    let spatial = || 2..window.len() + 2;
    let input: Axes = [0].into_iter().chain(spatial()).chain([1]).collect();
    let (kernel_axes, output) = (spatial().chain([1, 0]).collect(), input.clone());
    let op = Convolution {
        window,
        input,
        kernel: kernel_axes,
        output,
        feature_groups: groups,
        batch_groups: 1,
        element,
    };
    x.builder.add(op, &[x, kernel])
}

/// The window of a convolution, which must fit its input.
pub fn of_kernel(op: &Source, x: Tensor, kernel: Tensor) -> Result<Vec<WindowAxis>> {
    let window = sliding(op, x, &of_rank_at_least(kernel, 3, "the kernel")?.sizes()[2..])?;
    for (axis, &size) in window.iter().zip(&x.sizes()[2..]) {
        let least = axis.extent() - axis.padding.low - axis.padding.high;
        // An empty axis may stay empty.
        if !least.is_open() && least.is_above(1) {
            at_most(op.builder, least, size, || {
                format!("a size of {size} is less than the kernel's")
            })?;
        }
    }
    Ok(window)
}

pub fn with_bias<'b>(y: Tensor<'b>, bias: Option<Tensor<'b>>) -> Tensor<'b> {
    bias.map_or(y, |bias| y + along(bias, 1, y))
}

pub fn convolution<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, kernel], groups) = (op.leading()?, op.positive("group", Some(1))?);
    let y = convolve([x, kernel], of_kernel(op, x, kernel)?, groups, x.element());
    Ok(with_bias(y, op.given(2)))
}

fn transposed_convolution<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, kernel], groups) = (op.leading()?, op.positive("group", Some(1))?);
    let sizes = of_rank_at_least(kernel, 3, "the kernel")?.sizes();
    require!(x.rank() == kernel.rank(), "{} does not suit the kernel {}", x.ty(), kernel.ty());
    let (mut window, count, mode) = (stated(op, &sizes[2..])?, x.rank() - 2, auto_pad(op)?);
    let (extras, shape) =
        (setting(op, "output_padding", count, 0)?, op.sizes_or_empty("output_shape")?);
    for (i, axis) in window.iter_mut().enumerate() {
        let (size, reach) = (x.size(i + 2), axis.extent() - 1);
        let full = (size - 1) * axis.stride + axis.extent() + extras[i];
        let wanted = match shape.len().checked_sub(count) {
            Some(before) => Some(Dim::from(shape[before + i])),
            None => mode.starts_with("SAME").then(|| (size * axis.stride).min(full)),
        };
        let (low, high) = match wanted.map(|wanted| full - wanted) {
            Some(total) => {
                let cut = total.positive_part();
                let low = if mode == "SAME_UPPER" { cut / 2 } else { cut - cut / 2 };
                (low, total - low)
            }
            None => (axis.padding.low, axis.padding.high),
        };
        let mut padding = Padding { low: reach - low, high: Dim::ZERO, interior: axis.stride - 1 };
        padding.high = full - low - high + reach - padding.padded_size(size);
        *axis = WindowAxis { stride: 1, padding, ..*axis };
        at_most(op.builder, 1, size, || "an empty input cannot be enlarged".into())?;
    }
    let (inputs, outputs) = (share(sizes[0], groups, "channels")?, sizes[1]);
    let order: Axes = [0, 2, 1].into_iter().chain(3..count + 3).collect();
    let kernel = kernel
        .reverse(&Axes::from_iter(2..count + 2))
        .reshape(&[&[groups.into(), inputs], &sizes[1..]].concat())
        .transpose(&order)
        .reshape(&[&[outputs * groups, inputs], &sizes[2..]].concat());
    Ok(with_bias(convolve([x, kernel], window, groups, x.element()), op.given(2)))
}

fn causal_convolution<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, kernel] = op.leading()?;
    let ([batch, channels, length], [_, _, taps]) =
        (sizes_of(x, "the input")?, sizes_of(kernel, "the weight")?);
    let window =
        WindowAxis { dilation: op.positive("dilation", Some(1))?, ..WindowAxis::new(taps, 1) };
    let ty = x.ty().with_dims(&[batch, channels, window.extent() - 1]);
    let past = op.given(3).unwrap_or_else(|| op.builder.zeros(&ty));
    require!(past.ty().equals(&ty)?, "expected a state of {ty}, found {}", past.ty());
    let whole = op.builder.concatenate(&[past, x], 2);
    let y = convolve([whole, kernel], vec![window], channels.needed()? as usize, x.element());
    let y = with_bias(y, op.given(2));
    let y = if op.word("activation", &["none", "silu", "swish"])? == "none" {
        y
    } else {
        swish(y, 1.0)
    };
    Ok([y, whole.slice_axis(2, length..whole.size(2))][..].into())
}

/// The window on all axes, and for each its padding before `ceil_mode` adds to it.
fn pooling(op: &Source, x: Tensor) -> Result<(Vec<WindowAxis>, Vec<Padding>)> {
    let count = of_rank_at_least(x, 3, "the input")?.rank() - 2;
    op.sizes("kernel_shape")?;
    let spatial = sliding(op, x, &Dim::all(&setting(op, "kernel_shape", count, 1)?))?;
    let mut window = [vec![WindowAxis::new(1, 1); 2], spatial].concat();
    let stated = window.iter().map(|axis| axis.padding).collect();
    let rounds_up = op.is_set("ceil_mode")? && !auto_pad(op)?.starts_with("SAME");
    for (axis, size) in
        window.iter_mut().zip(x.sizes()).filter(|(axis, _)| rounds_up && axis.stride > 1)
    {
        // No window starts in the padding at the end.
        let last =
            (axis.padding.high - axis.extent() + axis.stride - 1).min(-1) + axis.padding.low + size;
        axis.padding.high = last + axis.extent() - axis.padding.low - size;
    }
    Ok((window, stated))
}

fn maximum<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let x = op.needed(0)?;
    let (window, _) = pooling(op, x)?;
    if op.output_count() < 2 {
        return Ok([window::pool(x, Binary::Maximum, &window)][..].into());
    }
    let [maxima, places] = window::maxima(x, window)?;
    let mut places = places.convert(I64);
    if op.is_set("storage_order")? {
        let mut flipped = places.full_like(0);
        for axis in (2..x.rank()).rev() {
            let size = x.size(axis).max(1);
            (flipped, places) = (flipped * size + places % size, places / size);
        }
        places = places * x.sizes()[2..].iter().product::<Dim>() + flipped;
    }
    Ok([maxima, places][..].into())
}

pub fn average<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let ((window, stated), counts_padding) = (pooling(op, x)?, op.is_set("count_include_pad")?);
    Ok(widely(x, |x| {
        let sums = window::pool(x, Binary::Add, &window);
        let mut count = op.builder.scalar(x.element(), 1.0);
        for (axis, (&own, stated)) in window.iter().zip(stated).enumerate().skip(2) {
            let counted = if counts_padding { stated } else { Padding::default() };
            let padding =
                Padding::edges(own.padding.low - counted.low, own.padding.high - counted.high);
            if padding.is_none() {
                count = count * own.size;
                continue;
            }
            let ones = op.builder.full(x.ty().with_dims(&[counted.padded_size(x.size(axis))]), 1.0);
            let counts = window::pool(ones, Binary::Add, &[WindowAxis { padding, ..own }]);
            count = count
                * counts.reshape(
                    &[&[counts.size(0)], &vec![Dim::ONE; x.rank() - 1 - axis][..]].concat(),
                );
        }
        sums / count
    }))
}

fn norm<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    sum: impl Fn(Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let p = op.number_or("p", 2.0)?;
    Ok(widely(x, |x| sum(x.abs().pow(p)).pow(p.recip())))
}

pub fn globally<'b>(
    x: Tensor<'b>,
    reduce: fn(Tensor<'b>, &[usize]) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let mut sizes = of_rank_at_least(x, 2, "the input")?.sizes();
    sizes[2..].fill(Dim::ONE);
    Ok(reduce(x, &Axes::from_iter(2..x.rank())).reshape(&sizes))
}

fn unpool<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, places] = op.leading()?;
    let (kernel, mut sizes) = (Dim::all(&op.sizes("kernel_shape")?), x.sizes());
    for (axis, own) in sliding(op, x, &kernel)?.into_iter().enumerate() {
        sizes[axis + 2] =
            (x.size(axis + 2) - 1) * own.stride + own.size - own.padding.low - own.padding.high;
    }
    let sizes =
        op.given(2).map_or(Ok(sizes), |shape| op.open_sizes(shape, "the output's shape"))?;
    let count: Dim = sizes.iter().product();
    op.check_range("index", places, count);
    Ok(scatter_rows(op.builder.zeros(x.ty().with_dims(&[count])), places, x, None)?.reshape(&sizes))
}

fn columns_to_image<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, image, block] = op.leading()?;
    let [batch, rows, columns] = sizes_of(x, "the input")?;
    let (image, block) =
        (op.open_sizes(image, "the image's shape")?, integers(block, "the block's shape")?);
    require!(image.len() == block.len(), "the shapes of the image and the block differ in length");
    let one = op.builder.integer(I64, 1);
    let area = block.iter().fold(one, |area, &side| area * side.max(0));
    let channels = op.builder.size(I64, rows) / area.max(1);
    op.check(
        (channels * area).eq(rows) & area.gt(0),
        "the rows do not divide into blocks of {}",
        &[area],
    );
    // Each row and column is taken apart into its digits, the last axis first.
    let (mut row, mut column) = (counting(op, rows).insert_axis(1), counting(op, columns));
    let (mut place, mut is_inside, mut stride, mut blocks) = (one - 1, one.eq(1), Dim::ONE, one);
    for (axis, own) in stated(op, &vec![Dim::ONE; image.len()])?.into_iter().enumerate().rev() {
        let (side, size) = (block[axis].max(1), image[axis]);
        let room = one * own.padding.padded_size(size) - (side - 1) * own.dilation - 1;
        let count = (room / own.stride + 1).max(1);
        let at = row % side * own.dilation + column % count * own.stride - own.padding.low;
        (place, is_inside) = (place + at * stride, is_inside & at.ge(0) & at.lt(size));
        (row, column, stride, blocks) = (row / side, column / count, stride * size, blocks * count);
    }
    op.check(blocks.eq(columns), "expected {} columns", &[blocks]);
    let channels = op.size_within(channels, rows, "the channels")?;
    let places = is_inside.select(row * stride + place, -1).broadcast_to(&[rows, columns]);
    let zeros = op.builder.zeros(Shape::new(x.element(), &[channels * stride, batch]));
    let sums = scatter_rows(zeros, places, x.transpose(&[1, 2, 0]), Some(Binary::Add))?;
    Ok(sums
        .transpose(&[1, 0])
        .reshape(&Sizes::from_iter([batch, channels].into_iter().chain(image))))
}
