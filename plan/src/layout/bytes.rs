//! Products of 8-bit integers four at a time: unsigned by signed ones with VNNI, and all signed with NEON.
//!
//! Each operand is moved into its range by an offset. With `a = l - α` and `b = r - β`,
//! `sum(l r) = sum(a b) + α sum(r) + β sum(a)`, and for weights the second term is known at load.
//! The older `vpmaddubsw` saturates, so without VNNI bytes are widened and go in pairs.

use hlo::ElementType::{I8, I32, U8};
use hlo::passes::integer_bounds;
use hlo::{Axes, ElementType, Tensor};
use machine::{Capabilities, Machine};

use super::product::{Factor, Product, mapped_at_source};

/// The types of the left and the right operand.
fn types(machine: Machine) -> [ElementType; 2] {
    [if machine.has(Capabilities::NEON) { I8 } else { U8 }, I8]
}

/// What to take from each operand so that it fits its type, if both span no more than a byte.
pub fn offsets(operands: [Tensor; 2], machine: Machine) -> Option<[i32; 2]> {
    let [lhs, rhs] = [0, 1].map(|side| {
        let operand = Some(operands[side]).filter(|x| x.element().is_integer())?;
        let ((least, greatest), (low, high)) =
            (integer_bounds(operand), types(machine)[side].integer_range());
        let offset = if low <= least && greatest <= high { 0 } else { least - low };
        i32::try_from(offset).ok().filter(|_| greatest - offset <= high)
    });
    Some([lhs?, rhs?])
}

impl<'b> Product<'b> {
    /// Turns the factors into bytes, and returns the terms that the result then lacks.
    pub(super) fn move_into_bytes(
        &mut self,
        offsets: [i32; 2],
        machine: Machine,
    ) -> Vec<Tensor<'b>> {
        let rhs = self.factors[1].clone();
        for ((factor, offset), element) in self.factors.iter_mut().zip(offsets).zip(types(machine))
        {
            factor.tensor = mapped_at_source(factor.tensor, &|x| match offset {
                0 => x.convert(element),
                _ => (x.convert(I32) - offset).convert(element),
            });
        }
        let terms = offsets.into_iter().zip([&rhs, &self.factors[0]]).filter(|term| term.0 != 0);
        terms.map(|(offset, factor)| self.scaled_sum(factor, offset)).collect()
    }

    /// The product of one factor with a constant in place of the other.
    fn scaled_sum(&self, factor: &Factor<'b>, scale: i32) -> Tensor<'b> {
        let (kept, summed): (Axes, Axes) =
            (0..factor.loops.len()).partition(|&axis| factor.loops[axis] < self.rank);
        let sums = factor.tensor.convert(I32).sum(&summed) * scale;
        let places: Axes = kept.iter().map(|&axis| factor.loops[axis]).collect();
        sums.convert(self.element).broadcast(&self.sizes[..self.rank], &places)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{Restructuring, lay_out};
    use crate::ops::Contract;
    use hlo::ElementType::I16;
    use hlo::interpreter::no_custom_calls;
    use hlo::ops::Dot;
    use hlo::{Builder, Literal, Type, interpret};
    use machine::{Cpu, Level};

    #[test]
    fn offsets_leave_the_sums_as_they_were() {
        check_in_fours([32, 8], 1);
    }

    #[test]
    fn a_transposed_left_operand_is_stored_in_fours() {
        check_in_fours([8, 32], 0);
    }

    fn check_in_fours(lhs_dims: [usize; 2], summed: usize) {
        let types = [Type::new(I8, &lhs_dims), Type::new(U8, &[8, 128])];
        let function = Builder::function(&types, |builder, x| {
            let (lhs_contracting, rhs_contracting) = ([summed][..].into(), [0][..].into());
            let (lhs_batch, rhs_batch) = Default::default();
            let op = Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting, element: I32 };
            vec![builder.add(op, &[x[0].convert(I16) + 3, x[1].convert(I16) - 77])]
        })
        .unwrap();
        let machine = Level::named(Cpu::V3Vnni).unwrap().machine(false);
        let laid_out =
            lay_out(&function, &[false, true], machine, Restructuring::Faithful).unwrap();
        let product = laid_out.nodes().iter().find_map(|node| node.op.extension::<Contract>());
        assert_eq!(product.unwrap().panels.as_ref().unwrap().terms, 4);
        let inputs = types.map(|ty| {
            let (least, greatest) = ty.element.integer_range();
            let values = (least..=greatest).cycle().take(ty.len());
            Literal::from_i128s(ty, values)
        });
        let [expected, found] =
            [&function, &laid_out].map(|f| interpret(f, &inputs, &no_custom_calls).unwrap());
        assert!(found == expected);
    }
}
