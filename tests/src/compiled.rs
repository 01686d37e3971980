//! Compiles and runs HLO directly, for tests of the code generator and the runtime.

use hlo::{Function, Literal};
use hlolift::pipeline::{self, Signature};
use hlolift::{Cpu, Options};
use libtest_mimic::Trial;
use runtime::{Library, Model, Parameter, Pool, Program, Tensor};

/// A test that fails by panicking.
pub fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// Defines `trials`, with one for each of these functions, named after it and its module.
macro_rules! trials_of {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().split_once("::").unwrap().1;
            vec![$(crate::compiled::trial(format!("{module}::{}", stringify!($test)), $test)),*]
        }
    };
}
pub(crate) use trials_of;

/// Options that differ from others in some fields. No other crate can write them as a literal.
macro_rules! changed {
    ($base:expr; $($field:ident: $value:expr),* $(,)?) => {{
        let mut options = $base;
        $(options.$field = $value;)*
        options
    }};
}
pub(crate) use changed;

/// Each emitter with each instruction set that this machine has, and a processor without FMA.
pub fn targets() -> Vec<(&'static str, Options)> {
    let mut targets = vec![
        ("native", Options::default()),
        ("cranelift", changed!(Options::default(); wide_vectors: false)),
    ];
    if cfg!(target_arch = "x86_64") {
        targets.push(("x86-64-v2", changed!(Options::default(); cpu: Cpu::V2)));
    }
    if cfg!(target_arch = "aarch64") {
        targets.push(("armv8-a", changed!(Options::default(); cpu: Cpu::Armv8)));
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl") {
        targets.push(("x86-64-v3", changed!(Options::default(); cpu: Cpu::V3)));
    }
    targets
}

pub fn arguments(function: &Function) -> Vec<Parameter> {
    function.types(function.parameters()).into_iter().map(Parameter::Argument).collect()
}

pub fn load(program: Program, parameters: Vec<Parameter>, threads: usize) -> Model {
    let pool = Pool::shared(Some(threads)).unwrap();
    Model::load(program, parameters, &Library::default(), pool).unwrap()
}

pub fn compile(function: &Function, options: &Options) -> Model {
    load(
        pipeline::compile(function, &Signature::default(), options).unwrap(),
        arguments(function),
        1,
    )
}

pub fn run(function: &Function, options: &Options, arguments: &[Literal]) -> Vec<Literal> {
    let arguments: Vec<_> = arguments.iter().cloned().map(Tensor::from).collect();
    let mut instance = compile(function, options).instance().unwrap();
    instance.call(&arguments).unwrap().iter().map(Literal::from).collect()
}

pub fn interpret(function: &Function, arguments: &[Literal]) -> Vec<Literal> {
    hlo::interpret(function, arguments, &|call, operands| {
        Library::default().evaluate(call, operands)
    })
    .unwrap()
}

/// SplitMix64: seeded, and the same everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.bits() as usize % choices.len()]
    }
}
