//! `.tflite` files. `tests/record_tflite.py` writes those under `data/tflite`, with LiteRT's results.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use frontend::source::Attribute;
use hlo::Literal;
use hlolift::files::{self, Contents};
use hlolift::{Model, Options, Tensor};
use libtest_mimic::Trial;

use super::{repository, trials_of};
use crate::command::hlolift;

trials_of!(
    signatures_are_chosen_or_listed,
    open_sizes_default_to_those_of_the_file,
    unsupported_layers_are_all_named,
    an_invalid_scale_names_its_layer,
    prelu_takes_slopes_of_either_width,
    constants_stay_in_the_file,
    truncated_files_are_refused,
    a_sparse_shape_must_fit_its_segments,
    a_scale_of_minus_zero_is_zero,
);

const RECORDED: &[&str] = &[
    "appended",
    "blocks",
    "control_flow",
    "encodings",
    "float_layers",
    "int16",
    "int8",
    "keras_sequences",
    "mediapipe",
    "rare_ops",
    "recurrent",
    "seeded",
    "signatures",
    "stablehlo",
    "uint8",
];

pub fn recorded_trials() -> Vec<Trial> {
    let trials = RECORDED.iter().flat_map(|name| {
        ["interpreter", "jit", "narrow_vectors"].map(|engine| {
            Trial::test(format!("models::tflite::{name}::{engine}"), move || {
                matches_litert(name, engine);
                Ok(())
            })
        })
    });
    trials.collect()
}

fn data(file: &str) -> PathBuf {
    repository().join("tests/data/tflite").join(file)
}

fn contents(name: &str) -> Vec<u8> {
    fs::read(data(&format!("{name}.tflite"))).unwrap()
}

/// A second call finds the states and variables that the first has left.
fn matches_litert(name: &str, engine: &str) {
    let Ok(Contents::Named(recorded)) = files::read(&data(&format!("{name}.npz"))) else {
        panic!("{name} has no results");
    };
    let recorded: BTreeMap<_, _> = recorded.into_iter().collect();
    let list = |kind: &str, call: usize| -> Vec<Tensor> {
        (0..)
            .map_while(|number| recorded.get(&format!("{kind}_{call}_{number}")).cloned())
            .collect()
    };
    let path = data(&format!("{name}.tflite"));
    let model =
        if name == "signatures" { Model::load_entry(path, "add") } else { Model::load(path) };
    let model = model.unwrap();
    let mut options = Options::default();
    options.wide_vectors = engine == "jit";
    let calls = if engine == "interpreter" {
        vec![model.interpret(&list("in", 0), &options.library).unwrap()]
    } else {
        let mut instance = model.compile(&options).unwrap().instance().unwrap();
        (0..2).map(|call| instance.call(&list("in", call)).unwrap().to_vec()).collect()
    };
    let steps = Literal::from(&recorded["steps"]).f64(0);
    for (call, results) in calls.iter().enumerate() {
        let expected = list("out", call);
        assert_eq!(results.len(), expected.len());
        for (number, pair) in results.iter().zip(&expected).enumerate() {
            let [found, expected] = [pair.0, pair.1].map(Literal::from);
            assert_eq!(found.ty(), expected.ty(), "result {number}");
            let element = found.ty().element;
            let allowed = |value: f64| match element.is_float() {
                true => 1e-5 * value.abs().clamp(1.0, 1e9),
                false => steps * f64::from(element.is_integer()),
            };
            let is_close =
                found.f64s().zip(expected.f64s()).all(|(a, b)| (a - b).abs() <= allowed(b));
            assert!(is_close, "result {number} of call {call}: {pair:?}");
        }
    }
}

fn signatures_are_chosen_or_listed() {
    let lower = |flags: &[&str]| hlolift(&data(""), &[&["lower"], flags].concat());
    lower(&["signatures.tflite"]).refuses_with("the model has: add, negate");
    lower(&["int8.tflite", "--signature", "add"]).refuses_with("the model has none");
    let negate = lower(&["signatures.tflite", "--signature", "negate"]).success();
    assert!(negate.contains("stablehlo.negate"), "{negate}");
}

fn open_sizes_default_to_those_of_the_file() {
    let mut model = Model::load_entry(data("signatures.tflite"), "add").unwrap();
    model.bind("gain", Tensor::scalar(2f32)).unwrap();
    assert_eq!(model.compile(&Options::default()).unwrap().arguments()[0].dims[..], [1, 3]);
    let rows = Tensor::from_slice(&[2, 3], &[1f32; 6]).unwrap();
    let results = model.interpret(&[rows], &Default::default()).unwrap();
    assert_eq!(results, [Tensor::from_slice(&[3], &[5.5f32, 6.5, 7.5]).unwrap()]);
}

fn unsupported_layers_are_all_named() {
    let message = hlolift(&data(""), &["lower", "refused.tflite"]).refusal();
    let expected = [
        ("FlexErf", "block/erf"),
        ("Sharpen", "head/sharpen"),
        ("tfl.lsh_projection", "head/found"),
    ];
    assert_eq!(message.lines().count(), expected.len(), "{message}");
    for (line, (op, layer)) in message.lines().zip(expected) {
        assert!(line.contains(&format!("op `{op}`")) && line.contains(&format!("layer `{layer}`")));
    }
}

fn an_invalid_scale_names_its_layer() {
    let outcome = hlolift(&data(""), &["lower", "invalid_scale.tflite"]);
    outcome.refuses_with("the scale -5e-1 is not a positive number");
    outcome.refuses_with("layer `stem/quantize`");
}

/// LiteRT gives these results only for the 8-bit slopes. It reads the others byte by byte.
fn prelu_takes_slopes_of_either_width() {
    let x = Tensor::from_slice(&[4], &[-32768i16, -1000, -400, 77]).unwrap();
    for (storage, scale, slopes) in [
        ("i8", 2f64.powi(-7), Tensor::from_slice(&[4], &[64i8, -32, 96, 5])),
        ("i16", 2f64.powi(-15), Tensor::from_slice(&[4], &[16384i16, -8192, 24576, 5])),
    ] {
        let wide = "tensor<4x!quant.uniform<i16:f32, 0.125>>";
        let types = [wide, &format!("tensor<4x!quant.uniform<{storage}:f32, {scale}>>")];
        let text = format!(
            "func.func @main(%x: {wide}, %slopes: {}) -> {wide} {{
               %y = \"tfl.prelu\"(%x, %slopes) : ({}) -> {wide}
               return %y : {wide}
             }}",
            types[1],
            types.join(", ")
        );
        let compiled = Model::from_text(&text).unwrap().compile(&Options::default()).unwrap();
        let mut instance = compiled.instance().unwrap();
        let results = instance.call(&[x.clone(), slopes.unwrap()]).unwrap();
        assert_eq!(results[0].as_slice::<i16>().unwrap(), [-16384, 250, -300, 77]);
    }
}

fn constants_stay_in_the_file() {
    for name in ["appended", "float_layers", "int8"] {
        let file = contents(name).into();
        let (module, mut count) = (frontend::read::tflite::parse(&file, None).unwrap(), 0);
        module.functions()[0].body.as_ref().unwrap().walk(&mut |op| {
            if let Some(Attribute::Dense(dense)) = op.attributes.get("value") {
                assert!(file.as_ptr_range().contains(&dense.value.data().as_ptr()));
                count += 1;
            }
        });
        assert!(count > 0);
    }
}

fn lower(file: Vec<u8>) -> Option<hlo::Function> {
    let module = frontend::read::tflite::parse(&file.into(), None).ok()?;
    let entry = frontend::Entry::new(&module, module.entry(None).ok()?).ok()?;
    let ty = |x: &frontend::Input| Some(hlo::Type::new(x.ty.storage().ok()?, &x.default_dims()?));
    let types = entry.inputs().iter().map(ty).collect::<Option<Vec<_>>>()?;
    entry
        .lower(&module, &Vec::from_iter(types.iter().map(Into::into)), Default::default())
        .ok()
        .map(|lowered| lowered.function)
}

fn truncated_files_are_refused() {
    for name in ["appended", "control_flow"] {
        let file = contents(name);
        lower(file.clone()).unwrap();
        // A file may end with a name that nothing needs.
        for length in
            (8..file.len() - 64).step_by(7).chain((name == "appended").then(|| file.len() - 1))
        {
            let message = Model::from_bytes(file[..length].to_vec()).err().map(|e| e.to_string());
            assert!(message.is_some_and(|m| m.contains("truncated")), "{name} at {length}");
        }
    }
}

fn a_sparse_shape_must_fit_its_segments() {
    let shape = |rows: u32| [2, rows, 6].map(u32::to_le_bytes).concat();
    let mut file = contents("encodings");
    while let Some(start) = file.windows(12).position(|bytes| bytes == shape(6)) {
        file[start..start + 12].copy_from_slice(&shape(1 << 26));
    }
    let message = Model::from_bytes(file).err().unwrap().to_string();
    assert!(message.contains("its sparse layout does not fit its shape and data"), "{message}");
}

fn a_scale_of_minus_zero_is_zero() {
    let file = contents("int8");
    let module = frontend::read::tflite::parse(&file.clone().into(), None).unwrap();
    let quantizations = module.functions()[0].types.iter().filter_map(|ty| ty.quantization());
    let channels = quantizations.filter(|own| own.axis.is_some());
    let bytes = |scale: &f64| (*scale as f32).to_le_bytes();
    let place = |scales: Vec<u8>| file.windows(scales.len()).position(|own| own == scales).unwrap();
    let places: Vec<_> =
        channels.map(|own| place(own.scales.iter().flat_map(bytes).collect())).collect();
    let with_scale = |scale: f64| {
        let mut file = file.clone();
        places.iter().for_each(|&at| file[at..at + 4].copy_from_slice(&bytes(&scale)));
        hlo::Listing::of(&lower(file).unwrap()).to_string()
    };
    assert_ne!(with_scale(0.0), with_scale(0.5));
    assert_eq!(with_scale(-0.0), with_scale(0.0));
}
