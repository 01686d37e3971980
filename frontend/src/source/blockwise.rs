//! Quantization with a scale for each block of a tensor: MLIR's sub-channel types, and TFLite's
//! blockwise tensors.

use std::fmt;

use hlo::{Dims, ElementType, Literal, Result, require};

use super::{Dim, Element, Quantization};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blockwise {
    pub storage: ElementType,
    pub min: i64,
    pub max: i64,
    pub expressed: ElementType,
    /// Some axes, each with the length of a block. On the others a block takes all.
    pub lengths: Vec<(usize, usize)>,
    /// For each block, in any shape.
    pub scales: Literal,
    pub zero_points: Option<Literal>,
}

impl Blockwise {
    /// The element type that MLIR states with these zero points, if it is valid.
    pub fn with_zero_points(self, zeros: Literal) -> Result<Element> {
        let Self { storage, min, max, expressed, .. } = self;
        let (scales, zero_points) =
            (self.scales.f64s().collect(), zeros.i128s().map(|zero| zero as i64).collect());
        Quantization { storage, min, max, expressed, axis: None, scales, zero_points }.verify()?;
        let zero_points = Some(zeros).filter(|zeros| zeros.elements().any(|bits| bits != 0));
        Ok(Element::Blockwise(Self { zero_points, ..self }.into()))
    }

    /// How many blocks a tensor has on each axis.
    pub fn counts(&self, dims: &[Dim]) -> Result<Dims> {
        let mut counts = Dims::from_elem(1, dims.len());
        for (number, &(axis, length)) in self.lengths.iter().enumerate() {
            let size = dims.get(axis).and_then(|dim| dim.known()).unwrap_or(0);
            require!(
                size > 0
                    && size.is_multiple_of(length)
                    && self.lengths[..number].iter().all(|own| own.0 != axis),
                "expected an axis {axis} of a fixed size that is one multiple of blocks of {length}"
            );
            counts[axis] = size / length;
        }
        for part in self.zero_points.iter().chain([&self.scales]) {
            let moving =
                |dims: &[usize]| Dims::from_iter(dims.iter().copied().filter(|&size| size != 1));
            let (found, expected) = (moving(&part.ty().dims), moving(&counts));
            require!(
                found == expected || found[..] == [counts.iter().product()],
                "expected scales and zero points for {counts:?} blocks, found {}",
                part.ty()
            );
        }
        require!(
            self.scales.ty().element.is_float() && self.expressed.is_float(),
            "expected scales and an expressed type of floats"
        );
        Ok(counts)
    }
}

/// The scales are too many to show.
impl fmt::Display for Blockwise {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lengths =
            Vec::from_iter(self.lengths.iter().map(|(axis, length)| format!("{axis}:{length}")));
        write!(
            out,
            "!quant.uniform<{}:{}:{{{}}}, {{...}}>",
            self.storage,
            self.expressed,
            lengths.join(", ")
        )
    }
}
