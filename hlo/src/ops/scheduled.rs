//! Ops that only passes make, on the way to kernels. StableHLO has no counterpart to them.

use crate::ops::reduction::reduced_inputs;
use crate::ops::{Infer, Types, WindowAxis, check};
use crate::{Axes, Dims, ElementType, Error, Literal, Region, Result, Type, require};

/// Every placement of a sliding window, as a view. For an operand of rank r the result has r axes
/// of placements and then r axes within the window:
/// `result[p.., w..] = operand[p * strides + w * dilations]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub sizes: Dims,
    pub strides: Dims,
    pub dilations: Dims,
}

impl Infer for Window {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        for list in [&self.sizes, &self.strides, &self.dilations] {
            check::count(
                "sizes, strides and dilations",
                list.len(),
                x.rank(),
                "one for each axis",
            )?;
        }
        let placements = |axis: usize| {
            let window = WindowAxis::new(self.sizes[axis], self.strides[axis]);
            WindowAxis { dilation: self.dilations[axis], ..window }.checked_placements(x.dims[axis])
        };
        let mut dims = (0..x.rank()).map(placements).collect::<Result<Dims>>()?;
        dims.extend_from_slice(&self.sizes);
        Ok([x.with_dims(&dims)].into())
    }
}

/// A sum of products in the manner of `einsum`. Axis `i` of the left operand is walked by loop
/// `lhs[i]`. Loops below `rank` are the result's axes; the others are summed, the last innermost.
/// No operand names a loop twice. The operands may have any types, and are converted to `element`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contract {
    pub lhs: Axes,
    pub rhs: Axes,
    pub rank: usize,
    pub element: ElementType,
    /// The loop that vectors run along: the last of the result's, or the last summed one.
    pub across: usize,
    /// How many terms the operands are laid out to add at a time: two of 16-bit integers or bf16,
    /// four of unsigned by signed bytes, or else one. Pairs of bf16 come with a third operand, a
    /// boolean that promises that nothing in the sum is subnormal.
    pub terms: usize,
    /// Whether the kernel computes the right operand as it goes, from something narrower.
    pub widens: bool,
}

impl Contract {
    /// The trip count of each loop: the result's axes, then the summed ones.
    pub fn loop_sizes(&self, lhs: &Type, rhs: &Type) -> Result<Dims> {
        let count =
            self.lhs.iter().chain(&self.rhs).map(|&index| index + 1).fold(self.rank, usize::max);
        let mut sizes = vec![None; count];
        for (loops, x) in [(&self.lhs, lhs), (&self.rhs, rhs)] {
            check::count("loops", loops.len(), x.rank(), "one for each axis")?;
            check::distinct("loops", loops, "within an operand")?;
            for (&index, &size) in loops.iter().zip(&x.dims) {
                let other = *sizes[index].get_or_insert(size);
                require!(
                    other == size,
                    "expected one size for loop {index}, found {other} and {size}"
                );
            }
        }
        let sizes: Option<Dims> = sizes.into_iter().collect();
        sizes.ok_or_else(|| Error::new("expected every loop to walk an operand"))
    }
}

impl Infer for Contract {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [lhs, rhs] = check::arity(match operands {
            [factors @ .., _] if self.terms == 2 && self.element.is_float() => factors,
            _ => operands,
        })?;
        Ok([Type::new(self.element, &self.loop_sizes(lhs, rhs)?[..self.rank])].into())
    }
}

/// Multiplies each of many small tiles by a constant matrix from either side, as Winograd's
/// convolution does: `tile[i, j] = sum over a, b of matrices[0][i, a] * matrices[1][j, b] * x[a, b]`.
///
/// The operand's axes are `[a, b, batch, rows of tiles, columns of tiles, features]`. It is
/// converted to the type of the matrices, and terms with a zero coefficient are left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mix {
    pub matrices: [Literal; 2],
    /// Lays the tiles side by side and crops them, to `[batch, height, width, features]`. Otherwise
    /// the result's axes are like the operand's.
    pub image: Option<[usize; 2]>,
}

impl Mix {
    pub fn element(&self) -> ElementType {
        self.matrices[0].ty().element
    }

    /// The size of a tile of the result.
    pub fn tile(&self) -> [usize; 2] {
        self.matrices.each_ref().map(|matrix| matrix.ty().dims[0])
    }

    /// The position and value of each coefficient of a row that is not zero.
    pub fn row(&self, side: usize, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (matrix, len) = (&self.matrices[side], self.matrices[side].ty().dims[1]);
        (0..len).map(move |a| (a, matrix.f64(row * len + a))).filter(|term| term.1 != 0.0)
    }

    /// The terms that one tile takes, one side after the other.
    pub fn terms(&self) -> u64 {
        let count = |side: usize| self.matrices[side].f64s().filter(|&x| x != 0.0).count();
        (count(0) * self.matrices[1].ty().dims[1] + self.tile()[0] * count(1)) as u64
    }
}

impl Infer for Mix {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("axes", x.rank(), 6, "two within a tile and four of tiles")?;
        for (matrix, &size) in self.matrices.iter().map(Literal::ty).zip(&x.dims) {
            require!(
                matches!(matrix.dims[..], [_, len] if len == size)
                    && matrix.element == self.element(),
                "expected a matrix of {} with {size} columns, found {matrix}",
                self.element()
            );
        }
        let (tile, rest) = (self.tile(), &x.dims[2..]);
        let Some(image) = self.image else {
            return Ok([Type::new(self.element(), &[&tile, rest].concat())].into());
        };
        require!(
            (0..2).all(|axis| image[axis].div_ceil(tile[axis]) == rest[axis + 1]),
            "expected tiles that just cover {image:?}, found {x}"
        );
        Ok([Type::new(self.element(), &[rest[0], image[0], image[1], rest[3]])].into())
    }
}

/// Running reductions along an axis: element `i` combines the initial value with elements `0..=i`,
/// or `i..` in reverse. Operands: n inputs, n scalar initial values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub axis: usize,
    pub reverse: bool,
    pub body: Region,
}

impl Infer for Scan {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let inputs = reduced_inputs(operands, &self.body, "as for reduce")?;
        check::axis("an axis", self.axis, inputs[0].rank(), "as for reduce")?;
        Ok(inputs.iter().map(|&ty| ty.clone()).collect())
    }
}

/// The identity. Its operand is stored in row-major order, and no rewrite looks through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Materialize;

impl Infer for Materialize {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        Ok([x.clone()].into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FusionKind {
    /// Results of one shape, each computed element by element.
    Loop,
    /// Reductions that each have this many results, and what comes before and after them.
    Rows(usize),
    /// One contraction or reduction, and element-wise work on its result.
    Contraction,
    /// An update, scatter, scan, sort or top-k, and the producers of its operands.
    Ordered,
    /// A few elements, all held in registers.
    Scalar,
}

/// A region that becomes one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    pub kind: FusionKind,
    pub body: Region,
}

impl Infer for Fusion {
    fn infer(&self, operands: &[&Type]) -> Result<Types> {
        let results = self.body.types(self.body.results());
        check::region("the body", &self.body, (&[], operands), &results, "as for a call")?;
        Ok(results.into())
    }
}
