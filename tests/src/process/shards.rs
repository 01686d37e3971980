//! Weights in several files.

use std::fs;

use super::{filled, with_product};
use crate::compiled::trials_of;

trials_of!(an_index_finds_its_shards, a_bad_index_is_refused, an_unused_shard_is_fine);

const SUMS: &str = "out0: tensor<2x2xf32> = [2.0, 2.0, 4.0, 4.0]\n";

fn an_index_finds_its_shards() {
    let folder = with_product(2);
    fs::create_dir(folder.join("saved")).unwrap();
    // The index does not list this `x`, and the head's shard has not been fetched.
    let shard = [("w", filled(&[2, 2], 1.0)), ("x", filled(&[2, 2], 9.0))];
    folder.save("saved/1.safetensors", &shard);
    let index =
        r#"{"metadata": {}, "weight_map": {"w": "1.safetensors", "head": "2.safetensors"}}"#;
    fs::write(folder.join("saved/model.safetensors.index.json"), index).unwrap();
    let line = "run model.mlir --weights saved/model.safetensors.index.json -i x.npy";
    assert_eq!(folder.hlolift(line).success(), SUMS);
}

fn a_bad_index_is_refused() {
    let folder = with_product(2);
    folder.save("head.npz", &[("head", filled(&[1], 0.0))]);
    let absolute = format!("{{\"w\": {:?}}}", folder.join("w.npz"));
    for (map, cause) in [
        (r#"{"w": "../w.npz"}"#, "outside the index's folder"),
        (&absolute, "outside the index's folder"),
        (r#"{"w": "absent.npz"}"#, "absent.npz: cannot read"),
        (r#"{"w": "head.npz"}"#, "head.npz: the shard lacks the tensor \"w\""),
        (r#"{"w": "index.json"}"#, "unknown format"),
        (r#"{"head": "head.npz"}"#, "unexpected tensor \"head\""),
        ("[1]", "not an index of shards"),
    ] {
        fs::write(folder.join("index.json"), format!("{{\"weight_map\": {map}}}")).unwrap();
        folder.hlolift("run model.mlir --weights index.json -i x.npy").refuses_with(cause);
    }
}

fn an_unused_shard_is_fine() {
    let folder = with_product(2);
    folder.save("head.npz", &[("head", filled(&[1], 0.0))]);
    let run = |files: &str| folder.hlolift(&format!("run model.mlir -i x.npy --weights {files}"));
    assert_eq!(run("w.npz --weights head.npz").success(), SUMS);
    assert_eq!(run("head.npz --weights w.npz").success(), SUMS);
    run("head.npz").refuses_with("unexpected tensor \"head\"");
}
