//! The maps of numbers and flags among FlexBuffers, which hold the attributes of composites and custom ops.

use std::sync::Arc;

use crate::source::{Attribute, Attributes};

const INTEGER: u8 = 1;
const UNSIGNED: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const BOOL: u8 = 26;

/// No op with more attributes, or longer names for them, is known by its name.
const MOST_ENTRIES: usize = 32;
const LONGEST_KEY: usize = 64;

/// Anything but such a map is opaque, which leaves the composite to its decomposition.
pub fn dictionary(buffer: &[u8]) -> Attribute {
    let entries = if buffer.is_empty() { Some(Attributes::default()) } else { map(buffer) };
    let is_plain = |own: &Attributes| own.0.iter().all(|(_, x)| !matches!(x, Attribute::Opaque(_)));
    entries
        .filter(is_plain)
        .map_or(Attribute::Opaque("flexbuffer".into()), |own| Attribute::Dictionary(Arc::new(own)))
}

/// Values of other kinds are opaque.
pub fn map(buffer: &[u8]) -> Option<Attributes> {
    let number = |at: usize, width: usize| {
        let bytes = buffer.get(at..)?.get(..width).filter(|_| (1..=8).contains(&width))?;
        Some(bytes.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
    };
    // Offsets lead backwards.
    let follow = |at: usize, width| at.checked_sub(number(at, width)?);
    // The root comes last: its offset, its type with the width of its fields, and its own width.
    let (rest, &[kind, root_width]) = buffer.split_last_chunk()?;
    let (root_width, width) = (usize::from(root_width), 1 << (kind & 3));
    let values =
        follow(rest.len().checked_sub(root_width)?, root_width).filter(|_| kind >> 2 == MAP)?;
    let header = values.checked_sub(3 * width)?;
    let (keys, key_width) = (follow(header, width)?, number(header + width, width)?);
    let count = number(header + 2 * width, width).filter(|&count| count <= MOST_ENTRIES)?;
    let entry = |position: usize| {
        let key =
            &buffer[follow(keys.checked_add(position.checked_mul(key_width)?)?, key_width)?..];
        let length = key.iter().take(LONGEST_KEY).position(|&byte| byte == 0)?;
        let (bits, unused) = (number(values + position * width, width)? as i64, 64 - 8 * width);
        let value = match buffer.get(values + count * width + position)? >> 2 {
            INTEGER => Attribute::Integer(bits << unused >> unused),
            UNSIGNED => Attribute::Integer(bits),
            BOOL => Attribute::Bool(bits != 0),
            FLOAT if width == 4 => Attribute::Float(f32::from_bits(bits as u32).into()),
            FLOAT if width == 8 => Attribute::Float(f64::from_bits(bits as u64)),
            _ => Attribute::Opaque("flexbuffer".into()),
        };
        Some((str::from_utf8(&key[..length]).ok()?.into(), value))
    };
    (0..count).map(entry).collect::<Option<_>>().map(Attributes)
}
