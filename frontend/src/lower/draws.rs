//! Where stateful random ops are in their streams.
//!
//! An op with a seed has a stream to itself, and the others share one. Each place is a variable, so it
//! moves on from op to op, from step to step of a loop, and from call to call.

use hlo::ElementType::U64;
use hlo::{Error, Literal, Result, Tensor, seed};

use super::Source;

const PREFIX: &str = "<random ";

/// Whether a variable is one of these, and none of the model's.
pub(super) fn is_own(name: &str) -> bool {
    name.starts_with(PREFIX)
}

impl<'b> Source<'b> {
    /// The state of Philox, as key and counter, from which this op may take `blocks`. `seeds` are
    /// the key and the counter's upper half.
    pub fn random_stream(
        &self,
        seeds: Option<[i64; 2]>,
        blocks: impl Into<hlo::Dim>,
    ) -> Result<Tensor<'b>> {
        let word = |value: i64| self.builder.integer(U64, value.into());
        let (name, [key, high]) = match seeds {
            Some(seeds) => {
                let streams = &self.frame.context.random_streams;
                (format!("{PREFIX}stream {}>", streams.replace(streams.get() + 1)), seeds.map(word))
            }
            None => {
                // Devices may have one seed, and must not repeat each other.
                let high = match self.grid().devices() > 1 && !self.is_shared_by_devices() {
                    true => word(-1) - self.collectives().number.convert(U64),
                    false => word(-1),
                };
                (format!("{PREFIX}stream>"), [self.shared_seed()?, high])
            }
        };
        let (scope, zero) = (self.scope, Literal::from_bits(U64, 0));
        let first = || Ok(scope.shared.keeps_places.get().then(|| zero.clone()));
        let place = scope.stored_variable(&name, false, first)?.cell;
        let start =
            scope.read(place, Some(&zero.ty().into())).filter(|start| start.ty() == *zero.ty());
        let start = start.ok_or_else(|| reserved(&name))?;
        scope.write(place, start + blocks.into());
        Ok(self.builder.stack(&[key, start, high], 0))
    }

    fn shared_seed(&self) -> Result<Tensor<'b>> {
        let (scope, entry) = (self.scope, self.scope.entry());
        let variable =
            scope.stored_variable(seed::VARIABLE, false, || Ok(Some(seed::value(None))))?;
        if scope.shared.keeps_places.get() {
            // Whoever calls the program changes it, so it must not be taken for a weight.
            entry.write(variable.cell, entry.load(&variable)?);
        }
        let words = scope.load(&variable)?;
        match words.ty().fixed().is_some_and(|ty| seed::is_variable(&variable.name, &ty)) {
            true => Ok(words.index_axis(0, 0)),
            false => Err(reserved(&variable.name)),
        }
    }
}

fn reserved(name: &str) -> Error {
    Error::new(format!("the model has a variable `{name}`, a name that random ops need"))
}
