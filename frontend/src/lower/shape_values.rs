//! The results of shape arithmetic, apart from the ops and the scope that they come from.

use hlo::{Builder, Dim, Literal, Shape, Tensor};

use super::Scope;

/// A few integers or booleans, which may depend on open sizes.
#[derive(Clone, PartialEq)]
pub struct ShapeValue {
    pub ty: Shape,
    pub sizes: Vec<Dim>,
}

impl ShapeValue {
    pub fn tensor<'b>(&self, builder: &'b Builder) -> Tensor<'b> {
        let numbers: Option<Vec<_>> =
            self.sizes.iter().map(|size| size.integer().map(i128::from)).collect();
        match numbers {
            Some(numbers) => builder.constant(Literal::from_i128s(self.ty.to_type(), numbers)),
            None if self.ty.rank() == 0 => builder.size(self.ty.element, self.sizes[0]),
            None => builder.sizes(self.ty.element, &self.sizes).reshape(&self.ty.dims),
        }
    }
}

impl Scope<'_> {
    /// As [`Self::shape_value`], for one that may depend on open sizes too.
    pub fn known_value(&self, tensor: Tensor) -> Option<ShapeValue> {
        let sizes =
            self.is_shape_arithmetic(tensor).then(|| self.builder.evaluate_sizes(tensor))??;
        // A size saturates near the ends of i64.
        let is_exact =
            |size: &Dim| size.integer().is_none_or(|number| number.unsigned_abs() < 1 << 62);
        sizes.iter().all(is_exact).then(|| ShapeValue { ty: tensor.ty(), sizes })
    }

    /// As [`Self::known_value`], unless the tensor is a plain constant.
    pub fn open_value(&self, tensor: Tensor) -> Option<ShapeValue> {
        self.is_open_arithmetic(tensor).then(|| self.known_value(tensor))?
    }

    /// Whether these are a few integers or booleans that only open sizes keep from being constant.
    pub fn is_open_arithmetic(&self, tensor: Tensor) -> bool {
        self.is_shape_arithmetic(tensor) && self.builder.evaluate(tensor).is_none()
    }
}
