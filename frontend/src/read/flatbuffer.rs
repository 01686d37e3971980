//! Tables of a FlatBuffer, read by slot number. Every offset and length is checked as it is used.

use std::ops::Range;

use hlo::{Error, Result};

#[derive(Clone, Copy)]
pub struct Table<'f> {
    file: &'f [u8],
    position: usize,
    /// For each slot, the offset of its field or 0.
    slots: &'f [[u8; 2]],
}

pub fn bytes(file: &[u8], start: usize, length: usize) -> Result<&[u8]> {
    file.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| {
        Error::new(format!(
            "the file is truncated or corrupt (it has {} bytes, and refers to {length} at {start}): \
             copy or export it again",
            file.len()
        ))
    })
}

fn unsigned(file: &[u8], start: usize, width: usize) -> Result<usize> {
    Ok(bytes(file, start, width)?.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn signed(bits: usize, width: usize) -> i64 {
    let unused = 64 - 8 * width;
    (bits as i64) << unused >> unused
}

fn follow(file: &[u8], position: usize) -> Result<usize> {
    Ok(position + unsigned(file, position, 4)?)
}

/// Where the elements of the vector are that `position` points to.
fn vector(file: &[u8], position: usize, width: usize) -> Result<Range<usize>> {
    let header = follow(file, position)?;
    let (start, length) = (header + 4, unsigned(file, header, 4)? * width);
    bytes(file, start, length).map(|_| start..start + length)
}

impl<'f> Table<'f> {
    pub fn root(file: &'f [u8]) -> Result<Self> {
        Self::pointed_to(file, 0)
    }

    fn pointed_to(file: &'f [u8], pointer: usize) -> Result<Self> {
        const HEADER: usize = 4;
        let position = follow(file, pointer)?;
        let layout = position.wrapping_sub(unsigned(file, position, 4)? as i32 as usize);
        let layout = bytes(file, layout, unsigned(file, layout, 2)?)?;
        Ok(Self { file, position, slots: layout.get(HEADER..).unwrap_or_default().as_chunks().0 })
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    fn field(&self, slot: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.slots.get(slot)?);
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    pub fn has(&self, slot: usize) -> bool {
        self.field(slot).is_some()
    }

    /// An unsigned field of `width` bytes, whose default is 0.
    pub fn number(&self, slot: usize, width: usize) -> Result<usize> {
        self.field(slot).map_or(Ok(0), |position| unsigned(self.file, position, width))
    }

    pub fn integer(&self, slot: usize, width: usize, default: i64) -> Result<i64> {
        let read = |position| Ok(signed(unsigned(self.file, position, width)?, width));
        self.field(slot).map_or(Ok(default), read)
    }

    pub fn table(&self, slot: usize) -> Result<Option<Self>> {
        self.field(slot).map(|position| Self::pointed_to(self.file, position)).transpose()
    }

    /// One of a vector of tables, each of which is a `what`.
    pub fn item(&self, slot: usize, number: usize, what: &str) -> Result<Self> {
        let position = self.vector(slot, 4)?.step_by(4).nth(number);
        let absent = || Error::new(format!("the file is corrupt: it has no {what} {number}"));
        Self::pointed_to(self.file, position.ok_or_else(absent)?)
    }

    pub fn text(&self, slot: usize) -> Result<&'f [u8]> {
        Ok(&self.file[self.vector(slot, 1)?])
    }

    /// A name, cut short if it is longer than any that is meant to be read.
    pub fn label(&self, slot: usize) -> Result<String> {
        const MOST_BYTES: usize = 1024;
        let text = self.text(slot)?;
        Ok(String::from_utf8_lossy(&text[..text.len().min(MOST_BYTES)]).into())
    }

    /// Where a vector of elements of `width` bytes is in the file. An absent one is empty.
    pub fn vector(&self, slot: usize, width: usize) -> Result<Range<usize>> {
        self.field(slot).map_or(Ok(0..0), |position| vector(self.file, position, width))
    }

    pub fn numbers(&self, slot: usize, width: usize) -> Result<Vec<usize>> {
        self.vector(slot, width)?.step_by(width).map(|at| unsigned(self.file, at, width)).collect()
    }

    pub fn integers(&self, slot: usize, width: usize) -> Result<Vec<i64>> {
        Ok(self.numbers(slot, width)?.into_iter().map(|bits| signed(bits, width)).collect())
    }

    pub fn floats(&self, slot: usize) -> Result<Vec<f64>> {
        let float = |bits| f32::from_bits(bits as u32).into();
        Ok(self.numbers(slot, 4)?.into_iter().map(float).collect())
    }

    pub fn strings(&self, slot: usize) -> Result<Vec<&'f [u8]>> {
        self.vector(slot, 4)?
            .step_by(4)
            .map(|at| Ok(&self.file[vector(self.file, at, 1)?]))
            .collect()
    }

    pub fn tables(&self, slot: usize) -> Result<Vec<Self>> {
        self.vector(slot, 4)?.step_by(4).map(|at| Self::pointed_to(self.file, at)).collect()
    }
}
