//! The `inspect` command. It says as much of a model as it can, even of one that cannot be compiled.

mod picture;
mod report;
mod sizes;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use frontend::Entry;
use frontend::source::Module;
use hlo::counting::Counted;
use hlo::open::{Solution, Unknowns};
use hlo::{Function, Op, Shape, cost};
use runtime::Parameter;

use self::report::{Compiled, Port, Report, Work};
use self::sizes::Sizes;
use super::arguments::{Files, Settings};
use super::shared;
use crate::document::Document;
use crate::model::examining::Specialized;

use crate::pipeline::Planned;
use crate::{Error, Model, Options, Result, Type};

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    files: Files,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Draw the fused program, with repeated layers folded
    #[arg(long, value_name = "FILE.svg")]
    graph: Option<PathBuf>,
}

impl Inspect {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let (path, mut selection) = (&self.files.model, settings.selection());
        hlo::require!(
            !shared::is_library(path),
            "a compiled library cannot be inspected: give its model"
        );
        if let Some(graph) = &self.graph {
            let is_svg = graph.extension().is_some_and(|own| own.eq_ignore_ascii_case("svg"));
            hlo::require!(is_svg, "{}: expected a name that ends in .svg", graph.display());
        }
        settings.sources(&self.files).check(&self.graph)?;
        let document = Arc::new(Document::read(path)?);
        let signatures = document.signatures().map_err(|error| document.error(error))?;
        // Where other commands ask for a choice, this one lists them all and describes the first.
        if selection.entry.is_none() && selection.fetches.is_empty() {
            let is_default = |name: &&String| ["main", "serving_default"].contains(&&name[..]);
            selection.entry = signatures.iter().find(is_default).or(signatures.first()).cloned();
        }
        let (module, position) = document.select(&selection)?;
        let mut report = Report {
            format: document.format_name(),
            entry: selection.entry.clone(),
            signatures,
            source_ops: source_ops(&module, position),
            ..Report::default()
        };
        let inputs = Entry::inputs_of(&module, position).unwrap_or_default();
        report.inputs =
            inputs.iter().enumerate().map(|(number, x)| Port::input(number, x)).collect();

        let planned = match Entry::new(&module, position) {
            Err(errors) => Err(document.errors(errors)),
            Ok(entry) => {
                let mut model = Model::new(document, Arc::new(module), entry);
                settings.bind(&mut model)?;
                // A file that does not fit is the caller's mistake, and no property of the model.
                model.given_arguments(&self.files.input)?;
                self.describe(&model, settings, &mut report)
            }
        };
        match (planned, &self.graph) {
            (Ok(planned), Some(path)) => {
                let svg = picture::draw(&planned, &report);
                runtime::files::write_atomically(path, |file| file.write_all(svg.as_bytes()))?;
            }
            (Ok(_), None) => {}
            (Err(error), Some(_)) => return Err(error),
            (Err(Error(causes)), None) => {
                let file = format!("{}: ", path.display());
                let lines = causes.iter().map(|cause| cause.in_one_line());
                report.unsupported =
                    lines.map(|line| line.strip_prefix(&file).unwrap_or(&line).into()).collect();
            }
        }
        super::print(&if self.json { report.to_json().to_string() } else { report.to_text() })
    }

    fn describe(&self, model: &Model, settings: &Settings, report: &mut Report) -> Result<Planned> {
        report.inputs =
            model.inputs().enumerate().map(|(number, own)| Port::input(number, own.0)).collect();
        for (port, (_, weight)) in report.inputs.iter_mut().zip(model.inputs()) {
            port.is_weight = weight.is_some();
        }
        let (options, (types, assumes_sizes)) =
            (settings.options(), model.trial_types(&self.files.input)?);
        report.assumes_sizes = assumes_sizes;
        model.check_bounds(&types)?;
        let opened = open(model, &types, &options, report)?;
        let model = model.specialized(&types, &options)?;
        let outputs = model.results().into_iter().enumerate();
        let names = model.model.result_names();
        let name = |number: usize| names.get(number)?.as_deref();
        let output = |(number, shape): (usize, Shape)| {
            let hinted = Type::new(
                shape.element,
                &Vec::from_iter(shape.dims.iter().map(|size| size.hint())),
            );
            let mut port = Port::output(number, name(number), &hinted);
            port.open = Some(shape).filter(Shape::is_open);
            port
        };
        report.outputs = outputs.map(output).collect();
        report.sizes.add_found(model.model, &model.function);
        let (mut solution, mut work) = (Solution::default(), Work::default());
        if let Some((open, _)) = &opened {
            // With --input, the results' sizes are shown as numbers.
            let is_shown = self.files.input.is_empty();
            let outputs = report.outputs.iter_mut().zip(open.results());
            outputs.for_each(|(port, shape)| {
                port.open = Some(shape).filter(|own| is_shown && own.is_open()).or(port.open.take())
            });
            open.sizing.solve(types.iter(), &mut solution)?;
        }
        let planned = opened.map_or_else(|| model.plan(), |(_, planned)| Ok(planned))?;
        count(&model.each_call()?, 1, &mut work);
        for symbol in planned.parts.iter().flat_map(|part| part.function.own_symbols()) {
            let symbols = solution.symbols_mut();
            symbols.resize(symbols.len().max(symbol.number + 1), 0);
            symbols[symbol.number] = symbol.hint;
        }
        let prepared = planned
            .parts
            .iter()
            .filter(|part| part.prepares)
            .flat_map(|part| part.function.types(part.function.results()));
        report.compiled = Some(Compiled {
            work,
            weight_bytes: weight_bytes(&model),
            prepared_bytes: prepared.map(|ty| ty.bytes().number()).sum(),
            scratch_bytes: solution.value(planned.scratch_bytes).map_or(usize::MAX, |n| n as usize),
            kernels: planned.kernels.len(),
        });
        Ok(planned)
    }
}

/// Reports the open sizes, if there are any. Returns the model with them open, unless it is compiled for
/// other sizes than `types`.
fn open<'m>(
    model: &'m Model,
    types: &[Type],
    options: &Options,
    report: &mut Report,
) -> Result<Option<(Specialized<'m>, Planned)>> {
    let declared = model.declared_sizing(Some(types))?;
    if !declared.is_open() {
        return Ok(None);
    }
    let example = Some(types).filter(|_| !report.assumes_sizes);
    let mut unknowns = Unknowns::new(declared.clone(), example)?;
    // What stands in the way is reported for the fixed sizes.
    let opened = model.opened(&mut unknowns, options).ok();
    let sizing = opened.as_ref().map(|(open, _)| &open.sizing);
    let is_settled = sizing.filter(|_| unknowns.forced.is_empty());
    let arguments = report.inputs.iter_mut().filter(|port| !port.is_weight);
    for (port, shape) in arguments.zip(&is_settled.unwrap_or(&declared).arguments) {
        port.open = Some(shape.clone()).filter(Shape::is_open);
    }
    let Some((open, _)) = &opened else {
        report.sizes = Sizes::new(model, &declared, &Unknowns::new(declared.clone(), None)?, &[]);
        return Ok(None);
    };
    report.sizes = Sizes::new(model, &declared, &unknowns, &open.sizing.conditions);
    let takes_types = open.sizing.solve(types.iter(), &mut Solution::default()).is_ok();
    Ok(opened.filter(|_| takes_types))
}

/// How often each op stands in the functions that the entry reaches.
fn source_ops(module: &Module, entry: usize) -> BTreeMap<String, usize> {
    let (mut counts, mut pending, mut met) =
        (BTreeMap::new(), vec![entry], BTreeSet::from([entry]));
    while let Some(position) = pending.pop() {
        let Some(body) = &module.functions()[position].body else { continue };
        body.walk(&mut |op| {
            let callees = op.attributes.symbols().filter_map(|name| module.position(name));
            pending.extend(callees.filter(|&callee| met.insert(callee)));
            if ![".return", ".yield", ".Yield"].iter().any(|end| op.name.ends_with(end)) {
                *counts.entry(op.name.to_string()).or_default() += 1;
            }
        });
    }
    counts
}

/// Adds the ops of a function that runs so many times in a call.
fn count(function: &Function, runs: u64, work: &mut Work) {
    for node in function.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_))) {
        let arithmetic = match &node.op {
            Op::While(op) => {
                let steps = Counted::new(function, op, &node.operands).map(|loop_| loop_.steps);
                work.has_open_loop |= steps.is_none();
                let runs = runs.saturating_mul(steps.unwrap_or(1) as u64);
                [&op.condition, &op.body].into_iter().for_each(|region| count(region, runs, work));
                0
            }
            Op::Case(op) => {
                let dearest =
                    op.branches.iter().max_by_key(|branch| cost::total_arithmetic(branch));
                op.branches.iter().for_each(|branch| {
                    let is_counted = dearest.is_some_and(|dearest| std::ptr::eq(dearest, branch));
                    count(branch, runs * u64::from(is_counted), work)
                });
                0
            }
            _ => cost::arithmetic(function, node).saturating_mul(runs),
        };
        let (nodes, total) = work.ops.entry(node.op.name()).or_default();
        (*nodes, *total) = (*nodes + 1, total.saturating_add(arithmetic));
    }
}

/// Of the bound weights, the variables and the constants. Bytes that several share count once.
fn weight_bytes(model: &Specialized) -> usize {
    let mut constants = BTreeSet::new();
    for node in model.function.nested_nodes() {
        if let Op::Constant(constant) = &node.op
            && constant.0.ty().rank() > 0
        {
            constants.insert((constant.0.data().as_ptr(), constant.0.data().len()));
        }
    }
    let stored = model.parameters.iter().filter(|own| !matches!(own, Parameter::Argument(_)));
    stored
        .map(|own| own.ty().bytes().number())
        .chain(constants.into_iter().map(|(_, bytes)| bytes))
        .sum()
}
