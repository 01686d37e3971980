//! What exporters say about parameters, functions and ops, in the attributes that each one uses.

use hlo::Result;

use super::{Element, Function, Name, Op, Parameter, TensorType};

/// Whether a result may take over a parameter's buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Donation {
    None,
    ToResult(usize),
    ToAnyResult,
}

impl Parameter {
    /// The name by which a caller passes it.
    pub(crate) fn public_name(&self) -> Option<Name> {
        let key = || self.attributes.get("tf_saved_model.index_path")?.list()?.last()?.text();
        let text = |name| self.attributes.text(name).ok();
        let stated = text("jax.arg_info").or_else(key).or_else(|| text("tf._user_specified_name"));
        stated.map(Name::from).or(self.name.clone())
    }

    pub(crate) fn donation(&self) -> Result<Donation> {
        Ok(match self.attributes.get("tf.aliasing_output") {
            Some(_) => Donation::ToResult(self.attributes.size("tf.aliasing_output")?),
            None if self.attributes.flag_or("jax.buffer_donor", false)? => Donation::ToAnyResult,
            None => Donation::None,
        })
    }

    /// The name of the stored variable that it stands for, so that no caller passes it.
    pub(crate) fn bound_name(&self) -> Option<&str> {
        self.attributes.text("tf_saved_model.bound_input").ok()
    }

    /// The type of what the caller passes, if this is a resource.
    pub(crate) fn resource_contents(&self) -> Option<TensorType> {
        let Element::Resource(contents) = &self.ty.as_tensor()?.element else { return None };
        Some(contents.as_deref().cloned().unwrap_or(TensorType::UNKNOWN))
    }
}

impl Function {
    /// Whether this initializer only reads a checkpoint.
    pub(crate) fn restores_checkpoint(&self) -> bool {
        self.attributes.text("tf_saved_model.initializer_type").ok() == Some("restore_op")
    }
}

impl Op {
    /// Of a constant that the file knows by a name.
    pub(crate) fn weight_name(&self) -> Option<&str> {
        self.attributes.get(Self::WEIGHT_NAME)?.text()
    }

    /// The function that it runs once, to give variables their first values.
    pub(crate) fn initializer(&self) -> Option<&str> {
        self.attributes.get("session_init_function")?.text()
    }

    /// What the model's author calls it. A custom op has a name of its own.
    pub(crate) fn shown_name(&self) -> &str {
        self.attributes.text("custom_code").unwrap_or(&self.name)
    }
}
