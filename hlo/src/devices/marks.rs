//! What a program says about its devices. No mark is left once it is partitioned or merged.

use super::{Split, Tiling};
use crate::ops::{Extension, ExtensionOp, Infer, Types, check};
use crate::{Builder, ElementType, Error, Op, Result, Shape, Tensor, require};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// The number of the device, as a `u32`.
    Number,
    /// Its operand, which is to be split so. `None` leaves an axis as it is.
    Constraint(Vec<Option<Split>>),
    /// A device's own block of its operand, for code that is written by hand along `manual`.
    Enter { blocks: Tiling, manual: Split },
    /// The tensor that such blocks make up.
    Leave(Tiling),
    /// The first device's value of its operand, where each device would come to another.
    First,
}

impl From<Mark> for Op {
    fn from(mark: Mark) -> Self {
        Extension::new(mark).into()
    }
}

impl Infer for Mark {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        if *self == Self::Number {
            return Ok([Shape::scalar(ElementType::U32)].into());
        }
        let [x] = check::arity(operands)?;
        let mut ty = x.needed()?;
        match self {
            Self::Number | Self::First => {}
            Self::Constraint(splits) => check::count("sharded axes", splits.len(), x.rank(), "C1")?,
            Self::Enter { blocks, .. } | Self::Leave(blocks) => {
                check::count("sharded axes", blocks.len(), x.rank(), "C1")?;
                for (size, count) in ty.dims.iter_mut().zip(blocks.iter().map(Split::count)) {
                    let is_entering = matches!(self, Self::Enter { .. });
                    require!(
                        !is_entering || size.is_multiple_of(count),
                        "{count} devices cannot share an axis of {size} in {x} evenly"
                    );
                    *size = if is_entering { *size / count } else { size.saturating_mul(count) };
                }
            }
        }
        Ok([ty.into()].into())
    }
}

impl ExtensionOp for Mark {
    fn name(&self) -> &'static str {
        "sharding"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        vec![("mark", format!("\"{self:?}\""))]
    }

    fn expand<'b>(&self, _: &'b Builder, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        match self {
            Self::Constraint(_) | Self::First => Ok(operands.into()),
            _ => Err(Error::new("this differs from device to device")),
        }
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        0
    }
}
