//! What the code generator hands to the runtime.

use std::any::Any;
use std::sync::Arc;

use hlo::open::Sizing;
use hlo::ops::{Check, CustomCall};
use hlo::{Dim, ElementType, Error, Literal, Location, Shape, Symbol, Type};

use crate::abi::{Entry, Failure};
use crate::interface::AnyCall;

/// A compiled function and what it must be called with.
pub struct Executable {
    pub entry: EntryPoint,
    /// Owns the memory that `entry` points into.
    pub code: Arc<dyn Any + Send + Sync>,
    /// Zero if it is not known.
    pub code_bytes: usize,
    pub parameters: Vec<Shape>,
    pub results: Vec<Shape>,
    pub constants: Vec<Literal>,
    pub arena_bytes: Dim,
    /// The open sizes that must be at most [`Type::MAX_ELEMENTS`] for no index to overflow.
    pub extents: Vec<Dim>,
    /// The sizes from data and their rooms, by their numbers.
    pub own_symbols: Vec<&'static Symbol>,
    pub library_calls: Vec<LibraryCall>,
    pub checks: Vec<CheckSite>,
    /// Pairs of a parameter and a result that must be given one writable buffer, which holds the
    /// argument on entry. Every other result's buffer overlaps nothing.
    pub donations: Vec<(usize, usize)>,
}

pub enum EntryPoint {
    Procedure(Entry),
    /// An object's `NAME_call`, which needs this processor. Its weights are the only constant.
    Object {
        call: AnyCall,
        cpu: String,
    },
}

pub struct LibraryCall {
    pub call: CustomCall,
    pub operands: Vec<Type>,
    pub location: Location,
}

pub struct CheckSite {
    pub check: Check,
    pub shown: Vec<ElementType>,
    pub location: Location,
}

/// A call has stopped because a size from data needs more room.
pub(crate) struct Shortage {
    pub room: &'static Symbol,
    pub size: usize,
    pub location: Location,
}

impl CheckSite {
    pub(crate) fn shortage(&self, failure: &Failure) -> Option<Shortage> {
        let room = self.check.defines?.as_found()?.1.as_room()?;
        let size = usize::try_from(failure.shown[0]).ok().filter(|&size| size <= room.greatest)?;
        Some(Shortage { room, size, location: self.location })
    }

    pub(crate) fn error(&self, failure: &Failure) -> Error {
        let value = |(&element, bits): (_, u64)| Literal::from_bits(element, bits.into());
        let shown: Vec<_> = self.shown.iter().zip(failure.shown).map(value).collect();
        Error {
            was_assumed: self.check.assumes,
            ..Error::new(self.check.failure(&shown)).at(self.location)
        }
    }
}

/// A model as two functions: one that runs once, when the weights are bound, and one for each call.
pub struct Program {
    pub prepare: Option<Part>,
    pub main: Part,
    /// Only where the arguments have open sizes.
    pub open: Option<OpenSizes>,
}

#[derive(Clone, Debug)]
pub struct OpenSizes {
    pub sizing: Sizing,
    /// The symbols' values for which the model shows its types.
    pub example: Vec<usize>,
}

pub struct Part {
    pub executable: Executable,
    /// Where each of the executable's parameters comes from.
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug)]
pub enum Input {
    /// A parameter of the model: a weight, or an argument of the call.
    Parameter(usize),
    /// A result of [`Program::prepare`].
    Prepared(usize),
}
