//! Floats that are made from the bits of others, as `copysign`, `ldexp` and `frexp` are.
//!
//! Where the last bit of the mantissa comes through, such a formula is linear, and to flip that bit gives its
//! slope exactly. Anywhere else it is flat.

use std::collections::BTreeMap;

use crate::{ElementType, Op, Tensor, Value};

/// How many ops on integers are looked through.
const MOST_OPS: usize = 128;

impl<'b> Tensor<'b> {
    /// As [`Self::bitcast`], with its slopes if the builder keeps those.
    pub fn bitcast_with_slopes(self, element: ElementType) -> Self {
        let y = self.bitcast(element);
        if !self.builder.keeps_slopes.get()
            || !element.is_float()
            || !self.element().is_integer()
            || y.rank() != self.rank()
        {
            return y;
        }
        let (mut formula, mut pending, mut sources) = (BTreeMap::new(), vec![self], Vec::new());
        while let Some(x) = pending.pop() {
            let (Some(op), operands) = (x.op(), x.operands()) else { continue };
            let is_step = (op.is_elementwise() || matches!(op, Op::Bitcast(_)))
                && operands[0].rank() == x.rank();
            if !is_step
                || !x.element().is_integer()
                || formula.len() == MOST_OPS
                || formula.contains_key(&x.value)
            {
                continue;
            }
            match operands[0].element().is_float() {
                true => sources.extend(matches!(op, Op::Bitcast(_)).then_some(x)),
                false => pending.extend(operands),
            }
            formula.insert(x.value, op);
        }
        let pair = |source: Self| {
            let (x, flipped) = (source.operands()[0], source ^ 1);
            let other = self.with_replaced(&formula, source.value, flipped);
            let is_linear = (other - self).eq(1) | (self - other).eq(1);
            let slope =
                (other.bitcast(element) - y) / (flipped.bitcast(x.element()) - x).convert(element);
            [x, is_linear.select(slope, 0)]
        };
        self.builder.add(
            super::Slope::Pointwise,
            &Vec::from_iter([y].into_iter().chain(sources.into_iter().flat_map(pair))),
        )
    }

    fn with_replaced(self, formula: &BTreeMap<Value, Op>, old: Value, new: Self) -> Self {
        let mut copies = BTreeMap::from([(old, new)]);
        for (&value, op) in formula.range(old..).skip(1) {
            let operands = self
                .builder
                .tensor(value)
                .operands()
                .into_iter()
                .map(|x| *copies.get(&x.value).unwrap_or(&x));
            copies.insert(value, self.builder.add(op.clone(), &Vec::from_iter(operands)));
        }
        copies[&self.value]
    }
}
