//! The state of one caller, and which buffer each result of a call gets.

#![allow(unsafe_code)]

use std::sync::Arc;

use hlo::{Result, Type, require};

use super::demand::Demand;
use super::{Loaded, Model, Source};
use crate::Tensor;
use crate::memory::Buffer;
use crate::routine::Cancellation;

impl Model {
    /// Allocates what one caller needs.
    pub fn instance(&self) -> Result<Instance> {
        let Loaded { routine, sources, variables, .. } = &*self.0;
        let mut buffers = routine.buffer_table();
        for (buffer, source) in buffers.iter_mut().zip(sources) {
            if let Source::Fixed(tensor) = source {
                *buffer = tensor.pointer();
            }
        }
        // With open sizes, memory waits for the first call.
        let (is_open, mut arena) = (self.0.example.varies, None);
        let first = |ty: &Type| if is_open { Type::new(ty.element, &[0]) } else { ty.clone() };
        let results = self.results().iter().map(first).map(Tensor::zeros);
        if !is_open {
            self.0.example.fit(&mut arena)?;
        }
        let variables = variables.iter().map(|(_, first)| Ok(first.clone()));
        Ok(Instance {
            model: self.clone(),
            arena,
            demand: Demand::default(),
            buffers,
            results: results.chain(variables).collect::<Result<_>>()?,
            spares: vec![None; routine.executable.results.len()],
            given_up: Vec::with_capacity(self.arguments().len()),
            is_cancelled: None,
        })
    }
}

/// One caller's scratch memory, variables and results. In a steady state its calls allocate nothing.
pub struct Instance {
    model: Model,
    arena: Option<Buffer>,
    demand: Demand,
    buffers: Vec<*mut u8>,
    /// And then the variables.
    results: Vec<Tensor>,
    /// For each result, an earlier one that the caller still held. A loop that feeds results back
    /// alternates between the two.
    spares: Vec<Option<Tensor>>,
    /// Room for the arguments of [`Self::call_donating`]. Empty between calls.
    given_up: Vec<Tensor>,
    is_cancelled: Option<Box<Cancellation>>,
}

// SAFETY: `buffers` is only followed during a call, when it points into tensors that are `Sync`.
unsafe impl Send for Instance {}
// SAFETY: no method that takes `&self` follows `buffers`.
unsafe impl Sync for Instance {}

impl Instance {
    #[doc(hidden)]
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The results of the last call.
    fn results(&self) -> &[Tensor] {
        &self.results[..self.model.results().len()]
    }

    /// The names and present values of the variables, which each call updates in place.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let names = self.model.0.variables.iter().map(|(name, _)| &name[..]);
        names.zip(&self.results[self.model.results().len()..])
    }

    /// A call refuses a value of another type.
    #[doc(hidden)]
    pub fn variables_mut(&mut self) -> impl Iterator<Item = (&str, &mut Tensor)> {
        let names = self.model.0.variables.iter().map(|(name, _)| &name[..]);
        names.zip(&mut self.results[self.model.results().len()..])
    }

    /// Makes this an instance of another model with the same variables, which keep their values.
    #[doc(hidden)]
    pub fn switch_to(&mut self, model: &Model) -> Result<()> {
        if Arc::ptr_eq(&self.model.0, &model.0) {
            return Ok(());
        }
        let [own, other] = [&self.model, model].map(|model| {
            let describe = |(name, first): &(String, Tensor)| format!("{name}: {}", first.ty());
            Vec::from_iter(model.0.variables.iter().map(describe)).join(", ")
        });
        require!(
            own == other,
            "expected a model that assigns the variables [{own}], found [{other}]"
        );
        let mut next = model.instance()?;
        next.results.truncate(model.results().len());
        next.results.extend(self.results.drain(self.model.results().len()..));
        next.is_cancelled = self.is_cancelled.take();
        *self = next;
        Ok(())
    }

    /// Has long calls ask `is_cancelled` now and then, on the calling thread, and end with an error
    /// if it says so. The code of a [`SharedObject`](crate::SharedObject) never asks.
    pub fn cancel_when(&mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) {
        self.is_cancelled = Some(Box::new(is_cancelled));
    }

    /// Runs the model. Clone a result to keep it: its buffer is reused only after the last clone
    /// is dropped.
    pub fn call(&mut self, arguments: &[Tensor]) -> Result<&[Tensor]> {
        self.run(arguments, false)?;
        Ok(self.results())
    }

    /// As [`Self::call`], but an argument that the model marks as donated is updated in place if
    /// the caller has kept no clone of it.
    pub fn call_donating(
        &mut self,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> Result<&[Tensor]> {
        let mut given_up = std::mem::take(&mut self.given_up);
        given_up.extend(arguments);
        let outcome = self.run(&given_up, true);
        given_up.clear();
        self.given_up = given_up;
        outcome.map(|()| self.results())
    }

    /// Those of the last call, if it succeeded.
    #[doc(hidden)]
    pub fn last_results(&self) -> &[Tensor] {
        &self.results[..self.model.results().len()]
    }

    fn run(&mut self, arguments: &[Tensor], given_up: bool) -> Result<()> {
        let (model, first_variable) = (&*self.model.0, self.model.results().len());
        self.demand.check(model, arguments)?;
        for ((name, first), value) in model.variables.iter().zip(&self.results[first_variable..]) {
            require!(
                value.ty() == first.ty(),
                "the variable `{name}` must be {}, found {}",
                first.ty(),
                value.ty()
            );
        }
        if let Some(seed) = model.seed {
            crate::seed::renew(&mut self.results[seed])?;
        }
        // A call that may have to be made again leaves its arguments and variables as they are.
        let may_repeat = !model.rooms.is_empty();
        let variables =
            if may_repeat { self.results[first_variable..].to_vec() } else { Vec::new() };
        let given_up = given_up && !may_repeat;
        self.demand.serve(model, |needs, symbols| {
            let arena = needs.fit(&mut self.arena)?;
            self.results[first_variable..]
                .iter_mut()
                .zip(&variables)
                .for_each(|(own, first)| *own = first.clone());
            for &(slot, argument) in &model.argument_slots {
                self.buffers[slot] = arguments[argument].pointer();
            }
            let slots = self.results.iter_mut().zip(&mut self.spares).zip(&model.donors);
            for (number, ((result, spare), donor)) in slots.enumerate() {
                match donor.map(|donor| &model.sources[donor]) {
                    Some(&Source::Argument(n))
                        if given_up && adopt(&arguments[n], result, spare) => {}
                    Some(&Source::Argument(n)) => copy(&arguments[n], result, spare)?,
                    Some(Source::Fixed(weight)) => copy(weight, result, spare)?,
                    Some(Source::Variable) => _ = result.make_mut()?,
                    None => make_writable(&needs.results[number], result, spare)?,
                }
                if let Some(donor) = *donor {
                    self.buffers[donor] = result.pointer();
                }
                self.buffers[model.sources.len() + number] = result.pointer();
            }
            // SAFETY: the types were checked, and nobody else can see the results' buffers.
            unsafe {
                model.routine.run(arena, &mut self.buffers, symbols, self.is_cancelled.as_deref())
            }
        })?;
        self.demand.truncate(model, &mut self.results);
        Ok(())
    }
}

/// Makes `result` a tensor of this type that nobody else holds.
fn make_writable(ty: &Type, result: &mut Tensor, spare: &mut Option<Tensor>) -> Result<()> {
    if !result.refit(ty) {
        let free = match spare.take().and_then(|mut spare| spare.refit(ty).then_some(spare)) {
            Some(free) => free,
            None if result.ty() == ty => Tensor::zeros(ty.clone())?,
            None => Tensor::owning(ty.clone(), Buffer::roomy(ty.bytes())?),
        };
        *spare = Some(std::mem::replace(result, free)).filter(|old| !old.is_writable_by(1));
    }
    Ok(())
}

/// Makes `argument` the result, unless someone besides this call and this instance holds it.
fn adopt(argument: &Tensor, result: &mut Tensor, spare: &mut Option<Tensor>) -> bool {
    let is_spare = spare.as_ref().is_some_and(|spare| spare.is(argument));
    let alone = argument.is_writable_by(1 + usize::from(result.is(argument) || is_spare));
    if alone {
        *spare = None;
        *result = argument.clone();
    }
    alone
}

fn copy(source: &Tensor, result: &mut Tensor, spare: &mut Option<Tensor>) -> Result<()> {
    make_writable(source.ty(), result, spare)?;
    result.make_mut()?.1.copy_from_slice(source.bytes());
    Ok(())
}
