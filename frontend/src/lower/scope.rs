//! The HLO functions under construction: the entry, and a region inside it for each level.
//!
//! HLO's regions are closed. A value from further out becomes a trailing parameter of every region
//! on the way in, unless it follows from constants and sizes, and is copied instead.

use std::cell::RefCell;
use std::rc::Rc;

use hlo::ops::Iota;
use hlo::{Builder, Error, Literal, Node, Op, Region, Result, Tensor, Value, require};
use rustc_hash::FxHashMap;

use super::Tensors;
use super::cells::{Cell, Contents, Definitions};
use super::data_sizes::DataSizes;
use super::objects::Objects;

/// Shape arithmetic has an element for each axis, or two.
const MAX_SHAPE_ELEMENTS: usize = 2 * crate::limits::RANK;

pub struct Scope<'p> {
    pub builder: Builder,
    pub depth: usize,
    pub(super) outside: Option<(&'p Scope<'p>, &'p Captures)>,
    /// The parameters that stand for the first of the captures.
    pub(super) captured: RefCell<Vec<Value>>,
    /// For each node so far, whether it is arithmetic on small constants.
    is_shape_arithmetic: RefCell<Vec<bool>>,
    /// How many of the nodes are among the shared steps.
    counted_nodes: std::cell::Cell<usize>,
    pub(super) contents: RefCell<Contents>,
    pub(super) appending: super::appending::Appending,
    pub(super) shared: Rc<Shared>,
}

/// What all the scopes of an entry have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub cells: Definitions,
    pub objects: Objects,
    pub sizes: DataSizes,
    pub copies: super::devices::Copies,
    /// Whether random ops keep their places from call to call.
    pub keeps_places: std::cell::Cell<bool>,
    steps: std::cell::Cell<usize>,
}

/// What the regions of one op capture between them, since they all take the same operands.
#[derive(Default)]
pub(super) struct Captures {
    pub values: RefCell<Vec<Value>>,
    /// Each cell has a position of its own, since a loop may carry it.
    pub cells: RefCell<FxHashMap<Cell, usize>>,
    positions: RefCell<FxHashMap<Value, usize>>,
}

impl<'p> Scope<'p> {
    pub fn outermost() -> Self {
        Self::new(None)
    }

    pub(super) fn of_entry(sizes: DataSizes) -> Self {
        Self { shared: Rc::new(Shared { sizes, ..Shared::default() }), ..Self::outermost() }
    }

    pub(super) fn entry(&self) -> &Scope<'_> {
        self.outside.map_or(self, |(parent, _)| parent.entry())
    }

    pub(super) fn new(outside: Option<(&'p Scope<'p>, &'p Captures)>) -> Self {
        let builder = outside.map_or_else(Builder::new, |(parent, _)| parent.builder.for_region());
        builder
            .assumes_equal_sizes
            .set(outside.is_some_and(|(parent, _)| parent.builder.assumes_equal_sizes.get()));
        Self {
            builder,
            depth: outside.map_or(0, |(parent, _)| parent.depth + 1),
            outside,
            captured: RefCell::default(),
            is_shape_arithmetic: RefCell::default(),
            counted_nodes: Default::default(),
            contents: RefCell::default(),
            appending: Default::default(),
            shared: outside.map_or_else(Rc::default, |(parent, _)| Rc::clone(&parent.shared)),
        }
    }

    pub fn steps(&self) -> usize {
        self.shared.steps.get()
    }

    /// Counts `ops` source ops, and the nodes built since the last count, against their limit.
    pub fn count_steps(&self, ops: usize) -> Result<()> {
        let (nodes, limit) = (self.builder.view().nodes().len(), crate::limits::LOWERING_STEPS);
        let built = nodes.saturating_sub(self.counted_nodes.replace(nodes));
        self.shared.steps.set(self.steps() + ops + built);
        require!(self.steps() <= limit, "lowering the model exceeds the limit of {limit} steps");
        Ok(())
    }

    /// Gives an error that open sizes may have caused the checks of the ops before the failed one.
    pub(super) fn with_checks(&self, error: Error) -> Error {
        let function = self.builder.view();
        let sound = &function.nodes()[..self.counted_nodes.get()];
        let is_kept =
            |node: &Node| matches!(node.op, Op::Check(_)) && sound.element_offset(node).is_some();
        let is_open = function.parameters().iter().any(|&x| function.ty(x).is_open());
        let stated =
            || hlo::open::stated(&function.extract(function.parameters(), &[], is_kept)?);
        Error {
            stated: if is_open { stated().unwrap_or_default() } else { Box::default() },
            ..error
        }
    }

    /// Builds a region for each list of parameter types, and returns them with what they capture.
    pub fn regions(
        &self,
        parameters: &[&[hlo::Shape]],
        build: impl for<'s> Fn(usize, &'s Scope<'s>, Tensors<'s>) -> Result<Tensors<'s>>,
    ) -> Result<(Vec<Region>, Tensors<'_>)> {
        let captures = Captures::default();
        let scopes: Vec<_> =
            parameters.iter().map(|_| Scope::new(Some((self, &captures)))).collect();
        let mut results = Vec::with_capacity(scopes.len());
        for (number, (scope, types)) in scopes.iter().zip(parameters).enumerate() {
            let parameters = types.iter().map(|ty| scope.builder.parameter(ty.clone())).collect();
            results.push(build(number, scope, parameters)?);
            require!(
                scope.changes().is_empty(),
                "a region of this op cannot assign a variable or draw from a stateful random op: \
                 use a stateless one, such as rng_bit_generator"
            );
        }
        let values = captures.values.borrow();
        let finish = |(scope, results): (&Scope, Tensors)| {
            scope.declare_captures(self, &values);
            scope.builder.finish(&results).map(Region::from)
        };
        let regions = scopes.iter().zip(results).map(finish).collect::<Result<_>>()?;
        Ok((regions, values.iter().map(|&value| self.builder.tensor(value)).collect()))
    }

    /// The value here of one that belongs to the enclosing scope at `depth`.
    pub fn import(&self, depth: usize, value: Value) -> Tensor<'_> {
        let Some((parent, captures)) = self.outside.filter(|_| depth < self.depth) else {
            return self.builder.tensor(self.appending.latest(value));
        };
        let outer = parent.import(depth, value);
        if let Some(scalar) = outer.splat() {
            return self.builder.constant(scalar).broadcast(&outer.sizes(), &[]);
        }
        if let Some((iota, [])) = outer.as_op::<Iota, 0>() {
            return self.builder.add(iota, &[]);
        }
        if let Some(literal) = outer.as_constant().or_else(|| parent.shape_value(outer)) {
            return self.builder.constant(literal);
        }
        if let Some(known) = parent.open_value(outer) {
            return known.tensor(&self.builder);
        }
        let mut values = captures.values.borrow_mut();
        let position = *captures.positions.borrow_mut().entry(outer.value).or_insert_with(|| {
            values.push(outer.value);
            values.len() - 1
        });
        self.declare_captures(parent, &values);
        self.builder.tensor(self.captured.borrow()[position])
    }

    pub(super) fn declare_captures(&self, parent: &Scope, captures: &[Value]) {
        let mut captured = self.captured.borrow_mut();
        for &value in &captures[captured.len()..] {
            captured.push(self.builder.parameter(parent.builder.tensor(value).ty()).value);
        }
    }

    /// The value of integers or booleans that follow from constants, which a region may need.
    pub fn shape_value(&self, tensor: Tensor) -> Option<Literal> {
        self.is_shape_arithmetic(tensor).then(|| self.builder.evaluate(tensor))?
    }

    /// Whether these are a few integers or booleans that follow from constants and open sizes.
    pub(super) fn is_shape_arithmetic(&self, tensor: Tensor) -> bool {
        let function = self.builder.view();
        let mut known = self.is_shape_arithmetic.borrow_mut();
        for node in &function.nodes()[known.len()..] {
            let is_known = |value: &Value| function.node_index(*value).is_some_and(|i| known[i]);
            let is_arithmetic = node.operands.iter().all(is_known)
                && node
                    .results()
                    .all(|value| function.ty(value).len().is_at_most(MAX_SHAPE_ELEMENTS))
                && !matches!(node.op, Op::While(_) | Op::Case(_) | Op::CustomCall(_));
            known.push(is_arithmetic);
        }
        let is_exact = tensor.element().is_integer() || tensor.element() == hlo::ElementType::Bool;
        is_exact && function.node_index(tensor.value).is_some_and(|index| known[index])
    }
}
