//! The files that frameworks save, which `tests/record_formats.py` records under `data/formats`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use frontend::source::Attribute;
use hlolift::files::{self, Contents};
use hlolift::{ElementType, Model, Options, ShapeCache, Tensor, Type};
use libtest_mimic::Trial;

use super::{repository, trials_of};

trials_of!(
    every_truncation_is_refused,
    newer_artifacts_say_what_to_do,
    constants_stay_in_the_file,
    elided_hlo_constants_are_refused,
    contradicting_sizes_are_refused,
    bounds_limit_the_inputs,
    the_cache_keeps_recent_shapes,
    threads_share_one_compilation,
);

pub fn recorded_trials() -> Vec<Trial> {
    let listing = |folder: &Path| {
        let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
        paths.sort();
        paths
    };
    let models = listing(&data("")).into_iter().flat_map(|program| listing(&program));
    let trial = |path: PathBuf| {
        let name = format!("models::formats::{}", path.strip_prefix(data("")).unwrap().display());
        Trial::test(name, move || {
            gives_the_recorded_results(&path);
            Ok(())
        })
    };
    models.filter(|path| path.extension().unwrap() != "npz").map(trial).collect()
}

fn data(name: &str) -> PathBuf {
    repository().join("tests/data/formats").join(name)
}

fn gives_the_recorded_results(path: &Path) {
    let model = Model::load(path).unwrap();
    let arguments = model.read_arguments(&[path.with_file_name("inputs.npz")]).unwrap();
    let types: Vec<_> = arguments.iter().map(|x| x.ty().clone()).collect();
    let mut instance = model.compile_for(&types, &Options::default()).unwrap().instance().unwrap();
    let results = instance.call(&arguments).unwrap();
    let Contents::Named(mut expected) = files::read(&path.with_file_name("expected.npz")).unwrap()
    else {
        panic!("expected an archive");
    };
    expected.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(results.len(), expected.len());
    for (result, (name, expected)) in results.iter().zip(&expected) {
        let (result, expected) = (hlo::Literal::from(result), hlo::Literal::from(expected));
        assert_eq!(result.ty(), expected.ty(), "{name}");
        let is_close = |(x, y): (f64, f64)| (x - y).abs() <= 1e-5;
        assert!(result.f64s().zip(expected.f64s()).all(is_close), "{name}: {result:?}");
    }
}

fn refusal(contents: Vec<u8>) -> String {
    Model::from_bytes(contents).err().expect("a refusal").to_string()
}

fn every_truncation_is_refused() {
    let artifact = fs::read(data("network/1.9.0.mlirbc")).unwrap();
    for length in (frontend::read::bytecode::MAGIC.len()..artifact.len()).step_by(7) {
        let message = refusal(artifact[..length].to_vec());
        assert!(message.contains("truncated"), "{length}: {message}");
    }
    let export = fs::read(data("halves/model.jaxexport")).unwrap();
    assert!(refusal(export[..export.len() / 2].to_vec()).contains("truncated"));
}

fn newer_artifacts_say_what_to_do() {
    let mut artifact = fs::read(data("network/1.9.0.mlirbc")).unwrap();
    let major = artifact.windows(6).position(|text| text == b"v1.9.0").unwrap() + 1;
    artifact[major] = b'7';
    let message = refusal(artifact);
    assert!(message.contains("7.9.0") && message.contains("target version 1.25.0"), "{message}");
}

fn constants_stay_in_the_file() {
    for name in ["network/1.9.0.mlirbc", "resource/plain.mlirbc"] {
        let file = runtime::read_file(&data(name)).unwrap();
        let (module, mut count) =
            (frontend::read::bytecode::parse(&file, frontend::vocabulary()).unwrap(), 0);
        module.functions()[0].body.as_ref().unwrap().walk(&mut |op| {
            if let Some(Attribute::Dense(dense)) = op.attributes.get("value")
                && dense.ty.element == ElementType::F32
            {
                assert!(file.as_ptr_range().contains(&dense.value.data().as_ptr()));
                count += 1;
            }
        });
        assert!(count > 0);
    }
}

fn elided_hlo_constants_are_refused() {
    let model = Model::from_text("HloModule m\nENTRY e {\n ROOT c = f32[99]{0} constant({...})\n}");
    let message = model.unwrap().compile(&Options::default()).err().unwrap().to_string();
    assert!(message.contains("elided") && message.contains("<text>:3:"), "{message}");
}

fn floats(size: usize) -> [Type; 1] {
    [Type::new(ElementType::F32, &[size])]
}

fn halves(capacity: usize) -> ShapeCache {
    let model = Model::load(data("halves/model.jaxexport")).unwrap();
    ShapeCache::with_capacity(model, Options::default(), NonZeroUsize::new(capacity).unwrap())
}

fn contradicting_sizes_are_refused() {
    let message = halves(1).get(&floats(5)).err().unwrap().to_string();
    assert!(message.contains("(2*n,)") && message.contains("remainder 1"), "{message}");
}

fn bounds_limit_the_inputs() {
    let text = "HloModule m\nENTRY e {\n x = f32[<=4] parameter(0)\n y = f32[<=4] negate(x)\n}";
    let cache = ShapeCache::new(Model::from_text(text).unwrap(), Options::default());
    assert_eq!(cache.get(&floats(3)).unwrap().results(), floats(3));
    assert!(cache.get(&floats(5)).err().unwrap().to_string().contains("<=4"));
}

fn the_cache_keeps_recent_shapes() {
    let cache = halves(2);
    let first = cache.get(&floats(4)).unwrap();
    let compilations = [2, 4, 6, 4, 5, 6, 4, 2, 6].map(|size| {
        assert_eq!(cache.get(&floats(size)).is_ok(), size != 5);
        cache.compilations()
    });
    assert_eq!(compilations, [2, 2, 3, 3, 3, 3, 3, 4, 5]);
    let x = Tensor::from_slice(&[4], &[1.0f32, 2.0, 3.0, 6.0]).unwrap();
    let mut evicted = first.instance().unwrap();
    assert_eq!(evicted.call(&[x]).unwrap()[0].as_slice::<f32>().unwrap(), [1.0, 2.0]);
}

fn threads_share_one_compilation() {
    let cache = halves(2);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(cache.get(&floats(8)).unwrap().results(), floats(4)));
        }
    });
    assert_eq!(cache.compilations(), 1);
}
