//! The walk through a function and its regions, and the rewrites of ops that have regions.
//!
//! Constants move into the regions that capture them. Operands that no region uses go, and so do
//! the results of loops and branches that nothing needs.

use rustc_hash::FxHashMap;

use super::Options;
use crate::ir::builder::Tensors;
use crate::ops::{Case, Check, While};
use crate::{Builder, Function, Literal, Node, Op, Region, Result, Shape, Tensor, Value};

/// What a parameter of a region is to become.
#[derive(Clone, Copy)]
enum Role<'b> {
    /// The op itself supplies it.
    Own,
    /// It is this tensor of the enclosing function.
    Passed(Tensor<'b>),
    Unneeded,
}

/// What takes the place of an old parameter in a rebuilt region.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Binding {
    Parameter(usize),
    Splat(Literal),
    /// A constant, a size or an iota.
    Source(Op),
}

/// How to rebuild a region.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Plan {
    region: Region,
    parameters: Vec<Shape>,
    bindings: Vec<Binding>,
    results: Vec<Value>,
}

pub struct Simplifier {
    options: Options,
    /// Regions repeat, and are shared.
    rebuilt: FxHashMap<Plan, Region>,
}

impl Simplifier {
    pub fn new(options: Options) -> Self {
        Self { options, rebuilt: FxHashMap::default() }
    }

    /// Adds what `function` does for its side effects and for `results`, and returns those.
    pub fn inline<'b>(
        &mut self,
        builder: &'b Builder,
        function: &Function,
        arguments: &[Tensor<'b>],
        results: &[Value],
    ) -> Result<Vec<Tensor<'b>>> {
        let needed = needed_values(function, results);
        builder.inline_values(function, arguments, results, |node, operands| {
            let wanted = || node.results().map(|value| needed[value.index()]).collect::<Vec<_>>();
            match &node.op {
                Op::While(op) => self.add_loop(builder, op, operands, &wanted()),
                Op::Case(op) => self.add_case(builder, op, operands, &wanted()),
                Op::Check(Check { defines: None, .. })
                    if operands[0].splat().is_some_and(|holds| holds.bits(0) != 0) =>
                {
                    Ok(Vec::new())
                }
                Op::CustomCall(_) | Op::Cholesky(_) | Op::TriangularSolve(_)
                    if self.options.writes_out_matrices
                        && let Some(results) =
                            super::tiny_matrices::written_out(&node.op, operands) =>
                {
                    Ok(results)
                }
                Op::Extension(_) => Ok(builder.try_add(node.op.clone(), operands)?.into_vec()),
                op if op.regions().iter().all(|region| region.as_binary().is_some()) => {
                    Ok(builder.try_add(op.clone(), operands)?.into_vec())
                }
                op => {
                    let (own, captures) = operands.split_at(operands.len() - op.capture_count());
                    let mut roles =
                        vec![Role::Own; op.regions()[0].parameters().len() - captures.len()];
                    roles.extend(captures.iter().copied().map(Role::Passed));
                    let results =
                        op.regions().iter().map(|region| region.results().to_vec()).collect();
                    let (op, operands) = self.specialize(op.clone(), own, &roles, results)?;
                    if let Op::Reduce(op) = &op
                        && let Some(results) = super::narrowing::narrow_positions(op, &operands)?
                    {
                        return Ok(results);
                    }
                    Ok(builder.try_add(op, &operands)?.into_vec())
                }
            }
        })
    }

    /// A value that the body returns unchanged becomes a fixed operand.
    fn add_loop<'b>(
        &mut self,
        builder: &'b Builder,
        op: &While,
        operands: &[Tensor<'b>],
        wanted: &[bool],
    ) -> Result<Vec<Tensor<'b>>> {
        let (body, needed) = (&op.body, needed_loop_operands(op, wanted));
        let changes = |index: usize| {
            let Some(&next) = body.results().get(index) else { return false };
            let is_reset =
                body.splat(next).is_some_and(|value| Some(value) == operands[index].splat());
            next != body.parameters()[index] && !is_reset
        };
        let role = |index: usize| match (needed[index], changes(index)) {
            (true, true) => Role::Own,
            (false, true) => Role::Unneeded,
            (_, false) => Role::Passed(operands[index]),
        };
        let roles: Vec<_> = (0..operands.len()).map(role).collect();
        let carried: Vec<_> =
            (0..wanted.len()).filter(|&index| matches!(roles[index], Role::Own)).collect();
        let own: Vec<_> = carried.iter().map(|&index| operands[index]).collect();
        let results = vec![
            op.condition.results().to_vec(),
            carried.iter().map(|&index| body.results()[index]).collect(),
        ];
        let (mut op, all) = self.specialize(op.clone().into(), &own, &roles, results)?;
        if let Op::While(op) = &mut op
            && !self.options.exact_contractions
            && let Some(better) = super::accumulation::in_place(op, &all, self.options)?
        {
            *op = better;
        }
        // A loop with a side effect would stay once it was added, so it is rewritten first.
        let better = match &op {
            Op::While(op)
                if self.options.fold_constants && !own.is_empty() && !op.body.depends_on_data() =>
            {
                super::loops::rewrite(op, &all)?
            }
            _ => None,
        };
        let finals = better.map_or_else(|| builder.try_add(op, &all).map(Tensors::into_vec), Ok)?;
        let mut results = operands[..wanted.len()].to_vec();
        carried.into_iter().zip(finals).for_each(|(index, value)| results[index] = value);
        Ok(results)
    }

    /// A constant index inlines its branch, and an argument that every branch returns bypasses them.
    fn add_case<'b>(
        &mut self,
        builder: &'b Builder,
        op: &Case,
        operands: &[Tensor<'b>],
        wanted: &[bool],
    ) -> Result<Vec<Tensor<'b>>> {
        let (arguments, last) = (&operands[1..], op.branches.len() - 1);
        let chosen = operands[0].splat().map(|index| (index.i128(0) as usize).min(last));
        if let Some(branch) = chosen.or((last == 0).then_some(0)).map(|index| &op.branches[index]) {
            return self.inline(builder, branch, arguments, branch.results());
        }
        let known = |index: usize| {
            let returned =
                |branch: &Region| Some(arguments[branch.parameter_index(branch.results()[index])?]);
            let first = &op.branches[0];
            let bypassing = returned(first)
                .filter(|&value| op.branches.iter().all(|branch| returned(branch) == Some(value)));
            bypassing.or_else(|| {
                (!wanted[index]).then(|| builder.zeros(first.ty(first.results()[index])))
            })
        };
        let known: Vec<_> = (0..wanted.len()).map(known).collect();
        let kept = |branch: &Region| {
            branch
                .results()
                .iter()
                .zip(&known)
                .filter(|(_, known)| known.is_none())
                .map(|(&value, _)| value)
                .collect()
        };
        let roles: Vec<_> = arguments.iter().copied().map(Role::Passed).collect();
        let results = op.branches.iter().map(kept).collect();
        let (op, operands) = self.specialize(op.clone().into(), &operands[..1], &roles, results)?;
        let mut computed = builder.try_add(op, &operands)?.into_iter();
        Ok(known.into_iter().filter_map(|known| known.or_else(|| computed.next())).collect())
    }

    /// The op with each region simplified, its parameters in the given `roles` and with the given
    /// `results`. Its operands are the `own` ones and those that its regions still need.
    fn specialize<'b>(
        &mut self,
        mut op: Op,
        own: &[Tensor<'b>],
        roles: &[Role<'b>],
        results: Vec<Vec<Value>>,
    ) -> Result<(Op, Vec<Tensor<'b>>)> {
        let types = op.regions()[0].types(op.regions()[0].parameters());
        let own_count = roles.iter().filter(|role| matches!(role, Role::Own)).count();
        let (mut parameters, mut passed, mut places) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        let bind = |(role, ty): (&Role<'b>, Shape)| match *role {
            Role::Own => {
                parameters.push(ty);
                Binding::Parameter(parameters.len() - 1)
            }
            Role::Unneeded => Binding::Splat(Literal::from_bits(ty.element, 0)),
            Role::Passed(x) => match (x.splat(), x.op()) {
                (Some(scalar), _) => Binding::Splat(scalar),
                (_, Some(op @ (Op::Constant(_) | Op::Size(_) | Op::Iota(_)))) => {
                    Binding::Source(op)
                }
                _ => Binding::Parameter(*places.entry(x.value).or_insert_with(|| {
                    passed.push(x);
                    own_count + passed.len() - 1
                })),
            },
        };
        let bindings: Vec<_> = roles.iter().zip(types).map(bind).collect();
        parameters.extend(passed.iter().map(|x| x.ty()));

        let mut used: Vec<_> = (0..parameters.len()).map(|index| index < own_count).collect();
        for (region, results) in op.regions_mut().into_iter().zip(results) {
            let plan = Plan {
                region: region.clone(),
                parameters: parameters.clone(),
                bindings: bindings.clone(),
                results,
            };
            *region = self.rebuild(plan)?;
            let uses = region.use_counts();
            used.iter_mut()
                .zip(region.parameters())
                .for_each(|(used, value)| *used |= uses[value.index()] > 0);
        }
        if used.contains(&false) {
            let kept: Vec<_> = (0..used.len()).filter(|&index| used[index]).collect();
            for region in op.regions_mut() {
                *region = region.with_parameters(&kept)?.into();
            }
        }
        let passed =
            passed.into_iter().zip(&used[own_count..]).filter(|(_, used)| **used).map(|(x, _)| x);
        Ok((op, own.iter().copied().chain(passed).collect()))
    }

    fn rebuild(&mut self, plan: Plan) -> Result<Region> {
        if let Some(region) = self.rebuilt.get(&plan) {
            return Ok(region.clone());
        }
        let builder = super::simplifying(self.options);
        let parameters = builder.parameters(&plan.parameters);
        let argument = |(binding, &old): (&Binding, &Value)| match binding {
            Binding::Parameter(index) => parameters[*index],
            Binding::Splat(scalar) => {
                builder.constant(scalar.clone()).broadcast(&plan.region.ty(old).dims, &[])
            }
            Binding::Source(op) => builder.add(op.clone(), &[]),
        };
        let arguments: Vec<_> =
            plan.bindings.iter().zip(plan.region.parameters()).map(argument).collect();
        let results = self.inline(&builder, &plan.region, &arguments, &plan.results)?;
        let region = Region::from(builder.finish(&results)?);
        self.rebuilt.insert(plan, region.clone());
        Ok(region)
    }
}

/// For each value, whether `results` or a side effect may depend on it. It sees which operands of
/// a loop matter, so that dead values are found through a whole sequence of loops.
fn needed_values(function: &Function, results: &[Value]) -> Vec<bool> {
    let mut needed = vec![false; function.value_count()];
    results.iter().for_each(|value| needed[value.index()] = true);
    for node in function.nodes().iter().rev() {
        if !node.results().any(|value| needed[value.index()]) && !node.op.has_side_effect() {
            continue;
        }
        let matters = match &node.op {
            Op::While(op) => needed_loop_operands(
                op,
                &node.results().map(|value| needed[value.index()]).collect::<Vec<_>>(),
            ),
            _ => Vec::new(),
        };
        for (index, operand) in node.operands.iter().enumerate() {
            needed[operand.index()] |= matters.get(index).is_none_or(|&matters| matters);
        }
    }
    needed
}

/// For each operand of a loop, whether its condition, side effects or `wanted` results depend on it.
fn needed_loop_operands(op: &While, wanted: &[bool]) -> Vec<bool> {
    let (body, tested) = (&op.body, op.condition.use_counts());
    let is_root = |&(index, _): &(usize, &Value)| {
        wanted.get(index) == Some(&true) || tested[op.condition.parameters()[index].index()] > 0
    };
    let mut pending: Vec<Value> =
        body.parameters().iter().enumerate().filter(is_root).map(|(_, &value)| value).collect();
    let effects = body.nodes().iter().filter(|node| node.op.has_side_effect());
    pending.extend(effects.flat_map(|node: &Node| node.operands.iter().copied()));
    let (mut needed, mut visited) =
        (vec![false; body.parameters().len()], vec![false; body.nodes().len()]);
    while let Some(value) = pending.pop() {
        if let Some(index) = body.parameter_index(value) {
            if !std::mem::replace(&mut needed[index], true) {
                pending.extend(body.results().get(index));
            }
        } else if let Some(index) = body.node_index(value)
            && !std::mem::replace(&mut visited[index], true)
        {
            pending.extend(&body.nodes()[index].operands);
        }
    }
    needed
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::{F32, I32};
    use crate::ops::Case;
    use crate::{Builder, Function, Node, Tensor};

    fn last(function: &Function) -> &Node {
        function.nodes().last().unwrap()
    }

    #[test]
    fn loops_keep_only_what_changes_and_matters() {
        fn repeated(x: Tensor<'_>) -> Tensor<'_> {
            let (carried, fixed) = ([x, x.exp(), -x], [x.full_like(2.0), x.sin()]);
            let finals = x.builder.repeat(30, &carried, &fixed, |_, x, fixed| {
                Ok(vec![x[0] * fixed[0] + x[2], x[1] + fixed[1], x[2]])
            });
            finals.unwrap()[0]
        }
        let function = check(F32, &[2], repeated, "negate while");
        // The counter and one tensor are carried, and one tensor is fixed.
        assert_eq!((last(&function).results().len(), last(&function).operands.len()), (2, 3));
    }

    fn branch<'b>(index: Tensor<'b>, x: Tensor<'b>) -> Tensor<'b> {
        let types = [x.ty(), x.ty(), x.ty()];
        let first = Builder::function(&types, |_, x| vec![x[0] + x[0], x[1].exp(), x[2]]).unwrap();
        let second = Builder::function(&types, |_, x| vec![-x[0], x[1], x[2]]).unwrap();
        let case = Case { branches: vec![first.into(), second.into()] };
        let results = x.builder.try_add(case, &[index, x, x.sin(), x]).unwrap();
        results[0] * results[2]
    }

    #[test]
    fn a_constant_case_is_inlined() {
        check(F32, &[], |x| branch(x.builder.integer(I32, -1), x), "negate multiply");
    }

    #[test]
    fn cases_lose_unused_operands_and_results() {
        let function = check(F32, &[], |x| branch(x.convert(I32), x), "convert case multiply");
        let case = &function.nodes()[1];
        assert_eq!((case.results().len(), case.operands.len()), (1, 2));
    }
}
