//! The `compile` command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runtime::object::Description;
use runtime::object::interface::WEIGHTS_EXTENSION;

use super::arguments::{Files, Settings};
use crate::object::{check_destination, runtime_library};
use crate::{Library, Result};

#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    files: Files,
    /// The .o, .a, .so or .dylib to write, or .obj, .lib or .dll. A C header is written beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What every symbol starts with
    #[arg(long, value_name = "SYMBOL", default_value = "model")]
    name: String,
    /// The C compiler that links a shared library [default: cc, or ARCH-linux-gnu-gcc]
    #[arg(long, value_name = "PROGRAM")]
    linker: Option<PathBuf>,
    /// Write the weights to a .weights file, as is always done with more than 2 GB
    #[arg(long)]
    weights_beside: bool,
}

impl Compile {
    pub fn run(&self, settings: &Settings, home: &Path) -> Result<()> {
        let mut sources = settings.sources(&self.files);
        sources.add(&self.linker);
        check_destination(&self.output, &sources)?;
        let (model, mut options) = (settings.load(&self.files.model)?, settings.options());
        options.weights_beside = self.weights_beside;
        let object = model.object_like(&self.name, &self.files.input, &options)?;
        object.write(&self.output, self.linker.as_deref())?;
        let description = object.description();
        if description.weights_are_beside {
            let file = self.output.with_extension(WEIGHTS_EXTENSION);
            super::print(&format!(
                "note: the weights are in {}, which must go with it",
                file.display()
            ))?;
        }
        let runtime = || runtime_library::write_beside(&self.output, description, home, &sources);
        advise(description, &options.library, runtime)
    }
}

/// Says what the object needs from the program that links it.
fn advise(
    description: &Description,
    library: &Library,
    runtime: impl FnOnce() -> Result<Option<PathBuf>>,
) -> Result<()> {
    let targets: BTreeSet<_> = description.library_calls.iter().map(|site| &site.target).collect();
    let (built_in, own): (Vec<_>, Vec<_>) =
        targets.into_iter().partition(|name| library.knows(name));
    let list = |names: &[&String]| {
        names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
    };
    if !built_in.is_empty() {
        let runtime = match runtime()? {
            Some(path) => format!("{}, which has been written too", path.display()),
            None => format!(
                "libhlolift_runtime.a. Each release has that, and this makes it in hlolift's source tree:\n  \
                 cargo rustc --release -p hlolift-runtime --features lapack --crate-type staticlib --target {}",
                description.target
            ),
        };
        super::print(&format!(
            "note: the model calls {}. In C, pass it a host from hlolift_host_new and link {runtime}",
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
