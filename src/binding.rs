//! Which of a model's inputs a tensor is for.
//!
//! A tensor binds to the input of its name, or as `argN` to the Nth. A tensor without a name
//! takes the first input that is still free.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use frontend::Input;
use frontend::source::Element;
use hlo::{Error, Result};
use runtime::files::{self, Contents};

use crate::Tensor;

/// A tensor, or none yet, for each input.
pub type Slots = Vec<Option<Tensor>>;

pub struct Binder<'i> {
    inputs: &'i [Input],
    /// The N of each input's `argN`, in rising order.
    positions: Vec<usize>,
    /// A name that several inputs share leads to none of them.
    by_name: HashMap<&'i str, Option<usize>>,
}

impl<'i> Binder<'i> {
    pub fn new(inputs: &'i [Input]) -> Self {
        Self::at(inputs, (0..inputs.len()).collect())
    }

    /// For some of a model's inputs.
    pub fn at(inputs: &'i [Input], positions: Vec<usize>) -> Self {
        let mut by_name = HashMap::new();
        for (number, input) in inputs.iter().enumerate() {
            if let Some(name) = &input.name {
                by_name.entry(&**name).and_modify(|shared| *shared = None).or_insert(Some(number));
            }
        }
        Self { inputs, positions, by_name }
    }

    fn find(&self, name: &str) -> Option<usize> {
        let numbered = || self.positions.binary_search(&numbered(name, "arg")?).ok();
        self.by_name.get(name).copied().flatten().or_else(numbered)
    }

    /// The input with this name or `argN`.
    pub fn number(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let all = self.list(0..self.inputs.len());
            Error::new(format!("unexpected tensor {name:?}: the model's inputs are {all}"))
        })
    }

    /// Gives a tensor from a file its true element type, and checks it.
    pub fn fit(&self, number: usize, tensor: Tensor) -> Result<Tensor> {
        let input = &self.inputs[number];
        let restored = match input.ty.element {
            Element::Unknown => Ok(tensor),
            _ => input.ty.storage().and_then(|element| tensor.restore_element(element)),
        };
        let named = |error| {
            Error::new(format!("{}: {error}", input.describe(self.positions[number])))
                .at(input.location)
        };
        let tensor = restored.map_err(named)?;
        input.check(self.positions[number], tensor.ty())?;
        Ok(tensor)
    }

    fn fill(&self, slots: &mut Slots, number: usize, tensor: Tensor) -> Result<()> {
        let input = &self.inputs[number];
        match slots[number].replace(self.fit(number, tensor)?) {
            Some(_) => Err(Error::new(format!(
                "{} is given twice",
                input.describe(self.positions[number])
            ))
            .at(input.location)),
            None => Ok(()),
        }
    }

    /// Binds the tensors of weights files. A checkpoint may hold more than the model uses, even
    /// whole files, so a name that is no input's is passed over as long as some weight is bound.
    pub fn fill_weights(&self, slots: &mut Slots, mut files: Vec<Contents>) -> Result<()> {
        let mut passed_over = None;
        for contents in &mut files {
            if let Contents::Named(tensors) = contents
                && !self.are_positional(tensors)
            {
                let mut unused = tensors.extract_if(.., |(name, _)| !self.is_meant(name));
                passed_over = passed_over.or(unused.next().map(|(name, _)| name));
                unused.for_each(drop);
            }
        }
        files.into_iter().try_for_each(|contents| self.fill_from(slots, contents))?;
        match passed_over {
            Some(name) if slots.iter().all(Option::is_none) => self.number(&name).map(drop),
            _ => Ok(()),
        }
    }

    /// Whether a name is an input's, or an `argN` that is too great.
    pub fn is_meant(&self, name: &str) -> bool {
        self.find(name).or(numbered(name, "arg")).is_some()
    }

    /// Whether the names are what `numpy.savez` calls its positional arguments.
    fn are_positional(&self, tensors: &[(String, Tensor)]) -> bool {
        tensors
            .iter()
            .all(|(name, _)| self.find(name).is_none() && numbered(name, "arr_").is_some())
    }

    /// Binds the tensors of a file.
    pub fn fill_from(&self, slots: &mut Slots, contents: Contents) -> Result<()> {
        let unnamed = match contents {
            Contents::Unnamed(tensor) => vec![tensor],
            Contents::Named(mut tensors) if self.are_positional(&tensors) => {
                tensors.sort_by_key(|(name, _)| numbered(name, "arr_"));
                tensors.into_iter().map(|(_, tensor)| tensor).collect()
            }
            Contents::Named(tensors) => {
                return tensors
                    .into_iter()
                    .try_for_each(|(name, tensor)| self.fill(slots, self.number(&name)?, tensor));
            }
        };
        let mut free = free(slots).collect::<Vec<_>>().into_iter();
        for tensor in unnamed {
            let extra = || {
                Error::new(format!("too many tensors: the model has {} inputs", self.inputs.len()))
            };
            self.fill(slots, free.next().ok_or_else(extra)?, tensor)?;
        }
        Ok(())
    }

    /// Binds the tensors of files from [`read_all`]. Only one with a name replaces a starting value.
    pub fn fill_arguments(
        &self,
        slots: &mut Slots,
        mut files: Vec<Contents>,
        starts: &BTreeMap<usize, Tensor>,
    ) -> Result<()> {
        let is_named = |contents: &mut Contents| matches!(contents, Contents::Named(tensors) if !self.are_positional(tensors));
        files.extract_if(.., is_named).try_for_each(|contents| self.fill_from(slots, contents))?;
        for (&number, start) in starts {
            slots[number].get_or_insert_with(|| start.clone());
        }
        files.into_iter().try_for_each(|contents| self.fill_from(slots, contents))
    }

    pub fn check_filled(&self, slots: &Slots) -> Result<()> {
        let missing: Vec<_> = free(slots).collect();
        if missing.is_empty() { Ok(()) } else { Err(self.missing("an input", &missing)) }
    }

    /// The error for inputs that lack `what`.
    pub fn missing(&self, what: &str, numbers: &[usize]) -> Error {
        let list = self.list(numbers.iter().copied());
        Error::new(format!("missing {what} for {list}")).at(self.inputs[numbers[0]].location)
    }

    fn list(&self, numbers: impl ExactSizeIterator<Item = usize>) -> String {
        const SHOWN: usize = 8;
        let more = numbers.len().saturating_sub(SHOWN);
        let describe = |number: usize| {
            format!(
                "{}: {}",
                self.inputs[number].describe(self.positions[number]),
                self.inputs[number].ty
            )
        };
        let list = numbers.take(SHOWN).map(describe).collect::<Vec<_>>().join(", ");
        match more {
            _ if list.is_empty() => "none".into(),
            0 => list,
            more => format!("{list} and {more} more"),
        }
    }
}

/// Reads files, and puts those whose tensors have no names last.
pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Contents>> {
    read_all_for(paths, &|_| true)
}

/// As [`read_all`], less the shards of an index that have no wanted tensor.
pub fn read_all_for(
    paths: &[impl AsRef<Path>],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Contents>> {
    let files = paths.iter().map(|path| files::read_for(path.as_ref(), is_wanted));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.sort_by_key(|contents| matches!(contents, Contents::Unnamed(_)));
    Ok(files)
}

/// The inputs that have no tensor yet.
pub fn free(slots: &[Option<Tensor>]) -> impl Iterator<Item = usize> {
    slots.iter().enumerate().filter(|(_, slot)| slot.is_none()).map(|(number, _)| number)
}

fn numbered(name: &str, prefix: &str) -> Option<usize> {
    name.strip_prefix(prefix)?.parse().ok()
}
