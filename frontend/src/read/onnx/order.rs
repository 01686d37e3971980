//! The order of a graph's nodes. The standard wants them sorted, but ONNX Runtime takes any order,
//! and so tools that edit graphs leave any.

use rustc_hash::FxHashMap;

use super::messages::Node;

/// Each node comes after those that it reads, and otherwise as in the file. In a cycle some node
/// comes too early, and then finds its input undefined.
pub fn sorted(nodes: &[Node]) -> Vec<&Node> {
    let mut producers = FxHashMap::default();
    for (position, node) in nodes.iter().enumerate() {
        let names = node.output.iter().filter(|name| !name.is_empty());
        producers.extend(names.map(|name| (&name[..], position)));
    }
    let (mut is_met, mut order) = (vec![false; nodes.len()], Vec::with_capacity(nodes.len()));
    let mut pending = Vec::from_iter((0..nodes.len()).rev().map(|position| (position, false)));
    while let Some((position, is_ready)) = pending.pop() {
        if is_ready {
            order.push(&nodes[position]);
        } else if !std::mem::replace(&mut is_met[position], true) {
            pending.push((position, true));
            reads(&nodes[position], &mut |name| {
                pending.extend(producers.get(name).map(|&producer| (producer, false)));
            });
        }
    }
    order
}

/// Visits the names that a node or its subgraphs read.
fn reads(node: &Node, visit: &mut dyn FnMut(&str)) {
    node.input.iter().for_each(|name| visit(name));
    for graph in node.subgraphs() {
        graph.node.iter().for_each(|inner| reads(inner, visit));
        graph.output.iter().for_each(|output| visit(&output.name));
    }
}
