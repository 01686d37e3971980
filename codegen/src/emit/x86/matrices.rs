//! AMX. The schedule names the registers, so there is nothing to allocate.

use iced_x86::{Code, Register};

use super::Emitter;
use super::RAX;
use super::assembler::Operand;
use crate::kernel::{MatrixOp, MatrixRows, Ty};

fn matrix(number: u8) -> Operand {
    Operand::Register(Register::TMM0 + u32::from(number))
}

impl Emitter<'_> {
    pub(super) fn matrix_op(&mut self, op: MatrixOp) {
        match op {
            MatrixOp::Configure(shapes) => {
                let mut table = vec![0; 64];
                // The only palette that has registers.
                table[0] = 1;
                for (number, (rows, bytes)) in shapes.into_iter().enumerate() {
                    (table[48 + number], table[16 + 2 * number]) = (rows, bytes);
                }
                let table = self.asm.constant(table);
                self.asm.emit(Code::VEX_Ldtilecfg_m512, &[table]);
            }
            MatrixOp::Release => self.asm.emit(Code::VEX_Tilerelease, &[]),
            MatrixOp::Zero(number) => self.asm.emit(Code::VEX_Tilezero_tmm, &[matrix(number)]),
            MatrixOp::Load { to, from, is_reused } => {
                let code = match is_reused {
                    true => Code::VEX_Tileloadd_tmm_sibmem,
                    false => Code::VEX_Tileloaddt1_tmm_sibmem,
                };
                let rows = self.matrix_rows(from);
                self.asm.emit(code, &[matrix(to), rows]);
            }
            MatrixOp::Store { from, to } => {
                let rows = self.matrix_rows(to);
                self.asm.emit(Code::VEX_Tilestored_sibmem_tmm, &[rows, matrix(from)]);
            }
            MatrixOp::MultiplyAdd { ty, sum, lhs, rhs } => {
                let code = match ty {
                    Ty::F32 => Code::VEX_Tdpbf16ps_tmm_tmm_tmm,
                    _ => Code::VEX_Tdpbusd_tmm_tmm_tmm,
                };
                self.asm.emit(code, &[sum, lhs, rhs].map(matrix));
            }
        }
    }

    /// The index register of such an operand holds the stride.
    fn matrix_rows(&mut self, MatrixRows { first, stride }: MatrixRows) -> Operand {
        let Operand::Register(index) = self.in_register(stride) else {
            unreachable!("it was put in a register")
        };
        let first = self.memory(first);
        self.asm.emit(Code::Lea_r64_m, &[RAX, first]);
        Operand::Memory { base: Register::RAX, index, scale: 1, offset: 0 }
    }
}
