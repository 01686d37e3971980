//! A generated program, and its shrinking.

use std::fmt;

use hlo::interpreter::no_custom_calls;
use hlo::{Builder, Function, Literal, Value, interpret};

use super::compare::{Tolerance, describe};
use super::generator::Generator;
use super::source::Source;

/// What a check is given.
pub struct Case {
    /// For the check's own choices.
    pub seed: u64,
    pub function: Function,
    pub arguments: Vec<Literal>,
    pub expected: Vec<Literal>,
    pub tolerances: Vec<Tolerance>,
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        for line in self.function.to_string().lines() {
            writeln!(out, "{line:.400}")?;
        }
        for (index, argument) in self.arguments.iter().enumerate() {
            let elements: Vec<_> = argument
                .elements()
                .take(SHOWN)
                .map(|bits| describe(argument.ty().element, bits))
                .collect();
            let rest = if argument.ty().len() > SHOWN { ", ..." } else { "" };
            writeln!(out, "%arg{index} = [{}{rest}]", elements.join(", "))?;
        }
        Ok(())
    }
}

pub struct Program {
    seed: u64,
    /// It returns every value that can be compared.
    whole: Function,
    tolerances: Vec<Tolerance>,
    /// What each value of `whole` is, where that is known.
    values: Vec<Option<Literal>>,
    /// Which of the results of `whole` are returned.
    results: Vec<usize>,
    /// The values that are parameters instead of being computed.
    cuts: Vec<Value>,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let (builder, source) = (Builder::new(), Source::new(seed));
        let (limit, steps) = match source.below(100) {
            0..5 => (source.pick(&[20_000, 60_000, 200_000]), 5),
            5..15 => (source.pick(&[12, 100, 600]), 80),
            _ => (source.pick(&[12, 100, 100, 600, 600, 3000]), 16),
        };
        let g = Generator::new(&builder, &source, limit, 0);
        g.run(source.size(1..=steps));
        let (offered, tolerances): (Vec<_>, Vec<_>) = g.values.take().into_iter().unzip();
        let (whole, arguments) = (builder.finish(&offered).unwrap(), g.arguments.take());

        let mut values = vec![None; whole.value_count()];
        let computed = interpret(&whole, &arguments, &no_custom_calls).unwrap();
        let known =
            whole.results().iter().zip(computed).chain(whole.parameters().iter().zip(arguments));
        known.for_each(|(value, literal)| values[value.index()] = Some(literal));
        // The values that nothing uses are returned, and now and then another.
        let uses = whole.use_counts();
        let is_returned = |&index: &usize| {
            index + 1 == offered.len()
                || uses[whole.results()[index].index()] == 1
                || source.percent(8)
        };
        let results = (0..offered.len()).filter(is_returned).collect();
        Self { seed, cuts: whole.parameters().to_vec(), whole, tolerances, values, results }
    }

    pub fn case(&self) -> Case {
        let results: Vec<_> =
            self.results.iter().map(|&index| self.whole.results()[index]).collect();
        let literal = |value: &Value| self.values[value.index()].clone().unwrap();
        let builder = Builder::new();
        let mut rebuilt = vec![None; self.whole.value_count()];
        self.cuts.iter().for_each(|cut| {
            rebuilt[cut.index()] = Some(builder.parameter(self.whole.ty(*cut).clone()))
        });
        for node in self.whole.nodes() {
            let operands: Option<Vec<_>> =
                node.operands.iter().map(|value| rebuilt[value.index()]).collect();
            let computed =
                operands.map(|operands| builder.try_add(node.op.clone(), &operands).unwrap());
            node.results()
                .zip(computed.unwrap_or_default())
                .for_each(|(old, new)| _ = rebuilt[old.index()].get_or_insert(new));
        }
        let tensors: Vec<_> = results.iter().map(|value| rebuilt[value.index()].unwrap()).collect();
        Case {
            seed: self.seed,
            function: builder.finish(&tensors).unwrap(),
            arguments: self.cuts.iter().map(literal).collect(),
            expected: results.iter().map(literal).collect(),
            tolerances: self.results.iter().map(|&index| self.tolerances[index]).collect(),
        }
    }

    /// A smaller case that still fails, and its reason. Results are dropped or replaced by earlier
    /// values, then computed values become parameters, then unused parameters go.
    pub fn shrink(mut self, check: impl Fn(&Case) -> Result<(), String>) -> (Case, String) {
        let attempt = |program: &mut Self, change: &dyn Fn(&mut Self)| {
            let before = (program.results.clone(), program.cuts.clone());
            change(program);
            let fails = check(&program.case()).is_err();
            if !fails {
                (program.results, program.cuts) = before;
            }
            fails
        };
        if !(0..self.tolerances.len())
            .any(|index| attempt(&mut self, &|program| program.results = vec![index]))
        {
            for position in (0..self.results.len()).rev() {
                attempt(&mut self, &|program| _ = program.results.remove(position));
            }
        }
        for value in self.whole.results().iter().rev().copied().collect::<Vec<_>>() {
            if !self.cuts.contains(&value) {
                attempt(&mut self, &|program| program.cuts.push(value));
            }
        }
        let function = self.case().function;
        let uses = function.use_counts();
        attempt(&mut self, &|program| {
            let mut is_used = function.parameters().iter().map(|value| uses[value.index()] > 0);
            program.cuts.retain(|_| is_used.next() == Some(true));
        });
        let case = self.case();
        let reason = check(&case).err().unwrap_or_else(|| "failed only some of the time".into());
        (case, reason)
    }
}
