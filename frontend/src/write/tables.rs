//! The primitives of the encoding, and the tables in which a file has each string, attribute and type once.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::read::bytecode::Section;

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Encoded(pub Vec<u8>);

impl Encoded {
    /// Starts an attribute or a type.
    pub fn of(code: u64) -> Self {
        let mut encoded = Self::default();
        encoded.varint(code);
        encoded
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// The trailing zeros of the first byte count the further ones.
    pub fn varint(&mut self, value: u64) -> &mut Self {
        match (1..=8).find(|length| value >> (7 * length) == 0) {
            Some(length) => self.bytes(&((value << 1 | 1) << (length - 1)).to_le_bytes()[..length]),
            None => self.bytes(&[0]).bytes(&value.to_le_bytes()),
        }
    }

    pub fn signed(&mut self, value: i64) -> &mut Self {
        self.varint((value << 1 ^ value >> 63) as u64)
    }

    pub fn count(&mut self, count: usize) -> &mut Self {
        self.varint(count as u64)
    }

    pub fn flagged(&mut self, count: usize, flag: bool) -> &mut Self {
        self.count(count << 1 | usize::from(flag))
    }

    pub fn counts(&mut self, counts: &[usize]) -> &mut Self {
        counts.iter().fold(self.count(counts.len()), |encoded, &count| encoded.count(count))
    }

    pub fn integers(&mut self, values: &[i64]) -> &mut Self {
        values.iter().fold(self.count(values.len()), |encoded, &value| encoded.signed(value))
    }

    pub fn blob(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).bytes(bytes)
    }

    pub fn section(&mut self, id: Section, contents: &Self) -> &mut Self {
        self.bytes(&[id as u8]).blob(&contents.0)
    }
}

/// Numbers its items in the order in which they first come.
pub struct Table<T>(FxHashMap<T, usize>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Table<T> {
    pub fn number(&mut self, item: T) -> usize {
        let next = self.0.len();
        *self.0.entry(item).or_insert(next)
    }

    fn into_items(self) -> Vec<T> {
        let mut items = Vec::from_iter(self.0);
        items.sort_unstable_by_key(|item| item.1);
        items.into_iter().map(|item| item.0).collect()
    }
}

/// An attribute or a type, in its dialect's encoding or else as text that ends with a zero byte.
#[derive(PartialEq, Eq, Hash)]
pub struct Entry {
    pub dialect: usize,
    pub is_text: bool,
    pub data: Encoded,
}

#[derive(Default)]
pub struct Tables {
    pub strings: Table<Vec<u8>>,
    /// By their strings.
    dialects: Table<usize>,
    /// A dialect and a string.
    op_names: Table<[usize; 2]>,
    pub attributes: Table<Entry>,
    pub types: Table<Entry>,
}

impl Tables {
    pub fn dialect(&mut self, name: &str) -> usize {
        self.dialects.number(self.strings.number(name.into()))
    }

    pub fn op_name(&mut self, name: &str) -> usize {
        let (dialect, name) = name.split_once('.').unwrap_or(("func", name));
        let entry = [self.dialect(dialect), self.strings.number(name.into())];
        self.op_names.number(entry)
    }

    /// Each op name, attribute and type is a group of its own.
    pub fn write(self, file: &mut Encoded) {
        let [mut dialects, mut sizes, mut strings] = Default::default();
        let names = self.dialects.into_items();
        names.iter().fold(Encoded::count(&mut dialects, names.len()), |list, &name| {
            list.flagged(name, false)
        });
        for [dialect, name] in self.op_names.into_items() {
            dialects.count(dialect).count(1).count(name);
        }
        let entries = [self.attributes, self.types].map(Table::into_items);
        sizes.count(entries[0].len()).count(entries[1].len());
        for Entry { dialect, is_text, data } in entries.iter().flatten() {
            sizes.count(*dialect).count(1).flagged(data.0.len(), !is_text);
        }
        let texts = self.strings.into_items();
        strings.counts(&Vec::from_iter(texts.iter().rev().map(|text| text.len() + 1)));
        texts.iter().fold(&mut strings, |strings, text| strings.bytes(text).bytes(&[0]));
        file.section(Section::Dialects, &dialects).section(Section::EncodingSizes, &sizes);
        file.section(Section::Strings, &strings).bytes(&[Section::Encodings as u8]);
        file.count(entries.iter().flatten().map(|entry| entry.data.0.len()).sum());
        entries.into_iter().flatten().fold(file, |file, entry| file.bytes(&entry.data.0));
    }
}
