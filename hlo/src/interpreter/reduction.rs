//! Ops that combine or order many elements through a region over scalars.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::movement::{self, Buffer, index_at, offsets, offsets_along, scaled, take};
use super::{Interpreter, scalar};
use crate::combining::accumulator;
use crate::ops::{Binary, Map, Reduce, ReduceWindow, SelectAndScatter, Sort, TopK, other_axes};
use crate::{Dims, ElementType, Function, Literal, Op, Region, Result, Type};

type Elements = SmallVec<[u128; 2]>;

/// A region whose arguments, other than its captures, and results are single elements.
pub(super) struct ScalarFunction<'a> {
    interpreter: &'a Interpreter<'a>,
    function: &'a Function,
    captures: &'a [Literal],
    /// The bits of each value, if the region is all element-wise ops on scalars.
    registers: Option<Vec<u128>>,
}

impl ScalarFunction<'_> {
    pub fn call(&mut self, arguments: impl Iterator<Item = u128>) -> Result<Elements> {
        let function = self.function;
        let Some(registers) = &mut self.registers else {
            let types = function.parameters().iter().map(|&parameter| function.ty(parameter));
            let scalars =
                types.zip(arguments).map(|(ty, bits)| Literal::from_bits(ty.element, bits));
            let results = self
                .interpreter
                .call(function, scalars.chain(self.captures.iter().cloned()).collect())?;
            return Ok(results.iter().map(|result| result.bits(0)).collect());
        };
        for (parameter, bits) in function.parameters().iter().zip(arguments) {
            registers[parameter.index()] = bits;
        }
        for node in function.nodes() {
            let mut x = [0; 3];
            x.iter_mut().zip(&node.operands).for_each(|(x, value)| *x = registers[value.index()]);
            registers[node.result().index()] = match &node.op {
                Op::Constant(constant) => constant.0.bits(0),
                op => scalar::apply(op, function.ty(node.operands[0]).element, x),
            };
        }
        Ok(function.results().iter().map(|value| registers[value.index()]).collect())
    }
}

/// The running state of one reduction.
struct Accumulator<'a> {
    body: ScalarFunction<'a>,
    initial: &'a [Literal],
    /// The op, and the type in which it accumulates, where that is wider than the elements'.
    widened: Option<(Binary, ElementType)>,
    state: Elements,
}

impl Accumulator<'_> {
    fn restart(&mut self) {
        self.state = self.initial.iter().map(|initial| initial.bits(0)).collect();
        if let Some((_, wide)) = self.widened {
            self.state[0] = wide.convert_bits(self.initial[0].ty().element, self.state[0]);
        }
    }

    fn add(&mut self, inputs: &[Literal], position: usize) -> Result<()> {
        if let Some((op, wide)) = self.widened {
            let next = wide.convert_bits(inputs[0].ty().element, inputs[0].bits(position));
            self.state[0] = scalar::binary(op, wide, self.state[0], next);
        } else {
            let next = inputs.iter().map(|input| input.bits(position));
            self.state = self.body.call(self.state.iter().copied().chain(next))?;
        }
        Ok(())
    }

    fn store(&self, results: &mut [Buffer], position: usize) {
        if let Some((_, wide)) = self.widened {
            return results[0]
                .set(position, round_sum(self.initial[0].ty().element, wide, self.state[0]));
        }
        results.iter_mut().zip(&self.state).for_each(|(result, &bits)| result.set(position, bits));
    }
}

/// Rounds a sum of type `wide`. Narrow floats accumulate in f32, so theirs passes through it.
pub(super) fn round_sum(element: ElementType, wide: ElementType, bits: u128) -> u128 {
    let through = if element.is_narrow_float() { ElementType::F32 } else { element };
    element.convert_bits(through, through.convert_bits(wide, bits))
}

fn buffers<'t>(types: impl IntoIterator<Item = &'t Type>) -> Vec<Buffer> {
    types.into_iter().map(|ty| Buffer::filled(ty.clone(), 0)).collect()
}

fn finish(buffers: Vec<Buffer>) -> Result<Vec<Literal>> {
    Ok(buffers.into_iter().map(Buffer::finish).collect())
}

impl Interpreter<'_> {
    pub(super) fn scalar_function<'a>(
        &'a self,
        region: &'a Region,
        captures: &'a [Literal],
    ) -> ScalarFunction<'a> {
        let is_plain = captures.is_empty()
            && region.nodes().iter().all(|node| {
                (node.op.is_elementwise() || matches!(node.op, Op::Constant(_)))
                    && region.ty(node.result()).rank() == 0
            });
        let registers = is_plain.then(|| vec![0; region.value_count()]);
        ScalarFunction { interpreter: self, function: region, captures, registers }
    }

    /// Splits a reduction's operands into its inputs and an accumulator.
    fn accumulator<'a>(
        &'a self,
        body: &'a Region,
        operands: &'a [Literal],
    ) -> (&'a [Literal], Accumulator<'a>) {
        let (inputs, rest) = operands.split_at(body.results().len());
        let (initial, captures) = rest.split_at(inputs.len());
        let element = inputs[0].ty().element;
        let widened = match body.as_binary() {
            Some(Binary::Add) if element.is_float() => Some((Binary::Add, ElementType::F64)),
            Some(Binary::Add) if element.is_complex() => Some((Binary::Add, ElementType::C128)),
            Some(Binary::Multiply) if element.is_narrow_float() => {
                Some((Binary::Multiply, ElementType::F32))
            }
            _ => None,
        };
        let body = self.scalar_function(body, captures);
        (inputs, Accumulator { body, initial, widened, state: Elements::new() })
    }

    /// The results of a reduction that is taken as several, or with a wider region.
    pub(super) fn restated_reduction(
        &self,
        op: &Op,
        operands: &[Literal],
        types: &[&Type],
    ) -> Option<Result<Vec<Literal>>> {
        let is_reduction = matches!(op, Op::Reduce(_) | Op::ReduceWindow(_));
        let body =
            *op.regions().first().filter(|body| is_reduction && body.as_binary().is_none())?;
        let with = |body: Region| {
            let mut op = op.clone();
            *op.regions_mut()[0] = body;
            op
        };
        if let Some(ops) = body.as_separate_sums() {
            let alone = |(position, &combine): (usize, &Binary)| {
                let op = with(Region::binary(combine, types[position].element)?);
                let operands = [position, ops.len() + position].map(|i| operands[i].clone()).into();
                Ok(self.apply(&op, operands, &types[position..=position])?.remove(0))
            };
            return Some(ops.iter().enumerate().map(alone).collect());
        }
        let wide = with(body.widened().filter(|_| op.capture_count() == 0)?);
        let convert = |x: &Literal, to: ElementType| {
            let elements = x.elements().map(|bits| to.convert_bits(x.ty().element, bits));
            Literal::from_elements(x.ty().with_element(to), elements)
        };
        let operands = operands.iter().map(|x| convert(x, accumulator(x.ty().element))).collect();
        let wide_types: Vec<_> =
            types.iter().map(|ty| ty.with_element(accumulator(ty.element))).collect();
        let totals = self.apply(&wide, operands, &Vec::from_iter(&wide_types));
        Some(
            totals.map(|all| all.iter().zip(types).map(|(x, ty)| convert(x, ty.element)).collect()),
        )
    }

    pub(super) fn reduce(
        &self,
        op: &Reduce,
        operands: &[Literal],
        types: &[&Type],
    ) -> Result<Vec<Literal>> {
        let (inputs, mut accumulator) = self.accumulator(&op.body, operands);
        let (ty, mut results) = (inputs[0].ty(), buffers(types.iter().copied()));
        for (position, start) in offsets_along(ty, &other_axes(ty.rank(), &op.axes)).enumerate() {
            accumulator.restart();
            offsets_along(ty, &op.axes)
                .try_for_each(|offset| accumulator.add(inputs, start + offset))?;
            accumulator.store(&mut results, position);
        }
        finish(results)
    }

    pub(super) fn reduce_window(
        &self,
        op: &ReduceWindow,
        operands: &[Literal],
        types: &[&Type],
    ) -> Result<Vec<Literal>> {
        let (inputs, mut accumulator) = self.accumulator(&op.body, operands);
        let padding: Vec<_> = op.window.iter().map(|axis| axis.padding).collect();
        let pad = |(input, initial): (_, &Literal)| movement::pad(&padding, input, initial.bits(0));
        let inputs = inputs.iter().zip(accumulator.initial).map(pad).collect::<Result<Vec<_>>>()?;
        let strides = inputs[0].ty().strides();
        let sizes: Dims = op.window.iter().map(|axis| axis.size.number()).collect();
        let between = scaled(&strides, op.window.iter().map(|axis| axis.stride));
        let within = scaled(&strides, op.window.iter().map(|axis| axis.dilation));
        let mut results = buffers(types.iter().copied());
        for (position, start) in offsets(0, &types[0].dims, &between).enumerate() {
            accumulator.restart();
            offsets(start, &sizes, &within)
                .try_for_each(|offset| accumulator.add(&inputs, offset))?;
            accumulator.store(&mut results, position);
        }
        finish(results)
    }

    pub(super) fn map(&self, op: &Map, operands: &[Literal], ty: &Type) -> Result<Literal> {
        let (inputs, captures) = operands.split_at(op.inputs);
        let (mut body, mut result) =
            (self.scalar_function(&op.body, captures), Buffer::filled(ty.clone(), 0));
        for position in 0..ty.len() {
            result.set(position, body.call(inputs.iter().map(|input| input.bits(position)))?[0]);
        }
        Ok(result.finish())
    }

    /// Padding is never selected, and a window of padding alone scatters nothing.
    pub(super) fn select_and_scatter(
        &self,
        op: &SelectAndScatter,
        operands: &[Literal],
    ) -> Result<Literal> {
        let (x, source, captures) = (&operands[0], &operands[1], &operands[3..]);
        let mut select = self.scalar_function(&op.select, captures);
        let mut scatter = self.scalar_function(&op.scatter, captures);
        let mut result = Buffer::filled(x.ty().clone(), operands[2].bits(0));
        let sizes: Dims = op.window.iter().map(|axis| axis.size.number()).collect();
        let strides = x.ty().strides();
        for (placement, update) in source.elements().enumerate() {
            let placement = index_at(placement, &source.ty().dims);
            let offset = |(axis, within): (usize, usize)| {
                let window = op.window[axis];
                let padded = placement[axis] * window.stride + within * window.dilation;
                let spread =
                    usize::try_from(padded as i64 - window.padding.low.signed_hint()).ok()?;
                let (index, gap) = (
                    spread / (window.padding.interior + 1),
                    spread % (window.padding.interior + 1),
                );
                (gap == 0 && index < x.ty().dims[axis]).then(|| index * strides[axis])
            };
            let candidates = (0..sizes.iter().product()).filter_map(|within| {
                index_at(within, &sizes).into_iter().enumerate().map(offset).sum()
            });
            let mut selected = None;
            for candidate in candidates {
                selected = match selected {
                    Some(kept)
                        if select.call([x.bits(kept), x.bits(candidate)].into_iter())?[0] != 0 =>
                    {
                        Some(kept)
                    }
                    _ => Some(candidate),
                };
            }
            if let Some(position) = selected {
                result.set(position, scatter.call([result.get(position), update].into_iter())?[0]);
            }
        }
        Ok(result.finish())
    }

    pub(super) fn sort(&self, op: &Sort, operands: &[Literal]) -> Result<Vec<Literal>> {
        let (inputs, captures) = operands.split_at(op.inputs);
        let mut comparator = self.scalar_function(&op.comparator, captures);
        let mut precedes = |a: usize, b: usize| {
            Ok(comparator.call(inputs.iter().flat_map(|input| [input.bits(a), input.bits(b)]))?[0]
                != 0)
        };
        let mut results = buffers(inputs.iter().map(Literal::ty));
        for line in lines(inputs[0].ty(), op.axis) {
            for (from, &to) in merge_sort(&line, &mut precedes)?.into_iter().zip(&line) {
                results
                    .iter_mut()
                    .zip(inputs)
                    .for_each(|(result, input)| result.set(to, input.bits(from)));
            }
        }
        finish(results)
    }
}

/// The positions of the elements on each line along `axis`.
pub(super) fn lines(ty: &Type, axis: usize) -> impl Iterator<Item = Vec<usize>> + use<> {
    let (size, stride) = (ty.dims[axis], ty.strides()[axis]);
    offsets_along(ty, &other_axes(ty.rank(), &[axis]))
        .map(move |start| offsets(start, &[size], &[stride]).collect())
}

/// Unlike the standard library's sorts, it tolerates a comparator that is not an order.
fn merge_sort(
    items: &[usize],
    precedes: &mut dyn FnMut(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    if items.len() < 2 {
        return Ok(items.to_vec());
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = (merge_sort(left, precedes)?, merge_sort(right, precedes)?);
    let (mut left, mut right, mut merged) =
        (&left[..], &right[..], Vec::with_capacity(items.len()));
    while let ([a, ..], [b, ..]) = (left, right) {
        let first = if precedes(*b, *a)? { &mut right } else { &mut left };
        merged.extend(first.split_off_first());
    }
    merged.extend(left.iter().chain(right));
    Ok(merged)
}

pub(super) fn top_k(op: &TopK, x: &Literal, types: &[&Type]) -> Vec<Literal> {
    let (ty, last) = (x.ty(), x.ty().rank() - 1);
    let mut chosen = Vec::new();
    for mut line in lines(ty, last) {
        line.sort_by_key(|&position| {
            Reverse(scalar::total_order_key(ty.element, x.bits(position)))
        });
        chosen.extend_from_slice(&line[..op.k]);
    }
    let positions = chosen.iter().map(|position| (position % ty.dims[last]) as i128);
    vec![
        take(x, &types[0].dims, chosen.iter().copied()),
        Literal::from_i128s(types[1].clone(), positions),
    ]
}
