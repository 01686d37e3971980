//! Errors, and the places in a model that they point to.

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

/// Why something was refused. It displays as one message.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[doc(hidden)]
    pub message: String,
    #[doc(hidden)]
    pub location: Location,
}

#[doc(hidden)]
impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: Location::UNKNOWN }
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
