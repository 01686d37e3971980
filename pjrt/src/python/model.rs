//! The base of `hlolift.Model`: the whole way of a call, from its arguments to its tuple.

use std::collections::BTreeMap;

use hlolift::{Caller, Compiled, ElementType, Port, ShapeCache, Size, Tensor};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use super::arrays;
use super::error::refusal;
use super::origin::{Data, Origin, Settings};
use super::state::State;
use super::variables::Variables;
use crate::turns::Turns;
use crate::{host, interrupts};

/// The arguments or results of most models fit on the stack.
type Few<T> = SmallVec<[T; 8]>;

/// A name, the declared elements, and the value if a call gives none.
type Argument = (Py<PyString>, Option<ElementType>, Option<Tensor>);

/// A name, that of a dtype, and sizes that are numbers, texts or `None`.
type Described<'py> = (Option<String>, Option<&'static str>, Option<Vec<Bound<'py, PyAny>>>);

#[pyclass(frozen, subclass, module = "hlolift._native")]
pub struct Model {
    pub origin: Origin,
    cache: ShapeCache,
    arguments: Vec<Argument>,
    /// A state that no step has used.
    blank: hlolift::Result<hlolift::State>,
    /// Those of the arguments, and those of the results.
    ports: [Vec<Port>; 2],
    /// What an ONNX file says of itself, and the texts that its author added.
    #[pyo3(get, name = "_notes")]
    notes: (BTreeMap<String, String>, BTreeMap<String, String>),
    /// The subclasses of `Results` for a call and for a step. Only those show how many there are.
    results_types: [PyOnceLock<Py<PyType>>; 2],
    #[pyo3(get, name = "_variables")]
    variables: Py<Variables>,
    /// For calls that use variables which change. It is only taken during a turn with those.
    caller: Turns<Caller>,
    signatures: PyOnceLock<Vec<String>>,
    _scratch: crate::scratch::User,
}

#[pymethods]
impl Model {
    #[new]
    fn new(python: Python, settings: Settings, data: Data) -> PyResult<Self> {
        let (origin, model) = Origin::load(python, settings, &data)?;
        let ports = [model.argument_ports().map_err(refusal)?, model.result_ports()];
        let interned = |((name, element), start): ((String, _), _)| {
            (PyString::intern(python, &name).unbind(), element, start)
        };
        let variables = match &data.sibling {
            Some(sibling) => sibling.get().variables.clone_ref(python),
            None => Py::new(python, Variables::default())?,
        };
        let ([changed, private], options) = (data.variables()?, origin.options());
        let caller = variables.get().with(python, |all| {
            let mut caller =
                Caller::new(&model, &options, all, Some(crate::devices::running::is_cancelled))?;
            caller.inherit(private);
            all.inherit(changed);
            Ok(caller)
        })?;
        let notes = |name| model.notes(name).into_iter().collect();
        Ok(Self {
            arguments: model
                .declared_arguments()
                .into_iter()
                .zip(model.starting_values())
                .map(interned)
                .collect(),
            blank: model.state(),
            ports,
            notes: (notes("onnx.about"), notes("onnx.metadata")),
            cache: ShapeCache::keeping_sizes_open(
                model,
                origin.options(),
                ShapeCache::DEFAULT_CAPACITY,
            ),
            origin,
            results_types: [PyOnceLock::new(), PyOnceLock::new()],
            variables,
            caller: Turns::new(caller),
            signatures: PyOnceLock::new(),
            _scratch: crate::scratch::User,
        })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // The arrays are released after the call, since that needs the interpreter.
        let arguments = tensors(self.arguments.iter(), args, kwargs)?;
        let results = args.py().detach(|| match self.cache.sole() {
            _ if self.variables.get().has_changed() => self.run_in_turn(arguments.to_vec()),
            Some(sole) => self.run(sole, arguments.iter().cloned()),
            None => self.run(&self.cache.for_arguments(&arguments)?, arguments.iter().cloned()),
        });
        self.results(args.py(), results, None)
    }

    /// Calls the model with what `state` holds and with the other arguments. The state keeps its next
    /// values, in place where they are donated, and the other results are returned.
    #[pyo3(signature = (state, /, *args, **kwargs))]
    fn step<'py>(
        &self,
        state: &State,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let blank = self.blank.as_ref().map_err(refusal)?;
        let is_passed = |number: &usize| blank.pairs().all(|pair| pair.0 != *number);
        let passed = Few::from_iter((0..self.arguments.len()).filter(is_passed));
        let arguments =
            tensors(passed.iter().map(|&number| &self.arguments[number]), args, kwargs)?;
        let step = |state: &mut hlolift::State| {
            if !state.pairs().eq(blank.pairs()) {
                return Err(hlolift::TensorError::new(
                    "the state is that of a model which keeps other arguments or results",
                )
                .into());
            }
            let call = |compiled: &Compiled, all: Vec<_>| Ok(self.run(compiled, all)?.into_vec());
            state.step_with(&arguments, |all| self.cache.for_arguments(all), call).map(Few::from)
        };
        self.results(args.py(), args.py().detach(|| state.turns.take(step)), Some(blank))
    }

    /// The arguments of `__new__` that make a copy, with the variables as they are now.
    fn _pickled<'py>(&self, python: Python<'py>) -> PyResult<(Settings, Bound<'py, PyDict>)> {
        let present = |all: &mut hlolift::Variables| {
            self.caller.take(|caller| Ok([all.changed().clone(), caller.private()]))
        };
        self.origin.pickled(python, &self.variables.get().with(python, present)?)
    }

    /// The arguments of `__new__` that make a model of another signature.
    fn _signature<'py>(
        this: &Bound<'py, Self>,
        name: String,
    ) -> PyResult<(Settings, Bound<'py, PyDict>)> {
        let data = PyDict::new(this.py());
        data.set_item("files", Vec::<bool>::new())?;
        data.set_item("sibling", this)?;
        Ok((this.get().origin.settings_of(name), data))
    }

    fn _signature_names(&self, python: Python) -> PyResult<Vec<String>> {
        let find = || python.detach(|| self.origin.plain()?.signatures()).map_err(refusal);
        self.signatures.get_or_try_init(python, find).cloned()
    }

    /// The signature that this is, if it is one as the file has it.
    #[getter]
    fn _entry(&self, python: Python) -> PyResult<Option<String>> {
        let names = self._signature_names(python)?;
        let usual = names
            .iter()
            .find(|&name| names.len() == 1 || name == "main")
            .map_or("serving_default", |name| name);
        Ok(self.origin.is_plain().then(|| self.origin.entry().unwrap_or(usual).into()))
    }

    fn _weight_names(&self, python: Python) -> PyResult<Vec<String>> {
        python.detach(|| self.origin.plain()?.weight_names()).map_err(refusal)
    }

    fn _starting_values<'py>(
        &self,
        python: Python<'py>,
    ) -> PyResult<Vec<(&Py<PyString>, Bound<'py, PyAny>)>> {
        let starts =
            self.arguments.iter().filter_map(|(name, _, start)| Some((name, start.as_ref()?)));
        starts
            .map(|(name, start)| {
                Ok((name, arrays::result(python, start.detached().map_err(refusal)?)?))
            })
            .collect()
    }

    /// The arguments and the results.
    fn _ports<'py>(&self, python: Python<'py>) -> PyResult<Vec<Vec<Described<'py>>>> {
        let size = |size: &Size| match size {
            Size::Fixed(size) => size.into_bound_py_any(python),
            Size::Named(name) => name.into_bound_py_any(python),
            Size::Unknown => Ok(python.None().into_bound(python)),
        };
        let describe = |port: &Port| {
            let sizes = port.sizes.as_ref().map(|sizes| sizes.iter().map(size).collect());
            Ok((
                port.name.clone(),
                port.element.map(|own| host::describe(own).1),
                sizes.transpose()?,
            ))
        };
        self.ports.iter().map(|ports| ports.iter().map(describe).collect()).collect()
    }
}

impl Model {
    fn run(
        &self,
        compiled: &Compiled,
        arguments: impl IntoIterator<Item = Tensor>,
    ) -> hlolift::Result<Few<Tensor>> {
        if compiled.is_stateful() || self.variables.get().has_changed() {
            return self.run_in_turn(arguments.into_iter().collect());
        }
        crate::scratch::with_scratch(|scratch| {
            scratch.arguments.extend(arguments);
            Ok(compiled.call_in(scratch)?.collect())
        })
    }

    fn run_in_turn(&self, arguments: Vec<Tensor>) -> hlolift::Result<Few<Tensor>> {
        let call =
            |all: &mut _| self.caller.take(|caller| caller.call(&self.cache, all, arguments));
        self.variables.get().take(call).map(Few::from)
    }

    /// With the element type of each value.
    pub fn blank_state(&self) -> PyResult<(hlolift::State, Vec<Option<ElementType>>)> {
        let blank = self.blank.as_ref().map_err(refusal)?;
        Ok((blank.clone(), blank.pairs().map(|pair| self.arguments[pair.0].1).collect()))
    }

    /// The tuple of a call's results, or of those that a step's `state` does not keep.
    fn results<'py>(
        &self,
        python: Python<'py>,
        results: hlolift::Result<Few<Tensor>>,
        state: Option<&hlolift::State>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static NEW_TUPLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let results =
            results.map_err(|error| interrupts::take().unwrap_or_else(|| refusal(error)))?;
        let results = results.into_iter().map(|result| arrays::result(python, result));
        let results = PyTuple::new(python, results.collect::<PyResult<Few<_>>>()?)?;
        let class =
            self.results_types[usize::from(state.is_some())].get_or_try_init(python, || {
                let is_returned = |number: &usize| {
                    state.is_none_or(|state| state.pairs().all(|pair| pair.1 != *number))
                };
                let names = (0..self.ports[1].len())
                    .filter(is_returned)
                    .map(|number| &self.ports[1][number].name);
                let names = PyTuple::new(python, Vec::from_iter(names))?;
                let class = python
                    .import("hlolift._results")?
                    .call_method1("results_type", (names, results.len()))?;
                PyResult::Ok(class.cast_into()?.unbind())
            })?;
        // The `__new__` of a named tuple is written in Python.
        let new = NEW_TUPLE.get_or_try_init(python, || {
            python.get_type::<PyTuple>().getattr("__new__").map(Bound::unbind)
        })?;
        new.bind(python).call1((class, results))
    }
}

fn tensors<'a, 'py>(
    arguments: impl ExactSizeIterator<Item = &'a Argument> + Clone,
    positional: &Bound<'py, PyTuple>,
    named: Option<&Bound<'py, PyDict>>,
) -> PyResult<Few<Tensor>> {
    // Positions pass over the arguments that have starting values, unless there are too many for the others.
    let passes_over = positional.len() <= arguments.clone().filter(|own| own.2.is_none()).count();
    let (mut in_order, mut values) = (positional.iter(), Few::new());
    for (name, _, start) in arguments.clone() {
        let value = if passes_over && start.is_some() { None } else { in_order.next() };
        values.push(match (value, named) {
            (None, Some(named)) => named.get_item(name)?,
            (value, _) => value,
        });
    }
    let given = positional.len() + named.map_or(0, |named| named.len());
    let is_missing =
        values.iter().zip(arguments.clone()).any(|(value, own)| value.is_none() && own.2.is_none());
    if is_missing || given != values.iter().flatten().count() {
        let expected = Vec::from_iter(arguments.map(|(name, ..)| name.to_string()));
        let mut found = vec![format!("{} by position", positional.len())];
        found.extend(named.into_iter().flat_map(|named| named.keys()).map(|name| name.to_string()));
        let (expected, found) = (expected.join(", "), found.join(", "));
        return Err(PyTypeError::new_err(format!(
            "expected the arguments ({expected}), found {found}"
        )));
    }
    let tensor = |(value, (name, element, start)): (&Option<_>, &Argument)| match value {
        Some(value) => arrays::tensor(value, *element, name.bind(positional.py())),
        None => Ok(start.clone().expect("none is missing")),
    };
    values.iter().zip(arguments).map(tensor).collect()
}
