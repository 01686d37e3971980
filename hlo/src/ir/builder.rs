//! The only way to make a [`Function`]. It infers and checks types, shares equal pure nodes, and
//! keeps the first error, so that formulas need no `?`.

use std::cell::{Cell, Ref, RefCell};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::ir::function::Origin;
use crate::ops::{Placeholder, Setting};
use crate::{
    Dim, ElementType, Error, Function, Literal, Location, Node, Op, Result, Shape, Tensor, Value,
};

/// The results of one op.
pub(crate) type Tensors<'b> = SmallVec<[Tensor<'b>; 2]>;

/// Simpler tensors for the results of a node, if there are any.
type Rewrite = dyn for<'b> Fn(&[Tensor<'b>]) -> Option<Tensors<'b>>;

/// How deeply rewrites may set off others. It bounds the stack, and the work for one node.
const MAX_REWRITE_DEPTH: u32 = 24;

#[derive(Default)]
pub struct Builder {
    function: RefCell<Function>,
    /// The latest pure node with each hash.
    nodes_by_hash: RefCell<FxHashMap<u64, u32>>,
    location: Cell<Location>,
    error: RefCell<Option<Error>>,
    /// What [`Self::evaluate`] has found out.
    pub(crate) evaluated: RefCell<FxHashMap<Value, Option<Literal>>>,
    /// What [`Self::evaluate_sizes`] has.
    pub(crate) sizes: RefCell<FxHashMap<Value, Option<Vec<Dim>>>>,
    /// For each size that sizes from data have been broadcast to, those sizes.
    pub(crate) broadcast_parts: RefCell<FxHashMap<Dim, Vec<Dim>>>,
    /// Whether sizes from data that meet are [assumed](crate::ops::Check::assumes) not to broadcast.
    pub assumes_equal_sizes: Cell<bool>,
    /// Whether the function is to be differentiated, and so keeps what formulas [say](crate::gradient::Slope) of that.
    pub keeps_slopes: Cell<bool>,
    rewrite: Option<Box<Rewrite>>,
    rewrite_depth: Cell<u32>,
    /// What simplification put in the place of a value.
    replaced: RefCell<FxHashMap<Value, Value>>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// A builder for a region of this one's function.
    pub fn for_region(&self) -> Self {
        Self {
            location: self.location.clone(),
            keeps_slopes: self.keeps_slopes.clone(),
            ..Self::default()
        }
    }

    /// A builder that rewrites each node as it is added.
    pub(crate) fn rewriting(rewrite: Box<Rewrite>) -> Self {
        Self { rewrite: Some(rewrite), ..Self::default() }
    }

    /// Builds a whole function from a formula over its parameters.
    pub fn function(
        parameters: &[impl Into<Shape> + Clone],
        body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Vec<Tensor<'b>>,
    ) -> Result<Function> {
        Self::try_function(parameters, |builder, parameters| Ok(body(builder, parameters)))
    }

    /// As [`Self::function`], for a body that can fail.
    pub fn try_function(
        parameters: &[impl Into<Shape> + Clone],
        body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Function> {
        let builder = Self::new();
        builder.finish(&body(&builder, &builder.parameters(parameters))?)
    }

    /// Sets the location of the nodes and errors that follow.
    pub fn set_location(&self, location: Location) {
        self.location.set(location);
    }

    pub fn location(&self) -> Location {
        self.location.get()
    }

    /// Appends a parameter. It may come after nodes, as a region's captured values do.
    pub fn parameter(&self, ty: impl Into<Shape>) -> Tensor<'_> {
        let ty = ty.into();
        if let Err(error) = ty.check_limits() {
            return self.fail(error);
        }
        let mut function = self.function.borrow_mut();
        let value = Value(function.values.len() as u32);
        let origin = Origin::Parameter(function.parameters.len() as u32);
        function.values.push((ty, origin));
        function.parameters.push(value);
        self.tensor(value)
    }

    pub fn parameters(&self, types: &[impl Into<Shape> + Clone]) -> Vec<Tensor<'_>> {
        types.iter().map(|ty| self.parameter(ty.clone())).collect()
    }

    pub fn tensor(&self, value: Value) -> Tensor<'_> {
        Tensor { builder: self, value }
    }

    /// What has been built so far. Drop it before adding more.
    pub fn view(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    /// Adds an op with one result.
    pub fn add<'b>(&'b self, op: impl Into<Op>, operands: &[Tensor<'b>]) -> Tensor<'b> {
        match self.try_add(op, operands) {
            Ok(results) => results[0],
            Err(error) => self.fail(error),
        }
    }

    /// Adds an op with any number of results. The error is returned rather than kept.
    pub fn try_add<'b>(
        &'b self,
        op: impl Into<Op>,
        operands: &[Tensor<'b>],
    ) -> Result<SmallVec<[Tensor<'b>; 2]>> {
        debug_assert!(operands.iter().all(|operand| std::ptr::eq(operand.builder, self)));
        let mut function = self.function.borrow_mut();
        let mut node = Node {
            op: op.into(),
            operands: operands.iter().map(|operand| operand.value).collect(),
            location: self.location(),
            first_result: function.values.len() as u32,
            result_count: 0,
        };
        let hash = FxBuildHasher.hash_one(&node);
        let mut nodes_by_hash = self.nodes_by_hash.borrow_mut();
        if let Some(twin) = nodes_by_hash.get(&hash).map(|&index| &function.nodes[index as usize])
            && *twin == node
        {
            let replaced = self.replaced.borrow();
            let current = |value| self.tensor(*replaced.get(&value).unwrap_or(&value));
            return Ok(twin.results().map(current).collect());
        }

        let types: SmallVec<[&Shape; 4]> = node.operands.iter().map(|&v| function.ty(v)).collect();
        let inferred = node.op.infer(&types).map_err(|error| error.at(node.location))?;
        drop(types);
        // It may be about stand-ins, and would outlast the error.
        if node.op.has_side_effect() {
            self.status()?;
        }
        let index = function.nodes.len() as u32;
        node.result_count = inferred.len() as u32;
        function.values.extend(inferred.into_iter().map(|ty| (ty, Origin::Node(index))));
        // A check that has passed once would pass again.
        if !node.op.has_side_effect() || matches!(node.op, Op::Check(_)) {
            nodes_by_hash.insert(hash, index);
        }
        let results = node.results().map(|value| self.tensor(value)).collect();
        function.nodes.push(node);
        drop((function, nodes_by_hash));
        Ok(self.simplified(results))
    }

    fn simplified<'b>(&'b self, results: Tensors<'b>) -> Tensors<'b> {
        let depth = self.rewrite_depth.get();
        let Some(rewrite) = self.rewrite.as_ref().filter(|_| depth < MAX_REWRITE_DEPTH) else {
            return results;
        };
        self.rewrite_depth.set(depth + 1);
        let simpler = rewrite(&results);
        self.rewrite_depth.set(depth);
        let Some(simpler) = simpler else { return results };
        let pairs = results.iter().zip(&simpler).map(|(old, new)| (old.value, new.value));
        self.replaced.borrow_mut().extend(pairs);
        simpler
    }

    /// Copies the live nodes of `function` here, and returns its results.
    pub fn inline<'b>(
        &'b self,
        function: &Function,
        arguments: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        self.inline_with(function, arguments, |node, operands| {
            Ok(self.try_add(node.op.clone(), operands)?.into_vec())
        })
    }

    /// As [`Self::inline`], but `rebuild` makes each node's results from its rebuilt operands.
    pub fn inline_with<'b>(
        &'b self,
        function: &Function,
        arguments: &[Tensor<'b>],
        rebuild: impl FnMut(&Node, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Vec<Tensor<'b>>> {
        self.inline_values(function, arguments, function.results(), rebuild)
    }

    /// As [`Self::inline_with`], for the given values of `function` rather than its results.
    pub fn inline_values<'b>(
        &'b self,
        function: &Function,
        arguments: &[Tensor<'b>],
        values: &[Value],
        rebuild: impl FnMut(&Node, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Vec<Tensor<'b>>> {
        self.inline_nodes(function, arguments, function.nodes_needed_for(values), values, rebuild)
    }

    /// As [`Self::inline_values`], for the nodes that `live` marks.
    pub(crate) fn inline_nodes<'b>(
        &'b self,
        function: &Function,
        arguments: &[Tensor<'b>],
        live: Vec<bool>,
        values: &[Value],
        mut rebuild: impl FnMut(&Node, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let mut rebuilt = vec![None; function.value_count()];
        for (parameter, &argument) in function.parameters().iter().zip(arguments) {
            rebuilt[parameter.index()] = Some(argument);
        }
        let find = |rebuilt: &[Option<Tensor<'b>>], value: &Value| {
            rebuilt[value.index()].expect("operands come before their users")
        };
        for (node, _) in function.nodes().iter().zip(live).filter(|(_, live)| *live) {
            if node.location != Location::UNKNOWN {
                self.set_location(node.location);
            }
            let operands: SmallVec<[_; 4]> =
                node.operands.iter().map(|v| find(&rebuilt, v)).collect();
            let results = rebuild(node, &operands);
            self.status()?;
            for (old, new) in node.results().zip(results?) {
                rebuilt[old.index()] = Some(new);
            }
        }
        Ok(values.iter().map(|value| find(&rebuilt, value)).collect())
    }

    /// Keeps `error` if it is the first, and returns a stand-in for the value that was not made.
    pub fn fail(&self, error: Error) -> Tensor<'_> {
        self.error.borrow_mut().get_or_insert(error.at(self.location()));
        self.add(
            Placeholder::op("failed", Setting::Integer(0), Shape::scalar(ElementType::F32)),
            &[],
        )
    }

    /// Forgets the error, for a caller that uses nothing which was built since.
    pub fn recover(&self) {
        self.error.take();
    }

    /// The first error so far.
    pub fn status(&self) -> Result<()> {
        self.error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Takes out the function, less its dead nodes, and leaves the builder empty.
    pub fn finish(&self, results: &[Tensor<'_>]) -> Result<Function> {
        self.status()?;
        self.nodes_by_hash.take();
        self.evaluated.take();
        self.sizes.take();
        self.replaced.take();
        let mut function = self.function.take();
        function.results = results.iter().map(|result| result.value).collect();
        Ok(without_dead_nodes(function))
    }
}

/// Also renumbers the values, parameters first, so that equal computations compare equal.
fn without_dead_nodes(old: Function) -> Function {
    let live = old.live_nodes();
    let mut new = Function::default();
    let mut renumbered = vec![Value(u32::MAX); old.values.len()];
    let renumber = |new: &mut Function, renumbered: &mut [Value], value: Value, origin| {
        renumbered[value.index()] = Value(new.values.len() as u32);
        new.values.push((old.values[value.index()].0.clone(), origin));
    };
    for (index, &parameter) in old.parameters.iter().enumerate() {
        renumber(&mut new, &mut renumbered, parameter, Origin::Parameter(index as u32));
        new.parameters.push(renumbered[parameter.index()]);
    }
    for (mut node, _) in old.nodes.into_iter().zip(live).filter(|(_, live)| *live) {
        let (first_result, origin) =
            (new.values.len() as u32, Origin::Node(new.nodes.len() as u32));
        node.results().for_each(|value| renumber(&mut new, &mut renumbered, value, origin));
        node.operands.iter_mut().for_each(|operand| *operand = renumbered[operand.index()]);
        new.nodes.push(Node { first_result, ..node });
    }
    new.results = old.results.iter().map(|result| renumbered[result.index()]).collect();
    new
}
