//! The Cranelift emitter. It takes every kernel of at most 128 bits, on every target.
//!
//! In scalar code a mask is a byte that holds 0 or 1. With two lanes, 32-bit values fill the low
//! half of a register and the other half means nothing.

mod arithmetic;
mod control;
mod memory;

use cranelift::codegen::ir::{self, ConstantData, Endianness, StackSlot, UserFuncName};
use cranelift::prelude::{
    AbiParam, FunctionBuilder, FunctionBuilderContext, Ieee32, Ieee64, InstBuilder, MemFlagsData,
    Signature, StackSlotData, StackSlotKind, Type, Value, types,
};
use rustc_hash::FxHashMap;

use crate::kernel::{Inst, Kernel, Role, Statement, Ty, Val};
use crate::target::Target;

struct Emitter<'e> {
    f: FunctionBuilder<'e>,
    kernel: &'e Kernel,
    target: &'e Target,
    values: Vec<Option<Value>>,
    parameters: Vec<Value>,
    scratch: StackSlot,
    /// Holds the arguments of the call being made.
    table: StackSlot,
    callees: FxHashMap<usize, ir::FuncRef>,
    signatures: FxHashMap<Signature, ir::SigRef>,
}

pub fn signature(role: Role, target: &Target) -> Signature {
    match role {
        Role::Kernel => word_signature(3, false, target),
        Role::Procedure => word_signature(1, true, target),
    }
}

pub fn word_signature(parameters: usize, has_status: bool, target: &Target) -> Signature {
    Signature {
        params: vec![AbiParam::new(types::I64); parameters],
        returns: has_status.then_some(AbiParam::new(types::I32)).into_iter().collect(),
        call_conv: target.literal.default_call_conv(),
    }
}

/// Callees are named by their position in the program, in namespace 0 as a module expects.
pub fn translate(kernel: &Kernel, id: usize, target: &Target) -> ir::Function {
    let name = UserFuncName::user(0, id as u32);
    let mut function = ir::Function::with_name_signature(name, signature(kernel.role, target));
    let mut context = FunctionBuilderContext::new();
    let mut f = FunctionBuilder::new(&mut function, &mut context);
    let entry = f.create_block();
    f.append_block_params_for_function_params(entry);
    f.switch_to_block(entry);

    let mut longest_table = 0;
    kernel.walk(&kernel.body, &mut |statement| {
        if let Statement::Call(_, arguments) = statement {
            longest_table = longest_table.max(arguments.len());
        }
    });
    let mut slot = |bytes| {
        f.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, 4))
    };
    let (scratch, table) = (slot(kernel.scratch_bytes), slot(8 * longest_table));
    let mut emitter = Emitter {
        parameters: f.block_params(entry).to_vec(),
        f,
        kernel,
        target,
        values: vec![None; kernel.value_count()],
        scratch,
        table,
        callees: FxHashMap::default(),
        signatures: FxHashMap::default(),
    };
    emitter.block(&kernel.body);
    let status = (kernel.role == Role::Procedure).then(|| emitter.f.ins().iconst(types::I32, 0));
    emitter.f.ins().return_(status.as_slice());
    emitter.f.seal_all_blocks();
    emitter.f.finalize(target.literal.frontend_config());
    function
}

impl Emitter<'_> {
    fn is_vector(&self, ty: Ty) -> bool {
        self.kernel.lanes > 1 && ty != Ty::Index
    }

    fn lane_type(&self, ty: Ty) -> Type {
        match ty {
            Ty::Mask32 | Ty::Mask64 if self.kernel.lanes == 1 => types::I8,
            Ty::I32 | Ty::Mask32 => types::I32,
            Ty::Index | Ty::I64 | Ty::Mask64 => types::I64,
            Ty::F32 => types::F32,
            Ty::F64 => types::F64,
        }
    }

    fn ty(&self, ty: Ty) -> Type {
        if self.is_vector(ty) { vector_of(self.lane_type(ty)) } else { self.lane_type(ty) }
    }

    fn type_of(&self, value: Value) -> Type {
        self.f.func.dfg.value_type(value)
    }

    /// Makes a constant anew at each use: one made once would be spilled rather than reloaded.
    fn get(&mut self, value: Val) -> Value {
        let ty = self.kernel.ty(value);
        match self.kernel.inst(value) {
            &Inst::Constant(bits) if self.is_vector(ty) => self.vector_constant(ty, &[bits]),
            Inst::LaneConstants(bits) => self.vector_constant(ty, bits),
            &Inst::Constant(bits) => match ty {
                Ty::F32 => self.f.ins().f32const(Ieee32::with_bits(bits as u32)),
                Ty::F64 => self.f.ins().f64const(Ieee64::with_bits(bits)),
                Ty::Mask32 | Ty::Mask64 => self.f.ins().iconst(types::I8, (bits & 1) as i64),
                Ty::I32 => self.f.ins().iconst(types::I32, bits as i64),
                Ty::I64 | Ty::Index => self.f.ins().iconst(types::I64, bits as i64),
            },
            _ => self.values[value.index()].expect("a value is defined before its uses"),
        }
    }

    fn set(&mut self, value: Val, translation: Value) {
        self.values[value.index()] = Some(translation);
    }

    fn vector_constant(&mut self, ty: Ty, lanes: &[u64]) -> Value {
        let bytes =
            lanes.iter().cycle().flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.bytes()));
        let constant = self.f.func.dfg.constants.insert(bytes.take(16).collect());
        let ty = self.ty(ty);
        self.f.ins().vconst(ty, constant)
    }

    fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.f.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Picks `width`-byte pieces of `low`, and of `high` from piece `16 / width` on.
    fn shuffle(
        &mut self,
        low: Value,
        high: Value,
        width: usize,
        source: impl Fn(usize) -> usize,
    ) -> Value {
        let order: ConstantData =
            (0..16).map(|byte| (source(byte / width) * width + byte % width) as u8).collect();
        let order = self.f.func.dfg.immediates.push(order);
        let (low, high) = (self.bitcast(low, types::I8X16), self.bitcast(high, types::I8X16));
        self.f.ins().shuffle(low, high, order)
    }
}

fn vector_of(lane: Type) -> Type {
    lane.by(16 / lane.bytes()).expect("every lane type has a 128-bit vector")
}
