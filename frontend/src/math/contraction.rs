//! Products beyond HLO's own: mixed element types, `einsum`, ragged dots.

use hlo::ops::{Convolution, Dot, other_axes};
use hlo::{Axes, ElementType, Error, Result, Shape, Sizes, Tensor, require};

#[derive(Clone)]
pub enum Product {
    Dot(Dot),
    Convolution(Convolution),
}

impl Product {
    /// Operands of two types are converted to the narrowest type that holds both.
    pub fn apply<'b>(
        &self,
        lhs: Tensor<'b>,
        rhs: Tensor<'b>,
        element: ElementType,
    ) -> Result<Tensor<'b>> {
        use ElementType::*;
        let (left, right) = (lhs.element(), rhs.element());
        let common = [left, right, I8, I16, I32, I64, BF16, F32, F64, C128]
            .into_iter()
            .find(|common| common.includes(left) && common.includes(right))
            .unwrap_or(element);
        let op: hlo::Op = match self.clone() {
            Self::Dot(dot) => Dot { element, ..dot }.into(),
            Self::Convolution(convolution) => Convolution { element, ..convolution }.into(),
        };
        Ok(lhs.builder.try_add(op, &[lhs.convert(common), rhs.convert(common)])?[0])
    }
}

/// The product that sums one axis of each operand, and has no batch.
pub fn along(lhs: usize, rhs: usize, element: ElementType) -> Dot {
    Dot {
        lhs_batch: Axes::new(),
        rhs_batch: Axes::new(),
        lhs_contracting: [lhs][..].into(),
        rhs_contracting: [rhs][..].into(),
        element,
    }
}

/// Multiplies matrices, each perhaps transposed, whose batch axes broadcast as in NumPy. An axis
/// that only one operand has stays a free axis of the product, so nothing is copied along it.
pub fn batch_matmul<'b>(
    operands: [Tensor<'b>; 2],
    are_transposed: [bool; 2],
    element: ElementType,
) -> Result<Tensor<'b>> {
    let batch = operands[0].rank().max(operands[1].rank()) - 2;
    let [row, inner, column] = [0, 1, 2].map(|offset| batch as u8 + offset);
    let labels = |x: Tensor, mut matrix: [u8; 2], is_transposed| {
        matrix.rotate_left(usize::from(is_transposed));
        ((batch + 2 - x.rank()) as u8..row).chain(matrix).collect()
    };
    let left = labels(operands[0], [row, inner], are_transposed[0]);
    let right = labels(operands[1], [inner, column], are_transposed[1]);
    let output: Vec<_> = (0..row).chain([row, column]).collect();
    contract(operands, [left, right], &output, |label| label < row, element)
}

/// Sums the products of two labelled tensors over the labels that `output` lacks.
fn contract<'b>(
    mut operands: [Tensor<'b>; 2],
    mut labels: [Vec<u8>; 2],
    output: &[u8],
    broadcasts: impl Fn(u8) -> bool,
    element: ElementType,
) -> Result<Tensor<'b>> {
    for (own, other) in [(0, 1), (1, 0)] {
        for axis in (0..labels[own].len()).rev() {
            let (label, x) = (labels[own][axis], operands[own]);
            let is_longer = |twin| operands[other].size(twin) != 1;
            if broadcasts(label)
                && x.size(axis) == 1
                && position(&labels[other], label).is_some_and(is_longer)
            {
                operands[own] = x.remove_axis(axis);
                labels[own].remove(axis);
            }
        }
    }
    let ([x, y], [left, right]) = (operands, &mut labels);
    let x = simplify(x, left, &[output, right].concat())?;
    let y = simplify(y, right, &[output, left].concat())?;
    let shared = left.iter().copied().filter(|label| right.contains(label));
    let (batch, summed): (Vec<_>, Vec<_>) = shared.partition(|label| output.contains(label));
    let axes =
        |labels: &[u8], of: &[u8]| of.iter().filter_map(|&label| position(labels, label)).collect();
    let dot = Dot {
        lhs_batch: axes(left, &batch),
        rhs_batch: axes(right, &batch),
        lhs_contracting: axes(left, &summed),
        rhs_contracting: axes(right, &summed),
        element,
    };
    let free = left
        .iter()
        .chain(&*right)
        .filter(|label| !(batch.contains(label) || summed.contains(label)));
    let labels: Vec<_> = batch.iter().chain(free).copied().collect();
    arrange(Product::Dot(dot).apply(x, y, element)?, &labels, output)
}

/// Puts the axes in the order of `output`. A label that it repeats makes a diagonal among zeros.
fn arrange<'b>(x: Tensor<'b>, labels: &[u8], output: &[u8]) -> Result<Tensor<'b>> {
    let sources: Option<Axes> = output.iter().map(|&label| position(labels, label)).collect();
    let sources =
        sources.ok_or_else(|| Error::new("the result has a label that no operand has"))?;
    if sources.len() == labels.len() {
        return Ok(x.transpose(&sources));
    }
    let ty =
        Shape::new(ElementType::I64, &sources.iter().map(|&axis| x.size(axis)).collect::<Sizes>());
    let firsts: Axes = labels.iter().filter_map(|&label| position(output, label)).collect();
    let on_diagonal = |x: Tensor<'b>, (axis, &source): (usize, &usize)| {
        x.builder.iota(ty.clone(), axis).eq(x.builder.iota(ty.clone(), firsts[source])).select(x, 0)
    };
    Ok(sources.iter().enumerate().fold(x.broadcast(&ty.dims, &firsts), on_diagonal))
}

fn position(labels: &[u8], label: u8) -> Option<usize> {
    labels.iter().position(|&other| other == label)
}

/// Takes diagonals where a label repeats, and sums the axes whose labels are not `needed`.
fn simplify<'b>(mut x: Tensor<'b>, labels: &mut Vec<u8>, needed: &[u8]) -> Result<Tensor<'b>> {
    for axis in (0..labels.len()).rev() {
        if let Some(first) = position(&labels[..axis], labels[axis]) {
            require!(
                x.size(first).equals(x.size(axis))?,
                "the label {} has two sizes",
                labels[axis] as char
            );
            let index = |axis| x.builder.iota(Shape::new(ElementType::I64, &x.sizes()), axis);
            x = index(first).eq(index(axis)).select(x, 0);
        } else if needed.contains(&labels[axis]) {
            continue;
        }
        x = x.sum(&[axis]);
        labels.remove(axis);
    }
    Ok(x)
}

/// A formula such as `ab,bc->ac` over one or two operands.
pub fn einsum<'b>(
    formula: &str,
    operands: &[Tensor<'b>],
    element: ElementType,
) -> Result<Tensor<'b>> {
    let malformed = || {
        Error::new(format!(
            "expected a formula such as \"ab,bc->ac\" that fits the operands, found {formula:?}"
        ))
    };
    let compact = formula.replace(' ', "");
    let (inputs, output) = compact.split_once("->").ok_or_else(malformed)?;
    let inputs: Vec<_> = inputs.split(',').collect();
    // The axes that an ellipsis stands for get labels that no formula can have.
    let expand = |labels: &str, count: usize| {
        labels
            .replace("...", &(0..count.min(32) as u8).rev().map(char::from).collect::<String>())
            .into_bytes()
    };
    let hidden = |(labels, x): (&&str, &Tensor)| {
        (x.rank() + "...".len()).saturating_sub(labels.len()) * usize::from(labels.contains("..."))
    };
    let output = expand(output, inputs.iter().zip(operands).map(hidden).max().unwrap_or(0));
    let mut labels: Vec<_> =
        inputs.iter().zip(operands).map(|pair| expand(pair.0, hidden(pair))).collect();
    if inputs.len() != operands.len()
        || labels.iter().zip(operands).any(|(labels, x)| labels.len() != x.rank())
    {
        return Err(malformed());
    }
    match (operands, &mut labels[..]) {
        (&[x], [labels]) => {
            arrange(simplify(x.convert(element), labels, &output)?, labels, &output)
        }
        (&[x, y], [left, right]) => {
            let operands = [x, y].map(|x| x.convert(element));
            contract(
                operands,
                [left.clone(), right.clone()],
                &output,
                |label| label < b' ',
                element,
            )
        }
        _ => Err(malformed()),
    }
}

/// A dot product in which the left operand's axis `ragged` is cut into groups of the given sizes.
/// Groups of rows each meet their own slice of the right operand's axis `group`; groups along a
/// contracted axis are summed apart, along a new first axis of the result.
pub fn ragged_dot<'b>(
    [lhs, rhs, sizes]: [Tensor<'b>; 3],
    mut dot: Dot,
    ragged: usize,
    group: Option<usize>,
) -> Result<Tensor<'b>> {
    let (builder, element) = (lhs.builder, dot.element);
    require!(ragged < lhs.rank(), "{} has no ragged dimension {ragged}", lhs.ty());
    let is_contracted = dot.lhs_contracting.contains(&ragged);
    let is_free = !is_contracted && !dot.lhs_batch.contains(&ragged);
    require!(
        group.is_some() == is_free,
        "expected a group dimension if and only if the rows are ragged"
    );
    require!(sizes.rank() > 0 && sizes.element().is_integer(), "expected integer group sizes");
    if !is_free && !is_contracted {
        return Product::Dot(dot).apply(lhs, rhs, element);
    }

    // The ends of the groups, by summing the sizes under a triangular mask.
    let (last, sizes) = (sizes.rank() - 1, sizes.convert(ElementType::I64));
    let pairs = Shape::new(ElementType::I64, &[&sizes.sizes()[..], &[sizes.size(last)]].concat());
    let is_earlier = builder.iota(pairs.clone(), last).le(builder.iota(pairs, last + 1));
    let ends = is_earlier.select(sizes.insert_axis(last + 1), 0).sum(&[last]);

    // A copy of the left operand for each group, along a new last axis, zero outside the group.
    let peers = if is_free { dot.lhs_free(lhs.rank()) } else { dot.lhs_contracting.clone() };
    let outer = dot.lhs_batch.iter().chain(peers.iter().take_while(|&&axis| axis != ragged));
    let size_axes: Axes = outer.copied().filter(|_| last > 0).chain([lhs.rank()]).collect();
    let dims = [&lhs.sizes()[..], &[sizes.size(last)]].concat();
    let index = builder.iota(Shape::new(ElementType::I64, &dims), ragged);
    let is_inside = index.ge((ends - sizes).broadcast(&dims, &size_axes))
        & index.lt(ends.broadcast(&dims, &size_axes));
    let copies = is_inside.select(lhs.insert_axis(lhs.rank()), 0);

    if let Some(group) = group {
        dot.lhs_contracting.push(lhs.rank());
        dot.rhs_contracting.push(group);
        return Product::Dot(dot).apply(copies, rhs, element);
    }
    let groups = lhs.rank() - dot.lhs_contracting.len().min(lhs.rank());
    let sums = Product::Dot(dot).apply(copies, rhs, element)?;
    Ok(sums.transpose(&[&[groups], &other_axes(sums.rank(), &[groups])[..]].concat()))
}
