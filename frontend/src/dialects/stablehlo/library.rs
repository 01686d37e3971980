//! Linear algebra, Fourier transforms, batch normalization and random numbers.

use hlo::ops::{Cholesky, Fft, FftKind, Transposition, TriangularSolve};
use hlo::{ElementType, Result, Shape, Tensor, require};

use crate::dialects::Quantized::Real;
use crate::dialects::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::normalization::BatchNorm;
use crate::math::random::{self, Algorithm};

pub const OPS: &[Lowering] = &[
    one("cholesky", |op| op.becomes(Cholesky { lower: op.flag_or("lower", false)? }))
        .syntax("% (? , lower = $lower ?)")
        .quantized(Real),
    one("triangular_solve", triangular_solve).quantized(Real),
    one("fft", fft).syntax("% , type = $fft_type , length = $fft_length"),
    one("batch_norm_inference", |op| {
        let [x, scale, offset, mean, variance] = op.operands()?;
        Ok(batch_norm(op, 1..5)?.normalize(x, [scale, offset, mean, variance]))
    })
    .quantized(Real),
    many("batch_norm_training", |op| {
        let [x, scale, offset] = op.operands()?;
        Ok(batch_norm(op, 1..3)?.train(x, scale, offset)[..].into())
    })
    .quantized(Real),
    many("batch_norm_grad", |op| {
        let [x, scale, mean, variance, gradient] = op.operands()?;
        require!(gradient.ty().equals(&x.ty())?, "expected a gradient of type {} (C3)", x.ty());
        Ok(batch_norm(op, 1..4)?.gradients(x, [scale, mean, variance], gradient)[..].into())
    })
    .quantized(Real),
    one("rng", rng).syntax("% , distribution = $rng_distribution").reading_sizes(),
    many("rng_bit_generator", |op| bit_generator(op, op.result_type(1)?.to_static()?.into()))
        .syntax("% , algorithm = $rng_algorithm"),
];

fn triangular_solve<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let transpositions = [Transposition::None, Transposition::Transpose, Transposition::Adjoint];
    let flag = |name| op.required(name, "true or false", crate::source::Attribute::flag);
    op.becomes(TriangularSolve {
        left_side: flag("left_side")?,
        lower: flag("lower")?,
        unit_diagonal: flag("unit_diagonal")?,
        transposition: op.choice("transpose_a", &transpositions.map(|case| (case.name(), case)))?,
    })
}

fn fft<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let kinds = [FftKind::Forward, FftKind::Inverse, FftKind::RealForward, FftKind::RealInverse];
    let kind = op.choice("fft_type", &kinds.map(|kind| (kind.name(), kind)))?;
    op.becomes(Fft { kind, lengths: op.sizes("fft_length")? })
}

/// `vectors` are the operands that have an element for each feature.
fn batch_norm(op: &Source, vectors: std::ops::Range<usize>) -> Result<BatchNorm> {
    let (x, feature) = (op.operands[0].ty(), op.size("feature_index")?);
    require!(x.element.is_float(), "expected float elements, found {x} (I1)");
    require!(feature < x.rank(), "{x} has no feature dimension {feature} (C1)");
    let expected = x.with_dims(&[x.dims[feature]]);
    for found in op.operands[vectors].iter().map(|vector| vector.ty()) {
        require!(
            found.equals(&expected)?,
            "expected {expected} for the features of {x}, found {found}"
        );
    }
    Ok(BatchNorm { feature, epsilon: op.float("epsilon")? })
}

fn rng<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [a, b, shape] = op.operands()?;
    require!(
        a.rank() == 0 && a.ty() == b.ty() && !a.element().is_complex(),
        "expected two real scalars of one type, found {} and {} (C1)",
        a.ty(),
        b.ty()
    );
    let dims = super::movement::result_shape(op, shape)?;
    crate::limits::check_shape(&dims)?;
    let stream = op.random_stream(None, dims.iter().product::<hlo::Dim>())?;
    let drawn = if op.choice("rng_distribution", &[("UNIFORM", true), ("NORMAL", false)])? {
        random::uniform(stream, a, b, &dims)
    } else {
        require!(a.element().is_float(), "expected floats for a normal distribution (C2)");
        random::normal(stream, a, b, &dims)
    };
    if op.is_shared_by_devices() { op.add(hlo::devices::Mark::First, &[drawn]) } else { Ok(drawn) }
}

pub fn bit_generator<'b>(op: &Source<'b>, ty: Shape) -> Result<Tensors<'b>> {
    use Algorithm::*;
    let algorithm = op.choice(
        "rng_algorithm",
        &[("DEFAULT", Philox), ("PHILOX", Philox), ("THREE_FRY", ThreeFry)],
    )?;
    let Some(&state) = op.operands.first() else { return Err(hlo::Error::new("expected a state")) };
    // Some exporters hold the state in halves of words.
    let (width, bits) = (state.element().bits(), state.fixed_ty().bytes().saturating_mul(8));
    require!(
        state.rank() == 1
            && state.element().is_integer()
            && width >= 32
            && (bits == 128 || bits == 192 && algorithm == Philox),
        "expected a state of two 64-bit words, or three for Philox, found {} (C2)",
        state.ty()
    );
    let words = if width == 32 { state.reshape(&[bits / 64, 2]) } else { state };
    let words = words.bitcast(ElementType::U64);
    require!(
        ty.element.is_integer() || ty.element.is_float(),
        "expected an integer or float result, found {ty}"
    );
    let (words, bits) = random::generate(algorithm, words, &ty);
    Ok([words.bitcast(state.element()).reshape(&state.dims()), bits][..].into())
}
