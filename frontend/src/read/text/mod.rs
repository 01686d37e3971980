//! The reader of MLIR text, in pretty and generic syntax.
//!
//! It makes one pass by recursive descent, whose depth `Parser::nested` limits. It knows the
//! builtin and `func` dialects itself, and takes every other op's pretty syntax from a
//! [`Vocabulary`].

mod attributes;
mod dense;
mod functions;
mod ops;
mod pretty;
mod tensorflow;
mod tfr;
mod types;

use std::ops::Range;

use bytes::Bytes;
use hlo::{Error, Result};
use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::platforms::choose_platform;
use super::{Format, Locations, Request};
use crate::limits;
use crate::source::{Attribute, Module, Name, Type, Value, Vocabulary};

/// Any text is taken for MLIR, so this is the last format to try.
pub const FORMAT: Format = Format {
    is_text: true,
    read_sections: Some(read_sections),
    ..Format::new(
        "MLIR text",
        |_, _| true,
        |request| parse(request.file.text(), request.vocabulary),
        Locations::Spans,
    )
};

fn read_sections(request: &Request, each: &mut dyn FnMut(Result<Module>)) {
    let text = request.file.text();
    for section in sections(text) {
        each(parse_section(text, section, request.vocabulary));
    }
}

/// Reads a whole file. Locations in the module and in errors are for [`super::span`].
pub fn parse(text: &str, vocabulary: &dyn Vocabulary) -> Result<Module> {
    parse_section(text, 0..text.len(), vocabulary)
}

/// Reads one of the [`sections`] of a file.
pub fn parse_section(
    text: &str,
    section: Range<usize>,
    vocabulary: &dyn Vocabulary,
) -> Result<Module> {
    let text = &text[..section.end];
    let mark =
        if text[section.start..].starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut parser = Parser::new(Cursor::new(text, section.start + mark), vocabulary);
    parser.module_items()?;
    if !parser.cursor.at_end() {
        return Err(parser.cursor.expected("a function or a module"));
    }
    // Text does not name the platforms of an export, and each computes the same function.
    choose_platform(&mut parser.module, 0);
    Ok(parser.module)
}

/// Reads an attribute or a type that another format holds as text. Errors have no location.
pub(crate) fn parse_attribute(text: &str) -> Result<Attribute> {
    Parser::new(Cursor::new(text, 0), &()).attribute().map_err(|error| Error::new(error.message))
}

/// The parts of a file between its `// -----` lines.
pub fn sections(text: &str) -> Vec<Range<usize>> {
    let mut sections = Vec::new();
    let (mut start, mut position) = (0, 0);
    for line in text.split_inclusive('\n') {
        if line.trim().starts_with("// -----") {
            sections.push(start..position);
            start = position + line.len();
        }
        position += line.len();
    }
    sections.push(start..position);
    sections
}

/// What `#name` or `!name` stands for, and how large it would be if it were written out.
struct Alias {
    value: Attribute,
    extent: Extent,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    parts: usize,
}

/// The values of the function being read.
#[derive(Default)]
struct Values<'t> {
    types: Vec<Type>,
    by_name: FxHashMap<&'t str, Range<Value>>,
    /// The names in scope, innermost last.
    defined: Vec<&'t str>,
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    vocabulary: &'t dyn Vocabulary,
    module: Module,
    values: Values<'t>,
    depth: usize,
    /// Of the alias being defined.
    extent: Extent,
    aliases: FxHashMap<&'t str, Alias>,
    names: FxHashMap<&'t str, Name>,
    /// Tensor types by their spelling: a model repeats a few of them thousands of times.
    tensor_types: FxHashMap<&'t str, Type>,
    /// Both are read when first needed, since files put them after their uses.
    resources: Option<FxHashMap<&'t str, Bytes>>,
    location_names: Option<FxHashMap<&'t str, Name>>,
}

impl<'t> Parser<'t> {
    fn new(cursor: Cursor<'t>, vocabulary: &'t dyn Vocabulary) -> Self {
        Self {
            cursor,
            vocabulary,
            module: Module::default(),
            values: Values::default(),
            depth: 0,
            extent: Extent::default(),
            aliases: FxHashMap::default(),
            names: FxHashMap::default(),
            tensor_types: FxHashMap::default(),
            resources: None,
            location_names: None,
        }
    }

    fn intern(&mut self, name: &'t str) -> Name {
        self.names.entry(name).or_insert_with(|| name.into()).clone()
    }

    /// Reads something that may contain its own kind.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.include(Extent { depth: 1, parts: 1 })?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn include(&mut self, extent: Extent) -> Result<()> {
        // A module, a function and an attribute or two surround the regions that users count.
        const SURROUNDINGS: usize = 8;
        self.extent.depth = self.extent.depth.max(self.depth + extent.depth);
        self.extent.parts = self.extent.parts.saturating_add(extent.parts);
        if self.depth + extent.depth > limits::NESTING + SURROUNDINGS {
            return Err(self.cursor.error(limits::too_deep().message));
        }
        Ok(())
    }

    /// Reads items with commas between them, and then `close`.
    fn until(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.cursor.eat(close) {
            item(self)?;
            if !self.cursor.eat(",") && !self.cursor.sees(close) {
                return Err(self.cursor.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.cursor.expect(open)?;
        let mut items = Vec::new();
        self.until(close, |parser| item(parser).map(|value| items.push(value)))?;
        Ok(items)
    }

    fn alias_definition(&mut self) -> Result<()> {
        let (start, sigil) = (self.cursor.position, self.cursor.peek());
        let name = self.cursor.sigil_name(sigil, "the name of an alias")?;
        let location = self.cursor.location_from(start);
        self.cursor.expect("=")?;
        if self.cursor.sees("loc") {
            return self.skip_location();
        }
        self.extent = Extent::default();
        let value = if sigil == b'!' {
            self.cursor.eat("type");
            Attribute::Type(self.ty()?)
        } else {
            self.attribute()?
        };
        let problem = if self.extent.parts > limits::ALIAS_PARTS {
            format!("{name} expands to more than the limit of {} parts", limits::ALIAS_PARTS)
        } else if self.aliases.insert(name, Alias { value, extent: self.extent }).is_some() {
            format!("{name} is already defined")
        } else {
            return Ok(());
        };
        Err(Error::new(problem).at(location))
    }

    fn alias(&mut self, name: &str) -> Result<Option<Attribute>> {
        let Some(alias) = self.aliases.get(name) else { return Ok(None) };
        let value = alias.value.clone();
        self.include(alias.extent)?;
        Ok(Some(value))
    }

    fn skip_location(&mut self) -> Result<()> {
        if self.cursor.eat("loc") {
            self.cursor.balanced()?;
        }
        Ok(())
    }

    /// Takes a parameter's location, which is how JAX records the parameter's name.
    fn location_name(&mut self) -> Result<Option<Name>> {
        let mut inside = self.cursor;
        self.skip_location()?;
        if !(inside.eat("loc") && inside.eat("(")) {
            return Ok(None);
        }
        let Ok(alias) = inside.sigil_name(b'#', "an alias") else { return Ok(plain_name(inside)) };
        let text = self.cursor.text;
        Ok(self.location_names.get_or_insert_with(|| location_names(text)).get(alias).cloned())
    }
}

/// The name in `"name")`. Any other location is a place in a file.
fn plain_name(mut cursor: Cursor) -> Option<Name> {
    let name = cursor.string().ok().filter(|_| cursor.sees(")"))?;
    Some(String::from_utf8_lossy(&name).into())
}

/// Finds each `#alias = loc("name")`.
fn location_names(text: &str) -> FxHashMap<&str, Name> {
    let definition = |position: usize| {
        let before = text[..position].trim_end().strip_suffix('=')?.trim_end();
        let alias = before.rsplit(char::is_whitespace).next()?;
        Some((alias, plain_name(Cursor::new(text, position + "loc(".len()))?))
    };
    memchr::memmem::find_iter(text.as_bytes(), "loc(\"").filter_map(definition).collect()
}
