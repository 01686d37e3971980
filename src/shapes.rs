//! The versions of a model with open sizes: one for each set of types, or as few as its ops allow.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use hlo::open::{Sizing, Solution};
use runtime::fork::{self, Lock};

use crate::model::FixedArguments;
use crate::{Compiled, Model, Options, Result, Type};

/// Filled by the first thread that asks for its types, while any others wait.
type Slot = Arc<OnceLock<Result<Compiled>>>;

/// Compiles a model once for each set of argument types, and keeps the most recently used.
/// [`Model::compile`] instead compiles it once for all sizes.
///
/// It is `Send` and `Sync`. Compiling for new types does not hold up callers with other types.
/// Each entry has its own code, and all share the prepared weights.
/// A model without open sizes is dropped once it is compiled, and its unprepared weights with it.
///
/// ```
/// use hlolift::{Model, Options, ShapeCache, Tensor};
///
/// let model = Model::from_text(
///     "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
///        %y = stablehlo.negate %x : tensor<?xi32>
///        return %y : tensor<?xi32>
///      }",
/// )?;
/// let cache = ShapeCache::new(model, Options::default());
/// for size in [2, 5, 2] {
///     let x = Tensor::from_slice(&[size], &vec![1; size])?;
///     let mut instance = cache.get(&[x.ty().clone()])?.instance()?;
///     assert_eq!(instance.call(&[x])?[0].as_slice::<i32>()?, vec![-1; size]);
/// }
/// assert_eq!(cache.compilations(), 2);
/// # Ok::<(), hlolift::Error>(())
/// ```
pub struct ShapeCache {
    options: Options,
    capacity: NonZeroUsize,
    /// Whether an entry keeps sizes open, and serves all the types that it takes.
    keeps_open: bool,
    state: Lock<State>,
    /// The version that serves every call, once there is known to be one.
    sole: OnceLock<Compiled>,
}

struct State {
    source: Source,
    /// The least recently used first.
    entries: VecDeque<(Vec<Type>, Compiled)>,
    /// Those being compiled, which may yet be refused and so displace nothing.
    pending: Vec<(Vec<Type>, Slot)>,
    /// Of the process whose threads are compiling those.
    generation: usize,
    compilations: usize,
}

enum Source {
    Model(Arc<Model>),
    /// The only entry that there can be has been made.
    Spent(FixedArguments),
    /// It takes all the sizes that the model does.
    General(Compiled),
}

enum Found {
    Answer(Result<Compiled>),
    Pending(Arc<Model>, Slot),
}

impl ShapeCache {
    /// How many sets of types [`Self::new`] keeps.
    pub const DEFAULT_CAPACITY: NonZeroUsize = NonZeroUsize::new(8).unwrap();

    /// An empty cache of the default capacity.
    pub fn new(model: Model, options: Options) -> Self {
        Self::with_capacity(model, options, Self::DEFAULT_CAPACITY)
    }

    /// An empty cache that keeps this many sets of types.
    pub fn with_capacity(model: Model, options: Options, capacity: NonZeroUsize) -> Self {
        let state = State {
            source: Source::Model(model.into()),
            entries: VecDeque::new(),
            pending: Vec::new(),
            generation: fork::generation(),
            compilations: 0,
        };
        Self {
            options,
            capacity,
            keeps_open: false,
            state: Lock::new(state),
            sole: OnceLock::new(),
        }
    }

    /// As [`Self::with_capacity`], but only the sizes that some op needs as numbers get entries of their own.
    #[doc(hidden)]
    pub fn keeping_sizes_open(model: Model, options: Options, capacity: NonZeroUsize) -> Self {
        Self { keeps_open: true, ..Self::with_capacity(model, options, capacity) }
    }

    /// The model compiled for arguments of these types. It stays usable after it leaves the cache.
    /// Types that are refused take no entry's place.
    pub fn get(&self, arguments: &[Type]) -> Result<Compiled> {
        let (model, slot) = match self.state.with(|state| state.find(arguments)) {
            Found::Answer(answer) => return answer,
            Found::Pending(model, slot) => (model, slot),
        };
        let compile = || {
            let code = match self.keeps_open {
                true => model.generate_open(Some(arguments), &self.options),
                false => model.generate(Sizing::fixed(arguments), None, &self.options),
            };
            let is_general = self.keeps_open && code.as_ref().is_ok_and(|code| code.is_general);
            let compiled = code.and_then(|code| code.load(&self.options.library));
            // It is dropped outside the lock, since that may run a user's code.
            let _displaced = self.state.with(|state| {
                state.pending.retain(|(types, _)| types != arguments);
                state.entries.push_back((arguments.to_vec(), compiled.clone().ok()?));
                state.compilations += 1;
                if let Some(arguments) = model.fixed_arguments() {
                    state.source = Source::Spent(arguments);
                } else if is_general {
                    state.source = Source::General(compiled.clone().ok()?);
                }
                if !matches!(state.source, Source::Model(_)) {
                    _ = self.sole.set(compiled.clone().ok()?);
                }
                (state.entries.len() > self.capacity.get()).then(|| state.entries.pop_front())
            });
            compiled
        };
        slot.get_or_init(compile).clone()
    }

    #[doc(hidden)]
    pub fn for_arguments(&self, arguments: &[crate::Tensor]) -> Result<Compiled> {
        let types = || Vec::from_iter(arguments.iter().map(|argument| argument.ty().clone()));
        self.sole().map_or_else(|| self.get(&types()), |sole| Ok(sole.clone()))
    }

    /// The version that takes all that the model does, if one has been compiled. It takes no lock.
    #[doc(hidden)]
    pub fn sole(&self) -> Option<&Compiled> {
        self.sole.get()
    }

    /// How often the model has been compiled. If this keeps growing, the capacity is too small.
    pub fn compilations(&self) -> usize {
        self.state.with(|state| state.compilations)
    }
}

impl State {
    fn find(&mut self, arguments: &[Type]) -> Found {
        let takes = |(types, compiled): &(Vec<Type>, Compiled)| {
            let sizing = compiled.sizing();
            types == arguments
                || sizing.is_open()
                    && sizing.solve(arguments.iter(), &mut Solution::default()).is_ok()
        };
        // The most open one, so that the choice does not depend on the order of the calls.
        let fitting = self.entries.iter().enumerate().filter(|(_, entry)| takes(entry));
        let ready =
            fitting.max_by_key(|(_, entry)| entry.1.sizing().readings.len()).map(|found| found.0);
        if let Some((types, compiled)) = ready.and_then(|position| self.entries.remove(position)) {
            self.entries.push_back((types, compiled.clone()));
            return Found::Answer(Ok(compiled));
        }
        let model = match &self.source {
            Source::Model(model) => Arc::clone(model),
            // Its call names what is wrong with the types.
            Source::General(compiled) => return Found::Answer(Ok(compiled.clone())),
            Source::Spent(fixed) => return Found::Answer(Err(fixed.refusal(arguments))),
        };
        if std::mem::replace(&mut self.generation, fork::generation()) != self.generation {
            self.pending.clear();
        }
        if let Some((_, slot)) = self.pending.iter().find(|(types, _)| types == arguments) {
            return Found::Pending(model, Arc::clone(slot));
        }
        let slot = Slot::default();
        self.pending.push((arguments.to_vec(), Arc::clone(&slot)));
        Found::Pending(model, slot)
    }
}

impl Model {
    /// Compiles the model once, for all the sizes that it leaves open.
    ///
    /// Where an op needs a size as a number, or sizes that were taken to be equal turn out to
    /// broadcast, a call compiles another version. `hlolift inspect` says when that can happen.
    ///
    /// ```
    /// use hlolift::{Model, Options, Tensor};
    ///
    /// let model = Model::from_text(
    ///     "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
    ///        %y = stablehlo.negate %x : tensor<?xi32>
    ///        return %y : tensor<?xi32>
    ///      }",
    /// )?;
    /// let mut instance = model.compile(&Options::default())?.instance()?;
    /// for size in [2, 0, 50] {
    ///     let x = Tensor::from_slice(&[size], &vec![1; size])?;
    ///     assert_eq!(instance.call(&[x])?[0].as_slice::<i32>()?, vec![-1; size]);
    /// }
    /// # Ok::<(), hlolift::Error>(())
    /// ```
    pub fn compile(&self, options: &Options) -> Result<Compiled> {
        let code = self.generate_open(self.usual_types().as_deref(), options)?;
        let (is_general, compiled) = (code.is_general, code.load(&options.library)?);
        if is_general {
            return Ok(compiled);
        }
        let others = ShapeCache::keeping_sizes_open(
            self.clone(),
            options.clone(),
            ShapeCache::DEFAULT_CAPACITY,
        );
        Ok(compiled.with_versions(Arc::new(move |types| others.get(types))))
    }
}
