//! Pretty syntax, read by following an op's format. A format is a list of words:
//!
//! | Word | Reads |
//! |---|---|
//! | `%` | as many operands as there are |
//! | `$name` | an attribute |
//! | `(?` ... `?)` | the words between, if the text starts like them |
//! | `@name` | a part that has a method here |
//! | `:same`, `:each`, `:result`, `:operands`, `:none` | attributes, a colon and types; see [`Parser::types`] |
//! | `:end` | nothing more |
//! | anything else | itself |
//!
//! A format that has no word for its types ends with `:same`.

use std::sync::Arc;

use hlo::Result;

use super::Parser;
use super::functions::unnamed;
use super::ops::{Argument, Draft};
use crate::source::{Attribute, Attributes, Integers, Op, Region, TensorType, Type};

impl<'t> Parser<'t> {
    pub(super) fn pretty(&mut self, format: &'static str, draft: &mut Draft) -> Result<()> {
        let mut words = format.split_ascii_whitespace();
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"%" => self.operands(draft)?,
                b"(?" if !self.starts_like(words.clone()) => drop(words.find(|word| *word == "?)")),
                b"(?" | b"?)" => {}
                [b'$', ..] => {
                    let value = self.bare_attribute()?;
                    draft.attributes.push(self.intern(&word[1..]), value);
                }
                b":end" => return Ok(()),
                [b':', _, ..] => return self.types(word, draft),
                b"@constant" => return self.constant(draft),
                b"@reduce" => return self.reduce(draft),
                b"@while" => return self.while_loop(draft),
                b"@expected" => return self.expected_value(draft),
                [b'@', ..] => self.part(word, draft)?,
                _ => self.cursor.expect(word)?,
            }
        }
        self.types(":same", draft)
    }

    /// Whether the text has the literal words that `format` starts with.
    fn starts_like(&self, format: impl Iterator<Item = &'static str>) -> bool {
        let mut ahead = self.cursor;
        format
            .take_while(|word| !word.starts_with(['%', '$', '@', '?']))
            .all(|word| ahead.eat(word))
    }

    /// Every op may spell out its types with an arrow. A plain list gives, by `rule`:
    /// - `:same`: the operands' types, the last repeating, which is also the one result's;
    /// - `:each`: the operands' types, which are also the results';
    /// - `:result`: the results' types;
    /// - `:operands`: the operands' types, the last repeating, of an op without results.
    fn types(&mut self, rule: &str, draft: &mut Draft) -> Result<()> {
        self.optional_dictionary(&mut draft.attributes)?;
        if rule == ":none"
            || (rule != ":same" && draft.operands.is_empty() && !self.cursor.sees(":"))
        {
            return Ok(());
        }
        self.cursor.expect(":")?;
        if self.cursor.sees("(") {
            return self.signature(draft);
        }
        let types = self.type_list()?;
        if self.cursor.eat("->") {
            draft.results = self.result_types()?;
            return self.check_operands(&draft.operands, types.iter());
        }
        let last = types.len() - 1;
        let count = match rule {
            ":result" => 0,
            ":each" => types.len(),
            _ if draft.operands.is_empty() => last,
            _ => types.len().max(draft.operands.len()),
        };
        if rule != ":result" {
            self.check_operands(&draft.operands, (0..count).map(|i| &types[i.min(last)]))?;
        }
        draft.results = match rule {
            ":operands" => Vec::new(),
            ":same" if last > 0 => types[last..].to_vec(),
            _ => types,
        };
        Ok(())
    }

    fn part(&mut self, part: &str, draft: &mut Draft) -> Result<()> {
        let attributes = &mut draft.attributes;
        match part {
            "@attributes" => self.optional_dictionary(attributes)?,
            "@properties" => self.properties(attributes)?,
            "@skip" => drop(self.cursor.balanced()?),
            "@ranges" => self.slice_ranges(attributes)?,
            "@dot" => self.dot_axes(attributes)?,
            "@convolution" => attributes.push("dimension_numbers", self.convolution_axes()?),
            "@window" => self.window(attributes)?,
            "@format" => self.float_format(attributes)?,
            "@region" => {
                let arguments = self.cursor.sees("(").then(|| self.list("(", ")", Self::argument));
                draft.regions.push(self.region(arguments.transpose()?.unwrap_or_default())?.0);
            }
            "@regions" => self.optional_regions(draft)?,
            "@inputs" => {
                self.operands(draft)?;
                let count = Integers::from_elem(draft.operands.len() as i64, 1);
                draft.attributes.push("inputs", Attribute::Integers(count));
            }
            _ => unreachable!("the format part {part} is not defined"),
        }
        Ok(())
    }

    /// `[0:4, 1:9:2]`
    fn slice_ranges(&mut self, attributes: &mut Attributes) -> Result<()> {
        let mut columns: [Integers; 3] = Default::default();
        self.cursor.expect("[")?;
        self.until("]", |Self { cursor, .. }| {
            columns[0].push(cursor.integer()?);
            cursor.expect(":")?;
            columns[1].push(cursor.integer()?);
            columns[2].push(if cursor.eat(":") { cursor.integer()? } else { 1 });
            Ok(())
        })?;
        for (name, column) in ["start_indices", "limit_indices", "strides"].into_iter().zip(columns)
        {
            attributes.push(self.intern(name), Attribute::Integers(column));
        }
        Ok(())
    }

    /// `batching_dims = [0] x [0], contracting_dims = [2] x [1]`
    fn dot_axes(&mut self, attributes: &mut Attributes) -> Result<()> {
        let mut fields = Draft::default();
        let format = "(? batching_dims = $lhs_batching_dimensions x $rhs_batching_dimensions , ?) \
            contracting_dims = $lhs_contracting_dimensions x $rhs_contracting_dimensions :end";
        self.pretty(format, &mut fields)?;
        let name = self.intern("dot_dimension_numbers");
        attributes.push(name, Attribute::Dictionary(Arc::new(fields.attributes)));
        Ok(())
    }

    /// `{stride = [2, 2], pad = [[0, 1], [0, 1]]}`
    fn window(&mut self, attributes: &mut Attributes) -> Result<()> {
        self.cursor.expect("{")?;
        self.until("}", |parser| {
            let before = parser.cursor;
            let name = match parser.cursor.word("a field of the window")? {
                "stride" => "window_strides",
                "pad" => "padding",
                "lhs_dilate" => "lhs_dilation",
                "rhs_dilate" => "rhs_dilation",
                "reverse" => "window_reversal",
                _ => return Err(before.expected("stride, pad, lhs_dilate, rhs_dilate or reverse")),
            };
            if attributes.get(name).is_some() {
                return Err(before.error("this field is given twice"));
            }
            parser.cursor.expect("=")?;
            attributes.push(name, parser.bare_attribute()?);
            Ok(())
        })
    }

    /// `e5m10`
    fn float_format(&mut self, attributes: &mut Attributes) -> Result<()> {
        let before = self.cursor;
        let widths = |word: &str| {
            let (exponent, mantissa) = word.strip_prefix('e')?.split_once('m')?;
            Some((exponent.parse().ok()?, mantissa.parse().ok()?))
        };
        let (exponent, mantissa) = widths(self.cursor.word("a format")?)
            .ok_or_else(|| before.expected("a format such as `e5m10`"))?;
        attributes.push("exponent_bits", Attribute::Integer(exponent));
        attributes.push("mantissa_bits", Attribute::Integer(mantissa));
        Ok(())
    }

    fn constant(&mut self, draft: &mut Draft) -> Result<()> {
        if self.cursor.sees("(") {
            return self.generic(draft);
        }
        self.optional_dictionary(&mut draft.attributes)?;
        let (value, ty) = self.elements()?;
        draft.attributes.push(self.intern("value"), value);
        draft.results = vec![ty];
        Ok(())
    }

    /// The `dense<...> : type` of a check, and the attributes after it.
    fn expected_value(&mut self, draft: &mut Draft) -> Result<()> {
        let (value, _) = self.elements()?;
        draft.attributes.push("value", value);
        self.pretty("(? , tolerance = $tolerance ?) :none", draft)
    }

    /// `(%i = %start, ...) : types cond { ... } do { ... }`
    fn while_loop(&mut self, draft: &mut Draft) -> Result<()> {
        let names = self.list("(", ")", |parser| {
            let name = parser.value_name()?;
            parser.cursor.expect("=")?;
            draft.operands.push(parser.operand()?);
            Ok(name)
        })?;
        if self.cursor.eat(":") {
            draft.results = self.type_list()?;
        }
        self.check_operands(&draft.operands, draft.results.iter())?;
        if self.cursor.eat("attributes") {
            self.optional_dictionary(&mut draft.attributes)?;
        }
        let argument = |(&(value_name, location), ty): (_, &Type)| Argument {
            value_name,
            ..unnamed(ty.clone(), location)
        };
        let mut arguments = names.iter().zip(&draft.results).map(argument).collect();
        for keyword in ["cond", "do"] {
            self.cursor.expect(keyword)?;
            let region;
            (region, arguments) = self.region(arguments)?;
            draft.regions.push(region);
        }
        Ok(())
    }

    /// `(%x init: %zero), ... [applies op] across dimensions = [1] : types [reducer ... { ... }]`
    fn reduce(&mut self, draft: &mut Draft) -> Result<()> {
        let mut initial_values = Vec::new();
        while self.cursor.eat("(") {
            draft.operands.push(self.operand()?);
            self.cursor.expect("init")?;
            self.cursor.expect(":")?;
            initial_values.push(self.operand()?);
            self.cursor.expect(")")?;
            self.cursor.eat(",");
        }
        draft.operands.extend(initial_values);
        let applied = self.cursor.eat("applies").then_some(self.cursor);
        let applied =
            applied.map(|start| self.cursor.word("an operation").map(|name| (name, start)));
        let applied = applied.transpose()?;
        self.pretty("across dimensions = $dimensions", draft)?;

        let Some((name, start)) = applied else {
            self.cursor.expect("reducer")?;
            let (mut left, mut right) = (Vec::new(), Vec::new());
            while self.cursor.eat("(") {
                left.push(self.argument()?);
                self.cursor.expect(",")?;
                right.push(self.argument()?);
                self.cursor.expect(")")?;
            }
            left.extend(right);
            draft.regions.push(self.region(left)?.0);
            return Ok(());
        };
        let result = draft.results.first().and_then(Type::as_tensor);
        let result =
            result.ok_or_else(|| start.error("this reduction must have a tensor result"))?;
        let scalar = TensorType { element: result.element.clone(), dims: Some(Default::default()) };
        let scalar = Type::Tensor(Arc::new(scalar));
        let [a, b, combined] = [(); 3].map(|()| self.new_value(scalar.clone()));
        let mut op = |name, operands: &[_], results| Op {
            name: self.intern(name),
            operands: operands.into(),
            results,
            attributes: Attributes::default(),
            regions: Vec::new(),
            location: crate::read::location(start.position..start.position + name.len()),
        };
        let ops = vec![
            op(name, &[a, b], combined..combined + 1),
            op("stablehlo.return", &[combined], 0..0),
        ];
        draft.regions.push(Region { parameters: vec![a, b], ops });
        Ok(())
    }
}
