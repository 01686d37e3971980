//! The primitives of the encoding. No read passes the end of its stream, and no count is believed
//! unless that many bytes are left, so memory stays linear in the size of the file.

use std::ops::Range;

use hlo::{Error, Location, Result};

use crate::read;

#[derive(Clone, Copy)]
pub struct Stream<'f> {
    /// From the start of the file, which alignment counts from, to the end of the stream.
    bytes: &'f [u8],
    pub position: usize,
}

impl<'f> Stream<'f> {
    pub fn new(file: &'f [u8], range: Range<usize>) -> Self {
        Self { bytes: &file[..range.end], position: range.start }
    }

    pub fn range(&self) -> Range<usize> {
        self.position..self.bytes.len()
    }

    pub fn rest(&self) -> &'f [u8] {
        &self.bytes[self.position..]
    }

    pub fn is_empty(&self) -> bool {
        self.position == self.bytes.len()
    }

    pub fn location(&self) -> Location {
        read::location(self.position..self.position)
    }

    #[cold]
    pub fn corrupt(&self, problem: impl std::fmt::Display) -> Error {
        let advice = "copy or export it again";
        Error::new(format!("the bytecode is truncated or corrupt ({problem}): {advice}"))
            .at(self.location())
    }

    /// Splits off the next bytes.
    pub fn take(&mut self, length: usize) -> Result<Self> {
        let left = self.rest().len();
        if length > left {
            return Err(self.corrupt(format!("expected {length} more bytes, found {left}")));
        }
        self.position += length;
        Ok(Self::new(self.bytes, self.position - length..self.position))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest()[0])
    }

    pub fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let further = first.trailing_zeros() as usize;
        let mut word = [0; 8];
        word[..further].copy_from_slice(self.take(further)?.rest());
        let word = u64::from_le_bytes(word);
        Ok(if first == 0 { word } else { (word << 8 | u64::from(first)) >> (further + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn double(&mut self) -> Result<f64> {
        self.signed().map(|bits| f64::from_bits(bits as u64))
    }

    pub fn index(&mut self) -> Result<usize> {
        self.varint().map(|value| value.try_into().unwrap_or(usize::MAX))
    }

    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        self.index().map(|value| (value >> 1, value & 1 == 1))
    }

    /// The number of items to come, each of which takes at least a byte.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.index()?;
        self.clone().take(count).map(|_| count)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<Self> {
        let length = self.index()?;
        self.take(length)
    }

    pub fn align(&mut self, alignment: usize) -> Result<()> {
        if !alignment.is_power_of_two() {
            return Err(self.corrupt(format!("an alignment of {alignment}")));
        }
        self.take(self.position.wrapping_neg() % alignment).map(drop)
    }

    /// A section's id and data.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let (id, length) = (self.byte()?, self.index()?);
        if id & IS_ALIGNED != 0 {
            let alignment = self.index()?;
            self.align(alignment)?;
        }
        Ok((id & !IS_ALIGNED, self.take(length)?))
    }

    /// The entry of a table that an index from this stream stands for.
    pub fn pick<'t, T>(&self, table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
        table.get(index).ok_or_else(|| self.corrupt(format!("there is no {what} {index}")))
    }

    pub fn entry<'t, T>(&mut self, table: &'t [T], what: &str) -> Result<&'t T> {
        let index = self.index()?;
        self.pick(table, index, what)
    }
}
