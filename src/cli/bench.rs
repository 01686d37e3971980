//! The `bench` command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hlo::open::Sizing;

use super::arguments::{Call, Settings};
use super::profile::{Instruments, Profile};
use super::{results, shared};
use crate::{Compiled, Instance, Model, Result, Tensor};

/// Calls quicker than this are timed in batches, so that reading the clock does not count.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(20);
const FEWEST_SAMPLES: usize = 3;

#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    call: Call,
    /// Write the results of the first call
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long to keep calling
    #[arg(long, value_name = "S", default_value = "1", value_parser = duration)]
    seconds: Duration,
    /// Compile for the sizes of the inputs, instead of keeping the model's open sizes open
    #[arg(long)]
    fixed_sizes: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    instruments: Instruments,
}

fn duration(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Calls a model over and over, feeding each donated argument the result that took its place.
struct Caller<'c> {
    instance: Instance,
    donations: &'c [(usize, usize)],
    is_donated: Vec<bool>,
    arguments: Vec<Option<Tensor>>,
}

impl<'c> Caller<'c> {
    fn new(compiled: &'c Compiled, instance: Instance, arguments: Vec<Tensor>) -> Self {
        let mut is_donated = vec![false; arguments.len()];
        compiled.donations().iter().for_each(|&(argument, _)| is_donated[argument] = true);
        let arguments = arguments.into_iter().map(Some).collect();
        Self { instance, donations: compiled.donations(), is_donated, arguments }
    }

    fn call(&mut self) -> Result<&[Tensor]> {
        let arguments = self.arguments.iter_mut().zip(&self.is_donated);
        let arguments = arguments
            .filter_map(|(slot, &is_donated)| if is_donated { slot.take() } else { slot.clone() });
        let results = self.instance.call_donating(arguments)?;
        for &(argument, result) in self.donations {
            self.arguments[argument] = Some(results[result].clone());
        }
        Ok(results)
    }

    fn time(&mut self, calls: u32) -> Result<Duration> {
        timed(|| (0..calls).try_for_each(|_| self.call().map(drop))).map(|((), time)| time)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    work().map(|value| (value, start.elapsed()))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// A callable model, and how long it took to get.
struct Ready {
    compiled: Compiled,
    arguments: Vec<Tensor>,
    compiling: Duration,
    loading: Duration,
    profile: Option<Profile>,
}

fn ready(bench: &Bench, settings: &Settings) -> Result<Ready> {
    let &Bench { ref call, ref instruments, fixed_sizes: is_fixed, .. } = bench;
    let files = &call.files;
    if shared::is_library(&files.model) {
        hlo::require!(!instruments.any(), "a compiled library cannot be profiled: give its model");
        let ((compiled, arguments), loading) = timed(|| shared::load(call, settings))?;
        return Ok(Ready {
            compiled,
            arguments,
            compiling: Duration::ZERO,
            loading,
            profile: None,
        });
    }
    let mut options = settings.options();
    options.recording = instruments
        .any()
        .then_some(runtime::Pool::shared(options.threads)?)
        .map(|pool| pool.recording());
    let (mut model, parsing) = timed(|| Model::load_selected(&files.model, &settings.selection()))?;
    let ((), mapping) = timed(|| settings.bind(&mut model))?;
    let arguments = call.arguments(&model, settings.seed)?;
    let types = super::types(&arguments);
    let (code, generating) = timed(|| match is_fixed {
        true => model.generate(Sizing::fixed(&types), None, &options),
        false => model.generate_open(Some(&types), &options),
    })?;
    drop(model);
    let profile = instruments.any().then(|| Profile::new(&code)).transpose()?;
    let (compiled, preparing) = timed(|| code.load(&options.library))?;
    Ok(Ready {
        compiled,
        arguments,
        compiling: parsing + generating,
        loading: mapping + preparing,
        profile,
    })
}

impl Bench {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let Self { call, seconds, json, instruments, .. } = self;
        let output = self.output.as_deref();
        results::check_destination(output)?;
        settings.sources(&call.files).check(self.output.iter().chain(&instruments.trace))?;
        let Ready { compiled, arguments, compiling, loading, mut profile } = ready(self, settings)?;
        let (instance, allocating) = timed(|| compiled.instance())?;

        let mut caller = Caller::new(&compiled, instance, arguments);
        let first_results = caller.call()?;
        if let Some(path) = output {
            results::write(first_results, path)?;
        }
        let mut batch = 1;
        while caller.time(batch)? < SHORTEST_SAMPLE {
            batch *= 2;
        }
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < FEWEST_SAMPLES || start.elapsed() < *seconds {
            let time = match &mut profile {
                Some(profile) => profile.sample(batch, || caller.time(batch))?,
                None => caller.time(batch)?,
            };
            samples.push(milliseconds(time) / f64::from(batch));
        }
        samples.sort_by(f64::total_cmp);

        let (compile, load) = (milliseconds(compiling), milliseconds(loading + allocating));
        let (median, min, runs) =
            (samples[samples.len() / 2], samples[0], samples.len() * batch as usize);
        if let (Some(profile), Some(path)) = (&profile, &instruments.trace) {
            profile.write_trace(path)?;
        }
        let profile = profile.filter(|_| instruments.profile);
        super::print(&match json {
            true => {
                let mut figures = serde_json::json!({"compile_ms": compile, "load_ms": load,
                    "median_ms": median, "min_ms": min, "runs": runs});
                if let Some(profile) = profile {
                    figures["kernels"] = profile.to_json();
                }
                figures.to_string()
            }
            false => format!(
                "compile {compile:12.3} ms\nload    {load:12.3} ms\nmedian  {median:15.6} ms\nmin     {min:15.6} ms\nruns    {runs:8}{}",
                profile.map(|profile| profile.table()).unwrap_or_default()
            ),
        })
    }
}
