//! Writes the StableHLO that hlolift prints as MLIR bytecode, which holds constants as they are in
//! memory. It uses version 1 of the container, which every release of MLIR reads, and in which an op
//! has all its attributes by name.

mod attributes;
mod tables;

use std::sync::Arc;

use hlo::Result;
use tables::{Encoded, Tables};

use crate::read::bytecode::{MAGIC, Section, has};
use crate::source::{Attribute, Attributes, Function, FunctionType, Module, Op, Region, Type};

const VERSION: u64 = 1;

pub fn bytecode(module: &Module) -> Result<Vec<u8>> {
    let mut writer =
        Writer { tables: Tables::default(), ops: Encoded::default(), slots: Vec::new() };
    writer.ops.flagged(1, false);
    writer.start_op("builtin.module", has::REGIONS);
    writer.ops.flagged(1, true).count(1).count(0).flagged(module.functions().len(), false);
    module.functions().iter().try_for_each(|function| writer.function(function))?;

    let mut file = Encoded::default();
    file.bytes(MAGIC).varint(VERSION).bytes(b"hlolift\0").section(Section::Ops, &writer.ops);
    writer.tables.write(&mut file);
    Ok(file.0)
}

struct Writer {
    tables: Tables,
    ops: Encoded,
    /// The number that the file gives each value of the function.
    slots: Vec<usize>,
}

impl Writer {
    fn start_op(&mut self, name: &str, parts: u8) {
        self.ops.count(self.tables.op_name(name)).bytes(&[parts]).count(self.tables.location(None));
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        let (mut attributes, parameters) = (function.attributes.clone(), &function.parameters);
        let text = |text: &str| Attribute::String(text.to_owned().into());
        let types = parameters.iter().map(|parameter| parameter.ty.clone()).collect();
        let ty = FunctionType { parameters: types, results: function.results.clone() };
        let notes =
            parameters.iter().map(|own| Attribute::Dictionary(Arc::new(own.attributes.clone())));
        attributes.push("sym_name", text(&function.name));
        attributes
            .push("sym_visibility", text(if function.is_public { "public" } else { "private" }));
        attributes.push("function_type", Attribute::Type(Type::Function(Arc::new(ty))));
        attributes.push("arg_attrs", Attribute::List(notes.collect()));
        self.start_op("func.func", has::ATTRIBUTES | has::REGIONS);
        self.ops.count(self.tables.of_op(&attributes)?).flagged(1, true);
        let Some(body) = &function.body else {
            self.ops.count(0);
            return Ok(());
        };
        self.slots = vec![0; function.types.len()];
        self.region(
            function,
            body,
            0,
            &Vec::from_iter(parameters.iter().map(|own| own.name.as_deref())),
        )
    }

    /// A region's values are numbered from `first`, which is after all those of the regions around it.
    fn region(
        &mut self,
        function: &Function,
        region: &Region,
        first: usize,
        names: &[Option<&str>],
    ) -> Result<()> {
        let results = region.ops.iter().flat_map(|op| op.results.clone());
        let values = Vec::from_iter(region.parameters.iter().copied().chain(results));
        values.iter().zip(first..).for_each(|(&value, slot)| self.slots[value as usize] = slot);
        self.ops
            .count(1)
            .count(values.len())
            .flagged(region.ops.len(), !region.parameters.is_empty());
        if !region.parameters.is_empty() {
            self.ops.count(region.parameters.len());
        }
        for (number, &parameter) in region.parameters.iter().enumerate() {
            let location = self.tables.location(names.get(number).copied().flatten());
            self.ops.count(self.tables.ty(function.ty(parameter))?).count(location);
        }
        region.ops.iter().try_for_each(|op| self.op(function, op, first + values.len()))
    }

    fn op(&mut self, function: &Function, op: &Op, next_slot: usize) -> Result<()> {
        // The reader's own note on the short form of a reduction.
        let stated = op.attributes.0.iter().filter(|(name, _)| **name != *"inputs");
        let mut attributes = Attributes(stated.cloned().collect());
        for (name, value) in &mut attributes.0 {
            // Only the short form spells it as a symbol.
            if let (Attribute::Symbol(target), "call_target_name") = (&*value, &**name) {
                *value = Attribute::String(target.to_string().into());
            }
        }
        let parts = [
            (has::ATTRIBUTES, attributes.0.len()),
            (has::RESULTS, op.results.len()),
            (has::OPERANDS, op.operands.len()),
            (has::REGIONS, op.regions.len()),
        ];
        self.start_op(&op.name, parts.iter().filter(|part| part.1 > 0).map(|part| part.0).sum());
        if !attributes.0.is_empty() {
            self.ops.count(self.tables.of_op(&attributes)?);
        }
        let types = op.results.clone().map(|value| self.tables.ty(function.ty(value)));
        let operands = op.operands.iter().map(|&value| self.slots[value as usize]).collect();
        for list in
            [types.collect::<Result<Vec<_>>>()?, operands].iter().filter(|list| !list.is_empty())
        {
            self.ops.counts(list);
        }
        if !op.regions.is_empty() {
            self.ops.flagged(op.regions.len(), false);
        }
        op.regions.iter().try_for_each(|region| self.region(function, region, next_slot, &[]))
    }
}
