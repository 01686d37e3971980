//! Sizes that a parameter's attributes spell with names, in JAX's notation: `2*batch + 1`.

use std::iter::Peekable;

use hlo::{Error, Listing, Result, Symbol, require};

use super::{Attribute, Dim, Function, Name, Parameter};

/// It bounds the depth of the parser's stack and of the size.
const MOST_TOKENS: usize = 256;
const MOST_POWER: usize = 8;

/// The size of an axis that its type leaves open.
#[derive(Clone, Debug)]
pub struct NamedSize {
    tokens: Vec<String>,
    /// The least and the greatest value of the names that have their own.
    bounds: Vec<(Name, [usize; 2])>,
}

impl Parameter {
    pub(crate) fn named_sizes(&self) -> Result<Vec<Option<NamedSize>>> {
        let texts = self.attributes.optional(Listing::SIZES, "a list of strings", |list| {
            list.list()?.iter().map(Attribute::text).collect::<Option<Vec<_>>>()
        })?;
        let kind = "a dictionary of pairs of sizes, least and greatest";
        let bounds = self.attributes.optional(Listing::BOUNDS, kind, |all| {
            let bounds = |(name, pair): &(Name, Attribute)| match pair.integers()?[..] {
                [least, greatest] if 0 <= least && least <= greatest => Some((
                    name.clone(),
                    [least, greatest].map(|end| Symbol::LIMIT.min(end as usize)),
                )),
                _ => None,
            };
            all.dictionary()?.0.iter().map(bounds).collect::<Option<Vec<_>>>()
        })?;
        let bounds = bounds.unwrap_or_default();
        let dims = self.ty.as_tensor().and_then(|ty| ty.dims.as_deref()).unwrap_or_default();
        let size = |(text, dim): (&str, &Dim)| {
            (dim.known().is_none() && text != "?")
                .then(|| NamedSize { tokens: tokens(text), bounds: bounds.clone() })
        };
        Ok(texts.into_iter().flatten().zip(dims).map(size).collect())
    }

    /// The size that it stands for, if it is one of JAX's dimension variables.
    pub(crate) fn size_name(&self) -> Option<&str> {
        self.attributes.text("jax.global_constant").ok()
    }
}

impl Function {
    /// The first parameters, as far as they are sizes that the others name. No caller passes those.
    pub(crate) fn size_parameters(&self) -> &[Parameter] {
        let is_named = |name: &str| {
            let sizes = self.parameters.iter().flat_map(Parameter::named_sizes).flatten();
            sizes.flatten().any(|size| size.tokens.iter().any(|token| token == name))
        };
        let sizes = self.parameters.iter().take_while(|own| own.size_name().is_some_and(is_named));
        &self.parameters[..sizes.count()]
    }
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn tokens(text: &str) -> Vec<String> {
    let letters = Vec::from_iter(text.chars());
    let tokens = letters.chunk_by(|&a, &b| is_word(a) && is_word(b));
    tokens.filter(|token| !token[0].is_whitespace()).map(String::from_iter).collect()
}

impl NamedSize {
    /// `symbol` gives the size for a name and its bounds. As in JAX, it is at least 1 by default.
    pub fn read(&self, symbol: &mut dyn FnMut(&str, [usize; 2]) -> hlo::Dim) -> Result<hlo::Dim> {
        require!(
            self.tokens.len() <= MOST_TOKENS,
            "a size exceeds the limit of {MOST_TOKENS} words and signs"
        );
        let mut parser = Parser { size: self, rest: self.tokens.iter().peekable(), symbol };
        parser.sum().filter(|_| parser.rest.peek().is_none()).ok_or_else(|| {
            Error::new(format!(
                "expected a size such as `2*batch + 1`, found `{}`",
                self.tokens.join(" ")
            ))
        })
    }
}

struct Parser<'p> {
    size: &'p NamedSize,
    rest: Peekable<std::slice::Iter<'p, String>>,
    symbol: &'p mut dyn FnMut(&str, [usize; 2]) -> hlo::Dim,
}

impl Parser<'_> {
    fn take(&mut self, sign: &str) -> Option<()> {
        self.rest.next_if(|token| *token == sign).map(drop)
    }

    fn sum(&mut self) -> Option<hlo::Dim> {
        let mut sum = self.product()?;
        while let Some(sign) = self.rest.next_if(|token| matches!(&token[..], "+" | "-")) {
            sum += self.product()? * if sign == "+" { 1 } else { -1 };
        }
        Some(sum)
    }

    fn product(&mut self) -> Option<hlo::Dim> {
        let mut product = self.power()?;
        while self.take("*").is_some() {
            product *= self.power()?;
        }
        Some(product)
    }

    fn power(&mut self) -> Option<hlo::Dim> {
        if self.take("-").is_some() {
            return Some(-self.power()?);
        }
        let base = self.atom()?;
        if self.take("^").is_none() {
            return Some(base);
        }
        let power = self.rest.next()?.parse().ok().filter(|&power| power <= MOST_POWER)?;
        Some(std::iter::repeat_n(base, power).product())
    }

    fn atom(&mut self) -> Option<hlo::Dim> {
        let word = self.rest.next()?;
        if word == "(" {
            return self.sum_before(")");
        }
        if word.starts_with(char::is_numeric) {
            return word.parse::<i64>().ok().map(Into::into);
        }
        if self.take("(").is_none() {
            let own = self.size.bounds.iter().find(|(name, _)| **name == **word);
            let bounds = own.map_or([1, Symbol::LIMIT], |own| own.1);
            return word.starts_with(is_word).then(|| (self.symbol)(word, bounds));
        }
        if word == "non_negative" {
            return Some(self.sum_before(")")?.positive_part());
        }
        let (a, b) = (self.sum_before(",")?, self.sum_before(")")?);
        match &word[..] {
            "floordiv" if !b.is_at_most(0) => Some(a / b),
            "mod" if !b.is_at_most(0) => Some(a % b),
            "max" => Some(a.max(b)),
            "min" => Some(a.min(b)),
            _ => None,
        }
    }

    fn sum_before(&mut self, sign: &str) -> Option<hlo::Dim> {
        let sum = self.sum()?;
        self.take(sign).map(|()| sum)
    }
}
