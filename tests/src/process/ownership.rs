//! Nothing done to a file reaches a model that has been loaded from it.

use std::fs;
use std::process::Stdio;

use hlolift::files::{self, Contents};
use hlolift::{Library, Model, Options, ShapeCache, Tensor};
use runtime::SharedObject;

use super::{filled, product, wait_until, with_product};
use crate::command::command;
use crate::compiled::trials_of;
use crate::folder::Folder;

trials_of!(
    weights_outlive_their_file,
    constants_outlive_their_file,
    tensors_outlive_their_file,
    a_shared_library_outlives_its_file,
    packed_weights_are_in_memory_once,
    fixed_shapes_let_go_of_the_original_weights,
    open_sizes_let_go_of_the_original_weights,
    scratch_is_given_back_after_a_huge_call,
    the_command_refuses_a_file_that_changes,
    a_damaged_npz_is_refused,
);

const SIZE: usize = 512;

/// Each writes to the file itself, as `numpy.save` does.
const DAMAGES: [fn(&Folder, &str); 2] = [
    |folder, file| fs::write(folder.join(file), vec![b'7'; folder.read(file).len()]).unwrap(),
    |folder, file| fs::write(folder.join(file), []).unwrap(),
];

fn last_sum(cache: &ShapeCache, dims: [usize; 2]) -> f32 {
    let x = filled(&dims, 1.0);
    let mut instance = cache.get(&[x.ty().clone()]).unwrap().instance().unwrap();
    *instance.call(&[x]).unwrap()[0].as_slice().unwrap().last().unwrap()
}

fn weights_outlive_their_file() {
    for (size, damage) in [8, SIZE].into_iter().flat_map(|size| DAMAGES.map(|x| (size, x))) {
        let folder = with_product(size);
        let mut model = Model::load(folder.join("model.mlir")).unwrap();
        model.bind_file(folder.join("w.npz")).unwrap();
        let cache = ShapeCache::new(model, Options::default());
        assert_eq!(last_sum(&cache, [1, size]), size as f32);
        ["w.npz", "model.mlir"].into_iter().for_each(|file| damage(&folder, file));
        assert_eq!([1, 40].map(|rows| last_sum(&cache, [rows, size])), [size as f32; 2]);
    }
}

fn constants_outlive_their_file() {
    let ty = format!("tensor<{SIZE}x{SIZE}xf32>");
    let ones = "0000803F".repeat(SIZE * SIZE);
    let constant = format!("%w = stablehlo.constant dense<\"0x{ones}\"> : {ty} %y =");
    let text = product(SIZE).replace(&format!(", %w: {ty}"), "").replace("%y =", &constant);
    for damage in DAMAGES {
        let folder = Folder::holding("model.mlir", &text);
        let model = Model::load(folder.join("model.mlir")).unwrap();
        damage(&folder, "model.mlir");
        let cache = ShapeCache::new(model, Options::default());
        assert_eq!(last_sum(&cache, [3, SIZE]), SIZE as f32);
        let refusal = cache.get(&[filled(&[3], 0.0).ty().clone()]).err().unwrap().to_string();
        assert!(refusal.contains("func.func @main"), "{refusal}");
    }
}

fn tensors_outlive_their_file() {
    for damage in DAMAGES {
        let (folder, tensor) = (Folder::empty(), filled(&[SIZE, SIZE], 3.0));
        folder.save("x.npy", &[("", tensor.clone())]);
        let read = files::read(&folder.join("x.npy")).unwrap();
        damage(&folder, "x.npy");
        assert_eq!(read, Contents::Unnamed(tensor));
    }
}

fn a_shared_library_outlives_its_file() {
    let folder = with_product(8);
    let load = |value: f32| {
        folder.save("w.npz", &[("w", filled(&[8, 8], value))]);
        folder.hlolift("compile model.mlir --weights w.npz -i x.npy -o model.so").success();
        // SAFETY: `compile` has just made it.
        let object = unsafe { SharedObject::open(folder.join("model.so")) }.unwrap();
        DAMAGES[1](&folder, "model.so");
        object.load(&Library::default(), None).unwrap().instance().unwrap()
    };
    let sums = [1.0, 2.0].map(load).map(|mut instance| {
        instance.call(&[filled(&[2, 8], 1.0)]).unwrap()[0].as_slice::<f32>().unwrap()[0]
    });
    assert_eq!(sums, [8.0, 16.0]);
}

fn status_bytes(key: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != key);
    words.nth(1).unwrap().parse::<usize>().unwrap() << 10
}

const LAYERS: usize = 24;
const WIDTH: usize = 1024;

/// A chain of products, each of which keeps a row of ones as it is.
fn chain(rows: &str) -> (Folder, Model) {
    let (x, w) = (format!("tensor<{rows}x{WIDTH}xf32>"), format!("tensor<{WIDTH}x{WIDTH}xf32>"));
    let each = |text: &dyn Fn(usize) -> String| (0..LAYERS).map(text).collect::<String>();
    let weights = each(&|n| format!(", %w{n}: {w}"));
    let body = each(&|n| format!("%x{} = stablehlo.dot %x{n}, %w{n} : ({x}, {w}) -> {x}\n", n + 1));
    let text = format!(
        "func.func @main(%x0: {x}, %one: tensor<f32>{weights}) -> {x} {{ {body}
           %ones = stablehlo.broadcast_in_dim %one, dims = [] : (tensor<f32>) -> tensor<64x{WIDTH}xf32>
           %y = stablehlo.multiply %x{LAYERS}, %ones : ({x}, tensor<64x{WIDTH}xf32>) -> {x}
           return %y : {x}
         }}"
    );
    let (folder, weight) = (Folder::empty(), filled(&[WIDTH, WIDTH], 1.0 / WIDTH as f32));
    let weights = (0..LAYERS).map(|n| (format!("w{n}"), weight.clone()));
    let weights: Vec<_> = weights.chain([("one".into(), Tensor::scalar(1f32))]).collect();
    folder.save("w.npz", &weights);
    (folder, Model::from_text(&text).unwrap())
}

fn packed_weights_are_in_memory_once() {
    let (folder, mut model) = chain("?");
    let (before, weights) = (status_bytes("VmRSS:"), LAYERS * WIDTH * WIDTH * 4);
    model.bind_file(folder.join("w.npz")).unwrap();
    let cache = ShapeCache::new(model, Options::default());
    assert_eq!(last_sum(&cache, [64, WIDTH]), 1.0);
    let grown = status_bytes("VmHWM:") - before;
    assert!(grown < weights * 3 / 2, "{grown} bytes for {weights} of weights");
}

fn open_sizes_let_go_of_the_original_weights() {
    let copies = || fs::read_to_string("/proc/self/maps").unwrap().matches("(deleted)").count();
    let (folder, before) = (Folder::empty(), copies());
    let (x, w) = (format!("tensor<?x{WIDTH}xf32>"), format!("tensor<{WIDTH}x{WIDTH}xf32>"));
    let text = format!(
        "func.func @main(%x: {x}, %w: {w}) -> {x} {{ %y = stablehlo.dot %x, %w : ({x}, {w}) -> {x}  return %y : {x} }}"
    );
    folder.save("w.npz", &[("w", filled(&[WIDTH, WIDTH], 1.0))]);
    let mut model = Model::from_text(&text).unwrap();
    model.bind_file(folder.join("w.npz")).unwrap();
    assert!(copies() > before);
    let compiled = model.compile(&Options::default()).unwrap();
    drop(model);
    assert_eq!((copies(), compiled.open_sizes().len()), (before, 1));
}

fn scratch_is_given_back_after_a_huge_call() {
    const HUGE: usize = 6000;
    let model = Model::from_text(crate::models::open_sizes::OUTER_PRODUCT).unwrap();
    let mut instance = model.compile(&Options::default()).unwrap().instance().unwrap();
    let [small, huge, after] = [10, HUGE, 10].map(|len| {
        instance.call(&[filled(&[len], 1.0)]).unwrap();
        status_bytes("VmRSS:")
    });
    let scratch = HUGE * HUGE * 4;
    assert!(
        huge > small + scratch * 3 / 4 && after < small + scratch / 4,
        "{small}, {huge}, {after}"
    );
}

fn fixed_shapes_let_go_of_the_original_weights() {
    let copies = || fs::read_to_string("/proc/self/maps").unwrap().matches("(deleted)").count();
    let ((folder, mut model), before) = (chain("64"), copies());
    model.bind_file(folder.join("w.npz")).unwrap();
    let cache = ShapeCache::new(model, Options::default());
    assert!(copies() > before);
    assert_eq!(last_sum(&cache, [64, WIDTH]), 1.0);
    assert_eq!(copies(), before);
    let refusal = cache.get(&[filled(&[3, WIDTH], 0.0).ty().clone()]).err().unwrap().to_string();
    assert!(refusal.contains("arg0 (`x0`) has the wrong shape"), "{refusal}");
}

/// The command has its weights by the time that it reads its input, which is held back.
fn the_command_refuses_a_file_that_changes() {
    for damage in DAMAGES {
        let folder = with_product(SIZE);
        let mut command = command();
        command.args("run model.mlir --weights w.npz -i /dev/stdin -o y.npy".split(' '));
        command.current_dir(folder.path()).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let maps = format!("/proc/{}/maps", child.id());
        wait_until(|| fs::read_to_string(&maps).unwrap().contains("w.npz"));
        damage(&folder, "w.npz");
        // It may have ended already.
        let _ = std::io::Write::write_all(child.stdin.as_mut().unwrap(), &folder.read("x.npy"));
        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains("w.npz: the file changed while it was in use"), "{message}");
        assert!(!folder.join("y.npy").exists());
    }
}

fn a_damaged_npz_is_refused() {
    for size in [16, SIZE] {
        let folder = with_product(size);
        let mut bytes = folder.read("w.npz");
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x40;
        fs::write(folder.join("w.npz"), bytes).unwrap();
        let outcome = folder.hlolift("run model.mlir --weights w.npz -i x.npy");
        outcome.refuses_with("tensor \"w\": the npz archive is truncated or damaged");
    }
}
