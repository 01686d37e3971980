//! From a GraphDef and the functions that it reaches to a module.

use std::sync::Arc;

use hlo::{Error, Location, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::messages::{FunctionDef, GraphDef, NodeDef, OpDef};
use super::{Reader, attributes, choices, dataflow, outputs, tables};
use crate::limits;
use crate::source::{Attribute, Attributes, Function, Module, Op, Parameter, Type, Value};

/// Before this version a placeholder's empty shape stood for any shape.
const FIRST_WITH_SCALAR_PLACEHOLDERS: i32 = 22;

pub struct Converter<'g, 'r> {
    graph: &'g GraphDef,
    library: FxHashMap<&'g str, &'g FunctionDef>,
    definitions: FxHashMap<&'g str, &'g OpDef>,
    reader: &'r mut Reader,
}

/// A node's result, or with no number the node itself, as something to wait for.
type Port<'g> = (&'g str, Option<usize>);

/// The nodes of the graph or of one function.
pub struct Nodes<'g> {
    pub all: &'g [NodeDef],
    positions: FxHashMap<&'g str, usize>,
}

impl<'g> Nodes<'g> {
    pub fn new(all: &'g [NodeDef]) -> Result<Self> {
        let mut positions = FxHashMap::default();
        for (position, node) in all.iter().enumerate() {
            let is_new = positions.insert(&node.name[..], position).is_none();
            require!(is_new, "two nodes are named `{}`", node.name);
        }
        Ok(Self { all, positions })
    }

    pub fn get(&self, name: &str) -> Option<&'g NodeDef> {
        self.positions.get(name).map(|&position| &self.all[position])
    }

    fn placeholders(&self) -> impl Iterator<Item = &'g str> {
        self.all.iter().filter(|node| is_placeholder(node)).map(|node| &node.name[..])
    }

    /// The nodes that compute something which no other node uses.
    fn ends(&self) -> Vec<&'g str> {
        const SILENT: [&str; 6] =
            ["NoOp", "Const", "Assert", "SaveV2", "Exit", "VarIsInitializedOp"];
        let inputs = self.all.iter().flat_map(|node| &node.input);
        let used: FxHashSet<_> = inputs.map(|input| split(input).0).collect();
        let is_end = |node: &&NodeDef| {
            !(used.contains(&node.name[..]) || is_placeholder(node) || SILENT.contains(&&*node.op))
        };
        self.all.iter().filter(is_end).map(|node| &node.name[..]).collect()
    }

    /// Refuses a name that the user gave for one of `usual`.
    fn expect(&self, tensor: &str, verb: &str, usual: &[&str]) -> Result<&'g NodeDef> {
        let (name, output, number) = split(tensor);
        self.get(name).filter(|_| output.is_none() && number != Some(usize::MAX)).ok_or_else(|| {
            let distances = self.all.iter().map(|n| (strsim::osa_distance(name, &n.name), &n.name));
            let hint = distances.min().filter(|(distance, _)| *distance <= 2);
            let hint = hint.map_or(String::new(), |(_, near)| format!(" (did you mean `{near}`?)"));
            let usual = choices(usual.iter().copied());
            Error::new(format!(
                "there is no tensor `{tensor}` to {verb}{hint}; the graph has: {usual}"
            ))
        })
    }
}

fn is_placeholder(node: &NodeDef) -> bool {
    matches!(&*node.op, "Placeholder" | "PlaceholderV2")
}

/// The parts of `^node`, `node`, `node:1` or `node:output:1`.
pub fn split(input: &str) -> (&str, Option<&str>, Option<usize>) {
    if let Some(name) = input.strip_prefix('^') {
        return (name, None, None);
    }
    let (name, rest) = input.split_once(':').unwrap_or((input, "0"));
    match (rest.parse(), rest.split_once(':')) {
        (Ok(number), _) => (name, None, Some(number)),
        (_, Some((output, number))) => {
            (name, Some(output), number.parse().ok().or(Some(usize::MAX)))
        }
        _ => (name, Some(rest), Some(0)),
    }
}

/// What the nodes of one variable or lookup table have in common.
pub fn variable_name(node: &NodeDef) -> Option<&str> {
    const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    let shared =
        node.attribute("shared_name").and_then(|name| str::from_utf8(name.s.as_ref()?).ok());
    (matches!(&*node.op, "VarHandleOp" | "VariableV2" | "Variable") || tables::declares(&node.op))
        .then(|| shared.filter(|name| !["", ANONYMOUS].contains(name)).unwrap_or(&node.name))
}

impl<'g, 'r> Converter<'g, 'r> {
    pub fn new(graph: &'g GraphDef, definitions: &'g [OpDef], reader: &'r mut Reader) -> Self {
        let functions = graph.library.iter().flat_map(|library| &library.function);
        let library: FxHashMap<_, _> = functions.map(|f| (&f.signature.name[..], f)).collect();
        let definitions = definitions.iter().chain(library.values().map(|f| &f.signature));
        let definitions = definitions.map(|op| (&op.name[..], op)).collect();
        Self { graph, library, definitions, reader }
    }

    /// Feeds and fetches are pairs of a name and a tensor's. Without feeds, the placeholders that
    /// the fetches need are fed; without fetches, the graph's one end is fetched.
    pub fn module(
        &mut self,
        feeds: &[(&'g str, &'g str)],
        fetches: &[(&'g str, &'g str)],
    ) -> Result<Module> {
        let (main, mut module) = (self.main(feeds, fetches)?, Module::default());
        self.add_with_callees(&mut module, main).map(|()| module)
    }

    /// Adds a function that runs these nodes, if there are any, as the module's initializer.
    pub fn add_initializer(&mut self, module: &mut Module, roots: &[&'g str]) -> Result<()> {
        if roots.is_empty() {
            return Ok(());
        }
        let roots: Vec<_> = roots.iter().map(|&name| (name, None)).collect();
        let function = self.convert(None, &Nodes::new(&self.graph.node)?, Vec::new(), &roots)?;
        let function = Function { name: "<init op>".into(), is_public: false, ..function };
        module.initializers.push(function.name.clone());
        self.add_with_callees(module, function)
    }

    fn add_with_callees(&mut self, module: &mut Module, function: Function) -> Result<()> {
        let (mut pending, mut met) = (vec![function], FxHashSet::default());
        while let Some(function) = pending.pop() {
            let mut callees = Vec::new();
            if let Some(body) = &function.body {
                body.walk(&mut |op| callees.extend(op.attributes.symbols()));
            }
            for name in callees {
                if let Some(&callee) = self.library.get(&**name)
                    && module.position(name).is_none()
                    && met.insert(name.clone())
                {
                    pending.push(self.function(callee)?);
                }
            }
            module.add(function)?;
        }
        Ok(())
    }

    fn main(
        &mut self,
        feeds: &[(&'g str, &'g str)],
        fetches: &[(&'g str, &'g str)],
    ) -> Result<Function> {
        let nodes = Nodes::new(&self.graph.node)?;
        require!(!nodes.all.is_empty(), "this graph is empty: it has no nodes");
        let (ends, placeholders) = (nodes.ends(), Vec::from_iter(nodes.placeholders()));
        require!(
            !fetches.is_empty() || ends.len() == 1,
            "choose the tensors to fetch; the graph's ends are: {}",
            choices(ends.iter().copied())
        );
        let mut roots = Vec::new();
        let fetches = if fetches.is_empty() { &[(ends[0], ends[0])] } else { fetches };
        for (_, fetch) in fetches {
            nodes.expect(fetch, "fetch", &ends)?;
            roots.push(self.port(&nodes, fetch));
        }
        let mut feeds = feeds.to_vec();
        if feeds.is_empty() {
            let needed = self.needed(&nodes, &FxHashMap::default(), &roots)?;
            let is_needed = |name: &&&str| needed[nodes.positions[**name]].is_some();
            feeds.extend(placeholders.iter().filter(is_needed).map(|&name| (name, name)));
        }
        let mut parameters = Vec::new();
        for (name, tensor) in feeds {
            let node = nodes.expect(tensor, "feed", &placeholders)?;
            let location = self.reader.place(format!("node `{}`", node.name));
            let ty = self.fed_type(node).map_err(|error| error.at(location))?;
            let name = Some(name.trim_end_matches(":0").into());
            let parameter = Parameter { name, ty, attributes: Attributes::default(), location };
            parameters.push((self.port(&nodes, tensor), parameter));
        }
        let mut function = self.convert(None, &nodes, parameters, &roots)?;
        let results = fetches.iter().filter(|(_, tensor)| split(tensor).2.is_some());
        function.name_results(results.map(|(name, _)| name.trim_end_matches(":0")));
        Ok(function)
    }

    fn fed_type(&self, node: &NodeDef) -> Result<Type> {
        let dtype = node.attribute("dtype").and_then(|dtype| dtype.r#type);
        let Some(dtype) = dtype.filter(|_| node.op.starts_with("Placeholder")) else {
            return Ok(Type::unknown());
        };
        let producer = self.graph.versions.as_ref().map_or(0, |versions| versions.producer);
        let shape = node.attribute("shape").and_then(|shape| shape.shape.as_ref());
        let shape =
            shape.filter(|s| !s.dim.is_empty() || producer >= FIRST_WITH_SCALAR_PLACEHOLDERS);
        Ok(Type::Tensor(Arc::new(attributes::tensor_type(dtype, shape)?)))
    }

    fn function(&mut self, function: &'g FunctionDef) -> Result<Function> {
        let (nodes, name) = (Nodes::new(&function.node_def)?, &function.signature.name);
        let parameters = function.signature.input_arg.iter().map(|arg| {
            let (ty, attributes, location) =
                (Type::unknown(), Default::default(), Location::UNKNOWN);
            ((&arg.name[..], Some(0)), Parameter { name: None, ty, attributes, location })
        });
        let returned: FxHashMap<_, _> = function.ret.iter().map(|r| (&r.key, &r.value)).collect();
        let mut roots = Vec::new();
        for result in &function.signature.output_arg {
            let missing = || Error::new(format!("`{name}` does not return its `{}`", result.name));
            roots.push(self.port(&nodes, returned.get(&result.name).ok_or_else(missing)?));
        }
        roots.extend(function.control_ret.iter().map(|entry| (&entry.value[..], None)));
        let writers = nodes.all.iter().filter(|node| dataflow::assigns(&node.op));
        roots.extend(writers.map(|node| (&node.name[..], None)));
        self.convert(Some(name), &nodes, parameters.collect(), &roots)
    }

    fn port(&self, nodes: &Nodes, input: &'g str) -> Port<'g> {
        let (name, output, number) = split(input);
        let offset = output.zip(nodes.get(name)).map_or(0, |(output, node)| {
            outputs::offset(node, self.definitions.get(&node.op[..]).copied(), output)
        });
        (name, number.map(|number| number.saturating_add(offset)))
    }

    /// The inputs that a node cannot do without. Nothing is computed only to be printed, since that
    /// often takes strings: an assertion shows constants, and what is there anyway.
    fn needed_inputs(&self, nodes: &Nodes, node: &'g NodeDef) -> Vec<Port<'g>> {
        let ports = node.input.iter().map(|input| self.port(nodes, input)).enumerate();
        let is_needed = |&(position, (name, number)): &(usize, Port)| match &*node.op {
            _ if number.is_none() => true,
            "Assert" => position == 0 || nodes.get(name).is_some_and(|data| data.op == "Const"),
            op => op != "PrintV2",
        };
        ports.filter(is_needed).map(|(_, port)| port).collect()
    }

    /// For each node that `roots` need, how many of its results there are at least.
    fn needed(
        &self,
        nodes: &Nodes<'g>,
        given: &FxHashMap<Port, Value>,
        roots: &[Port<'g>],
    ) -> Result<Vec<Option<usize>>> {
        let mut counts = vec![None; nodes.all.len()];
        let mut pending = roots.to_vec();
        while let Some((name, number)) = pending.pop() {
            if given.contains_key(&(name, number.or(Some(0)))) {
                continue;
            }
            let missing = || Error::new(format!("the node `{name}` is used but not defined"));
            let position = *nodes.positions.get(name).ok_or_else(missing)?;
            let count = number.map_or(0, |number| number.saturating_add(1));
            if counts[position].is_none() {
                pending.extend(self.needed_inputs(nodes, &nodes.all[position]));
            }
            counts[position] = counts[position].max(Some(count));
        }
        Ok(counts)
    }

    /// The function with this name, or else the graph itself.
    fn convert(
        &mut self,
        name: Option<&str>,
        nodes: &Nodes<'g>,
        parameters: Vec<(Port, Parameter)>,
        roots: &[Port<'g>],
    ) -> Result<Function> {
        let mut given = FxHashMap::default();
        for ((port, _), value) in parameters.iter().zip(0..) {
            require!(given.insert(*port, value).is_none(), "`{}` is fed twice", port.0);
        }
        let parameters: Vec<_> = parameters.into_iter().map(|(_, parameter)| parameter).collect();
        let mut types: Vec<_> = parameters.iter().map(|parameter| parameter.ty.clone()).collect();
        let (unknown, mut ops) = (Type::unknown(), Vec::new());
        let mut results = FxHashMap::default();
        let within = name.map_or(String::new(), |name| format!(" of `{name}`"));
        for (node, count) in nodes.all.iter().zip(self.needed(nodes, &given, roots)?) {
            let Some(count) = count else { continue };
            let location = self.reader.place(format!("node `{}`{within}", node.name));
            let (mut op, count) = self.op(node, count, location).map_err(|e| e.at(location))?;
            if name.is_some() && !self.definitions.contains_key(&node.op[..]) {
                op.attributes.push(Op::OUTPUT_NAMES_UNKNOWN, Attribute::Unit);
            }
            require!(
                count.saturating_add(types.len()) <= limits::GRAPH_TENSORS,
                "this graph exceeds the limit of {} tensors",
                limits::GRAPH_TENSORS
            );
            let first = types.len() as Value;
            types.extend(std::iter::repeat_n(unknown.clone(), count).chain([Type::Token]));
            op.results = first..types.len() as Value;
            results.insert(&node.name[..], op.results.clone());
            ops.push((node, op));
        }
        let value = |(name, number): Port| match (given.get(&(name, number)), number) {
            (Some(&value), _) => Some(value),
            (_, Some(number)) => results.get(name)?.clone().nth(number),
            (_, None) => results.get(name).map(|results| results.end - 1),
        };
        let connected = ops.into_iter().map(|(node, op)| Op {
            operands: node
                .input
                .iter()
                .filter_map(|input| value(self.port(nodes, input)))
                .collect(),
            ..op
        });
        let fetched: Vec<_> = roots.iter().copied().filter_map(value).collect();
        let mut body = dataflow::structure(connected.collect(), &fetched, &mut types)?;
        body.parameters = (0..parameters.len() as Value).collect();
        Ok(Function {
            // No function of a library can have this name.
            name: name.unwrap_or("<graph>").into(),
            is_public: name.is_none(),
            parameters,
            results: vec![unknown; roots.iter().filter(|(_, number)| number.is_some()).count()],
            attributes: Attributes::default(),
            body: Some(body),
            types,
            location: Location::UNKNOWN,
        })
    }

    /// A node's op, not yet connected, and the number of its results, of which `used` are used.
    fn op(&self, node: &NodeDef, used: usize, location: Location) -> Result<(Op, usize)> {
        require!(!is_placeholder(node), "this placeholder is needed, but is not among the feeds");
        let (mut name, mut attributes) = (&node.op[..], attributes::attributes(node)?);
        if self.library.contains_key(name) {
            attributes.push("f", Attribute::Symbol(name.into()));
            name = "LegacyCall";
        } else if let Some(variable) = variable_name(node) {
            attributes.0.retain(|(key, _)| &**key != "shared_name");
            attributes.push("shared_name", Attribute::Keyword(variable.into()));
        }
        if name == "Const" {
            attributes.name_weight(&node.name);
        }
        if let Some(gradient) = node.attribute(Op::OTHER_GRADIENT).and_then(|own| own.s.clone()) {
            attributes.push(Op::OTHER_GRADIENT, Attribute::String(gradient));
        }
        if let Some(is_compiled) = node.attribute(Op::COMPILED_BY_XLA).and_then(|flag| flag.b) {
            attributes.push(Op::COMPILED_BY_XLA, Attribute::Bool(is_compiled));
        }
        let callee = attributes.text("f").ok().and_then(|callee| self.library.get(callee));
        let count = match (name, callee) {
            (
                "LegacyCall" | "PartitionedCall" | "StatefulPartitionedCall" | "BatchFunction",
                Some(f),
            ) => f.signature.output_arg.len(),
            ("Switch" | "RefSwitch", _) => 2,
            ("Merge" | "RefMerge" | "Enter" | "RefEnter" | "LoopCond", _) => used.max(1),
            _ => used,
        };
        require!(used <= count, "its result {} is used, but it has only {count}", used - 1);
        let (name, operands) = (format!("tf.{name}").into(), Default::default());
        Ok((Op { name, operands, results: 0..0, attributes, regions: Vec::new(), location }, count))
    }
}
