//! The base of `hlolift.Model`: the whole way of a call, from its arguments to its tuple.

use std::collections::BTreeMap;

use hlolift::{Compiled, ElementType, Instance, Port, ShapeCache, Size, Tensor};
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
use crate::turns::Turns;
use crate::{host, interrupts};

/// The arguments or results of most models fit on the stack.
type Few<T> = SmallVec<[T; 8]>;

type Argument = (Py<PyString>, Option<ElementType>);

/// A name, that of a dtype, and sizes that are numbers, texts or `None`.
type Described<'py> = (Option<String>, Option<&'static str>, Option<Vec<Bound<'py, PyAny>>>);

#[pyclass(frozen, subclass, module = "hlolift._native")]
pub struct Model {
    origin: Origin,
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
    /// Of a model that assigns variables.
    instance: Turns<Option<Instance>>,
    _scratch: crate::scratch::User,
}

#[pymethods]
impl Model {
    #[new]
    fn new(python: Python, settings: Settings, data: Data) -> PyResult<Self> {
        let (origin, model) = Origin::load(python, settings, &data)?;
        let ports = [model.argument_ports().map_err(refusal)?, model.result_ports()];
        let interned =
            |(name, element): (String, _)| (PyString::intern(python, &name).unbind(), element);
        let notes = |name| model.notes(name).into_iter().collect();
        Ok(Self {
            arguments: model.declared_arguments().into_iter().map(interned).collect(),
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
            instance: Turns::default(),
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
            Some(sole) => self.run(sole, arguments.iter().cloned()),
            None => self.run(&self.version(&arguments)?, arguments.iter().cloned()),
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
            state.step_with(&arguments, |all| self.version(all), call).map(Few::from)
        };
        self.results(args.py(), args.py().detach(|| state.turns.take(step)), Some(blank))
    }

    /// The arguments of `__new__` that make a copy, with the variables as they are now.
    fn _pickled<'py>(&self, python: Python<'py>) -> PyResult<(Settings, Bound<'py, PyDict>)> {
        let present = |instance: &mut Option<Instance>| {
            Ok(match instance {
                Some(instance) => instance.variables().map(|(_, value)| value.clone()).collect(),
                None => self.origin.variables.clone(),
            })
        };
        let variables = python.detach(|| self.instance.take(present)).map_err(refusal)?;
        self.origin.pickled(python, &variables)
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
        if !compiled.is_stateful() {
            return crate::scratch::with_scratch(|scratch| {
                scratch.arguments.extend(arguments);
                Ok(compiled.call_in(scratch)?.collect())
            });
        }
        self.instance.take(|slot| {
            if slot.is_none() && !self.origin.variables.is_empty() {
                let restored = crate::instance_in(slot, compiled)?.assign(&self.origin.variables);
                restored.inspect_err(|_| *slot = None)?;
            }
            Ok(crate::instance_in(slot, compiled)?
                .call_donating(arguments)?
                .iter()
                .cloned()
                .collect())
        })
    }

    fn version(&self, arguments: &[Tensor]) -> hlolift::Result<Compiled> {
        let types = || Few::from_iter(arguments.iter().map(|argument| argument.ty().clone()));
        self.cache.sole().map_or_else(|| self.cache.get(&types()), |sole| Ok(sole.clone()))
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
    let mut values: Few<_> = positional.iter().collect();
    if let Some(named) = named {
        for (name, _) in arguments.clone().skip(values.len()) {
            values.extend(named.get_item(name)?);
        }
    }
    let given = positional.len() + named.map_or(0, |named| named.len());
    if given != arguments.len() || given != values.len() {
        let expected = Vec::from_iter(arguments.map(|(name, _)| name.to_string()));
        let mut found = vec![format!("{} by position", positional.len())];
        found.extend(named.into_iter().flat_map(|named| named.keys()).map(|name| name.to_string()));
        let (expected, found) = (expected.join(", "), found.join(", "));
        return Err(PyTypeError::new_err(format!(
            "expected the arguments ({expected}), found {found}"
        )));
    }
    let pairs = values.iter().zip(arguments);
    pairs
        .map(|(value, (name, element))| arrays::tensor(value, *element, name.bind(value.py())))
        .collect()
}
