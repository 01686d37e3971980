//! The ops. Each is a struct of attributes in its family's file, where its type rule stands too.
//!
//! Unless its comment says otherwise, an op means what the StableHLO specification says. A region
//! is closed: values that it captures are the op's last operands and the region's last parameters.

pub mod check;
mod checking;
mod contraction;
mod control;
mod elementwise;
mod extension;
mod foreign;
mod indexing;
mod library;
mod movement;
mod placeholder;
mod reduction;
mod sizes;

pub use check::{inverse_permutation, other_axes, pick};
pub use checking::*;
pub use contraction::*;
pub use control::*;
pub use elementwise::*;
pub use extension::*;
pub use foreign::Foreign;
pub use indexing::*;
pub use library::*;
pub use movement::*;
pub use placeholder::Placeholder;
pub use reduction::*;
pub use sizes::Size;
use smallvec::SmallVec;

use crate::{ElementType, Region, Result, Shape};

pub type Types = SmallVec<[Shape; 1]>;

/// An op's type rule, which also checks every constraint on its operands and attributes.
pub trait Infer {
    fn infer(&self, operands: &[&Shape]) -> Result<Types>;
}

macro_rules! ops {
    (inline: $($small:ident)*; boxed: $($large:ident)*;) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($small($small),)*
            $($large(Box<$large>),)*
        }

        impl Op {
            pub fn infer(&self, operands: &[&Shape]) -> Result<Types> {
                let types = match self {
                    $(Self::$small(op) => op.infer(operands),)*
                    $(Self::$large(op) => op.infer(operands),)*
                };
                types
                    .and_then(|types| types.iter().try_for_each(Shape::check_limits).map(|()| types))
                    .map_err(|error| error.within(self.name()))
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
        Constant Size Iota Unary Binary Fma Compare Select Convert Bitcast
        Broadcast Reshape Transpose Reverse Concatenate DynamicSlice DynamicUpdateSlice
        Reduce Sort TopK Map While Case Fft Cholesky TriangularSolve
        Barrier Check Extension;
    boxed:
        Slice Pad Gather Scatter ReduceWindow SelectAndScatter Dot Convolution CustomCall
        Window;
}

/// Lists an op's regions by `&` or by `&mut`.
macro_rules! regions {
    ($op:expr, $iter:ident, $($borrow:tt)+) => {
        match $op {
            Op::Reduce(Reduce { body, .. }) | Op::Map(Map { body, .. }) => {
                smallvec::smallvec![body]
            }
            Op::Sort(op) => smallvec::smallvec![$($borrow)+ op.comparator],
            Op::Scatter(op) => smallvec::smallvec![$($borrow)+ op.body],
            Op::ReduceWindow(op) => smallvec::smallvec![$($borrow)+ op.body],
            Op::SelectAndScatter(op) => smallvec::smallvec![$($borrow)+ op.select, $($borrow)+ op.scatter],
            Op::While(op) => smallvec::smallvec![$($borrow)+ op.condition, $($borrow)+ op.body],
            Op::Case(op) => op.branches.$iter().collect(),
            _ => SmallVec::new(),
        }
    };
}

impl Op {
    /// The name in StableHLO, less the dialect.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Constant(_) => "constant",
            Self::Size(_) => "size",
            Self::Iota(_) => "iota",
            Self::Fma(_) => "fma",
            Self::Compare(_) => "compare",
            Self::Select(_) => "select",
            Self::Convert(_) => "convert",
            Self::Bitcast(_) => "bitcast_convert",
            Self::Broadcast(_) => "broadcast_in_dim",
            Self::Reshape(_) => "reshape",
            Self::Transpose(_) => "transpose",
            Self::Reverse(_) => "reverse",
            Self::Concatenate(_) => "concatenate",
            Self::Slice(_) => "slice",
            Self::Pad(_) => "pad",
            Self::DynamicSlice(_) => "dynamic_slice",
            Self::DynamicUpdateSlice(_) => "dynamic_update_slice",
            Self::Gather(_) => "gather",
            Self::Scatter(_) => "scatter",
            Self::Reduce(_) => "reduce",
            Self::ReduceWindow(_) => "reduce_window",
            Self::SelectAndScatter(_) => "select_and_scatter",
            Self::Sort(_) => "sort",
            Self::TopK(_) => "top_k",
            Self::Dot(_) => "dot_general",
            Self::Convolution(_) => "convolution",
            Self::Map(_) => "map",
            Self::While(_) => "while",
            Self::Case(_) => "case",
            Self::Barrier(_) => "optimization_barrier",
            Self::Check(_) => "check",
            Self::CustomCall(_) => "custom_call",
            Self::Fft(_) => "fft",
            Self::Cholesky(_) => "cholesky",
            Self::TriangularSolve(_) => "triangular_solve",
            Self::Window(_) => "window",
            Self::Extension(op) => op.name(),
        }
    }

    pub fn regions(&self) -> SmallVec<[&Region; 2]> {
        match self {
            Self::Extension(op) => op.region().into_iter().collect(),
            _ => regions!(self, iter, &),
        }
    }

    /// The regions that a pass may replace, which an extension's is not.
    pub fn regions_mut(&mut self) -> SmallVec<[&mut Region; 2]> {
        regions!(self, iter_mut, &mut)
    }

    /// How many of the last operands are only passed on, as the last parameters of every region:
    /// captured values, a loop's fixed operands and the arguments of branches.
    pub fn capture_count(&self) -> usize {
        let (region, own_parameters) = match self {
            Self::Reduce(Reduce { body, .. }) => (body, 2 * body.results().len()),
            Self::ReduceWindow(op) => (&op.body, 2 * op.body.results().len()),
            Self::Scatter(op) => (&op.body, 2 * op.body.results().len()),
            Self::SelectAndScatter(op) => (&op.select, 2),
            Self::Sort(op) => (&op.comparator, 2 * op.inputs),
            Self::Map(op) => (&op.body, op.inputs),
            Self::While(op) => (&op.body, op.body.results().len()),
            Self::Case(op) => (&op.branches[0], 0),
            _ => return 0,
        };
        region.parameters().len() - own_parameters
    }

    /// The result's element type, if this is a contraction.
    pub fn accumulator_mut(&mut self) -> Option<&mut ElementType> {
        match self {
            Self::Dot(op) => Some(&mut op.element),
            Self::Convolution(op) => Some(&mut op.element),
            _ => None,
        }
    }

    /// Whether the op only shows elements of its first operand at other indices.
    pub fn is_view(&self) -> bool {
        matches!(
            self,
            Self::Broadcast(_)
                | Self::Reshape(_)
                | Self::Transpose(_)
                | Self::Slice(_)
                | Self::Reverse(_)
                | Self::Window(_)
                | Self::DynamicSlice(_)
        )
    }

    pub fn has_side_effect(&self) -> bool {
        match self {
            Self::Check(_) => true,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::{F32, I32};

    fn refusal(op: impl Into<Op>, operands: &[Shape]) -> String {
        op.into().infer(&operands.iter().collect::<Vec<_>>()).unwrap_err().message
    }

    #[test]
    fn a_refusal_names_the_op_both_sides_and_the_constraint() {
        assert_eq!(
            refusal(Binary::Add, &[Shape::scalar(F32), Shape::scalar(I32)]),
            "add: expected operands of one type, found tensor<f32> and tensor<i32> (C1)"
        );
    }

    #[test]
    fn sizes_that_would_overflow_are_refused() {
        let (x, scalar) = (Shape::new(F32, &[4]), Shape::scalar(F32));
        let wraps_to_four = Reshape { dims: crate::Dim::all(&[(1i64 << 62) + 1, 4]) };
        let spread = Pad {
            padding: vec![Padding { low: i64::MIN.into(), high: 0.into(), interior: usize::MAX }],
        };
        let window = vec![WindowAxis { dilation: usize::MAX, ..WindowAxis::new(3, 1) }];
        let pool = ReduceWindow { window, body: Region::binary(Binary::Add, F32).unwrap() };
        let operands = [x, scalar];
        for message in [
            refusal(wraps_to_four, &operands[..1]),
            refusal(spread, &operands),
            refusal(pool, &operands),
        ] {
            assert!(message.contains("too large"), "{message}");
        }
    }

    #[test]
    fn tensors_that_are_never_stored_may_be_huge() {
        let broadcast =
            Broadcast { dims: crate::Dim::all(&[1 << 20, 1 << 20]), axes: Default::default() };
        assert_eq!(broadcast.infer(&[&Shape::scalar(F32)]).unwrap()[0].len(), 1i64 << 40);
    }
}
