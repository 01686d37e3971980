//! The tiles of attention.

use hlo::{Dim, Node};
use machine::Operation;
use machine::tuning::attention::*;
use machine::tuning::products::UNROLLING;

use super::{Tiler, vector_tail, whole};
use crate::ops;
use crate::schedule::{Attention, Form, Level, ScoreLanes, Tail};

impl Tiler<'_> {
    pub(super) fn attention(&mut self, op: &ops::Attention, node: &Node) -> Form {
        let scores: Dim = op.score_dims().iter().product();
        let softmax = scores * self.machine.cost(Operation::Elementary);
        let traffic = op.rows[..op.batch].iter().product::<Dim>() * op.keys * (op.depth + op.width);
        self.share_if_worthwhile(op.multiplications() + softmax + traffic * 2, self.lanes);
        let surplus = op.queries() - self.machine.few_queries();
        if surplus.is_at_most(0) || surplus.is_at_least(1) {
            return Form::Attention(self.attention_for(op, node, surplus.is_at_most(0)).into());
        }
        self.is_chosen = surplus.is_positive_flag();
        let thick = self.attention_for(op, node, false);
        self.is_chosen = Dim::ONE - self.is_chosen;
        let thin = self.attention_for(op, node, true);
        self.is_chosen = Dim::ONE;
        Form::Attention(Attention { thin: Some(thin.into()), ..thick }.into())
    }

    fn attention_for(&mut self, op: &ops::Attention, node: &Node, is_thin: bool) -> Attention {
        let (machine, lanes, last) = (self.machine, self.lanes, op.rows.len() - 1);
        // A few rows are those that share their keys, which then come from the first-level cache.
        let shared = (op.batch..=last).rfind(|&axis| !op.rows[axis].is_open()).filter(|_| is_thin);
        let (rows, height) = match shared {
            Some(axis) => (axis, op.rows[axis].number().min(machine.few_queries())),
            None if is_thin => (last, 1),
            None => (last, machine.tile(usize::MAX, QUERY_VECTORS).1 * lanes),
        };
        let others = (0..=last).filter(|&axis| axis != rows).map(|axis| Level::new(axis, 1));
        let own = if is_thin { Level::spread(rows, height) } else { Level::new(rows, height) };
        let tail = vector_tail((!is_thin).then_some(rows), lanes, Tail::Steps(1));
        let (blended, vectors) = machine.tile(height, op.width.div_ceil(lanes));
        Attention {
            nest: self.nest_with(whole(&op.rows), others.chain([own]).collect(), last + 1, tail),
            rows,
            height,
            lanes: match is_thin {
                true => ScoreLanes::Keys,
                false => ScoreLanes::Queries(machine.tile(usize::MAX, QUERY_VECTORS).0),
            },
            block: KEY_BLOCK,
            fetches_rows: !is_thin
                && op.result_dims().iter().product::<Dim>().hint() * 8
                    > machine.caches.panel_bytes(),
            widens: [1, 2].map(|side| {
                !is_thin && self.body.ty(node.operands[side]).element.is_narrow_float()
            }),
            unrolling: if machine.unrolls_freely() { UNROLLING } else { 1 },
            run: if is_thin { THIN_RUN } else { height },
            blend: [Level::spread(0, blended), Level::new(1, vectors * lanes)],
            thin: None,
        }
    }
}
