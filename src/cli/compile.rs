//! The `compile` command.

use std::collections::BTreeSet;
use std::path::Path;

use runtime::object::Description;

use super::arguments::{Files, Settings};
use crate::object::Form;
use crate::{Library, Result};

pub fn compile(
    files: &Files,
    output: &Path,
    name: &str,
    linker: Option<&Path>,
    settings: &Settings,
) -> Result<()> {
    Form::of(output)?;
    let options = settings.options();
    let mut model = settings.load(&files.model)?;
    settings.bind_weights(&mut model)?;
    let object = model.compile_object(name, &model.argument_types(&files.input)?, &options)?;
    object.write(output, linker)?;
    advise(object.description(), &options.library, settings.target.as_deref())
}

/// Says what the object needs from the program that links it.
fn advise(description: &Description, library: &Library, target: Option<&str>) -> Result<()> {
    let targets: BTreeSet<_> = description.library_calls.iter().map(|site| &site.target).collect();
    let (built_in, own): (Vec<_>, Vec<_>) =
        targets.into_iter().partition(|name| library.knows(name));
    let list = |names: &[&String]| {
        names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
    };
    if !built_in.is_empty() {
        let target =
            target.map(|_| format!(" --target {}", description.target)).unwrap_or_default();
        super::print(&format!(
            "note: the model calls {}. In C, pass it a host from hlolift_host_new and link \
             libhlolift_runtime.a, which this makes in hlolift's source tree:\n  \
             cargo rustc --release -p hlolift-runtime --features lapack --crate-type staticlib{target}",
            list(&built_in)
        ))?;
    }
    if !own.is_empty() {
        super::print(&format!(
            "note: the model calls {}, which the program that runs it must provide: see the header",
            list(&own)
        ))?;
    }
    Ok(())
}
