//! What the sizes of one call ask of memory.
//!
//! A size from data with no bound of its own gets as much room as earlier calls needed. A call that
//! finds it too little stops, and is made again with twice as much.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hlo::dim::Origin;
use hlo::open::Solution;
use hlo::{Location, Result, Symbol, Type};

use super::Loaded;
use crate::Tensor;
use crate::memory::{Buffer, KEPT_BYTES, check_memory};
use crate::program::{Executable, Shortage};
use crate::routine::working_bytes;

#[derive(Clone, Default)]
pub(super) struct Needs {
    /// The types of the buffers of the results, and then of the variables.
    pub results: Vec<Type>,
    pub arena_bytes: usize,
    /// Whether another call may need more.
    pub varies: bool,
}

/// Working it out again allocates nothing.
#[derive(Clone, Default)]
pub(super) struct Demand {
    solution: Solution,
    needs: Needs,
}

pub(super) struct Room {
    symbol: &'static Symbol,
    /// The sizes that it is for.
    sizes: Vec<&'static Symbol>,
    /// What the next call starts with.
    remembered: AtomicUsize,
}

impl Room {
    pub fn all(executable: &Executable) -> Vec<Self> {
        let found = || executable.checks.iter().filter_map(|site| site.check.defines?.as_found());
        let room = |&symbol: &&'static Symbol| {
            let sizes = found()
                .filter(|(_, last)| last.as_symbol() == Some(symbol))
                .map(|found| found.0)
                .collect();
            Self { symbol, sizes, remembered: symbol.hint.into() }
        };
        executable
            .own_symbols
            .iter()
            .filter(|symbol| symbol.origin == Origin::Room)
            .map(room)
            .collect()
    }
}

impl Needs {
    /// Gives an arena its size. What it had before is freed first.
    pub fn fit<'a>(&self, arena: &'a mut Option<Buffer>) -> Result<&'a mut Buffer> {
        arena.take_if(|arena| !arena.refit(self.arena_bytes));
        let allocate = if self.varies { Buffer::roomy } else { Buffer::zeroed };
        Ok(match arena {
            Some(fitting) => fitting,
            None => arena.insert(allocate(self.arena_bytes)?),
        })
    }

    pub fn bytes(&self) -> usize {
        working_bytes(self.arena_bytes, &self.results)
    }
}

impl Demand {
    pub fn check(&mut self, model: &Loaded, arguments: &[Tensor]) -> Result<()> {
        model.sizing.solve(arguments.iter().map(Tensor::ty), &mut self.solution)
    }

    /// Has `attempt` make the call whose arguments have been checked, as often as it takes.
    pub fn serve(
        &mut self,
        model: &Loaded,
        mut attempt: impl FnMut(&Needs, &mut [usize]) -> Result<Option<Shortage>>,
    ) -> Result<()> {
        if !model.example.varies {
            return attempt(&model.example, &mut []).map(drop);
        }
        let symbols = self.solution.symbols_mut();
        symbols.resize(model.symbol_count, 0);
        for room in &model.rooms {
            symbols[room.symbol.number] = room.remembered.load(Relaxed);
        }
        let mut shortages: Vec<Shortage> = Vec::new();
        loop {
            if self.measure(model).is_err() {
                // What was only a guess must not be why a call is refused.
                let place = shortages.last().map_or(Location::UNKNOWN, |last| last.location);
                let least = |room: &Room| {
                    shortages
                        .iter()
                        .rfind(|own| own.room == room.symbol)
                        .map_or(room.symbol.least, |own| own.size)
                };
                model
                    .rooms
                    .iter()
                    .for_each(|room| self.solution.symbols_mut()[room.symbol.number] = least(room));
                self.measure(model).map_err(|error| error.at(place))?;
            }
            let symbols = self.solution.symbols_mut();
            let Some(shortage) = attempt(&self.needs, symbols)? else { break };
            let room = &mut symbols[shortage.room.number];
            *room = shortage.size.max(2 * *room).min(shortage.room.greatest);
            shortages.push(shortage);
        }
        let (symbols, is_large) = (&self.solution.symbols, self.needs.bytes() > KEPT_BYTES);
        for Room { symbol, sizes, remembered } in &model.rooms {
            let used = sizes.iter().map(|size| symbols[size.number]).fold(symbol.hint, usize::max);
            let had = symbols[symbol.number];
            remembered.store(
                if is_large && shortages.is_empty() && used < had / 4 { used } else { had },
                Relaxed,
            );
        }
        Ok(())
    }

    fn measure(&mut self, model: &Loaded) -> Result<()> {
        self.needs.arena_bytes =
            model.routine.measure(&mut self.solution, &mut self.needs.results)?;
        self.needs.varies = true;
        check_memory(self.needs.bytes(), "a call of these sizes")
    }

    /// Gives the results of the call that was served the sizes that it found.
    pub fn truncate(&mut self, model: &Loaded, results: &mut [Tensor]) {
        if model.routine.executable.own_symbols.is_empty() {
            return;
        }
        for (result, shape) in results
            .iter_mut()
            .zip(&model.routine.executable.results)
            .filter(|pair| pair.1.depends_on_data())
        {
            result.truncate(self.solution.ty(shape).expect("it is within its buffer"));
        }
    }
}
