//! Bands of diagonals of matrices. Diagonal 0 is the main one, and those above it are positive.

use hlo::ElementType::I64;
use hlo::{Builder, Dim, Result, Shape, Sizes, Tensor, require};

use super::indexing::take;
use super::sizes::at_most;

fn matrix_dims(x: Tensor) -> [Dim; 2] {
    [x.size(x.rank().saturating_sub(2)), x.size(x.rank().saturating_sub(1))]
}

/// The row and the column of each element of a matrix.
fn grid<'b>(like: Tensor<'b>, dims: [Dim; 2]) -> [Tensor<'b>; 2] {
    [0, 1].map(|axis| like.builder.iota(Shape::new(I64, &dims), axis))
}

/// For one of the matrices in `x`, the diagonal that each element is on.
pub fn offsets(x: Tensor) -> Tensor {
    let [row, column] = grid(x, matrix_dims(x));
    column - row
}

/// Packed, a band has a row for each diagonal, the highest first, as long as the longest. A band
/// of one diagonal is a vector.
pub struct Band {
    pub low: i64,
    pub high: i64,
    /// Whether a short diagonal ends its row rather than starts it: below the main one, and above.
    pub is_right_aligned: [bool; 2],
}

impl Band {
    pub const MAIN: Self = Self { low: 0, high: 0, is_right_aligned: [false; 2] };

    fn count(&self) -> usize {
        (self.high - self.low + 1) as usize
    }

    fn longest(&self, builder: &Builder, [rows, columns]: [Dim; 2]) -> Result<Dim> {
        let Self { low, high, .. } = *self;
        let message = || {
            format!("a matrix of {rows} by {columns} lacks some of the diagonals {low} to {high}")
        };
        at_most(builder, if low == 0 { 0 } else { 1 - low }, rows, message)?;
        at_most(builder, if high == 0 { 0 } else { high + 1 }, columns, message)?;
        Ok((rows + high.min(0)).min(columns - low.max(0)).max(0))
    }

    /// The shape of the packed bands of the matrices `x`.
    fn packed_dims(&self, x: Tensor) -> Result<Sizes> {
        let mut dims = Sizes::from(&x.sizes()[..x.rank() - 2]);
        dims.extend(Some(self.count()).filter(|&count| count > 1).map(Dim::from));
        dims.push(self.longest(x.builder, matrix_dims(x))?);
        Ok(dims)
    }

    /// The length of each diagonal, and where it starts in its row.
    fn layout<'b>(&self, diagonal: Tensor<'b>, dims: [Dim; 2]) -> Result<[Tensor<'b>; 2]> {
        let length = (diagonal.min(0) + dims[0]).min(-diagonal.max(0) + dims[1]);
        let [below, above] =
            self.is_right_aligned.map(|is_right| diagonal.full_like(is_right).ne(0));
        let is_right = diagonal.lt(0).select(below, above);
        Ok([length, is_right.select(-length + self.longest(diagonal.builder, dims)?, 0)])
    }

    pub fn read<'b>(&self, x: Tensor<'b>, fill: Tensor<'b>) -> Result<Tensor<'b>> {
        let (dims, batch) = (matrix_dims(x), &x.sizes()[..x.rank() - 2]);
        let [row, slot] = grid(x, [self.count().into(), self.longest(x.builder, dims)?]);
        let diagonal = -row + self.high;
        let [length, start] = self.layout(diagonal, dims)?;
        let step = slot - start;
        let place = (step - diagonal.min(0)) * dims[1] + step + diagonal.max(0);
        let values = take(x.reshape(&[batch, &[dims[0] * dims[1]]].concat()), batch.len(), place);
        Ok((step.ge(0) & step.lt(length)).select(values, fill).reshape(&self.packed_dims(x)?))
    }

    pub fn write<'b>(&self, x: Tensor<'b>, packed: Tensor<'b>) -> Result<Tensor<'b>> {
        let (dims, batch, expected) =
            (matrix_dims(x), &x.sizes()[..x.rank() - 2], self.packed_dims(x)?);
        require!(
            Dim::all_equal(&packed.sizes(), &expected)?,
            "expected diagonals of shape {expected:?}, found {}",
            packed.ty()
        );
        let ([row, column], longest) = (grid(x, dims), self.longest(x.builder, dims)?);
        let diagonal = column - row;
        let flat = packed.reshape(&[batch, &[longest * self.count()]].concat());
        let values = match (self.low, self.high) {
            (0, 0) if dims[0] == dims[1] => flat.insert_axis(batch.len()),
            _ => {
                let slot = row.min(column) + self.layout(diagonal, dims)?[1];
                take(flat, batch.len(), (-diagonal + self.high) * longest + slot)
            }
        };
        Ok((diagonal.ge(self.low) & diagonal.le(self.high)).select(values, x))
    }

    /// Matrices of `fill` around a band. An absent size is the least that fits, and without either
    /// the matrices are square.
    pub fn build<'b>(
        &self,
        packed: Tensor<'b>,
        sizes: [Option<Dim>; 2],
        fill: Tensor<'b>,
    ) -> Result<Tensor<'b>> {
        let own_axes = if self.count() > 1 { 2 } else { 1 };
        require!(
            packed.rank() >= own_axes,
            "expected diagonals of rank {own_axes} or more, found {}",
            packed.ty()
        );
        let longest = packed.size(packed.rank() - 1);
        let (rows, columns) =
            (longest + (-self.high).max(0) as usize, longest + self.low.max(0) as usize);
        let dims = match sizes {
            [None, None] => [rows.max(columns); 2],
            _ => [sizes[0].unwrap_or(rows), sizes[1].unwrap_or(columns)],
        };
        let x = fill.broadcast_to(&[&packed.sizes()[..packed.rank() - own_axes], &dims].concat());
        x.builder.status()?;
        self.write(x, packed)
    }
}
