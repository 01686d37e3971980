//! The transforms of a huge image would take several times its memory. So it goes a band at a time.

use hlo::{Builder, ElementType, Result, Shape, Tensor};
use machine::Machine;
use machine::tuning::winograd::{BAND_BYTES, LEAST_BANDED_BYTES};

use super::{Planar, Tiling};
use crate::invariants;

impl Tiling {
    /// Some whole images, or else some rows of one.
    fn band(&self) -> Option<Self> {
        let (shape, tile) = (&self.shape, self.shape.tile(self.size));
        let bytes = shape
            .tiles(self.size)
            .fixed()?
            .saturating_mul(4 * tile[0] * tile[1] * (shape.features[0] + shape.features[1]));
        let (count, batch) = (bytes / BAND_BYTES, shape.batch.fixed()?);
        (bytes >= LEAST_BANDED_BYTES).then_some(())?;
        let (rows, step) = (shape.image[0].fixed()?, tile[0] + 1 - shape.taps[0]);
        // The last band overlaps the one before, so they should divide the whole nearly evenly.
        let evenly = |len: usize, count: usize| len.div_ceil(len.div_ceil(len.div_ceil(count)));
        let (batch, rows) = match count.div_ceil(batch) {
            1 => (evenly(batch, count), rows),
            parts => (
                1,
                Some(evenly(rows, parts).next_multiple_of(step)).filter(|&band| band <= rows)?,
            ),
        };
        Some(Self {
            shape: Planar { batch: batch.into(), image: [rows.into(), shape.image[1]], ..*shape },
            ..*self
        })
    }

    pub(super) fn in_bands<'b>(
        &self,
        image: Tensor<'b>,
        kernel: Tensor<'b>,
        is_fixed: bool,
        machine: Machine,
    ) -> Result<Tensor<'b>> {
        let Some(band) = self.band() else { return self.at_once(image, kernel, is_fixed, machine) };
        let (builder, whole, part) = (image.builder, self.result(), band.result());
        let counts = [0, 1].map(|axis| whole.dims[axis].div_ceil(part.dims[axis].number()));
        let mut read = image.sizes();
        read[0] = part.dims[0];
        if counts[1] != 1 {
            read[1] = part.dims[1] + self.shape.taps[0] - 1;
        }
        let types = [Shape::scalar(ElementType::I64), whole.clone(), image.ty(), kernel.ty()];
        let condition = Builder::function(&types, |_, x| vec![x[0].lt(counts[0] * counts[1])])?;
        let body = Builder::try_function(&types, |_, x| {
            let numbers = [x[0] / counts[1], x[0] % counts[1]];
            let start = |axis: usize| {
                (numbers[axis] * part.dims[axis]).min(whole.dims[axis] - part.dims[axis])
            };
            let starts = [start(0), start(1), x[0].full_like(0), x[0].full_like(0)];
            let result =
                band.at_once(x[2].dynamic_slice(&starts, &read), x[3], is_fixed, machine)?;
            Ok(vec![x[0] + 1, x[1].dynamic_update_slice(result, &starts)])
        })?;
        let operands = [builder.integer(ElementType::I64, 0), builder.zeros(whole), image, kernel];
        Ok(invariants::hoist(&condition, &body, &[false, false, true, true], &operands)?[1])
    }
}
