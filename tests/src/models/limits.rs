//! Programs up to each limit work, those past it are refused, and damaged ones never panic.

use std::fs;

use frontend::limits;
use hlolift::{Model, Options, Result, Tensor};

use super::{repository, trials_of};

trials_of!(
    long_chains_of_calls_inline,
    regions_nest_up_to_the_limit,
    nesting_counts_through_calls,
    exponential_programs_are_refused,
    ranks_go_up_to_the_limit,
    damaged_text_never_panics,
);

const SCALAR: &str = "tensor<i32>";

fn run(text: &str) -> Result<i32> {
    let mut instance = Model::from_text(text)?.compile(&Options::default())?.instance()?;
    Ok(instance.call(&[Tensor::scalar(1)])?[0].as_slice()?[0])
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let message = run(text).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// Functions of `%x`, from `@main` on. `body` defines `%y`, given the way to call the next one.
fn chain(length: usize, body: impl Fn(&dyn Fn(&str) -> String) -> String) -> String {
    let function = |name: &str, body: &str| {
        format!("func.func {name}(%x: {SCALAR}) -> {SCALAR} {{ {body} return %y : {SCALAR} }}\n")
    };
    let link = |i: usize| {
        let name = if i == 0 { "@main".into() } else { format!("@f{i}") };
        function(&name, &body(&|x| format!("func.call @f{}({x}) : ({SCALAR}) -> {SCALAR}", i + 1)))
    };
    let last = function(&format!("@f{length}"), &format!("%y = stablehlo.add %x, %x : {SCALAR}"));
    (0..length).map(link).chain([last]).collect()
}

/// Defines `%y` as what `op` gives, inside a branch.
fn in_branch(op: &str) -> String {
    format!(
        "%y = \"stablehlo.case\"(%x) ({{ {op} stablehlo.return %y : {SCALAR} }}) : ({SCALAR}) -> {SCALAR}"
    )
}

fn long_chains_of_calls_inline() {
    assert_eq!(run(&chain(20_000, |call| format!("%y = {}", call("%x")))).unwrap(), 2);
}

fn regions_nest_up_to_the_limit() {
    let nested = |depth| {
        chain(1, |call| (0..depth).fold(format!("%y = {}", call("%x")), |op, _| in_branch(&op)))
    };
    assert_eq!(run(&nested(limits::NESTING)).unwrap(), 2);
    assert_refused(&nested(limits::NESTING + 1), "limit of 256 levels");
    assert_refused(&nested(4 * limits::NESTING), "limit of 256 levels");
}

fn nesting_counts_through_calls() {
    assert_refused(
        &chain(1000, |call| in_branch(&format!("%y = {}", call("%x")))),
        "limit of 256 levels",
    );
}

fn exponential_programs_are_refused() {
    assert_refused(
        &chain(100, |call| format!("%z = {} %y = {}", call("%x"), call("%z"))),
        "calls inlined",
    );
    let doubling = |i| format!("!t{} = tuple<!t{i}, !t{i}>\n", i + 1);
    assert_refused(
        &format!("!t0 = {SCALAR}\n{}", (0..100).map(doubling).collect::<String>()),
        "expands to more than",
    );
}

fn ranks_go_up_to_the_limit() {
    let through = |rank| {
        let ty = format!("tensor<{}i32>", "1x".repeat(rank));
        chain(1, |_| {
            format!(
                "%z = stablehlo.reshape %x : ({SCALAR}) -> {ty} %y = stablehlo.reshape %z : ({ty}) -> {SCALAR}"
            )
        })
    };
    assert_eq!(run(&through(limits::RANK)).unwrap(), 1);
    assert_refused(&through(limits::RANK + 1), "exceeds the limit of 32");
}

/// Cuts the text at each token, drops each token, and puts extremes in place of each number.
fn damaged_text_never_panics() {
    let mut refusals = 0;
    for case in ["lowered/old_mhlo", "lowered/quantized_convolution", "lowered/captures_and_sizes"]
    {
        let text =
            fs::read_to_string(repository().join(format!("tests/cases/{case}.mlir"))).unwrap();
        let tokens: Vec<_> = text
            .as_bytes()
            .chunk_by(|a, b| {
                a.is_ascii_digit() && b.is_ascii_digit()
                    || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
            })
            .collect();
        for (i, token) in tokens.iter().enumerate() {
            let (before, after) = (tokens[..i].concat(), tokens[i + 1..].concat());
            let numbers = ["0", "7", "-1", "9223372036854775807"]
                .into_iter()
                .filter(|_| token[0].is_ascii_digit());
            let replaced =
                numbers.chain(["", "é"]).map(|new| [&before, new.as_bytes(), &after].concat());
            for damaged in replaced.chain([before.clone()]) {
                refusals += usize::from(verify(str::from_utf8(&damaged).unwrap()).is_none());
            }
        }
    }
    assert!(refusals > 1000);
}

fn verify(text: &str) -> Option<()> {
    let module = frontend::parse_text(text).ok()?;
    frontend::Entry::new(&module, module.entry(None).ok()?).ok()?.verify(&module).ok().map(drop)
}
