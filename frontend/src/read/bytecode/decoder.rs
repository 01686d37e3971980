//! Attributes and types, decoded when first needed. Entries refer to each other in any order and
//! are shared, so each remembers how deep and large it would be if it were written out.

use std::sync::Arc;

use hlo::{ElementType, Error, Kind, Literal, Result, require};

use super::container::Container;
use super::stream::Stream;
use crate::limits;
use crate::read::text;
use crate::source::{
    Attribute, Attributes, Blockwise, Dense, Dim, Element, FunctionType, Integers, Name,
    Quantization, TensorType, Type,
};

#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    parts: usize,
}

pub struct Decoder<'f> {
    pub container: &'f Container<'f>,
    /// The attributes, then the types.
    decoded: Vec<Option<(Attribute, Extent)>>,
    /// Of the entries being decoded, innermost last.
    open: Vec<Extent>,
    names: Vec<Option<Name>>,
    /// Whether numbers and arrays become tensors, which keep their element types.
    pub keeps_types: bool,
}

impl<'f> Decoder<'f> {
    pub fn new(container: &'f Container<'f>) -> Self {
        let decoded = vec![None; container.attributes.len() + container.types.len()];
        let names = vec![None; container.attributes.len()];
        Self { container, decoded, open: Vec::new(), names, keeps_types: false }
    }

    pub fn attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let index = stream.index()?;
        self.attribute_at(stream, index)
    }

    pub fn attribute_at(&mut self, from: &Stream, index: usize) -> Result<Attribute> {
        let encoding = from.pick(&self.container.attributes, index, "attribute")?;
        self.cached(index, encoding.stream, |decoder, stream| match &*encoding.dialect {
            _ if encoding.is_text => from_text(stream),
            "builtin" => decoder.builtin_attribute(stream),
            "vhlo" => decoder.vhlo_attribute(stream),
            "stablehlo" => decoder.stablehlo_attribute(stream),
            "chlo" => decoder.chlo_attribute(stream),
            "sdy" => decoder.shardy_attribute(stream),
            other => Ok(Attribute::Opaque(format!("#{other}").into())),
        })
    }

    pub fn ty(&mut self, stream: &mut Stream) -> Result<Type> {
        let index = stream.index()?;
        self.type_at(stream, index)
    }

    pub fn type_at(&mut self, from: &Stream, index: usize) -> Result<Type> {
        let encoding = from.pick(&self.container.types, index, "type")?;
        let slot = self.container.attributes.len() + index;
        let decoded = self.cached(slot, encoding.stream, |decoder, stream| {
            if encoding.is_text {
                return from_text(stream);
            }
            Ok(Attribute::Type(match (&*encoding.dialect, stream.varint()?) {
                ("builtin", code) => decoder.builtin_type(code, stream)?,
                ("vhlo", code) => decoder.vhlo_type(code, stream)?,
                ("stablehlo" | "mhlo", 0) => Type::Token,
                ("quant", code @ (4 | 5)) => decoder.quantized_type(stream, code == 5)?,
                ("quant", 6) => decoder.sub_channel_type(stream)?,
                (other, _) => Type::Opaque(format!("!{other}").into()),
            }))
        });
        match decoded? {
            Attribute::Type(ty) => Ok(ty),
            _ => Err(encoding.stream.corrupt("expected a type")),
        }
    }

    fn cached(
        &mut self,
        slot: usize,
        mut stream: Stream<'f>,
        decode: impl FnOnce(&mut Self, &mut Stream<'f>) -> Result<Attribute>,
    ) -> Result<Attribute> {
        let location = stream.location();
        let (value, extent) = match &self.decoded[slot] {
            Some(known) => known.clone(),
            // An entry that contains itself ends here too.
            None if self.open.len() > limits::NESTING => {
                return Err(limits::too_deep().at(location));
            }
            None => {
                self.open.push(Extent { depth: 1, parts: 1 });
                let value = decode(self, &mut stream);
                let extent = self.open.pop().unwrap_or_default();
                self.decoded[slot]
                    .insert((value.map_err(|error| error.at(location))?, extent))
                    .clone()
            }
        };
        if let Some(outer) = self.open.last_mut() {
            outer.depth = outer.depth.max(extent.depth + 1);
            outer.parts += extent.parts;
            if outer.depth > limits::NESTING {
                return Err(limits::too_deep());
            }
            let limit = limits::ALIAS_PARTS;
            require!(outer.parts <= limit, "this expands to more than the limit of {limit} parts");
        }
        Ok(value)
    }

    pub fn string(&mut self, stream: &mut Stream) -> Result<Attribute> {
        Ok(Attribute::String(stream.entry(&self.container.strings, "string")?.clone()))
    }

    /// A string attribute.
    pub fn name(&mut self, stream: &mut Stream) -> Result<Name> {
        let index = stream.index()?;
        let Attribute::String(bytes) = self.attribute_at(stream, index)? else {
            return Err(stream.corrupt("expected a name"));
        };
        Ok(self.names[index].get_or_insert_with(|| String::from_utf8_lossy(&bytes).into()).clone())
    }

    pub fn list(&mut self, stream: &mut Stream) -> Result<Attribute> {
        Ok(Attribute::List(stream.list(|stream| self.attribute(stream))?.into()))
    }

    pub fn dictionary(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let entries = stream.list(|stream| Ok((self.name(stream)?, self.attribute(stream)?)))?;
        Ok(Attribute::Dictionary(Arc::new(Attributes(entries))))
    }

    /// A type and a number of it.
    pub fn number(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let element = match self.ty(stream)? {
            Type::Scalar(Element::Plain(element)) if !element.is_complex() => element,
            other => return Ok(Attribute::Opaque(other.to_string().into())),
        };
        let bits = if element.bits() <= 8 { stream.byte()?.into() } else { stream.signed()? };
        if self.keeps_types {
            let bytes = bits.to_le_bytes()[..element.bytes()].to_vec();
            return Ok(Attribute::Dense(Arc::new(Dense::from_bytes(
                hlo::Type::scalar(element),
                bytes.into(),
            )?)));
        }
        Ok(scalar(element, bits as u64))
    }

    /// A tensor type and its elements, which stay where they are in the file.
    pub fn dense(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let ty = self.ty(stream)?;
        dense(&ty, self.container.file.slice(stream.blob()?.range()))
    }

    pub fn types(&mut self, stream: &mut Stream) -> Result<Vec<Type>> {
        stream.list(|stream| self.ty(stream))
    }

    pub fn function_type(&mut self, stream: &mut Stream) -> Result<Type> {
        let (parameters, results) = (self.types(stream)?, self.types(stream)?);
        Ok(Type::Function(Arc::new(FunctionType { parameters, results })))
    }

    pub fn element(&mut self, stream: &mut Stream) -> Result<Element> {
        match self.ty(stream)? {
            Type::Scalar(element) => Ok(element),
            Type::Opaque(name) => Ok(Element::Opaque(name)),
            _ => Err(stream.corrupt("expected an element type")),
        }
    }

    pub fn complex_type(&mut self, stream: &mut Stream) -> Result<Type> {
        Ok(Type::Scalar(match self.element(stream)? {
            Element::Plain(ElementType::F32) => Element::Plain(ElementType::C64),
            Element::Plain(ElementType::F64) => Element::Plain(ElementType::C128),
            other => Element::Opaque(format!("complex<{other}>").into()),
        }))
    }

    pub fn tensor_type(&mut self, stream: &mut Stream, has_encoding: bool) -> Result<Type> {
        let encoding = has_encoding.then(|| self.attribute(stream)).transpose()?;
        let bounds = encoding.and_then(|fields| fields.dictionary()?.get("bounds")?.integers());
        let dim = |(axis, size): (usize, i64)| {
            let bound = bounds.as_ref().and_then(|bounds| usize::try_from(*bounds.get(axis)?).ok());
            usize::try_from(size).map_or(bound.map_or(Dim::Unknown, Dim::AtMost), Dim::Known)
        };
        let dims = stream.list(Stream::signed)?.into_iter().enumerate().map(dim).collect();
        Ok(Type::Tensor(Arc::new(TensorType::new(self.element(stream)?, Some(dims))?)))
    }

    pub fn unranked_type(&mut self, stream: &mut Stream) -> Result<Type> {
        Ok(Type::Tensor(Arc::new(TensorType::new(self.element(stream)?, None)?)))
    }

    pub fn memory_type(&mut self, stream: &mut Stream) -> Result<Type> {
        let tensor = self.tensor_type(stream, false)?;
        Ok(Type::Opaque(tensor.to_string().replacen("tensor", "memref", 1).into()))
    }

    /// The storage type and the expressed one, with which each quantized type starts.
    fn quantized_elements(&mut self, stream: &mut Stream) -> Result<(ElementType, ElementType)> {
        let kind = if stream.varint()? & 1 == 1 { Kind::Signed } else { Kind::Unsigned };
        let (stored, expressed) = (self.element(stream)?, self.element(stream)?);
        let types = match (&stored, &expressed) {
            (Element::Plain(stored), Element::Plain(expressed))
                if stored.is_integer() && stored.bits() <= 32 =>
            {
                ElementType::of(kind, stored.bits()).zip(Some(*expressed))
            }
            _ => None,
        };
        types.ok_or_else(|| {
            Error::new(format!("{expressed} quantized as {stored} is not supported"))
        })
    }

    fn sub_channel_type(&mut self, stream: &mut Stream) -> Result<Type> {
        let (storage, expressed) = self.quantized_elements(stream)?;
        let (min, max) = (stream.signed()?, stream.signed()?);
        let mut sizes = || crate::source::sizes("a block", &stream.list(Stream::signed)?);
        let lengths = sizes()?.into_iter().zip(sizes()?).collect();
        let mut tensor = || match self.attribute(stream)? {
            Attribute::Dense(dense) if dense.ty.len() <= limits::SUB_CHANNEL_BLOCKS => {
                Literal::new(
                    dense.ty.clone(),
                    dense.value.data().repeat(dense.ty.len() / dense.value.ty().len().max(1)),
                )
            }
            _ => Err(Error::new("expected a tensor of scales and one of zero points")),
        };
        let (scales, zeros) = (tensor()?, tensor()?);
        // The zero points have the storage type without its sign.
        let zeros = Literal::from_i128s(zeros.ty().with_element(storage), zeros.i128s());
        let blocks = Blockwise { storage, min, max, expressed, lengths, scales, zero_points: None };
        Ok(Type::Scalar(blocks.with_zero_points(zeros)?))
    }

    pub fn quantized_type(&mut self, stream: &mut Stream, is_per_axis: bool) -> Result<Type> {
        let (storage, expressed) = self.quantized_elements(stream)?;
        let (axis, min, max, scales, zero_points);
        if is_per_axis {
            (axis, min, max) = (Some(stream.index()?), stream.signed()?, stream.signed()?);
            (scales, zero_points) = (stream.list(Stream::double)?, stream.list(Stream::signed)?);
        } else {
            (scales, zero_points) = (vec![stream.double()?], vec![stream.signed()?]);
            (axis, min, max) = (None, stream.signed()?, stream.signed()?);
        }
        require!(scales.len() == zero_points.len(), "expected a zero point for each scale");
        let quantization = Quantization { storage, min, max, expressed, axis, scales, zero_points };
        quantization.verify()?;
        Ok(Type::Scalar(Element::Quantized(Arc::new(quantization))))
    }
}

/// What a dialect has no binary encoding for.
fn from_text(stream: &Stream) -> Result<Attribute> {
    let text = String::from_utf8_lossy(stream.rest());
    text::parse_attribute(text.trim_end_matches('\0'))
}

/// The element type of this MLIR name, which HLO may not have.
pub fn named_type(name: &str) -> Type {
    match ElementType::ALL.iter().find(|element| element.name() == name) {
        Some(&element) => Type::Scalar(Element::Plain(element)),
        None => Type::Opaque(name.into()),
    }
}

/// A number from its low bits.
pub fn scalar(element: ElementType, bits: u64) -> Attribute {
    let unused = u64::BITS - element.bits();
    let low = bits << unused >> unused;
    match element.kind() {
        Kind::Bool => Attribute::Bool(low == 1),
        Kind::Signed => Attribute::Integer((bits << unused) as i64 >> unused),
        Kind::Unsigned => Attribute::Integer(low as i64),
        Kind::Float | Kind::Complex => Attribute::Float(element.decode_f64(low.into())),
    }
}

pub fn dense(ty: &Type, data: bytes::Bytes) -> Result<Attribute> {
    match ty.as_tensor().filter(|tensor| tensor.storage().is_ok()) {
        Some(tensor) => {
            Ok(Attribute::Dense(Arc::new(Dense::from_bytes(tensor.to_static()?, data)?)))
        }
        None => Ok(Attribute::Opaque(ty.to_string().into())),
    }
}

/// A struct of integers. A field whose name ends in `[]` is a list of them.
pub fn integer_fields(stream: &mut Stream, layout: &str) -> Result<Attribute> {
    let mut fields = Attributes::default();
    for field in layout.split_ascii_whitespace() {
        match field.strip_suffix("[]") {
            Some(name) => {
                fields
                    .push(name, Attribute::Integers(Integers::from(stream.list(Stream::signed)?)));
            }
            None => fields.push(field, Attribute::Integer(stream.signed()?)),
        }
    }
    Ok(Attribute::Dictionary(Arc::new(fields)))
}

#[cold]
pub fn unknown_code(stream: &Stream, what: &str, code: u64) -> Error {
    let advice = "the file is corrupt, or newer than hlolift: save it as a portable artifact";
    Error::new(format!("unknown {what} with the code {code}; {advice}")).at(stream.location())
}
