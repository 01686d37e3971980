//! Objects with code for several processors, threads from their header, and weights in a file of their own.

use std::fs;

use hlolift::Tensor;

use super::Folder;
use super::linked::COMPILERS;
use crate::compiled::trials_of;

trials_of!(
    levels_share_their_weights,
    threads_and_weights_beside,
    a_library_finds_its_own_weights,
    only_objects_take_several
);

const WEIGHT_BYTES: usize = 128 * 256 * 4;

/// The weight is `scale` plus a little that makes no two columns alike.
fn with_weight(scale: f32) -> Folder {
    let folder = Folder::with(&["threads.mlir", "threads.c"]);
    let weight = Vec::from_iter((0..WEIGHT_BYTES / 4).map(|n| scale + (n % 256) as f32));
    folder.save("w.npz", &[("w", Tensor::from_slice(&[128, 256], &weight).unwrap())]);
    folder
}

fn levels_share_their_weights() {
    let folder = with_weight(1.0);
    let [one, all] = ["x86-64-v3", "x86-64-v2,x86-64-v3,x86-64-v4-amx"].map(|cpus| {
        folder.hlolift(&format!("compile model.mlir --weights w.npz --target x86_64-linux-gnu --cpu {cpus} -o model.o")).success();
        folder.read("model.o").len()
    });
    assert!(one > WEIGHT_BYTES && all < one + WEIGHT_BYTES / 4, "{one} and {all}");
    let header = String::from_utf8(folder.read("model.h")).unwrap();
    assert!(
        header.contains(r#"MODEL_CPUS {"x86-64-v2", "x86-64-v3", "x86-64-v4-amx"}"#),
        "{header}"
    );
}

fn threads_and_weights_beside() {
    let folder = with_weight(2.0);
    folder.hlolift("compile model.mlir --weights w.npz --weights-beside -o model.o").success();
    assert!(folder.read("model.o").len() < WEIGHT_BYTES / 4);
    for compiler in COMPILERS {
        folder.run(&format!(
            "{compiler} -Wall -Wextra -Werror main.c -x none model.o -pthread -o main"
        ));
        let expected: i32 = (0..128).map(|n| 2 * (n % 7)).sum();
        assert_eq!(folder.run("./main"), format!("{expected}\n"));
    }
}

fn a_library_finds_its_own_weights() {
    let [folder, other] = [1.0, 2.0].map(with_weight);
    let compile = "compile model.mlir --weights w.npz --weights-beside -o model.so";
    folder.hlolift(compile).success();
    other.hlolift(compile).success();
    let run = || folder.hlolift("run model.so --random");
    assert_eq!(
        run().success(),
        folder.hlolift("run model.mlir --weights w.npz --random").success()
    );
    let weights = folder.join("model.weights");
    fs::copy(other.join("model.weights"), &weights).unwrap();
    assert!(run().refusal().contains("written for another one"));
    fs::write(&weights, "mine").unwrap();
    assert!(run().refusal().contains("bytes, found 4"));
    assert!(folder.hlolift(compile).refusal().contains("which hlolift did not write"));
    fs::remove_file(weights).unwrap();
    assert!(run().refusal().contains("cannot read its weights, model.weights"));
}

fn only_objects_take_several() {
    let refusal =
        with_weight(1.0).hlolift("run model.mlir --random --cpu native,portable").refusal();
    assert!(refusal.contains("only an object holds code for several processors"), "{refusal}");
}
