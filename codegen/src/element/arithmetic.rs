//! Regions over scalars, and sums that are short enough to unroll.

use hlo::ops::{Binary, Convert, Iota, Reduce, other_axes, pick};
use hlo::{Dim, ElementType, Function, Node, Op};
use indices::{Point, coordinates};
use plan::ops::Contract;

use super::Elements;
use crate::kernel::{Index, KernelBuilder, Val};
use crate::scalar;

/// A longer sum goes in several chains, whose latencies overlap.
const TERMS_IN_A_CHAIN: usize = 4;
const MOST_CHAINS: usize = 4;

pub(super) fn apply(
    b: &mut KernelBuilder,
    function: &Function,
    node: &Node,
    operands: &[Val],
) -> Val {
    let last = node.operands[node.operands.len() - 1];
    scalar::apply(b, &node.op, function.ty(last).element, operands)
}

impl Elements<'_> {
    /// Applies a reducer or comparator to every lane.
    pub fn region(&mut self, region: &Function, arguments: &[Val]) -> Vec<Val> {
        let mut values = arguments.to_vec();
        for node in region.nodes() {
            let operands: Vec<_> =
                node.operands.iter().map(|operand| values[operand.index()]).collect();
            values.push(match &node.op {
                Op::Constant(constant) => {
                    scalar::constant(self.b, constant.0.ty().element, constant.0.bits(0) as u64)
                }
                _ => apply(self.b, region, node, &operands),
            });
        }
        region.results().iter().map(|result| values[result.index()]).collect()
    }

    pub fn convert(&mut self, value: Val, from: ElementType, to: ElementType) -> Val {
        if from == to { value } else { scalar::apply(self.b, &Convert(to).into(), from, &[value]) }
    }

    pub(super) fn iota(&mut self, op: &Iota, point: &Point) -> Option<Val> {
        let index = &point.indices_in(&op.ty.around(op.axis), self.b)?[1];
        let fits = op.ty.dims[op.axis].is_at_most(i32::MAX);
        let counter = if fits { ElementType::I32 } else { ElementType::I64 };
        let lanes = self.b.index_lanes(index, scalar::register_type(counter));
        Some(self.convert(lanes, counter, op.ty.element))
    }

    pub(super) fn unrolled_reduction(
        &mut self,
        op: &Reduce,
        node: &Node,
        point: &Point,
    ) -> Option<Vec<Val>> {
        let (inputs, initial) = node.operands.split_at(node.operands.len() / 2);
        let dims = &self.ty(inputs[0]).dims;
        // Lanes may run from one kept axis into the next, so neighbours count as one unless they are known apart.
        let (mut dims, axes) = (dims.clone(), other_axes(dims.len(), &op.axes));
        let kept = point.indices_in(&pick(&dims, &axes), self.b).or_else(|| {
            for pair in axes.windows(2).filter(|pair| pair[0] + 1 == pair[1]) {
                (dims[pair[0]], dims[pair[1]]) = (Dim::ONE, dims[pair[0]] * dims[pair[1]]);
            }
            point.indices_in(&pick(&dims, &axes), self.b)
        })?;
        let (dims, mut indices) = (&dims, vec![Index::zero(); dims.len()]);
        axes.into_iter().zip(kept).for_each(|(axis, index)| indices[axis] = index);
        let (reduced, mut sums) = (pick(dims, &op.axes), self.each(initial, &Point::scalar()));
        for position in 0..reduced.iter().product::<Dim>().number() {
            op.axes
                .iter()
                .zip(coordinates(&reduced, position))
                .for_each(|(&axis, index)| indices[axis] = index.into());
            sums.extend(self.each(inputs, &Point::new(dims, indices.clone(), point.lanes)));
            sums = self.region(&op.body, &sums);
        }
        Some(sums)
    }

    pub(super) fn unrolled_product(
        &mut self,
        op: &Contract,
        node: &Node,
        point: &Point,
    ) -> Option<Val> {
        let mut loops = point.indices_in(op.kept(), self.b)?;
        let depth = op.depth().number();
        let mut sums = vec![
            scalar::constant(self.b, op.element, 0);
            (depth / TERMS_IN_A_CHAIN).clamp(1, MOST_CHAINS)
        ];
        for position in 0..depth {
            loops.truncate(op.rank);
            loops.extend(coordinates(op.summed(), position).into_iter().map(Index::from));
            let factors = self.factors(op, node, &loops, point.lanes);
            let chain = position % sums.len();
            sums[chain] = self.multiply_add(op.element, factors, sums[chain]);
        }
        sums.into_iter()
            .reduce(|a, b| scalar::apply(self.b, &Binary::Add.into(), op.element, &[a, b]))
    }

    pub fn factors(
        &mut self,
        op: &Contract,
        node: &Node,
        loops: &[Index],
        lanes: usize,
    ) -> [Val; 2] {
        [0, 1].map(|side| {
            let point = op.point(self.b, side, loops, lanes);
            let factor = self.at(node.operands[side], &point);
            self.convert(factor, self.ty(node.operands[side]).element, op.element)
        })
    }

    pub fn multiply_add(&mut self, element: ElementType, factors: [Val; 2], sum: Val) -> Val {
        if element.bits() >= 32 {
            return self.b.mul_add(factors[0], factors[1], sum);
        }
        let product = scalar::apply(self.b, &Binary::Multiply.into(), element, &factors);
        scalar::apply(self.b, &Binary::Add.into(), element, &[sum, product])
    }
}
