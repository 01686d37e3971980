//! Statements in Cranelift's blocks, branches and calls.

use std::mem::offset_of;

use cranelift::codegen::ir::{self, BlockArg, UserExternalName};
use cranelift::frontend::Switch as JumpTable;
use cranelift::prelude::{
    ExtFuncData, ExternalName, InstBuilder, IntCC, MemFlagsData, Signature, StackSlotData,
    StackSlotKind, Value, types,
};
use runtime::abi::{Context, Failure, Status};

use super::{Emitter, signature, word_signature};
use crate::kernel::{Callee, Carried, For, Role, Statement, Switch, Val, While};

impl Emitter<'_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                &Statement::Define(value) => {
                    let translation = self.define(value);
                    self.set(value, translation);
                }
                &Statement::Store { address, storage, count, value } => {
                    self.store(address, storage, count, value)
                }
                // Cranelift has no such instruction.
                Statement::Prefetch(_) => {}
                Statement::Matrix(_) | Statement::MaskedStore { .. } => {
                    unreachable!("only our own emitters have it")
                }
                Statement::For(statement) => self.for_loop(statement),
                Statement::While(statement) => self.while_loop(statement),
                Statement::Switch(statement) => self.switch(statement),
                Statement::Call(callee, arguments) => self.call(*callee, arguments),
            }
        }
    }

    /// A block whose parameters define `values`.
    fn block_defining(&mut self, values: impl IntoIterator<Item = Val>) -> ir::Block {
        let block = self.f.create_block();
        for value in values {
            let parameter = self.f.append_block_param(block, self.ty(self.kernel.ty(value)));
            self.set(value, parameter);
        }
        block
    }

    fn arguments(&mut self, values: impl IntoIterator<Item = Val>) -> Vec<BlockArg> {
        values.into_iter().map(|value| self.get(value).into()).collect()
    }

    fn for_loop(&mut self, statement: &For) {
        let each = |pick: fn(&Carried) -> Val| statement.carried.iter().map(pick);
        let body = self.block_defining(each(|c| c.current).chain([statement.counter]));
        let exit = self.block_defining(each(|c| c.result));
        if statement.rare {
            self.f.set_cold_block(body);
        }
        let branch = |e: &mut Self, counter: Value, mut values: Vec<BlockArg>| {
            let end = e.get(statement.end);
            let goes_on = e.f.ins().icmp(IntCC::SignedLessThan, counter, end);
            values.push(counter.into());
            e.f.ins().brif(goes_on, body, &values, exit, &values[..values.len() - 1]);
        };

        let (start, initial) = (self.get(statement.start), self.arguments(each(|c| c.initial)));
        branch(self, start, initial);
        self.f.switch_to_block(body);
        self.block(&statement.body);
        let (counter, next) = (self.get(statement.counter), self.arguments(each(|c| c.next)));
        let mut counter = self.f.ins().iadd_imm_s(counter, 1);
        if let Some(again) = statement.again {
            let again = self.get(again);
            counter = self.f.ins().isub(counter, again);
        }
        if statement.once {
            self.f.ins().jump(exit, &next);
        } else {
            branch(self, counter, next);
        }
        self.f.switch_to_block(exit);
    }

    fn while_loop(&mut self, statement: &While) {
        let each = |pick: fn(&Carried) -> Val| statement.carried.iter().map(pick);
        let head = self.block_defining(each(|c| c.current));
        let (body, exit) = (self.f.create_block(), self.f.create_block());
        let initial = self.arguments(each(|c| c.initial));
        self.f.ins().jump(head, &initial);
        self.f.switch_to_block(head);
        self.block(&statement.head);
        let condition = self.get(statement.condition);
        self.f.ins().brif(condition, body, &[], exit, &[]);
        self.f.switch_to_block(body);
        let (steps, work) = match &statement.body[..] {
            [steps @ .., Statement::Call(Callee::Poll(work), _)] => (steps, Some(*work)),
            steps => (steps, None),
        };
        self.block(steps);
        let next = Vec::from_iter(each(|c| c.next).map(|value| self.get(value)));
        // What stays in a register across a call, however rare, is spilled in every step.
        work.into_iter().for_each(|work| self.poll(work, Some((head, &next))));
        self.f.ins().jump(head, &Vec::from_iter(next.into_iter().map(BlockArg::from)));
        self.f.switch_to_block(exit);
        for carried in &statement.carried {
            let current = self.get(carried.current);
            self.set(carried.result, current);
        }
    }

    fn switch(&mut self, statement: &Switch) {
        let blocks: Vec<_> = statement.branches.iter().map(|_| self.f.create_block()).collect();
        let exit = self.block_defining(statement.results.iter().copied());
        let (&last, numbered) = blocks.split_last().expect("a switch has a branch");
        let mut table = JumpTable::new();
        numbered
            .iter()
            .enumerate()
            .for_each(|(number, &block)| table.set_entry(number as u128, block));
        let selector = self.get(statement.selector);
        table.emit(&mut self.f, selector, last);
        for ((branch, values), block) in statement.branches.iter().zip(blocks) {
            self.f.switch_to_block(block);
            self.block(branch);
            let values = self.arguments(values.iter().copied());
            self.f.ins().jump(exit, &values);
        }
        self.f.switch_to_block(exit);
    }

    fn import(&mut self, signature: Signature) -> ir::SigRef {
        *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| self.f.import_signature(signature.clone()))
    }

    fn callee(&mut self, id: usize, role: Role) -> ir::FuncRef {
        let signature = self.import(signature(role, self.target));
        *self.callees.entry(id).or_insert_with(|| {
            let name =
                self.f.func.declare_imported_user_function(UserExternalName::new(0, id as u32));
            let name = ExternalName::user(name);
            self.f.import_function(ExtFuncData {
                name,
                signature,
                colocated: true,
                patchable: false,
            })
        })
    }

    fn field(&mut self, offset: usize) -> Value {
        self.f.ins().load(types::I64, MemFlagsData::trusted(), self.parameters[0], offset as i32)
    }

    /// Calls the function at an offset in the context.
    fn call_host(&mut self, field: usize, arguments: &[Value], has_status: bool) -> ir::Inst {
        let signature = self.import(word_signature(arguments.len(), has_status, self.target));
        let function = self.field(field);
        self.f.ins().call_indirect(signature, function, arguments)
    }

    fn word(&mut self, value: usize) -> Value {
        self.f.ins().iconst(types::I64, value as i64)
    }

    fn call(&mut self, callee: Callee, arguments: &[Val]) {
        let context = self.parameters[0];
        match callee {
            Callee::Check(number) => return self.check(number, arguments),
            Callee::Poll(work) => return self.poll(work, None),
            _ => {}
        }
        let table = self.f.ins().stack_addr(types::I64, self.table, 0);
        let own = if let Callee::Kernel(_) = callee { 2 } else { 0 };
        for (position, &argument) in arguments[own..].iter().enumerate() {
            let argument = self.get(argument);
            self.f.ins().stack_store(types::I64, argument, self.table, 8 * position as i32);
        }
        let call = match callee {
            Callee::Kernel(id) => return self.call_kernel(id, table, arguments[0], arguments[1]),
            Callee::Procedure(id) => {
                let procedure = self.callee(id, Role::Procedure);
                self.f.ins().call(procedure, &[context])
            }
            Callee::Library(number) => {
                let number = self.word(number);
                let library = self.field(offset_of!(Context, services.library));
                self.call_host(
                    offset_of!(Context, services.library_call),
                    &[library, number, table],
                    true,
                )
            }
            Callee::Release(buffer) => {
                let buffer = self.word(buffer);
                self.call_host(offset_of!(Context, release), &[context, buffer], false)
            }
            Callee::Check(_) | Callee::Poll(_) => unreachable!("they pass no table"),
        };
        if let &[status] = self.f.inst_results(call) {
            // A host's library may fail with any number.
            self.return_if(status, |e| match callee {
                Callee::Library(_) => e.status(Status::CallFailed),
                _ => status,
            });
        }
    }

    fn call_kernel(&mut self, id: usize, table: Value, tasks: Val, is_shared: Val) {
        let (kernel, tasks) = (self.callee(id, Role::Kernel), self.get(tasks));
        let call = |e: &mut Self, is_shared: bool| {
            if is_shared {
                let kernel = e.f.ins().func_addr(types::I64, kernel);
                let pool = e.field(offset_of!(Context, services.pool));
                e.call_host(
                    offset_of!(Context, services.parallel_for),
                    &[pool, kernel, table, tasks],
                    false,
                );
            } else {
                let zero = e.word(0);
                e.f.ins().call(kernel, &[table, zero, tasks]);
            }
        };
        if let Some(is_shared) = self.kernel.constant(is_shared) {
            return call(self, is_shared != 0);
        }
        let ([alone, shared, after], is_shared) =
            ([(); 3].map(|()| self.f.create_block()), self.get(is_shared));
        self.f.ins().brif(is_shared, shared, &[], alone, &[]);
        for block in [alone, shared] {
            self.f.switch_to_block(block);
            call(self, block == shared);
            self.f.ins().jump(after, &[]);
        }
        self.f.switch_to_block(after);
    }

    fn status(&mut self, status: Status) -> Value {
        self.f.ins().iconst(types::I32, status as i64)
    }

    /// Runs `body` on the rare occasions when `condition` is not zero. It must end its block.
    fn seldom(&mut self, condition: Value, body: impl FnOnce(&mut Self, ir::Block)) {
        let (rare, after) = (self.f.create_block(), self.f.create_block());
        self.f.set_cold_block(rare);
        self.f.ins().brif(condition, rare, &[], after, &[]);
        self.f.switch_to_block(rare);
        body(self, after);
        self.f.switch_to_block(after);
    }

    fn return_if(&mut self, condition: Value, status: impl FnOnce(&mut Self) -> Value) {
        self.seldom(condition, |e, _| {
            let status = status(e);
            e.f.ins().return_(&[status]);
        });
    }

    fn check(&mut self, number: usize, arguments: &[Val]) {
        let holds = self.get(arguments[0]);
        let fails = self.f.ins().icmp_imm_s(IntCC::Equal, holds, 0);
        self.return_if(fails, |e| {
            let (flags, arena) = (MemFlagsData::trusted(), e.field(offset_of!(Context, arena)));
            let number = e.word(number);
            e.f.ins().store(flags, number, arena, offset_of!(Failure, check) as i32);
            for (position, &shown) in arguments[1..].iter().enumerate() {
                let (shown, offset) = (e.get(shown), offset_of!(Failure, shown) + 8 * position);
                e.f.ins().store(flags, shown, arena, offset as i32);
            }
            e.status(Status::CheckFailed)
        });
    }

    /// At the end of a loop's step, it gets the loop's head and the values for that.
    fn poll(&mut self, work: u64, onward: Option<(ir::Block, &[Value])>) {
        let (context, flags) = (self.parameters[0], MemFlagsData::trusted());
        let field = offset_of!(Context, fuel) as i32;
        let fuel = self.f.ins().load(types::I64, flags, context, field);
        let left = self.f.ins().iadd_imm_s(fuel, -(work as i64));
        self.f.ins().store(flags, left, context, field);
        let is_used_up = self.f.ins().icmp_imm_s(IntCC::SignedLessThanOrEqual, left, 0);
        self.seldom(is_used_up, |e, after| {
            let (after, values) = onward.unwrap_or((after, &[]));
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * values.len() as u32, 3);
            let (slot, places) =
                (e.f.create_sized_stack_slot(data), values.iter().zip((0..).step_by(8)));
            places.clone().for_each(|(&value, place)| {
                _ = e.f.ins().stack_store(types::I64, value, slot, place)
            });
            let call = e.call_host(offset_of!(Context, poll), &[context], true);
            let restore = |(&value, place)| {
                let ty = e.type_of(value);
                BlockArg::from(e.f.ins().stack_load(types::I64, ty, slot, place))
            };
            let values = Vec::from_iter(places.map(restore));
            let (status, stops) = (e.f.inst_results(call)[0], e.f.create_block());
            e.f.set_cold_block(stops);
            e.f.ins().brif(status, stops, &[], after, &values);
            e.f.switch_to_block(stops);
            e.f.ins().return_(&[status]);
        });
    }
}
