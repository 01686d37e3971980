//! A shared library from `compile`, given to `run` or `bench` in place of a model.

#![allow(unsafe_code)]

use std::path::Path;

use frontend::Input;
use frontend::source::Dim;
use runtime::SharedObject;
use runtime::object::Argument;

use super::arguments::{Call, Settings};
use super::made_up;
use crate::binding::{self, Binder};
use crate::model::bounding::completed;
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
    let sizing = object.description().formulas()?.sizing;
    let input = |(argument, shape): (&Argument, &hlo::Shape)| {
        let mut input = Input::new(argument.name.as_deref(), &argument.ty.0);
        input.ty.dims = Some(
            shape.dims.iter().map(|size| size.fixed().map_or(Dim::Unknown, Dim::Known)).collect(),
        );
        input
    };
    let inputs: Vec<_> = described.iter().zip(&sizing.arguments).map(input).collect();
    let positions: Vec<_> = described.iter().map(|argument| argument.position).collect();
    let (binder, mut slots) = (Binder::at(&inputs, positions), vec![None; inputs.len()]);
    let starts = object.starting_values()?.into_iter().enumerate();
    let starts = starts.filter_map(|(number, start)| Some((number, start?))).collect();
    binder.fill_arguments(&mut slots, binding::read_all(&files.input)?, &starts)?;
    if !call.random {
        binder.check_filled(&slots)?;
    }
    let compiled = Compiled::from_object(&object, &settings.options())?;
    if sizing.readings.iter().any(|reading| slots[reading.argument].is_none()) {
        made_up::note_sizes();
    }
    let types = completed(&sizing, compiled.arguments(), &slots)?;
    let arguments = made_up::fill(slots, &types, settings.seed)?;
    Ok((compiled, arguments))
}
