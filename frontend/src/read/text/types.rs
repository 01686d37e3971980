//! Types.

use std::sync::Arc;

use hlo::{ElementType, Kind, Literal, Result};
use smallvec::SmallVec;

use super::Parser;
use crate::source::{
    Attribute, Blockwise, Dim, Element, FunctionType, Quantization, TensorType, Type,
};

fn element_named(word: &str) -> Option<ElementType> {
    let word = if word == "index" { "i64" } else { word };
    let word = if word.starts_with("si") { &word[1..] } else { word };
    ElementType::ALL.iter().copied().find(|element| element.name() == word)
}

/// Whether a word names a builtin type, which HLO may or may not have.
pub fn is_type_name(word: &str) -> bool {
    let is_sized = |prefix| {
        word.strip_prefix(prefix)
            .is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["i", "si", "ui", "f", "bf", "tf"].into_iter().any(is_sized)
        || ["tensor", "tuple", "complex", "index", "none", "memref", "vector"].contains(&word)
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        let rest = self.cursor.rest();
        if rest.starts_with(b"tensor<") {
            // Most types end at the first `>`. The others are never entered under that key.
            let length = rest.iter().take(64).position(|&byte| byte == b'>').map_or(0, |i| i + 1);
            let spelling = &self.cursor.text[self.cursor.position..][..length];
            if let Some(ty) = self.tensor_types.get(spelling) {
                self.extent.parts += 1;
                self.cursor.advance(length);
                return Ok(ty.clone());
            }
        }
        self.nested(Self::new_type)
    }

    fn new_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        match self.cursor.peek() {
            b'(' => return Ok(Type::Function(Arc::new(self.function_type()?))),
            b'!' => return self.dialect_type(),
            _ => {}
        }
        Ok(match self.cursor.word("a type")? {
            "tensor" => {
                let ty = Type::Tensor(Arc::new(self.tensor_type(start.position)?));
                self.tensor_types.entry(self.spelling_from(start.position)).or_insert(ty).clone()
            }
            "none" => Type::Absent,
            "tuple" => Type::tuple(self.list("<", ">", Self::ty)?),
            "complex" => {
                self.cursor.expect("<")?;
                let part = self.ty()?;
                self.cursor.expect(">")?;
                Type::Scalar(match part {
                    Type::Scalar(Element::Plain(ElementType::F32)) => {
                        Element::Plain(ElementType::C64)
                    }
                    Type::Scalar(Element::Plain(ElementType::F64)) => {
                        Element::Plain(ElementType::C128)
                    }
                    _ => Element::Opaque(self.spelling_from(start.position).into()),
                })
            }
            word => match element_named(word) {
                Some(element) => Type::Scalar(Element::Plain(element)),
                None if is_type_name(word) => self.opaque_type(start.position)?,
                None => return Err(start.expected("a type")),
            },
        })
    }

    pub(super) fn function_type(&mut self) -> Result<FunctionType> {
        let parameters = self.list("(", ")", Self::ty)?;
        self.cursor.expect("->")?;
        Ok(FunctionType { parameters, results: self.result_types()? })
    }

    /// What follows an arrow.
    pub(super) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.cursor.sees("(") { self.list("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub(super) fn type_list(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.cursor.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    fn opaque_type(&mut self, start: usize) -> Result<Type> {
        if self.cursor.sees("<") {
            self.cursor.balanced()?;
        }
        Ok(Type::Opaque(self.spelling_from(start).into()))
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let start = self.cursor.position;
        let name = self.cursor.sigil_name(b'!', "a type")?;
        if let Some(Attribute::Type(ty)) = self.alias(name)? {
            return Ok(ty);
        }
        if let Some(kind) = super::tensorflow::in_dialect(name) {
            return self.tensorflow_type(kind);
        }
        match name {
            "!stablehlo.token" | "!mhlo.token" => Ok(Type::Token),
            "!tf_executor.control" | "!tf_executor.token" => Ok(Type::Token),
            "!quant.uniform" => {
                let element = self.quantization()?;
                element
                    .map(Type::Scalar)
                    .map_err(|error| error.at(self.cursor.location_from(start)))
            }
            _ if name.contains('.') || self.cursor.sees("<") => self.opaque_type(start),
            _ => Err(self.cursor.error_from(start, format!("the type {name} is not defined"))),
        }
    }

    fn dim(&mut self) -> Result<Option<Dim>> {
        let start = self.cursor.position;
        match self.cursor.length_while(0, |byte| byte.is_ascii_digit()) {
            0 => Ok(self.cursor.eat("?").then_some(Dim::Unknown)),
            length => match self.cursor.advance(length).parse::<i64>() {
                Ok(size) => Ok(Some(Dim::Known(size as usize))),
                Err(_) => Err(self.cursor.error_from(start, "this dimension is too large")),
            },
        }
    }

    fn times(&mut self) -> Result<()> {
        if self.cursor.peek() != b'x' {
            return Err(self.cursor.expected("`x`"));
        }
        self.cursor.advance(1);
        Ok(())
    }

    fn tensor_type(&mut self, start: usize) -> Result<TensorType> {
        self.cursor.expect("<")?;
        let is_ranked = !self.cursor.eat("*");
        let mut dims = SmallVec::new();
        if !is_ranked {
            self.times()?;
        }
        while is_ranked && let Some(dim) = self.dim()? {
            dims.push(dim);
            self.times()?;
        }
        let before = self.cursor;
        let element = match self.ty()? {
            Type::Scalar(element) => element,
            Type::Opaque(name) => Element::Opaque(name),
            Type::Absent => Element::Opaque("none".into()),
            _ => return Err(before.expected("an element type")),
        };
        if self.cursor.eat(",") {
            self.encoding(&mut dims)?;
        }
        self.cursor.expect(">")?;
        TensorType::new(element, is_ranked.then_some(dims))
            .map_err(|error| error.at(self.cursor.location_from(start)))
    }

    /// Only bounds on unknown sizes mean anything here.
    fn encoding(&mut self, dims: &mut [Dim]) -> Result<()> {
        let start = self.cursor.position;
        let encoding = self.attribute()?;
        let bounds = encoding.dictionary().and_then(|fields| fields.get("bounds")?.integers());
        let Some(bounds) = bounds else { return Ok(()) };
        let is_misplaced = |(dim, bound): (&Dim, &i64)| *bound >= 0 && *dim != Dim::Unknown;
        if bounds.len() != dims.len() || dims.iter().zip(&bounds).any(is_misplaced) {
            let message = "expected a bound for each dimension, and `?` for those of known size";
            return Err(self.cursor.error_from(start, message));
        }
        for (dim, bound) in dims.iter_mut().zip(bounds) {
            *dim = usize::try_from(bound).map_or(*dim, Dim::AtMost);
        }
        Ok(())
    }

    /// `<i8<-127:127>:f32:0, {0.1:3, 0.2}>`, or `<i4:f32:{1:32}, {{0.1, 0.2}}>` for blocks. The inner error
    /// is about what was read, and has no place yet.
    fn quantization(&mut self) -> Result<Result<Element>> {
        self.cursor.expect("<")?;
        let before = self.cursor;
        let word = self.cursor.word("a storage type")?;
        let unsigned = || ElementType::of(Kind::Unsigned, word.strip_prefix('u')?.parse().ok()?);
        let storage = element_named(word)
            .or_else(unsigned)
            .filter(|storage| storage.is_integer() && storage.bits() <= 32)
            .ok_or_else(|| before.expected("an integer type of 2, 4, 8, 16 or 32 bits"))?;
        let (mut min, mut max) = Quantization::full_range(storage);
        if self.cursor.eat("<") {
            min = self.cursor.integer()?;
            self.cursor.expect(":")?;
            max = self.cursor.integer()?;
            self.cursor.expect(">")?;
        }
        self.cursor.expect(":")?;
        let before = self.cursor;
        let expressed = element_named(self.cursor.word("a float type")?)
            .ok_or_else(|| before.expected("a float type"))?;
        let size = |parser: &mut Self, what: &str| {
            let before = parser.cursor;
            parser.dim()?.and_then(Dim::known).ok_or_else(|| before.expected(what))
        };
        let (mut axis, mut lengths) = (None, None);
        if self.cursor.eat(":") {
            let length = |parser: &mut Self| {
                let axis = size(parser, "an axis")?;
                parser.cursor.expect(":")?;
                Ok((axis, size(parser, "the length of a block")?))
            };
            match self.cursor.sees("{") {
                true => lengths = Some(self.list("{", "}", length)?),
                false => axis = Some(size(self, "an axis")?),
            }
        }
        self.cursor.expect(",")?;
        let (before, mut pairs) = (self.cursor, Vec::new());
        let dims = self.scales(&mut pairs)?;
        if lengths.is_none() && dims.len() != usize::from(axis.is_some()) {
            return Err(before.expected(if axis.is_some() {
                "a list of scales"
            } else {
                "a scale"
            }));
        }
        self.cursor.expect(">")?;
        let (scales, zero_points) = pairs.into_iter().unzip();
        let whole = Quantization { storage, min, max, expressed, axis, scales, zero_points };
        Ok(whole.verify().and_then(|()| {
            let Some(lengths) = lengths else { return Ok(Element::Quantized(Arc::new(whole))) };
            let ty = |element| hlo::Type::new(element, &dims);
            let scales = Literal::from_f64s(ty(expressed), whole.scales);
            let zeros =
                Literal::from_i128s(ty(storage), whole.zero_points.into_iter().map(i128::from));
            Blockwise { storage, min, max, expressed, lengths, scales, zero_points: None }
                .with_zero_points(zeros)
        }))
    }

    /// A scale and its zero point, or lists of those to any depth. Returns their shape.
    fn scales(&mut self, pairs: &mut Vec<(f64, i64)>) -> Result<Vec<usize>> {
        let before = self.cursor;
        if !self.cursor.sees("{") {
            let scale = self.float(ElementType::F64)?;
            pairs.push((scale, if self.cursor.eat(":") { self.cursor.integer()? } else { 0 }));
            return Ok(Vec::new());
        }
        let items = self.list("{", "}", |parser| match parser.cursor.sees("{") {
            true => parser.nested(|parser| parser.scales(pairs)),
            false => parser.scales(pairs),
        })?;
        match items.windows(2).all(|pair| pair[0] == pair[1]) {
            true => {
                Ok([items.len()].into_iter().chain(items.into_iter().take(1).flatten()).collect())
            }
            false => Err(before.expected("lists of scales of one shape")),
        }
    }
}

impl<'t> Parser<'t> {
    pub(super) fn spelling_from(&self, start: usize) -> &'t str {
        &self.cursor.text[start..self.cursor.token_end]
    }
}
