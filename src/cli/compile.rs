//! The `compile` command.

use std::collections::BTreeSet;
use std::path::PathBuf;

use runtime::object::Description;

use super::arguments::{Files, Settings};
use crate::object::check_destination;
use crate::{Library, Result};

#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    files: Files,
    /// The .o, .a, .so or .dylib to write. A C header is written beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What every symbol starts with
    #[arg(long, value_name = "SYMBOL", default_value = "model")]
    name: String,
    /// The C compiler that links a shared library [default: cc, or ARCH-linux-gnu-gcc]
    #[arg(long, value_name = "PROGRAM")]
    linker: Option<PathBuf>,
}

impl Compile {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let mut sources = settings.sources(&self.files);
        sources.add(&self.linker);
        check_destination(&self.output, &sources)?;
        let (model, options) = (settings.load(&self.files.model)?, settings.options());
        let object = model.object_like(&self.name, &self.files.input, &options)?;
        object.write(&self.output, self.linker.as_deref())?;
        advise(object.description(), &options.library, settings.target.as_deref())
    }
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
