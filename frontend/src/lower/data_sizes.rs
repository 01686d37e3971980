//! The symbols of sizes that depend on data, and the memory that is set aside for them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use hlo::{Dim, Error, Location, Result, Shape, Symbol, Tensor};
use rustc_hash::FxHashMap;

use super::{Scope, Source, Treatment, Value, Values};
use crate::source::Name;

/// A size of up to so much has memory for all of it. Greater ones may be multiplied with each other.
const MOST_WITHOUT_ROOM: usize = 256;
/// The room that the first call has for a size with no bound.
const FIRST_ROOM: usize = 64;

#[derive(Default)]
pub(super) struct DataSizes {
    /// Of the next symbol.
    number: Cell<usize>,
    /// By the op and what the size is to it, so that lowering an op again gives the same name.
    names: RefCell<FxHashMap<(Location, Name, String), String>>,
    counts: RefCell<FxHashMap<String, usize>>,
    limits: BTreeMap<String, usize>,
    has_no_rooms: bool,
    is_printed: bool,
}

impl DataSizes {
    pub fn new(arguments: &[Shape], treatment: &Treatment) -> Self {
        let symbols =
            arguments.iter().flat_map(|shape| &shape.dims).flat_map(|size| size.symbols());

        Self {
            number: symbols.map(|symbol| symbol.number + 1).max().unwrap_or(0).into(),
            limits: treatment.limits.cloned().unwrap_or_default(),
            has_no_rooms: treatment.is_ahead_of_time || treatment.is_printed,
            is_printed: treatment.is_printed,
            ..Self::default()
        }
    }

    fn next(&self) -> usize {
        self.number.replace(self.number.get() + 1)
    }
}

/// A moment of lowering, to tell the sizes that have been defined since.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Mark {
    pub fn precedes(self, size: Dim) -> bool {
        size.symbols().any(|symbol| symbol.number >= self.0)
    }

    /// A size that is at least this one, and is known outside the region that began at the mark.
    pub fn outside(self, size: Dim) -> Dim {
        if self.precedes(size) { size.ceiling() } else { size }
    }
}

/// The most that a size from data may be, and what users call that size.
#[derive(Clone, PartialEq)]
pub struct Capacity {
    pub name: String,
    pub last: Dim,
}

impl Scope<'_> {
    pub fn mark(&self) -> Mark {
        Mark(self.shared.sizes.number.get())
    }

    /// Makes a size of an integer scalar. The call ends if it is beyond the capacity, unless that can grow.
    pub fn define_size<'s>(&'s self, value: Tensor<'s>, capacity: &Capacity) -> Dim {
        self.define_size_from(value, 0, capacity)
    }

    /// As [`Self::define_size`], for one that is known to be at least so much.
    pub(super) fn define_size_from<'s>(
        &'s self,
        value: Tensor<'s>,
        least: usize,
        capacity: &Capacity,
    ) -> Dim {
        self.builder.define(
            value,
            (self.shared.sizes.next(), capacity.name.clone()),
            least,
            capacity.last,
        )
    }

    /// As [`Self::define_size`], for the check alone.
    pub fn make_room(&self, size: Dim, capacity: &Capacity) {
        let Capacity { name, last } = capacity;
        if size.is_above(*last) {
            let least = size.least();
            self.builder.fail(Error::new(format!(
                "the size `{name}` may be at most {last}, but is at least {least}"
            )));
        } else if !size.is_at_most(*last) {
            self.define_size(self.builder.size(hlo::ElementType::I64, size), capacity);
        }
    }

    /// The values with one of two sizes in the place of the other, which the call checks to be equal.
    pub(super) fn conformed<'s>(
        &'s self,
        values: &[Value<'s>],
        [a, b]: [Dim; 2],
    ) -> Option<Values<'s>> {
        let tensors = || values.iter().filter_map(|value| value.as_tensor());
        // The size that stays is the one that says more.
        let ways = if b.depends_on_data() { [(b, a), (a, b)] } else { [(a, b), (b, a)] };
        let is_there =
            |&(from, _): &(Dim, Dim)| from != 1 && tensors().any(|x| x.sizes().contains(&from));
        let (from, to) = ways.into_iter().find(is_there)?;
        self.builder.recover();
        self.builder.check_equal(a, b, "expected operands whose sizes agree");
        let renamed = |x: Tensor<'s>| {
            x.cropped(&Vec::from_iter(
                x.sizes().into_iter().map(|size| if size == from { to } else { size }),
            ))
        };
        Some(
            values
                .iter()
                .map(|&value| value.as_tensor().map_or(value, |x| renamed(x).into()))
                .collect(),
        )
    }
}

impl Source<'_> {
    /// What `--size` calls a size of this op's, such as `where_0`.
    pub fn size_name(&self, what: &str) -> String {
        let DataSizes { names, counts, .. } = &self.scope.shared.sizes;
        let fresh = || {
            let word =
                heck::AsSnakeCase(self.op.name.rsplit('.').next().unwrap_or_default()).to_string();
            let word = word.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let word = word.trim_start_matches("stateless_");
            let mut counts = counts.borrow_mut();
            let count = counts.entry(word.into()).or_default();
            *count += 1;
            format!("{word}_{}", *count - 1)
        };
        let key = (self.op.location, self.op.name.clone(), what.into());
        names.borrow_mut().entry(key).or_insert_with(fresh).clone()
    }

    /// Whether the user has bounded the size of this name.
    pub fn is_bounded(&self, name: &str) -> bool {
        self.scope.shared.sizes.limits.contains_key(name)
    }

    /// Memory for one of this op's sizes, which is at most `bound` if there is one.
    pub fn capacity(&self, what: &str, bound: Option<Dim>) -> Result<Capacity> {
        let (sizes, name) = (&self.scope.shared.sizes, self.size_name(what));
        let limit = sizes.limits.get(&name).map(|&limit| Dim::from(limit));
        let most = bound.zip(limit).map(|(bound, limit)| bound.min(limit)).or(bound).or(limit);
        let last = match most {
            Some(most) if sizes.has_no_rooms || most.is_at_most(MOST_WITHOUT_ROOM) => most,
            None if sizes.has_no_rooms => {
                return Err(Error::new(format!(
                    "{what} depends on the data and has no bound: give one with `--size {name}=0..MAX`"
                )));
            }
            _ => {
                let greatest =
                    most.map_or(Symbol::LIMIT, |most| Symbol::LIMIT.min(most.greatest() as usize));
                let first = if bound.is_some() { MOST_WITHOUT_ROOM } else { FIRST_ROOM };
                Symbol::room(sizes.next(), format!("{name}_room"), first, greatest)
            }
        };
        Ok(Capacity { name, last })
    }

    /// As [`Self::capacity`], where nothing is padded to it. A text then needs no bound.
    pub fn loose_capacity(&self, what: &str, bound: Option<Dim>) -> Result<Capacity> {
        self.capacity(
            what,
            bound.or(self.scope.shared.sizes.is_printed.then(|| Symbol::LIMIT.into())),
        )
    }
}
