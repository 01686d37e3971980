//! The seed of the random ops that have none of their own.
//!
//! A program that has such ops keeps it in a variable of two words: the seed, and whether that was
//! given. Unless it was, whoever calls the program puts one from the system there before each call.

use crate::{ElementType, Literal, Type};

pub const VARIABLE: &str = "<random seed>";

/// The variable's first value.
pub fn value(given: Option<u64>) -> Literal {
    let words = [given.unwrap_or(0).into(), given.is_some().into()];
    Literal::from_elements(Type::new(ElementType::U64, &[2]), words)
}

pub fn is_variable(name: &str, ty: &Type) -> bool {
    name == VARIABLE && ty == value(None).ty()
}
