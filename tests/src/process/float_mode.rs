//! The caller's floating-point mode changes no result, and is still there afterwards.

use std::arch::asm;
use std::hint::black_box;

use hlolift::{Model, Options, Tensor};

use super::filled;
use crate::compiled::trials_of;

trials_of!(results_ignore_the_callers_mode, a_custom_call_cannot_change_the_mode);

/// Flushes subnormals, and rounds towards zero.
fn leave_default_mode() {
    // SAFETY: the tests use floats only to see this very effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("ldmxcsr [{}]", in(reg) &0xffc0u32);
        #[cfg(target_arch = "aarch64")]
        asm!("msr fpcr, {}", in(reg) 0x1c0_0000u64);
    }
}

fn flushes() -> bool {
    black_box(black_box(1e-20f32) * black_box(1e-20f32)).to_bits() == 0
}

const TINY: f32 = 1e-20;
const SQUARE: f32 = TINY * TINY;

fn results_ignore_the_callers_mode() {
    let text = "func.func @main(%x: tensor<1000000xf32>, %w: tensor<4xf32>)
        -> (tensor<1000000xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<1x1xf32>) {
      %called = stablehlo.multiply %x, %x : tensor<1000000xf32>
      %prepared = stablehlo.multiply %w, %w : tensor<4xf32>
      %tiny = stablehlo.constant dense<1.0e-20> : tensor<4xf32>
      %folded = stablehlo.multiply %tiny, %tiny : tensor<4xf32>
      %parsed = stablehlo.constant dense<1.0e-40> : tensor<4xf32>
      %a = stablehlo.constant dense<0x00000200> : tensor<1x1xf32>
      %root = stablehlo.cholesky %a, lower = true : tensor<1x1xf32>
      return %called, %prepared, %folded, %parsed, %root
        : tensor<1000000xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<1x1xf32>
    }";
    let (arguments, squares) = ([filled(&[1_000_000], TINY)], filled(&[4], SQUARE));
    let root = filled(&[1, 1], const { 1.0 / (1u128 << 70) as f32 });
    let expected =
        [filled(&[1_000_000], SQUARE), squares.clone(), squares, filled(&[4], 1e-40), root];
    leave_default_mode();
    let (mut model, mut options) = (Model::from_text(text).unwrap(), Options::default());
    model.bind("w", filled(&[4], TINY)).unwrap();
    options.threads = Some(3);
    let mut instance = model.compile(&options).unwrap().instance().unwrap();
    (0..8).for_each(|_| assert_eq!(instance.call(&arguments).unwrap(), expected));
    assert_eq!(model.interpret(&arguments, &options.library).unwrap(), expected);
    assert!(flushes());
}

fn a_custom_call_cannot_change_the_mode() {
    let text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = stablehlo.custom_call @meddle(%x) : (tensor<f32>) -> tensor<f32>
      %z = stablehlo.multiply %y, %y : tensor<f32>
      return %z : tensor<f32>
    }";
    let mut options = Options::default();
    options.library.register("meddle", |_, operands, results| {
        leave_default_mode();
        results[0].bytes_mut().copy_from_slice(operands[0].bytes());
        Ok(())
    });
    let mut instance =
        Model::from_text(text).unwrap().compile(&options).unwrap().instance().unwrap();
    assert_eq!(instance.call(&[Tensor::scalar(TINY)]).unwrap(), [Tensor::scalar(SQUARE)]);
    assert!(!flushes());
}
