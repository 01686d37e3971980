//! Signatures that share their variables, against what TensorFlow and LiteRT both give.

use std::path::PathBuf;

use hlolift::files::{self, Contents};
use hlolift::{Model, Options, Session, Tensor};

use crate::compiled::trials_of;
use crate::folder::Folder;
use crate::models::repository;

trials_of!(what_one_trains_the_other_uses, variables_are_set_saved_and_restored);

fn path(file: &str) -> PathBuf {
    repository().join("tests/data/gradients/signatures").join(file)
}

fn tensors(file: &str) -> Vec<Tensor> {
    let Contents::Named(tensors) = files::read(&path(file)).unwrap() else {
        panic!("they have names")
    };
    tensors.into_iter().map(|own| own.1).collect()
}

fn session(file: &str) -> Session {
    Model::load_entry(path(file), "train").unwrap().session(&Options::default()).unwrap()
}

fn call(session: &mut Session, signature: &str) -> Vec<f32> {
    session.call(signature, &tensors("inputs.npz")).unwrap()[0].as_slice().unwrap().to_vec()
}

fn what_one_trains_the_other_uses() {
    for file in ["model", "model.tflite"] {
        let (mut session, order) =
            (session(file), ["infer", "train", "train", "infer", "train", "infer"]);
        for (signature, expected) in order.into_iter().zip(tensors("expected.npz")) {
            let (found, expected) =
                (call(&mut session, signature), expected.as_slice::<f32>().unwrap());
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
                "{file}, {signature}: {found:?} for {expected:?}"
            );
        }
        let message = session.call("predict", &[]).unwrap_err().to_string();
        assert!(message.contains("the model has: infer, train"), "{message}");
    }
}

fn variables_are_set_saved_and_restored() {
    let (mut trained, mut fresh, folder) = (session("model"), session("model"), Folder::empty());
    let before = call(&mut fresh, "infer");
    trained.variables_mut().set("scale", Tensor::scalar(4.0f32)).unwrap();
    assert_eq!(call(&mut trained, "infer"), Vec::from_iter(before.iter().map(|y| y * 2.0)));
    call(&mut trained, "train");
    let snapshot = trained.variables().get("w").unwrap().clone();
    let kept = snapshot.bytes().to_vec();
    call(&mut trained, "train");
    assert_eq!(snapshot.bytes(), kept);

    let mut all =
        Vec::from_iter(trained.variables().iter().map(|(name, value)| (name, value.clone())));
    assert_eq!(Vec::from_iter(all.iter().map(|own| own.0)), ["b", "scale", "w"]);
    folder.save("short.safetensors", &all[..2]);
    all[2].1 = Tensor::scalar(1.0f32);
    folder.save("wrong.safetensors", &all);
    for (file, cause) in
        [("short.safetensors", "\"w\" is missing"), ("wrong.safetensors", "is given tensor<f32>")]
    {
        let message = fresh.variables_mut().restore(folder.join(file)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert_eq!(call(&mut fresh, "infer"), before);
    }
    trained.variables().save(folder.join("trained.safetensors")).unwrap();
    fresh.variables_mut().restore(folder.join("trained.safetensors")).unwrap();
    for signature in ["infer", "train", "infer"] {
        assert_eq!(call(&mut fresh, signature), call(&mut trained, signature));
    }
}
