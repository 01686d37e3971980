//! Functions: arenas of nodes in which operands come before their users.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::ops::Binary;
use crate::{Builder, Dim, ElementType, Literal, Location, Op, Result, Shape};

/// A parameter of a function or one result of a node. Numbers are dense, for side tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: SmallVec<[Value; 4]>,
    pub location: Location,
    pub(crate) first_result: u32,
    pub(crate) result_count: u32,
}

impl Node {
    /// The first result, which for most ops is the only one.
    pub fn result(&self) -> Value {
        Value(self.first_result)
    }

    pub fn results(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (self.first_result..self.first_result + self.result_count).map(Value)
    }
}

/// Locations take no part in equality, so that repeated layers compare equal.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.operands == other.operands && self.op == other.op
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.op.hash(state);
        self.operands.hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Parameter(u32),
    Node(u32),
}

/// A closed, verified computation. Only a [`crate::Builder`] makes one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub(crate) parameters: Vec<Value>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) results: Vec<Value>,
    pub(crate) values: Vec<(Shape, Origin)>,
}

impl Function {
    pub fn parameters(&self) -> &[Value] {
        &self.parameters
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes, and then those of their regions at any depth.
    pub fn nested_nodes(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        let functions = std::iter::from_fn(move || {
            let function = pending.pop()?;
            let regions = function.nodes.iter().flat_map(|node| node.op.regions());
            pending.extend(regions.map(|region| &**region));
            Some(function)
        });
        functions.flat_map(Self::nodes)
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn ty(&self, value: Value) -> &Shape {
        &self.values[value.index()].0
    }

    /// The type of every parameter and of every node's results.
    pub fn value_types(&self) -> impl Iterator<Item = &Shape> {
        self.values.iter().map(|(ty, _)| ty)
    }

    pub fn types(&self, values: &[Value]) -> Vec<Shape> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// The position in [`Self::nodes`] of the node that computes `value`.
    pub fn node_index(&self, value: Value) -> Option<usize> {
        match self.values[value.index()].1 {
            Origin::Node(index) => Some(index as usize),
            Origin::Parameter(_) => None,
        }
    }

    pub fn node(&self, value: Value) -> Option<&Node> {
        self.node_index(value).map(|index| &self.nodes[index])
    }

    pub fn parameter_index(&self, value: Value) -> Option<usize> {
        match self.values[value.index()].1 {
            Origin::Parameter(index) => Some(index as usize),
            Origin::Node(_) => None,
        }
    }

    /// The scalar that every element of `value` is, if a constant shows it through broadcasts and
    /// other moves.
    pub fn splat(&self, mut value: Value) -> Option<Literal> {
        // Both bounds keep the question cheap enough to ask of every operand.
        const MAX_MOVES: usize = 8;
        const MAX_ELEMENTS: usize = 64;
        for _ in 0..MAX_MOVES {
            let node = self.node(value)?;
            match &node.op {
                Op::Constant(constant) if constant.0.ty().len() <= MAX_ELEMENTS => {
                    return constant.0.splat();
                }
                Op::Broadcast(_)
                | Op::Reshape(_)
                | Op::Transpose(_)
                | Op::Slice(_)
                | Op::Reverse(_) => value = node.operands[0],
                _ => return None,
            }
        }
        None
    }

    /// For each node, whether a result or a side effect depends on it.
    pub fn live_nodes(&self) -> Vec<bool> {
        self.nodes_needed_for(&self.results)
    }

    /// For each node, whether one of `values` or a side effect depends on it.
    pub fn nodes_needed_for(&self, values: &[Value]) -> Vec<bool> {
        self.with_sources(self.nodes.iter().map(|node| node.op.has_side_effect()).collect(), values)
    }

    /// For each node, whether one of `values` depends on it.
    pub fn sources_of(&self, values: &[Value]) -> Vec<bool> {
        self.with_sources(vec![false; self.nodes.len()], values)
    }

    fn with_sources(&self, mut live: Vec<bool>, values: &[Value]) -> Vec<bool> {
        values.iter().filter_map(|&value| self.node_index(value)).for_each(|i| live[i] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if live[index] {
                node.operands
                    .iter()
                    .filter_map(|&value| self.node_index(value))
                    .for_each(|i| live[i] = true);
            }
        }
        live
    }

    /// Pairs of sizes of which a node needs the first to be at most the second.
    pub(crate) fn inequalities(&self, node: &Node) -> Vec<[Dim; 2]> {
        let mut pairs =
            node.op.inequalities(&Vec::from_iter(node.operands.iter().map(|&x| self.ty(x))));
        pairs.extend(
            node.results().flat_map(|result| &self.ty(result).dims).map(|&size| [Dim::ZERO, size]),
        );
        pairs
    }

    /// Whether a size from data is anywhere in it.
    pub fn depends_on_data(&self) -> bool {
        self.parameters.iter().any(|&x| self.ty(x).depends_on_data())
            || self.nodes.iter().any(|node| node.op.depends_on_data())
    }

    /// Whether a node defines or uses a size from data. It must then stay behind the checks before it.
    pub fn has_data_sizes(&self, node: &Node) -> bool {
        node.op.depends_on_data() || node.operands.iter().any(|&x| self.ty(x).depends_on_data())
    }

    /// For each value, how many operands and results name it.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        for value in self.nodes.iter().flat_map(|node| &node.operands).chain(&self.results) {
            counts[value.index()] += 1;
        }
        counts
    }
}

/// A function held by an op. What would need a walk through every nested region is worked out once.
#[derive(Clone, Debug, Eq)]
pub struct Region {
    function: Arc<Function>,
    hash: u64,
    has_side_effect: bool,
    open_size: Option<Dim>,
    depends_on_data: bool,
}

impl Region {
    /// The region that applies `op` to two scalars.
    pub fn binary(op: Binary, element: ElementType) -> Result<Self> {
        let parameters = [Shape::scalar(element), Shape::scalar(element)];
        Builder::function(&parameters, |builder, x| vec![builder.add(op, x)]).map(Self::from)
    }

    /// The op, if this region is one that may combine elements in any order.
    pub fn as_monoid(&self) -> Option<Binary> {
        self.as_binary().filter(|op| op.identity(self.ty(self.results()[0]).element).is_some())
    }

    /// The op, if this region only applies one to its two parameters.
    pub fn as_binary(&self) -> Option<Binary> {
        let ([node], &[a, b]) = (self.nodes(), self.parameters()) else { return None };
        let Op::Binary(op) = node.op else { return None };
        let applies =
            node.operands[..] == [a, b] || op.is_commutative() && node.operands[..] == [b, a];
        (applies && self.results() == [node.result()]).then_some(op)
    }

    /// As [`Function::depends_on_data`].
    pub fn depends_on_data(&self) -> bool {
        self.depends_on_data
    }

    pub(crate) fn open_size(&self) -> Option<Dim> {
        self.open_size
    }

    pub fn has_side_effect(&self) -> bool {
        self.has_side_effect
    }
}

impl From<Function> for Region {
    fn from(function: Function) -> Self {
        let hash = FxBuildHasher.hash_one(&function);
        let has_side_effect = function.nodes.iter().any(|node| node.op.has_side_effect());
        let open_size =
            function.value_types().flat_map(|ty| &ty.dims).copied().find(|size| size.is_open());
        let open_size =
            open_size.or_else(|| function.nodes.iter().find_map(|node| node.op.open_size()));
        let depends_on_data = open_size.is_some() && function.depends_on_data();
        Self { function: Arc::new(function), hash, has_side_effect, open_size, depends_on_data }
    }
}

impl Deref for Region {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.function == other.function
    }
}

impl Hash for Region {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}
