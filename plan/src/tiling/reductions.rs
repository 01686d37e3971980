//! Reductions and scans with an accumulator in each lane. But for long sums they keep the order of
//! the elements, so any region will do.

use hlo::ops::{Binary, Reduce, other_axes};
use hlo::{Dim, ElementType, Node, Op};
use indices::Point;
use machine::tuning::loops::SHORT_AXIS;
use machine::tuning::reductions::{MOST_UNROLLED_COST, MOST_UNROLLED_ONCE, SCAN_CHAINS};
use machine::tuning::sums::{COMPENSATED_BLOCK, MOST_SCANNED_TERMS};
use machine::tuning::tasks::COPY_COST;

use super::{Tiler, sums, whole};
use crate::ops;
use crate::schedule::{Columns, Form, Level, Scan, Tail};

impl Tiler<'_> {
    pub(super) fn columns(&mut self, op: &Reduce, node: &Node) -> Form {
        let dims = &self.body.ty(node.operands[0]).dims;
        let domain = self.domain(dims, &op.axes, |probe, indices| {
            let kept = Point::kept(dims, &other_axes(dims.len(), &op.axes), &indices, 1);
            probe.reduce(op, node, &Point::new(dims, indices, 1));
            probe.store(0..self.body.results().len(), &kept);
        });
        if domain.axes(false).is_empty() {
            self.use_scalars();
        }
        self.narrow_for(domain.run_length(self.lanes));
        self.share_if_worthwhile(domain.len() * domain.cost, self.lanes);

        let reduced = domain.axes(true);
        let depth: Dim = reduced.iter().map(|&axis| domain.dims[axis]).product();
        let is_one_vector = self.body.ty(node.result()).len().is_at_most(self.lanes);
        let most = if is_one_vector { MOST_UNROLLED_ONCE } else { MOST_UNROLLED_COST };
        let is_unrolled = depth.fixed().is_some_and(|depth| depth * domain.cost <= most);
        let bounds = reduced.iter().map(|&axis| (axis, Dim::ZERO..domain.dims[axis])).collect();
        let step = |axis: usize| if is_unrolled { domain.dims[axis].number() } else { 1 };
        let count = (self.machine.unrolling(domain.cost) / node.results().len()).max(1);
        Form::Columns(Columns {
            loops: sums::loops(bounds, step, sums::terms_in_a_step(op), |_| Tail::Steps(1)),
            sweep: self.sweep(&domain, count),
        })
    }

    pub(super) fn scan(&mut self, op: &ops::Scan, node: &Node) -> Form {
        let dims = self.body.ty(node.result()).around(op.axis);
        if dims[2].is_below(SHORT_AXIS) {
            self.use_scalars();
        }
        let vectors = dims[2].div_ceil(self.lanes);
        self.share_if_worthwhile(dims[0] * dims[1] * vectors * COPY_COST, 1);
        let vectors = (vectors.greatest() as usize).min(SCAN_CHAINS);
        let levels =
            vec![Level::new(0, SCAN_CHAINS / vectors), Level::new(2, vectors * self.lanes)];
        let nest = self.nest(whole(&[dims[0], Dim::ONE, dims[2]]), levels, 2, Some(2));

        let element = |value| op.body.ty(value).element;
        let adds_floats =
            |node: &Node| node.op == Op::Binary(Binary::Add) && element(node.result()).is_float();
        let is_long =
            !dims[1].is_at_most(MOST_SCANNED_TERMS) && op.body.nodes().iter().any(adds_floats);
        let is_compensated = op.body.as_monoid() == Some(Binary::Add)
            && matches!(element(op.body.results()[0]), ElementType::F32 | ElementType::F64);
        let block = if is_compensated {
            COMPENSATED_BLOCK
        } else {
            dims[1].fixed().map_or(MOST_SCANNED_TERMS, usize::isqrt)
        };
        Form::Scan(Scan { dims, nest, block: is_long.then_some(block), is_compensated })
    }
}
