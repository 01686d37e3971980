//! The variables that a model's signatures share.
//!
//! A signature that only reads a variable is compiled with it as a weight, which is quickest. Once something
//! changes that variable, the signature is compiled again to take it as it is at each call.

use std::collections::BTreeMap;
use std::path::Path;

use runtime::files::{self, Contents};

use crate::{Compiled, Error, Instance, Model, Options, Result, ShapeCache, Tensor};

type Values = BTreeMap<String, Tensor>;

/// The present values of a model's variables, by their names. A clone is a snapshot.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    stored: Values,
    changed: Values,
}

impl Variables {
    /// Each name with its value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.stored.iter().map(|(name, first)| (&**name, self.changed.get(name).unwrap_or(first)))
    }

    /// The value of one. Later calls do not change a clone of it.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.changed.get(name).or(self.stored.get(name)).ok_or_else(|| {
            let nearest = self.stored.keys().min_by_key(|own| strsim::osa_distance(own, name));
            let hint = nearest
                .map_or("the model has none".into(), |own| format!("the nearest is {own:?}"));
            Error::new(format!("there is no variable {name:?}: {hint}"))
        })
    }

    /// Gives one a value of its type.
    pub fn set(&mut self, name: &str, value: Tensor) -> Result<()> {
        let (expected, found) = (self.get(name)?.ty(), value.ty());
        hlo::require!(
            expected == found,
            "the variable {name:?} is {expected}, but is given {found}"
        );
        self.changed.insert(name.into(), value);
        Ok(())
    }

    /// Writes them all to a `.safetensors` or `.npz` file. It appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let all = Vec::from_iter(self.iter().map(|(name, value)| (name.to_owned(), value.clone())));
        Ok(files::write(path.as_ref(), &all)?)
    }

    /// Reads them all from such a file. If it has other names or types, none changes.
    pub fn restore(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, mut next) =
            (path.as_ref(), Self { stored: self.stored.clone(), changed: Values::new() });
        let in_file = |error: Error| Error::new(format!("{}: {error}", path.display()));
        let Contents::Named(tensors) = files::read(path)? else {
            return Err(in_file(Error::new("expected tensors with names")));
        };
        for (name, value) in tensors {
            let element = next.get(&name).map_err(in_file)?.ty().element;
            let value = if value.ty().element == element {
                value
            } else {
                value.clone().restore_element(element).unwrap_or(value)
            };
            next.set(&name, value).map_err(in_file)?;
        }
        if let Some(name) = next.stored.keys().find(|&name| !next.changed.contains_key(name)) {
            return Err(in_file(Error::new(format!("the variable {name:?} is missing"))));
        }
        *self = next;
        Ok(())
    }

    /// Adds those of a model, as it stores them.
    #[doc(hidden)]
    pub fn add(&mut self, model: &Model) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, value) in model.shared_variables()? {
            names.push(name.to_string());
            self.stored.entry(name.to_string()).or_insert(value.into());
        }
        Ok(names)
    }

    /// Takes what [`Self::changed`] gave.
    #[doc(hidden)]
    pub fn inherit(&mut self, changed: Values) {
        self.changed.extend(changed);
    }

    /// Those that may differ from what is stored.
    #[doc(hidden)]
    pub fn changed(&self) -> &Values {
        &self.changed
    }
}

/// Calls one signature on shared variables.
#[doc(hidden)]
pub struct Caller {
    /// Only if it has variables, since it holds the unprepared weights.
    model: Option<Model>,
    options: Options,
    /// Those that it may use, in order.
    shared: Vec<String>,
    /// The code for when variables have changed that it only reads.
    following: Option<ShapeCache>,
    instance: Option<Instance>,
    /// What the next instance starts from: the state of random ops and recurrent layers.
    inherited: Values,
    is_cancelled: Option<fn() -> bool>,
}

#[allow(missing_docs)]
impl Caller {
    pub fn new(
        model: &Model,
        options: &Options,
        variables: &mut Variables,
        is_cancelled: Option<fn() -> bool>,
    ) -> Result<Self> {
        let shared = variables.add(model)?;
        let (model, options) = ((!shared.is_empty()).then(|| model.clone()), options.clone());
        Ok(Self {
            model,
            options,
            shared,
            following: None,
            instance: None,
            inherited: Values::new(),
            is_cancelled,
        })
    }

    /// The variables that are its alone.
    pub fn private(&self) -> Values {
        let Some(instance) = &self.instance else { return self.inherited.clone() };
        let own = instance
            .variables()
            .filter(|own| self.shared.binary_search_by_key(&own.0, |name| name).is_err());
        own.map(|(name, value)| (name.into(), value.clone())).collect()
    }

    pub fn inherit(&mut self, private: Values) {
        (self.instance, self.inherited) = (None, private);
    }

    /// Makes sure that no variable which has changed is a weight of the code.
    fn follow(&mut self, variables: &Variables) {
        let Some(model) = &mut self.model else { return };
        let mut assigned =
            Vec::from_iter(self.instance.iter().flat_map(Instance::variables).map(|own| own.0));
        assigned.sort_unstable();
        let changed = || {
            self.shared
                .iter()
                .map(|name| &**name)
                .filter(|&name| variables.changed.contains_key(name))
        };
        if changed().any(|name| {
            !model.changing_variables().contains(name) && assigned.binary_search(&name).is_err()
        }) {
            model.changing_variables().extend(changed().map(Into::into));
            let capacity = ShapeCache::DEFAULT_CAPACITY;
            self.following =
                Some(ShapeCache::keeping_sizes_open(model.clone(), self.options.clone(), capacity));
            self.inherit(self.private());
        }
    }

    /// `plain` has the signature as it is stored.
    pub fn call(
        &mut self,
        plain: &ShapeCache,
        variables: &mut Variables,
        arguments: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        self.follow(variables);
        let compiled = self.following.as_ref().unwrap_or(plain).for_arguments(&arguments)?;
        let instance = self.instance_of(&compiled)?;
        for (name, own) in instance.variables_mut() {
            variables
                .changed
                .get_mut(name)
                .into_iter()
                .for_each(|value| std::mem::swap(own, value));
        }
        let results = instance.call_donating(arguments).map(<[_]>::to_vec);
        // They are moved back, so that the next call can update them in place.
        for (name, own) in instance.variables_mut() {
            match (variables.changed.get_mut(name), variables.stored.get(name)) {
                (Some(value), _) => std::mem::swap(own, value),
                (_, Some(first)) => {
                    _ = variables.changed.insert(name.into(), std::mem::replace(own, first.clone()))
                }
                _ => {}
            }
        }
        results
    }

    fn instance_of(&mut self, compiled: &Compiled) -> Result<&mut Instance> {
        match &mut self.instance {
            Some(instance) => instance.switch_to(compiled).map(|()| instance),
            empty => {
                let instance = empty.insert(compiled.instance()?);
                self.is_cancelled
                    .into_iter()
                    .for_each(|is_cancelled| instance.cancel_when(is_cancelled));
                for (name, own) in instance.variables_mut() {
                    self.inherited
                        .remove(name)
                        .filter(|value| value.ty() == own.ty())
                        .into_iter()
                        .for_each(|value| *own = value);
                }
                Ok(instance)
            }
        }
    }
}

/// One instance of all the signatures of a model: what one assigns to a variable, the others read.
///
/// ```no_run
/// use hlolift::{Model, Options, Tensor};
///
/// # let (x, y) = (Tensor::scalar(1.0f32), Tensor::scalar(2.0f32));
/// let mut session = Model::load_entry("model.tflite", "train")?.session(&Options::default())?;
/// session.call("train", &[x.clone(), y])?;
/// let trained = session.call("infer", &[x])?;
/// session.variables().save("trained.safetensors")?;
/// # Ok::<(), hlolift::Error>(())
/// ```
pub struct Session {
    /// One that cannot be compiled has its reason.
    signatures: BTreeMap<String, Result<(ShapeCache, Caller)>>,
    variables: Variables,
}

impl Model {
    /// An instance of all of [`Self::signatures`], as the file stores them. Each is compiled at its first call.
    pub fn session(&self, options: &Options) -> Result<Session> {
        let mut variables = Variables::default();
        let mut prepare = |name: &str| {
            let model = self.signature(name)?;
            let caller = Caller::new(&model, options, &mut variables, None)?;
            Ok((
                ShapeCache::keeping_sizes_open(
                    model,
                    options.clone(),
                    ShapeCache::DEFAULT_CAPACITY,
                ),
                caller,
            ))
        };
        let signatures =
            self.signatures()?.into_iter().map(|name| (name.clone(), prepare(&name))).collect();
        Ok(Session { signatures, variables })
    }
}

impl Session {
    /// Calls a signature with its arguments in their order, and returns its results.
    pub fn call(&mut self, signature: &str, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        match self.signatures.get_mut(signature) {
            Some(Ok((plain, caller))) => caller.call(plain, &mut self.variables, arguments.into()),
            Some(Err(error)) => Err(error.clone()),
            None => {
                let names = Vec::from_iter(self.signatures.keys().map(|name| &**name)).join(", ");
                Err(Error::new(format!(
                    "there is no signature `{signature}`; the model has: {names}"
                )))
            }
        }
    }

    /// To read or save.
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// To set or restore.
    pub fn variables_mut(&mut self) -> &mut Variables {
        &mut self.variables
    }
}
