//! What each command's `--help` ends with.

pub const ALL: &str = "Examples:
  hlolift inspect model.tflite
  hlolift run model.mlir --weights weights.safetensors --input x.npy
  hlolift bench saved_model/ --random

`hlolift COMMAND --help` has more.";

pub const RUN: &str = "Examples:
  hlolift run model.mlir --weights weights.safetensors --input x.npy --output results.npz
  hlolift run model.tflite --random --seed 7
  hlolift run model.mlir --input inputs.npz --expect expected.npz --rtol 1e-3
  hlolift run model.mlir --input inputs.npz --verify";

pub const BENCH: &str = "Examples:
  hlolift bench model.tflite --random --threads 1
  hlolift bench model.mlir --weights weights.safetensors --input x.npy --profile";

pub const COMPILE: &str = "Examples:
  hlolift compile model.mlir --weights weights.safetensors -o model.o
  hlolift compile model.jaxexport --size batch=1..64 --size length=1..512 -o model.so
  hlolift compile model.tflite -o libnet.a --name net --target aarch64-unknown-linux-gnu";

pub const LOWER: &str = "Examples:
  hlolift lower saved_model/ --input x.npy > model.mlir
  hlolift lower model.mlir --weights weights.safetensors --to fused";

pub const INSPECT: &str = "Examples:
  hlolift inspect saved_model/ --signature train --json
  hlolift inspect model.mlir --weights weights.safetensors --graph model.svg";

pub const QUANTIZE: &str = "Examples:
  hlolift quantize model.mlir --weights weights.safetensors --calibrate samples.npy -o int8.mlir
  hlolift quantize model.onnx --mode int4 -o int4.mlirbc";

pub const COMPOSITES: &str = "Examples:
  hlolift composites ops_defs.py > ops.mlir";

pub const CHECK: &str = "Examples:
  hlolift check tests/*.mlir";

pub const COMPLETIONS: &str = "Examples:
  hlolift completions bash > ~/.local/share/bash-completion/completions/hlolift
  hlolift completions fish > ~/.config/fish/completions/hlolift.fish";
