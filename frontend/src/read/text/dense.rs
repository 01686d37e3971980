//! Tensor literals: lists of numbers, hexadecimal strings and resource blobs.

use std::sync::Arc;

use bytes::Bytes;
use hlo::{ElementType, Error, Kind, Literal, Result};
use rustc_hash::FxHashMap;

use super::Parser;
use crate::read::cursor::{Cursor, parse_integer};
use crate::source::{Attribute, Dense, Element, Type};

impl<'t> Parser<'t> {
    /// `dense<...> : type` and its relatives.
    pub(super) fn elements(&mut self) -> Result<(Attribute, Type)> {
        let start = self.cursor;
        let kind = self.cursor.word("`dense`")?;
        if !["dense", "dense_resource", "opaque"].contains(&kind) {
            return Err(start.expected("`dense`"));
        }
        // The elements cannot be read without their type, which follows them.
        let mut inside = self.cursor;
        inside.expect("<")?;
        let rest = inside.rest();
        let mut hex = None;
        match memchr::memchr2(b'>', b'"', rest) {
            Some(end) if rest[end] == b'>' => {
                self.cursor = Cursor::new(inside.text, inside.position + end + 1)
            }
            _ if kind == "dense" && inside.sees("\"0x") => {
                self.cursor = inside;
                hex = Some(self.cursor.quoted()?);
                self.cursor.expect(">")?;
            }
            _ => drop(self.cursor.balanced()?),
        }
        let spelling = self.spelling_from(start.position);
        self.cursor.expect(":")?;
        let before = self.cursor;
        let declared = self.ty()?;
        let tensor = declared.as_tensor().ok_or_else(|| before.expected("a tensor type"))?;
        if let Element::Opaque(name) = &tensor.element {
            if kind == "dense" && name.ends_with(".string") {
                let mut strings = Vec::new();
                while ["[", "]", ","].iter().any(|mark| inside.eat(mark)) || inside.sees("\"") {
                    strings.extend(inside.sees("\"").then(|| inside.string()).transpose()?);
                }
                return Ok((Attribute::strings(&strings), declared));
            }
            return Ok((Attribute::Opaque(spelling.into()), declared));
        }
        let location = self.cursor.location_from(before.position);
        let ty = tensor.to_static().map_err(|error| error.at(location))?;

        let end = std::mem::replace(&mut self.cursor, inside);
        let in_context = |error: Error| error.at(location);
        let dense = match (kind, hex) {
            ("dense", Some(hex)) => {
                Ok(Dense::from_bytes(ty, decode_hex(hex, inside)?).map_err(in_context)?)
            }
            ("dense", None) => Ok(self.listed(ty)?),
            ("dense_resource", _) => {
                let name = self.word_or_string("the name of a resource")?;
                match self.resource(&name)? {
                    Some(data) => Ok(Dense::from_bytes(ty, data).map_err(in_context)?),
                    None => Err(name),
                }
            }
            _ => Err("opaque".into()),
        };
        self.cursor = end;
        Ok((
            dense.map_or_else(Attribute::Elided, |dense| Attribute::Dense(Arc::new(dense))),
            declared,
        ))
    }

    fn listed(&mut self, ty: hlo::Type) -> Result<Dense> {
        let mut data = Vec::with_capacity(ty.bytes().min(1 << 16));
        let is_splat = !(self.cursor.sees("[") || self.cursor.sees(">") && ty.is_empty());
        if is_splat {
            self.element(ty.element, &mut data)?;
        } else if self.cursor.sees("[") {
            self.rows(&ty, 0, &mut data)?;
        }
        self.cursor.expect(">")?;
        let value = Literal::new(if is_splat { ty.with_dims(&[]) } else { ty.clone() }, data)?;
        Ok(Dense { ty, value })
    }

    fn rows(&mut self, ty: &hlo::Type, axis: usize, data: &mut Vec<u8>) -> Result<()> {
        let start = self.cursor;
        let Some(&size) = ty.dims.get(axis) else {
            if self.cursor.sees("[") {
                return Err(start.error(format!("these lists nest deeper than the rank of {ty}")));
            }
            return self.element(ty.element, data);
        };
        self.cursor.expect("[")?;
        let mut count = 0;
        self.until("]", |parser| {
            count += 1;
            parser.rows(ty, axis + 1, data)
        })?;
        if count != size {
            let message =
                format!("expected {size} elements along axis {axis} of {ty}, found {count}");
            return Err(start.error(message));
        }
        Ok(())
    }

    fn element(&mut self, element: ElementType, data: &mut Vec<u8>) -> Result<()> {
        let bits = match element.kind() {
            Kind::Complex => {
                for punctuation in ["(", ","] {
                    self.cursor.expect(punctuation)?;
                    self.element(element.real(), data)?;
                }
                return self.cursor.expect(")");
            }
            Kind::Float => self.float_bits(element)?,
            Kind::Bool if self.cursor.eat("true") => 1,
            Kind::Bool if self.cursor.eat("false") => 0,
            _ => self.integer_bits(element)?,
        };
        data.extend_from_slice(&bits.to_le_bytes()[..element.bytes()]);
        Ok(())
    }

    /// MLIR's `iN` has no sign, so its literals may be written as signed or as unsigned.
    fn integer_bits(&mut self, element: ElementType) -> Result<u128> {
        let start = self.cursor.position;
        let token = self.cursor.number()?;
        let count = 1i128 << element.bits();
        let low = if element.kind() == Kind::Unsigned { 0 } else { -count / 2 };
        match parse_integer(token) {
            Some(value) if (low..count).contains(&value) => Ok(element.encode_i128(value)),
            None if token.contains('.') => {
                Err(self.cursor.error_from(start, format!("expected an integer, found {token}")))
            }
            _ => Err(self
                .cursor
                .error_from(start, format!("{token} is out of the range of {element}"))),
        }
    }

    fn float_bits(&mut self, element: ElementType) -> Result<u128> {
        let start = self.cursor.position;
        let token = self.cursor.number()?;
        let bits = match token.strip_prefix("0x") {
            Some(digits) => {
                u128::from_str_radix(digits, 16).ok().filter(|&bits| bits >> element.bits() == 0)
            }
            None => token.parse().ok().map(|value| element.encode_f64(value)),
        };
        bits.ok_or_else(|| {
            self.cursor.error_from(start, format!("{token} is not a value of {element}"))
        })
    }

    pub(super) fn float(&mut self, element: ElementType) -> Result<f64> {
        Ok(element.decode_f64(self.float_bits(element)?))
    }

    fn resource(&mut self, name: &str) -> Result<Option<Bytes>> {
        if self.resources.is_none() {
            self.resources = Some(self.read_resources()?);
        }
        Ok(self.resources.as_ref().and_then(|resources| resources.get(name).cloned()))
    }

    /// `{-# dialect_resources: { builtin: { name: "0x<alignment><data>" } } #-}`
    fn read_resources(&self) -> Result<FxHashMap<&'t str, Bytes>> {
        const ALIGNMENT_BYTES: usize = 4;
        let mut resources = FxHashMap::default();
        let Some(offset) = memchr::memmem::find(self.cursor.rest(), b"{-#") else {
            return Ok(resources);
        };
        let mut cursor = Cursor::new(self.cursor.text, self.cursor.position + offset + 3);
        while !cursor.sees("#-}") {
            if cursor.eat("{") || cursor.eat("}") || cursor.eat(",") {
                continue;
            }
            let key = cursor.quoted().or_else(|_| cursor.word("the name of a resource"))?;
            cursor.expect(":")?;
            let before = cursor;
            if cursor.sees("\"0x") {
                let blob = decode_hex(cursor.quoted()?, before)?;
                resources.insert(key, blob.slice(ALIGNMENT_BYTES.min(blob.len())..));
            } else if !cursor.sees("{") {
                cursor.quoted().or_else(|_| cursor.word("a resource"))?;
            }
        }
        Ok(resources)
    }
}

fn decode_hex(digits: &str, place: Cursor) -> Result<Bytes> {
    let invalid = |_| place.error("expected pairs of hexadecimal digits in this string");
    const_hex::decode(digits).map(Bytes::from).map_err(invalid)
}
