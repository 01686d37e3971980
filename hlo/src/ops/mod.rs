//! The ops. Each is a struct of attributes in its family's file, where its type rule stands too.
//!
//! Unless its comment says otherwise, an op means what the StableHLO specification says. A region
//! is closed: values that it captures are the op's last operands and the region's last parameters.

mod contraction;
mod control;
mod elementwise;
mod indexing;
mod library;
mod movement;
mod reduction;
mod scheduled;

pub use contraction::*;
pub use control::*;
pub use elementwise::*;
pub use indexing::*;
pub use library::*;
pub use movement::*;
pub use reduction::*;
pub use scheduled::*;
use smallvec::SmallVec;

use crate::{Region, Result, Type};

pub type Types = SmallVec<[Type; 1]>;

/// An op's type rule, which also checks every constraint on its operands and attributes.
pub trait Infer {
    fn infer(&self, operands: &[&Type]) -> Result<Types>;
}

macro_rules! ops {
    (inline: $($small:ident)*; boxed: $($large:ident)*;) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($small($small),)*
            $($large(Box<$large>),)*
        }

        impl Op {
            pub fn infer(&self, operands: &[&Type]) -> Result<Types> {
                match self {
                    $(Self::$small(op) => op.infer(operands),)*
                    $(Self::$large(op) => op.infer(operands),)*
                }
            }
        }

        $(ops!(@conversions $small);)*
        $(ops!(@conversions $large);)*
    };
    (@conversions $name:ident) => {
        impl From<$name> for Op {
            fn from(op: $name) -> Self {
                Self::$name(op.into())
            }
        }

        impl<'o> TryFrom<&'o Op> for &'o $name {
            type Error = ();

            fn try_from(op: &'o Op) -> Result<Self, ()> {
                if let Op::$name(op) = op { Ok(op) } else { Err(()) }
            }
        }
    };
}

ops! {
    inline:
        Constant Iota Unary Binary Fma Compare Select Convert Bitcast
        Broadcast Reshape Transpose Reverse Concatenate DynamicSlice DynamicUpdateSlice
        Reduce Sort TopK Map While Case Fft Cholesky TriangularSolve
        Scan Materialize;
    boxed:
        Slice Pad Gather Scatter ReduceWindow SelectAndScatter Dot Convolution CustomCall
        Window Contract Fusion;
}

/// Lists an op's regions by `&` or by `&mut`.
macro_rules! regions {
    ($op:expr, $iter:ident, $($borrow:tt)+) => {
        match $op {
            Op::Reduce(Reduce { body, .. }) | Op::Scan(Scan { body, .. }) | Op::Map(Map { body, .. }) => {
                smallvec::smallvec![body]
            }
            Op::Sort(op) => smallvec::smallvec![$($borrow)+ op.comparator],
            Op::Scatter(op) => smallvec::smallvec![$($borrow)+ op.body],
            Op::ReduceWindow(op) => smallvec::smallvec![$($borrow)+ op.body],
            Op::Fusion(op) => smallvec::smallvec![$($borrow)+ op.body],
            Op::SelectAndScatter(op) => smallvec::smallvec![$($borrow)+ op.select, $($borrow)+ op.scatter],
            Op::While(op) => smallvec::smallvec![$($borrow)+ op.condition, $($borrow)+ op.body],
            Op::Case(op) => op.branches.$iter().collect(),
            _ => SmallVec::new(),
        }
    };
}

impl Op {
    pub fn regions(&self) -> SmallVec<[&Region; 2]> {
        regions!(self, iter, &)
    }

    pub fn regions_mut(&mut self) -> SmallVec<[&mut Region; 2]> {
        regions!(self, iter_mut, &mut)
    }

    pub fn has_side_effect(&self) -> bool {
        match self {
            Self::CustomCall(call) => call.has_side_effect,
            _ => self.regions().iter().any(|region| region.has_side_effect()),
        }
    }

    /// Whether each result element depends only on the operands' elements at the same index.
    /// A [`Bitcast`] does so only between types of one width, and is not counted.
    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Unary(_)
                | Self::Binary(_)
                | Self::Fma(_)
                | Self::Compare(_)
                | Self::Select(_)
                | Self::Convert(_)
        )
    }
}
