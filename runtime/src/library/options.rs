//! Reads the options of a built-in call from its configuration.

use hlo::ops::Setting;
use hlo::{Error, Result};

use crate::LibraryCall;

impl LibraryCall {
    /// `read` returns None for a value that is not `expected`.
    pub(super) fn option<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&Setting) -> Option<T>,
    ) -> Result<T> {
        let setting = match &self.call.config {
            Setting::Dictionary(options) => options.get(name),
            _ => None,
        };
        setting
            .and_then(read)
            .ok_or_else(|| Error::new(format!("expected the option {name:?} to be {expected}")))
    }

    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        self.option(name, "true or false", |setting| match *setting {
            Setting::Bool(flag) => Some(flag),
            Setting::Integer(flag @ (0 | 1)) => Some(flag == 1),
            _ => None,
        })
    }

    /// A word, or one of LAPACK's letters as its ASCII code.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        self.option(name, &words.join(" or "), |setting| {
            let is_chosen = |word: &str| match setting {
                Setting::Bytes(bytes) => word.as_bytes() == bytes,
                &Setting::Integer(code) => {
                    u8::try_from(code).is_ok_and(|code| word.as_bytes() == [code])
                }
                _ => false,
            };
            choices.iter().find(|(word, _)| is_chosen(word)).map(|&(_, value)| value)
        })
    }
}

pub(super) fn size(setting: &Setting) -> Option<usize> {
    if let &Setting::Integer(size) = setting { size.try_into().ok() } else { None }
}
