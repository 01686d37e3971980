//! Attention in many spellings is one kernel, which gives what the separate ops give.

use hlo::ElementType::{self, BF16, Bool, F16, F32, I32, I64};
use hlo::ops::Dot;
use hlo::{Builder, Dim, Function, Literal, Shape, Tensor, Type};
use hlolift::pipeline;

use super::closely::{agrees_closely, open};
use crate::compiled::{Random, run, trials_of};

trials_of!(
    fixed_sizes,
    open_sizes,
    rows_that_are_not_finite,
    large_values_do_not_overflow,
    memory_is_linear,
    hidden_keys_are_not_read,
    weights_that_are_needed_elsewhere_are_kept,
);

const KERNEL: &str = "attention, rows";

#[derive(Clone, Copy, Debug)]
enum Mask {
    None,
    /// From positions, with the score that a hidden key gets.
    Causal(f64),
    Window,
    /// In 64 bits, and added.
    CausalBias,
    Given(f64),
    Bias,
    Padding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spelling {
    Plain,
    /// The keys are the left operand, and the softmax runs down columns.
    Transposed,
    /// As PyTorch writes it: the products join the heads, and NaN becomes zero.
    Joined,
    DividedLast,
    Capped,
    /// The keys and the values have been stored as this type.
    Narrow(ElementType),
}

const MASKS: [Mask; 10] = [
    Mask::None,
    Mask::Causal(-1e30),
    Mask::Causal(f64::NEG_INFINITY),
    Mask::Causal(-1e4),
    Mask::Window,
    Mask::CausalBias,
    Mask::Given(-1e30),
    Mask::Given(f64::NEG_INFINITY),
    Mask::Bias,
    Mask::Padding,
];
const SPELLINGS: [Spelling; 7] = [
    Spelling::Plain,
    Spelling::Transposed,
    Spelling::Joined,
    Spelling::DividedLast,
    Spelling::Capped,
    Spelling::Narrow(F16),
    Spelling::Narrow(BF16),
];

fn dot<'b>(x: [Tensor<'b>; 2], batch: [&[usize]; 2], summed: [usize; 2]) -> Tensor<'b> {
    let [lhs_contracting, rhs_contracting] = summed.map(|axis| [axis][..].into());
    let op = Dot {
        lhs_batch: batch[0].into(),
        rhs_batch: batch[1].into(),
        lhs_contracting,
        rhs_contracting,
        element: F32,
    };
    x[0].builder.add(op, &x)
}

fn powers(scores: Tensor, axis: usize) -> Tensor {
    (scores - scores.reduce_max(&[axis]).unreduce(&scores.sizes(), &[axis])).exp()
}

fn softmax(scores: Tensor, axis: usize) -> Tensor {
    powers(scores, axis) / powers(scores, axis).sum(&[axis]).unreduce(&scores.sizes(), &[axis])
}

/// It takes queries `[queries, heads, group, depth]`, keys and values `[keys, heads, _]`, the position of
/// the first query, booleans `[queries, keys]`, and a bias for each score.
fn attention(
    [heads, group, depth, width]: [usize; 4],
    [queries, keys]: [Dim; 2],
    mask: Mask,
    spelling: Spelling,
) -> Function {
    let [heads, group, depth, width] = [heads, group, depth, width].map(Dim::from);
    let all = [heads, group, queries, keys];
    let stored = if let Spelling::Narrow(element) = spelling { element } else { F32 };
    let types = [
        Shape::new(F32, &[queries, heads, group, depth]),
        Shape::new(stored, &[keys, heads, depth]),
        Shape::new(stored, &[keys, heads, width]),
        Shape::scalar(I32),
        Shape::new(Bool, &[queries, keys]),
        Shape::new(F32, &all),
    ];
    let function = Builder::function(&types, |builder, x| {
        let x = [x[0], x[1].convert(F32), x[2].convert(F32), x[3], x[4], x[5]];
        let repeated = |x: Tensor<'_>| [heads, group, keys, x.size(2)];
        let scores = match spelling {
            Spelling::Transposed => {
                dot([x[1], x[0]], [&[1], &[1]], [2, 3]).transpose(&[0, 3, 2, 1])
            }
            Spelling::Joined => {
                let q = x[0].transpose(&[1, 2, 0, 3]).reshape(&[heads * group, queries, depth]);
                let k = x[1].transpose(&[1, 0, 2]).broadcast(&repeated(x[1]), &[0, 2, 3]);
                dot([q, k.reshape(&[heads * group, keys, depth])], [&[0], &[0]], [2, 2])
                    .reshape(&all)
            }
            _ => dot([x[0], x[1]], [&[1], &[1]], [3, 2]).transpose(&[0, 2, 1, 3]),
        };
        let scores =
            if spelling == Spelling::Capped { (scores / 3.0).tanh() * 3.0 } else { scores * 0.7 };
        let count = |element, axis| builder.iota(Shape::new(element, &[queries, keys]), axis);
        let behind = count(I32, 0) + x[3] - count(I32, 1);
        let scores = match mask {
            Mask::None => scores,
            Mask::Causal(low) => behind.ge(0).select(scores, low),
            Mask::Window => (behind.lt(0) | behind.ge(40)).select(-1e9, scores),
            Mask::CausalBias => {
                let is_seen = (count(I64, 0) + (keys - queries)).ge(count(I64, 1));
                scores + is_seen.select(builder.scalar(F32, 0.0), f64::from(f32::MIN))
            }
            Mask::Given(low) => x[4].select(scores, low),
            Mask::Bias => scores + x[5],
            Mask::Padding => {
                let is_padding = builder.iota(Shape::new(I32, &[keys]), 0).ge(x[3]);
                scores + is_padding.convert(F32) * f64::from(f32::MIN)
            }
        };
        let blend = |weights| dot([weights, x[2]], [&[0], &[1]], [3, 0]);
        vec![match spelling {
            Spelling::Transposed => {
                dot([x[2], softmax(scores.transpose(&[0, 3, 1, 2]), 1)], [&[1], &[0]], [0, 1])
            }
            Spelling::Joined => {
                let weights = softmax(scores, 3).is_nan().select(0, softmax(scores, 3));
                let v = x[2].transpose(&[1, 0, 2]).broadcast(&repeated(x[2]), &[0, 2, 3]);
                weights.reshape(&[heads * group, queries, keys]).matmul(v.reshape(&[
                    heads * group,
                    keys,
                    width,
                ]))
            }
            Spelling::DividedLast => {
                blend(powers(scores, 3)) / powers(scores, 3).sum(&[3]).insert_axis(3)
            }
            _ => blend(softmax(scores, 3)).transpose(&[2, 0, 1, 3]) + 1.0,
        }]
    });
    function.unwrap()
}

/// Some rows see no key at all.
fn drawn(random: &mut Random, ty: Type) -> Literal {
    let (len, row) = (ty.len(), ty.dims.last().map_or(1, |&row| row.max(1)));
    match ty.element {
        I32 => Literal::from_i128(I32, random.pick(&[-3, 0, 0, 5, 50, 170])),
        Bool => {
            let (first, last) = (random.pick(&[0, 0, 37]), random.pick(&[20, 70, 1000]));
            let is_seen = |at: usize| {
                at / row % 23 != 9 && (first..last).contains(&(at % row)) && at % 7 != 3
            };
            Literal::from_i128s(ty, (0..len).map(is_seen).map(i128::from))
        }
        _ => Literal::from_f64s(ty, (0..len).map(|_| random.between(-2.0, 2.0))),
    }
}

fn fixed_sizes() {
    let mut random = Random(3);
    for (mask, spelling) in
        MASKS.into_iter().flat_map(|mask| SPELLINGS.map(|spelling| (mask, spelling)))
    {
        let heads = random.pick(&[[1, 1, 33, 17], [2, 3, 16, 8], [3, 1, 5, 41], [1, 5, 24, 24]]);
        let lengths = random
            .pick(&[[1, 150], [3, 97], [5, 290], [17, 33], [26, 145], [41, 7]])
            .map(Dim::from);
        let function = attention(heads, lengths, mask, spelling);
        agrees_closely(&function, KERNEL, &[], &[vec![], vec![]], |_, ty| drawn(&mut random, ty));
    }
}

fn open_sizes() {
    let mut random = Random(4);
    let calls = [[9, 9], [1, 1], [0, 5], [3, 0], [19, 0], [1, 161], [4, 35], [5, 2], [33, 150]]
        .map(Vec::from);
    for (mask, spelling) in MASKS.into_iter().zip(SPELLINGS.into_iter().cycle().skip(2)) {
        let heads = random.pick(&[[2, 1, 9, 17], [2, 3, 8, 4]]);
        let function = attention(heads, [open(0, "queries"), open(1, "keys")], mask, spelling);
        agrees_closely(&function, KERNEL, &[], &calls, |_, ty| drawn(&mut random, ty));
    }
}

fn rows_that_are_not_finite() {
    let mut random = Random(5);
    for (queries, spelling) in
        [3, 20].into_iter().flat_map(|count| SPELLINGS.map(|spelling| (count, spelling)))
    {
        let function = attention([2, 2, 8, 8], [queries, 300].map(Dim::from), Mask::Bias, spelling);
        agrees_closely(&function, KERNEL, &[], &[vec![]], |number, ty| {
            let bias = |at: usize| match (at / 300 % 6, at % 300) {
                (0, _) | (1, ..200) => f64::NEG_INFINITY,
                (2, 250) => f64::NAN,
                (3, 7) => f64::INFINITY,
                (4, _) => f32::MIN.into(),
                (_, key) => key as f64,
            };
            if number == 5 {
                Literal::from_f64s(ty.clone(), (0..ty.len()).map(bias))
            } else {
                drawn(&mut random, ty)
            }
        });
    }
}

fn large_values_do_not_overflow() {
    for queries in [2, 20] {
        let function =
            attention([1, 1, 8, 8], [queries, 500].map(Dim::from), Mask::None, Spelling::Plain);
        agrees_closely(&function, KERNEL, &[], &[vec![]], |number, ty| {
            Literal::from_f64s(ty.clone(), vec![if number == 2 { 3e38 } else { 0.0 }; ty.len()])
        });
    }
}

fn memory_is_linear() {
    for mask in [Mask::Causal(-1e30), Mask::Window, Mask::CausalBias] {
        let function = attention([2, 2, 16, 16], [20_000; 2].map(Dim::from), mask, Spelling::Plain);
        let program =
            pipeline::compile(&function, &Default::default(), &Default::default()).unwrap();
        assert!(program.main.executable.arena_bytes.number() < 20 << 20, "{mask:?}");
    }
}

/// So a step costs what its cache holds, and not what there is room for.
fn hidden_keys_are_not_read() {
    let mut random = Random(6);
    for queries in [1, 20] {
        let function = attention(
            [2, 3, 8, 8],
            [queries, 1000].map(Dim::from),
            Mask::Causal(-1e30),
            Spelling::Plain,
        );
        let mut inputs = Vec::from_iter(
            function.types(function.parameters()).iter().map(|ty| drawn(&mut random, ty.to_type())),
        );
        inputs[3] = Literal::from_i128(I32, 30);
        let clean = run(&function, &Default::default(), &inputs);
        let values =
            inputs[2].f64s().enumerate().map(|(at, x)| if at < 64 * 16 { x } else { f64::NAN });
        inputs[2] = Literal::from_f64s(inputs[2].ty().clone(), Vec::from_iter(values));
        assert_eq!(run(&function, &Default::default(), &inputs), clean);
    }
}

fn weights_that_are_needed_elsewhere_are_kept() {
    let ty = Shape::new(F32, &[2, 40, 16]);
    let function = Builder::function(&[&ty, &ty], |_, x| {
        let weights = softmax(x[0].matmul(x[1].transpose(&[0, 2, 1])), 2);
        // A softmax across the rows is no attention either.
        vec![
            weights.matmul(x[1]),
            weights,
            softmax(x[1].matmul(x[0].transpose(&[0, 2, 1])), 1).matmul(x[0]),
        ]
    });
    let (function, mut random) = (function.unwrap(), Random(7));
    let schedule = pipeline::dump(
        &function,
        &Default::default(),
        &Default::default(),
        hlolift::Stage::Schedule,
    );
    assert!(!schedule.unwrap().contains(KERNEL));
    agrees_closely(&function, "product", &[], &[vec![]], |_, ty| drawn(&mut random, ty));
}
