//! A shared library from `compile`, given to `run` or `bench` in place of a model.

#![allow(unsafe_code)]

use std::path::Path;

use frontend::Input;
use runtime::SharedObject;

use super::arguments::{Call, Settings};
use super::made_up;
use crate::binding::{self, Binder};
use crate::object::Form;
use crate::{Compiled, Result, Tensor};

/// Opening a library runs its code, so only a name that says so makes a file one.
pub fn is_library(path: &Path) -> bool {
    matches!(Form::of(path), Ok(Form::Shared))
}

/// The model, and the arguments of a call.
pub fn load(call: &Call, settings: &Settings) -> Result<(Compiled, Vec<Tensor>)> {
    let files = &call.files;
    if let Some(flag) = settings.flag_of_compiling() {
        let path = files.model.display();
        return Err(crate::Error::new(format!(
            "{path} is compiled already, with its weights inside: give {flag} to `hlolift compile`"
        )));
    }
    // SAFETY: the user has asked for this file to be run.
    let mut object = unsafe { SharedObject::open(&files.model) }?;
    settings.seed.into_iter().for_each(|seed| object.set_seed(seed));
    let described = &object.description().arguments;
    let inputs: Vec<_> = described.iter().map(|x| Input::new(x.name.as_deref(), &x.ty.0)).collect();
    let positions: Vec<_> = described.iter().map(|argument| argument.position).collect();
    let (binder, mut slots) = (Binder::at(&inputs, positions), vec![None; inputs.len()]);
    for contents in binding::read_all(&files.input)? {
        binder.fill_from(&mut slots, contents)?;
    }
    if !call.random {
        binder.check_filled(&slots)?;
    }
    let compiled = Compiled::from_object(&object, &settings.options())?;
    let arguments = made_up::fill(slots, compiled.arguments(), settings.seed)?;
    Ok((compiled, arguments))
}
