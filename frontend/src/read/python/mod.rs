//! Python's `@Composite` functions and their gradients, translated to `tfr.func` text without running Python.
//!
//! The parser is ours because `ruff_python_parser` brings about 50 crates, one of which needs a C
//! compiler. Everything else in the file is passed over. Locations in errors are for [`crate::read::span`].

mod expressions;
mod gradients;
mod lines;
mod statements;
mod syntax;
mod writer;

use std::collections::BTreeSet;
use std::fmt::Write;

use hlo::Result;
use lines::{Line, Token};
use syntax::{Expression, Form, Parser, Statement};
use writer::{Kind, Writer, symbol};

use crate::source::{Attribute, Port, Setting, Signature, Vocabulary, composite_key, spelled};

struct Composite<'t> {
    function: Token<'t>,
    parameters: Vec<Token<'t>>,
    body: Vec<Statement<'t>>,
    signature: Signature,
    /// The calls of `REGISTER_OP`'s builder: a method and its string.
    registration: Vec<(&'static str, String)>,
}

/// The composites of one file.
pub struct File<'t> {
    composites: Vec<Composite<'t>>,
    text: &'t str,
    lines: Vec<Line<'t>>,
}

impl<'t> File<'t> {
    pub fn parse(text: &'t str) -> Result<Self> {
        let (mut composites, mut decorator) = (Vec::<Composite>::new(), None);
        let mut names = BTreeSet::new();
        let lines = lines::read(text)?;
        for line in &lines {
            let mut head =
                line.tokens.iter().map(|token| token.text).take_while(|text| *text != "(");
            match line.tokens[0].text {
                "@" if head.any(|word| word == "Composite") => {
                    decorator = Some(decorator_call(line)?)
                }
                "@" => {}
                _ if let Some(decorator) = decorator.take() => {
                    let composite = Composite::new(&decorator, line)?;
                    let name = &composite.signature.name;
                    if !names.insert(composite_key(name)) {
                        return Err(decorator
                            .token
                            .error(format!("the composite {name} is already defined")));
                    }
                    composites.push(composite);
                }
                _ => {}
            }
        }
        hlo::require!(
            !composites.is_empty(),
            "the file has no function with a `@Composite` decorator"
        );
        Ok(Self { composites, text, lines })
    }

    /// A definition and a declaration for each composite.
    pub fn to_tfr(&self, vocabulary: &dyn Vocabulary) -> Result<String> {
        let mut text = String::new();
        for composite in &self.composites {
            text += &Writer::new(&self.composites, composite, vocabulary).function()?;
            text += &composite.declaration();
        }
        let mut names = BTreeSet::new();
        for (position, decorator) in self.lines.iter().enumerate() {
            let mut head =
                decorator.tokens.iter().map(|token| token.text).take_while(|text| *text != "(");
            if head.next() == Some("@")
                && head.any(|word| word == "RegisterGradient")
                && let Some(line) =
                    self.lines[position..].iter().find(|line| line.tokens[0].text != "@")
                && let Some((name, function)) =
                    gradients::translate(self.text, &self.composites, [decorator, line], vocabulary)
            {
                if !names.insert(name) {
                    return Err(decorator.tokens[0].error("this op has a gradient already"));
                }
                text += &function;
            }
        }
        Ok(text)
    }

    /// The C++ that makes the ops known to TensorFlow.
    pub fn to_registrations(&self) -> String {
        let mut text =
            String::from("#include \"tensorflow/core/framework/op.h\"\n\nnamespace tensorflow {\n");
        for composite in &self.composites {
            write!(text, "\nREGISTER_OP(\"{}\")", composite.signature.name).unwrap();
            for (method, string) in &composite.registration {
                let string =
                    string.replace('\'', "\"").replace('"', "'").replace(char::is_control, " ");
                write!(text, "\n    .{method}(\"{string}\")").unwrap();
            }
            text += ";\n";
        }
        text + "\n}  // namespace tensorflow\n"
    }
}

fn decorator_call<'t>(line: &Line<'t>) -> Result<Expression<'t>> {
    let mut parser = Parser::new(line);
    parser.expect("@").and_then(|()| parser.expression())
}

fn string<'e>(expression: &'e Expression) -> Result<&'e str> {
    let text = if let Form::Literal(value) = &expression.form { value.text() } else { None };
    text.ok_or_else(|| expression.token.error("expected a string"))
}

impl<'t> Composite<'t> {
    fn new(decorator: &Expression<'t>, line: &Line<'t>) -> Result<Self> {
        const ARGUMENTS: [&str; 5] = ["op_name", "inputs", "attrs", "derived_attrs", "outputs"];
        let given =
            if let Form::Call(_, arguments) = &decorator.form { &arguments[..] } else { &[] };
        let given = expressions::in_order(given, &ARGUMENTS)?;
        let name = given[0].ok_or_else(|| decorator.token.error("expected the name of the op"))?;
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_uppercase())
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        if !is_name(string(name)?) {
            return Err(name.token.error("expected a name such as 'MyOp'"));
        }
        let (inputs, settings, outputs, mut registration) = <(_, _, _, Vec<_>)>::default();
        let mut signature = Signature { name: string(name)?.into(), inputs, settings, outputs };
        for (argument, list) in ARGUMENTS.into_iter().zip(given).skip(1) {
            let Some(list) = list else { continue };
            let (Form::List(items) | Form::Tuple(items)) = &list.form else {
                return Err(list.token.error("expected a list of strings"));
            };
            for item in items {
                let text = string(item)?;
                let (method, added) = match argument {
                    "inputs" => {
                        ("Input", Port::parse(text).map(|port| signature.inputs.push(port)))
                    }
                    "outputs" => {
                        ("Output", Port::parse(text).map(|port| signature.outputs.push(port)))
                    }
                    "attrs" => (
                        "Attr",
                        Setting::parse(text).map(|setting| signature.settings.push(setting)),
                    ),
                    _ => ("Attr", Ok(())),
                };
                added.map_err(|error| item.token.error(error.message))?;
                registration.push((method, text.into()));
            }
        }

        let mut parser = Parser::new(line);
        parser.expect("def")?;
        let (function, parameters) = (parser.name()?, parser.parameters()?);
        parser.eat("->").then(|| parser.expression()).transpose()?;
        let (expected, found) =
            (signature.inputs.len() + signature.settings.len(), parameters.len());
        if expected != found {
            let message = format!(
                "expected {expected} parameters, one for each of `inputs` and `attrs`, found {found}"
            );
            return Err(function.error(message));
        }
        Ok(Self { function, parameters, body: parser.suite(line, 0)?, signature, registration })
    }

    fn declaration(&self) -> String {
        let Signature { name, inputs, settings, outputs } = &self.signature;
        let element = |port: &Port| match port.fixed_element() {
            Some(element) => format!("{}_", element.name().replace(['<', '>'], "")),
            None => port.element.clone(),
        };
        let ty = |port: &Port| match &port.count {
            Some(count) => format!("!tfr.tensor_list<{count}, {}>", element(port)),
            None => format!("!tfr.tensor<{}>", element(port)),
        };
        let parameters: Vec<_> =
            inputs.iter().map(ty).chain(settings.iter().map(annotated)).collect();
        let registered = self.registration.iter().filter(|(method, _)| *method == "Attr");
        let registered =
            registered.filter_map(|(_, text)| Some(text.split_once(':')?.0.trim().to_owned()));
        let ports = inputs
            .iter()
            .chain(outputs)
            .flat_map(|port| port.count.clone().into_iter().chain([element(port)]));
        let names = BTreeSet::from_iter(registered.chain(ports));
        format!(
            "tfr.func @{}_({}) -> ({}) attributes {{{}}}\n\n",
            symbol(name),
            parameters.join(", "),
            Vec::from_iter(outputs.iter().map(ty)).join(", "),
            Vec::from_iter(names.into_iter().map(|name| spelled(&Attribute::String(name.into()))))
                .join(", ")
        )
    }
}

/// The type and the attributes of a parameter.
fn annotated(setting: &Setting) -> String {
    let allowed = Some(Attribute::List(setting.allowed.clone().into()))
        .filter(|_| !setting.allowed.is_empty());
    let mut text = format!("{} {{tfr.name = \"{}\"", Kind::of_setting(setting), setting.name);
    let minimum = setting.minimum.map(Attribute::Integer);
    for (name, value) in
        [("default", &setting.default), ("allowed", &allowed), ("minimum", &minimum)]
    {
        text.extend(value.iter().map(|value| format!(", tfr.{name} = {}", spelled(value))));
    }
    text + "}"
}
