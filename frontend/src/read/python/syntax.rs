//! The subset of Python in which composites are written.

use hlo::{Error, Result};

use super::lines::{Line, Token};
use crate::limits;
use crate::source::Attribute;

#[derive(Clone)]
pub struct Expression<'t> {
    pub form: Form<'t>,
    /// What errors point to.
    pub token: Token<'t>,
}

#[derive(Clone)]
pub enum Form<'t> {
    Name,
    Literal(Attribute),
    List(Vec<Expression<'t>>),
    Tuple(Vec<Expression<'t>>),
    /// The token is the member's name.
    Member(Box<Expression<'t>>),
    Call(Box<Expression<'t>>, Vec<Argument<'t>>),
    Index(Box<[Expression<'t>; 2]>),
    Negation(Box<Expression<'t>>),
    /// The token is the operator.
    Binary(Box<[Expression<'t>; 2]>),
}

pub type Argument<'t> = (Option<Token<'t>>, Expression<'t>);

pub enum Statement<'t> {
    Assign(Expression<'t>, Expression<'t>),
    Return(Expression<'t>),
    If(Expression<'t>, [Vec<Statement<'t>>; 2]),
    /// A counter, the arguments of `range`, and a body.
    For(Token<'t>, Vec<Expression<'t>>, Vec<Statement<'t>>),
}

/// By increasing precedence.
const OPERATORS: [&[&str]; 3] =
    [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "@"]];
const KEYWORDS: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or raise try while with yield";

pub struct Parser<'l, 't> {
    tokens: &'l [Token<'t>],
    position: usize,
    /// An upper bound on the height of the expression being read.
    depth: usize,
}

impl<'l, 't> Parser<'l, 't> {
    pub fn new(line: &'l Line<'t>) -> Self {
        Self { tokens: &line.tokens, position: 0, depth: 0 }
    }

    fn peek(&self, ahead: usize) -> &'t str {
        self.tokens.get(self.position + ahead).map_or("", |token| token.text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek(0) == text;
        self.position += usize::from(is_next);
        is_next
    }

    fn unexpected(&self) -> Error {
        match self.tokens.get(self.position) {
            Some(token) => {
                token.error(format!("`{}` is not supported here in a composite", token.text))
            }
            None => self.tokens[self.tokens.len() - 1].error("expected more after this"),
        }
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn next(&mut self) -> Result<Token<'t>> {
        let token = *self.tokens.get(self.position).ok_or_else(|| self.unexpected())?;
        self.position += 1;
        Ok(token)
    }

    pub fn name(&mut self) -> Result<Token<'t>> {
        let text = self.peek(0);
        let is_name = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !text.ends_with(['"', '\'']);
        if is_name && !KEYWORDS.split(' ').any(|keyword| keyword == text) {
            self.next()
        } else {
            Err(self.unexpected())
        }
    }

    fn until<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.peek(0) != close {
                return Err(self.unexpected());
            }
        }
        Ok(items)
    }

    /// `(a, b: int = 1)`, of which only the names count.
    pub fn parameters(&mut self) -> Result<Vec<Token<'t>>> {
        self.expect("(")?;
        self.until(")", |parser| {
            parser.eat("*");
            let name = parser.name()?;
            for mark in [":", "="] {
                parser.eat(mark).then(|| parser.expression()).transpose()?;
            }
            Ok(name)
        })
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            Err(self.tokens[0].error(limits::too_deep().message))
        } else {
            Ok(())
        }
    }

    pub fn expression(&mut self) -> Result<Expression<'t>> {
        let depth = self.depth;
        let expression = self.deepen().and_then(|()| self.binary(0));
        self.depth = depth;
        expression
    }

    fn binary(&mut self, level: usize) -> Result<Expression<'t>> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while operators.contains(&self.peek(0)) {
            self.deepen()?;
            let token = self.next()?;
            left = Expression { form: Form::Binary([left, self.binary(level + 1)?].into()), token };
            // A chain of comparisons means something else.
            if level == 0 {
                break;
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression<'t>> {
        if self.peek(0) == "-" {
            let token = self.deepen().and_then(|()| self.next())?;
            return Ok(Expression { form: Form::Negation(self.unary()?.into()), token });
        }
        let mut left = self.atom()?;
        while matches!(self.peek(0), "." | "(" | "[") {
            self.deepen()?;
            let token = left.token;
            left = match self.next()?.text {
                "." => Expression { form: Form::Member(left.into()), token: self.name()? },
                "(" => Expression {
                    form: Form::Call(left.into(), self.until(")", Self::argument)?),
                    token,
                },
                _ => {
                    let form = Form::Index([left, self.expression()?].into());
                    self.expect("]").map(|()| Expression { form, token })?
                }
            };
        }
        Ok(left)
    }

    fn argument(&mut self) -> Result<Argument<'t>> {
        let keyword = (self.peek(1) == "=").then(|| self.name()).transpose()?;
        self.position += usize::from(keyword.is_some());
        Ok((keyword, self.expression()?))
    }

    fn atom(&mut self) -> Result<Expression<'t>> {
        let token = *self.tokens.get(self.position).ok_or_else(|| self.unexpected())?;
        let form = match token.text {
            _ if self.eat("[") => Form::List(self.until("]", Self::expression)?),
            _ if self.eat("(") => {
                let mut items = self.until(")", Self::expression)?;
                if items.len() == 1 && self.tokens[self.position - 2].text != "," {
                    return Ok(items.remove(0));
                }
                Form::Tuple(items)
            }
            "True" | "False" => Form::Literal(Attribute::Bool(self.next()?.text == "True")),
            text if text.ends_with(['"', '\'']) => {
                let mut joined = String::new();
                while self.peek(0).ends_with(['"', '\'']) {
                    joined += &string(self.next()?)?;
                }
                Form::Literal(Attribute::String(joined.into()))
            }
            text if text.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) => {
                let digits = self.next()?.text.replace('_', "");
                let float = digits.parse().ok().filter(|_| digits.contains(['.', 'e', 'E']));
                let number =
                    digits.parse().ok().map(Attribute::Integer).or(float.map(Attribute::Float));
                Form::Literal(
                    number.ok_or_else(|| token.error("expected a decimal number of 64 bits"))?,
                )
            }
            _ => self.name().map(|_| Form::Name)?,
        };
        Ok(Expression { form, token })
    }

    /// One expression, or a tuple without brackets.
    fn expressions(&mut self) -> Result<Expression<'t>> {
        let first = self.expression()?;
        if self.peek(0) != "," {
            return Ok(first);
        }
        let (token, mut items) = (first.token, vec![first]);
        while self.eat(",") && !matches!(self.peek(0), "" | "=") {
            items.push(self.expression()?);
        }
        Ok(Expression { form: Form::Tuple(items), token })
    }

    /// Statements without blocks, to the end of the line.
    fn simple(&mut self) -> Result<Vec<Statement<'t>>> {
        let mut statements = Vec::new();
        while !self.peek(0).is_empty() {
            if self.eat("return") {
                statements.push(Statement::Return(self.expressions()?));
            } else if self.peek(0).ends_with(['"', '\'']) || self.peek(0) == "pass" {
                self.next()?;
            } else {
                let target = self.expressions()?;
                let value = if matches!(self.peek(0), "+=" | "-=" | "*=" | "/=") {
                    let operator = self.next()?;
                    let form = Form::Binary([target.clone(), self.expression()?].into());
                    Expression { form, token: Token { text: &operator.text[..1], ..operator } }
                } else {
                    self.expect("=").and_then(|()| self.expressions())?
                };
                statements.push(Statement::Assign(target, value));
            }
            if !self.eat(";") && !self.peek(0).is_empty() {
                return Err(self.unexpected());
            }
        }
        Ok(statements)
    }

    /// A colon, and the statements after it or below it.
    pub fn suite(&mut self, line: &Line<'t>, depth: usize) -> Result<Vec<Statement<'t>>> {
        self.expect(":")?;
        if self.peek(0).is_empty() { block(&line.block, depth + 1) } else { self.simple() }
    }
}

fn string(token: Token) -> Result<String> {
    // TensorFlow gives a gradient its string attributes as bytes.
    let token = Token { text: token.text.strip_prefix('b').unwrap_or(token.text), ..token };
    let quote = if token.text.len() >= 6
        && (token.text.ends_with("\"\"\"") || token.text.ends_with("'''"))
    {
        3
    } else {
        1
    };
    let inner =
        token.text[quote..token.text.len() - quote].replace("\\\"", "\"").replace("\\'", "'");
    if !token.text.starts_with(['"', '\'']) || inner.contains('\\') {
        return Err(
            token.error("strings with a prefix or escapes are not supported in a composite")
        );
    }
    Ok(inner)
}

fn block<'t>(mut lines: &[Line<'t>], depth: usize) -> Result<Vec<Statement<'t>>> {
    let mut statements = Vec::new();
    while let Some(line) = lines.split_off_first() {
        let mut parser = Parser::new(line);
        if parser.eat("if") {
            statements.push(conditional(parser, line, &mut lines, depth)?);
        } else if parser.eat("for") {
            let counter = parser.name()?;
            ["in", "range", "("].into_iter().try_for_each(|word| parser.expect(word))?;
            let bounds = parser.until(")", Parser::expression)?;
            statements.push(Statement::For(counter, bounds, parser.suite(line, depth)?));
        } else {
            statements.extend(parser.simple()?);
        }
    }
    Ok(statements)
}

/// What follows `if` or `elif`, with the branches that are next among `lines`.
fn conditional<'t>(
    mut parser: Parser<'_, 't>,
    line: &Line<'t>,
    lines: &mut &[Line<'t>],
    depth: usize,
) -> Result<Statement<'t>> {
    if depth > limits::NESTING {
        return Err(line.tokens[0].error(limits::too_deep().message));
    }
    let (condition, then, mut otherwise) =
        (parser.expression()?, parser.suite(line, depth)?, Vec::new());
    if let Some((next, rest)) =
        lines.split_first().filter(|(next, _)| matches!(next.tokens[0].text, "elif" | "else"))
    {
        *lines = rest;
        let mut parser = Parser::new(next);
        otherwise = match parser.next()?.text {
            "elif" => vec![conditional(parser, next, lines, depth + 1)?],
            _ => parser.suite(next, depth)?,
        };
    }
    Ok(Statement::If(condition, [then, otherwise]))
}
