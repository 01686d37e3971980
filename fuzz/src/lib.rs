//! Each reader as a function of bytes, with the files to start from and a way to damage them.
//!
//! libFuzzer drives these through `fuzz/run`, and the integration tests do so without it.

mod checksums;
mod damage;
mod lowering;
mod readers;
mod seeds;

pub use damage::damage;

/// A reader, and the lowering of what it has read. Any input may be refused, and none may panic.
pub struct Target {
    pub name: &'static str,
    pub read: fn(&[u8]) -> hlo::Result<()>,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 10] = [
    Target { name: "mlir", read: readers::mlir, seeds: seeds::mlir },
    Target { name: "bytecode", read: readers::bytecode, seeds: seeds::bytecode },
    Target { name: "hlo", read: readers::hlo, seeds: seeds::hlo },
    Target { name: "hlo_proto", read: readers::hlo_proto, seeds: seeds::hlo_proto },
    Target { name: "checkpoint", read: readers::checkpoint, seeds: seeds::checkpoint },
    Target { name: "tflite", read: readers::tflite, seeds: seeds::tflite },
    Target { name: "onnx", read: readers::onnx, seeds: seeds::onnx },
    Target { name: "tfr", read: readers::tfr, seeds: seeds::tfr },
    Target { name: "graph", read: readers::graph, seeds: seeds::graph },
    Target { name: "pbtxt", read: readers::pbtxt, seeds: seeds::pbtxt },
];
