//! The pretty syntax of `tfr`, and of the `scf`, `arith` and `shape` ops in its definitions.

use hlo::{ElementType, Result};

use super::Parser;
use super::functions::unnamed;
use super::ops::{Argument, Draft};
use crate::source::{Attribute, Attributes, Element, Function, Op, Region, Type};

fn scalar(element: ElementType) -> Type {
    Type::Scalar(Element::Plain(element))
}

impl Parser<'_> {
    pub(super) fn compile_time_op(&mut self, name: &str, draft: &mut Draft) -> Result<()> {
        match name {
            "arith.constant" => self.scalar_constant(draft),
            "arith.cmpi" | "arith.cmpf" => {
                self.pretty("$predicate , %", draft)?;
                draft.results = vec![scalar(ElementType::Bool)];
                Ok(())
            }
            "tfr.call" => self.pretty("$callee ( % )", draft),
            "tfr.return" | "scf.yield" => self.pretty("% :operands", draft),
            "tfr.get_element" => self.pretty("% [ % ]", draft),
            "tfr.constant" => {
                draft.attributes.push("value", self.attribute()?);
                self.arrow(draft)
            }
            "tfr.equal" | "tfr.get_length" | "tfr.get_shape" | "tfr.get_element_type" => {
                self.pretty("% :none", draft).and_then(|()| self.arrow(draft))
            }
            "scf.if" => {
                self.operands(draft)?;
                self.arrow(draft)?;
                draft.regions.push(self.region(Vec::new())?.0);
                if self.cursor.eat("else") {
                    draft.regions.push(self.region(Vec::new())?.0);
                }
                Ok(())
            }
            "scf.for" => self.for_loop(draft),
            _ if self.cursor.sees("(") => self.generic(draft),
            _ => {
                self.pretty("%", draft)?;
                if self.cursor.eat("to") {
                    draft.results = vec![self.ty()?];
                } else if name == "shape.size_to_index" {
                    draft.results = vec![scalar(ElementType::I64)];
                }
                Ok(())
            }
        }
    }

    fn arrow(&mut self, draft: &mut Draft) -> Result<()> {
        if self.cursor.eat("->") {
            draft.results = self.result_types()?;
        }
        Ok(())
    }

    fn scalar_constant(&mut self, draft: &mut Draft) -> Result<()> {
        let mut number = self.cursor;
        let is_number = number.number().is_ok();
        if !(is_number || self.cursor.sees("true") || self.cursor.sees("false")) {
            return self.pretty("@constant", draft);
        }
        draft.attributes.push("value", self.attribute()?);
        draft.results = vec![scalar(if is_number { ElementType::I64 } else { ElementType::Bool })];
        // The attribute has taken its type along, which is the result's too.
        if is_number && number.eat(":") {
            self.cursor = number;
            draft.results = vec![self.ty()?];
        }
        Ok(())
    }

    /// `%i = %first to %end step %step iter_args(%x = %start) -> types { ... }`
    fn for_loop(&mut self, draft: &mut Draft) -> Result<()> {
        let mut names = vec![self.value_name()?];
        self.pretty("= % to % step % :end", draft)?;
        if self.cursor.eat("iter_args") {
            names.extend(self.list("(", ")", |parser| {
                let name = parser.value_name()?;
                parser.cursor.expect("=")?;
                draft.operands.push(parser.operand()?);
                Ok(name)
            })?);
        }
        self.arrow(draft)?;
        let counter = if self.cursor.eat(":") { self.ty()? } else { scalar(ElementType::I64) };
        let types = [&counter].into_iter().chain(&draft.results);
        let argument = |((value_name, location), ty): (_, &Type)| Argument {
            value_name,
            ..unnamed(ty.clone(), location)
        };
        draft.regions.push(self.region(names.into_iter().zip(types).map(argument).collect())?.0);
        Ok(())
    }

    /// An ordinary function that calls definitions itself becomes one, and then a use of it.
    pub(super) fn outline_tfr_ops(&mut self, function: &mut Function) -> Result<()> {
        let Some(body) = &function.body else { return Ok(()) };
        if !body.ops.iter().any(|op| op.name.starts_with("tfr.")) {
            return Ok(());
        }
        let name = format!("tf.{}.body{}", function.name, self.module.functions().len());
        self.module.composites.add(Function { name: name.as_str().into(), ..function.clone() })?;
        let parameters: Vec<_> = function.parameters.iter().map(|p| p.ty.clone()).collect();
        let (count, location) = (parameters.len() as u32, function.location);
        let results = count..count + function.results.len() as u32;
        let op = |name: &str, operands: std::ops::Range<u32>, results, attributes| Op {
            name: name.into(),
            operands: operands.collect(),
            results,
            attributes,
            regions: Vec::new(),
            location,
        };
        let inline = Attributes(vec![("_inline".into(), Attribute::Unit)]);
        let ops = vec![
            op(&name, 0..count, results.clone(), inline),
            op("func.return", results, 0..0, Attributes::default()),
        ];
        function.body = Some(Region { parameters: (0..count).collect(), ops });
        function.types = [parameters, function.results.clone()].concat();
        Ok(())
    }
}
