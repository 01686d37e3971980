//! What the sizes of one call's arguments ask of memory.

use hlo::open::Solution;
use hlo::{Result, Type};

use super::Loaded;
use crate::Tensor;
use crate::memory::{Buffer, check_memory};
use crate::routine::working_bytes;

/// Working it out again allocates nothing.
#[derive(Clone, Default)]
pub(super) struct Demand {
    pub solution: Solution,
    /// And then the variables.
    pub results: Vec<Type>,
    pub arena_bytes: usize,
}

impl Demand {
    /// Checks the arguments of a model. The answer is this demand, unless the model has only one.
    pub fn of<'d>(&'d mut self, model: &'d Loaded, arguments: &[Tensor]) -> Result<&'d Self> {
        model.sizing.solve(arguments.iter().map(Tensor::ty), &mut self.solution)?;
        if !model.sizing.is_open() {
            return Ok(&model.example);
        }
        self.arena_bytes = model.routine.measure(&mut self.solution, &mut self.results)?;
        Ok(self)
    }

    /// Gives an arena its size. What it had before is freed first.
    pub fn fit<'a>(&self, arena: &'a mut Option<Buffer>) -> Result<&'a mut Buffer> {
        arena.take_if(|arena| !arena.refit(self.arena_bytes));
        Ok(match arena {
            Some(fitting) => fitting,
            None => {
                check_memory(
                    working_bytes(self.arena_bytes, &self.results),
                    "a call of these sizes",
                )?;
                arena.insert(self.buffer(self.arena_bytes)?)
            }
        })
    }

    fn buffer(&self, len: usize) -> Result<Buffer> {
        if self.solution.symbols.is_empty() { Buffer::zeroed(len) } else { Buffer::roomy(len) }
    }
}
