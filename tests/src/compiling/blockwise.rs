//! Weights with a scale for each block stay packed, and sums too long for the cache go in pieces.

use hlo::ElementType::{self, BF16, F16, F32, I2, I4, I8, I32, U4, U8};
use hlo::ops::Dot;
use hlo::{Builder, Dim, Literal, Shape, Tensor, Type};
use hlolift::pipeline;

use super::closely::{agrees_closely, open};
use super::{agrees, of_two};
use crate::compiled::{Random, run, trials_of};

trials_of!(
    every_form,
    extremes_do_not_saturate,
    large_factors_do_not_overflow,
    long_sums_copy_no_operand
);

fn dot<'b>(x: [Tensor<'b>; 2], summed: [usize; 2]) -> Tensor<'b> {
    let ([lhs_contracting, rhs_contracting], none) =
        (summed.map(|axis| [axis][..].into()), Default::default);
    x[0].builder.add(
        Dot {
            lhs_batch: none(),
            rhs_batch: none(),
            lhs_contracting,
            rhs_contracting,
            element: F32,
        },
        &x,
    )
}

fn drawn(random: &mut Random, ty: Type) -> Literal {
    let count = 0..ty.len();
    if ty.element.is_float() {
        return Literal::from_f64s(ty, count.map(|_| random.between(-1.0, 1.0)));
    }
    Literal::from_i128s(ty, count.map(|_| random.bits().into()))
}

#[derive(Clone, Copy, Debug)]
struct Form {
    codes: ElementType,
    scales: ElementType,
    zeros: Option<ElementType>,
    len: usize,
    rounds: bool,
    /// Whether the sum runs down the columns of the weights, which are then the left operand.
    is_transposed: bool,
}

/// It takes `[rows, depth]`, and then the codes, the scales and any zero points.
fn product(form: Form, rows: Dim, [columns, depth]: [usize; 2]) -> hlo::Function {
    let blocks = depth.div_ceil(form.len);
    let ordered = |dims: [usize; 2]| if form.is_transposed { [dims[1], dims[0]] } else { dims };
    let mut types = vec![
        Shape::new(F32, &[rows, depth.into()]),
        Shape::new(form.codes, &ordered([columns, depth])),
    ];
    types.extend(
        [form.scales]
            .into_iter()
            .chain(form.zeros)
            .map(|own| Shape::new(own, &ordered([columns, blocks]))),
    );
    let function = Builder::function(&types, |_, x| {
        let axis = usize::from(!form.is_transposed);
        let spread = |each: Tensor<'_>| {
            let mut dims = each.dims();
            dims.insert(axis + 1, form.len);
            dims
        };
        let spread = |number: usize, element| {
            let repeated = x[number].convert(element).unreduce(&spread(x[number]), &[axis + 1]);
            repeated.reshape(&ordered([columns, blocks * form.len])).slice_axis(axis, 0..depth)
        };
        let steps = match form.zeros {
            None => x[1].convert(F32),
            Some(F32) => x[1].convert(F32) - spread(3, F32),
            Some(_) => (x[1].convert(I32) - spread(3, I32)).convert(F32),
        };
        let (weights, input) = (
            steps * spread(2, F32),
            if form.rounds { x[0].rounded_in_blocks(form.len) } else { x[0] },
        );
        let sums = if form.is_transposed {
            dot([weights, input], [0, 1])
        } else {
            dot([input, weights], [1, 1])
        };
        vec![sums.max(-20.0)]
    });
    function.unwrap()
}

fn every_form() {
    let mut random = Random(1);
    let kinds = [
        (I4, None),
        (U4, None),
        (U4, Some(U4)),
        (I4, Some(I4)),
        (U4, Some(F32)),
        (I8, None),
        (U8, Some(U8)),
        (I2, None),
    ];
    for ((codes, zeros), rounds) in
        kinds.into_iter().flat_map(|kind| [false, true].map(|rounds| (kind, rounds)))
    {
        for rows in [Dim::ONE, random.pick(&[2, 5, 14]).into(), open(0, "rows")] {
            let (scales, len) =
                (random.pick(&[F32, F16, BF16]), random.pick(&[16, 32, 32, 64, 512]));
            let form = Form {
                codes,
                scales,
                zeros,
                len,
                rounds,
                is_transposed: random.pick(&[false, true]),
            };
            let depth = len * if len == 512 { 2 } else { 3 }
                - if rounds { 0 } else { random.pick(&[0, 7]) };
            let function = product(form, rows, [random.pick(&[3, 16, 43]), depth]);
            let types = function.types(function.parameters());
            let weights =
                Vec::from_iter(types[1..].iter().map(|ty| drawn(&mut random, ty.to_type())));
            let calls = if rows.is_open() {
                [1, 0, 3, 7].map(|rows| vec![rows]).into()
            } else {
                vec![vec![]]
            };
            let kernel = if rounds { "xi16>, |xi8>, " } else { "" };
            agrees_closely(&function, "bits in blocks", &weights, &calls, |_, ty| {
                drawn(&mut random, ty)
            });
            let signature = pipeline::Signature {
                fixed: (0..types.len()).map(|n| n > 0).collect(),
                donations: Vec::new(),
            };
            let schedule = pipeline::dump(
                &function,
                &signature,
                &Default::default(),
                hlolift::Stage::Schedule,
            )
            .unwrap();
            assert!(
                kernel.split('|').any(|factors| schedule.contains(factors)),
                "{form:?}\n{schedule}"
            );
        }
    }
}

fn constant(ty: &Shape, value: f64) -> Literal {
    Literal::from_f64s(ty.to_type(), vec![value; ty.len().number()])
}

fn with_constants(form: Form, [input, code, scale]: [f64; 3]) {
    let function = product(form, 5.into(), [16, 2 * form.len]);
    let types = function.types(function.parameters());
    let weights = [constant(&types[1], code), constant(&types[2], scale)];
    agrees_closely(&function, "bits in blocks", &weights, &[vec![]], |_, _| {
        constant(&types[0], input)
    });
}

fn extremes_do_not_saturate() {
    for (codes, code) in [(I4, 7.0), (I4, -8.0), (I8, 127.0), (I8, -128.0)] {
        let form =
            Form { codes, scales: F32, zeros: None, len: 256, rounds: true, is_transposed: false };
        with_constants(form, [f64::signum(code), code, 1.0]);
    }
}

fn large_factors_do_not_overflow() {
    let form =
        Form { codes: I4, scales: F32, zeros: None, len: 32, rounds: false, is_transposed: false };
    with_constants(form, [3e38, 7.0, 1e-5]);
}

fn long_sums_copy_no_operand() {
    let gram = |depth: usize| {
        of_two([Type::new(F32, &[depth, 33]), Type::new(F32, &[depth, 40])], |a, b| {
            dot([a, b], [0, 0])
        })
    };
    agrees(&gram(5303));
    let program =
        pipeline::compile(&gram(1_000_000), &Default::default(), &Default::default()).unwrap();
    assert!(program.main.executable.arena_bytes.number() < 1 << 20);
    let tenths = gram(100_000)
        .types(gram(100_000).parameters())
        .iter()
        .map(|ty| constant(ty, 0.1))
        .collect::<Vec<_>>();
    assert!(
        run(&gram(100_000), &Default::default(), &tenths)[0]
            .f64s()
            .all(|sum| (sum - 1000.0).abs() < 0.02)
    );
}
