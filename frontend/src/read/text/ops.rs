//! Ops in generic syntax, regions, and the names of values.

use hlo::{Error, Location, Result};
use smallvec::SmallVec;

use super::Parser;
use crate::source::{
    Attributes, Name, Op, PLAIN_SYNTAX, Parameter, Region, Type, Value, is_compile_time,
};

/// The type of the results of an op whose syntax is unknown. It matches every other.
const UNREAD: &str = "<unknown>";

/// An op while it is being read.
#[derive(Default)]
pub struct Draft {
    pub operands: SmallVec<[Value; 4]>,
    pub attributes: Attributes,
    pub regions: Vec<Region>,
    pub results: Vec<Type>,
}

/// A region's parameter before it has a number.
pub struct Argument<'t> {
    pub value_name: &'t str,
    pub parameter: Parameter,
}

impl<'t> Parser<'t> {
    pub(super) fn op(&mut self) -> Result<Op> {
        let mut names = SmallVec::<[(&str, usize, Location); 1]>::new();
        if self.cursor.sees("%") {
            self.until("=", |parser| {
                let (name, location) = parser.value_name()?;
                let count = if parser.cursor.eat(":") { parser.cursor.integer()? } else { 1 };
                names.push((name, count.clamp(1, u32::MAX.into()) as usize, location));
                Ok(())
            })?;
        }
        let named: usize = names.iter().map(|(_, count, _)| count).sum();

        let start = self.cursor.position;
        let is_generic = self.cursor.sees("\"");
        let name = self.op_name()?;
        let location = self.cursor.location_from(start);
        let mut draft = Draft::default();
        let after_name = self.cursor;
        let read = match self.vocabulary.syntax(&name) {
            _ if is_generic => self.generic(&mut draft),
            _ if let Some(name) = name.strip_prefix("tf_executor.") => {
                self.executor_op(name, &mut draft)
            }
            _ if is_compile_time(&name) => self.compile_time_op(&name, &mut draft),
            Some(syntax) => self.pretty(syntax, &mut draft),
            None => {
                let is_read = self.pretty(PLAIN_SYNTAX, &mut draft).is_ok();
                if !(is_read && self.sees_op_end() && draft.results.len() == named) {
                    self.cursor = after_name;
                    draft = self.unknown_syntax(named)?;
                }
                Ok(())
            }
        };
        read.map_err(|error| error.at(location))?;
        self.skip_location()?;

        let Draft { operands, attributes, regions, results } = draft;
        if named != results.len() && named != 0 {
            let message = format!("{named} results are named, but the op has {}", results.len());
            return Err(Error::new(message).at(location));
        }
        let first = self.values.types.len() as Value;
        self.values.types.extend(results);
        let mut next = first;
        for (name, count, location) in names {
            self.define(name, next..next + count as Value, location)?;
            next += count as Value;
        }
        let results = first..self.values.types.len() as Value;
        let mut op = Op { name, operands, results, attributes, regions, location };
        #[cfg(feature = "tflite")]
        if &*op.name == "tfl.custom" {
            crate::read::tflite::custom::recognize_spelled(&mut op)
                .map_err(|error| error.at(location))?;
        }
        Ok(op)
    }

    fn op_name(&mut self) -> Result<Name> {
        let name = match self.cursor.peek() {
            b'"' => self.cursor.quoted()?,
            _ => self.cursor.word("an operation")?,
        };
        Ok(self.intern(match name {
            "return" | "std.return" => "func.return",
            "call" | "std.call" => "func.call",
            "constant" | "std.constant" => "arith.constant",
            other => other,
        }))
    }

    fn sees_op_end(&self) -> bool {
        let gap = &self.cursor.text[self.cursor.token_end..self.cursor.position];
        gap.contains('\n') || self.cursor.sees("loc") || matches!(self.cursor.peek(), b'%' | b'}')
    }

    /// Skips to the end of the line, so that later unsupported ops are found too.
    fn unknown_syntax(&mut self, results: usize) -> Result<Draft> {
        hlo::require!(results <= self.cursor.text.len(), "this op names too many results");
        let line_ended = |parser: &Self| {
            parser.cursor.text[parser.cursor.token_end..parser.cursor.position].contains('\n')
        };
        while !(line_ended(self) || self.cursor.at_end() || self.cursor.sees("}")) {
            match self.cursor.peek() {
                b'(' | b'[' | b'{' | b'<' => self.cursor.balanced()?,
                b'"' => self.cursor.quoted()?,
                _ => self.cursor.advance(self.cursor.length_while(1, |byte| byte & 0xC0 == 0x80)),
            };
        }
        Ok(Draft { results: vec![Type::Opaque(UNREAD.into()); results], ..Draft::default() })
    }

    pub(super) fn generic(&mut self, draft: &mut Draft) -> Result<()> {
        self.cursor.expect("(")?;
        self.operands(draft)?;
        self.cursor.expect(")")?;
        self.properties(&mut draft.attributes)?;
        self.optional_regions(draft)?;
        self.optional_dictionary(&mut draft.attributes)?;
        self.cursor.expect(":")?;
        self.signature(draft)
    }

    pub(super) fn optional_regions(&mut self, draft: &mut Draft) -> Result<()> {
        if self.cursor.sees("(") {
            draft.regions = self.list("(", ")", |parser| Ok(parser.region(Vec::new())?.0))?;
        }
        Ok(())
    }

    pub(super) fn properties(&mut self, attributes: &mut Attributes) -> Result<()> {
        if self.cursor.eat("<") {
            self.optional_dictionary(attributes)?;
            self.cursor.expect(">")?;
        }
        Ok(())
    }

    /// `(operand types) -> result types`
    pub(super) fn signature(&mut self, draft: &mut Draft) -> Result<()> {
        let ty = self.function_type()?;
        draft.results = ty.results;
        self.check_operands(&draft.operands, ty.parameters.iter())
    }

    pub(super) fn check_operands<'a>(
        &self,
        operands: &[Value],
        written: impl ExactSizeIterator<Item = &'a Type>,
    ) -> Result<()> {
        let count = operands.len();
        hlo::require!(written.len() == count, "found {count} operands but {} types", written.len());
        for (index, (&operand, written)) in operands.iter().zip(written).enumerate() {
            let defined = &self.values.types[operand as usize];
            hlo::require!(
                defined == written || matches!(defined, Type::Opaque(name) if **name == *UNREAD),
                "operand {index} has the type {defined}, but is used as {written}"
            );
        }
        Ok(())
    }

    pub(super) fn value_name(&mut self) -> Result<(&'t str, Location)> {
        let start = self.cursor.position;
        let name = self.cursor.sigil_name(b'%', "a value such as `%0`")?;
        Ok((name, self.cursor.location_from(start)))
    }

    fn define(
        &mut self,
        name: &'t str,
        values: std::ops::Range<Value>,
        at: Location,
    ) -> Result<()> {
        self.values.defined.push(name);
        match self.values.by_name.insert(name, values) {
            Some(_) => Err(Error::new(format!("{name} is already defined")).at(at)),
            None => Ok(()),
        }
    }

    pub(super) fn operand(&mut self) -> Result<Value> {
        let (name, location) = self.value_name()?;
        let index = if self.cursor.eat("#") { self.cursor.integer()? } else { 0 };
        let problem = match self.values.by_name.get(name) {
            Some(values) => match values.clone().nth(index as usize) {
                Some(value) => return Ok(value),
                None => format!("{name} has {} results, so no result {index}", values.len()),
            },
            None => format!("{name} is not defined before this use"),
        };
        Err(Error::new(problem).at(location))
    }

    /// As many operands as there are. A comma that no operand follows is left.
    pub(super) fn operands(&mut self, draft: &mut Draft) -> Result<()> {
        while self.cursor.sees("%") {
            draft.operands.push(self.operand()?);
            let mut ahead = self.cursor;
            if !(ahead.eat(",") && ahead.sees("%")) {
                break;
            }
            self.cursor = ahead;
        }
        Ok(())
    }

    /// `%name: type {attributes} loc(...)`
    pub(super) fn argument(&mut self) -> Result<Argument<'t>> {
        let (value_name, location) = self.value_name()?;
        self.cursor.expect(":")?;
        let ty = self.ty()?;
        let mut attributes = Attributes::default();
        self.optional_dictionary(&mut attributes)?;
        let name = self.location_name()?;
        Ok(Argument { value_name, parameter: Parameter { name, ty, attributes, location } })
    }

    /// Reads `{ ... }`, whose parameters are `arguments` or else follow its label, and returns them.
    pub(super) fn region(
        &mut self,
        mut arguments: Vec<Argument<'t>>,
    ) -> Result<(Region, Vec<Argument<'t>>)> {
        self.nested(|parser| {
            parser.cursor.expect("{")?;
            if arguments.is_empty() && parser.cursor.sees("^") {
                parser.cursor.sigil_name(b'^', "a label")?;
                if parser.cursor.sees("(") {
                    arguments = parser.list("(", ")", Self::argument)?;
                }
                parser.cursor.expect(":")?;
            }
            let outer_names = parser.values.defined.len();
            let mut region = Region::default();
            for Argument { value_name, parameter } in &arguments {
                let value = parser.new_value(parameter.ty.clone());
                parser.define(value_name, value..value + 1, parameter.location)?;
                region.parameters.push(value);
            }
            while !parser.cursor.eat("}") {
                if parser.cursor.sees("^") {
                    return Err(parser.cursor.error("a region may have only one block"));
                }
                match parser.op()? {
                    op if &*op.name == "tf_executor.graph" => {
                        region.ops.extend(parser.flatten_graph(op)?)
                    }
                    op => region.ops.push(op),
                }
            }
            for name in parser.values.defined.drain(outer_names..) {
                parser.values.by_name.remove(name);
            }
            Ok((region, arguments))
        })
    }

    pub(super) fn new_value(&mut self, ty: Type) -> Value {
        self.values.types.push(ty);
        self.values.types.len() as Value - 1
    }
}
