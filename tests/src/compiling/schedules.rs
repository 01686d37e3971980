//! Each schedule at sizes that reach its blocks, panels, remainders and tasks.

use hlo::ElementType::{self, *};
use hlo::ops::{Compare, Convolution, Direction, Dot, Padding, Sort, TopK, WindowAxis};
use hlo::{Builder, Function, Literal, Tensor, Type};

use super::{agrees, agrees_on};
use crate::compiled::Random;
use crate::running::module_trials;

module_trials! { "compiling::schedules":
    products, integer_products, widened_weights, padded_convolutions, long_reductions, transposes, sorts, top_k
}

fn of_two(
    types: [Type; 2],
    formula: impl for<'b> FnOnce(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Function {
    Builder::function(&types, |_, x| vec![formula(x[0], x[1])]).unwrap()
}

fn dot<'b>(a: Tensor<'b>, b: Tensor<'b>, depth_axis: usize, element: ElementType) -> Tensor<'b> {
    let (lhs_contracting, rhs_contracting) = ([1][..].into(), [depth_axis][..].into());
    let op = Dot {
        lhs_batch: Default::default(),
        rhs_batch: Default::default(),
        lhs_contracting,
        rhs_contracting,
        element,
    };
    a.builder.add(op, &[a, b])
}

fn products() {
    for (m, k, n) in [(1, 300, 131), (3, 67, 500), (53, 301, 37), (151, 9, 19)] {
        let lhs = Type::new(F32, &[m, k]);
        agrees(&of_two([lhs.clone(), Type::new(F32, &[k, n])], |a, b| {
            dot(a, b, 0, F32).clamp(-9, 9)
        }));
        agrees(&of_two([lhs, Type::new(F32, &[n, k])], |a, b| dot(a, b, 1, F32) + 1.0));
    }
}

fn integer_products() {
    for (element, m, k, n) in [(I8, 13, 130, 37), (U8, 1, 258, 67), (I8, 7, 131, 21)] {
        agrees(&of_two([Type::new(element, &[m, k]), Type::new(element, &[k, n])], |a, b| {
            dot(a, b, 0, I32)
        }));
    }
}

fn widened_weights() {
    for m in [1, 49] {
        agrees(&of_two([Type::new(F32, &[m, 170]), Type::new(I8, &[170, 131])], |x, w| {
            let scales = x.builder.iota(Type::new(F32, &[131]), 0) % 3.0;
            dot(x, (w.convert(F32) - 2.0) * scales, 0, F32)
        }));
    }
}

fn padded_convolutions() {
    fn layer<'b>(x: Tensor<'b>, w: Tensor<'b>, order: [usize; 4]) -> Tensor<'b> {
        let op = Convolution {
            window: vec![WindowAxis { padding: Padding::edges(1, 1), ..WindowAxis::new(3, 1) }; 2],
            input: order[..].into(),
            kernel: (0..4).collect(),
            output: order[..].into(),
            feature_groups: 1,
            batch_groups: 1,
            element: F32,
        };
        x.builder.add(op, &[x, w]).clamp(-3, 3)
    }
    for (dims, order) in [([2, 7, 5, 19], [0, 1, 2, 3]), ([2, 19, 7, 5], [0, 2, 3, 1])] {
        let types = [Type::new(F32, &dims), Type::new(F32, &[3, 3, 19, 19])];
        agrees(&of_two(types, |x, w| layer(layer(x, w, order), w, order)));
    }
}

fn long_reductions() {
    for (dims, axis) in [([1, 40_009], 1), ([4099, 3], 0), ([131, 150], 0)] {
        agrees(&of_two([Type::new(F32, &dims), Type::scalar(F32)], |x, y| (x * y).sum(&[axis])));
    }
}

fn transposes() {
    agrees(&of_two([Type::new(F32, &[131, 77]), Type::new(F32, &[77, 131])], |a, b| {
        a.transpose(&[1, 0]) - b
    }));
}

/// Half are any bits at all, and the others tie.
fn with_ties(ty: &Type) -> Literal {
    let mut random = Random(2);
    let mask = u64::MAX >> (64 - ty.element.bits());
    let elements: Vec<_> = (0..ty.len())
        .map(|position| u128::from(random.bits() & mask & if position % 2 == 0 { mask } else { 7 }))
        .collect();
    Literal::from_elements(ty.clone(), elements)
}

fn sorts() {
    let shapes =
        [([1, 16, 1], Direction::Lt), ([3, 67, 2], Direction::Gt), ([2, 700, 1], Direction::Lt)];
    for (element, (dims, direction)) in
        [F32, F16, U32, I8, U64, F64].into_iter().zip(shapes.into_iter().cycle())
    {
        for inputs in [1, 2] {
            let ty = Type::new(element, &dims);
            let scalars = [element, element, I32, I32].map(Type::scalar);
            let compare = Compare { direction, total_order: element.is_float() };
            let comparator =
                Builder::function(&scalars[..2 * inputs], |b, x| vec![b.add(compare, &x[..2])])
                    .unwrap()
                    .into();
            let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
                let operands = [x[0], b.iota(ty.with_element(I32), 1)];
                b.try_add(Sort { axis: 1, inputs, comparator }, &operands[..inputs])
                    .unwrap()
                    .into_vec()
            });
            agrees_on(&function.unwrap(), &[with_ties(&ty)]);
        }
    }
}

fn top_k() {
    let ty = Type::new(F32, &[3, 517]);
    for k in [5, 96, 400] {
        let function = Builder::function(std::slice::from_ref(&ty), |b, x| {
            b.try_add(TopK { k }, x).unwrap().into_vec()
        });
        agrees_on(&function.unwrap(), &[with_ties(&ty)]);
    }
}
