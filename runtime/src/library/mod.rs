//! The functions that custom calls name: the users' and the built-in ones.
//!
//! A call is resolved once, when its model is loaded, to a closure that has already checked its
//! types and made its plans. A panic in either step becomes an error.

mod batched;
mod buffers;
mod item;
#[cfg(feature = "lapack")]
mod lapack;
mod options;
mod stablehlo;
mod threads;

use std::collections::BTreeMap;
use std::sync::Arc;

use hlo::ops::{CustomCall, Foreign, Setting};
use hlo::{Error, Literal, Location, Result};
use linalg::{OneThread, Threads};

use crate::process::as_foreign_code;
use crate::{LibraryCall, Tensor, View, ViewMut};

/// What a user's function returns.
pub type CallResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

type Function = Box<dyn Fn(&[View], &mut [ViewMut], &dyn Threads) -> CallResult + Send + Sync>;
type BuiltIn = fn(&LibraryCall) -> Result<Function>;
type Planner = Arc<dyn Fn(&LibraryCall) -> CallResult<Function> + Send + Sync>;

/// A registry of custom call targets. The default one holds the built-in targets.
#[derive(Clone, Default)]
pub struct Library {
    registered: BTreeMap<String, Planner>,
}

impl Library {
    /// Makes `target` call `function` with its `backend_config`, its operands and its results.
    /// It replaces a built-in target of that name.
    pub fn register(
        &mut self,
        target: impl Into<String>,
        function: impl Fn(&Setting, &[View], &mut [ViewMut]) -> CallResult + Send + Sync + 'static,
    ) -> &mut Self {
        let function = Arc::new(function);
        self.register_planned(target, move |site| {
            let (function, config) = (Arc::clone(&function), site.call.config.clone());
            Ok(move |operands: &[View], results: &mut [ViewMut]| {
                function(&config, operands, results)
            })
        })
    }

    /// As [`Self::register`], for a function that checks types or makes plans beforehand: `plan`
    /// runs once for each call in a model, when the model is loaded.
    #[doc(hidden)]
    pub fn register_planned<F>(
        &mut self,
        target: impl Into<String>,
        plan: impl Fn(&LibraryCall) -> CallResult<F> + Send + Sync + 'static,
    ) -> &mut Self
    where
        F: Fn(&[View], &mut [ViewMut]) -> CallResult + Send + Sync + 'static,
    {
        let planner = move |site: &LibraryCall| {
            let function = plan(site)?;
            Ok(Box::new(move |operands: &[View], results: &mut [ViewMut], _: &dyn Threads| {
                function(operands, results)
            }) as Function)
        };
        self.registered.insert(target.into(), Arc::new(planner));
        self
    }

    /// Whether a target is registered or built in.
    pub fn knows(&self, target: &str) -> bool {
        self.planner(target).is_some()
    }

    #[doc(hidden)]
    pub fn replaces_built_ins(&self) -> bool {
        self.registered.keys().any(|target| Self::default().knows(target))
    }

    /// Refuses a call whose target is known and cannot take its types or its configuration.
    #[doc(hidden)]
    pub fn check_if_known(&self, site: &LibraryCall) -> Result<()> {
        if self.knows(&site.call.target) { self.resolve(site).map(drop) } else { Ok(()) }
    }

    /// Makes a call on literals, for the interpreter.
    #[doc(hidden)]
    pub fn evaluate(&self, call: &CustomCall, operands: &[Literal]) -> Result<Vec<Literal>> {
        let types = operands.iter().map(|operand| operand.ty().clone()).collect();
        let site = LibraryCall { call: call.clone(), operands: types, location: Location::UNKNOWN };
        let resolved = self.resolve(&site)?;
        let operands: Vec<_> = operands.iter().cloned().map(Tensor::from).collect();
        let mut results =
            call.results.iter().cloned().map(Tensor::zeros).collect::<Result<Vec<_>>>()?;
        let views = results
            .iter_mut()
            .map(|result| result.make_mut().map(|(ty, bytes)| ViewMut { ty, bytes }));
        resolved.call(
            &operands.iter().map(Tensor::view).collect::<Result<Vec<_>>>()?,
            &mut views.collect::<Result<Vec<_>>>()?,
            &OneThread,
        )?;
        Ok(results.iter().map(Literal::from).collect())
    }

    pub(crate) fn resolve(&self, site: &LibraryCall) -> Result<Resolved> {
        let (target, location) = (site.call.target.clone(), site.location);
        let shown = Foreign::of_call(&site.call).map_or_else(|| target.clone(), |call| call.target);
        let unknown = || {
            Error::new(format!("unknown custom call target {target:?}: register a function for it"))
        };
        let plan = self.planner(&target).ok_or_else(|| unknown().at(location))?;
        let function = shielded(&shown, location, || plan(site))?;
        Ok(Resolved {
            function,
            fills_first_result: !self.registered.contains_key(&target)
                || hlo::devices::Exchange::TARGETS.contains(&&*target),
            target: shown,
            location,
        })
    }

    fn planner(&self, target: &str) -> Option<Planner> {
        let built_in = stablehlo::find(target);
        #[cfg(feature = "lapack")]
        let built_in = built_in.or_else(|| lapack::find(target));
        let planner =
            |plan: BuiltIn| Arc::new(move |site: &LibraryCall| Ok(plan(site)?)) as Planner;
        self.registered.get(target).cloned().or(built_in.map(planner))
    }
}

pub(crate) struct Resolved {
    function: Function,
    /// So that need not be cleared.
    fills_first_result: bool,
    target: String,
    location: Location,
}

impl Resolved {
    pub fn call(
        &self,
        operands: &[View],
        results: &mut [ViewMut],
        threads: &dyn Threads,
    ) -> Result<()> {
        shielded(&self.target, self.location, || (self.function)(operands, results, threads))
    }
}

/// Turns a failure or a panic, which must not unwind into compiled code, into a placed error.
fn shielded<T>(
    target: &str,
    location: Location,
    body: impl FnOnce() -> CallResult<T>,
) -> Result<T> {
    let message = match as_foreign_code(body) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => {
            let is_out_of_memory =
                error.downcast_ref().is_some_and(|own: &Error| own.is_out_of_memory);
            let error = Error::new(format!("custom call {target:?}: {error}")).at(location);
            return Err(Error { is_out_of_memory, ..error });
        }
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            format!("custom call {target:?} panicked: {text}")
        }
    };
    Err(Error::new(message).at(location))
}
