//! Rebuilds an outlined function as its plan says, with the weights as constants.
//!
//! Every tensor gets a float form, and some an 8-bit form too. The builder drops those that nothing
//! uses, so quantizing and dequantizing happen only where the two kinds of op meet.

use hlo::ops::pick;
use hlo::{Builder, ElementType, Function, Literal, Node, Op, Result, Tensor, Value};
use rustc_hash::FxHashMap;

use crate::blocks::{self, Blocking};
use crate::fixed::{Fixed, Rebuilt, stated_range};
use crate::parameters::{Aliases, Weights, f32s};
use crate::plan::Role;
use crate::products::{Narrow, Rounded, dequantize, finish};
use crate::{Plan, Treatment};

/// Runs a function on these arguments.
pub type Evaluate<'e> = &'e dyn Fn(&Function, &[Literal]) -> Result<Vec<Literal>>;

pub struct Request<'r> {
    /// With a range recorded for each of its observations.
    pub plan: &'r Plan<'r>,
    /// For each parameter, its value if it is a weight.
    pub weights: &'r [Option<Literal>],
    pub evaluate: Evaluate<'r>,
    /// For the weights of dots and lookups. Others have 8 bits, and a scale for each channel.
    pub blocking: Option<Blocking>,
}

/// A model that is only for printing. Its parameters are those that are not weights.
pub struct Quantized {
    /// The definitions of its types, which go before it.
    pub aliases: String,
    pub function: Function,
    /// The same function, with the outputs of the `probed` layers after its results.
    pub probe: Function,
    pub probed: Vec<usize>,
    /// For each layer with narrow weights, the relative RMS error of rounding them.
    pub weight_errors: Vec<Option<f64>>,
    /// For each layer, the blocks of its weights.
    pub blockings: Vec<Option<Blocking>>,
    /// Of the constants, and of the scales in their types.
    pub bytes: usize,
}

pub fn quantize(request: &Request) -> Result<Quantized> {
    let outline = request.plan.outline;
    let mut rewriter = Rewriter {
        request,
        aliases: Aliases::default(),
        weight_errors: vec![None; outline.layers.len()],
        blockings: vec![None; outline.layers.len()],
        tables: Vec::new(),
        probed: Vec::new(),
        scale_bytes: 0,
    };
    let probe = rewriter.function(&outline.function, request.weights, true)?;
    let results = &probe.results()[..outline.function.results().len()];
    let function = probe.extract(probe.parameters(), results, |node| node.op.has_side_effect())?;
    let Rewriter { aliases, weight_errors, blockings, probed, scale_bytes, .. } = rewriter;
    let bytes = constant_bytes(&function) + scale_bytes;
    Ok(Quantized {
        aliases: aliases.definitions,
        function,
        probe,
        probed,
        weight_errors,
        blockings,
        bytes,
    })
}

pub fn constant_bytes(function: &Function) -> usize {
    let bytes = |node: &Node| match &node.op {
        Op::Constant(constant) => constant.0.ty().bytes(),
        _ => 0,
    };
    function.nested_nodes().map(bytes).sum()
}

struct Rewriter<'r> {
    request: &'r Request<'r>,
    aliases: Aliases,
    weight_errors: Vec<Option<f64>>,
    blockings: Vec<Option<Blocking>>,
    /// Those of the lookups so far.
    tables: Vec<Literal>,
    probed: Vec<usize>,
    scale_bytes: usize,
}

/// The forms of one function's values.
struct Forms<'b> {
    float: Rebuilt<'b>,
    narrow: FxHashMap<Value, Narrow<'b>>,
    known: FxHashMap<Value, Literal>,
}

impl Rewriter<'_> {
    /// The parameters that are `given` become constants.
    fn function(
        &mut self,
        function: &Function,
        given: &[Option<Literal>],
        is_outermost: bool,
    ) -> Result<Function> {
        let plan = self.request.plan;
        let fixed = Fixed::new(function, &given.iter().map(Option::is_some).collect::<Vec<_>>());
        let (builder, mut probes) = (Builder::new(), Vec::new());
        let argument = |(&parameter, given): (_, &Option<Literal>)| match given {
            Some(literal) => builder.constant(literal.clone()),
            None => builder.parameter(function.ty(parameter).clone()),
        };
        let arguments: Vec<_> = function.parameters().iter().zip(given).map(argument).collect();
        let mut forms = Forms {
            float: Rebuilt::new(&builder, function, &arguments),
            narrow: FxHashMap::default(),
            known: self.stored_values(function, &fixed, given)?,
        };
        for node in function.nodes() {
            builder.set_location(node.location);
            let role = node.results().next().and_then(|result| plan.roles.get(&result));
            if let Some(layer) = plan.outline.called(&node.op) {
                self.layer(layer, node, &mut forms)?;
                if is_outermost && plan.treatments()[layer] != Treatment::Float {
                    self.probed.push(layer);
                    probes.push(forms.float.get(node.result()));
                }
            } else if let Some(&role) = role.filter(|_| is_outermost) {
                let narrow = self.narrow_op(role, node, &forms);
                forms.set_narrow(node.result(), narrow);
            } else if stated_range(&node.op).is_some() {
                forms.float.set(node.result(), forms.float.get(node.operands[0]));
            } else if let Some((first, passed)) = fixed.passed_in(node) {
                self.control_flow(node, first, &passed, &mut forms)?;
            } else {
                forms.float.apply(node, node.op.clone(), &node.operands)?;
                // A broadcast is smaller as it stands.
                for result in node.results().filter(|_| !matches!(node.op, Op::Broadcast(_))) {
                    if let Some(literal) = forms.known.get(&result) {
                        forms.float.set(result, builder.constant(literal.clone()));
                    }
                }
            }
            builder.status()?;
        }
        builder.finish(&[forms.float.all(function.results()), probes].concat())
    }

    /// Works out the last storable values on each way from the weights into the rest.
    fn stored_values(
        &self,
        function: &Function,
        fixed: &Fixed,
        given: &[Option<Literal>],
    ) -> Result<FxHashMap<Value, Literal>> {
        let (mut wanted, mut stored) = (function.results().to_vec(), Vec::new());
        for node in
            function.nodes().iter().filter(|node| !node.results().any(|v| fixed.contains(v)))
        {
            wanted.extend(&node.operands);
            if self.request.plan.outline.called(&node.op).is_some()
                || fixed.passed_in(node).is_some()
            {
                stored.extend(node.operands.iter().filter(|&&operand| fixed.is_storable(operand)));
            }
        }
        let mut is_visited = vec![false; function.value_count()];
        while let Some(value) = wanted.pop() {
            let is_new = !std::mem::replace(&mut is_visited[value.index()], true);
            match function.node(value).filter(|_| is_new && fixed.contains(value)) {
                Some(node) if !fixed.is_storable(value) || matches!(node.op, Op::Broadcast(_)) => {
                    wanted.extend(&node.operands);
                }
                Some(_) => stored.push(value),
                None => {}
            }
        }

        let weights = function.parameters().iter().zip(given);
        let (inputs, literals): (Vec<_>, Vec<_>) =
            weights.filter_map(|(&parameter, given)| Some((parameter, given.clone()?))).unzip();
        let mut known: FxHashMap<_, _> = inputs.iter().copied().zip(literals.clone()).collect();
        for node in function.nodes() {
            if let Op::Constant(constant) = &node.op {
                known.insert(node.result(), constant.0.clone());
            }
        }
        stored.retain(|value| !known.contains_key(value));
        stored.sort_unstable();
        stored.dedup();
        if !stored.is_empty() {
            let computed = (self.request.evaluate)(
                &function.extract(&inputs, &stored, |_| false)?,
                &literals,
            )?;
            known.extend(stored.into_iter().zip(computed));
        }
        Ok(known)
    }

    /// Weights that a loop or a branch takes become constants in its regions.
    fn control_flow(
        &mut self,
        node: &Node,
        first: usize,
        passed: &[bool],
        forms: &mut Forms,
    ) -> Result<()> {
        let known =
            |(operand, &is_fixed): (_, &bool)| is_fixed.then(|| forms.known[operand].clone());
        let given: Vec<_> = node.operands[first..].iter().zip(passed).map(known).collect();
        let mut op = node.op.clone();
        for region in op.regions_mut() {
            *region = self.function(region, &given, false)?.into();
        }
        let stays = |&position: &usize| position < first || !passed[position - first];
        let positions: Vec<_> = (0..node.operands.len()).filter(stays).collect();
        forms.float.apply(node, op, &pick(&node.operands, &positions))
    }

    fn layer<'b>(&mut self, number: usize, node: &Node, forms: &mut Forms<'b>) -> Result<()> {
        let plan = self.request.plan;
        let (layer, treatment) = (&plan.outline.layers[number], plan.treatments()[number]);
        let (input, result) = (forms.float.get(node.operands[0]), node.result());
        let Some(axis) = layer.axis.filter(|_| treatment != Treatment::Float) else {
            let results = input.builder.inline(&layer.body, &forms.float.all(&node.operands))?;
            forms.float.set(result, results[0]);
            return Ok(());
        };

        let aliases = &mut self.aliases;
        let narrow = (treatment == Treatment::Int8).then(|| {
            *forms.narrow.entry(node.operands[0]).or_insert_with(|| {
                Narrow::quantize(
                    input.convert(ElementType::F32),
                    plan.affine(node.operands[0]),
                    aliases,
                )
            })
        });
        let not_finite = |what| {
            layer.error(format!(
                "there is NaN or infinity in its {what}: leave it out with --keep-float"
            ))
        };
        let bias = node.operands.get(2).map(|bias| f32s(&forms.known[bias]));
        let bias = bias.map(|bias| bias.ok_or_else(|| not_finite("bias"))).transpose()?;
        let (real, element) =
            (&forms.known[&node.operands[1]], layer.body.ty(layer.body.results()[0]).element);
        if let Some((mut blocking, order)) = self.request.blocking.zip(blocks::row_order(layer)) {
            let rows = blocks::rows(real, &order).ok_or_else(|| not_finite("weights"))?;
            self.tables.extend(layer.is_table().then(|| real.clone()));
            // A table loses much with 4 bits. A product that is tied to it then shares its constants.
            let is_tied = |table: &Literal| {
                table.ty().len() == rows.len() && f32s(table).as_ref() == Some(&rows)
            };
            if self.tables.iter().any(is_tied) {
                blocking.bits = 8;
            }
            let blocked = blocking.round(&rows, real.ty().dims[axis]);
            (self.weight_errors[number], self.blockings[number]) = (blocked.error, Some(blocking));
            let sums = blocked.apply(layer, &order, input, treatment == Treatment::DynamicRange);
            forms.float.set(result, finish(layer, bias.as_deref(), sums).convert(element));
            return Ok(());
        }
        let floors: Vec<_> = match (&bias, narrow) {
            (Some(bias), Some(x)) => {
                bias.iter().map(|&b| Rounded::least_scale(b, x.affine)).collect()
            }
            _ => Vec::new(),
        };
        let weights = Weights::new(real, axis, &floors);
        let weights = weights.ok_or_else(|| not_finite("weights"))?;
        let input_scale = narrow.map_or(1.0, |narrow| narrow.affine.scale);
        if !weights.scales.iter().all(|scale| (scale * input_scale).is_finite()) {
            return Err(layer.error("its scales overflow f32: leave it out with --keep-float"));
        }
        self.weight_errors[number] = weights.error;
        let is_plain = match layer.is_table() {
            true => plan.treatments().contains(&Treatment::DynamicRange),
            false => treatment == Treatment::DynamicRange,
        };
        if !is_plain {
            self.scale_bytes += size_of_val(&weights.scales[..]);
        }

        let rounded = Rounded { layer, axis, weights, bias };
        let output = match narrow.map(|narrow| rounded.integer_sums(narrow, aliases)) {
            Some(sums) if plan.roles.contains_key(&result) => {
                let narrow = Narrow::quantize(sums, plan.affine(result), aliases);
                forms.set_narrow(result, narrow.clamp(layer.clamp, aliases));
                return Ok(());
            }
            Some(sums) => layer.clamp.apply(dequantize(sums)),
            None if is_plain && layer.is_table() => rounded.plain_lookup(input),
            None if is_plain => rounded.dynamic_range(input),
            None => rounded.weight_only(input, aliases),
        };
        forms.float.set(result, output.convert(element));
        Ok(())
    }

    fn narrow_op<'b>(&mut self, role: Role, node: &Node, forms: &Forms<'b>) -> Narrow<'b> {
        let (aliases, first) = (&mut self.aliases, forms.narrow[&node.operands[0]]);
        let (affine, operands): (_, Vec<Tensor>) = match role {
            _ if stated_range(&node.op).is_some() => return first,
            Role::Clamp(clamp) => return first.clamp(clamp, aliases),
            Role::Move(constant) => {
                let constant = constant.map(|real| first.constant(real, aliases));
                (first.affine, [first.tensor].into_iter().chain(constant).collect())
            }
            Role::Join | Role::Layer(_) => {
                let affine = self.request.plan.affine(node.result());
                // A sum may have operands of other scales, but a concatenation may not.
                let operand = |operand| match forms.narrow[operand] {
                    x if x.affine == affine || matches!(node.op, Op::Binary(_)) => x.tensor,
                    x => Narrow::quantize(x.tensor, affine, aliases).tensor,
                };
                (affine, node.operands.iter().map(operand).collect())
            }
        };
        Narrow::declare(first.tensor.builder.add(node.op.clone(), &operands), affine, aliases)
    }
}

impl<'b> Forms<'b> {
    fn set_narrow(&mut self, value: Value, narrow: Narrow<'b>) {
        self.narrow.insert(value, narrow);
        self.float.set(value, dequantize(narrow.tensor));
    }
}
