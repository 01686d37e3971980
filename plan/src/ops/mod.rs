//! The ops that only layout and fusion make. Each says what it means in HLO's own ops, so the
//! interpreter can check every stage.

mod attention;
mod blocks;
mod contract;
mod fusion;
mod mix;
mod scan;

pub use attention::Attention;
pub use blocks::Blocks;
pub use contract::{Contract, Panels};
pub use fusion::{Fusion, FusionKind};
pub use mix::Mix;
pub use scan::Scan;

macro_rules! into_op {
    ($($name:ident)*) => {$(
        impl From<$name> for hlo::Op {
            fn from(op: $name) -> Self {
                Self::Extension(hlo::ops::Extension::new(op))
            }
        }
    )*};
}

into_op!(Attention Contract Fusion Mix Scan);

/// Whether an op sums products, with loops of its own.
pub fn is_product(op: &hlo::Op) -> bool {
    op.is::<Contract>() || op.is::<Mix>() || op.is::<Attention>()
}

fn array(items: &[usize]) -> String {
    let items: Vec<_> = items.iter().map(usize::to_string).collect();
    if items.is_empty() { "array<i64>".into() } else { format!("array<i64: {}>", items.join(", ")) }
}
