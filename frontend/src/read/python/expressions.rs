//! Expressions. Operators apply to attributes; tensors only go through ops.

use hlo::Result;

use super::lines::Token;
use super::syntax::{Argument, Expression, Form};
use super::writer::{Kind, Value, Writer, symbol};
use crate::source::Signature;
use crate::source::element_named;
use crate::source::{Attribute, Element, Type};

/// The arguments of a call, for each of `names`.
pub fn in_order<'e, 't>(
    arguments: &'e [Argument<'t>],
    names: &[&str],
) -> Result<Vec<Option<&'e Expression<'t>>>> {
    let mut ordered = vec![None; names.len()];
    for (position, (keyword, value)) in arguments.iter().enumerate() {
        let position = keyword
            .map_or(Some(position), |keyword| names.iter().position(|name| *name == keyword.text));
        match (position.and_then(|position| ordered.get_mut(position)), keyword) {
            (Some(slot @ None), _) => *slot = Some(value),
            // Every op takes a name for its node.
            (None, Some(Token { text: "name", .. })) => {}
            _ => {
                let message = format!(
                    "unexpected or repeated argument; the parameters are: {}",
                    names.join(", ")
                );
                return Err(keyword.unwrap_or(value.token).error(message));
            }
        }
    }
    Ok(ordered)
}

impl<'t> Writer<'_, 't> {
    pub fn single(&mut self, expression: &Expression<'t>) -> Result<Value> {
        match self.values(expression)?[..] {
            [value] => Ok(value),
            ref values => Err(expression
                .token
                .error(format!("expected one value, found {}: unpack them", values.len()))),
        }
    }

    /// Only a call has other than one.
    pub fn values(&mut self, expression: &Expression<'t>) -> Result<Vec<Value>> {
        if let Some(values) = self.in_gradient(expression)? {
            return Ok(values);
        }
        let token = expression.token;
        Ok(vec![match &expression.form {
            Form::Call(callee, arguments) => return self.invoke(callee, arguments),
            Form::Literal(value) => self.constant(value),
            Form::Name => *self.variables.get(token.text).ok_or_else(|| {
                token.error(format!(
                    "`{}` is not defined here, or not with one type on every path",
                    token.text
                ))
            })?,
            Form::List(items) | Form::Tuple(items) => {
                let items =
                    items.iter().map(|item| self.single(item)).collect::<Result<Vec<_>>>()?;
                self.list(
                    &items,
                    items.iter().any(|item| matches!(item.kind, Kind::Tensor | Kind::List)),
                    token,
                )?
            }
            Form::Member(owner) => self.member(owner, token)?,
            Form::Index(operands) => {
                let (whole, index) = (self.single(&operands[0])?, self.single(&operands[1])?);
                self.element(whole, index, token)?
            }
            Form::Negation(operand) => match operand.form {
                Form::Literal(Attribute::Integer(value)) => {
                    self.constant(&Attribute::Integer(-value))
                }
                Form::Literal(Attribute::Float(value)) => self.constant(&Attribute::Float(-value)),
                _ => {
                    let operands = [self.constant(&Attribute::Integer(-1)), self.single(operand)?];
                    self.binary(Token { text: "*", ..token }, operands)?
                }
            },
            Form::Binary(operands) => {
                let operands = [self.single(&operands[0])?, self.single(&operands[1])?];
                self.binary(token, operands)?
            }
        }])
    }

    pub fn list(&mut self, items: &[Value], of_tensors: bool, at: Token) -> Result<Value> {
        let convert =
            |&item| if of_tensors { self.convert(item, Kind::Tensor, at) } else { Ok(item) };
        let items = items.iter().map(convert).collect::<Result<Vec<_>>>()?;
        Ok(self.call(
            "\"tfr.build_list\"",
            &items,
            &[if of_tensors { Kind::List } else { Kind::Attribute }],
        )[0])
    }

    fn member(&mut self, owner: &Expression<'t>, name: Token) -> Result<Value> {
        if !self.variables.contains_key(owner.token.text)
            && let Some(element) = element_named(name.text)
        {
            return Ok(self.constant(&Attribute::Type(Type::Scalar(Element::Plain(element)))));
        }
        let unsupported =
            || name.error(format!("`.{}` is not supported here in a composite", name.text));
        let (op, kind) = match name.text {
            "shape" => ("get_shape", Kind::Shape),
            "dtype" => ("get_element_type", Kind::Attribute),
            _ => return Err(unsupported()),
        };
        let tensor =
            Some(self.single(owner)?).filter(|x| x.kind == Kind::Tensor).ok_or_else(unsupported)?;
        Ok(self.op(kind, format!("tfr.{op} {tensor} -> {kind}")))
    }

    pub fn element(&mut self, whole: Value, index: Value, at: Token) -> Result<Value> {
        let index = self.convert(index, Kind::Integer, at).map(|index| self.index(index))?;
        match whole.kind {
            Kind::List => Ok(self.op(
                Kind::Tensor,
                format!(
                    "tfr.get_element {whole}[{index}] : (!tfr.tensor_list, index) -> !tfr.tensor"
                ),
            )),
            Kind::Shape | Kind::Attribute => {
                Ok(self.size(format!("shape.get_extent {whole}, {index} : {}, index", whole.kind)))
            }
            other => Err(at.error(format!(
                "indexing {} is not supported in a composite",
                other.description()
            ))),
        }
    }

    fn size(&mut self, op: String) -> Value {
        let size = self.op(Kind::Integer, format!("{op} -> !shape.size"));
        let index = self.op(Kind::Integer, format!("shape.size_to_index {size} : !shape.size"));
        self.integer(index)
    }

    pub fn binary(&mut self, operator: Token, [a, b]: [Value; 2]) -> Result<Value> {
        if self.operation.is_some() && (a.kind == Kind::Tensor || b.kind == Kind::Tensor) {
            return self.on_tensors(operator, [a, b]);
        }
        let is_number = |value: Value| matches!(value.kind, Kind::Integer | Kind::Float);
        let is_equality = matches!(operator.text, "==" | "!=");
        let is_list = |value: Value| matches!(value.kind, Kind::Attribute | Kind::Shape);
        if is_equality && is_list(a) && is_list(b) {
            let equal = self.op(Kind::Bool, format!("tfr.equal {a}, {b} -> i1"));
            if operator.text == "==" {
                return Ok(equal);
            }
            let operands = [equal, self.constant(&Attribute::Bool(true))];
            return self.binary(operator, operands);
        }
        if !(is_number(a) && is_number(b) && operator.text != "@"
            || is_equality && a.kind == Kind::Bool && b.kind == Kind::Bool)
        {
            let (a, b) = (a.kind.description(), b.kind.description());
            return Err(operator.error(format!(
                "this operator is not supported on {a} and {b}; tensors need an op of `tf.raw_ops`"
            )));
        }
        let is_float = a.kind == Kind::Float || b.kind == Kind::Float || operator.text == "/";
        let kind = if is_float { Kind::Float } else { a.kind };
        let (a, b) = (self.convert(a, kind, operator)?, self.convert(b, kind, operator)?);
        let (integer, float, result) = match operator.text {
            "+" => ("addi", "addf", kind),
            "-" => ("subi", "subf", kind),
            "*" => ("muli", "mulf", kind),
            "/" => ("divf", "divf", kind),
            "==" => ("cmpi eq,", "cmpf oeq,", Kind::Bool),
            "!=" => ("cmpi ne,", "cmpf une,", Kind::Bool),
            "<" => ("cmpi slt,", "cmpf olt,", Kind::Bool),
            "<=" => ("cmpi sle,", "cmpf ole,", Kind::Bool),
            ">" => ("cmpi sgt,", "cmpf ogt,", Kind::Bool),
            _ => ("cmpi sge,", "cmpf oge,", Kind::Bool),
        };
        Ok(self.op(
            result,
            format!("arith.{} {a}, {b} : {kind}", if is_float { float } else { integer }),
        ))
    }

    fn invoke(
        &mut self,
        callee: &Expression<'t>,
        arguments: &[Argument<'t>],
    ) -> Result<Vec<Value>> {
        let (name, composites) = (callee.token, self.composites);
        match (&callee.form, name.text, arguments) {
            (Form::Member(shape), "as_list", []) => return self.values(shape),
            (Form::Name, "len", [(None, whole)]) => {
                return Ok(vec![match self.single(whole)? {
                    list @ Value { kind: Kind::List, .. } => {
                        let length =
                            self.op(Kind::Integer, format!("tfr.get_length {list} -> index"));
                        self.integer(length)
                    }
                    sizes => {
                        let sizes = self.convert(sizes, Kind::Attribute, name)?;
                        self.size(format!("shape.rank {sizes} : {}", sizes.kind))
                    }
                }]);
            }
            (Form::Name, text, _) if let Some(helper) = text.strip_prefix("_tfr_quant_") => {
                return self.quantized(helper, name, arguments);
            }
            _ => {}
        }
        let is_bare = matches!(callee.form, Form::Name);
        let is_op =
            matches!(&callee.form, Form::Member(module) if module.token.text.ends_with("ops"));
        let composite = composites.iter().find(|c| {
            if is_bare { c.function.text == name.text } else { c.signature.name == name.text }
        });
        match (self.vocabulary.signature(name.text).filter(|_| is_op), composite) {
            (Some(signature), _) => self.apply(signature, None, name, arguments),
            (None, Some(composite)) => self.apply(
                &composite.signature,
                is_bare.then_some(&composite.parameters[..]),
                name,
                arguments,
            ),
            _ => Err(name.error(format!(
                "`{}` is neither a supported op of `tf.raw_ops` nor a composite of this file",
                name.text
            ))),
        }
    }

    pub fn apply(
        &mut self,
        signature: &Signature,
        parameters: Option<&[Token]>,
        at: Token,
        arguments: &[Argument<'t>],
    ) -> Result<Vec<Value>> {
        let inputs = signature.inputs.iter().map(|port| (&*port.name, Kind::of_port(port), None));
        let settings =
            signature.settings.iter().map(|s| (&*s.name, Kind::of_setting(s), s.default.as_ref()));
        let slots: Vec<_> = inputs.chain(settings).collect();
        let names: Vec<_> = match parameters {
            Some(parameters) => parameters.iter().map(|name| name.text).collect(),
            None => slots.iter().map(|(name, ..)| *name).collect(),
        };
        let mut operands = Vec::new();
        let given = in_order(arguments, &names)?.into_iter().chain(std::iter::repeat(None));
        for ((name, kind, default), given) in slots.into_iter().zip(given) {
            let value = match (given, default) {
                (Some(Expression { form: Form::List(items) | Form::Tuple(items), .. }), _)
                    if kind == Kind::List =>
                {
                    let items =
                        items.iter().map(|item| self.single(item)).collect::<Result<Vec<_>>>()?;
                    self.list(&items, true, at)?
                }
                (Some(given), _) => self.single(given)?,
                (None, Some(default)) => self.constant(default),
                (None, None) => return Err(at.error(format!("the argument `{name}` is missing"))),
            };
            operands.push(self.convert(value, kind, given.map_or(at, |given| given.token))?);
        }
        let results: Vec<_> = signature.outputs.iter().map(Kind::of_port).collect();
        Ok(self.call(&format!("tfr.call @{}", symbol(&signature.name)), &operands, &results))
    }

    fn quantized(
        &mut self,
        helper: &str,
        at: Token,
        arguments: &[Argument<'t>],
    ) -> Result<Vec<Value>> {
        let operands =
            arguments.iter().map(|(_, value)| self.single(value)).collect::<Result<Vec<_>>>()?;
        let results = match (helper, &operands[..]) {
            ("raw_data", [x]) => vec![x.kind],
            ("qparam", [_]) | ("act_range", [_, _, _]) => vec![Kind::Tensor; 2],
            ("scale_factor", [_, _]) | ("rescale", [_, _, _]) => vec![Kind::Tensor],
            _ => {
                return Err(
                    at.error(format!("there is no such helper with {} arguments", operands.len()))
                );
            }
        };
        Ok(self.call(&format!("tfr.quant_{helper}"), &operands, &results))
    }
}
