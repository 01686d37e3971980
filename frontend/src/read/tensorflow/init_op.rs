//! The op that TensorFlow's loader runs once it has restored a SavedModel's checkpoint.
//!
//! Only the part that assigns the variables and fills the lookup tables of the chosen signature matters.

use std::collections::BTreeSet;

use hlo::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Nodes, split, variable_name};
use super::messages::{FunctionDef, GraphDef, MetaGraph, NodeDef};
use super::{dataflow, tables};
use crate::source::{Module, Name};

const SIGNATURE: &str = "__saved_model_init_op";
/// Where older files name it. The loader takes the first that there is.
const COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];

fn init_op(graph: &MetaGraph) -> Option<&str> {
    let signature = graph.signature_def.iter().find(|signature| signature.key == SIGNATURE);
    let named = signature.and_then(|signature| Some(&signature.value.outputs.first()?.value.name));
    let collected = |key: &&str| {
        graph.collection_def.iter().find(|own| own.key == *key)?.value.node_list.value.first()
    };
    named.or_else(|| COLLECTIONS.iter().find_map(collected)).map(|name| split(name).0)
}

/// The nodes under the init op that may assign the variables in `wanted`, or those that such nodes read.
pub fn assignments(graph: &MetaGraph, wanted: BTreeSet<Name>) -> Result<Vec<&str>> {
    writers_under(&graph.graph_def, Vec::from_iter(init_op(graph)), wanted)
}

/// The nodes that fill the module's tables, unless it does so itself. A GraphDef names no init op, and
/// whoever runs it is expected to run these first.
pub fn table_fillers<'g>(graph: &'g GraphDef, module: &Module) -> Result<Vec<&'g str>> {
    let (mut wanted, mut fills_some) = (BTreeSet::new(), false);
    for body in module.functions().iter().filter_map(|function| function.body.as_ref()) {
        body.walk(&mut |op| {
            fills_some |= tables::fills(&op.name);
            // Only a checkpoint fills a mutable table.
            if tables::declares(&op.name) && !op.name.contains("Mutable") {
                wanted.extend(op.attributes.text("shared_name").ok().map(Name::from));
            }
        });
    }
    let fillers = graph.node.iter().filter(|node| !fills_some && tables::fills(&node.op));
    writers_under(graph, fillers.map(|node| &node.name[..]).collect(), wanted)
}

fn writers_under<'g>(
    graph: &'g GraphDef,
    roots: Vec<&'g str>,
    mut wanted: BTreeSet<Name>,
) -> Result<Vec<&'g str>> {
    if roots.is_empty() || wanted.is_empty() {
        return Ok(Vec::new());
    }
    let nodes = Nodes::new(&graph.node)?;
    let functions = graph.library.iter().flat_map(|library| &library.function);
    let library = functions.map(|function| (&function.signature.name[..], function)).collect();
    let all = ancestors(&nodes, roots, &mut FxHashSet::default());
    let mut writers: Vec<_> =
        all.iter().map(|node| (*node, targets(&nodes, &library, node))).collect();
    writers.retain(|(_, targets)| !targets.is_empty());
    let (mut chosen, mut met) = (Vec::new(), FxHashSet::default());
    loop {
        let found =
            writers.extract_if(.., |(_, own)| own.iter().any(|&name| wanted.contains(name)));
        let found: Vec<_> = found.map(|(node, _)| &node.name[..]).collect();
        if found.is_empty() {
            return Ok(chosen);
        }
        chosen.extend(&found);
        let read = ancestors(&nodes, found, &mut met).into_iter().filter_map(variable_name);
        wanted.extend(read.map(Name::from));
    }
}

/// These nodes and all that they wait for, less those that have been `met`.
fn ancestors<'g>(
    nodes: &Nodes<'g>,
    mut pending: Vec<&'g str>,
    met: &mut FxHashSet<&'g str>,
) -> Vec<&'g NodeDef> {
    let mut found = Vec::new();
    while let Some(name) = pending.pop() {
        if let Some(node) = nodes.get(name).filter(|_| met.insert(name)) {
            pending.extend(node.input.iter().map(|input| split(input).0));
            found.push(node);
        }
    }
    found
}

/// The variables that a node may assign. A function that assigns any may assign all that it can see.
fn targets<'g>(
    nodes: &Nodes<'g>,
    library: &FxHashMap<&str, &'g FunctionDef>,
    node: &'g NodeDef,
) -> Vec<&'g str> {
    let (mut pending, mut met, mut declared) = (vec![node], FxHashSet::default(), Vec::new());
    let mut assigns = false;
    while let Some(node) = pending.pop() {
        assigns |= dataflow::assigns(&node.op);
        declared.extend(variable_name(node));
        let values = node.attr.iter().filter_map(|entry| entry.value.as_ref());
        let named = values.flat_map(|value| {
            value.func.iter().chain(value.list.iter().flat_map(|list| &list.func))
        });
        let names = named.map(|function| &function.name[..]).chain([&node.op[..]]);
        let callees = names.filter(|name| met.insert(*name)).filter_map(|name| library.get(name));
        pending.extend(callees.flat_map(|callee| &callee.node_def));
    }
    if !assigns {
        return Vec::new();
    }
    let inputs = node.input.iter().filter(|input| !input.starts_with('^'));
    inputs.filter_map(|input| variable_behind(nodes, input)).chain(declared).collect()
}

/// Looks through the ops that pass a variable on.
fn variable_behind<'g>(nodes: &Nodes<'g>, input: &str) -> Option<&'g str> {
    let source = |node: &&'g NodeDef| {
        let op = node.op.trim_start_matches("Ref");
        let passes = matches!(op, "Identity" | "Switch" | "Enter") || dataflow::assigns(op);
        nodes.get(split(node.input.first().filter(|_| passes)?).0)
    };
    std::iter::successors(nodes.get(split(input).0), source)
        .take(crate::limits::NESTING)
        .find_map(variable_name)
}
