//! Reverses a loop of any length in a fixed amount of memory.
//!
//! Write a step's number in some base. The values before the step are kept in a slot for its last digit that
//! is not zero. So the slots always hold every start of a run that the present step lies in, at every scale.
//! Going back into an earlier run makes it again from its start. That repeats a step once for each digit.

use super::loops::{item, repeat, with_item};
use crate::{Dim, Region, Result, Tensor};

const COUNT_BITS: u32 = 32;
/// A greater base repeats less, and has more slots. They are cleared in each call.
const MOST_SPARE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Checkpoints {
    digit_bits: u32,
    digits: u32,
}

impl Checkpoints {
    /// For carried values of so many bytes.
    pub fn new(bytes: usize, most_steps: Option<Dim>) -> Self {
        let bits = most_steps
            .map_or(COUNT_BITS, |most| (most.greatest().max(1).ilog2() + 1).min(COUNT_BITS));
        let with = |digit_bits| Self { digit_bits, digits: bits.div_ceil(digit_bits) };
        let is_small = |own: &Self| own.count().saturating_mul(bytes) <= MOST_SPARE_BYTES;
        [8, 4, 2].map(with).into_iter().find(is_small).unwrap_or(with(1))
    }

    fn last_digit(self) -> u32 {
        (1 << self.digit_bits) - 1
    }

    pub fn count(self) -> usize {
        (1 + self.digits * self.last_digit()) as usize
    }

    pub fn check(steps: Tensor) {
        let message = format!(
            "a gradient passes through at most 2^{COUNT_BITS} steps of a loop, and this took {{}}"
        );
        steps.le(1i64 << COUNT_BITS).check(message, &[steps]);
    }

    /// How many zeros end a positive number.
    fn zeros(self, number: Tensor) -> Tensor {
        ((number & -number) - 1).pop_count() >> self.digit_bits.ilog2()
    }

    pub fn slot(self, step: Tensor) -> Tensor {
        let zeros = self.zeros(step);
        step.eq(0).select(
            0,
            zeros * self.last_digit() + ((step >> (zeros * self.digit_bits)) & self.last_digit()),
        )
    }

    /// The carried values before a step. Unless it is the last, the `slots` have just served the next one.
    pub fn restore<'b>(
        self,
        body: &Region,
        slots: &mut Vec<Tensor<'b>>,
        fixed: &[Tensor<'b>],
        step: Tensor<'b>,
        is_last: Tensor<'b>,
    ) -> Result<Vec<Tensor<'b>>> {
        let run = step.full_like(1) << (self.zeros(step + 1) * self.digit_bits);
        let (start, count) = (is_last.select(step, step + 1 - run), slots.len());
        let values = Vec::from_iter(slots.iter().map(|&stack| item(stack, self.slot(start))));
        let mut values = repeat(
            [start, step],
            &[values, slots.clone()].concat(),
            fixed,
            |step, state, fixed| {
                let values = step.builder.inline(body, &[&state[..count], fixed].concat())?;
                let slots = state[count..]
                    .iter()
                    .zip(&values)
                    .map(|(&stack, &x)| with_item(stack, self.slot(step + 1), x));
                Ok(values.iter().copied().chain(slots).collect())
            },
        )?;
        *slots = values.split_off(count);
        Ok(values)
    }
}
