//! Tensors and their files. NumPy and the safetensors package wrote the ones in data/tensors.

use std::fs;

use hlo::{ElementType, Literal, Type};
use num_complex::Complex64;
use runtime::Tensor;
use runtime::files::{Contents, read, write};

use super::{assert_refused, data};
use crate::compiled::trials_of;

trials_of!(
    npy_in_any_order_and_endianness,
    npz_stored_and_compressed,
    safetensors_with_metadata,
    every_type_round_trips,
    every_truncation_is_refused,
    wrong_files_are_named,
    a_failed_write_keeps_the_old_file,
    a_file_that_was_read_can_be_replaced,
    narrow_values_are_checked,
    writing_to_a_shared_tensor_copies_it,
    misaligned_bytes_read_as_elements,
    absurd_sizes_are_refused,
);

fn counting() -> Tensor {
    Tensor::from_slice(&[2, 3, 4], &(0..24u8).map(f32::from).collect::<Vec<_>>()).unwrap()
}

fn named(tensors: &[(&str, Tensor)]) -> Vec<(String, Tensor)> {
    tensors.iter().map(|(name, tensor)| (name.to_string(), tensor.clone())).collect()
}

fn npy_in_any_order_and_endianness() {
    for name in ["plain", "fortran", "big_endian", "big_endian_fortran", "version_2"] {
        let found = read(&data(&format!("tensors/{name}.npy"))).unwrap();
        assert_eq!(found, Contents::Unnamed(counting()), "{name}");
    }
}

fn npz_stored_and_compressed() {
    let z = [Complex64::new(1.0, 2.0), Complex64::new(3.0, -4.0)];
    let expected = named(&[
        ("x", counting()),
        ("flag", Tensor::scalar(true)),
        ("z", Tensor::from_slice(&[2], &z).unwrap()),
        ("empty", Tensor::from_slice::<i64>(&[0, 3], &[]).unwrap()),
        ("half", Literal::from_f64s(Type::new(ElementType::BF16, &[2]), [1.5, -2.0]).into()),
    ]);
    for name in ["tensors/stored.npz", "tensors/compressed.npz"] {
        assert_eq!(read(&data(name)).unwrap(), Contents::Named(expected.clone()), "{name}");
    }
}

fn safetensors_with_metadata() {
    let expected = named(&[("x", counting()), ("flag", Tensor::scalar(true))]);
    assert_eq!(read(&data("tensors/library.safetensors")).unwrap(), Contents::Named(expected));
}

fn every_type_round_trips() {
    let folder = tempfile::tempdir().unwrap();
    for &element in ElementType::ALL {
        for dims in [&[][..], &[0], &[2, 3]] {
            let ty = Type::new(element, dims);
            let tensor = Tensor::from(Literal::from_i128s(ty.clone(), (-2..).take(ty.len())));
            for name in ["t.safetensors", "t.npz", "t.npy"] {
                let path = folder.path().join(name);
                let written = write(&path, &named(&[("a \"b\"/ü", tensor.clone())]));
                if element == ElementType::C128 && name == "t.safetensors" {
                    assert_refused(written, "use .npz or .npy");
                    continue;
                }
                let found = match written.and_then(|()| read(&path)).unwrap() {
                    Contents::Unnamed(found) => found,
                    Contents::Named(found) => {
                        found.into_iter().find(|(name, _)| name == "a \"b\"/ü").unwrap().1
                    }
                };
                assert_eq!(found.restore_element(element).unwrap(), tensor, "{name}");
            }
        }
    }
}

fn every_truncation_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["plain.npy", "stored.npz", "compressed.npz", "library.safetensors"] {
        let (whole, path) =
            (fs::read(data("tensors").join(name)).unwrap(), folder.path().join(name));
        for len in 1..whole.len() {
            fs::write(&path, &whole[..len]).unwrap();
            assert_refused(read(&path), "truncated");
        }
    }
}

fn wrong_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let refused = |name: &str, contents: &[u8], words: &str| {
        let path = folder.path().join(name);
        fs::write(&path, contents).unwrap();
        assert_refused(read(&path), words);
        assert_refused(read(&path), name);
    };
    let safetensors =
        |header: &str| [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 8]].concat();
    refused("w.safetensors", b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "Git LFS");
    refused("w.safetensors", b"<!DOCTYPE html><html>", "not a safetensors file");
    refused("w.bin", b"some other format", "unknown format");
    refused("w.npy", b"", "empty");
    refused(
        "w",
        &safetensors(r#"{"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}}"#),
        "header is not valid",
    );
    refused(
        "w",
        &safetensors(
            r#"{"a":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}"#,
        ),
        "overflow",
    );
    assert_refused(read(&data("tensors/strings.npy")), "expected an array of numbers");
    assert_refused(read(&folder.path().join("absent.npy")), "cannot read");
    assert_refused(write(&folder.path().join("out.txt"), &[]), "ends in .safetensors");
}

fn a_failed_write_keeps_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    fs::write(&path, "old").unwrap();
    assert_refused(
        write(&path, &named(&[("a", counting()), ("b", counting())])),
        "holds one tensor",
    );
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

fn a_file_that_was_read_can_be_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.npy");
    write(&path, &named(&[("x", counting())])).unwrap();
    let mapped = read(&path).unwrap();
    write(&path, &named(&[("x", Tensor::scalar(1u8))])).unwrap();
    assert_eq!(mapped, Contents::Unnamed(counting()));
}

fn narrow_values_are_checked() {
    let bytes = Tensor::from_slice::<i8>(&[3], &[-8, 7, 8]).unwrap();
    assert_refused(bytes.restore_element(ElementType::I4), "element 2 is 8");
    assert_refused(Tensor::from_bytes(Type::scalar(ElementType::Bool), vec![2]), "out of range");
}

fn writing_to_a_shared_tensor_copies_it() {
    let mut tensor = counting();
    let literal = Literal::from(&tensor);
    assert_eq!(literal.data().as_ptr(), tensor.bytes().as_ptr());
    assert!(tensor.bytes().as_ptr().addr().is_multiple_of(64));
    tensor.as_mut_slice::<f32>().unwrap()[0] = 9.0;
    assert_eq!((literal.f64(0), tensor.as_slice::<f32>().unwrap()[0]), (0.0, 9.0));
    assert_refused(tensor.as_slice::<i32>(), "expected elements of type i32");
}

fn misaligned_bytes_read_as_elements() {
    let padded = Literal::from(&Tensor::from_slice::<u8>(&[5], &[0, 1, 2, 0, 0]).unwrap());
    let tensor =
        Tensor::from_bytes(Type::scalar(ElementType::U32), padded.data().slice(1..)).unwrap();
    assert_eq!(tensor.as_slice::<u32>().unwrap(), [0x201]);
}

fn absurd_sizes_are_refused() {
    assert_refused(
        Tensor::zeros(Type::new(ElementType::F32, &[1 << 24, 1 << 24])),
        "needs 1.0 PiB of memory",
    );
    assert_refused(Tensor::from_slice(&[2, 2], &[1.0f32]), "expected 4 elements");
}
