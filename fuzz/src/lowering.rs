//! What happens to a module once it is read.

use frontend::source::{Dim, Module};
use frontend::{Entry, Input, Treatment};
use hlo::{Dims, Location, Result, Type};

/// Each function costs as much as all that it calls.
const MOST_FUNCTIONS: usize = 4;
const OPEN_SIZE: usize = 2;

/// Lowers the public functions. `describe` is given the place of each error, as in a message.
pub fn lower(module: Result<Module>, describe: impl Fn(Location)) -> Result<()> {
    let module = module.inspect_err(|error| describe(error.location))?;
    let mut outcome = Ok(());
    let public = module.functions().iter().enumerate().filter(|(_, function)| function.is_public);
    for (position, _) in public.take(MOST_FUNCTIONS) {
        let entry = Entry::new(&module, position);
        let errors = entry.and_then(|entry| specialize(&module, &entry).map_err(|e| vec![e]));
        for error in errors.err().into_iter().flatten() {
            describe(error.location);
            outcome = Err(error);
        }
    }
    outcome.and(module.entry(None).map(drop))
}

fn specialize(module: &Module, entry: &Entry) -> Result<()> {
    if entry.inputs().iter().any(|input| input.ty.static_dims().is_none()) {
        entry.verify(module)?;
    }
    let arguments: Vec<_> = entry.inputs().iter().map(argument).collect::<Result<_>>()?;
    entry
        .lower(module, &Vec::from_iter(arguments.iter().map(Into::into)), Treatment::default())
        .map(drop)
}

fn argument(input: &Input) -> Result<Type> {
    let size = |dim: &Dim| dim.known().unwrap_or(OPEN_SIZE);
    let guessed = || input.ty.dims.iter().flatten().map(size).collect::<Dims>();
    Ok(Type { element: input.ty.storage()?, dims: input.default_dims().unwrap_or_else(guessed) })
}
