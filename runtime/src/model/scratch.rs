//! Calls without an instance, for a host that keeps thousands of models and owns their results.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use hlo::{Result, Type, require};

use super::demand::{Demand, Needs};
use super::{Loaded, Model, Source};
use crate::Tensor;
use crate::memory::Buffer;
use crate::program::Shortage;
use crate::routine::Cancellation;

/// The allocator serves smaller results without going to the system.
const SMALLEST_REMEMBERED: usize = 64 << 10;
const MOST_REMEMBERED: usize = 256;
/// Between calls, at most this much is kept for the arena, and as much for results.
const KEPT_BYTES: usize = 256 << 20;

/// One thread's working memory, which serves any model.
#[derive(Default)]
pub struct Scratch {
    /// Those of the next call, which takes them out.
    pub arguments: Vec<Tensor>,
    arena: Option<Buffer>,
    demand: Demand,
    buffers: Vec<*mut u8>,
    results: Vec<Tensor>,
    /// Large results, oldest first. One that its caller has dropped saves faulting in new pages.
    recent: VecDeque<Tensor>,
    recent_bytes: usize,
    is_cancelled: Option<Box<Cancellation>>,
}

// SAFETY: the pointers in `buffers` are used only by the call that has just put them there.
unsafe impl Send for Scratch {}

impl Model {
    /// Whether the model assigns variables, and so needs an instance.
    pub fn is_stateful(&self) -> bool {
        !self.0.variables.is_empty()
    }

    /// As [`super::Instance::call_donating`], but the model holds no memory between calls.
    pub fn call_in<'s>(
        &self,
        scratch: &'s mut Scratch,
    ) -> Result<impl Iterator<Item = Tensor> + use<'s>> {
        self.run_in(scratch).map(|()| scratch.results())
    }

    /// As [`Self::call_in`], but it leaves the results for [`Scratch::results`], and the arguments of a call
    /// that has assumed too much.
    #[doc(hidden)]
    pub fn run_in(&self, scratch: &mut Scratch) -> Result<()> {
        let mut demand = std::mem::take(&mut scratch.demand);
        let outcome = scratch.run(self, &mut demand);
        scratch.demand = demand;
        if !outcome.as_ref().is_err_and(|error| error.was_assumed) {
            scratch.arguments.clear();
        }
        scratch.arena.take_if(|arena| arena.as_ref().len() > KEPT_BYTES);
        outcome.inspect_err(|_| scratch.results.clear())
    }
}

impl Scratch {
    #[doc(hidden)]
    pub fn results(&mut self) -> impl Iterator<Item = Tensor> + use<'_> {
        self.results.drain(..)
    }

    #[doc(hidden)]
    pub fn kept_bytes(&self) -> usize {
        self.recent_bytes + self.arena.as_ref().map_or(0, |arena| arena.as_ref().len())
    }

    /// As [`super::Instance::cancel_when`], for the calls that use this memory.
    pub fn cancel_when(&mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) {
        self.is_cancelled = Some(Box::new(is_cancelled));
    }

    fn run(&mut self, model: &Model, demand: &mut Demand) -> Result<()> {
        require!(!model.is_stateful(), "a model that assigns variables needs an instance");
        demand.check(&model.0, &self.arguments)?;
        demand.serve(&model.0, |needs, symbols| self.attempt(&model.0, needs, symbols))?;
        demand.truncate(&model.0, &mut self.results);
        self.remember_results();
        Ok(())
    }

    fn attempt(
        &mut self,
        loaded: &Loaded,
        needs: &Needs,
        symbols: &mut [usize],
    ) -> Result<Option<Shortage>> {
        let executable = &loaded.routine.executable;
        self.results.clear();

        self.buffers.clear();
        self.buffers.extend(loaded.sources.iter().map(|source| match source {
            Source::Fixed(weight) => weight.pointer(),
            &Source::Argument(number) => self.arguments[number].pointer(),
            Source::Variable => unreachable!("the model has no variables"),
        }));
        for (ty, donor) in needs.results.iter().zip(&loaded.donors) {
            let result = match donor.map(|donor| &loaded.sources[donor]) {
                Some(&Source::Argument(number)) if loaded.rooms.is_empty() => {
                    self.adopted(number)?
                }
                Some(&Source::Argument(number)) => self.arguments[number].detached()?,
                Some(Source::Fixed(weight)) => weight.detached()?,
                _ if needs.varies => self.refitted(ty)?,
                _ => self.writable(ty)?,
            };
            if let Some(donor) = *donor {
                self.buffers[donor] = result.pointer();
            }
            self.buffers.push(result.pointer());
            self.results.push(result);
        }
        let constants = executable.constants.iter();
        self.buffers.extend(constants.map(|constant| constant.data().as_ptr().cast_mut()));

        // Fixed models take turns with the largest arena that any of them needs.
        let arena = match &mut self.arena {
            Some(arena) if !needs.varies && arena.as_ref().len() >= needs.arena_bytes => arena,
            arena => needs.fit(arena)?,
        };
        // SAFETY: the table is laid out as `buffer_table` does it, the arena is large enough, the
        // types were checked, and nobody else can see the results' buffers.
        unsafe {
            loaded.routine.run(arena, &mut self.buffers, symbols, self.is_cancelled.as_deref())
        }
    }

    /// The argument itself, unless someone else holds it.
    fn adopted(&mut self, number: usize) -> Result<Tensor> {
        let argument = self.arguments[number].clone();
        self.take_recent(|recent| recent.is(&argument));
        if argument.is_writable_by(2) {
            return Ok(argument);
        }
        let mut copy = self.writable(argument.ty())?;
        copy.make_mut()?.1.copy_from_slice(argument.bytes());
        Ok(copy)
    }

    fn writable(&mut self, ty: &Type) -> Result<Tensor> {
        let is_large = ty.bytes() >= SMALLEST_REMEMBERED;
        let is_free = |recent: &Tensor| recent.ty() == ty && recent.is_writable_by(1);
        let dropped = is_large.then(|| self.take_recent(is_free)).flatten();
        dropped.map_or_else(|| Tensor::zeros(ty.clone()), Ok)
    }

    /// As [`Self::writable`], for a type that may never come again. Each result that is made takes the
    /// place of a dropped one, so that those do not pile up.
    fn refitted(&mut self, ty: &Type) -> Result<Tensor> {
        if ty.bytes() < SMALLEST_REMEMBERED {
            return Tensor::zeros(ty.clone());
        }
        let is_free =
            |recent: &Tensor| recent.ty().element == ty.element && recent.is_writable_by(1);
        let roomy = self.take_recent(|recent| is_free(recent) && recent.capacity() >= ty.bytes());
        let dropped = roomy.or_else(|| self.take_recent(is_free));
        let fitted = dropped.and_then(|mut dropped| dropped.refit(ty).then_some(dropped));
        fitted.map_or_else(|| Ok(Tensor::owning(ty.clone(), Buffer::roomy(ty.bytes())?)), Ok)
    }

    fn take_recent(&mut self, matches: impl FnMut(&Tensor) -> bool) -> Option<Tensor> {
        let taken = self.recent.remove(self.recent.iter().rposition(matches)?)?;
        self.recent_bytes -= taken.bytes().len();
        Some(taken)
    }

    fn remember_results(&mut self) {
        let sizes = SMALLEST_REMEMBERED..=KEPT_BYTES;
        for result in self.results.iter().filter(|result| sizes.contains(&result.bytes().len())) {
            self.recent_bytes += result.bytes().len();
            self.recent.push_back(result.clone());
        }
        while (self.recent_bytes > KEPT_BYTES || self.recent.len() > MOST_REMEMBERED)
            && let Some(oldest) = self.recent.pop_front()
        {
            self.recent_bytes -= oldest.bytes().len();
        }
    }
}
