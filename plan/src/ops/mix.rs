//! Winograd's transforms.

use hlo::ops::{ExtensionOp, Infer, Types, check};
use hlo::{Builder, Dim, ElementType, Literal, Result, Shape, Tensor, require};

use super::array;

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
    pub image: Option<[Dim; 2]>,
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
}

impl Infer for Mix {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let [x] = check::arity(operands)?;
        check::count("axes", x.rank(), 6, "two within a tile and four of tiles")?;
        for (matrix, &size) in self.matrices.iter().map(Literal::ty).zip(&x.dims) {
            require!(
                matches!(matrix.dims[..], [_, len] if size == len)
                    && matrix.element == self.element(),
                "expected a matrix of {} with {size} columns, found {matrix}",
                self.element()
            );
        }
        let (tile, rest) = (self.tile(), &x.dims[2..]);
        let Some(image) = self.image else {
            return Ok([Shape::new(self.element(), &[&tile.map(Dim::from), rest].concat())].into());
        };
        require!(
            (0..2).all(|axis| image[axis].div_ceil(tile[axis]) == rest[axis + 1]),
            "expected tiles that just cover {image:?}, found {x}"
        );
        Ok([Shape::new(self.element(), &[rest[0], image[0], image[1], rest[3]])].into())
    }
}

impl ExtensionOp for Mix {
    fn name(&self) -> &'static str {
        "mix"
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        vec![("tile", array(&self.tile()))]
    }

    fn expand<'b>(&self, builder: &'b Builder, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let tiles = (0..2).fold(x[0].convert(self.element()), |x, side| {
            let row = |row: usize| {
                let terms = self.row(side, row).map(|(a, weight)| x.index_axis(side, a) * weight);
                terms.reduce(|sum, term| sum + term).unwrap_or(x.index_axis(side, 0).full_like(0))
            };
            builder.stack(&Vec::from_iter((0..self.tile()[side]).map(row)), side)
        });
        let Some([height, width]) = self.image else { return Ok(vec![tiles]) };
        let dims = tiles.sizes();
        let covered = [dims[2], dims[3] * dims[0], dims[4] * dims[1], dims[5]];
        let image = tiles.transpose(&[2, 3, 0, 4, 1, 5]).reshape(&covered);
        Ok(vec![image.slice_axis(1, Dim::ZERO..height).slice_axis(2, Dim::ZERO..width)])
    }

    /// A tile takes one side after the other.
    fn arithmetic(&self, operands: &[&Shape]) -> u64 {
        let count = |side: usize| self.matrices[side].f64s().filter(|&x| x != 0.0).count();
        let terms = count(0) * self.matrices[1].ty().dims[1] + self.tile()[0] * count(1);
        2 * terms as u64 * operands[0].dims[2..].iter().product::<Dim>().hint() as u64
    }
}
