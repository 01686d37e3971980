//! Statements. Python's variables become the results of `scf.if` and the carried values of
//! `scf.for`; after an early return, the rest of the function moves into the other branch.

use std::collections::BTreeSet;
use std::mem;

use hlo::Result;

use super::lines::Token;
use super::syntax::{Expression, Form, Statement};
use super::writer::{Kind, Value, Writer, joined, kinds, symbol};
use crate::source::Attribute;

fn returns(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Return(_) => true,
        Statement::If(_, branches) => branches.iter().any(|branch| returns(branch)),
        Statement::Assign(..) | Statement::For(..) => false,
    })
}

fn targets<'e, 't>(target: &'e Expression<'t>) -> &'e [Expression<'t>] {
    match &target.form {
        Form::Tuple(items) | Form::List(items) => items,
        _ => std::slice::from_ref(target),
    }
}

fn assigned<'t>(statements: &[Statement<'t>], names: &mut BTreeSet<&'t str>) {
    for statement in statements {
        match statement {
            Statement::Assign(target, _) => {
                names.extend(targets(target).iter().map(|name| name.token.text))
            }
            Statement::If(_, branches) => {
                branches.iter().for_each(|branch| assigned(branch, names))
            }
            Statement::For(counter, _, body) => {
                names.insert(counter.text);
                assigned(body, names);
            }
            Statement::Return(_) => {}
        }
    }
}

impl<'t> Writer<'_, 't> {
    pub fn function(mut self) -> Result<String> {
        let (own, mut parameters) = (self.own, Vec::new());
        let inputs =
            own.signature.inputs.iter().map(Kind::of_port).map(|kind| (kind, kind.to_string()));
        let settings =
            own.signature.settings.iter().map(|s| (Kind::of_setting(s), super::annotated(s)));
        for (name, (kind, ty)) in own.parameters.iter().zip(inputs.chain(settings)) {
            let value = self.value(kind);
            self.variables.insert(name.text, value);
            parameters.push(format!("{value}: {ty}"));
        }
        let results = self.finish(&Vec::from_iter(&own.body))?;
        self.terminate("tfr.return", &results);
        let (name, body) = (symbol(&own.signature.name), self.lines.concat());
        Ok(format!(
            "tfr.func @{name}({}) -> ({}) {{\n{body}}}\n",
            joined(parameters),
            kinds(&results)
        ))
    }

    pub fn terminate(&mut self, op: &str, values: &[Value]) {
        self.line(if values.is_empty() {
            op.into()
        } else {
            format!("{op} {} : {}", joined(values), kinds(values))
        });
    }

    /// Writes more of a nested region, whose `lines` are kept aside.
    fn inside<T>(
        &mut self,
        lines: &mut Vec<String>,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.check_size()?;
        let variables = self.variables.clone();
        mem::swap(&mut self.lines, lines);
        self.depth += 1;
        let outcome = write(self);
        self.depth -= 1;
        mem::swap(&mut self.lines, lines);
        self.variables = variables;
        outcome
    }

    fn condition(&mut self, condition: &Expression<'t>) -> Result<Value> {
        let value = self.single(condition)?;
        self.convert(value, Kind::Bool, condition.token)
    }

    fn join(
        &mut self,
        condition: Value,
        mut regions: [Vec<String>; 2],
        yielded: [Vec<Value>; 2],
    ) -> Result<Vec<Value>> {
        let results = Vec::from_iter(yielded[0].iter().map(|value| value.kind));
        let results =
            self.ops(&results, format!("scf.if {condition} -> ({}) {{", joined(&results)));
        for ((lines, values), close) in regions.iter_mut().zip(&yielded).zip(["} else {", "}"]) {
            self.inside(lines, |this| {
                this.terminate("scf.yield", values);
                Ok(())
            })?;
            self.lines.append(lines);
            self.line(close);
        }
        Ok(results)
    }

    /// Writes statements that run to the end of the function, and gives its results.
    pub fn finish(&mut self, statements: &[&Statement<'t>]) -> Result<Vec<Value>> {
        for (position, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Return(results) => return self.results(results),
                Statement::If(condition, branches)
                    if branches.iter().any(|branch| returns(branch)) =>
                {
                    let condition = self.condition(condition)?;
                    let (mut regions, mut yielded) = <([Vec<_>; 2], [Vec<_>; 2])>::default();
                    for (number, branch) in branches.iter().enumerate() {
                        let rest: Vec<_> = branch
                            .iter()
                            .chain(statements[position + 1..].iter().copied())
                            .collect();
                        yielded[number] =
                            self.inside(&mut regions[number], |this| this.finish(&rest))?;
                    }
                    return self.join(condition, regions, yielded);
                }
                _ => self.statement(statement)?,
            }
        }
        Err(self.function.error("this function may end without returning its outputs"))
    }

    fn results(&mut self, returned: &Expression<'t>) -> Result<Vec<Value>> {
        if self.operation.is_some() {
            return Ok(vec![self.gradients(returned)?]);
        }
        let outputs: Vec<_> = self.own.signature.outputs.iter().map(Kind::of_port).collect();
        let values = match outputs.len() {
            1 => vec![self.single(returned)?],
            count => self.unpack(returned, count)?,
        };
        values
            .into_iter()
            .zip(outputs)
            .map(|(value, kind)| self.convert(value, kind, returned.token))
            .collect()
    }

    fn unpack(&mut self, source: &Expression<'t>, count: usize) -> Result<Vec<Value>> {
        let mut values = match &source.form {
            Form::Tuple(items) | Form::List(items) => {
                items.iter().map(|item| self.single(item)).collect()
            }
            _ => self.values(source),
        }?;
        if let [whole @ Value { kind: Kind::List | Kind::Shape | Kind::Attribute, .. }] = values[..]
        {
            let item = |index| {
                let index = self.constant(&Attribute::Integer(index));
                self.element(whole, index, source.token)
            };
            values = (0..count as i64).map(item).collect::<Result<_>>()?;
        }
        match values.len() {
            found if found == count => Ok(values),
            found => Err(source.token.error(format!("expected {count} values, found {found}"))),
        }
    }

    fn statement(&mut self, statement: &Statement<'t>) -> Result<()> {
        match statement {
            Statement::Assign(target, source) => {
                let values = match &target.form {
                    Form::Tuple(names) | Form::List(names) => self.unpack(source, names.len())?,
                    _ => vec![self.single(source)?],
                };
                for (name, value) in targets(target).iter().zip(values) {
                    if !matches!(name.form, Form::Name) {
                        return Err(name
                            .token
                            .error("only assignments to names are supported in a composite"));
                    }
                    self.variables.insert(name.token.text, value);
                }
                Ok(())
            }
            Statement::If(condition, branches) => self.conditional(condition, branches),
            Statement::For(counter, bounds, body) => self.repeat(*counter, bounds, body),
            Statement::Return(results) => {
                Err(results.token.error("a `return` inside a loop is not supported"))
            }
        }
    }

    fn conditional(
        &mut self,
        test: &Expression<'t>,
        branches: &[Vec<Statement<'t>>; 2],
    ) -> Result<()> {
        let (condition, mut names) = (self.condition(test)?, BTreeSet::new());
        let (mut regions, mut outcomes) = (<[Vec<_>; 2]>::default(), Vec::new());
        for (branch, lines) in branches.iter().zip(&mut regions) {
            assigned(branch, &mut names);
            outcomes.push(self.inside(lines, |this| {
                branch.iter().try_for_each(|statement| this.statement(statement))?;
                Ok(mem::take(&mut this.variables))
            })?);
        }
        // A name that only one branch defines, or that has no one type, is undefined afterwards.
        let (mut kept, mut yielded) = (Vec::new(), <[Vec<_>; 2]>::default());
        for name in names {
            self.variables.remove(name);
            let (Some(&a), Some(&b)) = (outcomes[0].get(name), outcomes[1].get(name)) else {
                continue;
            };
            let kind = match (a.kind, b.kind) {
                (a, b) if a == b => a,
                (Kind::Integer, Kind::Float) | (Kind::Float, Kind::Integer) => Kind::Float,
                (Kind::Tensor, _) | (_, Kind::Tensor) => Kind::Tensor,
                _ => continue,
            };
            kept.push(name);
            for (number, value) in [a, b].into_iter().enumerate() {
                yielded[number].push(
                    self.inside(&mut regions[number], |this| {
                        this.convert(value, kind, test.token)
                    })?,
                );
            }
        }
        let results = self.join(condition, regions, yielded)?;
        self.variables.extend(kept.into_iter().zip(results));
        Ok(())
    }

    fn repeat(
        &mut self,
        counter: Token<'t>,
        bounds: &[Expression<'t>],
        body: &[Statement<'t>],
    ) -> Result<()> {
        let mut bound = |bound| {
            self.single(bound).and_then(|value| self.convert(value, Kind::Integer, counter))
        };
        let bounds = bounds.iter().map(&mut bound).collect::<Result<Vec<_>>>()?;
        let mut number = |value| self.constant(&Attribute::Integer(value));
        let [first, end, step] = match bounds[..] {
            [end] => [number(0), end, number(1)],
            [first, end] => [first, end, number(1)],
            [first, end, step] => [first, end, step],
            _ => return Err(counter.error("expected a `range` with one to three arguments")),
        }
        .map(|bound| self.index(bound));

        let mut names = BTreeSet::from([counter.text]);
        assigned(body, &mut names);
        let initial = names.into_iter().filter_map(|name| Some((name, *self.variables.get(name)?)));
        let (names, initial): (Vec<_>, Vec<_>) = initial.unzip();
        let (index, mut lines) = (self.value(Kind::Integer), Vec::new());
        let carried: Vec<_> = initial.iter().map(|value| self.value(value.kind)).collect();
        self.inside(&mut lines, |this| {
            this.variables.extend(names.iter().copied().zip(carried.iter().copied()));
            let count = this.integer(index);
            this.variables.insert(counter.text, count);
            body.iter().try_for_each(|statement| this.statement(statement))?;
            let mut next = Vec::new();
            for (name, first) in names.iter().zip(&initial) {
                let last = this.variables.get(name).filter(|last| last.kind == first.kind);
                next.push(*last.ok_or_else(|| {
                    counter.error(format!(
                        "`{name}` must stay {} in this loop",
                        first.kind.description()
                    ))
                })?);
            }
            this.terminate("scf.yield", &next);
            Ok(())
        })?;
        let pairs = joined(
            carried.iter().zip(&initial).map(|(carried, initial)| format!("{carried} = {initial}")),
        );
        let state = if names.is_empty() {
            String::new()
        } else {
            format!(" iter_args({pairs}) -> ({})", kinds(&initial))
        };
        let results = Vec::from_iter(initial.iter().map(|value| value.kind));
        let results =
            self.ops(&results, format!("scf.for {index} = {first} to {end} step {step}{state} {{"));
        self.lines.append(&mut lines);
        self.line("}");
        self.variables.extend(names.into_iter().zip(results));
        Ok(())
    }
}
