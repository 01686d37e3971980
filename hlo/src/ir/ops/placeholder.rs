//! What stands in a function that is only rewritten or printed, and never run.

use crate::ops::{CustomCall, Extension, ExtensionOp, Infer, Setting, Types};
use crate::{Builder, Error, Op, Result, Shape, Tensor};

/// It is printed as a custom call, but no library prepares it, and so its sizes may be open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placeholder {
    /// Less its result.
    call: CustomCall,
    result: Shape,
}

impl Placeholder {
    pub fn op(target: &str, config: Setting, result: Shape) -> Op {
        let call = CustomCall {
            target: target.into(),
            config,
            results: Vec::new(),
            has_side_effect: false,
        };
        Extension::new(Self { call, result }).into()
    }

    pub fn call(op: &Op) -> Option<&CustomCall> {
        op.extension::<Self>().map(|placeholder| &placeholder.call)
    }
}

impl Infer for Placeholder {
    fn infer(&self, _: &[&Shape]) -> Result<Types> {
        Ok([self.result.clone()].into())
    }
}

impl ExtensionOp for Placeholder {
    fn name(&self) -> &'static str {
        "placeholder"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn expand<'b>(&self, _: &'b Builder, _: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        Err(Error::new(format!("{:?} cannot be run", self.call.target)))
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        0
    }
}
