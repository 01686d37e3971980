//! Results that are kept as the next call's arguments.

use super::Model;
use super::ports::{Port, Size};
use crate::binding::{self, Binder};

use crate::{Compiled, Error, Instance, Result, Tensor, Type};

/// What one conversation with a model keeps from step to step, such as a cache of keys and values.
///
/// It owns its tensors, and a step updates the donated ones in place. Any number of states may take turns
/// on one [`Instance`], and one state may go to several models that keep the same arguments, such as
/// one for prompts and one for single tokens. A clone is a fork: each copies a tensor when it first writes it.
///
/// ```
/// use hlolift::{Model, Options, Tensor};
///
/// let mut model = Model::from_text(
///     "func.func @main(%x: tensor<2xi32>, %sum: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
///        %next = stablehlo.add %sum, %x : tensor<2xi32>
///        return %sum, %next : tensor<2xi32>, tensor<2xi32>
///      }",
/// )?;
/// model.donate("sum", "out1")?;
/// let mut instance = model.compile(&Options::default())?.instance()?;
/// let (mut state, x) = (model.state()?, [Tensor::from_slice(&[2], &[1, 3])?]);
/// instance.step(&mut state, &x)?;
/// assert_eq!(instance.step(&mut state, &x)?[0].as_slice::<i32>()?, [1, 3]);
/// assert_eq!(state.get("sum")?.as_slice::<i32>()?, [2, 6]);
/// # Ok::<(), hlolift::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct State {
    /// In the order of the arguments.
    slots: Vec<Slot>,
    /// The model's other arguments.
    passed: Vec<Port>,
}

#[derive(Clone, Debug)]
struct Slot {
    port: Port,
    argument: usize,
    result: usize,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    /// Zeros, whose open sizes the first step settles.
    Blank,
    Held(Tensor),
    /// A step failed while it was updating it in place.
    Lost,
}

impl Model {
    /// Says that a result, by its name or as `outN`, takes an argument's place in the next call. If the two
    /// have one type, compiled code then updates it in place, as if the model had donated it.
    pub fn donate(&mut self, argument: &str, result: &str) -> Result<&mut Self> {
        let number = self.placed(Binder::new(self.entry.inputs()).number(argument))?;
        self.entry.donate(number, self.result_position(result)?);
        Ok(self)
    }

    /// A state of zeros. It keeps the arguments that are donated, and those whose names have `past` where
    /// a result's has `present`.
    pub fn state(&self) -> Result<State> {
        let (arguments, results) = (self.argument_ports()?, self.result_ports());
        let inputs =
            Vec::from_iter(binding::free(&self.weights).map(|number| &self.entry.inputs()[number]));
        let mut pairs = Vec::from_iter(inputs.iter().map(|input| input.donated_to()));
        for (number, port) in arguments.iter().enumerate() {
            let name = port.name.as_deref().unwrap_or_default();
            let presents =
                ["past_key_values", "past"].map(|past| Some(name.replacen(past, "present", 1)));
            let suits = |(position, own): (usize, &Port)| {
                let is_alike = (own.element, &own.sizes) == (port.element, &port.sizes);
                let is_present = name.contains("past") && presents.contains(&own.name);
                !pairs.contains(&Some(position))
                    && (is_present || is_alike && inputs[number].is_donated())
            };
            pairs[number] = pairs[number].or(results.iter().enumerate().position(suits));
        }
        let mut state = State { slots: Vec::new(), passed: Vec::new() };
        for (argument, (port, result)) in arguments.into_iter().zip(pairs).enumerate() {
            match result {
                Some(result) => {
                    state.slots.push(Slot { port, argument, result, value: Value::Blank })
                }
                None => state.passed.push(port),
            }
        }
        hlo::require!(
            !state.slots.is_empty(),
            "the model keeps nothing from call to call: donate each argument to the result that takes its place"
        );
        Ok(state)
    }
}

impl Slot {
    fn name(&self) -> &str {
        self.port.name.as_deref().unwrap_or_default()
    }
}

impl State {
    /// Those of the arguments that it holds.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(Slot::name)
    }

    /// Pairs of an argument that it holds and the result that it keeps for that.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.slots.iter().map(|slot| (slot.argument, slot.result))
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.names().position(|own| own == name).ok_or_else(|| {
            let names = Vec::from_iter(self.names()).join(", ");
            Error::new(format!("the state holds no {name:?}: it has {names}"))
        })
    }

    /// The present value of an argument. The next step copies it if this is still kept.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.value(&self.slots[self.position(name)?], &[])
    }

    /// Gives an argument a value, which the next step checks. It is never written to while a clone is kept.
    pub fn set(&mut self, name: &str, value: Tensor) -> Result<()> {
        let position = self.position(name)?;
        self.slots[position].value = Value::Held(value);
        Ok(())
    }

    /// An open size of a blank value is that of the other `arguments` of its name, such as a batch.
    /// Without any, it is 1 on the first axis and otherwise 0, as for a cache that is empty.
    fn value(&self, slot: &Slot, arguments: &[Tensor]) -> Result<Tensor> {
        let name = slot.name();
        let (element, sizes) = match (&slot.value, slot.port.element, &slot.port.sizes) {
            (Value::Held(value), ..) => return Ok(value.clone()),
            (Value::Blank, Some(element), Some(sizes)) => (element, sizes),
            (Value::Blank, ..) => {
                return Err(Error::new(format!(
                    "the model declares no shape for `{name}`: give the state a first value"
                )));
            }
            (Value::Lost, ..) => {
                return Err(Error::new(format!(
                    "`{name}` was lost when a step failed while updating it in place: start a new state"
                )));
            }
        };
        let given = || {
            let sizes = self.passed.iter().zip(arguments);
            sizes.flat_map(|(port, x)| port.sizes.iter().flatten().zip(x.dims()))
        };
        let size = |(axis, size): (usize, &Size)| match size {
            Size::Fixed(size) => *size,
            _ => {
                let is_batch = axis == 0 && sizes.len() > 1;
                let namesake = given().find(|own| own.0 == size);
                let batch =
                    given().next().filter(|own| is_batch && !matches!(own.0, Size::Fixed(_)));
                namesake.or(batch).map_or(is_batch.into(), |own| *own.1)
            }
        };
        Ok(Tensor::sparse_zeros(Type::new(
            element,
            &Vec::from_iter(sizes.iter().enumerate().map(size)),
        ))?)
    }

    /// Makes a step with `call`, on the code that `find` gives for all the arguments.
    #[doc(hidden)]
    pub fn step_with(
        &mut self,
        arguments: &[Tensor],
        find: impl FnOnce(&[Tensor]) -> Result<Compiled>,
        call: impl FnOnce(&Compiled, Vec<Tensor>) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let (expected, found) = (self.passed.len(), arguments.len());
        hlo::require!(
            expected == found,
            "expected {expected} arguments beside the state, found {found}"
        );
        let mut all = arguments.to_vec();
        for slot in &self.slots {
            all.insert(slot.argument, self.value(slot, arguments)?);
        }
        let compiled = find(&all)?;
        let count = compiled.results().len();
        hlo::require!(
            self.pairs().all(|pair| pair.1 < count),
            "the state is that of a model with more results"
        );
        // A call that is refused for its types must leave the state as it is.
        let donations = compiled.donations_for(&all);
        for slot in self
            .slots
            .iter_mut()
            .filter(|slot| donations.iter().any(|pair| pair.0 == slot.argument))
        {
            slot.value = Value::Lost;
        }
        let mut results = Vec::from_iter(call(&compiled, all)?.into_iter().map(Some));
        for slot in &mut self.slots {
            slot.value = results[slot.result].take().map_or(Value::Lost, Value::Held);
        }
        Ok(results.into_iter().flatten().collect())
    }
}

impl Instance {
    /// Calls the model with what a state holds and with the other `arguments`. It returns the results
    /// that the state does not keep.
    pub fn step(&mut self, state: &mut State, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        let compiled = self.compiled().clone();
        state.step_with(arguments, |_| Ok(compiled), |_, all| Ok(self.call_donating(all)?.to_vec()))
    }
}
