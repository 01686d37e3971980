//! Long sums stay accurate, and restructured products keep what a direct sum guarantees.

use hlo::ElementType::{self, BF16, F32, I8};
use hlo::ops::{Binary, Padding, Reduce, ReduceWindow, WindowAxis};
use hlo::{Builder, Function, Literal, Region, Tensor, Type};
use hlolift::pipeline;
use hlolift::{Options, Stage};
use runtime::Parameter;

use super::products::same_size;
use super::{last_is_fixed, of_two};
use crate::compiled::changed;
use crate::compiled::{Random, interpret, load, run, targets, trials_of};

trials_of!(
    long_reductions,
    long_products,
    long_scans,
    narrow_reducers,
    several_sums_in_one_reduction,
    attention_stays_finite,
    scales_keep_sums_finite,
    a_result_reads_only_its_window,
    masked_taps_read_nothing,
    infinities_and_huge_values_are_summed_directly,
    tiny_weights_keep_their_signs,
    whole_numbers_stay_exact,
);

fn filled(ty: &Type, value: f64) -> Literal {
    let element = Literal::from_f64(ty.element, value);
    Literal::new(ty.clone(), element.data().repeat(ty.len())).unwrap()
}

fn of_one(ty: Type, formula: impl for<'b> FnOnce(Tensor<'b>) -> Vec<Tensor<'b>>) -> Function {
    Builder::function(&[ty], |_, x| formula(x[0])).unwrap()
}

/// Equal terms are the worst case: their rounding errors all go one way.
#[track_caller]
fn is_near(function: &Function, values: &[f64], tolerance: f64, expected: impl Fn(usize) -> f64) {
    let types = function.types(function.parameters());
    let inputs: Vec<_> =
        types.iter().zip(values).map(|(ty, &value)| filled(&ty.to_type(), value)).collect();
    for (name, options) in targets() {
        for result in run(function, &options, &inputs) {
            for position in (0..result.ty().len()).rev().step_by(1 + result.ty().len() / 997) {
                let (found, expected) = (result.f64(position), expected(position));
                let is_near = (found - expected).abs() <= tolerance * expected.abs();
                assert!(is_near, "{name}: {found}, not {expected}, at {position}\n{function}");
            }
        }
    }
}

fn long_reductions() {
    let cases: [(&[usize], &[usize]); 5] = [
        (&[256, 4, 53, 53], &[0, 2, 3]),
        (&[300_007, 3, 2], &[0, 2]),
        (&[1999, 17, 9, 127], &[0, 1, 3]),
        (&[9, 131_001], &[1]),
        (&[1500, 5, 100, 9], &[0, 2]),
    ];
    for (dims, axes) in cases {
        let count: usize = axes.iter().map(|&axis| dims[axis]).product();
        let function = of_one(Type::new(F32, dims), |x| vec![x.sum(axes)]);
        is_near(&function, &[0.1], 3e-5, |_| 0.1 * count as f64);
    }
}

fn long_products() {
    for (rows, depth, columns) in [(2, 300_001, 16), (1, 2_000_000, 1), (7, 70_000, 37)] {
        for is_transposed in [false, true] {
            let right = if is_transposed { [columns, depth] } else { [depth, columns] };
            let types = [Type::new(F32, &[rows, depth]), Type::new(F32, &right)];
            let function = of_two(types, |a, b| {
                a.matmul(if is_transposed { b.transpose(&[1, 0]) } else { b })
            });
            is_near(&function, &[1.0, 0.1], 3e-5, |_| 0.1 * depth as f64);
        }
    }
}

fn scan<'b>(x: Tensor<'b>, initial: f64, body: Region, is_reversed: bool) -> Tensor<'b> {
    let mut window = vec![WindowAxis::new(1, 1); x.rank()];
    let others = x.dim(0) as i64 - 1;
    let padding = if is_reversed { Padding::edges(0, others) } else { Padding::edges(others, 0) };
    window[0] = WindowAxis { padding, ..WindowAxis::new(x.dim(0), 1) };
    x.builder.add(ReduceWindow { window, body }, &[x, x.builder.scalar(x.element(), initial)])
}

fn log_add_exp(element: ElementType) -> Region {
    let function = of_two([Type::scalar(element), Type::scalar(element)], |a, b| {
        a.eq(b).select(a + 2f64.ln(), a.max(b) + (-(a - b).abs()).exp().log1p())
    });
    function.into()
}

fn long_scans() {
    for (len, columns, is_reversed) in [(3_000_001, 1, false), (200_003, 9, true)] {
        let function = of_one(Type::new(F32, &[len, columns]), |x| {
            vec![scan(x, 0.0, Region::binary(Binary::Add, F32).unwrap(), is_reversed)]
        });
        let terms = |row: usize| if is_reversed { len - row } else { row + 1 };
        is_near(&function, &[0.1], 5e-6, |position| 0.1 * terms(position / columns) as f64);
        let all =
            run(&function, &Options::default(), &[filled(&Type::new(F32, &[len, columns]), 1e36)]);
        assert!(all[0].f64s().all(|total| total > 0.0), "an infinite total became NaN");
    }
    let function = of_one(Type::new(F32, &[3_000_000]), |x| {
        vec![scan(x, f64::NEG_INFINITY, log_add_exp(F32), false)]
    });
    is_near(&function, &[1.0], 2e-5, |position| 1.0 + ((position + 1) as f64).ln());
}

fn narrow_reducers() {
    let ty = Type::new(BF16, &[900]);
    let function =
        of_one(ty.clone(), |x| vec![scan(x, f64::NEG_INFINITY, log_add_exp(BF16), false)]);
    is_near(&function, &[1.0], 5e-3, |position| 1.0 + ((position + 1) as f64).ln());
    assert!(interpret(&function, &[filled(&ty, 1.0)])[0].f64(899) > 7.75);
}

fn several_sums_in_one_reduction() {
    let pairs =
        Builder::function(&vec![Type::scalar(F32); 4], |_, x| vec![x[0] + x[2], x[3] + x[1]]);
    let function = of_one(Type::new(F32, &[1_000_003]), |x| {
        let (zero, op) = (
            x.builder.scalar(F32, 0.0),
            Reduce { axes: [0][..].into(), body: pairs.unwrap().into() },
        );
        x.builder.try_add(op, &[x, x.abs(), zero, zero]).unwrap().into_vec()
    });
    is_near(&function, &[0.1], 3e-5, |_| 100_000.3);
}

fn attention_stays_finite() {
    let function = of_two([Type::new(F32, &[64, 512]), Type::new(F32, &[512, 8])], |scores, v| {
        let spread = |x| Tensor::unreduce(x, &[64, 512], &[1]);
        let weights = (scores - spread(scores.reduce_max(&[1]))).exp();
        (weights / spread(weights.sum(&[1]))).matmul(v)
    });
    is_near(&function, &[0.0, 1e36], 1e-5, |_| 1e36);
}

fn scales_keep_sums_finite() {
    let function = of_two([Type::new(F32, &[4, 256]), Type::new(I8, &[256, 16])], |x, w| {
        x.matmul(w.convert(F32) * 1e-6)
    });
    is_near(&function, &[1e37, 100.0], 1e-5, |_| 256e33);
    let function = of_two([Type::new(I8, &[4, 256]), Type::new(I8, &[256, 16])], |x, w| {
        (x.convert(F32) * 1e35).matmul(w.convert(F32) * 1e-6)
    });
    is_near(&function, &[100.0, 100.0], 1e-5, |_| 256e33);
}

const SIDE: usize = 15;
const FEATURES: usize = 96;

/// A layer that is large enough for Winograd's form, with weights such as training gives.
struct Layer {
    image: Vec<f64>,
    kernel: Vec<f64>,
}

impl Layer {
    fn new() -> Self {
        let mut random = Random(5);
        let mut draw = |len| (0..len).map(|_| random.between(-1.0, 1.0)).collect();
        Self { image: draw(SIDE * SIDE * FEATURES), kernel: draw(9 * FEATURES * FEATURES) }
    }

    fn pixel(&mut self, row: usize, column: usize) -> &mut [f64] {
        &mut self.image[(row * SIDE + column) * FEATURES..][..FEATURES]
    }

    /// The results by default, and as direct sums.
    fn results(&self) -> [Vec<f64>; 2] {
        let types = [[1, SIDE, SIDE, FEATURES], [3, 3, FEATURES, FEATURES]]
            .map(|dims| Type::new(F32, &dims));
        let function = of_two(types.clone(), |x, w| same_size(x, w, F32));
        let [image, kernel] = [0, 1].map(|side| {
            Literal::from_f64s(
                types[side].clone(),
                [&self.image, &self.kernel][side].iter().copied(),
            )
        });
        let signature = last_is_fixed(&function);
        [false, true].map(|exact_contractions| {
            let options = changed!(Options::default(); exact_contractions: exact_contractions);
            let laid_out = pipeline::dump(&function, &signature, &options, Stage::LaidOut).unwrap();
            assert_eq!(laid_out.contains("hlolift.mix"), !exact_contractions);
            let program = pipeline::compile(&function, &signature, &options).unwrap();
            let parameters = vec![
                Parameter::Argument(types[0].clone().into()),
                Parameter::Weight(kernel.clone().into()),
            ];
            let mut instance = load(program, parameters, 2).instance().unwrap();
            Literal::from(&instance.call(&[image.clone().into()]).unwrap()[0]).f64s().collect()
        })
    }
}

fn sees(position: usize, row: usize, column: usize) -> bool {
    let pixel = position / FEATURES;
    (pixel / SIDE).abs_diff(row) <= 1 && (pixel % SIDE).abs_diff(column) <= 1
}

fn a_result_reads_only_its_window() {
    let [plain, direct] = Layer::new().results();
    assert!(plain != direct, "these weights should suit Winograd's form");
    assert!(plain.iter().zip(&direct).all(|(a, b)| (a - b).abs() < 1e-4));
    for odd in [-1e9, 3.4e38, f64::INFINITY, f64::NAN] {
        let mut layer = Layer::new();
        layer.pixel(6, 9).fill(odd);
        let [found, _] = layer.results();
        let mut outside = (0..found.len()).filter(|&position| !sees(position, 6, 9));
        assert!(outside.all(|position| found[position] == plain[position]), "{odd}");
    }
}

fn masked_taps_read_nothing() {
    for mask in [0.0, 1e-15] {
        let mut layer = Layer::new();
        layer.kernel[8 * FEATURES * FEATURES..].iter_mut().for_each(|tap| *tap *= mask);
        layer.pixel(7, 7).fill(1e12);
        let [found, direct] = layer.results();
        let above = (6 * SIDE + 6) * FEATURES;
        assert!((above..above + FEATURES).all(|i| (found[i] - direct[i]).abs() < 1e-4));
    }
}

fn infinities_and_huge_values_are_summed_directly() {
    let mut layer = Layer::new();
    layer.kernel.iter_mut().for_each(|tap| *tap /= 100.0);
    layer.pixel(2, 3)[5] = f64::NEG_INFINITY;
    (8..13)
        .flat_map(|i| (8..13).map(move |j| (i, j)))
        .for_each(|(i, j)| layer.pixel(i, j)[0] = -3.4e38);
    let [found, direct] = layer.results();
    assert!(direct.iter().all(|sum| !sum.is_nan()));
    for (found, direct) in found.into_iter().zip(direct) {
        assert!(found == direct || (found - direct).abs() < 1e33, "{found}, not {direct}");
    }
}

/// One tap alone makes each result, and is too small for the transforms of its filter.
fn tiny_weights_keep_their_signs() {
    for is_positive in [false, true] {
        let mut layer = Layer::new();
        layer.kernel.iter_mut().filter(|_| is_positive).for_each(|tap| *tap = tap.abs() + 0.1);
        layer.kernel[4 * FEATURES * FEATURES..][..FEATURES].fill(1e-12);
        layer.image.fill(0.0);
        let centres = [(2, 2), (2, 7), (7, 2), (7, 7)];
        centres.iter().for_each(|&(row, column)| layer.pixel(row, column)[0] = 0.7);
        let [found, direct] = layer.results();
        let sign = |x: &f64| x.partial_cmp(&0.0);
        assert!(found.iter().map(sign).eq(direct.iter().map(sign)));
    }
}

fn whole_numbers_stay_exact() {
    let mut layer = Layer::new();
    layer.image.iter_mut().for_each(|x| *x = (*x * 20.0).round());
    layer.kernel.iter_mut().for_each(|tap| *tap = (tap.abs() * 9.0).ceil().copysign(*tap));
    let [found, direct] = layer.results();
    assert!(found == direct);
}
