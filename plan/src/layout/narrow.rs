//! Weights that a model widens before a product stay narrow in memory. The ops that widen them
//! run inside the product's kernel, with the same rounding.

use hlo::{Node, Op, Tensor};
use machine::tuning::fusion::MOST_WIDENING_OPS;

/// Views of element-wise ops, whose full-size operands take less memory than their result.
pub struct Widened<'b> {
    /// Outermost first.
    views: Vec<Node>,
    root: Tensor<'b>,
}

fn node(tensor: Tensor) -> Option<Node> {
    tensor.builder.view().node(tensor.value).cloned()
}

fn is_repeated(tensor: Tensor) -> bool {
    node(tensor).is_some_and(|node| matches!(node.op, Op::Broadcast(_)))
}

impl<'b> Widened<'b> {
    pub fn find(tensor: Tensor<'b>) -> Option<Self> {
        let (mut root, mut views) = (tensor, Vec::new());
        while let Some(view) =
            node(root).filter(|node| matches!(node.op, Op::Reshape(_) | Op::Transpose(_)))
        {
            root = root.builder.tensor(view.operands[0]);
            views.push(view);
        }
        let (mut frontier, mut ops, mut stored_bytes) = (vec![root], 0, 0);
        while let Some(next) = frontier.pop().filter(|_| ops <= MOST_WIDENING_OPS) {
            match node(next).filter(|node| node.op.is_elementwise()) {
                Some(node) => {
                    ops += 1;
                    frontier
                        .extend(node.operands.iter().map(|&operand| root.builder.tensor(operand)));
                }
                None if is_repeated(next) => {}
                None => stored_bytes += next.element().bytes(),
            }
        }
        (ops <= MOST_WIDENING_OPS && (1..root.element().bytes()).contains(&stored_bytes))
            .then_some(Self { views, root })
    }

    /// The same tensor, with each narrow operand viewed like it and then passed through `store`.
    pub fn rebuild(&self, store: &dyn Fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
        self.rebuild_from(self.root, store)
    }

    fn rebuild_from(
        &self,
        tensor: Tensor<'b>,
        store: &dyn Fn(Tensor<'b>) -> Tensor<'b>,
    ) -> Tensor<'b> {
        let builder = tensor.builder;
        if let Some(node) = node(tensor).filter(|node| node.op.is_elementwise()) {
            let operands: Vec<_> = node
                .operands
                .iter()
                .map(|&operand| self.rebuild_from(builder.tensor(operand), store))
                .collect();
            return builder.add(node.op, &operands);
        }
        let viewed = self
            .views
            .iter()
            .rev()
            .fold(tensor, |source, view| builder.add(view.op.clone(), &[source]));
        if is_repeated(tensor) { viewed } else { store(viewed) }
    }
}
