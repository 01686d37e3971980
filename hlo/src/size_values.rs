//! Arithmetic on shapes: the values of small integer tensors, as sizes. It is taken to be exact,
//! since the sizes that come of it are checked at each call anyway.

use crate::ops::{Binary, Compare, Direction, Select, Unary, other_axes};
use crate::{Builder, Dim, ElementType, Literal, Op, Tensor, Type, Value, interpreter};

/// A vector of paddings for the greatest rank has fewer.
const MOST_ELEMENTS: usize = 256;
/// Deeper sizes are specialized, which bounds the stack of all that walks them.
const MOST_DEPTH: usize = 400;

impl Builder {
    /// The elements of a small tensor of integers or booleans that follows from constants and sizes.
    pub fn evaluate_sizes<'b>(&'b self, tensor: Tensor<'b>) -> Option<Vec<Dim>> {
        let is_known = |x: &Tensor| self.sizes.borrow().contains_key(&x.value);
        let mut pending = vec![tensor];
        while let Some(&x) = pending.last() {
            let is_integer = x.element().is_integer() || x.element() == ElementType::Bool;
            let sizes = match x.op() {
                _ if is_known(&x) => self.known_sizes(x.value),
                Some(_)
                    if !is_integer || x.count().fixed().is_none_or(|len| len > MOST_ELEMENTS) =>
                {
                    None
                }
                Some(_) if let Some(literal) = self.evaluate(x) => {
                    let size = |number: i128| Dim::from(number.min(i64::MAX.into()) as i64);
                    Some(literal.i128s().map(size).collect())
                }
                Some(_) if !x.operands().iter().all(is_known) => {
                    pending.extend(x.operands().into_iter().filter(|operand| !is_known(operand)));
                    continue;
                }
                Some(op) => from_operands(x, &op),
                None => None,
            };
            let sizes = sizes.filter(|sizes| sizes.iter().all(|size| size.depth() <= MOST_DEPTH));
            self.sizes.borrow_mut().insert(x.value, sizes);
            pending.pop();
        }
        self.known_sizes(tensor.value)
    }

    fn known_sizes(&self, value: Value) -> Option<Vec<Dim>> {
        self.sizes.borrow().get(&value)?.clone()
    }

    /// An open size that keeps a tensor from being a constant, if nothing else does.
    pub fn open_size_behind(&self, tensor: Tensor<'_>) -> Option<Dim> {
        let function = self.view();
        let sources = function.sources_of(&[tensor.value]);
        let nodes =
            || function.nodes().iter().zip(&sources).filter(|pair| *pair.1).map(|pair| pair.0);
        let mut read = nodes().flat_map(|node| &node.operands).chain([&tensor.value]);
        read.all(|&value| function.node(value).is_some())
            .then(|| nodes().find_map(|node| node.op.open_size()))?
    }
}

fn from_operands(x: Tensor, op: &Op) -> Option<Vec<Dim>> {
    let of = |x: Tensor| x.builder.known_sizes(x.value);
    let each = |a: Tensor, b: Tensor, f: &dyn Fn(Dim, Dim) -> Option<Dim>| -> Option<Vec<Dim>> {
        of(a)?.into_iter().zip(of(b)?).map(|(a, b)| f(a, b)).collect()
    };
    if let Some((op, [a, b])) = as_flooring(x) {
        let floored = |a: Dim, b: Dim| if op == Binary::Divide { a / b } else { a % b };
        return each(a, b, &|a, b| (b.least() >= 1).then(|| floored(a, b)));
    }
    let (inputs, element) = (x.operands(), x.element());
    let values: Vec<Vec<Dim>> = inputs.iter().map(|&input| of(input)).collect::<Option<_>>()?;
    let results: Vec<Dim> = match *op {
        Op::Size(size) => vec![size.0],
        Op::Convert(_) if element == ElementType::Bool => {
            values[0].iter().map(|&a| compare(Direction::Ne, a, Dim::ZERO)).collect()
        }
        Op::Convert(_) => values[0].clone(),
        Op::Unary(op) => values[0].iter().map(|&a| unary(op, a, element)).collect::<Option<_>>()?,
        Op::Binary(op) => each(inputs[0], inputs[1], &|a, b| binary(op, a, b, element))?,
        Op::Compare(op) => each(inputs[0], inputs[1], &|a, b| Some(compare(op.direction, a, b)))?,
        Op::Select(_) => {
            let [flags, a, b] = [0, 1, 2].map(|position| &values[position]);
            (0..a.len()).map(|i| b[i] + flags[i] * (a[i] - b[i])).collect()
        }
        Op::Reduce(ref op) if other_axes(inputs[0].rank(), &op.axes).is_empty() => {
            let combine = op.body.as_monoid()?;
            vec![values[0].iter().try_fold(values[1][0], |a, &b| binary(combine, a, b, element))?]
        }
        Op::Reshape(_) | Op::Broadcast(_) | Op::Transpose(_) | Op::Reverse(_) | Op::Slice(_) => {
            moved(x, op, &values, 1)?
        }
        Op::DynamicSlice(_) | Op::Gather(_) => moved(x, op, &values, 1)?,
        Op::Pad(_) | Op::DynamicUpdateSlice(_) => moved(x, op, &values, 2)?,
        Op::Concatenate(_) => moved(x, op, &values, values.len())?,
        _ => return None,
    };
    // Narrow and unsigned integers may be meant to wrap around.
    let fits = |size: &Dim| {
        let (least, greatest) = element.integer_range();
        least <= size.least().into() && i128::from(size.greatest()) <= greatest
    };
    let is_exact = element == ElementType::Bool || element.is_signed() && element.bits() >= 32;
    (is_exact || results.iter().all(fits)).then_some(results)
}

/// Has the interpreter move the numbers of the elements of the first `count` operands.
fn moved(x: Tensor, op: &Op, values: &[Vec<Dim>], count: usize) -> Option<Vec<Dim>> {
    let mut numbers = 0..;
    let operand = |(position, input): (usize, Tensor)| match position < count {
        true => {
            let ty = input.ty().with_element(ElementType::I64).fixed()?;
            Some(Literal::from_i128s(ty, numbers.by_ref().take(values[position].len())))
        }
        false => x.builder.evaluate(input),
    };
    let operands = x.operands().into_iter().enumerate().map(operand).collect::<Option<_>>()?;
    let ty: Type =
        x.ty().with_element(ElementType::I64).fixed().filter(|_| op.open_size().is_none())?;
    let (all, numbers) =
        (values[..count].concat(), interpreter::fold(op, operands, &[&ty], u64::MAX)?);
    numbers[0].i128s().map(|number| all.get(number as usize).copied()).collect()
}

fn unary(op: Unary, a: Dim, element: ElementType) -> Option<Dim> {
    Some(match op {
        Unary::Not if element == ElementType::Bool => Dim::ONE - a,
        Unary::Negate => -a,
        Unary::Abs => a.max(-a),
        Unary::Sign => a.is_positive_flag() - (-a).is_positive_flag(),
        _ => return None,
    })
}

fn binary(op: Binary, a: Dim, b: Dim, element: ElementType) -> Option<Dim> {
    let is_flag = element == ElementType::Bool;
    let truncated = || (b.least() >= 1).then(|| a.positive_part() / b - (-a).positive_part() / b);
    Some(match op {
        Binary::And if is_flag => a * b,
        Binary::Or if is_flag => a + b - a * b,
        _ if is_flag => return None,
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Maximum => a.max(b),
        Binary::Minimum => a.min(b),
        Binary::Divide => truncated()?,
        Binary::Remainder => a - truncated()? * b,
        _ => return None,
    })
}

/// 1 where it holds, and elsewhere 0.
fn compare(direction: Direction, a: Dim, b: Dim) -> Dim {
    let (greater, less) = ((a - b).is_positive_flag(), (b - a).is_positive_flag());
    match direction {
        Direction::Gt => greater,
        Direction::Lt => less,
        Direction::Ge => Dim::ONE - less,
        Direction::Le => Dim::ONE - greater,
        Direction::Ne => greater + less,
        Direction::Eq => Dim::ONE - greater - less,
    }
}

/// The op and its operands, if `x` corrects a quotient or remainder to round down. StableHLO has no
/// other way to say that, and taken op by op it would not come to the normal form.
fn as_flooring(x: Tensor<'_>) -> Option<(Binary, [Tensor<'_>; 2])> {
    let (_, [corrects, corrected, plain]) = x.as_op::<Select, 3>()?;
    let (op, [a, b]) = plain.as_op::<Binary, 2>()?;
    let is_number = |x: Tensor, number: i128| x.splat().is_some_and(|c| c.i128(0) == number);
    let compared = |x: Tensor<'_>, direction: Direction| {
        x.as_op::<Compare, 2>()
            .filter(|(op, _)| op.direction == direction)
            .map(|(_, pair)| pair.map(|x| x.value))
    };
    let tensor = |value| x.builder.tensor(value);
    let is_rest = |x: Value| tensor(x).as_op() == Some((Binary::Remainder, [a, b]));
    let sign_of = |x: Value| match compared(tensor(x), Direction::Lt) {
        Some([of, zero]) => is_number(tensor(zero), 0).then_some(of),
        None => tensor(x)
            .as_op::<Unary, 1>()
            .filter(|(op, _)| *op == Unary::Sign)
            .map(|(_, [of])| of.value),
    };
    let is_inexact = |test: Tensor| {
        compared(test, Direction::Ne)
            .is_some_and(|[rest, zero]| is_rest(rest) && is_number(tensor(zero), 0))
    };
    let signs_differ = |test: Tensor| {
        let signs = compared(test, Direction::Ne).map(|pair| pair.map(sign_of));
        matches!(signs, Some([Some(own), Some(other)]) if (own == a.value || is_rest(own)) && other == b.value)
    };
    let (Binary::And, [first, second]) = corrects.as_op::<Binary, 2>()? else { return None };
    let is_corrected = match (op, corrected.as_op::<Binary, 2>()?) {
        (Binary::Divide, (Binary::Subtract, [own, one])) => own == plain && is_number(one, 1),
        (Binary::Remainder, (Binary::Add, pair)) => pair == [plain, b],
        _ => false,
    };
    let is_tested =
        signs_differ(first) && is_inexact(second) || signs_differ(second) && is_inexact(first);
    (is_corrected && is_tested).then_some((op, [a, b]))
}
