//! Tokens of MLIR and HLO text, read on demand straight from the bytes.
//!
//! Between calls the cursor rests on the first byte of a token: whatever takes a token also skips
//! the blanks and comments after it.

use std::ops::Range;

use hlo::{Error, Location, Result};

use super::location;

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub text: &'t str,
    pub position: usize,
    /// Where the last token ended.
    pub token_end: usize,
    has_block_comments: bool,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str, position: usize) -> Self {
        let mut cursor = Self { text, position, token_end: position, has_block_comments: false };
        cursor.advance(0);
        cursor
    }

    /// For HLO text, which also has `/* ... */`.
    pub fn with_block_comments(self) -> Self {
        let mut cursor = Self { has_block_comments: true, ..self };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    pub fn peek_at(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(self.position + offset).copied().unwrap_or(0)
    }

    pub fn at_end(&self) -> bool {
        self.position == self.text.len()
    }

    /// Takes a token of this many bytes.
    pub fn advance(&mut self, length: usize) -> &'t str {
        let token = &self.text[self.position..self.position + length];
        self.position += length;
        self.token_end = self.position;
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                b'/' if self.peek_at(1) == b'/' => {
                    let rest = self.rest();
                    self.position += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
                b'/' if self.peek_at(1) == b'*' && self.has_block_comments => {
                    let rest = self.rest();
                    self.position +=
                        memchr::memmem::find(rest, b"*/").map_or(rest.len(), |end| end + 2);
                }
                _ => return token,
            }
        }
    }

    pub fn length_while(&self, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
        start + self.rest()[start..].iter().take_while(|&&byte| belongs(byte)).count()
    }

    /// Whether this punctuation or whole word is next.
    pub fn sees(&self, token: &str) -> bool {
        let token = token.as_bytes();
        self.peek() == token[0]
            && self.rest().starts_with(token)
            && !(token[0].is_ascii_alphabetic() && is_word_byte(self.peek_at(token.len())))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.advance(token.len());
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn sees_word(&self) -> bool {
        self.peek().is_ascii_alphabetic() || self.peek() == b'_'
    }

    pub fn word(&mut self, what: &str) -> Result<&'t str> {
        if !self.sees_word() {
            return Err(self.expected(what));
        }
        Ok(self.advance(self.length_while(0, is_word_byte)))
    }

    /// A name with its sigil: `%x`, `#alias`, `!type`, `^block`, `@symbol`.
    pub fn sigil_name(&mut self, sigil: u8, what: &str) -> Result<&'t str> {
        if self.peek() != sigil {
            return Err(self.expected(what));
        }
        let mut length = self.length_while(1, |byte| is_word_byte(byte) || byte == b'-');
        if self.peek_at(length - 1) == b'-' && self.peek_at(length) == b'>' {
            length -= 1;
        }
        if length == 1 {
            return Err(self.expected(what));
        }
        Ok(self.advance(length))
    }

    /// A decimal or hexadecimal number with its sign, unparsed.
    pub fn number(&mut self) -> Result<&'t str> {
        let sign = usize::from(matches!(self.peek(), b'-' | b'+'));
        let mut length = self.length_while(sign, |byte| byte.is_ascii_digit());
        if length == sign {
            return Err(self.expected("a number"));
        }
        if self.peek_at(length) == b'x' && self.peek_at(sign) == b'0' && length == sign + 1 {
            return Ok(self.advance(self.length_while(length + 1, |byte| byte.is_ascii_hexdigit())));
        }
        if self.peek_at(length) == b'.' {
            length = self.length_while(length + 1, |byte| byte.is_ascii_digit());
        }
        if matches!(self.peek_at(length), b'e' | b'E') {
            let digits = length + 1 + usize::from(matches!(self.peek_at(length + 1), b'-' | b'+'));
            if self.peek_at(digits).is_ascii_digit() {
                length = self.length_while(digits, |byte| byte.is_ascii_digit());
            }
        }
        Ok(self.advance(length))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.position;
        let token = self.number()?;
        parse_integer(token).and_then(|value| value.try_into().ok()).ok_or_else(|| {
            self.error_from(start, format!("expected an integer of 64 bits, found {token}"))
        })
    }

    /// The text between a pair of quotes, with its escapes.
    pub fn quoted(&mut self) -> Result<&'t str> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let rest = self.rest();
        let mut length = 1;
        while let Some(offset) = rest.get(length..).and_then(|r| memchr::memchr2(b'"', b'\\', r)) {
            length += offset + 1;
            if rest[length - 1] == b'"' {
                return Ok(&self.advance(length)[1..length - 1]);
            }
            length += 1;
        }
        Err(self.error("this string is unterminated: the file ends before its closing quote"))
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.position;
        let mut rest = self.quoted()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        while let Some(offset) = memchr::memchr(b'\\', rest) {
            bytes.extend(&rest[..offset]);
            let digit = |i: usize| char::from(*rest.get(offset + i)?).to_digit(16);
            let (byte, length) = match (rest[offset + 1], digit(1), digit(2)) {
                (_, Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                (b'n', ..) => (b'\n', 2),
                (b't', ..) => (b'\t', 2),
                (byte @ (b'"' | b'\\'), ..) => (byte, 2),
                _ => return Err(self.error_from(start, "this string has an unknown escape")),
            };
            bytes.push(byte);
            rest = &rest[offset + length..];
        }
        bytes.extend(rest);
        Ok(bytes)
    }

    /// Takes everything from an opening bracket to its match.
    pub fn balanced(&mut self) -> Result<&'t str> {
        if !matches!(self.peek(), b'(' | b'[' | b'{' | b'<') {
            return Err(self.expected("an opening bracket"));
        }
        let opening = *self;
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b'"' => {
                    self.quoted()?;
                    continue;
                }
                b'-' if self.peek_at(1) == b'>' => self.position += 1,
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' if depth == 1 => {
                    self.advance(1);
                    return Ok(&self.text[opening.position..self.token_end]);
                }
                b')' | b']' | b'}' | b'>' => depth -= 1,
                0 if self.at_end() => {
                    return Err(opening.error("this bracket is unclosed at the end of the file"));
                }
                _ => {}
            }
            self.position += 1;
        }
    }

    fn next_token(&self) -> Range<usize> {
        let first = self.text[self.position..].chars().next().map_or(0, char::len_utf8);
        let is_name = is_word_byte(self.peek()) || b"%@#!^".contains(&self.peek());
        let length = if is_name { self.length_while(first, is_word_byte).min(60) } else { first };
        self.position..self.position + length
    }

    /// An error at the next token.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(location(self.next_token()))
    }

    /// An error that spans what was read since `start`.
    #[cold]
    pub fn error_from(&self, start: usize, message: impl Into<String>) -> Error {
        Error::new(message).at(self.location_from(start))
    }

    pub fn location_from(&self, start: usize) -> Location {
        location(start..self.token_end.max(start))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        if self.at_end() {
            let end = location(self.token_end..self.token_end);
            return Error::new(format!("expected {what}, found the end of the file")).at(end);
        }
        let found = self.text[self.next_token()].escape_debug();
        self.error(format!("expected {what}, found `{found}`"))
    }
}

pub fn parse_integer(token: &str) -> Option<i128> {
    let digits = token.trim_start_matches(['-', '+']);
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if token.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() })
}
