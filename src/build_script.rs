//! Compiles a model from a build script.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use runtime::files::{with_shards, write_atomically};

use crate::object::{header_beside, wrapper};
use crate::sources::Sources;
use crate::{Cpu, Error, Model, Options, Result, Selection};

/// Links a model into the crate whose `build.rs` runs this, and writes a safe wrapper for it.
///
/// ```no_run
/// let mut build = hlolift::Build::new("circle", "model.mlir");
/// build.weights.push("weights.npz".into());
/// build.run()?;
/// # Ok::<(), hlolift::Error>(())
/// ```
///
/// The crate then has `mod circle { include!(concat!(env!("OUT_DIR"), "/circle.rs")); }`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Build {
    /// Of the wrapper's file, and the prefix of the symbols.
    pub name: String,
    /// The model's file.
    pub model: PathBuf,
    /// Which part of the file to compile.
    pub selection: Selection,
    /// Tensor files to embed.
    pub weights: Vec<PathBuf>,
    /// Tensor files whose shapes settle the sizes that the model leaves open.
    pub inputs: Vec<PathBuf>,
    /// Bounds for the sizes that stay open, as [`Model::bound`] takes them.
    pub sizes: Vec<(String, RangeInclusive<usize>)>,
    /// The arguments and weights whose gradients follow the results, as [`Model::differentiate`] takes them.
    pub grad: Vec<String>,
    /// They start with [`Cpu::Portable`]. The target is always the one that Cargo builds for.
    pub options: Options,
    /// Whether the wrapper gets threads from `hlolift-runtime`, which the crate must then depend
    /// on. It always does if the model makes library calls.
    pub uses_runtime: bool,
}

impl Build {
    /// Has no weights yet, and the default options.
    pub fn new(name: impl Into<String>, model: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            model: model.into(),
            selection: Selection::default(),
            weights: Vec::new(),
            inputs: Vec::new(),
            sizes: Vec::new(),
            grad: Vec::new(),
            options: Options { cpu: Cpu::Portable, ..Options::default() },
            uses_runtime: false,
        }
    }

    /// Compiles the model into `OUT_DIR`, and tells Cargo to link it and when to do so again.
    pub fn run(&self) -> Result<()> {
        let variable = |name| {
            let missing = || Error::new(format!("{name} is not set: run this from a build script"));
            std::env::var_os(name).ok_or_else(missing)
        };
        let (name, folder) = (&self.name, PathBuf::from(variable("OUT_DIR")?));
        let target = Some(variable("TARGET")?.to_string_lossy().into());
        let sources = [&self.weights, &self.inputs, &self.selection.libraries];
        let files = sources.into_iter().flatten().flat_map(|path| with_shards(path));
        let files = files.chain(crate::document::external_files(&self.model));
        for path in files.chain([crate::document::whole_model(&self.model)]) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        // The bare name could be that of a library of the system, such as `m`.
        let archive = folder.join(format!("libhlolift_model_{name}.a"));
        let wrapper = folder.join(format!("{name}.rs"));
        let mut sources = Sources::of_model(&self.model, &self.selection);
        sources.add(self.weights.iter().chain(&self.inputs));
        sources.check([&archive, &header_beside(&archive), &wrapper])?;

        let mut model = Model::load_selected(&self.model, &self.selection)?;
        model.bind_files(&self.weights)?;
        for (name, range) in &self.sizes {
            model.bound(name, range.clone())?;
        }
        if !self.grad.is_empty() {
            model.differentiate(&self.grad)?;
        }
        let options = Options { target, ..self.options.clone() };
        let object = model.object_like(name, &self.inputs, &options)?;
        hlo::require!(
            !object.description().weights_are_beside,
            "a build script embeds the weights, of which there may be 2 GB: load a shared library instead"
        );
        object.write(archive, None)?;
        let uses_runtime = self.uses_runtime || !object.description().library_calls.is_empty();
        let source = wrapper::text(object.description(), uses_runtime);
        write_atomically(&wrapper, |file| file.write_all(source.as_bytes()))?;
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static=hlolift_model_{name}");
        Ok(())
    }
}
