//! The weights of a product as small codes, with a scale for each block of its sum.

use hlo::ElementType::{F32, I32};
use hlo::ops::{Dot, Padding, inverse_permutation, pick};
use hlo::{Dim, Literal, Result, Shape, Sizes, Tensor, Type, require};
use indices::{Index, Point, Terms};
use machine::tuning::blocks::STREAMS;

use super::Contract;

/// The loops of such a product are its rows, its columns and its sum. Its operands are:
///
/// 1. The left factors, floats or else signed bytes.
/// 2. The codes, as 32-bit words. The columns go in groups, of which each vector lies in a stream of its
///    own: memory delivers a few long streams faster than one, or than many short ones.
/// 3. Their scales, and then any zero points, group by group.
/// 4. For integer factors, the scale of each of their blocks, and then what each block's sum lacks
///    for the zero point: minus the sum of its factors, times that point unless blocks have their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// The terms of a block.
    pub len: usize,
    /// Of a code: 2, 4 or 8.
    pub bits: usize,
    /// The neighbouring terms that one instruction takes. Floats go one by one.
    pub terms: usize,
    /// Otherwise zero is the middle code.
    pub has_zeros: bool,
    pub lanes: usize,
}

impl Blocks {
    pub const CODES: usize = 1;
    pub const SCALES: usize = 2;
    pub const ZEROS: usize = 3;

    pub fn codes_in_a_word(self) -> usize {
        32 / self.bits
    }

    pub fn middle(self) -> i64 {
        1 << (self.bits - 1)
    }

    pub fn is_integer(self) -> bool {
        self.terms > 1
    }

    /// Whether a code is held as its difference from the middle one, in two's complement.
    pub fn is_signed(self) -> bool {
        !self.is_integer() && !self.has_zeros
    }

    /// The positions of the operands that go with integer factors.
    pub fn factor_scales(self) -> usize {
        Self::ZEROS + usize::from(self.has_zeros)
    }

    pub fn offsets(self) -> usize {
        self.factor_scales() + 1
    }

    /// Where a word has a code. One shift and one mask leave the terms of an instruction, each in its
    /// own part of the word.
    pub fn shift(self, code: usize) -> usize {
        let byte = if self.terms == 2 { [0, 2, 1, 3][code % 4] } else { code % 4 };
        8 * byte + self.bits * (code / 4)
    }

    /// A word with `field` in each of so many equal parts.
    pub fn repeated(field: i64, parts: usize) -> i64 {
        (0..parts).map(|part| field << (part * 32 / parts)).sum()
    }

    /// The columns of a group.
    pub fn group(self) -> usize {
        STREAMS * self.lanes
    }

    /// The shape of a packed operand that has `depth` elements for each column.
    fn packed_dims(self, position: usize, columns: Dim, depth: Dim) -> Sizes {
        let groups = columns.div_ceil(self.group());
        match position {
            Self::CODES => [STREAMS.into(), groups, depth, self.lanes.into()][..].into(),
            _ => [groups, depth, self.group().into()][..].into(),
        }
    }

    /// Where such an operand has one of those, for some neighbouring columns.
    pub fn point(
        self,
        terms: &mut impl Terms,
        position: usize,
        dims: &[Dim],
        [column, step]: [&Index; 2],
        lanes: usize,
    ) -> Point {
        let mut parted = |index: &Index, size: usize| {
            let whole = terms.divide(index, size, lanes).expect("a vector lies in one stream");
            (index.clone().plus(&whole, -(size as i64)), whole)
        };
        let (within, group) = parted(column, self.group());
        if position != Self::CODES {
            return Point::new(dims, vec![group, step.clone(), within], lanes);
        }
        let (lane, stream) = parted(&within, self.lanes);
        Point::new(dims, vec![stream, group, step.clone(), lane], lanes)
    }

    /// That operand, from a matrix with a row for each column.
    pub fn packed(self, position: usize, matrix: Tensor) -> Tensor {
        let (columns, depth) = (matrix.size(0), matrix.size(1));
        let missing = Padding::edges(0, columns.next_multiple_of(self.group()) - columns);
        let grouped = [columns.div_ceil(self.group()), STREAMS.into(), self.lanes.into(), depth];
        let grouped = matrix.pad(0, &[missing, Padding::default()]).reshape(&grouped);
        grouped
            .transpose(&Self::order(position))
            .reshape(&self.packed_dims(position, columns, depth))
    }

    /// Of the group, the stream, the lane and the step.
    fn order(position: usize) -> [usize; 4] {
        if position == Self::CODES { [1, 0, 3, 2] } else { [0, 3, 1, 2] }
    }

    fn unpacked(self, position: usize, packed: Tensor, columns: Dim) -> Tensor {
        let (groups, depth) = (columns.div_ceil(self.group()), packed.size(packed.rank() - 2));
        let grouped = [groups, STREAMS.into(), self.lanes.into(), depth];
        let ordered = packed.reshape(&pick(&grouped, &Self::order(position)));
        let matrix = ordered.transpose(&inverse_permutation(&Self::order(position)));
        matrix.reshape(&[groups * self.group(), depth]).slice_axis(0, Dim::ZERO..columns)
    }

    pub(super) fn check(self, op: &Contract, operands: &[&Shape]) -> Result<()> {
        let &[rows, columns, depth] = &op.sizes[..] else {
            return Err(hlo::Error::new("expected three loops"));
        };
        require!(
            depth.is_multiple_of(self.len) && self.len.is_multiple_of(self.codes_in_a_word()),
            "expected whole blocks of whole words"
        );
        let codes = self.packed_dims(Self::CODES, columns, depth / self.codes_in_a_word());
        let mut expected: Vec<Sizes> = vec![[rows, depth][..].into(), codes];
        expected.resize(
            self.factor_scales(),
            self.packed_dims(Self::SCALES, columns, depth / self.len),
        );
        if self.is_integer() {
            expected.resize(self.offsets() + 1, [rows, depth / self.len][..].into());
        }
        require!(
            operands.iter().map(|ty| &ty.dims).eq(&expected),
            "expected operands of the shapes {expected:?}"
        );
        Ok(())
    }

    pub(super) fn expand<'b>(self, op: &Contract, x: &[Tensor<'b>]) -> Tensor<'b> {
        let (builder, unpacked) =
            (x[0].builder, |position: usize| self.unpacked(position, x[position], op.sizes[1]));
        let in_blocks = |x: Tensor<'b>| {
            x.convert(F32).reshape(&[x.size(0), op.depth() / self.len, self.len.into()])
        };
        let for_blocks = |x: Tensor<'b>| x.convert(F32).insert_axis(2);
        let side = |position: usize| for_blocks(unpacked(position));
        let shifts = (0..self.codes_in_a_word()).map(|code| self.shift(code) as i128);
        let shifts = Literal::from_i128s(Type::new(I32, &[self.codes_in_a_word()]), shifts);
        let fields = unpacked(Self::CODES).insert_axis(2) >> builder.constant(shifts);
        let fields = fields & (2 * self.middle() - 1);
        let codes = in_blocks(if self.is_signed() { fields ^ self.middle() } else { fields });
        let steps = if self.has_zeros { codes - side(Self::ZEROS) } else { codes - self.middle() };
        let mut factors = in_blocks(x[0]);
        if self.is_integer() {
            factors = factors * for_blocks(x[self.factor_scales()]);
        }
        let dot = Dot {
            lhs_batch: Default::default(),
            rhs_batch: Default::default(),
            lhs_contracting: [1, 2][..].into(),
            rhs_contracting: [1, 2][..].into(),
            element: F32,
        };
        builder.add(dot, &[factors, steps * side(Self::SCALES)])
    }
}
