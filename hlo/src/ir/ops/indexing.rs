//! Ops that move elements to or from places that the data chooses.

use crate::ops::{Infer, Types, check, other_axes, pick};
use crate::{Axes, Dim, Region, Result, Shape, Sizes, require};

/// Operands: the tensor and one scalar start for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicSlice {
    pub sizes: Sizes,
}

impl Infer for DynamicSlice {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let (x, starts) = check::leading(operands, 1).map(|(x, starts)| (x[0], starts))?;
        check_starts(starts, x, ["C2", "C3"])?;
        check::count("slice_sizes", self.sizes.len(), x.rank(), "C2")?;
        check_fits("slice_sizes", &self.sizes, x, "C4")?;
        Ok([x.with_dims(&self.sizes)].into())
    }
}

/// Operands: the tensor, the update and one scalar start for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicUpdateSlice;

impl Infer for DynamicUpdateSlice {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let (tensors, starts) = check::leading(operands, 2)?;
        let [x, update] = check::arity(tensors)?;
        check::same_element(x, update, "C2")?;
        check::count("axes in the update", update.rank(), x.rank(), "C3")?;
        check_starts(starts, x, ["C4", "C5"])?;
        check_fits("an update", &update.dims, x, "C6")?;
        Ok([x.clone()].into())
    }
}

/// How a gather or scatter pairs windows of its operand with vectors of indices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexAxes {
    /// Of the gathered result or the updates: `offset_dims`, `update_window_dims`.
    pub window: Axes,
    /// Of the operand: `collapsed_slice_dims`, `inserted_window_dims`.
    pub collapsed: Axes,
    pub operand_batching: Axes,
    pub indices_batching: Axes,
    /// The operand axis that each entry of an index vector starts.
    pub start_map: Axes,
    pub index_vector: usize,
}

/// Operands: the tensor and the indices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    pub axes: IndexAxes,
    pub sizes: Sizes,
}

impl Infer for Gather {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x, indices] = check::arity(operands)?;
        let axes = &self.axes;
        axes.check(x, indices, &GATHER)?;
        check::count("slice_sizes", self.sizes.len(), x.rank(), "C20")?;
        check_fits("slice_sizes", &self.sizes, x, "C21")?;
        for (dropped, clause) in [(&axes.collapsed, "C9"), (&axes.operand_batching, "C12")] {
            for &axis in dropped {
                let size = self.sizes[axis];
                require!(
                    size.needed()? <= 1,
                    "expected a slice size of at most 1 on collapsed or batching axis {axis}, found {size} ({clause})"
                );
            }
        }
        let mut dims = axes.batch_dims(indices);
        for (&axis, size) in
            axes.window.iter().zip(pick(&self.sizes, &axes.operand_window(x.rank())))
        {
            dims.insert(axis, size);
        }
        Ok([x.with_dims(&dims)].into())
    }
}

/// Operands: n inputs, the indices, n updates. A window that is partly outside is dropped whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub axes: IndexAxes,
    pub body: Region,
}

impl Infer for Scatter {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let count = self.body.results().len();
        require!(count > 0, "expected at least one input (C5)");
        let (tensors, captures) = check::leading(operands, 2 * count + 1)?;
        let (inputs, indices, updates) = (&tensors[..count], tensors[count], &tensors[count + 1..]);
        check::same_shape(inputs, "C1")?;
        check::same_shape(updates, "C3")?;
        for (input, update) in inputs.iter().zip(updates) {
            check::same_element(input, update, "C6")?;
        }
        let (axes, x, update) = (&self.axes, inputs[0], updates[0]);
        axes.check(x, indices, &SCATTER)?;
        let batch = axes.batch_dims(indices);
        check::count("axes in the updates", update.rank(), batch.len() + axes.window.len(), "C4")?;
        let found = pick(&update.dims, &other_axes(update.rank(), &axes.window));
        require!(
            Dim::all_equal(&found, &batch)?,
            "expected the updates to have the indices' batch sizes {batch:?}, found {found:?} (C4)"
        );
        let sizes = pick(&update.dims, &axes.window);
        let bounds = pick(&x.dims, &axes.operand_window(x.rank()));
        require!(
            sizes.iter().zip(&bounds).all(|(size, bound)| !size.is_above(bound)),
            "expected update windows no larger than {bounds:?}, found {sizes:?} (C4)"
        );
        check::combiner(&self.body, inputs, captures, "C23")?;
        Ok(inputs.iter().map(|&ty| ty.clone()).collect())
    }
}

fn check_starts(starts: &[&Shape], x: &Shape, [count, same]: [&str; 2]) -> Result<()> {
    check::count("start indices", starts.len(), x.rank(), count)?;
    for start in starts {
        require!(
            start.rank() == 0 && start.element.is_integer(),
            "expected each start index to be an integer scalar, found {start}"
        );
    }
    check::same_type(starts, same)
}

fn check_fits(what: &str, sizes: &[Dim], x: &Shape, clause: &str) -> Result<()> {
    let fits = sizes.iter().zip(&x.dims).all(|(size, bound)| !size.is_above(bound));
    require!(fits, "expected {what} no larger than {x}, found {sizes:?} ({clause})");
    Ok(())
}

/// An attribute's name in the specification, and the clauses on its range and on its order.
type Attribute = (&'static str, &'static str, &'static str);

/// What the specification calls the constraints that gather and scatter share.
struct Wording {
    window: Attribute,
    collapsed: Attribute,
    operand_batching: Attribute,
    indices_batching: Attribute,
    start_map: Attribute,
    /// On the operand's rank, the index vector's axis, its size, and the pairing of batch axes.
    clauses: [&'static str; 4],
}

const GATHER: Wording = Wording {
    window: ("offset_dims", "C5", "C4"),
    collapsed: ("collapsed_slice_dims", "C8", "C6, C7"),
    operand_batching: ("operand_batching_dims", "C11", "C10"),
    indices_batching: ("start_indices_batching_dims", "C14", "C13, C15"),
    start_map: ("start_index_map", "C19", "C18"),
    clauses: ["C1", "C2", "C3", "C16, C17"],
};

const SCATTER: Wording = Wording {
    window: ("update_window_dims", "C8", "C7"),
    collapsed: ("inserted_window_dims", "C11", "C9, C10"),
    operand_batching: ("input_batching_dims", "C13", "C12"),
    indices_batching: ("scatter_indices_batching_dims", "C15", "C14, C16"),
    start_map: ("scatter_dims_to_operand_dims", "C21", "C20"),
    clauses: ["C2", "C22", "C19", "C17, C18"],
};

impl IndexAxes {
    /// The operand axes that [`Self::window`] walks, in its order.
    pub fn operand_window(&self, operand_rank: usize) -> Axes {
        other_axes(operand_rank, &[&self.collapsed[..], &self.operand_batching].concat())
    }

    /// The shape of the indices without the index vector's axis.
    pub fn batch_dims(&self, indices: &Shape) -> Sizes {
        pick(&indices.dims, &other_axes(indices.rank(), &[self.index_vector]))
    }

    /// The extent on each operand axis of one window of a scatter's updates or a gather's result.
    pub fn window_sizes(&self, operand_rank: usize, windows: &Shape) -> Sizes {
        let mut sizes = Sizes::from_elem(Dim::ONE, operand_rank);
        for (axis, &walked_by) in self.operand_window(operand_rank).into_iter().zip(&self.window) {
            sizes[axis] = windows.dims[walked_by];
        }
        sizes
    }

    fn check(&self, x: &Shape, indices: &Shape, wording: &Wording) -> Result<()> {
        let [rank_clause, vector_clause, size_clause, batch_clause] = wording.clauses;
        require!(indices.element.is_integer(), "expected integer indices, found {indices} (I2)");
        require!(
            self.index_vector <= indices.rank(),
            "expected index_vector_dim of at most {}, found {} ({vector_clause})",
            indices.rank(),
            self.index_vector
        );
        let named = self.window.len() + self.collapsed.len() + self.operand_batching.len();
        require!(
            named == x.rank(),
            "expected {}, {} and {} to name {} axes in all, found {named} ({rank_clause})",
            wording.window.0,
            wording.collapsed.0,
            wording.operand_batching.0,
            x.rank()
        );
        let vector_size = indices.dims.get(self.index_vector).copied().unwrap_or(Dim::ONE);
        require!(
            vector_size.equals(self.start_map.len())?,
            "expected {} to have the index vector's size {vector_size}, found {:?} ({size_clause})",
            wording.start_map.0,
            self.start_map
        );

        let windows_rank = self.batch_dims(indices).len() + self.window.len();
        for (axes, (name, range, order), rank) in [
            (&self.window, wording.window, windows_rank),
            (&self.collapsed, wording.collapsed, x.rank()),
            (&self.operand_batching, wording.operand_batching, x.rank()),
        ] {
            check::in_range(name, axes, rank, range)?;
            check::ascending(name, axes, order)?;
        }
        let (batching, vector) = (&self.operand_batching[..], &[self.index_vector][..]);
        for (axes, (name, range, order), rank, apart_from, other) in [
            (&self.collapsed, wording.collapsed, x.rank(), batching, "batching axes"),
            (&self.start_map, wording.start_map, x.rank(), batching, "batching axes"),
            (
                &self.indices_batching,
                wording.indices_batching,
                indices.rank(),
                vector,
                "index_vector_dim",
            ),
        ] {
            check::in_range(name, axes, rank, range)?;
            check::distinct(name, axes, order)?;
            require!(
                axes.iter().all(|axis| !apart_from.contains(axis)),
                "expected {name} to avoid the {other} {apart_from:?}, found {axes:?} ({order})"
            );
        }
        let (ours, theirs) = (pick(&x.dims, batching), pick(&indices.dims, &self.indices_batching));
        require!(
            Dim::all_equal(&ours, &theirs)?,
            "expected batching axes of equal sizes, found {ours:?} and {theirs:?} ({batch_clause})"
        );
        Ok(())
    }
}
