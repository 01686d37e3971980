//! Makes a model return gradients.

use super::Model;
use crate::binding::{self, Binder};
use crate::{Error, Result, Tensor};

impl Model {
    /// Makes the results be followed by the gradient of the sum of the first by each of these arguments or
    /// weights. That of `x` is called `grad_x`. A name that ends in `*` stands for all the weights that start so.
    ///
    /// A weight that is named becomes an argument. [`Self::starting_values`] has what it was.
    ///
    /// ```
    /// use hlolift::{Model, Options, Tensor};
    ///
    /// let mut model = Model::from_text(
    ///     "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
    ///        %y = stablehlo.multiply %x, %x : tensor<?xf32>
    ///        return %y : tensor<?xf32>
    ///      }",
    /// )?;
    /// model.differentiate(&["x"])?;
    /// let mut instance = model.compile(&Options::default())?.instance()?;
    /// let results = instance.call(&[Tensor::from_slice(&[2], &[1.0f32, 3.0])?])?;
    /// assert_eq!(results[1].as_slice::<f32>()?, [2.0, 6.0]);
    /// # Ok::<(), hlolift::Error>(())
    /// ```
    pub fn differentiate(&mut self, names: &[impl AsRef<str>]) -> Result<&mut Self> {
        self.differentiate_with(names, &[] as &[&str])
    }

    /// As [`Self::differentiate`], for products with given cotangents. Each of the `results`, by its name or as
    /// `outN`, gets one more argument for its own. That of `y` is called `grad_y`.
    pub fn differentiate_with(
        &mut self,
        names: &[impl AsRef<str>],
        results: &[impl AsRef<str>],
    ) -> Result<&mut Self> {
        hlo::require!(
            self.entry.differentiated().is_empty(),
            "the model returns gradients already"
        );
        hlo::require!(
            !names.is_empty(),
            "name at least one argument or weight to differentiate by"
        );
        let (mut model, stored) = (self.clone(), self.stored_tensors()?);
        let mut by = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let matching = match name.strip_suffix('*') {
                Some(start) => Vec::from_iter(
                    self.weight_names()?.into_iter().filter(|own| own.starts_with(start)),
                ),
                None => vec![name.into()],
            };
            hlo::require!(!matching.is_empty(), "no weight of floats has a name like {name:?}");
            for name in &matching {
                let number = model.open_up(name, &stored)?;
                hlo::require!(!by.contains(&number), "the gradient by {name:?} is asked for twice");
                by.push(number);
            }
        }
        let mut seeds = Vec::<(usize, String)>::new();
        for result in results.iter().map(AsRef::as_ref) {
            let position = self.result_position(result)?;
            hlo::require!(
                seeds.iter().all(|seed| seed.0 != position),
                "the result {result:?} is given two cotangents"
            );
            seeds.push((position, format!("grad_{result}")));
        }
        let differentiated = model.entry.differentiate(&model.module, by, &seeds);
        model.placed(differentiated)?;
        model.weights.resize(model.entry.inputs().len(), None);
        *self = model;
        Ok(self)
    }

    /// The variables and the named constants. A name that stands for several has no value.
    fn stored_tensors(&self) -> Result<Stored> {
        let variables = crate::stack::on_large_stack(|| {
            Ok::<_, Error>(self.entry.stored_variables(&self.module))
        })?;
        let variables = variables.into_iter().map(|(name, value)| (name, Some(value)));
        Ok(self.entry.stored_constants(&self.module).into_iter().chain(variables).collect())
    }

    /// The weights of floats, in the order that `*` gives them: those that are bound, and then those of the
    /// model's file by their names.
    pub fn weight_names(&self) -> Result<Vec<String>> {
        let has_slope = hlo::gradient::has_slope;
        let inputs = self.entry.inputs().iter().zip(&self.weights).enumerate();
        let bound = inputs.filter(|(_, (_, weight))| {
            weight.as_ref().is_some_and(|own| has_slope(own.ty().element))
        });
        let bound = bound.map(|(number, _)| self.input_name(number));
        let stored = self
            .stored_tensors()?
            .into_iter()
            .filter(|own| own.1.as_ref().is_some_and(|value| has_slope(value.ty().element)));
        Ok(bound.chain(stored.map(|own| own.0.to_string())).collect())
    }

    /// Makes an input or a stored tensor an argument, and returns its number.
    fn open_up(&mut self, name: &str, stored: &Stored) -> Result<usize> {
        // TensorFlow's own names for variables end so.
        let key =
            stored.get_key_value(name).or_else(|| stored.get_key_value(name.strip_suffix(":0")?));
        let (number, start) = match (Binder::new(self.entry.inputs()).number(name), key) {
            (Ok(number), _) => (number, self.weights[number].take()),
            (_, Some((name, Some(value)))) => {
                self.weights.push(None);
                (self.entry.expose(name, value.ty()), Some(value.clone().into()))
            }
            (_, Some(_)) => {
                return Err(Error::new(format!("several constants are called {name:?}")));
            }
            (_, None) => return Err(self.unknown_name(name)?),
        };
        self.starts.extend(start.map(|value| (number, value)));
        Ok(number)
    }

    fn unknown_name(&self, name: &str) -> Result<Error> {
        const SHOWN: usize = 8;
        let mut names =
            Vec::from_iter(binding::free(&self.weights).map(|number| self.input_name(number)));
        names.extend(self.weight_names()?);
        names.sort_by_cached_key(|own| strsim::osa_distance(own, name));
        let more = if names.len() > SHOWN {
            format!(" and {} more", names.len() - SHOWN)
        } else {
            String::new()
        };
        let names = names[..names.len().min(SHOWN)].join(", ");
        Ok(Error::new(format!(
            "there is no argument or weight {name:?} to differentiate by; the model has: {names}{more}"
        )))
    }

    /// For each argument that was a weight until its gradient was asked for, the value that it had.
    pub fn starting_values(&self) -> Vec<Option<Tensor>> {
        binding::free(&self.weights).map(|number| self.starts.get(&number).cloned()).collect()
    }
}

type Stored = std::collections::BTreeMap<frontend::source::Name, Option<hlo::Literal>>;
