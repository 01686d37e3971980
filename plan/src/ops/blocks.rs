//! The weights of a product as small codes, with a scale for each block of its sum.

use hlo::ElementType::{F32, I32};
use hlo::ops::Dot;
use hlo::{Dim, Literal, Result, Shape, Sizes, Tensor, Type, require};

use super::{Contract, Panels};

/// The loops of such a product are its rows, its columns and its sum. Its operands are:
///
/// 1. The left factors, floats or else signed bytes.
/// 2. The codes, in panels of 32-bit words.
/// 3. Their scales, and then any zero points, in panels of the same width.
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
}

impl Blocks {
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

    /// How the scales and the zero points are packed, beside these codes.
    pub fn side_panels(self, codes: &Panels) -> Panels {
        let count = codes.dims[1] * self.codes_in_a_word() / self.len;
        Panels { dims: [codes.dims[0], count][..].into(), gap: 0, ..*codes }
    }

    pub(super) fn check(self, op: &Contract, operands: &[&Shape]) -> Result<()> {
        let (&[rows, columns, depth], Some(codes)) = (&op.sizes[..], &op.panels) else {
            return Err(hlo::Error::new("expected three loops and panels"));
        };
        require!(
            depth.is_multiple_of(self.len)
                && self.len.is_multiple_of(self.codes_in_a_word())
                && codes.dims[..] == [columns, depth / self.codes_in_a_word()],
            "expected whole blocks of whole words"
        );
        let mut expected: Vec<Sizes> =
            vec![[rows, depth][..].into(), codes.packed_dims()[..].into()];
        expected.resize(self.factor_scales(), self.side_panels(codes).packed_dims()[..].into());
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
        let (builder, panels) = (x[0].builder, op.panels.as_ref().expect("it has been checked"));
        let in_blocks = |x: Tensor<'b>| {
            x.convert(F32).reshape(&[x.size(0), op.depth() / self.len, self.len.into()])
        };
        let for_blocks = |x: Tensor<'b>| x.convert(F32).reshape(&[x.size(0), x.size(1), Dim::ONE]);
        let side = |position: usize| for_blocks(self.side_panels(panels).unpacked(x[position]));
        let shifts = (0..self.codes_in_a_word()).map(|code| self.shift(code) as i128);
        let shifts = Literal::from_i128s(Type::new(I32, &[self.codes_in_a_word()]), shifts);
        let fields = panels.unpacked(x[1]).insert_axis(2) >> builder.constant(shifts);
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
