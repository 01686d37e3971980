//! The small functions around a model's own code. They use no optional instruction, because they
//! run before the processor has been checked.

use cranelift::codegen::Context;
use cranelift::codegen::control::ControlPlane;
use cranelift::codegen::ir::{Function, GlobalValueData, Inst, UserFuncName};
use cranelift::codegen::isa::CallConv;
use cranelift::module::{DataId, FuncId, Linkage, Module, ModuleReloc};
use cranelift::prelude::{
    FunctionBuilder, FunctionBuilderContext, InstBuilder, MemFlagsData, Signature, StackSlotData,
    StackSlotKind, Value, types,
};
use cranelift_object::ObjectModule;
use hlo::Result;
use iced_x86::{Encoder, IcedError, Instruction};

use crate::emit::clif::word_signature;
use crate::target::{Target, internal};

pub const WORD: usize = size_of::<u64>();

pub type Assembly = Result<Vec<Instruction>, IcedError>;

pub struct Functions<'m> {
    pub module: &'m mut ObjectModule,
    pub target: &'m Target,
    /// Of every symbol.
    pub prefix: &'m str,
}

pub struct Body<'b> {
    pub f: FunctionBuilder<'b>,
    module: &'b mut ObjectModule,
    target: &'b Target,
}

impl Functions<'_> {
    pub fn declare(&mut self, suffix: &str, linkage: Linkage, words: usize) -> Result<FuncId> {
        let name = format!("{}{suffix}", self.prefix);
        self.module
            .declare_function(&name, linkage, &signature(words, self.target))
            .map_err(internal)
    }

    /// A function of the C library.
    pub fn import(&mut self, name: &str, words: usize) -> Result<FuncId> {
        self.module
            .declare_function(name, Linkage::Import, &signature(words, self.target))
            .map_err(internal)
    }

    /// Defines a function of `N` words. It returns the status that `body` does.
    pub fn define<const N: usize>(
        &mut self,
        suffix: &str,
        linkage: Linkage,
        body: impl FnOnce(&mut Body, [Value; N]) -> Value,
    ) -> Result<FuncId> {
        let id = self.declare(suffix, linkage, N)?;
        let (name, isa) = (UserFuncName::user(0, id.as_u32()), self.target.baseline()?);
        let mut function = Function::with_name_signature(name, signature(N, self.target));
        let mut context = FunctionBuilderContext::new();
        let f = FunctionBuilder::new(&mut function, &mut context);
        let mut b = Body { f, module: self.module, target: self.target };
        let entry = b.f.create_block();
        b.f.append_block_params_for_function_params(entry);
        b.f.switch_to_block(entry);
        let parameters = std::array::from_fn(|position| b.f.block_params(entry)[position]);
        let status = body(&mut b, parameters);
        b.f.ins().return_(&[status]);
        b.f.seal_all_blocks();
        b.f.finalize(isa.frontend_config());

        let mut context = Context::for_function(function);
        context.compile(&*isa, &mut ControlPlane::default()).map_err(|e| internal(e.inner))?;
        let code = context.compiled_code().expect("it has just been compiled");
        let relocations = code.buffer.relocs().iter();
        let relocations: Vec<_> =
            relocations.map(|r| ModuleReloc::from_mach_reloc(r, &context.func, id)).collect();
        self.define_bytes(id, code.code_buffer(), &relocations)
    }

    /// Defines a local function in x86 instructions, with System V's convention on any system.
    pub fn assemble(&mut self, suffix: &str, words: usize, code: Assembly) -> Result<FuncId> {
        let mut encoder = Encoder::new(64);
        for instruction in code.map_err(internal)? {
            encoder.encode(&instruction, 0).map_err(internal)?;
        }
        let (name, signature) = (
            format!("{}{suffix}", self.prefix),
            Signature { call_conv: CallConv::SystemV, ..signature(words, self.target) },
        );
        let id =
            self.module.declare_function(&name, Linkage::Local, &signature).map_err(internal)?;
        self.define_bytes(id, &encoder.take_buffer(), &[])
    }

    pub fn define_bytes(
        &mut self,
        id: FuncId,
        code: &[u8],
        relocations: &[ModuleReloc],
    ) -> Result<FuncId> {
        self.module.define_function_bytes(id, 16, code, relocations).map_err(internal)?;
        Ok(id)
    }
}

fn signature(words: usize, target: &Target) -> Signature {
    word_signature(words, true, target)
}

impl Body<'_> {
    pub fn word(&mut self, value: usize) -> Value {
        self.f.ins().iconst(types::I64, value as i64)
    }

    pub fn status(&mut self, value: i32) -> Value {
        self.f.ins().iconst(types::I32, i64::from(value as u32))
    }

    pub fn load(&mut self, base: Value, offset: usize) -> Value {
        self.f.ins().load(types::I64, MemFlagsData::trusted(), base, offset as i32)
    }

    pub fn store(&mut self, base: Value, offset: usize, value: Value) {
        self.f.ins().store(MemFlagsData::trusted(), value, base, offset as i32);
    }

    pub fn on_stack(&mut self, bytes: usize) -> Value {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, 3);
        let slot = self.f.create_sized_stack_slot(slot);
        self.f.ins().stack_addr(types::I64, slot, 0)
    }

    /// The address of data within this object.
    pub fn data(&mut self, id: DataId) -> Value {
        let global = self.module.declare_data_in_func(id, self.f.func);
        if let GlobalValueData::Symbol { colocated, .. } = &mut self.f.func.global_values[global] {
            *colocated = true;
        }
        self.f.ins().symbol_value(types::I64, global)
    }

    pub fn function(&mut self, id: FuncId) -> Value {
        let function = self.module.declare_func_in_func(id, self.f.func);
        self.f.ins().func_addr(types::I64, function)
    }

    pub fn call(&mut self, id: FuncId, arguments: &[Value]) -> Value {
        let function = self.module.declare_func_in_func(id, self.f.func);
        let call = self.f.ins().call(function, arguments);
        self.result(call)
    }

    /// The result means nothing if the function has none.
    pub fn call_pointer(&mut self, function: Value, arguments: &[Value]) -> Value {
        let signature = self.f.import_signature(signature(arguments.len(), self.target));
        let call = self.f.ins().call_indirect(signature, function, arguments);
        self.result(call)
    }

    fn result(&self, call: Inst) -> Value {
        self.f.inst_results(call)[0]
    }

    /// If `condition` is zero, the function returns what `otherwise` makes.
    pub fn require(&mut self, condition: Value, otherwise: impl FnOnce(&mut Self) -> Value) {
        let (holds, fails) = (self.f.create_block(), self.f.create_block());
        self.f.ins().brif(condition, holds, &[], fails, &[]);
        self.f.switch_to_block(fails);
        let status = otherwise(self);
        self.f.ins().return_(&[status]);
        self.f.switch_to_block(holds);
    }
}
