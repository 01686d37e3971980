//! The encodings of attributes and types. A source op does not say how wide an integer is, or which
//! struct or enum a value belongs to, so those follow from the attribute's name.

use hlo::{ElementType, Error, Kind, Result};

use super::tables::{Encoded, Entry, Tables};
use crate::read::bytecode::stablehlo::*;
use crate::source::{Attribute, Attributes, Dense, Dim, Element, Quantization, TensorType, Type};

/// Each attribute with its code in the `stablehlo` dialect, and its cases.
const ENUMS: &[(&str, u64, &[&str])] = &[
    ("comparison_direction", 2, DIRECTIONS),
    ("compare_type", 3, ORDERS),
    ("fft_type", 6, TRANSFORMS),
    ("rng_distribution", 10, DISTRIBUTIONS),
    ("transpose_a", 12, TRANSPOSITIONS),
];
/// The same, with their fields.
const STRUCTS: &[(&str, u64, &str)] = &[
    ("dimension_numbers", 4, CONVOLUTION),
    ("dot_dimension_numbers", 5, DOT),
    ("dimension_numbers", 7, GATHER),
    ("scatter_dimension_numbers", 11, SCATTER),
];
const LISTS: &[&str] =
    &["arg_attrs", "res_attrs", "called_computations", "operand_layouts", "result_layouts"];
const WORDS: &[&str] = &["api_version", "tf.aliasing_output", "low", "high"];

/// What the integers within an attribute are.
#[derive(Clone, Copy, PartialEq)]
enum Integers {
    Long,
    Word,
    Index,
    /// The options of a LAPACK routine.
    Letter,
}

fn unwritable(what: impl std::fmt::Debug) -> Error {
    Error::new(format!("{what:?} cannot be written as bytecode: write the model as text"))
}

impl Tables {
    fn entry(&mut self, dialect: &str, data: Encoded) -> Entry {
        Entry { dialect: self.dialect(dialect), is_text: false, data }
    }

    fn add(
        &mut self,
        dialect: &str,
        code: u64,
        fill: impl FnOnce(&mut Encoded) -> &mut Encoded,
    ) -> usize {
        let mut data = Encoded::of(code);
        fill(&mut data);
        let entry = self.entry(dialect, data);
        self.attributes.number(entry)
    }

    fn string(&mut self, bytes: &[u8]) -> usize {
        let number = self.strings.number(bytes.into());
        self.add("builtin", 2, |data| data.count(number))
    }

    /// A name, or no place at all.
    pub fn location(&mut self, name: Option<&str>) -> usize {
        let unknown = self.add("builtin", 15, |data| data);
        let Some(name) = name.map(|name| self.string(name.as_bytes())) else { return unknown };
        self.add("builtin", 14, |data| data.count(name).count(unknown))
    }

    pub fn of_op(&mut self, attributes: &Attributes) -> Result<usize> {
        let is_lapack =
            attributes.text("call_target_name").is_ok_and(|target| target.starts_with("lapack_"));
        self.dictionary(attributes, |tables, name, value| {
            if let Some(&(_, code, cases)) = ENUMS.iter().find(|row| row.0 == name) {
                let case = cases.iter().position(|&case| Some(case) == value.text());
                let case = case.ok_or_else(|| unwritable(value))?;
                return Ok(tables.add("stablehlo", code, |data| data.count(case)));
            }
            if let Some(fields) = value.dictionary()
                && let Some(number) = tables.structure(name, fields)
            {
                return Ok(number);
            }
            match value {
                Attribute::List(_) | Attribute::Integers(_) if !LISTS.contains(&name) => {
                    let values = value.integers().ok_or_else(|| unwritable(value))?;
                    let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
                    let element = tables.scalar("i64");
                    Ok(tables.add("builtin", 17, |data| {
                        data.count(element).count(values.len()).blob(&bytes)
                    }))
                }
                _ if name.ends_with("_layouts") => tables.attribute(value, Integers::Index),
                _ if name == "backend_config" && is_lapack => {
                    tables.attribute(value, Integers::Letter)
                }
                _ => tables.named(name, value, Integers::Long),
            }
        })
    }

    fn structure(&mut self, name: &str, fields: &Attributes) -> Option<usize> {
        let has = |layout: &str, field: &str| {
            layout.split_whitespace().any(|own| own.trim_end_matches("[]") == field)
        };
        let suits = |row: &&(&str, u64, &str)| {
            row.0 == name && fields.0.iter().all(|field| has(row.2, &field.0))
        };
        let &(_, code, layout) = STRUCTS.iter().find(suits)?;
        Some(self.add("stablehlo", code, |data| {
            layout.split_whitespace().fold(data, |data, field| match field.strip_suffix("[]") {
                Some(list) => data.integers(&fields.integers(list).unwrap_or_default()),
                None => data.signed(fields.integer(field).unwrap_or(0)),
            })
        }))
    }

    fn dictionary(
        &mut self,
        attributes: &Attributes,
        mut value: impl FnMut(&mut Self, &str, &Attribute) -> Result<usize>,
    ) -> Result<usize> {
        let mut sorted = Vec::from_iter(&attributes.0);
        sorted.sort_by_key(|entry| &entry.0);
        let mut numbers = Vec::new();
        for (name, attribute) in &sorted {
            numbers.extend([self.string(name.as_bytes()), value(self, name, attribute)?]);
        }
        Ok(self.add("builtin", 1, |data| {
            numbers.iter().fold(data.count(sorted.len()), |data, &number| data.count(number))
        }))
    }

    fn named(&mut self, name: &str, value: &Attribute, integers: Integers) -> Result<usize> {
        self.attribute(value, if WORDS.contains(&name) { Integers::Word } else { integers })
    }

    fn attribute(&mut self, value: &Attribute, integers: Integers) -> Result<usize> {
        let mut number = |code: u64, ty: &str, fill: &dyn Fn(&mut Encoded) -> &mut Encoded| {
            let ty = self.scalar(ty);
            self.add("builtin", code, |data| fill(data.count(ty)))
        };
        Ok(match *value {
            Attribute::Bool(flag) => number(8, "i1", &|data| data.bytes(&[flag.into()])),
            Attribute::Integer(value) => match integers {
                Integers::Letter => number(8, "ui8", &|data| data.bytes(&[value as u8])),
                Integers::Word => number(8, "i32", &|data| data.signed(value)),
                _ => number(8, "i64", &|data| data.signed(value)),
            },
            Attribute::Float(value) => {
                number(9, "f64", &|data| data.signed(value.to_bits() as i64))
            }
            Attribute::String(ref bytes) => self.string(bytes),
            Attribute::Symbol(ref name) => {
                let name = self.string(name.as_bytes());
                self.add("builtin", 4, |data| data.count(name))
            }
            Attribute::Type(ref ty) => {
                let ty = self.ty(ty)?;
                self.add("builtin", 6, |data| data.count(ty))
            }
            Attribute::List(ref items) => {
                let items = items
                    .iter()
                    .map(|item| self.attribute(item, integers))
                    .collect::<Result<Vec<_>>>()?;
                self.add("builtin", 0, |data| data.counts(&items))
            }
            Attribute::Dictionary(ref entries) => {
                self.dictionary(entries, |tables, name, value| tables.named(name, value, integers))?
            }
            Attribute::Dense(ref dense) => self.dense(dense, integers),
            _ => return Err(unwritable(value)),
        })
    }

    fn dense(&mut self, Dense { ty, value }: &Dense, integers: Integers) -> usize {
        let element =
            self.scalar(if integers == Integers::Index { "index" } else { ty.element.name() });
        let number = self.tensor(&Vec::from_iter(ty.dims.iter().map(|&size| size as i64)), element);
        if ty.element != ElementType::Bool {
            return self.add("builtin", 18, |data| data.count(number).blob(value.data()));
        }
        // Booleans are eight to a byte, and a single one fills its byte.
        let byte = |flags: &[u8]| flags.iter().rfold(0, |byte, flag| byte << 1 | flag);
        let packed = match value.data()[..] {
            [only] => vec![only * u8::MAX],
            _ => value.data().chunks(8).map(byte).collect(),
        };
        self.add("builtin", 18, |data| data.count(number).blob(&packed))
    }

    fn add_type(&mut self, dialect: &str, data: Encoded) -> usize {
        let entry = self.entry(dialect, data);
        self.types.number(entry)
    }

    fn scalar(&mut self, name: &str) -> usize {
        let entry = self.entry("builtin", Encoded([name.as_bytes(), &[0]].concat()));
        self.types.number(Entry { is_text: true, ..entry })
    }

    fn tensor(&mut self, sizes: &[i64], element: usize) -> usize {
        let mut data = Encoded::of(13);
        data.integers(sizes).count(element);
        self.add_type("builtin", data)
    }

    pub fn ty(&mut self, ty: &Type) -> Result<usize> {
        match ty {
            Type::Tensor(tensor) if let TensorType { element, dims: Some(dims) } = &**tensor => {
                let element = match element {
                    Element::Plain(element) => self.scalar(element.name()),
                    Element::Quantized(quantization) => self.quantized(quantization),
                    _ => return Err(unwritable(ty.to_string())),
                };
                let size = |dim: &Dim| dim.known().map_or(i64::MIN, |size| size as i64);
                Ok(self.tensor(&Vec::from_iter(dims.iter().map(size)), element))
            }
            Type::Function(function) => {
                let mut data = Encoded::of(2);
                for types in [&function.parameters, &function.results] {
                    data.counts(&types.iter().map(|ty| self.ty(ty)).collect::<Result<Vec<_>>>()?);
                }
                Ok(self.add_type("builtin", data))
            }
            _ => Err(unwritable(ty.to_string())),
        }
    }

    fn quantized(&mut self, quantization: &Quantization) -> usize {
        let Quantization { storage, min, max, expressed, axis, ref scales, ref zero_points } =
            *quantization;
        let scales = Vec::from_iter(scales.iter().map(|scale| scale.to_bits() as i64));
        let mut data = Encoded::of(if axis.is_some() { 5 } else { 4 });
        data.count((storage.kind() == Kind::Signed).into());
        data.count(self.scalar(&format!("i{}", storage.bits())))
            .count(self.scalar(expressed.name()));
        match axis {
            Some(axis) => {
                data.count(axis).signed(min).signed(max).integers(&scales).integers(zero_points)
            }
            None => data.signed(scales[0]).signed(zero_points[0]).signed(min).signed(max),
        };
        self.add_type("quant", data)
    }
}
