//! `run --verify`: the generated code against the interpreter, and the hunt for where they part.
//!
//! If the results differ, the fused program is interpreted node by node, and each node is also
//! compiled by itself and given the same operands. So an error is blamed on the kernel that makes
//! it, and not on those that pass it on. If every kernel agrees, the passes are tried in turn.

use std::collections::HashMap;

use hlo::open::{Solution, Unknowns};
use hlo::{Builder, Function, Literal, Node, Op, Shape};
use plan::ops::Fusion;
use plan::{Part, Summary};

use super::choices::STAGES;
use super::comparison::Tolerance;
use crate::model::examining::Specialized;
use crate::pipeline::Planned;
use crate::{Error, Model, Options, Result, Stage, Tensor};

pub fn verify(
    model: &Model,
    (arguments, results): (&[Tensor], &[Tensor]),
    tolerance: Tolerance,
    options: &Options,
) -> Result<()> {
    // The interpreter's program owes nothing to the reasoning about open sizes.
    let types = super::types(arguments);
    let fixed = model.specialized(&types, options)?;
    let mut expected = interpret(model, &fixed.function, &fixed.values(arguments), options)?;
    expected.truncate(results.len());
    let cause = || {
        let mut unknowns = Unknowns::new(model.declared_sizing(Some(&types))?, Some(&types))?;
        let ((model, planned), mut solution) =
            (model.opened(&mut unknowns, options)?, Solution::default());
        model.sizing.solve(types.iter(), &mut solution)?;
        let (model, planned, symbols) = (&model, &planned, &solution.symbols);
        let mut hunt = Hunt { model, planned, symbols, options, tolerance, loaded: HashMap::new() };
        hunt.cause(&model.values(arguments), &expected)
    };
    let pairs = results.iter().zip(&expected).enumerate();
    let pairs = pairs.map(|(number, (found, expected))| (number, found.into(), expected));
    tolerance.judge("the interpreter's", &model.result_names(), pairs).map_err(|mut error| {
        error.0.extend(cause().unwrap_or_else(|found| found).0);
        error
    })
}

fn interpret(
    model: &Model,
    function: &Function,
    values: &[Literal],
    options: &Options,
) -> Result<Vec<Literal>> {
    hlo::interpret(function, values, &|call, operands| options.library.evaluate(call, operands))
        .map_err(|error| model.error(error))
}

struct Hunt<'h> {
    model: &'h Specialized<'h>,
    planned: &'h Planned,
    /// The values of the open sizes.
    symbols: &'h [usize],
    options: &'h Options,
    tolerance: Tolerance,
    loaded: HashMap<(Op, Vec<Shape>), runtime::Model>,
}

impl Hunt<'_> {
    fn interpret(&self, function: &Function, values: &[Literal]) -> Result<Vec<Literal>> {
        let fixed = function.is_open().then(|| function.at(self.symbols)).transpose()?;
        interpret(self.model.model, fixed.as_ref().unwrap_or(function), values, self.options)
    }

    /// The first of some results that differs, and how.
    fn difference(&self, found: &[Literal], expected: &[Literal]) -> Option<(usize, String)> {
        let mut pairs = found.iter().zip(expected).enumerate();
        pairs.find_map(|(number, (a, b))| Some((number, self.tolerance.compare(a, b).err()?)))
    }

    /// A kernel that differs ends the walk as an error. Any other cause is returned.
    fn cause(&mut self, values: &[Literal], expected: &[Literal]) -> Result<Error> {
        // A kernel cannot run by itself if its sizes come from the data.
        let parts = &self.planned.parts;
        let has_kernels_alone = !parts.iter().any(|part| part.function.depends_on_data());
        let mut prepared = Vec::new();
        for Part { function, inputs, .. } in parts.iter().filter(|_| has_kernels_alone) {
            let all = [values, &prepared].concat();
            prepared =
                self.walk(function, inputs.iter().map(|&input| all[input].clone()).collect())?;
        }
        if has_kernels_alone && self.difference(&prepared, expected).is_none() {
            return Ok(Error::new(
                "each fusion agrees with the interpreter by itself, and so do the passes. Either \
                 small differences in rounding add up, or the code between the kernels is wrong",
            ));
        }
        let mut first = "fused";
        let is_pass = |stage| (Stage::Simplified..Stage::Fused).contains(stage);
        for &(name, stage, _) in STAGES.iter().filter(|(_, stage, _)| is_pass(stage)) {
            let results = self.interpret(&self.model.after(stage)?, values)?;
            if self.difference(&results, expected).is_some() {
                first = name;
                break;
            }
        }
        if !has_kernels_alone {
            return Ok(Error::new(format!(
                "the results first differ in the program that `lower --to {first}` prints, or in its code"
            )));
        }
        Ok(Error::new(format!(
            "each fusion agrees with the interpreter, but a pass changes the results: they first \
             differ in the program that `lower --to {first}` prints"
        )))
    }

    fn walk(&mut self, function: &Function, arguments: Vec<Literal>) -> Result<Vec<Literal>> {
        let mut values: HashMap<_, _> =
            function.parameters().iter().copied().zip(arguments).collect();
        let mut uses = function.use_counts();
        for node in function.nodes() {
            let operands = node.operands.iter().map(|operand| values[operand].clone()).collect();
            for operand in &node.operands {
                uses[operand.index()] -= 1;
                if uses[operand.index()] == 0 {
                    values.remove(operand);
                }
            }
            values.extend(node.results().zip(self.step(function, node, operands)?));
        }
        Ok(function.results().iter().map(|result| values[result].clone()).collect())
    }

    fn step(
        &mut self,
        function: &Function,
        node: &Node,
        mut operands: Vec<Literal>,
    ) -> Result<Vec<Literal>> {
        match &node.op {
            Op::While(op) => {
                let fixed = operands.split_off(op.body.results().len());
                while self.walk(&op.condition, [&operands[..], &fixed].concat())?[0].bits(0) != 0 {
                    operands = self.walk(&op.body, [&operands[..], &fixed].concat())?;
                }
                Ok(operands)
            }
            Op::Case(op) => {
                let branch = (operands.remove(0).i128(0) as usize).min(op.branches.len() - 1);
                self.walk(&op.branches[branch], operands)
            }
            _ => self.check(node, function.types(&node.operands), &operands),
        }
    }

    /// The interpreter's results for a node, if its own code agrees.
    fn check(
        &mut self,
        node: &Node,
        types: Vec<Shape>,
        operands: &[Literal],
    ) -> Result<Vec<Literal>> {
        let alone = Builder::try_function(&types, |builder, parameters| {
            builder.set_location(node.location);
            Ok(builder.try_add(node.op.clone(), parameters)?.into_vec())
        })?;
        let expected = self.interpret(&alone, operands)?;
        if matches!(node.op, Op::Constant(_) | Op::Check(_) | Op::CustomCall(_)) {
            return Ok(expected);
        }
        let key = (node.op.clone(), types);
        if !self.loaded.contains_key(&key) {
            self.loaded
                .insert(key.clone(), self.model.load_alone(alone, self.symbols, self.options)?);
        }
        let mut arguments: Vec<_> = operands.iter().cloned().map(Tensor::from).collect();
        arguments.extend(self.model.witnesses(self.symbols)?);
        let mut instance = self.loaded[&key].instance()?;
        let found: Vec<_> = instance.call(&arguments)?.iter().map(Literal::from).collect();
        let Some((result, how)) = self.difference(&found, &expected) else { return Ok(expected) };
        let (what, location) = match node.op.extension::<Fusion>() {
            Some(fusion) => {
                let number = self.planned.kernels.iter().position(|kernel| kernel == fusion);
                let name = number.map(|number| format!("kernel {number}: ")).unwrap_or_default();
                let summary = Summary::new(fusion);
                (format!("{name}{}", summary.description), summary.location)
            }
            None => (format!("{}, in registers", node.op.name()), node.location),
        };
        let message =
            format!("the first fusion that differs is {what}\nin its result {result}, {how}");
        Err(self.model.model.error(hlo::Error::new(message).at(location)))
    }
}
