//! Splits complex tensors into their real and imaginary parts.
//!
//! While a function is rebuilt, each complex value is a `complex(re, im)` node. Its users look
//! through it, so it dies.

use super::Stage;
use super::complex_math::{self, Parts};
use crate::ir::builder::Tensors;
use crate::ops::{Binary, Compare, Direction, Dot, Iota, Slice, Sort, Unary};
use crate::{Builder, Function, Literal, Op, Region, Result, Shape, Tensor};

pub struct Complex;

/// A smaller operand of a product stays in the cache, and may as well be read four times.
const LEAST_INTERLEAVED: usize = 1 << 10;

/// A complex tensor without elements is already a constant or unused.
fn is_split(ty: &Shape) -> bool {
    ty.element.is_complex() && !ty.is_empty()
}

/// The parts of a rebuilt value. A real one has an imaginary part of zero.
fn parts(z: Tensor<'_>) -> Parts<'_> {
    match z.as_op::<Binary, 2>() {
        Some((Binary::Complex, [re, im])) => Parts { re, im },
        _ => Parts { re: z, im: z.builder.zeros(z.ty()) },
    }
}

fn whole(z: Parts<'_>) -> Tensor<'_> {
    z.re.complex(z.im)
}

/// The parts side by side on a new last axis, as they lie in memory.
fn interleaved(z: Tensor<'_>) -> Tensor<'_> {
    z.builder.stack(&[parts(z).re, parts(z).im], z.rank())
}

fn from_interleaved(pairs: Tensor<'_>) -> Tensor<'_> {
    let last = pairs.rank() - 1;
    pairs.index_axis(last, 0).complex(pairs.index_axis(last, 1))
}

impl Stage for Complex {
    fn finds_work(&self, function: &Function) -> bool {
        function.value_types().any(is_split)
    }

    fn split<'b>(&self, z: Tensor<'b>) -> Tensors<'b> {
        if is_split(&z.ty()) { [parts(z).re, parts(z).im].into() } else { [z][..].into() }
    }

    fn join<'b>(
        &self,
        _: &'b Builder,
        ty: &Shape,
        next: &mut dyn FnMut(Shape) -> Tensor<'b>,
    ) -> Tensor<'b> {
        let part = ty.with_element(ty.element.real());
        if is_split(ty) { next(part.clone()).complex(next(part)) } else { next(ty.clone()) }
    }

    fn import<'b>(&self, z: Tensor<'b>) -> Tensor<'b> {
        if is_split(&z.ty()) { from_interleaved(z.bitcast(z.element().real())) } else { z }
    }

    fn export<'b>(&self, z: Tensor<'b>) -> Tensor<'b> {
        if is_split(&z.ty()) { interleaved(z).bitcast(z.element()) } else { z }
    }

    fn lower<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        x: &[Tensor<'b>],
        types: &[Shape],
    ) -> Result<Option<Vec<Tensor<'b>>>> {
        if !types.iter().any(is_split) && !x.iter().any(|x| is_split(&x.ty())) {
            return Ok(None);
        }
        let on_each_part = |op: &Op| {
            let apply = |part: usize| {
                let operands: Vec<_> =
                    x.iter().map(|&x| self.split(x).get(part).copied().unwrap_or(x)).collect();
                builder.add(op.clone(), &operands)
            };
            apply(0).complex(apply(1))
        };
        let result = match op {
            Op::CustomCall(_) => {
                let operands: Vec<_> = x.iter().map(|&x| self.export(x)).collect();
                return Ok(Some(
                    builder
                        .try_add(op.clone(), &operands)?
                        .into_iter()
                        .map(|z| self.import(z))
                        .collect(),
                ));
            }
            Op::Barrier(_) => return self.add_on_parts(builder, op.clone(), x, types).map(Some),
            Op::Sort(op) => {
                return self
                    .add_on_parts(builder, sort_on_parts(op, x)?.into(), x, types)
                    .map(Some);
            }
            Op::Reduce(_) | Op::ReduceWindow(_) | Op::Scatter(_)
                if types.len() == 1 && is_sum(op.regions()[0]) =>
            {
                let mut op = op.clone();
                *op.regions_mut()[0] = Region::binary(Binary::Add, types[0].element.real())?;
                on_each_part(&op)
            }
            _ if !op.regions().is_empty() => return Ok(None),
            Op::Constant(constant) => {
                let part = types[0].with_element(types[0].element.real());
                let shifted = |shift: u32| {
                    builder.constant(Literal::from_elements(
                        part.to_type(),
                        constant.0.elements().map(|bits| bits >> shift),
                    ))
                };
                shifted(0).complex(shifted(part.element.bits()))
            }
            Op::Iota(Iota { ty, axis }) => {
                whole(parts(builder.iota(ty.with_element(ty.element.real()), *axis)))
            }
            Op::Unary(Unary::Real) => parts(x[0]).re,
            Op::Unary(Unary::Imag) => parts(x[0]).im,
            Op::Unary(Unary::Abs) => complex_math::abs(parts(x[0])),
            Op::Unary(op) => whole(complex_math::unary(*op, parts(x[0]))),
            Op::Binary(Binary::Complex) => x[0].complex(x[1]),
            Op::Binary(op) => whole(complex_math::binary(*op, parts(x[0]), parts(x[1]))),
            Op::Compare(Compare { direction: Direction::Ne, .. }) => {
                !parts(x[0]).compare(Direction::Eq, parts(x[1]))
            }
            Op::Compare(op) => parts(x[0]).compare(op.direction, parts(x[1])),
            Op::Convert(to) if to.0.is_complex() => whole(converted(x[0], to.0.real())),
            Op::Convert(to) => parts(x[0]).re.convert(to.0),
            Op::Bitcast(_) => bitcast(x[0], &types[0]),
            Op::Dot(dot) if let Some(result) = interleaved_dot(dot, [x[0], x[1]]) => result,
            Op::Dot(_) | Op::Convolution(_) => contraction(op, x, &types[0]),
            _ => on_each_part(op),
        };
        Ok(Some(vec![result]))
    }
}

fn converted(z: Tensor<'_>, part: crate::ElementType) -> Parts<'_> {
    if z.element().is_complex() {
        parts(z).map(|x| x.convert(part))
    } else {
        parts(z.convert(part))
    }
}

/// Whether a split region adds two complex numbers. Its two sums are then independent.
fn is_sum(region: &Region) -> bool {
    let adds = |part: usize| {
        let (a, b) = (region.parameters()[part], region.parameters()[part + 2]);
        region.node(region.results()[part]).is_some_and(|node| {
            node.op == Binary::Add.into()
                && (node.operands[..] == [a, b] || node.operands[..] == [b, a])
        })
    };
    region.results().len() == 2 && adds(0) && adds(1)
}

/// A split comparator takes both parts of one element and then of the other, but a sort supplies
/// both elements of one input and then of the next.
fn sort_on_parts(op: &Sort, inputs: &[Tensor<'_>]) -> Result<Sort> {
    let builder = Builder::new();
    let mut arguments = builder.parameters(&op.comparator.types(op.comparator.parameters()));
    let mut count = 0;
    for input in inputs {
        if input.element().is_complex() {
            arguments.swap(2 * count + 1, 2 * count + 2);
            count += 1;
        }
        count += 1;
    }
    let comparator = builder.finish(&builder.inline(&op.comparator, &arguments)?)?.into();
    Ok(Sort { axis: op.axis, inputs: count, comparator })
}

fn bitcast<'b>(x: Tensor<'b>, result: &Shape) -> Tensor<'b> {
    let real = if x.element().is_complex() { interleaved(x) } else { x };
    let to = result.element.real();
    let parts = (to.bits() / real.element().bits()) as usize;
    let grouped =
        if parts > 1 { real.reshape(&[real.count() / parts, parts.into()]) } else { real };
    if result.element.is_complex() {
        from_interleaved(grouped.bitcast(to).reshape(&[&result.dims[..], &[2.into()]].concat()))
    } else {
        grouped.bitcast(to).reshape(&result.dims)
    }
}

fn contraction<'b>(op: &Op, x: &[Tensor<'b>], result: &Shape) -> Tensor<'b> {
    let (mut op, part) = (op.clone(), result.element.real());
    *op.accumulator_mut().expect("a contraction") = part;
    let times = |a: Tensor<'b>, b: Tensor<'b>| a.builder.add(op.clone(), &[a, b]);
    let (z, w) = (converted(x[0], part), converted(x[1], part));
    (times(z.re, w.re) - times(z.im, w.im)).complex(times(z.re, w.im) + times(z.im, w.re))
}

/// A tensor whose parts lie side by side in memory.
struct Pairs<'b> {
    /// They are on its last axis.
    view: Tensor<'b>,
    /// The axis along which the pairs follow each other.
    innermost: Option<usize>,
    is_conjugate: bool,
}

impl<'b> Pairs<'b> {
    fn find(Parts { re, im }: Parts<'b>) -> Option<Self> {
        match (re.op()?, im.op()?) {
            (_, Op::Unary(Unary::Negate)) => {
                let inner = Self::find(Parts { re, im: im.operands()[0] })?;
                Some(Self { is_conjugate: !inner.is_conjugate, ..inner })
            }
            (Op::Transpose(op), Op::Transpose(other)) if op == other => {
                let inner = Self::find(Parts { re: re.operands()[0], im: im.operands()[0] })?;
                Some(Self {
                    view: inner.view.transpose(&[&op.permutation[..], &[re.rank()]].concat()),
                    innermost: op
                        .permutation
                        .iter()
                        .position(|&axis| Some(axis) == inner.innermost),
                    ..inner
                })
            }
            (Op::Reshape(_), _) => {
                let (_, [view]) = re.operands()[0].as_op::<Slice, 1>()?;
                let is_whole = view.sizes()[..] == [&re.sizes()[..], &[2.into()]].concat()[..]
                    && from_interleaved(view).operands()[..] == [re, im];
                is_whole.then(|| Self {
                    view,
                    innermost: re.rank().checked_sub(1),
                    is_conjugate: false,
                })
            }
            _ => None,
        }
    }
}

/// One real product that reads the larger operand once, as it lies. Each element of the other becomes the
/// matrix of two by two that multiplies a pair by it.
fn interleaved_dot<'b>(dot: &Dot, x: [Tensor<'b>; 2]) -> Option<Tensor<'b>> {
    let large = usize::from(x[1].count().hint() > x[0].count().hint());
    let suits = x.iter().all(|x| x.element() == dot.element)
        && x[large].count().hint() >= LEAST_INTERLEAVED;
    let pairs = Pairs::find(parts(x[large])).filter(|_| suits)?;
    let (builder, Parts { re, im }) = (x[0].builder, parts(x[1 - large]));
    let (mut dot, rank) = (Dot { element: dot.element.real(), ..dot.clone() }, re.rank());
    let signed = |x: Tensor<'b>| if pairs.is_conjugate { -x } else { x };
    let multiply = |dot: Dot, other| {
        builder.add(dot, &if large == 0 { [pairs.view, other] } else { [other, pairs.view] })
    };
    let after_left = dot.lhs_batch.len() + dot.lhs_free(x[0].rank()).len();
    let summed = [&dot.lhs_contracting, &dot.rhs_contracting][large];
    if pairs.innermost.is_some_and(|axis| summed.contains(&axis)) {
        dot.lhs_contracting.push(x[0].rank());
        dot.rhs_contracting.push(x[1].rank());
        let columns =
            [[re, signed(-im)], [im, signed(re)]].map(|column| builder.stack(&column, rank));
        let result = multiply(dot, builder.stack(&columns, rank + 1));
        let axis = if large == 0 { result.rank() - 1 } else { after_left };
        return Some(result.index_axis(axis, 0).complex(result.index_axis(axis, 1)));
    }
    // With the pairs outside the sum, all four products come apart.
    let result = multiply(dot, builder.stack(&[re, im], rank));
    let product = |of_large: usize, of_other: usize| {
        let [left, right] = if large == 0 { [of_large, of_other] } else { [of_other, of_large] };
        result.index_axis(result.rank() - 1, right).index_axis(after_left, left)
    };
    Some((product(0, 0) - signed(product(1, 1))).complex(product(0, 1) + signed(product(1, 0))))
}
