//! Element-wise steps.

use hlo::ops::{Binary, Compare, Direction, Unary};
use hlo::{ElementType, Tensor, Type};

use super::compare::Tolerance;
use super::generator::{Generator, Step, has_zero};

pub const STEPS: &[(usize, Step)] =
    &[(10, unary), (24, binary), (1, fma), (5, select), (7, convert), (2, bitcast), (2, iota)];

/// The tolerance of an elementary function: 3 ULP, and 1 for the interpreter's own error.
fn elementary(element: ElementType) -> Tolerance {
    match element {
        // The logarithm inside a power has an absolute error, which grows with the exponent.
        ElementType::C128 => Tolerance::OfModulus(128),
        ElementType::C64 => Tolerance::OfModulus(2),
        _ => Tolerance::Ulps(if element.is_narrow_float() { 1 } else { 4 }),
    }
}

/// Complex functions are compared where they are well conditioned.
fn moderate<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Tensor<'b> {
    if x.element().is_complex() { g.tamed(x) } else { x }
}

fn unary(g: &Generator) -> Option<()> {
    use Unary::*;
    let op = g.source.pick(Unary::ALL);
    let x = g.any_where(|element| op.accepts(element));
    let is_exact = match op {
        Abs | Sign | Sqrt => !x.element().is_complex(),
        _ => matches!(
            op,
            Ceil | CountLeadingZeros
                | Floor
                | Imag
                | IsFinite
                | Negate
                | Not
                | PopCount
                | Real
                | RoundAwayFromZero
                | RoundToEven
        ),
    };
    if is_exact {
        return g.offer(x.unary(op));
    }
    let y = moderate(g, x).unary(op);
    g.offer_within(y, elementary(y.element()))
}

/// Another operand for `x`. The numbers are those that simplification looks for.
fn partner<'b>(g: &Generator<'b>, x: Tensor<'b>) -> Tensor<'b> {
    if g.source.percent(25) {
        return x.full_like(g.source.pick(&[
            0.0,
            -0.0,
            1.0,
            -1.0,
            2.0,
            3.0,
            0.5,
            8.0,
            7.0,
            f64::NEG_INFINITY,
        ]));
    }
    g.of_type(&x.fixed_ty())
}

fn binary(g: &Generator) -> Option<()> {
    use Binary::*;
    let op = g.source.pick(if g.source.percent(50) {
        &[Add, Multiply, Subtract, Maximum]
    } else {
        Binary::ALL
    });
    // StableHLO has no such op.
    let op = if op == MultiplyHigh { Multiply } else { op };
    let x = g.any_where(|element| op.accepts(element));
    let (x, y) = if g.source.percent(80) { (x, partner(g, x)) } else { (partner(g, x), x) };
    let is_approximate = matches!(op, Atan2 | Power) && x.element().real().is_float()
        || op == Divide && x.element().is_complex();
    if is_approximate {
        return g.offer_within(moderate(g, x).binary(op, moderate(g, y)), elementary(x.element()));
    }
    g.offer(x.binary(op, y))
}

fn fma(g: &Generator) -> Option<()> {
    let x = g.any_where(ElementType::is_float);
    g.offer(x.fma(partner(g, x), partner(g, x)))
}

fn select(g: &Generator) -> Option<()> {
    use Direction::*;
    let x = g.any();
    let compare = Compare {
        direction: g.source.pick(&[Eq, Ne, Lt, Le, Gt, Ge]),
        total_order: x.element().is_float() && g.source.percent(20),
    };
    let operands =
        [x, partner(g, x)].map(|x| if compare.total_order { g.without_nan(x) } else { x });
    let predicate = g.builder.add(compare, &operands);
    g.offer(predicate)?;
    let y = if g.source.percent(60) {
        x
    } else {
        g.of_type(&x.fixed_ty().with_element(g.source.element()))
    };
    g.offer(predicate.select(y, partner(g, y)))
}

fn convert(g: &Generator) -> Option<()> {
    g.offer(g.any().convert(g.source.element()))
}

fn bitcast(g: &Generator) -> Option<()> {
    let x = g.without_nan(g.any());
    let from = x.element().bits();
    let divides = |to: ElementType| from.max(to.bits()).is_multiple_of(from.min(to.bits()));
    let to =
        g.source.element_where(|to| divides(to) && to.is_complex() == x.element().is_complex());
    let parts = (to.bits() / from) as usize;
    if parts <= 1 {
        return g.offer(x.bitcast(to));
    }
    let rows = x.len() / parts;
    g.offer(
        x.reshape(&[x.len()]).slice_axis(0, 0..rows * parts).reshape(&[rows, parts]).bitcast(to),
    )
}

fn iota(g: &Generator) -> Option<()> {
    let dims = Some(g.any().dims()).filter(|dims| !dims.is_empty())?;
    let element =
        g.source.element_where(|element| element != ElementType::Bool && has_zero(element));
    g.offer(g.builder.iota(Type::new(element, &dims), g.source.below(dims.len())))
}
