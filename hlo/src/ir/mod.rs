//! Functions, their ops and their builder. An op holds regions, which are functions, so these are one.

pub(crate) mod builder;
pub(crate) mod function;
pub mod ops;
pub(crate) mod tensor;
