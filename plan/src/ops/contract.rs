//! A product as a nest of loops, with the packing of its right operand.

use hlo::ops::{Dot, ExtensionOp, Infer, Types, check, inverse_permutation, other_axes, pick};
use hlo::{Axes, Builder, Dim, ElementType, Result, Shape, Sizes, Tensor, require};
use indices::{Index, Point, Terms};

use super::{Blocks, array};

/// A sum of products in the manner of `einsum`. Axis `i` of the left operand is walked by loop
/// `lhs[i]`. Loops below `rank` are the result's axes; the others are summed, the last innermost.
/// No operand names a loop twice. The operands may have any types, and are converted to `element`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contract {
    pub lhs: Axes,
    pub rhs: Axes,
    /// The trip count of each loop.
    pub sizes: Sizes,
    pub rank: usize,
    pub element: ElementType,
    /// The loop that vectors run along: the last of the result's, or the last summed one.
    pub across: usize,
    /// If set, the right operand is the packed tensor, and `rhs` names the axes that it stands for.
    pub panels: Option<Panels>,
    /// If set, the right operand is codes, and there are more operands.
    pub blocks: Option<Blocks>,
    /// Whether the kernel computes the right operand as it goes, from something narrower.
    pub widens: bool,
    /// Whether a third operand, a boolean, says that nothing in the sum is subnormal.
    pub knows_normality: bool,
}

/// How a tensor is stored so that each run of `width` columns is contiguous through all later axes.
/// The packed axes are those before the columns, the panel, the step, the column and the term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    /// The shape that is packed.
    pub dims: Sizes,
    /// The axis of the columns.
    pub axis: usize,
    pub width: usize,
    /// So many neighbours on the last axis stay together, as a step. In a product they are then
    /// neighbours in the left operand too.
    pub terms: usize,
    /// Unused steps after each panel.
    pub gap: usize,
}

impl Panels {
    pub fn steps(&self) -> Dim {
        self.dims[self.axis + 1..].iter().product::<Dim>() / self.terms
    }

    pub fn packed_dims(&self) -> [Dim; 5] {
        let (outer, count) =
            (self.dims[..self.axis].iter().product(), self.dims[self.axis].div_ceil(self.width));
        [outer, count, self.steps() + self.gap, self.width.into(), self.terms.into()]
    }

    /// The elements from the start of one panel to that of the next.
    pub fn stride(&self) -> Dim {
        self.packed_dims()[2..].iter().product()
    }

    /// The tensor that `packed` stands for, as a view of it.
    pub fn unpacked<'b>(&self, packed: Tensor<'b>) -> Tensor<'b> {
        let mut padded = self.dims.clone();
        padded[self.axis] = self.dims[self.axis].next_multiple_of(self.width);
        let columns = packed.slice_axis(2, Dim::ZERO..self.steps()).transpose(&[0, 1, 3, 2, 4]);
        columns.reshape(&padded).slice_axis(self.axis, Dim::ZERO..self.dims[self.axis])
    }

    fn point(&self, terms: &mut impl Terms, indices: &[Index], lanes: usize) -> Point {
        let outer = Index::linear(&indices[..self.axis], &self.dims[..self.axis]);
        let depth = Index::linear(&indices[self.axis + 1..], &self.dims[self.axis + 1..]);
        let mut parted = |index: &Index, size: usize| {
            let whole = terms.divide(index, size, lanes).expect("a vector lies in one panel");
            (index.clone().plus(&whole, -(size as i64)), whole)
        };
        let (column, panel) = parted(&indices[self.axis], self.width);
        let (term, step) = parted(&depth, self.terms);
        Point::new(&self.packed_dims(), vec![outer, panel, step, column, term], lanes)
    }
}

impl Contract {
    pub fn kept(&self) -> &[Dim] {
        &self.sizes[..self.rank]
    }

    pub fn summed(&self) -> &[Dim] {
        &self.sizes[self.rank..]
    }

    /// The terms of each sum.
    pub fn depth(&self) -> Dim {
        self.summed().iter().product()
    }

    /// The neighbouring terms that are packed together.
    pub fn terms(&self) -> usize {
        self.panels.as_ref().map_or(1, |panels| panels.terms)
    }

    pub fn multiplications(&self) -> Dim {
        self.sizes.iter().product()
    }

    /// Where one operand is read when the loops have these indices.
    pub fn point(
        &self,
        terms: &mut impl Terms,
        side: usize,
        loops: &[Index],
        lanes: usize,
    ) -> Point {
        let walkers = [&self.lhs, &self.rhs][side];
        let indices: Vec<_> = walkers.iter().map(|&walker| loops[walker].clone()).collect();
        match self.panels.as_ref().filter(|_| side == 1) {
            Some(panels) => panels.point(terms, &indices, lanes),
            None => Point::new(&pick(&self.sizes, walkers), indices, lanes),
        }
    }
}

impl Infer for Contract {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        if let Some(blocks) = self.blocks {
            return blocks
                .check(self, operands)
                .map(|()| [Shape::new(self.element, self.kept())].into());
        }
        check::count("operands", operands.len(), 2 + usize::from(self.knows_normality), "")?;
        for loops in [&self.lhs, &self.rhs] {
            check::in_range("loops", loops, self.sizes.len(), "of those that it has")?;
            check::distinct("loops", loops, "within an operand")?;
        }
        let is_walked = |walker: usize| {
            let (left, right) = (self.lhs.contains(&walker), self.rhs.contains(&walker));
            if walker < self.rank { left || right } else { left && right }
        };
        require!((0..self.sizes.len()).all(is_walked), "expected every loop to walk its operands");
        let [left, mut right] = [&self.lhs, &self.rhs].map(|loops| pick(&self.sizes, loops));
        if let Some(panels) = &self.panels {
            require!(panels.dims == right, "expected panels of {right:?}, found {:?}", panels.dims);
            right = panels.packed_dims()[..].into();
        }
        for (expected, found) in [left, right].iter().zip(operands) {
            require!(found.dims == *expected, "expected the shape {expected:?}, found {found}");
        }
        Ok([Shape::new(self.element, self.kept())].into())
    }
}

impl ExtensionOp for Contract {
    fn name(&self) -> &'static str {
        "contract"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        let mut attributes = vec![
            ("lhs_loops", array(&self.lhs)),
            ("rhs_loops", array(&self.rhs)),
            ("across", format!("{} : i64", self.across)),
        ];
        if let Some(Panels { width, terms, gap, .. }) = &self.panels {
            attributes
                .push(("panels", format!("{{width = {width}, terms = {terms}, gap = {gap}}}")));
        }
        if let Some(Blocks { len, bits, terms, .. }) = self.blocks {
            attributes
                .push(("blocks", format!("{{length = {len}, bits = {bits}, terms = {terms}}}")));
        }
        attributes.extend(self.widens.then(|| ("widens", "true".into())));
        attributes
    }

    fn expand<'b>(&self, builder: &'b Builder, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        if let Some(blocks) = self.blocks {
            return Ok(vec![blocks.expand(self, x)]);
        }
        let right = self.panels.as_ref().map_or(x[1], |panels| panels.unpacked(x[1]));
        let is_shared = |walker: &usize| self.lhs.contains(walker) && self.rhs.contains(walker);
        let (batch, summed): (Axes, Axes) =
            (0..self.sizes.len()).filter(is_shared).partition(|&walker| walker < self.rank);
        let axes = |loops: &Axes, walkers: &Axes| -> Axes {
            walkers.iter().filter_map(|walker| loops.iter().position(|own| own == walker)).collect()
        };
        let dot = Dot {
            lhs_batch: axes(&self.lhs, &batch),
            rhs_batch: axes(&self.rhs, &batch),
            lhs_contracting: axes(&self.lhs, &summed),
            rhs_contracting: axes(&self.rhs, &summed),
            element: self.element,
        };
        let free = |loops: &Axes| {
            let bound = [axes(loops, &batch), axes(loops, &summed)].concat();
            pick(loops, &other_axes(loops.len(), &bound))
        };
        let order = [batch.clone(), free(&self.lhs), free(&self.rhs)].concat();
        let sums = builder.add(dot, &[x[0], right].map(|x| x.convert(self.element)));
        Ok(vec![sums.transpose(&inverse_permutation(&order))])
    }

    fn arithmetic(&self, _: &[&Shape]) -> u64 {
        (self.multiplications().hint() as u64).saturating_mul(2)
    }
}
