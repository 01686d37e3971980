//! Recurrent layers. Their states are variables, which keep their values from call to call.
//!
//! Each step is computed in floats, and a quantized state is rounded once it is complete. What does
//! not depend on the state is one product for all the steps.

use hlo::{Dim, Error, Result, Tensor, require};

use super::values::{Activation, Value, present, quantize};
use super::{Lowering, many, one};
use crate::dialects::tf::arguments::{of_rank, of_shape};
use crate::lower::{Object, Source, Tensors};
use crate::math::{contraction, statistics};

/// What layer normalization adds to a variance.
const EPSILON: f64 = 1e-8;

pub const OPS: &[Lowering] = &[
    many("lstm", |op| match op.text_or("kernel_type", "FULL")? {
        "BASIC" => basic_lstm(op),
        _ => Ok([one_step(op, Cell::LSTM)?][..].into()),
    }),
    many("basic_lstm", basic_lstm),
    one("unidirectional_sequence_lstm", |op| sequence(op, Cell::LSTM)),
    many("bidirectional_sequence_lstm", |op| {
        let lstm =
            |weights, states, auxiliary| Cell::Lstm { weights, states, auxiliary, norms: None };
        both_ways(op, [lstm(1, 35, Some(40)), lstm(18, 37, Some(44))], 39)
    }),
    one("rnn", |op| one_step(op, Cell::RNN)),
    one("unidirectional_sequence_rnn", |op| sequence(op, Cell::RNN)),
    many("bidirectional_sequence_rnn", |op| {
        let rnn = |weights, auxiliary| Cell::Rnn { weights, auxiliary: Some(auxiliary) };
        both_ways(op, [rnn(1, 10), rnn(5, 11)], 9)
    }),
    one("svdf", svdf),
];

/// Where each run of a cell's operands starts.
#[derive(Clone, Copy)]
enum Cell {
    /// The weights are those of the input (4) and of the output (4), peepholes (3), biases (4), and
    /// a projection with its bias. Gates are in the order input, forget, cell, output.
    Lstm { weights: usize, states: usize, auxiliary: Option<usize>, norms: Option<usize> },
    /// The weights are those of the input and of the output, a bias, and then the state.
    Rnn { weights: usize, auxiliary: Option<usize> },
}

/// A layer's operands. An empty tensor counts as absent.
struct Operands<'o, 'b> {
    op: &'o Source<'b>,
    values: [Option<Value<'b>>; 48],
}

/// Inputs with the axes time, batch and features.
#[derive(Clone, Copy)]
struct Series<'b> {
    x: Tensor<'b>,
    auxiliary: Option<Tensor<'b>>,
    is_reversed: bool,
}

impl<'o, 'b> Operands<'o, 'b> {
    fn new(op: &'o Source<'b>) -> Result<Self> {
        let values = op.optional_inputs()?.map(|value| value.filter(|x| !x.stored.is_empty()));
        Ok(Self { op, values })
    }

    fn optional(&self, position: usize) -> Option<Tensor<'b>> {
        let input = self.values[0]?.stored.element();
        Some(self.values[position]?.as_weights(input).real())
    }

    fn real(&self, position: usize) -> Result<Tensor<'b>> {
        present(&self.values, position)?;
        self.optional(position).ok_or_else(|| Error::new("expected an input that is not empty"))
    }

    /// The present ones of four gates' operands, one after another.
    fn gates(&self, first: usize) -> Option<Tensor<'b>> {
        let gates: Vec<_> = (first..first + 4).filter_map(|gate| self.optional(gate)).collect();
        (!gates.is_empty()).then(|| self.op.builder.concatenate(&gates, 0))
    }

    /// A state as a row for each member of the batch. Old files have it flat.
    fn state(&self, position: usize, batch: Dim) -> Result<Tensor<'b>> {
        present(&self.values, position)?;
        let state = self.values[position].map_or_else(|| self.real(position), |x| Ok(x.real()))?;
        if state.rank() == 2 && (batch.is_open() || state.ty().is_open()) {
            return of_shape(state, &[batch, state.size(1)], "the state");
        }
        Ok(state.reshape(&[batch, state.count() / batch.needed()?.max(1)]))
    }

    /// The nearest numbers that an operand can hold.
    fn rounding(&self, position: usize) -> impl for<'r> Fn(Tensor<'r>) -> Tensor<'r> + use<'b> {
        let quantization = self.values[position].and_then(|value| value.quantization);
        move |x| match quantization {
            Some(own) => crate::math::quantization::dequantize(quantize(x, quantization), own),
            None => x,
        }
    }

    /// A state that is passed as a plain tensor is not kept.
    fn keep(&self, position: usize, real: Tensor<'b>) -> Result<()> {
        let (old, scope) = (present(&self.values, position)?, self.op.scope);
        let new = quantize(real, old.quantization).reshape(&old.stored.sizes());
        self.op.builder.status()?;
        if let Some(Object::Variable(variable)) =
            scope.object(present(&self.op.passed()?, position)?.value)
        {
            scope.write(variable.cell, new);
        }
        Ok(())
    }
}

/// Multiplies the last axis by a matrix with a row for each result.
fn project<'b>(x: Tensor<'b>, weights: Tensor<'b>) -> Tensor<'b> {
    let dot = contraction::along(x.rank().saturating_sub(1), 1, x.element());
    x.builder.add(dot, &[x, weights])
}

fn plus<'b>(x: Tensor<'b>, term: Option<Tensor<'b>>) -> Tensor<'b> {
    term.map_or(x, |term| x + term)
}

fn clip(x: Tensor, limit: f64) -> Tensor {
    if limit > 0.0 { x.clamp(-limit, limit) } else { x }
}

/// Takes a step for each slice of `inputs`. Returns the first state after each, and the last states.
fn recur<'b, const STATES: usize, const FIXED: usize>(
    (inputs, is_reversed): (Tensor<'b>, bool),
    states: [Tensor<'b>; STATES],
    fixed: [Option<Tensor<'b>>; FIXED],
    step: impl for<'r> Fn(
        Tensor<'r>,
        [Tensor<'r>; STATES],
        [Option<Tensor<'r>>; FIXED],
    ) -> Result<[Tensor<'r>; STATES]>,
) -> Result<(Tensor<'b>, [Tensor<'b>; STATES])> {
    let (builder, count) = (inputs.builder, inputs.size(0));
    builder.status()?;
    if count == 1 {
        let last = step(inputs.remove_axis(0), states, fixed)?;
        return Ok((last[0].insert_axis(0), last));
    }
    let outputs = builder.zeros(states[0].insert_axis(0).ty().with_dims(&[
        count,
        states[0].size(0),
        states[0].size(1),
    ]));
    let captured: Vec<_> = fixed.iter().flatten().copied().chain([inputs]).collect();
    let carried = [&states[..], &[outputs]].concat();
    let last = builder.repeat(count, &carried, &captured, |number, carried, captured| {
        let time = if is_reversed { number.full_like(count - 1) - number } else { number };
        let starts = [time, number.full_like(0), number.full_like(0)];
        let inputs = captured[captured.len() - 1];
        let x = inputs
            .dynamic_slice(&starts, &[Dim::ONE, inputs.size(1), inputs.size(2)])
            .remove_axis(0);
        let mut captured = captured.iter().copied();
        let fixed = fixed.map(|outer| outer.and_then(|_| captured.next()));
        let next = step(x, std::array::from_fn(|state| carried[state]), fixed)?;
        let outputs = carried[STATES].dynamic_update_slice(next[0].insert_axis(0), &starts);
        Ok([&next[..], &[outputs]].concat())
    })?;
    Ok((last[STATES], std::array::from_fn(|state| last[state])))
}

impl Cell {
    const LSTM: Self = Self::Lstm { weights: 1, states: 18, auxiliary: None, norms: Some(20) };
    const RNN: Self = Self::Rnn { weights: 1, auxiliary: None };

    /// Returns the real outputs of all the steps, and keeps the last states.
    fn run<'b>(self, operands: &Operands<'_, 'b>, series: Series<'b>) -> Result<Tensor<'b>> {
        match self {
            Self::Lstm { weights, states, auxiliary, norms } => {
                let auxiliary = auxiliary.and_then(|first| operands.gates(first));
                lstm(operands, series, [weights, states], auxiliary, norms)
            }
            Self::Rnn { weights, auxiliary } => {
                rnn(operands, series, weights, auxiliary.and_then(|at| operands.optional(at)))
            }
        }
    }

    fn has_auxiliary_weights(self, operands: &Operands) -> bool {
        match self {
            Self::Lstm { auxiliary, .. } => auxiliary.and_then(|at| operands.gates(at)).is_some(),
            Self::Rnn { auxiliary, .. } => auxiliary.and_then(|at| operands.optional(at)).is_some(),
        }
    }
}

impl<'b> Series<'b> {
    fn project(self, weights: Tensor<'b>, auxiliary: Option<Tensor<'b>>) -> Tensor<'b> {
        let more = self.auxiliary.zip(auxiliary).map(|(x, weights)| project(x, weights));
        plus(project(self.x, weights), more)
    }
}

fn rnn<'b>(
    operands: &Operands<'_, 'b>,
    series: Series<'b>,
    first: usize,
    auxiliary: Option<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let inputs = series.project(operands.real(first)?, auxiliary) + operands.real(first + 2)?;
    let (activation, round) = (Activation::of(operands.op)?, operands.rounding(first + 3));
    let (state, weights) = (operands.state(first + 3, inputs.size(1))?, operands.real(first + 1)?);
    let (outputs, [last]) =
        recur((inputs, series.is_reversed), [state], [Some(weights)], |x, [output], [weights]| {
            Ok([round(activation.apply(plus(x, weights.map(|weights| project(output, weights)))))])
        })?;
    operands.keep(first + 3, last).map(|()| outputs)
}

fn lstm<'b>(
    operands: &Operands<'_, 'b>,
    series: Series<'b>,
    [first, states]: [usize; 2],
    auxiliary: Option<Tensor<'b>>,
    norms: Option<usize>,
) -> Result<Tensor<'b>> {
    let (op, batch) = (operands.op, series.x.size(1));
    let required = |first| operands.gates(first).map_or_else(|| operands.real(first + 1), Ok);
    // Without an input gate, the forget gate's complement stands in.
    let gates = if operands.values[first].is_some() { 4 } else { 3 };
    let (output, cell) = (operands.state(states, batch)?, operands.state(states + 1, batch)?);
    let units = cell.dim(1);
    let bias = of_shape(required(first + 11)?, &[gates * units], "the gates' biases")?;
    let norms = norms.and_then(|first| operands.gates(first));
    let inputs = series.project(required(first)?, auxiliary);
    let inputs = plus(inputs, norms.is_none().then_some(bias));
    let optional = |offset| operands.optional(first + offset);
    let fixed = [
        Some(required(first + 4)?),
        optional(8),
        optional(9),
        optional(10),
        norms,
        norms.map(|_| bias),
        optional(15),
        optional(16),
    ];
    let activation = Activation::of(op)?;
    let (cell_clip, projection_clip) =
        (op.float_or("cell_clip", 0.0)?, op.float_or("proj_clip", 0.0)?);
    let is_diagonal = op.flag_or("diagonal_recurrent_tensors", false)?;
    let (round_output, round_cell) = (operands.rounding(states), operands.rounding(states + 1));

    let inputs = (inputs, series.is_reversed);
    let (outputs, last) = recur(inputs, [output, cell], fixed, |x, [output, cell], fixed| {
        let [recurrent, to_input, to_forget, to_output, norms, bias, projection, offset] = fixed;
        let sums = plus(
            x,
            recurrent.map(|weights| match is_diagonal {
                true => x.builder.concatenate(&vec![output; gates], 1) * weights,
                false => project(output, weights),
            }),
        );
        // Gates are counted from the last, since the first may be absent.
        let gate = |from_last: usize, peeped| {
            let own = (gates - 1 - from_last) * units..(gates - from_last) * units;
            let sum = plus(sums.slice_axis(1, own.clone()), peeped);
            let Some((norms, bias)) = norms.zip(bias) else { return sum };
            normalized(sum) * norms.slice_axis(0, own.clone()) + bias.slice_axis(0, own)
        };
        let forget = gate(2, to_forget.map(|weights| cell * weights)).logistic();
        let input = match gates {
            4 => gate(3, to_input.map(|weights| cell * weights)).logistic(),
            _ => 1 - forget,
        };
        let cell =
            round_cell(clip(forget * cell + input * activation.apply(gate(1, None)), cell_clip));
        let hidden =
            gate(0, to_output.map(|weights| cell * weights)).logistic() * activation.apply(cell);
        let projected = |weights| clip(plus(project(hidden, weights), offset), projection_clip);
        Ok([round_output(projection.map_or(hidden, projected)), cell])
    })?;
    operands.keep(states, last[0])?;
    operands.keep(states + 1, last[1]).map(|()| outputs)
}

fn normalized(x: Tensor) -> Tensor {
    let centered = x - statistics::mean(x, &[1]).insert_axis(1);
    centered / (statistics::mean(centered * centered, &[1]) + EPSILON).sqrt().insert_axis(1)
}

fn one_step<'b>(op: &Source<'b>, cell: Cell) -> Result<Tensor<'b>> {
    let operands = Operands::new(op)?;
    let x = of_rank(operands.real(0)?, 2, "the input")?.insert_axis(0);
    let series = Series { x, auxiliary: None, is_reversed: false };
    op.store_result(cell.run(&operands, series)?.remove_axis(0))
}

/// Exchanges time and batch, unless time comes first.
fn by_time<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let x = of_rank(x, 3, "the input")?;
    Ok(if op.flag_or("time_major", false)? { x } else { x.transpose(&[1, 0, 2]) })
}

fn sequence<'b>(op: &Source<'b>, cell: Cell) -> Result<Tensor<'b>> {
    let operands = Operands::new(op)?;
    let series = Series { x: by_time(op, operands.real(0)?)?, auxiliary: None, is_reversed: false };
    op.store_result(by_time(op, cell.run(&operands, series)?)?)
}

/// A second input without weights of its own is the input of the backward cell.
fn both_ways<'b>(op: &Source<'b>, cells: [Cell; 2], second: usize) -> Result<Tensors<'b>> {
    let operands = Operands::new(op)?;
    let x = by_time(op, operands.real(0)?)?;
    let auxiliary = operands.optional(second).map(|x| by_time(op, x)).transpose()?;
    let backward = auxiliary.filter(|_| !cells[0].has_auxiliary_weights(&operands)).unwrap_or(x);
    let run = |cell: Cell, x, is_reversed| {
        by_time(op, cell.run(&operands, Series { x, auxiliary, is_reversed })?)
    };
    let outputs = [run(cells[0], x, false)?, run(cells[1], backward, true)?];
    Ok(match op.flag_or("merge_outputs", false)? {
        true => [op.builder.concatenate(&outputs, 2)][..].into(),
        false => outputs[..].into(),
    })
}

/// Its results are the output, the cell's state, and the operand and result of its product.
fn basic_lstm<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let operands = Operands::new(op)?;
    let x = of_rank(operands.real(0)?, 2, "the input")?;
    let (output, cell) = (operands.state(1, x.size(0))?, operands.state(4, x.size(0))?);
    let joined = op.builder.concatenate(&[x, output], 1);
    let sums = project(joined, operands.real(2)?) + operands.real(3)?;
    let gate =
        |number: usize| sums.slice_axis(1, cell.size(1) * number..cell.size(1) * (number + 1));
    let cell = gate(0).logistic() * gate(1).tanh() + gate(2).logistic() * cell;
    let output = gate(3).logistic() * cell.tanh();
    operands.keep(1, output)?;
    operands.keep(4, cell)?;
    let results = [output, cell, joined, sums].into_iter().zip(op.result_types());
    Ok(results.map(|(x, ty)| quantize(x, ty.quantization())).collect())
}

/// Each filter remembers its last few responses, oldest first. `rank` filters make a unit.
fn svdf<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (operands, rank) = (Operands::new(op)?, op.size("rank")?);
    let x = of_rank(operands.real(0)?, 2, "the input")?;
    let over_time = of_rank(operands.real(2)?, 2, "the weights over time")?;
    let (batch, filters, memory) = (x.size(0), over_time.dim(0), over_time.dim(1));
    require!(
        rank > 0 && filters.is_multiple_of(rank),
        "expected a rank that divides the {filters} filters, found {rank}"
    );
    let older = operands
        .state(4, batch)?
        .reshape(&[batch, filters.into(), memory.into()])
        .slice_axis(2, 1..memory);
    let latest = operands.rounding(4)(project(x, operands.real(1)?)).insert_axis(2);
    let state = op.builder.concatenate(&[older, latest], 2);
    operands.keep(4, state)?;
    let sums = (state * over_time)
        .reshape(&[batch, (filters / rank).into(), (rank * memory).into()])
        .sum(&[2]);
    op.finish(plus(sums, operands.optional(3)))
}
