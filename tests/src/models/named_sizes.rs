//! Open sizes in StableHLO: JAX's symbolic shapes, which `tests/record_open.py` records under
//! `data/open`, and the text that `hlolift lower` prints for them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use frontend::source::Module;
use frontend::{Entry, Treatment};
use hlo::open::{Sizing, Unknowns};
use hlo::{Literal, Shape, Symbol};
use hlolift::files::{self, Contents};
use hlolift::{ElementType, Model, Options, Tensor, Type};
use libtest_mimic::Trial;

use super::cases::stem;
use super::{repository, trials_of};
use crate::folder::Folder;

trials_of!(
    exports_name_and_bound_their_sizes,
    a_weight_fixes_its_names,
    sizes_may_be_parameters,
    assertions_show_their_values,
    assertions_settle_what_later_ops_need,
    a_multiple_is_printed_and_read_back,
    malformed_sizes_are_refused,
);

pub fn recorded_trials() -> Vec<Trial> {
    let mut paths =
        Vec::from_iter(fs::read_dir(data("")).unwrap().map(|file| file.unwrap().path()));
    paths.retain(|path| path.extension().unwrap() == "jaxexport");
    paths.sort();
    let trial = |path: PathBuf| {
        Trial::test(format!("models::named_sizes::{}", stem(&path)), move || {
            stays_open_when_run_and_printed(&path);
            Ok(())
        })
    };
    paths.into_iter().map(trial).collect()
}

fn data(name: &str) -> PathBuf {
    repository().join("tests/data/open").join(name)
}

fn exported(path: &Path) -> Module {
    frontend::read::jax::parse(&fs::read(path).unwrap().into(), frontend::vocabulary()).unwrap()
}

fn declared(module: &Module, given: &[(usize, Type)]) -> hlo::Result<(Entry, Vec<Shape>)> {
    let entry = Entry::new(module, module.entry(None)?).unwrap();
    let mut types = vec![None; entry.inputs().len()];
    given.iter().for_each(|(number, ty)| types[*number] = Some(ty.clone()));
    let shapes = entry.declared_shapes(&types)?;
    Ok((entry, shapes))
}

/// The shapes and the bounds that a module takes. None of its sizes may be fixed or ruled out.
fn signature(module: &Module) -> String {
    let (entry, shapes) = declared(module, &[]).unwrap();
    let mut unknowns = Unknowns::new(Sizing::new(shapes, Vec::new()).unwrap(), None).unwrap();
    let attempt = |unknowns: &mut Unknowns| {
        unknowns.sizing(&entry.lower(module, &unknowns.shapes(), Treatment::default())?.function)
    };
    let (_, sizing) = unknowns.settle(attempt).unwrap();
    assert!(!unknowns.assumes, "{:?}", unknowns.forced);
    let bounds = sizing.symbols().map(|Symbol { name, least, greatest, .. }| match *greatest {
        Symbol::LIMIT => format!("{least} <= {name}"),
        _ => format!("{least} <= {name} <= {greatest}"),
    });
    Vec::from_iter(sizing.arguments.iter().map(Shape::to_string).chain(bounds)).join(", ")
}

fn printed(model: impl AsRef<[u8]>) -> String {
    Folder::holding("model", model).hlolift("lower model").success()
}

fn stays_open_when_run_and_printed(path: &Path) {
    let text = printed(fs::read(path).unwrap());
    assert_eq!(signature(&frontend::parse_text(&text).unwrap()), signature(&exported(path)));
    let Contents::Named(recorded) = files::read(&path.with_extension("npz")).unwrap() else {
        panic!("expected an archive");
    };
    let recorded = BTreeMap::from_iter(recorded);
    let tensors = |call: usize, kind: &str| -> Vec<Tensor> {
        (0..)
            .map_while(|number| recorded.get(&format!("{call}_{kind}_{number}")).cloned())
            .collect()
    };
    for model in [Model::load(path), Model::from_text(&text)] {
        let mut instance = model.unwrap().compile(&Options::default()).unwrap().instance().unwrap();
        for call in 0..3 {
            let (results, expected) =
                (instance.call(&tensors(call, "in")).unwrap(), tensors(call, "out"));
            assert_eq!(results.len(), expected.len());
            for (number, (result, expected)) in results.iter().zip(&expected).enumerate() {
                let (result, expected) = (Literal::from(result), Literal::from(expected));
                assert_eq!(result.ty(), expected.ty(), "result {number} of call {call}");
                let is_close =
                    result.f64s().zip(expected.f64s()).all(|(x, y)| (x - y).abs() <= 1e-5);
                assert!(is_close, "result {number} of call {call}: {result:?}");
            }
        }
    }
}

fn exports_name_and_bound_their_sizes() {
    let of = |name: &str| signature(&exported(&data(name)));
    assert_eq!(
        of("step.jaxexport"),
        "tensor<{b}x1xi32>, tensor<{b}x{n}x4xf32>, 1 <= b, 1 <= n <= 16"
    );
    assert_eq!(of("related.jaxexport"), "tensor<{2*n}xf32>, tensor<{n + 1}xf32>, 1 <= n");
}

fn a_weight_fixes_its_names() {
    let shapes = |name: &str, dims: &[usize]| {
        let given = [(1, Type::new(ElementType::F32, dims))];
        declared(&exported(&data(name)), &given).unwrap().1[0].to_string()
    };
    assert_eq!(shapes("related.jaxexport", &[4]), "tensor<6xf32>");
    assert_eq!(shapes("step.jaxexport", &[3, 5, 4]), "tensor<3x1xi32>");
}

fn zeros(dims: &[usize]) -> Tensor {
    Tensor::from_slice(dims, &vec![0f32; dims.iter().product()]).unwrap()
}

const COUNTING: &str = r#"
func.func @main(%n: tensor<i32> {jax.global_constant = "n"},
                %x: tensor<?xf32> {hlolift.sizes = ["2*n + 1"]}) -> tensor<?xf32> {
  %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %y = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"#;

fn sizes_may_be_parameters() {
    let compiled = Model::from_text(COUNTING).unwrap().compile(&Options::default()).unwrap();
    let mut instance = compiled.instance().unwrap();
    assert_eq!(
        instance.call(&[zeros(&[7])]).unwrap()[0].as_slice::<f32>().unwrap(),
        [0.0, 1.0, 2.0]
    );
    let message = instance.call(&[zeros(&[6])]).unwrap_err().to_string();
    assert!(message.contains("not `2*n + 1`"), "{message}");
}

fn assertions_show_their_values() {
    let compiled = Model::load(data("ordering.jaxexport")).unwrap().compile(&Options::default());
    let mut instance = compiled.unwrap().instance().unwrap();
    let message = instance.call(&[zeros(&[2, 3]), zeros(&[8])]).unwrap_err().to_string();
    assert!(message.contains("constraint n >= k") && message.contains("but found -5"), "{message}");
}

/// The text of an export does not name its sizes, so only the assertion makes them one.
fn assertions_settle_what_later_ops_need() {
    let text = r#"func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %m = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      %same = stablehlo.compare EQ, %m, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.custom_call @shape_assertion(%same) {error_message = "they differ"} : (tensor<i1>) -> ()
      %sum = stablehlo.add %x, %y : tensor<?xf32>
      return %sum : tensor<?xf32>
    }"#;
    let found = signature(&frontend::parse_text(text).unwrap());
    assert_eq!(found, "tensor<{x_0}xf32>, tensor<{x_0}xf32>, 0 <= x_0");
}

fn a_multiple_is_printed_and_read_back() {
    let text = printed(
        r#"func.func @main(%x: tensor<?xf32>) -> tensor<?x4xf32> {
      %shape = "tf.Const"() {value = dense<[-1, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
      %y = "tf.Reshape"(%x, %shape) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x4xf32>
      return %y : tensor<?x4xf32>
    }"#,
    );
    assert_eq!(signature(&frontend::parse_text(&text).unwrap()), "tensor<{x_0}xf32>, 0 <= x_0");
    let compiled = Model::from_text(&text).unwrap().compile(&Options::default()).unwrap();
    let mut instance = compiled.instance().unwrap();
    assert_eq!(instance.call(&[zeros(&[12])]).unwrap()[0].dims(), [3, 4]);
    let message = instance.call(&[zeros(&[13])]).unwrap_err().to_string();
    assert!(message.contains("multiple of 4"), "{message}");
}

fn malformed_sizes_are_refused() {
    let deep = format!("{}n{}", "(".repeat(5000), ")".repeat(5000));
    for size in ["n +", "2 n", "floordiv(n, 0)", "root(n, 2)", "n^99", "(n", &deep] {
        let module = frontend::parse_text(&COUNTING.replace("2*n + 1", size)).unwrap();
        let message = declared(&module, &[]).unwrap_err().to_string();
        assert!(message.contains("a size"), "{message}");
    }
}
