//! The matrices that evaluate a tile and a kernel at a few points, and interpolate their product.

pub type Rows = Vec<Vec<f64>>;

/// The finite points for tiles of 1, 4 and 6 elements. The last point is infinity.
fn points(size: usize, is_float: bool) -> &'static [f64] {
    match size {
        1 => &[],
        4 => &[0.0, 1.0, -1.0],
        // These have less than half the error of the whole numbers, and their products are exact.
        _ if is_float => &[0.0, 0.625, -0.625, 1.5, -1.5],
        _ => &[0.0, 1.0, -1.0, 2.0, -2.0],
    }
}

/// The three matrices of one axis, by rows.
pub struct Transforms {
    pub image: Rows,
    pub kernel: Rows,
    pub result: Rows,
    /// The result comes out this many times too large, which keeps the matrices whole.
    pub excess: u32,
}

impl Transforms {
    pub fn new(size: usize, taps: usize, is_float: bool) -> Self {
        let points = points(size, is_float);
        let others = |i: usize| points.iter().enumerate().filter(move |p| p.0 != i).map(|p| *p.1);
        let with_roots = |i: usize| {
            let mut coefficients = vec![0.0; size];
            coefficients[0] = 1.0;
            for root in others(i) {
                for k in (0..size).rev() {
                    let lower = k.checked_sub(1).map_or(0.0, |k| coefficients[k]);
                    coefficients[k] = lower - root * coefficients[k];
                }
            }
            coefficients
        };
        let divisor = |i: usize| points.get(i).map_or(1.0, |p| others(i).map(|q| p - q).product());
        let power = |i: usize, k: usize, count: usize| {
            points.get(i).map_or(f64::from(k + 1 == count), |p| p.powi(k as i32))
        };
        let is_multiple = |n: &u32| (0..size).all(|i| f64::from(*n) % divisor(i) == 0.0);
        let excess = if is_float { 1 } else { (1..).find(is_multiple).unwrap_or(1) };
        let factors = |i: usize| match is_float {
            true => (divisor(i).recip(), 1.0),
            false => (1.0, f64::from(excess) / divisor(i)),
        };
        let outputs = size + 1 - taps;
        Self {
            image: (0..size).map(with_roots).collect(),
            kernel: (0..size)
                .map(|i| (0..taps).map(|k| power(i, k, taps) * factors(i).0).collect())
                .collect(),
            result: (0..outputs)
                .map(|k| (0..size).map(|i| power(i, k, outputs) * factors(i).1).collect())
                .collect(),
            excess,
        }
    }
}
