//! Types and ops that only the text has, such as quantized ones. To HLO they are placeholders, so a
//! function with them can be built and printed, but not run.

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;

use crate::ops::{Placeholder, Setting};
use crate::{ElementType, Function, Op, Shape, Tensor};

const DECLARED: &str = "hlolift.declared";
const PRINTED_AS: &str = "hlolift.printed_as";

impl Tensor<'_> {
    /// An f32 tensor that is printed as this tensor's op, with `element` as the element type of its
    /// result and of its regions' values.
    pub fn declared(self, element: &str) -> Self {
        self.marked(DECLARED, element)
    }

    /// An f32 tensor that is printed as the op of this full name, applied to this tensor.
    pub fn printed_as(self, op: &str) -> Self {
        self.marked(PRINTED_AS, op)
    }

    fn marked(self, target: &str, text: &str) -> Self {
        let result = self.ty().with_element(ElementType::F32);
        self.builder.add(Placeholder::op(target, Setting::Bytes(text.into()), result), &[self])
    }
}

fn mark<'o>(op: &'o Op, target: &str) -> Option<&'o str> {
    let call = Placeholder::call(op)?;
    let Setting::Bytes(text) = &call.config else { return None };
    (call.target == target).then(|| str::from_utf8(text).ok())?
}

pub(super) fn declared_element(op: &Op) -> Option<&str> {
    mark(op, DECLARED)
}

pub(super) fn printed_name(op: &Op) -> Option<&str> {
    mark(op, PRINTED_AS)
}

/// For each node, whether it is printed only where it is declared.
pub(super) fn only_declared(function: &Function) -> Vec<bool> {
    let (mut uses, mut only) = (function.use_counts(), vec![false; function.nodes().len()]);
    let declarations = function.nodes().iter().filter(|node| declared_element(&node.op).is_some());
    for &value in declarations.filter_map(|node| node.operands.first()) {
        uses[value.index()] -= 1;
        if let Some(position) = function.node_index(value) {
            only[position] = uses[value.index()] == 0;
        }
    }
    only
}

/// A type, perhaps with another spelling for its elements.
#[derive(Clone, PartialEq)]
pub(super) struct Shown {
    pub ty: Shape,
    pub spelling: Option<String>,
    /// Whether an open size is `?`.
    pub is_dynamic: bool,
}

impl Deref for Shown {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        &self.ty
    }
}

impl Display for Shown {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let plain = if self.is_dynamic { format!("{:#}", self.ty) } else { self.ty.to_string() };
        let Some(element) = &self.spelling else { return out.write_str(&plain) };
        write!(out, "{}{element}>", &plain[..plain.len() - format!("{}>", self.element).len()])
    }
}
