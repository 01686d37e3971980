//! A tensor's table: its type, its quantization and its data.

use std::sync::Arc;

use bytes::Bytes;
use hlo::ElementType::{self, *};
use hlo::{Dims, Error, Literal, Result, require};

use super::{Model, slot, sparse};
use crate::limits;
use crate::read::flatbuffer::{self, Table};
use crate::source::{self, Blockwise, Dense, Dim, Element, Quantization, TensorType};

const SHAPE: usize = 0;
const TYPE: usize = 1;
const BUFFER: usize = 2;
const QUANTIZATION: usize = 4;
const IS_VARIABLE: usize = 5;
const SPARSITY: usize = 6;
const OPEN_SHAPE: usize = 7;
const SEPARATE_FILE: usize = 10;

const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;
const SCHEME: usize = 4;
const SCHEME_DETAILS: usize = 5;
const QUANTIZED_AXIS: usize = 6;

const BLOCKWISE_SCHEME: usize = 2;
const BLOCK_SCALES: usize = 0;
const BLOCK_ZERO_POINTS: usize = 1;
const BLOCK_LENGTH: usize = 2;
const BLOCK_SHAPE: usize = 3;

const INLINE_DATA: usize = 0;
const APPENDED_OFFSET: usize = 1;
const APPENDED_SIZE: usize = 2;

#[derive(Clone, Copy)]
pub struct Tensor<'f>(pub Table<'f>);

impl Tensor<'_> {
    pub fn name(self) -> Result<String> {
        self.0.label(slot::TENSOR_NAME)
    }

    /// Says which tensor an error is about.
    pub fn blame(self, error: Error) -> Error {
        let name = self.name().unwrap_or_default();
        Error::new(format!("the tensor `{}`: {}", name.escape_debug(), error.message))
    }

    pub fn is_variable(self) -> Result<bool> {
        Ok(self.0.number(IS_VARIABLE, 1)? != 0)
    }

    /// The shape that it had when the model was converted.
    pub fn shape(self) -> Result<Dims> {
        let dims = source::sizes("its shape", &self.0.integers(SHAPE, 4)?)?;
        limits::check_shape(&dims).map(|()| dims)
    }

    /// With the sizes that callers may choose left open.
    pub fn signature(self, model: &mut Model) -> Result<TensorType> {
        let open = self.0.integers(OPEN_SHAPE, 4)?;
        let dim = |(axis, size)| match open.get(axis) {
            Some(-1) => Dim::Unknown,
            _ => Dim::Known(size),
        };
        let dims = self.shape()?.into_iter().enumerate().map(dim).collect();
        TensorType::new(self.element(model)?, Some(dims))
    }

    pub fn static_type(self, model: &mut Model) -> Result<TensorType> {
        let dims = self.shape()?.into_iter().map(Dim::Known).collect();
        TensorType::new(self.element(model)?, Some(dims))
    }

    pub fn element(self, model: &mut Model) -> Result<Element> {
        let storage = match self.plain_element()? {
            Element::Plain(storage) => storage,
            other => return Ok(other),
        };
        let quantization = match self.0.table(QUANTIZATION)? {
            Some(table) => self.quantization(model, table, storage)?,
            None => None,
        };
        Ok(quantization.map_or(Element::Plain(storage), |q| Element::Quantized(Arc::new(q))))
    }

    /// The type of a constant that has a scale for each block. Those are other tensors, which `find` gives.
    pub fn blockwise_type<'f>(
        self,
        model: &mut Model,
        find: impl Fn(i64) -> Result<Tensor<'f>>,
    ) -> Result<Option<TensorType>> {
        let details = match self.0.table(QUANTIZATION)? {
            Some(table) if table.number(SCHEME, 1)? == BLOCKWISE_SCHEME => {
                table.table(SCHEME_DETAILS)?
            }
            _ => None,
        };
        let (Some(details), Element::Plain(storage)) = (details, self.plain_element()?) else {
            return Ok(None);
        };
        require!(
            storage.is_integer() && storage.bits() <= 8,
            "expected blocks of small integers, found {storage}"
        );
        let dims = self.shape()?;
        let mut lengths = source::sizes("its blocks", &details.integers(BLOCK_SHAPE, 4)?)?;
        if lengths.is_empty() {
            lengths.resize(dims.len().saturating_sub(1), 1);
            lengths.push(details.number(BLOCK_LENGTH, 4)?);
        }
        let mut part = |index: i64| {
            let (tensor, missing) =
                (find(index)?, || Error::new("its scales or zero points have no data"));
            let ty = tensor.static_type(model)?.to_static()?;
            model.spend(ty.len() / 16)?;
            let Dense { ty, value } = tensor.data(model, ty)?.ok_or_else(missing)?;
            Literal::new(ty, value.into_data())
        };
        let scales = part(details.integer(BLOCK_SCALES, 4, 0)?)?;
        let zero_points = Some(details.integer(BLOCK_ZERO_POINTS, 4, 0)?)
            .filter(|&index| index >= 0)
            .map(part)
            .transpose()?;
        let ((min, max), lengths) =
            (Quantization::full_range(storage), lengths.into_iter().enumerate().collect());
        let blocks = Blockwise { storage, min, max, expressed: F32, lengths, scales, zero_points };
        TensorType::new(
            Element::Blockwise(Arc::new(blocks)),
            Some(dims.into_iter().map(Dim::Known).collect()),
        )
        .map(Some)
    }

    fn plain_element(self) -> Result<Element> {
        Ok(Element::Plain(match self.0.number(TYPE, 1)? {
            0 => F32,
            1 => F16,
            2 => I32,
            3 => U8,
            4 => I64,
            5 => return Ok(Element::Opaque("string".into())),
            6 => Bool,
            7 => I16,
            8 => C64,
            9 => I8,
            10 => F64,
            11 => C128,
            12 => U64,
            13 => return Ok(Element::Resource(None)),
            14 => return Ok(Element::Opaque("variant".into())),
            15 => U32,
            16 => U16,
            17 => I4,
            18 => BF16,
            19 => I2,
            20 => U4,
            21 => F8E4M3FN,
            22 => F8E5M2,
            other => return Err(Error::new(format!("its element type {other} is unknown"))),
        }))
    }

    fn quantization(
        self,
        model: &mut Model,
        table: Table,
        storage: ElementType,
    ) -> Result<Option<Quantization>> {
        require!(
            table.number(SCHEME, 1)? == 0,
            "multi-axis and custom quantization are not supported, nor blocks in any tensor but a constant"
        );
        let (scales, mut zero_points) = (table.floats(SCALES)?, table.integers(ZERO_POINTS, 8)?);
        model.spend(scales.len() / 16)?;
        // Old converters give indices and shapes a scale of 0.
        let is_plain = scales.is_empty() || storage.bits() >= 32 && scales == [0.0];
        if is_plain || !storage.is_integer() || storage == U64 {
            return Ok(None);
        }
        if zero_points.len() <= 1 {
            zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
        }
        let (count, found) = (scales.len(), zero_points.len());
        require!(count == found, "it has {count} scales but {found} zero points");
        // A depthwise convolution's bias may have the axis of its filter.
        let axis = if self.shape()?.len() == 1 { 0 } else { table.number(QUANTIZED_AXIS, 4)? };
        let (axis, (min, max)) = ((count > 1).then_some(axis), Quantization::full_range(storage));
        // A channel of weights that are all zero may have a scale of 0.
        let checked = scales.iter().copied().filter(|&scale| count == 1 || scale != 0.0).collect();
        let quantization =
            Quantization { storage, min, max, expressed: F32, axis, scales: checked, zero_points };
        quantization.verify()?;
        // Multipliers are taken apart by their bits, where the sign of -0 would count.
        let scales = scales.into_iter().map(f64::abs).collect();
        Ok(Some(Quantization { scales, ..quantization }))
    }

    /// Its value, if the file has one.
    pub fn data(self, model: &Model, ty: hlo::Type) -> Result<Option<Dense>> {
        require!(
            self.0.number(SEPARATE_FILE, 4)? == 0,
            "its data is in a separate file, which is not supported"
        );
        let data = buffer(model, self.0.number(BUFFER, 4)?)?;
        let data = match self.0.table(SPARSITY)? {
            Some(sparsity) => sparse::densify(sparsity, &ty, &unpack(ty.element, data))?,
            None if data.is_empty() && !ty.dims.contains(&0) => return Ok(None),
            None => {
                let expected = ty.len().div_ceil(per_byte(ty.element)) * ty.element.bytes();
                let found = data.len();
                require!(expected == found, "expected {expected} bytes for {ty}, found {found}");
                unpack(ty.element, data).slice(..ty.bytes())
            }
        };
        Dense::from_bytes(ty, data).map(Some)
    }
}

/// A model of more than 2 GiB has its data after the FlatBuffer.
fn buffer(model: &Model, number: usize) -> Result<Bytes> {
    if number == 0 {
        return Ok(Bytes::new());
    }
    let buffer = model.root.item(slot::MODEL_BUFFERS, number, "buffer")?;
    Ok(match buffer.number(APPENDED_OFFSET, 8)? {
        0 | 1 => model.file.slice(buffer.vector(INLINE_DATA, 1)?),
        offset => {
            let size = buffer.number(APPENDED_SIZE, 8)?;
            model.file.slice_ref(flatbuffer::bytes(model.file, offset, size)?)
        }
    })
}

fn per_byte(element: ElementType) -> usize {
    if element.is_integer() { (8 / element.bits() as usize).max(1) } else { 1 }
}

/// Gives each element a byte. A packed byte starts with its low bits.
fn unpack(element: ElementType, data: Bytes) -> Bytes {
    match per_byte(element) {
        1 => data,
        count => {
            let shifts = (0..8).step_by(8 / count);
            data.iter().flat_map(|byte| shifts.clone().map(move |shift| byte >> shift)).collect()
        }
    }
}
