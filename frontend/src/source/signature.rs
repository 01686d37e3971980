//! An op's inputs, attributes and outputs, from the strings of `REGISTER_OP`.

use hlo::{ElementType, Error, Result};

use super::{Attribute, Element, Type};

pub struct Signature {
    pub name: String,
    pub inputs: Vec<Port>,
    /// In the order of a call's arguments.
    pub settings: Vec<Setting>,
    pub outputs: Vec<Port>,
}

/// `name: T`, `name: float` or `name: N * T`
pub struct Port {
    pub name: String,
    /// The attribute that holds the length of a list.
    pub count: Option<String>,
    /// A fixed type, or the attribute that holds it.
    pub element: String,
}

/// `name: kind [>= minimum] [= default]`
pub struct Setting {
    pub name: String,
    /// A set of strings is a `string`, and a set of types a `type`.
    pub kind: String,
    pub allowed: Vec<Attribute>,
    pub minimum: Option<i64>,
    pub default: Option<Attribute>,
}

/// The type that TensorFlow calls `float`, `float32` or `DT_FLOAT`.
pub fn element_named(name: &str) -> Option<ElementType> {
    use ElementType::*;
    Some(match &*name.trim_start_matches("DT_").to_ascii_lowercase() {
        "bool" => Bool,
        "int8" => I8,
        "int16" => I16,
        "int32" => I32,
        "int64" => I64,
        "uint8" => U8,
        "uint16" => U16,
        "uint32" => U32,
        "uint64" => U64,
        "bfloat16" => BF16,
        "half" | "float16" => F16,
        "float" | "float32" => F32,
        "double" | "float64" => F64,
        "complex64" => C64,
        "complex128" => C128,
        _ => return None,
    })
}

fn split(text: &str) -> Result<(String, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
    };
    match text.split_once(':') {
        Some((name, rest)) if is_name(name.trim()) => Ok((name.trim().into(), rest.trim())),
        _ => Err(Error::new(format!("expected `name: type`, found {text:?}"))),
    }
}

impl Port {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, rest) = split(text)?;
        let (count, element) =
            rest.split_once('*').map_or((None, rest), |(n, t)| (Some(n.trim()), t.trim()));
        let is_word = |word: &str| {
            word.starts_with(char::is_alphabetic) && split(&format!("{word}:")).is_ok()
        };
        hlo::require!(
            count.is_none_or(is_word) && is_word(element),
            "expected `T` or `N * T` in {text:?}"
        );
        Ok(Self { name, count: count.map(String::from), element: element.into() })
    }

    pub fn fixed_element(&self) -> Option<ElementType> {
        element_named(&self.element)
    }
}

fn value(kind: &str, text: &str) -> Option<Attribute> {
    let text = text.trim();
    Some(match kind {
        "int" => Attribute::Integer(text.parse().ok()?),
        "float" => Attribute::Float(text.parse::<f32>().ok()?.into()),
        "bool" => Attribute::Bool(text.to_ascii_lowercase().parse().ok()?),
        "string" => {
            let inner = text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
            Attribute::String(inner.to_owned().into())
        }
        "type" => Attribute::Type(Type::Scalar(match element_named(text) {
            Some(element) => Element::Plain(element),
            None => Element::Opaque(
                format!("!tf_type.{}", text.trim_start_matches("DT_").to_lowercase()).into(),
            ),
        })),
        _ => {
            let item = kind.strip_prefix("list(").map_or("int", |rest| rest.trim_end_matches(')'));
            Attribute::List(items(item, text.strip_prefix('[')?.strip_suffix(']')?)?.into())
        }
    })
}

fn items(kind: &str, text: &str) -> Option<Vec<Attribute>> {
    text.split(',').filter(|item| !item.trim().is_empty()).map(|item| value(kind, item)).collect()
}

impl Setting {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, rest) = split(text)?;
        let wrong = || {
            Error::new(format!("expected `name: kind [>= minimum] [= default]`, found {text:?}"))
        };
        let (kind, allowed, rest) = match rest.strip_prefix('{') {
            Some(rest) => {
                let (set, rest) = rest.split_once('}').ok_or_else(wrong)?;
                let kind = if set.contains(['"', '\'']) { "string" } else { "type" };
                // A family of types is no list of them.
                let allowed = if kind == "type" && set.contains("type") {
                    Some(Vec::new())
                } else {
                    items(kind, set)
                };
                (kind, allowed.ok_or_else(wrong)?, rest)
            }
            None => {
                let (kind, rest) = rest.split_at(rest.find(['>', '=']).unwrap_or(rest.len()));
                (if kind.trim().ends_with("type") { "type" } else { kind.trim() }, Vec::new(), rest)
            }
        };
        let is_known = ["int", "float", "bool", "string", "type", "shape"].contains(&kind)
            || kind.starts_with("list(");
        let (bound, default) = match rest.trim().strip_prefix(">=") {
            Some(rest) => {
                rest.split_once('=').map_or((Some(rest), None), |(bound, d)| (Some(bound), Some(d)))
            }
            None => (None, rest.trim().strip_prefix('=')),
        };
        if !is_known || bound.or(default).is_none() && !rest.trim().is_empty() {
            return Err(wrong());
        }
        Ok(Self {
            name,
            kind: kind.into(),
            allowed,
            minimum: bound.map(|bound| bound.trim().parse().map_err(|_| wrong())).transpose()?,
            default: default.map(|text| value(kind, text).ok_or_else(wrong)).transpose()?,
        })
    }
}

impl Signature {
    /// `name | inputs | settings | outputs`, with semicolons between the items of a part.
    pub fn from_line(line: &str) -> Result<Self> {
        let part =
            |number| line.split('|').nth(number).unwrap_or_default().trim().split_terminator(';');
        Ok(Self {
            name: part(0).collect(),
            inputs: part(1).map(Port::parse).collect::<Result<_>>()?,
            settings: part(2).map(Setting::parse).collect::<Result<_>>()?,
            outputs: part(3).map(Port::parse).collect::<Result<_>>()?,
        })
    }
}
