//! Nodes as ops, subgraphs as regions, and calls of local functions as the nodes that they stand for.

use std::sync::Arc;

use hlo::{Error, Literal, Location, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::messages::{Graph, LocalFunction, Model, Node, Opset, Setting, domain};
use super::tensors::Data;
use super::{order, ports};
use crate::limits;
use crate::source::{
    Attribute, Attributes, Dense, Function, Integers, Op, Region, Type, Value, Vocabulary, onnx,
};

const NEWEST_OPSET: i64 = 29;

/// A domain, a name and an overload.
type Key<'m> = (&'m str, &'m str, &'m str);

/// The values of a graph or a call by their names. An input that a call leaves out has none.
struct Names<'n, 'm> {
    own: FxHashMap<&'m str, Option<Value>>,
    outer: Option<&'n Names<'n, 'm>>,
}

impl Names<'_, '_> {
    fn find(&self, name: &str) -> Result<Option<Value>> {
        match (self.own.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&value), _) => Ok(value),
            (None, Some(outer)) => outer.find(name),
            (None, None) => Err(Error::new(format!(
                "the value {name:?} is not defined, or it depends on itself"
            ))),
        }
    }
}

/// What the nodes of the model, or those of one call, have in common.
struct Call<'m> {
    opsets: &'m [Opset],
    settings: FxHashMap<&'m str, &'m Setting>,
    /// Of the outermost call.
    location: Option<Location>,
}

struct Reader<'r, 'm> {
    vocabulary: &'r dyn Vocabulary,
    data: Data<'r>,
    places: &'r mut Vec<String>,
    opsets: &'m [Opset],
    functions: FxHashMap<Key<'m>, &'m LocalFunction>,
    /// How much each function stands for. Nothing, while that is being counted.
    weights: FxHashMap<Key<'m>, Option<usize>>,
    /// By the address of the setting, so that calls share their constants.
    attributes: FxHashMap<*const Setting, Option<Attribute>>,
    types: Vec<Type>,
    unknown: Type,
}

pub fn main<'r>(
    model: &Model,
    vocabulary: &'r dyn Vocabulary,
    data: Data<'r>,
    places: &'r mut Vec<String>,
) -> Result<Function> {
    let no_graph = || Error::new("this ONNX model has no graph: it may be truncated");
    let graph = model.graph.as_ref().ok_or_else(no_graph)?;
    let functions = model.functions.iter();
    let mut reader = Reader {
        vocabulary,
        data,
        places,
        opsets: &model.opset_import,
        functions: functions.map(|f| ((domain(&f.domain), &*f.name, &*f.overload), f)).collect(),
        weights: FxHashMap::default(),
        attributes: FxHashMap::default(),
        types: Vec::new(),
        unknown: Type::unknown(),
    };
    let limit = limits::INLINED_OPS;
    require!(
        reader.weight(&graph.node, 0)? <= limit,
        "with its functions written out, this exceeds the limit of {limit} ops"
    );
    require!(!graph.output.is_empty(), "the graph has no outputs");
    let mut size_names = ports::SizeNames::default();
    let parameters: Vec<_> =
        passed(graph).map(|input| size_names.parameter(input)).collect::<Result<_>>()?;
    let call = Call { opsets: &model.opset_import, settings: FxHashMap::default(), location: None };
    let body = reader.region(graph, None, &call)?;
    for (&value, parameter) in body.parameters.iter().zip(&parameters) {
        reader.types[value as usize] = parameter.ty.clone();
    }
    let mut function = Function {
        name: "main".into(),
        is_public: true,
        parameters,
        results: graph.output.iter().map(ports::result).collect::<Result<_>>()?,
        attributes: Attributes::default(),
        body: Some(body),
        types: reader.types,
        location: Location::UNKNOWN,
    };
    function.name_results(graph.output.iter().map(|output| &output.name[..]));
    function.name_result_sizes(graph.output.iter().map(ports::stated_sizes).collect());
    Ok(function)
}

/// A graph's inputs, less its initializers.
fn passed(graph: &Graph) -> impl Iterator<Item = &super::messages::ValueInfo> {
    let sparse = graph.sparse_initializer.iter().map(|tensor| &tensor.values);
    let stored = FxHashSet::from_iter(graph.initializer.iter().chain(sparse).map(|x| &x.name));
    graph.input.iter().filter(move |input| !stored.contains(&input.name))
}

fn op_name(node: &Node) -> String {
    let dialect = Some(domain(&node.domain)).filter(|name| !name.is_empty()).unwrap_or("onnx");
    // A domain must not reach the ops of another format.
    match dialect.contains('.') || domain(&node.domain).is_empty() {
        true => format!("{}.{}", dialect.escape_debug(), node.op_type.escape_debug()),
        false => format!("{}::{}", dialect.escape_debug(), node.op_type.escape_debug()),
    }
}

fn dense(value: Literal) -> Attribute {
    Attribute::Dense(Arc::new(Dense { ty: value.ty().clone(), value }))
}

impl<'m> Reader<'_, 'm> {
    /// An op of the dialects goes before a function of its name.
    fn callee(&self, node: &'m Node) -> Option<(Key<'m>, &'m LocalFunction)> {
        let key = (domain(&node.domain), &*node.op_type, &*node.overload);
        let function = *self.functions.get(&key)?;
        self.vocabulary.syntax(&op_name(node)).is_none().then_some((key, function))
    }

    /// How many ops nodes stand for, where long lists count as more. It rules out deep calls.
    fn weight(&mut self, nodes: &'m [Node], depth: usize) -> Result<usize> {
        if depth > limits::NESTING / 2 {
            return Err(Error::new("functions and subgraphs nest deeper than the limit of 128"));
        }
        let mut total = 0usize;
        for node in nodes {
            let lists = node.input.len() + node.output.len() + node.attribute.len();
            total = total.saturating_add(1 + lists / 16);
            for graph in node.subgraphs() {
                let own = graph.initializer.len() + graph.input.len() + graph.output.len();
                total =
                    total.saturating_add(self.weight(&graph.node, depth + 1)?.saturating_add(own));
            }
            let Some((key, function)) = self.callee(node) else { continue };
            let weight = match self.weights.get(&key) {
                Some(&Some(weight)) => weight,
                Some(None) => {
                    return Err(Error::new(format!(
                        "recursion is not supported: the function {:?} ends up calling itself",
                        function.name
                    )));
                }
                None => {
                    self.weights.insert(key, None);
                    let own = function.input.len() + function.defaults.len();
                    let weight = self.weight(&function.node, depth + 1)?.saturating_add(own / 16);
                    self.weights.insert(key, Some(weight));
                    weight
                }
            };
            total = total.saturating_add(weight);
        }
        Ok(total)
    }

    fn values(&mut self, count: usize) -> std::ops::Range<Value> {
        let first = self.types.len();
        self.types.resize(first + count, self.unknown.clone());
        first as Value..self.types.len() as Value
    }

    fn op(&mut self, name: &str, operands: SmallVec<[Value; 4]>, results: usize) -> Op {
        let (attributes, regions, location) = Default::default();
        Op {
            name: name.into(),
            operands,
            results: self.values(results),
            attributes,
            regions,
            location,
        }
    }

    fn region(
        &mut self,
        graph: &'m Graph,
        outer: Option<&Names<'_, 'm>>,
        call: &Call<'m>,
    ) -> Result<Region> {
        let (mut names, mut region) =
            (Names { own: FxHashMap::default(), outer }, Region::default());
        for input in passed(graph) {
            let value = self.values(1).start;
            let is_new = names.own.insert(&input.name, Some(value)).is_none();
            require!(is_new, "there are two inputs named {:?}", input.name);
            region.parameters.push(value);
        }
        let mut stored = Vec::new();
        stored.extend(graph.initializer.iter().map(|x| (&x.name, self.data.dense(x))));
        stored
            .extend(graph.sparse_initializer.iter().map(|x| (&x.values.name, self.data.sparse(x))));
        for (name, value) in stored {
            let value = value.map_err(|error| error.within(format!("the initializer {name:?}")))?;
            let mut op = self.op("onnx.Constant", SmallVec::new(), 1);
            op.attributes.push("value", dense(value));
            op.attributes.name_weight(name);
            names.own.insert(name, Some(op.results.start));
            region.ops.push(op);
        }
        self.nodes(&graph.node, &mut names, call, &mut region.ops)?;
        let result = |name: &str| {
            names.find(name)?.ok_or_else(|| Error::new(format!("the output {name:?} has no value")))
        };
        let results = graph.output.iter().map(|output| result(&output.name));
        region.ops.push(self.op("func.return", results.collect::<Result<_>>()?, 0));
        Ok(region)
    }

    fn nodes(
        &mut self,
        nodes: &'m [Node],
        names: &mut Names<'_, 'm>,
        call: &Call<'m>,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        for node in order::sorted(nodes) {
            let location = call.location.unwrap_or_else(|| {
                self.places.push(match node.output.first() {
                    Some(output) if node.name.is_empty() => {
                        format!("the node that gives `{}`", output.escape_debug())
                    }
                    _ => format!("node `{}`", node.name.escape_debug()),
                });
                Location(self.places.len() as u64 - 1)
            });
            let results = self.node(node, names, call, location, ops);
            let results = results.map_err(|error| error.at(location))?;
            for (name, value) in
                node.output.iter().zip(results).filter(|(name, _)| !name.is_empty())
            {
                if names.own.insert(name, value).is_some() {
                    return Err(
                        Error::new(format!("the value {name:?} is defined twice")).at(location)
                    );
                }
            }
        }
        Ok(())
    }

    /// Adds the node's ops, and returns its outputs.
    fn node(
        &mut self,
        node: &'m Node,
        names: &Names<'_, 'm>,
        call: &Call<'m>,
        location: Location,
        ops: &mut Vec<Op>,
    ) -> Result<Vec<Option<Value>>> {
        let inputs: Vec<_> =
            node.input.iter().map(|name| names.find(name)).collect::<Result<_>>()?;
        let mut settings = Vec::new();
        for setting in &node.attribute {
            let value = match &setting.ref_attr_name[..] {
                "" => Some(setting),
                name => call.settings.get(name).copied(),
            };
            require!(
                setting.ref_attr_name.is_empty() || value.is_none_or(|value| value.g.is_none()),
                "a subgraph as a function's attribute is not supported"
            );
            settings.extend(value.map(|value| (&setting.name[..], value)));
        }
        if let Some((_, function)) = self.callee(node) {
            let defaults = function.defaults.iter().map(|setting| (&setting.name[..], setting));
            let settings = defaults.chain(settings).collect();
            let call = Call { opsets: &function.opset_import, settings, location: Some(location) };
            let arguments = inputs.into_iter().chain(std::iter::repeat(None));
            let own = function.input.iter().map(|name| &name[..]).zip(arguments).collect();
            let mut names = Names { own, outer: None };
            self.nodes(&function.node, &mut names, &call, ops)?;
            return function
                .output
                .iter()
                .take(node.output.len())
                .map(|name| names.find(name))
                .collect();
        }

        let name = op_name(node);
        // A loop can then see what its body passes on unchanged.
        if name == "onnx.Identity" && matches!(inputs[..], [Some(_)]) {
            return Ok(inputs);
        }
        // Split makes as many parts as there are outputs, named or not.
        let is_used = |output: &String| !output.is_empty() || name == "onnx.Split";
        let count = node.output.iter().rposition(is_used).map_or(0, |last| last + 1);
        let mut op =
            Op { location, ..self.op(&name, inputs.iter().flatten().copied().collect(), count) };
        if self.vocabulary.syntax(&name).is_some() {
            op.attributes.push(onnx::OPSET, Attribute::Integer(self.opset(node, call)?));
        }
        let absent = (0..).zip(&inputs).filter(|(_, input)| input.is_none());
        let absent = Integers::from_iter(absent.map(|(position, _)| position));
        if !absent.is_empty() {
            op.attributes.push(onnx::ABSENT, Attribute::Integers(absent));
        }
        for (name, setting) in settings.into_iter().filter(|(name, _)| !name.starts_with('_')) {
            if let Some(graph) = &setting.g {
                op.attributes.push(name, Attribute::Integer(op.regions.len() as i64));
                op.regions.push(self.region(graph, Some(names), call)?);
            } else if let Some(value) = self.attribute(setting)? {
                op.attributes.push(name, value);
            }
        }
        let results = op.results.clone().map(Some).collect();
        ops.push(op);
        Ok(results)
    }

    fn opset(&self, node: &Node, call: &Call) -> Result<i64> {
        let (wanted, mut imports) = (domain(&node.domain), call.opsets.iter().chain(self.opsets));
        match imports.find(|opset| domain(&opset.domain) == wanted).map(|opset| opset.version) {
            Some(version @ 1..=NEWEST_OPSET) => Ok(version),
            Some(version) => Err(Error::new(format!(
                "opset {version} is not supported: the newest is {NEWEST_OPSET}"
            ))),
            None if wanted.is_empty() => {
                Err(Error::new("this ONNX model names no opset: it may be truncated"))
            }
            None => Ok(1),
        }
    }

    /// Nothing, for a kind of attribute that no op needs.
    fn attribute(&mut self, setting: &Setting) -> Result<Option<Attribute>> {
        const FLOAT: i32 = 1;
        const INT: i32 = 2;
        const STRING: i32 = 3;
        const FLOATS: i32 = 6;
        const INTS: i32 = 7;
        if let Some(known) = self.attributes.get(&std::ptr::from_ref(setting)) {
            return Ok(known.clone());
        }
        let Setting { f, i, s, t, floats, ints, strings, kind, sparse_tensor, .. } = setting;
        let float = |&value: &f32| Attribute::Float(value.into());
        let value = match (t, sparse_tensor) {
            (Some(tensor), _) if i64::from(tensor.data_type) == onnx::STRING => None,
            (Some(tensor), _) => Some(dense(self.data.dense(tensor)?)),
            (_, Some(tensor)) => Some(dense(self.data.sparse(tensor)?)),
            _ if *kind == INTS || !ints.is_empty() => Some(Attribute::Integers(ints[..].into())),
            _ if *kind == FLOATS || !floats.is_empty() => {
                Some(Attribute::List(floats.iter().map(float).collect()))
            }
            _ if !strings.is_empty() => {
                Some(Attribute::List(strings.iter().cloned().map(Attribute::String).collect()))
            }
            _ if *kind == INT => Some(Attribute::Integer(i.unwrap_or(0))),
            _ if *kind == FLOAT => Some(float(&f.unwrap_or(0.0))),
            _ if *kind == STRING => Some(Attribute::String(s.clone().unwrap_or_default())),
            _ => i
                .map(Attribute::Integer)
                .or(f.as_ref().map(float))
                .or(s.clone().map(Attribute::String)),
        };
        self.attributes.insert(setting, value.clone());
        Ok(value)
    }
}
