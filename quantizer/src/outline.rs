//! Lifts each float product, with its bias and activation, into a function of its own: a layer.
//!
//! A layer takes its input, its weights and perhaps a bias vector. Fixed scales and shifts that
//! follow the product, such as a batch norm, are folded into the weights and the bias by ops
//! outside the layer. A lookup in a fixed table is a layer too, whose input is the indices.

use std::fmt;

use hlo::ops::{Binary, Dot, Gather, IndexAxes, Placeholder, Setting, Transpose, pick};
use hlo::{
    Axes, Builder, Dim, Function, Listing, Location, Node, Op, Region, Result, Shape, Tensor,
    Value, passes,
};
use rustc_hash::FxHashMap;

use crate::chain::{Chain, Clamp, Finder, is_float};
use crate::fixed::{Fixed, Rebuilt, stated_range};

/// A slice of a matrix with so many rows is taken to be a lookup of one token, or of some positions.
const FEWEST_SLICED_ROWS: usize = 256;
/// A smaller table would save next to nothing.
const SMALLEST_TABLE: usize = 1024;

pub struct Layer {
    /// Such as `composite_dot_general_with_bias_fn_3`. Layers are numbered from 1.
    pub name: String,
    pub location: Location,
    pub weights: Shape,
    /// Whether the weights and the bias are the same in every call.
    pub is_fixed: bool,
    /// Whether it is in a loop or a branch.
    pub is_nested: bool,
    pub(crate) op: Op,
    /// The axis of the weights that has a scale for each index.
    pub(crate) axis: Option<usize>,
    pub(crate) clamp: Clamp,
    pub(crate) body: Region,
}

impl Layer {
    pub(crate) fn is_table(&self) -> bool {
        matches!(self.op, Op::Gather(_))
    }

    /// An error that names the layer, at its place.
    pub fn error(&self, problem: impl fmt::Display) -> hlo::Error {
        hlo::Error::new(format!("layer {}: {problem}", self.name)).at(self.location)
    }
}

/// A function that calls its layers, through placeholders of their names.
pub struct Outline {
    pub(crate) function: Function,
    pub(crate) layers: Vec<Layer>,
    numbers: FxHashMap<String, usize>,
}

/// A product that will be a layer.
struct Site<'f> {
    node: &'f Node,
    /// Whether the weights are the first operand.
    is_swapped: bool,
    is_fixed: bool,
    chain: Chain,
}

impl Outline {
    /// `fixed` marks the parameters that are weights.
    pub fn new(function: &Function, fixed: &[bool]) -> Result<Self> {
        let simple = passes::simplify(function, &passes::Options::default())?;
        let mut this =
            Self { function: Function::default(), layers: Vec::new(), numbers: Default::default() };
        this.function = this.lift(&simple, fixed, false)?;
        Ok(this)
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The position of the layer that `node` calls.
    pub(crate) fn called(&self, op: &Op) -> Option<usize> {
        self.numbers.get(&Placeholder::call(op)?.target).copied()
    }

    /// The function as it can be run, with some of its values in place of its results.
    pub fn observing(&self, values: &[Value]) -> Result<Function> {
        self.inlined(&self.function, values)
    }

    /// The results of the function, and then those of these layers, which must not be nested.
    pub fn results_and_outputs(&self, layers: &[usize]) -> Vec<Value> {
        let calls = self.function.nodes().iter();
        let outputs: FxHashMap<_, _> =
            calls.filter_map(|node| Some((self.called(&node.op)?, node.result()))).collect();
        let results = self.function.results().iter().copied();
        results.chain(layers.iter().map(|layer| outputs[layer])).collect()
    }

    fn inlined(&self, function: &Function, values: &[Value]) -> Result<Function> {
        Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
            builder.inline_values(function, parameters, values, |node, operands| {
                if let Some(layer) = self.called(&node.op) {
                    return builder.inline(&self.layers[layer].body, operands);
                }
                if stated_range(&node.op).is_some() {
                    return Ok(operands.to_vec());
                }
                let mut op = node.op.clone();
                for region in op.regions_mut() {
                    *region = self.inlined(region, region.results())?.into();
                }
                Ok(builder.try_add(op, operands)?.into_vec())
            })
        })
    }

    fn lift(&mut self, function: &Function, fixed: &[bool], is_nested: bool) -> Result<Function> {
        let fixed = Fixed::new(function, fixed);
        let finder = Finder::new(function, &fixed);
        let sites =
            function.nodes().iter().filter_map(|node| site(function, &fixed, &finder, node));
        let sites: FxHashMap<_, _> = sites.map(|site| (site.chain.end, site)).collect();
        Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
            let mut rebuilt = Rebuilt::new(builder, function, parameters);
            for node in function.nodes() {
                builder.set_location(node.location);
                if let Some(site) = node.results().next().and_then(|result| sites.get(&result)) {
                    builder.set_location(site.node.location);
                    let output = self.call(site, &rebuilt, is_nested)?;
                    rebuilt.set(node.result(), output.reshape(&function.ty(node.result()).dims));
                } else if stated_range(&node.op).is_some() && fixed.contains(node.result()) {
                    rebuilt.set(node.result(), rebuilt.get(node.operands[0]));
                } else {
                    let mut op = node.op.clone();
                    if let Some((_, passed)) = fixed.passed_in(node) {
                        for region in op.regions_mut() {
                            *region = self.lift(region, &passed, true)?.into();
                        }
                    }
                    rebuilt.apply(node, op, &node.operands)?;
                }
            }
            Ok(rebuilt.all(function.results()))
        })
    }

    /// Adds a layer, and returns the elements of its result in their order.
    fn call<'b>(
        &mut self,
        site: &Site,
        rebuilt: &Rebuilt<'b>,
        is_nested: bool,
    ) -> Result<Tensor<'b>> {
        let Site { node, is_swapped, is_fixed, chain } = site;
        let [input, weights] = [*is_swapped, !is_swapped]
            .map(|second| rebuilt.get(node.operands[usize::from(second)]));
        let (op, weights, axis) = match &node.op {
            Op::Dot(dot) if *is_fixed => with_one_free_axis(dot, *is_swapped, weights),
            Op::Convolution(op) => (node.op.clone(), weights, op.kernel.last().copied()),
            Op::Gather(_) => (node.op.clone(), weights, Some(0)),
            Op::DynamicSlice(op) => {
                let axes = IndexAxes {
                    window: [0, 1][..].into(),
                    start_map: [0][..].into(),
                    ..IndexAxes::default()
                };
                (Gather { axes, sizes: op.sizes.clone() }.into(), weights, Some(0))
            }
            _ => (node.op.clone(), weights, None),
        };
        let (scale, bias) = fold(&chain.steps, rebuilt);
        let weights = match scale.zip(axis) {
            Some((scale, axis)) => weights * scale.broadcast(&weights.sizes(), &[axis]),
            None => weights,
        };
        let operands: Vec<_> = [input, weights].into_iter().chain(bias).collect();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let body = Builder::function(&types, |builder, x| {
            builder.set_location(node.location);
            let product = match op {
                Op::Gather(_) => builder.add(op.clone(), &[x[1], x[0]]),
                _ => builder.add(op.clone(), &x[..2]),
            };
            vec![chain.clamp.apply(x.get(2).map_or(product, |&bias| product + bias))]
        })?;

        let name = name(&op, bias.is_some(), chain.clamp, self.layers.len() + 1);
        let call =
            Placeholder::op(&name, Setting::Bytes(Vec::new()), body.ty(body.results()[0]).clone());
        let mut output = input.builder.try_add(call, &operands)?[0];
        if let Op::Dot(dot) = &op
            && *is_swapped
        {
            output = channels_after_batch(output, dot.lhs_batch.len());
        }
        self.numbers.insert(name.clone(), self.layers.len());
        self.layers.push(Layer {
            name,
            location: node.location,
            weights: weights.ty(),
            is_fixed: *is_fixed,
            is_nested,
            op,
            axis,
            clamp: chain.clamp,
            body: body.into(),
        });
        Ok(output)
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let callees: Vec<_> =
            self.layers.iter().map(|layer| (&*layer.name, &*layer.body)).collect();
        Listing { callees: &callees, ..Listing::of(&self.function) }.fmt(out)
    }
}

fn site<'f>(
    function: &Function,
    fixed: &Fixed,
    finder: &Finder,
    node: &'f Node,
) -> Option<Site<'f>> {
    let &[first, second, ..] = &node.operands[..] else { return None };
    let result = node.results().next().filter(|&result| !fixed.contains(result))?;
    let (is_swapped, channels) = match &node.op {
        Op::Gather(_) | Op::DynamicSlice(_) => {
            let table = function.ty(first);
            let takes_rows = match &node.op {
                Op::DynamicSlice(op) => {
                    matches!(table.dims[..], [rows, width] if rows.is_at_least(FEWEST_SLICED_ROWS) && width == op.sizes[1])
                }
                op => matches!(op, Op::Gather(op) if op.axes.start_map[..] == [0]),
            };
            let is_layer = fixed.is_storable(first)
                && table.element.is_float()
                && table.element.bits() >= 16
                && table.rank() > 1
                && table.len().is_at_least(SMALLEST_TABLE)
                && takes_rows;
            let chain = Chain::empty(result);
            return is_layer.then_some(Site { node, is_swapped: true, is_fixed: true, chain });
        }
        _ if !is_float(function, node) => return None,
        Op::Convolution(_) => (false, function.ty(result).dims.last().copied()),
        Op::Dot(dot) => {
            let (left, right) = (function.ty(first), function.ty(second));
            let [rows, columns] = [
                pick(&left.dims, &dot.lhs_free(left.rank())),
                pick(&right.dims, &dot.rhs_free(right.rank())),
            ];
            let count = |dims: &[Dim]| dims.iter().product::<Dim>();
            match (fixed.is_storable(first), fixed.is_storable(second)) {
                (true, _) => (true, (count(&columns) == 1).then(|| count(&rows))),
                (_, is_fixed) => (false, (is_fixed || columns.len() == 1).then(|| count(&columns))),
            }
        }
        _ => return None,
    };
    let is_fixed = fixed.is_storable(if is_swapped { first } else { second });
    // A product that widens its result would need its scales in two types.
    let channels = channels
        .and_then(Dim::fixed)
        .filter(|_| function.ty(result).element == function.ty(first).element);
    let chain = channels.map(|channels| finder.follow(result, channels, is_fixed));
    Some(Site { node, is_swapped, is_fixed, chain: chain.unwrap_or(Chain::empty(result)) })
}

/// The dot with the weights on its right and their free axes as one, those weights, and that axis.
fn with_one_free_axis<'b>(
    dot: &Dot,
    is_swapped: bool,
    weights: Tensor<'b>,
) -> (Op, Tensor<'b>, Option<usize>) {
    let mut dot = dot.clone();
    if is_swapped {
        std::mem::swap(&mut dot.lhs_batch, &mut dot.rhs_batch);
        std::mem::swap(&mut dot.lhs_contracting, &mut dot.rhs_contracting);
    }
    // `x @ table.T` then has the very weights of a lookup in that table.
    if let Some((op, [source])) = weights.as_op::<Transpose, 1>()
        && dot.rhs_free(weights.rank()).len() == 1
    {
        dot.rhs_batch = pick(&op.permutation, &dot.rhs_batch);
        dot.rhs_contracting = pick(&op.permutation, &dot.rhs_contracting);
        return with_one_free_axis(&dot, false, source);
    }
    let free = dot.rhs_free(weights.rank());
    if let [axis] = free[..] {
        return (dot.into(), weights, Some(axis));
    }
    let bound: Axes = dot.rhs_batch.iter().chain(&dot.rhs_contracting).copied().collect();
    let mut dims = pick(&weights.sizes(), &bound);
    dims.push(pick(&weights.sizes(), &free).iter().product());
    let weights = weights.transpose(&[&bound[..], &free].concat()).reshape(&dims);
    dot.rhs_contracting = (dot.rhs_batch.len()..bound.len()).collect();
    dot.rhs_batch = (0..dot.rhs_batch.len()).collect();
    (dot.into(), weights, Some(bound.len()))
}

fn channels_after_batch(x: Tensor<'_>, batch_axes: usize) -> Tensor<'_> {
    let last = x.rank() - 1;
    x.transpose(&(0..batch_axes).chain([last]).chain(batch_axes..last).collect::<Axes>())
}

/// The scale and the shift that the steps come to.
fn fold<'b>(
    steps: &[(Binary, crate::chain::Vector)],
    rebuilt: &Rebuilt<'b>,
) -> (Option<Tensor<'b>>, Option<Tensor<'b>>) {
    let (mut scale, mut shift) = (None, None);
    for (op, vector) in steps {
        let vector = vector.build(rebuilt);
        let apply = |x: Tensor<'b>| x.binary(*op, vector);
        match op {
            Binary::Add => shift = Some(shift.map_or(vector, apply)),
            Binary::Subtract => shift = Some(shift.map_or(-vector, apply)),
            Binary::Multiply => {
                (scale, shift) = (Some(scale.map_or(vector, apply)), shift.map(apply))
            }
            _ => {
                (scale, shift) =
                    (Some(apply(scale.unwrap_or(vector.full_like(1.0)))), shift.map(apply))
            }
        }
    }
    (scale, shift)
}

fn name(op: &Op, has_bias: bool, clamp: Clamp, number: usize) -> String {
    let product = if matches!(op, Op::Convolution(_)) { "conv" } else { op.name() };
    let activation = match (clamp.low, clamp.high) {
        (None, None) => None,
        (Some(0.0), None) => Some("relu"),
        (Some(0.0), Some(6.0)) => Some("relu6"),
        _ => Some("clamp"),
    };
    let parts: Vec<_> = has_bias.then_some("bias").into_iter().chain(activation).collect();
    let with = if parts.is_empty() { "" } else { "_with_" };
    format!("composite_{product}{with}{}_fn_{number}", parts.join("_and_"))
}
