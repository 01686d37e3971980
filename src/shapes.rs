//! A model with open sizes, compiled for each set of argument types that it meets.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Compiled, Model, Options, Result, Type};

/// Filled by the first thread that asks for its types, while any others wait.
type Slot = Arc<OnceLock<Result<Compiled>>>;

/// Compiles a model once for each set of argument types, and keeps the most recently used.
///
/// It is `Send` and `Sync`. Compiling for new types does not hold up callers with other types.
/// Each entry has its own code and its own prepared weights, so the capacity bounds the memory.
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
    model: Model,
    options: Options,
    capacity: NonZeroUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The least recently used first.
    entries: VecDeque<(Vec<Type>, Slot)>,
    /// Those being compiled, which may yet be refused and so displace nothing.
    pending: VecDeque<(Vec<Type>, Slot)>,
    compilations: usize,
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
        Self { model, options, capacity, state: Mutex::default() }
    }

    /// The model compiled for arguments of these types. It stays usable after it leaves the cache.
    /// Types that are refused take no entry's place.
    pub fn get(&self, arguments: &[Type]) -> Result<Compiled> {
        let slot = self.slot(arguments);
        let compile = || {
            let compiled = self.model.compile_for(arguments, &self.options);
            let mut state = self.state();
            state.pending.retain(|(types, _)| types != arguments);
            if compiled.is_ok() {
                state.compilations += 1;
                if state.entries.len() == self.capacity.get() {
                    state.entries.pop_front();
                }
                state.entries.push_back((arguments.to_vec(), Arc::clone(&slot)));
            }
            compiled
        };
        slot.get_or_init(compile).clone()
    }

    /// How often the model has been compiled. If this keeps growing, the capacity is too small.
    pub fn compilations(&self) -> usize {
        self.state().compilations
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slot(&self, arguments: &[Type]) -> Slot {
        let State { entries, pending, .. } = &mut *self.state();
        let is_ready = entries.iter().any(|(types, _)| types == arguments);
        let entries = if is_ready { entries } else { pending };
        let known = entries.iter().position(|(types, _)| types == arguments);
        let entry = known.and_then(|position| entries.remove(position));
        let (types, slot) = entry.unwrap_or_else(|| (arguments.to_vec(), Slot::default()));
        entries.push_back((types, Arc::clone(&slot)));
        slot
    }
}
