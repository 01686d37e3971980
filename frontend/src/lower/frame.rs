//! The walk over a function's ops. Calls are inlined with an explicit stack, so only the nesting
//! of regions recurses.

use std::cell::{Cell, OnceCell, RefCell};
use std::slice;

use hlo::{Error, Result, require};
use smallvec::SmallVec;

use super::composite::{self, Composites};
use super::demand::Demand;
use super::{Scope, Source, Tensors, survey};
use crate::dialects::{self, Rule};
use crate::limits;
use crate::source::{Function, Module, Op, Region, TensorType, Type, Value};

/// What one lowering of an entry shares.
#[derive(Clone)]
pub struct Context<'m> {
    pub module: &'m Module,
    pub composites: &'m Composites<'m>,
    nesting: Cell<usize>,
    /// How many ops have asked for a random stream of their own.
    pub random_streams: Cell<u64>,
    retries: Cell<usize>,
}

/// One call of a function: the HLO values that its values stand for.
pub struct Frame<'m> {
    pub context: &'m Context<'m>,
    pub function: &'m Function,
    slots: RefCell<Vec<Slot>>,
    /// Which results the caller needs, unless that is all of them.
    wanted: Option<Vec<bool>>,
    demand: OnceCell<Demand>,
    /// Whether the framework would run this call with its own kernels, which raise errors.
    is_checked: bool,
}

#[derive(Clone, Default)]
struct Slot {
    /// Of the scope that the values belong to.
    depth: usize,
    values: SmallVec<[hlo::Value; 2]>,
}

/// A call in progress.
struct Call<'m> {
    site: &'m Op,
    frame: Frame<'m>,
    rest: slice::Iter<'m, Op>,
}

enum Step<'m, 'b> {
    Next,
    Enter(Call<'m>),
    Leave(Tensors<'b>),
}

impl<'m> Context<'m> {
    pub fn new(module: &'m Module, composites: &'m Composites<'m>) -> Self {
        Self {
            module,
            composites,
            nesting: Cell::new(0),
            random_streams: Cell::new(0),
            retries: Cell::new(0),
        }
    }

    /// As [`Self::call`], for a function of a module that an op holds.
    pub fn call_in<'b>(
        &self,
        module: &Module,
        scope: &'b Scope,
        function: &Function,
        arguments: Tensors<'b>,
    ) -> Result<Tensors<'b>> {
        let inner = Context { module, ..self.clone() };
        let results = inner.call(scope, function, arguments);
        self.random_streams.set(inner.random_streams.get());
        results
    }

    /// Notes that a loop is lowered anew, which repeats for each loop around it.
    pub fn count_retry(&self) -> Result<()> {
        let limit = limits::LOOP_RETRIES;
        self.retries.set(self.retries.get() + 1);
        require!(
            self.retries.get() <= limit,
            "the sizes of lists exceed the limit of {limit} revisions"
        );
        Ok(())
    }

    pub fn function(&self, name: &str) -> Result<&'m Function> {
        let position = self.module.position(name);
        let position =
            position.ok_or_else(|| Error::new(format!("there is no function @{name}")))?;
        Ok(&self.module.functions()[position])
    }

    pub fn call<'b>(
        &self,
        scope: &'b Scope,
        function: &Function,
        arguments: Tensors<'b>,
    ) -> Result<Tensors<'b>> {
        Frame::new(self, function).run_body(scope, arguments)
    }
}

fn body(function: &Function) -> Result<&Region> {
    let absent = || Error::new(format!("@{} is declared but has no body", function.name));
    function.body.as_ref().ok_or_else(absent)
}

impl<'m> Frame<'m> {
    pub fn new(context: &'m Context<'m>, function: &'m Function) -> Self {
        let slots = RefCell::new(vec![Slot::default(); function.types.len()]);
        Self { context, function, slots, wanted: None, demand: OnceCell::new(), is_checked: true }
    }

    /// The frame of a function that one of this frame's ops calls.
    pub fn callee<'f>(&self, site: &Op, function: &'f Function) -> Frame<'f>
    where
        'm: 'f,
    {
        let is_for_xla = site.name.starts_with("tf.Xla")
            || site.attributes.flag_or(Op::COMPILED_BY_XLA, false).unwrap_or(false);
        Frame {
            wanted: site.name.starts_with("tf.").then(|| self.demand().wanted(site)).flatten(),
            is_checked: self.raises(site) && !is_for_xla,
            ..Frame::new(self.context, function)
        }
    }

    /// Lowers a function that one of this frame's ops calls.
    pub fn call<'b>(
        &self,
        scope: &'b Scope,
        site: &Op,
        function: &Function,
        arguments: Tensors<'b>,
    ) -> Result<Tensors<'b>> {
        self.callee(site, function).run_body(scope, arguments)
    }

    fn run_body<'b>(&self, scope: &'b Scope, arguments: Tensors<'b>) -> Result<Tensors<'b>> {
        let results = body(self.function).and_then(|body| self.run(scope, body, arguments));
        results.map_err(|error| error.at(self.function.location))
    }

    fn demand(&self) -> &Demand {
        self.demand.get_or_init(|| Demand::new(self.function, self.wanted.as_deref()))
    }

    /// Whether the framework would run an op, rather than prune it.
    pub fn runs(&self, op: &Op) -> bool {
        !op.name.starts_with("tf.") || self.demand().runs(op)
    }

    /// Whether the framework would raise an op's errors.
    pub fn raises(&self, op: &Op) -> bool {
        self.is_checked && self.runs(op)
    }

    /// Lowers a region of this function into `scope`, and returns what it yields.
    pub fn run<'b>(
        &self,
        scope: &'b Scope,
        region: &'m Region,
        arguments: Tensors<'b>,
    ) -> Result<Tensors<'b>> {
        let nesting = self.context.nesting.get();
        if nesting > limits::NESTING {
            return Err(limits::too_deep());
        }
        self.context.nesting.set(nesting + 1);
        self.bind(scope, region.parameters.iter().copied(), &arguments, "region parameter")?;
        let mut outermost = region.ops.iter();
        let mut calls: Vec<Call> = Vec::new();
        loop {
            let (frame, rest) = match calls.last_mut() {
                Some(call) => (&call.frame, &mut call.rest),
                None => (self, &mut outermost),
            };
            let Some(op) = rest.next() else {
                let location =
                    calls.last().map_or(Default::default(), |call| call.frame.function.location);
                return Err(Error::new("expected the body to end with a return").at(location));
            };
            match frame.step(scope, op, rest.len() == 0).map_err(|error| blame(error, op))? {
                Step::Next => {}
                // The survey misses a callee that is named by a string or within a composite.
                Step::Enter(call) if calls.len() == self.context.module.functions().len() => {
                    return Err(survey::recursion(call.frame.function).at(op.location));
                }
                Step::Enter(call) => calls.push(call),
                Step::Leave(results) => {
                    let Some(Call { site, .. }) = calls.pop() else {
                        self.context.nesting.set(nesting);
                        return Ok(results);
                    };
                    let caller = calls.last().map_or(self, |call| &call.frame);
                    let bound = caller.bind(scope, site.results.clone(), &results, "result");
                    bound.map_err(|error| blame(error, site))?;
                }
            }
        }
    }

    fn step<'b>(&self, scope: &'b Scope, op: &'m Op, is_last: bool) -> Result<Step<'m, 'b>> {
        scope.builder.set_location(op.location);
        scope.count_steps(1)?;
        let operands = || self.tensors(scope, &op.operands);
        let Some(lowering) = dialects::find(&op.name) else {
            let results = composite::lower(self, scope, op, operands());
            scope.builder.status()?;
            return self.bind(scope, op.results.clone(), &results?, "result").map(|()| Step::Next);
        };
        match lowering.rule {
            Rule::Return => {
                require!(is_last, "expected a return to be the last op of its region");
                let last = self.function.body.as_ref().and_then(|body| body.ops.last());
                if last.is_some_and(|last| std::ptr::eq(last, op)) {
                    self.agree(
                        "result",
                        op.operands.iter().copied(),
                        self.function.results.iter(),
                    )?;
                    let declared = Type::flatten(&self.function.results)?;
                    check_types("result", &declared, &operands())?;
                }
                Ok(Step::Leave(operands()))
            }
            Rule::Call(callee) => {
                let function = self.context.function(callee(&op.attributes)?)?;
                let parameters = function.parameters.iter().map(|parameter| &parameter.ty);
                self.agree("parameter", op.operands.iter().copied(), parameters)?;
                self.agree("result", op.results.clone(), function.results.iter())?;
                let source = Source::new(self, scope, op, self.tensors(scope, &op.operands));
                if let Some(results) = source.composite_as_namesake()? {
                    self.bind(scope, op.results.clone(), &results, "result")?;
                    return Ok(Step::Next);
                }
                let (frame, body) = (self.callee(op, function), body(function)?);
                frame.bind(scope, body.parameters.iter().copied(), &operands(), "parameter")?;
                Ok(Step::Enter(Call { site: op, frame, rest: body.ops.iter() }))
            }
            Rule::Refused(_) => Err(survey::refusal(op).expect("the op is refused")),
            _ => {
                let results =
                    Source::new(self, scope, op, self.tensors(scope, &op.operands)).lower(lowering);
                // After its first error the builder hands out stand-ins, which cause more.
                scope.builder.status()?;
                let mut results = results?;
                // A graph says only which of a node's results it uses.
                let is_open =
                    |value| self.function.ty(value).as_tensor() == Some(&TensorType::UNKNOWN);
                if op.name.starts_with("tf.") && op.results.clone().all(is_open) {
                    results.truncate(op.results.len());
                }
                self.bind(scope, op.results.clone(), &results, "result")?;
                Ok(Step::Next)
            }
        }
    }

    fn tensors<'b>(&self, scope: &'b Scope, values: &[Value]) -> Tensors<'b> {
        let slots = self.slots.borrow();
        let mut tensors = Tensors::new();
        for slot in values.iter().map(|&value| &slots[value as usize]) {
            tensors.extend(slot.values.iter().map(|&value| scope.import(slot.depth, value)));
        }
        tensors
    }

    /// Gives `values` their tensors, which must be of the declared types.
    fn bind(
        &self,
        scope: &Scope,
        values: impl Iterator<Item = Value> + Clone,
        tensors: &[hlo::Tensor],
        what: &str,
    ) -> Result<()> {
        let declared = Type::flatten(values.clone().map(|value| self.function.ty(value)))?;
        check_types(what, &declared, tensors)?;
        let (mut slots, mut tensors) = (self.slots.borrow_mut(), tensors.iter());
        for value in values {
            let own = tensors.by_ref().take(self.function.ty(value).tensor_count());
            let values = own.map(|tensor| tensor.value).collect();
            slots[value as usize] = Slot { depth: scope.depth, values };
        }
        Ok(())
    }

    /// Checks the types of `values` against those that a function declares for them.
    fn agree<'t>(
        &self,
        what: &str,
        values: impl ExactSizeIterator<Item = Value>,
        declared: impl ExactSizeIterator<Item = &'t Type>,
    ) -> Result<()> {
        let (expected, found) = (declared.len(), values.len());
        require!(
            expected == found,
            "the function has {expected} {what}s, but there are {found} here"
        );
        for (number, (value, declared)) in values.zip(declared).enumerate() {
            let found = self.function.ty(value);
            require!(
                found.is_compatible(declared),
                "{what} {number} of the function has the type {declared}, but is {found} here"
            );
        }
        Ok(())
    }

    /// Lowers, each on stand-in operands, the ops that need no unknown size to be checked.
    pub fn verify_static_ops(&self) -> Result<()> {
        let scope = Scope::outermost();
        let static_type = |value| self.function.ty(value).as_tensor()?.to_static().ok();
        for op in &body(self.function)?.ops {
            let types: Option<Vec<_>> =
                op.operands.iter().map(|&value| static_type(value)).collect();
            let stands_alone = op.regions.is_empty()
                && op.results.clone().all(|value| static_type(value).is_some())
                && dialects::find(&op.name).is_some_and(|lowering| !lowering.reads_sizes);
            let Some(types) = types.filter(|_| stands_alone) else { continue };
            let stand_ins: Tensors =
                types.into_iter().map(|ty| scope.builder.parameter(ty)).collect();
            self.bind(&scope, op.operands.iter().copied(), &stand_ins, "operand")?;
            self.step(&scope, op, true).map_err(|error| blame(error, op))?;
        }
        Ok(())
    }
}

fn check_types(what: &str, declared: &[&TensorType], tensors: &[hlo::Tensor]) -> Result<()> {
    let (expected, found) = (tensors.len(), declared.len());
    require!(expected == found, "expected {expected} {what}s, but {found} are declared");
    for (number, (declared, tensor)) in declared.iter().zip(tensors).enumerate() {
        let function = tensor.builder.view();
        let actual = function.ty(tensor.value);
        require!(
            declared.admits(actual) || super::objects::handle_number(actual).is_some(),
            "{what} {number} has the type {actual}, but is declared as {declared}"
        );
        require!(
            actual.rank() <= limits::RANK,
            "{actual} exceeds the limit of {} axes",
            limits::RANK
        );
    }
    Ok(())
}

/// Names and places an error, unless it comes from an op further in.
#[cold]
fn blame(error: Error, op: &Op) -> Error {
    let Error { message, location } = error.at(op.location);
    if location != op.location {
        return Error { message, location };
    }
    // HLO's type rules name the op too, less its dialect.
    let short_name = op.name.rsplit('.').next().unwrap_or_default();
    let rest = message.strip_prefix(short_name).and_then(|rest| rest.strip_prefix(": "));
    Error { message: format!("{}: {}", op.name, rest.unwrap_or(&message)), location }
}
