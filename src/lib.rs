//! A whole-program tensor compiler.
