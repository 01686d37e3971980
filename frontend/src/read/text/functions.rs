//! Modules and functions. The functions of nested modules join the outermost one.

use hlo::{Error, Location, Result};

use super::Parser;
use super::ops::Argument;
use crate::source::{Attribute, Attributes, Function, Name, Parameter, Region, Type};

/// Module-level ops that say nothing about what a function computes.
const IGNORED: [&str; 2] = ["sdy.mesh", "tf_saved_model.asset"];

impl<'t> Parser<'t> {
    /// Reads up to a closing brace or the end of the text.
    pub(super) fn module_items(&mut self) -> Result<()> {
        while !self.cursor.at_end() && !self.cursor.sees("}") {
            let start = self.cursor;
            if matches!(self.cursor.peek(), b'#' | b'!') {
                self.alias_definition()?;
                continue;
            }
            if self.cursor.sees("{-#") {
                let end = memchr::memmem::find(self.cursor.rest(), b"#-}");
                let end = end.ok_or_else(|| start.error("the file ends inside this section"))?;
                self.cursor.advance(end + "#-}".len());
                continue;
            }
            let is_generic = self.cursor.sees("\"");
            let name = self.word_or_string("a function or a module")?;
            match &*name {
                "module" | "builtin.module" => self.nested(|parser| parser.module(is_generic))?,
                "func" | "func.func" | "builtin.func" | "tfr.func" => {
                    self.values = Default::default();
                    let location = self.cursor.location_from(start.position);
                    let function = match is_generic {
                        true => self.generic_function(location),
                        false => self.pretty_function(),
                    };
                    let mut function = function.map_err(|error| error.at(location))?;
                    if &*name == "tfr.func" {
                        self.module.composites.add(function)?;
                    } else {
                        self.outline_tfr_ops(&mut function)?;
                        self.module.add(function)?;
                    }
                }
                "tf_saved_model.global_tensor" => {
                    self.cursor = start;
                    self.global_tensor()?;
                }
                "tf_saved_model.session_initializer" => {
                    self.cursor = start;
                    let initializers = self.op()?.attributes;
                    self.module.initializers.extend(initializers.symbols().cloned());
                }
                name if IGNORED.contains(&name) => {
                    self.cursor = start;
                    self.op()?;
                }
                _ => return Err(start.expected("a function or a module")),
            }
            self.skip_location()?;
        }
        Ok(())
    }

    /// What a generic op without operands has before its region.
    fn generic_opening(&mut self, attributes: &mut Attributes) -> Result<()> {
        self.cursor.expect("(")?;
        self.cursor.expect(")")?;
        self.properties(attributes)?;
        self.cursor.expect("(")
    }

    fn generic_closing(&mut self, attributes: &mut Attributes) -> Result<()> {
        self.cursor.expect(")")?;
        self.optional_dictionary(attributes)?;
        self.cursor.expect(":")?;
        self.function_type().map(drop)
    }

    fn module(&mut self, is_generic: bool) -> Result<()> {
        let mut attributes = Attributes::default();
        if is_generic {
            self.generic_opening(&mut attributes)?;
        } else {
            if self.cursor.sees("@") {
                attributes.push("sym_name", Attribute::Symbol(self.symbol()?));
            }
            if self.cursor.eat("attributes") {
                self.optional_dictionary(&mut attributes)?;
            }
        }
        self.cursor.expect("{")?;
        if self.cursor.sigil_name(b'^', "a label").is_ok() {
            self.cursor.expect(":")?;
        }
        self.module_items()?;
        self.cursor.expect("}")?;
        if is_generic {
            self.generic_closing(&mut attributes)?;
        }
        self.module.attributes = attributes;
        Ok(())
    }

    fn pretty_function(&mut self) -> Result<Function> {
        let is_public =
            self.cursor.eat("public") || !(self.cursor.eat("private") || self.cursor.eat("nested"));
        let start = self.cursor.position;
        let name = self.symbol()?;
        let location = self.cursor.location_from(start);
        let mut arguments = self.list("(", ")", |parser| match parser.cursor.peek() {
            b'%' => parser.argument(),
            _ => {
                let mut argument = unnamed(parser.ty()?, location);
                parser.optional_dictionary(&mut argument.parameter.attributes)?;
                Ok(argument)
            }
        })?;
        let results = match self.cursor.eat("->") {
            true if self.cursor.sees("(") => self.list("(", ")", Self::annotated_type)?,
            true => vec![(self.ty()?, Attributes::default())],
            false => Vec::new(),
        };
        let (results, annotations): (_, Vec<_>) = results.into_iter().unzip();
        let mut attributes = Attributes::default();
        if self.cursor.eat("attributes") {
            self.optional_dictionary(&mut attributes)?;
        }
        let mut body = None;
        if self.cursor.sees("{") && !self.cursor.sees("{-#") {
            let region;
            // Parameters that have no names get them from the label of the body.
            let stated = Vec::from_iter(arguments.extract_if(.., |own| own.value_name.is_empty()));
            (region, arguments) = self.region(arguments)?;
            let ty = |argument: &Argument| argument.parameter.ty.clone();
            if !stated.is_empty() && !stated.iter().map(ty).eq(arguments.iter().map(ty)) {
                let message = "the parameters of the body differ from those of the function";
                return Err(hlo::Error::new(message).at(location));
            }
            for (argument, stated) in arguments.iter_mut().zip(stated) {
                argument.parameter.attributes = stated.parameter.attributes;
            }
            body = Some(region);
        }
        let mut function = Function {
            is_public,
            attributes,
            ..self.function(name, arguments, results, body, location)
        };
        if annotations.iter().any(|annotation| !annotation.0.is_empty()) {
            function.annotate_results(annotations.into_iter());
        }
        Ok(function)
    }

    fn annotated_type(&mut self) -> Result<(Type, Attributes)> {
        let (ty, mut annotation) = (self.ty()?, Attributes::default());
        self.optional_dictionary(&mut annotation)?;
        Ok((ty, annotation))
    }

    fn generic_function(&mut self, location: Location) -> Result<Function> {
        let mut attributes = Attributes::default();
        self.generic_opening(&mut attributes)?;
        let (region, mut arguments) = self.region(Vec::new())?;
        self.generic_closing(&mut attributes)?;
        let ty = attributes.get("function_type").or(attributes.get("type"));
        let Some(Attribute::Type(Type::Function(ty))) = ty else {
            return Err(Error::new("the attribute `function_type` is missing"));
        };
        let body = Some(region).filter(|region| !region.ops.is_empty());
        if body.is_none() {
            arguments = ty.parameters.iter().map(|ty| unnamed(ty.clone(), location)).collect();
        }
        hlo::require!(
            arguments.iter().map(|argument| &argument.parameter.ty).eq(&ty.parameters),
            "the parameters of the body differ from those of `function_type`"
        );
        let annotations = attributes.get("arg_attrs").and_then(Attribute::list).unwrap_or_default();
        for (argument, annotation) in arguments.iter_mut().zip(annotations) {
            argument.parameter.attributes = annotation.dictionary().cloned().unwrap_or_default();
        }
        let is_public = attributes.text("sym_visibility").unwrap_or("public") == "public";
        let (name, results) = (attributes.text("sym_name")?.into(), ty.results.clone());
        Ok(Function {
            is_public,
            attributes,
            ..self.function(name, arguments, results, body, location)
        })
    }

    fn function(
        &mut self,
        name: Name,
        arguments: Vec<Argument<'t>>,
        results: Vec<Type>,
        body: Option<Region>,
        location: Location,
    ) -> Function {
        let parameter = |Argument { value_name, mut parameter }: Argument| {
            let written = value_name.trim_start_matches('%');
            let is_numbered = written.trim_start_matches("arg").bytes().all(|b| b.is_ascii_digit());
            parameter.name = parameter.name.or((!is_numbered).then(|| written.into()));
            parameter
        };
        Function {
            name,
            is_public: true,
            parameters: arguments.into_iter().map(parameter).collect(),
            results,
            attributes: Attributes::default(),
            body,
            types: std::mem::take(&mut self.values.types),
            location,
        }
    }
}

pub fn unnamed<'t>(ty: Type, location: Location) -> Argument<'t> {
    let parameter = Parameter { name: None, ty, attributes: Attributes::default(), location };
    Argument { value_name: "", parameter }
}
