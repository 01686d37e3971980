//! A model as text, at any stage of compiling it.

use frontend::{Lowered, Treatment, Variable};
use hlo::Listing;
use hlo::open::{Forced, Sizing, Unknowns};
use hlo::passes::without_checks;
use runtime::Parameter;

use super::Model;
use crate::stack::on_large_stack;
use crate::{Options, Result, Stage, Type, pipeline};

/// A model as HLO that StableHLO can spell.
pub(super) struct Printable {
    pub lowered: Lowered,
    /// One for each input.
    pub parameters: Vec<Parameter>,
    pub sizing: Sizing,
}

impl Model {
    /// The text of the model at one stage of compiling it for arguments of these types.
    pub fn lower(&self, arguments: &[Type], stage: Stage, options: &Options) -> Result<String> {
        self.text(&mut self.placed(Unknowns::new(Sizing::fixed(arguments), None))?, stage, options)
    }

    /// As [`Self::lower`], for the sizes that the model declares.
    pub(crate) fn lower_open(&self, stage: Stage, options: &Options) -> Result<String> {
        let print = |unknowns: &mut Unknowns| self.text(unknowns, stage, options);
        Ok(self.keeping_open(self.usual_types().as_deref(), print)?.0)
    }

    /// What `make` gives for the declared sizes, and those that it had to take from the example.
    pub(crate) fn keeping_open<T>(
        &self,
        example: Option<&[Type]>,
        make: impl FnOnce(&mut Unknowns) -> Result<T>,
    ) -> Result<(T, Vec<Forced>)> {
        let mut unknowns = self.placed(Unknowns::new(self.declared_sizing(example)?, example))?;
        let made = make(&mut unknowns);
        // An error that is not about sizes is told as it is.
        let is_cause = |forced: &&Forced| made.is_ok() || forced.reason.doubt.is_some();
        let refusals = Vec::from_iter(unknowns.forced.iter().filter(is_cause).map(refusal));
        if example.is_none() && !refusals.is_empty() {
            return Err(self.document.errors(refusals));
        }
        match unknowns.forced.first() {
            // Later attempts were for sizes that nobody asked for.
            Some(first) if made.is_err() && example.is_none() => {
                self.placed(Err(first.reason.clone()))
            }
            _ => Ok((made?, unknowns.forced)),
        }
    }

    fn text(&self, unknowns: &mut Unknowns, stage: Stage, options: &Options) -> Result<String> {
        on_large_stack(|| match stage {
            Stage::Stablehlo => {
                let treatment = Treatment { outlines: true, ..Treatment::default() };
                let Printable { lowered, parameters, sizing } =
                    self.printable(unknowns, options, treatment)?;
                let seed = lowered.variables.iter().position(Variable::is_seed);
                // Callers pass an ONNX model's inputs, and weights that have become arguments, by name.
                let is_named = self.document.format_name() == "ONNX"
                    || !self.entry.differentiated().is_empty();
                let names = self.entry.inputs().iter().filter(|_| is_named);
                let names = Vec::from_iter(
                    names.map_while(|input| Some(input.name.as_deref()?.to_owned())),
                );
                let listing = Listing {
                    names: &names,
                    decompositions: &lowered.decompositions,
                    result_names: &self.result_names(),
                    seed: seed.map(|number| parameters.len() + number),
                    open: Some(&sizing.conditions),
                    ..Listing::of(&lowered.function)
                };
                Ok(listing.to_string())
            }
            Stage::Outlined => Ok(self.layers(unknowns, options, false)?.outline.to_string()),
            _ => self.settle(unknowns, options, super::opening::FOR_CALLS, |own| {
                pipeline::dump(&own.function, &own.signature, options, stage)
            }),
        })
    }

    /// A program that is printed keeps its signature.
    pub(super) fn printable(
        &self,
        unknowns: &mut Unknowns,
        options: &Options,
        treatment: Treatment,
    ) -> Result<Printable> {
        let checked = Options { unchecked: false, ..options.clone() };
        let mut printable = self.placed(unknowns.settle(|unknowns| {
            let parameters = self.parameters(&unknowns.shapes())?;
            let lowered = self.lower_unplaced(
                &parameters,
                &checked,
                Treatment { is_printed: true, ..treatment },
            )?;
            Listing::check_open(&lowered.function)?;
            let Some((function, sizing)) = unknowns.sizing(&lowered.function)? else {
                return Ok(None);
            };
            Ok(Some(Printable { lowered: Lowered { function, ..lowered }, parameters, sizing }))
        }))?;
        if options.unchecked {
            self.placed(strip_checks(&mut printable.lowered))?;
        }
        Ok(printable)
    }
}

/// Why these sizes cannot stay open, and what to do.
fn refusal(Forced { symbols, reason }: &Forced) -> hlo::Error {
    let flags = Vec::from_iter(symbols.iter().map(|name| format!("--size {name}=N"))).join(" ");
    hlo::Error::new(format!("{reason}: give an example with --input, or {flags}"))
        .at(reason.location)
}

pub(super) fn strip_checks(lowered: &mut Lowered) -> hlo::Result<()> {
    lowered.function = without_checks(&lowered.function)?;
    for decomposition in &mut lowered.decompositions {
        decomposition.body = without_checks(&decomposition.body)?.into();
    }
    Ok(())
}
