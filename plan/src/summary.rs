//! What each kernel does, for a profile to show beside its time.

use hlo::ops::pick;
use hlo::{Location, Op};

use crate::cost;
use crate::ops::{Contract, Fusion};

pub struct Summary {
    /// The ops other than moves, with the operand types of a product, and the first result's type.
    pub description: String,
    /// That of its dearest op, at its first use.
    pub location: Location,
    pub operations: u64,
    pub bytes: u64,
}

impl Summary {
    pub fn new(Fusion { body, .. }: &Fusion) -> Self {
        let mut ops: Vec<String> = Vec::new();
        let is_work = |op: &Op| !op.is_view() && !matches!(op, Op::Constant(_) | Op::Barrier(_));
        for node in body.nodes().iter().filter(|node| is_work(&node.op)) {
            let name = match &node.op {
                op if let Some(op) = op.extension::<Contract>() => {
                    let [lhs, rhs] = [0, 1].map(|side| {
                        let dims = pick(&op.sizes, [&op.lhs, &op.rhs][side]);
                        body.ty(node.operands[side]).with_dims(&dims)
                    });
                    match op.blocks {
                        Some(blocks) => format!(
                            "contract({lhs}, {} x {} bits in blocks of {})",
                            op.sizes[1], blocks.bits, blocks.len
                        ),
                        None => format!("contract({lhs}, {rhs})"),
                    }
                }
                op => op.name().into(),
            };
            if !ops.contains(&name) {
                ops.push(name);
            }
        }
        let ops = if ops.is_empty() { "copy".into() } else { ops.join(" ") };
        let dearest = body.nodes().iter().max_by_key(|node| hlo::cost::arithmetic(body, node));
        Self {
            description: format!("{ops} -> {}", body.ty(body.results()[0])).replace("tensor", ""),
            location: dearest.map_or(Location::UNKNOWN, |node| node.location),
            operations: hlo::cost::total_arithmetic(body),
            bytes: cost::traffic(body),
        }
    }
}
