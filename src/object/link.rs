//! Makes a shared library of an object, with the system's C compiler.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use codegen::ObjectFile;
use runtime::process::Deferral;
use target_lexicon::{BinaryFormat, OperatingSystem, Triple};

use crate::{Error, Result};

/// Returns the library as a file that has no name any more.
pub fn shared(object: &ObjectFile, destination: &Path, linker: Option<&Path>) -> Result<File> {
    let linker =
        linker.map_or_else(|| default_linker(&object.triple), |linker| Ok(linker.into()))?;
    let failed = |error| Error::new(format!("cannot write a temporary file to link: {error}"));
    let deferral = Deferral::new().map_err(failed)?;
    let folder = tempfile::tempdir().map_err(failed)?;
    let (input, output) = (
        folder.path().join("model.o"),
        folder
            .path()
            .join(Path::new("model").with_extension(destination.extension().unwrap_or_default())),
    );
    let mut file = BufWriter::new(File::create(&input).map_err(failed)?);
    object.write(&mut file).and_then(|()| file.flush()).map_err(failed)?;

    let mut command = Command::new(&linker);
    command.args(["-shared", "-o"]).args([&output, &input]);
    // The linker's own temporary files then go with ours.
    command.env("TMPDIR", folder.path());
    let log = folder.path().join("log");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log).map_err(failed)?);
    if object.triple.binary_format == BinaryFormat::Macho {
        let name = Path::new("@rpath").join(destination.file_name().unwrap_or_default());
        command.args(["-Xlinker", "-install_name", "-Xlinker"]).arg(name);
    }
    let linker = linker.display();
    let status = command.spawn().and_then(|mut child| deferral.wait_for(&mut child));
    let status = status.map_err(|error| {
        Error::new(format!("cannot run the linker `{linker}`: {error}; {ADVICE}"))
    })?;
    hlo::require!(
        status.success(),
        "the linker `{linker}` failed ({status}):\n{}",
        String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).trim_end()
    );
    File::open(&output)
        .map_err(|error| Error::new(format!("the linker `{linker}` made no library: {error}")))
}

const ADVICE: &str = "a shared library needs a C compiler for its target. Install one or name it \
    with --linker, or write a .o or .a, which need none";

fn default_linker(triple: &Triple) -> Result<PathBuf> {
    let kind = |triple: &Triple| (triple.architecture, triple.binary_format);
    match triple.operating_system {
        _ if kind(triple) == kind(&Triple::host()) => Ok("cc".into()),
        OperatingSystem::Linux => Ok(format!("{}-linux-gnu-gcc", triple.architecture).into()),
        OperatingSystem::Windows => Ok("x86_64-w64-mingw32-gcc".into()),
        _ => Err(Error::new(format!("there is no default linker for {triple}: {ADVICE}"))),
    }
}
