//! Checks at run time: the errors that a source framework raises because of values.

use crate::ops::{Infer, Types, check};
use crate::{Dim, ElementType, Literal, Result, Shape, require};

/// Ends the call with an error unless its first operand, a boolean scalar, is true. The other
/// operands are scalars that the error shows. [`crate::Tensor::check`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    /// Each `{}` stands for the next shown value, and `{{` and `}}` for braces.
    pub message: String,
    /// The size from data that is the first shown value from here on. [`crate::Builder::define`] makes one.
    pub defines: Option<Dim>,
    /// Whether a failure is no fault of the model's, which a more general build of it would serve.
    pub assumes: bool,
}

impl Check {
    pub fn new(message: String) -> Self {
        Self { message, defines: None, assumes: false }
    }

    /// Whether it is only the source framework's error, so that nothing rests on it.
    pub fn is_optional(&self) -> bool {
        self.defines.is_none() && !self.assumes
    }

    pub const MOST_SHOWN: usize = 4;
    /// The types of shown values.
    pub const SHOWN: [ElementType; 3] = [ElementType::I64, ElementType::U64, ElementType::F64];
    /// The name of the `stablehlo.composite` that it is printed as.
    pub const COMPOSITE: &str = "hlolift.check";

    /// Makes any text fit to stand in a message.
    pub fn escape(text: &str) -> String {
        text.replace('{', "{{").replace('}', "}}")
    }

    /// The text before, between and after the shown values.
    pub fn pieces(&self) -> Vec<String> {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        let mut letters = self.message.chars().peekable();
        while let Some(letter) = letters.next() {
            if letter == '{' && letters.next_if_eq(&'}').is_some() {
                pieces.push(std::mem::take(&mut piece));
                continue;
            }
            letters.next_if(|&next| next == letter && matches!(letter, '{' | '}'));
            piece.push(letter);
        }
        pieces.push(piece);
        pieces
    }

    /// The message with these values in it.
    pub fn failure(&self, shown: &[Literal]) -> String {
        let text = |value: &Literal| match value.ty().element {
            // Most were widened from f32, whose digits are the ones that the user knows.
            ElementType::F64 if f64::from(value.f64(0) as f32) == value.f64(0) => {
                format!("{:?}", value.f64(0) as f32)
            }
            ElementType::F64 => format!("{:?}", value.f64(0)),
            _ => value.i128(0).to_string(),
        };
        let mut values = shown.iter().map(text);
        self.pieces().into_iter().map(|piece| piece + &values.next().unwrap_or_default()).collect()
    }
}

impl Infer for Check {
    fn infer(&self, operands: &[&Shape]) -> Result<Types> {
        let (condition, shown) = check::leading(operands, 1)?;
        require!(
            *condition[0] == Shape::scalar(ElementType::Bool),
            "expected a condition of type tensor<i1>, found {}",
            condition[0]
        );
        require!(
            shown.len() <= Self::MOST_SHOWN,
            "expected at most {} values to show, found {}",
            Self::MOST_SHOWN,
            shown.len()
        );
        check::count("values to show", shown.len(), self.pieces().len() - 1, "one for each `{}`")?;
        for ty in shown {
            require!(
                ty.rank() == 0 && Self::SHOWN.contains(&ty.element),
                "expected a scalar of i64, ui64 or f64 to show, found {ty}"
            );
        }
        Ok(Types::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_comes_out_as_it_went_in() {
        let text = "{} {{x}} }{";
        let check = Check::new(format!("{}{{}}, {{}}", Check::escape(text)));
        let shown = [
            Literal::from_i128(ElementType::I64, -3),
            Literal::from_f64(ElementType::F64, 0.1f32.into()),
        ];
        assert_eq!(check.failure(&shown), format!("{text}-3, 0.1"));
    }
}
