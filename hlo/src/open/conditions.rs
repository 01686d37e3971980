//! What the symbols of a function must satisfy: the constraints of its ops that could not be
//! proved, and its checks that depend on sizes alone.

use rustc_hash::FxHashSet;

use crate::error::Stated;
use crate::ops::{Binary, Check, Direction};
use crate::{Builder, Dim, Function, Location, Op, Result, Tensor};

#[derive(Clone, Debug)]
pub struct Condition {
    /// Must not be negative.
    pub slack: Dim,
    /// Whether it must be zero.
    pub is_exact: bool,
    pub check: Check,
    pub shown: Vec<Dim>,
    pub location: Location,
}

impl Condition {
    pub fn admits(&self, slack: i64) -> bool {
        slack == 0 || slack > 0 && !self.is_exact
    }

    pub(super) fn is_proved(&self) -> bool {
        self.slack == 0 || !self.is_exact && self.slack.least() >= 0
    }

    /// That `a` is at most `b`.
    pub(super) fn at_most(what: &str, [a, b]: [Dim; 2], location: Location) -> Self {
        let message = format!(
            "{} {{}} against {{}}",
            Check::escape(&format!("{what} needs {a} <= {b}, found"))
        );
        Self {
            slack: b - a,
            is_exact: false,
            check: Check::new(message),
            shown: vec![a, b],
            location,
        }
    }
}

/// The constraints of every op, at any depth.
pub fn of_ops(function: &Function) -> Vec<Condition> {
    let (mut conditions, mut seen) = (Vec::new(), FxHashSet::default());
    let (mut pending, mut visited) = (vec![function], FxHashSet::default());
    while let Some(function) = pending.pop() {
        for node in function.nodes() {
            pending.extend(
                node.op
                    .regions()
                    .into_iter()
                    .filter(|&region| visited.insert(region))
                    .map(|region| &**region),
            );
            let pairs = function
                .inequalities(node)
                .into_iter()
                .filter(|&[a, b]| !(b - a).depends_on_data());
            let unproved = pairs.filter(|&[a, b]| !a.is_at_most(b) && seen.insert(b - a));
            conditions.extend(
                unproved.map(|pair| Condition::at_most(node.op.name(), pair, node.location)),
            );
        }
    }
    conditions
}

/// The function less its checks on sizes alone, and those.
pub fn lifted(function: &Function) -> Result<(Function, Vec<Condition>)> {
    let mut conditions = Vec::new();
    if !function.nodes().iter().any(|node| matches!(node.op, Op::Check(_))) {
        return Ok((function.clone(), conditions));
    }
    let rest =
        Builder::try_function(&function.types(function.parameters()), |builder, parameters| {
            builder.inline_with(function, parameters, |node, operands| {
                if let Op::Check(check) = &node.op
                    && check.is_optional()
                    && builder.evaluate(operands[0]).is_none()
                    && let Some(parts) = parts(operands[0], MOST_PARTS)
                    && let Some(shown) = operands[1..]
                        .iter()
                        .map(|&x| builder.evaluate_sizes(x))
                        .collect::<Option<Vec<_>>>()
                    && !parts
                        .iter()
                        .map(|part| &part.0)
                        .chain(shown.iter().flatten())
                        .any(|size| size.depends_on_data())
                {
                    let (shown, location) = (shown.concat(), node.location);
                    let condition = |(slack, is_exact)| Condition {
                        slack,
                        is_exact,
                        check: check.clone(),
                        shown: shown.clone(),
                        location,
                    };
                    conditions.extend(parts.into_iter().map(condition));
                    return Ok(Vec::new());
                }
                Ok(builder.try_add(node.op.clone(), operands)?.into_vec())
            })
        })?;
    Ok((rest, conditions))
}

/// What the checks of a function say of its sizes alone.
pub fn stated(function: &Function) -> Result<Box<[Stated]>> {
    let plain = |Condition { slack, is_exact, location, .. }| Stated { slack, is_exact, location };
    Ok(lifted(function)?.1.into_iter().map(plain).collect())
}

/// How deeply a test is taken apart.
const MOST_PARTS: usize = 6;

/// The slacks under which every element of `test` is true, and whether each must be zero.
fn parts(test: Tensor, depth: usize) -> Option<Vec<(Dim, bool)>> {
    let (builder, x) = (test.builder, test.operands());
    let of_all =
        || Some(x.iter().map(|&x| parts(x, depth - 1)).collect::<Option<Vec<_>>>()?.concat());
    match test.op()? {
        Op::Compare(op) if op.direction != Direction::Ne => {
            let pairs =
                builder.evaluate_sizes(x[0])?.into_iter().zip(builder.evaluate_sizes(x[1])?);
            let slack = |(a, b): (Dim, Dim)| match op.direction {
                Direction::Lt => b - a - 1,
                Direction::Le => b - a,
                Direction::Gt => a - b - 1,
                _ => a - b,
            };
            Some(pairs.map(|pair| (slack(pair), op.direction == Direction::Eq)).collect())
        }
        Op::Binary(Binary::And) | Op::Reshape(_) if depth > 0 => of_all(),
        Op::Reduce(op) if depth > 0 && op.body.as_monoid() == Some(Binary::And) => of_all(),
        _ => {
            Some(builder.evaluate_sizes(test)?.into_iter().map(|flag| (flag - 1, false)).collect())
        }
    }
}
