//! Errors, and the places in a model that they point to.

use crate::dim::Dim;

/// A place in the source of a model. Only the reader that made it knows what the number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location(pub u64);

impl Location {
    pub const UNKNOWN: Self = Self(u64::MAX);
}

impl Default for Location {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

/// What would have to be known of open sizes for a function to be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Number(Dim),
    Equal(Dim, Dim),
}

/// A size that the source checks not to be negative, or if `is_exact` to be zero.
#[derive(Clone, Copy, Debug)]
pub struct Stated {
    pub slack: Dim,
    pub is_exact: bool,
    pub location: Location,
}

/// Why something was refused. It displays as one message.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[doc(hidden)]
    pub message: String,
    #[doc(hidden)]
    pub location: Location,
    #[doc(hidden)]
    pub doubt: Option<Doubt>,
    /// What the function had checked of its sizes by then, which may settle the doubt.
    #[doc(hidden)]
    pub stated: Box<[Stated]>,
    /// Whether it is that of a check which [assumes](crate::ops::Check::assumes).
    #[doc(hidden)]
    pub was_assumed: bool,
    #[doc(hidden)]
    pub is_out_of_memory: bool,
}

#[doc(hidden)]
impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            location: Location::UNKNOWN,
            doubt: None,
            stated: Box::default(),
            was_assumed: false,
            is_out_of_memory: false,
        }
    }

    pub fn out_of_memory(message: impl Into<String>) -> Self {
        Self { is_out_of_memory: true, ..Self::new(message) }
    }

    /// That of code which needs the number of an open size.
    pub fn needs_number(size: Dim) -> Self {
        Self {
            doubt: Some(Doubt::Number(size)),
            ..Self::new(format!(
                "needs a fixed size, but {size} {}",
                if size.depends_on_data() { "depends on the data" } else { "is open" }
            ))
        }
    }

    /// Whether no knowledge of the arguments' sizes could settle its doubt.
    pub fn is_about_data(&self) -> bool {
        match self.doubt {
            Some(Doubt::Number(size)) => size.depends_on_data(),
            Some(Doubt::Equal(a, b)) => (a - b).depends_on_data(),
            None => false,
        }
    }

    /// The same error, with `context` before its message.
    pub fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Places the error, unless it has a place already.
    pub fn at(mut self, location: Location) -> Self {
        if self.location == Location::UNKNOWN {
            self.location = location;
        }
        self
    }
}

/// A value, or why it was refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::new(format!($($message)+)).into());
        }
    };
}

impl Dim {
    /// The number, for code that cannot do without it. The size is then specialized.
    pub fn needed(self) -> Result<i64> {
        self.integer().ok_or_else(|| Error::needs_number(self))
    }

    /// Whether two sizes are equal. If that depends on the symbols, they are made so.
    pub fn equals(self, other: impl Into<Self>) -> Result<bool> {
        let other = other.into();
        if self == other || !self.is_open() && !other.is_open() {
            return Ok(self == other);
        }
        let message = format!("needs the sizes {self} and {other} to be equal");
        Err(Error { doubt: Some(Doubt::Equal(self, other)), ..Error::new(message) })
    }

    /// As [`Self::equals`], for two lists.
    pub fn all_equal(a: &[Self], b: &[Self]) -> Result<bool> {
        let agree = |so_far: bool, (a, b): (&Self, &Self)| Ok(so_far && a.equals(b)?);
        a.iter().zip(b).try_fold(a.len() == b.len(), agree)
    }
}
