//! What each kernel does, for a profile to show beside its time.

use hlo::ops::Fusion;
use hlo::{Location, Op, cost};

pub struct KernelSummary {
    /// Its number in the listings of `dump`.
    pub number: usize,
    pub address: usize,
    /// The ops other than moves, with the operand types of a product, and the first result's type.
    pub description: String,
    /// That of its dearest op, at its first use.
    pub location: Location,
    pub operations: u64,
    pub bytes: u64,
}

impl KernelSummary {
    pub fn new(number: usize, address: usize, Fusion { body, .. }: &Fusion) -> Self {
        let mut ops: Vec<String> = Vec::new();
        let is_work =
            |op: &Op| !op.is_view() && !matches!(op, Op::Constant(_) | Op::Materialize(_));
        for node in body.nodes().iter().filter(|node| is_work(&node.op)) {
            let name = match &node.op {
                Op::Contract(_) => {
                    let [lhs, rhs] = [0, 1].map(|side| body.ty(node.operands[side]));
                    format!("contract({lhs}, {rhs})")
                }
                op => op.name().into(),
            };
            if !ops.contains(&name) {
                ops.push(name);
            }
        }
        let ops = if ops.is_empty() { "copy".into() } else { ops.join(" ") };
        let dearest = body.nodes().iter().max_by_key(|node| cost::arithmetic(body, node));
        Self {
            number,
            address,
            description: format!("{ops} -> {}", body.ty(body.results()[0])).replace("tensor", ""),
            location: dearest.map_or(Location::UNKNOWN, |node| node.location),
            operations: cost::total_arithmetic(body),
            bytes: cost::traffic(body),
        }
    }
}
