//! The walk over a function's ops. Calls are inlined with an explicit stack, so only the nesting
//! of regions recurses.

use std::cell::{Cell, OnceCell, RefCell};
use std::slice;

use hlo::{Dim, Doubt, Error, Result, Tensor, require};
use smallvec::SmallVec;

use super::demand::Demand;
use super::{
    Composites, Handle, Lowering, PassesOn, Rule, Scope, Source, Table, Value, Values, survey,
    to_values,
};
use crate::limits;
use crate::source::{self, Function, Module, Op, Region, TensorType, Type};

/// What one lowering of an entry shares.
#[derive(Clone)]
pub struct Context<'m> {
    pub table: &'static Table,
    pub module: &'m Module,
    pub composites: &'m Composites<'m>,
    nesting: Cell<usize>,
    /// How many ops have asked for a random stream of their own.
    pub random_streams: Cell<u64>,
    retries: Cell<usize>,
}

/// One call of a function: what its values stand for.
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
    values: SmallVec<[Held; 2]>,
}

/// A [`Value`] apart from its builder.
#[derive(Clone, Copy)]
enum Held {
    Tensor(hlo::Value),
    Object(Handle),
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
    Leave(Values<'b>),
}

impl<'m> Context<'m> {
    pub fn new(table: &'static Table, module: &'m Module, composites: &'m Composites<'m>) -> Self {
        Self {
            table,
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
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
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
            "the sizes in loops exceed the limit of {limit} revisions"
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
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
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
        let table = self.context.table;
        let is_unchecked = table.find(&site.name).is_some_and(|row| row.calls_unchecked)
            || site.attributes.flag_or(Op::COMPILED_BY_XLA, false).unwrap_or(false);
        Frame {
            wanted: self.demand(site).and_then(|demand| demand.wanted(site, PassesOn::Results)),
            is_checked: self.raises(site) && !is_unchecked,
            ..Frame::new(self.context, function)
        }
    }

    /// Lowers a function that one of this frame's ops calls.
    pub fn call<'b>(
        &self,
        scope: &'b Scope,
        site: &Op,
        function: &Function,
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
        self.callee(site, function).run_body(scope, arguments)
    }

    fn run_body<'b>(&self, scope: &'b Scope, arguments: Values<'b>) -> Result<Values<'b>> {
        let results = body(self.function).and_then(|body| self.run(scope, body, arguments));
        results.map_err(|error| error.at(self.function.location))
    }

    /// Nothing, unless the op's dialect prunes.
    fn demand(&self, op: &Op) -> Option<&Demand> {
        let table = self.context.table;
        let find = || Demand::new(table, self.function, self.wanted.as_deref());
        table.dialect_of(&op.name).prunes.then(|| self.demand.get_or_init(find))
    }

    /// Whether the framework would run an op, rather than prune it.
    pub fn runs(&self, op: &Op) -> bool {
        self.demand(op).is_none_or(|demand| demand.runs(op))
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
        arguments: Values<'b>,
    ) -> Result<Values<'b>> {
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
        if let Some(value) = scope.standing_in_for(op) {
            return self.finish(scope, op, Ok(to_values([value])));
        }
        let table = self.context.table;
        let source = || Source::new(self, scope, op, self.values(scope, &op.operands));
        let Some(lowering) = table.find(&op.name) else {
            let unknown = || survey::refusal(table, op).expect("the table lacks the op");
            let lower = table.composite(self.context.module, &op.name).ok_or_else(unknown)?;
            return self.finish(scope, op, lower(&source()));
        };
        match lowering.rule {
            Rule::Return => {
                let mut operands = self.values(scope, &op.operands);
                require!(is_last, "expected a return to be the last op of its region");
                let last = self.function.body.as_ref().and_then(|body| body.ops.last());
                if last.is_some_and(|last| std::ptr::eq(last, op)) {
                    self.agree(
                        "result",
                        op.operands.iter().copied(),
                        self.function.results.iter(),
                    )?;
                    let declared = Type::flatten(&self.function.results)?;
                    check_types("result", &declared, &mut operands)?;
                }
                Ok(Step::Leave(operands))
            }
            Rule::Call(callee) => {
                let function = self.context.function(callee(&op.attributes)?)?;
                let parameters = function.parameters.iter().map(|parameter| &parameter.ty);
                self.agree("parameter", op.operands.iter().copied(), parameters)?;
                self.agree("result", op.results.clone(), function.results.iter())?;
                let source = source();
                if let Some(results) = source.shortcut(lowering)? {
                    return self.finish(scope, op, Ok(results));
                }
                let (frame, body) = (self.callee(op, function), body(function)?);
                frame.bind(scope, body.parameters.iter().copied(), &source.values, "parameter")?;
                Ok(Step::Enter(Call { site: op, frame, rest: body.ops.iter() }))
            }
            Rule::Refused(_) => Err(survey::refusal(table, op).expect("the op is refused")),
            _ => self.finish(scope, op, self.lower(scope, op, lowering)),
        }
    }

    /// Where a rule needs a size from data to equal another, the call checks that, and the rule is tried again.
    fn lower<'b>(
        &'b self,
        scope: &'b Scope,
        op: &'b Op,
        lowering: &Lowering,
    ) -> Result<Values<'b>> {
        let (mut values, mark) = (self.values(scope, &op.operands), scope.mark());
        let has_bodies = matches!(lowering.rule, Rule::Values(_)) || !op.regions.is_empty();
        for _ in 0..limits::RANK * values.len() {
            let results = Source::new(self, scope, op, values.clone()).lower(lowering);
            let error = match scope.builder.status().and(results) {
                Ok(results) => return Ok(results),
                Err(error) => error,
            };
            let is_own =
                error.is_about_data() && error.clone().at(op.location).location == op.location;
            values = match error.doubt {
                Some(Doubt::Equal(a, b)) if is_own && !(has_bodies && mark.precedes(a - b)) => {
                    scope.conformed(&values, [a, b]).ok_or(error)?
                }
                _ => return Err(error),
            };
        }
        Source::new(self, scope, op, values).lower(lowering)
    }

    /// Gives an op the results of its lowering.
    fn finish<'b>(&self, scope: &Scope, op: &Op, results: Result<Values>) -> Result<Step<'m, 'b>> {
        // After its first error the builder hands out stand-ins, which cause more.
        scope.builder.status()?;
        let mut results = results?;
        let is_open = |value| self.function.ty(value).as_tensor() == Some(&TensorType::UNKNOWN);
        if op.results.clone().all(is_open) && self.context.table.dialect_of(&op.name).omits_results
        {
            results.truncate(op.results.len());
        }
        self.bind(scope, op.results.clone(), &results, "result").map(|()| Step::Next)
    }

    fn values<'b>(&self, scope: &'b Scope, values: &[source::Value]) -> Values<'b> {
        let slots = self.slots.borrow();
        let mut lowered = Values::new();
        for slot in values.iter().map(|&value| &slots[value as usize]) {
            lowered.extend(slot.values.iter().map(|&held| match held {
                Held::Tensor(value) => Value::Tensor(scope.import(slot.depth, value)),
                Held::Object(handle) => Value::Object(handle),
            }));
        }
        lowered
    }

    /// Says what `values` stand for. Tensors must be of the declared types.
    fn bind(
        &self,
        scope: &Scope,
        values: impl Iterator<Item = source::Value> + Clone,
        lowered: &[Value],
        what: &str,
    ) -> Result<()> {
        let declared = Type::flatten(values.clone().map(|value| self.function.ty(value)))?;
        let mut lowered = Values::from(lowered);
        check_types(what, &declared, &mut lowered)?;
        let mut lowered = lowered.iter().map(|&value| match value {
            Value::Tensor(tensor) => {
                Held::Tensor(scope.appended(scope.builder.tensor(tensor.value)).value)
            }
            Value::Object(handle) => Held::Object(handle),
        });
        let mut slots = self.slots.borrow_mut();
        for value in values {
            let values = lowered.by_ref().take(self.function.ty(value).tensor_count()).collect();
            slots[value as usize] = Slot { depth: scope.depth, values };
        }
        Ok(())
    }

    /// Checks the types of `values` against those that a function declares for them.
    fn agree<'t>(
        &self,
        what: &str,
        values: impl ExactSizeIterator<Item = source::Value>,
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
                && self.context.table.find(&op.name).is_some_and(|lowering| !lowering.reads_sizes);
            let Some(types) = types.filter(|_| stands_alone) else { continue };
            let stand_ins = to_values(types.into_iter().map(|ty| scope.builder.parameter(ty)));
            self.bind(&scope, op.operands.iter().copied(), &stand_ins, "operand")?;
            self.step(&scope, op, true).map_err(|error| blame(error, op))?;
        }
        Ok(())
    }
}

/// A tensor takes a size that is declared for it in the place of one from data, which the call checks.
fn as_declared<'b>(x: Tensor<'b>, declared: &TensorType) -> Tensor<'b> {
    let Some(dims) = declared.dims.as_ref().filter(|dims| dims.len() == x.rank()) else { return x };
    let size = |(size, dim): (Dim, &source::Dim)| match *dim {
        source::Dim::Known(known) if size.depends_on_data() => {
            x.builder.check_equal(known.into(), size, "expected the size that is declared");
            known.into()
        }
        _ => size,
    };
    x.cropped(&Vec::from_iter(x.sizes().into_iter().zip(dims).map(size)))
}

fn check_types(what: &str, declared: &[&TensorType], values: &mut [Value]) -> Result<()> {
    let (expected, found) = (values.len(), declared.len());
    require!(expected == found, "expected {expected} {what}s, but {found} are declared");
    for (number, (declared, value)) in declared.iter().zip(values).enumerate() {
        let Value::Tensor(tensor) = value else { continue };
        if tensor.builder.view().ty(tensor.value).depends_on_data() {
            *tensor = as_declared(*tensor, declared);
        }
        let function = tensor.builder.view();
        let actual = function.ty(tensor.value);
        require!(
            declared.admits(actual)?,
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
    let error = error.at(op.location);
    if error.location != op.location {
        return error;
    }
    // HLO's type rules name the op too, less its dialect.
    let (message, short_name) = (&error.message, op.name.rsplit('.').next().unwrap_or_default());
    let rest = message.strip_prefix(short_name).and_then(|rest| rest.strip_prefix(": "));
    Error { message: format!("{}: {}", op.name, rest.unwrap_or(message)), ..error }
}
