//! The bodies of branches and loops.

use hlo::Result;

use super::{Scope, Source, Values};
use crate::source;

/// What an op runs: one of its regions, or a function that it names.
#[derive(Clone, Copy)]
pub enum Body<'b> {
    Region(&'b source::Region),
    Function(&'b source::Function),
}

impl<'b> Body<'b> {
    pub fn named(op: &Source<'b>, attribute: &str) -> Result<Self> {
        op.function(op.text(attribute)?).map(Self::Function)
    }

    /// Lowers it into `scope`, which is the op's own or lies within it.
    pub fn run<'s>(
        self,
        op: &Source,
        scope: &'s Scope,
        arguments: Values<'s>,
    ) -> Result<Values<'s>> {
        scope.builder.set_location(op.op.location);
        let results = match self {
            Self::Region(region) => op.frame.run(scope, region, arguments),
            Self::Function(function) => op.frame.call(scope, op.op, function, arguments),
        };
        scope.builder.set_location(op.op.location);
        results
    }
}
