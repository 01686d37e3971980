//! Every op with an exactly defined result, on every real type, against the interpreter.

use hlo::ops::{Binary, Compare, Direction, Unary};
use hlo::{Builder, ElementType, Literal, Op, Tensor, Type};
use libtest_mimic::Trial;

use crate::compiled::{Random, compile, interpret, run, targets, trial};

fn real_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|element| !element.is_complex())
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for element in real_types() {
        let mut add = |name: &str, test: fn(ElementType)| {
            trials.push(trial(format!("numerics::{name}::{element}"), move || test(element)));
        };
        add("ops", ops);
        add("constant_operands", constant_operands);
        add("convert_from", convert_from);
        if element.is_float() {
            add("fma", fma);
        }
        if element.is_narrow_float() {
            add("rounding", rounding);
        }
    }
    trials
}

/// The stored bits of the values where ops go wrong.
fn edges(element: ElementType) -> Vec<u128> {
    let (least, greatest) = element.extremes();
    let mut edges = vec![least, greatest];
    edges.extend(
        [0, 1, -1, 2, -2, 3, 7, -8, 10, 31, 32, 64].map(|value| element.encode_i128(value)),
    );
    match element.float_format() {
        Some(format) => {
            edges
                .extend([-0.0, 0.5, -1.5, 2.5, f64::NAN, -f64::NAN].map(|x| element.encode_f64(x)));
            edges
                .extend([1, format.max_bits(), element.encode_f64(0.5) as u64 - 1].map(u128::from));
        }
        None => edges.extend(
            [i128::from(element.bits()) - 1, element.decode_i128(least) + 1]
                .map(|x| element.encode_i128(x)),
        ),
    }
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// Any bit pattern, or a number of moderate size.
fn draw(element: ElementType, random: &mut Random) -> u128 {
    let bits = random.bits();
    match (element.is_float(), random.bits() % 2) {
        (true, 0) => (bits >> (64 - element.bits())).into(),
        (true, _) => {
            element.encode_f64(random.between(-8.0, 24.0).exp2() * random.pick(&[1.0, -1.0]))
        }
        (false, 0) => element.encode_i128((bits as i64 >> (64 - element.bits())).into()),
        (false, _) => element.encode_i128((bits as i64 >> (random.bits() % 64)).into()),
    }
}

fn vector(element: ElementType, elements: impl IntoIterator<Item = u128>) -> Literal {
    let elements: Vec<_> = elements.into_iter().collect();
    Literal::from_elements(Type::new(element, &[elements.len()]), elements)
}

/// Every tuple of edges, and random ones.
fn operands<const N: usize>(element: ElementType, random_count: usize) -> [Literal; N] {
    let (edges, mut random) = (edges(element), Random(3));
    std::array::from_fn(|operand| {
        let period = edges.len().pow(operand as u32);
        let tuples = (0..edges.len().pow(N as u32)).map(|i| edges[i / period % edges.len()]);
        vector(element, tuples.chain((0..random_count).map(|_| draw(element, &mut random))))
    })
}

/// Those whose last bit may differ from libm's. In a narrow float they may be one step off.
fn is_approximate(op: &Op) -> bool {
    use Unary::*;
    matches!(
        op,
        Op::Unary(
            Cbrt | Cos
                | Erf
                | Exp
                | Exp2
                | Expm1
                | Log
                | Log1p
                | Log2
                | Logistic
                | Rsqrt
                | Sin
                | Tan
                | Tanh
        ) | Op::Binary(Binary::Atan2 | Binary::Power)
    )
}

/// Compares a function of element-wise ops with the interpreter, as vectors on every target and,
/// for the first `scalars` elements, as scalar code.
fn check(
    arguments: &[Literal],
    scalars: usize,
    body: impl for<'b> Fn(&'b Builder, &[Tensor<'b>]) -> Vec<(Op, Vec<Tensor<'b>>)>,
) {
    let mut labels = Vec::new();
    let mut function = |dims: &[usize]| {
        let types: Vec<_> =
            arguments.iter().map(|argument| argument.ty().with_dims(dims)).collect();
        let function = Builder::function(&types, |b, x| {
            let calls = body(b, x);
            let constants = |operands: &[Tensor]| {
                operands.iter().map(|x| x.splat().map(|x| x.f64(0))).collect::<Vec<_>>()
            };
            labels = calls.iter().map(|(op, operands)| (op.clone(), constants(operands))).collect();
            calls.into_iter().map(|(op, operands)| b.add(op, &operands)).collect()
        });
        function.unwrap()
    };
    let (vectors, scalar) = (function(&arguments[0].ty().dims), function(&[]));
    let expected = interpret(&vectors, arguments);
    let compare = |target: &str, found: &[Literal], first: usize| {
        for ((found, expected), (op, constants)) in found.iter().zip(&expected).zip(&labels) {
            let element = found.ty().element;
            let slack = u128::from(element.is_float() && is_approximate(op));
            for (i, bits) in (first..).zip(found.elements()) {
                assert!(
                    bits.abs_diff(expected.bits(i)) <= slack
                        || expected.f64(i).is_nan() && element.decode_f64(bits).is_nan(),
                    "{target}: {op:?} with constants {constants:?} of {:x?} gave {bits:#x}, not {:#x}",
                    arguments.iter().map(|argument| argument.bits(i)).collect::<Vec<_>>(),
                    expected.bits(i),
                );
            }
        }
    };
    for (target, options) in targets() {
        compare(target, &run(&vectors, &options, arguments), 0);
        if scalars > 0 && options.wide_vectors {
            let mut instance = compile(&scalar, &options).instance().unwrap();
            for i in 0..scalars.min(arguments[0].ty().len()) {
                let elements: Vec<_> = arguments.iter().map(|x| x.element(i).into()).collect();
                let found: Vec<_> =
                    instance.call(&elements).unwrap().iter().map(Literal::from).collect();
                compare(&format!("{target}, scalar"), &found, i);
            }
        }
    }
}

fn ops(element: ElementType) {
    let unary = Unary::ALL.iter().filter(|op| op.accepts(element)).map(|&op| (Op::Unary(op), 1));
    let binary = Binary::ALL.iter().filter(|&&op| {
        op.accepts(element)
            && op != Binary::Complex
            && (op != Binary::MultiplyHigh || element == ElementType::I32)
    });
    let directions =
        [Direction::Eq, Direction::Ne, Direction::Lt, Direction::Le, Direction::Gt, Direction::Ge];
    let compares = directions.into_iter().flat_map(|direction| {
        [false, element.is_float()]
            .map(|total_order| (Op::Compare(Compare { direction, total_order }), 2))
    });
    let is_measured =
        |op: &Op| element.is_float() && !element.is_narrow_float() && is_approximate(op);
    let ops: Vec<_> = (unary.chain(binary.map(|&op| (Op::Binary(op), 2))).chain(compares))
        .filter(|(op, _)| !is_measured(op))
        .collect();
    check(&operands::<2>(element, 2000), 800, |_, x| {
        ops.iter().map(|(op, arity)| (op.clone(), x[..*arity].to_vec())).collect()
    });
}

/// These ops have cheaper forms for a constant.
fn constant_operands(element: ElementType) {
    use Binary::*;
    let ops: &[Binary] = match element.is_integer() {
        true => &[Divide, Remainder, Power, ShiftLeft, ShiftRightArithmetic, ShiftRightLogical],
        false => &[Maximum, Minimum],
    };
    check(&operands::<1>(element, 200), 60, |b, x| {
        let constant =
            |bits| b.constant(Literal::from_bits(element, bits)).broadcast_to(&x[0].dims());
        let with = |bits| ops.iter().map(move |&op| (Op::Binary(op), vec![x[0], constant(bits)]));
        edges(element).into_iter().flat_map(with).collect()
    });
}

fn fma(element: ElementType) {
    let fused = |arguments: &[Literal]| {
        check(arguments, 300, |_, x| vec![(hlo::ops::Fma.into(), x.to_vec())])
    };
    fused(&operands::<3>(element, 5000));

    // Products and addends that cancel or meet at a tie, with few bits and at any scale.
    let (format, mut random) = (element.float_format().unwrap(), Random(5));
    let (places, bias) = (f64::from(format.mantissa_bits), f64::from(format.bias));
    let triples: Vec<_> = (0..20_000)
        .map(|_| {
            let size = random.pick(&[0.0, -bias, -bias - places, bias]) + random.between(-4.0, 4.0);
            let gap =
                random.pick(&[0.0, 0.0, 1.0, -1.0, -2.0]) * places + random.between(-2.0, 2.0);
            [size / 2.0, size / 2.0, size + gap].map(|exponent| {
                let mut bit = || {
                    random.pick(&[0.0, 1.0, -1.0])
                        * (-random.between(1.0, places + 1.0).floor()).exp2()
                };
                let significand = (1.0 + bit() + bit()) * random.pick(&[1.0, -1.0]);
                element.encode_f64(libm::ldexp(significand, exponent.round() as i32))
            })
        })
        .collect();
    fused(&[0, 1, 2].map(|operand| vector(element, triples.iter().map(|triple| triple[operand]))));
}

/// A narrow float's every value goes to f32. Fewer go to every type.
fn convert_from(element: ElementType) {
    let convert = |arguments: Literal, scalars, to: Vec<ElementType>| {
        check(&[arguments], scalars, |_, x| {
            to.iter().map(|&to| (hlo::ops::Convert(to).into(), x.to_vec())).collect()
        });
    };
    if element.is_narrow_float() {
        convert(
            vector(element, 0..1 << element.bits()),
            0,
            vec![ElementType::F32, ElementType::F64],
        );
    }
    let [values] = operands(element, 1500);
    // Each integer type's limits, and ties of the float types that integers can reach.
    let near_powers = (0..=64).flat_map(|power| {
        [0, 1 << power >> 8, 1 << power >> 24, 1 << power >> 53].into_iter().flat_map(
            move |tie: i128| {
                [-1, 0, 1]
                    .into_iter()
                    .flat_map(move |step| [1, -1].map(|sign| sign * ((1 << power) + tie + step)))
            },
        )
    });
    let values =
        vector(element, values.elements().chain(near_powers.map(|x| element.encode_i128(x))));
    convert(values.clone(), 200, real_types().collect());
    check(&[values], 20, |_, x| {
        let twins = real_types().filter(|to| to.bits() == element.bits());
        twins.map(|to| (hlo::ops::Bitcast(to).into(), x.to_vec())).collect()
    });
}

/// Every value of a narrow float and every midpoint, with their neighbours in f32 and f64.
fn rounding(element: ElementType) {
    let format = element.float_format().unwrap();
    let value = |bits: u64| match bits > format.max_bits() {
        true if format.mantissa_bits == 0 => 2.0 * format.max(),
        true => 2.0 * format.max() - format.decode(bits - 2),
        false => format.decode(bits),
    };
    for wide in [ElementType::F32, ElementType::F64] {
        let marks = (0..=format.max_bits())
            .flat_map(|bits| [value(bits), value(bits).midpoint(value(bits + 1))]);
        let marks = marks
            .map(|x| wide.encode_f64(x))
            .flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]);
        let signed = marks.flat_map(|bits| [bits, bits | 1 << (wide.bits() - 1)]);
        check(&[vector(wide, signed)], 0, |_, x| {
            vec![(hlo::ops::Convert(element).into(), x.to_vec())]
        });
    }
}
