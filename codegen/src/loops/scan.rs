//! Running reductions. A long sum goes in blocks: each result is the total before its block, combined
//! with the running total within it. The extra step is off the chain that sets the pace.

use hlo::Node;
use indices::Point;
use plan::ops::Scan;
use plan::schedule::{self, Level};

use super::Writer;
use super::nest::{self, Extent, whole};
use crate::kernel::{self, Condition, Index, Ty, Unary, Val};

impl Writer<'_> {
    pub(super) fn scan(&mut self, form: &schedule::Scan, op: &Scan, node: &Node) {
        let (inputs, initial) = node.operands.split_at(node.operands.len() / 2);
        let schedule::Scan { dims, block, is_compensated, .. } = *form;
        self.each_tile(&form.nest, &mut |s, tile| {
            let columns = nest::vectors(tile, Some(2), s.lanes());
            let initial = s.e.each(initial, &Point::scalar()).repeat(columns.len());
            // Stores the results of some steps, and returns the running totals after them.
            let run = |s: &mut Self, steps: &[Extent], before: Option<&[Val]>, totals| {
                s.nest(steps, &[Level::new(0, 1)], totals, &mut |s, step, totals| {
                    let step = &step[0].start;
                    let along =
                        if op.reverse { Index::from(dims[1] - 1) - step } else { step.clone() };
                    let mut next = Vec::new();
                    for (number, (indices, lanes)) in columns.iter().enumerate() {
                        let indices = vec![indices[0].clone(), along.clone(), indices[2].clone()];
                        let point = Point::new(&dims, indices, *lanes);
                        let own = number * inputs.len()..(number + 1) * inputs.len();
                        let elements = s.e.each(inputs, &point);
                        let mut results = s.extend(op, &totals[own.clone()], &elements);
                        next.extend(&results);
                        if let Some(before) = before {
                            results = s.extend(op, &before[own], &results);
                        }
                        for (position, result) in results.into_iter().enumerate() {
                            s.store_output(position, &point, result);
                        }
                    }
                    next
                })
            };
            let steps = whole(&dims[1..2]);
            let Some(block) = block else { return drop(run(s, &steps, None, initial)) };
            let blocks = [Level::new(0, block)];
            s.nest(&steps, &blocks, initial.repeat(2), &mut |s, steps, carried| {
                let (before, starts) = carried.split_at(initial.len());
                let within = run(s, steps, Some(before), starts.to_vec());
                let pairs = before.chunks(inputs.len()).zip(within.chunks(inputs.len()));
                let totals: Vec<_> = pairs.flat_map(|(a, b)| s.extend(op, a, b)).collect();
                let lost = |i: usize| s.rounding_error(before[i], within[i], totals[i]);
                let starts = match is_compensated {
                    true => (0..totals.len()).map(lost).collect(),
                    false => initial.clone(),
                };
                [totals, starts].concat()
            });
        });
    }

    /// Combines a total with what the scan meets after it.
    fn extend(&mut self, op: &Scan, total: &[Val], later: &[Val]) -> Vec<Val> {
        let arguments = if op.reverse { [later, total] } else { [total, later] };
        self.e.region(&op.body, &arguments.concat())
    }

    /// What `sum` lacks of `x + y`, exactly. It is -0 for a sum that is exact or not finite.
    fn rounding_error(&mut self, x: Val, y: Val, sum: Val) -> Val {
        use kernel::Binary::{Add, Sub};
        let (ty, b): (Ty, _) = (self.e.b.ty(sum), &mut *self.e.b);
        let y_part = b.binary(Sub, sum, x);
        let x_part = b.binary(Sub, sum, y_part);
        let (x_lost, y_lost) = (b.binary(Sub, x, x_part), b.binary(Sub, y, y_part));
        let lost = b.binary(Add, x_lost, y_lost);
        let (zero, size) = (b.float(ty, -0.0), b.unary(Unary::Abs, lost));
        let counts = b.compare(Condition::Lt, zero, size);
        b.select(counts, lost, zero)
    }
}
