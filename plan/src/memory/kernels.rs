//! Equal fusions are one kernel.

use hlo::{Builder, Dim, ElementType, Shape};
use rustc_hash::FxHashMap;

use crate::ops::{Fusion, FusionKind};

/// The distinct kernels of a program, numbered in order of first use.
#[derive(Default)]
pub struct Kernels {
    pub fusions: Vec<Fusion>,
    numbers: FxHashMap<Fusion, usize>,
}

impl Kernels {
    pub(super) fn number(&mut self, fusion: &Fusion) -> usize {
        *self.numbers.entry(fusion.clone()).or_insert_with(|| {
            self.fusions.push(fusion.clone());
            self.fusions.len() - 1
        })
    }

    pub(super) fn copy(&mut self, bytes: Dim) -> usize {
        let element = if bytes.is_multiple_of(4) { ElementType::U32 } else { ElementType::U8 };
        let body =
            Builder::function(&[Shape::new(element, &[bytes / element.bytes()])], |_, all| {
                all.to_vec()
            });
        self.number(&Fusion {
            kind: FusionKind::Loop,
            body: body.expect("the identity has no op to refuse").into(),
        })
    }
}
