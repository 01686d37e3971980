//! An executable's text, costs and memory. Each is worked out when it is first asked for.

#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use hlolift::Type;
use hlolift::hosting::Costs;

use super::Executable;
use crate::error::{Error, Result};
use crate::ffi::{Counted, NamedValue, Slice, Struct};

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// The code, arguments, results, results in place of arguments and scratch memory, on devices and then on the
/// host, and at last all at their peak.
pub type MemoryFigures = [usize; 11];

impl Executable {
    fn costs(&self) -> Result<&Costs> {
        once(&self.costs, || Ok(self.source.program()?.costs()?))
    }

    pub fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    pub fn properties(&self) -> Result<Counted<Struct<NamedValue>>> {
        let costs = self.costs()?;
        let figures = [("flops", costs.operations), ("bytes accessed", costs.bytes)];
        let properties = self
            .properties
            .get_or_init(|| figures.map(|(name, value)| NamedValue::float(name, value as f32)));
        Ok(Counted(properties.len(), properties.as_ptr()))
    }

    pub fn memory(&self) -> Result<MemoryFigures> {
        let scratch_bytes = self.costs()?.scratch_bytes;
        let [arguments, results] =
            self.sides.each_ref().map(|side| side.types.iter().map(Type::bytes).sum::<usize>());
        let shared: usize = self.donated.iter().map(|&own| self.sides[0].types[own].bytes()).sum();
        let peak = (arguments + results + scratch_bytes).saturating_sub(shared);
        Ok([self.code_bytes, arguments, results, shared, scratch_bytes, 0, 0, 0, 0, 0, peak])
    }
}

#[repr(C)]
struct Wanted {
    /// If null, the host asks how much room it needs.
    code: *mut u8,
    room: usize,
    format: Slice<u8>,
}

#[repr(C)]
pub struct AskProgram<'a> {
    executable: &'a Arc<Executable>,
    program: &'a mut Struct<Wanted>,
}

impl AskProgram<'_> {
    pub fn run(&mut self) -> Result {
        let text = once(&self.executable.text, || Ok(self.executable.source.program()?.text()?))?;
        let Wanted { code, room, format } = &mut self.program.fields;
        *format = Slice::text("mlir");
        if code.is_null() {
            *room = text.len();
        } else if *room < text.len() {
            return Err(Error::invalid("there is no room for the program"));
        } else {
            // SAFETY: the host has lent this much room.
            unsafe { code.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        }
        Ok(())
    }
}
