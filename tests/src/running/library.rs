//! The registry of custom calls, and the built-in targets.

use std::collections::BTreeMap;

use hlo::ElementType::{BF16, F32, F64, I32};
use hlo::ops::{CustomCall, Setting};
use hlo::{Builder, Literal, Location, Type};
use hlolift::Options;
use hlolift::pipeline::{self, Signature};
use runtime::files::{Contents, read};
use runtime::{Library, Model, Pool, Tensor};

use super::{assert_refused, data};
use crate::compiled::{arguments, trials_of};

trials_of!(
    a_users_function_gets_its_config,
    failures_and_panics_become_errors,
    an_unknown_target_is_refused_at_load,
    results_match_lapack_and_numpy,
    types_and_options_are_checked,
    a_bad_matrix_fails_alone,
    narrow_floats_are_factored,
);

const PLACE: Location = Location(42);

/// From a target followed by options: `name key=value key=[1,2]`.
fn custom_call(text: &str, results: Vec<Type>) -> CustomCall {
    fn setting(text: &str) -> Setting {
        match text.strip_prefix('[') {
            Some(list) => {
                Setting::List(list.trim_end_matches(']').split(',').map(setting).collect())
            }
            None => text.parse().map_or_else(|_| Setting::Bytes(text.into()), Setting::Integer),
        }
    }
    let mut words = text.split(' ');
    let target = words.next().unwrap().into();
    let options = words
        .filter_map(|word| word.split_once('='))
        .map(|(key, value)| (key.into(), setting(value)));
    CustomCall {
        target,
        config: Setting::Dictionary(options.collect()),
        results,
        has_side_effect: false,
    }
}

fn model_of(text: &str, library: &Library) -> hlo::Result<Model> {
    let ty = Type::new(F32, &[3]);
    let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
        b.set_location(PLACE);
        vec![b.add(custom_call(text, vec![ty.clone()]), &[x[0] + 1.0]) * 2.0]
    })?;
    let program = pipeline::compile(&function, &Signature::default(), &Options::default())?;
    Model::load(program, arguments(&function), library, Pool::shared(Some(1))?)
}

fn scaling() -> Library {
    let mut library = Library::default();
    library.register("scale", |config, operands, results| {
        let Setting::Dictionary(options) = config else { return Err("no options".into()) };
        let Setting::Integer(factor) = options["by"] else { return Err("no factor".into()) };
        let x = operands[0].as_slice::<f32>()?;
        assert!(x[0] > 0.0, "a negative input");
        results[0]
            .as_mut_slice::<f32>()?
            .iter_mut()
            .zip(x)
            .for_each(|(y, x)| *y = x * factor as f32);
        Ok(())
    });
    library
}

fn floats(values: [f32; 3]) -> [Tensor; 1] {
    [Tensor::from_slice(&[3], &values).unwrap()]
}

fn a_users_function_gets_its_config() {
    let mut instance = model_of("scale by=5", &scaling()).unwrap().instance().unwrap();
    assert_eq!(instance.call(&floats([0.0, 1.0, 2.0])).unwrap(), floats([10.0, 20.0, 30.0]));
}

fn failures_and_panics_become_errors() {
    let mut instance = model_of("scale by=x", &scaling()).unwrap().instance().unwrap();
    assert_refused(instance.call(&floats([0.0; 3])), "custom call \"scale\": no factor");
    let mut instance = model_of("scale by=1", &scaling()).unwrap().instance().unwrap();
    let error = instance.call(&floats([-2.0; 3])).unwrap_err();
    assert_eq!(
        (&*error.message, error.location),
        ("custom call \"scale\" panicked: a negative input", PLACE)
    );
    assert_eq!(instance.call(&floats([0.0; 3])).unwrap(), floats([2.0; 3]));
}

fn an_unknown_target_is_refused_at_load() {
    let error = model_of("blur", &scaling()).err().unwrap();
    assert!(
        error.message.contains("unknown custom call target \"blur\"") && error.location == PLACE
    );
}

/// The file holds SciPy's LAPACK and NumPy's FFT, as `CALL/inN` and `CALL/outN`.
fn results_match_lapack_and_numpy() {
    let Contents::Named(tensors) = read(&data("library_calls.npz")).unwrap() else {
        unreachable!()
    };
    let mut cases = BTreeMap::<&str, [Vec<Literal>; 2]>::new();
    for (name, tensor) in &tensors {
        let (call, role) = name.split_once('/').unwrap();
        cases.entry(call).or_default()[usize::from(role.starts_with("out"))].push(tensor.into());
    }
    assert!(cases.len() > 30);
    for (call, [operands, expected]) in cases {
        let types = expected.iter().map(|result| result.ty().clone()).collect();
        let results = Library::default().evaluate(&custom_call(call, types), &operands).unwrap();
        for (number, (found, expected)) in results.iter().zip(&expected).enumerate() {
            for bits in found.elements().zip(expected.elements()) {
                let [found, expected] =
                    [bits.0, bits.1].map(|bits| found.ty().element.decode_complex(bits));
                assert!(
                    (found - expected).norm() < 1e-11,
                    "{call}, result {number}: {found}, not {expected}"
                );
            }
        }
    }
}

fn types_and_options_are_checked() {
    let evaluate = |call, dims: &[usize], results: &[Type]| {
        let operand = Literal::from(&Tensor::zeros(Type::new(F32, dims)).unwrap());
        Library::default().evaluate(&custom_call(call, results.to_vec()), &[operand])
    };
    let results = [Type::new(F32, &[3, 3]), Type::scalar(I32)];
    assert_refused(
        evaluate("lapack_spotrf_ffi uplo=L", &[3, 2], &results),
        "expected the operands (tensor<3x3xf32>)",
    );
    assert_refused(
        evaluate("lapack_spotrf_ffi uplo=L", &[3, 3], &results[..1]),
        "expected the results",
    );
    assert_refused(
        evaluate("lapack_spotrf_ffi uplo=X", &[3, 3], &results),
        "\"uplo\" to be L or U",
    );
    assert_refused(evaluate("lapack_spotrf_ffi uplo=L", &[3], &results), "at least 2 axes");
    assert_refused(evaluate("lapack_sorgqr_ffi", &[3, 3], &results[..1]), "expected the operands");
}

fn a_bad_matrix_fails_alone() {
    let a = Literal::from_f64s(
        Type::new(F64, &[2, 2, 2]),
        [f64::NAN, 0.0, 0.0, 1.0, 4.0, 0.0, 0.0, 9.0],
    );
    let results = vec![a.ty().clone(), Type::new(F64, &[2, 2]), Type::new(I32, &[2])];
    let results = Library::default()
        .evaluate(&custom_call("lapack_dsyevd_ffi uplo=L", results), &[a])
        .unwrap();
    assert_eq!(format!("{:?}", results[1].f64s().collect::<Vec<_>>()), "[NaN, NaN, 4.0, 9.0]");
    assert_eq!(results[2].i128s().collect::<Vec<_>>(), [1, 0]);
}

fn narrow_floats_are_factored() {
    let matrix = |values| Literal::from_f64s(Type::new(BF16, &[2, 2]), values);
    let call = custom_call("stablehlo.cholesky lower=0", vec![Type::new(BF16, &[2, 2])]);
    let results =
        Library::default().evaluate(&call, &[matrix([4.0, 2.0, f64::NAN, 10.0])]).unwrap();
    assert_eq!(results, [matrix([2.0, 1.0, 0.0, 3.0])]);
}
