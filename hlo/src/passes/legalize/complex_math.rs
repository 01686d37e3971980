//! Complex functions as real formulas. Branch cuts and special values follow Annex G of the C
//! standard. Whatever is more than a sum or a product is computed in f64.

use std::f64::consts::LN_2;
use std::ops::{Add, Div, Mul, Neg};

use crate::ElementType::{F32, F64};
use crate::Tensor;
use crate::ops::{Binary, Direction, Unary};

const INFINITY: f64 = f64::INFINITY;
/// Beyond this, `exp` nears overflow and is taken as the product of two square roots.
const LARGE_EXPONENT: f64 = 700.0;

type OfExponent = fn(f64) -> f64;

#[derive(Clone, Copy)]
pub struct Parts<'b> {
    pub re: Tensor<'b>,
    pub im: Tensor<'b>,
}

pub fn abs(z: Parts<'_>) -> Tensor<'_> {
    if z.re.element() == F64 {
        return z.modulus();
    }
    let Parts { re, im } = z.map(|x| x.convert(F64));
    z.is_infinite().select(INFINITY, (re * re + im * im).sqrt().convert(F32))
}

pub fn unary(op: Unary, z: Parts<'_>) -> Parts<'_> {
    if op == Unary::Negate {
        return -z;
    }
    let (part, z) = (z.re.element(), z.map(|x| x.convert(F64)));
    let result = match op {
        Unary::Cbrt => polar(z.modulus().cbrt(), z.im.atan2(z.re) / 3.0),
        Unary::Cos => z.times_i().cosh(),
        Unary::Exp => z.exp(),
        Unary::Exp2 => polar(z.re.exp2(), z.im * LN_2),
        Unary::Expm1 => z.expm1(),
        Unary::Log => z.log(),
        Unary::Log1p => z.log1p(),
        Unary::Log2 => z.log().map(|x| x / LN_2),
        Unary::Logistic => {
            let is_left = z.re.lt(0.0);
            let small = choose(is_left, z, -z).exp();
            choose(is_left, small, z.real(1.0)) / Parts { re: small.re + 1.0, ..small }
        }
        Unary::Rsqrt => z.real(1.0) / z.sqrt(),
        Unary::Sign => {
            let unit = z.map(|x| z.is_nan().select(f64::NAN, x / z.modulus()));
            choose(z.is_zero(), z, unit)
        }
        Unary::Sin => -z.times_i().sinh().times_i(),
        Unary::Sqrt => z.sqrt(),
        Unary::Tan => -z.times_i().tanh().times_i(),
        Unary::Tanh => z.tanh(),
        _ => unreachable!("{} gives no complex numbers", op.name()),
    };
    result.map(|x| x.convert(part))
}

pub fn binary<'b>(op: Binary, z: Parts<'b>, w: Parts<'b>) -> Parts<'b> {
    let in_f64 = |function: fn(Parts<'b>, Parts<'b>) -> Parts<'b>| {
        function(z.map(|x| x.convert(F64)), w.map(|x| x.convert(F64)))
            .map(|x| x.convert(z.re.element()))
    };
    let extreme = |direction| choose(z.is_nan() | z.compare(direction, w) & !w.is_nan(), z, w);
    match op {
        Binary::Add => z + w,
        Binary::Atan2 => {
            in_f64(|z, w| -((w + z.times_i()) / (w * w + z * z).sqrt()).log().times_i())
        }
        Binary::Divide => in_f64(|z, w| z / w),
        Binary::Maximum => extreme(Direction::Ge),
        Binary::Minimum => extreme(Direction::Le),
        Binary::Multiply => z * w,
        Binary::Power => in_f64(|z, w| {
            let power = choose(z.is_zero() & w.re.gt(0.0), z.real(0.0), (w * z.log()).exp());
            choose(w.is_zero() | z.compare(Direction::Eq, z.real(1.0)), z.real(1.0), power)
        }),
        Binary::Subtract => Parts { re: z.re - w.re, im: z.im - w.im },
        _ => unreachable!("{} takes no complex numbers", op.name()),
    }
}

fn choose<'b>(predicate: Tensor<'b>, z: Parts<'b>, w: Parts<'b>) -> Parts<'b> {
    Parts { re: predicate.select(z.re, w.re), im: predicate.select(z.im, w.im) }
}

/// A product in which an exact zero `factor` wins over an infinite or NaN `scale`.
fn scaled<'b>(scale: Tensor<'b>, factor: Tensor<'b>) -> Tensor<'b> {
    factor * factor.eq(0.0).select(scale.lt(0.0).select(scale.full_like(-1.0), 1.0), scale)
}

fn polar<'b>(radius: Tensor<'b>, angle: Tensor<'b>) -> Parts<'b> {
    Parts { re: radius * angle.cos(), im: scaled(radius, angle.sin()) }
}

/// `sinh(|x|)` and `cosh(x)`, for an `x` whose exponential is finite.
fn sinh_and_cosh(x: Tensor<'_>) -> (Tensor<'_>, Tensor<'_>) {
    let less_one = x.abs().expm1();
    let full = less_one + 1.0;
    ((less_one + less_one / full) * 0.5, (full + 1.0 / full) * 0.5)
}

/// `cosh(x) * a` and `sinh(x) * b`, which may be finite where the functions alone are not.
fn hyperbolic<'b>(x: Tensor<'b>, a: Tensor<'b>, b: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
    let (is_large, (sinh, cosh)) = (x.abs().gt(LARGE_EXPONENT), sinh_and_cosh(x));
    let root = (x.abs() * 0.5).exp();
    let product = |function, factor| {
        scaled(is_large.select(root, 1.0), scaled(is_large.select(root * 0.5, function), factor))
    };
    let odd = product(sinh, x.sign_bit().select(-b, b));
    (product(cosh, a), x.eq(0.0).select(scaled(b, x), odd))
}

impl<'b> Parts<'b> {
    pub fn map(self, function: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Self {
        Self { re: function(self.re), im: function(self.im) }
    }

    /// Lexicographic: by the real parts, then by the imaginary ones. Not for [`Direction::Ne`].
    pub fn compare(self, direction: Direction, other: Self) -> Tensor<'b> {
        let by = |a: Tensor<'b>, b: Tensor<'b>| a.compare(direction, b);
        self.re.eq(other.re).select(by(self.im, other.im), by(self.re, other.re))
    }

    /// A real number in this one's shape.
    fn real(self, value: f64) -> Self {
        Self { re: self.re.full_like(value), im: self.im.full_like(0.0) }
    }

    fn times_i(self) -> Self {
        Self { re: -self.im, im: self.re }
    }

    fn is_zero(self) -> Tensor<'b> {
        self.re.eq(0.0) & self.im.eq(0.0)
    }

    fn is_nan(self) -> Tensor<'b> {
        self.re.is_nan() | self.im.is_nan()
    }

    fn is_finite(self) -> Tensor<'b> {
        self.re.is_finite() & self.im.is_finite()
    }

    fn is_infinite(self) -> Tensor<'b> {
        self.re.abs().eq(INFINITY) | self.im.abs().eq(INFINITY)
    }

    /// The modulus over 2ᵉ, where e is -600, 0 or 600 so that squares stay normal, and a function
    /// that gives its argument's value at that e.
    fn reduced_modulus(self) -> (Tensor<'b>, impl Fn(OfExponent) -> Tensor<'b>) {
        let largest = self.re.abs().max(self.im.abs());
        let at_exponent = move |function: OfExponent| {
            let not_large =
                largest.lt(1e-150).select(largest.full_like(function(-600.0)), function(0.0));
            largest.gt(1e150).select(function(600.0), not_large)
        };
        let Self { re, im } = self.map(|x| x * at_exponent(|e| (-e).exp2()));
        (self.is_infinite().select(INFINITY, re.fma(re, im * im).sqrt()), at_exponent)
    }

    fn modulus(self) -> Tensor<'b> {
        let (reduced, at_exponent) = self.reduced_modulus();
        reduced * at_exponent(f64::exp2)
    }

    fn exp(self) -> Self {
        let is_large = self.re.gt(LARGE_EXPONENT);
        let radius = is_large.select(self.re * 0.5, self.re).exp();
        let general = polar(radius, self.im).map(|x| scaled(is_large.select(radius, 1.0), x));
        let unbounded = Self { re: radius, im: radius * 0.0 };
        choose(self.re.abs().eq(INFINITY) & !self.im.is_finite(), unbounded, general)
    }

    fn expm1(self) -> Self {
        let (plain, half_sine) = (self.exp(), (self.im * 0.5).sin());
        let near_zero = self.re.expm1() * self.im.cos() - 2.0 * half_sine * half_sine;
        Self { re: self.re.abs().lt(1.0).select(near_zero, plain.re - 1.0), im: plain.im }
    }

    fn log(self) -> Self {
        self.log_given(self.squares_plus(self.re.full_like(-1.0)))
    }

    fn log1p(self) -> Self {
        Self { re: self.re + 1.0, im: self.im }.log_given(self.squares_plus(self.re * 2.0))
    }

    /// The logarithm, given the squared modulus less 1, which decides it near the unit circle.
    fn log_given(self, excess: Tensor<'b>) -> Self {
        let (reduced, at_exponent) = self.reduced_modulus();
        let far = reduced.log() + at_exponent(|e| e * LN_2);
        let is_near = excess.gt(-0.5) & excess.lt(3.0);
        Self { re: is_near.select(excess.log1p() * 0.5, far), im: self.im.atan2(self.re) }
    }

    /// `re² + im² + addend`, with the rounding error of every step added back.
    fn squares_plus(self, addend: Tensor<'b>) -> Tensor<'b> {
        let (mut sum, mut error) = (addend, addend.full_like(0.0));
        for x in [self.re, self.im] {
            let (square, next) = (x * x, sum + x * x);
            let from_square = next - sum;
            error =
                error + ((sum - (next - from_square)) + (square - from_square)) + x.fma(x, -square);
            sum = next;
        }
        sum + error
    }

    fn sqrt(self) -> Self {
        let (reduced, at_exponent) = self.reduced_modulus();
        let mean = (self.re.abs() * at_exponent(|e| (-e).exp2()) + reduced) * 0.5;
        let large = mean.sqrt() * at_exponent(|e| (e / 2.0).exp2());
        let small = self.is_zero().select(0.0, self.im.abs() / (large * 2.0));
        let root =
            choose(self.re.lt(0.0), Self { re: small, im: large }, Self { re: large, im: small });
        let root = root.map(|x| self.im.abs().eq(INFINITY).select(INFINITY, x));
        Self { re: root.re, im: root.im.copy_sign(self.im) }
    }

    fn cosh(self) -> Self {
        let (re, im) = hyperbolic(self.re, self.im.cos(), self.im.sin());
        Self { re, im }
    }

    fn sinh(self) -> Self {
        let (im, re) = hyperbolic(self.re, self.im.sin(), self.im.cos());
        Self { re, im }
    }

    fn tanh(self) -> Self {
        let (x, sine, cosine) = (self.re, self.im.sin(), self.im.cos());
        let (sinh, cosh) = sinh_and_cosh(x);
        let scale = 1.0 / (sinh * sinh + cosine * cosine);
        let general =
            Self { re: (sinh * cosh).copy_sign(x), im: sine * cosine }.map(|x| scaled(scale, x));
        // Here tanh(x) rounds to 1.
        let decay = (x.abs() * -2.0).exp();
        let im = self.im.is_finite().select(4.0 * sine * cosine * decay, 0.0);
        let is_flat = x.abs().gt(22.0) & (self.im.is_finite() | !x.is_finite());
        choose(is_flat, Self { re: x.sign(), im }, general)
    }
}

impl Neg for Parts<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|x| -x)
    }
}

impl Add for Parts<'_> {
    type Output = Self;

    fn add(self, w: Self) -> Self {
        Self { re: self.re + w.re, im: self.im + w.im }
    }
}

impl Mul for Parts<'_> {
    type Output = Self;

    fn mul(self, w: Self) -> Self {
        Self { re: self.re * w.re - self.im * w.im, im: self.re * w.im + self.im * w.re }
    }
}

impl Div for Parts<'_> {
    type Output = Self;

    /// Smith's algorithm, which squares nothing. Zeros and infinities that it turns into NaN are
    /// then recovered.
    fn div(self, w: Self) -> Self {
        let is_wide = w.re.abs().ge(w.im.abs());
        let (major, minor) = (is_wide.select(w.re, w.im), is_wide.select(w.im, w.re));
        let ratio = minor / major;
        let wide = Self { re: self.re + self.im * ratio, im: self.im - self.re * ratio };
        let tall = Self { re: self.re * ratio + self.im, im: self.im * ratio - self.re };
        let quotient = choose(is_wide, wide, tall).map(|x| x / (major + minor * ratio));

        let direction = |z: Self| z.map(|x| x.abs().eq(INFINITY).convert(F64).copy_sign(x));
        let conjugate = |z: Self| Self { re: z.re, im: -z.im };
        let by_zero = self.map(|x| x * w.re.full_like(INFINITY).copy_sign(w.re));
        let of_infinity = (direction(self) * conjugate(w)).map(|x| x * INFINITY);
        let by_infinity = (self * conjugate(direction(w))).map(|x| x * 0.0);
        let recovered = choose(w.is_infinite() & self.is_finite(), by_infinity, quotient);
        let recovered = choose(self.is_infinite() & w.is_finite(), of_infinity, recovered);
        choose(
            quotient.re.is_nan() & quotient.im.is_nan(),
            choose(w.is_zero(), by_zero, recovered),
            quotient,
        )
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use crate::ElementType::{self, C64, C128};
    use crate::interpreter::no_custom_calls;
    use crate::ops::{Binary, Unary};
    use crate::passes::legalize;
    use crate::{Builder, Literal, Op, Type, interpret};

    /// Every pairing of parts from these magnitudes, with both signs, and NaN.
    fn grid(magnitudes: &[f64]) -> Vec<Complex64> {
        let parts: Vec<_> = magnitudes.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).collect();
        parts.iter().flat_map(|&re| parts.iter().map(move |&im| Complex64::new(re, im))).collect()
    }

    /// Requires each part to be the interpreter's, within a few ULP of the modulus.
    fn check(op: Op, element: ElementType, operands: &[Vec<Complex64>]) {
        let ty = Type::new(element, &[operands[0].len()]);
        let literal = |values: &Vec<_>| {
            Literal::from_elements(ty.clone(), values.iter().map(|&z| element.encode_complex(z)))
        };
        let arguments: Vec<_> = operands.iter().map(literal).collect();
        let function = Builder::function(&vec![ty; operands.len()], |builder, x| {
            vec![builder.add(op.clone(), x)]
        })
        .unwrap();
        let [expected, found] = [&function, &legalize(&function).unwrap()]
            .map(|function| interpret(function, &arguments, &no_custom_calls).unwrap().remove(0));
        let format = element.real().float_format().unwrap();
        for position in 0..operands[0].len() {
            let [z, w] =
                [&found, &expected].map(|x| x.ty().element.decode_complex(x.bits(position)));
            let scale = [w.re, w.im]
                .into_iter()
                .filter(|x| x.is_finite())
                .fold(0.0, |most, x| x.abs().max(most));
            let slack =
                4.0 * (scale * 0.5f64.powi(format.mantissa_bits as i32)).max(format.decode(1));
            let agrees =
                |a: f64, b: f64| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= slack;
            let inputs: Vec<_> = operands.iter().map(|values| values[position]).collect();
            assert!(
                agrees(z.re, w.re) && agrees(z.im, w.im),
                "{op:?} of {inputs:?} in {element} is {z:?}, not {w:?}"
            );
        }
    }

    #[test]
    fn functions_agree_with_the_interpreter_at_the_edges() {
        let points = grid(&[
            0.0,
            5e-324,
            1e-160,
            1e-20,
            0.6,
            0.8,
            1.0,
            1.5,
            30.0,
            710.0,
            1e160,
            f64::MAX,
            f64::INFINITY,
        ]);
        for element in [C64, C128] {
            for &op in Unary::ALL.iter().filter(|op| op.accepts(element)) {
                check(op.into(), element, std::slice::from_ref(&points));
            }
        }
    }

    #[test]
    fn operators_agree_with_the_interpreter_at_the_edges() {
        let points = grid(&[0.0, 1.0, 0.75, f64::INFINITY]);
        let (z, w) = points.iter().flat_map(|&z| points.iter().map(move |&w| (z, w))).unzip();
        let operands = [z, w];
        for &op in Binary::ALL.iter().filter(|op| op.accepts(C64)) {
            check(op.into(), C64, &operands);
        }
    }
}
