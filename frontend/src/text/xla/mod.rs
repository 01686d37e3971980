//! The reader of XLA's HLO text, as `as_text(dialect="hlo")` and XLA's dumps write it.
//!
//! Each computation becomes a function and each instruction the StableHLO op of its meaning, with
//! regions that call those functions. Layouts only matter to `bitcast`. Locations are for
//! [`super::span`].

mod attributes;
mod ops;
mod shapes;

use std::ops::Range;

use hlo::{Error, Location, Result, require};
use rustc_hash::FxHashMap;
use shapes::Shape;

use super::cursor::Cursor;
use crate::source::{Attribute, Attributes, Function, Module, Op, Parameter, Region, Type, Value};

/// The tables of debug information between the header and the computations.
const DEBUG_TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

fn start(text: &str) -> Cursor<'_> {
    Cursor::new(text, text.len() - text.trim_start_matches('\u{feff}').len()).with_block_comments()
}

pub fn is_hlo(text: &str) -> bool {
    start(text).sees("HloModule")
}

pub fn parse(text: &str) -> Result<Module> {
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
        let mut function = Computation::new(&module).read(&mut cursor)?;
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

    fn required(&self, key: &str) -> Result<Cursor<'t>> {
        self.get(key).ok_or_else(|| Error::new(format!("the attribute `{key}` is missing")))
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
    let is_flat = |ty: &Type| match ty {
        Type::Tuple(tuple) => tuple.items.iter().all(|item| item.as_tensor().is_some()),
        _ => true,
    };
    let has_flat_results = entry.results.iter().all(is_flat);
    let alias = |cursor: &mut Cursor| {
        let result = integers(cursor)?.first().copied().unwrap_or(0);
        cursor.expect(":")?;
        let parameter = list(cursor, ["(", ")"], raw_value)?.first().and_then(|n| n.parse().ok());
        if let Some(parameter) =
            parameter.and_then(|number: usize| entry.parameters.get_mut(number))
            && has_flat_results
        {
            parameter.attributes.push("tf.aliasing_output", Attribute::Integer(result));
        }
        Ok(())
    };
    list(&mut aliases, ["{", "}"], alias).map(drop)
}

/// A computation while it is being read.
struct Computation<'t, 'm> {
    module: &'m Module,
    types: Vec<Type>,
    ops: Vec<Op>,
    by_name: FxHashMap<&'t str, Value>,
    /// Of the arrays that have one in the text.
    layouts: FxHashMap<Value, &'t str>,
    parameters: Vec<(i64, Value, Parameter)>,
    /// Of the instruction being read.
    location: Location,
}

impl<'t, 'm> Computation<'t, 'm> {
    fn new(module: &'m Module) -> Self {
        let (types, ops, by_name, layouts, parameters, location) = Default::default();
        Self { module, types, ops, by_name, layouts, parameters, location }
    }

    fn read(mut self, cursor: &mut Cursor<'t>) -> Result<Function> {
        let start = cursor.position;
        let (function_name, location) = (name(cursor)?, cursor.location_from(start));
        if cursor.sees("(") {
            list(cursor, ["(", ")"], |cursor| {
                name(cursor).and_then(|_| cursor.expect(":")).and_then(|()| Shape::read(cursor))
            })?;
            cursor.expect("->")?;
            Shape::read(cursor)?;
        }
        cursor.expect("{")?;
        let (mut root, mut last) = (None, None);
        while !cursor.eat("}") {
            let is_root = cursor.eat("ROOT");
            last = Some(self.instruction(cursor).map_err(|error| error.at(self.location))?);
            root = if is_root { last } else { root };
        }
        Options::read(cursor)?;
        let root =
            root.or(last).ok_or_else(|| Error::new("this computation is empty").at(location))?;
        self.emit("func.return", &[root], Attributes::default(), Vec::new(), Vec::new());

        self.parameters.sort_by_key(|(number, ..)| *number);
        if !self.parameters.iter().map(|(number, ..)| *number).eq(0..self.parameters.len() as i64) {
            return Err(Error::new("expected each parameter number once, from 0").at(location));
        }
        let (values, parameters) =
            self.parameters.into_iter().map(|(_, value, parameter)| (value, parameter)).unzip();
        Ok(Function {
            name: function_name.into(),
            is_public: false,
            parameters,
            results: vec![self.types[root as usize].clone()],
            attributes: Attributes::default(),
            body: Some(Region { parameters: values, ops: self.ops }),
            types: self.types,
            location,
        })
    }

    fn instruction(&mut self, cursor: &mut Cursor<'t>) -> Result<Value> {
        let result_name = name(cursor)?;
        cursor.expect("=")?;
        let (shape, start) = (Shape::read(cursor)?, cursor.position);
        let opcode = name(cursor)?;
        self.location = cursor.location_from(start);
        let value = match opcode {
            "parameter" | "constant" => {
                cursor.expect("(")?;
                let value = match opcode {
                    "parameter" => self.parameter(cursor.integer()?, result_name, &shape.ty),
                    _ => self.constant(cursor, &shape.ty)?,
                };
                cursor.expect(")")?;
                Options::read(cursor).map(|_| value)?
            }
            _ => {
                let operands = list(cursor, ["(", ")"], |cursor| self.operand(cursor))?;
                self.translate(opcode, operands, &Options::read(cursor)?, &shape)?
            }
        };
        self.layouts.extend(shape.layout.map(|layout| (value, layout)));
        require!(
            self.by_name.insert(result_name, value).is_none(),
            "{result_name} is already defined"
        );
        Ok(value)
    }

    fn operand(&self, cursor: &mut Cursor<'t>) -> Result<Value> {
        Shape::skip_if_present(cursor)?;
        let start = cursor.position;
        let name = name(cursor)?;
        let undefined =
            || cursor.error_from(start, format!("{name} is not defined before this use"));
        self.by_name.get(name).copied().ok_or_else(undefined)
    }

    fn parameter(&mut self, number: i64, name: &str, ty: &Type) -> Value {
        // XLA makes names unique with a number after a dot.
        let name = Some(name.split('.').next().unwrap_or(name).into());
        let (attributes, location) = (Attributes::default(), self.location);
        let value = self.new_values([ty.clone()]).start;
        self.parameters.push((
            number,
            value,
            Parameter { name, ty: ty.clone(), attributes, location },
        ));
        value
    }

    fn constant(&mut self, cursor: &mut Cursor<'t>, ty: &Type) -> Result<Value> {
        let Type::Tuple(tuple) = ty else {
            let value = Attributes(vec![("value".into(), shapes::literal(cursor, ty)?)]);
            return Ok(self.simple("stablehlo.constant", &[], value, ty));
        };
        let mut types = tuple.items.iter();
        let items = list(cursor, ["(", ")"], |cursor| {
            let ty = types.next().ok_or_else(|| cursor.expected("the end of the tuple"))?;
            if !cursor.sees("(") {
                Shape::skip_if_present(cursor)?;
            }
            self.constant(cursor, ty)
        })?;
        Ok(self.simple("stablehlo.tuple", &items, Attributes::default(), ty))
    }

    fn new_values(&mut self, types: impl IntoIterator<Item = Type>) -> Range<Value> {
        let first = self.types.len() as Value;
        self.types.extend(types);
        first..self.types.len() as Value
    }

    fn emit(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: Attributes,
        regions: Vec<Region>,
        results: Vec<Type>,
    ) -> Range<Value> {
        let (results, location) = (self.new_values(results), self.location);
        let (name, operands) = (name.into(), operands.into());
        self.ops.push(Op {
            name,
            operands,
            results: results.clone(),
            attributes,
            regions,
            location,
        });
        results
    }

    /// An op with one result and no regions.
    fn simple(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: Attributes,
        ty: &Type,
    ) -> Value {
        self.emit(name, operands, attributes, Vec::new(), vec![ty.clone()]).start
    }
}
