//! The ops whose whole job is to raise an error.

use hlo::ops::Check;
use hlo::{Result, Tensor, require};

use super::{Lowering, on_values};
use crate::lower::{Object, Source, Value, Values};

pub const OPS: &[Lowering] = &[
    on_values("Assert", assert).stateful(),
    formula!("CheckNumerics", |op, [x]| finite(op, x)?).stateful(),
    formula!("CheckNumericsV2", |op, [x]| finite(op, x)?).stateful(),
];

/// A model's own text, as part of a message of one line.
fn quoted(text: &str) -> String {
    Check::escape(&text.replace(char::is_control, " "))
}

/// The message has the data that are constant strings, and the first few numbers.
fn assert<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (condition, data) = op.first_and_rest()?;
    let condition = op.tensor(condition)?;
    require!(condition.count().equals(1)?, "expected a scalar condition, found {}", condition.ty());
    let most = usize::try_from(op.integer_or("summarize", 3)?).unwrap_or(usize::MAX);
    let (mut items, mut shown) = (String::new(), Vec::new());
    for &item in data {
        let text = match (item, op.scope.object(item)) {
            (_, Some(Object::Text(text))) => quoted(&text),
            (Value::Tensor(item), _) if !item.element().is_complex() => {
                let count = (item.count().least().max(0) as usize)
                    .min(most)
                    .min(Check::MOST_SHOWN - shown.len());
                shown.extend((0..count).map(|i| item.reshape(&[item.count()]).index_axis(0, i)));
                vec!["{}"; count].join(" ") + if item.count() != count { "..." } else { "" }
            }
            _ => continue,
        };
        items += &format!("{} [{text}]", if items.is_empty() { ":" } else { "" });
    }
    op.check(condition, format!("assertion failed{items}"), &shown);
    Ok(Values::new())
}

fn finite<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let label = quoted(op.text_or("message", "")?);
    let message = format!("{label}: the tensor has NaN or infinite values, such as {{}}");
    op.check(x.is_finite(), message.trim_start_matches(": "), &[x]);
    Ok(x)
}
