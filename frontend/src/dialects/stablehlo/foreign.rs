//! Custom calls for a host that hands them to XLA's handlers. Those see memory, so layouts, aliases and
//! tokens matter to them.

use hlo::ops::{CustomCall, Foreign, inverse_permutation, pick};
use hlo::{Axes, Dims, Result, Tensor};

use super::custom_call::setting;
use crate::lower::{Source, Tensors};
use crate::source::{Attribute, Op, Type};

/// Whether the host takes the calls of a target that it has no function for.
pub fn is_foreign(op: &Source, target: &str) -> bool {
    let has_kernel = op.frame.context.composites.treatment.has_kernel;
    has_kernel.is_some_and(|has_kernel| has_kernel(Foreign::TARGET) && !has_kernel(target))
}

/// The layouts and aliases have been checked.
pub fn call<'b>(op: &Source<'b>, call: CustomCall, operands: &[Tensor<'b>]) -> Result<Tensors<'b>> {
    let results = match op.result_types().collect::<Vec<_>>()[..] {
        [Type::Tuple(tuple)] => tuple.items.iter().collect(),
        ref results => results.to_vec(),
    };
    let is_token = [op.operand_types().collect(), results]
        .map(|types: Vec<_>| Vec::from_iter(types.into_iter().map(|ty| *ty == Type::Token)));
    let dims: [Vec<Dims>; 2] = [
        operands.iter().map(|x| x.dims()).collect(),
        call.results.iter().map(|ty| ty.dims.clone()).collect(),
    ];
    // The axes of each tensor, outermost first.
    let orders = |side: usize, name: &str| -> Result<Vec<Axes>> {
        let layouts = op.optional(name, "a list of layouts", Attribute::rows)?.unwrap_or_default();
        let mut layouts = layouts.into_iter().zip(&is_token[side]).filter(|pair| !pair.1);
        let order = |dims: &Dims| match layouts.next().filter(|pair| pair.0.len() == dims.len()) {
            Some((layout, _)) => layout.iter().rev().map(|&axis| axis as usize).collect(),
            None => (0..dims.len()).collect(),
        };
        Ok(dims[side].iter().map(order).collect())
    };
    let orders = [orders(0, "operand_layouts")?, orders(1, "result_layouts")?];
    let shapes = [0, 1].map(|side| {
        let mut shapes = Vec::from_iter(dims[side].iter().cloned().map(Some));
        for place in (0..is_token[side].len()).filter(|&place| is_token[side][place]) {
            shapes.insert(place.min(shapes.len()), None);
        }
        shapes
    });
    let mut aliases = Vec::new();
    let stated =
        op.optional("output_operand_aliases", "a list", Attribute::list)?.unwrap_or_default();
    for alias in stated.iter().filter_map(Attribute::dictionary) {
        let result = alias.sizes_or_empty("output_tuple_indices")?.first().copied().unwrap_or(0);
        let pair = [(0, alias.size("operand_index")?), (1, result)];
        if pair.iter().all(|&(side, place)| matches!(shapes[side].get(place), Some(Some(_)))) {
            aliases.push(pair.map(|(side, place)| shapes[side][..place].iter().flatten().count()));
        }
    }
    let sharding = op.op.attributes.get("sdy.sharding").and_then(|own| own.list()?.first());
    let device = match sharding.filter(|_| op.is_shared_by_devices()) {
        Some(sharding) => op.mesh(sharding)?.only_device(),
        None => None,
    };
    if [Foreign::ON_BLOCKS, Foreign::INSPECTION].contains(&&*call.target) {
        op.by_hand(|| ());
    }
    let attributes = op.get(Op::TYPED_CONFIG).map_or(Ok(call.config), setting)?;
    let laid_out =
        call.results.iter().zip(&orders[1]).map(|(ty, order)| ty.with_dims(&pick(&ty.dims, order)));
    let foreign = Foreign { target: call.target, attributes, shapes, aliases, device };
    let operands: Tensors =
        operands.iter().zip(&orders[0]).map(|(x, order)| x.transpose(order)).collect();
    let results =
        op.add_many(foreign.into_call(laid_out.collect(), call.has_side_effect), &operands)?;
    Ok(results
        .iter()
        .zip(&orders[1])
        .map(|(x, order)| x.transpose(&inverse_permutation(order)))
        .collect())
}
