//! The reader of HLO as a protocol buffer: an `HloModuleProto`, or the `HloProto` or `HloSnapshot`
//! around one that XLA dumps.
//!
//! Constants share the file's bytes where it has them as they are in memory. A location is a
//! computation's position above an instruction's.

mod attributes;
mod messages;
mod values;

use bytes::Bytes;
use hlo::{Error, Location, Result, require};
use prost::Message;
use prost::encoding::decode_varint;
use rustc_hash::FxHashMap;

use super::{Computation, Instruction, donate};
use crate::read::{Format, Locations};
use crate::source::{Function, Module, Value, Vocabulary};

/// How many messages may lie around the module, each with the next as its first field.
const MOST_WRAPPERS: usize = 2;

pub const FORMAT: Format = Format::new(
    "HLO protocol buffer",
    |_, contents| is_hlo(contents),
    |request| parse(&request.file.contents, request.vocabulary),
    Locations::Described(|file, location| describe(&file.contents, location)),
);

/// The format has no magic number, so this goes by how the file starts.
pub fn is_hlo(file: &[u8]) -> bool {
    wrappers(file).is_some()
}

/// If `bytes` start with the field of this number and it has a length: the bytes from its contents
/// on, and that length.
fn field(bytes: &[u8], number: u8) -> Option<(&[u8], usize)> {
    let mut rest = bytes.strip_prefix(&[number << 3 | 2])?;
    let length = decode_varint(&mut rest).ok()?;
    Some((rest, length as usize))
}

/// A module starts with two names and a computation, which starts with a name too. A node of a
/// GraphDef has a text where that computation is.
fn wrappers(file: &[u8]) -> Option<usize> {
    fn after(bytes: &[u8], number: u8) -> Option<&[u8]> {
        field(bytes, number).map_or(Some(bytes), |(rest, length)| rest.get(length..))
    }
    let is_module = |bytes| Some(field(field(after(after(bytes, 1)?, 2)?, 3)?.0, 1)?.1 > 0);
    let levels = std::iter::successors(Some(file), |bytes| Some(field(bytes, 1)?.0));
    levels.take(MOST_WRAPPERS + 1).position(|bytes| is_module(bytes) == Some(true))
}

fn decode<M: Message + Default>(bytes: &Bytes) -> Result<M> {
    M::decode(bytes.clone()).map_err(|error| {
        Error::new(format!("this HLO is truncated or corrupt ({error}): copy or export it again"))
    })
}

fn unwrapped(file: &Bytes) -> Result<messages::Module> {
    let mut bytes = file.clone();
    for _ in 0..wrappers(file).ok_or_else(|| Error::new("this is not HLO as a protocol buffer"))? {
        bytes = decode::<messages::Wrapper>(&bytes)?.contents;
    }
    decode(&bytes)
}

pub fn parse(file: &Bytes, vocabulary: &dyn Vocabulary) -> Result<Module> {
    let stored = unwrapped(file)?;
    let by_id = stored.computations.iter().position(|own| own.id == stored.entry_id);
    let entry = stored.computations.iter().position(|own| own.name == stored.entry_name);
    let entry = by_id.filter(|&at| stored.computations[at].name == stored.entry_name).or(entry);
    let entry = entry.ok_or_else(|| {
        Error::new(format!(
            "this HLO is truncated or corrupt: it lacks its entry `{}`",
            stored.entry_name.escape_debug()
        ))
    })?;
    let mut reader = Reader {
        stored: &stored,
        vocabulary,
        module: Module::default(),
        positions: FxHashMap::default(),
    };
    for (position, computation) in stored.computations.iter().enumerate() {
        let mut function = reader.computation(position)?;
        if reader.module.position(&function.name).is_some() {
            function.name = format!("{}#{position}", function.name).into();
        }
        if position == entry {
            function.is_public = true;
            for alias in &stored.aliases.entries {
                donate(&mut function, alias.parameter as usize, &alias.result);
            }
        }
        reader.module.add(function)?;
        reader.positions.insert(computation.id, position);
    }
    Ok(reader.module)
}

/// Names an instruction and its computation.
pub fn describe(file: &Bytes, location: Location) -> Option<String> {
    let stored = unwrapped(file).ok()?;
    let computation = stored.computations.get((location.0 >> 32) as usize)?;
    let instruction = computation.instructions.get(location.0 as u32 as usize)?;
    let name = decode::<messages::Instruction>(instruction).ok()?.name;
    Some(format!("instruction `{}` of `{}`", name.escape_debug(), computation.name.escape_debug()))
}

struct Reader<'s> {
    stored: &'s messages::Module,
    vocabulary: &'s dyn Vocabulary,
    module: Module,
    /// Of the computations so far, by their ids.
    positions: FxHashMap<i64, usize>,
}

/// An instruction's id may have its computation's in the upper half, and its uses need not.
fn local(id: i64) -> u32 {
    id as u32
}

impl Reader<'_> {
    fn computation(&self, position: usize) -> Result<Function> {
        let stored = &self.stored.computations[position];
        let (mut computation, mut values) = (Computation::default(), FxHashMap::default());
        for (number, bytes) in stored.instructions.iter().enumerate() {
            let location = Location((position as u64) << 32 | number as u64);
            computation.location = location;
            let instruction: messages::Instruction = decode(bytes)?;
            let value = self.instruction(&mut computation, &values, &instruction);
            let earlier = values.insert(local(instruction.id), value.map_err(|e| e.at(location))?);
            require!(earlier.is_none(), "two instructions have the id {}", instruction.id);
        }
        let root = values.get(&local(stored.root_id)).copied();
        require!(root.is_some(), "the computation `{}` lacks its root", stored.name.escape_debug());
        computation.finish(&stored.name, root, Location::UNKNOWN)
    }

    fn instruction(
        &self,
        computation: &mut Computation,
        values: &FxHashMap<u32, Value>,
        stored: &messages::Instruction,
    ) -> Result<Value> {
        let undefined =
            |what, id| Error::new(format!("{what} {id} is not defined before this use"));
        let shape = values::shape(&stored.shape)?;
        let value = match &*stored.opcode {
            "parameter" => computation.parameter(stored.parameter_number, &stored.name, &shape.ty),
            "constant" => values::constant(computation, stored.literal.as_ref(), &shape.ty)?,
            opcode => {
                let operand = |&id| {
                    values.get(&local(id)).copied().ok_or_else(|| undefined("instruction", id))
                };
                let callee = |id| {
                    let position =
                        self.positions.get(id).ok_or_else(|| undefined("computation", *id))?;
                    Ok(&self.module.functions()[*position])
                };
                let mut callees: Vec<_> =
                    stored.called_ids.iter().map(callee).collect::<Result<_>>()?;
                // XLA lists a loop's body before its condition.
                if opcode == "while" {
                    callees.reverse();
                }
                computation.translate(
                    Instruction {
                        opcode,
                        operands: stored.operand_ids.iter().map(operand).collect::<Result<_>>()?,
                        attributes: attributes::translate(stored, &self.stored.payloads)?,
                        callees,
                        shape: &shape,
                    },
                    self.vocabulary,
                )?
            }
        };
        computation.set_layout(value, shape.layout);
        Ok(value)
    }
}
