//! The reader of XLA's HLO text, as `as_text(dialect="hlo")` and XLA's dumps write it.
//!
//! [`crate::read::xla`] makes source ops of what it finds. Locations are for [`crate::read::span`].

mod attributes;
mod shapes;

use hlo::{Result, require};
use rustc_hash::FxHashMap;

use crate::read::cursor::Cursor;
use crate::read::xla::{self, Computation, Instruction};
use crate::read::{Format, Locations};
use crate::source::{Function, Module, Type, Value, Vocabulary};

/// The attributes that name one computation, in the order of StableHLO's regions.
const CALLEES: &str =
    "condition body select scatter true_computation false_computation to_apply calls";

/// The tables of debug information between the header and the computations.
const DEBUG_TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

fn start(text: &str) -> Cursor<'_> {
    Cursor::new(text, text.len() - text.trim_start_matches('\u{feff}').len()).with_block_comments()
}

pub const FORMAT: Format = Format {
    is_text: true,
    ..Format::new(
        "HLO text",
        |_, contents| str::from_utf8(contents).is_ok_and(is_hlo),
        |request| parse(request.file.text(), request.vocabulary),
        Locations::Spans,
    )
};

fn is_hlo(text: &str) -> bool {
    start(text).sees("HloModule")
}

pub fn parse(text: &str, vocabulary: &dyn Vocabulary) -> Result<Module> {
    let (mut cursor, mut module) = (start(text), Module::default());
    cursor.expect("HloModule")?;
    name(&mut cursor)?;
    let header = Options::read(&mut cursor)?;
    let mut has_entry = false;
    while !cursor.at_end() {
        if DEBUG_TABLES.iter().any(|table| cursor.eat(table)) {
            while cursor.number().is_ok() {
                raw_value(&mut cursor)?;
            }
            continue;
        }
        let is_marked = cursor.eat("ENTRY");
        let mut function = Reader::new(&module, vocabulary).read(&mut cursor)?;
        // A file that marks no entry means its last computation.
        if is_marked || !has_entry && cursor.at_end() {
            (function.is_public, has_entry) = (true, true);
            header
                .get("input_output_alias")
                .map(|aliases| donate(&mut function, aliases))
                .transpose()?;
        }
        module.add(function)?;
    }
    Ok(module)
}

fn name<'t>(cursor: &mut Cursor<'t>) -> Result<&'t str> {
    let sigil = usize::from(cursor.peek() == b'%');
    match cursor.length_while(sigil, |byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    {
        length if length == sigil => Err(cursor.expected("a name")),
        length => Ok(&cursor.advance(length)[sigil..]),
    }
}

/// Takes text up to a blank or a comma that is outside all brackets and strings.
fn raw_value<'t>(cursor: &mut Cursor<'t>) -> Result<&'t str> {
    let (rest, mut length, mut depth) = (cursor.rest(), 0, 0usize);
    loop {
        match rest.get(length) {
            None if depth > 0 => {
                return Err(cursor.error("this bracket is unclosed at the end of the file"));
            }
            Some(b'"') => {
                let mut string = Cursor::new(cursor.text, cursor.position + length);
                length += string.quoted()?.len() + 1;
            }
            Some(b'{' | b'[' | b'(') => depth += 1,
            Some(b'}' | b']' | b')') if depth > 0 => depth -= 1,
            None | Some(b'}' | b']' | b')' | b',' | b' ' | b'\t' | b'\r' | b'\n') if depth == 0 => {
                return if length == 0 {
                    Err(cursor.expected("a value"))
                } else {
                    Ok(cursor.advance(length))
                };
            }
            _ => {}
        }
        length += 1;
    }
}

/// The `, key=value` pairs after an instruction, each with a cursor over its value alone.
struct Options<'t>(Vec<(&'t str, Cursor<'t>)>);

impl<'t> Options<'t> {
    fn read(cursor: &mut Cursor<'t>) -> Result<Self> {
        let mut options = Vec::new();
        while cursor.eat(",") {
            let key = name(cursor)?;
            cursor.expect("=")?;
            let start = cursor.position;
            raw_value(cursor)?;
            let value = Cursor::new(&cursor.text[..cursor.token_end], start);
            options.push((key, value.with_block_comments()));
        }
        Ok(Self(options))
    }

    fn get(&self, key: &str) -> Option<Cursor<'t>> {
        self.0.iter().find(|(found, _)| *found == key).map(|&(_, value)| value)
    }

    fn is(&self, key: &str, word: &str) -> bool {
        self.get(key).is_some_and(|value| value.rest() == word.as_bytes())
    }
}

/// Reads `open`, items with commas between them, and `close`.
fn list<'t, T>(
    cursor: &mut Cursor<'t>,
    [open, close]: [&str; 2],
    mut item: impl FnMut(&mut Cursor<'t>) -> Result<T>,
) -> Result<Vec<T>> {
    cursor.expect(open)?;
    let mut items = Vec::new();
    while !cursor.eat(close) {
        items.push(item(cursor)?);
        if !cursor.eat(",") && !cursor.sees(close) {
            return Err(cursor.expected(&format!("`,` or `{close}`")));
        }
    }
    Ok(items)
}

fn integers(cursor: &mut Cursor) -> Result<Vec<i64>> {
    list(cursor, ["{", "}"], Cursor::integer)
}

/// `{ {result}: (parameter, {path}, may-alias), ... }`
fn donate(entry: &mut Function, mut aliases: Cursor) -> Result<()> {
    let alias = |cursor: &mut Cursor| {
        let result = integers(cursor)?;
        cursor.expect(":")?;
        let parameter = list(cursor, ["(", ")"], raw_value)?.first().and_then(|n| n.parse().ok());
        parameter.into_iter().for_each(|parameter| xla::donate(entry, parameter, &result));
        Ok(())
    };
    list(&mut aliases, ["{", "}"], alias).map(drop)
}

/// Reads one computation.
struct Reader<'t, 'm> {
    module: &'m Module,
    vocabulary: &'m dyn Vocabulary,
    computation: Computation,
    by_name: FxHashMap<&'t str, Value>,
}

impl<'t, 'm> Reader<'t, 'm> {
    fn new(module: &'m Module, vocabulary: &'m dyn Vocabulary) -> Self {
        Self {
            module,
            vocabulary,
            computation: Computation::default(),
            by_name: FxHashMap::default(),
        }
    }

    fn read(mut self, cursor: &mut Cursor<'t>) -> Result<Function> {
        let start = cursor.position;
        let (function_name, location) = (name(cursor)?, cursor.location_from(start));
        if cursor.sees("(") {
            list(cursor, ["(", ")"], |cursor| {
                name(cursor).and_then(|_| cursor.expect(":")).and_then(|()| shapes::read(cursor))
            })?;
            cursor.expect("->")?;
            shapes::read(cursor)?;
        }
        cursor.expect("{")?;
        let (mut root, mut last) = (None, None);
        while !cursor.eat("}") {
            let is_root = cursor.eat("ROOT");
            last = Some(
                self.instruction(cursor).map_err(|error| error.at(self.computation.location))?,
            );
            root = if is_root { last } else { root };
        }
        Options::read(cursor)?;
        self.computation.finish(function_name, root.or(last), location)
    }

    fn instruction(&mut self, cursor: &mut Cursor<'t>) -> Result<Value> {
        let result_name = name(cursor)?;
        cursor.expect("=")?;
        let (shape, start) = (shapes::read(cursor)?, cursor.position);
        let opcode = name(cursor)?;
        self.computation.location = cursor.location_from(start);
        let value = match opcode {
            "parameter" | "constant" => {
                cursor.expect("(")?;
                let value = match opcode {
                    "parameter" => {
                        self.computation.parameter(cursor.integer()?, result_name, &shape.ty)
                    }
                    _ => self.constant(cursor, &shape.ty)?,
                };
                cursor.expect(")")?;
                Options::read(cursor).map(|_| value)?
            }
            _ => {
                let operands = list(cursor, ["(", ")"], |cursor| self.operand(cursor))?;
                let options = &Options::read(cursor)?;
                let (attributes, callees) =
                    (attributes::translate(opcode, options)?, self.callees(options)?);
                let shape = &shape;
                self.computation.translate(
                    Instruction { opcode, operands, attributes, callees, shape },
                    self.vocabulary,
                )?
            }
        };
        self.computation.set_layout(value, shape.layout);
        require!(
            self.by_name.insert(result_name, value).is_none(),
            "{result_name} is already defined"
        );
        Ok(value)
    }

    fn operand(&self, cursor: &mut Cursor<'t>) -> Result<Value> {
        shapes::skip_if_present(cursor)?;
        defined(cursor, |name| self.by_name.get(name).copied())
    }

    fn callees(&self, options: &Options) -> Result<Vec<&'m Function>> {
        let module = self.module;
        let callee = |cursor: &mut Cursor| {
            defined(cursor, |name| Some(&module.functions()[module.position(name)?]))
        };
        if let Some(mut names) = options.get("branch_computations") {
            return list(&mut names, ["{", "}"], callee);
        }
        CALLEES
            .split(' ')
            .filter_map(|key| options.get(key))
            .map(|mut name| callee(&mut name))
            .collect()
    }

    fn constant(&mut self, cursor: &mut Cursor<'t>, ty: &Type) -> Result<Value> {
        let Type::Tuple(tuple) = ty else {
            return Ok(self.computation.constant(shapes::literal(cursor, ty)?, ty));
        };
        let mut types = tuple.items.iter();
        let items = list(cursor, ["(", ")"], |cursor| {
            let ty = types.next().ok_or_else(|| cursor.expected("the end of the tuple"))?;
            if !cursor.sees("(") {
                shapes::skip_if_present(cursor)?;
            }
            self.constant(cursor, ty)
        })?;
        Ok(self.computation.tuple(&items, ty))
    }
}

/// Reads a name, and returns what it stands for.
fn defined<T>(cursor: &mut Cursor, find: impl FnOnce(&str) -> Option<T>) -> Result<T> {
    let start = cursor.position;
    let name = name(cursor)?;
    find(name)
        .ok_or_else(|| cursor.error_from(start, format!("{name} is not defined before this use")))
}
