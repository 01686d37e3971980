//! Random programs with open sizes. Each is compiled once, and called at sizes around the lanes and
//! tiles with guard pages around every buffer. All values are small integers, so results are exact. In
//! a quarter of them, the first symbol passes through the data.

mod steps;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hlo::interpreter::no_custom_calls;
use hlo::open::{Sizing, Unknowns};
use hlo::{Builder, Dim, ElementType, Function, Literal, Shape, Symbol, interpret};
use hlolift::Stage;
use hlolift::pipeline::{self, Signature};
use libtest_mimic::{Failed, Trial};
use runtime::{Guard, Library, Model, OpenSizes, Parameter, Pool, Tensor, with_guard_pages};

use super::compare::{Tolerance, compare};
use super::source::Source;
use super::{MAX_FAILURES, setting};

const SIZES: &[usize] =
    &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 31, 32, 33, 47, 65, 145, 2049];
/// The interpreter takes long over more.
const MOST_ELEMENTS: i64 = 40_000;
const CALLS: usize = 10;

pub fn trials() -> Vec<Trial> {
    let trial =
        |(name, is_wide)| Trial::test(format!("random::open::{name}"), move || run(is_wide));
    [("wide", true), ("cranelift", false)].map(trial).into()
}

fn run(is_wide: bool) -> Result<(), Failed> {
    let (first, count) = (setting("HLOLIFT_SEED", 0)?, setting("HLOLIFT_PROGRAMS", 120)?);
    let failure = |seed: u64| {
        let source = Source::new(2 * seed + u64::from(is_wide));
        let (function, symbols) = generate(&source, seed % 4 == 3);
        // The same program with a plain symbol says which sizes are quick.
        let plain = generate(&Source::new(2 * seed + u64::from(is_wide)), false).0;
        if std::env::var_os("HLOLIFT_TRACE").is_some() {
            eprintln!("seed {seed}\n{function}");
        }
        let outcome =
            catch_unwind(AssertUnwindSafe(|| check(&function, &plain, &symbols, &source, is_wide)));
        let reason = outcome.unwrap_or_else(|_| Err("panicked".into())).err()?;
        Some(format!("HLOLIFT_SEED={seed}: {reason}\n{symbols:?}\n{function}"))
    };
    let failures: Vec<_> = (first..first + count).filter_map(failure).take(MAX_FAILURES).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

/// The first parameters are there to give the symbols their values.
fn generate(source: &Source, has_data_size: bool) -> (Function, Vec<Symbol>) {
    let symbol = |(number, name): (usize, &str)| {
        let (least, greatest) = (source.pick(&[0, 0, 1]), source.pick(&[70, 512, Symbol::LIMIT]));
        Symbol {
            number,
            name: name.into(),
            origin: hlo::dim::Origin::Argument,
            least,
            greatest,
            hint: source.pick(&[1, 32, 128]).min(greatest),
        }
    };
    let symbols = Vec::from_iter(
        ["m", "n", "k"].into_iter().enumerate().take(source.size(1..=3)).map(symbol),
    );
    let (builder, mut sizes) =
        (Builder::new(), Vec::from_iter(symbols.iter().cloned().map(Dim::symbol)));
    sizes.iter().for_each(|&size| _ = builder.parameter(Shape::new(ElementType::I8, &[size])));
    if has_data_size {
        let last = match symbols[0].greatest {
            greatest @ ..100 => greatest.into(),
            greatest => Symbol::room(4, "room".into(), 4, greatest),
        };
        let (least, hidden) = (
            symbols[0].least,
            builder.add(hlo::ops::Barrier, &[builder.size(ElementType::I64, sizes[0])]),
        );
        sizes[0] = builder.define(hidden, (3, "found".into()), least, last);
    }
    let results = steps::grow(&builder, source, &sizes);
    (builder.finish(&results).expect("the generator makes valid programs"), symbols)
}

fn check(
    function: &Function,
    plain: &Function,
    symbols: &[Symbol],
    source: &Source,
    is_wide: bool,
) -> Result<(), String> {
    let text = |error: hlo::Error| error.message;
    let shapes = function.types(function.parameters());
    let fixed = Vec::from_iter(shapes.iter().map(|shape| !shape.is_open() && source.percent(60)));
    let weight = |(shape, &is_fixed): (&Shape, &bool)| {
        is_fixed.then(|| source.small_literal(&shape.to_type()))
    };
    let weights = Vec::from_iter(shapes.iter().zip(&fixed).map(weight));
    let arguments = shapes.iter().zip(&fixed).filter(|pair| !pair.1).map(|pair| pair.0.clone());
    let declared = Sizing::new(arguments.collect(), Vec::new()).map_err(text)?;
    let conditions =
        Unknowns::new(declared, None).and_then(|mut unknowns| unknowns.sizing(function));
    let (_, sizing) = conditions.map_err(text)?.ok_or("an op rules out sizes that it takes")?;

    let mut options = hlolift::Options::default();
    options.wide_vectors = is_wide;
    let signature = Signature { fixed, donations: Vec::new() };
    if std::env::var_os("HLOLIFT_TRACE").is_some() {
        eprintln!(
            "{}",
            pipeline::dump(function, &signature, &options, Stage::Kernels).map_err(text)?
        );
    }
    let program = pipeline::compile(function, &signature, &options);
    let open = Some(OpenSizes { sizing, example: vec![1; symbols.len()] });
    let program = runtime::Program { open, ..program.map_err(text)? };
    let parameter = |(shape, weight): (&Shape, &Option<Literal>)| match weight {
        Some(weight) => Tensor::from(weight.clone()).detached().map(Parameter::Weight),
        None => Ok(Parameter::Argument(shape.clone())),
    };
    let calls = || -> Result<(), String> {
        let parameters =
            shapes.iter().zip(&weights).map(parameter).collect::<Result<_, _>>().map_err(text)?;
        let pool = Pool::shared(Some(source.pick(&[1, 2, 3]))).map_err(text)?;
        let model = Model::load(program, parameters, &Library::default(), pool).map_err(text)?;
        let mut instance = model.instance().map_err(text)?;
        for sizes in sizes(plain, symbols, source) {
            if std::env::var_os("HLOLIFT_TRACE").is_some() {
                eprintln!("at {sizes:?}");
            }
            let exact = function.at(&sizes).map_err(text)?;
            let draw = |(&x, weight): (_, &Option<Literal>)| {
                weight.clone().unwrap_or_else(|| source.small_literal(&exact.ty(x).to_type()))
            };
            let inputs = Vec::from_iter(exact.parameters().iter().zip(&weights).map(draw));
            let expected = interpret(&exact, &inputs, &no_custom_calls).map_err(text)?;
            let passed = inputs.iter().zip(&weights).filter(|pair| pair.1.is_none());
            let passed = passed.map(|pair| Tensor::from(pair.0.clone()).detached());
            let found = instance.call(&passed.collect::<Result<Vec<_>, _>>().map_err(text)?);
            let at = |error: String| format!("at {sizes:?}: {error}");
            let found = Vec::from_iter(found.map_err(text).map_err(at)?.iter().map(Literal::from));
            compare(&found, &expected, &vec![Tolerance::Exact; found.len()]).map_err(at)?;
        }
        Ok(())
    };
    with_guard_pages(source.pick(&[Guard::Start, Guard::End, Guard::End]), calls)
}

/// The least sizes, each symbol at its bound, and some between.
fn sizes(function: &Function, symbols: &[Symbol], source: &Source) -> Vec<Vec<usize>> {
    let each = |size: &dyn Fn(&Symbol) -> usize| {
        Vec::from_iter(symbols.iter().map(|own| size(own).clamp(own.least, own.greatest)))
    };
    let bounds = symbols
        .iter()
        .map(|bounded| each(&|own| if own == bounded { own.greatest } else { source.size(1..=3) }));
    let all = [each(&|_| 0), each(&|_| 1)].into_iter().chain(bounds);
    let drawn = (0..8 * CALLS).map(|_| each(&|_| source.pick(SIZES)));
    let is_quick = |sizes: &Vec<usize>| {
        let is_small = function
            .value_types()
            .all(|shape| shape.len().at(sizes).is_some_and(|len| len <= MOST_ELEMENTS));
        let is_long =
            |exact: Function| hlo::cost::total_arithmetic(&exact) > 40 * MOST_ELEMENTS as u64;
        is_small && !function.at(sizes).is_ok_and(is_long)
    };
    all.chain(drawn).filter(is_quick).take(CALLS).collect()
}
