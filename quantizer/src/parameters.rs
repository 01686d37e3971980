//! Scales and zero points: how they follow from ranges, and how types spell them.

use hlo::{ElementType, Literal};
use rustc_hash::FxHashMap;

/// The product of two scales stays a normal f32.
const SMALLEST_SCALE: f32 = 1e-18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

impl Range {
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// Whether f32 holds both ends, and they are in order.
    pub fn is_valid(self) -> bool {
        self.min <= self.max && (self.min as f32).is_finite() && (self.max as f32).is_finite()
    }
}

/// How i8 stands for an activation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub scale: f32,
    pub zero_point: i8,
}

impl Affine {
    /// The range is widened to hold zero, which padding and ReLU need exactly.
    pub fn covering(range: Range) -> Self {
        let (min, max) = (range.min.min(0.0), range.max.max(0.0));
        let scale = usable(((max - min) / 255.0) as f32);
        Self { scale, zero_point: (-128.0 - min / f64::from(scale)).round() as i8 }
    }

    /// Saturates.
    pub fn store(self, real: f64) -> i8 {
        (real / f64::from(self.scale) + f64::from(self.zero_point)).round_ties_even() as i8
    }
}

fn usable(scale: f32) -> f32 {
    if scale == 0.0 { 1.0 } else { scale.max(SMALLEST_SCALE) }
}

/// Weights in -127..=127, with a scale for each index along an axis.
pub struct Weights {
    pub stored: Literal,
    pub scales: Vec<f32>,
    /// The RMS of the rounding errors, relative to that of the weights.
    pub error: Option<f64>,
}

impl Weights {
    /// No scale is less than its entry in `floors`. Nothing comes of weights that are not finite.
    pub fn new(real: &Literal, axis: usize, floors: &[f32]) -> Option<Self> {
        let (values, ty) = (f32s(real)?, real.ty());
        let (channels, run) = (ty.dims[axis], ty.strides()[axis]);
        let runs = || values.chunks(run).zip((0..channels).cycle());
        let mut scales = floors.to_vec();
        scales.resize(channels, 0.0);
        for (run, channel) in runs() {
            scales[channel] = run.iter().fold(scales[channel], |most, x| most.max(x.abs() / 127.0));
        }
        scales.iter_mut().for_each(|scale| *scale = usable(*scale));
        let (mut stored, mut lost, mut whole) = (Vec::with_capacity(values.len()), 0.0, 0.0);
        for (run, channel) in runs() {
            for &value in run {
                let steps = (value / scales[channel]).round_ties_even();
                let (value, error) = (f64::from(value), f64::from(steps * scales[channel] - value));
                (lost, whole) = (lost + error * error, whole + value * value);
                stored.push(steps as i8 as u8);
            }
        }
        let stored = Literal::new(ty.with_element(ElementType::I8), stored).ok()?;
        Some(Self { stored, scales, error: relative_error(lost, whole) })
    }
}

/// From the sums of the squared differences and of the squared true values. 0/0 measures nothing.
pub fn relative_error(lost: f64, whole: f64) -> Option<f64> {
    (lost != 0.0 || whole != 0.0).then(|| (lost / whole).sqrt())
}

/// The elements, if they are all finite as f32.
pub fn f32s(literal: &Literal) -> Option<Vec<f32>> {
    let values: Vec<_> = match literal.ty().element {
        ElementType::F32 => {
            literal.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
        }
        _ => literal.f64s().map(|value| value as f32).collect(),
    };
    values.iter().all(|value| value.is_finite()).then_some(values)
}

/// Gives each quantized type an alias, since one with a scale for each channel is long.
#[derive(Default)]
pub struct Aliases {
    numbers: FxHashMap<String, usize>,
    /// A line for each, to go before the module.
    pub definitions: String,
}

impl Aliases {
    pub fn activation(&mut self, Affine { scale, zero_point }: Affine) -> String {
        self.alias(format!("i8:f32, {}:{zero_point}", number(scale)))
    }

    pub fn weights(&mut self, scales: &[f32], axis: usize) -> String {
        self.symmetric("i8<-127:127>", scales, axis)
    }

    pub fn sums(&mut self, scales: &[f32], axis: usize) -> String {
        self.symmetric("i32", scales, axis)
    }

    fn symmetric(&mut self, storage: &str, scales: &[f32], axis: usize) -> String {
        let listed = scales.iter().map(|&scale| number(scale)).collect::<Vec<_>>().join(",");
        self.alias(match scales {
            [_] => format!("{storage}:f32, {listed}"),
            _ => format!("{storage}:f32:{axis}, {{{listed}}}"),
        })
    }

    fn alias(&mut self, parameters: String) -> String {
        let next = self.numbers.len();
        let number = self.numbers.entry(parameters).or_insert_with_key(|parameters| {
            self.definitions += &format!("!q{next} = !quant.uniform<{parameters}>\n");
            next
        });
        format!("!q{number}")
    }
}

/// Nine digits tell every f32 from its neighbours.
fn number(scale: f32) -> String {
    format!("{scale:.8e}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_is_exact_in_every_range() {
        for (min, max) in [(0.0, 0.0), (2.0, 3.0), (-3.0, -2.0), (-0.1, 7.0), (-3e38, 3e38)] {
            let affine = Affine::covering(Range { min, max });
            let real = |x| f64::from(affine.store(x)) - f64::from(affine.zero_point);
            let scale = f64::from(affine.scale);
            assert_eq!(real(0.0), 0.0);
            assert!([min, max].iter().all(|&x| (real(x) * scale - x).abs() <= scale * 0.51));
        }
    }

    #[test]
    fn each_channel_has_its_own_scale() {
        let ty = hlo::Type::new(ElementType::F32, &[2, 3]);
        let real = Literal::from_f64s(ty, [127.0, 0.0, 1.0, -63.0, 0.0, -2.0]);
        let weights = Weights::new(&real, 1, &[0.0, 0.0, 0.5]).unwrap();
        assert_eq!(weights.scales, [1.0, 1.0, 0.5]);
        assert_eq!(weights.stored.i128s().collect::<Vec<_>>(), [127, 0, 2, -63, 0, -4]);
        assert_eq!(weights.error, Some(0.0));
    }
}
