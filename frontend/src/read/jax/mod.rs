//! The files of `jax.export`: a portable artifact, and how to call it.
//!
//! Its `main` is given the signature that the user exported. The index of the platform becomes a
//! constant, the arguments that JAX dropped as unused come back, and open sizes get their names.

use std::sync::Arc;

use bytes::Bytes;
use hlo::{ElementType, Error, Listing, Result, require};

use super::flatbuffer::Table;
use super::platforms::choose_platform;
use super::{Format, Locations, bytecode};
use crate::source::{
    Attribute, Attributes, Dim, Element, Function, Module, Parameter, TensorType, Type, Value,
    Vocabulary,
};

pub const FORMAT: Format = Format::new(
    "jax.export",
    |_, contents| is_export(contents),
    |request| parse(&request.file.contents, request.vocabulary),
    Locations::Described(|file, location| {
        bytecode::describe(&artifact(&file.contents).ok()?, location)
    }),
);

mod slot {
    pub const ARGUMENTS: usize = 3;
    pub const RESULTS: usize = 5;
    pub const PLATFORMS: usize = 9;
    pub const MODULE: usize = 13;
    pub const KEPT_ARGUMENTS: usize = 15;
    /// Newer files list each distinct type once, and number those of the arguments and results.
    pub const DISTINCT_TYPES: usize = 19;
    pub const ARGUMENT_TYPES: usize = 22;
    pub const RESULT_TYPES: usize = 23;

    pub const SHAPE: usize = 1;
    pub const ELEMENT: usize = 2;
}

/// By JAX's code. Its `float0` is passed as booleans, and its keys as words.
const ELEMENTS: [ElementType; 30] = {
    use ElementType::*;
    [
        Bool,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        F16,
        F32,
        F64,
        C64,
        C128,
        BF16,
        I4,
        U4,
        F8E4M3B11FNUZ,
        F8E4M3FN,
        F8E4M3FNUZ,
        F8E5M2,
        F8E5M2FNUZ,
        Bool,
        F8E4M3,
        F8E3M4,
        F8E8M0FNU,
        F4E2M1FN,
        U32,
        U32,
        U32,
    ]
};
/// The codes of the types of keys, and how many words each has.
const KEY_WORDS: [(usize, usize); 3] = [(27, 2), (28, 4), (29, 4)];

/// The format has no magic number, so this goes by the form of its first table.
pub fn is_export(file: &[u8]) -> bool {
    const MOST_SLOTS: usize = 64;
    const LONGEST_HEADER: u32 = 1024;
    file.first_chunk().is_some_and(|&root| u32::from_le_bytes(root) < LONGEST_HEADER)
        && Table::root(file).is_ok_and(|root| {
            root.slot_count() <= MOST_SLOTS && root.has(slot::MODULE) && root.has(slot::PLATFORMS)
        })
}

/// The bytecode inside, which the module's locations refer to.
pub fn artifact(file: &Bytes) -> Result<Bytes> {
    Ok(file.slice(Table::root(file)?.vector(slot::MODULE, 1)?))
}

pub fn parse(file: &Bytes, vocabulary: &dyn Vocabulary) -> Result<Module> {
    let (root, mut module) = (Table::root(file)?, bytecode::parse(&artifact(file)?, vocabulary)?);
    let platforms = root.strings(slot::PLATFORMS)?;
    choose_platform(&mut module, platforms.iter().position(|name| *name == b"cpu").unwrap_or(0));

    let types = |listed, numbered, what| {
        if !root.has(numbered) {
            return root.tables(listed);
        }
        let distinct = root.tables(slot::DISTINCT_TYPES)?;
        let numbers = root.numbers(numbered, 4)?.into_iter();
        let types: Option<_> = numbers.map(|number| distinct.get(number).copied()).collect();
        types.ok_or_else(|| Error::new(format!("the file is corrupt: {what} has no type")))
    };
    let arguments = types(slot::ARGUMENTS, slot::ARGUMENT_TYPES, "an argument")?;
    let results = types(slot::RESULTS, slot::RESULT_TYPES, "a result")?;
    let main = module.entry(Some("main"))?;
    restore_arguments(
        module.function_mut(main),
        &arguments,
        &root.numbers(slot::KEPT_ARGUMENTS, 2)?,
    )?;
    let sizes = results.iter().map(|result| Ok(texts(&result.strings(slot::SHAPE)?)));
    module.function_mut(main).name_result_sizes(sizes.collect::<Result<_>>()?);
    Ok(module)
}

fn texts(all: &[&[u8]]) -> Attribute {
    Attribute::List(all.iter().map(|text| Attribute::String(text.to_vec().into())).collect())
}

/// The arguments that are `kept` end the parameters, after any sizes and tokens.
fn restore_arguments(main: &mut Function, arguments: &[Table], kept: &[usize]) -> Result<()> {
    let body = main.body.as_mut().ok_or_else(|| Error::new("`main` has no body"))?;
    require!(
        kept.len() <= main.parameters.len()
            && kept.is_sorted_by(|a, b| a < b)
            && kept.last().is_none_or(|&last| last < arguments.len()),
        "the file is corrupt: its list of arguments does not fit `main`"
    );
    let tokens = main.parameters.len() - kept.len();
    let parameters = main.parameters.split_off(tokens).into_iter();
    let mut kept = kept.iter().zip(parameters.zip(body.parameters.split_off(tokens))).peekable();
    for (number, argument) in arguments.iter().enumerate() {
        let (mut parameter, value) = match kept.next_if(|(kept, _)| **kept == number) {
            Some((_, used)) => used,
            None => {
                let (ty, attributes) = (argument_type(argument)?, Attributes::default());
                main.types.push(ty.clone());
                let parameter = Parameter { name: None, ty, attributes, location: main.location };
                (parameter, main.types.len() as Value - 1)
            }
        };
        let sizes = argument.strings(slot::SHAPE)?;
        if !sizes.iter().all(|size| size.iter().all(u8::is_ascii_digit)) {
            parameter.attributes.push(Listing::SIZES, texts(&sizes));
        }
        main.parameters.push(parameter);
        body.parameters.push(value);
    }
    Ok(())
}

fn argument_type(argument: &Table) -> Result<Type> {
    let code = argument.number(slot::ELEMENT, 1)?;
    let element = ELEMENTS.get(code).ok_or_else(|| {
        Error::new(format!(
            "an unused argument has an unknown type (code {code}): export without it"
        ))
    })?;
    let size = |text: &[u8]| str::from_utf8(text).ok()?.parse().ok();
    let sizes = argument.strings(slot::SHAPE)?.into_iter().map(size);
    let words = KEY_WORDS.iter().filter(|(key, _)| *key == code).map(|&(_, words)| Some(words));
    let dims = sizes.chain(words).map(|size| size.map_or(Dim::Unknown, Dim::Known)).collect();
    Ok(Type::Tensor(Arc::new(TensorType::new(Element::Plain(*element), Some(dims))?)))
}
