//! Python's tokens, as a tree of logical lines.
//!
//! This much is common to all of Python, so any code may stand beside the composites. Only their
//! own lines are parsed further.

use std::ops::Range;

use hlo::{Error, Result};

use crate::{limits, read};

#[derive(Clone, Copy)]
pub struct Token<'t> {
    /// A string keeps its prefix and quotes.
    pub text: &'t str,
    pub start: usize,
}

/// A line, and the indented ones that follow it.
pub struct Line<'t> {
    pub tokens: Vec<Token<'t>>,
    pub block: Vec<Line<'t>>,
}

pub fn error(span: Range<usize>, message: impl Into<String>) -> Error {
    Error::new(message).at(read::location(span))
}

impl Token<'_> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        error(self.start..self.start + self.text.len(), message)
    }
}

/// Of the string whose opening quote starts `rest`.
fn string_length(rest: &str) -> Option<usize> {
    let is_long = rest.starts_with("\"\"\"") || rest.starts_with("'''");
    let quote = &rest.as_bytes()[..if is_long { 3 } else { 1 }];
    let mut length = quote.len();
    loop {
        match rest.as_bytes().get(length..)? {
            [] => return None,
            [b'\n', ..] if !is_long => return None,
            [b'\\', b'\r', b'\n', ..] => length += 3,
            [b'\\', ..] => length += 2,
            tail if tail.starts_with(quote) => return Some(length + quote.len()),
            _ => length += 1,
        }
    }
}

fn token_length(rest: &str) -> Option<usize> {
    const PAIRS: [&str; 12] =
        ["==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "->", "**", "//", ":="];
    let is_number =
        rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit());
    let belongs = |&(offset, c): &(usize, char)| {
        let is_exponent_sign = matches!(c, '+' | '-') && rest[..offset].ends_with(['e', 'E']);
        c.is_alphanumeric() || c == '_' || is_number && (c == '.' || is_exponent_sign)
    };
    let word = rest.char_indices().find(|c| !belongs(c)).map_or(rest.len(), |(offset, _)| offset);
    if rest[word..].starts_with(['"', '\'']) && rest[..word].chars().all(|c| "rbfuRBFU".contains(c))
    {
        return Some(word + string_length(&rest[word..])?);
    }
    Some(match word {
        0 if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
        0 => rest.chars().next()?.len_utf8(),
        word => word,
    })
}

pub fn read(text: &str) -> Result<Vec<Line<'_>>> {
    let (mut flat, mut tokens, mut brackets) = (Vec::new(), Vec::<Token>::new(), Vec::new());
    let mut position = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut line_start, mut indent) = (position, 0);
    loop {
        let rest = &text[position..];
        position += match rest.as_bytes() {
            [] if let Some(open) = brackets.pop() => {
                return Err(Token::error(&open, "this bracket is unclosed"));
            }
            [] | [b'\n', ..] if brackets.is_empty() => {
                if !tokens.is_empty() {
                    flat.push((indent, std::mem::take(&mut tokens)));
                }
                if rest.is_empty() {
                    return nest(&mut flat.into_iter().peekable(), 0, 0);
                }
                line_start = position + 1;
                1
            }
            [b' ' | b'\t' | b'\r' | b'\n' | b'\x0c', ..] => 1,
            [b'#', ..] => rest.find('\n').unwrap_or(rest.len()),
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            _ => {
                let unterminated = || error(position..position, "this string is unterminated");
                let token = Token {
                    text: &rest[..token_length(rest).ok_or_else(unterminated)?],
                    start: position,
                };
                match token.text {
                    "(" | "[" | "{" => brackets.push(token),
                    ")" | "]" | "}" => drop(brackets.pop()),
                    _ => {}
                }
                if tokens.is_empty() {
                    indent = position - line_start;
                }
                tokens.push(token);
                token.text.len()
            }
        };
    }
}

type Flat<'t> = std::iter::Peekable<std::vec::IntoIter<(usize, Vec<Token<'t>>)>>;

fn nest<'t>(flat: &mut Flat<'t>, indent: usize, depth: usize) -> Result<Vec<Line<'t>>> {
    let mut lines = Vec::new();
    while let Some((own, tokens)) = flat.next_if(|(own, _)| *own >= indent) {
        if own != indent {
            return Err(tokens[0].error("unexpected indentation"));
        }
        if depth > limits::NESTING {
            return Err(tokens[0].error(limits::too_deep().message));
        }
        let opens = tokens.last().is_some_and(|last| last.text == ":");
        let inner = flat.peek().map(|(inner, _)| *inner).filter(|&inner| opens && inner > indent);
        let block = inner.map(|inner| nest(flat, inner, depth + 1)).transpose()?;
        lines.push(Line { tokens, block: block.unwrap_or_default() });
    }
    Ok(lines)
}
