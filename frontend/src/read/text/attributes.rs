//! Attributes. The structs and enums of the HLO dialects become dictionaries and keywords; what
//! other dialects define is kept as text.

use std::sync::Arc;

use hlo::{ElementType, Result};

use super::Parser;
use super::types::is_type_name;
use crate::read::cursor::parse_integer;
use crate::source::{Attribute, Attributes, Element, Integers, Name, Type};

const HLO_DIALECTS: [&str; 3] = ["#stablehlo", "#mhlo", "#chlo"];

/// The attributes that are written as `<field = value, ...>`.
const STRUCTS: [&str; 10] = [
    "channel_handle",
    "dot",
    "dot_algorithm",
    "gather",
    "output_operand_alias",
    "ragged_dot",
    "result_accuracy",
    "result_alias",
    "scatter",
    "type_extensions",
];

impl Parser<'_> {
    /// Adds the entries of a dictionary, if one is next.
    pub(super) fn optional_dictionary(&mut self, into: &mut Attributes) -> Result<()> {
        if self.cursor.eat("{") { self.entries("}", into, Self::attribute) } else { Ok(()) }
    }

    fn entries(
        &mut self,
        close: &str,
        into: &mut Attributes,
        value: fn(&mut Self) -> Result<Attribute>,
    ) -> Result<()> {
        let start = self.cursor.position;
        self.until(close, |parser| {
            let name = parser.word_or_string("the name of an attribute")?;
            into.push(name, if parser.cursor.eat("=") { value(parser)? } else { Attribute::Unit });
            Ok(())
        })?;
        let mut names: Vec<_> = into.0.iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(self.cursor.error_from(start, format!("`{}` is given twice", pair[0])))
            }
            None => Ok(()),
        }
    }

    pub(super) fn word_or_string(&mut self, what: &str) -> Result<Name> {
        if self.cursor.sees("\"") {
            return Ok(String::from_utf8_lossy(&self.cursor.string()?).into());
        }
        let word = self.cursor.word(what)?;
        Ok(self.intern(word))
    }

    pub(super) fn symbol(&mut self) -> Result<Name> {
        if self.cursor.sees("@\"") {
            self.cursor.advance(1);
            return self.word_or_string("a name");
        }
        let name = self.cursor.sigil_name(b'@', "a name that starts with `@`")?;
        Ok(self.intern(&name[1..]))
    }

    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        self.nested(|parser| match parser.cursor.peek() {
            b'[' => Ok(Attribute::List(parser.list("[", "]", Self::attribute)?.into())),
            b'{' => {
                let mut entries = Attributes::default();
                parser.optional_dictionary(&mut entries)?;
                Ok(Attribute::Dictionary(Arc::new(entries)))
            }
            b'"' => {
                let string = parser.cursor.string()?;
                parser.optional_type()?;
                Ok(Attribute::String(string.into()))
            }
            b'@' => {
                let mut symbol = parser.symbol()?;
                while parser.cursor.eat("::") {
                    symbol = parser.symbol()?;
                }
                Ok(Attribute::Symbol(symbol))
            }
            b'#' => parser.dialect_attribute(),
            b'(' | b'!' => Ok(Attribute::Type(parser.ty()?)),
            b'-' | b'+' | b'0'..=b'9' => parser.typed_number(),
            _ => parser.worded_attribute(),
        })
    }

    /// A value as pretty syntax and structs write it: no type follows a number, enums are bare.
    pub(super) fn bare_attribute(&mut self) -> Result<Attribute> {
        let mut ahead = self.cursor;
        match self.cursor.peek() {
            b'[' if ahead.eat("[") && matches!(ahead.peek(), b']' | b'-' | b'?' | b'0'..=b'9') => {
                self.cursor = ahead;
                self.integers("]")
            }
            b'[' => {
                let items = self.nested(|parser| parser.list("[", "]", Self::bare_attribute))?;
                Ok(Attribute::List(items.into()))
            }
            b'<' => {
                self.cursor.advance(1);
                self.nested(|parser| parser.fields(">"))
            }
            b'"' => Ok(Attribute::String(self.cursor.string()?.into())),
            b'-' | b'+' | b'0'..=b'9' => self.plain_number(),
            _ => match ahead.word("a value") {
                Ok(word) if !["true", "false", "dense", "array"].contains(&word) => {
                    self.cursor = ahead;
                    Ok(Attribute::Keyword(self.intern(word)))
                }
                _ => self.attribute(),
            },
        }
    }

    /// An unknown size, `?`, is read as -1.
    fn integers(&mut self, close: &str) -> Result<Attribute> {
        let mut values = Integers::new();
        self.until(close, |parser| {
            values.push(if parser.cursor.eat("?") { -1 } else { parser.cursor.integer()? });
            Ok(())
        })?;
        Ok(Attribute::Integers(values))
    }

    pub(super) fn fields(&mut self, close: &str) -> Result<Attribute> {
        let mut fields = Attributes::default();
        self.entries(close, &mut fields, Self::bare_attribute)?;
        Ok(Attribute::Dictionary(Arc::new(fields)))
    }

    fn optional_type(&mut self) -> Result<Option<Type>> {
        self.cursor.eat(":").then(|| self.ty()).transpose()
    }

    fn plain_number(&mut self) -> Result<Attribute> {
        let start = self.cursor;
        let token = self.cursor.number()?;
        match parse_integer(token) {
            Some(value) if value >= i64::MIN.into() => Ok(Attribute::Integer(value as i64)),
            _ if token.contains(['.', 'e', 'E']) && !token.contains('x') => {
                self.cursor = start;
                Ok(Attribute::Float(self.float(ElementType::F64)?))
            }
            _ => Err(start.error(format!("{token} is out of the range of 64-bit integers"))),
        }
    }

    fn typed_number(&mut self) -> Result<Attribute> {
        let start = self.cursor;
        let number = self.plain_number()?;
        match self.optional_type()? {
            Some(Type::Scalar(Element::Plain(element))) if element.is_float() => {
                let end = std::mem::replace(&mut self.cursor, start);
                let value = self.float(element)?;
                self.cursor = end;
                Ok(Attribute::Float(value))
            }
            _ => Ok(number),
        }
    }

    fn worded_attribute(&mut self) -> Result<Attribute> {
        let start = self.cursor;
        match self.cursor.word("an attribute")? {
            "true" => Ok(Attribute::Bool(true)),
            "false" => Ok(Attribute::Bool(false)),
            "unit" => Ok(Attribute::Unit),
            "dense" | "dense_resource" | "opaque" => {
                self.cursor = start;
                Ok(self.elements()?.0)
            }
            "array" => {
                self.cursor.expect("<")?;
                let is_integer =
                    matches!(self.ty()?, Type::Scalar(Element::Plain(e)) if e.is_integer());
                self.cursor.eat(":");
                if is_integer {
                    return self.integers(">");
                }
                let mut items = Vec::new();
                self.until(">", |parser| parser.bare_attribute().map(|item| items.push(item)))?;
                Ok(Attribute::List(items.into()))
            }
            word if is_type_name(word) => {
                self.cursor = start;
                Ok(Attribute::Type(self.ty()?))
            }
            _ if matches!(self.cursor.peek(), b'<' | b'(') => self.opaque_attribute(start.position),
            _ => Err(start.expected("an attribute")),
        }
    }

    fn opaque_attribute(&mut self, start: usize) -> Result<Attribute> {
        if matches!(self.cursor.peek(), b'<' | b'(') {
            self.cursor.balanced()?;
        }
        let spelling = self.spelling_from(start);
        self.optional_type()?;
        Ok(Attribute::Opaque(spelling.into()))
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let start = self.cursor.position;
        let name = self.cursor.sigil_name(b'#', "an attribute")?;
        if let Some(value) = self.alias(name)? {
            return Ok(value);
        }
        if let Some(kind) = super::tensorflow::in_dialect(name)
            && let Some(value) = self.tensorflow_attribute(kind)?
        {
            return Ok(value);
        }
        let (dialect, kind) = name.split_once('.').unwrap_or((name, ""));
        if kind.is_empty() && !self.cursor.sees("<") && !name.starts_with("#loc") {
            return Err(self.cursor.error_from(start, format!("{name} is not defined")));
        }
        let is_known = STRUCTS.contains(&kind)
            || ["", "bounds", "conv", "result_accuracy_mode"].contains(&kind);
        let is_tflite_enum = name == "#tfl" && {
            let mut ahead = self.cursor;
            ahead.eat("<") && ahead.word("").is_ok_and(|word| word.ends_with("_attr"))
        };
        if !((HLO_DIALECTS.contains(&dialect) && is_known || is_tflite_enum)
            && self.cursor.eat("<"))
        {
            return self.opaque_attribute(start);
        }
        let value = match kind {
            // The oldest spelling of an enum: `#mhlo<"comparison_direction GT">`.
            "" if self.cursor.sees("\"") => {
                Attribute::Keyword(self.cursor.quoted()?.rsplit(' ').next().unwrap_or("").into())
            }
            "" | "result_accuracy_mode" => {
                if kind.is_empty() {
                    self.cursor.word("the name of an enum")?;
                }
                Attribute::Keyword(self.word_or_string("a case of the enum")?)
            }
            "bounds" => {
                let fields = Attributes(vec![("bounds".into(), self.integers(">")?)]);
                return Ok(Attribute::Dictionary(Arc::new(fields)));
            }
            "conv" if !self.cursor.eat("raw") => self.convolution_axes()?,
            _ => return self.fields(">"),
        };
        self.cursor.expect(">")?;
        Ok(value)
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, as the fields of its `raw` form.
    pub(super) fn convolution_axes(&mut self) -> Result<Attribute> {
        let mut fields = Attributes::default();
        let input = [("b", "input_batch_dimension"), ("f", "input_feature_dimension")];
        self.axis_roles(input, "input_spatial_dimensions", &mut fields)?;
        self.cursor.expect("x")?;
        let kernel =
            [("i", "kernel_input_feature_dimension"), ("o", "kernel_output_feature_dimension")];
        self.axis_roles(kernel, "kernel_spatial_dimensions", &mut fields)?;
        self.cursor.expect("->")?;
        let output = [("b", "output_batch_dimension"), ("f", "output_feature_dimension")];
        self.axis_roles(output, "output_spatial_dimensions", &mut fields)?;
        Ok(Attribute::Dictionary(Arc::new(fields)))
    }

    fn axis_roles(
        &mut self,
        letters: [(&str, &'static str); 2],
        spatial: &'static str,
        fields: &mut Attributes,
    ) -> Result<()> {
        let start = self.cursor.position;
        let roles = self.list("[", "]", |parser| {
            parser.cursor.word("a letter").or_else(|_| parser.cursor.number())
        })?;
        let [first, second] = letters.map(|(letter, _)| letter);
        let cursor = self.cursor;
        let axis_of = |role: &str| {
            let axis = roles.iter().take(crate::limits::RANK).position(|found| *found == role);
            axis.map(|axis| axis as i64).ok_or_else(|| {
                let wanted = format!("`{first}`, `{second}` and spatial dimensions from 0");
                cursor.error_from(start, format!("expected {wanted}, but `{role}` is missing"))
            })
        };
        for (letter, field) in letters {
            fields.push(self.intern(field), Attribute::Integer(axis_of(letter)?));
        }
        let axes = (0..roles.len() - 2).map(|number| axis_of(&number.to_string()));
        fields.push(self.intern(spatial), Attribute::Integers(axes.collect::<Result<_>>()?));
        Ok(())
    }
}
