//! Rounds floats to the values that integers could stand for, as training for quantization does.

use hlo::Tensor;

/// The least and the greatest integer.
#[derive(Clone, Copy)]
pub struct Levels {
    pub low: i64,
    pub high: i64,
}

/// A range, moved a little so that zero is one of its levels.
pub struct Nudged<'b> {
    given: [Tensor<'b>; 2],
    min: Tensor<'b>,
    max: Tensor<'b>,
    step: Tensor<'b>,
    steps_per_unit: Tensor<'b>,
    /// A range from zero to zero has not been learned yet.
    is_unset: Tensor<'b>,
}

impl<'b> Nudged<'b> {
    pub fn new([min, max]: [Tensor<'b>; 2], Levels { low, high }: Levels) -> Self {
        let (low, high) = (low as f64, high as f64);
        let step = (max - min) / (high - low);
        let zero = (low - min / step).clamp(low, high).round_away_from_zero();
        Self {
            given: [min, max],
            min: (low - zero) * step,
            max: (high - zero) * step,
            step,
            steps_per_unit: (high - low) / (max - min),
            is_unset: min.eq(0) & max.eq(0),
        }
    }

    pub fn round(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.round_in_steps(x, |distance| distance * self.steps_per_unit)
    }

    /// As [`Self::round`], except near a tie, which a quotient may put on the other side.
    pub fn round_by_dividing(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.round_in_steps(x, |distance| distance / self.step)
    }

    fn round_in_steps(
        &self,
        x: Tensor<'b>,
        steps: impl Fn(Tensor<'b>) -> Tensor<'b>,
    ) -> Tensor<'b> {
        let zero = (-self.min * self.steps_per_unit + 0.5).floor();
        let level = steps(x.clamp(self.min, self.max) - self.min);
        let y = self.is_unset.select(0, (level - zero + 0.5).floor() * self.step);
        y.with_slopes(|| {
            let [within, below, above] = self.places(x);
            [[x, within], [self.given[0], below], [self.given[1], above]]
        })
    }

    /// The gradient where `x` is within the range, where it is below, and where it is above.
    pub fn gradients(&self, x: Tensor<'b>, gradient: Tensor<'b>) -> [Tensor<'b>; 3] {
        self.places(x).map(|is_there| is_there.select(gradient, 0))
    }

    fn places(&self, x: Tensor<'b>) -> [Tensor<'b>; 3] {
        [self.is_unset | (x.ge(self.min) & x.le(self.max)), x.lt(self.min), x.gt(self.max)]
    }
}

/// Rounds to multiples of the least step at which the levels cover a range.
pub fn symmetric<'b>(
    x: Tensor<'b>,
    [min, max]: [Tensor<'b>; 2],
    Levels { low, high }: Levels,
    is_clamped: bool,
    round: impl Fn(Tensor<'b>) -> Tensor<'b>,
) -> Tensor<'b> {
    let (low, high) = (low as f64, high as f64);
    let greatest = x.element().float_format().map_or(0.0, |format| format.max());
    let [below, above] = [(low, min), (high, max)]
        .map(|(level, end)| (level * end).gt(0).select(level / end, greatest));
    let fits_min = below.lt(above);
    let step = fits_min.select(min / low, max / high);
    let x = match is_clamped {
        true => x.min(fits_min.select(high * step, max)).max(fits_min.select(min, low * step)),
        false => x,
    };
    round(x * below.min(above)) * step
}
