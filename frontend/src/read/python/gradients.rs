//! Functions with a `@RegisterGradient` decorator. They are ordinary Python to TensorFlow, so they may also use
//! operators on tensors and the commonest functions of its API. One that cannot be translated is kept as a
//! refusal, since only a gradient that reaches it is at fault.

use hlo::Result;

use super::lines::{Line, Token};
use super::syntax::{Argument, Expression, Form, Parser};
use super::writer::{Kind, Value, Writer, joined, symbol};
use super::{Composite, annotated, string};
use crate::source::{Attribute, Definitions, Vocabulary, composite_key, spelled};

/// A function, its op, and its parameters in the order of the op's.
const FUNCTIONS: &[(&str, &str, &[&str])] = &[
    ("broadcast_to", "BroadcastTo", &["input", "shape"]),
    ("cast", "Cast", &["x", "dtype"]),
    ("clip_by_value", "ClipByValue", &["t", "clip_value_min", "clip_value_max"]),
    ("concat", "ConcatV2", &["values", "axis"]),
    ("divide", "RealDiv", &["x", "y"]),
    ("matmul", "BatchMatMulV2", &["a", "b", "transpose_a", "transpose_b"]),
    ("multiply", "Mul", &["x", "y"]),
    ("negative", "Neg", &["x"]),
    ("reduce_max", "Max", &["input_tensor", "axis", "keepdims"]),
    ("reduce_mean", "Mean", &["input_tensor", "axis", "keepdims"]),
    ("reduce_min", "Min", &["input_tensor", "axis", "keepdims"]),
    ("reduce_sum", "Sum", &["input_tensor", "axis", "keepdims"]),
    ("squeeze", "Squeeze", &["input", "axis"]),
    ("stack", "Pack", &["values", "axis"]),
    ("subtract", "Sub", &["x", "y"]),
    ("transpose", "Transpose", &["a", "perm"]),
    ("where", "SelectV2", &["condition", "x", "y"]),
];

/// These take what the ops of their names do.
const NAMESAKES: &str = "abs add add_n conj conv2d_backprop_filter conv2d_backprop_input cos equal erf exp \
    expand_dims fill floor greater greater_equal identity less less_equal log log1p logical_and logical_not \
    logical_or maximum minimum not_equal ones_like pow rank reciprocal relu reshape rsqrt shape shape_n sigmoid \
    sign sin size softplus sqrt square stop_gradient tanh tile zeros_like";

/// The name of a gradient's first parameter, and the lists that it holds.
#[derive(Clone, Copy)]
pub struct Operation<'t> {
    name: &'t str,
    inputs: Value,
    outputs: Value,
    /// The first of the attributes. The others have the next numbers.
    settings: Value,
}

/// The `tfr.func` for the function on `line`, if its decorator names an op.
pub fn translate<'t>(
    source: &str,
    composites: &[Composite<'t>],
    [decorator, line]: [&Line<'t>; 2],
    vocabulary: &dyn Vocabulary,
) -> Option<(String, String)> {
    let Form::Call(_, arguments) = super::decorator_call(decorator).ok()?.form else { return None };
    let name = string(&arguments.first()?.1).ok()?;
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(())?;
    let own =
        composites.iter().find(|own| composite_key(&own.signature.name) == composite_key(name));
    let head = format!("tfr.func @{}{}", symbol(name), Definitions::GRADIENT);
    let elsewhere =
        || decorator.tokens[0].error("it must be in the file that defines the composite");
    let text = own
        .ok_or_else(elsewhere)
        .and_then(|own| Writer::new(composites, own, vocabulary).gradient(&head, line));
    let refusal = |error: hlo::Error| {
        let start = crate::read::span(error.location).map_or(0, |span| span.start);
        let reason = format!(
            "{} (line {} of its file)",
            error.message,
            1 + source[..start].matches('\n').count()
        );
        format!(
            "{head}() -> () attributes {{tfr.refusal = {}}} {{\n  tfr.return\n}}\n",
            spelled(&Attribute::String(reason.into()))
        )
    };
    Some((composite_key(name), text.unwrap_or_else(refusal) + "\n"))
}

impl<'t> Writer<'_, 't> {
    fn gradient(mut self, head: &str, line: &Line<'t>) -> Result<String> {
        let mut parser = Parser::new(line);
        parser.expect("def")?;
        self.function = parser.name()?;
        let is_variadic =
            line.tokens.iter().take_while(|token| token.text != ")").any(|token| token.text == "*");
        let (names, signature) = (parser.parameters()?, &self.own.signature);
        parser.eat("->").then(|| parser.expression()).transpose()?;
        let body = parser.suite(line, 0)?;
        let has_list = signature.outputs.iter().any(|port| port.count.is_some());
        if names.len() < 2
            || !is_variadic && !has_list && names.len() != 1 + signature.outputs.len()
        {
            return Err(self
                .function
                .error("expected a parameter for the op, and one for each of its outputs"));
        }
        let [inputs, outputs, cotangents] = [Kind::List; 3].map(|kind| self.value(kind));
        let mut parameters = Vec::from_iter(
            [inputs, outputs, cotangents].map(|list| format!("{list}: {}", list.kind)),
        );
        self.operation = Some(Operation {
            name: names[0].text,
            inputs,
            outputs,
            settings: cotangents.later(1, Kind::Attribute),
        });
        for setting in &signature.settings {
            parameters.push(format!(
                "{}: {}",
                self.value(Kind::of_setting(setting)),
                annotated(setting)
            ));
        }
        if is_variadic && names.len() > 2 {
            return Err(self
                .function
                .error("expected either a name for each gradient, or one `*` for all"));
        }
        for (number, name) in names[1..].iter().enumerate() {
            let index = self.constant(&Attribute::Integer(number as i64));
            let value =
                if is_variadic { cotangents } else { self.element(cotangents, index, *name)? };
            self.variables.insert(name.text, value);
        }
        let results = self.finish(&Vec::from_iter(&body))?;
        self.terminate("tfr.return", &results);
        Ok(format!(
            "{head}({}) -> ({}) {{\n{}}}\n",
            joined(parameters),
            Kind::List,
            self.lines.concat()
        ))
    }

    /// What a gradient returns, as one list.
    pub fn gradients(&mut self, returned: &Expression<'t>) -> Result<Value> {
        let items = match &returned.form {
            Form::List(items) | Form::Tuple(items) => {
                items.iter().map(|item| self.single(item)).collect::<Result<_>>()?
            }
            _ => self.values(returned)?,
        };
        if let [list @ Value { kind: Kind::List, .. }] = items[..] {
            Ok(list)
        } else {
            self.list(&items, true, returned.token)
        }
    }

    /// The values of an expression, if it is one that only a gradient may have.
    pub fn in_gradient(&mut self, expression: &Expression<'t>) -> Result<Option<Vec<Value>>> {
        let (Some(operation), token) = (self.operation, expression.token) else { return Ok(None) };
        let is_op = |owner: &Expression| {
            matches!(owner.form, Form::Name) && owner.token.text == operation.name
        };
        Ok(Some(vec![match (&expression.form, token.text) {
            (Form::Name, "None") => {
                let nothing = self.constant(&Attribute::Bool(false));
                self.convert(nothing, Kind::Tensor, token)?
            }
            (Form::Member(owner), "inputs") if is_op(owner) => operation.inputs,
            (Form::Member(owner), "outputs") if is_op(owner) => operation.outputs,
            (Form::Call(callee, arguments), _) if let Form::Member(owner) = &callee.form => {
                match (token.text, &arguments[..]) {
                    ("get_attr", [(_, name)]) if is_op(owner) => self.setting(operation, name)?,
                    _ if owner.token.text == "raw_ops" || owner.token.text.starts_with("gen_") => {
                        return Ok(None);
                    }
                    _ => return self.function_of_api(token, arguments),
                }
            }
            _ => return Ok(None),
        }]))
    }

    fn setting(&mut self, operation: Operation, name: &Expression) -> Result<Value> {
        let (signature, text) = (&self.own.signature, string(name)?);
        if let Some(position) = signature.settings.iter().position(|setting| setting.name == text) {
            return Ok(operation
                .settings
                .later(position, Kind::of_setting(&signature.settings[position])));
        }
        // An attribute that follows from the inputs. Those after a list have no fixed place.
        let list = signature.inputs.iter().position(|port| port.count.is_some());
        if list.is_some_and(|list| signature.inputs[list].count.as_deref() == Some(text)) {
            let all =
                self.op(Kind::Integer, format!("tfr.get_length {} -> index", operation.inputs));
            let operands = [
                self.integer(all),
                self.constant(&Attribute::Integer(signature.inputs.len() as i64 - 1)),
            ];
            return self.binary(Token { text: "-", ..name.token }, operands);
        }
        let position = signature.inputs.iter().position(|port| port.element == text);
        let position = position
            .ok_or_else(|| name.token.error(format!("the composite has no attribute {text:?}")))?;
        let back =
            if list.is_some_and(|list| list < position) { signature.inputs.len() } else { 0 };
        let index = self.constant(&Attribute::Integer(position as i64 - back as i64));
        let input = self.element(operation.inputs, index, name.token)?;
        Ok(self.op(Kind::Attribute, format!("tfr.get_element_type {input} -> {}", Kind::Attribute)))
    }

    fn function_of_api(
        &mut self,
        name: Token<'t>,
        arguments: &[Argument<'t>],
    ) -> Result<Option<Vec<Value>>> {
        let renamed = FUNCTIONS.iter().find(|row| row.0 == name.text);
        let namesake = NAMESAKES.split_whitespace().find(|&own| own == name.text);
        let Some(signature) =
            renamed.map(|row| row.1).or(namesake).and_then(|op| self.vocabulary.signature(op))
        else {
            return Ok(None);
        };
        let names =
            renamed.map(|row| Vec::from_iter(row.2.iter().map(|&text| Token { text, ..name })));
        let keyword = renamed.and_then(|row| row.2.get(1).copied()).unwrap_or_default();
        let has_axes = arguments
            .iter()
            .enumerate()
            .any(|(position, (own, _))| own.map_or(position == 1, |own| own.text == keyword));
        let takes_all = name.text.starts_with("reduce_") || name.text == "transpose";
        if let (Some((_, x)), true) = (arguments.first(), takes_all && !has_axes) {
            let x = self.single(x)?;
            let back = self.constant(&Attribute::Integer(-1));
            let rank = self.raw("Rank", &[x], name)?;
            let last = self.raw("AddV2", &[rank, back], name)?;
            let axes = self.raw("Range", &[last, back, back], name)?;
            // No Python name can be this one.
            self.variables.insert("all axes", axes);
            let axes = Expression { form: Form::Name, token: Token { text: "all axes", ..name } };
            let arguments = [arguments, &[(Some(Token { text: keyword, ..name }), axes)]].concat();
            return self.apply(signature, names.as_deref(), name, &arguments).map(Some);
        }
        self.apply(signature, names.as_deref(), name, arguments).map(Some)
    }

    /// An operator with a tensor on either side.
    pub fn on_tensors(&mut self, operator: Token, operands: [Value; 2]) -> Result<Value> {
        let op = match operator.text {
            "+" => "AddV2",
            "-" => "Sub",
            "*" => "Mul",
            "/" => "RealDiv",
            "@" => "BatchMatMulV2",
            "==" => "Equal",
            "!=" => "NotEqual",
            "<" => "Less",
            "<=" => "LessEqual",
            ">" => "Greater",
            _ => "GreaterEqual",
        };
        self.raw(op, &operands, operator)
    }

    fn raw(&mut self, op: &str, operands: &[Value], at: Token) -> Result<Value> {
        let operands: Vec<_> =
            operands.iter().map(|&x| self.convert(x, Kind::Tensor, at)).collect::<Result<_>>()?;
        Ok(self.call(&format!("tfr.call @{}", symbol(op)), &operands, &[Kind::Tensor])[0])
    }
}
