//! Shapes and literals.

use std::sync::Arc;

use hlo::{ElementType, Error, Kind, Literal, Result};

use super::{Cursor, list, raw_value};
use crate::limits;
use crate::read::xla::{Layout, Shape, element};
use crate::source::{Attribute, Dense, Dim, TensorType, Type};

pub fn read(cursor: &mut Cursor) -> Result<Shape> {
    nested(cursor, 0)
}

/// Some printers repeat the shape before an operand.
pub fn skip_if_present(cursor: &mut Cursor) -> Result<()> {
    let mut ahead = *cursor;
    if ahead.sees("(") || ahead.word("a type").is_ok() && ahead.sees("[") {
        read(cursor)?;
    }
    Ok(())
}

fn nested(cursor: &mut Cursor, depth: usize) -> Result<Shape> {
    if depth > limits::NESTING {
        return Err(cursor.error(limits::too_deep().message));
    }
    if cursor.sees("(") {
        let items = list(cursor, ["(", ")"], |cursor| Ok(nested(cursor, depth + 1)?.ty))?;
        return Ok(Shape { ty: Type::tuple(items), layout: Layout::RowMajor });
    }
    let (start, name) = (cursor.position, cursor.word("a shape")?);
    let dims = list(cursor, ["[", "]"], dim)?;
    // The body of a computation may follow a shape too, but after a blank.
    let has_layout = cursor.sees("{") && cursor.position == cursor.token_end;
    let layout = if has_layout { layout(raw_value(cursor)?) } else { Layout::RowMajor };
    if name == "token" {
        return Ok(Shape { ty: Type::Token, layout });
    }
    let tensor = TensorType::new(element(name), Some(dims.into()));
    let tensor = tensor.map_err(|error| error.at(cursor.location_from(start)))?;
    Ok(Shape { ty: Type::Tensor(Arc::new(tensor)), layout })
}

fn layout(text: &str) -> Layout {
    let numbers = text.trim_matches(['{', '}']).split_terminator(',');
    let axes: Option<_> = numbers.map(|axis| axis.trim().parse().ok()).collect();
    axes.map_or(Layout::Other, Layout::Permuted)
}

fn dim(cursor: &mut Cursor) -> Result<Dim> {
    if cursor.eat("?") {
        return Ok(Dim::Unknown);
    }
    let (before, is_bound) = (*cursor, cursor.eat("<="));
    let size = usize::try_from(cursor.integer()?).map_err(|_| before.expected("a size"))?;
    Ok(if is_bound { Dim::AtMost(size) } else { Dim::Known(size) })
}

pub fn literal(cursor: &mut Cursor, ty: &Type) -> Result<Attribute> {
    if cursor.eat("{...}") {
        return Ok(Attribute::Elided("{...}".into()));
    }
    let tensor = ty.as_tensor().ok_or_else(|| Error::new(format!("{ty} has no constants")))?;
    let (ty, mut data) = (tensor.to_static()?, Vec::new());
    rows(cursor, ty.element, &ty.dims, &mut data)?;
    Ok(Attribute::Dense(Arc::new(Dense { value: Literal::new(ty.clone(), data)?, ty })))
}

fn rows(
    cursor: &mut Cursor,
    element: ElementType,
    dims: &[usize],
    data: &mut Vec<u8>,
) -> Result<()> {
    let start = *cursor;
    let (expected, found) = match dims {
        [size, inner @ ..] => (*size, list(cursor, ["{", "}"], |c| rows(c, element, inner, data))?),
        [] if element.is_complex() => {
            (2, list(cursor, ["(", ")"], |c| rows(c, element.real(), &[], data))?)
        }
        [] => {
            let token = raw_value(cursor)?;
            let wrong = || start.error(format!("{token} is not a value of {element}"));
            data.extend(&bits(token, element).ok_or_else(wrong)?.to_le_bytes()[..element.bytes()]);
            return Ok(());
        }
    };
    match found.len() {
        found if found == expected => Ok(()),
        found => Err(start.error(format!("expected {expected} elements here, found {found}"))),
    }
}

fn bits(token: &str, element: ElementType) -> Option<u128> {
    match (element.kind(), token) {
        (Kind::Bool, "true" | "1") => Some(1),
        (Kind::Bool, "false" | "0") => Some(0),
        (Kind::Bool, _) => None,
        (Kind::Float, _) => {
            let Some((nan, payload)) = token.split_once("(0x") else {
                return Some(element.encode_f64(token.parse().ok()?));
            };
            // A payload replaces the fraction, which is where NaN differs from infinity.
            let infinity = nan.strip_suffix("nan").map(|sign| format!("{sign}inf"))?;
            let payload = u64::from_str_radix(payload.strip_suffix(')')?, 16).ok()?;
            let bits = element.encode_f64(infinity.parse().ok()?) | u128::from(payload);
            (bits >> element.bits() == 0 && element.decode_f64(bits).is_nan()).then_some(bits)
        }
        _ => {
            let ((low, high), value) = (element.integer_range(), token.parse().ok()?);
            (low..=high).contains(&value).then(|| element.encode_i128(value))
        }
    }
}
