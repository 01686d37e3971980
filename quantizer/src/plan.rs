//! Decides how each layer is computed, and which tensors between layers stay 8-bit.
//!
//! A tensor stays 8-bit if it can be computed from 8-bit tensors alone and an integer layer is
//! waiting for it. Any other layer's sums go straight to float, which loses nothing more.

use hlo::ops::{Binary, Padding};
use hlo::{ElementType, Function, Node, Op, Result, Value};
use rustc_hash::FxHashMap;

use crate::chain::Clamp;
use crate::fixed::{sole_users, stated_range};
use crate::parameters::Affine;
use crate::{Layer, Outline, Range, Treatment};

/// With more terms, a sum and its bias might not fit i32.
const MOST_TERMS: usize = (1 << 30) / (255 * 127);

/// How a node can compute an 8-bit result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Layer(usize),
    /// It moves or chooses elements of its first operand. A second one is this constant.
    Move(Option<f64>),
    Clamp(Clamp),
    /// Adds or concatenates, and its result has a range of its own.
    Join,
}

impl Role {
    fn of(function: &Function, node: &Node) -> Option<Self> {
        let constant = || Some(function.splat(*node.operands.get(1)?)?.f64(0));
        Some(match &node.op {
            Op::Reshape(_)
            | Op::Transpose(_)
            | Op::Slice(_)
            | Op::Reverse(_)
            | Op::Broadcast(_) => Self::Move(None),
            op if stated_range(op).is_some() => Self::Move(None),
            Op::Pad(_) => Self::Move(Some(constant().filter(|&value| value == 0.0)?)),
            Op::ReduceWindow(op) if op.body.as_binary() == Some(Binary::Maximum) => {
                // The initial value saturates, and must not come out where a window is all gaps.
                let meets_input = |axis: &hlo::ops::WindowAxis| {
                    let Padding { low, high, interior } = axis.padding;
                    axis.dilation == 1
                        && interior == 0
                        && low.is_below(axis.size)
                        && high.is_below(axis.size)
                };
                let is_safe = op.window.iter().all(meets_input);
                Self::Move(Some(constant().filter(|&initial| is_safe && initial <= 0.0)?))
            }
            Op::Binary(Binary::Add) | Op::Concatenate(_) => Self::Join,
            _ => Self::Clamp(Clamp::of(function, node)?.1),
        })
    }

    /// The operands that it takes as 8-bit tensors.
    pub fn inputs(self, node: &Node) -> &[Value] {
        if self == Self::Join { &node.operands } else { &node.operands[..1] }
    }
}

/// A tensor whose range is needed.
pub struct Observation {
    pub value: Value,
    /// A layer that it leads to.
    pub layer: usize,
}

pub struct Plan<'o> {
    pub(crate) outline: &'o Outline,
    treatments: Vec<Treatment>,
    /// For each tensor that stays 8-bit, how.
    pub(crate) roles: FxHashMap<Value, Role>,
    /// For each tensor that is quantized afresh, the one whose range it takes.
    range_sources: FxHashMap<Value, Value>,
    observations: Vec<Observation>,
    ranges: FxHashMap<Value, Range>,
}

impl<'o> Plan<'o> {
    /// Each layer gets what it is allowed, or the nearest treatment below that it can take.
    /// Without samples, ranges are those that the model states.
    pub fn new(outline: &'o Outline, allowed: &[Treatment], has_samples: bool) -> Result<Self> {
        let function = &outline.function;
        let treatment = |(layer, &allowed): (_, &Treatment)| allowed.min(best_treatment(layer));
        let mut plan = Self {
            outline,
            treatments: outline.layers.iter().zip(allowed).map(treatment).collect(),
            roles: FxHashMap::default(),
            range_sources: FxHashMap::default(),
            observations: Vec::new(),
            ranges: if has_samples { FxHashMap::default() } else { stated_ranges(function) },
        };
        let sources =
            range_sources(function, |value| has_samples || plan.ranges.contains_key(&value));
        let possible = plan.possible_roles(&sources);

        let mut waiting_layers = FxHashMap::default();
        let mut fresh = Vec::new();
        for node in function.nodes().iter().rev() {
            let Some(result) = node.results().next() else { continue };
            if let Some((&role, &layer)) = possible.get(&result).zip(waiting_layers.get(&result)) {
                plan.roles.insert(result, role);
                if matches!(role, Role::Layer(_) | Role::Join) {
                    fresh.push((result, layer));
                }
                if !matches!(role, Role::Layer(_)) {
                    waiting_layers.extend(role.inputs(node).iter().map(|&input| (input, layer)));
                }
            }
            if let Some(layer) = plan.integer_layer(node) {
                waiting_layers.insert(node.operands[0], layer);
                if !possible.contains_key(&node.operands[0]) {
                    fresh.push((node.operands[0], layer));
                }
            }
        }
        fresh.sort_unstable();
        fresh.dedup_by_key(|(value, _)| *value);
        for (value, layer) in fresh {
            let source = sources[value.index()].ok_or_else(|| {
                outline.layers[layer].error(
                    "there is no calibration data for its input: give samples with --calibrate, \
                     or put `quantfork.stats` before it, or leave it out with --keep-float",
                )
            })?;
            if let Some(Range { min, max }) = plan.ranges.get(&source).filter(|r| !r.is_valid()) {
                let problem =
                    format!("`quantfork.stats` gives what leads to it the range [{min}, {max}]");
                return Err(
                    outline.layers[layer].error(problem + ": expected finite ends in order")
                );
            }
            plan.range_sources.insert(value, source);
            plan.observations.push(Observation { value: source, layer });
        }
        Ok(plan)
    }

    pub fn treatments(&self) -> &[Treatment] {
        &self.treatments
    }

    /// In the order in which they are computed.
    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    /// Widens the range of an observed tensor.
    pub fn record(&mut self, value: Value, range: Range) {
        self.ranges.entry(value).and_modify(|known| *known = known.union(range)).or_insert(range);
    }

    /// Refuses a range of one value, from which no scale follows. `origin` is where it came from.
    pub fn check_ranges(&self, origin: &str) -> Result<()> {
        for Observation { value, layer } in &self.observations {
            let Some(Range { min, max }) = self.ranges.get(value) else {
                return Err(self.outline.layers[*layer]
                    .error(format!("what leads to it is empty throughout {origin}")));
            };
            if min == max {
                return Err(self.outline.layers[*layer].error(format!(
                    "what leads to it is {min} throughout {origin}, so no scale follows: calibrate \
                     on typical inputs, or leave it out with --keep-float"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn affine(&self, value: Value) -> Affine {
        Affine::covering(self.ranges[&self.range_sources[&value]])
    }

    fn integer_layer(&self, node: &Node) -> Option<usize> {
        self.outline.called(&node.op).filter(|&layer| self.treatments[layer] == Treatment::Int8)
    }

    /// The tensors that could be computed from 8-bit tensors alone.
    fn possible_roles(&self, sources: &[Option<Value>]) -> FxHashMap<Value, Role> {
        let (function, mut roles) = (&self.outline.function, FxHashMap::default());
        for node in function.nodes().iter().filter(|node| node.results().len() == 1) {
            let role = self.integer_layer(node).map(Role::Layer).or(Role::of(function, node));
            let Some(role) = role else { continue };
            let has_range = sources[node.result().index()].is_some();
            let has_inputs = || role.inputs(node).iter().all(|input| roles.contains_key(input));
            let is_possible = match role {
                Role::Layer(_) => has_range,
                Role::Join => has_range && has_inputs(),
                Role::Move(_) | Role::Clamp(_) => has_inputs(),
            };
            if is_possible && function.ty(node.result()).element == ElementType::F32 {
                roles.insert(node.result(), role);
            }
        }
        roles
    }
}

fn best_treatment(layer: &Layer) -> Treatment {
    let Some(weights) = layer.weights.fixed() else { return Treatment::Float };
    let kept: usize = match &layer.op {
        Op::Dot(dot) => hlo::ops::pick(&weights.dims, &dot.rhs_batch).iter().product(),
        _ => 1,
    };
    match layer.axis.map(|axis| weights.len() / weights.dims[axis] / kept) {
        _ if !layer.is_fixed => Treatment::Float,
        _ if layer.is_table() => Treatment::WeightOnly,
        Some(terms) if terms > MOST_TERMS => Treatment::WeightOnly,
        // Calibration sees only the tensors of the function itself.
        _ if layer.is_nested => Treatment::DynamicRange,
        _ => Treatment::Int8,
    }
}

/// What `quantfork.stats` says of a tensor holds for the tensors that are moved from it too.
fn stated_ranges(function: &Function) -> FxHashMap<Value, Range> {
    let mut ranges = FxHashMap::default();
    for node in function.nodes().iter().filter(|node| node.results().len() == 1) {
        if let Some(range) = stated_range(&node.op) {
            ranges.extend([(node.operands[0], range), (node.result(), range)]);
        } else if let Some(Role::Move(_)) = Role::of(function, node)
            && let Some(&range) = ranges.get(&node.operands[0])
        {
            ranges.insert(node.result(), range);
        }
    }
    ranges
}

/// For each tensor, the last with a known range of those that it only goes on to become. With the
/// range of a ReLU that follows, quantizing does the ReLU's work and wastes no steps.
fn range_sources(function: &Function, is_known: impl Fn(Value) -> bool) -> Vec<Option<Value>> {
    let (users, mut sources) = (sole_users(function), vec![None; function.value_count()]);
    let computed = function.nodes().iter().flat_map(Node::results);
    for value in function.parameters().iter().copied().chain(computed).rev() {
        let user = users[value.index()].map(|user| &function.nodes()[user]).filter(|user| {
            matches!(user.op, Op::Reshape(_) | Op::Transpose(_) | Op::Concatenate(_))
                || stated_range(&user.op).is_some()
                || Clamp::of(function, user).is_some()
        });
        let later = user.and_then(|user| sources[user.result().index()]);
        sources[value.index()] = later.or(is_known(value).then_some(value));
    }
    sources
}
