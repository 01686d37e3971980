//! An object's tensors as generated source code names and types them.
//!
//! A model's names may be any text. Identifiers made from them have a prefix, so that none is a
//! keyword or a macro, and comments quote them in plain ASCII.

use std::collections::HashSet;

use hlo::open::Condition;
use hlo::{Dim, ElementType, Kind, Shape, Symbol};
use runtime::object::{Description, Formulas};

/// Longer names are cut, in identifiers and in comments.
const LONGEST_NAME: usize = 80;

pub struct Port<'d> {
    pub identifier: String,
    /// For a result that has a name, the `outN` that it also goes by.
    alias: Option<String>,
    pub ty: Shape,
    name: Option<&'d str>,
}

pub struct Ports<'d> {
    pub arguments: Vec<Port<'d>>,
    pub results: Vec<Port<'d>>,
    pub variables: Vec<Port<'d>>,
    /// Each with the model's name for it. Here, in shapes and in conditions, a symbol's own name is
    /// its identifier.
    pub symbols: Vec<(Symbol, &'d str)>,
    pub conditions: Vec<String>,
    found: &'d [usize],
}

impl<'d> Ports<'d> {
    pub fn new(description: &'d Description) -> Self {
        let mut taken = HashSet::new();
        let mut identifier = |prefix: &str, name: Option<&str>| {
            let identifier = name.and_then(words).map(|words| format!("{prefix}_{words}"));
            identifier.filter(|identifier| taken.insert(identifier.clone()))
        };
        let formulas = description.formulas().expect("the compiler has read them back");
        let names = description.sizes.iter().flat_map(|sizes| &sizes.symbols).map(|own| &*own.name);
        let symbol = |(symbol, own): (&Symbol, &'d str)| {
            let name = identifier("dim", Some(own)).unwrap_or(format!("dim{}", symbol.number));
            (Symbol { name, ..symbol.clone() }, own)
        };
        let symbols = Vec::from_iter(formulas.symbols().into_iter().zip(names).map(symbol));
        let renamed =
            |size: &Dim| size.substituted(&|own| Dim::symbol(symbols[own.number].0.clone()));
        let mut port = |prefix: &str, name: Option<&'d str>, numbered: String, ty: &Shape| {
            let identifier = identifier(prefix, name);
            let ty = Shape { element: ty.element, dims: ty.dims.iter().map(renamed).collect() };
            let alias = (prefix == "out" && identifier.is_some()).then(|| numbered.clone());
            Port { identifier: identifier.unwrap_or(numbered), alias, ty, name }
        };
        let Description { arguments, result_names, variables, .. } = description;
        let Formulas { sizing, results, .. } = &formulas;
        let arguments = arguments.iter().zip(&sizing.arguments).map(|(argument, shape)| {
            let numbered = format!("arg{}", argument.position);
            port("in", argument.name.as_deref().filter(|&name| name != numbered), numbered, shape)
        });
        let arguments = arguments.collect();
        let results = results.iter().zip(0..).map(|(ty, n): (_, usize)| {
            let (name, numbered) =
                (result_names.get(n).and_then(Option::as_deref), format!("out{n}"));
            port("out", name.filter(|&name| name != numbered), numbered, ty)
        });
        let results = results.collect();
        let variables = variables.iter().zip(0..);
        let variables = variables
            .map(|(v, n)| port("var", Some(&v.name), format!("var{n}"), &(&v.ty.0).into()));
        let variables = variables.collect();
        let condition = |own: &Condition| {
            super::stated(&Condition { slack: renamed(&own.slack), ..own.clone() })
        };
        let conditions = sizing.conditions.iter().map(condition).collect();
        Self {
            arguments,
            results,
            variables,
            symbols,
            conditions,
            found: &description.found_results,
        }
    }

    /// The results whose sizes depend on the data.
    pub fn found(&self) -> impl Iterator<Item = &Port<'d>> {
        self.found.iter().map(|&number| &self.results[number])
    }

    pub fn finds_shapes(&self) -> bool {
        !self.found.is_empty()
    }

    pub fn is_open(&self) -> bool {
        !self.symbols.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Port<'d>> {
        self.arguments.iter().chain(&self.results).chain(&self.variables)
    }
}

impl Port<'_> {
    /// What the constants that give its size start with.
    pub fn prefixes(&self) -> impl Iterator<Item = String> {
        [&self.identifier].into_iter().chain(&self.alias).map(|own| own.to_ascii_uppercase())
    }

    /// Of a fixed shape, in scalars of [`Self::scalar`]. A complex number is two.
    pub fn length(&self) -> usize {
        self.ty.bytes().number() / self.ty.element.real().bytes()
    }

    /// The type in C and in Rust. Floats that those lack are their bits.
    pub fn scalar(&self) -> (String, String) {
        let element = self.ty.element.real();
        let bits = 8 * element.bytes();
        match element {
            ElementType::Bool => ("bool".into(), "bool".into()),
            ElementType::F32 => ("float".into(), "f32".into()),
            ElementType::F64 => ("double".into(), "f64".into()),
            _ if element.kind() == Kind::Signed => (format!("int{bits}_t"), format!("i{bits}")),
            _ => (format!("uint{bits}_t"), format!("u{bits}")),
        }
    }

    pub fn shape(&self) -> String {
        self.ty.dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ")
    }

    pub fn comment(&self) -> String {
        self.name.map_or(self.ty.to_string(), |name| format!("{}, {}", quoted(name), self.ty))
    }
}

fn words(name: &str) -> Option<String> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut joined = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    joined.truncate(LONGEST_NAME);
    Some(joined.trim_end_matches('_').to_owned()).filter(|joined| !joined.is_empty())
}

/// Text that can neither end a comment nor join lines, even as a trigraph.
pub fn quoted(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"*?\\\"`".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    let cut = if name.len() > LONGEST_NAME { "..." } else { "" };
    format!("\"{}\"{cut}", name.bytes().take(LONGEST_NAME).map(escape).collect::<String>())
}
