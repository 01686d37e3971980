//! Ops that a later stage defines for itself. This crate's passes only copy them.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::ops::{Infer, Types};
use crate::{Builder, Op, Region, Result, Shape, Tensor};

pub trait ExtensionOp: Infer + Comparable + Debug + Send + Sync {
    fn name(&self) -> &'static str;

    /// Each name with its value as MLIR text.
    fn attributes(&self) -> Vec<(&'static str, String)>;

    /// It captures nothing.
    fn region(&self) -> Option<&Region> {
        None
    }

    /// Adds what the op means, in the ops of this crate. The interpreter runs that.
    fn expand<'b>(&self, builder: &'b Builder, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>;

    /// As [`crate::cost::arithmetic`] counts it.
    fn arithmetic(&self, operands: &[&Shape]) -> u64;
}

/// `Eq` and `Hash`, behind a pointer.
pub trait Comparable: Any {
    fn equals(&self, other: &dyn Any) -> bool;
    fn hash_into(&self, state: &mut dyn Hasher);
}

impl<T: Any + Eq + Hash> Comparable for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut state: &mut dyn Hasher) {
        self.hash(&mut state);
    }
}

#[derive(Clone, Debug)]
pub struct Extension(Arc<dyn ExtensionOp>);

impl Extension {
    pub fn new(op: impl ExtensionOp) -> Self {
        Self(Arc::new(op))
    }
}

impl Op {
    /// The op, if it is an extension of this type.
    pub fn extension<T: ExtensionOp>(&self) -> Option<&T> {
        let Self::Extension(Extension(op)) = self else { return None };
        (&**op as &dyn Any).downcast_ref()
    }

    pub fn is<T: ExtensionOp>(&self) -> bool {
        self.extension::<T>().is_some()
    }
}

impl Deref for Extension {
    type Target = dyn ExtensionOp;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Infer for Extension {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        self.0.infer(operands)
    }
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        (*self.0).equals(&*other.0)
    }
}

impl Eq for Extension {}

impl Hash for Extension {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (*self.0).hash_into(state);
    }
}
