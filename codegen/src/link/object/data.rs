//! Read-only data. Its pieces go straight into the object's section, so weights are copied once.

use bytes::Bytes;
use cranelift_object::object::write::{Object, StandardSection, Symbol, SymbolId, SymbolSection};
use cranelift_object::object::{SymbolFlags, SymbolKind, SymbolScope};
use hlo::Literal;
use runtime::abi::ALIGNMENT;

#[derive(Default)]
pub struct Blob {
    /// With their offsets.
    pieces: Vec<(usize, Bytes)>,
    len: usize,
}

impl Blob {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn pad_to(&mut self, alignment: usize) {
        self.len = self.len.next_multiple_of(alignment);
    }

    /// Returns the offset of the elements.
    pub fn push(&mut self, literal: &Literal, alignment: usize) -> usize {
        self.pad_to(alignment);
        self.push_bytes(literal.data().clone())
    }

    /// As C lays out a structure of arrays, none of which may be empty.
    pub fn push_member(&mut self, value: &runtime::Tensor) -> usize {
        let element = value.ty().element.real();
        let stored =
            if value.ty().is_empty() { Literal::from_bits(element, 0) } else { value.into() };
        self.push(&stored, element.bytes())
    }

    pub fn push_bytes(&mut self, bytes: impl Into<Bytes>) -> usize {
        let (offset, bytes) = (self.len, bytes.into());
        self.len += bytes.len();
        self.pieces.push((offset, bytes));
        offset
    }

    /// Defines an exported symbol, and `alias` as a local one. Code uses the alias, since another
    /// library can take an exported symbol's place.
    pub fn export(self, object: &mut Object, name: &str, alias: Option<SymbolId>) {
        let section = object.section_id(StandardSection::ReadOnlyData);
        let start = object.append_section_data(section, &[], ALIGNMENT as u64);
        // Mach-O takes two symbols at one address for the same data.
        let size = self.len.max(1);
        let mut end = 0;
        for (offset, bytes) in self.pieces.into_iter().chain([(size, Bytes::new())]) {
            object.append_section_data(section, &vec![0; offset - end], 1);
            object.append_section_data(section, &bytes, 1);
            end = offset + bytes.len();
        }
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
