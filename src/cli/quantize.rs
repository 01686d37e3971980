//! `hlolift quantize`: its flags, its progress bars and its report.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hlo::Shape;
use hlo::open::Forced;
use indicatif::{DecimalBytes, ProgressFinish, ProgressIterator, ProgressStyle};
use quantizer::{Blocking, Layer, Quantized, Treatment};

use super::arguments::{Files, Settings};
use crate::model::quantizing::Errors;
use crate::samples::{Sample, are_blank};
use crate::stack::on_large_stack;
use crate::{Error, Result};

#[derive(Args)]
pub struct Quantize {
    #[command(flatten)]
    files: Files,
    /// Where the quantized StableHLO goes: as bytecode for .mlirbc, and otherwise as text
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Typical arguments: each file has one call's, or many stacked along the first axis
    #[arg(long, value_name = "FILE", num_args = 1..)]
    calibrate: Vec<PathBuf>,
    /// What is rounded
    #[arg(long, default_value = "int8")]
    mode: Mode,
    /// Gives each run of so many weights in a sum its own scale [default: 32 for int4, else none]
    #[arg(long, value_name = "N", value_parser = block_size)]
    block_size: Option<usize>,
    /// Layers to leave in float, by their names or numbers in the report
    #[arg(long, value_name = "LAYERS", value_delimiter = ',')]
    keep_float: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Weights and activations, with scales from --calibrate or from quantfork.stats
    Int8,
    /// Weights, and each product's input with a scale that is found in each call
    DynamicRange,
    /// Weights alone: the arithmetic stays float
    WeightOnly,
    /// Weights to 4 bits in blocks, and each product's input to 8 bits in the same blocks
    Int4,
    /// Weights to 4 bits in blocks: the arithmetic stays float
    Int4WeightOnly,
}

const USUAL_BLOCK: usize = 32;

fn block_size(text: &str) -> Result<usize, String> {
    let size = text
        .parse()
        .ok()
        .filter(|size: &usize| size.is_power_of_two() && (16..=256).contains(size));
    size.ok_or_else(|| "expected 16, 32, 64, 128 or 256".into())
}

impl Quantize {
    fn blocking(&self) -> Result<Option<Blocking>> {
        Ok(match (self.mode, self.block_size) {
            (Mode::Int4 | Mode::Int4WeightOnly, len) => {
                Some(Blocking { bits: 4, len: len.unwrap_or(USUAL_BLOCK) })
            }
            (Mode::Int8, Some(_)) => {
                return Err(Error::new(
                    "--block-size needs another --mode than int8, which scales whole tensors",
                ));
            }
            (_, len) => len.map(|len| Blocking { bits: 8, len }),
        })
    }

    fn contents(&self, text: String) -> Result<Vec<u8>> {
        let is_bytecode =
            self.output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("mlirbc"));
        let encode = || Ok::<_, Error>(frontend::write::bytecode(&frontend::parse_text(&text)?)?);
        Ok(if is_bytecode { on_large_stack(encode)? } else { text.into() })
    }
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let (blocking, mut sources) = (self.blocking()?, settings.sources(&self.files));
        sources.add(&self.calibrate);
        sources.check([&self.output])?;
        let (model, options) = (settings.load(&self.files.model)?, settings.options());
        let stacks = model.read_samples(&self.calibrate)?;
        let given = match self.files.input.is_empty() {
            true => model.usual_types(),
            false => Some(model.argument_types(&self.files.input)?),
        };
        let split = |stack: &Sample| match given.as_ref().map(|types| stack.split(types)) {
            Some(Ok(samples)) => Ok(samples),
            _ => stack.split(&model.sample_types(stack)),
        };
        let samples = stacks.iter().map(split);
        let mut samples: Vec<_> =
            samples.collect::<hlo::Result<Vec<_>>>()?.into_iter().flatten().collect();
        hlo::require!(
            !are_blank(&samples),
            "{}: the calibration data is blank: each argument has one value throughout, which \
             tells nothing of ranges or errors; give typical inputs",
            stacks.iter().map(|stack| &*stack.origin).collect::<Vec<_>>().join(", ")
        );

        let first = samples.first().map(|sample| super::types(&sample.arguments));
        let example = if self.files.input.is_empty() { first.or(given) } else { given };
        let (layers, forced) = model.keeping_open(example.as_deref(), |unknowns| {
            model.layers(unknowns, &options, samples.is_empty())
        })?;
        samples.iter().try_for_each(|sample| layers.check(sample))?;
        let allowed = self.allowed(layers.outline.layers())?;
        let plan = layers.calibrate(&allowed, with_progress(&samples, "calibrating"))?;
        let quantized = layers.quantize(&plan, blocking)?;
        if samples.is_empty() && !self.files.input.is_empty() {
            let arguments = model.read_arguments(&self.files.input)?;
            samples.push(Sample { arguments, origin: "the input".into() });
        }
        let compare = || layers.compare(&quantized, with_progress(&samples, "comparing"));
        // A blank input is there only for its shapes.
        let errors = (!samples.is_empty() && !are_blank(&samples)).then(compare).transpose()?;
        let contents = self.contents(layers.text(&quantized))?;
        runtime::files::write_atomically(&self.output, |file| file.write_all(&contents))?;

        let table = table(layers.outline.layers(), plan.treatments(), &quantized, errors.as_ref());
        super::print(&table)?;
        for Forced { symbols, reason } in &forced {
            super::print(&super::printable(&format!(
                "now fixed: {} ({reason})",
                symbols.join(", ")
            )))?;
        }
        if !forced.is_empty() || model.argument_types(&[] as &[PathBuf]).is_err() {
            let shapes: Vec<_> = layers.shapes().iter().map(Shape::to_string).collect();
            super::print(&format!("the model takes {}", shapes.join(", ")))?;
        }
        for (number, &error) in errors.iter().flat_map(|errors| &errors.results).enumerate() {
            super::print(&match error {
                Some(_) => format!("out{number}: error {}", percent(error)),
                None => format!("out{number}: not measured, since it has no value but zero"),
            })?;
        }
        let [before, after] =
            [layers.bytes, quantized.bytes].map(|bytes| DecimalBytes(bytes as u64));
        let saved = 100.0 * (1.0 - quantized.bytes as f64 / layers.bytes as f64);
        super::print(&format!("weights: {before} -> {after} ({saved:.0}% saved)"))
    }

    fn allowed(&self, layers: &[Layer]) -> Result<Vec<Treatment>> {
        hlo::require!(
            layers.iter().any(|layer| layer.is_fixed),
            "{}: there is nothing to quantize, since no float product has fixed weights: if they \
             are parameters, give them with --weights",
            self.files.model.display()
        );
        let treatment = match self.mode {
            Mode::Int8 => Treatment::Int8,
            Mode::DynamicRange | Mode::Int4 => Treatment::DynamicRange,
            Mode::WeightOnly | Mode::Int4WeightOnly => Treatment::WeightOnly,
        };
        let mut allowed = vec![treatment; layers.len()];
        for word in &self.keep_float {
            let numbered = word.parse().ok().filter(|number| (1..=layers.len()).contains(number));
            let named = || layers.iter().position(|layer| layer.name == *word);
            let position = numbered.map(|number| number - 1).or_else(named).ok_or_else(|| {
                Error::new(format!(
                    "--keep-float: there is no layer {word:?}: expected a number from 1 to {}, or \
                     a name such as {}",
                    layers.len(),
                    layers[0].name
                ))
            })?;
            allowed[position] = Treatment::Float;
        }
        Ok(allowed)
    }
}

/// The bar is drawn only on a terminal.
fn with_progress<'s>(
    samples: &'s [Sample],
    task: &'static str,
) -> impl ExactSizeIterator<Item = &'s Sample> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} samples, {eta} left");
    let bar = samples.iter().progress_with_style(style.expect("the template is valid"));
    bar.with_message(task).with_finish(ProgressFinish::AndClear)
}

fn table(
    layers: &[Layer],
    treatments: &[Treatment],
    quantized: &Quantized,
    errors: Option<&Errors>,
) -> String {
    let row = |(number, layer): (usize, &Layer)| {
        let dims: Vec<_> = layer.weights.dims.iter().map(ToString::to_string).collect();
        let blocking = quantized.blockings[number];
        let treatment = match (treatments[number], blocking.map(|blocking| blocking.bits)) {
            (Treatment::Float, _) => "float",
            (Treatment::WeightOnly, Some(4)) => "int4-weight-only",
            (Treatment::WeightOnly, _) => "weight-only",
            (Treatment::DynamicRange, Some(4)) => "int4",
            (Treatment::DynamicRange, _) => "dynamic-range",
            (Treatment::Int8, _) => "int8",
        };
        [
            layer.name.clone(),
            if layer.is_fixed { dims.join("x") } else { "not fixed".into() },
            blocking.map_or(treatment.into(), |blocking| format!("{treatment}/{}", blocking.len)),
            percent(quantized.weight_errors[number]),
            percent(errors.and_then(|errors| errors.layers[number])),
        ]
    };
    let heading = ["layer", "weights", "mode", "weight error", "output error"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(layers.iter().enumerate().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let [a, b, c, d, e] = std::array::from_fn(width);
    let line = |[layer, weights, mode, first, second]: &[String; 5]| {
        format!("{layer:a$}  {weights:b$}  {mode:c$}  {first:>d$}  {second:>e$}\n")
    };
    rows.iter().map(line).collect()
}

fn percent(fraction: Option<f64>) -> String {
    fraction.map_or("-".into(), |fraction| format!("{:.2}%", 100.0 * fraction))
}
