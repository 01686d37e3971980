//! The properties that every program must have.

use hlo::passes::{self, legalize, simplify};
use hlo::{Function, Literal, Op, interpret};
use hlolift::Cpu;
use hlolift::pipeline::{self, Signature};
use runtime::{Guard, Library, Model, Parameter, Pool, Tensor, with_guard_pages};

use super::compare::{Tolerance, compare};
use super::program::Case;
use super::source::Source;
use crate::compiled::changed;

fn text(error: hlo::Error) -> String {
    error.message
}

fn interprets_alike(case: &Case, function: &Function) -> Result<(), String> {
    let library = Library::default();
    let results =
        interpret(function, &case.arguments, &|call, operands| library.evaluate(call, operands));
    compare(&results.map_err(text)?, &case.expected, &case.tolerances)
}

pub fn simplified(case: &Case) -> Result<(), String> {
    let options = passes::Options {
        writes_out_matrices: false,
        fold_constants: !case.seed.is_multiple_of(4),
        fast_math: false,
        exact_contractions: true,
    };
    interprets_alike(case, &simplify(&case.function, &options).map_err(text)?)
}

/// Legalization keeps the results, and simplification then keeps the function legal.
pub fn legalized(case: &Case) -> Result<(), String> {
    let legal = legalize(&case.function).map_err(text)?;
    let simple = simplify(&legal, &passes::Options::default()).map_err(text)?;
    [legal, simple].iter().try_for_each(|function| {
        is_legal(function, true)?;
        interprets_alike(case, function)
    })
}

fn is_legal(function: &Function, is_entry: bool) -> Result<(), String> {
    let is_special =
        |value| function.ty(value).is_empty() || function.ty(value).element.is_complex();
    if !is_entry
        && function.parameters().iter().chain(function.results()).any(|&value| is_special(value))
    {
        return Err("a region takes or returns a complex or empty tensor".into());
    }
    for node in function.nodes() {
        let values = || node.results().chain(node.operands.iter().copied());
        let widths = || values().map(|value| function.ty(value).element.bits());
        let is_scalar_work = |region: &&hlo::Region| {
            let is_plain =
                |op: &Op| op.is_elementwise() || matches!(op, Op::Constant(_) | Op::Bitcast(_));
            region.value_types().all(|ty| ty.rank() == 0)
                && region.nodes().iter().all(|node| is_plain(&node.op))
        };
        let holds = match &node.op {
            Op::CustomCall(_) => true,
            Op::Constant(_) if function.ty(node.result()).is_empty() => true,
            Op::Bitcast(_) => {
                (widths().min() == widths().max() || widths().min() >= Some(8))
                    && !function.ty(node.result()).is_empty()
            }
            _ if values().any(is_special) => false,
            Op::Map(_)
            | Op::SelectAndScatter(_)
            | Op::Fft(_)
            | Op::Cholesky(_)
            | Op::TriangularSolve(_) => false,
            Op::Reduce(_) | Op::ReduceWindow(_) | Op::Scatter(_) | Op::Sort(_) => {
                node.op.capture_count() == 0 && node.op.regions().iter().all(is_scalar_work)
            }
            Op::Dot(_) | Op::Convolution(_) => {
                !function.ty(node.result()).element.is_narrow_float()
            }
            _ => true,
        };
        if !holds {
            return Err(format!("an illegal {} is left", node.op.name()));
        }
        node.op.regions().iter().try_for_each(|region| is_legal(region, false))?;
    }
    Ok(())
}

fn read(source: &str, function: &Function) -> Result<Function, String> {
    let module = frontend::parse_text(source).map_err(text)?;
    let entry = frontend::Entry::new(&module, 0).map_err(|mut errors| text(errors.remove(0)))?;
    Ok(entry
        .lower(&module, &function.types(function.parameters()), Default::default())
        .map_err(text)?
        .function)
}

/// The printed text reads back as a function that computes the same.
pub fn printed(case: &Case) -> Result<(), String> {
    interprets_alike(case, &read(&case.function.to_string(), &case.function)?)
}

/// Compiled code gives the interpreter's results, with the same bits from call to call and on any
/// number of threads. The seed chooses the options, the weights and the donated arguments.
pub fn compiled(case: &Case) -> Result<(), String> {
    let source = Source::new(!case.seed);
    let options = changed!(hlolift::Options::default();
        cpu: if cfg!(target_arch = "x86_64") && source.percent(15) { Cpu::V2 } else { Cpu::Native },
        wide_vectors: source.percent(75),
        fold_constants: source.percent(75),
        // Restructured sums are rounded differently, and these must be exact.
        exact_contractions: true,
    );
    let (guard, weights, donations) =
        (source.pick(&[Guard::Start, Guard::End]), source.pick(&[0, 50]), source.pick(&[0, 70]));
    let mut signature = Signature {
        fixed: case.arguments.iter().map(|_| source.percent(weights)).collect(),
        donations: Vec::new(),
    };
    for (parameter, argument) in case.arguments.iter().enumerate() {
        let is_free = |&result: &usize| {
            case.expected[result].ty() == argument.ty()
                && signature.donations.iter().all(|pair| pair.1 != result)
        };
        let result = (0..case.expected.len())
            .rev()
            .find(is_free)
            .filter(|_| !signature.fixed[parameter] && source.percent(donations));
        signature.donations.extend(result.map(|result| (parameter, result)));
    }
    let run = |threads| {
        with_guard_pages(guard, || run(case, &signature, &options, threads)).map_err(text)
    };
    let outcome = || {
        let is_large = case.function.value_types().any(|ty| ty.len().is_above(2000));
        let mut runs = run(1)?;
        compare(&runs[0], &case.expected, &case.tolerances)?;
        if is_large {
            runs.extend(run(source.pick(&[2, 5]))?);
        }
        let exact = vec![Tolerance::Exact; case.expected.len()];
        (1..runs.len()).try_for_each(|n| {
            compare(&runs[n], &runs[0], &exact)
                .map_err(|error| format!("call {n} differs from the first: {error}"))
        })
    };
    let chosen = (options.cpu, options.wide_vectors, options.fold_constants);
    outcome().map_err(|error: String| {
        format!("{error}\ncpu, wide vectors and folding: {chosen:?}\n{signature:?}")
    })
}

/// The results of two calls: one that must leave its arguments alone, and one that is given them.
fn run(
    case: &Case,
    signature: &Signature,
    options: &hlolift::Options,
    threads: usize,
) -> hlo::Result<Vec<Vec<Literal>>> {
    let program = pipeline::compile(&case.function, signature, options)?;
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for (literal, &is_weight) in case.arguments.iter().zip(&signature.fixed) {
        let tensor = Tensor::from(literal.clone()).detached()?;
        if is_weight {
            parameters.push(Parameter::Weight(tensor));
        } else {
            parameters.push(Parameter::Argument(literal.ty().clone().into()));
            arguments.push(tensor);
        }
    }
    let mut instance =
        Model::load(program, parameters, &Library::default(), Pool::shared(Some(threads))?)?
            .instance()?;
    let literals = |results: &[Tensor]| results.iter().map(Literal::from).collect();
    Ok(vec![literals(instance.call(&arguments)?), literals(instance.call_donating(arguments)?)])
}
