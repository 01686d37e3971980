//! The singular values and vectors of a diagonal matrix whose first row is replaced by a dense one.
//!
//! The values are the roots of `1 + Σ z² / (d² - σ²)`. As Gu and Eisenstat showed, the vectors are
//! orthogonal to working accuracy if `z` is replaced by the row for which the roots found are exact.

use crate::Threads;

/// So many roots repay a thread's task.
const ROOTS: usize = 64;

/// A singular value, by its square's distance from that of the nearer pole. Its distance from every pole
/// then follows without cancellation.
#[derive(Clone, Copy, Default)]
struct Root {
    pole: f64,
    offset: f64,
}

impl Root {
    /// `pole² - σ²`
    fn gap(self, pole: f64) -> f64 {
        (pole - self.pole) * (pole + self.pole) - self.offset
    }
}

pub(crate) struct Secular {
    /// The diagonal. It starts with zero and rises.
    poles: Vec<f64>,
    row: Vec<f64>,
    roots: Vec<Root>,
}

impl Secular {
    /// No element of `row` may be zero, unless it is the only one. `precision` is that of the function's value.
    pub fn solve(poles: Vec<f64>, row: &[f64], precision: f64, threads: &dyn Threads) -> Self {
        let weights = Vec::from_iter(row.iter().map(|z| z * z));
        let roots = tabulate(poles.len(), threads, |i| find_root(&poles, &weights, i, precision));
        let row = tabulate(poles.len(), threads, |j| {
            let (pole, (last, others)) = (poles[j], roots.split_last().expect("a pole has a root"));
            let other_poles = poles[..j].iter().chain(&poles[j + 1..]);
            let ratio =
                |(root, other): (&Root, &f64)| root.gap(pole) / ((pole - other) * (pole + other));
            let square =
                others.iter().zip(other_poles).map(ratio).product::<f64>() * last.gap(pole);
            square.abs().sqrt().copysign(row[j])
        });
        Self { poles, row, roots }
    }

    pub fn value(&self, number: usize) -> f64 {
        let Root { pole, offset } = self.roots[number];
        (pole * pole + offset).sqrt()
    }

    /// Writes the left and the right vector of a value.
    pub fn vectors(&self, number: usize, [left, right]: &mut [Vec<f64>; 2]) {
        let root = self.roots[number];
        right.clear();
        match self.row[..] {
            [z] => right.push(-z.signum()),
            _ => {
                right.extend(self.row.iter().zip(&self.poles).map(|(z, &pole)| z / root.gap(pole)))
            }
        }
        left.clear();
        left.extend(right.iter().zip(&self.poles).map(|(x, pole)| x * pole));
        left[0] = -1.0;
        for vector in [left, right] {
            let factor = crate::matrix::norm(vector).recip();
            vector.iter_mut().for_each(|x| *x *= factor);
        }
    }
}

fn tabulate<T: Default + Clone + Send>(
    count: usize,
    threads: &dyn Threads,
    item: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let mut items = vec![T::default(); count];
    threads.each(items.chunks_mut(ROOTS).zip((0..).step_by(ROOTS)), &|(items, first)| {
        items.iter_mut().zip(first..).for_each(|(to, number)| *to = item(number));
    });
    items
}

/// The sum of some poles' terms at a root, and its slope.
#[inline(always)]
fn terms(poles: &[f64], weights: &[f64], root: Root) -> [f64; 2] {
    const CHAINS: usize = 4;
    let (mut sums, mut slopes) = ([0.0; CHAINS], [0.0; CHAINS]);
    let mut add = |poles: &[f64], weights: &[f64]| {
        for (chain, (&pole, weight)) in poles.iter().zip(weights).enumerate() {
            let inverse = root.gap(pole).recip();
            sums[chain] += weight * inverse;
            slopes[chain] += weight * inverse * inverse;
        }
    };
    let (poles, weights) = (poles.as_chunks::<CHAINS>(), weights.as_chunks::<CHAINS>());
    for (poles, weights) in poles.0.iter().zip(weights.0) {
        add(poles, weights);
    }
    add(poles.1, weights.1);
    [sums.iter().sum(), slopes.iter().sum()]
}

/// The root above pole `number`. Each step solves a model with two poles, which stand for the sums on their sides.
fn find_root(poles: &[f64], weights: &[f64], number: usize, precision: f64) -> Root {
    /// After so many, every other step halves the bracket, which ends the search within 128 more.
    const TRUSTED_STEPS: usize = 12;
    if let [weight] = *weights {
        return Root { pole: 0.0, offset: weight };
    }
    let split = (number + 1).min(poles.len() - 1);
    let pair = [poles[split - 1], poles[split]];
    let is_last = number == split;
    let reach = match is_last {
        true => weights.iter().sum(),
        false => (pair[1] - pair[0]) * (pair[1] + pair[0]) / 2.0,
    };
    let mut root = Root { pole: poles[number], offset: reach };
    // The offset's magnitude lies between these.
    let (mut least, mut most) = (0.0, reach);
    for step in 0.. {
        let sides = [0..split, split..poles.len()].map(|side| {
            crate::widely(
                #[inline(always)]
                || terms(&poles[side.clone()], &weights[side], root),
            )
        });
        let value = 1.0 + sides[0][0] + sides[1][0];
        if value.abs() <= precision * (1.0 + sides[0][0].abs() + sides[1][0].abs()) {
            break;
        }
        if step == 0 && !is_last && value < 0.0 {
            root = Root { pole: pair[1], offset: -reach };
        }
        let (size, sign) = (root.offset.abs(), root.offset.signum());
        *(if value * sign > 0.0 { &mut most } else { &mut least }) = size;

        // The model is `constant - near / x + far / (other - x)`.
        let gaps = pair.map(|pole| root.gap(pole));
        let constant = value - gaps[0] * sides[0][1] - gaps[1] * sides[1][1];
        let own = usize::from(root.pole == pair[1]);
        let [near, far] = [own, 1 - own].map(|side| sides[side][1] * gaps[side] * gaps[side]);
        let other = Root { offset: 0.0, ..root }.gap(pair[1 - own]);
        let linear = constant * other + near + far;
        let spread = ((constant * other - near + far).powi(2) + 4.0 * near * far).sqrt();
        let half = (linear + spread.copysign(linear)) / 2.0;
        let guesses = [half / constant, near * other / half].map(|x| x * sign);
        let middle = f64::from_bits(least.to_bits().midpoint(most.to_bits()));
        if middle == least || guesses.iter().any(|x| (x - size).abs() <= f64::EPSILON * size) {
            break;
        }
        let guess = guesses.into_iter().find(|&x| least < x && x < most);
        root.offset =
            sign * guess.filter(|_| step < TRUSTED_STEPS || step % 2 == 0).unwrap_or(middle);
    }
    root
}
