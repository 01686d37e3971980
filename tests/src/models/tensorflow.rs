//! GraphDefs and SavedModels. Those under `data/graphs` come with TensorFlow's results.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use hlolift::files::{self, Contents};
use hlolift::{Model, Options, Selection, Tensor};
use libtest_mimic::Trial;
use tempfile::TempDir;

use super::repository;
use crate::command::{Outcome, hlolift};

pub fn trials() -> Vec<Trial> {
    let mut names: Vec<_> =
        fs::read_dir(data("")).unwrap().map(|e| e.unwrap().file_name()).collect();
    names.sort();
    let mut trials = written::trials();
    for name in names.into_iter().map(|name| name.into_string().unwrap()) {
        for engine in ["jit", "interpreter"] {
            let folder = data(&name);
            trials.push(Trial::test(format!("models::tensorflow::{name}::{engine}"), move || {
                matches_tensorflow(&folder, engine);
                Ok(())
            }));
        }
    }
    trials
}

fn data(name: &str) -> PathBuf {
    repository().join("tests/data/graphs").join(name)
}

fn tensors(path: &Path) -> Vec<Tensor> {
    match files::read(path).unwrap() {
        Contents::Unnamed(tensor) => vec![tensor],
        Contents::Named(mut tensors) => {
            tensors.sort_by_key(|(name, _)| (name.len(), name.clone()));
            tensors.into_iter().map(|(_, tensor)| tensor).collect()
        }
    }
}

#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor) {
    assert_eq!(found.ty(), expected.ty());
    let [a, b] = [found, expected].map(hlo::Literal::from);
    let is_close = |(a, b): (f64, f64)| a == b || (a - b).abs() <= 1e-5 * b.abs().clamp(0.1, 1e9);
    assert!(a.f64s().zip(b.f64s()).all(is_close), "{found:?} differs from {expected:?}");
}

fn matches_tensorflow(folder: &Path, engine: &str) {
    let (flags, scratch) =
        (fs::read_to_string(folder.join("flags")).unwrap(), TempDir::new().unwrap());
    let output = scratch.path().join("results.npz");
    let mut words =
        vec!["run", "-i", "inputs.npz", "-o", output.to_str().unwrap(), "--engine", engine];
    words.extend(flags.split_whitespace());
    hlolift(folder, &words).success();
    let (found, expected) = (tensors(&output), tensors(&folder.join("expected.npz")));
    assert_eq!(found.len(), expected.len());
    found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
}

fn lower_graph(text: &str, flags: &[&str]) -> Outcome {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("model.pbtxt"), text).unwrap();
    hlolift(folder.path(), &[&["lower", "model.pbtxt"], flags].concat())
}

const PLACEHOLDER: &str = r#"node { name: "x" op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape { dim { size: 3 } } } } }
"#;

fn node(name: &str, op: &str, inputs: &[&str]) -> String {
    format!("node {{ name: {name:?} op: {op:?} input: {inputs:?} }}\n")
}

mod written {
    use super::*;

    crate::models::trials_of!(
        variables_persist_in_place,
        wrong_names_list_the_right_ones,
        unsupported_nodes_are_all_listed,
        any_tensor_can_be_fed,
        short_lists_of_values_are_filled,
        malformed_graphs_are_refused,
        long_graphs_do_not_recurse,
        damaged_checkpoints_are_refused,
        damaged_graphs_never_panic,
    );

    fn variables_persist_in_place() {
        let folder = data("regression");
        let model = Model::load_entry(folder.join("model"), "train").unwrap();
        let arguments = model.read_arguments(&[folder.join("inputs.npz")]).unwrap();
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().clone()).collect();
        let compiled = model.compile_for(&types, &Options::default()).unwrap();
        assert_eq!((compiled.arguments().len(), compiled.results().len()), (2, 2));
        let losses = tensors(&folder.join("losses.npy")).remove(0);
        // A second instance starts afresh.
        for _ in 0..2 {
            let (mut instance, mut addresses) = (compiled.instance().unwrap(), Vec::new());
            let weights = |instance: &hlolift::Instance| {
                instance.variables().find(|(name, _)| *name == "w").unwrap().1.clone()
            };
            for (&loss, step) in losses.as_slice::<f32>().unwrap().iter().zip(1..) {
                assert!(instance.call(&[arguments[1].clone(), arguments[1].clone()]).is_err());
                let results = instance.call(&arguments).unwrap();
                assert_close(&results[0], &Tensor::scalar(loss));
                assert_eq!(results[1], Tensor::scalar::<i32>(step));
                addresses.push(weights(&instance).bytes().as_ptr());
            }
            assert!(addresses.iter().all(|&address| address == addresses[0]));
            assert_close(&weights(&instance), &tensors(&folder.join("w.npy"))[0]);
            assert_eq!(instance.variables().count(), 2, "the rate is never assigned");
        }
    }

    fn wrong_names_list_the_right_ones() {
        hlolift(&data("regression"), &["lower", "model", "--signature", "fit"])
            .refuses_with("no signature `fit`; the model has: serving_default, train");
        let graph =
            [PLACEHOLDER, &node("sine", "Sin", &["x"]), &node("cosine", "Cos", &["x"])].concat();
        lower_graph(&graph, &[]).refuses_with("the graph's ends are: sine, cosine");
        lower_graph(&graph, &["--fetch", "sin:0"])
            .refuses_with("(did you mean `sine`?); the graph has: sine, cosine");
        lower_graph(&graph, &["--fetch", "sine", "--feed", "image"])
            .refuses_with("the graph has: x");
        lower_graph(&graph, &["--fetch", "sine:1"]).refuses_with("node `sine`");
        lower_graph(&graph, &["--fetch", "sine", "--feed", "cosine"])
            .refuses_with("not among the feeds (node `x`)");
    }

    fn unsupported_nodes_are_all_listed() {
        let nodes = [
            node("first", "DenseToDenseSetOperation", &["x"]),
            node("second", "DenseToDenseSetOperation", &["first"]),
            node("third", "AsString", &["second"]),
            node("unused", "StringJoin", &["x"]),
        ];
        let message =
            lower_graph(&[PLACEHOLDER, &nodes.concat()].concat(), &["--fetch", "third"]).refusal();
        assert!(
            ["first", "second", "third"]
                .iter()
                .all(|name| message.contains(&format!("node `{name}`")))
        );
        assert!(!message.contains("unused"), "{message}");
    }

    fn run_graph(text: &str, selection: &Selection, arguments: &[Tensor]) -> Tensor {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("model.pbtxt"), text).unwrap();
        let model = Model::load_selected(folder.path().join("model.pbtxt"), selection).unwrap();
        model.interpret(arguments, &Default::default()).unwrap().remove(0)
    }

    fn any_tensor_can_be_fed() {
        let graph =
            [PLACEHOLDER, &node("text", "AsString", &["x"]), &node("y", "Neg", &["text"])].concat();
        let mut selection = Selection::default();
        selection.feeds.push("text:0".into());
        assert_eq!(run_graph(&graph, &selection, &[Tensor::scalar(7i64)]), Tensor::scalar(-7i64));
    }

    fn constant(size: i64, values: &str) -> String {
        let tensor = format!("dtype: DT_INT16 tensor_shape {{ dim {{ size: {size} }} }} {values}");
        format!(
            "node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}\n"
        ) + &node("y", "Identity", &["c"])
    }

    fn short_lists_of_values_are_filled() {
        for (values, expected) in
            [("", [0i16; 3]), ("int_val: -2", [-2; 3]), ("int_val: [1, -5]", [1, -5, -5])]
        {
            let text = format!("\u{feff}# It's saved on Windows.\n{}", constant(3, values))
                .replace('\n', "\r\n");
            assert_eq!(
                run_graph(&text, &Selection::default(), &[]),
                Tensor::from_slice(&[3], &expected).unwrap()
            );
        }
    }

    fn malformed_graphs_are_refused() {
        let with_x = |nodes: &[String]| [PLACEHOLDER, &nodes.concat()].concat();
        for (text, cause) in [
            (constant(1 << 40, "int_val: [1, 2]"), "limit of 2 GiB"),
            (constant(1, "int_val: [1, 2]"), "does not fit"),
            (constant(-1, ""), "negative"),
            (constant(9, "tensor_content: 'ab'"), "expected 18 bytes"),
            (with_x(&[node("y", "Neg", &["z"])]), "`z` is used but not defined"),
            (with_x(&[node("y", "Neg", &["x"]), node("y", "Neg", &["x"])]), "two nodes"),
            (with_x(&[node("y", "Neg", &["z"]), node("z", "Neg", &["y"])]), "cycle"),
            (with_x(&[node("y", "Neg", &["z:99999999999"]), node("z", "Neg", &["x"])]), "limit"),
            (with_x(&[node("y", "Merge", &["x", "x"])]), "well-formed"),
            (with_x(&[node("y", "Switch", &["x", "x"])]), "inside a conditional"),
            (format!("node {{ experimental_type {}", "{ args ".repeat(100_000)), "256 levels"),
            ("node { nam: 'y' }".into(), "nam"),
        ] {
            lower_graph(&text, &["--fetch", "y"]).refuses_with(cause);
        }
    }

    fn long_graphs_do_not_recurse() {
        let mut text = PLACEHOLDER.replace("\"x\"", "\"n0\"");
        for number in (0..20_001).rev() {
            writeln!(text, "node {{ name: 'n{}' op: 'Neg' input: 'n{number}' }}", number + 1)
                .unwrap();
        }
        let [x, y] =
            [[1.0f32, 2.0, 3.0], [-1.0, -2.0, -3.0]].map(|x| Tensor::from_slice(&[3], &x).unwrap());
        assert_eq!(run_graph(&text, &Selection::default(), &[x]), y);
    }

    fn damaged_checkpoints_are_refused() {
        const FILES: [&str; 3] = [
            "saved_model.pb",
            "variables/variables.index",
            "variables/variables.data-00000-of-00001",
        ];
        let flip: fn(&mut Vec<u8>) = |bytes| bytes[2] ^= 1;
        let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(7);
        for (damaged, damage, cause) in [
            (0, cut, "truncated or damaged"),
            (1, flip, "variables.index is damaged: a checksum"),
            (1, cut, "variables.index is damaged"),
            (2, flip, "the checksum does not match"),
            (2, cut, "is truncated"),
        ] {
            let folder = TempDir::new().unwrap();
            fs::create_dir(folder.path().join("variables")).unwrap();
            for (number, file) in FILES.iter().enumerate() {
                let mut bytes = fs::read(data("regression/model").join(file)).unwrap();
                if number == damaged {
                    damage(&mut bytes);
                }
                fs::write(folder.path().join(file), bytes).unwrap();
            }
            let message = Model::load(folder.path()).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    /// Changes one digit at a time, which rewires the graph and leaves it readable.
    fn damaged_graphs_never_panic() {
        let scratch = TempDir::new().unwrap();
        let path = scratch.path().join("model.pb");
        for name in ["frames", "switch_merge"] {
            let original = fs::read(data(name).join("model.pb")).unwrap();
            let flags = fs::read_to_string(data(name).join("flags")).unwrap();
            let mut selection = Selection::default();
            selection
                .fetches
                .extend(flags.split_whitespace().last().unwrap().split(',').map(Into::into));
            let types: Vec<_> =
                tensors(&data(name).join("inputs.npz")).iter().map(|x| x.ty().clone()).collect();
            let (mut lowered, mut refused) = (0, 0);
            for position in (0..original.len()).filter(|&i| b"0123".contains(&original[i])) {
                let mut bytes = original.clone();
                bytes[position] = if bytes[position] == b'1' { b'2' } else { b'1' };
                fs::write(&path, bytes).unwrap();
                let lower = |model: Model| {
                    model.lower(&types, hlolift::Stage::Stablehlo, &Options::default())
                };
                match Model::load_selected(&path, &selection).and_then(lower) {
                    Ok(_) => lowered += 1,
                    Err(_) => refused += 1,
                }
            }
            assert!(lowered > 0 && refused > 0);
        }
    }
}
