//! Resizing and colours. Images have their channels last.

use hlo::ElementType::F32;
use hlo::{Dim, Result, Tensor, require};

use super::Lowering;
use super::arguments::{last_axis, of_rank, of_shape};
use crate::lower::Source;
use crate::math::image::{self, Resize, Sampling};
use crate::math::{statistics, widely, widened};

pub const OPS: &[Lowering] = &[
    formula!("ResizeBilinear", |op, [x, size]| resize(op, x, size)?.linear(x.convert(F32))),
    formula!("ResizeNearestNeighbor", |op, [x, size]| resize(op, x, size)?.nearest(x)),
    formula!("ResizeBilinearGrad", |op, [g, x]| {
        let resize = between(op, x, spatial(g)?)?;
        resize.linear_gradient(g)?.convert(x.element())
    }),
    formula!("ResizeNearestNeighborGrad", |op, [g, size]| {
        let Resize { from, to, sampling } = resize(op, g, size)?;
        Resize { from: to, to: from, sampling }.nearest_gradient(widened(g))?.convert(g.element())
    }),
    formula!("RGBToHSV", |x| recolour(x, image::to_hsv)?),
    formula!("HSVToRGB", |x| recolour(x, image::to_rgb)?),
    formula!("AdjustHue", |x, turn| recolour(x, |rgb| {
        image::turn_hue(rgb, turn.convert(rgb[0].element()))
    })?),
    formula!("AdjustSaturation", |x, factor| recolour(x, |rgb| {
        let [hue, saturation, value] = image::to_hsv(rgb);
        image::to_rgb([hue, (saturation * factor.convert(hue.element())).clamp(0, 1), value])
    })?),
    formula!("AdjustContrastv2", |x, factor| {
        require!(x.rank() >= 3, "expected images of rank 3 or more, found {}", x.ty());
        let axes = [x.rank() - 3, x.rank() - 2];
        widely(x, |x| {
            let mean = statistics::mean(x, &axes).unreduce(&x.sizes(), &axes);
            (x - mean) * factor.convert(x.element()) + mean
        })
    }),
];

fn spatial(x: Tensor) -> Result<[Dim; 2]> {
    of_rank(x, 4, "the images").map(|x| [x.size(1), x.size(2)])
}

fn between(op: &Source, x: Tensor, to: [Dim; 2]) -> Result<Resize> {
    let sampling = Sampling::new(
        op.flag_or("align_corners", false)?,
        op.flag_or("half_pixel_centers", false)?,
    )?;
    Resize::new(op.builder, spatial(x)?, to, sampling)
}

fn resize(op: &Source, x: Tensor, size: Tensor) -> Result<Resize> {
    let size = op.open_shape(of_shape(size, &[2], "the size")?)?;
    between(op, x, [size[0], size[1]])
}

fn recolour<'b>(
    x: Tensor<'b>,
    formula: impl Fn([Tensor<'b>; 3]) -> [Tensor<'b>; 3],
) -> Result<Tensor<'b>> {
    let last = last_axis(x)?;
    require!(x.size(last).equals(3)?, "expected 3 channels, found {}", x.ty());
    Ok(widely(x, |x| x.builder.stack(&formula([0, 1, 2].map(|i| x.index_axis(last, i))), last)))
}
