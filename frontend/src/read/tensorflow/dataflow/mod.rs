//! From a dataflow graph to ops in order, with `Switch`, `Merge` and the loops made of them turned
//! into `tf.IfRegion` and `tf.WhileRegion`.
//!
//! Every node gets a context: the root, one side of a predicate, or a loop. Regions are then made
//! on demand from the nodes of a context that some results need. So a node that two conditionals
//! share, as a gradient shares the forward pass's, is computed in both.

mod schedule;

use std::ops::Range;
use std::sync::Arc;

use hlo::{ElementType, Error, Literal, Location, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::{Attribute, Attributes, Dense, Op, Region, Type, Value};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Switch,
    /// Of the two sides of a predicate.
    Merge,
    Enter,
    /// A `Merge` at the head of a loop.
    Carried,
    LoopCond,
    Next,
    Exit,
}

struct Node {
    op: Op,
    kind: Kind,
    /// The operands that are not tokens.
    data: Vec<Value>,
    /// All that it waits for, what its regions use included.
    inputs: Vec<Value>,
    context: usize,
    position: usize,
    /// For a `Merge` or an `Exit`, the first node of those that become one op with it.
    group: usize,
}

#[derive(Clone, Copy, Default)]
struct Context {
    parent: usize,
    depth: usize,
    /// That of a branch, or of a loop once it is found.
    predicate: Option<Value>,
    /// Absent from loops and the root.
    side: Option<bool>,
}

const ROOT: usize = 0;

struct Graph<'t> {
    nodes: Vec<Node>,
    types: &'t mut Vec<Type>,
    producers: FxHashMap<Value, usize>,
    contexts: Vec<Context>,
    /// The context of each result of a `Switch` or an `Enter`, which is not that of its node.
    entered: FxHashMap<Value, usize>,
    /// The false side of a predicate within a context. The true side follows it.
    branches: FxHashMap<(usize, Value), usize>,
    /// The value that another is a mere copy of.
    originals: FxHashMap<Value, Value>,
    emitted_writers: FxHashSet<usize>,
}

/// Whether an op of this name changes a variable or a lookup table.
pub fn assigns(name: &str) -> bool {
    const WRITERS: &str = "Assign ResourceApply ResourceScatter ResourceSparseApply ResourceStrided \
        RngReadAndSkip RngSkip StatefulStandardNormal StatefulTruncatedNormal StatefulUniform";
    starts_with_any(name, WRITERS) || super::tables::fills(name)
}

/// Whether an op of this name gives other numbers each time that it runs.
fn draws(name: &str) -> bool {
    starts_with_any(name, "Multinomial NonDeterministicInts Random TruncatedNormal")
}

fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| name.trim_start_matches("tf.").starts_with(start))
}

/// The ops that `fetches` need, and a terminator that yields those of them that are not tokens.
///
/// Control dependencies are operands and trailing results of [`Type::Token`]. An island stands for
/// the ops of its region.
pub fn structure(ops: Vec<Op>, fetches: &[Value], types: &mut Vec<Type>) -> Result<Region> {
    let mut graph = Graph::new(ops, types)?;
    graph.schedule()?;
    if let Some(&fetch) = fetches.iter().find(|&&fetch| graph.context_of(fetch) != ROOT) {
        let message = "this cannot be a result: it is inside a conditional or a loop";
        return Err(Error::new(message).at(graph.nodes[graph.producers[&fetch]].op.location));
    }
    graph.region(ROOT, Vec::new(), fetches)
}

fn new_op(name: &str, operands: &[Value], results: Range<Value>, location: Location) -> Op {
    let (attributes, regions) = Default::default();
    Op { name: name.into(), operands: operands.into(), results, attributes, regions, location }
}

/// The op that gives `values` other numbers.
pub fn forward(values: &[Value], results: Range<Value>, location: Location) -> Op {
    new_op("tf.IdentityN", values, results, location)
}

fn unstructured(node: &Node) -> Error {
    let message =
        format!("{}: this is not part of a well-formed conditional or loop", node.op.name);
    Error::new(message).at(node.op.location)
}

impl<'t> Graph<'t> {
    fn new(ops: Vec<Op>, types: &'t mut Vec<Type>) -> Result<Self> {
        let (mut nodes, mut producers) = (Vec::new(), FxHashMap::default());
        for (number, op) in ops.iter().enumerate() {
            producers.extend(op.results.clone().map(|value| (value, number)));
        }
        for mut op in ops {
            let is_data = |value: &Value| types[*value as usize] != Type::Token;
            let data: Vec<_> = op.operands.iter().copied().filter(is_data).collect();
            let mut inputs = op.operands.to_vec();
            for region in &op.regions {
                region.walk(&mut |inner| inputs.extend(&inner.operands));
            }
            inputs.retain(|input| producers.contains_key(input));
            let name = op.name.rsplit('.').next().unwrap_or_default();
            let (kind, operands) = match name.trim_start_matches("Ref") {
                "Switch" => (Kind::Switch, 2),
                "Merge" => (Kind::Merge, 2),
                "Enter" => (Kind::Enter, 1),
                "LoopCond" => (Kind::LoopCond, 1),
                "NextIteration" => (Kind::Next, 1),
                "Exit" => (Kind::Exit, 1),
                _ => (Kind::Plain, data.len()),
            };
            let count = op.results.clone().take_while(is_data).count();
            op.results.end = op.results.start + count as Value;
            let node = Node { op, kind, data, inputs, context: ROOT, position: 0, group: 0 };
            if node.data.len() != operands
                || count == 0 && !matches!(kind, Kind::Plain | Kind::Exit)
            {
                return Err(unstructured(&node));
            }
            nodes.push(node);
        }
        let (entered, branches, originals, emitted_writers) = Default::default();
        let contexts = vec![Context::default()];
        Ok(Self {
            nodes,
            types,
            producers,
            contexts,
            entered,
            branches,
            originals,
            emitted_writers,
        })
    }

    fn producer(&self, value: Value, kind: Kind) -> Option<&Node> {
        Some(&self.nodes[*self.producers.get(&value)?]).filter(|node| node.kind == kind)
    }

    fn context_of(&self, value: Value) -> usize {
        let own = || self.producers.get(&value).map(|&node| self.nodes[node].context);
        self.entered.get(&value).copied().or_else(own).unwrap_or(ROOT)
    }

    /// The nodes within `context`, however deep, that `roots` need, in order.
    fn needed(&self, context: usize, roots: &[Value]) -> Vec<usize> {
        let (mut pending, mut met) = (roots.to_vec(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            let Some(&number) = self.producers.get(&value) else { continue };
            let node = &self.nodes[number];
            let is_outside = self.contexts[node.context].depth < self.contexts[context].depth;
            let is_parameter = node.kind == Kind::Carried && node.context == context;
            if !is_outside && !is_parameter && met.insert(number) {
                pending.extend(&node.inputs);
            }
        }
        let mut needed = Vec::from_iter(met);
        needed.sort_unstable_by_key(|&number| self.nodes[number].position);
        needed
    }

    fn region(
        &mut self,
        context: usize,
        parameters: Vec<Value>,
        roots: &[Value],
    ) -> Result<Region> {
        let needed = self.needed(context, roots);
        let mut groups = FxHashMap::<_, Vec<usize>>::default();
        let mut carried = FxHashMap::<_, Vec<usize>>::default();
        for &number in &needed {
            let Node { kind, context, group, .. } = self.nodes[number];
            match kind {
                Kind::Merge | Kind::Exit => {
                    groups.entry((kind == Kind::Exit, group)).or_default().push(number);
                }
                Kind::Carried => carried.entry(context).or_default().push(number),
                _ => {}
            }
        }
        let mut ops = Vec::new();
        for number in needed {
            let node = &self.nodes[number];
            if node.context != context {
                continue;
            }
            match (node.kind, groups.remove(&(node.kind == Kind::Exit, node.group_key()))) {
                (Kind::Merge, Some(merges)) => self.conditional(&merges, &mut ops)?,
                (Kind::Exit, Some(exits)) => {
                    let carried = carried.remove(&node.group).unwrap_or_default();
                    self.while_loop(&exits, &carried, &mut ops)?;
                }
                (Kind::Merge | Kind::Exit | Kind::Carried, _) => {}
                (Kind::Plain, _) => self.plain(number, &mut ops)?,
                _ => {
                    let copies = vec![node.data[0]; node.op.results.len()];
                    ops.push(forward(&copies, node.op.results.clone(), node.op.location));
                }
            }
        }
        let is_data = |value: &Value| self.types[*value as usize] != Type::Token;
        let yielded: Vec<_> = roots.iter().copied().filter(is_data).collect();
        ops.push(new_op("tf.Yield", &yielded, 0..0, Location::UNKNOWN));
        Ok(Region { parameters, ops })
    }

    fn plain(&mut self, number: usize, ops: &mut Vec<Op>) -> Result<()> {
        let (Node { op, data, .. }, start) = (&self.nodes[number], ops.len());
        match op.regions.first().filter(|_| is_island(op)).and_then(|body| body.ops.split_last()) {
            Some((end, inner)) => {
                ops.extend(inner.iter().cloned());
                ops.push(forward(&end.operands, op.results.clone(), op.location));
            }
            None => ops.push(Op { operands: data[..].into(), ..op.clone() }),
        }
        let has_effect = ops[start..].iter().any(|op| assigns(&op.name) || draws(&op.name));
        if has_effect && !self.emitted_writers.insert(number) {
            let message =
                "an assignment or a random op that several conditionals depend on is not supported";
            return Err(Error::new(message).at(op.location));
        }
        Ok(())
    }

    fn new_values(&mut self, count: usize) -> Range<Value> {
        let first = self.types.len() as Value;
        self.types.resize(self.types.len() + count, Type::unknown());
        first..self.types.len() as Value
    }

    fn conditional(&mut self, merges: &[usize], ops: &mut Vec<Op>) -> Result<()> {
        let location = self.nodes[merges[0]].op.location;
        let sides = self.nodes[merges[0]].data.iter().map(|&value| self.context_of(value));
        let first = sides.min().expect("a merge has operands");
        let mut regions = Vec::new();
        let mut targets = Vec::new();
        for context in [first + 1, first] {
            let (mut roots, mut constants) = (Vec::new(), Vec::new());
            targets.clear();
            for &merge in merges {
                let Node { data, op, .. } = &self.nodes[merge];
                let (operand, results) =
                    (usize::from(self.context_of(data[1]) == context), op.results.clone());
                roots.push(data[operand]);
                if results.len() > 1 {
                    let index = self.new_values(1);
                    roots.push(index.start);
                    constants.push(integer(operand, index, location));
                }
                targets.extend(results.take(2));
            }
            let mut region = self.region(context, Vec::new(), &roots)?;
            region.ops.splice(..0, constants);
            regions.push(region);
        }
        let results = self.new_values(targets.len());
        let predicate = self.contexts[first].predicate;
        ops.push(Op {
            regions,
            ..new_op("tf.IfRegion", predicate.as_slice(), results.clone(), location)
        });
        ops.extend(results.zip(targets).map(|(from, to)| forward(&[from], to..to + 1, location)));
        Ok(())
    }

    fn while_loop(&mut self, exits: &[usize], carried: &[usize], ops: &mut Vec<Op>) -> Result<()> {
        let Node { group: context, op: Op { location, .. }, .. } = self.nodes[exits[0]];
        let predicate = self.contexts[context].predicate;
        let predicate = predicate.ok_or_else(|| unstructured(&self.nodes[exits[0]]))?;
        let each =
            |of: fn(&Node) -> Value| Vec::from_iter(carried.iter().map(|&n| of(&self.nodes[n])));
        let parameters = each(|merge| merge.op.results.start);
        let (initial, next) = (each(|merge| merge.data[0]), each(|merge| merge.data[1]));
        if next.iter().any(|&value| self.context_of(value) != context) {
            return Err(unstructured(&self.nodes[exits[0]]));
        }
        let regions = vec![
            self.region(context, parameters.clone(), &[predicate])?,
            self.region(context, parameters.clone(), &next)?,
        ];
        let results = self.new_values(carried.len());
        ops.push(Op { regions, ..new_op("tf.WhileRegion", &initial, results.clone(), location) });
        let last: FxHashMap<_, _> = parameters.into_iter().zip(results).collect();
        for exit in exits.iter().map(|&exit| &self.nodes[exit]) {
            let switch = self.producer(exit.data[0], Kind::Switch);
            let result = switch.and_then(|switch| last.get(&switch.data[0]));
            let copies = vec![*result.ok_or_else(|| unstructured(exit))?; exit.op.results.len()];
            ops.push(forward(&copies, exit.op.results.clone(), exit.op.location));
        }
        Ok(())
    }
}

impl Node {
    fn group_key(&self) -> usize {
        if matches!(self.kind, Kind::Merge | Kind::Exit) { self.group } else { usize::MAX }
    }
}

fn is_island(op: &Op) -> bool {
    &*op.name == "tf_executor.island"
}

fn integer(value: usize, result: Range<Value>, location: Location) -> Op {
    let value = Literal::from_i128(ElementType::I32, value as i128);
    let dense = Attribute::Dense(Arc::new(Dense { ty: value.ty().clone(), value }));
    let attributes = Attributes(vec![("value".into(), dense)]);
    Op { attributes, ..new_op("tf.Const", &[], result, location) }
}
