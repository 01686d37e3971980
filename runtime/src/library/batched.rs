//! Runs a routine on each matrix of a batch, after checking the call's types against the routine's signature.

use hlo::{ElementType, Error, Result, Type, require};

use super::Function;
use super::item::Item;
use crate::{LibraryCall, check_memory};

/// What a call's first operand says about the others.
pub(super) struct Batch<'a> {
    pub site: &'a LibraryCall,
    pub element: ElementType,
    /// The axes after the batch's.
    pub core: &'a [usize],
    dims: &'a [usize],
}

impl<'a> Batch<'a> {
    pub fn new(site: &'a LibraryCall, core_rank: usize) -> Result<Self> {
        let first = site.operands.first().ok_or_else(|| Error::new("expected an operand"))?;
        require!(
            first.rank() >= core_rank && (first.element.is_float() || first.element.is_complex()),
            "expected a float or complex operand with at least {core_rank} axes, found {first}"
        );
        let (dims, core) = first.dims.split_at(first.rank() - core_rank);
        Ok(Self { site, element: first.element, core, dims })
    }

    /// The type of a batch of arrays with these axes.
    pub fn of(&self, element: ElementType, core: &[usize]) -> Type {
        Type { element, dims: self.dims.iter().chain(core).copied().collect() }
    }

    pub fn like(&self, core: &[usize]) -> Type {
        self.of(self.element, core)
    }

    /// The length of an operand's axis, counted from the last as 1. Zero if there is none, for
    /// [`Self::routine`] to refuse.
    pub fn dim(&self, operand: usize, from_end: usize) -> usize {
        let ty = self.site.operands.get(operand);
        ty.and_then(|ty| ty.dims.iter().rev().nth(from_end - 1)).map_or(0, |&dim| dim)
    }

    pub fn routine(
        &self,
        operands: &[Type],
        results: &[Type],
        run: impl Fn(&mut Item) + Send + Sync + 'static,
    ) -> Result<Function> {
        /// The routines hold about this many widened copies of a matrix at once.
        const COPIES: usize = 6;
        /// About so many elements repay a thread's task.
        const TASK: usize = 1 << 11;
        check_types("operands", operands, &self.site.operands)?;
        check_types("results", results, &self.site.call.results)?;
        let rank = self.dims.len();
        let has_output = results.iter().any(|ty| !ty.is_empty());
        let count: usize = if has_output { self.dims.iter().product() } else { 0 };
        let largest = operands.iter().chain(results).map(|ty| ty.len() / count.max(1)).max();
        let widened = if self.element.is_complex() { 16 } else { 8 };
        check_memory(largest.unwrap_or(0).saturating_mul(COPIES * widened), "its workspace")?;
        let members = TASK.div_ceil(largest.unwrap_or(0).max(1));
        let run: Box<dyn Fn(&mut Item) + Send + Sync> = Box::new(run);
        Ok(Box::new(move |operands, results, threads| {
            Item::each(operands, results, rank, count, members, threads, &*run);
            Ok(())
        }))
    }
}

pub(super) fn check_types(what: &str, expected: &[Type], found: &[Type]) -> Result<()> {
    let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    require!(
        expected == found,
        "expected the {what} ({}), found ({})",
        list(expected),
        list(found)
    );
    Ok(())
}

/// Smaller matrices of f32 are computed in f64, which is then as quick.
pub(super) const LEAST_SINGLE_ELEMENTS: usize = 32 * 32;

/// Instantiates a planner for the scalar type that the call's first operand needs. Most have no use for f32.
macro_rules! by_scalar {
    ($plan:ident) => {
        |site: &$crate::LibraryCall| match site.operands.first() {
            Some(ty) if ty.element.is_complex() => $plan::<num_complex::Complex64>(site),
            _ => $plan::<f64>(site),
        }
    };
    ($plan:ident, f32) => {
        |site: &$crate::LibraryCall| match site.operands.first() {
            Some(ty)
                if ty.element == hlo::ElementType::F32
                    && ty.dims.iter().rev().take(2).product::<usize>()
                        >= $crate::library::batched::LEAST_SINGLE_ELEMENTS =>
            {
                $plan::<f32>(site)
            }
            _ => by_scalar!($plan)(site),
        }
    };
}

pub(super) use by_scalar;
