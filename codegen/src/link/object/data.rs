//! Read-only data. Its pieces go straight into the object's section, so weights are copied once.

use std::hash::BuildHasher;
use std::io::{self, Write};

use bytes::Bytes;
use cranelift_object::object::write::{Object, StandardSection, Symbol, SymbolId, SymbolSection};
use cranelift_object::object::{SymbolFlags, SymbolKind, SymbolScope};
use hlo::Literal;
use runtime::abi::ALIGNMENT;
use runtime::object::interface::{WEIGHTS_HEADING_BYTES, WEIGHTS_MAGIC};
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Default)]
pub struct Blob {
    /// With their offsets.
    pieces: Vec<(usize, Bytes)>,
    len: usize,
    /// The offset of each piece that may be shared.
    known: FxHashMap<Bytes, usize>,
}

impl Blob {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn pad_to(&mut self, alignment: usize) {
        self.len = self.len.next_multiple_of(alignment);
    }

    /// Returns the offset of the elements.
    pub(super) fn push(&mut self, literal: &Literal, alignment: usize) -> usize {
        self.pad_to(alignment);
        self.push_bytes(literal.data().clone())
    }

    /// The offset of these elements, which are added unless they are there already.
    pub(super) fn share(&mut self, literal: &Literal) -> usize {
        let end = self.len.next_multiple_of(ALIGNMENT);
        let offset = *self.known.entry(literal.data().clone()).or_insert(end);
        if offset == end { self.push(literal, ALIGNMENT) } else { offset }
    }

    /// Tells these contents from any others that a file may have by mistake.
    pub(super) fn stamp(&self) -> u64 {
        FxBuildHasher.hash_one(&self.pieces)
    }

    pub(super) fn with_heading(mut self, stamp: u64) -> Self {
        self.pieces.iter_mut().for_each(|piece| piece.0 += WEIGHTS_HEADING_BYTES);
        self.pieces.insert(0, (0, [&WEIGHTS_MAGIC[..], &stamp.to_le_bytes()].concat().into()));
        Self { len: self.len + WEIGHTS_HEADING_BYTES, ..self }
    }

    pub fn write(&self, file: &mut impl Write) -> io::Result<()> {
        self.each_part(self.len).try_for_each(|part| file.write_all(&part))
    }

    /// The pieces, with zeros between them and up to `size`.
    fn each_part(&self, size: usize) -> impl Iterator<Item = Bytes> {
        let mut end = 0;
        self.pieces.iter().cloned().chain([(size, Bytes::new())]).flat_map(
            move |(offset, bytes)| {
                let gap = offset - std::mem::replace(&mut end, offset + bytes.len());
                [vec![0; gap].into(), bytes]
            },
        )
    }

    /// As C lays out a structure of arrays, none of which may be empty.
    pub(super) fn push_member(&mut self, value: &runtime::Tensor) -> usize {
        let element = value.ty().element.real();
        let stored =
            if value.ty().is_empty() { Literal::from_bits(element, 0) } else { value.into() };
        self.push(&stored, element.bytes())
    }

    pub(super) fn push_bytes(&mut self, bytes: impl Into<Bytes>) -> usize {
        let (offset, bytes) = (self.len, bytes.into());
        self.len += bytes.len();
        self.pieces.push((offset, bytes));
        offset
    }

    /// Defines an exported symbol, and `alias` as a local one. Code uses the alias, since another
    /// library can take an exported symbol's place.
    pub(super) fn export(self, object: &mut Object, name: &str, alias: Option<SymbolId>) {
        let section = object.section_id(StandardSection::ReadOnlyData);
        let start = object.append_section_data(section, &[], ALIGNMENT as u64);
        // Mach-O takes two symbols at one address for the same data.
        let size = self.len.max(1);
        self.each_part(size).for_each(|part| _ = object.append_section_data(section, &part, 1));
        object.add_symbol(Symbol {
            name: name.into(),
            value: start,
            size: size as u64,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
        if let Some(alias) = alias {
            object.symbol_mut(alias).scope = SymbolScope::Compilation;
            object.set_symbol_data(alias, section, start, size as u64);
        }
    }
}
