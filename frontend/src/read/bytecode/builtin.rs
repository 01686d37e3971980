//! The encodings of MLIR's builtin attributes, types and locations.

use hlo::{Result, require};

use super::decoder::{Decoder, dense, named_type, scalar, unknown_code};
use super::stream::Stream;
use crate::source::{Attribute, Element, Name, Type};

/// From the code 21 on.
const SMALL_FLOATS: [&str; 12] = [
    "tf32",
    "f8E5M2",
    "f8E4M3",
    "f8E4M3FN",
    "f8E5M2FNUZ",
    "f8E4M3FNUZ",
    "f8E4M3B11FNUZ",
    "f8E3M4",
    "f4E2M1FN",
    "f6E2M3FN",
    "f6E3M2FN",
    "f8E8M0FNU",
];

mod location {
    pub const CALL_SITE: u64 = 10;
    pub const POINT: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAMED: u64 = 14;
    pub const UNKNOWN: u64 = 15;
    pub const RANGE: u64 = 22;
}

impl<'f> Decoder<'f> {
    pub fn builtin_attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        match stream.varint()? {
            0 => self.list(stream),
            1 => self.dictionary(stream),
            2 | 3 => self.string(stream),
            4 => self.name(stream).map(Attribute::Symbol),
            5 => {
                let root = Attribute::Symbol(self.name(stream)?);
                Ok(stream.list(|stream| self.attribute(stream))?.pop().unwrap_or(root))
            }
            6 => self.ty(stream).map(Attribute::Type),
            7 => Ok(Attribute::Unit),
            8 | 9 => self.number(stream),
            16 => {
                let ty = self.ty(stream)?;
                match stream.entry(&self.container.resources, "resource")? {
                    (_, Some(data)) => dense(&ty, data.clone()),
                    (name, None) => Ok(Attribute::Elided(name.clone())),
                }
            }
            17 => self.array(stream),
            18 => self.dense(stream),
            10..=15 | 19..=25 => Ok(Attribute::Opaque("#builtin".into())),
            code => Err(unknown_code(stream, "builtin attribute", code)),
        }
    }

    fn array(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let (element, count, data) =
            (self.element(stream)?, stream.index()?, stream.blob()?.rest());
        let element = match element {
            Element::Plain(element) if !element.is_complex() => element,
            other => return Ok(Attribute::Opaque(format!("array<{other}>").into())),
        };
        require!(
            count.checked_mul(element.bytes()) == Some(data.len()),
            "expected {count} elements of {element}, found {} bytes",
            data.len()
        );
        if self.keeps_types {
            return dense(&Type::from(&hlo::Type::new(element, &[count])), data.to_vec().into());
        }
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let items = data.chunks(element.bytes()).map(|bytes| scalar(element, bits(bytes)));
        Ok(match element.is_integer() {
            true => Attribute::Integers(items.filter_map(|item| item.integer()).collect()),
            false => Attribute::List(items.collect()),
        })
    }

    pub fn builtin_type(&mut self, code: u64, stream: &mut Stream) -> Result<Type> {
        const UNSIGNED: u64 = 2;
        Ok(match code {
            0 => match stream.varint()? {
                packed if packed & 3 == UNSIGNED => named_type(&format!("ui{}", packed >> 2)),
                packed => named_type(&format!("i{}", packed >> 2)),
            },
            1 => named_type("i64"),
            2 => self.function_type(stream)?,
            3..=8 => named_type(["bf16", "f16", "f32", "f64", "f80", "f128"][code as usize - 3]),
            9 => self.complex_type(stream)?,
            10 => self.memory_type(stream)?,
            11 | 16 | 17 => named_type("memref"),
            12 => named_type("none"),
            13 | 14 => self.tensor_type(stream, code == 14)?,
            15 => Type::tuple(self.types(stream)?),
            18 => self.unranked_type(stream)?,
            19 | 20 => named_type("vector"),
            21..=32 => named_type(SMALL_FLOATS[code as usize - 21]),
            33 => Type::Token,
            _ => return Err(unknown_code(stream, "builtin type", code)),
        })
    }

    /// The code and the fields of the location that comes next.
    fn location(&self, stream: &mut Stream) -> Option<(u64, Stream<'f>)> {
        let encoding = stream.entry(&self.container.attributes, "location").ok()?;
        let mut fields = encoding.stream;
        (*encoding.dialect == *"builtin" && !encoding.is_text)
            .then_some((fields.varint().ok()?, fields))
    }

    /// The name in `loc("name")`, which is how JAX records a parameter's.
    pub fn location_name(&mut self, mut stream: Stream) -> Option<Name> {
        let (code, mut fields) = self.location(&mut stream)?;
        let name = (code == location::NAMED).then(|| self.name(&mut fields).ok())??;
        (self.location(&mut fields)?.0 == location::UNKNOWN).then_some(name)
    }

    /// The innermost `file:line` of the location that comes next.
    pub fn source_line(&mut self, mut stream: Stream<'f>) -> Option<String> {
        for _ in 0..crate::limits::NESTING {
            let code;
            (code, stream) = self.location(&mut stream)?;
            match code {
                location::CALL_SITE => {}
                location::NAMED | location::FUSED | location::FUSED_WITH_METADATA => {
                    let _name_or_count = stream.varint().ok()?;
                }
                location::POINT | location::RANGE => {
                    let file = self.name(&mut stream).ok()?;
                    if code == location::RANGE {
                        stream.count().ok()?;
                    }
                    return Some(format!("{}:{}", file.escape_debug(), stream.varint().ok()?));
                }
                _ => return None,
            }
        }
        None
    }
}
