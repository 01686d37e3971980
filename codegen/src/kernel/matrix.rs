//! Ops on eight matrix registers, which are not values: each op names those that it works on.

use smallvec::SmallVec;

use super::{Address, KernelBuilder, Statement, Ty, Val};

#[derive(Clone, Copy, Debug)]
pub struct MatrixRows {
    pub first: Address,
    /// In bytes.
    pub stride: Val,
}

#[derive(Clone, Copy, Debug)]
pub enum MatrixOp {
    /// Gives each register its rows, and the bytes of a row. It comes before any other op.
    Configure([(u8, u8); 8]),
    /// Spares the system from saving the registers. It comes last.
    Release,
    Zero(u8),
    /// What is not reused soon is kept from crowding the first-level cache.
    Load {
        to: u8,
        from: MatrixRows,
        is_reused: bool,
    },
    Store {
        from: u8,
        to: MatrixRows,
    },
    /// Each word of a factor is what [`super::Inst::DotBytes`] takes if `ty` is I32, and what
    /// [`super::Inst::DotBfloats`] takes if it is F32.
    MultiplyAdd {
        ty: Ty,
        sum: u8,
        lhs: u8,
        rhs: u8,
    },
}

impl MatrixOp {
    pub fn operands(&self) -> SmallVec<[Val; 3]> {
        match self {
            Self::Load { from: rows, .. } | Self::Store { to: rows, .. } => {
                rows.first.operands().chain([rows.stride]).collect()
            }
            _ => SmallVec::new(),
        }
    }
}

impl KernelBuilder {
    pub fn matrix_op(&mut self, op: MatrixOp) {
        self.push(Statement::Matrix(op));
    }
}
