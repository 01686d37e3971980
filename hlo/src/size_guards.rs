//! Checks what an op needs of its sizes from data, just before it. Memory's safety rests on these, so
//! they are added after any other checks have been dropped.

use crate::ops::Check;
use crate::{Builder, Dim, ElementType, Function, Result};

impl Function {
    pub fn with_size_guards(&self) -> Result<Self> {
        Builder::try_function(&self.types(self.parameters()), |builder, parameters| {
            builder.inline_with(self, parameters, |node, operands| {
                for [a, b] in self.inequalities(node) {
                    if (b - a).depends_on_data() && !a.is_at_most(b) {
                        let name = Check::escape(node.op.name());
                        let [a, b] = [a, b].map(|size: Dim| builder.size(ElementType::I64, size));
                        a.le(b).check(
                            format!("{name}: the sizes do not fit: {{}} is more than {{}}"),
                            &[a, b],
                        );
                    }
                }
                let mut op = node.op.clone();
                for region in op.regions_mut().into_iter().filter(|region| region.depends_on_data())
                {
                    *region = region.with_size_guards()?.into();
                }
                Ok(builder.try_add(op, operands)?.into_vec())
            })
        })
    }
}
