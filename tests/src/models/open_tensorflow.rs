//! The programs of TensorFlow and TFLite under `cases/open_tensorflow`, each compiled once for all sizes.
//!
//! The first line lists calls, as in `2x5`: the sizes that each argument's `?`s take, in order. None
//! may be specialized, and the results must be the interpreter's for those fixed sizes.

use std::fs;
use std::path::Path;

use hlo::Literal;
use hlolift::{ElementType, Library, Model, Options, Tensor, Type};
use libtest_mimic::Trial;

use super::cases::{files, stem};
use super::tensorflow::assert_close;
use crate::compiled::{Random, trial};

pub fn trials() -> Vec<Trial> {
    let case = |path: std::path::PathBuf| {
        trial(format!("models::open_tensorflow::{}", stem(&path)), move || {
            agrees_at_each_size(&path)
        })
    };
    files("open_tensorflow").into_iter().map(case).collect()
}

fn agrees_at_each_size(path: &Path) {
    let (text, model) = (fs::read_to_string(path).unwrap(), Model::load(path).unwrap());
    let parameters = text.split_once("@main(").unwrap().1.split_once(')').unwrap().0;
    let compiled = model.compile(&Options::default()).unwrap();
    let (mut instance, mut random) = (compiled.instance().unwrap(), Random(1));
    for call in text.lines().next().unwrap().split(' ').skip(1) {
        let sizes = Vec::from_iter(call.split('x').map(|size| size.parse::<usize>().unwrap()));
        assert_eq!(compiled.open_sizes().len(), sizes.len(), "{:?}", compiled.open_sizes());
        let argument = |declared: &str| {
            let mut open = sizes.iter().copied();
            let axes = declared.split('x');
            let dims =
                axes.map_while(|size| if size == "?" { open.next() } else { size.parse().ok() });
            let ty = Type::new(ElementType::F32, &Vec::from_iter(dims));
            let values = (0..ty.len()).map(|_| random.between(-1.0, 1.0));
            Tensor::from(Literal::from_f64s(ty, values))
        };
        let arguments = Vec::from_iter(parameters.split("tensor<").skip(1).map(argument));
        let expected = model.interpret(&arguments, &Library::default()).unwrap();
        let found = instance.call(&arguments).unwrap();
        assert_eq!(found.len(), expected.len());
        found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
    }
}
