//! Attention whose past is one matrix for each head.

use hlo::ElementType::F32;
use hlo::{Builder, Dim, Result, Tensor, require};

use super::arguments::{share, sizes_of};
use super::{Lowering, many};
use crate::lower::{Source, Tensors};
use crate::math::attention::{blend, join_heads, split_heads};
use crate::math::loops::Scan;

pub const OPS: &[Lowering] = &[many("LinearAttention", linear_attention)];

/// Repeats each head, so that there are `count`.
fn repeated(x: Tensor, count: usize) -> Result<Tensor> {
    let [batch, heads, length, depth] = sizes_of(x, "the heads")?;
    let spread =
        x.unreduce(&[batch, heads, share(count.into(), heads, "heads")?, length, depth], &[2]);
    Ok(spread.reshape(&[batch, count.into(), length, depth]))
}

fn linear_attention<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([queries, keys, values], element) =
        (op.leading()?.map(|x| x.convert(F32)), op.needed(0)?.element());
    let (query_heads, key_heads) =
        (op.positive("q_num_heads", None)?, op.positive("kv_num_heads", None)?);
    let heads = Some(op.size_or("v_num_heads", 0)?).filter(|&count| count > 0).unwrap_or(key_heads);
    let queries = repeated(split_heads(queries, query_heads)?, query_heads.max(heads))?;
    let (keys, values) =
        (repeated(split_heads(keys, key_heads)?, heads)?, split_heads(values, heads)?);
    let [batch, _, length, depth] = sizes_of(keys, "the keys")?;
    let rule = op.word("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let (decays, corrects) = (rule.starts_with("gated"), rule.ends_with("delta"));
    require!(
        [op.given(4).is_some(), op.given(5).is_some()] == [decays, corrects],
        "the decay and the beta that are given do not suit the rule {rule:?}"
    );
    let mut inputs = vec![queries, keys, values];
    if let Some(decay) = op.given(4) {
        inputs.push(split_heads(decay.convert(F32), heads)?.exp());
    }
    inputs.extend(op.given(5).map(|beta| beta.convert(F32).transpose(&[0, 2, 1]).insert_axis(3)));
    let ty = values.ty().with_dims(&[batch, heads.into(), depth, values.size(3)]);
    let state = op.given(3).map_or_else(|| op.builder.zeros(&ty), |past| past.convert(F32));
    op.builder.status()?;
    for input in &inputs {
        require!(input.size(2).equals(length)?, "the inputs differ in length");
    }

    let slices = inputs.iter().map(|x| x.ty().with_dims(&[x.size(0), x.size(1), x.size(3)]));
    let body = Builder::try_function(&Vec::from_iter(slices.chain([ty])), |_, all| {
        let (key, mut value, mut state) = (all[1].insert_axis(3), all[2], all[all.len() - 1]);
        if decays {
            state = state * all[3].insert_axis(3);
        }
        if corrects {
            value = all[all.len() - 2] * (value - (state * key).sum(&[2]));
        }
        state = state + key * value.insert_axis(2);
        let output = blend(all[0].insert_axis(2), state)?.remove_axis(2);
        Ok(if op.output_count() > 2 { vec![output, state, state] } else { vec![output, state] })
    })?;
    let scan = Scan { axis: 2, length, is_reversed: false, body: body.into() };
    let results = scan.apply(op.builder, &inputs, &[state], &[])?;
    let usual = (Dim::needed(depth)? as f64).sqrt().recip();
    let scale = Some(op.number_or("scale", 0.0)?).filter(|&scale| scale != 0.0).unwrap_or(usual);
    let kept = op.given(3).map_or(element, |past| past.element());
    let history = (results.len() > 2).then(|| results[1].transpose(&[0, 2, 1, 3, 4]).convert(kept));
    let first =
        [join_heads(results[0] * scale).convert(element), results[results.len() - 1].convert(kept)];
    Ok(first.into_iter().chain(history).collect())
}
