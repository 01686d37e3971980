//! The gradient of a loop that reads a few rows of a table adds, in each step, a tensor that is zero but
//! for those rows. Only they need to be touched.

use crate::ops::{Binary, While};
use crate::{Builder, Op, Result, Tensor};

/// How many ops a match looks through.
const MOST_STEPS: usize = 64;

fn is_zero(x: Tensor) -> bool {
    x.splat().is_some_and(|x| x.bits(0) == 0)
}

/// The loop with such sums as updates, if it has any. Adding zero would turn a negative zero positive,
/// but a sum that starts from zero never has one.
pub fn in_place(op: &While, operands: &[Tensor], rules: super::Options) -> Result<Option<While>> {
    let body = &op.body;
    let is_total = |position: usize| {
        let is_added =
            body.node(body.results()[position]).is_some_and(|node| node.op == Binary::Add.into());
        is_added
            && operands[position].rank() > 0
            && (operands[position].element().is_integer() || is_zero(operands[position]))
    };
    let totals = Vec::from_iter((0..body.results().len()).filter(|&position| is_total(position)));
    let updates = |op: &Op| matches!(op, Op::DynamicUpdateSlice(_) | Op::Scatter(_));
    if totals.is_empty() || !body.nodes().iter().any(|node| updates(&node.op)) {
        return Ok(None);
    }
    let builder = Builder::new();
    let parameters = builder.parameters(&body.types(body.parameters()));
    let (mut results, mut is_changed) = (builder.inline(body, &parameters)?, false);
    for position in totals {
        if let Some(sum) = summed(results[position], parameters[position], &mut MOST_STEPS.clone())
        {
            is_changed |= std::mem::replace(&mut results[position], sum) != sum;
        }
    }
    let simplified = || super::simplify(&builder.finish(&results)?, &rules);
    let body = is_changed.then(simplified).transpose()?;
    Ok(body.map(|body| While { body: body.into(), condition: op.condition.clone() }))
}

/// The same as `sum`, if that is `total` plus some terms.
fn summed<'b>(sum: Tensor<'b>, total: Tensor<'b>, budget: &mut usize) -> Option<Tensor<'b>> {
    if sum == total {
        return Some(total);
    }
    *budget = budget.checked_sub(1)?;
    let (Binary::Add, terms) = sum.as_op::<Binary, 2>()? else { return None };
    (0..2).find_map(|side| {
        let (mut operands, term) = (terms, terms[1 - side]);
        operands[side] = summed(terms[side], total, budget)?;
        Some(
            updated(operands[side], term, &mut MOST_STEPS.clone())
                .unwrap_or_else(|| operands[0] + operands[1]),
        )
    })
}

/// `total + term`, if the term is zero nearly everywhere.
fn updated<'b>(total: Tensor<'b>, term: Tensor<'b>, budget: &mut usize) -> Option<Tensor<'b>> {
    *budget = budget.checked_sub(1)?;
    match (term.op()?, &term.operands()[..]) {
        _ if is_zero(term) => Some(total),
        (Op::DynamicUpdateSlice(_), &[whole, update, ref starts @ ..]) if is_zero(whole) => {
            Some(total.dynamic_update_slice(
                total.dynamic_slice(starts, &update.sizes()) + update,
                starts,
            ))
        }
        (Op::Scatter(op), &[whole, indices, updates])
            if op.body.as_binary() == Some(Binary::Add) =>
        {
            Some(total.builder.add(*op, &[updated(total, whole, budget)?, indices, updates]))
        }
        (Op::Binary(Binary::Add), &[first, second]) => {
            let so_far = updated(total, first, budget)?;
            updated(so_far, second, budget)
        }
        (Op::Reshape(_), &[inner]) => {
            Some(updated(total.reshape(&inner.sizes()), inner, budget)?.reshape(&total.sizes()))
        }

        _ => None,
    }
}
