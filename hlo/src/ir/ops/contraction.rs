//! Sums of products. Both operands have one element type, which the result may widen.

use crate::ops::{Infer, Types, WindowAxis, check, other_axes, pick};
use crate::{Axes, Dim, ElementType, Result, Shape, Sizes, require};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dot {
    pub lhs_batch: Axes,
    pub rhs_batch: Axes,
    pub lhs_contracting: Axes,
    pub rhs_contracting: Axes,
    pub element: ElementType,
}

impl Dot {
    /// The left operand's axes that are neither batched nor contracted.
    pub fn lhs_free(&self, rank: usize) -> Axes {
        other_axes(rank, &[&self.lhs_batch[..], &self.lhs_contracting].concat())
    }

    pub fn rhs_free(&self, rank: usize) -> Axes {
        other_axes(rank, &[&self.rhs_batch[..], &self.rhs_contracting].concat())
    }
}

impl Infer for Dot {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [lhs, rhs] = check::arity(operands)?;
        check_elements(lhs, rhs, self.element, "C13")?;
        check::count(
            "batching dimensions on the right",
            self.rhs_batch.len(),
            self.lhs_batch.len(),
            "C1",
        )?;
        check::count(
            "contracting dimensions on the right",
            self.rhs_contracting.len(),
            self.lhs_contracting.len(),
            "C2",
        )?;
        for (x, batch, contracting, clauses) in [
            (lhs, &self.lhs_batch, &self.lhs_contracting, ["C5", "C6", "C3"]),
            (rhs, &self.rhs_batch, &self.rhs_contracting, ["C7", "C8", "C4"]),
        ] {
            check::in_range("batching dimensions", batch, x.rank(), clauses[0])?;
            check::in_range("contracting dimensions", contracting, x.rank(), clauses[1])?;
            check::distinct(
                "batching and contracting dimensions",
                &[&batch[..], contracting].concat(),
                clauses[2],
            )?;
        }
        for (what, left, right, clause) in [
            ("batching", &self.lhs_batch, &self.rhs_batch, "C9"),
            ("contracting", &self.lhs_contracting, &self.rhs_contracting, "C10"),
        ] {
            let (left, right) = (pick(&lhs.dims, left), pick(&rhs.dims, right));
            require!(
                Dim::all_equal(&left, &right)?,
                "expected {what} dimensions of equal sizes, found {left:?} in {lhs} and {right:?} in {rhs} ({clause})"
            );
        }
        let mut dims = pick(&lhs.dims, &self.lhs_batch);
        dims.extend(pick(&lhs.dims, &self.lhs_free(lhs.rank())));
        dims.extend(pick(&rhs.dims, &self.rhs_free(rhs.rank())));
        Ok([Shape { element: self.element, dims }].into())
    }
}

/// Frontends express `window_reversal` by reversing the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// One for each spatial axis, with the kernel's size.
    pub window: Vec<WindowAxis>,
    /// The batch axis, the spatial axes, the feature axis.
    pub input: Axes,
    /// The spatial axes, the input feature axis, the output feature axis.
    pub kernel: Axes,
    /// The batch axis, the spatial axes, the feature axis.
    pub output: Axes,
    pub feature_groups: usize,
    pub batch_groups: usize,
    pub element: ElementType,
}

impl Infer for Convolution {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [lhs, rhs] = check::arity(operands)?;
        check_elements(lhs, rhs, self.element, "C27")?;
        let rank = lhs.rank();
        require!(
            rank >= 2 && rhs.rank() == rank,
            "expected operands of one rank of at least 2, found {lhs} and {rhs} (C1)"
        );
        check::count("spatial axes in the window", self.window.len(), rank - 2, "C2")?;
        check::permutation("the input's dimension numbers", &self.input, rank, "C13")?;
        check::permutation("the kernel's dimension numbers", &self.kernel, rank, "C18")?;
        check::permutation("the output's dimension numbers", &self.output, rank, "C20")?;

        let (input, kernel) = (pick(&lhs.dims, &self.input), pick(&rhs.dims, &self.kernel));
        let (batch, features, outputs) = (input[0], input[rank - 1], kernel[rank - 1]);
        let (feature_groups, batch_groups) = (self.feature_groups, self.batch_groups);
        require!(
            feature_groups.min(batch_groups) == 1,
            "expected positive group counts of which one is 1, found {feature_groups} and {batch_groups} (C21 to C23)"
        );
        for (what, size, groups, clause) in [
            ("input batch", batch, batch_groups, "C10"),
            ("input feature", features, feature_groups, "C11"),
            ("output feature", outputs, batch_groups, "C15"),
            ("output feature", outputs, feature_groups, "C16"),
        ] {
            require!(
                (size % groups).equals(0)?,
                "expected an {what} size that divides into {groups} groups, found {size} ({clause})"
            );
        }
        check::size(
            "input features in the kernel",
            kernel[rank - 2],
            features / feature_groups,
            "C14",
        )?;

        let mut dims = Sizes::from_elem(Dim::ZERO, rank);
        dims[self.output[0]] = batch / batch_groups;
        dims[self.output[rank - 1]] = outputs;
        for (axis, window) in self.window.iter().enumerate() {
            check::size("elements along the window", window.size, kernel[axis], "C25")?;
            dims[self.output[axis + 1]] = window.checked_placements(input[axis + 1])?;
        }
        Ok([Shape { element: self.element, dims }].into())
    }
}

fn check_elements(lhs: &Shape, rhs: &Shape, result: ElementType, clause: &str) -> Result<()> {
    check::same_element(lhs, rhs, clause)?;
    require!(
        result.is_complex() || !lhs.element.is_complex(),
        "expected a complex result for operands of {}, found {result}",
        lhs.element
    );
    Ok(())
}
