//! Orders the parts of a fused function. They keep the source's order, except that an update waits
//! for the other readers of its operand where it can, so that it can be made in place. And what the
//! caller would see waits for the checks that do not need it, so that a failure changes nothing.

use std::collections::BTreeSet;

use super::Part;
use super::access::updated_operands;
use hlo::{Function, Node, Op};

pub fn schedule(function: &Function, parts: &[Part]) -> Vec<usize> {
    let mut producers = vec![None; function.value_count()];
    let mut readers = vec![Vec::new(); function.value_count()];
    let mut successors = vec![Vec::new(); parts.len()];
    let mut missing = vec![0; parts.len()];
    let mut last_effect = None;
    for (number, part) in parts.iter().enumerate().rev() {
        let has_effect = function.nodes()[part.root].op.has_side_effect();
        let has_data_sizes =
            || part.nodes.iter().any(|&node| function.has_data_sizes(&function.nodes()[node]));
        let effect = if has_effect {
            last_effect.replace(number)
        } else {
            last_effect.filter(|_| has_data_sizes())
        };
        for before in
            part.inputs.iter().map(|input| producers[input.index()]).chain([effect]).flatten()
        {
            Vec::push(&mut successors[before], number);
            missing[number] += 1;
        }
        part.inputs.iter().for_each(|input| readers[input.index()].push(number));
        part.outputs.iter().for_each(|output| producers[output.index()] = Some(number));
    }

    if let Some((check, writers)) = writers_after_checks(function, parts, &successors) {
        writers.iter().for_each(|&writer| missing[writer] += 1);
        successors[check].extend(writers);
    }

    let mut unread: Vec<_> = readers.iter().map(Vec::len).collect();
    let must_wait = |number: usize, unread: &[usize]| {
        let node = &function.nodes()[parts[number].root];
        let updated = if matches!(node.op, Op::Case(_)) {
            1..node.operands.len()
        } else {
            updated_operands(node)
        };
        node.operands[updated]
            .iter()
            .any(|&operand| unread[operand.index()] > 1 && !super::is_tiny(function.ty(operand)))
    };
    // Parts are numbered from the end, so the greatest number comes first.
    let mut ready: BTreeSet<_> = (0..parts.len()).filter(|&number| missing[number] == 0).collect();
    let mut waiting = BTreeSet::new();
    let mut order = Vec::with_capacity(parts.len());
    loop {
        let number = match ready.pop_last() {
            Some(number) if must_wait(number, &unread) => {
                waiting.insert(number);
                continue;
            }
            Some(number) => number,
            None => match waiting.pop_last() {
                Some(number) => number,
                None => return order,
            },
        };
        order.push(number);
        for input in &parts[number].inputs {
            unread[input.index()] -= 1;
            if unread[input.index()] == 1 {
                ready.extend(readers[input.index()].iter().filter(|reader| waiting.remove(reader)));
            }
        }
        for &successor in &successors[number] {
            missing[successor] -= 1;
            if missing[successor] == 0 {
                ready.insert(successor);
            }
        }
    }
}

/// The last part that makes a check, and those that write a result or update a parameter, and that
/// no check needs. Parts are numbered from the end.
fn writers_after_checks(
    function: &Function,
    parts: &[Part],
    successors: &[Vec<usize>],
) -> Option<(usize, Vec<usize>)> {
    let is_check = |node: &Node| matches!(node.op, Op::Check(_));
    let last = parts.iter().position(|part| {
        let root = &function.nodes()[part.root];
        let mut regions = root.op.regions().into_iter().filter(|region| region.has_side_effect());
        is_check(root) || regions.any(|region| region.nested_nodes().any(is_check))
    })?;
    let mut is_needed = vec![false; parts.len()];
    for number in last..parts.len() {
        is_needed[number] = number == last || successors[number].iter().any(|&n| is_needed[n]);
    }
    let mut is_seen = vec![false; function.value_count()];
    for mut result in function.results().iter().copied() {
        while let Some(Node { op: Op::Reshape(_), operands, .. }) = function.node(result) {
            result = operands[0];
        }
        is_seen[result.index()] = true;
    }
    let writes = |part: &Part| {
        let root = &function.nodes()[part.root];
        part.outputs.iter().any(|output| is_seen[output.index()])
            || root.operands[updated_operands(root)].iter().any(|&x| function.node(x).is_none())
    };
    let earlier = last..parts.len();
    Some((last, earlier.filter(|&number| !is_needed[number] && writes(&parts[number])).collect()))
}
