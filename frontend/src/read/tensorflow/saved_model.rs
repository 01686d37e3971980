//! SavedModels: a graph, its signatures, and a checkpoint.
//!
//! Which tensor of the checkpoint a variable gets is read off the graph's own restore op, which
//! TensorFlow 1 and 2 both save.

use std::collections::BTreeSet;

use bytes::Bytes;
use hlo::{Error, Result, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::checkpoint::{Checkpoint, Files};
use super::graph::{Converter, Nodes, split, variable_name};
use super::messages::{MetaGraph, NodeDef, SavedModel, TensorEntry};
use super::{Named, Reader, Selection, choices, decode, init_op, self_named, tables};
use crate::source::{Module, Name};

impl Reader {
    /// The keys of the signatures in a `saved_model.pb`, in order.
    pub fn signatures(file: Bytes) -> Result<Vec<String>> {
        let model: SavedModel = decode(file, "SavedModel")?;
        let keys = serving_graph(&model)?.signature_def.iter().map(|own| own.key.clone());
        let mut keys: Vec<_> = keys.filter(|key| !key.starts_with("__")).collect();
        keys.sort();
        Ok(keys)
    }

    /// Reads `saved_model.pb`. Feeds and fetches, if there are any, replace the signature.
    pub fn saved_model(
        &mut self,
        file: Bytes,
        files: Files,
        selection: &Selection,
    ) -> Result<Module> {
        let model: SavedModel = decode(file, "SavedModel")?;
        let graph = serving_graph(&model)?;
        let (feeds, fetches) = if selection.fetches.is_empty() {
            require!(
                selection.feeds.is_empty(),
                "choose the tensors to fetch along with the feeds"
            );
            signature(graph, selection.entry.as_deref())?
        } else {
            require!(selection.entry.is_none(), "choose either a signature or tensors to fetch");
            (self_named(&selection.feeds), self_named(&selection.fetches))
        };
        let definitions = &graph.meta_info_def.stripped_op_list.op;
        let mut converter = Converter::new(&graph.graph_def, definitions, self);
        let mut module = converter.module(&feeds, &fetches)?;
        let assignments = init_op::assignments(graph, variables(&module))?;
        converter.add_initializer(&mut module, &assignments)?;

        let keys = checkpoint_keys(graph)?;
        let used: Vec<_> =
            variables(&module).iter().filter_map(|name| keys.get_key_value(&**name)).collect();
        if !used.is_empty() {
            let mut checkpoint = Checkpoint::open(files)?;
            for (&name, &(key, values)) in used {
                let named = |error| Error::new(format!("the variable `{name}`: {error}"));
                let mut stored = checkpoint.tensor(key).map_err(named)?;
                if let Some(key) = values {
                    let entries = [stored, checkpoint.tensor(key).map_err(named)?];
                    let [keys, values] = tables::sorted(entries).map_err(named)?;
                    module.variables.insert(Module::table_values(name), values);
                    stored = keys;
                }
                module.variables.insert(name.into(), stored);
            }
        }
        Ok(module)
    }
}

/// The names of the variables that the module's functions declare.
fn variables(module: &Module) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    for body in module.functions().iter().filter_map(|function| function.body.as_ref()) {
        body.walk(&mut |op| names.extend(op.attributes.text("shared_name").ok().map(Name::from)));
    }
    names
}

/// The graph that is most plainly for serving on a CPU, or the first of those that are alike.
fn serving_graph(model: &SavedModel) -> Result<&MetaGraph> {
    let unfitness = |graph: &&MetaGraph| {
        let tags = &graph.meta_info_def.tags;
        let has = |wanted: &str| tags.iter().any(|tag| tag == wanted);
        (!has("serve"), has("train"), has("tpu"), has("gpu"), tags.len())
    };
    let graph = model.meta_graphs.iter().min_by_key(unfitness);
    graph.ok_or_else(|| Error::new("this SavedModel is empty: it has no graph"))
}

/// The feeds and fetches of a signature, each in the order of their names.
fn signature<'g>(graph: &'g MetaGraph, key: Option<&str>) -> Result<(Named<'g>, Named<'g>)> {
    let mut all: Vec<_> = graph.signature_def.iter().filter(|s| !s.key.starts_with("__")).collect();
    all.sort_by_key(|signature| &signature.key);
    let found = match (key, &all[..]) {
        (None, [only]) => Some(only),
        _ => all.iter().find(|signature| signature.key == key.unwrap_or("serving_default")),
    };
    let signature = found.ok_or_else(|| {
        let (key, keys) =
            (key.unwrap_or("serving_default"), choices(all.iter().map(|s| &s.key[..])));
        Error::new(format!("there is no signature `{key}`; the model has: {keys}"))
    })?;
    let sorted = |entries: &'g [TensorEntry]| {
        let mut pairs: Named = entries.iter().map(|e| (&e.key[..], &e.value.name[..])).collect();
        pairs.sort_unstable();
        match pairs.iter().find(|(_, tensor)| tensor.is_empty()) {
            Some((key, _)) => {
                Err(Error::new(format!("`{key}` is sparse or ragged, which is not supported")))
            }
            None => Ok(pairs),
        }
    };
    let fetches = sorted(&signature.value.outputs)?;
    require!(!fetches.is_empty(), "the signature `{}` has no outputs", signature.key);
    Ok((sorted(&signature.value.inputs)?, fetches))
}

/// The key in the checkpoint of each variable that the graph restores. A lookup table has a second, for its values.
fn checkpoint_keys(graph: &MetaGraph) -> Result<FxHashMap<&str, (&Bytes, Option<&Bytes>)>> {
    let functions = graph.graph_def.library.iter().flat_map(|library| &library.function);
    let mut library: FxHashMap<_, _> = functions.map(|f| (&f.signature.name, f)).collect();
    let mut keys = FxHashMap::default();
    let restore = split(&graph.saver_def.restore_op_name).0;
    // Bodies, where each starts, and the variables that its parameters are.
    let mut bodies = vec![(&graph.graph_def.node, vec![restore], FxHashMap::default())];
    while let Some((body, mut pending, parameters)) = bodies.pop() {
        let (nodes, mut met) = (Nodes::new(body)?, FxHashSet::default());
        let variable = |input| {
            let name = split(input).0;
            nodes.get(name).and_then(variable_name).or(parameters.get(name).copied())
        };
        while let Some(name) = pending.pop() {
            let Some(node) = nodes.get(name).filter(|_| met.insert(name)) else { continue };
            pending.extend(node.input.iter().map(|input| split(input).0));
            if let ("Assign" | "AssignVariableOp", [target, value, ..]) =
                (&*node.op, &node.input[..])
            {
                keys.extend(
                    variable(target).zip(restored_key(&nodes, value).map(|key| (key, None))),
                );
            } else if let (true, [table, own, values, ..]) =
                (tables::fills(&node.op), &node.input[..])
            {
                let both = restored_key(&nodes, own).zip(restored_key(&nodes, values).map(Some));
                keys.extend(variable(table).zip(both));
            }
            let callee =
                node.attribute("f").and_then(|callee| library.remove(&callee.func.as_ref()?.name));
            if let Some(callee) = callee {
                let pairs = callee.signature.input_arg.iter().zip(&node.input);
                let bound =
                    pairs.filter_map(|(arg, input)| Some((&arg.name[..], variable(input)?)));
                let all = callee.node_def.iter().map(|node| &node.name[..]).collect();
                bodies.push((&callee.node_def, all, bound.collect()));
            }
        }
    }
    Ok(keys)
}

/// The key that `value` is read under, if it comes straight from a checkpoint.
fn restored_key<'g>(nodes: &Nodes<'g>, value: &'g str) -> Option<&'g Bytes> {
    const MAX_COPIES: usize = 8;
    let source = |input: &'g str| Some((nodes.get(split(input).0)?, split(input).2?));
    let copied = |(node, _): &(&'g NodeDef, usize)| {
        source(node.input.first().filter(|_| node.op == "Identity")?)
    };
    let (restore, number) = std::iter::successors(source(value), copied).take(MAX_COPIES).last()?;
    let (names, _) = source(restore.input.get(1).filter(|_| restore.op == "RestoreV2")?)?;
    names.attribute("value")?.tensor.as_ref()?.string_val.get(number)
}
