//! What the region of a reduction allows, beyond being applied as it stands.

use crate::ops::{Binary, Constant};
use crate::{Builder, ElementType, Op, Region, Value};

impl Region {
    /// The op of each input, if the region combines several that have nothing to do with each other,
    /// and one is a sum of floats. Each can then be summed as it would be alone.
    pub fn as_separate_sums(&self) -> Option<Vec<Binary>> {
        let (count, parameters) = (self.results().len(), self.parameters());
        if count < 2 || parameters.len() != 2 * count {
            return None;
        }
        let op = |(position, &result): (usize, &Value)| {
            let (node, a, b) =
                (self.node(result)?, parameters[position], parameters[count + position]);
            let Op::Binary(op) = node.op else { return None };
            let applies = node.operands[..] == [a, b] || node.operands[..] == [b, a];
            (applies && op.identity(self.ty(result).element).is_some()).then_some(op)
        };
        let ops: Vec<_> = self.results().iter().enumerate().map(op).collect::<Option<_>>()?;
        let is_sum = |(&op, &result): (&Binary, &Value)| {
            op == Binary::Add && self.ty(result).element.real().is_float()
        };
        ops.iter().zip(self.results()).any(is_sum).then_some(ops)
    }

    /// The region with f32 in place of narrow floats, if it accumulates in those. One that converts
    /// has chosen its precision, and keeps it.
    pub fn widened(&self) -> Option<Self> {
        let accumulates = self.nodes().iter().any(|node| {
            matches!(node.op, Op::Binary(Binary::Add | Binary::Multiply))
                && self.ty(node.result()).element.is_narrow_float()
        });
        let is_plain = |op: &Op| {
            matches!(op, Op::Constant(_)) || op.is_elementwise() && !matches!(op, Op::Convert(_))
        };
        if !accumulates || !self.nodes().iter().all(|node| is_plain(&node.op)) {
            return None;
        }
        let wide =
            |&value: &Value| self.ty(value).with_element(accumulator(self.ty(value).element));
        let types: Vec<_> = self.parameters().iter().map(wide).collect();
        let function = Builder::try_function(&types, |builder, parameters| {
            builder.inline_with(self, parameters, |node, operands| {
                let result = builder.add(node.op.clone(), operands);
                Ok(vec![match &node.op {
                    Op::Constant(Constant(value)) => {
                        result.convert(accumulator(value.ty().element))
                    }
                    _ => result,
                }])
            })
        });
        function.ok().map(Self::from)
    }
}

/// The element type that [`Region::widened`] has for values of this type.
pub(crate) fn accumulator(element: ElementType) -> ElementType {
    if element.is_narrow_float() { ElementType::F32 } else { element }
}
